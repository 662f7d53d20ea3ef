//! Script files, whose lines pair a key with the *location* of its object: an extended file name.
//!
//! ```text
//! utt1 audio/utt1.wav
//! utt2 feats.ark:1042[0:99]
//! utt3 gunzip -c utt3.mat.gz |
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use super::Key;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::io::claim::{ReadAs, ScriptClaim};
use crate::io::name::{InputName, NameWithRange};
use crate::io::{Context, Decode, Position, Reader};

/// Reads the lines of a script file, in order.
pub struct Script {
    reader: Reader,
    /// The number of the last line that was read, from 1.
    line: usize,
}

/// One line of a script file.
pub struct ScriptEntry {
    pub key: Key,
    pub location: String,
}

impl Script {
    pub fn open(context: &Context, name: &str) -> Result<Self> {
        let mut reader = Reader::open(context, name)?;
        reader
            .require_text()
            .map_err(|error| reader.explain(error))?;
        Ok(Self { reader, line: 0 })
    }

    pub fn progress(&self) -> Position {
        self.reader.progress()
    }

    /// The location of every key. A key may be listed only once.
    pub fn into_map(mut self) -> Result<HashMap<Key, String>> {
        let mut locations = HashMap::new();
        while let Some(entry) = self.next()? {
            let earlier = locations.insert(entry.key.clone(), entry.location);
            if earlier.is_some() {
                return Err(error!("the key is listed twice")
                    .at_key(entry.key)
                    .at_line(self.line)
                    .in_file(self.reader.name()));
            }
        }
        Ok(locations)
    }

    /// The next entry, or `None` at the end, which closes the file.
    pub fn next(&mut self) -> Result<Option<ScriptEntry>> {
        match self.read_entry() {
            Ok(Some(entry)) => Ok(Some(entry)),
            Ok(None) => self.reader.close(Ok(None)),
            Err(error) => Err(error.at_line(self.line).in_file(self.reader.name())),
        }
    }

    fn read_entry(&mut self) -> Result<Option<ScriptEntry>> {
        loop {
            self.line += 1;
            // Files that were joined with `cat` have their byte-order marks in the middle.
            self.reader.skip_byte_order_mark()?;
            let Some(line) = self.reader.line()? else {
                return Ok(None);
            };
            let line = line.trim_ascii();
            if !line.is_empty() {
                return ScriptEntry::parse(line).map(Some);
            }
        }
    }
}

impl ScriptEntry {
    /// `line` has no white space at either end.
    fn parse(line: &[u8]) -> Result<Self> {
        let first_space = line.iter().position(u8::is_ascii_whitespace);
        let (key, rest) = line.split_at(first_space.unwrap_or(line.len()));
        let location = rest.trim_ascii();
        ensure!(
            Key::is_valid(key) && !location.is_empty(),
            "expected a key and a file name, found \"{}\"",
            excerpt(line)
        );
        let begins_text_object = location == b"[" || location.starts_with(b"[ ");
        ensure!(
            !begins_text_object,
            "this is an archive, which is read as ark:FILE"
        );
        let Ok(location) = str::from_utf8(location) else {
            bail!("the name {} is not UTF-8", excerpt(location))
        };
        Ok(Self {
            key: Key::new(key),
            location: location.to_owned(),
        })
    }
}

/// Reads the objects that the entries of one script file point at.
pub struct Fetcher {
    context: Context,
    /// The last archive that an entry pointed into. The next entry mostly points there too.
    archive: Option<Reader>,
    _claim: Arc<ScriptClaim>,
}

impl Fetcher {
    /// Claims the files that the script file `script_name` lists, for as long as the fetcher lasts.
    pub fn new(context: &Context, script_name: &str) -> Result<Self> {
        let claim = ScriptClaim::new(script_name);
        Ok(Self {
            context: context.clone(),
            archive: None,
            _claim: context.claims().claim_script(claim)?,
        })
    }

    pub fn fetch<T: Decode>(&mut self, location: &str) -> Result<T> {
        let NameWithRange { name, range } = NameWithRange::parse(location);
        let InputName::File {
            path,
            offset: Some(offset),
        } = InputName::parse(name)?
        else {
            return self.context.read_as(location, ReadAs::Entry);
        };
        let reader = match &mut self.archive {
            Some(reader) if reader.has_open(path) => {
                reader.seek(offset)?;
                reader
            }
            archive => archive.insert(Reader::open(&self.context, name)?),
        };
        reader.object(range).map_err(|error| reader.explain(error))
    }
}
