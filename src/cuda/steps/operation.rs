//! A node's operation, with the tables that its kernel reads.
//!
//! Each constructor asserts that its kernel will read only the columns of its taps, and write only
//! those of the node.

use super::linear::Linear;
use super::{StepWiring, args};
use crate::cuda::{Buffer, Stream};
use crate::error::Result;
use crate::ops::{Group, Moments, Reduction, RowOp};

/// One variant for each kernel of `kernels/engine.cu`.
pub enum Operation {
    Linear(Box<Linear>),
    Copy {
        /// For each column, the first of the taps that are summed into it.
        first_taps: Buffer<u32>,
        input_taps: usize,
    },
    Gather {
        columns: Buffer<u32>,
    },
    Reduce {
        groups: Buffer<args::Group>,
        reduction: Reduction,
    },
    Softmax {
        /// Where each block of columns starts, and then where the last one ends.
        starts: Buffer<u32>,
        take_log: bool,
    },
    Normalize {
        block_dim: usize,
        blocks: usize,
        append_log: bool,
        target_rms: f32,
        min_mean_square: f32,
    },
    SumToOne,
    SumFrames {
        has_count: bool,
    },
}

impl Operation {
    pub fn copy(stream: &Stream, wiring: StepWiring) -> Result<Self> {
        let mut first_taps = Vec::new();
        for (index, tap) in wiring.taps[..wiring.input_taps].iter().enumerate() {
            // A tap either brings the next columns, or is summed with the one before it.
            let end = tap.target + tap.width;
            assert!(
                (tap.target..=end).contains(&first_taps.len()),
                "the taps of a copy are out of order"
            );
            first_taps.resize(end, index as u32);
        }
        assert_eq!(first_taps.len(), wiring.dim, "a copy's taps fill its node");
        Ok(Self::Copy {
            first_taps: stream.upload(&first_taps)?,
            input_taps: wiring.input_taps,
        })
    }

    pub fn sum_frames(wiring: StepWiring, moments: Moments) -> Self {
        assert_eq!(
            moments.dim(wiring.taps[0].width),
            wiring.dim,
            "the sums fill their node"
        );
        Self::SumFrames {
            has_count: moments.count,
        }
    }

    pub fn row(stream: &Stream, wiring: StepWiring, op: &RowOp) -> Result<Self> {
        let assert_shape = |cols_read: usize, cols_written: usize| {
            assert!(
                cols_read <= wiring.taps[0].width && cols_written == wiring.dim,
                "a row operation does not fit its node"
            );
        };
        Ok(match *op {
            RowOp::Gather(ref columns) => {
                let last_column = columns.iter().max();
                let cols_read = last_column.map_or(0, |&last| last as usize + 1);
                assert_shape(cols_read, columns.len());
                Self::Gather {
                    columns: stream.upload(columns)?,
                }
            }
            RowOp::Reduce(reduction, ref groups) => {
                let cols_read = groups.iter().map(group_end).max().unwrap_or(0);
                assert_shape(cols_read, groups.len());
                let groups: Vec<_> = groups.iter().map(group_entry).collect();
                Self::Reduce {
                    groups: stream.upload(&groups)?,
                    reduction,
                }
            }
            RowOp::Softmax { ref sizes, log } => {
                let mut starts = vec![0];
                let mut end = 0;
                for size in sizes {
                    end += size;
                    starts.push(end);
                }
                assert_shape(end as usize, end as usize);
                Self::Softmax {
                    starts: stream.upload(&starts)?,
                    take_log: log,
                }
            }
            RowOp::Normalize {
                block,
                rms,
                floor,
                append_log,
            } => {
                let blocks = wiring.taps[0].width / block;
                assert_shape(blocks * block, blocks * (block + usize::from(append_log)));
                Self::Normalize {
                    block_dim: block,
                    blocks,
                    append_log,
                    target_rms: rms,
                    min_mean_square: floor,
                }
            }
            RowOp::SumToOne => {
                assert_shape(wiring.dim, wiring.dim);
                Self::SumToOne
            }
        })
    }
}

/// One past a group's last column.
fn group_end(group: &Group) -> usize {
    match group.count as usize {
        0 => 0,
        count => group.start as usize + (count - 1) * group.step as usize + 1,
    }
}

fn group_entry(group: &Group) -> args::Group {
    args::Group {
        start: group.start,
        count: group.count,
        step: group.step,
    }
}
