//! The text form that graphs and lattices have inside Kaldi's tables.
//!
//! It is a line end, a line for each arc and each final state, and a blank line. The first line's
//! state is the start.
//!
//! ```text
//! utt1
//! 0   1   7   2   0.5      from, to, input, output, cost
//! 1   0.25                 a final state and its cost
//!
//! ```

use std::str::FromStr;

use crate::error::{Result, ensure, error, excerpt};
use crate::io::number::push_general;
use crate::io::{Context, Reader};
use crate::limits;

/// The significant digits of a cost.
const COST_DIGITS: usize = 6;
/// The fields of an arc with both labels and a weight.
const MAX_FIELDS: usize = 5;

/// Whether the text form comes next. A binary FST never begins with white space.
pub fn is_text(reader: &mut Reader) -> Result<bool> {
    let next = reader.peek()?;
    Ok(next.is_some_and(|byte| byte.is_ascii_whitespace()))
}

/// Reads the text form, and hands the one to five fields of each line to `parse`. An error gains
/// the line.
pub fn read_lines(
    reader: &mut Reader,
    mut parse: impl FnMut(&[&[u8]]) -> Result<()>,
) -> Result<()> {
    let opening = reader.line()?.unwrap_or_default();
    ensure!(
        opening.trim_ascii().is_empty(),
        "expected the end of the line before an FST in text, found \"{}\"",
        excerpt(opening.trim_ascii())
    );
    while let Some(line) = reader.line()? {
        let fields: Vec<&[u8]> = split_fields(&line).collect();
        let outcome = match fields.len() {
            0 => break,
            1..=MAX_FIELDS => parse(&fields),
            count => Err(error!(
                "expected at most {MAX_FIELDS} fields, found {count}"
            )),
        };
        outcome.map_err(|error| {
            let shown = excerpt(&fields.join(&b' '));
            error.with_hint(format_args!("the line is \"{shown}\""))
        })?;
    }
    Ok(())
}

/// The parts of `line` between runs of white space.
pub fn split_fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = line.split(u8::is_ascii_whitespace);
    parts.filter(|part| !part.is_empty())
}

/// `what` completes "expected".
pub fn parse_field<T: FromStr>(field: &[u8], what: &str) -> Result<T> {
    let text = str::from_utf8(field).ok();
    text.and_then(|text| text.parse().ok())
        .ok_or_else(|| error!("expected {what}, found {}", excerpt(field)))
}

pub fn parse_label(field: &[u8]) -> Result<u32> {
    let label: i32 = parse_field(field, "a label")?;
    u32::try_from(label).map_err(|_| error!("a label cannot be {label}"))
}

/// Reads a text file that is a list of labels, such as `disambig.int`.
pub fn read_labels(context: &Context, name: &str) -> Result<Vec<u32>> {
    let mut labels = Vec::new();
    for (line, number) in context.read_byte_lines(name)?.iter().zip(1..) {
        for field in split_fields(line) {
            labels.push(parse_label(field).map_err(|error| error.at_line(number).in_file(name))?);
        }
    }
    Ok(labels)
}

/// A number, or `Infinity`.
pub fn parse_cost(field: &[u8]) -> Result<f32> {
    let cost: f32 = parse_field(field, "a cost")?;
    ensure!(cost > f32::NEG_INFINITY, "a cost cannot be {cost}");
    Ok(cost)
}

/// Appends a cost as OpenFst prints it.
pub fn push_cost(text: &mut Vec<u8>, cost: f32) {
    if cost == f32::INFINITY {
        text.extend(b"Infinity");
    } else if cost == f32::NEG_INFINITY {
        text.extend(b"-Infinity");
    } else if cost.is_nan() {
        text.extend(b"BadNumber");
    } else {
        push_general(text, cost.into(), COST_DIGITS);
    }
}

/// The states in the order of their lines: the start, then the others by number.
pub fn states_in_text_order(start: Option<u32>, states: usize) -> impl Iterator<Item = u32> {
    let from_start = move |start| {
        let others = (0..states as u32).filter(move |&state| state != start);
        [start].into_iter().chain(others)
    };
    start.into_iter().flat_map(from_start)
}

/// Parses the state numbers of one FST, and learns from them how many states it has.
#[derive(Default)]
pub struct StateNumbers {
    first: Option<u32>,
    /// The highest number, plus one.
    count: usize,
    parsed: usize,
}

impl StateNumbers {
    pub fn parse(&mut self, field: &[u8]) -> Result<u32> {
        let state: u32 = parse_field(field, "a state")?;
        self.first.get_or_insert(state);
        self.count = self.count.max((state as usize).saturating_add(1));
        self.parsed += 1;
        Ok(state)
    }

    /// The first state that was parsed.
    pub fn start(&self) -> Option<u32> {
        self.first
    }

    /// The number of states. It fails if most of them are never named, because one short line could
    /// otherwise ask for gigabytes.
    pub fn count(&self) -> Result<usize> {
        let limit = limits::UNNAMED_STATES;
        ensure!(
            self.count <= self.parsed + limit,
            "a state has the number {}, which leaves more than the limit of {limit} unused",
            self.count - 1
        );
        Ok(self.count)
    }
}
