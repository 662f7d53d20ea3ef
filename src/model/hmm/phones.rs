//! Splits an alignment into its phones.
//!
//! An *alignment* has one transition-id for each frame. A phone ends with the transition to its
//! HMM's last state. In a *reordered* alignment, which is the usual kind, a state's self-loops come
//! after the transition that leaves it, and so belong to the phone as well:
//!
//! ```text
//! not reordered    loop a   leave a   loop b    leave b | loop a ...
//! reordered        leave a  loop a    leave b   loop b  | leave a ...
//! ```

use std::ops::Range;

use super::{TransitionId, TransitionIds};
use crate::error::Result;

/// One phone of an alignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PhoneSpan {
    pub phone: u32,
    pub frames: Range<usize>,
}

impl TransitionIds {
    /// The phones of an alignment in either order. Two equal phones in a row stay two.
    pub fn split_into_phones(&self, alignment: &[u32]) -> Result<Vec<PhoneSpan>> {
        let looked_up = alignment.iter().map(|&id| self.get(id));
        let frames = looked_up.collect::<Result<Vec<_>>>()?;
        let is_reordered = is_reordered(&frames);

        let mut phones = Vec::new();
        let mut start = 0;
        let mut is_finished = false;
        for (index, frame) in frames.iter().enumerate() {
            is_finished |= frame.ends_phone;
            let goes_on = frames.get(index + 1).is_some_and(|next| {
                let is_late_loop = is_reordered && next.is_self_loop();
                next.phone == frame.phone && (!is_finished || is_late_loop)
            });
            if !goes_on {
                phones.push(PhoneSpan {
                    phone: frame.phone,
                    frames: start..index + 1,
                });
                start = index + 1;
                is_finished = false;
            }
        }
        Ok(phones)
    }
}

/// Looks for the first self-loop at either end of a stay in one state. Without one, the order makes
/// no difference.
fn is_reordered(frames: &[&TransitionId]) -> bool {
    for stay in frames.chunk_by(|a, b| a.transition_state == b.transition_state) {
        let begins_with_loop = stay[0].is_self_loop();
        let ends_with_loop = stay[stay.len() - 1].is_self_loop();
        if begins_with_loop != ends_with_loop {
            return ends_with_loop;
        }
    }
    false
}
