//! Reads a table from start to end.

use std::marker::PhantomData;

use super::Key;
use super::script::{Fetcher, Script};
use crate::error::Result;
use crate::io::name::ReadSpecifier;
use crate::io::{Decode, Reader};
use crate::log::warning;

/// The entries of a table, in order. Iteration ends after the first error.
pub struct TableReader<T> {
    /// `None` once the table is over.
    form: Option<Form>,
    permissive: bool,
    object: PhantomData<fn() -> T>,
}

enum Form {
    Archive(Reader),
    Script(Script, Box<Fetcher>),
}

impl<T: Decode> TableReader<T> {
    /// Opens a table such as `ark:feats.ark`, `scp,p:feats.scp` or `ark:gunzip -c feats.gz |`.
    pub fn open(specifier: &str) -> Result<Self> {
        let specifier = ReadSpecifier::parse(specifier)?;
        let form = match specifier.is_script {
            true => Form::Script(Script::open(specifier.name)?, Box::default()),
            false => Form::Archive(Reader::open(specifier.name)?),
        };
        Ok(Self { form: Some(form), permissive: specifier.permissive, object: PhantomData })
    }

    fn entry(&mut self) -> Result<Option<(Key, T)>> {
        match &mut self.form {
            None => Ok(None),
            Some(Form::Archive(reader)) => match archive_entry(reader) {
                Ok(Some(entry)) => Ok(Some(entry)),
                end => match reader.close(end) {
                    Err(error) if self.permissive => {
                        warning!("Ignoring the rest of the archive: {error}");
                        Ok(None)
                    }
                    end => end,
                },
            },
            Some(Form::Script(script, fetcher)) => loop {
                let Some((key, location)) = script.next()? else { return Ok(None) };
                match fetcher.fetch(&location).map_err(|error| error.at_key(&key)) {
                    Err(error) if self.permissive => warning!("Skipping an entry: {error}"),
                    object => return Ok(Some((key, object?))),
                }
            },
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
        let entry = self.entry();
        if !matches!(entry, Ok(Some(_))) {
            self.form = None;
        }
        entry.transpose()
    }
}
