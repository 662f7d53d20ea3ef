//! Restricted self-attention, out of the graph's ordinary operations.
//!
//! Each output attends to a fixed set of nearby frames, its *context*. The heads lie side by side in the input and in
//! the output. For one head at time `t`, with `f` running over the context:
//!
//! ```text
//! input      key | value | query | a bias for each f
//! weights    softmax over f of (key_scale * query(t) . key(f) + bias(t)[f])
//! output     sum over f of weights[f] * value(f) | the weights, if <OutputContext>
//! ```
//!
//! Each operation below handles all heads at once.

use std::ops::RangeInclusive;

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr};
use crate::limits;
use crate::model::Component;
use crate::model::layers::checked_dim;
use crate::ops::Reduction;

pub struct Attention<'a> {
    component: &'a Component,
    heads: usize,
    key_dim: usize,
    value_dim: usize,
    /// The frames of the context that come before the current one.
    left_frames: i32,
    /// All frames of the context.
    frames: usize,
}

/// Where in time the frames of the context lie. A *step* counts them from the current one, which is step 0.
struct Spacing {
    first_step: i32,
    /// The time from one step to the next.
    stride: i32,
    /// The steps that must exist. The others give zeros where they do not.
    required_steps: RangeInclusive<i32>,
}

impl Spacing {
    /// `rows` at one frame of the context, counted from its first.
    fn at_frame(&self, rows: &Expr, frame: usize) -> Expr {
        let step = self.first_step + frame as i32;
        let shifted = rows.shifted(step * self.stride);
        if self.required_steps.contains(&step) {
            shifted
        } else {
            shifted.or_zero()
        }
    }
}

impl<'a> Attention<'a> {
    pub fn new(component: &'a Component) -> Result<Self> {
        let heads = component.size("<NumHeads>")?;
        let key_dim = component.size("<KeyDim>")?;
        let value_dim = component.size("<ValueDim>")?;
        let left_frames = component.frames("<NumLeftInputs>", 0)?;
        let right_frames = component.frames("<NumRightInputs>", 0)?;
        let frames = (left_frames + 1 + right_frames) as usize;
        Ok(Self {
            component,
            heads,
            key_dim,
            value_dim,
            left_frames,
            frames,
        })
    }

    pub fn input_dim(&self) -> Result<usize> {
        checked_dim(&[self.heads, self.head_input_dim()])
    }

    fn head_input_dim(&self) -> usize {
        2 * self.key_dim + self.value_dim + self.frames
    }

    pub fn lower(&self, graph: &mut Builder, input: &Expr) -> Result<Expr> {
        let spacing = self.spacing()?;
        let query_start = self.key_dim + self.value_dim;
        let keys = self.part_of_each_head(graph, input, 0, self.key_dim)?;
        let values = self.part_of_each_head(graph, input, self.key_dim, self.value_dim)?;
        let queries = self.part_of_each_head(graph, input, query_start, self.key_dim)?;
        let biases =
            self.part_of_each_head(graph, input, query_start + self.key_dim, self.frames)?;

        let dots = self.dot_products(graph, &queries, &keys, &spacing)?;
        let logits = graph.add(biases, dots.scaled(self.component.float("<KeyScale>")))?;
        let weights = graph.softmax(logits, &vec![self.frames; self.heads], false)?;
        let sums = self.weighted_sums(graph, &weights, &values, &spacing)?;
        if self.component.flag("<OutputContext>") {
            self.interleave(graph, sums, weights)
        } else {
            graph.append(vec![sums])
        }
    }

    fn spacing(&self) -> Result<Spacing> {
        let stride = self.component.frames("<TimeStride>", 1)?;
        ensure!(
            self.frames * stride as usize <= limits::CONTEXT,
            "its context is beyond the limit of {} frames",
            limits::CONTEXT
        );
        let left_required = self.component.frames("<NumLeftInputsRequired>", 0)?;
        let right_required = self.component.frames("<NumRightInputsRequired>", 0)?;
        Ok(Spacing {
            first_step: -self.left_frames,
            stride,
            required_steps: -left_required..=right_required,
        })
    }

    /// `width` columns from `start` on of each head's input, head after head.
    fn part_of_each_head(
        &self,
        graph: &mut Builder,
        input: &Expr,
        start: usize,
        width: usize,
    ) -> Result<Expr> {
        graph.gather(input.clone(), self.heads * width, |column| {
            let head = column / width;
            head * self.head_input_dim() + start + column % width
        })
    }

    /// Each head's query times its key at each frame of the context, head after head.
    fn dot_products(
        &self,
        graph: &mut Builder,
        queries: &Expr,
        keys: &Expr,
        spacing: &Spacing,
    ) -> Result<Expr> {
        let mut by_frame = Vec::new();
        for frame in 0..self.frames {
            let products = graph.mul(queries.clone(), spacing.at_frame(keys, frame))?;
            by_frame.push(graph.reduce_equally(products, Reduction::Sum, self.heads)?);
        }
        let by_frame = graph.append(by_frame)?;
        graph.gather(by_frame, self.heads * self.frames, |column| {
            let head = column / self.frames;
            let frame = column % self.frames;
            frame * self.heads + head
        })
    }

    /// Each head's values, summed over the context with its weights, head after head.
    fn weighted_sums(
        &self,
        graph: &mut Builder,
        weights: &Expr,
        values: &Expr,
        spacing: &Spacing,
    ) -> Result<Expr> {
        let mut terms = Vec::new();
        for frame in 0..self.frames {
            // Each head's weight for this frame, repeated for every column of its value.
            let factors = graph.gather(weights.clone(), self.heads * self.value_dim, |column| {
                let head = column / self.value_dim;
                head * self.frames + frame
            })?;
            terms.push(graph.mul(factors, spacing.at_frame(values, frame))?);
        }
        Ok(Expr::Sum(terms))
    }

    /// Puts each head's weights right after its sums.
    fn interleave(&self, graph: &mut Builder, sums: Expr, weights: Expr) -> Result<Expr> {
        let both = graph.append(vec![sums, weights])?;
        let weights_start = self.heads * self.value_dim;
        let head_output_dim = self.value_dim + self.frames;
        graph.gather(both, self.heads * head_output_dim, |column| {
            let head = column / head_output_dim;
            let place = column % head_output_dim;
            if place < self.value_dim {
                head * self.value_dim + place
            } else {
                weights_start + head * self.frames + (place - self.value_dim)
            }
        })
    }
}
