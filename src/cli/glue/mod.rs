//! The small tools that scripts put between the large ones: they join, select, sum and measure.

mod export;
mod join;
mod select;
mod sums;

use super::catalog::{Entry, table_tool, tool};

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    table_tool::<join::Paste>("paste-feats", "--length-tolerance=2 scp:mfcc.scp scp:pitch.scp ark:feats.ark"),
    table_tool::<join::AppendVector>("append-vector-to-feats", "scp:feats.scp ark:ivectors.ark ark:appended.ark"),
    tool::<join::Concat>("concat-feats", "feats.ark:12 feats.ark:3456 both.mat"),
    table_tool::<select::SelectColumns>("select-feats", "0,24-22,3-12 scp:feats.scp ark:selected.ark"),
    tool::<select::Subset>("subset-feats", "--n=100 scp:feats.scp ark:first.ark"),
    table_tool::<select::Subsample>("subsample-feats", "--n=3 scp:feats.scp ark:thirds.ark"),
    table_tool::<select::Shift>("shift-feats", "--shift=-1 scp:feats.scp ark:earlier.ark"),
    table_tool::<sums::MatrixSum>("matrix-sum", "--average=true ark:1.ark ark:2.ark ark:mean.ark"),
    table_tool::<sums::SumRows>("matrix-sum-rows", "ark:posteriors.ark ark:counts.ark"),
    table_tool::<sums::VectorSum>("vector-sum", "ark:counts.ark counts.vec"),
    table_tool::<export::MatrixDim>("matrix-dim", "final.mat"),
    table_tool::<export::ToHtk>("copy-feats-to-htk", "--output-dir=htk scp:feats.scp"),
];
