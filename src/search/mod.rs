//! The beam search, which finds the words that fit a model's scores best.
//!
//! A path through a decoding graph takes one *emitting* arc for each frame, and any number of
//! epsilon arcs between them. It costs what its arcs cost, plus the scaled scores of their inputs.
//! The search goes through the frames once. A *token* is a state that some path has reached at a
//! frame, with the best cost of reaching it. Tokens that cost a *beam* more than the best are dropped:
//!
//! ```text
//! frame 0        frame 1        frame 2        with a beam of 4
//! start 0.0 ──>  a 1.0  ──────> a 2.5
//!           └─>  b 3.0  ─┬────> c 3.5
//!                        └────> d 7.0          dropped
//! ```
//!
//! The arcs that were taken between tokens are *links*. Those near the best path make the lattice.

mod active;
mod align;
mod emitting;
mod epsilons;
mod frontier;
mod options;
mod scores;
mod settled;
#[cfg(test)]
mod tests;
mod tokens;
mod trellis;

pub(crate) use align::{AlignOptions, Alignment, Attempt, ForcedAligner};
pub use options::SearchOptions;

use std::fmt;

use self::frontier::{Frontier, GraphFrontier};
use self::scores::FrameScores;
use self::settled::Settled;
use self::trellis::{Frame, Trellis};
use crate::error::{Error, Result};
use crate::file::TransitionModel;
use crate::fst::{EPSILON, Fst, LookAheadGraph, Transducer};
use crate::lattice::{DeterminizeOptions, Lattice, Path, Scales};
use crate::matrix::Matrix;
use crate::model::hmm::TransitionIds;
use crate::pipeline::ScoreSink;

/// What a search remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    /// All paths within the lattice beam.
    AllAlignments,
    /// At least the best path of each word sequence within the lattice beam.
    Lattice,
    BestPath,
}

/// Where a path may end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// In a final state of the graph, at that state's cost. If no path has
    /// [reached one](Search::reached_final), anywhere.
    Final,
    /// In any state, as suits an utterance that still goes on.
    Anywhere,
}

/// A beam search through one graph, which is given an utterance's scores as they come.
pub struct Search {
    frontier: Box<dyn Frontier>,
    scores: FrameScores,
    acoustic_scale: f32,
    keep: Keep,
    settled: Settled,
    /// The frames after the settled ones.
    trellis: Trellis,
    wanted_pdfs: Vec<u32>,
    /// For each pdf, whether it is in `wanted_pdfs`.
    is_wanted: Vec<bool>,
}

/// One of the newest tokens, as the end of a path.
struct End {
    token: u32,
    final_cost: f32,
    /// The token's cost, with `final_cost`.
    total: f32,
}

impl Search {
    /// Starts a search through `graph`, whose inputs are the transition-ids of `transitions`.
    pub fn new(
        graph: &Fst,
        transitions: &TransitionModel,
        options: &SearchOptions,
    ) -> Result<Self> {
        let ids = transitions.0.transition_ids()?;
        Self::over(graph.clone(), &ids, options, Keep::Lattice)
    }

    /// Like [`new`](Self::new), for a graph that is composed on the fly.
    pub fn with_look_ahead(
        graph: &LookAheadGraph,
        transitions: &TransitionModel,
        options: &SearchOptions,
    ) -> Result<Self> {
        let ids = transitions.0.transition_ids()?;
        Self::over(graph.composition()?, &ids, options, Keep::Lattice)
    }

    /// Starts a search through any kind of graph.
    pub(crate) fn over(
        graph: impl Transducer,
        ids: &TransitionIds,
        options: &SearchOptions,
        keep: Keep,
    ) -> Result<Self> {
        options.check()?;
        let mut options = options.clone();
        if keep == Keep::BestPath {
            options.lattice_beam = 0.0;
        }
        let trellis = Trellis::new(Frame::default(), options.lattice_beam);
        let mut search = Self {
            acoustic_scale: options.acoustic_scale,
            frontier: Box::new(GraphFrontier::new(graph, ids.count(), options)?),
            scores: FrameScores::new(ids),
            keep,
            settled: Settled::default(),
            trellis,
            wanted_pdfs: Vec::new(),
            is_wanted: vec![false; ids.pdfs()],
        };
        search.restart()?;
        Ok(search)
    }

    /// Forgets the utterance, and starts another.
    pub fn restart(&mut self) -> Result<()> {
        let first = self.frontier.start();
        let first = first.map_err(|error| self.in_graph(error))?;
        self.settled = Settled::default();
        self.trellis = Trellis::new(first, self.trellis.lattice_beam());
        Ok(())
    }

    /// Consumes more frames. Each row has a log-likelihood for each pdf, without the acoustic scale.
    ///
    /// The result does not depend on how an utterance is cut into calls.
    pub fn advance(&mut self, scores: &Matrix) -> Result<()> {
        (0..scores.rows()).try_for_each(|row| self.advance_frame(scores.row(row)))
    }

    pub(crate) fn advance_frame(&mut self, scores: &[f32]) -> Result<()> {
        self.scores.load(self.frames(), scores)?;
        self.add_frame().map_err(|error| {
            // The frame is half made, so no path can go on from it.
            self.frontier.clear();
            self.trellis.push(Frame::default());
            self.in_graph(error)
        })
    }

    fn add_frame(&mut self) -> Result<()> {
        let frame = self.frontier.advance(&self.scores)?;
        let was_pruned = self.trellis.push(frame);
        if was_pruned
            && self.keep == Keep::Lattice
            && let Some(beginning) = self.trellis.split_off_settled()
        {
            let scales = Scales::acoustic(self.acoustic_scale);
            self.settled.append(&beginning, scales)?;
        }
        Ok(())
    }

    /// The pdfs whose scores the next frame can use, in no order. A GMM need score no others.
    pub(crate) fn wanted_pdfs(&mut self) -> Result<&[u32]> {
        for pdf in self.wanted_pdfs.drain(..) {
            self.is_wanted[pdf as usize] = false;
        }
        let outcome = self.frontier.next_inputs(&mut |input| {
            if let Some(pdf) = self.scores.pdf(input)
                && !self.is_wanted[pdf as usize]
            {
                self.is_wanted[pdf as usize] = true;
                self.wanted_pdfs.push(pdf);
            }
        });
        outcome.map_err(|error| self.in_graph(error))?;
        Ok(&self.wanted_pdfs)
    }

    /// The number of frames that the utterance has had.
    pub fn frames(&self) -> usize {
        self.settled.frames() + self.trellis.frames()
    }

    /// Whether some path ends in a final state of the graph.
    pub fn reached_final(&self) -> bool {
        self.best_end(&self.frontier.final_costs()).is_some()
    }

    /// How much more the best path to a final state costs than the best path of all. It is infinite
    /// if there is none.
    pub(crate) fn final_relative_cost(&self) -> f32 {
        let finished = self.best_end(&self.frontier.final_costs());
        let best = self.best_end(&self.final_costs(Ending::Anywhere));
        match (finished, best) {
            (Some(finished), Some(best)) => finished.total - best.total,
            _ => f32::INFINITY,
        }
    }

    /// The best path so far. `None` if the graph has no path of this length within the beam.
    pub fn best_path(&self, ending: Ending) -> Option<Path> {
        let end = self.best_end(&self.final_costs(ending))?;
        let mut path = self.settled.best_path.clone();
        path.extend(&self.trellis, end.token);
        path.costs.graph += f64::from(end.final_cost);
        (path.alignment.len() == self.frames()).then(|| Path {
            words: path.words,
            alignment: path.alignment,
            costs: path.costs.rounded(),
        })
    }

    /// The transition-ids of the best unfinished path, from the newest frame back.
    pub(crate) fn best_alignment_backwards(&self) -> impl Iterator<Item = u32> {
        let end = self.best_end(&self.final_costs(Ending::Anywhere));
        let links = end.map(|end| self.trellis.links_backwards(end.token));
        let inputs = links.into_iter().flatten().map(|link| link.input);
        let settled = self.settled.best_path.alignment.iter().rev().copied();
        inputs.filter(|&input| input != EPSILON).chain(settled)
    }

    /// Each word sequence within the lattice beam once, with the costs and the alignment of its best
    /// path. It is empty if there is no path. The search may go on afterwards.
    pub fn lattice(&self, ending: Ending) -> Result<Lattice> {
        let scales = Scales::acoustic(self.acoustic_scale);
        let options = DeterminizeOptions::default();
        self.state_lattice(ending)?
            .determinize(self.trellis.lattice_beam(), scales, &options)
    }

    /// The paths that are [kept](Keep), before they are determinised. With `Keep::AllAlignments` it
    /// has an arc for each arc of the graph that they take. It is sorted, and empty if there is no path.
    pub(crate) fn state_lattice(&self, ending: Ending) -> Result<Lattice> {
        let lattice = self.trellis.state_lattice(&self.final_costs(ending));
        let lattice = lattice.map_err(|error| self.in_graph(error))?;
        Ok(self.settled.followed_by(lattice))
    }

    /// What it costs to end in each of the newest tokens.
    fn final_costs(&self, ending: Ending) -> Vec<f32> {
        if ending == Ending::Final {
            let final_costs = self.frontier.final_costs();
            if self.best_end(&final_costs).is_some() {
                return final_costs;
            }
        }
        vec![0.0; self.trellis.newest_tokens().len()]
    }

    fn best_end(&self, final_costs: &[f32]) -> Option<End> {
        let tokens = self.trellis.newest_tokens().iter().zip(final_costs);
        let ends = (0..).zip(tokens).map(|(index, (token, &final_cost))| End {
            token: index,
            final_cost,
            total: token.cost + final_cost,
        });
        ends.filter(|end| end.total.is_finite())
            .min_by(|a, b| a.total.total_cmp(&b.total))
    }

    fn in_graph(&self, error: Error) -> Error {
        error.in_file(self.frontier.graph_name())
    }
}

impl ScoreSink for Search {
    fn wanted_pdfs(&mut self) -> Result<&[u32]> {
        Search::wanted_pdfs(self)
    }

    fn take_frame(&mut self, scores: &[f32]) -> Result<()> {
        self.advance_frame(scores)
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search")
            .field("graph", &self.frontier.graph_name())
            .field("frames", &self.frames())
            .finish_non_exhaustive()
    }
}
