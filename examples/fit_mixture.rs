//! Builds a small network, fits its mixture weights to labelled frames, and saves both for `nnet-compute`.
//!
//!     cargo run --release --example fit_mixture -- mixture.raw frames.ark
//!     jebena nnet-compute mixture.raw ark:frames.ark ark,t:-

use anyhow::{Result, bail};
use jebena::components::{Affine, BlockAffine, Layer, MixtureProb, Softmax, write_network};
use jebena::io::{Context, Encoding, TableWriter};
use jebena::{CuBlockMatrix, CuMatrix, CuVector, Device, Matrix};

const FRAMES: usize = 300;
const FEATURES: usize = 4;
/// The outputs of the softmax, which the mixture shares out among the classes.
const SHARES: usize = 10;
const CLASSES: usize = 5;
const LEARNING_RATE: f32 = 0.02;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, archive] = &arguments[..] else {
        bail!("usage: fit_mixture MODEL ARCHIVE");
    };
    let device = Device::gpu(0).or_else(|_| Device::cpu())?;

    // These layers have a learning rate of 0, and stay as they are.
    let weights = CuMatrix::upload(&device, &scattered(12, FEATURES, 1.0))?;
    let affine = Affine::new(weights, CuVector::zeros(&device, 12)?, 0.0)?;
    let blocks = CuBlockMatrix::upload(&device, &[scattered(5, 6, 2.0), scattered(5, 6, -2.0)])?;
    let block_affine = BlockAffine::new(blocks, CuVector::zeros(&device, SHARES)?, 0.0)?;
    let softmax = Softmax::new(SHARES);

    // Four shares go to two classes, and six to three: evenly, to begin with.
    let even_blocks = [even_block(2, 4), even_block(3, 6)];
    let mut mixture =
        MixtureProb::new(CuBlockMatrix::upload(&device, &even_blocks)?, LEARNING_RATE);

    let frames = scattered(FRAMES, FEATURES, 1.0);
    let hidden = affine.propagate(&CuMatrix::upload(&device, &frames)?)?;
    let shares = softmax.propagate(&block_affine.propagate(&hidden)?)?;
    fit(&mut mixture, &shares, &device)?;

    write_network(
        model,
        &[&affine, &block_affine, &softmax, &mixture],
        Encoding::Binary,
    )?;
    let mut table = TableWriter::create_in(&Context::new(), &format!("ark:{archive}"))?;
    table.write("frames", &frames)?;
    Ok(table.finish()?)
}

/// Raises the log-probability of each frame's label by gradient steps.
fn fit(mixture: &mut MixtureProb, shares: &CuMatrix, device: &Device) -> Result<()> {
    let labels = labels_of(&shares.download()?);
    for step in 0..=40 {
        let output = mixture.propagate(shares)?.download()?;
        if step % 10 == 0 {
            let total: f32 = (0..FRAMES)
                .map(|frame| output[(frame, labels[frame])].ln())
                .sum();
            println!(
                "step {step}: log-probability {:.3} a frame",
                total / FRAMES as f32
            );
        }
        // The derivative of the log of the label's output.
        let derivative = Matrix::from_fn(FRAMES, CLASSES, |frame, class| {
            if class == labels[frame] {
                output[(frame, class)].recip()
            } else {
                0.0
            }
        });
        mixture.update(shares, &CuMatrix::upload(device, &derivative)?)?;
    }
    Ok(())
}

/// Each frame's label follows from its largest share, which is what the mixture has to find out.
fn labels_of(shares: &Matrix) -> Vec<usize> {
    let mut labels = Vec::new();
    for frame in 0..shares.rows() {
        let row = shares.row(frame);
        let largest = (0..SHARES).max_by(|&a, &b| row[a].total_cmp(&row[b]));
        labels.push(largest.unwrap_or(0) / (SHARES / CLASSES));
    }
    labels
}

fn even_block(classes: usize, shares: usize) -> Matrix {
    Matrix::from_fn(classes, shares, |_, _| 1.0 / classes as f32)
}

/// Values between -`size` and `size` with no pattern to speak of.
fn scattered(rows: usize, cols: usize, size: f32) -> Matrix {
    Matrix::from_fn(rows, cols, |row, col| {
        let place = 1 + row * cols + col;
        size * (place.pow(2) as f64).sin() as f32
    })
}
