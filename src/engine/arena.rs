//! Hands out places in working memory, and takes them back when their rows are no longer read.

use std::ops::Range;

pub struct Arena {
    /// Sorted, and never adjacent.
    free: Vec<Range<usize>>,
    pub end: usize,
}

impl Arena {
    pub fn after(reserved: usize) -> Self {
        Self {
            free: Vec::new(),
            end: reserved,
        }
    }

    pub fn take(&mut self, len: usize) -> Range<usize> {
        let smallest = (0..self.free.len())
            .filter(|&gap| self.free[gap].len() >= len)
            .min_by_key(|&gap| self.free[gap].len());
        let start = match smallest {
            Some(gap) => {
                self.free[gap].start += len;
                self.free[gap].start - len
            }
            None => self
                .free
                .pop_if(|last| last.end == self.end)
                .map_or(self.end, |last| last.start),
        };
        self.free.retain(|gap| !gap.is_empty());
        self.end = self.end.max(start + len);
        start..start + len
    }

    pub fn give_back(&mut self, place: Range<usize>) {
        if place.is_empty() {
            return;
        }
        self.free.insert(
            self.free.partition_point(|gap| gap.start < place.start),
            place,
        );
        self.free.dedup_by(|later, earlier| {
            let touches = earlier.end == later.start;
            if touches {
                earlier.end = later.end;
            }
            touches
        });
    }
}
