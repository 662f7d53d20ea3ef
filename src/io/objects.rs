//! Reads and writes the small objects of files and tables: vectors, integers, numbers and words.

use super::values::SIZE_32_BITS;
use super::{Decode, Encode, Key, Reader, Writer, parse_range};
use crate::error::{Result, bail, ensure};
use crate::real::Real;

impl<T: Real> Decode for Vec<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let values = reader.vector()?;
        reader.refuse_more_brackets()?;
        Ok(values)
    }

    fn select(self, range: &str) -> Result<Self> {
        let may_overshoot = true;
        let selected = parse_range(range, self.len(), may_overshoot)?;
        Ok(self[selected].to_vec())
    }
}

impl<T: Real> Encode for Vec<T> {
    fn encode(&self, writer: &mut Writer) {
        writer.vector(self);
    }
}

/// Integers as a table holds them, such as an alignment. In text they fill the rest of the line,
/// with no brackets. In binary each has its own size byte.
impl Decode for Vec<i32> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if reader.is_binary() {
            let count = reader.count()?;
            return reader.table_integers(count);
        }
        if reader.sees_text_posteriors()? {
            bail!("expected integers, found posteriors, {READ_BY_OTHER_TOOLS}");
        }
        let mut values = Vec::new();
        while !reader.at_line_end()? {
            values.push(reader.int()?);
        }
        Ok(values)
    }
}

/// Ends the messages about posteriors.
const READ_BY_OTHER_TOOLS: &str =
    "which only the readers of posteriors take, such as copy-post and Python's read_posteriors";

/// An entry of posteriors has pairs of an id and a weight for each frame. Nothing marks it as such,
/// and its beginning is a valid entry of another kind. Only what follows gives it away:
///
/// ```text
/// text      [ 7 1.0 ] [ 9 1.0 ]      begins as the vector [ 7 1.0 ]
/// binary    2  1 7 1.0  1 9 1.0      begins as a list of 2 integers, 1 and 7
/// ```
impl Reader {
    /// Reads the `count` binary integers of a table's entry. Fails if the entry goes on after them.
    pub(crate) fn table_integers(&mut self, count: usize) -> Result<Vec<i32>> {
        let values = self.repeat(count, Self::int)?;
        // Looking ahead in a pipe waits for the next entry, so alignments are spared it: where a
        // posterior's first weight would be, they have bits that make no plausible float.
        let is_alignment = match values[..] {
            [pairs, _, weight, ..] => pairs > 0 && f32::from_bits(weight as u32).is_subnormal(),
            _ => false,
        };
        // A size byte comes before each binary number, and no key begins with one.
        ensure!(
            is_alignment || self.peek()? != Some(SIZE_32_BITS),
            "expected a list of integers, found nested lists such as posteriors, {READ_BY_OTHER_TOOLS}"
        );
        Ok(values)
    }

    /// Fails if the text array that has just been read has another after it on the same line.
    pub(crate) fn refuse_more_brackets(&mut self) -> Result<()> {
        ensure!(
            self.is_binary() || !self.starts_with(b" [ ")?,
            "expected one pair of brackets, found several, as in posteriors, {READ_BY_OTHER_TOOLS}"
        );
        Ok(())
    }

    /// Whether a bracket comes next, and a second pair of brackets soon after it on the same line.
    fn sees_text_posteriors(&mut self) -> Result<bool> {
        /// Enough for a first frame with dozens of pairs.
        const SEARCHED_BYTES: usize = 1024;
        if self.at_line_end()? || !self.sees_bracket()? {
            return Ok(false);
        }
        for offset in 1..SEARCHED_BYTES {
            match self.peek_at(offset)? {
                Some(b'[') => return Ok(true),
                Some(b'\n') | None => break,
                Some(_) => {}
            }
        }
        Ok(false)
    }
}

impl Encode for Vec<i32> {
    fn encode(&self, writer: &mut Writer) {
        if writer.is_binary() {
            writer.count(self.len());
        }
        for &value in self {
            writer.int(value);
        }
        writer.newline();
    }
}

impl Encode for i32 {
    fn encode(&self, writer: &mut Writer) {
        writer.int(*self);
        writer.newline();
    }
}

impl Decode for f32 {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let value = reader.real()?;
        if reader.is_binary() || reader.at_line_end()? {
            Ok(value)
        } else {
            Err(reader.expected("one number after the key, and no more"))
        }
    }
}

impl Encode for f32 {
    fn encode(&self, writer: &mut Writer) {
        writer.real(*self);
        writer.newline();
    }
}

impl Encode for f64 {
    fn encode(&self, writer: &mut Writer) {
        writer.real(*self);
        writer.newline();
    }
}

/// Integers as a single file or a model holds them: `[ 1 2 3 ]` in text, and a count followed by
/// the bare values in binary. A table spells them differently, and is read as `Vec<i32>`.
pub struct IntList(pub Vec<i32>);

impl Decode for IntList {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.ints().map(Self)
    }
}

impl Encode for IntList {
    fn encode(&self, writer: &mut Writer) {
        writer.ints(&self.0);
    }
}

/// The one word that follows a key, as in `utt2spk`.
#[derive(Clone)]
pub struct Token(pub Key);

impl Decode for Token {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if reader.at_line_end()? {
            bail!("expected a word after the key, found the end of the line");
        }
        let word = Key::read(reader)?;
        if reader.at_line_end()? {
            Ok(Self(word))
        } else {
            Err(reader.expected("one word after the key, and no more"))
        }
    }
}

/// The words that follow a key, as in `spk2utt`.
#[derive(Clone)]
pub struct Tokens(pub Vec<Key>);

impl Decode for Tokens {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut words = Vec::new();
        while !reader.at_line_end()? {
            words.push(Key::read(reader)?);
        }
        Ok(Self(words))
    }
}

/// Words are text in both encodings, and so have no mark.
impl Encode for Tokens {
    fn has_mark(&self) -> bool {
        false
    }

    fn has_text_form(&self) -> bool {
        true
    }

    fn encode(&self, writer: &mut Writer) {
        for word in &self.0 {
            writer.bytes(word.as_bytes());
            writer.bytes(b" ");
        }
        writer.bytes(b"\n");
    }
}
