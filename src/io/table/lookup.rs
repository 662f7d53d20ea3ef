//! Reads a table by key.
//!
//! A script file says where each object is. An archive can only be read in order, so the entries
//! that are passed on the way to a key are kept for later. Of an archive with the keys a to d:
//!
//! ```text
//!            asked for     read so far     kept
//! ark:       c             a b c           a b c
//! ark,o:     c             a b c           a b       each key is asked for once
//! ark,cs:    c             a b c           c         keys are asked for in sorted order
//! ark:       bb            a b c d         a b c d
//! ark,s:     bb            a b c           a b c     the archive is sorted, so bb cannot follow c
//! ```

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::script::{Fetcher, Script};
use super::{Key, TableReader};
use crate::error::{Result, ensure};
use crate::io::specifier::ReadSpecifier;
use crate::io::{Context, Decode};
use crate::log::warning;

/// Random access to a table.
///
/// An archive is read only as far as needed, and what has been passed stays in memory. The options
/// `s` (the archive is sorted), `cs` (keys are asked for in sorted order) and `o` (each key is
/// asked for once) let it go earlier.
pub struct TableLookup<T> {
    name: String,
    form: Form<T>,
}

enum Form<T> {
    Archive(ArchiveLookup<T>),
    Script(ScriptLookup),
}

struct ScriptLookup {
    locations: HashMap<Key, String>,
    fetcher: Fetcher,
    /// Whether entries that cannot be read count as absent.
    permissive: bool,
}

struct ArchiveLookup<T> {
    unread: TableReader<T>,
    /// The entries that have been read, and may still be asked for.
    kept: BTreeMap<Key, T>,
    last_read: Option<Key>,
    /// Whether an entry could not be read. A key that was not found may then lie beyond the damage.
    is_damaged: bool,
    /// Under `cs`, the last key that was asked for. Otherwise empty, which sorts before any key.
    last_asked: Vec<u8>,
    /// The option `s`.
    sorted: bool,
    /// The option `cs`.
    called_sorted: bool,
    /// The option `o`.
    once: bool,
}

impl<T: Decode + Clone> TableLookup<T> {
    /// Opens a table such as `scp:ivectors.scp` or `ark,s,cs:-`.
    ///
    /// The specifier and its script file may run commands; with [`open_in`](Self::open_in) you
    /// decide that.
    pub fn open(specifier: &str) -> Result<Self> {
        Self::open_in(Context::implicit(), specifier)
    }

    /// Opens a table under the rules of `context`.
    pub fn open_in(context: &Context, specifier: &str) -> Result<Self> {
        let parsed = ReadSpecifier::parse(specifier)?;
        let form = if parsed.is_script {
            Form::Script(ScriptLookup {
                locations: Script::open(context, parsed.name)?.into_map()?,
                fetcher: Fetcher::new(context, parsed.name)?,
                permissive: parsed.permissive,
            })
        } else {
            Form::Archive(ArchiveLookup {
                unread: TableReader::open_in(context, specifier)?,
                kept: BTreeMap::new(),
                last_read: None,
                is_damaged: false,
                last_asked: Vec::new(),
                sorted: parsed.sorted,
                called_sorted: parsed.called_sorted,
                once: parsed.once,
            })
        };
        Ok(Self {
            name: parsed.name.to_owned(),
            form,
        })
    }

    /// The object under `key`, or `None` if the table has none.
    pub fn get(&mut self, key: impl AsRef<[u8]>) -> Result<Option<T>> {
        let key = key.as_ref();
        let object = match &mut self.form {
            Form::Archive(archive) => archive.get(key),
            Form::Script(script) => script.get(key),
        };
        object.map_err(|error| {
            error
                .at_key(String::from_utf8_lossy(key))
                .in_file(&self.name)
        })
    }

    /// The keys that can still be asked for, sorted. An archive is read to its end for this.
    pub fn keys(&mut self) -> Result<Vec<Key>> {
        match &mut self.form {
            Form::Archive(archive) => archive.keys().map_err(|error| error.in_file(&self.name)),
            Form::Script(script) => {
                let mut keys: Vec<Key> = script.locations.keys().cloned().collect();
                keys.sort_unstable();
                Ok(keys)
            }
        }
    }
}

impl ScriptLookup {
    fn get<T: Decode>(&mut self, key: &[u8]) -> Result<Option<T>> {
        let Some(location) = self.locations.get(key) else {
            return Ok(None);
        };
        match self.fetcher.fetch(location) {
            Ok(object) => Ok(Some(object)),
            Err(error) if self.permissive && error.is_skippable() => {
                warning!("Treating an entry as absent: {error}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

impl<T: Decode + Clone> ArchiveLookup<T> {
    fn get(&mut self, key: &[u8]) -> Result<Option<T>> {
        if self.called_sorted {
            self.forget_keys_before(key)?;
        }
        while !self.kept.contains_key(key) && !self.has_passed(key) {
            if !self.read_one()? {
                break;
            }
        }
        if self.once {
            Ok(self.kept.remove(key))
        } else {
            Ok(self.kept.get(key).cloned())
        }
    }

    fn keys(&mut self) -> Result<Vec<Key>> {
        while self.read_one()? {}
        Ok(self.kept.keys().cloned().collect())
    }

    fn forget_keys_before(&mut self, key: &[u8]) -> Result<()> {
        ensure!(
            key >= self.last_asked.as_slice(),
            "the option cs was given, but keys are not asked for in sorted order"
        );
        self.last_asked = key.to_vec();
        self.kept = self.kept.split_off(key);
        Ok(())
    }

    /// Whether the archive's order shows that `key` cannot be among the unread entries.
    fn has_passed(&self, key: &[u8]) -> bool {
        match &self.last_read {
            Some(last) if self.sorted => last.as_bytes() >= key,
            _ => false,
        }
    }

    /// Reads the next entry, and keeps it if it can still be asked for. Returns false at the end.
    fn read_one(&mut self) -> Result<bool> {
        let Some(entry) = self.unread.next() else {
            ensure!(
                !self.is_damaged,
                "the archive cannot be read beyond an earlier error"
            );
            return Ok(false);
        };
        self.is_damaged |= entry.is_err();
        let (key, object) = entry?;
        let previous = self.last_read.replace(key.clone());
        if self.sorted
            && let Some(previous) = previous
        {
            ensure!(
                previous < key,
                "the option s was given, but the archive is not sorted: {key} follows {previous}"
            );
        }
        ensure!(
            !self.kept.contains_key(&key),
            "the archive holds the key {key} twice"
        );
        if key.as_bytes() >= self.last_asked.as_slice() {
            self.kept.insert(key, object);
        }
        Ok(true)
    }
}

impl<T> fmt::Debug for TableLookup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableLookup")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::MemoryFiles;

    #[test]
    fn a_key_beyond_damage_is_never_called_absent() {
        let mut files = MemoryFiles::default();
        files.insert("table", b"a 1\nb x\nc 3\n".to_vec());
        let context = Context::new().with_files(files);
        let mut table = TableLookup::<Vec<i32>>::open_in(&context, "ark:table").unwrap();
        assert!(table.get("c").is_err());
        let message = table.get("c").unwrap_err().to_string();
        assert!(message.contains("an earlier error"), "{message}");
        assert_eq!(table.get("a").unwrap(), Some(vec![1]));
    }
}
