//! A zip file, read as the folder that it would unpack to.
//!
//! The member `model/am/final.mdl` of `model.zip` has the name `model.zip/model/am/final.mdl`. A member is unpacked
//! into memory when it is opened, so those that are never opened, such as a large graph, cost nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use zip::ZipArchive;

use crate::error::{Result, ensure, error};
use crate::interrupt::Interrupt;
use crate::limits;

/// The first bytes of a zip file that has any member.
pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// The bytes that are unpacked between two looks at the interrupt.
const BYTES_PER_STEP: u64 = 1 << 22;

/// The zip file's own bytes, on the disk or in memory.
pub trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

pub struct ZipFolder {
    path: PathBuf,
    archive: Mutex<ZipArchive<Box<dyn Seekable>>>,
    /// The index in the archive of each member that is a file, by its full name.
    members: BTreeMap<PathBuf, usize>,
    /// The most bytes that one member may unpack to.
    size_limit: u64,
}

impl ZipFolder {
    /// Reads the list of members of the zip file at `path`, whose contents are `bytes`.
    pub fn open(path: &Path, mut bytes: Box<dyn Seekable>) -> Result<Self> {
        let damaged = |cause: &dyn fmt::Display| {
            error!("the zip file is damaged, or its download was cut short: {cause}")
        };
        let zip_size = bytes
            .seek(SeekFrom::End(0))
            .map_err(|cause| damaged(&cause))?;
        let archive = ZipArchive::new(bytes).map_err(|cause| damaged(&cause))?;
        let mut members = BTreeMap::new();
        for index in 0..archive.len() {
            // A member whose name cannot be decoded cannot be asked for either.
            if let Some(Ok(name)) = archive.name_for_index(index)
                && let Some(inner_path) = path_of_file(&name)
            {
                members.insert(path.join(inner_path), index);
            }
        }
        Ok(Self {
            path: path.to_owned(),
            archive: Mutex::new(archive),
            members,
            size_limit: zip_size
                .saturating_mul(limits::ZIP_EXPANSION)
                .max(limits::SMALL_ZIP_MEMBER),
        })
    }

    /// The full names of the files in it.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.members.keys().map(PathBuf::as_path)
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.members.contains_key(Path::new(name))
    }

    /// The bytes of the member with this full name, or `None` if there is no such member.
    pub fn unpack(&self, name: &str, interrupt: &Interrupt) -> Result<Option<Vec<u8>>> {
        let Some(&index) = self.members.get(Path::new(name)) else {
            return Ok(None);
        };
        let bytes = self.unpack_member(index, interrupt);
        bytes.map(Some).map_err(|error| error.in_file(name))
    }

    fn unpack_member(&self, index: usize, interrupt: &Interrupt) -> Result<Vec<u8>> {
        let failed =
            |cause: &dyn fmt::Display| error!("cannot unpack it from the zip file: {cause}");
        // Each member is read from its own start, so a panic elsewhere leaves nothing to trip over.
        let mut archive = self.archive.lock().unwrap_or_else(PoisonError::into_inner);
        let mut member = archive.by_index(index).map_err(|cause| failed(&cause))?;
        let size = member.size();
        ensure!(
            size <= self.size_limit,
            "it would unpack to {size} bytes, beyond the limit of {} for this zip file; unpack the file first",
            self.size_limit
        );
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(size as usize)
            .map_err(|cause| failed(&cause))?;
        loop {
            interrupt.check()?;
            let mut step = member.by_ref().take(BYTES_PER_STEP);
            // The member's checksum is tested when its end is read.
            if step
                .read_to_end(&mut bytes)
                .map_err(|cause| failed(&cause))?
                == 0
            {
                return Ok(bytes);
            }
            ensure!(
                bytes.len() as u64 <= size,
                "it is longer than the {size} bytes that the zip file states"
            );
        }
    }
}

/// The path of a member within the archive. `None` for a folder, and for a name that would lead out of the archive.
fn path_of_file(name: &str) -> Option<PathBuf> {
    // Some Windows programs separate folders with backslashes.
    let name = name.replace('\\', "/");
    if name.ends_with('/') {
        return None;
    }
    let mut path = PathBuf::new();
    for part in Path::new(&name).components() {
        match part {
            Component::Normal(part) => path.push(part),
            Component::ParentDir => return None,
            _ => {}
        }
    }
    Some(path)
}

impl fmt::Debug for ZipFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ZipFolder").field(&self.path).finish()
    }
}
