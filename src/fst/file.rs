//! Reads an [`Fst`] from OpenFst's `vector` and `const` files and from Kaldi's text, and writes it.
//!
//! ```text
//! vector:  header | final cost, count, arcs | final cost, count, arcs | ...
//! const:   header | all states | all arcs
//! ```
//!
//! A `vector` file is checked as it is read. A `const` file may be mapped and never read whole, so
//! its states and arcs are checked where they are used.

use std::path::Path;

use bytes::Bytes;

use super::builder::into_bytes;
use super::header::{Header, read_count, read_f32};
use super::stored::{ARC_BYTES, ArcRecord, Arcs, STATE_BYTES, StateRecord, check_final_cost};
use super::text::{self, StateNumbers, parse_cost, parse_label, push_cost};
use super::{Arc, EPSILON, Fst, FstBuilder};
use crate::cpu::memory;
use crate::error::{Error, Result, bail, ensure, error};
use crate::io::{Decode, Encode, Reader, Writer, read_path};

/// The arc type whose weight is one f32 cost.
const STANDARD_ARCS: &str = "standard";
/// A final cost and a count of arcs.
const VECTOR_STATE_BYTES: u64 = 12;
/// The version of `const` files that are aligned whatever their flags say.
const ALIGNED_VERSION: i32 = 1;
/// In an aligned file, each array starts at a multiple of this.
const ALIGNMENT: u64 = 16;

impl Decode for Fst {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        if text::is_text(reader)? {
            return read_text(reader);
        }
        let header = read_graph_header(reader)?;
        Self::read_after(header, reader)
    }
}

/// Reads the header of an FST of any type that has standard arcs.
pub(super) fn read_graph_header(reader: &mut Reader) -> Result<Header> {
    if reader.peek()?.is_some_and(|byte| byte.is_ascii_digit()) {
        let error = error!("this is text, and not an FST in OpenFst's binary form");
        return Err(error.with_hint("fstcompile makes one from a list of arcs"));
    }
    let header = Header::read(reader, "an FST")?;
    ensure!(
        header.arc_type == STANDARD_ARCS,
        "its arcs are of the type {}, and a graph needs {STANDARD_ARCS} arcs",
        header.arc_type
    );
    Ok(header)
}

impl Fst {
    /// Reads a file. No character of the path has a special meaning.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read_path(path.as_ref())
    }

    /// Reads the states and arcs that follow `header`.
    pub(crate) fn read_after(header: Header, reader: &mut Reader) -> Result<Self> {
        let arrays = match header.fst_type.as_str() {
            "vector" => read_vector(&header, reader)?,
            "const" => read_const(&header, reader)?,
            other => return Err(unfit_type(other)),
        };
        Ok(Self {
            name: reader.name().into(),
            start: header.checked_start(arrays.states.len() / STATE_BYTES)?,
            states: arrays.states,
            arcs: arrays.arcs,
            input_symbols: header.input_symbols,
            output_symbols: header.output_symbols,
        })
    }
}

fn unfit_type(fst_type: &str) -> Error {
    let error = error!("an FST of the type {fst_type} does not fit here");
    error.with_hint(match fst_type {
        "olabel_lookahead" => {
            "it is the lexicon graph of a look-ahead graph, and needs its grammar"
        }
        "ngram" => "it is the grammar of a look-ahead graph, and needs its lexicon graph",
        _ => "fstconvert --fst_type=const makes one that does",
    })
}

struct Arrays {
    states: Bytes,
    arcs: Bytes,
}

fn read_const(header: &Header, reader: &mut Reader) -> Result<Arrays> {
    let (Some(states), Some(arcs)) = (header.states, header.arcs) else {
        bail!("a const FST must say how many states and arcs it has");
    };
    let is_aligned = header.is_aligned || header.version == ALIGNED_VERSION;
    let mut read_array = |count: usize, record_bytes: usize, what: &str| {
        while is_aligned && !reader.position().is_multiple_of(ALIGNMENT) {
            reader.array::<1>()?;
        }
        reader
            .shared_bytes(count.saturating_mul(record_bytes))
            .map_err(|error| error.with_hint(format_args!("the header counts {count} {what}")))
    };
    Ok(Arrays {
        states: read_array(states, STATE_BYTES, "states")?,
        arcs: read_array(arcs, ARC_BYTES, "arcs")?,
    })
}

fn read_vector(header: &Header, reader: &mut Reader) -> Result<Arrays> {
    let sizes = expected_sizes(header, reader)?;
    let mut states: Vec<StateRecord> = memory::with_capacity(sizes.states)?;
    let mut arcs: Vec<ArcRecord> = memory::with_capacity(sizes.arcs)?;
    let mut states_needed = 0;
    while header.has_more_states(reader, states.len())? {
        let final_cost = read_f32(reader)?;
        check_final_cost(final_cost)?;
        let count = read_count(reader, "arcs")?;
        let first_arc = arcs.len();
        reader.append_values(&mut arcs, count)?;
        ensure!(
            u32::try_from(arcs.len()).is_ok(),
            "an FST cannot have {} arcs",
            arcs.len()
        );

        let mut state = StateRecord {
            final_cost,
            first_arc: first_arc as u32,
            arcs: count as u32,
            input_epsilons: 0,
            output_epsilons: 0,
        };
        for arc in Arcs::new(&arcs[first_arc..]).iter() {
            arc.check()?;
            state.input_epsilons += u32::from(arc.input == EPSILON);
            state.output_epsilons += u32::from(arc.output == EPSILON);
            states_needed = states_needed.max(u64::from(arc.next) + 1);
        }
        states.push(state);
    }
    ensure!(
        states_needed <= states.len() as u64,
        "an arc leads to state {}, but there are only {} states",
        (states_needed - 1) as i32,
        states.len()
    );
    Ok(Arrays {
        states: into_bytes(states),
        arcs: into_bytes(arcs),
    })
}

#[derive(Default)]
struct Sizes {
    states: usize,
    arcs: usize,
}

/// The room to reserve for a `vector` FST, whose header does not count its arcs. They follow from
/// the size of the file, unless that is an archive, which has other entries too.
fn expected_sizes(header: &Header, reader: &Reader) -> Result<Sizes> {
    let (Some(states), Some(bytes_left)) = (header.states, reader.bytes_left()) else {
        return Ok(Sizes::default());
    };
    let Some(arc_bytes) = bytes_left.checked_sub(states as u64 * VECTOR_STATE_BYTES) else {
        bail!("truncated: {states} states were announced, but only {bytes_left} bytes follow");
    };
    let arcs = if header.begins_file {
        (arc_bytes / ARC_BYTES as u64) as usize
    } else {
        0
    };
    Ok(Sizes { states, arcs })
}

enum TextLine {
    Arc { from: u32, arc: Arc },
    Final { state: u32, cost: f32 },
}

fn read_text(reader: &mut Reader) -> Result<Fst> {
    let mut numbers = StateNumbers::default();
    let mut lines = Vec::new();
    text::read_lines(reader, |fields| {
        lines.push(parse_line(fields, &mut numbers)?);
        Ok(())
    })?;

    let mut builder = FstBuilder::default();
    for _ in 0..numbers.count()? {
        builder.add_state();
    }
    if let Some(start) = numbers.start() {
        builder.set_start(start);
    }
    for line in lines {
        match line {
            TextLine::Arc { from, arc } => builder.add_arc(from, arc),
            TextLine::Final { state, cost } => builder.set_final(state, cost),
        }
    }
    builder.build(reader.name())
}

fn parse_line(fields: &[&[u8]], numbers: &mut StateNumbers) -> Result<TextLine> {
    let optional_cost = |rest: &[&[u8]]| rest.first().map_or(Ok(0.0), |field| parse_cost(field));
    match fields {
        [from, next, input, output, rest @ ..] => Ok(TextLine::Arc {
            from: numbers.parse(from)?,
            arc: Arc {
                next: numbers.parse(next)?,
                input: parse_label(input)?,
                output: parse_label(output)?,
                cost: optional_cost(rest)?,
            },
        }),
        [state, rest @ ..] if rest.len() <= 1 => Ok(TextLine::Final {
            state: numbers.parse(state)?,
            cost: optional_cost(rest)?,
        }),
        _ => bail!("an arc needs two states and two labels"),
    }
}

/// A binary FST is written as `vector`, the one type that Kaldi reads from a table.
impl Encode for Fst {
    fn has_mark(&self) -> bool {
        false
    }

    fn has_text_form(&self) -> bool {
        true
    }

    fn encode(&self, writer: &mut Writer) {
        let outcome = if writer.is_binary() {
            write_vector(self, writer)
        } else {
            write_text(self, writer)
        };
        if let Err(error) = outcome {
            writer.fail(error);
        }
    }
}

fn write_vector(fst: &Fst, writer: &mut Writer) -> Result<()> {
    fst.check_arc_counts()?;
    let header = Header {
        input_symbols: fst.input_symbols.clone(),
        output_symbols: fst.output_symbols.clone(),
        ..Header::vector(STANDARD_ARCS, fst.start, fst.state_count())
    };
    header.write(writer);
    for state in 0..fst.state_count() as u32 {
        let arcs = fst.arcs(state)?;
        writer.bytes(&fst.record(state)?.final_cost.to_le_bytes());
        writer.bytes(&(arcs.len() as i64).to_le_bytes());
        writer.bytes(arcs.as_bytes());
    }
    Ok(())
}

/// Labels are written as numbers even if they have symbols, because only numbers can be read back.
fn write_text(fst: &Fst, writer: &mut Writer) -> Result<()> {
    fst.check_arc_counts()?;
    writer.newline();
    for state in text::states_in_text_order(fst.start, fst.state_count()) {
        let arcs = fst.arcs(state)?;
        for arc in arcs.iter() {
            let fields = format!("{state}\t{}\t{}\t{}", arc.next, arc.input, arc.output);
            write_line(writer, fields, arc.cost);
        }
        // A state without arcs gets a line even if it is not final, so that it is not lost.
        let final_cost = fst.record(state)?.final_cost;
        if final_cost != f32::INFINITY || arcs.len() == 0 {
            write_line(writer, state.to_string(), final_cost);
        }
    }
    writer.newline();
    Ok(())
}

fn write_line(writer: &mut Writer, fields: String, cost: f32) {
    let mut line = fields.into_bytes();
    if cost != 0.0 {
        line.push(b'\t');
        push_cost(&mut line, cost);
    }
    writer.bytes(&line);
    writer.newline();
}
