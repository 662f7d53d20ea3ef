//! The part of the search that knows the graph: it makes each frame's tokens from the last one's.

use super::SearchOptions;
use super::active::ActiveTokens;
use super::emitting::Candidates;
use super::epsilons::{Beams, EpsilonClosure};
use super::scores::FrameScores;
use super::tokens::TokenTable;
use super::trellis::{Frame, Link};
use crate::error::Result;
use crate::fst::{Arc, ArcVisitor, Transducer};

/// The newest frame's tokens in some kind of graph. Calls are dynamic once for each frame, and the
/// loops inside them are compiled for each kind.
pub trait Frontier: Send {
    fn graph_name(&self) -> &str;

    /// Goes back to the start state, and returns the frame that comes before any scores.
    fn start(&mut self) -> Result<Frame>;

    /// Consumes one frame of scores.
    fn advance(&mut self, scores: &FrameScores) -> Result<Frame>;

    /// Drops all tokens.
    fn clear(&mut self);

    /// The final cost of each token of the newest frame. It is infinite where a state is not final.
    fn final_costs(&self) -> Vec<f32>;

    /// Calls `note` with the input of each arc that the next frame may take.
    fn next_inputs(&self, note: &mut dyn FnMut(u32)) -> Result<()>;
}

pub struct GraphFrontier<T: Transducer> {
    graph: T,
    start: T::State,
    options: SearchOptions,
    table: TokenTable<T::State>,
    active: ActiveTokens<T::State>,
    candidates: Candidates<T::State>,
    closure: EpsilonClosure<T::State>,
}

impl<T: Transducer> GraphFrontier<T> {
    pub fn new(graph: T, highest_input: usize, options: SearchOptions) -> Result<Self> {
        Ok(Self {
            start: graph.start(highest_input)?,
            graph,
            options,
            table: TokenTable::default(),
            active: ActiveTokens::default(),
            candidates: Candidates::default(),
            closure: EpsilonClosure::default(),
        })
    }

    /// Follows the epsilon arcs of the tokens in the table, and chooses those that go on.
    fn finish_frame(&mut self, mut links: Vec<Link>, cutoff: f32) -> Result<Frame> {
        let emitting_links = links.len();
        let beams = Beams {
            cutoff,
            lattice_beam: self.options.lattice_beam,
        };
        self.closure
            .run(&self.graph, &mut self.table, beams, &mut links)?;
        self.active
            .choose(&self.table.tokens, &self.table.states, &self.options);
        Ok(Frame {
            tokens: self.table.tokens.clone(),
            links,
            emitting_links,
        })
    }
}

impl<T: Transducer> Frontier for GraphFrontier<T> {
    fn graph_name(&self) -> &str {
        self.graph.name()
    }

    fn start(&mut self) -> Result<Frame> {
        self.table.reset(1);
        let start = self.table.find_or_add(self.start);
        self.table.tokens[start as usize].cost = 0.0;
        self.finish_frame(Vec::new(), self.options.beam)
    }

    fn advance(&mut self, scores: &FrameScores) -> Result<Frame> {
        let scale = self.options.acoustic_scale;
        let candidates = &mut self.candidates;
        let cutoff = candidates.collect(&self.graph, &self.active, scores, scale)?;
        let links = candidates.make_tokens(&self.graph, scores, &self.options, &mut self.table);
        self.finish_frame(links, cutoff)
    }

    fn clear(&mut self) {
        self.table.reset(0);
        self.active.tokens.clear();
    }

    fn final_costs(&self) -> Vec<f32> {
        // A state that is not in the graph was reported when its epsilon arcs were sought.
        let final_cost = |&state| match self.graph.final_cost(state) {
            Ok(cost) if cost.is_finite() => cost,
            _ => f32::INFINITY,
        };
        self.table.states.iter().map(final_cost).collect()
    }

    fn next_inputs(&self, note: &mut dyn FnMut(u32)) -> Result<()> {
        let mut visitor = InputVisitor(note);
        for token in &self.active.tokens {
            self.graph.emitting_arcs(token.state, &mut visitor)?;
        }
        Ok(())
    }
}

struct InputVisitor<'a>(&'a mut dyn FnMut(u32));

impl<S> ArcVisitor<S> for InputVisitor<'_> {
    fn wants(&self, _input: u32, _least_cost: f32) -> bool {
        true
    }

    fn visit(&mut self, arc: Arc<S>) {
        self.0(arc.input);
    }
}
