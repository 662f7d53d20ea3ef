//! Reads a table from start to end.

use std::fmt;
use std::marker::PhantomData;

use super::Key;
use super::script::{Fetcher, Script};
use crate::error::Result;
use crate::io::specifier::ReadSpecifier;
use crate::io::{Context, Decode, Position, Reader};
use crate::log::warning;

/// The entries of a table, in order. Iteration ends after the first error.
pub struct TableReader<T> {
    name: String,
    /// `None` once the table is over. Its files are then closed, and may be written.
    form: Option<Form>,
    /// Whether entries that cannot be read count as absent.
    permissive: bool,
    object: PhantomData<fn() -> T>,
}

enum Form {
    Archive(Reader),
    Script {
        script: Script,
        fetcher: Box<Fetcher>,
    },
}

impl<T: Decode> TableReader<T> {
    /// Opens a table such as `ark:feats.ark`, `scp,p:feats.scp` or `ark:gunzip -c feats.gz |`.
    ///
    /// The specifier and its script file may run commands; with [`open_in`](Self::open_in) you
    /// decide that.
    pub fn open(specifier: &str) -> Result<Self> {
        Self::open_in(Context::implicit(), specifier)
    }

    /// Opens a table under the rules of `context`.
    pub fn open_in(context: &Context, specifier: &str) -> Result<Self> {
        let specifier = ReadSpecifier::parse(specifier)?;
        let form = if specifier.is_script {
            Form::Script {
                script: Script::open(context, specifier.name)?,
                fetcher: Box::new(Fetcher::new(context, specifier.name)?),
            }
        } else {
            Form::Archive(Reader::open(context, specifier.name)?)
        };
        Ok(Self {
            name: specifier.name.to_owned(),
            form: Some(form),
            permissive: specifier.permissive,
            object: PhantomData,
        })
    }

    /// The next entry that is wanted. `is_wanted` is asked once for each entry, in order. Of a
    /// script file, only the wanted entries are opened.
    pub(crate) fn next_where(
        &mut self,
        is_wanted: impl FnMut(&Key) -> bool,
    ) -> Option<Result<(Key, T)>> {
        let entry = match self.form.as_mut()? {
            Form::Archive(reader) => next_in_archive(reader, self.permissive, is_wanted),
            Form::Script { script, fetcher } => {
                next_in_script(script, fetcher, self.permissive, is_wanted)
            }
        };
        let is_over = !matches!(entry, Ok(Some(_)));
        if is_over {
            self.form = None;
        }
        entry.transpose()
    }

    /// How far the archive or the script file has been read, unless the table is over.
    pub(crate) fn progress(&self) -> Option<Position> {
        match self.form.as_ref()? {
            Form::Archive(reader) => Some(reader.progress()),
            Form::Script { script, .. } => Some(script.progress()),
        }
    }
}

/// A broken entry ends even a permissive archive, since nothing shows where the next one begins.
fn next_in_archive<T: Decode>(
    reader: &mut Reader,
    permissive: bool,
    mut is_wanted: impl FnMut(&Key) -> bool,
) -> Result<Option<(Key, T)>> {
    let ending = loop {
        match read_archive_entry(reader) {
            Ok(Some((key, object))) => {
                if is_wanted(&key) {
                    return Ok(Some((key, object)));
                }
            }
            Ok(None) => break Ok(()),
            Err(error) => break Err(error),
        }
    };
    match reader.close(ending) {
        Ok(()) => Ok(None),
        Err(error) if permissive && error.is_skippable() => {
            warning!("Ignoring the rest of the archive: {error}");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Reads a key, one space or tab, and an object. Returns `None` at the end of the archive.
fn read_archive_entry<T: Decode>(reader: &mut Reader) -> Result<Option<(Key, T)>> {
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

fn next_in_script<T: Decode>(
    script: &mut Script,
    fetcher: &mut Fetcher,
    permissive: bool,
    mut is_wanted: impl FnMut(&Key) -> bool,
) -> Result<Option<(Key, T)>> {
    while let Some(entry) = script.next()? {
        if !is_wanted(&entry.key) {
            continue;
        }
        let fetched = fetcher.fetch(&entry.location);
        match fetched.map_err(|error| error.at_key(&entry.key)) {
            Ok(object) => return Ok(Some((entry.key, object))),
            Err(error) if permissive && error.is_skippable() => {
                warning!("Skipping an entry: {error}");
            }
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

impl<T: Decode> Iterator for TableReader<T> {
    type Item = Result<(Key, T)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_where(|_| true)
    }
}

impl<T> fmt::Debug for TableReader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableReader")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
