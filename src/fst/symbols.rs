//! Symbol tables, which give the labels of an FST their names.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::header::{read_count, read_i64, read_string, read_string_into, write_string};
use super::text::{parse_field, split_fields};
use crate::error::{Result, bail, ensure, excerpt};
use crate::io::{Decode, Reader, Writer};

const MAGIC: [u8; 4] = 2_125_658_996_i32.to_le_bytes();

/// The names of an FST's labels, such as Kaldi's `words.txt`. A clone shares them.
///
/// It is read from lines of a symbol and its id, or from OpenFst's binary form.
///
/// ```
/// use jebena::fst::SymbolTable;
/// use jebena::io::{Context, MemoryFiles};
///
/// let mut files = MemoryFiles::default();
/// files.insert("words.txt", b"<eps> 0\nyes 1\nno 2\n".to_vec());
/// let words: SymbolTable = Context::new().with_files(files).read("words.txt")?;
/// assert_eq!(words.symbol(2), Some("no"));
/// assert_eq!(words.id("yes"), Some(1));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct SymbolTable(Arc<Symbols>);

#[derive(Default)]
struct Symbols {
    /// What a binary table calls itself.
    name: Vec<u8>,
    /// All symbols, end to end.
    text: String,
    /// Sorted by id, once the table is whole.
    entries: Vec<Entry>,
    /// The true bytes of the symbols that are not UTF-8, by their start in `text`.
    other_encodings: FxHashMap<usize, Box<[u8]>>,
    /// Sorted by hash. It is made at the first look-up by symbol, which most programs never do.
    by_hash: OnceLock<Vec<HashedEntry>>,
}

#[derive(Clone, Copy)]
struct Entry {
    id: u32,
    len: u32,
    start: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HashedEntry {
    hash: u32,
    index: u32,
}

impl SymbolTable {
    /// The number of symbols.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether it has no symbols.
    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    /// The first symbol with this id. Bytes that are not UTF-8 show as U+FFFD.
    pub fn symbol(&self, id: u32) -> Option<&str> {
        Some(self.0.text_of(self.0.find(id)?))
    }

    /// The symbol as its file has it, in any character set.
    pub(crate) fn symbol_bytes(&self, id: u32) -> Option<&[u8]> {
        Some(self.0.bytes_of(self.0.find(id)?))
    }

    /// The lowest id of this symbol.
    pub fn id(&self, symbol: impl AsRef<[u8]>) -> Option<u32> {
        let symbol = symbol.as_ref();
        let hash = hash_of(symbol);
        let by_hash = self.0.by_hash.get_or_init(|| self.0.sort_by_hash());
        let first = by_hash.partition_point(|hashed| hashed.hash < hash);
        by_hash[first..]
            .iter()
            .take_while(|hashed| hashed.hash == hash)
            .map(|hashed| self.0.entries[hashed.index as usize])
            .find(|&entry| self.0.bytes_of(entry) == symbol)
            .map(|entry| entry.id)
    }

    /// Each id and its symbol, in the order of the ids.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &str)> {
        let entries = self.0.entries.iter();
        entries.map(|&entry| (entry.id, self.0.text_of(entry)))
    }

    pub(super) fn read_binary(reader: &mut Reader) -> Result<Self> {
        if !reader.eat_bytes(&MAGIC)? {
            return Err(reader.expected("a symbol table"));
        }
        let mut symbols = Symbols {
            name: read_string(reader)?,
            ..Symbols::default()
        };
        let _next_free_id = read_i64(reader)?;
        let mut symbol = Vec::new();
        for _ in 0..read_count(reader, "symbols")? {
            read_string_into(reader, &mut symbol)?;
            symbols.add(read_i64(reader)?, &symbol);
        }
        Ok(symbols.finish())
    }

    pub(super) fn write_binary(&self, writer: &mut Writer) {
        let entries = &self.0.entries;
        let next_free_id = entries.last().map_or(0, |last| i64::from(last.id) + 1);
        writer.bytes(&MAGIC);
        write_string(writer, &self.0.name);
        writer.bytes(&next_free_id.to_le_bytes());
        writer.bytes(&(entries.len() as i64).to_le_bytes());
        for &entry in entries {
            write_string(writer, self.0.bytes_of(entry));
            writer.bytes(&i64::from(entry.id).to_le_bytes());
        }
    }

    fn read_text(reader: &mut Reader) -> Result<Self> {
        reader.require_text()?;
        let mut symbols = Symbols::default();
        let mut line_number = 0;
        while let Some(line) = reader.line()? {
            line_number += 1;
            symbols
                .add_line(&line)
                .map_err(|error| error.at_line(line_number))?;
            // Files that were joined with `cat` have their byte-order marks in the middle.
            reader.skip_byte_order_mark()?;
        }
        Ok(symbols.finish())
    }
}

impl Symbols {
    fn add_line(&mut self, line: &[u8]) -> Result<()> {
        let mut fields = split_fields(line);
        let Some(symbol) = fields.next() else {
            return Ok(());
        };
        let (Some(id), None) = (fields.next(), fields.next()) else {
            bail!("expected a symbol and its id, found \"{}\"", excerpt(line));
        };
        let id: i64 = parse_field(id, "the id of a symbol")?;
        ensure!(id >= 0, "the id of a symbol cannot be {id}");
        self.add(id, symbol);
        Ok(())
    }

    /// Files have 64 bits for an id. One that does not fit a label names nothing, and is left out.
    fn add(&mut self, id: i64, symbol: &[u8]) {
        let Ok(id) = u32::try_from(id) else {
            return;
        };
        let start = self.text.len();
        if let Ok(text) = str::from_utf8(symbol) {
            self.text += text;
        } else {
            self.text += &String::from_utf8_lossy(symbol);
            self.other_encodings.insert(start, symbol.into());
        }
        let len = (self.text.len() - start) as u32;
        self.entries.push(Entry { id, len, start });
    }

    fn finish(mut self) -> SymbolTable {
        if !self.entries.is_sorted_by_key(|entry| entry.id) {
            self.entries.sort_by_key(|entry| entry.id);
        }
        self.entries.shrink_to_fit();
        self.text.shrink_to_fit();
        SymbolTable(Arc::new(self))
    }

    fn find(&self, id: u32) -> Option<Entry> {
        let index = self.entries.partition_point(|entry| entry.id < id);
        let entry = self.entries.get(index)?;
        (entry.id == id).then_some(*entry)
    }

    fn text_of(&self, entry: Entry) -> &str {
        &self.text[entry.start..][..entry.len as usize]
    }

    fn bytes_of(&self, entry: Entry) -> &[u8] {
        match self.other_encodings.get(&entry.start) {
            // An empty symbol has the same start as the one after it.
            Some(bytes) if entry.len > 0 => bytes,
            _ => self.text_of(entry).as_bytes(),
        }
    }

    fn sort_by_hash(&self) -> Vec<HashedEntry> {
        let hashed = |(&entry, index)| HashedEntry {
            hash: hash_of(self.bytes_of(entry)),
            index,
        };
        let mut by_hash: Vec<HashedEntry> = self.entries.iter().zip(0..).map(hashed).collect();
        by_hash.sort_unstable();
        by_hash
    }
}

fn hash_of(symbol: &[u8]) -> u32 {
    FxBuildHasher.hash_one(symbol) as u32
}

impl<S: AsRef<str>> FromIterator<(u32, S)> for SymbolTable {
    fn from_iter<I: IntoIterator<Item = (u32, S)>>(entries: I) -> Self {
        let mut symbols = Symbols::default();
        for (id, symbol) in entries {
            symbols.add(id.into(), symbol.as_ref().as_bytes());
        }
        symbols.finish()
    }
}

impl Decode for SymbolTable {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if reader.starts_with(&MAGIC)? {
            Self::read_binary(reader)
        } else {
            Self::read_text(reader)
        }
    }
}

impl fmt::Debug for SymbolTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SymbolTable")
            .field("symbols", &self.len())
            .finish_non_exhaustive()
    }
}
