//! The facts of a neural network, and the command that runs it.

use super::layers::{count_work, layers};
use super::{Report, shown};
use crate::error::Result;
use crate::graph::{Builder, Framing, Graph, Op, Source};
use crate::model::{ModelFile, Network};

/// Pooling over this many frames or more is meant to take a whole utterance.
const WHOLE_UTTERANCE: i32 = 5000;

/// As the file has it, with no layers merged, and its context.
fn lowered(network: &Network) -> Result<(Graph, (i32, i32))> {
    let mut builder = Builder::default();
    let (output, context) = match network {
        Network::Nnet1(nnet) => {
            let features = builder.source(Source::Features, nnet.input_dim().unwrap_or(1))?;
            (nnet.lower(&mut builder, features)?, None)
        }
        Network::Nnet2(nnet) => {
            let features = builder.source(Source::Features, nnet.input_dim()?)?;
            (nnet.lower(&mut builder, features)?, Some(nnet.context()))
        }
        Network::Nnet3(nnet) => (
            nnet.lower(&mut builder)?,
            Some(
                nnet.context()
                    .map(|(left, right)| (left as i32, right as i32))?,
            ),
        ),
    };
    let graph = builder.finish(output)?;
    let context = context.unwrap_or_else(|| graph.spliced_context());
    Ok((graph, context))
}

/// One word of a shell command, which a tool will not take for an option.
fn shell_word(name: &str) -> String {
    let name = if name.starts_with("--") {
        format!("./{name}")
    } else {
        name.to_owned()
    };
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-+=:.,/".contains(c));
    if is_plain {
        name
    } else {
        format!("'{}'", name.replace('\'', "'\\''"))
    }
}

impl Report {
    pub(super) fn network(&mut self, model: ModelFile, subsampling: Option<usize>) -> Result<()> {
        let family = match model.network {
            Network::Nnet1(_) => "nnet1",
            Network::Nnet2(_) => "nnet2",
            Network::Nnet3(_) => "nnet3",
        };
        self.set(
            "kind",
            format!(
                "{family} {}",
                if model.acoustic.is_some() {
                    "acoustic model"
                } else {
                    "network"
                }
            ),
        );
        self.layers = layers(&model)?;
        if model.acoustic.is_some() {
            self.set("priors", model.priors().len());
        }
        self.set(
            "parameters",
            self.layers
                .iter()
                .map(|layer| layer.parameters)
                .sum::<usize>(),
        );
        self.check_age(&model.network);
        self.check_weights(&model);
        match lowered(&model.network) {
            _ if self.layers.is_empty() => self.notes.push("It has no components.".into()),
            Ok((graph, context)) => self.computation(&model, &graph, context, subsampling),
            Err(error) => self.notes.push(format!(
                "The compute tools cannot run it as it is: {error}."
            )),
        }
        Ok(())
    }

    fn check_age(&mut self, network: &Network) {
        if let outdated @ [first, ..] = &network.outdated()[..] {
            self.kaldi_refuses(format!(
                "Kaldi has dropped the form of {} of its components, the first of which is {}. See jebena upgrade.",
                outdated.len(),
                shown(first)
            ));
        }
    }

    fn check_weights(&mut self, model: &ModelFile) {
        let mut total = 0;
        for tensor in self
            .layers
            .iter()
            .flat_map(|layer| &layer.tensors)
            .filter(|tensor| tensor.nan_or_infinite > 0)
        {
            let (count, name) = (tensor.nan_or_infinite, shown(&tensor.name));
            self.notes.push(format!(
                "{name} is NaN or infinite in {count} of its {} values.",
                tensor.len()
            ));
            total += count;
        }
        self.set("nan_or_infinite", total);
        if matches!(&model.network, Network::Nnet1(nnet) if nnet.check_finite().is_err()) {
            self.kaldi_refuses("Kaldi refuses an nnet1 network with such values.".into());
        }
    }

    fn computation(
        &mut self,
        model: &ModelFile,
        graph: &Graph,
        context: (i32, i32),
        subsampling: Option<usize>,
    ) {
        let pools = |width| {
            graph
                .nodes
                .iter()
                .any(|node| matches!(node.op, Op::Window(window) if window.last >= width))
        };
        let (mut framing, mut ivector_dim) = (Framing::Frames { context, stride: 1 }, None);
        let tool = match &model.network {
            Network::Nnet1(_) => {
                let transform =
                    std::path::Path::new(&self.file).with_extension("feature_transform");
                match transform
                    .to_str()
                    .filter(|&name| name != self.file && transform.is_file())
                {
                    Some(name) => format!("nnet-forward --feature-transform={}", shell_word(name)),
                    None => "nnet-forward".into(),
                }
            }
            Network::Nnet2(_) if model.acoustic.is_some() => "nnet-am-compute".into(),
            Network::Nnet2(_) => "nnet-compute".into(),
            Network::Nnet3(_) if model.acoustic.is_none() && pools(WHOLE_UTTERANCE) => {
                framing = Framing::Embedding { least: 100 };
                "nnet3-xvector-compute".into()
            }
            Network::Nnet3(nnet) => {
                let stride = subsampling.unwrap_or_else(|| self.guess_subsampling(model));
                (framing, ivector_dim) = (
                    Framing::Frames { context, stride },
                    nnet.input_dim("ivector"),
                );
                let option = if stride > 1 {
                    format!(" --frame-subsampling-factor={stride}")
                } else {
                    String::new()
                };
                format!(
                    "nnet3-compute{option}{}",
                    ivector_dim.map_or("", |_| " --ivectors=scp:ivectors.scp")
                )
            }
        };
        count_work(&mut self.layers, graph, framing);
        self.set(
            "multiply_adds_per_second",
            self.layers
                .iter()
                .map(|layer| layer.multiply_adds_per_second)
                .sum::<u64>(),
        );
        let features = graph
            .nodes
            .iter()
            .find(|node| matches!(node.op, Op::Source(Source::Features)));
        self.set("input_dim", features.map_or(0, |node| node.dim));
        ivector_dim
            .into_iter()
            .for_each(|dim| self.set("ivector_dim", dim));
        self.set("output_dim", graph.output_dim());
        self.set("left_context", context.0);
        self.set("right_context", context.1);
        self.set("recurrent", graph.groups.iter().any(|group| group.is_cycle));
        self.set("pools_frames", pools(1));
        self.runs_with(&tool);
    }

    pub(super) fn runs_with(&mut self, tool: &str) {
        self.set(
            "command",
            format!(
                "jebena {tool} {} scp:feats.scp ark:output.ark",
                shell_word(&self.file)
            ),
        );
    }

    /// The file does not hold the factor. Chain training leaves a second output, and no priors.
    fn guess_subsampling(&mut self, model: &ModelFile) -> usize {
        if !model.priors().is_empty() || self.layers.iter().all(|layer| layer.name != "output-xent")
        {
            return 1;
        }
        self.notes
            .push("It looks like a chain model, so one output in 3 frames is assumed.".into());
        3
    }
}
