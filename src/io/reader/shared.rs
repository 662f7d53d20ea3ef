//! Hands out a long run of bytes without copying it, as a mapped graph needs.

use bytes::Bytes;
use memmap2::Mmap;

use super::Reader;
use super::bulk::truncated;
use crate::cpu::memory;
use crate::error::Result;
use crate::io::claim::{InputClaim, ReadAs};
use crate::io::source::Source;
use crate::tuning;

/// Part of a file, in memory. The file stays claimed, because an output that cut it short would
/// end the process at the next look at these bytes.
struct Mapping {
    map: Mmap,
    _claim: InputClaim,
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.map
    }
}

impl Reader {
    /// How many bytes are still to come, if that is known.
    pub(crate) fn bytes_left(&self) -> Option<u64> {
        let len = match &self.source {
            Source::Memory(bytes) => bytes.get_ref().as_ref().len() as u64,
            source => source.file_len()?,
        };
        Some(len.saturating_sub(self.position()))
    }

    /// Consumes the next `len` bytes. Many bytes of a regular file are mapped, and those of a file
    /// in memory are shared. All others are read.
    pub(crate) fn shared_bytes(&mut self, len: usize) -> Result<Bytes> {
        if let Some(left) = self.bytes_left()
            && left < len as u64
        {
            return Err(truncated(len, left));
        }
        if len >= tuning::MIN_MAPPED_BYTES
            && self.recording.is_none()
            && let Some(bytes) = self.share_in_place(len)?
        {
            self.empty_buffer_at(self.position() + len as u64);
            self.exhausted = false;
            return Ok(bytes);
        }
        Ok(self.raw_values::<u8>(len)?.into())
    }

    /// The next `len` bytes, if the source can share them. The source then stands after them.
    fn share_in_place(&mut self, len: usize) -> Result<Option<Bytes>> {
        let start = self.position();
        let end = start + len as u64;
        match &mut self.source {
            Source::Memory(cursor) => {
                cursor.set_position(end);
                let file = Bytes::from_owner(cursor.get_ref().clone());
                Ok(Some(file.slice(start as usize..end as usize)))
            }
            Source::Regular(regular) => {
                // Some file systems cannot map a file.
                let Ok(map) = memory::map(&regular.file, start, len) else {
                    return Ok(None);
                };
                let _claim = self
                    .context
                    .claims()
                    .claim_input(regular.id, ReadAs::Other)?;
                regular.position = end;
                Ok(Some(Bytes::from_owner(Mapping { map, _claim })))
            }
            _ => Ok(None),
        }
    }
}
