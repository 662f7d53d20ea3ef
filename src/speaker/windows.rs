//! The overlapping *windows* of a segment, and the turns that follow once each has a speaker.
//!
//! ```text
//! windows    [--- 1 ---]
//!                 [--- 1 ---]
//!                      [--- 2 ---]
//! turns      [----- 1 ----|-- 2 -]        a turn ends in the middle of an overlap
//! ```

use std::ops::Range;

use super::speech::to_milliseconds;
use crate::transcript::Turn;

/// A last window that would be shorter starts earlier, to be a whole one.
const SHORTEST_REST_SECONDS: f64 = 0.5;
/// Times that differ by less differ only by rounding.
const SAME_TIME_SECONDS: f64 = 1e-6;

/// The times of a segment's windows, counted from its start.
///
/// The sums are those of Kaldi's `get_uniform_subsegments.py`, in their order, since rounding
/// decides whether a segment of 2.25 s gets two windows or three.
pub fn windows_of(segment: &Range<f64>, length: f64, period: f64) -> Vec<Range<f64>> {
    let mut windows = Vec::new();
    let mut start = segment.start;
    let mut rest = segment.end - segment.start;
    while rest > length {
        windows.push(start..start + length);
        start += period;
        rest -= period;
    }
    if rest >= 0.0 {
        if rest < SHORTEST_REST_SECONDS {
            start = (segment.end - length).max(segment.start);
        }
        windows.push(start..(start + length).min(segment.end));
    }
    let relative = |time: f64| to_milliseconds(time - segment.start);
    let windows = windows.into_iter();
    windows
        .map(|window| relative(window.start)..relative(window.end))
        .collect()
}

/// The frames of a window, among the `frames` of its segment. There may be none.
pub fn frames_of(window: &Range<f64>, frame_seconds: f64, frames: usize) -> Range<usize> {
    let nearest = |time: f64| ((time / frame_seconds + 0.5) as usize).min(frames);
    nearest(window.start)..nearest(window.end)
}

/// Turns that do not overlap, in order, from one for each window.
pub fn flatten(mut windows: Vec<Turn>) -> Vec<Turn> {
    windows.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut turns: Vec<Turn> = Vec::new();
    for mut window in windows {
        if let Some(last) = turns.last_mut() {
            if window.end <= last.end - SAME_TIME_SECONDS {
                // It lies within the turn, so it is of a segment that overlaps another.
                continue;
            }
            if window.speaker == last.speaker && window.start < last.end + SAME_TIME_SECONDS {
                last.end = window.end;
                continue;
            }
            if window.start < last.end {
                last.end = window.start.midpoint(last.end).max(last.start);
                window.start = last.end;
            }
        }
        turns.push(window);
    }
    turns.retain(|turn| turn.end > turn.start);
    turns
}
