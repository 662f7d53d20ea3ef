//! Features made from neighbouring frames: splices and deltas.
//!
//! *Splicing* puts a frame and its neighbours side by side. *Deltas* append estimates of the
//! frame's derivatives in time. Beyond the ends of an utterance, its first and last frames repeat.
//! With one frame to each side, and frames of one value:
//!
//! ```text
//! frame    spliced    with its delta, (next - previous) / 2
//!   1       1 1 3       1  1
//!   3       1 3 9       3  4
//!   9       3 9 9       9  3
//! ```

use crate::cpu::memory;
use crate::error::{Result, ensure, ensure_option};
use crate::io::options::options;
use crate::limits;
use crate::matrix::Matrix;

/// Kaldi refuses an order or a window of this size or more.
const DELTA_BOUND: usize = 1000;

options! {
    /// The options of `splice-feats`.
    #[derive(Clone, Copy, Debug)]
    pub struct SpliceOptions {
        /// Frames before each one.
        pub left_context: u16 = 4 => "FRAMES",
        /// Frames after each one.
        pub right_context: u16 = 4 => "FRAMES",
    }
}

impl SpliceOptions {
    /// How many frames make one spliced frame.
    pub fn frames(self) -> usize {
        usize::from(self.left_context) + 1 + usize::from(self.right_context)
    }

    /// Splices each frame of an utterance.
    pub fn apply(self, features: &Matrix) -> Result<Matrix> {
        let left_context = usize::from(self.left_context);
        let mut spliced = wider_zeros(features, self.frames())?;
        for (frame, row) in spliced.each_row_mut().enumerate() {
            for (place, part) in row.chunks_exact_mut(features.cols()).enumerate() {
                part.copy_from_slice(neighbour(features, frame, place, left_context));
            }
        }
        Ok(spliced)
    }
}

options! {
    /// The options of `add-deltas`.
    #[derive(Clone, Copy, Debug)]
    pub struct DeltaOptions {
        /// The highest derivative.
        delta_order: u16 = 2 => "N",
        /// The frames to each side that one derivative looks at.
        delta_window: u16 = 2 => "FRAMES",
    }
}

impl DeltaOptions {
    /// Checks the options, and works out the filters.
    pub fn deltas(self) -> Result<Deltas> {
        let order = usize::from(self.delta_order);
        let window = usize::from(self.delta_window);
        ensure_option!(
            order < DELTA_BOUND,
            "`delta_order` must be below {DELTA_BOUND}, not {order}"
        );
        ensure_option!(
            (1..DELTA_BOUND).contains(&window),
            "`delta_window` must be 1 to {}, not {window}",
            DELTA_BOUND - 1
        );
        ensure_option!(
            (order * window).pow(2) <= limits::DERIVED_ENTRIES,
            "`delta_order` times `delta_window` is beyond {}",
            limits::DERIVED_ENTRIES.isqrt()
        );
        // Order 0 is the frame itself.
        let mut filters = vec![vec![1.0]];
        for lower_order in 0..order {
            filters.push(differentiate(&filters[lower_order], window));
        }
        Ok(Deltas { filters })
    }
}

/// The filter that gives the derivative of what `filter` gives.
///
/// The derivative is the slope of a least-squares line through `window` frames to each side. That
/// weighs each frame by its distance from the centre, over the sum of the squared distances.
fn differentiate(filter: &[f32], window: usize) -> Vec<f32> {
    let mut derivative = vec![0.0; filter.len() + 2 * window];
    let mut squared_distances = 0.0_f32;
    for place in 0..=2 * window {
        let distance = place as f32 - window as f32;
        squared_distances += distance * distance;
        for (sum, weight) in derivative[place..].iter_mut().zip(filter) {
            *sum += distance * weight;
        }
    }
    let scale = squared_distances.recip();
    for weight in &mut derivative {
        *weight *= scale;
    }
    derivative
}

/// Appends derivatives to frames.
pub struct Deltas {
    /// For each order from 0, the weights of the frames around the current one, which is in the
    /// middle.
    filters: Vec<Vec<f32>>,
}

impl Deltas {
    /// The frames that it reads to each side.
    pub fn context(&self) -> usize {
        self.filters.last().map_or(0, |widest| widest.len() / 2)
    }

    /// Each frame of an utterance, followed by its derivatives.
    pub fn apply(&self, features: &Matrix) -> Result<Matrix> {
        let mut extended = wider_zeros(features, self.filters.len())?;
        for (frame, row) in extended.each_row_mut().enumerate() {
            let parts = row.chunks_exact_mut(features.cols());
            for (filter, part) in self.filters.iter().zip(parts) {
                for (place, &weight) in filter.iter().enumerate() {
                    if weight == 0.0 {
                        continue;
                    }
                    let values = neighbour(features, frame, place, filter.len() / 2);
                    for (sum, value) in part.iter_mut().zip(values) {
                        *sum += weight * value;
                    }
                }
            }
        }
        Ok(extended)
    }
}

/// The frame at `place` in a window that begins `left_context` frames before `frame`, or the
/// nearest frame that exists.
fn neighbour(features: &Matrix, frame: usize, place: usize, left_context: usize) -> &[f32] {
    let index = (frame + place).saturating_sub(left_context);
    features.row(index.min(features.rows() - 1))
}

/// Zeros, with as many rows as `features` and `factor` times the columns.
fn wider_zeros(features: &Matrix, factor: usize) -> Result<Matrix> {
    let dim = features.cols() * factor;
    ensure!(
        dim <= limits::DIM,
        "{dim} columns are more than the limit of {}",
        limits::DIM
    );
    Matrix::new(features.rows(), dim, memory::zeroed(features.rows() * dim)?)
}
