//! The facts of a neural network.

use super::command::{Tool, pools_ahead};
use super::layers::{count_multiply_adds, layers};
use super::{Report, printable};
use crate::error::Result;
use crate::graph::{Builder, FrameContext, Framing, Graph, Op, Source};
use crate::model::{Network, NetworkFile};

/// The default of `nnet3-xvector-compute --min-chunk-size`.
const XVECTOR_MIN_FRAMES: usize = 100;

/// A network's graph with no nodes merged, so that each node belongs to one layer of the file.
struct Lowered {
    graph: Graph,
    /// The frames that an output needs to its left and to its right.
    context: FrameContext,
}

fn lower(network: &Network) -> Result<Lowered> {
    let mut builder = Builder::default();
    match network {
        Network::Nnet1(nnet) => {
            let features = builder.source(Source::Features, nnet.input_dim().unwrap_or(1))?;
            let output = nnet.lower(&mut builder, features)?;
            let graph = builder.finish(output)?;
            let context = graph.spliced_context();
            Ok(Lowered { graph, context })
        }
        Network::Nnet2(nnet) => {
            let features = builder.source(Source::Features, nnet.input_dim()?)?;
            let output = nnet.lower(&mut builder, features)?;
            let context = nnet.context();
            let graph = builder.finish(output)?;
            Ok(Lowered { graph, context })
        }
        Network::Nnet3(nnet) => {
            let output = nnet.lower(&mut builder)?;
            let context = nnet.context()?;
            let graph = builder.finish(output)?;
            Ok(Lowered { graph, context })
        }
    }
}

pub fn kind_name(model: &NetworkFile) -> String {
    let family = match model.network {
        Network::Nnet1(_) => "nnet1",
        Network::Nnet2(_) => "nnet2",
        Network::Nnet3(_) => "nnet3",
    };
    if model.acoustic.is_some() {
        format!("{family} acoustic model")
    } else {
        format!("{family} network")
    }
}

/// The dimension of the features, or 0 if the graph reads none.
fn input_dim(graph: &Graph) -> usize {
    let mut nodes = graph.nodes.iter();
    let features = nodes.find(|node| matches!(node.op, Op::Source(Source::Features)));
    features.map_or(0, |node| node.dim)
}

impl Report {
    pub(super) fn describe_network(
        &mut self,
        model: &NetworkFile,
        subsampling: Option<usize>,
    ) -> Result<()> {
        self.set("kind", kind_name(model));
        self.layers = layers(model)?;
        if model.acoustic.is_some() {
            self.set("priors", model.priors().len());
        }
        let parameters: usize = self.layers.iter().map(|layer| layer.parameters).sum();
        self.set("parameters", parameters);
        self.note_outdated_components(&model.network);
        self.note_non_finite_weights(&model.network);

        if self.layers.is_empty() {
            self.note("It has no components.");
            return Ok(());
        }
        match lower(&model.network) {
            Ok(lowered) => self.describe_computation(model, &lowered, subsampling),
            Err(error) => self.note(format!(
                "The compute tools cannot run it as it is: {error}."
            )),
        }
        Ok(())
    }

    fn note_outdated_components(&mut self, network: &Network) {
        let outdated = network.outdated();
        if let Some(first) = outdated.first() {
            self.kaldi_refuses(format!(
                "Kaldi has dropped the form of {} of its components, the first of which is {}. \
                 See jebena upgrade.",
                outdated.len(),
                printable(first)
            ));
        }
    }

    fn note_non_finite_weights(&mut self, network: &Network) {
        let mut total = 0;
        for tensor in self.layers.iter().flat_map(|layer| &layer.tensors) {
            let count = tensor.nan_or_infinite;
            if count > 0 {
                self.notes.push(format!(
                    "{} is NaN or infinite in {count} of its {} values.",
                    printable(&tensor.name),
                    tensor.len()
                ));
                total += count;
            }
        }
        self.set("nan_or_infinite", total);

        if let Network::Nnet1(nnet) = network
            && nnet.check_finite().is_err()
        {
            self.kaldi_refuses("Kaldi refuses an nnet1 network with such values.");
        }
    }

    /// The facts of running the network: its cost, dimensions, context and command.
    fn describe_computation(
        &mut self,
        model: &NetworkFile,
        lowered: &Lowered,
        subsampling: Option<usize>,
    ) {
        let graph = &lowered.graph;
        let context = lowered.context;
        let tool = self.choose_tool(model, graph, subsampling);

        let framing = match tool {
            Tool::Xvector => Framing::Embedding {
                min_frames: XVECTOR_MIN_FRAMES,
            },
            Tool::Nnet3 { subsampling, .. } => Framing::Frames {
                context,
                stride: subsampling,
            },
            _ => Framing::Frames { context, stride: 1 },
        };
        count_multiply_adds(&mut self.layers, graph, framing);
        let layer_costs = self
            .layers
            .iter()
            .map(|layer| layer.multiply_adds_per_second);
        self.set("multiply_adds_per_second", layer_costs.sum::<u64>());

        self.set("input_dim", input_dim(graph));
        if let Tool::Nnet3 { ivector_dim, .. } = tool
            && let Some(dim) = ivector_dim
        {
            self.set("ivector_dim", dim);
        }
        self.set("output_dim", graph.output_dim());

        self.set("left_context", context.left);
        self.set("right_context", context.right);
        self.set("recurrent", graph.groups.iter().any(|group| group.is_cycle));
        self.set("pools_frames", pools_ahead(graph, 1));
        self.set_command(&tool.name_and_options());
    }
}
