//! Checks the engine on the random graphs of `layers.rs`.
//!
//! [`random_graph`] compares what the engine computes, after it has fused, tiled and batched a
//! graph, with what the f64 evaluator computes from the graph as it was built. [`live_graph`]
//! compares a stream with a run of the whole utterance.
//!
//! A random graph need not have an output. It may read frame `t + 5` where only 3 frames of right
//! context are supplied, and then that output is *not computable*. It may also be unable to stream.
//! The checks decide both without asking the engine, which must refuse exactly those graphs.

use std::sync::Arc;

use super::compare::{F32_TOLERANCE, compare};
use super::layers::{FEATURE_DIM, IVECTOR_DIM, RandomGraph, make_graph};
use super::operands::pick;
use crate::engine::{Chunk, Engine, Live, Shape, Utterance};
use crate::error::{Result, bail, ensure};
use crate::graph::{FrameContext, reference::Reference};
use crate::graph::{Graph, Op, Source};
use crate::io::Key;
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;
use crate::random::Random;

const MOST_CONTEXT: usize = 13;
const LARGEST_STRIDE: usize = 3;

/// The way in which a case passed.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    ValuesMatch,
    RefusedAsNotComputable,
    RefusedToStream,
}

/// How many frames to supply before a chunk's first output and after its last.
fn random_context(random: &mut Random) -> FrameContext {
    FrameContext {
        left: random.below(MOST_CONTEXT + 1) as i32,
        right: random.below(MOST_CONTEXT + 1) as i32,
    }
}

/// A chunk with `context` around `outputs` outputs, which lie `stride` frames apart.
fn shape_with(context: FrameContext, outputs: usize, stride: usize) -> Shape {
    let last_output = ((outputs - 1) * stride) as i32;
    Shape {
        supplied: -context.left..last_output + 1 + context.right,
        first_output: 0,
        outputs,
        stride,
    }
}

/// The engine gives the values that the graph's definition gives, or refuses if there are none.
pub fn random_graph(device: &Device, case: u64) -> Result<()> {
    check_chunks(device, case)?;
    Ok(())
}

/// However its frames arrive, a stream gives exactly the values of the utterance as one chunk.
pub fn live_graph(device: &Device, case: u64) -> Result<()> {
    check_stream(device, case)?;
    Ok(())
}

/// The output of all chunks by the f64 evaluator, row after row. `None` if a row is not computable.
pub fn defined_output(graph: &Graph, utterance: &Utterance) -> Option<Vec<f64>> {
    let mut values = Vec::new();
    for chunk in &utterance.chunks {
        let supplied = chunk.shape.supplied.clone();
        let mut reference = Reference::new(graph, utterance.supply(chunk), supplied);
        for time in chunk.shape.times() {
            values.extend(reference.output(time)?);
        }
    }
    Some(values)
}

fn gaussian_rows(random: &mut Random, rows: usize, cols: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |_, _| random.gaussian())
}

/// Fails unless `outcome` is the error for an output that is not computable.
fn expect_not_computable(what: &str, outcome: Result<Matrix>) -> Result<()> {
    let Err(error) = outcome else {
        bail!("{what} gives an output that is not computable")
    };
    if error.to_string().contains("not computable") {
        Ok(())
    } else {
        Err(error)
    }
}

fn check_chunks(device: &Device, case: u64) -> Result<Pass> {
    /// Few enough that most chunks are cut into several tiles.
    const OUTPUTS_PER_TILE: usize = 7;

    let random = &mut Random::new(case);
    let graph = make_graph(case, random)?.graph;
    let mut utterance = chunked_utterance(random);
    let wanted = defined_output(&graph, &utterance);

    let reach = graph.reach()?;
    utterance.chunks = utterance
        .chunks
        .iter()
        .flat_map(|chunk| chunk.tiles(reach, OUTPUTS_PER_TILE))
        .collect();
    let got = Engine::new(graph, device, Precision::F32)?.compute(utterance);

    let Some(wanted) = wanted else {
        expect_not_computable("the graph", got)?;
        return Ok(Pass::RefusedAsNotComputable);
    };
    compare("the graph", got?.as_slice(), &wanted, F32_TOLERANCE)?;
    Ok(Pass::ValuesMatch)
}

/// An utterance of a few chunks, each with its own place, length, context and i-vector.
fn chunked_utterance(random: &mut Random) -> Utterance {
    const CHUNKS: usize = 3;
    let frames = 1 + random.below(40);
    let stride = 1 + random.below(LARGEST_STRIDE);
    let features = gaussian_rows(random, frames, FEATURE_DIM);
    let ivectors = gaussian_rows(random, CHUNKS, IVECTOR_DIM);
    let mut chunks = Vec::new();
    for ivector in 0..CHUNKS {
        let outputs = 1 + random.below(20);
        let context = random_context(random);
        chunks.push(Chunk {
            frames: 0..frames,
            origin: random.below(frames) as i64,
            ivector,
            shape: shape_with(context, outputs, stride),
        });
    }
    Utterance {
        key: Key::new("check"),
        features,
        ivectors,
        chunks,
    }
}

fn check_stream(device: &Device, case: u64) -> Result<Pass> {
    let random = &mut Random::new(case);
    let RandomGraph {
        graph,
        runs_backward,
    } = make_graph(case, random)?;

    // A stream may be pushed frame by frame, and on a GPU each push costs many launches.
    let most_frames = if device.is_gpu() { 30 } else { 400 };
    let frames = 1 + random.below(most_frames);
    let stride = 1 + random.below(LARGEST_STRIDE);
    let context = random_context(random);
    let features = gaussian_rows(random, frames, FEATURE_DIM);
    let ivector = random.gaussians(IVECTOR_DIM, 1.0);
    let chunk = Chunk {
        frames: 0..frames,
        origin: 0,
        ivector: 0,
        shape: shape_with(context, frames.div_ceil(stride), stride),
    };
    let utterance = || Utterance {
        key: Key::new("check"),
        features: features.clone(),
        ivectors: Matrix::from_row(ivector.clone()),
        chunks: vec![chunk.clone()],
    };

    let engine = Arc::new(Engine::new(graph.clone(), device, Precision::F32)?);
    let noise_seed = utterance().supply(&chunk).seed;
    let one_frame = shape_with(context, 1, stride);
    let stream = Live::new(engine.clone(), &one_frame, ivector.clone(), noise_seed);
    if runs_backward || reads_a_fixed_frame(&graph) {
        ensure!(
            stream.is_err(),
            "a graph that cannot stream was not refused"
        );
        return Ok(Pass::RefusedToStream);
    }
    let streamed = push_in_pieces(stream?, &features, random);

    match engine.compute(utterance()) {
        Ok(whole) => {
            let wanted = whole.convert::<f64>();
            compare("the stream", streamed?.as_slice(), wanted.as_slice(), 0.0)?;
            Ok(Pass::ValuesMatch)
        }
        // The evaluator is slow on so many frames, so it is asked only to confirm a failure.
        Err(error) if defined_output(&graph, &utterance()).is_some() => Err(error),
        Err(error) => {
            expect_not_computable("the whole run", Err(error))?;
            expect_not_computable("the stream", streamed)?;
            Ok(Pass::RefusedAsNotComputable)
        }
    }
}

/// Whether a node reads, at a fixed time, something that is made from the features. A stream cannot
/// do that, because it forgets old frames. The i-vector and constants may be read so.
fn reads_a_fixed_frame(graph: &Graph) -> bool {
    // One pass in order is enough: each recurrence of `layers.rs` starts by reading the features.
    let mut follows_features = vec![false; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        follows_features[id] = matches!(node.op, Op::Source(Source::Features));
        for leaf in node.leaves() {
            if follows_features[leaf.node] {
                if leaf.is_fixed {
                    return true;
                }
                follows_features[id] = true;
            }
        }
    }
    false
}

/// Pushes `features` in pieces of random lengths, some of them empty, and ends the stream. Returns
/// all of its output as one row.
fn push_in_pieces(mut stream: Live, features: &Matrix, random: &mut Random) -> Result<Matrix> {
    let length_bound = pick(random, &[2, 12, 400]);
    let mut output = Vec::new();
    let mut start = 0;
    while start < features.rows() {
        let end = features.rows().min(start + random.below(length_bound));
        let piece = features.part(start..end, 0..FEATURE_DIM);
        output.extend(stream.push(&piece)?.into_vec());
        start = end;
    }
    output.extend(stream.finish()?.into_vec());
    Ok(Matrix::from_row(output))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `cases` cases, all of which must pass, and returns how each did.
    fn run(check: fn(&Device, u64) -> Result<Pass>, device: &Device, cases: u64) -> Vec<Pass> {
        (0..cases)
            .map(|case| check(device, case).unwrap_or_else(|error| panic!("case {case}: {error}")))
            .collect()
    }

    /// The fraction of the cases that passed in this way.
    fn share(passes: &[Pass], way: Pass) -> f64 {
        let count = passes.iter().filter(|&&pass| pass == way).count();
        count as f64 / passes.len() as f64
    }

    #[test]
    fn many_random_graphs_match_their_definitions() {
        let passes = run(check_chunks, &Device::cpu().unwrap(), 3000);
        // A refusal compares no value, so refusals must not crowd out the other cases.
        assert!(share(&passes, Pass::ValuesMatch) > 0.5);
        assert!(share(&passes, Pass::RefusedAsNotComputable) > 0.0);
    }

    #[test]
    fn many_random_graphs_stream_as_they_run_whole() {
        let passes = run(check_stream, &Device::cpu_with_threads(1).unwrap(), 1000);
        assert!(share(&passes, Pass::ValuesMatch) > 0.5);
        assert!(share(&passes, Pass::RefusedAsNotComputable) > 0.0);
        assert!(share(&passes, Pass::RefusedToStream) > 0.0);
    }
}
