//! The rows that one call of a streaming file hands to the next.
//!
//! A tensor gets a cache when someone first reads rows from before the call. The cache is an input of
//! the file. It is joined to the tensor's front, and the rows that the next call needs are an output.
//! Here a cache has two rows, and a call computes four but advances by three:
//!
//! ```text
//! cache      a b
//! tensor         c d e f
//! next cache       d e
//! ```
//!
//! A later reader may need a longer cache. So rows are counted from the end of the joined tensor, and
//! a cache's length is settled last.

use std::collections::HashMap;

use super::cycle::Content;
use super::draft::Value;
use super::pace::last_time_of;
use super::proto::Element;
use super::{Exporter, Rows, TIME_AXIS};
use crate::graph::Grid;

/// The latest rows of one tensor, as an input of the file. That holds floats even for a mask, so
/// that a program can treat all caches alike.
#[derive(Clone, Copy)]
pub struct Past {
    input: Value,
    /// The same rows, as booleans for a mask.
    rows: Value,
    content: Content,
}

struct Cache {
    past: Past,
    /// The past, and then the rows of this call.
    joined: Value,
    /// For each stream, how many rows of this call are final.
    new_counts: Value,
    length: i64,
}

#[derive(Default)]
pub struct Caches {
    list: Vec<Cache>,
    /// For each tensor that has a cache, its index in the list.
    of_tensor: HashMap<Value, usize>,
    /// The inputs so far. Those of a recurrence come before their tensors do.
    input_count: usize,
}

/// A finished cache. The file has an input of this name and the shape `[batch, rows, dim]`.
pub struct CachePort {
    pub name: String,
    pub rows: usize,
    pub dim: usize,
    /// What the next call must be given.
    pub next: Value,
}

impl Exporter<'_> {
    /// Adds an input for a cache. [`Self::continue_past`] must then say what it is the past of.
    pub(super) fn add_past(&mut self, content: Content) -> Past {
        let name = format!("cache_{}", self.caches.input_count);
        self.caches.input_count += 1;
        let input = self.draft.named_value(&name);
        let rows = match content {
            Content::Values { .. } => input,
            Content::Mask => self.draft.cast(input, Element::Bool),
        };
        Past {
            input,
            rows,
            content,
        }
    }

    /// The row of `past` that is `age` rows old. The latest has the age 1.
    pub(super) fn row_of_past(&mut self, past: Past, age: usize) -> Value {
        let index = self.draft.ints(&[-(age as i64)]);
        self.draft.gather(past.rows, index, TIME_AXIS)
    }

    /// Makes `past` a cache of at least `length` rows for `tensor`, whose rows are `step` frames apart.
    pub(super) fn continue_past(&mut self, past: Past, tensor: Value, step: i64, length: i64) {
        let stream = self.stream.expect("only a stream has caches");
        let new_counts = self.divide_int(stream.advance, step);
        self.caches.of_tensor.insert(tensor, self.caches.list.len());
        self.add_cache(past, tensor, new_counts, length);
    }

    /// Returns the `length` latest frames or samples of earlier calls, and then `new`.
    pub(super) fn cache_input(
        &mut self,
        new: Value,
        dim: usize,
        new_counts: Value,
        length: i64,
    ) -> Value {
        let past = self.add_past(Content::Values { dim });
        self.add_cache(past, new, new_counts, length)
    }

    fn add_cache(&mut self, past: Past, tensor: Value, new_counts: Value, length: i64) -> Value {
        let joined = self.draft.concat(&[past.rows, tensor], TIME_AXIS);
        self.caches.list.push(Cache {
            past,
            joined,
            new_counts,
            length,
        });
        joined
    }

    /// The rows at the times of `wanted`, which start before those of `held` and end no later.
    /// `held` is the grid of `rows`, which have `dim` columns.
    pub(super) fn recall_rows(&mut self, rows: Rows, dim: usize, held: Grid, wanted: Grid) -> Rows {
        Rows {
            values: self.recall(rows.values, Content::Values { dim }, held, wanted),
            mask: rows
                .mask
                .map(|mask| self.recall(mask, Content::Mask, held, wanted)),
        }
    }

    fn recall(&mut self, tensor: Value, content: Content, held: Grid, wanted: Grid) -> Value {
        let rows_before = (held.first - wanted.first) / held.step;
        if !self.caches.of_tensor.contains_key(&tensor) {
            let past = self.add_past(content);
            self.continue_past(past, tensor, held.step, rows_before);
        }
        let cache = &mut self.caches.list[self.caches.of_tensor[&tensor]];
        cache.length = cache.length.max(rows_before);
        let joined = cache.joined;

        // To `Slice`, a negative index counts from the end, so 0 cannot stand for the end itself.
        let held_count = self.time_count(held);
        let before = self.draft.ints(&[-rows_before]);
        let start = self.draft.op("Sub", &[before, held_count]);
        let rows_after = (held.last - last_time_of(wanted)) / held.step;
        let end = if rows_after > 0 {
            -rows_after
        } else {
            i64::MAX
        };
        let end = self.draft.ints(&[end]);
        let axis = self.draft.ints(&[TIME_AXIS]);
        let step = self.draft.ints(&[wanted.step / held.step]);
        self.draft.op("Slice", &[joined, start, end, axis, step])
    }

    /// Writes what each cache holds for the next call.
    pub(super) fn finish_caches(&mut self) -> Vec<CachePort> {
        let mut ports = Vec::new();
        for cache in std::mem::take(&mut self.caches).list {
            let length = self.draft.ints(&[cache.length]);
            let rows = self.indexes_below(length);
            let rows = self.draft.op("Add", &[rows, cache.new_counts]);
            let mut next = self.draft.gather_for_each(cache.joined, rows);
            let dim = match cache.past.content {
                Content::Values { dim } => dim,
                Content::Mask => {
                    next = self.draft.cast(next, Element::Float);
                    1
                }
            };
            ports.push(CachePort {
                name: self.draft.name(cache.past.input).to_owned(),
                rows: cache.length as usize,
                dim,
                next,
            });
        }
        ports
    }
}
