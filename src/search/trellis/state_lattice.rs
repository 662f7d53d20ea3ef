//! Turns the trellis into a lattice, with a state for each token and an arc for each link.

use super::prune::Sweep;
use super::{Frame, Link, Trellis};
use crate::error::Result;
use crate::fst::EPSILON;
use crate::lattice::{Costs, Lattice, LatticeBuilder};
use crate::search::epsilons::epsilon_cycle;

impl Trellis {
    /// The paths within the lattice beam, where each of the newest tokens ends a path at its entry
    /// of `final_costs`. The states are in topological order.
    pub fn state_lattice(&self, final_costs: &[f32]) -> Result<Lattice> {
        let ends = self.newest_tokens().iter().zip(final_costs);
        let totals = ends.map(|(token, final_cost)| token.cost + final_cost);
        let best = totals.clone().fold(f32::INFINITY, f32::min);
        if !best.is_finite() {
            return Ok(Lattice::default());
        }
        let extra_costs: Vec<f32> = totals.map(|total| total - best).collect();

        let newest = &self.frames[self.frames()];
        let mut sweep = Sweep::new(newest, extra_costs, self.lattice_beam);
        let kept_ends = (0..final_costs.len()).filter(|&token| sweep.keeps(token));
        let kept_final_costs: Vec<f32> = kept_ends.map(|token| final_costs[token]).collect();
        let mut pruned = Vec::with_capacity(self.frames.len());
        for pair in self.frames.windows(2).rev() {
            pruned.push(sweep.step(&pair[1], &pair[0], true));
        }
        pruned.push(sweep.step(&self.frames[0], &Frame::default(), true));

        let mut writer = FrameWriter::default();
        while let Some(frame) = pruned.pop() {
            writer.add_frame(&frame)?;
        }
        Ok(writer.finish(&kept_final_costs))
    }
}

/// Adds frames to a lattice, from the first to the last.
#[derive(Default)]
struct FrameWriter {
    builder: LatticeBuilder,
    /// The state of each token of the last frame that was added.
    states: Vec<u32>,
    /// That frame's epsilon arcs. They wait for the other arcs that leave the same states.
    arcs: Vec<Link>,
}

impl FrameWriter {
    fn add_frame(&mut self, frame: &Frame) -> Result<()> {
        let mut states = vec![0; frame.tokens.len()];
        for token in topological_order(frame)? {
            states[token as usize] = self.builder.add_state();
        }
        let (emitting, epsilons) = frame.links.split_at(frame.emitting_links);
        let between = |link: &Link, sources: &[u32]| Link {
            from: sources[link.from as usize],
            to: states[link.to as usize],
            ..*link
        };
        for link in emitting {
            self.arcs.push(between(link, &self.states));
        }
        self.flush_arcs();
        for link in epsilons {
            self.arcs.push(between(link, &states));
        }
        self.states = states;
        Ok(())
    }

    /// Arcs that come in the order of their states spare the builder a copy of them all.
    fn flush_arcs(&mut self) {
        self.arcs.sort_by_key(|link| link.from);
        for link in self.arcs.drain(..) {
            let costs = Costs {
                graph: link.graph_cost,
                acoustic: link.acoustic_cost,
            };
            let ids: &[u32] = match link.input {
                EPSILON => &[],
                _ => &[link.input],
            };
            self.builder
                .add_arc(link.from, link.to, link.output, costs, ids);
        }
    }

    fn finish(mut self, final_costs: &[f32]) -> Lattice {
        self.flush_arcs();
        self.builder.set_start(0);
        for (&state, &graph) in self.states.iter().zip(final_costs) {
            if graph.is_finite() {
                let acoustic = 0.0;
                self.builder
                    .set_final(state, Costs { graph, acoustic }, &[]);
            }
        }
        self.builder.build()
    }
}

/// The frame's tokens, in an order in which each epsilon link leads forwards.
fn topological_order(frame: &Frame) -> Result<Vec<u32>> {
    let tokens = 0..frame.tokens.len() as u32;
    let mut links = frame.epsilon_links().to_vec();
    if links.iter().all(|link| link.from < link.to) {
        return Ok(tokens.collect());
    }

    links.sort_by_key(|link| link.from);
    let mut links_waited_for = vec![0_u32; frame.tokens.len()];
    for link in &links {
        links_waited_for[link.to as usize] += 1;
    }
    let is_ready = |token: &u32| links_waited_for[*token as usize] == 0;
    let mut order: Vec<u32> = tokens.filter(is_ready).collect();
    let mut done = 0;
    while let Some(&token) = order.get(done) {
        let first = links.partition_point(|link| link.from < token);
        for link in links[first..].iter().take_while(|link| link.from == token) {
            links_waited_for[link.to as usize] -= 1;
            if links_waited_for[link.to as usize] == 0 {
                order.push(link.to);
            }
        }
        done += 1;
    }
    if order.len() < frame.tokens.len() {
        return Err(epsilon_cycle());
    }
    Ok(order)
}
