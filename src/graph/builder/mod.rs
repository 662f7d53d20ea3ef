//! Makes a graph, and checks every size on the way.
//!
//! Each method takes expressions, adds a node or a few, and returns the expression for the result.
//! Lowering writes the plainest graph that is right, and leaves speed to the passes.
//!
//! ```text
//! let x = graph.source(Source::Features, 40)?;
//! let spliced = graph.append(vec![x.shifted(-1), x.shifted(1)])?;
//! let hidden = graph.affine(spliced, &weights, &bias)?;
//! let output = graph.map(hidden, &[Unary::RELU])?;
//! graph.finish(output)
//! ```
//!
//! This file has the sources and the element-by-element work. Multiplies are in `linear.rs`, and
//! operations across the columns of a row are in `rows.rs`.

mod linear;
mod rows;

use std::sync::Arc;

pub use linear::Term;
pub use rows::ColumnGroup;

use super::{Expr, Graph, Node, NodeId, Noise, Op, Source, Time, Weights, Window, order};
use crate::error::{Result, ensure};
use crate::limits;
use crate::ops::{Binary, Stage, Unary};

/// What one input of a node counts toward [`limits::DERIVED_ENTRIES`]: about its size in words.
const ENTRIES_PER_INPUT: usize = 8;

/// A graph under construction.
#[derive(Default)]
pub struct Builder {
    nodes: Vec<Node>,
    /// The name that new nodes get.
    name: Arc<str>,
    /// The table entries that have been [counted](Self::count_table) so far.
    derived_entries: usize,
    /// See [`Graph::traced`].
    traced: Vec<Weights>,
}

/// A node that may be read, but has not been [defined](Builder::define) yet.
pub struct Declared {
    pub id: NodeId,
    /// All its columns.
    pub value: Expr,
}

/// Fails unless a layer may have `dim` columns.
pub fn check_dim(dim: usize) -> Result<()> {
    ensure!(
        (1..=limits::DIM).contains(&dim),
        "a layer's dimension must be 1 to the limit of {}, not {dim}",
        limits::DIM
    );
    Ok(())
}

/// Fails unless the thing that `what` describes has the dimension that is needed.
fn check_dims_match(what: &str, actual: usize, needed: usize) -> Result<()> {
    ensure!(
        actual == needed,
        "dimension mismatch: {what} has {actual}, where {needed} is needed"
    );
    Ok(())
}

impl Expr {
    /// `len` of its columns, from `start` on.
    pub fn columns(&self, start: usize, len: usize) -> Result<Self> {
        ensure!(
            len > 0 && start.saturating_add(len) <= self.dim(),
            "{len} columns from {start} on do not lie in a dimension of {}",
            self.dim()
        );
        Ok(self.clone().narrowed(start, len))
    }

    /// Cuts it into parts of these widths, which must use up all its columns.
    pub fn split<const N: usize>(&self, widths: [usize; N]) -> Result<[Self; N]> {
        check_dims_match("the input", self.dim(), widths.iter().sum())?;
        for width in widths {
            check_dim(width)?;
        }
        let mut start = 0;
        Ok(widths.map(|width| {
            let part = self.clone().narrowed(start, width);
            start += width;
            part
        }))
    }
}

impl Builder {
    /// Sets the component name that the following nodes carry into messages and profiles.
    pub fn set_name(&mut self, name: &str) {
        self.name = name.into();
    }

    pub fn name(&self) -> Arc<str> {
        self.name.clone()
    }

    /// Counts a table against the model's *budget*, which is [`limits::DERIVED_ENTRIES`], and fails
    /// if that is spent. Returns the table's number of entries: the product of `sizes`.
    ///
    /// Call it before making a table from sizes alone. A file states a size in a few bytes, so a
    /// tiny file could otherwise ask for any amount of memory.
    pub fn count_table(&mut self, sizes: &[usize]) -> Result<usize> {
        let entries = sizes.iter().copied().fold(1, usize::saturating_mul);
        self.derived_entries = self.derived_entries.saturating_add(entries);
        ensure!(
            self.derived_entries <= limits::DERIVED_ENTRIES,
            "the model's sizes call for more table entries than the limit of {}",
            limits::DERIVED_ENTRIES
        );
        Ok(entries)
    }

    /// Adds a node with no stages, and returns all its columns.
    fn push(&mut self, dim: usize, op: Op, inputs: Vec<Expr>) -> Result<Expr> {
        check_dim(dim)?;
        let id = self.nodes.len();
        ensure!(
            id < limits::NODES,
            "the model needs more nodes than the limit of {}",
            limits::NODES
        );
        self.count_table(&[inputs.len(), ENTRIES_PER_INPUT])?;
        self.nodes.push(Node {
            name: self.name.clone(),
            dim,
            op,
            inputs,
            ..Node::default()
        });
        Ok(Expr::whole(id, dim))
    }

    /// Rows of `dim` columns that come from outside the graph.
    pub fn source(&mut self, source: Source, dim: usize) -> Result<Expr> {
        self.push(dim, Op::Source(source), Vec::new())
    }

    /// The same row at all times. It is read at time 0, so that a chunk stores it once.
    pub fn constant(&mut self, values: impl Into<Weights>) -> Result<Expr> {
        let values = values.into();
        let row = if values.is_traced() {
            // Only a multiply's matrix keeps its formula, so the row is made as 1 times a matrix.
            let one = self.filled(1.0, 1)?;
            self.linear(one, values.as_column())?
        } else {
            self.source(Source::Constant(values.as_slice().to_vec()), values.len())?
        };
        Ok(row.at(Time::Fixed(0)))
    }

    /// A constant with `value` in each of `dim` columns.
    pub fn filled(&mut self, value: f32, dim: usize) -> Result<Expr> {
        self.count_table(&[dim])?;
        self.constant(vec![value; dim])
    }

    /// Random rows, independent of every other noise in the graph.
    pub fn noise(&mut self, noise: Noise, dim: usize) -> Result<Expr> {
        let noise_id = self.nodes.len() as u64;
        self.source(Source::Noise(noise, noise_id), dim)
    }

    /// Adds a node that may be read before [`define`](Self::define) says what it is, as a cycle
    /// needs.
    pub fn declare(&mut self, dim: usize) -> Result<Declared> {
        let id = self.nodes.len();
        let value = self.push(dim, Op::Copy, Vec::new())?;
        Ok(Declared { id, value })
    }

    /// Gives a [declared](Self::declare) node its value.
    pub fn define(&mut self, declared: NodeId, value: Expr) -> Result<()> {
        let node = &mut self.nodes[declared];
        check_dims_match("the output", value.dim(), node.dim)?;
        node.inputs = vec![value];
        node.name = self.name.clone();
        Ok(())
    }

    /// The parts side by side. The result is one tap of a new node, so it is cheap to read many
    /// times, however large the parts' expressions are.
    pub fn append(&mut self, parts: Vec<Expr>) -> Result<Expr> {
        let dim = parts.iter().map(Expr::dim).sum();
        self.push(dim, Op::Copy, parts)
    }

    /// Adds a node that copies `input` and applies one stage to it.
    fn stage(&mut self, input: Expr, stage: Stage, operands: Vec<Expr>) -> Result<Expr> {
        let id = self.nodes.len();
        let result = self.append(vec![input])?;
        self.nodes[id].stages = vec![stage];
        self.nodes[id].operands = operands;
        Ok(result)
    }

    /// Applies each function in turn to every element. Those that change nothing are left out.
    pub fn map(&mut self, input: Expr, functions: &[Unary]) -> Result<Expr> {
        let mut result = input;
        for &function in functions {
            if !matches!(function, Unary::Times(1.0) | Unary::Plus(0.0)) {
                result = self.stage(result, Stage::Map(function), Vec::new())?;
            }
        }
        Ok(result)
    }

    /// Multiplies each column by its own factor.
    pub fn scale(&mut self, input: Expr, factors: impl Into<Weights>) -> Result<Expr> {
        let factors = factors.into();
        check_dims_match("the vector of scales", factors.len(), input.dim())?;
        if factors.is_traced() {
            let factors = self.constant(factors)?;
            return self.mul(input, factors);
        }
        self.stage(input, Stage::Scale(factors.as_slice().to_vec()), Vec::new())
    }

    /// Multiplies all columns by `factor`, which is one number.
    pub fn scale_all(&mut self, input: Expr, factor: &Weights) -> Result<Expr> {
        if factor.is_traced() {
            let factors = self.repeated(factor, input.dim())?;
            return self.scale(input, factors);
        }
        Ok(input.scaled(factor[(0, 0)]))
    }

    /// Adds its own term to each column, as a bias does.
    pub fn shift(&mut self, input: Expr, terms: impl Into<Weights>) -> Result<Expr> {
        let terms = terms.into();
        check_dims_match("the bias", terms.len(), input.dim())?;
        if terms.is_traced() {
            let terms = self.constant(terms)?;
            return self.add(input, terms);
        }
        self.stage(input, Stage::Shift(terms.as_slice().to_vec()), Vec::new())
    }

    /// `values` over and over, to fill `dim` columns. It adds no node, but counts against the
    /// model's budget.
    pub fn repeated(&mut self, values: &Weights, dim: usize) -> Result<Weights> {
        ensure!(
            dim.is_multiple_of(values.len()) && dim > 0,
            "a block of {} does not divide the dimension {dim}",
            values.len()
        );
        self.count_table(&[dim - values.len()])?;
        Ok(values.repeat(dim / values.len()))
    }

    /// `op(left, right)`, element by element.
    pub fn combine(&mut self, left: Expr, op: Binary, right: Expr) -> Result<Expr> {
        check_dims_match("an operand", right.dim(), left.dim())?;
        self.stage(left, Stage::With(op), vec![right])
    }

    pub fn add(&mut self, left: Expr, right: Expr) -> Result<Expr> {
        self.combine(left, Binary::Add, right)
    }

    /// The product element by element.
    pub fn mul(&mut self, left: Expr, right: Expr) -> Result<Expr> {
        self.combine(left, Binary::Mul, right)
    }

    /// Sums `input` over the frames of a window.
    pub fn window(&mut self, input: Expr, window: Window) -> Result<Expr> {
        let dim = window.moments.dim(input.dim());
        self.push(dim, Op::Window(window), vec![input])
    }

    /// The sorted graph that computes `output`. Fails on a cycle that could never be computed.
    pub fn finish(mut self, output: Expr) -> Result<Graph> {
        // The output gets a node of its own, so that it is neither a source nor part of a cycle.
        let output_id = self.nodes.len();
        self.append(vec![output])?;
        order::sort(Graph {
            nodes: self.nodes,
            output: output_id,
            groups: Vec::new(),
            requires_finite_output: false,
            traced: self.traced,
        })
    }
}
