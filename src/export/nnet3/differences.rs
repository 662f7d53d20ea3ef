//! Warns where nnet3 will compute something else than the original network does.

use crate::error::Result;
use crate::graph::{Expr, FrameContext, Graph, Time};
use crate::log::warning;

/// Logs a warning if the network is recurrent, and one if its output will differ at an utterance's
/// edges.
pub fn warn(graph: &Graph, context: FrameContext) -> Result<()> {
    let FrameContext { left, right } = context;
    if graph.reach()?.has_cycle {
        warning!(
            "The network is recurrent, and nnet3 starts it afresh in each chunk. Decode with \
             --extra-left-context (and --extra-right-context if it also runs backwards), or with \
             chunks as long as the utterance"
        );
    }
    if has_stacked_splices(graph) {
        warning!(
            "Up to {left} frames at the start of an utterance and {right} at its end will differ: \
             nnet1 repeats the edge frames at each splice, but nnet3 only at its input"
        );
    }
    Ok(())
}

/// Whether an nnet1 splice reads rows that already depend on other frames than their own.
///
/// Such a splice clamps its offsets, which repeats the edge rows of its own input. nnet3 repeats
/// the edge frames of the features instead. The two agree only if everything before the splice
/// works frame by frame.
fn has_stacked_splices(graph: &Graph) -> bool {
    let mut mixes_frames = vec![false; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        let leaves = node.leaves();
        let is_splice = node.exprs().any(has_clamped_shift);
        let shifts_mixed_rows = leaves
            .iter()
            .any(|leaf| leaf.distance > 0 && mixes_frames[leaf.node]);
        if is_splice && shifts_mixed_rows {
            return true;
        }
        // Two splices in a row may have been merged into one expression.
        let has_inner_splice = |expr: &Expr| expr.children().any(has_clamped_shift);
        if node.exprs().any(has_inner_splice) {
            return true;
        }
        mixes_frames[id] = leaves
            .iter()
            .any(|leaf| leaf.distance > 0 || mixes_frames[leaf.node]);
    }
    false
}

fn has_clamped_shift(expr: &Expr) -> bool {
    matches!(expr, Expr::At(Time::Clamped(frames), _) if *frames != 0)
        || expr.children().any(has_clamped_shift)
}
