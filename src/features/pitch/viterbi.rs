//! The cheapest path through the candidate pitches of successive frames.
//!
//! A jump from candidate `j` to candidate `i` costs `jump_cost * (i - j)²`. So the cost of coming
//! from `j` is a parabola in `i`, and the best way to each `i` lies on the lower envelope of those
//! parabolas. That takes one pass to find, where trying all pairs would take hundreds.

/// A part of the envelope.
struct Piece {
    /// The candidate whose parabola it is.
    source: usize,
    /// Where it becomes the lowest.
    start: f64,
}

pub struct Viterbi {
    jump_cost: f64,
    /// The cost of the best path to each candidate of the newest frame, less the least of them.
    costs: Vec<f32>,
    envelope: Vec<Piece>,
}

impl Viterbi {
    pub fn new(candidates: usize, jump_cost: f64) -> Self {
        Self {
            // Parabolas that are quite flat would cross nowhere.
            jump_cost: jump_cost.max(f32::MIN_POSITIVE.into()),
            costs: vec![0.0; candidates],
            envelope: Vec::new(),
        }
    }

    pub fn restart(&mut self) {
        self.costs.fill(0.0);
    }

    /// Adds a frame whose candidates have these costs. Returns the best predecessor of each.
    pub fn advance(&mut self, mut frame_costs: Vec<f32>) -> Vec<u16> {
        self.find_envelope();
        let mut predecessors = Vec::with_capacity(frame_costs.len());
        let mut piece = 0;
        let mut least = f32::INFINITY;
        for (candidate, cost) in frame_costs.iter_mut().enumerate() {
            let place = candidate as f64;
            while (self.envelope.get(piece + 1)).is_some_and(|next| next.start < place) {
                piece += 1;
            }
            let source = self.envelope[piece].source;
            let jump = self.jump_cost * (place - source as f64).powi(2);
            *cost += self.costs[source] + jump as f32;
            least = least.min(*cost);
            predecessors.push(source as u16);
        }
        for cost in &mut frame_costs {
            *cost -= least;
        }
        self.costs = frame_costs;
        predecessors
    }

    fn find_envelope(&mut self) {
        self.envelope.clear();
        for (source, &cost) in self.costs.iter().enumerate() {
            let mut start = f64::NEG_INFINITY;
            while let Some(last) = self.envelope.last() {
                let rise = f64::from(cost) - f64::from(self.costs[last.source]);
                let distance = (source - last.source) as f64;
                let midpoint = 0.5 * (source + last.source) as f64;
                let crossing = midpoint + rise / (2.0 * self.jump_cost * distance);
                if crossing > last.start {
                    start = crossing;
                    break;
                }
                self.envelope.pop();
            }
            self.envelope.push(Piece { source, start });
        }
    }

    /// The candidate at which the best path ends.
    pub fn best(&self) -> usize {
        let is_least = |&cost: &f32| cost == 0.0;
        self.costs.iter().position(is_least).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::random::Random;

    #[test]
    fn the_envelope_gives_the_costs_of_trying_all_pairs() {
        const CANDIDATES: usize = 40;
        let mut random = Random::new(1);
        for jump_cost in [0.0, 1e-4, 0.01, 3.0] {
            let mut viterbi = Viterbi::new(CANDIDATES, jump_cost);
            let mut wanted = vec![0.0; CANDIDATES];
            for _ in 0..30 {
                let frame_costs = random.gaussians(CANDIDATES, 1.0);
                let best_to = |to: usize| {
                    let via =
                        |from: usize| wanted[from] + jump_cost * from.abs_diff(to).pow(2) as f64;
                    (0..CANDIDATES).map(via).fold(f64::INFINITY, f64::min)
                        + f64::from(frame_costs[to])
                };
                wanted = (0..CANDIDATES).map(best_to).collect();
                viterbi.advance(frame_costs);
                let least = wanted[viterbi.best()];
                for (&found, wanted) in viterbi.costs.iter().zip(&wanted) {
                    assert_abs_diff_eq!(f64::from(found), wanted - least, epsilon = 1e-4);
                }
            }
        }
    }
}
