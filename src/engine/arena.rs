//! Hands out ranges of working memory while a plan is made, and reuses those that are given back.

use std::ops::Range;

/// A best-fit allocator of offsets. It owns no memory: [`len`](Self::len) says how much to get.
pub struct Arena {
    /// The ranges that were given back. They are sorted, and none is empty or touches the next.
    gaps: Vec<Range<usize>>,
    len: usize,
}

impl Arena {
    /// An arena whose first `reserved` floats are already in use.
    pub fn new(reserved: usize) -> Self {
        Self {
            gaps: Vec::new(),
            len: reserved,
        }
    }

    /// The floats that are needed to hold every range handed out so far.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Takes `len` floats from the smallest gap that has them, or else from the end.
    pub fn take(&mut self, len: usize) -> Range<usize> {
        let best_fit = (0..self.gaps.len())
            .filter(|&index| self.gaps[index].len() >= len)
            .min_by_key(|&index| self.gaps[index].len());
        if let Some(index) = best_fit {
            let start = self.gaps[index].start;
            self.gaps[index].start += len;
            if self.gaps[index].is_empty() {
                self.gaps.remove(index);
            }
            return start..start + len;
        }
        // No gap is large enough. If one lies at the very end, the range starts in it, and the
        // arena grows only by the rest.
        let start = match self.gaps.pop_if(|last| last.end == self.len) {
            Some(last) => last.start,
            None => self.len,
        };
        self.len = start + len;
        start..start + len
    }

    /// Frees a range, and joins it to the gaps that it touches.
    pub fn give_back(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        let position = self.gaps.partition_point(|gap| gap.start < range.start);
        self.gaps.insert(position, range);
        self.gaps.dedup_by(|later, earlier| {
            let touches = earlier.end == later.start;
            if touches {
                earlier.end = later.end;
            }
            touches
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_ranges_are_joined_and_used_again() {
        let mut arena = Arena::new(10);
        let [first, second, _kept, last] = [20, 30, 5, 8].map(|len| arena.take(len));
        assert_eq!(arena.len(), 73);
        for range in [second, last, first] {
            arena.give_back(range);
        }
        assert_eq!(arena.take(4), 65..69, "the smallest gap that fits");
        assert_eq!(arena.take(50), 10..60, "two gaps, joined");
        assert_eq!(arena.take(6), 69..75, "the gap at the end, extended");
        assert_eq!(arena.len(), 75);
    }
}
