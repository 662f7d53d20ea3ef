//! Tables: objects under keys, such as the features of each utterance.
//!
//! An *archive* (`ark:`) holds the objects themselves, each after its key. A *script file* (`scp:`)
//! has a line for each key, which says where the object is.
//!
//! ```text
//! feats.ark:   utt1 [ 1 2 ]          feats.scp:   utt1 feats.ark:5
//!              utt2 [ 3 4 ]                       utt2 feats.ark:18
//! ```

mod archive;
mod lookup;
mod read;
mod script;
mod write;

use std::fmt;

pub use lookup::TableLookup;
pub use read::TableReader;
pub(super) use script::Script;
pub use write::TableWriter;

use super::Reader;
use crate::error::Result;
use crate::limits;

/// The name of a table's entry. Old corpora use many character sets, so it is kept as bytes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Box<[u8]>);

impl Key {
    /// The key as it stands in the file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn new(name: impl AsRef<[u8]>) -> Self {
        Self(name.as_ref().into())
    }

    /// The words of a line of text.
    pub(crate) fn split(line: &[u8]) -> impl Iterator<Item = Self> {
        let words = line.split(u8::is_ascii_whitespace);
        words.filter(|word| !word.is_empty()).map(Self::new)
    }

    /// A key is not empty, and has no space or ASCII control character.
    fn is_valid(bytes: &[u8]) -> bool {
        let is_allowed = |byte: &u8| *byte != b' ' && !byte.is_ascii_control();
        !bytes.is_empty() && bytes.iter().all(is_allowed)
    }

    /// Reads the bytes up to the next white space.
    pub(super) fn read(reader: &mut Reader) -> Result<Self> {
        let len = reader.measure("key", limits::TOKEN, |byte| byte.is_ascii_whitespace())?;
        if Self::is_valid(reader.ahead(len)) {
            Ok(Self(reader.take(len).into()))
        } else {
            Err(reader.expected("a key"))
        }
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl std::borrow::Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}
