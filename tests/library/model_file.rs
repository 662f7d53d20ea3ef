//! A model as data, its options, and what its errors tell.

use std::error::Error as _;
use std::fs;

use approx::assert_abs_diff_eq;
use jebena::io::{Context, Encoding};
use jebena::{
    Device, Edit, ErrorKind, Family, Ivectors, Matrix, Model, ModelFile, ModelOptions, Options,
    Result, Utterance,
};

use crate::scattered;

const DNN: &str = "testdata/nnet1/dnn.nnet";
const NNET2: &str = "testdata/nnet2/am.mdl";
const LSTM: &str = "testdata/nnet3/tdnn-fast-lstmp.mdl";
const GMM: &str = "testdata/digits/gmm/final.mdl";

fn load(path: &str, options: &ModelOptions) -> Result<Model> {
    Model::new(ModelFile::read(path)?, &Device::cpu()?, options)
}

fn with(settings: &[(&str, &str)]) -> ModelOptions {
    let mut options = ModelOptions::default();
    for (name, value) in settings {
        options.set(name, value, &Context::new()).unwrap();
    }
    options
}

#[test]
fn a_path_a_reader_and_bytes_give_one_model() -> Result<()> {
    for (path, family) in [
        (DNN, Family::Nnet1),
        (NNET2, Family::Nnet2),
        (LSTM, Family::Nnet3),
        (GMM, Family::Gmm),
    ] {
        let file = ModelFile::read(path)?;
        assert_eq!(file.family(), family);
        assert_eq!(file.transition_model().is_some(), family != Family::Nnet1);
        assert_eq!(file.components().is_empty(), family == Family::Gmm);

        let wanted = file.to_bytes(Encoding::Binary)?;
        let from_bytes = ModelFile::from_bytes(&fs::read(path).unwrap())?;
        assert_eq!(from_bytes.to_bytes(Encoding::Binary)?, wanted);
        let mut written = Vec::new();
        ModelFile::from_reader(fs::File::open(path).unwrap())?
            .write_to(&mut written, Encoding::Binary)?;
        assert_eq!(written, wanted);
    }
    Ok(())
}

#[test]
fn a_path_is_taken_literally_and_never_run() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let file = ModelFile::read(DNN)?;
    for name in ["cat model |", "model:12", "model[0:1]", "-"] {
        let path = folder.path().join(name);
        file.write(&path, Encoding::Binary)?;
        assert!(path.is_file());
        assert_eq!(ModelFile::read(&path)?.components(), file.components());
    }
    let command = format!("cat {DNN} |");
    assert_eq!(
        ModelFile::read(&command).unwrap_err().kind(),
        ErrorKind::System
    );
    let refusal = Context::new().read::<ModelFile>(&command).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::PipeRefused);
    assert!(
        Context::new()
            .allow_pipes(true)
            .read::<ModelFile>(&command)
            .is_ok()
    );
    Ok(())
}

#[test]
fn a_config_reads_its_matrices_through_its_context() -> Result<()> {
    let config = |allow_pipes| Edit::Config {
        text: "component name=extra type=FixedScaleComponent scales='echo [ 1 2 ] |'".to_owned(),
        context: Context::new().allow_pipes(allow_pipes),
    };
    let mut file = ModelFile::read(LSTM)?;
    assert_eq!(
        file.edit(config(false)).unwrap_err().kind(),
        ErrorKind::PipeRefused
    );
    file.edit(config(true))?;
    assert_eq!(*file.weight("extra.weight")?.values, [1.0, 2.0]);
    Ok(())
}

#[test]
fn a_failed_change_leaves_the_model_as_it_was() -> Result<()> {
    let mut file = ModelFile::read(LSTM)?;
    let before = file.to_bytes(Encoding::Binary)?;
    let weight = file.weights()?.remove(0);
    let name = weight.name.clone();
    let not_numbers = vec![f32::NAN; weight.values.len()];
    assert!(file.set_weight(&name, &not_numbers).is_err());
    assert!(file.set_weight(&name, &not_numbers[1..]).is_err());
    assert!(file.set_weight("nowhere.weight", &[]).is_err());
    assert!(file.edit(Edit::Truncate(1)).is_err());
    assert!(
        file.edit(Edit::ReplaceNetwork(ModelFile::read(DNN)?))
            .is_err()
    );
    let good_then_bad = "rename-node old-name=output new-name=other\nno-such-directive";
    let error = file
        .edit(Edit::Directives(good_then_bad.to_owned()))
        .unwrap_err();
    assert_eq!(error.line(), Some(2));
    assert_eq!(file.to_bytes(Encoding::Binary)?, before);
    Ok(())
}

#[test]
fn a_clone_keeps_its_own_weights() -> Result<()> {
    let original = ModelFile::read(DNN)?;
    let weight = original.weights()?.remove(0);
    let mut changed = original.clone();
    changed.set_weight(&weight.name, &vec![0.0; weight.values.len()])?;
    assert_eq!(original.weights()?[0], ModelFile::read(DNN)?.weights()?[0]);
    assert!(
        changed
            .weight(&weight.name)?
            .values
            .iter()
            .all(|&value| value == 0.0)
    );
    Ok(())
}

#[test]
fn an_upgrade_keeps_the_output_and_is_needed_once() -> Result<()> {
    let old = ModelFile::read("testdata/legacy/mixture.bin.raw")?;
    let mut new = old.clone();
    assert!(!new.upgrade()?.is_empty());
    assert!(
        ModelFile::from_bytes(&new.to_bytes(Encoding::Binary)?)?
            .upgrade()?
            .is_empty()
    );
    let output = |file| -> Result<Matrix> {
        let model = Model::new(file, &Device::cpu()?, &ModelOptions::default())?;
        model.compute(&scattered(5, model.input_dim(), 1), None)
    };
    assert_abs_diff_eq!(
        output(old)?.as_slice(),
        output(new)?.as_slice(),
        epsilon = 1e-5
    );
    Ok(())
}

#[test]
fn a_recurrent_model_starts_afresh_in_each_chunk() -> Result<()> {
    const CHUNK: usize = 30;
    let output = |frames_per_chunk| -> Result<Matrix> {
        let mut options = ModelOptions::default();
        options.chunking.frames_per_chunk = frames_per_chunk;
        let model = load(LSTM, &options)?;
        let ivector = vec![0.5; model.ivector_dim()];
        model.compute(&scattered(2 * CHUNK, model.input_dim(), 1), Some(&ivector))
    };
    let whole = output(2 * CHUNK)?;
    let chunked = output(CHUNK)?;
    assert_eq!(whole.row(0), chunked.row(0));
    assert_ne!(whole.row(CHUNK), chunked.row(CHUNK));
    Ok(())
}

#[test]
fn an_option_of_another_family_is_refused_by_its_field_name() {
    for (path, name, value) in [
        (DNN, "frames_per_chunk", "7"),
        (NNET2, "no_softmax", "true"),
        (LSTM, "divide_by_priors", "true"),
        (LSTM, "chunk_size", "7"),
        (GMM, "apply_log", "true"),
    ] {
        let error = load(path, &with(&[(name, value)])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOption);
        let message = error.to_string();
        assert!(
            message.contains(name) && !message.contains("--"),
            "{message}"
        );
    }
    let mut options = ModelOptions::default();
    options.output.acoustic_scale = f32::NAN;
    assert_eq!(
        load(LSTM, &options).unwrap_err().kind(),
        ErrorKind::InvalidOption
    );
}

#[test]
fn an_error_tells_its_facts() {
    let folder = tempfile::tempdir().unwrap();
    let path = crate::path(&folder, "cut.mdl");
    let bytes = ModelFile::read(LSTM)
        .unwrap()
        .to_bytes(Encoding::Binary)
        .unwrap();
    let kept = bytes.len() / 2;
    fs::write(&path, &bytes[..kept]).unwrap();
    let error = ModelFile::read(&path).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_eq!(error.file(), Some(path.as_str()));
    assert!(
        error
            .byte()
            .is_some_and(|byte| byte > 0 && byte <= kept as u64)
    );
    let components = ModelFile::read(LSTM).unwrap().components();
    assert!(
        components
            .iter()
            .any(|component| Some(component.name.as_str()) == error.component())
    );

    let error = ModelFile::read(folder.path().join("absent")).unwrap_err();
    let source = error.source().unwrap().downcast_ref::<std::io::Error>();
    assert_eq!(source.unwrap().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn an_error_shows_no_key_that_the_caller_did_not_give() -> Result<()> {
    let model = load(DNN, &ModelOptions::default())?;
    let fitting = scattered(3, model.input_dim(), 1);
    let too_wide = scattered(3, model.input_dim() + 1, 1);
    let error = model.compute(&too_wide, None).unwrap_err();
    assert!(
        error.to_string().starts_with("the features have dimension"),
        "{error}"
    );

    let utterances = [fitting, too_wide].map(|features| Utterance::new(features, Ivectors::None));
    let error = model.compute_all(utterances.into()).unwrap_err();
    assert_eq!(error.key(), None);
    assert!(error.to_string().ends_with("index 1"), "{error}");
    Ok(())
}

#[cfg(feature = "export")]
#[test]
fn a_conversion_to_nnet3_computes_the_same() -> Result<()> {
    let options = with(&[("apply_log", "true")]);
    let converted = ModelFile::read(DNN)?.to_nnet3(&options, None)?;
    assert_eq!(converted.family(), Family::Nnet3);
    let original = load(DNN, &options)?;
    let converted = Model::new(converted, &Device::cpu()?, &ModelOptions::default())?;
    let features = scattered(9, original.input_dim(), 1);
    assert_abs_diff_eq!(
        original.compute(&features, None)?.as_slice(),
        converted.compute(&features, None)?.as_slice(),
        epsilon = 1e-4
    );
    Ok(())
}
