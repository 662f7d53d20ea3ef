//! Posteriors, and the insides of a lattice, as plain data.

use crate::error::Result;
use crate::fst::EPSILON;
use crate::io::{Decode, Posteriors, Reader};
use crate::lattice::{Costs, Lattice, Scales, Weight};

/// For each frame, pairs of an id and its weight. It can be read from a table.
#[derive(Default)]
pub struct FramePosteriors(pub Vec<Vec<(i32, f32)>>);

impl FramePosteriors {
    fn of(posteriors: &Posteriors) -> Self {
        let mut frames = Vec::new();
        for frame in posteriors.frames() {
            frames.push(frame.iter().map(|entry| (entry.id, entry.weight)).collect());
        }
        Self(frames)
    }
}

impl Decode for FramePosteriors {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(Self::of(&Posteriors::decode(reader)?))
    }
}

/// What `lattice-to-post` gives. A lattice with no path has no frames.
pub fn lattice_posteriors(lattice: &Lattice, scales: Scales) -> Result<FramePosteriors> {
    Ok(match lattice.frame_posteriors(scales)? {
        Some(found) => FramePosteriors::of(&found.posteriors),
        None => FramePosteriors::default(),
    })
}

/// An arc, or the weight of a final state.
pub struct LatticeExit<'a> {
    pub state: u32,
    /// `None` where a path ends.
    pub next: Option<u32>,
    pub word: u32,
    pub costs: Costs,
    pub transition_ids: &'a [u32],
}

/// `None` if the lattice is empty.
pub fn lattice_start(lattice: &Lattice) -> Option<u32> {
    lattice.start()
}

/// In the order of their states.
pub fn lattice_exits(lattice: &Lattice) -> Vec<LatticeExit<'_>> {
    let mut exits = Vec::new();
    for state in lattice.states() {
        let exit = |next, word, weight: Weight| LatticeExit {
            state,
            next,
            word,
            costs: weight.costs,
            transition_ids: lattice.ids(weight),
        };
        for arc in lattice.arcs(state) {
            exits.push(exit(Some(arc.next), arc.word, arc.weight));
        }
        if let Some(weight) = lattice.final_weight(state) {
            exits.push(exit(None, EPSILON, weight));
        }
    }
    exits
}
