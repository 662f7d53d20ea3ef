//! Finds the rows of a band that form pairs, and the frames that each product of a pair reads.
//!
//! A row of phase 0 shares all its frames but the first, and one of phase 1 all but the last. Two
//! rows are a pair if those lie at the same offsets, so no times are needed here.

use std::ops::Range;

use crate::cpu::Inputs;
use crate::cpu::prepared::find_recent;

/// What a product multiplies.
#[derive(Clone, Copy, PartialEq)]
pub enum Frames {
    /// The one frame that the pair shares.
    Shared,
    /// The sum of the two frames that it shares.
    SharedSum,
    /// The later of those, less the earlier.
    SharedDifference,
    /// The frame that only the row of this phase reads, less the frame at its other end.
    OwnDifference { phase: usize },
}

/// A row of a product's inputs.
#[derive(Clone, Copy)]
pub enum Terms<'a> {
    One(&'a [f32]),
    /// `first + sign * second`
    Two {
        first: &'a [f32],
        sign: f32,
        second: &'a [f32],
    },
}

/// A row of the band, and the pair that it is in.
pub struct Member {
    pub row: usize,
    pub pair: usize,
}

/// The pairs of one band. A row without a partner is a pair by itself.
#[derive(Default)]
pub struct Pairs {
    /// For each pair, its row of each phase.
    rows: Vec<[Option<usize>; 2]>,
    /// For each pair, the offsets of the first and the last frame that it shares.
    shared_offsets: Vec<[u32; 2]>,
}

impl Pairs {
    /// Sorts the first `rows` rows of `inputs` into pairs.
    pub fn find(&mut self, inputs: Inputs, rows: usize) {
        self.rows.clear();
        self.shared_offsets.clear();
        for (row, &phase) in inputs.phases[..rows].iter().enumerate() {
            let phase = phase as usize;
            let offsets = shared_taps(inputs, phase).map(|tap| inputs.offset(tap, row));
            // The first row of a pair is the earlier one, so it never has to search.
            let partner = match phase {
                0 => None,
                _ => find_recent(&self.shared_offsets, &offsets),
            };
            match partner {
                Some(pair) if self.rows[pair][phase].is_none() => {
                    self.rows[pair][phase] = Some(row)
                }
                _ => {
                    let mut members = [None; 2];
                    members[phase] = Some(row);
                    self.rows.push(members);
                    self.shared_offsets.push(offsets);
                }
            }
        }
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The rows of one phase, in the order of their pairs.
    pub fn members(&self, phase: usize) -> impl Iterator<Item = Member> {
        let pairs = self.rows.iter().enumerate();
        pairs.filter_map(move |(pair, rows)| rows[phase].map(|row| Member { row, pair }))
    }

    /// Some `columns` of what a product multiplies for one pair. `None` if the product is that of a
    /// row which the pair lacks.
    #[inline]
    pub fn terms<'a>(
        &self,
        pair: usize,
        frames: Frames,
        inputs: Inputs<'a>,
        columns: Range<usize>,
    ) -> Option<Terms<'a>> {
        let phase = match frames {
            Frames::OwnDifference { phase } => phase,
            // Either row leads to the shared frames.
            _ => usize::from(self.rows[pair][0].is_none()),
        };
        let row = self.rows[pair][phase]?;
        let frame = |tap| &inputs.row(tap, row)[columns.clone()];
        let two = |first, sign, second| Terms::Two {
            first: frame(first),
            sign,
            second: frame(second),
        };
        let [earlier, later] = shared_taps(inputs, phase);
        let last_tap = inputs.taps.len() - 1;
        Some(match frames {
            Frames::Shared => Terms::One(frame(earlier)),
            Frames::SharedSum => two(earlier, 1.0, later),
            Frames::SharedDifference => two(later, -1.0, earlier),
            Frames::OwnDifference { phase: 0 } => two(0, -1.0, last_tap),
            Frames::OwnDifference { .. } => two(last_tap, -1.0, 0),
        })
    }
}

/// The first and the last tap through which a row of this phase reads shared frames.
#[inline]
fn shared_taps(inputs: Inputs, phase: usize) -> [usize; 2] {
    [1 - phase, inputs.taps.len() - 1 - phase]
}
