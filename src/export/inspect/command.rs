//! Chooses the tool that runs a model, and spells out its command line.

use std::path::Path;

use super::Report;
use crate::graph::{Graph, Op};
use crate::model::{Network, NetworkFile};

/// A network that pools this many frames ahead, or more, is meant to pool a whole utterance.
/// Recipes for x-vectors have 10,000, and those that detect speech about 100.
const WHOLE_UTTERANCE_FRAMES: i32 = 1000;

/// The frame subsampling factor of Kaldi's chain recipes.
const CHAIN_SUBSAMPLING: usize = 3;

/// The tool that runs a network, with the settings that it needs.
pub enum Tool {
    Nnet1 {
        feature_transform: Option<String>,
    },
    Nnet2Acoustic,
    Nnet2Raw,
    Nnet3 {
        subsampling: usize,
        ivector_dim: Option<usize>,
    },
    Xvector,
}

impl Tool {
    /// The tool's name and options, as they are typed.
    pub fn name_and_options(&self) -> String {
        match self {
            Self::Nnet1 { feature_transform } => match feature_transform {
                Some(file) => format!("nnet-forward --feature-transform={}", shell_word(file)),
                None => "nnet-forward".into(),
            },
            Self::Nnet2Acoustic => "nnet-am-compute".into(),
            Self::Nnet2Raw => "nnet-compute".into(),
            Self::Nnet3 {
                subsampling,
                ivector_dim,
            } => {
                let mut words = String::from("nnet3-compute");
                if *subsampling > 1 {
                    words += &format!(" --frame-subsampling-factor={subsampling}");
                }
                if ivector_dim.is_some() {
                    words += " --ivectors=scp:ivectors.scp";
                }
                words
            }
            Self::Xvector => "nnet3-xvector-compute".into(),
        }
    }
}

/// Whether some node sums over a window that reaches at least `frames` ahead.
pub fn pools_ahead(graph: &Graph, frames: i32) -> bool {
    graph
        .nodes
        .iter()
        .any(|node| matches!(node.op, Op::Window(window) if window.last >= frames))
}

impl Report {
    /// `graph` is the lowered form of `model`. `subsampling` is guessed if absent.
    pub(super) fn choose_tool(
        &mut self,
        model: &NetworkFile,
        graph: &Graph,
        subsampling: Option<usize>,
    ) -> Tool {
        let is_acoustic = model.acoustic.is_some();
        match &model.network {
            Network::Nnet1(_) => Tool::Nnet1 {
                feature_transform: feature_transform_beside(&self.file),
            },
            Network::Nnet2(_) if is_acoustic => Tool::Nnet2Acoustic,
            Network::Nnet2(_) => Tool::Nnet2Raw,
            Network::Nnet3(_) if !is_acoustic && pools_ahead(graph, WHOLE_UTTERANCE_FRAMES) => {
                Tool::Xvector
            }
            Network::Nnet3(nnet) => Tool::Nnet3 {
                subsampling: subsampling.unwrap_or_else(|| self.guess_subsampling(model)),
                ivector_dim: nnet.input_dim("ivector"),
            },
        }
    }

    /// A file does not hold its subsampling factor, but a chain model can be recognised.
    fn guess_subsampling(&mut self, model: &NetworkFile) -> usize {
        if !model.looks_like_chain() {
            return 1;
        }
        self.note(format!(
            "It looks like a chain model, so one output in {CHAIN_SUBSAMPLING} frames is assumed."
        ));
        CHAIN_SUBSAMPLING
    }

    /// Adds the command that runs the file. `tool` is the name of a tool, with any options.
    pub(super) fn set_command(&mut self, tool: &str) {
        let model = shell_word(&self.file);
        let command = format!("jebena {tool} {model} scp:feats.scp ark:output.ark");
        self.set("command", command);
    }
}

/// The `final.feature_transform` that nnet1's recipes leave beside `final.nnet`, if it is there.
fn feature_transform_beside(network_file: &str) -> Option<String> {
    let path = Path::new(network_file).with_extension("feature_transform");
    let name = path.to_str()?;
    if name == network_file || !path.is_file() {
        return None;
    }
    Some(name.to_owned())
}

/// A file's name as one word of a shell command, which no tool will take for an option.
pub fn shell_word(name: &str) -> String {
    let name = if name.starts_with("--") {
        format!("./{name}")
    } else {
        name.to_owned()
    };
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "_-+=:.,/".contains(character);
    if name.chars().all(is_plain) {
        name
    } else {
        format!("'{}'", name.replace('\'', r"'\''"))
    }
}
