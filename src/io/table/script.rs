//! Script files, whose lines pair a key with an extended file name.

use std::collections::HashMap;

use super::Key;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::io::name::{InputName, split_range};
use crate::io::{Context, Decode, Reader};

pub struct Script {
    pub reader: Reader,
    line: usize,
}

impl Script {
    pub fn open(context: &Context, name: &str) -> Result<Self> {
        let mut reader = Reader::open(context, name)?;
        reader
            .require_text()
            .map_err(|error| reader.explain(error))?;
        Ok(Self { reader, line: 0 })
    }

    pub fn read_all(context: &Context, name: &str) -> Result<HashMap<Key, String>> {
        let (mut script, mut entries) = (Self::open(context, name)?, HashMap::new());
        while let Some((key, location)) = script.next()? {
            if entries.insert(key.clone(), location).is_some() {
                return Err(error!("the key is listed twice")
                    .at_key(key)
                    .at_line(script.line)
                    .in_file(name));
            }
        }
        Ok(entries)
    }

    pub fn next(&mut self) -> Result<Option<(Key, String)>> {
        match self
            .entry()
            .map_err(|error| error.at_line(self.line).in_file(self.reader.name()))?
        {
            None => self.reader.close(Ok(None)),
            entry => Ok(entry),
        }
    }

    fn entry(&mut self) -> Result<Option<(Key, String)>> {
        loop {
            self.line += 1;
            self.reader.skip_byte_order_mark()?;
            let Some(line) = self.reader.line()? else {
                return Ok(None);
            };
            let line = line.trim_ascii();
            if line.is_empty() {
                continue;
            }
            let (key, location) = line.split_at(
                line.iter()
                    .position(u8::is_ascii_whitespace)
                    .unwrap_or(line.len()),
            );
            let is_entry = Key::is_valid(key) && !location.is_empty();
            ensure!(
                is_entry,
                "expected a key and a file name, found \"{}\"",
                excerpt(line)
            );
            let location = location.trim_ascii();
            ensure!(
                location != b"[" && !location.starts_with(b"[ "),
                "this is an archive, which is read as ark:FILE"
            );
            let Ok(location) = str::from_utf8(location) else {
                bail!("the name {} is not UTF-8", excerpt(location))
            };
            return Ok(Some((Key(key.into()), location.to_owned())));
        }
    }
}

/// Reads what script entries point at. Neighbours mostly share an archive, so the last one stays open.
#[derive(Default)]
pub struct Fetcher(Option<Reader>);

impl Fetcher {
    pub fn fetch<T: Decode>(&mut self, context: &Context, location: &str) -> Result<T> {
        let (name, range) = split_range(location);
        let InputName::File {
            path,
            offset: Some(offset),
        } = InputName::parse(name)?
        else {
            return context.read(location);
        };
        let reader = match &mut self.0 {
            Some(reader) if reader.has_open(path) => {
                reader.seek(offset)?;
                reader
            }
            slot => slot.insert(Reader::open(context, name)?),
        };
        reader.object(range).map_err(|error| reader.explain(error))
    }
}
