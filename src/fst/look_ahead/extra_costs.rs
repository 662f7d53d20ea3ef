//! What is known of the cost that the grammar adds to each arc of a state.
//!
//! Near the start of a word a state has a hundred arcs or more, and its token stays there for several frames. The
//! grammar rules most of them out, or makes them too dear. To learn that takes a cache miss for each arc, in the table
//! of outlooks. So it is noted here, where the numbers of one state lie side by side, and later frames only read them:
//!
//! ```text
//! arc              a      b      c      d
//! at first         0      0      0      0        the least that any arc adds
//! after a frame    7.5    inf    0      0.4      c's phone fitted badly, so nobody asked
//! ```
//!
//! Each number is only a lower bound, so no result depends on what is known.

use rustc_hash::FxHashMap;

use crate::tuning;

#[derive(Default)]
pub struct ExtraCosts {
    /// Where the numbers of each state begin in `remembered`.
    starts: FxHashMap<u128, usize>,
    remembered: Vec<f32>,
    /// For a state that is not remembered. Between calls it only holds memory.
    unremembered: Vec<f32>,
}

impl ExtraCosts {
    /// A lower bound for each arc of the state with this number, which the caller may raise. Where nothing is known,
    /// it is `least_cost`.
    #[inline(always)]
    pub fn of(&mut self, state: u128, arc_count: usize, least_cost: f32) -> &mut [f32] {
        if arc_count < tuning::MIN_ARCS_OF_REMEMBERED_STATE {
            self.unremembered.clear();
            self.unremembered.resize(arc_count, least_cost);
            return &mut self.unremembered;
        }
        let start = self.find_or_add(state, arc_count, least_cost);
        &mut self.remembered[start..start + arc_count]
    }

    fn find_or_add(&mut self, state: u128, arc_count: usize, least_cost: f32) -> usize {
        if self.remembered.len() >= tuning::MAX_REMEMBERED_ARCS {
            self.starts.clear();
            self.remembered.clear();
        }
        *self.starts.entry(state).or_insert_with(|| {
            let start = self.remembered.len();
            self.remembered.resize(start + arc_count, least_cost);
            start
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANY: usize = tuning::MIN_ARCS_OF_REMEMBERED_STATE;

    #[test]
    fn each_large_state_keeps_its_own_bounds_until_the_room_is_full() {
        let mut costs = ExtraCosts::default();
        costs.of(1, MANY, 0.0)[2] = 7.0;
        assert_eq!(costs.of(2, MANY, 0.5), [0.5; MANY]);
        assert_eq!(costs.of(1, MANY, 0.0)[..3], [0.0, 0.0, 7.0]);

        costs.of(3, tuning::MAX_REMEMBERED_ARCS, 0.0);
        assert_eq!(costs.of(1, MANY, 0.0), [0.0; MANY]);
        assert_eq!(costs.remembered.len(), MANY);
    }
}
