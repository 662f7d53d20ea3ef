//! The ranges that may follow a name to select part of a matrix or a vector. Both ends are included.
//!
//! ```text
//! [0:9]       rows 0 to 9
//! [0:9,3:5]   rows 0 to 9, columns 3 to 5
//! [:,3:5]     all rows, columns 3 to 5
//! ```

use std::ops::Range;

use crate::error::{Result, bail, ensure};
use crate::log::warning;

/// The range that selects everything along an axis.
const ALL: &str = ":";
/// How many rows a range may reach past the end. Ranges of rows come from the times of segments,
/// which are rounded and do not allow for the frames lost at the edges. Kaldi allows the same.
const MAX_OVERSHOOT: usize = 3;

/// The ranges of a matrix's two axes, still as text.
pub struct AxisRanges<'a> {
    pub rows: &'a str,
    pub cols: &'a str,
}

/// Splits the text between the brackets. Without a comma it selects all columns.
pub fn split_axes(range: &str) -> AxisRanges<'_> {
    let (rows, cols) = range.split_once(',').unwrap_or((range, ALL));
    AxisRanges { rows, cols }
}

/// The indexes that `text` selects along an axis of size `len`.
///
/// With `may_overshoot`, which is for rows, a range that ends just past `len` is clipped with a
/// warning. Any other range that does not fit is an error.
pub fn parse_range(text: &str, len: usize, may_overshoot: bool) -> Result<Range<usize>> {
    if text.trim() == ALL {
        return Ok(0..len);
    }
    let (first, last) = text.split_once(':').unwrap_or_default();
    let (Ok(first), Ok(last)) = (first.trim().parse::<usize>(), last.trim().parse::<usize>())
    else {
        bail!("expected a range such as 0:9, found \"{text}\"");
    };
    let allowed_end = if may_overshoot {
        len + MAX_OVERSHOOT
    } else {
        len
    };
    ensure!(
        first <= last && first < len && last < allowed_end,
        "the range {text} does not fit a size of {len}"
    );
    if last >= len {
        warning!("The range {text} runs past a size of {len}, and is clipped");
    }
    Ok(first..len.min(last + 1))
}
