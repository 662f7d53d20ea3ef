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

#[derive(Clone, Copy)]
struct Candidate<S> {
    arc: Arc<S>,
    from: u32,
    /// The cost of the path, with this arc.
    total: f32,
}

/// The arcs of one frame that stay inside the beam.
#[derive(Default)]
pub struct Candidates<S> {
    /// Only the first `count` are in use.
    buffer: Vec<Candidate<S>>,
    count: usize,
}

/// The first pass, over the arcs of one token after another.
struct Collector<'a, S> {
    input_costs: InputCosts<'a>,
    acoustic_scale: f32,
    /// The index and the cost of the token whose arcs are visited.
    from: u32,
    from_cost: f32,
    best_total: f32,
    cutoff: f32,
    /// Only the first `count` are in use. If `count` passes its end, the token is visited again
    /// with more room.
    buffer: &'a mut [Candidate<S>],
    count: usize,
    unknown_input: Option<u32>,
}

impl<S> ArcVisitor<S> for Collector<'_, S> {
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
        // Each arc is written, and then kept or overwritten. A branch would often be mispredicted.
        if let Some(place) = self.buffer.get_mut(self.count) {
            let from = self.from;
            *place = Candidate { arc, from, total };
        }
        self.count += usize::from(total < self.cutoff);
        if total < self.best_total {
            self.best_total = total;
        }
    }
}

/// How far the first pass has come.
struct Progress {
    tokens_done: usize,
    best_total: f32,
}

impl<S: StateKey> Candidates<S> {
    /// Lists the arcs of the active tokens that stay inside the beam, and returns the cost at which
    /// the beam ends.
    pub fn collect(
        &mut self,
        graph: &impl Transducer<State = S>,
        active: &ActiveTokens<S>,
        scores: &FrameScores,
        acoustic_scale: f32,
    ) -> Result<f32> {
        self.count = 0;
        let mut progress = Progress {
            tokens_done: 0,
            best_total: f32::INFINITY,
        };
        loop {
            self.fill(graph, active, scores, acoustic_scale, &mut progress)?;
            if progress.tokens_done == active.tokens.len() {
                break;
            }
            self.grow();
        }

        let cutoff = progress.best_total + active.next_beam;
        let mut kept = 0;
        for index in 0..self.count {
            let candidate = self.buffer[index];
            self.buffer[kept] = candidate;
            kept += usize::from(candidate.total < cutoff);
        }
        self.count = kept;
        Ok(cutoff)
    }

    /// Goes on with the first pass, until it is done or the buffer is full.
    #[inline(never)]
    fn fill(
        &mut self,
        graph: &impl Transducer<State = S>,
        active: &ActiveTokens<S>,
        scores: &FrameScores,
        acoustic_scale: f32,
        progress: &mut Progress,
    ) -> Result<()> {
        let mut collector = Collector {
            input_costs: scores.input_costs(),
            acoustic_scale,
            from: 0,
            from_cost: 0.0,
            best_total: progress.best_total,
            cutoff: f32::INFINITY,
            buffer: &mut self.buffer,
            count: self.count,
            unknown_input: None,
        };
        let mut place = progress.tokens_done;
        while let Some(token) = active.tokens.get(place) {
            if let Some(later) = active.tokens.get(place + tuning::TOKENS_PREFETCHED) {
                graph.prefetch_arcs(later.state);
            }
            let count_before = collector.count;
            collector.from = token.index;
            collector.from_cost = token.cost;
            collector.cutoff = collector.best_total + active.next_beam;
            graph.emitting_arcs(token.state, &mut collector)?;
            if collector.count > collector.buffer.len() {
                collector.count = count_before;
                break;
            }
            place += 1;
        }
        if let Some(input) = collector.unknown_input {
            return Err(unknown_transition_id(input, scores.highest_input()));
        }
        self.count = collector.count;
        progress.tokens_done = place;
        progress.best_total = collector.best_total;
        Ok(())
    }

    fn grow(&mut self) {
        let arc = Arc {
            input: 0,
            output: 0,
            cost: 0.0,
            next: S::default(),
        };
        let blank = Candidate {
            arc,
            from: 0,
            total: 0.0,
        };
        self.buffer.resize(2 * self.buffer.len() + 1, blank);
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
        // The spare room is for the frame's epsilon links.
        let mut links = Vec::with_capacity(self.count + self.count / 4);
        for &Candidate { arc, from, total } in &self.buffer[..self.count] {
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
