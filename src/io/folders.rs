//! What a [`Context`] can tell of folders, and of zip files that stand for them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Context;
use super::zip::{Seekable, ZIP_MAGIC, ZipFolder};
use crate::error::{Error, Result, bail};
use crate::os::FileId;

impl Context {
    /// The paths of the files and folders directly inside `folder`, sorted. Empty if it cannot be listed.
    pub(crate) fn entries(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = if let Some(zip) = &self.zip {
            entries_among(zip.files(), folder)
        } else if let Some(files) = self.memory_files() {
            entries_among(files.iter().map(|(name, _)| Path::new(name)), folder)
        } else if let Ok(listing) = fs::read_dir(folder) {
            listing.flatten().map(|entry| entry.path()).collect()
        } else {
            BTreeSet::new()
        };
        Vec::from_iter(entries)
    }

    /// Up to `count` bytes from the start of a regular file, if it can be read. A recording keeps none of them.
    pub(crate) fn first_bytes(&self, path: &Path, count: usize) -> Option<Vec<u8>> {
        let file = self.open_seekable(path).ok()?;
        let mut bytes = Vec::new();
        file.take(count as u64).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// Whether `path` is a zip file, by its contents.
    pub(crate) fn is_zip(&self, path: &Path) -> bool {
        self.first_bytes(path, ZIP_MAGIC.len())
            .is_some_and(|head| head == ZIP_MAGIC)
    }

    /// The same context, in which the zip file at `path` is also a folder.
    ///
    /// A recording keeps the members that are read, under their names in that folder, and not the zip file.
    pub(crate) fn with_zip(&self, path: &Path) -> Result<Self> {
        // This keeps a tool from writing its output over the zip file.
        let _claim = self.claim_input(FileId::of_path(path))?;
        let zip = ZipFolder::open(path, self.open_seekable(path)?)?;
        let mut context = self.clone();
        context.zip = Some(Arc::new(zip));
        Ok(context)
    }

    /// Opens a regular file. Any other is left alone, since reading a pipe would use up its bytes.
    fn open_seekable(&self, path: &Path) -> Result<Box<dyn Seekable>> {
        if let Some(bytes) = self.find_in_memory(&path.to_string_lossy())? {
            return Ok(Box::new(Cursor::new(bytes)));
        }
        if !path.is_file() {
            bail!("it is not a regular file");
        }
        let file = File::open(path).map_err(|cause| Error::system("open it", cause))?;
        Ok(Box::new(BufReader::new(file)))
    }
}

/// The entries of `folder` that the paths of some files imply.
fn entries_among<'a>(files: impl Iterator<Item = &'a Path>, folder: &Path) -> BTreeSet<PathBuf> {
    let mut entries = BTreeSet::new();
    for file in files {
        if let Ok(inside) = file.strip_prefix(folder)
            && let Some(entry) = inside.components().next()
        {
            entries.insert(folder.join(entry));
        }
    }
    entries
}
