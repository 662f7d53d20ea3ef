//! Draws a network's graph and a tensor's histogram, as SVG. All lengths are in pixels.
//!
//! The drawings hold only numbers, and no text from the file, so they need no escaping.

use std::collections::BTreeSet;

use super::layers::Layer;

/// The height of a row in the table of layers. The graph stands beside the table, and lines up.
pub const ROW_HEIGHT: usize = 30;

const GRAPH_WIDTH: i64 = 124;
/// How far the column of dots is from the left edge.
const DOT_X: i64 = 76;

// An edge is a Bézier curve, and its *bend* is how far its control points lie to the side. The
// curve itself goes three quarters as far, so these limits keep it inside the drawing.
const MAX_LEFT_BEND: i64 = 96;
const MAX_RIGHT_BEND: i64 = 60;
/// The bend grows with the log of the rows that an edge spans, so that nested edges stay apart.
const BEND_PER_LOG_ROWS: f32 = 22.0;

// The control points of an edge from a layer to itself lie this far to the right, and this far
// below and above its dot.
const LOOP_BEND: i64 = 28;
const LOOP_SPREAD: i64 = 18;

const HISTOGRAM_HEIGHT: usize = 22;
const BAR_WIDTH: usize = 2;

/// A dot for each layer, beside its row of the table, and an edge from each layer that it reads.
pub fn graph(layers: &[Layer]) -> String {
    let height = layers.len() * ROW_HEIGHT;
    let mut svg =
        format!("<svg class=graph width={GRAPH_WIDTH} height={height} role=img aria-label=graph>");
    for (reader, layer) in layers.iter().enumerate() {
        // A layer may read another at several offsets, and still gets one edge.
        let sources: BTreeSet<usize> = layer.sources.iter().copied().collect();
        for source in sources {
            svg += &edge(source, reader);
        }
    }
    // The dots come last, to cover the ends of the edges.
    for (index, layer) in layers.iter().enumerate() {
        svg += &dot(index, layer);
    }
    svg + "</svg>"
}

/// The height of the middle of a row.
fn dot_y(row: usize) -> i64 {
    (row * ROW_HEIGHT + ROW_HEIGHT / 2) as i64
}

/// A layer with parameters gets a large dot, and any other a small one.
fn dot(row: usize, layer: &Layer) -> String {
    let y = dot_y(row);
    if layer.parameters > 0 {
        format!("<circle class=weighted cx={DOT_X} cy={y} r='5'/>")
    } else {
        format!("<circle class=plain cx={DOT_X} cy={y} r='3'/>")
    }
}

/// The edge from the row `source` to the row `reader`. It is straight if it leads to the next row,
/// bends left if it skips rows, and bends right if it leads back up.
fn edge(source: usize, reader: usize) -> String {
    let from = dot_y(source);
    let to = dot_y(reader);
    // A positive `bend` is to the right. `spread` moves the two control points apart in height.
    let curve = |class: &str, bend: i64, spread: i64| {
        let x = DOT_X + bend;
        let controls = format!("{x} {} {x} {}", from + spread, to - spread);
        format!("<path class={class} d='M{DOT_X} {from}C{controls} {DOT_X} {to}'/>")
    };

    let rows_spanned = source.abs_diff(reader) as f32 + 1.0;
    let bend = (BEND_PER_LOG_ROWS * rows_spanned.ln()) as i64;
    if reader == source {
        curve("back", LOOP_BEND, LOOP_SPREAD)
    } else if reader == source + 1 {
        curve("next", 0, 0)
    } else if reader > source {
        curve("skip", -bend.min(MAX_LEFT_BEND), 0)
    } else {
        curve("back", bend.min(MAX_RIGHT_BEND), 0)
    }
}

/// A bar for each count. Heights are rounded up, so that a single outlier can be seen.
pub fn histogram(counts: &[usize]) -> String {
    let highest_count = counts.iter().copied().fold(1, usize::max);
    // One outline goes along the tops of all bars. In SVG, y grows downwards.
    let mut outline = format!("M0 {HISTOGRAM_HEIGHT}");
    for count in counts {
        let bar_height = (count * HISTOGRAM_HEIGHT).div_ceil(highest_count);
        outline += &format!("V{}h{BAR_WIDTH}", HISTOGRAM_HEIGHT - bar_height);
    }
    outline += &format!("V{HISTOGRAM_HEIGHT}");
    let width = counts.len() * BAR_WIDTH;
    format!("<svg width={width} height={HISTOGRAM_HEIGHT}><path d='{outline}'/></svg>")
}
