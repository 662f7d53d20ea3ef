//! The times that a tensor of rows stands for, and those of them that it holds.
//!
//! A file for whole utterances holds all the times of a grid. One call of a streaming file holds only
//! the next few, which it counts from its *origin*. Here a call gives one output, which reads a
//! layer at the offsets -3 and 0:
//!
//! ```text
//!                   whole              part, counted from the origin
//! the output        0, 3 ... end       0
//! the layer        -3, 0 ... end       0
//! read at -3       -3, 0 ... end - 3  -3    from the layer's cache
//! ```

use super::Exporter;
use crate::error::Result;
use crate::graph::{Expr, Grid, NodeId, Time, Window};

#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    /// The times that the utterance needs. They decide which rows need a mask.
    pub whole: Grid,
    /// The times of the tensor's rows. In a stream they may lie outside `whole`, and such rows may
    /// hold anything.
    pub part: Grid,
}

impl Exporter<'_> {
    /// The rows of `whole` that one run of the file computes.
    pub(super) fn span_of(&self, whole: Grid) -> Span {
        let part = match &self.stream {
            Some(stream) => stream.pace.part_of(whole),
            None => whole,
        };
        Span { whole, part }
    }

    pub(super) fn span_of_node(&self, node: NodeId) -> Span {
        self.span_of(self.demand.grids[node])
    }

    /// Whether the rows of `span` move on from one call to the next. Those at fixed times do not.
    pub(super) fn is_streamed(&self, span: Span) -> bool {
        self.stream.is_some() && span.whole.grows
    }

    /// The rows that are read when those of `span` are mapped by `time`.
    pub(super) fn span_through(&self, span: Span, time: Time) -> Span {
        let whole = self.demand.through(span.whole, time);
        let part = match time {
            // The shift may be cut short at any frame.
            Time::Clamped(shift) if self.is_streamed(span) => Grid {
                first: span.part.first + i64::from(shift.min(0)),
                last: span.part.last + i64::from(shift.max(0)),
                ..whole
            },
            _ => self.demand.through(span.part, time),
        };
        Span { whole, part }
    }

    /// The rows of `input` that a window sums, to give its outputs at `span`.
    pub(super) fn span_summed(&self, window: Window, input: &Expr, span: Span) -> Result<Span> {
        let whole = self.demand.summed(window, input, span.whole)?;
        if !self.is_streamed(span) {
            return Ok(Span { whole, part: whole });
        }
        let aligned_output = span.part.first - span.part.first.rem_euclid(whole.step);
        let part = Grid {
            first: aligned_output + i64::from(window.first),
            last: span.part.last + i64::from(window.last),
            ..whole
        };
        Ok(Span { whole, part })
    }
}
