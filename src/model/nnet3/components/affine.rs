//! The components that multiply by `<LinearParams>`, which has a row for each output, and add `<BiasParams>`.

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr};
use crate::model::{Component, layers};

pub fn dense(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    graph.affine(
        input,
        component.weights("<LinearParams>"),
        component.weights("<BiasParams>"),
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
    let product = graph.linear(spliced, component.weights("<LinearParams>"))?;
    let bias = component.weights("<BiasParams>");
    if bias.is_empty() {
        return Ok(product);
    }
    graph.shift(product, bias)
}

/// The same weights and bias on each of `<NumRepeats>` equal parts of the input.
pub fn repeated(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let weights = component.weights("<LinearParams>");
    let bias = component.weights("<BiasParams>");
    ensure!(!bias.is_empty(), "its bias is empty");
    layers::repeat_filters(graph, input, weights, bias, component.size("<NumRepeats>")?)
}

/// Different weights on each of `<NumBlocks>` equal parts of the input. The matrix holds the blocks one above another.
pub fn block_diagonal(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let stack = component.weights("<LinearParams>");
    let product = graph.stacked_blocks(input, &stack, component.size("<NumBlocks>")?)?;
    graph.shift(product, component.weights("<BiasParams>"))
}
