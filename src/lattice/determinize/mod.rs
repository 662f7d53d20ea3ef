//! Determinising on words: a lattice with each word sequence once, and its best alignment.
//!
//! A state of the output stands for a *subset*: all the input's states that one sequence of words
//! reaches. Each has a *residue*, which is the costs and transition-ids of the best way there that
//! the output's arcs have not yet carried. An arc carries only what all of its subset agrees on:
//!
//! ```text
//! input     0 --cat/2, 7_8--> 1 --sat/0, 5--> 3
//!           0 --cat/3, 7_9--> 2 --ran/0, 6--> 3
//!
//! output    {0} --cat/2, 7--> {1 owes 0, 8;  2 owes 1, 9} --sat/0, 8_5--> {3}
//!                                                         --ran/1, 9_6--> {3}
//! ```
//!
//! Word sequences that lead to equal subsets share a state. The cost from each input state to the
//! end is known, so an arc is made only if the best path through it is within the beam.
//!
//! `sweep.rs` makes the states, `closure.rs` finds their subsets, `subset.rs` stores those, and
//! `trie.rs` holds their transition-ids.
//! This file narrows the beam if the states grow too many.

mod closure;
mod minimize;
mod subset;
mod sweep;
mod trie;

use super::prune::{Excesses, check_beam};
use super::{Lattice, Scales};
use crate::error::{Result, ensure_option};
use crate::io::options::options;
use crate::log::option_warning;
use crate::tuning;

options! {
    /// How a lattice is determinised.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct DeterminizeOptions {
        /// Costs that differ by no more than this count as equal.
        pub delta: f32 = 1.0 / 1024.0 => "COST",
        /// Narrow the beam if ten seconds of speech need more memory than this; 0 or less: never.
        pub max_mem: i32 = 50_000_000 => "BYTES",
        /// Narrow the beam if the lattice would have more states than this; 0 or less: never.
        pub max_states: i32 = -1 => "N",
        /// Narrow the beam if the lattice would have more arcs than this; 0 or less: never.
        pub max_arcs: i32 = -1 => "N",
        /// Also merge states from which the same paths lead on.
        pub minimize: bool = false,
    }
}

/// A determinised lattice. It is sorted and connected.
pub(crate) struct Determinized {
    pub lattice: Lattice,
    /// The beam that was used, if the one that was asked for did not fit the limits.
    pub narrowed_beam: Option<f32>,
}

impl Determinized {
    /// The lattice, after a warning about `name` if its beam was narrowed.
    pub fn warn_if_narrowed(self, name: impl std::fmt::Display) -> Lattice {
        if let Some(beam) = self.narrowed_beam {
            option_warning!(
                "Did not reach requested beam in determinizing {name}: it was narrowed to \
                 {beam:.2} to fit `max_mem`, `max_states` and `max_arcs`"
            );
        }
        self.lattice
    }
}

impl Lattice {
    /// A lattice that has each word sequence within `beam` of the best exactly once, with the costs
    /// and the alignment of its best path. Some worse sequences may remain. Paths are compared at
    /// `scales`, and the result's costs are not scaled.
    ///
    /// If the limits in `options` are too tight, the beam is narrowed and a warning is logged. The
    /// best path is always kept. Fails if the lattice has a cycle, or the beam is negative.
    pub fn determinize(
        &self,
        beam: f32,
        scales: Scales,
        options: &DeterminizeOptions,
    ) -> Result<Self> {
        let determinized = self.determinize_quietly(beam, scales, options)?;
        Ok(determinized.warn_if_narrowed("a lattice"))
    }

    /// As [`determinize`](Self::determinize), for a caller who can name the utterance in a warning.
    pub(crate) fn determinize_quietly(
        &self,
        beam: f32,
        scales: Scales,
        options: &DeterminizeOptions,
    ) -> Result<Determinized> {
        check_beam(beam)?;
        let delta = options.delta;
        ensure_option!(delta >= 0.0, "`delta` cannot be {delta}");
        let input = self.sorted()?;
        let mut result = match sweep::determinize(&input, beam, scales, options) {
            Some(lattice) => Determinized {
                lattice,
                narrowed_beam: None,
            },
            None => narrow_until_it_fits(&input, beam, scales, options)?,
        };
        if options.minimize {
            result.lattice = minimize::minimize(&result.lattice, scales, delta);
        }
        Ok(result)
    }
}

/// Tries ever narrower beams, and in the end keeps only the best path. Each try prunes the input
/// first, which makes the subsets smaller as well as fewer.
fn narrow_until_it_fits(
    input: &Lattice,
    beam: f32,
    scales: Scales,
    options: &DeterminizeOptions,
) -> Result<Determinized> {
    let mut beam = beam.min(widest_excess(input, scales));
    for _ in 0..tuning::BEAM_NARROWINGS {
        beam *= tuning::BEAM_NARROWING_FACTOR;
        let pruned = input.prune(beam, scales)?;
        if let Some(lattice) = sweep::determinize(&pruned, beam, scales, options) {
            return Ok(Determinized {
                lattice,
                narrowed_beam: Some(beam),
            });
        }
        if beam == 0.0 {
            break;
        }
    }
    let best_path = input.one_best(scales)?;
    let lattice = sweep::determinize(&best_path, 0.0, scales, &without_limits(options));
    Ok(Determinized {
        lattice: lattice.unwrap_or(best_path),
        narrowed_beam: Some(0.0),
    })
}

fn without_limits(options: &DeterminizeOptions) -> DeterminizeOptions {
    DeterminizeOptions {
        max_mem: 0,
        max_states: 0,
        max_arcs: 0,
        ..options.clone()
    }
}

/// The narrowest beam that prunes no arc of a sorted lattice.
fn widest_excess(lattice: &Lattice, scales: Scales) -> f32 {
    let excesses = Excesses::new(lattice, scales);
    let mut widest = 0.0_f64;
    for state in lattice.states() {
        for arc in lattice.arcs(state) {
            let excess = excesses.of_arc(state, arc);
            if excess.is_finite() {
                widest = widest.max(excess);
            }
        }
    }
    widest as f32
}
