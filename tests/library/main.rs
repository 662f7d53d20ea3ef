//! The public API, on every device.

#[cfg(feature = "search")]
mod aligner;
mod audio;
mod components;
mod layers;
mod matrices;
mod model_file;
#[cfg(feature = "search")]
mod recognizer;
mod sparse;
#[cfg(feature = "search")]
mod speakers;
mod tables;

use std::io::Write;

use jebena::{Device, Matrix};

/// The CPU, and a GPU if there is one. `JEBENA_REQUIRE_GPU` turns its absence into a failure.
fn devices() -> Vec<Device> {
    let gpu = Device::gpu(0).inspect_err(|error| {
        assert!(std::env::var_os("JEBENA_REQUIRE_GPU").is_none(), "{error}");
        // Past the test harness, which would hide it.
        std::io::stderr()
            .write_all(format!("SKIPPED the GPU: {error}\n").as_bytes())
            .unwrap();
    });
    [Device::cpu().unwrap()].into_iter().chain(gpu).collect()
}

/// Values between -1 and 1 that differ with the `seed`.
fn scattered(rows: usize, cols: usize, seed: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |row, col| {
        ((seed + row * cols + col).pow(2) as f64).sin() as f32
    })
}

fn path(folder: &tempfile::TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}
