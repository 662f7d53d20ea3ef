//! Reads a table from start to end.

use std::marker::PhantomData;

use super::claim::Claim;
use super::script::{Fetcher, Script};
use super::{Key, Shard};
use crate::error::{Error, Result};
use crate::io::name::ReadSpecifier;
use crate::io::{Decode, Reader};
use crate::log::warning;
use crate::progress;

/// The entries of a table, in order. Iteration ends after the first error.
pub struct TableReader<T> {
    /// `None` once the table is over.
    form: Option<(Form, Claim)>,
    permissive: bool,
    is_main: bool,
    object: PhantomData<fn() -> T>,
}

enum Form {
    Archive(Reader),
    Script(Script, Box<Fetcher>),
}

impl<T: Decode> TableReader<T> {
    /// Opens a table such as `ark:feats.ark`, `scp,p:feats.scp` or `ark:gunzip -c feats.gz |`.
    pub fn open(specifier: &str) -> Result<Self> {
        let ReadSpecifier {
            name,
            is_script,
            permissive,
            ..
        } = ReadSpecifier::parse(specifier)?;
        let form = match is_script {
            true => Form::Script(Script::open(name)?, Box::default()),
            false => Form::Archive(Reader::open(name)?),
        };
        Ok(Self {
            form: Some((form, Claim::new(name, is_script))),
            permissive,
            is_main: false,
            object: PhantomData,
        })
    }

    /// The table that a tool works through: `--shard` divides it, and the progress bar follows it.
    pub(crate) fn open_main(specifier: &str) -> Result<Self> {
        Ok(Self {
            is_main: true,
            ..Self::open(specifier)?
        })
    }

    fn entry(&mut self) -> Result<Option<(Key, T)>> {
        let is_ours = || !self.is_main || Shard::takes_next();
        let may_ignore = |error: &Error| self.permissive && error.is_of_input();
        let (entry, reader) = match &mut self.form {
            None => return Ok(None),
            Some((Form::Archive(reader), _)) => loop {
                match archive_entry::<T>(reader) {
                    Ok(Some(entry)) if is_ours() => break (entry, &*reader),
                    Ok(Some(_)) => {}
                    end => match reader.close(end) {
                        Err(error) if may_ignore(&error) => {
                            warning!("Ignoring the rest of the archive: {error}");
                            return Ok(None);
                        }
                        end => return end,
                    },
                }
            },
            Some((Form::Script(script, fetcher), _)) => loop {
                let Some((key, location)) = script.next()? else {
                    return Ok(None);
                };
                if is_ours() {
                    match fetcher
                        .fetch::<T>(&location)
                        .map_err(|error| error.at_key(&key))
                    {
                        Err(error) if may_ignore(&error) => warning!("Skipping an entry: {error}"),
                        object => break ((key, object?), &script.reader),
                    }
                }
            },
        };
        if self.is_main {
            progress::add_speech(entry.1.speech_seconds());
            reader.report_progress();
        }
        Ok(Some(entry))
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
        let entry = self.entry();
        if !matches!(entry, Ok(Some(_))) {
            self.form = None;
        }
        entry.transpose()
    }
}
