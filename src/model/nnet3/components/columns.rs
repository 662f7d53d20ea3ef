//! The components that combine or reorder the columns of a row, with no parameters to learn.
//!
//! A *block* here is a run of `<OutputDim>` columns. The input is a whole number of blocks. A name
//! in angle brackets is a field of the component, as the model's file spells it.

use crate::error::Result;
use crate::graph::{Builder, ColumnGroup, Expr};
use crate::model::Component;
use crate::model::layers::quotient;
use crate::ops::{Reduction, Unary};

/// The sum of the blocks, times `<Scale>`.
pub fn sum_blocks(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let width = component.size("<OutputDim>")?;
    let blocks = quotient(input.dim(), width)?;
    let sums = graph.reduce(input, Reduction::Sum, width, |column| ColumnGroup {
        start: column,
        count: blocks,
        step: width,
    })?;
    graph.map(sums, &[Unary::Times(component.float("<Scale>"))])
}

/// The product of the blocks, element by element.
pub fn multiply_blocks(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let width = component.size("<OutputDim>")?;
    let blocks = quotient(input.dim(), width)?;
    let mut product = input.columns(0, width)?;
    for block in 1..blocks {
        product = graph.mul(product, input.columns(block * width, width)?)?;
    }
    Ok(product)
}

/// The first block of the input, which stands for the output of a DistributeComponent.
///
/// An nnet3 row has an extra index `x` beside its time, and that component gives block `x` at index
/// `x`. A component alone has no `x`, so this function takes it as 0, which is enough to find the
/// dimensions. `nnet3/lower.rs` picks the right block for a node.
pub fn first_block(component: &Component, input: &Expr) -> Result<Expr> {
    let width = component.size("<OutputDim>")?;
    // This fails unless the blocks fill the input.
    quotient(input.dim(), width)?;
    input.columns(0, width)
}

/// Output column `c` is input column `<ColumnMap>[c]`.
pub fn permute(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dim = input.dim();
    let sources = component.size_list("<ColumnMap>", 0)?;
    graph.gather(input, dim, |column| sources[column])
}
