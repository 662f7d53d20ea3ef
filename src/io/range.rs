//! The ranges that may follow a name: `[0:9]`, `[0:9,3:5]`, `[:,3:5]`. Both ends are included.

use std::ops::Range;

use crate::error::{Result, ensure, error};
use crate::log::warning;

pub fn split_axes(range: &str) -> (&str, &str) {
    range.split_once(',').unwrap_or((range, ":"))
}

/// Rows may overshoot a little, because segment times are rounded; columns may not.
pub fn parse_range(text: &str, len: usize, may_overshoot: bool) -> Result<Range<usize>> {
    if text.trim() == ":" {
        return Ok(0..len);
    }
    let parse = |end: &str| end.trim().parse::<usize>().ok();
    let ends = text
        .split_once(':')
        .and_then(|(first, last)| parse(first).zip(parse(last)));
    let (first, last) =
        ends.ok_or_else(|| error!("expected a range such as 0:9, found \"{text}\""))?;
    let slack = if may_overshoot { 3 } else { 0 };
    ensure!(
        first <= last && first < len && last < len + slack,
        "the range {text} does not fit a size of {len}"
    );
    if last >= len {
        warning!("The range {text} runs past a size of {len}, and is clipped");
    }
    Ok(first..len.min(last + 1))
}
