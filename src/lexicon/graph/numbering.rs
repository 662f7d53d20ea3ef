//! Numbers for the states of a graph that is discovered as it is walked.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Gives each distinct value a number, from 0, in the order in which the values first come.
pub struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    values: Vec<T>,
    /// How many values [`next_unvisited`](Self::next_unvisited) has given.
    visited: usize,
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    pub fn new() -> Self {
        Self {
            numbers: FxHashMap::default(),
            values: Vec::new(),
            visited: 0,
        }
    }

    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }

    /// Gives each value once, in the order of their numbers. That makes a walk breadth first.
    pub fn next_unvisited(&mut self) -> Option<T> {
        let value = self.values.get(self.visited)?.clone();
        self.visited += 1;
        Some(value)
    }

    /// The values, indexed by their numbers.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }
}
