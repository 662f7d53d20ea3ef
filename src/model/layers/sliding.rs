//! Pooling and convolution: windows that slide over the columns of one row.
//!
//! A row stands for a small array, flattened with its last axis changing fastest. A window has a [`Slide`] on each axis.
//!
//! ```text
//! Slide { len: 5, size: 3, step: 2 }, with 2 channels a and b
//!
//! input columns    0a 0b 1a 1b 2a 2b 3a 3b 4a 4b
//! position 0       -----------------
//! position 1                   -----------------
//! ```
//!
//! Pooling gives one output for each position and channel. A convolution gives one for each position and filter.

use super::quotient;
use crate::error::{Result, ensure};
use crate::graph::{Builder, ColumnGroup, Expr, Term, Weights};
use crate::ops::{Reduction, Unary};

/// Kaldi starts each maximum from this value, so max-pooling gives nothing lower.
pub const LEAST_MAXIMUM: f32 = -1e20;

/// A window that slides along one axis, without padding.
#[derive(Clone, Copy)]
pub struct Slide {
    /// The length of the axis.
    pub len: usize,
    /// The length of the window.
    pub size: usize,
    /// The distance from one position of the window to the next.
    pub step: usize,
}

impl Slide {
    /// Fails unless the window fits the axis and the step is positive. The three sizes come as one
    /// array, so that a caller can pass the result of `Component::sizes`.
    pub fn new([len, size, step]: [usize; 3]) -> Result<Self> {
        ensure!(
            (1..=len).contains(&size) && step > 0,
            "a window of {size} does not fit an axis of {len}"
        );
        Ok(Self { len, size, step })
    }

    /// The number of places where the window stops.
    pub fn positions(self) -> usize {
        1 + (self.len - self.size) / self.step
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    Max,
    Average,
}

/// Pools each channel over a window on several axes. The input is flattened from `axes` in order, and then `channels`.
///
/// A maximum or a sum over several axes can be taken one axis at a time. So this adds one reduction
/// for each axis, from the last to the first.
pub fn pool(
    graph: &mut Builder,
    input: Expr,
    axes: &[Slide],
    channels: usize,
    pooling: Pooling,
) -> Result<Expr> {
    let reduction = match pooling {
        Pooling::Max => Reduction::Max,
        Pooling::Average => Reduction::Sum,
    };
    let mut pooled = input;
    // How many columns apart two neighbours on the current axis are. The later axes have been
    // pooled already, so this is `channels` times the number of positions of each of them.
    let mut stride = channels;
    for axis in axes.iter().rev() {
        // A line is one run along the current axis. There is one for each combination of the earlier axes.
        let lines = quotient(pooled.dim(), axis.len * stride)?;
        let positions = axis.positions();
        pooled = graph.reduce(pooled, reduction, lines * positions * stride, |column| {
            let line = column / stride / positions;
            let position = column / stride % positions;
            let start = (line * axis.len + position * axis.step) * stride + column % stride;
            ColumnGroup {
                start,
                count: axis.size,
                step: stride,
            }
        })?;
        stride *= positions;
    }
    let area: usize = axes.iter().map(|axis| axis.size).product();
    let last_stage = match pooling {
        Pooling::Max => Unary::floor(LEAST_MAXIMUM),
        Pooling::Average => Unary::Times(1.0 / area as f32),
    };
    graph.map(pooled, &[last_stage])
}

/// Slides filters along frequency. The input row is several frames side by side (*spliced*), each
/// `axis.len` columns wide, and a filter covers the same frequencies in all of them.
///
/// A row of `filters` is one filter, with `axis.size` weights for each frame.
pub fn convolve_1d(
    graph: &mut Builder,
    input: Expr,
    axis: Slide,
    filters: Weights,
    bias: Weights,
) -> Result<Expr> {
    let frames = quotient(input.dim(), axis.len)?;
    ensure!(
        filters.cols() == frames * axis.size,
        "the filters have {} columns, not {frames} x {}",
        filters.cols(),
        axis.size
    );
    graph.convolve(input, filters, bias, axis.positions(), |position| {
        // A `Term` multiplies the `width` input columns from `column` on by the filter's weights
        // from `depth` on.
        (0..frames).map(move |frame| Term {
            column: frame * axis.len + position * axis.step,
            width: axis.size,
            depth: frame * axis.size,
        })
    })
}

/// Slides filters over two axes, x and y. Each filter reads all channels.
///
/// A filter is flattened from (x, y, channel). So is the input if `channels_last`, and else from (x, channel, y).
pub fn convolve_2d(
    graph: &mut Builder,
    mut input: Expr,
    [x_axis, y_axis]: [Slide; 2],
    channels_last: bool,
    filters: Weights,
    bias: Weights,
) -> Result<Expr> {
    let dim = input.dim();
    let channels = quotient(dim, x_axis.len * y_axis.len)?;
    // With the channels last, what a window covers at one x is a single run of this many columns.
    let width = y_axis.size * channels;
    ensure!(
        filters.cols() == x_axis.size * width,
        "the filters have {} columns, not {} x {width}",
        filters.cols(),
        x_axis.size
    );
    if !channels_last {
        input = graph.gather(input, dim, |column| {
            let x = column / channels / y_axis.len;
            let y = column / channels % y_axis.len;
            let channel = column % channels;
            (x * channels + channel) * y_axis.len + y
        })?;
    }
    let positions = x_axis.positions() * y_axis.positions();
    graph.convolve(input, filters, bias, positions, |position| {
        let first_x = position / y_axis.positions() * x_axis.step;
        let first_y = position % y_axis.positions() * y_axis.step;
        (0..x_axis.size).map(move |filter_x| Term {
            column: ((first_x + filter_x) * y_axis.len + first_y) * channels,
            width,
            depth: filter_x * width,
        })
    })
}

/// Applies the same weights to each of `count` equal parts of the input: a convolution whose windows do not overlap.
pub fn repeat_filters(
    graph: &mut Builder,
    input: Expr,
    filters: Weights,
    bias: Weights,
    count: usize,
) -> Result<Expr> {
    let width = filters.cols();
    graph.convolve(input, filters, bias, count, |part| {
        [Term {
            column: part * width,
            width,
            depth: 0,
        }]
    })
}
