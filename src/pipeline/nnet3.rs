//! What `nnet3-compute`, `nnet3-compute-batch` and `nnet3-xvector-compute` compute.
//!
//! The three run the same graph, and differ only in how they cut an utterance.

use super::cutter::Policy;
use super::{ChunkOptions, Cutter, LoweredModel, ModelOptions};
use crate::engine::{Chunking, XvectorChunking};
use crate::error::{Result, ensure, ensure_option};
use crate::graph::{Builder, FrameContext, Graph, lcm};
use crate::io::options::given;
use crate::limits;
use crate::log::verbose;
use crate::model::nnet3::Nnet;
use crate::model::{NetworkFile, layers};
use crate::ops::Unary;

pub fn lower_model(mut model: NetworkFile<Nnet>, options: &ModelOptions) -> Result<LoweredModel> {
    let graph = lower(&mut model, options)?;
    let nnet = &model.network;
    let policy = if options.xvector {
        Policy::Xvector(xvector_chunking(&options.chunking)?)
    } else {
        Policy::Chunks(frame_chunking(nnet, options)?, graph.reach()?)
    };
    let cutter = Cutter {
        input_dim: nnet.input_dim("input").unwrap_or(0),
        ivector_dim: nnet.input_dim("ivector").unwrap_or(0),
        policy,
    };
    Ok(LoweredModel { graph, cutter })
}

/// The graph of the network, followed by the priors, the acoustic scale and the exponential.
///
/// The network is left as it was lowered: in test mode, and with the chosen node as its output.
fn lower(model: &mut NetworkFile<Nnet>, options: &ModelOptions) -> Result<Graph> {
    let output = &options.output;
    ensure_option!(
        !output.use_priors || model.acoustic.is_some(),
        "`use_priors` needs an acoustic model, not a raw network"
    );
    if let Some(node) = given(&options.output_node) {
        model.network.select_output(node)?;
    }
    model.network.prepare_for_test()?;

    let mut graph = Builder::default();
    let mut signal = model.network.lower(&mut graph)?;
    // A chain model is an acoustic model without priors.
    let priors = model.prior_weights();
    if output.use_priors && !priors.is_empty() {
        ensure!(
            priors.len() == signal.dim(),
            "the model has {} priors, but {} outputs",
            priors.len(),
            signal.dim()
        );
        signal = layers::subtract_logs(&mut graph, signal, &priors)?;
    }
    let mut functions = vec![Unary::Times(output.acoustic_scale)];
    if output.apply_exp {
        functions.push(Unary::Exp);
    }
    signal = graph.map(signal, &functions)?;
    graph.finish(signal)
}

/// The chunks of a network that gives an output for each frame, or for every few.
fn frame_chunking(nnet: &Nnet, options: &ModelOptions) -> Result<Chunking> {
    let chunks = &options.chunking;
    let subsampling = options.frame_subsampling_factor;
    let asked = chunks.frames_per_chunk;
    ensure_option!(
        subsampling > 0 && asked > 0,
        "`frame_subsampling_factor` and `frames_per_chunk` must be positive"
    );
    let left = chunks.extra_left_context;
    let right = chunks.extra_right_context;
    let initial_left = chunks.extra_left_context_initial.unwrap_or(left);
    let final_right = chunks.extra_right_context_final.unwrap_or(right);
    for frames in [subsampling, left, right, initial_left, final_right] {
        ensure_option!(
            frames <= limits::CONTEXT,
            "{frames} frames of extra context or subsampling are beyond the limit of {}",
            limits::CONTEXT
        );
    }

    // Each chunk must begin in the same phase of the subsampling, and of any period in the network.
    let period = lcm(subsampling, nnet.modulus());
    // Half the limit leaves room for rounding up, and for the context.
    let frames_per_chunk = asked.min(limits::FRAMES / 2).next_multiple_of(period);
    if frames_per_chunk > asked {
        verbose!(
            "Increasing the frames per chunk from {asked} to {frames_per_chunk}, a multiple of the subsampling and \
             the model's modulus"
        );
    }
    Ok(Chunking {
        context: nnet.context()?,
        subsampling,
        frames_per_chunk,
        extra: FrameContext {
            left: left as i32,
            right: right as i32,
        },
        extra_at_edges: FrameContext {
            left: initial_left as i32,
            right: final_right as i32,
        },
        equal_chunks: chunks.equal_chunks,
        short_keeps_length: chunks.ensure_exact_final_context,
    })
}

/// The chunks of a network that gives one embedding for each.
fn xvector_chunking(options: &ChunkOptions) -> Result<XvectorChunking> {
    ensure_option!(
        options.chunk_size != Some(0),
        "`chunk_size` must be positive, if it is given"
    );
    let min_frames = options.min_chunk_size.unwrap_or(0);
    ensure_option!(
        min_frames <= limits::CONTEXT,
        "`min_chunk_size` is beyond the limit of {} frames",
        limits::CONTEXT
    );
    Ok(XvectorChunking {
        size: options.chunk_size,
        min_frames,
        pad: options.pad_input,
    })
}
