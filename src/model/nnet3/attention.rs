//! Restricted self-attention, out of the graph's ordinary operations.

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr};
use crate::limits;
use crate::model::Component;
use crate::model::layers::product;
use crate::ops::Reduction;

/// Each head's input is its key, its value, its query, and a bias for each frame that it attends to.
pub struct Attention {
    heads: usize,
    key: usize,
    value: usize,
    left: i32,
    frames: usize,
}

impl Attention {
    pub fn new(c: &Component) -> Result<Self> {
        let ([heads, key, value], left) = (
            c.sizes(["<NumHeads>", "<KeyDim>", "<ValueDim>"])?,
            c.frames("<NumLeftInputs>", 0)?,
        );
        Ok(Self {
            heads,
            key,
            value,
            left,
            frames: (left + 1 + c.frames("<NumRightInputs>", 0)?) as usize,
        })
    }

    pub fn input_dim(&self) -> Result<usize> {
        product(&[self.heads, self.head_input()])
    }

    fn head_input(&self) -> usize {
        2 * self.key + self.value + self.frames
    }

    pub fn lower(&self, c: &Component, graph: &mut Builder, x: &Expr) -> Result<Expr> {
        let (
            &Self {
                heads,
                key,
                value,
                left,
                frames,
            },
            stride,
        ) = (self, c.frames("<TimeStride>", 1)?);
        ensure!(
            frames * stride as usize <= limits::CONTEXT,
            "its context is beyond the limit of {} frames",
            limits::CONTEXT
        );
        let required =
            -c.frames("<NumLeftInputsRequired>", 0)?..=c.frames("<NumRightInputsRequired>", 0)?;
        let at_frame = |rows: &Expr, frame: usize| match frame as i32 - left {
            step if required.contains(&step) => rows.shifted(step * stride),
            step => rows.shifted(step * stride).or_zero(),
        };
        let mut of_all_heads = |start: usize, width: usize| {
            graph.gather(x.clone(), heads * width, |column| {
                column / width * self.head_input() + start + column % width
            })
        };
        let (keys, values) = (of_all_heads(0, key)?, of_all_heads(key, value)?);
        let (queries, biases) = (
            of_all_heads(key + value, key)?,
            of_all_heads(2 * key + value, frames)?,
        );
        let (mut dots, mut terms) = (Vec::new(), Vec::new());
        for frame in 0..frames {
            let products = graph.mul(queries.clone(), at_frame(&keys, frame))?;
            dots.push(graph.reduce_equally(products, Reduction::Sum, heads)?);
        }
        let dots = graph.append(dots)?;
        let dots = graph.gather(dots, heads * frames, |column| {
            column % frames * heads + column / frames
        })?;
        let logits = graph.add(biases, dots.scaled(c.float("<KeyScale>")))?;
        let weights = graph.softmax(logits, &vec![frames; heads], false)?;
        for frame in 0..frames {
            let weight = graph.gather(weights.clone(), heads * value, |column| {
                column / value * frames + frame
            })?;
            terms.push(graph.mul(weight, at_frame(&values, frame))?);
        }
        if !c.flag("<OutputContext>") {
            return graph.append(vec![Expr::Sum(terms)]);
        }
        let (both, width) = (
            graph.append(vec![Expr::Sum(terms), weights])?,
            value + frames,
        );
        graph.gather(both, heads * width, |column| {
            match (column / width, column % width) {
                (head, at) if at < value => head * value + at,
                (head, at) => heads * value + head * frames + at - value,
            }
        })
    }
}
