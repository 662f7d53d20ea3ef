//! What the targets in `fuzz/` do with their input, and the same on seeded damage as a test.
//!
//! A result and a refusal are both fine: a finding is a panic, a hang, or too much memory. Nothing here reads the disk
//! or runs a command, since the input stands in for all files.

use crate::adaptation::GaussianPosteriors;
use crate::error::Result;
use crate::export::{self, OnnxOptions};
use crate::features::FeatureExtractor;
use crate::file::{Edit, Family, ModelFile};
use crate::fst::{Fst, LookAheadGraph, Transducer};
use crate::io::{
    self, Context, Decode, Encoding, MemoryFiles, Posteriors, TableLookup, TableReader, Token,
    Tokens, Wave, WaveStream,
};
use crate::lexicon::{GraphCompiler, GraphOptions, Pronounced, with_optional_silence};
use crate::matrix::{
    BlockFile, CompressedMatrix, Compression, Device, HtkMatrix, Matrix, Object, SphinxMatrix,
};
use crate::model::hmm::{Topology, TransitionIds, TransitionModel, Tree};
use crate::pipeline::{FolderContents, Model, ModelFolder, ModelOptions};
use crate::random::Random;
use crate::search::{Ending, Keep, Search, SearchOptions};

/// The name of the first file in a target's input.
const INPUT: &str = "input";
/// Followed by a name and a line end, this begins a further file.
const NEXT_FILE: &[u8] = b"\n=== ";

/// Runs one target. Returns whether the input was accepted.
pub fn run(target: &str, bytes: &[u8]) -> bool {
    let context = &Context::new().with_files(split_into_files(bytes));
    let outcome = match target {
        "tables" => tables(context),
        "compressed" => compressed(context),
        "nnet1" | "nnet2" | "nnet3" | "gmm" => model(context),
        "edits" => edits(context),
        "wave" => wave(context),
        "safetensors" => safetensors(bytes),
        "folder" => folder(context),
        "graphs" => graphs(context),
        _ => panic!("there is no target {target}"),
    };
    // Showing an error must not panic either.
    outcome.map_err(|error| error.to_string()).is_ok()
}

fn split_into_files(mut rest: &[u8]) -> MemoryFiles {
    let mut files = MemoryFiles::default();
    let mut name = INPUT.to_owned();
    while let Some(end) = rest
        .windows(NEXT_FILE.len())
        .position(|window| window == NEXT_FILE)
    {
        files.insert(name, rest[..end].to_vec());
        let mut name_and_rest = rest[end + NEXT_FILE.len()..].splitn(2, |&byte| byte == b'\n');
        name = String::from_utf8_lossy(name_and_rest.next().unwrap_or_default()).into();
        rest = name_and_rest.next().unwrap_or_default();
    }
    files.insert(name, rest.to_vec());
    files
}

/// For a step that may be refused without ending the target, so that the later steps are tried too.
fn attempt<T>(_outcome: Result<T>) {}

fn inspect(context: &Context) -> Result<()> {
    let report = export::inspect(context, INPUT, None)?;
    report.text();
    report.html();
    report.json()?;
    Ok(())
}

/// Accepts an input that is a table of numbers, as an archive or as a script file.
fn tables(context: &Context) -> Result<()> {
    attempt(table(context, "ark,s,cs,p:input"));
    let as_archive = table(context, "ark:input");
    let as_script = table(context, "scp:input");
    as_archive.or(as_script)
}

fn table(context: &Context, specifier: &str) -> Result<()> {
    fn read_as<T: Decode>(context: &Context, specifier: &str) -> Result<()> {
        TableReader::<T>::open_in(context, specifier)?.try_for_each(|entry| entry.map(drop))
    }
    attempt(read_as::<Matrix<f64>>(context, specifier));
    attempt(read_as::<Vec<f32>>(context, specifier));
    attempt(read_as::<f32>(context, specifier));
    attempt(read_as::<Token>(context, specifier));
    attempt(read_as::<Tokens>(context, specifier));
    attempt(read_as::<Posteriors>(context, specifier));
    attempt(read_as::<GaussianPosteriors>(context, specifier));
    attempt(read_as::<HtkMatrix>(context, specifier));
    attempt(read_as::<SphinxMatrix>(context, specifier));
    attempt(export::inspect(context, specifier, None));
    let mut table = TableLookup::<Object>::open_in(context, specifier)?;
    for key in table.keys()? {
        table.get(key)?;
    }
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

/// Accepts the lexicon graph of a look-ahead graph, or a table of graphs.
fn graphs(context: &Context) -> Result<()> {
    attempt(inspect(context));
    attempt(context.read::<Fst>(INPUT).and_then(search));
    if let Ok(graph) = LookAheadGraph::read(context, INPUT, "Gr.fst", "disambig_tid.int") {
        return search(graph.composition()?);
    }
    for entry in TableReader::<Fst>::open_in(context, "ark:input")? {
        let (_, graph) = entry?;
        io::to_bytes(&graph, Encoding::Binary)?;
        attempt(search(graph));
    }
    Ok(())
}

/// Searches a graph for a few frames.
fn search(graph: impl Transducer) -> Result<()> {
    const PDFS: usize = 4;
    const FRAMES: usize = 8;

    let ids = TransitionIds::one_for_each_pdf(PDFS);
    let mut search = Search::over(graph, &ids, &SearchOptions::default(), Keep::Lattice)?;
    let mut random = Random::new(1);
    search.advance(&Matrix::from_fn(FRAMES, PDFS, |_, _| random.gaussian()))?;
    search.best_path(Ending::Final);
    search.lattice(Ending::Final)?;
    Ok(())
}

fn compressed(context: &Context) -> Result<()> {
    attempt(inspect(context));
    attempt(context.read::<BlockFile<f32>>(INPUT));
    let matrix: Matrix = context.read(INPUT)?;
    // Kaldi's numbers for its methods of compression.
    for method in 1..=7 {
        let compressed = CompressedMatrix::new(&matrix, Compression::numbered(method)?)?;
        io::to_bytes(&compressed, Encoding::Text)?;
    }
    Ok(())
}

fn model(context: &Context) -> Result<()> {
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
fn edits(context: &Context) -> Result<()> {
    let mut file = ModelFile::from_bytes(include_bytes!(
        "../testdata/nnet3/descriptor-recurrence.raw"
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

fn wave(context: &Context) -> Result<()> {
    let mut stream = WaveStream::open(context, INPUT)?;
    while let Ok(Some(_)) = stream.next_piece() {}
    let wave: Wave = context.read(INPUT)?;
    io::to_bytes(&wave, Encoding::Binary)?;
    let extractor = FeatureExtractor::mfcc(&[
        "--sample-frequency=8000",
        "--allow-downsample",
        "--allow-upsample",
    ])?;
    extractor.compute(wave.channel(0), wave.sample_rate())?;
    Ok(())
}

/// The input holds the weights of a fixed nnet1 network.
fn safetensors(bytes: &[u8]) -> Result<()> {
    let mut file = ModelFile::from_bytes(include_bytes!("../testdata/nnet1/lstm.nnet"))?;
    file.load_safetensors(bytes)?;
    compute(file)
}

/// The input's files make up a model folder named `m`.
fn folder(context: &Context) -> Result<()> {
    let folder = ModelFolder::new(
        FolderContents::read("m", context)?,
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The damaged copies of each file: enough to reach most fields, and few enough for a test.
    const FLIPS: usize = 300;
    /// The size in bytes below which a file is cut at every byte.
    const SMALL_FILE: usize = 6000;

    /// Cuts a small file at every byte and a large one at some, and then flips bits.
    fn damage(target: &str, path: &Path) {
        let bytes = std::fs::read(path).unwrap();
        let mut random = Random::new(1);
        assert!(run(target, &bytes), "{} is refused whole", path.display());
        let cuts: Vec<usize> = if bytes.len() < SMALL_FILE {
            (0..bytes.len()).collect()
        } else {
            (0..FLIPS).map(|_| random.below(bytes.len())).collect()
        };
        let refusals = cuts
            .iter()
            .filter(|&&end| !run(target, &bytes[..end]))
            .count();
        assert!(refusals > 0, "no cut of {} is refused", path.display());
        for _ in 0..FLIPS {
            let mut damaged = bytes.clone();
            damaged[random.below(bytes.len())] ^= 1 << random.below(8);
            run(target, &damaged);
        }
    }

    #[test]
    fn damaged_models_give_a_result_or_an_error() {
        let files = [
            ("nnet1", "nnet1/dnn.nnet"),
            ("nnet1", "nnet1/blstm.nnet"),
            ("nnet1", "nnet1/parallel-nested.nnet"),
            ("nnet2", "nnet2/am.mdl"),
            ("nnet2", "legacy/mixture.bin.raw"),
            ("nnet2", "legacy/reduce.txt.raw"),
            ("nnet3", "nnet3/descriptor-recurrence-failover.raw"),
            ("nnet3", "nnet3/cnn-tdnnf.mdl"),
            ("nnet3", "nnet3/sad.raw"),
        ];
        for (target, file) in files {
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
