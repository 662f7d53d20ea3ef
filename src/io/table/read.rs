//! Reads a table from start to end.

use std::fmt;
use std::marker::PhantomData;

use super::Key;
use super::script::{Fetcher, Script};
use crate::error::{Error, Result};
use crate::io::claim::Claim;
use crate::io::name::ReadSpecifier;
use crate::io::{Context, Decode, Position, Reader};
use crate::log::warning;

/// The entries of a table, in order. Iteration ends after the first error.
pub struct TableReader<T> {
    context: Context,
    name: String,
    /// `None` once the table is over, which closes its file and gives up the claim on it.
    open: Option<OpenTable>,
    /// Whether entries that cannot be read count as absent.
    permissive: bool,
    object: PhantomData<fn() -> T>,
}

struct OpenTable {
    form: Form,
    _claim: Claim,
}

enum Form {
    Archive(Reader),
    Script(Script, Box<Fetcher>),
}

impl<T: Decode> TableReader<T> {
    /// Opens a table such as `ark:feats.ark`, `scp,p:feats.scp` or `ark:gunzip -c feats.gz |`.
    ///
    /// The specifier and its script file may run commands; with [`open_in`](Self::open_in) you decide that.
    pub fn open(specifier: &str) -> Result<Self> {
        Self::open_in(Context::implicit(), specifier)
    }

    /// Opens a table under the rules of `context`.
    pub fn open_in(context: &Context, specifier: &str) -> Result<Self> {
        let specifier = ReadSpecifier::parse(specifier)?;
        let form = if specifier.is_script {
            Form::Script(Script::open(context, specifier.name)?, Box::default())
        } else {
            Form::Archive(Reader::open(context, specifier.name)?)
        };
        let claim = Claim::new(context, specifier.name, specifier.is_script);
        Ok(Self {
            context: context.clone(),
            name: specifier.name.to_owned(),
            open: Some(OpenTable {
                form,
                _claim: claim,
            }),
            permissive: specifier.permissive,
            object: PhantomData,
        })
    }

    /// The next entry that is wanted. `is_wanted` is asked once for each entry, and of a script file only the wanted
    /// entries are read.
    pub(crate) fn next_where(
        &mut self,
        is_wanted: impl FnMut() -> bool,
    ) -> Option<Result<(Key, T)>> {
        let entry = self.read_entry(is_wanted);
        if !matches!(entry, Ok(Some(_))) {
            self.open = None;
        }
        entry.transpose()
    }

    /// How far the archive or the script file has been read, unless the table is over.
    pub(crate) fn progress(&self) -> Option<Position> {
        match &self.open.as_ref()?.form {
            Form::Archive(reader) => Some(reader.progress()),
            Form::Script(script, _) => Some(script.reader.progress()),
        }
    }

    fn read_entry(&mut self, mut is_wanted: impl FnMut() -> bool) -> Result<Option<(Key, T)>> {
        let Some(open) = &mut self.open else {
            return Ok(None);
        };
        let may_ignore = |error: &Error| self.permissive && error.is_of_input();
        match &mut open.form {
            Form::Archive(reader) => {
                let end = loop {
                    match archive_entry::<T>(reader) {
                        Ok(Some(entry)) if is_wanted() => return Ok(Some(entry)),
                        Ok(Some(_)) => {}
                        end => break end,
                    }
                };
                match reader.close(end) {
                    Err(error) if may_ignore(&error) => {
                        warning!("Ignoring the rest of the archive: {error}");
                        Ok(None)
                    }
                    end => end,
                }
            }
            Form::Script(script, fetcher) => {
                while let Some((key, location)) = script.next()? {
                    if !is_wanted() {
                        continue;
                    }
                    let object = fetcher.fetch::<T>(&self.context, &location);
                    match object.map_err(|error| error.at_key(&key)) {
                        Err(error) if may_ignore(&error) => warning!("Skipping an entry: {error}"),
                        object => return Ok(Some((key, object?))),
                    }
                }
                Ok(None)
            }
        }
    }
}

fn archive_entry<T: Decode>(reader: &mut Reader) -> Result<Option<(Key, T)>> {
    // Files that were joined with `cat` have their byte-order marks in the middle.
    reader.skip_space()?;
    reader.skip_byte_order_mark()?;
    if reader.skip_space()?.is_none() {
        return Ok(None);
    }
    let key = Key::read(reader)?;
    if !reader.eat_bytes(b" ")? {
        reader.eat_bytes(b"\t")?;
    }
    let object = reader.object(None).map_err(|error| error.at_key(&key))?;
    Ok(Some((key, object)))
}

impl<T: Decode> Iterator for TableReader<T> {
    type Item = Result<(Key, T)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_where(|| true)
    }
}

impl<T> fmt::Debug for TableReader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableReader")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
