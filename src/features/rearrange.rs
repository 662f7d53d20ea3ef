//! Joins, selects and repeats the frames and columns of features. No value changes.

use std::str::FromStr;

use crate::cpu::memory;
use crate::error::{Error, Result, ensure, error, excerpt};
use crate::limits;
use crate::matrix::Matrix;

/// The matrix whose rows `fill` writes, given each one's index. A few numbers on a command line can
/// ask for any size, so that is checked.
fn from_frames(
    frames: usize,
    dim: usize,
    mut fill: impl FnMut(usize, &mut [f32]),
) -> Result<Matrix> {
    ensure!(
        frames.saturating_mul(dim) <= limits::REARRANGED_VALUES,
        "{frames} frames of dimension {dim} are more values than the limit of {}",
        limits::REARRANGED_VALUES
    );
    if frames == 0 {
        return Ok(Matrix::default());
    }
    let mut matrix = Matrix::new(frames, dim, memory::zeroed(frames * dim)?)?;
    for (index, frame) in matrix.each_row_mut().enumerate() {
        fill(index, frame);
    }
    Ok(matrix)
}

/// This many frames, each a copy of the one that `source_of` its index names.
fn gather(features: &Matrix, frames: usize, source_of: impl Fn(usize) -> usize) -> Result<Matrix> {
    from_frames(frames, features.cols(), |index, frame| {
        frame.copy_from_slice(features.row(source_of(index)));
    })
}

/// The parts side by side, cut to the shortest.
///
/// Fails if one has no frames, or if their lengths differ by more than `tolerance`.
pub fn paste(parts: &[Matrix], tolerance: usize) -> Result<Matrix> {
    let shortest = parts.iter().map(Matrix::rows).min().unwrap_or(0);
    let longest = parts.iter().map(Matrix::rows).max().unwrap_or(0);
    ensure!(shortest > 0, "one of its parts has no frames");
    ensure!(
        longest - shortest <= tolerance,
        "its parts have from {shortest} to {longest} frames, and may differ by only {tolerance}"
    );
    let dim = parts.iter().map(Matrix::cols).sum();
    from_frames(shortest, dim, |index, frame| {
        let mut column = 0;
        for part in parts {
            frame[column..][..part.cols()].copy_from_slice(part.row(index));
            column += part.cols();
        }
    })
}

/// The features with `vector` at the end of each frame.
pub fn append_vector(features: &Matrix, vector: &[f32]) -> Result<Matrix> {
    let dim = features.cols() + vector.len();
    from_frames(features.rows(), dim, |index, frame| {
        let (own, appended) = frame.split_at_mut(features.cols());
        own.copy_from_slice(features.row(index));
        appended.copy_from_slice(vector);
    })
}

/// The frames of `first`, and then those of `second`. Fails if their dimensions differ.
pub fn concatenate(first: Matrix, second: &Matrix) -> Result<Matrix> {
    let dim = first.cols();
    ensure!(
        second.cols() == dim,
        "its dimension is {}, but that of the features before it is {dim}",
        second.cols()
    );
    let frames = first.rows() + second.rows();
    let mut values = first.into_vec();
    values.extend(second.as_slice());
    Matrix::new(frames, dim, values)
}

/// The frame `first`, and every `step`th after it.
pub fn subsample(features: &Matrix, first: usize, step: usize) -> Result<Matrix> {
    let frames = features.rows().saturating_sub(first).div_ceil(step);
    gather(features, frames, |index| first + index * step)
}

/// Each frame, `times` in a row.
pub fn repeat(features: &Matrix, times: usize) -> Result<Matrix> {
    let frames = features.rows().saturating_mul(times);
    gather(features, frames, |index| index / times)
}

/// Each frame moved `delay` frames later. The first or the last frame fills the gap.
pub fn shift(features: &Matrix, delay: i32) -> Result<Matrix> {
    let frames = features.rows();
    gather(features, frames, |index| {
        let source = i64::saturating_sub(index as i64, delay.into());
        source.clamp(0, frames as i64 - 1) as usize
    })
}

/// A list of columns, such as `0,24-22,3-12`. A range includes both ends, and may fall.
pub struct Columns(Vec<ColumnRange>);

struct ColumnRange {
    first: usize,
    last: usize,
}

impl ColumnRange {
    fn len(&self) -> usize {
        self.first.abs_diff(self.last) + 1
    }

    fn highest(&self) -> usize {
        self.first.max(self.last)
    }
}

impl FromStr for Columns {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |number: &str| {
            number.trim().parse::<usize>().map_err(|_| {
                error!(
                    "expected columns and ranges such as 0,24-22,3-12, found \"{}\"",
                    excerpt(text.as_bytes())
                )
            })
        };
        let mut ranges = Vec::new();
        // Scripts that build the list leave a comma at its end.
        for range in text.strip_suffix(',').unwrap_or(text).split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            ranges.push(ColumnRange {
                first: parse(first)?,
                last: parse(last)?,
            });
        }
        Ok(Self(ranges))
    }
}

impl Columns {
    /// These columns of `features`. Fails if it has frames, but not all of the columns.
    pub fn of(&self, features: &Matrix) -> Result<Matrix> {
        if features.rows() == 0 {
            return Ok(Matrix::default());
        }
        for range in &self.0 {
            ensure!(
                range.highest() < features.cols(),
                "there is no column {} among its {}, which count from 0",
                range.highest(),
                features.cols()
            );
        }
        let dim = self.0.iter().map(ColumnRange::len).sum();
        from_frames(features.rows(), dim, |index, frame| {
            let mut column = 0;
            for range in &self.0 {
                let source = &features.row(index)[range.first.min(range.last)..=range.highest()];
                let target = &mut frame[column..][..range.len()];
                target.copy_from_slice(source);
                if range.first > range.last {
                    target.reverse();
                }
                column += range.len();
            }
        })
    }
}
