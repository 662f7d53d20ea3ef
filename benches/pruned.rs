//! Measures how much faster a layer runs when most of its weights are zero, on one thread.
//!
//! The baseline is the same layer with tiny values in place of the zeros, which keeps it dense.
//! Each line of output gives the baseline's time divided by the pruned layer's.

use std::fmt::Write;
use std::time::Instant;

use anyhow::Result;
use jebena::{Device, Matrix, Model, ModelOptions};

const FRAMES: usize = 768;
/// The two layers take this many turns, and each counts with its best time.
const TURNS: usize = 8;

/// Says whether the weight at a row and a column is kept.
type Pattern<'a> = &'a dyn Fn(usize, usize) -> bool;

fn main() -> Result<()> {
    for size in [512, 2048] {
        for percent in [1, 5, 10, 18, 22, 30] {
            let is_kept = |row, col| 100.0 * pseudo_random(row, col) < f64::from(percent);
            let gain = speedup(size, &is_kept)?;
            println!("{size} x {size}, {percent}% scattered: {gain:.2}");
        }
        for blocks in [2, 16] {
            let is_in_block = |row, col| row * blocks / size == col * blocks / size;
            let gain = speedup(size, &is_in_block)?;
            println!("{size} x {size}, {blocks} blocks: {gain:.2}");
        }
    }
    Ok(())
}

/// A value from 0 to 1 that looks random, made from the later digits of a sine.
fn pseudo_random(row: usize, col: usize) -> f64 {
    let angle = ((row * 7919 + col) as f64).powi(2);
    (angle.sin() * 1e4).abs().fract()
}

fn speedup(size: usize, is_kept: Pattern) -> Result<f64> {
    let dense = square_layer(size, is_kept, 1e-9)?;
    let pruned = square_layer(size, is_kept, 0.0)?;
    let features = Matrix::from_fn(FRAMES, size, |_, _| 1.0);
    let mut best_dense = f64::INFINITY;
    let mut best_pruned = f64::INFINITY;
    for _ in 0..TURNS {
        best_dense = best_dense.min(seconds(&dense, &features)?);
        best_pruned = best_pruned.min(seconds(&pruned, &features)?);
    }
    Ok(best_dense / best_pruned)
}

fn seconds(model: &Model, features: &Matrix) -> Result<f64> {
    let start = Instant::now();
    model.compute(features, None)?;
    Ok(start.elapsed().as_secs_f64())
}

/// An nnet1 model of one linear layer. The weights that are not kept have the value `filler`.
fn square_layer(size: usize, is_kept: Pattern, filler: f32) -> Result<Model> {
    let mut text = format!("<Nnet> <LinearTransform> {size} {size} [");
    for row in 0..size {
        text.push('\n');
        for col in 0..size {
            let weight = if is_kept(row, col) { 0.5 } else { filler };
            write!(text, "{weight:e} ")?;
        }
    }
    text.push_str("] </Nnet>");

    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    let name = file.path().to_string_lossy();
    let device = Device::cpu_with_threads(1)?;
    Ok(Model::open(&name, &device, &ModelOptions::default())?)
}
