//! The components that multiply by `<LinearParams>`, which has a row for each output, and add `<BiasParams>`.

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr};
use crate::model::{Component, layers};

pub fn dense(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    graph.affine(
        input,
        component.matrix("<LinearParams>"),
        component.vector("<BiasParams>"),
    )
}

/// A dense layer over the input at several time offsets, side by side. An empty bias means that it has none.
pub fn tdnn(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let offsets = component.offsets("<TimeOffsets>")?;
    let frames = offsets
        .iter()
        .map(|&offset| input.shifted(offset))
        .collect();
    let spliced = graph.append(frames)?;
    let product = graph.linear(spliced, component.matrix("<LinearParams>"))?;
    let bias = component.vector("<BiasParams>");
    if bias.is_empty() {
        return Ok(product);
    }
    graph.shift(product, bias)
}

/// The same weights and bias on each of `<NumRepeats>` equal parts of the input.
pub fn repeated(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let weights = component.matrix("<LinearParams>");
    let bias = component.vector("<BiasParams>");
    ensure!(!bias.is_empty(), "its bias is empty");
    layers::repeat_filters(graph, input, weights, bias, component.size("<NumRepeats>")?)
}

/// Different weights on each of `<NumBlocks>` equal parts of the input. The matrix holds the blocks one above another.
pub fn block_diagonal(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let stack = component.matrix("<LinearParams>");
    let product = graph.stacked_blocks(input, stack, component.size("<NumBlocks>")?)?;
    graph.shift(product, component.vector("<BiasParams>"))
}
