//! The beginning of a long utterance, which later frames cannot change.
//!
//! Now and then all paths within the lattice beam pass through one token. What lies before that
//! token is then *settled*. It is kept as words and not as links, which takes a tenth of the memory:
//!
//! ```text
//!    ┌─ two ─┐           ┌─ for ──┐
//!  o─┤       ├─o─ quiet ─┼─ four ─┼─o  ...  newest tokens
//!    └─ too ─┘ ^         └─ fore ─┘
//!              settled up to here
//! ```

use super::trellis::Trellis;
use crate::error::Result;
use crate::fst::EPSILON;
use crate::lattice::{CostSum, DeterminizeOptions, Lattice, LatticeBuilder, Scales};

/// The words, the transition-ids and the costs of a path that is put together from parts.
#[derive(Clone, Default)]
pub struct GrowingPath {
    pub words: Vec<u32>,
    pub alignment: Vec<u32>,
    pub costs: CostSum,
}

impl GrowingPath {
    /// Appends the best path through `trellis` to one of its newest tokens.
    pub fn extend(&mut self, trellis: &Trellis, token: u32) {
        let first_word = self.words.len();
        let first_frame = self.alignment.len();
        for link in trellis.links_backwards(token) {
            if link.output != EPSILON {
                self.words.push(link.output);
            }
            if link.input != EPSILON {
                self.alignment.push(link.input);
            }
            self.costs.graph += f64::from(link.graph_cost);
            self.costs.acoustic += f64::from(link.acoustic_cost);
        }
        self.words[first_word..].reverse();
        self.alignment[first_frame..].reverse();
    }
}

#[derive(Default)]
pub struct Settled {
    pub best_path: GrowingPath,
    /// Each begins where the one before it ends.
    pieces: Vec<Lattice>,
}

impl Settled {
    pub fn frames(&self) -> usize {
        self.best_path.alignment.len()
    }

    /// Appends a trellis that ends in one token.
    pub fn append(&mut self, trellis: &Trellis, scales: Scales) -> Result<()> {
        self.best_path.extend(trellis, 0);
        let states = trellis.state_lattice(&[0.0])?;
        let options = DeterminizeOptions::default();
        let words = states.determinize_quietly(trellis.lattice_beam(), scales, &options)?;
        // Whether to narrow the beam is for the limits of the whole lattice to decide.
        self.pieces.push(match words.narrowed_beam {
            Some(_) => states,
            None => words.lattice,
        });
        Ok(())
    }

    /// The settled paths, each followed by each path of `rest`. Like its parts, it is sorted.
    pub fn followed_by(&self, rest: Lattice) -> Lattice {
        if self.pieces.is_empty() || rest.start().is_none() {
            return rest;
        }
        let mut builder = LatticeBuilder::default();
        let mut first = 0;
        for (index, piece) in self.pieces.iter().chain([&rest]).enumerate() {
            let next_first = first + piece.state_count() as u32;
            builder.grow_to(next_first as usize);
            for state in piece.states() {
                let from = first + state;
                for arc in piece.arcs(state) {
                    let ids = piece.ids(arc.weight);
                    builder.add_arc(from, first + arc.next, arc.word, arc.weight.costs, ids);
                }
                let Some(weight) = piece.final_weight(state) else {
                    continue;
                };
                if index < self.pieces.len() {
                    builder.add_arc(from, next_first, EPSILON, weight.costs, piece.ids(weight));
                } else {
                    builder.set_final(from, weight.costs, piece.ids(weight));
                }
            }
            first = next_first;
        }
        builder.set_start(0);
        builder.build()
    }
}
