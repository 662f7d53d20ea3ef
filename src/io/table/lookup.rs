//! Reads a table by key.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::script::{Fetcher, Script};
use super::{Key, TableReader};
use crate::error::{Result, ensure};
use crate::io::claim::Claim;
use crate::io::name::ReadSpecifier;
use crate::io::{Context, Decode};
use crate::log::warning;

/// Random access to a table.
///
/// An archive is read only as far as needed, and what has been passed stays in memory. The options `s` (the archive
/// is sorted), `cs` (keys are asked for in sorted order) and `o` (each key is asked for once) let it go earlier.
pub struct TableLookup<T> {
    context: Context,
    name: String,
    form: Form<T>,
    _claim: Claim,
}

enum Form<T> {
    Archive(Archive<T>),
    Script {
        locations: HashMap<Key, String>,
        fetcher: Fetcher,
        permissive: bool,
    },
}

struct Archive<T> {
    unread: TableReader<T>,
    passed: BTreeMap<Key, T>,
    last_read: Option<Key>,
    last_asked: Vec<u8>,
    sorted: bool,
    called_sorted: bool,
    once: bool,
}

impl<T: Decode + Clone> TableLookup<T> {
    /// Opens a table such as `scp:ivectors.scp` or `ark,s,cs:-`.
    ///
    /// The specifier and its script file may run commands; with [`open_in`](Self::open_in) you decide that.
    pub fn open(specifier: &str) -> Result<Self> {
        Self::open_in(Context::implicit(), specifier)
    }

    /// Opens a table under the rules of `context`.
    pub fn open_in(context: &Context, specifier: &str) -> Result<Self> {
        let ReadSpecifier {
            name,
            is_script,
            once,
            permissive,
            sorted,
            called_sorted,
        } = ReadSpecifier::parse(specifier)?;
        let form = if is_script {
            Form::Script {
                locations: Script::read_all(context, name)?,
                fetcher: Fetcher::default(),
                permissive,
            }
        } else {
            let (unread, passed) = (TableReader::open_in(context, specifier)?, BTreeMap::new());
            Form::Archive(Archive {
                unread,
                passed,
                last_read: None,
                last_asked: vec![],
                sorted,
                called_sorted,
                once,
            })
        };
        Ok(Self {
            name: name.to_owned(),
            form,
            context: context.clone(),
            _claim: Claim::new(context, name, is_script),
        })
    }

    /// The object under `key`, or `None` if the table has none.
    pub fn get(&mut self, key: impl AsRef<[u8]>) -> Result<Option<T>> {
        let key = key.as_ref();
        let object = match &mut self.form {
            Form::Archive(archive) => archive.get(key),
            Form::Script {
                locations,
                fetcher,
                permissive,
            } => {
                match locations
                    .get(key)
                    .map(|location| fetcher.fetch(&self.context, location))
                    .transpose()
                {
                    Err(error) if *permissive && error.is_of_input() => {
                        warning!("Treating an entry as absent: {error}");
                        Ok(None)
                    }
                    object => object,
                }
            }
        };
        object.map_err(|error| {
            error
                .at_key(String::from_utf8_lossy(key))
                .in_file(&self.name)
        })
    }

    /// The keys that can still be asked for, sorted. An archive is read to its end for this.
    pub fn keys(&mut self) -> Result<Vec<Key>> {
        let mut keys: Vec<_> = match &mut self.form {
            Form::Script { locations, .. } => locations.keys().cloned().collect(),
            Form::Archive(archive) => {
                while archive
                    .read_one()
                    .map_err(|error| error.in_file(&self.name))?
                {}
                archive.passed.keys().cloned().collect()
            }
        };
        keys.sort_unstable();
        Ok(keys)
    }
}

impl<T: Decode + Clone> Archive<T> {
    fn get(&mut self, key: &[u8]) -> Result<Option<T>> {
        if self.called_sorted {
            ensure!(
                *key >= *self.last_asked,
                "the option cs was given, but keys are not asked for in sorted order"
            );
            self.last_asked = key.to_vec();
            self.passed = self.passed.split_off(key);
        }
        while !self.passed.contains_key(key) {
            let is_past = self.sorted
                && self
                    .last_read
                    .as_ref()
                    .is_some_and(|last| last.as_bytes() >= key);
            if is_past || !self.read_one()? {
                break;
            }
        }
        Ok(if self.once {
            self.passed.remove(key)
        } else {
            self.passed.get(key).cloned()
        })
    }

    /// Returns false at the end.
    fn read_one(&mut self) -> Result<bool> {
        let Some((next, object)) = self.unread.next().transpose()? else {
            return Ok(false);
        };
        if let Some(last) = self.last_read.replace(next.clone()).filter(|_| self.sorted) {
            ensure!(
                last < next,
                "the option s was given, but the archive is not sorted: {next} follows {last}"
            );
        }
        ensure!(
            !self.passed.contains_key(&next),
            "the archive holds the key {next} twice"
        );
        if *next.as_bytes() >= *self.last_asked {
            self.passed.insert(next, object);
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
