//! The tokens of the newest frame, found by their state.

use super::trellis::{NO_LINK, Token};
use crate::fst::StateKey;

const EMPTY_SLOT: u32 = u32::MAX;
/// A table gets at least this many slots for each token that it expects, so that most lookups need
/// one probe. It grows when it is half full.
const SLOTS_PER_TOKEN: usize = 4;

/// Tokens in the order of their making, with an open hash table from a state to its token.
#[derive(Default)]
pub struct TokenTable<S> {
    pub tokens: Vec<Token>,
    /// The state of each token.
    pub states: Vec<S>,
    /// Each is a token's index. Their number is a power of two.
    slots: Vec<u32>,
}

impl<S: StateKey> TokenTable<S> {
    /// Empties the table, and makes room for `expected` tokens.
    pub fn reset(&mut self, expected: usize) {
        self.tokens.clear();
        self.states.clear();
        self.clear_slots(expected);
    }

    fn clear_slots(&mut self, expected: usize) {
        let slots = (expected.max(1) * SLOTS_PER_TOKEN).next_power_of_two();
        self.slots.clear();
        self.slots.resize(slots, EMPTY_SLOT);
    }

    /// The index of the state's token. A new one costs infinity.
    #[inline(always)]
    pub fn find_or_add(&mut self, state: S) -> u32 {
        let slot = self.slot_of(state);
        if self.slots[slot] != EMPTY_SLOT {
            return self.slots[slot];
        }
        let index = self.tokens.len() as u32;
        self.slots[slot] = index;
        self.states.push(state);
        self.tokens.push(Token {
            cost: f32::INFINITY,
            best_link: NO_LINK,
        });
        if 2 * self.tokens.len() > self.slots.len() {
            self.grow();
        }
        index
    }

    /// The slot that has the state, or else the empty one where it belongs.
    #[inline(always)]
    fn slot_of(&self, state: S) -> usize {
        /// 2^64 over the golden ratio. The high bits of a product with it depend on the whole key.
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

        let shift = u64::BITS - self.slots.len().trailing_zeros();
        let mut slot = (state.key().wrapping_mul(MULTIPLIER) >> shift) as usize;
        loop {
            let index = self.slots[slot];
            if index == EMPTY_SLOT || self.states[index as usize].is_same(state) {
                return slot;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.clear_slots(self.tokens.len());
        for index in 0..self.states.len() {
            let slot = self.slot_of(self.states[index]);
            self.slots[slot] = index as u32;
        }
    }
}
