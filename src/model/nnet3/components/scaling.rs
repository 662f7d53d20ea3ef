//! The components that scale and shift each column. A vector that is shorter than the row repeats along it.

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr, Function, Weights};
use crate::model::Component;
use crate::model::layers::LEAST_MEAN_SQUARE;

/// Kaldi keeps the scales of a ScaleAndOffsetComponent this far from zero, so that training can divide by them.
const LEAST_SCALE: f32 = 1e-4;

pub fn per_element_offset(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let offsets = graph.repeated(&component.weights("<Offsets>"), input.dim())?;
    graph.shift(input, offsets)
}

pub fn scale_and_offset(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let stored = component.weights("<Scales>");
    let scales = stored.map(Function::AwayFromZero(LEAST_SCALE));
    scale_and_shift(graph, input, &scales, &component.weights("<Offsets>"))
}

/// Scales each block of `<BlockDim>` columns so that its root mean square is `<TargetRms>`.
pub fn normalize(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let block_dim = component.size("<BlockDim>")?;
    let target_rms = component.float("<TargetRms>");
    let floor = LEAST_MEAN_SQUARE * target_rms.powi(2);
    graph.normalize(
        input,
        block_dim,
        target_rms,
        floor,
        component.flag("<AddLogStddev>"),
    )
}

/// `(input - mean) * target_rms / sqrt(variance + epsilon)`, with the means and variances that training saw.
pub fn batch_norm(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let block_dim = component.size("<BlockDim>")?;
    let lengths = ["<StatsMean>", "<StatsVar>"].map(|name| component.double_vector(name).len());
    ensure!(
        lengths == [block_dim; 2],
        "dimension mismatch: its statistics have {lengths:?} values for a block of {block_dim}"
    );
    let epsilon = component.float("<Epsilon>");
    let target_rms = component.float("<TargetRms>");
    let scales = component
        .weights("<StatsVar>")
        .map(Function::AtLeast(0.0))
        .map(Function::Plus(epsilon))
        .map(Function::Power(-0.5))
        .map(Function::Times(target_rms));
    let means = component.weights("<StatsMean>");
    let offsets = means.map(Function::Times(-1.0)).times(&scales);
    scale_and_shift(graph, input, &scales, &offsets)
}

/// `input * scales + offsets`
fn scale_and_shift(
    graph: &mut Builder,
    input: Expr,
    scales: &Weights,
    offsets: &Weights,
) -> Result<Expr> {
    ensure!(
        scales.len() == offsets.len(),
        "dimension mismatch: {} scales and {} offsets",
        scales.len(),
        offsets.len()
    );
    let scales = graph.repeated(scales, input.dim())?;
    let offsets = graph.repeated(offsets, input.dim())?;
    let scaled = graph.scale(input, scales)?;
    graph.shift(scaled, offsets)
}
