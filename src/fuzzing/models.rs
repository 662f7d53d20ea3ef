//! The targets for models, and for the folders and zip files that hold them.

use super::{INPUT, attempt, inspect};
use crate::error::Result;
use crate::export::OnnxOptions;
use crate::file::{Edit, Family, ModelFile};
use crate::io::{self, Context, Encoding};
use crate::lexicon::{GraphCompiler, GraphOptions, Pronounced, with_optional_silence};
use crate::matrix::{Device, Matrix};
use crate::model::hmm::{Topology, TransitionModel, Tree};
use crate::pipeline::{FolderContents, Model, ModelFolder, ModelOptions};
use crate::random::Random;
use crate::speaker::pairs::PairScores;
use crate::speaker::plda::{Plda, PldaOptions};

pub fn model(context: &Context) -> Result<()> {
    attempt(inspect(context));
    // An input with these two files is for nnet3-am-init.
    if let (Ok(tree), Ok(topology)) = (
        context.read::<Tree>("tree"),
        context.read::<Topology>("topo"),
    ) {
        let transitions = TransitionModel::new(&tree, topology)?;
        transitions.info();
        attempt(transcript_graph(tree, &transitions));
        return Ok(());
    }
    let file: ModelFile = context.read(INPUT)?;
    if file.family() != Family::Gmm {
        let options = ModelOptions::default();
        attempt(file.to_safetensors());
        attempt(file.to_bytes(Encoding::Binary));
        attempt(file.info());
        attempt(file.clone().upgrade());
        attempt(file.to_onnx(&options));
        let streaming = OnnxOptions {
            streaming: true,
            ..OnnxOptions::default()
        };
        attempt(file.to_onnx_with(&options, &streaming));
        attempt(file.to_nnet3(&options, None));
    }
    compute(file)
}

/// Runs a model on a few frames, whole and as a stream.
fn compute(file: ModelFile) -> Result<()> {
    let model = Model::new(
        file,
        &Device::cpu_with_threads(1)?,
        &ModelOptions::default(),
    )?;
    let features = Matrix::from_fn(4, model.input_dim(), |_, _| 0.5);
    model.compute(&features, Some(&vec![0.5; model.ivector_dim()]))?;
    attempt(model.stream().and_then(|mut stream| {
        stream.push(&features)?;
        stream.finish()
    }));
    Ok(())
}

/// The input is a config for a fixed nnet3 network, and its file `edits` holds directives.
pub fn edits(context: &Context) -> Result<()> {
    let mut file = ModelFile::from_bytes(include_bytes!(
        "../../testdata/nnet3/descriptor-recurrence.raw"
    ))?;
    let config = context.read_lines(INPUT)?.join("\n");
    file.edit(Edit::Config {
        text: config,
        context: context.clone(),
    })?;
    let directives = context.read_lines("edits").unwrap_or_default().join("\n");
    file.edit(Edit::Directives(directives))?;
    attempt(file.info());
    attempt(file.to_bytes(Encoding::Text));
    compute(file)
}

/// The input holds the weights of a fixed nnet1 network.
pub fn safetensors(bytes: &[u8]) -> Result<()> {
    let mut file = ModelFile::from_bytes(include_bytes!("../../testdata/nnet1/lstm.nnet"))?;
    file.load_safetensors(bytes)?;
    compute(file)
}

/// The input's files make up a model folder named `m`.
pub fn folder(context: &Context) -> Result<()> {
    score_with("m", context)
}

/// The input is the zip file of a model folder.
pub fn zip(context: &Context) -> Result<()> {
    attempt(inspect(context));
    score_with(INPUT, context)
}

/// The input is a PLDA, which scores a few vectors against each other.
pub fn plda(context: &Context) -> Result<()> {
    attempt(inspect(context));
    let mut plda: Plda = context.read(INPUT)?;
    io::to_bytes(&plda, Encoding::Text)?;
    let mut random = Random::new(1);
    let vectors = Matrix::from_fn(5, plda.dim(), |_, _| random.gaussian());
    // Below 1, it is first projected on the directions in which the vectors differ most.
    for target_energy in [1.0, 0.5] {
        attempt(PairScores::by_plda(
            &vectors,
            &plda,
            target_energy,
            PldaOptions::default(),
        ));
    }
    plda.smooth(0.1)
}

fn score_with(folder_name: &str, context: &Context) -> Result<()> {
    let folder = ModelFolder::new(
        FolderContents::read(folder_name, context)?,
        &Device::cpu_with_threads(1)?,
    )?;
    // A few frames of something like noise.
    let samples: Vec<f32> = (0..900).map(|at| (at * at % 2001) as f32).collect();
    let sample_rate = folder.features().sample_rate();
    attempt(folder.stream(sample_rate).and_then(|mut stream| {
        stream.push(&samples)?;
        stream.finish()
    }));
    folder.score(&samples, sample_rate)?;
    Ok(())
}

fn transcript_graph(tree: Tree, transitions: &TransitionModel) -> Result<()> {
    tree.info();
    let word = Pronounced {
        word: 1,
        phones: &[2, 1, 2],
    };
    let compiler = GraphCompiler::new(tree, transitions, &[], &GraphOptions::default())?;
    compiler.compile(&with_optional_silence(&[word], 1)?)?;
    Ok(())
}
