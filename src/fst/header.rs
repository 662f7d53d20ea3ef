//! The header of OpenFst's binary files, which graphs and lattices share.
//!
//! Numbers are little-endian, without the marks and size bytes of Kaldi's own objects. A string is
//! an i32 length and its bytes.
//!
//! ```text
//! magic  "vector"  "standard"  version  flags  properties  start  states  arcs  [symbol tables]
//! i32    FST type  arc type    i32      i32    u64         i64    i64     i64
//! ```

use super::SymbolTable;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::io::{Reader, Writer};
use crate::limits;

const MAGIC: [u8; 4] = 2_125_659_606_i32.to_le_bytes();

const HAS_INPUT_SYMBOLS: i32 = 1;
const HAS_OUTPUT_SYMBOLS: i32 = 2;
const IS_ALIGNED: i32 = 4;

const VECTOR_VERSION: i32 = 2;
/// "Expanded" and "mutable". Kaldi trusts the properties, and these two claim nothing of the arcs.
const VECTOR_PROPERTIES: u64 = 3;

/// All that comes before the states of a binary FST.
#[derive(Default)]
pub struct Header {
    /// False inside an archive.
    pub begins_file: bool,
    /// How the states are laid out, such as `vector` or `const`.
    pub fst_type: String,
    /// What an arc holds, such as `standard` or `compactlattice44`.
    pub arc_type: String,
    pub version: i32,
    pub is_aligned: bool,
    /// Not yet [checked](Self::checked_start) against the number of states.
    pub start: Option<u32>,
    /// `None` if the writer did not know. The states then go on to the end of the file.
    pub states: Option<usize>,
    /// A `vector` file says 0, whatever it has.
    pub arcs: Option<usize>,
    pub input_symbols: Option<SymbolTable>,
    pub output_symbols: Option<SymbolTable>,
}

impl Header {
    /// `what` completes "expected", if the bytes are no FST at all.
    pub fn read(reader: &mut Reader, what: &str) -> Result<Self> {
        let begins_file = reader.position() == 0;
        if !reader.eat_bytes(&MAGIC)? {
            return Err(reader.expected(what));
        }
        let fst_type = excerpt(&read_string(reader)?);
        let arc_type = excerpt(&read_string(reader)?);
        let version = read_i32(reader)?;
        let flags = read_i32(reader)?;
        let _properties = read_i64(reader)?;
        let start = read_optional(reader, "the start state")?;
        let states = read_optional(reader, "the number of states")?;
        let arcs = read_optional(reader, "the number of arcs")?;

        let mut read_symbols = |flag| {
            let is_present = flags & flag != 0;
            is_present
                .then(|| SymbolTable::read_binary(reader))
                .transpose()
        };
        Ok(Self {
            begins_file,
            fst_type,
            arc_type,
            version,
            is_aligned: flags & IS_ALIGNED != 0,
            start,
            states: states.map(|count| count as usize),
            arcs: arcs.map(|count| count as usize),
            input_symbols: read_symbols(HAS_INPUT_SYMBOLS)?,
            output_symbols: read_symbols(HAS_OUTPUT_SYMBOLS)?,
        })
    }

    /// The header of a `vector` FST without symbol tables.
    pub fn vector(arc_type: &str, start: Option<u32>, states: usize) -> Self {
        Self {
            fst_type: "vector".to_owned(),
            arc_type: arc_type.to_owned(),
            version: VECTOR_VERSION,
            start,
            states: Some(states),
            arcs: Some(0),
            ..Self::default()
        }
    }

    /// Writes a header that [`vector`](Self::vector) made.
    pub fn write(&self, writer: &mut Writer) {
        let tables = [
            (HAS_INPUT_SYMBOLS, &self.input_symbols),
            (HAS_OUTPUT_SYMBOLS, &self.output_symbols),
        ];
        let present = tables.iter().filter(|(_, table)| table.is_some());
        let flags: i32 = present.map(|(flag, _)| flag).sum();

        writer.bytes(&MAGIC);
        write_string(writer, self.fst_type.as_bytes());
        write_string(writer, self.arc_type.as_bytes());
        writer.bytes(&self.version.to_le_bytes());
        writer.bytes(&flags.to_le_bytes());
        writer.bytes(&VECTOR_PROPERTIES.to_le_bytes());
        writer.bytes(&self.start.map_or(-1, i64::from).to_le_bytes());
        for count in [self.states, self.arcs] {
            writer.bytes(&count.map_or(-1, |count| count as i64).to_le_bytes());
        }
        for table in tables.iter().filter_map(|(_, table)| table.as_ref()) {
            table.write_binary(writer);
        }
    }

    /// Whether a `vector` FST has another state, after `states_read` of them.
    pub fn has_more_states(&self, reader: &mut Reader, states_read: usize) -> Result<bool> {
        let is_at_end = |reader: &mut Reader| reader.peek().map(|byte| byte.is_none());
        match self.states {
            Some(states) if states_read == states => Ok(false),
            Some(states) if is_at_end(reader)? => bail!(
                "truncated: {states} states were announced, but the file ends after {states_read}"
            ),
            Some(_) => Ok(true),
            None => Ok(!is_at_end(reader)?),
        }
    }

    /// The start state, which must be one of the `states` that were found.
    pub fn checked_start(&self, states: usize) -> Result<Option<u32>> {
        if let Some(start) = self.start {
            ensure!(
                (start as usize) < states,
                "the start state is {start}, but there are only {states} states"
            );
        }
        Ok(self.start)
    }
}

/// A number of the header, where -1 stands for none.
fn read_optional(reader: &mut Reader, what: &str) -> Result<Option<u32>> {
    match read_i64(reader)? {
        -1 => Ok(None),
        value => match u32::try_from(value) {
            Ok(value) => Ok(Some(value)),
            Err(_) => bail!("{what} cannot be {value}"),
        },
    }
}

#[inline]
pub fn read_i32(reader: &mut Reader) -> Result<i32> {
    reader.array().map(i32::from_le_bytes)
}

#[inline]
pub fn read_i64(reader: &mut Reader) -> Result<i64> {
    reader.array().map(i64::from_le_bytes)
}

#[inline]
pub fn read_f32(reader: &mut Reader) -> Result<f32> {
    reader.array().map(f32::from_le_bytes)
}

/// An i64 count of `what`, which is a plural. It may be far more than the file holds.
#[inline]
pub fn read_count(reader: &mut Reader, what: &str) -> Result<usize> {
    let count = read_i64(reader)?;
    match u32::try_from(count) {
        Ok(count) => Ok(count as usize),
        Err(_) => Err(error!("there cannot be {count} {what}")),
    }
}

pub fn read_string(reader: &mut Reader) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    read_string_into(reader, &mut bytes)?;
    Ok(bytes)
}

/// Replaces the contents of `bytes`, so that many strings need only one allocation.
pub fn read_string_into(reader: &mut Reader, bytes: &mut Vec<u8>) -> Result<()> {
    let len = read_i32(reader)?;
    let limit = limits::TOKEN;
    ensure!(
        len as usize <= limit,
        "a string has the length {len}, and the limit is {limit} bytes"
    );
    bytes.clear();
    reader.append_values(bytes, len as usize)
}

pub fn write_string(writer: &mut Writer, bytes: &[u8]) {
    writer.bytes(&(bytes.len() as i32).to_le_bytes());
    writer.bytes(bytes);
}
