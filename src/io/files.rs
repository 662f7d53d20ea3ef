//! Files that are held in memory, to be read in place of the disk.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::os::with_forward_slashes;

/// The bytes of some files, by name. A [`Context`](super::Context) can read from them, and can record them.
///
/// Clones share the bytes.
#[derive(Clone, Default)]
pub struct MemoryFiles(BTreeMap<String, SharedBytes>);

#[derive(Clone, Default)]
pub(super) struct SharedBytes(Arc<Vec<u8>>);

impl MemoryFiles {
    /// Adds a file, or replaces the one of that name. A folder is implied by the names of the files in it.
    pub fn insert(&mut self, name: impl Into<String>, bytes: Vec<u8>) {
        let name = with_forward_slashes(&name.into()).into_owned();
        self.0.insert(name, bytes.into());
    }

    /// The name and the bytes of each file, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0
            .iter()
            .map(|(name, bytes)| (name.as_str(), bytes.as_ref()))
    }

    pub(super) fn get(&self, name: &str) -> Option<&SharedBytes> {
        self.0.get(&*with_forward_slashes(name))
    }

    /// Records that a file exists, without its bytes, unless it is already here.
    pub(super) fn note_existence(&mut self, name: &str) {
        let name = with_forward_slashes(name).into_owned();
        self.0.entry(name).or_default();
    }

    pub(super) fn has_folder(&self, folder: &Path) -> bool {
        let mut files = self.0.keys().map(Path::new);
        files.any(|file| file != folder && file.starts_with(folder))
    }
}

impl fmt::Debug for MemoryFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl From<Vec<u8>> for SharedBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes))
    }
}

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
