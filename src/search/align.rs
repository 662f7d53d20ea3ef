//! Forced alignment: the best path through the graph of a transcript.
//!
//! Such a graph is compiled without the costs of the HMMs' transitions, since training changes those. They are added
//! here, before the search.

use super::{Ending, Keep, Search, SearchOptions};
use crate::error::{Result, ensure_option};
use crate::fst::{Arc, EPSILON, Fst, FstBuilder, Transducer};
use crate::io::options::{check_values, options};
use crate::lattice::Path;
use crate::model::hmm::{TransitionIds, unknown_transition_id};

/// The states that an alignment keeps in each frame, whatever they cost. Kaldi's aligners have no option for it.
const MIN_ACTIVE: usize = 20;

options! {
    /// How an utterance is aligned. The names and the defaults are those of `gmm-align-compiled`.
    #[derive(Clone, Debug)]
    pub(crate) struct AlignOptions {
        /// The weight of the acoustic model's scores, against the graph's costs.
        pub acoustic_scale: f32 = 1.0 => "SCALE",
        /// The weight of the choice among the transitions that leave a state of an HMM.
        pub transition_scale: f32 = 1.0 => "SCALE",
        /// The weight of the choice between staying in a state and leaving it.
        pub self_loop_scale: f32 = 1.0 => "SCALE",
        /// Drop paths that cost this much more than a frame's best.
        pub beam: f32 = 200.0 => "COST",
        /// The beam of a second try, if the first reaches no final state; 0 for none.
        pub retry_beam: f32 = 0.0 => "COST",
        /// Let the speech run on past the transcript's end, so that a transcript that is too short fails.
        pub careful: bool = false,
    }
}

/// What came of aligning one utterance.
pub(crate) struct Attempt {
    /// `None` if no path within the beams reached a final state.
    pub alignment: Option<Alignment>,
    /// Whether the first beam failed, and the retry beam was tried.
    pub was_retried: bool,
    pub frames: usize,
}

/// The best path through a transcript's graph.
pub(crate) struct Alignment {
    /// Its graph cost includes the scaled costs of the transitions.
    pub path: Path,
    /// The unscaled log-likelihood of each frame.
    pub frame_scores: Vec<f32>,
}

/// Aligns utterances with the HMMs of one model. Threads may share it.
pub(crate) struct ForcedAligner {
    ids: TransitionIds,
    /// The scaled cost of each transition-id, after a 0 for epsilon.
    transition_costs: Vec<f32>,
    options: AlignOptions,
}

impl ForcedAligner {
    /// Fails on options that no search can use.
    pub fn new(ids: &TransitionIds, options: &AlignOptions) -> Result<Self> {
        check_values(&mut options.clone())?;
        ensure_option!(
            options.retry_beam == 0.0 || options.retry_beam > options.beam,
            "`retry_beam` must be 0, or wider than the {} of `beam`",
            options.beam
        );
        let aligner = Self {
            ids: ids.clone(),
            transition_costs: ids.costs(options.transition_scale, options.self_loop_scale),
            options: options.clone(),
        };
        aligner.search_options(options.beam).check()?;
        Ok(aligner)
    }

    /// Finds the best path through `graph`. `feed` gives a search all the utterance's scores, and is called again
    /// for a second try.
    pub fn align(
        &self,
        graph: &Fst,
        feed: impl FnMut(&mut Search) -> Result<()>,
    ) -> Result<Attempt> {
        let graph = self.complete(graph)?;
        self.align_over(|| Ok(graph.clone()), feed)
    }

    /// The same for a graph that has the costs of its transitions already. `graph` makes it for each try.
    pub fn align_over<T: Transducer>(
        &self,
        graph: impl Fn() -> Result<T>,
        mut feed: impl FnMut(&mut Search) -> Result<()>,
    ) -> Result<Attempt> {
        let mut search_with = |beam| -> Result<Search> {
            let options = self.search_options(beam);
            let mut search = Search::over(graph()?, &self.ids, &options, Keep::BestPath)?;
            feed(&mut search)?;
            Ok(search)
        };
        let mut search = search_with(self.options.beam)?;
        let was_retried = !search.reached_final() && self.options.retry_beam != 0.0;
        if was_retried {
            search = search_with(self.options.retry_beam)?;
        }
        Ok(Attempt {
            alignment: search.alignment(),
            was_retried,
            frames: search.frames(),
        })
    }

    fn search_options(&self, beam: f32) -> SearchOptions {
        SearchOptions {
            acoustic_scale: self.options.acoustic_scale,
            beam,
            min_active: MIN_ACTIVE,
            ..SearchOptions::default()
        }
    }

    /// The graph with the costs of its transitions.
    ///
    /// For a careful alignment, a copy without final states follows it. Speech that goes on after the transcript fits
    /// the copy better than it fits the transcript's last state, which then falls out of the beam.
    fn complete(&self, graph: &Fst) -> Result<Fst> {
        let start = graph.start(self.ids.count())?;
        graph.check_arc_counts()?;
        let state_count = graph.state_count() as u32;
        let mut builder = FstBuilder::default();
        self.append(graph, 0, &mut builder)?;
        builder.set_start(start);
        if !self.options.careful {
            for state in 0..state_count {
                builder.set_final(state, graph.final_cost(state)?);
            }
            return builder.build(graph.name());
        }

        let epsilon_arc = |next, cost| Arc {
            input: EPSILON,
            output: EPSILON,
            cost,
            next,
        };
        self.append(graph, state_count, &mut builder)?;
        let copy_start = state_count + start;
        let end = builder.add_state();
        builder.set_final(end, 0.0);
        builder.add_arc(end, epsilon_arc(copy_start, 0.0));
        for state in 0..state_count {
            let final_cost = graph.final_cost(state)?;
            if final_cost.is_finite() {
                builder.add_arc(state, epsilon_arc(end, final_cost));
            }
        }
        builder.build(graph.name())
    }

    /// Adds the states and the arcs of `graph` to `builder`, whose next state is `first`.
    fn append(&self, graph: &Fst, first: u32, builder: &mut FstBuilder) -> Result<()> {
        for state in 0..graph.state_count() as u32 {
            let from = builder.add_state();
            for mut arc in graph.arcs(state)?.iter() {
                let Some(cost) = self.transition_costs.get(arc.input as usize) else {
                    let error = unknown_transition_id(arc.input, self.ids.count());
                    return Err(error.in_file(graph.name()));
                };
                // This fails if the arc leads to no state.
                graph.final_cost(arc.next)?;
                arc.cost += cost;
                arc.next += first;
                builder.add_arc(from, arc);
            }
        }
        Ok(())
    }
}

impl Search {
    /// The best path to a final state, if there is one.
    fn alignment(&self) -> Option<Alignment> {
        let end = self.best_end(&self.frontier.final_costs())?;
        let links = self.trellis.links_backwards(end.token);
        let emitting = links.filter(|link| link.input != EPSILON);
        let mut frame_scores: Vec<f32> = emitting.map(|link| -link.acoustic_cost).collect();
        frame_scores.reverse();
        Some(Alignment {
            path: self.best_path(Ending::Final)?,
            frame_scores,
        })
    }
}
