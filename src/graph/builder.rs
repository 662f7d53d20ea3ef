//! Makes a graph, checking every size on the way. Lowering writes the plainest graph, and leaves speed to the passes.

use std::sync::Arc;

use super::{Expr, Graph, Linear, Node, NodeId, Noise, Op, Source, Time, Window, order};
use crate::error::{Result, bail, ensure};
use crate::limits;
use crate::matrix::Matrix;
use crate::ops::{Binary, Block, Group, Reduction, RowOp, Run, Stage, Unary};

#[derive(Default)]
pub struct Builder {
    nodes: Vec<Node>,
    name: Arc<str>,
    derived: usize,
}

/// `width` input columns from `column` on meet a filter's columns from `depth` on.
#[derive(Clone, Copy)]
pub struct Term {
    pub column: usize,
    pub width: usize,
    pub depth: usize,
}

pub fn check_dim(dim: usize) -> Result<()> {
    ensure!(
        (1..=limits::DIM).contains(&dim),
        "a layer's dimension must be 1 to the limit of {}, not {dim}",
        limits::DIM
    );
    Ok(())
}

fn check_same(what: &str, has: usize, wanted: usize) -> Result<()> {
    ensure!(
        has == wanted,
        "dimension mismatch: {what} has {has}, where {wanted} is needed"
    );
    Ok(())
}

impl Expr {
    pub fn columns(&self, start: usize, len: usize) -> Result<Self> {
        let fits = len > 0 && start.saturating_add(len) <= self.dim();
        ensure!(
            fits,
            "{len} columns from {start} on do not lie in a dimension of {}",
            self.dim()
        );
        Ok(self.clone().narrowed(start, len))
    }

    /// Cuts into parts of these widths, which must use up all columns.
    pub fn split<const N: usize>(&self, widths: [usize; N]) -> Result<[Self; N]> {
        check_same("the input", self.dim(), widths.iter().sum())?;
        widths.iter().try_for_each(|&width| check_dim(width))?;
        Ok(std::array::from_fn(|part| {
            self.clone()
                .narrowed(widths[..part].iter().sum(), widths[part])
        }))
    }
}

impl Builder {
    /// Names the nodes that follow.
    pub fn set_name(&mut self, name: &str) {
        self.name = name.into();
    }

    pub fn name(&self) -> Arc<str> {
        self.name.clone()
    }

    /// To be called before a table is made from sizes alone, since those cost a file nothing.
    pub fn reserve(&mut self, sizes: &[usize]) -> Result<usize> {
        let entries = sizes
            .iter()
            .fold(1usize, |product, &size| product.saturating_mul(size));
        self.derived = self.derived.saturating_add(entries);
        let limit = limits::DERIVED_ENTRIES;
        ensure!(
            self.derived <= limit,
            "the model's sizes call for more table entries than the limit of {limit}"
        );
        Ok(entries)
    }

    fn push(&mut self, dim: usize, op: Op, inputs: Vec<Expr>) -> Result<Expr> {
        check_dim(dim)?;
        ensure!(
            self.nodes.len() < limits::NODES,
            "the model needs more nodes than the limit of {}",
            limits::NODES
        );
        self.reserve(&[inputs.len(), 8])?;
        self.nodes.push(Node {
            name: self.name.clone(),
            dim,
            op,
            inputs,
            ..Node::default()
        });
        Ok(Expr::whole(self.nodes.len() - 1, dim))
    }

    pub fn source(&mut self, source: Source, dim: usize) -> Result<Expr> {
        self.push(dim, Op::Source(source), Vec::new())
    }

    pub fn constant(&mut self, values: Vec<f32>) -> Result<Expr> {
        let dim = values.len();
        Ok(self
            .source(Source::Constant(values), dim)?
            .at(Time::Fixed(0)))
    }

    pub fn filled(&mut self, value: f32, dim: usize) -> Result<Expr> {
        self.reserve(&[dim])?;
        self.constant(vec![value; dim])
    }

    pub fn noise(&mut self, noise: Noise, dim: usize) -> Result<Expr> {
        self.source(Source::Noise(noise, self.nodes.len() as u64), dim)
    }

    /// A node that may be read before [`define`](Self::define) says what it is, as a cycle needs.
    pub fn declare(&mut self, dim: usize) -> Result<(NodeId, Expr)> {
        Ok((self.nodes.len(), self.push(dim, Op::Copy, Vec::new())?))
    }

    pub fn define(&mut self, declared: NodeId, value: Expr) -> Result<()> {
        check_same("the output", value.dim(), self.nodes[declared].dim)?;
        (self.nodes[declared].inputs, self.nodes[declared].name) = (vec![value], self.name.clone());
        Ok(())
    }

    /// The parts side by side. Being a node, the result is cheap to read many times, whatever the parts are.
    pub fn append(&mut self, parts: Vec<Expr>) -> Result<Expr> {
        self.push(parts.iter().map(Expr::dim).sum(), Op::Copy, parts)
    }

    fn stage(&mut self, x: Expr, stage: Stage, operands: Vec<Expr>) -> Result<Expr> {
        let result = self.append(vec![x])?;
        let last = self.nodes.len() - 1;
        (self.nodes[last].stages, self.nodes[last].operands) = (vec![stage], operands);
        Ok(result)
    }

    pub fn map(&mut self, x: Expr, functions: &[Unary]) -> Result<Expr> {
        let mut changing = functions
            .iter()
            .filter(|function| !matches!(function, Unary::Times(1.0) | Unary::Plus(0.0)));
        changing.try_fold(x, |x, &function| {
            self.stage(x, Stage::Map(function), Vec::new())
        })
    }

    pub fn scale(&mut self, x: Expr, factors: &[f32]) -> Result<Expr> {
        check_same("the vector of scales", factors.len(), x.dim())?;
        self.stage(x, Stage::Scale(factors.to_vec()), Vec::new())
    }

    pub fn shift(&mut self, x: Expr, terms: &[f32]) -> Result<Expr> {
        check_same("the bias", terms.len(), x.dim())?;
        self.stage(x, Stage::Shift(terms.to_vec()), Vec::new())
    }

    /// `values` over and over, to fill `dim` columns.
    pub fn repeated(&mut self, values: &[f32], dim: usize) -> Result<Vec<f32>> {
        ensure!(
            dim.is_multiple_of(values.len()) && dim > 0,
            "a block of {} does not divide the dimension {dim}",
            values.len()
        );
        self.reserve(&[dim - values.len()])?;
        Ok(values.repeat(dim / values.len()))
    }

    pub fn combine(&mut self, x: Expr, op: Binary, y: Expr) -> Result<Expr> {
        check_same("an operand", y.dim(), x.dim())?;
        self.stage(x, Stage::With(op), vec![y])
    }

    pub fn add(&mut self, x: Expr, y: Expr) -> Result<Expr> {
        self.combine(x, Binary::Add, y)
    }

    pub fn mul(&mut self, x: Expr, y: Expr) -> Result<Expr> {
        self.combine(x, Binary::Mul, y)
    }

    /// `weights` has one row for each output.
    pub fn linear(&mut self, x: Expr, weights: &Arc<Matrix>) -> Result<Expr> {
        self.block_diagonal(x, vec![weights.clone()])
    }

    pub fn affine(&mut self, x: Expr, weights: &Arc<Matrix>, bias: &[f32]) -> Result<Expr> {
        let product = self.linear(x, weights)?;
        self.shift(product, bias)
    }

    pub fn block_diagonal(&mut self, x: Expr, weights: Vec<Arc<Matrix>>) -> Result<Expr> {
        let (mut blocks, mut target, mut column) = (Vec::new(), 0, 0);
        for (index, matrix) in weights.iter().enumerate() {
            blocks.push(Block {
                weights: index,
                target,
                runs: vec![Run {
                    tap: 0,
                    column,
                    width: matrix.cols(),
                    depth: 0,
                }],
            });
            (target, column) = (target + matrix.rows(), column + matrix.cols());
        }
        ensure!(
            column == x.dim(),
            "dimension mismatch: the weights have {column} columns, but the input has {}",
            x.dim()
        );
        self.push(target, Op::Linear(Linear { weights, blocks }), vec![x])
    }

    /// Equal blocks, stacked in one matrix.
    pub fn stacked_blocks(&mut self, x: Expr, stack: &Matrix, count: usize) -> Result<Expr> {
        ensure!(
            count > 0 && stack.rows() >= count && stack.rows().is_multiple_of(count),
            "{} rows do not make {count} equal blocks",
            stack.rows()
        );
        let rows = stack.rows() / count;
        self.block_diagonal(
            x,
            (0..count)
                .map(|block| {
                    Arc::new(stack.part(block * rows..(block + 1) * rows, 0..stack.cols()))
                })
                .collect(),
        )
    }

    /// Applies `filters` at each of `positions`, whose outputs lie side by side, and adds `bias` unless it is empty.
    /// At a position, the filters' columns in no term meet zeros.
    pub fn convolve<I: IntoIterator<Item = Term>>(
        &mut self,
        x: Expr,
        (filters, bias): (&Arc<Matrix>, &[f32]),
        positions: usize,
        terms_at: impl Fn(usize) -> I,
    ) -> Result<Expr> {
        let dim = positions.saturating_mul(filters.rows());
        check_dim(dim)?;
        let mut blocks = Vec::new();
        for position in 0..positions {
            let mut runs: Vec<Run> = Vec::new();
            for Term {
                column,
                width,
                depth,
            } in terms_at(position)
            {
                self.reserve(&[4])?;
                let fits = column.saturating_add(width) <= x.dim()
                    && depth.saturating_add(width) <= filters.cols();
                ensure!(
                    fits,
                    "filters of {} columns and an input of {} do not fit the convolution's sizes",
                    filters.cols(),
                    x.dim()
                );
                match runs.last_mut() {
                    Some(last)
                        if (last.column + last.width, last.depth + last.width)
                            == (column, depth) =>
                    {
                        last.width += width
                    }
                    _ => runs.push(Run {
                        tap: 0,
                        column,
                        width,
                        depth,
                    }),
                }
            }
            self.reserve(&[8])?;
            blocks.push(Block {
                weights: 0,
                target: position * filters.rows(),
                runs,
            });
        }
        let product = self.push(
            dim,
            Op::Linear(Linear {
                weights: vec![filters.clone()],
                blocks,
            }),
            vec![x],
        )?;
        if bias.is_empty() {
            return Ok(product);
        }
        check_same("the bias", bias.len(), filters.rows())?;
        let bias = self.repeated(bias, dim)?;
        self.shift(product, &bias)
    }

    /// Output column `c` is input column `column_of(c)`.
    pub fn gather(
        &mut self,
        x: Expr,
        dim: usize,
        column_of: impl Fn(usize) -> usize,
    ) -> Result<Expr> {
        check_dim(dim)?;
        self.reserve(&[dim])?;
        if let Some(column) = (0..dim).map(&column_of).find(|&column| column >= x.dim()) {
            bail!(
                "the column index {column} is beyond the input's dimension of {}",
                x.dim()
            );
        }
        self.push(
            dim,
            Op::Row(RowOp::Gather(
                (0..dim).map(|c| column_of(c) as u32).collect(),
            )),
            vec![x],
        )
    }

    /// Repeats each column `times` times.
    pub fn stretch(&mut self, x: Expr, times: usize) -> Result<Expr> {
        let dim = x.dim().saturating_mul(times);
        self.gather(x, dim, |column| column / times)
    }

    /// Output column `c` reduces the input columns that `group_of(c)` gives as start, count and step.
    pub fn reduce(
        &mut self,
        x: Expr,
        reduction: Reduction,
        dim: usize,
        mut group_of: impl FnMut(usize) -> [usize; 3],
    ) -> Result<Expr> {
        check_dim(dim)?;
        self.reserve(&[dim, 3])?;
        let mut groups = Vec::new();
        for [start, count, step] in (0..dim).map(&mut group_of) {
            let last = start.saturating_add(count.saturating_sub(1).saturating_mul(step));
            ensure!(
                last < x.dim(),
                "a group reaches column {last}, but the input's dimension is {}",
                x.dim()
            );
            groups.push(Group {
                start: start as u32,
                count: count as u32,
                step: if count > 1 { step as u32 } else { 1 },
            });
        }
        self.push(dim, Op::Row(RowOp::Reduce(reduction, groups)), vec![x])
    }

    /// Zeros that are computable exactly where `x` is.
    pub fn zeros_during(&mut self, x: Expr, dim: usize) -> Result<Expr> {
        self.reduce(x, Reduction::Sum, dim, |_| [0, 0, 1])
    }

    /// Reduces neighbours, in `dim` equal groups.
    pub fn reduce_equally(&mut self, x: Expr, reduction: Reduction, dim: usize) -> Result<Expr> {
        ensure!(
            dim > 0 && x.dim().is_multiple_of(dim),
            "the output dimension {dim} does not divide the input's {}",
            x.dim()
        );
        let size = x.dim() / dim;
        self.reduce(x, reduction, dim, |group| [group * size, size, 1])
    }

    /// Sums neighbours, in groups of these sizes.
    pub fn sum_groups(&mut self, x: Expr, sizes: &[usize]) -> Result<Expr> {
        check_same("the list of groups", sizes.iter().sum(), x.dim())?;
        let mut end = 0;
        self.reduce(x, Reduction::Sum, sizes.len(), |group| {
            end += sizes[group];
            [end - sizes[group], sizes[group], 1]
        })
    }

    /// Separately on runs of columns of these sizes.
    pub fn softmax(&mut self, x: Expr, sizes: &[usize], log: bool) -> Result<Expr> {
        check_same("the list of blocks", sizes.iter().sum(), x.dim())?;
        let sizes = sizes.iter().map(|&size| size as u32).collect();
        self.push(x.dim(), Op::Row(RowOp::Softmax { sizes, log }), vec![x])
    }

    pub fn normalize(
        &mut self,
        x: Expr,
        block: usize,
        rms: f32,
        floor: f32,
        append_log: bool,
    ) -> Result<Expr> {
        ensure!(
            block > 0 && x.dim().is_multiple_of(block),
            "a block of {block} does not divide the dimension {}",
            x.dim()
        );
        let dim = x.dim() + usize::from(append_log) * x.dim() / block;
        self.push(
            dim,
            Op::Row(RowOp::Normalize {
                block,
                rms,
                floor,
                append_log,
            }),
            vec![x],
        )
    }

    pub fn sum_to_one(&mut self, x: Expr) -> Result<Expr> {
        self.push(x.dim(), Op::Row(RowOp::SumToOne), vec![x])
    }

    pub fn window(&mut self, x: Expr, window: Window) -> Result<Expr> {
        self.push(window.moments.dim(x.dim()), Op::Window(window), vec![x])
    }

    /// Fails on a cycle that could never be computed.
    pub fn finish(mut self, output: Expr) -> Result<Graph> {
        self.append(vec![output])?;
        order::sort(Graph {
            output: self.nodes.len() - 1,
            nodes: self.nodes,
            groups: Vec::new(),
        })
    }
}
