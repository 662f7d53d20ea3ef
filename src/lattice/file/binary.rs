//! The binary form: an OpenFst `vector` FST with Kaldi's weights.
//!
//! ```text
//! state                final weight, i64 count, arcs
//! state-level arc      i32 transition-id, i32 word, weight, i32 next state
//! compact arc          i32 word, i32 word, weight, i32 next state
//! state-level weight   graph cost, acoustic cost
//! compact weight       graph cost, acoustic cost, i32 count, i32 transition-ids
//! ```

use super::{Kind, Stored, finite_costs};
use crate::error::{Result, bail, ensure, error};
use crate::fst::EPSILON;
use crate::fst::header::{Header, read_count, read_f32, read_i32};
use crate::io::{Reader, Writer};
use crate::lattice::{Costs, Lattice, LatticeBuilder};

/// How a file stores its arcs.
#[derive(Clone, Copy)]
struct Layout {
    kind: Kind,
    has_f64_costs: bool,
}

impl Layout {
    fn of(header: &Header) -> Result<Self> {
        let arc_type = header.arc_type.as_str();
        let kind = match arc_type {
            "lattice4" | "lattice8" => Kind::StateLevel,
            "compactlattice44" | "compactlattice84" => Kind::Compact,
            _ => bail!("expected a lattice, found an FST whose arcs have the type {arc_type}"),
        };
        ensure!(
            header.fst_type == "vector",
            "a lattice must be an FST of the type vector, not {}",
            header.fst_type
        );
        Ok(Self {
            kind,
            has_f64_costs: arc_type.contains('8'),
        })
    }

    fn read_cost(self, reader: &mut Reader) -> Result<f32> {
        if self.has_f64_costs {
            Ok(f64::from_le_bytes(reader.array()?) as f32)
        } else {
            read_f32(reader)
        }
    }

    /// Returns the costs unless they are infinite, and puts the transition-ids in `ids`.
    fn read_weight(self, reader: &mut Reader, ids: &mut Vec<u32>) -> Result<Option<Costs>> {
        let graph = self.read_cost(reader)?;
        let acoustic = self.read_cost(reader)?;
        ids.clear();
        if self.kind == Kind::Compact {
            let count = read_number(reader, "a number of transition-ids")?;
            reader.append_values(ids, count as usize)?;
            if let Some(id) = ids.iter().map(|&id| id as i32).find(|&id| id < 0) {
                bail!("a transition-id cannot be {id}");
            }
        }
        finite_costs(graph, acoustic)
    }
}

/// An i32 that must not be negative.
fn read_number(reader: &mut Reader, what: &str) -> Result<u32> {
    let number = read_i32(reader)?;
    u32::try_from(number).map_err(|_| error!("{what} cannot be {number}"))
}

/// Reads the states and arcs that follow `header`.
pub fn read(header: &Header, reader: &mut Reader) -> Result<Stored> {
    let layout = Layout::of(header)?;
    let mut builder = LatticeBuilder::default();
    let mut ids = Vec::new();
    let mut states = 0;
    let mut highest_next = None;
    while header.has_more_states(reader, states)? {
        let state = builder.add_state();
        states += 1;
        if let Some(costs) = layout.read_weight(reader, &mut ids)? {
            builder.set_final(state, costs, &ids);
        }
        for _ in 0..read_count(reader, "arcs")? {
            let input = read_number(reader, "a label")?;
            let word = read_number(reader, "a label")?;
            let costs = layout.read_weight(reader, &mut ids)?;
            let next = read_number(reader, "a state")?;
            highest_next = highest_next.max(Some(next));
            if layout.kind == Kind::StateLevel && input != EPSILON {
                ids.push(input);
            }
            if let Some(costs) = costs {
                builder.add_arc(state, next, word, costs, &ids);
            }
        }
    }
    if let Some(next) = highest_next.filter(|&next| next as usize >= states) {
        bail!("an arc leads to state {next}, but there are only {states} states");
    }
    if let Some(start) = header.checked_start(states)? {
        builder.set_start(start);
    }
    Ok(Stored {
        lattice: builder.build(),
        kind: layout.kind,
    })
}

/// The lattice must already be of this kind.
pub fn write(lattice: &Lattice, kind: Kind, writer: &mut Writer) {
    let arc_type = match kind {
        Kind::StateLevel => "lattice4",
        Kind::Compact => "compactlattice44",
    };
    Header::vector(arc_type, lattice.start(), lattice.state_count()).write(writer);
    for state in lattice.states() {
        match lattice.final_weight(state) {
            Some(weight) => write_weight(weight.costs, lattice.ids(weight), kind, writer),
            None => write_weight(Costs::INFINITE, &[], kind, writer),
        }
        let arcs = lattice.arcs(state);
        writer.bytes(&(arcs.len() as i64).to_le_bytes());
        for arc in arcs {
            let ids = lattice.ids(arc.weight);
            let input = match kind {
                Kind::StateLevel => ids.first().copied().unwrap_or(EPSILON),
                Kind::Compact => arc.word,
            };
            writer.bytes(&input.to_le_bytes());
            writer.bytes(&arc.word.to_le_bytes());
            write_weight(arc.weight.costs, ids, kind, writer);
            writer.bytes(&arc.next.to_le_bytes());
        }
    }
}

fn write_weight(costs: Costs, ids: &[u32], kind: Kind, writer: &mut Writer) {
    writer.bytes(&costs.graph.to_le_bytes());
    writer.bytes(&costs.acoustic.to_le_bytes());
    if kind == Kind::Compact {
        writer.bytes(&(ids.len() as u32).to_le_bytes());
        writer.bytes(bytemuck::cast_slice(ids));
    }
}
