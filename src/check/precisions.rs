//! Checks the cheaper ways to run an affine layer: in a reduced precision, with products that its
//! rows share, and as a sparse product that skips the zeros among its weights.

use std::ops::Range;
use std::sync::Arc;

use super::compare::{F32_TOLERANCE, compare};
use super::operands::{nearest_f16, pick};
use crate::engine::{Chunk, Engine, Shape, Utterance};
use crate::error::{Result, ensure};
use crate::graph::{Builder, Graph, Source};
use crate::io::Key;
use crate::matrix::{Device, Matrix};
use crate::ops::{Precision, Unary};
use crate::random::Random;
use crate::tuning;

/// An affine layer over spliced frames. Its output at `t` is `weights` times the frames `t`,
/// `t + spacing`, and so on, side by side, plus `bias`.
struct SplicedLayer {
    /// How many frames one output reads.
    taps: usize,
    spacing: usize,
    weights: Arc<Matrix>,
    bias: Vec<f32>,
}

impl SplicedLayer {
    fn graph(&self) -> Result<Graph> {
        let mut builder = Builder::default();
        let features = builder.source(Source::Features, self.weights.cols() / self.taps)?;
        // A layer that reads the features with no nonlinearity between may run in f32. This
        // floor counts as a nonlinearity, but is too low to change a value.
        let hidden = builder.map(features, &[Unary::floor(-1e9)])?;
        let frames = (0..self.taps).map(|tap| hidden.shifted((tap * self.spacing) as i32));
        let spliced = builder.append(frames.collect())?;
        let output = builder.affine(spliced, &self.weights, &self.bias)?;
        builder.finish(output)
    }

    /// The frames that an output reads beyond its own.
    fn context(&self) -> usize {
        (self.taps - 1) * self.spacing
    }

    /// Computes every output whose frames all lie in `features`.
    fn run(&self, device: &Device, precision: Precision, features: &Matrix) -> Result<Matrix> {
        let all = 0..features.rows() - self.context();
        self.run_chunks(device, precision, features, &[all], 1)
    }

    /// Computes every `stride`-th output of each of the `chunks`.
    fn run_chunks(
        &self,
        device: &Device,
        precision: Precision,
        features: &Matrix,
        chunks: &[Range<usize>],
        stride: usize,
    ) -> Result<Matrix> {
        let chunk_of = |outputs: &Range<usize>| Chunk {
            frames: 0..features.rows(),
            origin: outputs.start as i64,
            ivector: 0,
            shape: Shape {
                supplied: 0..(outputs.len() + self.context()) as i32,
                first_output: 0,
                outputs: outputs.len().div_ceil(stride),
                stride,
            },
        };
        let utterance = Utterance {
            key: Key::new("check"),
            features: features.clone(),
            ivectors: Matrix::default(),
            chunks: chunks.iter().map(chunk_of).collect(),
        };
        Engine::new(self.graph()?, device, precision)?.compute(utterance)
    }

    /// The factors of the sum that makes one element of the output.
    fn dot_product<'a>(&'a self, features: &'a Matrix, row: usize, col: usize) -> DotProduct<'a> {
        let frames = (0..self.taps).map(|tap| features.row(row + tap * self.spacing));
        DotProduct {
            inputs: frames.collect::<Vec<_>>().concat(),
            weights: self.weights.row(col),
        }
    }
}

struct DotProduct<'a> {
    inputs: Vec<f32>,
    weights: &'a [f32],
}

/// The value that a dot product should have in some precision, and how far from it one may be.
struct Expectation {
    value: f64,
    error_bound: f64,
}

impl DotProduct<'_> {
    /// The sum in f64, after each factor has gone through `round`.
    fn rounded(&self, round: fn(f32) -> f64) -> f64 {
        let pairs = self.inputs.iter().zip(self.weights);
        pairs
            .map(|(&input, &weight)| round(input) * round(weight))
            .sum()
    }

    fn exact(&self) -> f64 {
        self.rounded(f64::from)
    }

    /// The 2-norm of the terms. Independent rounding errors add up in proportion to it.
    fn norm(&self) -> f64 {
        let pairs = self.inputs.iter().zip(self.weights);
        let squares = pairs.map(|(&input, &weight)| (f64::from(input) * f64::from(weight)).powi(2));
        squares.sum::<f64>().sqrt()
    }

    fn expectation(&self, precision: Precision) -> Expectation {
        match precision {
            Precision::Bf16 => Expectation {
                value: self.rounded(nearest_bf16),
                error_bound: 2e-4 * self.norm(),
            },
            Precision::F16 => {
                // Tensor cores truncate the running sum after every eight products, and those
                // errors all have one sign.
                let truncations = self.weights.len() as f64 / 8.0;
                let drift = truncations * f64::from(f32::EPSILON) * self.exact().abs();
                Expectation {
                    value: self.rounded(nearest_f16),
                    error_bound: 5e-5 * self.norm() + drift,
                }
            }
            // How integers round depends on the instruction set, so only their error is bounded.
            Precision::Int8 => self.exact_within(0.15),
            Precision::Int16 => self.exact_within(2.5e-3),
            Precision::F32 => self.exact_within(2e-5),
        }
    }

    fn exact_within(&self, share_of_norm: f64) -> Expectation {
        Expectation {
            value: self.exact(),
            error_bound: share_of_norm * self.norm(),
        }
    }

    /// Whether `got` is further from the exact sum than arithmetic in f32 would leave it.
    fn shows_rounding(&self, got: f64, precision: Precision) -> bool {
        let least_error = match precision {
            Precision::F16 | Precision::Int16 => 1e-4,
            _ => 5e-4,
        };
        (got - self.exact()).abs() > least_error * self.norm()
    }
}

/// The nearest value with 8 significant bits.
fn nearest_bf16(value: f32) -> f64 {
    if value == 0.0 {
        return 0.0;
    }
    let value = f64::from(value);
    let leading_bit = value.abs().log2().floor().exp2();
    let last_bit = leading_bit / 128.0;
    (value / last_bit).round_ties_even() * last_bit
}

/// Checks a layer in a reduced precision. A precision of the other kind of device must be refused.
pub fn reduced_layer(device: &Device, case: u64) -> Result<()> {
    use Precision::{Bf16, F16, Int8, Int16};
    let precision = [Int8, Int16, Bf16, F16][case as usize % 4];
    let mut random = Random::new(case);
    let taps = 1 + random.below(3);
    let dim_range = pick(&mut random, &[40, 300, 1300]);
    let dim = 32 + random.below(dim_range);
    let outputs = 16 + random.below(120);
    let rows = 1 + random.below(20);

    // In a quarter of the cases every product is near the largest, and of one sign. That is what
    // would overflow a sum of few bits.
    let is_one_sided = case % 16 < 4;
    let mean = if is_one_sided { 1.0 } else { 0.0 };
    let deviation = if is_one_sided { 0.02 } else { 1.0 };
    const COLUMN_OF_ZEROS: usize = 7;
    let features = Matrix::from_fn(rows + taps - 1, dim, |_, col| {
        if col == COLUMN_OF_ZEROS {
            0.0
        } else {
            mean + deviation * random.gaussian()
        }
    });
    let weights = Matrix::from_fn(outputs, taps * dim, |_, _| {
        deviation * random.gaussian() - mean
    });
    let layer = SplicedLayer {
        taps,
        spacing: 1,
        weights: Arc::new(weights),
        bias: random.gaussians(outputs, 1.0),
    };

    let outcome = layer.run(device, precision, &features);
    let needs_gpu = precision == Precision::F16;
    if needs_gpu != device.is_gpu() {
        ensure!(outcome.is_err(), "{precision:?} was not refused");
        return Ok(());
    }
    let got = outcome?;

    // Only these two may fall back to f32, which they do on a CPU without the instructions.
    if matches!(precision, Int16 | Bf16)
        && Engine::precision_on(device, precision)? == Precision::F32
    {
        let in_f32 = layer.run(device, Precision::F32, &features)?;
        ensure!(
            got == in_f32,
            "{precision:?} falls back to f32, but gives other values"
        );
        return Ok(());
    }
    expect_values(&layer, &features, precision, &got)?;

    let last_row = rows - 1..rows;
    let alone = layer.run_chunks(device, precision, &features, &[last_row], 1)?;
    ensure!(
        alone.row(0) == got.row(rows - 1),
        "in {precision:?} a frame depends on its batch"
    );
    Ok(())
}

/// Checks a layer of two or three taps that is large enough for its rows to share products, in f32
/// or int16. Its bits must not depend on which other rows are computed.
pub fn paired_layer(device: &Device, case: u64) -> Result<()> {
    let mut random = Random::new(case);
    let taps = 2 + case as usize % 2;
    let wants_int16 = case % 4 >= 2 && !device.is_gpu();
    let wanted = if wants_int16 {
        Precision::Int16
    } else {
        Precision::F32
    };
    let precision = Engine::precision_on(device, wanted)?;
    let dim_range = pick(&mut random, &[20, 600]);
    let dim = tuning::MIN_WINOGRAD_SIDE + random.below(dim_range);
    let outputs = tuning::MIN_WINOGRAD_SIDE + random.below(70);
    let rows = 2 + random.below(30);
    let layer = SplicedLayer {
        taps,
        spacing: 1 + random.below(3),
        weights: Arc::new(Matrix::from_fn(outputs, taps * dim, |_, _| {
            random.gaussian()
        })),
        bias: random.gaussians(outputs, 1.0),
    };
    let features = Matrix::from_fn(rows + layer.context(), dim, |_, _| random.gaussian());
    let whole = layer.run(device, precision, &features)?;
    expect_values(&layer, &features, precision, &whole)?;
    if device.is_gpu() {
        return Ok(());
    }

    let cut = 1 + random.below(rows - 1);
    let stride = 1 + random.below(3);
    let chunks = [0..cut, cut..rows];
    let in_chunks = layer.run_chunks(device, precision, &features, &chunks, stride)?;
    let computed_rows = chunks.into_iter().flat_map(|chunk| chunk.step_by(stride));
    ensure!(
        in_chunks
            .each_row()
            .eq(computed_rows.map(|row| whole.row(row))),
        "in {precision:?} a frame depends on its chunk"
    );
    Ok(())
}

/// Fails unless each value of `got` is as close as `precision` allows, and some value shows that
/// the layer really ran in that precision.
fn expect_values(
    layer: &SplicedLayer,
    features: &Matrix,
    precision: Precision,
    got: &Matrix,
) -> Result<()> {
    let rows = features.rows() - layer.context();
    let cols = layer.bias.len();
    ensure!(
        got.rows() == rows && got.cols() == cols,
        "{precision:?} gives {}x{} values, not {rows}x{cols}",
        got.rows(),
        got.cols()
    );
    let mut shows_rounding = precision == Precision::F32;
    for row in 0..rows {
        for col in 0..cols {
            let sum = f64::from(got[(row, col)]) - f64::from(layer.bias[col]);
            let dot_product = layer.dot_product(features, row, col);
            let Expectation { value, error_bound } = dot_product.expectation(precision);
            ensure!(
                (sum - value).abs() <= error_bound,
                "{precision:?} gives {sum} at {row}, {col}, not {value}"
            );
            shows_rounding |= dot_product.shows_rounding(sum, precision);
        }
    }
    ensure!(shows_rounding, "{precision:?} ran in f32");
    Ok(())
}

/// Where a layer's weights may be other than zero.
struct Sparsity {
    /// They lie in this many blocks along the diagonal.
    blocks: usize,
    /// Inside a block, one weight in this many is set.
    one_in: usize,
}

/// Checks a layer whose weights are blocks along the diagonal, scattered values, or both.
pub fn pruned_layer(device: &Device, case: u64) -> Result<()> {
    let mut random = Random::new(case);
    let taps = 1 + random.below(3);
    let dim = 250 + random.below(99);
    let outputs = 300 + random.below(99);
    let rows = 1 + random.below(70);
    let inputs = taps * dim;
    let Sparsity { blocks, one_in } = match case % 4 {
        0 => Sparsity {
            blocks: 1,
            one_in: 40,
        },
        1 => Sparsity {
            blocks: 5,
            one_in: 1,
        },
        2 => Sparsity {
            blocks: 2,
            one_in: 100,
        },
        _ => Sparsity {
            blocks: outputs,
            one_in: 1,
        },
    };

    let features = Matrix::from_fn(rows + taps - 1, dim, |_, _| random.gaussian());
    let weights = Matrix::from_fn(outputs, inputs, |row, col| {
        let is_in_block = row * blocks / outputs == col * blocks / inputs;
        let is_empty_row = row % 17 == 3;
        if is_in_block && !is_empty_row && random.below(one_in) == 0 {
            random.gaussian()
        } else {
            0.0
        }
    });
    let layer = SplicedLayer {
        taps,
        spacing: 1,
        weights: Arc::new(weights),
        bias: random.gaussians(outputs, 1.0),
    };

    let got = layer.run(device, Precision::F32, &features)?;
    let wanted = Matrix::from_fn(rows, outputs, |row, col| {
        layer.dot_product(&features, row, col).exact() + f64::from(layer.bias[col])
    });
    compare(
        "the layer",
        got.as_slice(),
        wanted.as_slice(),
        F32_TOLERANCE,
    )
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_nan_spoils_its_own_frame_and_no_other() {
        // Each output is the sum of a frame, and all 70 values of frame `row` are `row`.
        let layer = SplicedLayer {
            taps: 1,
            spacing: 1,
            weights: Arc::new(Matrix::from_fn(16, 70, |_, _| 1.0)),
            bias: vec![0.0; 16],
        };
        let mut features = Matrix::from_fn(3, 70, |row, _| row as f32);
        features[(1, 5)] = f32::NAN;
        for cpu in crate::check::cpus() {
            for precision in [Precision::Int8, Precision::Int16, Precision::Bf16] {
                println!("{precision:?} on {cpu}");
                let got = layer.run(&cpu, precision, &features).unwrap();
                assert_abs_diff_eq!(got[(0, 0)], 0.0, epsilon = 1e-6);
                assert!(got[(1, 0)].is_nan());
                assert_abs_diff_eq!(got[(2, 0)], 140.0, epsilon = 1e-2);
            }
        }
    }

    /// Each row of weights is parallel or opposite to each frame, so every sum is as large as its norms allow.
    #[test]
    fn sums_that_would_overflow_are_right_at_every_scale() {
        const DIM: usize = 1024;
        let patterns: [fn(usize) -> f32; 4] = [
            |_| 1.0,
            |col| if col % 2 == 0 { 1.0 } else { -1.0 },
            |col| f32::from(col < 2),
            |col| f32::from(col == 5),
        ];
        for (pattern, scale) in patterns
            .iter()
            .flat_map(|pattern| [1e-25, 1.0, 1e25].map(|scale| (pattern, scale)))
        {
            for taps in 1..=3 {
                let sign = |row: usize| [1.0, -1.0][row % 2];
                let layer = SplicedLayer {
                    taps,
                    spacing: 1,
                    weights: Arc::new(Matrix::from_fn(64, taps * DIM, |row, col| {
                        sign(row) * pattern(col % DIM) / scale
                    })),
                    bias: vec![0.0; 64],
                };
                // The layer's floor would raise large negative inputs.
                let features =
                    Matrix::from_fn(1 + taps, DIM, |_, col| (pattern(col) * scale).max(-1e9));
                for cpu in crate::check::cpus() {
                    for (precision, tolerance) in
                        [(Precision::Int16, 1e-3), (Precision::Int8, 2e-2)]
                    {
                        let got = layer.run(&cpu, precision, &features).unwrap();
                        for (row, col) in [(0, 0), (0, 1), (1, 62), (1, 63)] {
                            let wanted = layer.dot_product(&features, row, col).exact();
                            let error = (f64::from(got[(row, col)]) / wanted - 1.0).abs();
                            assert!(
                                error < tolerance,
                                "{precision:?} on {cpu}, {taps} taps of {scale}: {error}"
                            );
                        }
                    }
                }
            }
        }
    }
}
