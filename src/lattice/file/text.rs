//! The text form. A weight whose costs are zero, and that has no transition-ids, is left out.
//!
//! ```text
//!               arc                                    final state
//! state-level   from to id word graph,acoustic         state graph,acoustic
//! compact       from to word graph,acoustic,1_2_3      state graph,acoustic,1_2_3
//! ```

use std::io::Write;

use super::{Kind, Stored, finite_costs};
use crate::error::{Result, bail, ensure, excerpt};
use crate::fst::EPSILON;
use crate::fst::text::{
    StateNumbers, parse_cost, parse_label, push_cost, read_lines, states_in_text_order,
};
use crate::io::{Reader, Writer};
use crate::lattice::{Costs, Lattice, LatticeBuilder};

#[derive(Default)]
struct Parser {
    /// Known from the first line that only one kind can have.
    kind: Option<Kind>,
    states: StateNumbers,
    builder: LatticeBuilder,
    /// They are set at the end, when the number of states has been checked.
    endings: Vec<Ending>,
    /// The transition-ids of the line at hand.
    ids: Vec<u32>,
}

/// The line of a final state.
struct Ending {
    state: u32,
    costs: Costs,
    ids: Vec<u32>,
}

impl Parser {
    fn line(&mut self, fields: &[&[u8]]) -> Result<()> {
        self.ids.clear();
        let from = self.states.parse(fields[0])?;
        match fields[1..] {
            [] => self.ending(from, None),
            [weight] => self.ending(from, Some(weight)),
            [next, word] => self.compact_arc(from, next, word, None),
            [next, word, weight] if weight.contains(&b',') => {
                self.compact_arc(from, next, word, Some(weight))
            }
            [next, id, word, ref weight @ ..] => {
                self.note_kind(Kind::StateLevel)?;
                let id = parse_label(id)?;
                if id != EPSILON {
                    self.ids.push(id);
                }
                self.arc(from, next, word, weight.first().copied())
            }
        }
    }

    fn note_kind(&mut self, kind: Kind) -> Result<()> {
        ensure!(
            *self.kind.get_or_insert(kind) == kind,
            "the forms of a compact lattice and of a state-level lattice are mixed"
        );
        Ok(())
    }

    fn ending(&mut self, state: u32, weight: Option<&[u8]>) -> Result<()> {
        if let Some(costs) = self.weight(weight)? {
            let ids = self.ids.clone();
            self.endings.push(Ending { state, costs, ids });
        }
        Ok(())
    }

    fn compact_arc(
        &mut self,
        from: u32,
        next: &[u8],
        word: &[u8],
        weight: Option<&[u8]>,
    ) -> Result<()> {
        self.note_kind(Kind::Compact)?;
        self.arc(from, next, word, weight)
    }

    fn arc(&mut self, from: u32, next: &[u8], word: &[u8], weight: Option<&[u8]>) -> Result<()> {
        let next = self.states.parse(next)?;
        let word = parse_label(word)?;
        if let Some(costs) = self.weight(weight)? {
            self.builder.add_arc(from, next, word, costs, &self.ids);
        }
        Ok(())
    }

    /// Returns the costs unless they are infinite, and adds the transition-ids to `ids`.
    fn weight(&mut self, field: Option<&[u8]>) -> Result<Option<Costs>> {
        let Some(field) = field else {
            return Ok(Some(Costs::default()));
        };
        let mut parts = field.splitn(3, |&byte| byte == b',');
        let (Some(graph), Some(acoustic)) = (parts.next(), parts.next()) else {
            bail!(
                "expected a graph cost and an acoustic cost, as in 1.5,20, found {}",
                excerpt(field)
            );
        };
        match parts.next() {
            None => self.note_kind(Kind::StateLevel)?,
            Some([]) => self.note_kind(Kind::Compact)?,
            Some(ids) => {
                self.note_kind(Kind::Compact)?;
                for id in ids.split(|&byte| byte == b'_') {
                    self.ids.push(parse_label(id)?);
                }
            }
        }
        finite_costs(parse_cost(graph)?, parse_cost(acoustic)?)
    }
}

pub fn read(reader: &mut Reader) -> Result<Stored> {
    let mut parser = Parser::default();
    read_lines(reader, |fields| parser.line(fields))?;
    let mut builder = parser.builder;
    builder.grow_to(parser.states.count()?);
    if let Some(start) = parser.states.start() {
        builder.set_start(start);
    }
    for ending in parser.endings {
        builder.set_final(ending.state, ending.costs, &ending.ids);
    }
    Ok(Stored {
        lattice: builder.build(),
        kind: parser.kind.unwrap_or(Kind::Compact),
    })
}

/// The lattice must already be of this kind.
pub fn write(lattice: &Lattice, kind: Kind, writer: &mut Writer) {
    writer.newline();
    // Writing to a `Vec` cannot fail.
    let mut text = Vec::new();
    for state in states_in_text_order(lattice.start(), lattice.state_count()) {
        text.clear();
        for arc in lattice.arcs(state) {
            let ids = lattice.ids(arc.weight);
            let _ = write!(text, "{state}\t{}\t", arc.next);
            if kind == Kind::StateLevel {
                let _ = write!(text, "{}\t", ids.first().unwrap_or(&EPSILON));
            }
            let _ = write!(text, "{}", arc.word);
            end_line(&mut text, arc.weight.costs, ids, kind);
        }
        if let Some(weight) = lattice.final_weight(state) {
            let _ = write!(text, "{state}");
            end_line(&mut text, weight.costs, lattice.ids(weight), kind);
        } else if text.is_empty() {
            // A dead end gets a line too, or it might be lost.
            let _ = write!(text, "{state}");
            end_line(&mut text, Costs::INFINITE, &[], kind);
        }
        writer.bytes(&text);
    }
    writer.newline();
}

/// Appends a weight, unless it adds nothing to a path, and a line end.
fn end_line(text: &mut Vec<u8>, costs: Costs, ids: &[u32], kind: Kind) {
    let is_compact = kind == Kind::Compact;
    if costs != Costs::default() || (is_compact && !ids.is_empty()) {
        text.push(b'\t');
        push_cost(text, costs.graph);
        text.push(b',');
        push_cost(text, costs.acoustic);
        if is_compact {
            text.push(b',');
            for (index, id) in ids.iter().enumerate() {
                let separator = if index == 0 { "" } else { "_" };
                let _ = write!(text, "{separator}{id}");
            }
        }
    }
    text.push(b'\n');
}
