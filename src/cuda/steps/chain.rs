//! Joins the element-by-element steps of a recurrence, such as those of an LSTM's cell, into one call.
//!
//! Threads of one launch cannot wait for each other. So steps can be *chained* only if no thread reads
//! what another writes. A thread takes one row, and in each step the columns `c`, `c + period`, and so
//! on. That works if each step reads, of the earlier ones, only its own row, shifted by a multiple of
//! the period. For a cell of 1024 the period is 1024:
//!
//! ```text
//! step           columns   thread c writes        and reads
//! all gates      4096      c, c + 1024, ...       only what lies outside the chain
//! forget gate    1024      c                      c + 1024 of all gates
//! cell           1024      c                      c of the forget gate, c + 2048 of all gates
//! ```

use std::ops::Range;
use std::ptr;

use num_integer::gcd;

use super::operation::Operation;
use super::{Launch, args};
use crate::tuning;

pub struct Chain {
    /// There is at least one.
    pub copies: Vec<args::CopyStepArgs>,
    pub period: usize,
}

impl Chain {
    /// As many steps from the start of `launches` as can be chained. The first must be a copy.
    pub fn longest(launches: &[Launch]) -> Self {
        let first = &launches[0];
        let mut copies = Vec::from_iter(copy_args(first));
        let mut widest = first.kernel.dim;
        // It divides every shift so far, and is 0 until there is one.
        let mut common_shift = 0;
        for next in &launches[1..launches.len().min(tuning::gpu::MAX_CHAINED_COPIES)] {
            let is_alike = next.cycle.is_some()
                && next.cycle == first.cycle
                && next.out.layout.rows == first.out.layout.rows;
            let Some(args) = copy_args(next).filter(|_| is_alike) else {
                break;
            };
            let mut members = launches[..copies.len()].iter();
            let join = |shift, member| Some(gcd(shift, shift_between(member, next)?));
            let Some(shift) = members.try_fold(common_shift, join) else {
                break;
            };
            let width = widest.max(next.kernel.dim);
            if shift > 0 && width > shift * tuning::gpu::MAX_CHAINED_COLUMNS_PER_THREAD {
                break;
            }
            copies.push(args);
            widest = width;
            common_shift = shift;
        }
        let period = if common_shift > 0 {
            common_shift
        } else {
            widest
        };
        Self { copies, period }
    }
}

/// `None` if the step is no copy.
fn copy_args(launch: &Launch) -> Option<args::CopyStepArgs> {
    let Operation::Copy {
        first_taps,
        input_taps,
    } = &launch.kernel.operation
    else {
        return None;
    };
    Some(args::CopyStepArgs {
        step: launch.common_args(),
        first_taps: first_taps.address(0),
        input_taps: *input_taps as u64,
    })
}

/// The greatest common divisor of the shifts, in columns, at which `later` reads `earlier`. It is 0
/// if there is no shift. `None` if the two depend on each other in any other way.
fn shift_between(earlier: &Launch, later: &Launch) -> Option<usize> {
    let overwritten = written_by(later);
    if overlap(&overwritten, &written_by(earlier)) {
        return None;
    }
    for tap in 0..earlier.kernel.taps.len() {
        let mut spoiled_rows = rows_reading(earlier, tap, overwritten.clone());
        if spoiled_rows.next().is_some() {
            return None;
        }
    }

    let Operation::Copy { input_taps, .. } = later.kernel.operation else {
        return None;
    };
    let mut common_shift = 0;
    for (index, tap) in later.kernel.taps.iter().enumerate() {
        // An operand's columns meet the step's from the first on.
        let target = if index < input_taps { tap.target } else { 0 };
        let offsets = later.offsets_of(index);
        let mut rows = rows_reading(later, index, written_by(earlier)).peekable();
        if rows.peek().is_some() {
            common_shift = gcd(common_shift, tap.column.abs_diff(target));
        }
        if rows.any(|row| offsets[row] as usize != earlier.out.layout.at(row, 0)) {
            return None;
        }
    }
    Some(common_shift)
}

/// The part of working memory that a step writes. The output has a buffer of its own.
fn written_by(launch: &Launch) -> Range<usize> {
    if ptr::eq(launch.out.buffer, launch.memory) {
        launch.out.layout.start..launch.out.layout.end()
    } else {
        0..0
    }
}

/// The rows of a step for which a tap reads anything in `memory`.
fn rows_reading(launch: &Launch, tap: usize, memory: Range<usize>) -> impl Iterator<Item = usize> {
    let offsets = launch.offsets_of(tap);
    let tap = launch.kernel.taps[tap];
    (0..offsets.len()).filter(move |&row| {
        let start = offsets[row] as usize + tap.column;
        overlap(&(start..start + tap.width), &memory)
    })
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}
