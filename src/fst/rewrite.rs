//! Rewrites text with an FST whose labels are bytes, such as one that Pynini or Thrax compiled.
//!
//! It finds the cheapest path whose inputs spell the text, one byte at a time. After each byte
//! there is a *layer*: the states that the bytes so far can reach, each with its cheapest way there.
//!
//! ```text
//! 0 --t:2/1--> 1 --w:ε--> 2 --o:ε--> 0        and a loop x:x/1 on state 0, for every byte x
//! "two cats"  becomes  "2 cats",  since the three arcs cost 1 and three loops cost 3
//! ```
//!
//! Nothing is pruned, as it is in the search over frames, since a rule's cost says little until it
//! has matched in full.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::stored::check_final_cost;
use super::{Arc, EPSILON, Fst};
use crate::error::{Result, ensure, error};
use crate::limits;

/// The last arc of a path. The steps of all paths form a tree.
struct Step {
    output: u32,
    previous: Option<usize>,
}

/// The cheapest known path to a state.
#[derive(Clone, Copy)]
struct Reached {
    cost: f64,
    last_step: Option<usize>,
    /// The arcs that it has taken since the last byte.
    epsilons: usize,
}

type Layer = FxHashMap<u32, Reached>;

impl Fst {
    /// The outputs of the cheapest path whose inputs are the bytes of `text`, or `None` if there is
    /// no such path. Each label stands for the byte of its value.
    ///
    /// It fails if that path has an output above 255, or if a loop without inputs has a negative cost.
    pub fn rewrite(&self, text: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut paths = Paths {
            fst: self,
            steps: Vec::new(),
        };
        paths
            .cheapest(text)
            .map_err(|error| error.in_file(&self.name))
    }
}

struct Paths<'a> {
    fst: &'a Fst,
    steps: Vec<Step>,
}

impl Paths<'_> {
    fn cheapest(&mut self, text: &[u8]) -> Result<Option<Vec<u8>>> {
        let empty_path = Reached {
            cost: 0.0,
            last_step: None,
            epsilons: 0,
        };
        let start = self.fst.start_state().map(|state| (state, empty_path));
        let mut layer = Layer::from_iter(start);
        self.follow_epsilons(&mut layer)?;
        for &byte in text.iter().filter(|&&byte| u32::from(byte) != EPSILON) {
            layer = self.follow_byte(&layer, byte)?;
            self.follow_epsilons(&mut layer)?;
        }

        let mut best_cost = f64::INFINITY;
        let mut best = None;
        for (&state, &reached) in &layer {
            let final_cost = self.fst.record(state)?.final_cost;
            check_final_cost(final_cost)?;
            let cost = reached.cost + f64::from(final_cost);
            if cost < best_cost {
                best_cost = cost;
                best = Some(reached);
            }
        }
        best.map(|path| self.outputs(path)).transpose()
    }

    fn follow_byte(&mut self, layer: &Layer, byte: u8) -> Result<Layer> {
        let mut next_layer = Layer::default();
        for (&state, &reached) in layer {
            let arcs = self.fst.arcs(state)?.iter();
            for arc in arcs.filter(|arc| arc.input == u32::from(byte)) {
                self.extend(reached, arc, &mut next_layer)?;
            }
        }
        Ok(next_layer)
    }

    /// Costs may be negative, so a state is visited again whenever it gets cheaper.
    fn follow_epsilons(&mut self, layer: &mut Layer) -> Result<()> {
        let mut changed: VecDeque<u32> = layer.keys().copied().collect();
        while let Some(state) = changed.pop_front() {
            let reached = layer[&state];
            // Such a path has come to some state twice, and was cheaper the second time.
            ensure!(
                reached.epsilons < layer.len(),
                "a loop without inputs has a negative cost"
            );
            let arcs = self.fst.arcs(state)?.iter();
            for arc in arcs.filter(|arc| arc.input == EPSILON) {
                if self.extend(reached, arc, layer)? {
                    changed.push_back(arc.next);
                }
            }
        }
        Ok(())
    }

    /// Puts `path` and then `arc` into `layer`, if that is the cheapest way to the arc's state. It
    /// says whether it was.
    fn extend(&mut self, path: Reached, arc: Arc, layer: &mut Layer) -> Result<bool> {
        arc.check()?;
        let cost = path.cost + f64::from(arc.cost);
        let known_cost = layer
            .get(&arc.next)
            .map_or(f64::INFINITY, |known| known.cost);
        if cost >= known_cost {
            return Ok(false);
        }
        ensure!(
            self.steps.len() < limits::REWRITE_STEPS,
            "the search takes more than {} steps: the text is too long",
            limits::REWRITE_STEPS
        );
        let last_step = Some(self.steps.len());
        self.steps.push(Step {
            output: arc.output,
            previous: path.last_step,
        });
        let epsilons = if arc.input == EPSILON {
            path.epsilons + 1
        } else {
            0
        };
        layer.insert(
            arc.next,
            Reached {
                cost,
                last_step,
                epsilons,
            },
        );
        Ok(true)
    }

    fn outputs(&self, path: Reached) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut next = path.last_step;
        while let Some(index) = next {
            let Step { output, previous } = self.steps[index];
            if output != EPSILON {
                let not_a_byte = |_| error!("the output label {output} is not a byte");
                bytes.push(u8::try_from(output).map_err(not_a_byte)?);
            }
            next = previous;
        }
        bytes.reverse();
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::FstBuilder;
    use super::*;

    /// The cost and the outputs of every path from `state` whose inputs are `text`.
    fn all_paths(fst: &Fst, state: u32, text: &[u8]) -> Vec<(f32, Vec<u8>)> {
        let mut paths = Vec::new();
        let final_cost = fst.record(state).unwrap().final_cost;
        if text.is_empty() && final_cost.is_finite() {
            paths.push((final_cost, Vec::new()));
        }
        for arc in fst.arcs(state).unwrap().iter() {
            let rest = match text {
                _ if arc.input == EPSILON => text,
                [first, rest @ ..] if u32::from(*first) == arc.input => rest,
                _ => continue,
            };
            for (cost, mut outputs) in all_paths(fst, arc.next, rest) {
                outputs.insert(0, arc.output as u8);
                outputs.retain(|&output| output != 0);
                paths.push((arc.cost + cost, outputs));
            }
        }
        paths
    }

    #[test]
    fn a_negative_loop_is_refused_as_soon_as_it_closes() {
        let text = b"\n0 1 0 0 1\n1 0 0 0 -1.5\n1\n\n";
        let fst: Fst = crate::io::read_bytes(text).unwrap();
        let mut paths = Paths {
            fst: &fst,
            steps: Vec::new(),
        };
        let message = paths.cheapest(&[]).unwrap_err().to_string();
        assert!(message.contains("negative cost"), "{message}");
        assert_eq!(paths.steps.len(), 2);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_outputs_are_those_of_a_cheapest_path(
            arcs in prop::collection::vec((0..4_u32, 0..4_u32, 0..3_u32, 0..5_u32, -3..4_i8), 4..16),
            text in prop::collection::vec(1..3_u8, 0..4),
        ) {
            let mut builder = FstBuilder::default();
            for _ in 0..4 {
                builder.add_state();
            }
            builder.set_start(0);
            builder.set_final(2, 1.0);
            builder.set_final(3, 0.0);
            // An arc without input only leads onward, so there are finitely many paths.
            for (from, next, input, output, cost) in arcs {
                if input != EPSILON || next > from {
                    builder.add_arc(from, Arc { input, output, cost: cost.into(), next });
                }
            }
            let fst = builder.build("random").unwrap();

            let mut paths = all_paths(&fst, 0, &text);
            let least = paths.iter().map(|path| path.0).fold(f32::INFINITY, f32::min);
            paths.retain(|path| path.0 == least);
            match fst.rewrite(&text).unwrap() {
                Some(outputs) => prop_assert!(paths.contains(&(least, outputs))),
                None => prop_assert!(paths.is_empty()),
            }
        }
    }
}
