//! Opens an nnet3 model from bytes, changes a weight, saves it for Kaldi, exports it to ONNX, and scores it in chunks.
//!
//!     cargo run --release --example edit_and_export -- testdata/nnet3/tdnn-fast-lstmp.mdl out
//!     nnet3-am-info out/edited.mdl

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jebena::io::Encoding;
use jebena::{Device, Matrix, Model, ModelFile, ModelOptions};

const FRAMES: usize = 150;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, folder] = &arguments[..] else {
        bail!("usage: edit_and_export MODEL OUTPUT_FOLDER");
    };
    let scores = edit_and_export(&fs::read(model)?, Path::new(folder))?;
    println!(
        "{FRAMES} frames gave {} rows of {} scores",
        scores.rows(),
        scores.cols()
    );
    Ok(())
}

/// Writes `edited.mdl` and `edited.onnx` into `folder`, and returns the edited model's scores of some features.
fn edit_and_export(bytes: &[u8], folder: &Path) -> Result<Matrix> {
    let mut file = ModelFile::from_bytes(bytes)?;
    halve_first_matrix(&mut file)?;

    fs::create_dir_all(folder)?;
    file.write(folder.join("edited.mdl"), Encoding::Binary)?;
    let mut options = ModelOptions::default();
    options.frame_subsampling_factor = 3;
    fs::write(folder.join("edited.onnx"), file.to_onnx(&options)?)?;

    // A recurrent model starts afresh in each chunk, so each gets some frames to settle in.
    options.chunking.frames_per_chunk = 30;
    options.chunking.extra_left_context = 12;
    let model = Model::new(file, &Device::cpu()?, &options)?;
    let features = Matrix::from_fn(FRAMES, model.input_dim(), |frame, column| {
        ((frame * column) as f32).sin()
    });
    let ivector = vec![0.0; model.ivector_dim()];
    Ok(model.compute(&features, Some(&ivector))?)
}

fn halve_first_matrix(file: &mut ModelFile) -> Result<()> {
    let weights = file.weights()?;
    let matrix = weights
        .iter()
        .find(|weight| weight.shape.len() == 2)
        .context("the model has no matrix")?;
    let name = matrix.name.clone();
    let halved: Vec<f32> = matrix.values.iter().map(|value| value / 2.0).collect();
    println!("halving {name}, of shape {:?}", matrix.shape);
    Ok(file.set_weight(&name, &halved)?)
}

#[test]
fn the_saved_model_differs_in_one_halved_matrix() -> Result<()> {
    let bytes = fs::read("testdata/nnet3/tdnn-fast-lstmp.mdl")?;
    let folder = tempfile::tempdir()?;
    let scores = edit_and_export(&bytes, folder.path())?;
    assert_eq!(scores.rows(), FRAMES / 3);

    let original = ModelFile::from_bytes(&bytes)?;
    let saved = ModelFile::read(folder.path().join("edited.mdl"))?;
    let pairs = original.weights()?.into_iter().zip(saved.weights()?);
    let changed: Vec<_> = pairs
        .filter(|(before, after)| before.shape.len() == 2 && before != after)
        .collect();
    let [(before, after)] = &changed[..] else {
        bail!("{} matrices changed", changed.len());
    };
    let doubled: Vec<f32> = after.values.iter().map(|value| value * 2.0).collect();
    assert_eq!(before.values, doubled);

    let mut options = ModelOptions::default();
    options.frame_subsampling_factor = 3;
    assert_ne!(
        fs::read(folder.path().join("edited.onnx"))?,
        original.to_onnx(&options)?
    );
    Ok(())
}
