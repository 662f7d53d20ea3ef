//! Builds a small network, fits its mixture weights to labelled frames, and saves both for `nnet-compute`.
//!
//!     cargo run --release --example fit_mixture -- mixture.raw frames.ark
//!     jebena nnet-compute mixture.raw ark:frames.ark ark,t:-

use jebena::components::{Affine, BlockAffine, Layer, MixtureProb, Softmax, write_network};
use jebena::io::{Encoding, TableWriter};
use jebena::{CuBlockMatrix, CuMatrix, CuVector, Device, Matrix};

const FRAMES: usize = 300;
const CLASSES: usize = 5;

/// Values between -`size` and `size` with no pattern to speak of.
fn scattered(rows: usize, cols: usize, size: f32) -> Matrix {
    Matrix::from_fn(rows, cols, |row, col| {
        size * ((1 + row * cols + col).pow(2) as f64).sin() as f32
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, archive] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fit_mixture MODEL ARCHIVE".into());
    };
    let device = Device::gpu(0).or_else(|_| Device::cpu())?;
    let affine = Affine::new(
        CuMatrix::upload(&device, &scattered(12, 4, 1.0))?,
        CuVector::zeros(&device, 12)?,
        0.0,
    )?;
    let blocks = CuBlockMatrix::upload(&device, &[scattered(5, 6, 2.0), scattered(5, 6, -2.0)])?;
    let block_affine = BlockAffine::new(blocks, CuVector::zeros(&device, 10)?, 0.0)?;
    let softmax = Softmax::new(10);
    // Four of the softmax's outputs are shared among two classes, and six among three: evenly, to begin with.
    let even = [(2, 4), (3, 6)]
        .map(|(classes, inputs)| Matrix::from_fn(classes, inputs, |_, _| 1.0 / classes as f32));
    let mut mixture = MixtureProb::new(CuBlockMatrix::upload(&device, &even)?, 0.02);

    let frames = scattered(FRAMES, 4, 1.0);
    let shares = softmax.propagate(
        &block_affine.propagate(&affine.propagate(&CuMatrix::upload(&device, &frames)?)?)?,
    )?;
    // Each frame's label follows from its largest share, which is what the mixture has to find out.
    let known = shares.download()?;
    let largest = |frame| {
        (0..10)
            .max_by(|&a, &b| known[(frame, a)].total_cmp(&known[(frame, b)]))
            .unwrap_or(0)
    };
    let labels: Vec<usize> = (0..FRAMES).map(|frame| largest(frame) / 2).collect();

    for step in 0..=40 {
        let output = mixture.propagate(&shares)?.download()?;
        if step % 10 == 0 {
            let total: f32 = (0..FRAMES)
                .map(|frame| output[(frame, labels[frame])].ln())
                .sum();
            println!(
                "step {step}: log-probability {:.3} a frame",
                total / FRAMES as f32
            );
        }
        let derivative = Matrix::from_fn(FRAMES, CLASSES, |frame, class| {
            f32::from(class == labels[frame]) / output[(frame, class)]
        });
        mixture.update(&shares, &CuMatrix::upload(&device, &derivative)?)?;
    }

    write_network(
        model,
        &[&affine, &block_affine, &softmax, &mixture],
        Encoding::Binary,
    )?;
    let mut table = TableWriter::create(&format!("ark:{archive}"))?;
    table.write("frames", &frames)?;
    Ok(table.finish()?)
}
