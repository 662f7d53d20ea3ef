//! What each transition-id stands for, as a table.

use crate::error::{Error, Result, error};

/// The facts of one transition-id.
#[derive(Clone, Copy, Debug)]
pub struct TransitionId {
    /// The pdf that scores a frame which takes this transition.
    pub pdf: u32,
    pub phone: u32,
    /// The state of the phone's HMM that the transition leaves.
    pub hmm_state: u32,
    pub next_hmm_state: u32,
    /// Counted from 1, as in Kaldi. The transitions that leave one state have the same.
    pub transition_state: u32,
    /// Whether it leads to the HMM's last state, which ends the phone.
    pub ends_phone: bool,
    pub log_probability: f32,
}

impl TransitionId {
    pub fn is_self_loop(&self) -> bool {
        self.hmm_state == self.next_hmm_state
    }
}

/// All transition-ids of a model. They are numbered from 1.
#[derive(Clone, Debug)]
pub struct TransitionIds {
    ids: Vec<TransitionId>,
    pdfs: usize,
}

impl TransitionIds {
    /// Those of `count` phones with one state and one transition each, so id `n` has pdf `n - 1`.
    #[cfg(any(test, fuzzing))]
    pub fn one_for_each_pdf(count: usize) -> Self {
        let id = |pdf| TransitionId {
            pdf,
            phone: pdf + 1,
            hmm_state: 0,
            next_hmm_state: 1,
            transition_state: pdf + 1,
            ends_phone: true,
            log_probability: 0.0,
        };
        Self::new((0..count as u32).map(id).collect(), count)
    }

    pub(crate) fn new(ids: Vec<TransitionId>, pdfs: usize) -> Self {
        Self { ids, pdfs }
    }

    /// The highest transition-id, which is also their number.
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// The number of pdfs, and so of the columns of the model's scores.
    pub fn pdfs(&self) -> usize {
        self.pdfs
    }

    /// Looks up an id that came from a file.
    pub fn get(&self, id: u32) -> Result<&TransitionId> {
        let index = (id as usize).wrapping_sub(1);
        self.ids
            .get(index)
            .ok_or_else(|| unknown_transition_id(id, self.count()))
    }

    /// Each id, with its facts.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &TransitionId)> {
        (1..).zip(&self.ids)
    }

    /// What each id costs in a graph, indexed by id. The first is 0, for epsilon.
    ///
    /// A transition is two choices. Whether to stay in the state is weighted by `self_loop_scale`, and which way to
    /// leave it by `transition_scale`.
    pub fn costs(&self, transition_scale: f32, self_loop_scale: f32) -> Vec<f32> {
        /// Kaldi's floor on the probability of leaving a state.
        const LEAST_EXIT_PROBABILITY: f32 = 1e-10;

        let mut costs = vec![0.0];
        for state in self
            .ids
            .chunk_by(|a, b| a.transition_state == b.transition_state)
        {
            let self_loop = state.iter().find(|id| id.is_self_loop());
            let staying = self_loop.map_or(0.0, |id| id.log_probability.exp());
            let log_exit = (1.0 - staying).max(LEAST_EXIT_PROBABILITY).ln();
            for id in state {
                let scaled = if id.is_self_loop() || transition_scale == self_loop_scale {
                    self_loop_scale * id.log_probability
                } else {
                    self_loop_scale * log_exit + transition_scale * (id.log_probability - log_exit)
                };
                costs.push(-scaled);
            }
        }
        costs
    }
}

/// The error for an id that a model with `count` transition-ids does not have.
#[cold]
pub fn unknown_transition_id(id: u32, count: usize) -> Error {
    // Files hold labels as signed numbers.
    let id = id as i32;
    error!("there is no transition-id {id}: the model has those from 1 to {count}")
        .with_hint("the two files do not match")
}
