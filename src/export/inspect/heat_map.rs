//! Draws a matrix as a heat map in SVG. As in a spectrogram, its rows run to the right and its
//! columns upwards.

use super::values::Statistics;
use crate::matrix::Matrix;

// A larger matrix is sampled down to this size. Finer detail could not be seen.
const MAX_ROWS: usize = 400;
const MAX_COLS: usize = 80;

// In pixels. A cell has the full size unless the picture would then be too large.
const CELL_SIZE: usize = 16;
const MAX_WIDTH: usize = 960;
const MAX_HEIGHT: usize = 160;

/// Finite values get the shades from 0, which is dark, to `SHADES - 1`, which is bright.
const SHADES: usize = 24;
/// One further shade marks NaN and infinity.
const NOT_FINITE_SHADE: usize = SHADES;

/// The scale of shades leaves out one in this many values at each end. A few extreme values, such
/// as the energies among cepstra, would otherwise leave a single shade for all the others.
const VALUES_PER_OUTLIER: usize = 50;

pub struct HeatMap {
    pub title: String,
    // These three describe the whole matrix.
    pub rows: usize,
    pub cols: usize,
    pub statistics: Statistics,
    /// The evenly spaced rows and columns that are drawn.
    sample: Matrix,
}

impl HeatMap {
    pub fn new(title: String, matrix: &Matrix) -> Self {
        let rows = matrix.rows();
        let cols = matrix.cols();
        let sample_rows = rows.min(MAX_ROWS);
        let sample_cols = cols.min(MAX_COLS);
        let sample = Matrix::from_fn(sample_rows, sample_cols, |row, col| {
            matrix[(row * rows / sample_rows, col * cols / sample_cols)]
        });
        Self {
            title,
            rows,
            cols,
            statistics: Statistics::of(matrix.as_slice()),
            sample,
        }
    }

    pub fn svg(&self) -> String {
        let rows = self.sample.rows();
        let cols = self.sample.cols();
        let width = (rows * CELL_SIZE).min(MAX_WIDTH);
        let height = (cols * CELL_SIZE).min(MAX_HEIGHT);
        // Inside the picture, a cell is one unit wide and high. The cells are drawn as lines one
        // unit thick, at the heights from 1 to `cols`, so the view begins at 0.5.
        let mut svg = format!(
            "<svg class=heat width={width} height={height} viewBox='0 0.5 {rows} {cols}' \
             preserveAspectRatio=none>"
        );
        for (shade, path) in self.path_of_each_shade().iter().enumerate() {
            if !path.is_empty() {
                svg += &format!("<path stroke='{}' d='{path}'/>", colour(shade));
            }
        }
        svg + "</svg>"
    }

    /// For each shade, an SVG path through all its cells. Neighbouring cells of one shade make one
    /// horizontal line, which keeps the page small.
    fn path_of_each_shade(&self) -> Vec<String> {
        let scale = self.range_without_outliers();
        let shade_of = |value: f32| {
            if value.is_finite() {
                scale.bin(value, SHADES)
            } else {
                NOT_FINITE_SHADE
            }
        };
        let mut paths = vec![String::new(); NOT_FINITE_SHADE + 1];
        for col in 0..self.sample.cols() {
            let shades: Vec<usize> = (0..self.sample.rows())
                .map(|row| shade_of(self.sample[(row, col)]))
                .collect();
            let y = self.sample.cols() - col;
            let mut x = 0;
            for run in shades.chunk_by(usize::eq) {
                paths[run[0]] += &format!("M{x} {y}h{}", run.len());
                x += run.len();
            }
        }
        paths
    }

    fn range_without_outliers(&self) -> Statistics {
        let mut sorted = self.sample.as_slice().to_vec();
        sorted.retain(|value| value.is_finite());
        sorted.sort_by(f32::total_cmp);
        let outliers = sorted.len() / VALUES_PER_OUTLIER;
        Statistics::of(&sorted[outliers..sorted.len() - outliers])
    }
}

/// The CSS colour of a shade. They run from dark violet to bright yellow.
fn colour(shade: usize) -> String {
    if shade == NOT_FINITE_SHADE {
        return "red".into();
    }
    let lightness = 25 + shade * 3;
    let hue = 300 - shade * 8;
    format!("oklch({lightness}% 0.14 {hue})")
}
