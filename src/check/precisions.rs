//! The other ways to run a layer, in a reduced precision or without its zeros, against an f64 loop.

use std::sync::Arc;

use super::compare;
use crate::engine::{Chunk, Engine, Shape, Utterance};
use crate::error::{Result, ensure};
use crate::graph::{Builder, Source};
use crate::io::Key;
use crate::matrix::{Device, Matrix};
use crate::ops::{Precision, Unary};
use crate::random::Random;

/// Far below any feature, but a nonlinearity, after which layers are reduced.
const FLOOR: Unary = Unary::floor(-1e9);

/// Output `t` is `weights` times frames `t`, `t + 1` ... side by side, plus `bias`.
fn run(
    device: &Device,
    precision: Precision,
    x: &Matrix,
    weights: &Arc<Matrix>,
    bias: &[f32],
) -> Result<Matrix> {
    let (mut graph, taps) = (Builder::default(), weights.cols() / x.cols());
    let features = graph.source(Source::Features, x.cols())?;
    let hidden = graph.map(features, &[FLOOR])?;
    let spliced = graph.append(
        (0..taps as i32)
            .map(|tap| hidden.clone().shifted(tap))
            .collect(),
    )?;
    let output = graph.affine(spliced, weights, bias)?;
    let shape = Shape {
        supplied: 0..x.rows() as i32,
        first_output: 0,
        outputs: x.rows() + 1 - taps,
        stride: 1,
    };
    let chunks = vec![Chunk {
        frames: 0..x.rows(),
        origin: 0,
        ivector: 0,
        shape,
    }];
    let utterance = Utterance {
        key: Key::new("check"),
        features: x.clone(),
        ivectors: Matrix::default(),
        chunks,
    };
    Engine::new(graph.finish(output)?, device, precision)?.compute(utterance)
}

/// The nearest value with 8 significant bits.
fn nearest_bf16(value: f32) -> f64 {
    let unit = f64::from(value).abs().log2().floor().exp2() / 128.0;
    if value == 0.0 {
        0.0
    } else {
        (f64::from(value) / unit).round_ties_even() * unit
    }
}

pub fn layer(device: &Device, case: u64) -> Result<()> {
    let (mut random, precision) = (
        Random::new(case),
        [Precision::Int8, Precision::Bf16, Precision::F16][case as usize % 3],
    );
    if Engine::precision_on(device, precision).ok() != Some(precision) {
        return Ok(());
    }
    let (taps, most) = (1 + random.below(3), [40, 300, 1300][random.below(3)]);
    let (dim, outputs, rows) = (
        32 + random.below(most),
        16 + random.below(120),
        1 + random.below(20),
    );
    // Large values of one sign are what would overflow a narrow sum.
    let (offset, spread) = if case % 12 < 3 {
        (1.0, 0.02)
    } else {
        (0.0, 1.0)
    };
    let x = Matrix::from_fn(rows + taps - 1, dim, |_, col| {
        if col == 7 {
            0.0
        } else {
            offset + spread * random.gaussian()
        }
    });
    let weights = Arc::new(Matrix::from_fn(outputs, taps * dim, |_, _| {
        spread * random.gaussian() - offset
    }));
    let bias = random.gaussians(outputs, 1.0);
    let got = run(device, precision, &x, &weights, &bias)?;
    let mut is_reduced = false;
    for (row, output) in (0..rows).flat_map(|row| (0..outputs).map(move |output| (row, output))) {
        let pairs = || x.as_slice()[row * dim..].iter().zip(weights.row(output));
        let sum = |round: fn(f32) -> f64| pairs().map(|(&x, &w)| round(x) * round(w)).sum::<f64>();
        let (exact, size) = (
            sum(f64::from),
            pairs()
                .map(|(x, w)| f64::from(x * w).powi(2))
                .sum::<f64>()
                .sqrt(),
        );
        let (wanted, bound) = match precision {
            Precision::Bf16 => (sum(nearest_bf16), 2e-4 * size),
            // Tensor cores cut their sums short, after every eight products.
            Precision::F16 => {
                let cuts = weights.cols() as f64 / 8.0 * f64::from(f32::EPSILON) * exact.abs();
                (sum(|x| half::f16::from_f32(x).into()), 5e-5 * size + cuts)
            }
            _ => (exact, 0.15 * size),
        };
        let got = f64::from(got[(row, output)]) - f64::from(bias[output]);
        ensure!(
            (got - wanted).abs() <= bound,
            "{precision:?} gives {got} at {row}, {output}, not {wanted}"
        );
        is_reduced |= (got - exact).abs()
            > if precision == Precision::F16 {
                1e-4
            } else {
                5e-4
            } * size;
    }
    ensure!(is_reduced, "{precision:?} ran in f32");
    let last = Matrix::new(taps, dim, x.as_slice()[(rows - 1) * dim..].to_vec())?;
    let alone = run(device, precision, &last, &weights, &bias)?;
    ensure!(
        alone.row(0) == got.row(rows - 1),
        "in {precision:?} a frame depends on its batch"
    );
    Ok(())
}

/// Blocks along the diagonal, scattered values, or both.
pub fn pruned_layer(device: &Device, case: u64) -> Result<()> {
    let mut random = Random::new(case);
    let (taps, dim, outputs, rows) = (
        1 + random.below(3),
        250 + random.below(99),
        300 + random.below(99),
        1 + random.below(70),
    );
    let (blocks, one_in) = [(1, 40), (5, 1), (2, 100), (outputs, 1)][case as usize % 4];
    let x = Matrix::from_fn(rows + taps - 1, dim, |_, _| random.gaussian());
    let weights = Arc::new(Matrix::from_fn(outputs, taps * dim, |row, col| {
        let is_set = row * blocks / outputs == col * blocks / (taps * dim)
            && row % 17 != 3
            && random.below(one_in) == 0;
        if is_set { random.gaussian() } else { 0.0 }
    }));
    let bias = random.gaussians(outputs, 1.0);
    let wanted = Matrix::from_fn(rows, outputs, |row, output| {
        let pairs = x.as_slice()[row * dim..].iter().zip(weights.row(output));
        pairs.fold(f64::from(bias[output]), |sum, (&x, &w)| {
            sum + f64::from(x) * f64::from(w)
        })
    });
    compare(
        "the layer",
        run(device, Precision::F32, &x, &weights, &bias)?.as_slice(),
        wanted.as_slice(),
        2e-4,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nan_spoils_its_own_frame_and_no_other() {
        let x = Matrix::from_fn(3, 70, |row, col| {
            if (row, col) == (1, 5) {
                f32::NAN
            } else {
                row as f32
            }
        });
        let weights = Arc::new(Matrix::from_fn(16, 70, |_, _| 1.0));
        for (cpu, precision) in crate::check::cpus()
            .iter()
            .flat_map(|cpu| [(cpu, Precision::Int8), (cpu, Precision::Bf16)])
        {
            let got = run(cpu, precision, &x, &weights, &[0.0; 16]).unwrap();
            assert!(
                got[(0, 0)].abs() < 1e-6
                    && got[(1, 0)].is_nan()
                    && (got[(2, 0)] - 140.0).abs() < 1e-3,
                "{cpu}"
            );
        }
    }
}
