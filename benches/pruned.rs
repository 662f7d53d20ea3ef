//! Times a layer whose weights are mostly zeros against the same layer with tiny values in their place, on one thread.

use std::time::Instant;

use jebena::{Device, Matrix, Model, ModelOptions};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FRAMES: usize = 768;

fn layer(size: usize, absent: f32, is_set: &dyn Fn(usize, usize) -> bool) -> Result<Model> {
    let row = |row| {
        (0..size)
            .map(|col| format!("{:e} ", if is_set(row, col) { 0.5 } else { absent }))
            .collect()
    };
    let (rows, file) = (
        (0..size).map(row).collect::<Vec<String>>().join("\n"),
        tempfile::NamedTempFile::new()?,
    );
    std::fs::write(
        &file,
        format!("<Nnet> <LinearTransform> {size} {size} [ {rows} ] </Nnet>"),
    )?;
    Ok(Model::open(
        &file.path().to_string_lossy(),
        &Device::cpu_with_threads(1)?,
        &ModelOptions::default(),
    )?)
}

fn gain(size: usize, is_set: &dyn Fn(usize, usize) -> bool) -> Result<f64> {
    let (models, features) = (
        [layer(size, 1e-9, is_set)?, layer(size, 0.0, is_set)?],
        Matrix::from_fn(FRAMES, size, |_, _| 1.0),
    );
    let mut best = [f64::INFINITY; 2];
    for _ in 0..8 {
        for (model, best) in models.iter().zip(&mut best) {
            let start = Instant::now();
            model.compute(&features, None)?;
            *best = best.min(start.elapsed().as_secs_f64());
        }
    }
    Ok(best[0] / best[1])
}

fn main() -> Result<()> {
    let scattered = |row: usize, col: usize| {
        (((row * 7919 + col) as f64).powi(2).sin() * 1e4)
            .abs()
            .fract()
    };
    for size in [512, 2048] {
        for percent in [1, 5, 10, 18, 22, 30] {
            let gain = gain(size, &|row, col| {
                100.0 * scattered(row, col) < f64::from(percent)
            })?;
            println!("{size} x {size}, {percent}% scattered: {gain:.2}");
        }
        for blocks in [2, 16] {
            println!(
                "{size} x {size}, {blocks} blocks: {:.2}",
                gain(size, &|row, col| row * blocks / size == col * blocks / size)?
            );
        }
    }
    Ok(())
}
