//! Finds where phones end in transition-ids that arrive a few at a time.

use crate::error::Result;
use crate::model::hmm::TransitionIds;

/// The flaw of a lattice whose transition-ids are no path through the model's HMMs.
const PHONE_CHANGES: &str =
    "a phone changes before it has ended, so the model or the order of self-loops does not match";

/// A phone that a [`PhoneReader`] has found.
#[derive(Clone, Copy)]
pub(super) struct Phone {
    pub id: u32,
    /// The index of its first transition-id.
    pub start: usize,
    /// The index after its last transition-id.
    pub end: usize,
    /// Whether it reaches the last state of its HMM.
    pub is_whole: bool,
}

/// How far a list of transition-ids has been read, so that none is read twice when the list grows.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct PhoneCursor {
    phone_start: u32,
    next: u32,
    /// Whether the transition that ends the phone has been read. Self-loops may still follow it.
    has_left_hmm: bool,
}

pub(super) struct PhoneReader<'a> {
    transitions: &'a TransitionIds,
    reorder: bool,
    /// Whether a phone was seen to hold transition-ids of another.
    saw_mixed_phone: bool,
}

impl<'a> PhoneReader<'a> {
    pub fn new(transitions: &'a TransitionIds, reorder: bool) -> Self {
        Self {
            transitions,
            reorder,
            saw_mixed_phone: false,
        }
    }

    /// What it has found wrong with the transition-ids so far.
    pub fn flaw(&self) -> Option<&'static str> {
        self.saw_mixed_phone.then_some(PHONE_CHANGES)
    }

    pub fn phone_of(&self, transition_id: u32) -> Result<u32> {
        Ok(self.transitions.get(transition_id)?.phone)
    }

    /// Moves `cursor` past the next phone. Returns `None` if no later phone has begun yet, since
    /// more frames of this one may come.
    pub fn next_phone(&mut self, ids: &[u32], cursor: &mut PhoneCursor) -> Result<Option<Phone>> {
        let Some(&first_id) = ids.get(cursor.phone_start as usize) else {
            return Ok(None);
        };
        let phone = self.phone_of(first_id)?;
        for &id in &ids[cursor.next as usize..] {
            let transition = self.transitions.get(id)?;
            let is_late_self_loop = self.reorder && transition.is_self_loop();
            if cursor.has_left_hmm && !is_late_self_loop {
                let found = self.open_phone(ids, *cursor)?;
                cursor.phone_start = cursor.next;
                cursor.has_left_hmm = false;
                return Ok(found);
            }
            self.saw_mixed_phone |= transition.phone != phone;
            cursor.has_left_hmm |= transition.ends_phone;
            cursor.next += 1;
        }
        Ok(None)
    }

    /// The phone that `cursor` is in, as far as it has been read.
    pub fn open_phone(&self, ids: &[u32], cursor: PhoneCursor) -> Result<Option<Phone>> {
        let start = cursor.phone_start as usize;
        let Some(&first_id) = ids.get(start) else {
            return Ok(None);
        };
        Ok(Some(Phone {
            id: self.phone_of(first_id)?,
            start,
            end: cursor.next as usize,
            is_whole: cursor.has_left_hmm,
        }))
    }
}
