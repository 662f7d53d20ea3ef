//! Queues the steps of a batch on a stream, with as few calls of the driver as it can.
//!
//! A recurrence has hundreds of small kernels, each of which runs for about as long as the host
//! takes to launch it. They are cut into *stretches*, and each stretch is replayed as a CUDA graph.
//!
//! A graph fixes its kernels' grids and parameters. So that one graph serves many stretches, a
//! parameter is only an address in a small *slate*, to which the stretch's arguments are copied
//! first, and the grids are rounded up. An LSTM's rounds all look alike, and so need few graphs.

use std::collections::HashMap;

use super::calls::{Call, Calls};
use super::{Launch, args};
use crate::cuda::graph::{Graph, GraphNode};
use crate::cuda::kernels::Kernel;
use crate::cuda::stream::Grid;
use crate::cuda::{Buffer, Stream};
use crate::error::Result;
use crate::tuning::gpu::{MAX_CHAINED_COPIES, MAX_GRAPH_CALLS, MAX_GRAPHS, MIN_GRAPH_CALLS};

/// No call has larger arguments than the longest chain.
const MAX_CALL_BYTES: usize =
    size_of::<args::ChainArgs>() + MAX_CHAINED_COPIES * size_of::<args::CopyStepArgs>();
const SLATE_WORDS: usize = MAX_GRAPH_CALLS * MAX_CALL_BYTES / size_of::<u64>();

pub struct StepQueue {
    pub stream: Stream,
    /// Those of the latest calls.
    arguments: Option<Buffer<u64>>,
    replayer: Replayer,
}

#[derive(Default)]
struct Replayer {
    slate: Option<Buffer<u64>>,
    graphs: HashMap<Vec<GraphNode>, Graph>,
}

impl StepQueue {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            arguments: None,
            replayer: Replayer::default(),
        }
    }

    /// Queues the steps, in order.
    pub fn push(&mut self, launches: &[Launch]) -> Result<()> {
        let stream = &self.stream;
        let calls = Calls::new(stream, launches);
        let arguments = stream.reserve(&mut self.arguments, calls.arguments.len())?;
        arguments.write(0, &calls.arguments)?;

        let groups = calls.list.chunk_by(|one, next| one.cycle == next.cycle);
        for stretch in groups.flat_map(|group| group.chunks(MAX_GRAPH_CALLS)) {
            if stretch[0].cycle.is_some() && stretch.len() >= MIN_GRAPH_CALLS {
                self.replayer.replay(stretch, arguments)?;
                continue;
            }
            for call in stretch {
                // SAFETY: see `Calls`.
                unsafe {
                    stream.launch(call.kernel, call.grid, arguments.address(call.args.start))?
                };
            }
        }
        Ok(())
    }
}

impl Replayer {
    fn replay(&mut self, stretch: &[Call], arguments: &Buffer<u64>) -> Result<()> {
        let stream = arguments.stream();
        let slate = stream.reserve(&mut self.slate, SLATE_WORDS)?;
        let first_word = stretch[0].args.start;
        slate.copy_from(arguments, first_word..stretch[stretch.len() - 1].args.end)?;

        let grids = shared_grids(stretch);
        let node_of = |call: &Call| GraphNode {
            kernel: call.kernel,
            grid: grids[&call.kernel],
            args_address: slate.address(call.args.start - first_word),
        };
        let nodes: Vec<GraphNode> = stretch.iter().map(node_of).collect();
        if !self.graphs.contains_key(&nodes) {
            if self.graphs.len() == MAX_GRAPHS {
                self.graphs.clear();
            }
            self.graphs
                .insert(nodes.clone(), Graph::new(stream, &nodes)?);
        }
        // SAFETY: see `Calls`. The stream copies the arguments first, and a larger grid does no harm.
        unsafe { self.graphs[&nodes].launch() }
    }
}

/// For each kernel of the stretch, a grid in powers of two that is large enough for all its calls.
fn shared_grids(stretch: &[Call]) -> HashMap<Kernel, Grid> {
    let mut grids = HashMap::new();
    for call in stretch {
        let grid = grids.entry(call.kernel).or_insert(call.grid);
        grid.x = grid.x.max(call.grid.x).next_power_of_two();
        grid.y = grid.y.max(call.grid.y).next_power_of_two();
    }
    grids
}
