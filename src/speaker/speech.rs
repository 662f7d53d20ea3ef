//! From the voiced frames of a recording to its *segments* of speech, which are those of Kaldi's
//! `vad_to_segments.sh`.
//!
//! ```text
//! voiced     ....########..######........########....
//! padded     ...#########|########......##########...     until a fifth of the frames are pauses
//! joined     ...##################......##########...     where they touch, shortest pause first
//! ```

use std::ops::Range;

/// The share of pauses that padding brings the segments to.
const PAUSE_SHARE: f64 = 0.2;
/// Segments are not joined into a longer one.
const LONGEST_JOINED_SECONDS: f64 = 15.0;
/// A longer one is cut into equal pieces.
const LONGEST_SECONDS: f64 = 30.0;
/// A shorter one is dropped.
const SHORTEST_SECONDS: f64 = 0.25;

/// The frames of each segment. `marks` is 0 for each frame that is not voiced.
pub fn segments(marks: &[f32], frame_seconds: f64) -> Vec<Range<usize>> {
    let runs = voiced_runs(marks);
    let joined = join(&runs, &pad(&runs, marks.len()), frame_seconds);
    let longest = ((LONGEST_SECONDS / frame_seconds) as usize).max(1);
    let mut segments: Vec<_> = joined
        .into_iter()
        .flat_map(|segment| cut(segment, longest))
        .collect();
    segments.retain(|frames| {
        let times = times_of(frames, frame_seconds);
        times.end - times.start >= SHORTEST_SECONDS
    });
    segments
}

/// The seconds of some frames, as they would be read from a `segments` file.
pub fn times_of(frames: &Range<usize>, frame_seconds: f64) -> Range<f64> {
    let time = |frame: usize| to_milliseconds(frame as f64 * frame_seconds);
    time(frames.start)..time(frames.end)
}

/// Rounds seconds as Kaldi's scripts do when they print them.
pub fn to_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

fn voiced_runs(marks: &[f32]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in marks.chunk_by(|a, b| a == b) {
        if run[0] != 0.0 {
            runs.push(start..start + run.len());
        }
        start += run.len();
    }
    runs
}

/// The start or the end of the run with this index.
#[derive(Clone, Copy)]
enum Edge {
    Start(usize),
    End(usize),
}

/// Moves each edge outwards by a frame, in turn, until there are enough pauses or no room is left.
fn pad(runs: &[Range<usize>], frames: usize) -> Vec<Range<usize>> {
    let voiced: usize = runs.iter().map(Range::len).sum();
    let mut wanted = (voiced as f64 / (1.0 - PAUSE_SHARE)) as usize - voiced;
    let mut padded = runs.to_vec();
    let mut free_edges: Vec<Edge> = (0..runs.len())
        .flat_map(|run| [Edge::Start(run), Edge::End(run)])
        .collect();
    while !free_edges.is_empty() {
        free_edges.retain(|&edge| {
            let has_moved = wanted > 0 && move_outwards(&mut padded, edge, frames);
            wanted -= usize::from(has_moved);
            has_moved
        });
    }
    padded
}

/// Says whether there was room.
fn move_outwards(runs: &mut [Range<usize>], edge: Edge, frames: usize) -> bool {
    match edge {
        Edge::Start(run) => {
            let limit = runs[..run].last().map_or(0, |before| before.end);
            let has_room = runs[run].start > limit;
            runs[run].start -= usize::from(has_room);
            has_room
        }
        Edge::End(run) => {
            let limit = runs.get(run + 1).map_or(frames, |after| after.start);
            let has_room = runs[run].end < limit;
            runs[run].end += usize::from(has_room);
            has_room
        }
    }
}

fn join(runs: &[Range<usize>], padded: &[Range<usize>], frame_seconds: f64) -> Vec<Range<usize>> {
    // A seam has the index of the run after it.
    let touches = |&seam: &usize| padded[seam - 1].end == padded[seam].start;
    let mut seams: Vec<usize> = (1..runs.len()).filter(touches).collect();
    seams.sort_by_key(|&seam| runs[seam].start - runs[seam - 1].end);

    // For the first run of a segment this is its last, and the reverse.
    let mut other_end: Vec<usize> = (0..runs.len()).collect();
    for seam in seams {
        let first = other_end[seam - 1];
        let last = other_end[seam];
        let frames = padded[last].end - padded[first].start;
        if frames as f64 * frame_seconds <= LONGEST_JOINED_SECONDS {
            other_end[first] = last;
            other_end[last] = first;
        }
    }

    let mut joined = Vec::new();
    let mut first = 0;
    while let Some(&last) = other_end.get(first) {
        joined.push(padded[first].start..padded[last].end);
        first = last + 1;
    }
    joined
}

/// The last piece takes the frames that are left over.
fn cut(segment: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    let pieces = segment.len().div_ceil(longest);
    let len = segment.len() / pieces;
    (0..pieces).map(move |piece| {
        let start = segment.start + piece * len;
        let is_last = piece + 1 == pieces;
        start..if is_last { segment.end } else { start + len }
    })
}
