//! The drawings of a page, as SVG. They hold numbers only, and no text from a file.

use std::collections::BTreeSet;

use super::layers::Layer;
use super::values::{Tally, Tensor};
use crate::matrix::Matrix;

/// The height of a row in the table of layers, which the graph stands beside.
pub const ROW: usize = 30;

/// Each layer is a dot beside its row. What skips layers arcs to the left, and what goes back to the right.
pub fn graph(layers: &[Layer]) -> String {
    let (x, y) = (76, |place: usize| place * ROW + ROW / 2);
    let mut svg = format!(
        "<svg class=graph width=124 height={} role=img aria-label=graph>",
        layers.len() * ROW
    );
    for (place, layer) in layers.iter().enumerate() {
        for &source in layer.sources.iter().collect::<BTreeSet<_>>() {
            let (from, to, bulge) = (
                y(source),
                y(place),
                (22.0 * (source.abs_diff(place) as f32 + 1.0).ln()) as i32,
            );
            let (class, side, loop_height) = match place.checked_sub(source) {
                Some(0) => ("back", x + 28, 18),
                Some(1) => ("next", x, 0),
                Some(_) => ("skip", x - bulge.min(96), 0),
                None => ("back", x + bulge.min(60), 0),
            };
            let (leaves, arrives) = (from as i64 + loop_height, to as i64 - loop_height);
            svg += &format!(
                "<path class={class} d='M{x} {from}C{side} {leaves} {side} {arrives} {x} {to}'/>"
            );
        }
    }
    for (place, layer) in layers.iter().enumerate() {
        let (class, radius) = if layer.parameters > 0 {
            ("weighted", 5)
        } else {
            ("plain", 3)
        };
        svg += &format!(
            "<circle class={class} cx={x} cy={} r='{radius}'/>",
            y(place)
        );
    }
    svg + "</svg>"
}

pub fn histogram(tensor: &Tensor) -> String {
    const HEIGHT: usize = 22;
    let tallest = tensor.histogram.iter().copied().fold(1, usize::max);
    let steps: String = tensor
        .histogram
        .iter()
        .map(|count| format!("V{}h2", HEIGHT - (count * HEIGHT).div_ceil(tallest)))
        .collect();
    format!(
        "<svg width={} height={HEIGHT}><path d='M0 {HEIGHT}{steps}V{HEIGHT}'/></svg>",
        2 * Tensor::BINS
    )
}

pub struct HeatMap {
    pub title: String,
    pub shape: [usize; 2],
    pub tally: Tally,
    /// At most as many values as can be seen, evenly picked.
    sample: Matrix,
}

impl HeatMap {
    const SHADES: usize = 24;

    /// `values` has at least one row.
    pub fn new(title: String, values: &Matrix) -> Self {
        let shape @ [rows, cols] = [values.rows(), values.cols()];
        let (across, up) = (rows.min(400), cols.min(80));
        let sample = Matrix::from_fn(across, up, |row, col| {
            values[(row * rows / across, col * cols / up)]
        });
        Self {
            title,
            shape,
            tally: Tally::EMPTY.with(values.as_slice()),
            sample,
        }
    }

    /// Rows run to the right and columns upwards, as in a spectrogram. What is not finite is red.
    pub fn svg(&self) -> String {
        let (across, up, mut paths) = (
            self.sample.rows(),
            self.sample.cols(),
            vec![String::new(); Self::SHADES + 1],
        );
        // A few extreme values, such as an energy, would leave all others one shade.
        let mut sorted: Vec<f32> = self
            .sample
            .as_slice()
            .iter()
            .copied()
            .filter(|value| value.is_finite())
            .collect();
        sorted.sort_by(f32::total_cmp);
        let scale = Tally::EMPTY.with(&sorted[sorted.len() / 50..sorted.len() - sorted.len() / 50]);
        let shade = |value: f32| {
            if value.is_finite() {
                scale.bin(value, Self::SHADES)
            } else {
                Self::SHADES
            }
        };
        for col in 0..up {
            let (shades, mut x) = (
                Vec::from_iter((0..across).map(|row| shade(self.sample[(row, col)]))),
                0,
            );
            for run in shades.chunk_by(usize::eq) {
                paths[run[0]] += &format!("M{x} {}h{}", up - col, run.len());
                x += run.len();
            }
        }
        let size = format!(
            "width={} height={}",
            (across * 16).min(960),
            (up * 16).min(160)
        );
        let mut svg = format!(
            "<svg class=heat {size} viewBox='0 0.5 {across} {up}' preserveAspectRatio=none>"
        );
        for (shade, path) in paths
            .iter()
            .enumerate()
            .filter(|(_, path)| !path.is_empty())
        {
            let colour = match shade {
                Self::SHADES => "red".to_owned(),
                _ => format!("oklch({}% 0.14 {})", 25 + shade * 3, 300 - shade * 8),
            };
            svg += &format!("<path stroke='{colour}' d='{path}'/>");
        }
        svg + "</svg>"
    }
}
