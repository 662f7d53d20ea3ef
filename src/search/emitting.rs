//! Takes the arcs that consume a frame.
//!
//! Most arcs lead outside the beam. So a first pass only adds up costs, and lists the *candidates*
//! that may stay inside it. A second pass, which knows the frame's best cost, looks up the tokens
//! of those that do.

use super::SearchOptions;
use super::active::ActiveTokens;
use super::scores::{FrameScores, InputCosts};
use super::tokens::TokenTable;
use super::trellis::Link;
use crate::error::Result;
use crate::fst::{Arc, ArcVisitor, StateKey, Transducer};
use crate::model::hmm::unknown_transition_id;
use crate::tuning;

#[derive(Clone, Copy, Default)]
struct Candidate<S> {
    arc: Arc<S>,
    from: u32,
    /// The cost of the path, with this arc.
    total: f32,
}

/// The arcs of one frame that stay inside the beam.
///
/// Each arc is written after the last, and is then kept or overwritten. A branch would often be
/// mispredicted.
#[derive(Default)]
pub struct Candidates<S> {
    /// Only the first `count` are in use.
    room: Vec<Candidate<S>>,
    count: usize,
}

#[cold]
fn grow<S: StateKey>(room: &mut Vec<Candidate<S>>) {
    room.resize(2 * room.len() + 1, Candidate::default());
}

/// The first pass, over the arcs of one token after another.
struct Collector<'a, S> {
    input_costs: InputCosts<'a>,
    acoustic_scale: f32,
    beam: f32,
    /// The best total so far, plus the beam.
    cutoff: f32,
    /// The index and the cost of the token whose arcs are visited.
    from: u32,
    from_cost: f32,
    /// Those of [`Candidates`].
    room: &'a mut Vec<Candidate<S>>,
    count: usize,
    unknown_input: Option<u32>,
}

impl<S: StateKey> ArcVisitor<S> for Collector<'_, S> {
    #[inline(always)]
    fn wants(&self, input: u32, least_cost: f32) -> bool {
        // An unknown input is wanted, so that `visit` reports it.
        self.input_costs.get(input).is_none_or(|acoustic| {
            self.from_cost + least_cost + self.acoustic_scale * acoustic < self.cutoff
        })
    }

    #[inline(always)]
    fn visit(&mut self, arc: Arc<S>) {
        let Some(acoustic) = self.input_costs.get(arc.input) else {
            self.unknown_input = Some(arc.input);
            return;
        };
        let total = self.from_cost + arc.cost + self.acoustic_scale * acoustic;
        if self.count == self.room.len() {
            grow(self.room);
        }
        let from = self.from;
        self.room[self.count] = Candidate { arc, from, total };
        self.count += usize::from(total < self.cutoff);
        if total + self.beam < self.cutoff {
            self.cutoff = total + self.beam;
        }
    }
}

impl<S: StateKey> Candidates<S> {
    /// Lists the arcs of the active tokens that stay inside the beam, and returns the cost at which
    /// the beam ends.
    #[inline(never)]
    pub fn collect(
        &mut self,
        graph: &impl Transducer<State = S>,
        active: &ActiveTokens<S>,
        scores: &FrameScores,
        acoustic_scale: f32,
    ) -> Result<f32> {
        let mut collector = Collector {
            input_costs: scores.input_costs(),
            acoustic_scale,
            beam: active.next_beam,
            cutoff: f32::INFINITY,
            from: 0,
            from_cost: 0.0,
            room: &mut self.room,
            count: 0,
            unknown_input: None,
        };
        for (place, token) in active.tokens.iter().enumerate() {
            if let Some(later) = active.tokens.get(place + tuning::TOKENS_PREFETCHED) {
                graph.prefetch_arcs(later.state);
            }
            if let Some(later) = active.tokens.get(place + 2 * tuning::TOKENS_PREFETCHED) {
                graph.prefetch_state(later.state);
            }
            collector.from = token.index;
            collector.from_cost = token.cost;
            graph.emitting_arcs(token.state, &mut collector)?;
        }
        if let Some(input) = collector.unknown_input {
            return Err(unknown_transition_id(input, scores.highest_input()));
        }
        let Collector { cutoff, count, .. } = collector;
        self.keep_below(cutoff, count);
        Ok(cutoff)
    }

    /// Of the first `listed` candidates, drops those that only an earlier cutoff let pass.
    fn keep_below(&mut self, cutoff: f32, listed: usize) {
        let room = &mut self.room[..listed];
        let mut kept = 0;
        for index in 0..listed {
            let candidate = room[index];
            room[kept] = candidate;
            kept += usize::from(candidate.total < cutoff);
        }
        self.count = kept;
    }

    /// Fills `table` with the tokens that the candidates lead to, and returns the links to them.
    #[inline(never)]
    pub fn make_tokens(
        &self,
        graph: &impl Transducer<State = S>,
        scores: &FrameScores,
        options: &SearchOptions,
        table: &mut TokenTable<S>,
    ) -> Vec<Link> {
        let input_costs = scores.input_costs();
        table.reset(self.count);
        // The spare room is for the frame's epsilon links, which are about a quarter as many.
        let mut links = Vec::with_capacity(self.count + self.count / 2);
        for &Candidate { arc, from, total } in &self.room[..self.count] {
            graph.prefetch_state(arc.next);
            let to = table.find_or_add(arc.next);
            let token = &mut table.tokens[to as usize];
            if total < token.cost {
                token.cost = total;
                token.best_link = links.len() as u32;
            } else if total - token.cost > options.lattice_beam {
                continue;
            }
            links.push(Link {
                from,
                to,
                input: arc.input,
                output: arc.output,
                graph_cost: arc.cost,
                acoustic_cost: input_costs.get(arc.input).unwrap_or_default(),
                total,
            });
        }
        links
    }
}
