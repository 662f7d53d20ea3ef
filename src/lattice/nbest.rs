//! The paths of a lattice in order of cost.
//!
//! Each state has a best *exit*: one of its arcs, or its final weight. To take any other exit is a
//! *detour*, which costs a known amount more. A path is then a list of detours:
//!
//! ```text
//!      a/0      c/0           a c   no detour   0
//!   0 ====> 1 ====> 2         b c   b           1
//!      b/1      d/3           a d   d           3
//!                             b d   b, d        4
//! ```
//!
//! Each path but the best is a better path with one more detour at its end. So the walk along one
//! path offers all its children as candidates, and the cheapest candidate is the next path. That
//! takes time in proportion to the length of the paths that are written.

use std::collections::BTreeMap;

use super::{Lattice, Path, Route, Scales};
use crate::error::Result;

/// A way to leave a state.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    /// By this one of its arcs.
    Arc(usize),
    Final,
}

#[derive(Clone, Copy)]
struct Detour {
    state: u32,
    exit: Exit,
    /// The place in [`BestRoutes::taken`] of the path's detour before this one.
    previous: Option<usize>,
}

/// Orders candidates by how much they cost above the best path, and then by age.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The bits of an `f64` that is not negative. They sort as the number does.
    excess_bits: u64,
    serial: u64,
}

/// An iterator over the best paths of a sorted lattice.
pub(crate) struct BestRoutes<'a> {
    lattice: &'a Lattice,
    scales: Scales,
    backward_costs: Vec<f64>,
    /// How many more paths are wanted. No more candidates than that are kept.
    wanted: usize,
    /// The last detour of each candidate. The best path has none.
    candidates: BTreeMap<Rank, Option<Detour>>,
    offered: u64,
    /// The last detours of the paths so far.
    taken: Vec<Detour>,
}

impl BestRoutes<'_> {
    fn offer(&mut self, excess: f64, last_detour: Option<Detour>) {
        let rank = Rank {
            excess_bits: excess.to_bits(),
            serial: self.offered,
        };
        self.offered += 1;
        self.candidates.insert(rank, last_detour);
        if self.candidates.len() > self.wanted {
            self.candidates.pop_last();
        }
    }

    /// Returns the best exit of a state, and offers the others as detours from a path that has this
    /// `excess` and this `previous` detour.
    fn branch(&mut self, state: u32, excess: f64, previous: Option<usize>) -> Option<Exit> {
        let mut best = None;
        for exit in self.exits(state) {
            let loss = self.loss(state, exit);
            if loss == 0.0 && best.is_none() {
                best = Some(exit);
            } else if loss.is_finite() {
                let detour = Detour {
                    state,
                    exit,
                    previous,
                };
                self.offer(excess + loss, Some(detour));
            }
        }
        best
    }

    fn best_exit(&self, state: u32) -> Option<Exit> {
        self.exits(state)
            .find(|&exit| self.loss(state, exit) == 0.0)
    }

    fn exits(&self, state: u32) -> impl Iterator<Item = Exit> + use<> {
        let arcs = (0..self.lattice.arcs(state).len()).map(Exit::Arc);
        [Exit::Final].into_iter().chain(arcs)
    }

    /// How much more an exit costs than the best one of its state.
    fn loss(&self, state: u32, exit: Exit) -> f64 {
        let cost_to_end = match exit {
            Exit::Final => self.lattice.final_cost(state, self.scales),
            Exit::Arc(index) => {
                let arc = &self.lattice.arcs(state)[index];
                self.scales.total(arc.weight.costs) + self.backward_costs[arc.next as usize]
            }
        };
        cost_to_end - self.backward_costs[state as usize]
    }
}

impl<'a> Iterator for BestRoutes<'a> {
    type Item = Route<'a>;

    fn next(&mut self) -> Option<Route<'a>> {
        self.wanted = self.wanted.checked_sub(1)?;
        let (rank, last_detour) = self.candidates.pop_first()?;
        let excess = f64::from_bits(rank.excess_bits);
        let place = last_detour.map(|_| self.taken.len());
        self.taken.extend(last_detour);
        let earlier = |detour: &Detour| detour.previous.map(|place| self.taken[place]);
        let mut detours_ahead: Vec<Detour> = std::iter::successors(last_detour, earlier).collect();

        let lattice = self.lattice;
        let mut state = lattice.start()?;
        let mut arcs = Vec::new();
        loop {
            let exit = match detours_ahead.last() {
                Some(detour) if detour.state == state => detours_ahead.pop()?.exit,
                Some(_) => self.best_exit(state)?,
                None => self.branch(state, excess, place)?,
            };
            let Exit::Arc(index) = exit else {
                return Some(Route {
                    lattice,
                    arcs,
                    final_weight: lattice.final_weight(state)?,
                });
            };
            let arc = &lattice.arcs(state)[index];
            arcs.push(arc);
            state = arc.next;
        }
    }
}

impl Lattice {
    /// The `count` paths of least cost at `scales`, best first, or all if they are fewer. Their costs
    /// are not scaled. Two of them may have the same words, unless the lattice is determinised.
    ///
    /// Fails if the lattice has a cycle.
    pub fn nbest(&self, count: usize, scales: Scales) -> Result<Vec<Path>> {
        let lattice = self.sorted()?;
        let routes = lattice.best_routes(count, scales);
        Ok(routes.map(|route| route.to_path()).collect())
    }

    /// The `count` best paths of a sorted lattice, each found when it is asked for.
    pub(crate) fn best_routes(&self, count: usize, scales: Scales) -> BestRoutes<'_> {
        let mut routes = BestRoutes {
            lattice: self,
            scales,
            backward_costs: self.backward_costs(scales),
            wanted: count,
            candidates: BTreeMap::new(),
            offered: 0,
            taken: Vec::new(),
        };
        routes.offer(0.0, None);
        routes
    }
}
