//! What the targets in `fuzz/` do with their input, and the same on seeded damage as a test.
//!
//! A result and a refusal are both fine: a finding is a panic, a hang, or too much memory. Nothing here reads the disk
//! or runs a command, since the input stands in for all files.

use std::path::Path;

use crate::error::Result;
use crate::export;
use crate::features::FeatureExtractor;
use crate::io::scope::Scope;
use crate::io::snapshot::{self, Files};
use crate::io::{
    self, Decode, Encoding, TableLookup, TableReader, Token, Tokens, Wave, WaveStream,
};
use crate::matrix::{
    BlockFile, CompressedMatrix, Compression, Device, HtkMatrix, Matrix, Object, SphinxMatrix,
};
use crate::model::hmm::{Topology, TransitionModel, Tree};
use crate::model::nnet3::Nnet;
use crate::model::{AnyModel, ModelFile, Network};
use crate::pipeline::{FolderOptions, Model, ModelFolder, ModelOptions};

const INPUT: &str = "input";
const NOWHERE: &str = "/dev/null";
/// Followed by a name and a line end, this begins a further file.
const NEXT_FILE: &[u8] = b"\n=== ";

fn files(mut rest: &[u8]) -> Files {
    let (mut files, mut name) = (Files::new(), INPUT.to_owned());
    while let Some(end) = rest
        .windows(NEXT_FILE.len())
        .position(|window| window == NEXT_FILE)
    {
        files.insert(name, rest[..end].to_vec().into());
        let mut parts = rest[end + NEXT_FILE.len()..].splitn(2, |&byte| byte == b'\n');
        (name, rest) = (
            String::from_utf8_lossy(parts.next().unwrap_or_default()).into(),
            parts.next().unwrap_or_default(),
        );
    }
    files.insert(name, rest.to_vec().into());
    files
}

/// Returns whether the input was accepted.
pub fn run(target: &str, bytes: &[u8]) -> bool {
    let work = || match target {
        "tables" => tables(),
        "compressed" => compressed(),
        "nnet1" | "nnet2" | "nnet3" | "gmm" => model(),
        "edits" => edits(),
        "wave" => wave(),
        "safetensors" => safetensors(bytes),
        "folder" => folder(),
        _ => panic!("there is no target {target}"),
    };
    let outcome = Scope {
        allow_pipes: false,
        is_interrupted: || false,
    }
    .run(|| snapshot::replay(&files(bytes), work));
    outcome.map_err(|error| error.to_string()).is_ok()
}

fn inspect() -> Result<()> {
    let report = export::inspect(INPUT, None)?;
    drop((report.text(), report.html()));
    report.json().map(drop)
}

fn tables() -> Result<()> {
    fn read_as<T: Decode>(specifier: &str) -> Result<()> {
        TableReader::<T>::open(specifier)?.try_for_each(|entry| entry.map(drop))
    }
    let outcomes = ["ark:input", "scp:input", "ark,s,cs,p:input"].map(|specifier| {
        let _ = (
            read_as::<Matrix<f64>>(specifier),
            read_as::<Vec<f32>>(specifier),
            read_as::<f32>(specifier),
        );
        let _ = (read_as::<Token>(specifier), read_as::<Tokens>(specifier));
        let _ = (
            read_as::<HtkMatrix>(specifier),
            read_as::<SphinxMatrix>(specifier),
            export::inspect(specifier, None),
        );
        let mut table = TableLookup::<Object>::open(specifier)?;
        table
            .keys()?
            .iter()
            .try_for_each(|key| table.get(key).map(drop))
    });
    let [archive, script, _] = outcomes;
    archive.or(script)
}

fn compressed() -> Result<()> {
    let _ = (inspect(), io::read::<BlockFile<f32>>(INPUT));
    let matrix: Matrix = io::read(INPUT)?;
    for method in 1..=7 {
        io::write(
            NOWHERE,
            &CompressedMatrix::new(&matrix, Compression::numbered(method)?)?,
            Encoding::Text,
        )?;
    }
    Ok(())
}

fn compute(model: AnyModel) -> Result<()> {
    let model = Model::new(
        model,
        &Device::cpu_with_threads(1)?,
        &ModelOptions::default(),
    )?;
    let features = Matrix::from_fn(4, model.input_dim(), |_, _| 0.5);
    model.compute(&features, Some(&vec![0.5; model.ivector_dim()]))?;
    let _ = model
        .stream()
        .and_then(|mut stream| stream.push(&features).and_then(|_| stream.finish()));
    Ok(())
}

fn describe_and_copy(mut model: ModelFile) -> Result<()> {
    export::to_safetensors(&model).and(model.write(NOWHERE, Encoding::Binary))?;
    let acoustic = model.acoustic.take();
    match model.network {
        Network::Nnet1(mut nnet) => Ok(nnet.info()).and(nnet.upgrade(&mut Vec::new())),
        Network::Nnet2(network) => {
            let mut model = ModelFile { network, acoustic };
            model.info().and(model.network.upgrade(&mut Vec::new()))
        }
        Network::Nnet3(network) => network
            .info()
            .and(ModelFile { network, acoustic }.acoustic_info())
            .map(drop),
    }
}

fn model() -> Result<()> {
    let _ = inspect();
    if let (Ok(tree), Ok(topology)) = (io::read::<Tree>("tree"), io::read::<Topology>("topo")) {
        return TransitionModel::new(&tree, topology).map(|transitions| drop(transitions.info()));
    }
    if let AnyModel::Neural(model) = io::read(INPUT)? {
        let is_nnet3 = matches!(model.network, Network::Nnet3(_));
        let recipe = || ModelOptions::default().recipe(io::read(INPUT)?);
        let _ = (describe_and_copy(model), recipe().and_then(export::to_onnx));
        let _ = (!is_nnet3).then(|| recipe().and_then(export::to_nnet3));
    }
    compute(io::read(INPUT)?)
}

fn edits() -> Result<()> {
    let mut nnet: Nnet = io::read_bytes(include_bytes!(
        "../testdata/nnet3/descriptor-recurrence.raw"
    ))?;
    nnet.apply_config(&io::read_lines(INPUT)?)?;
    nnet.apply_edits(&io::read_lines("edits").unwrap_or_default())?;
    let _ = (nnet.info(), io::write(NOWHERE, &nnet, Encoding::Text));
    compute(AnyModel::Neural(ModelFile {
        network: Network::Nnet3(nnet),
        acoustic: None,
    }))
}

fn wave() -> Result<()> {
    let mut stream = WaveStream::open(INPUT)?;
    while let Ok(Some(_)) = stream.next_piece() {}
    let wave: Wave = io::read(INPUT)?;
    io::write(NOWHERE, &wave, Encoding::Binary)?;
    let extractor = FeatureExtractor::mfcc(&[
        "--sample-frequency=8000",
        "--allow-downsample",
        "--allow-upsample",
    ])?;
    extractor
        .compute(wave.channel(0), wave.sample_rate())
        .map(drop)
}

fn safetensors(bytes: &[u8]) -> Result<()> {
    let mut model = io::read_bytes(include_bytes!("../testdata/nnet1/lstm.nnet"))?;
    export::load_weights(&mut model, bytes)?;
    compute(AnyModel::Neural(model))
}

fn folder() -> Result<()> {
    let folder = ModelFolder::open(
        Path::new("m"),
        &Device::cpu_with_threads(1)?,
        &FolderOptions::default(),
    )?;
    let (samples, rate) = (
        Vec::from_iter((0..900).map(|at| (at * at % 2001) as f32)),
        folder.features().sample_rate(),
    );
    let _ = folder
        .stream(rate)
        .and_then(|mut stream| stream.push(&samples).and_then(|_| stream.finish()));
    folder.score(&samples, rate).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    const FLIPS: usize = 300;

    /// Cuts a small file at every byte and a large one at some, and then flips bits.
    fn damage(target: &str, path: &Path) {
        let (bytes, mut random) = (std::fs::read(path).unwrap(), Random::new(1));
        assert!(run(target, &bytes), "{} is refused whole", path.display());
        let cuts: Vec<usize> = match bytes.len() {
            len @ ..6000 => (0..len).collect(),
            len => (0..FLIPS).map(|_| random.below(len)).collect(),
        };
        assert!(
            cuts.into_iter()
                .filter(|&end| !run(target, &bytes[..end]))
                .count()
                > 0,
            "{}",
            path.display()
        );
        for _ in 0..FLIPS {
            let mut damaged = bytes.clone();
            damaged[random.below(bytes.len())] ^= 1 << random.below(8);
            run(target, &damaged);
        }
    }

    #[test]
    fn damaged_models_give_a_result_or_an_error() {
        let nnet1 = [
            "nnet1/dnn.nnet",
            "nnet1/blstm.nnet",
            "nnet1/parallel-nested.nnet",
        ]
        .map(|file| ("nnet1", file));
        let nnet2 = [
            "nnet2/am.mdl",
            "legacy/mixture.bin.raw",
            "legacy/reduce.txt.raw",
        ]
        .map(|file| ("nnet2", file));
        let nnet3 = [
            "nnet3/descriptor-recurrence-failover.raw",
            "nnet3/cnn-tdnnf.mdl",
            "nnet3/sad.raw",
        ];
        for (target, file) in [nnet1, nnet2, nnet3.map(|file| ("nnet3", file))].concat() {
            damage(target, &Path::new("testdata").join(file));
        }
    }

    #[test]
    fn other_damaged_files_give_a_result_or_an_error() {
        for folder in std::fs::read_dir("testdata/fuzz")
            .unwrap()
            .map(Result::unwrap)
        {
            for file in std::fs::read_dir(folder.path()).unwrap() {
                damage(folder.file_name().to_str().unwrap(), &file.unwrap().path());
            }
        }
    }
}
