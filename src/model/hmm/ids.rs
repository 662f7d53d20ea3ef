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
    pub(super) fn new(ids: Vec<TransitionId>, pdfs: usize) -> Self {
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
}

/// The error for an id that a model with `count` transition-ids does not have.
#[cold]
pub fn unknown_transition_id(id: u32, count: usize) -> Error {
    // Files hold labels as signed numbers.
    let id = id as i32;
    error!("there is no transition-id {id}: the model has those from 1 to {count}")
        .with_hint("the two files do not match")
}
