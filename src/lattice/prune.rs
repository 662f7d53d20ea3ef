//! Scales and prunes lattices.

use super::{Lattice, LatticeArc, Scales};
use crate::error::{Result, ensure_option};

/// How much worse than the best path the best path through each part of a sorted lattice is.
///
/// This *excess* is summed from what each arc loses against the best arc of its state. So it is
/// exactly 0 along the best path. A forward plus a backward cost would be off by their rounding.
pub(super) struct Excesses<'a> {
    lattice: &'a Lattice,
    scales: Scales,
    backward_costs: Vec<f64>,
    /// Infinite for a state that is on no whole path.
    pub of_states: Vec<f64>,
}

impl<'a> Excesses<'a> {
    pub fn new(lattice: &'a Lattice, scales: Scales) -> Self {
        let mut excesses = Self {
            lattice,
            scales,
            backward_costs: lattice.backward_costs(scales),
            of_states: vec![f64::INFINITY; lattice.state_count()],
        };
        let has_path = |start: &u32| excesses.backward_costs[*start as usize].is_finite();
        if let Some(start) = lattice.start().filter(has_path) {
            excesses.of_states[start as usize] = 0.0;
        }
        for state in lattice.states() {
            for arc in lattice.arcs(state) {
                let excess = excesses.of_arc(state, arc);
                let least = &mut excesses.of_states[arc.next as usize];
                *least = least.min(excess);
            }
        }
        excesses
    }

    /// Not finite for an arc that is on no whole path.
    pub fn of_arc(&self, state: u32, arc: &LatticeArc) -> f64 {
        let to_end = self.scales.total(arc.weight.costs) + self.backward_costs[arc.next as usize];
        self.of_ending(state, to_end)
    }

    pub fn of_final(&self, state: u32) -> f64 {
        self.of_ending(state, self.lattice.final_cost(state, self.scales))
    }

    fn of_ending(&self, state: u32, cost_to_end: f64) -> f64 {
        self.of_states[state as usize] + (cost_to_end - self.backward_costs[state as usize])
    }
}

pub(super) fn check_beam(beam: f32) -> Result<()> {
    ensure_option!(beam >= 0.0, "`beam` cannot be {beam}");
    Ok(())
}

impl Lattice {
    /// Multiplies the stored costs by `scales`.
    pub fn scale(&mut self, scales: Scales) {
        self.map_costs(|costs| scales.apply(costs));
    }

    /// A copy with only the arcs that are on a path within `beam` of the best. Paths are compared at
    /// `scales`, and the stored costs stay as they are.
    ///
    /// Fails if the lattice has a cycle, or the beam is negative.
    pub fn prune(&self, beam: f32, scales: Scales) -> Result<Self> {
        check_beam(beam)?;
        let lattice = self.sorted()?;
        let excesses = Excesses::new(&lattice, scales);
        let is_close = |excess: f64| excess.is_finite() && excess <= f64::from(beam);
        let is_kept = |state: &u32| is_close(excesses.of_states[*state as usize]);
        let states: Vec<u32> = lattice.states().filter(is_kept).collect();
        Ok(lattice.filtered(
            &states,
            |state, arc| is_close(excesses.of_arc(state, arc)),
            |state| is_close(excesses.of_final(state)),
        ))
    }
}
