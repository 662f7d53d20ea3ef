//! Files by their paths, in which no character has a special meaning.
//!
//! A name that was found in a folder must be opened this way. As an extended file name, `take[1]`
//! would be a range and `rm x |` a command.

use std::path::Path;

use super::claim::WriteAs;
use super::table::Script;
use super::{Context, Decode, Key, Reader, Writer};
use crate::error::Result;
use crate::os::FileId;

impl Context {
    /// Reads the one object in a file.
    pub(crate) fn read_file<T: Decode>(&self, path: &Path) -> Result<T> {
        let mut reader = Reader::open_path(self, path)?;
        let object = reader.object(None);
        reader.close(object)
    }

    /// The text of a file in UTF-8, or in UTF-16 with a byte-order mark. The mark is left out.
    #[cfg(feature = "search")]
    pub(crate) fn read_text_file(&self, path: &Path) -> Result<String> {
        let bytes = Reader::open_path(self, path)?.into_bytes()?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let well_formed = text.split(char::REPLACEMENT_CHARACTER).next();
            let line = 1 + well_formed.unwrap_or_default().matches('\n').count();
            return Err(crate::error::error!("the text is not UTF-8")
                .with_hint("save the file as UTF-8, or as UTF-16 with a byte-order mark")
                .at_line(line)
                .in_file(&path.to_string_lossy()));
        }
        Ok(text.into_owned())
    }

    /// Writes a file of a format that is not Kaldi's. It appears whole or not at all.
    pub(crate) fn write_file(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut writer = Writer::open_path(self, path, WriteAs::Foreign)?;
        writer.bytes(bytes);
        writer.finish()
    }

    /// Keeps the outputs of a tool off a file that it will read later.
    pub(crate) fn protect(&self, path: &Path) -> Result<()> {
        self.claim_input(FileId::of_path(path)).map(drop)
    }

    /// The keys and the extended file names in a script file, in its order. A tool's outputs are
    /// kept off the files that it lists.
    pub(crate) fn read_script(&self, name: &str) -> Result<Vec<(Key, String)>> {
        let claim = super::claim::ScriptClaim::new(name);
        self.claims().claim_script(claim)?;
        let mut script = Script::open(self, name)?;
        let mut entries = Vec::new();
        while let Some(entry) = script.next()? {
            entries.push((entry.key, entry.location));
        }
        Ok(entries)
    }
}
