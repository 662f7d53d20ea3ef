//! Reads and writes the small objects of files and tables: vectors, integers, numbers and words.

use super::{Decode, Encode, Key, Reader, Writer, parse_range};
use crate::error::{Result, bail};
use crate::real::Real;

impl<T: Real> Decode for Vec<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.vector()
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
            return reader.repeat(count, Reader::int);
        }
        let mut values = Vec::new();
        while !reader.at_line_end()? {
            values.push(reader.int()?);
        }
        Ok(values)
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
