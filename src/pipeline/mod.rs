//! Makes a [`Model`], which scores features, from a model file and options. Makes a
//! [`ModelFolder`], which scores audio, from a folder.
//!
//! Each family's compute tool does more than run its network: it pads and cuts the utterance, and
//! applies logs and priors to the output. The files named after the families turn that into a
//! [`LoweredModel`]: a graph, and a rule for cutting utterances. The code that runs a
//! `LoweredModel` is the same for all families.

mod cutter;
#[cfg(feature = "search")]
mod feed;
mod feeder;
mod folder;
mod frames;
mod gmm;
mod model;
mod nnet1;
mod nnet2;
mod nnet3;
mod options;

pub use cutter::{Cut, Cutter, Ivectors, mean_embedding};
#[cfg(feature = "search")]
pub use feed::{GmmScorer, LoopedModel, ScoreSink};
pub use folder::{AudioStream, FolderContents, FolderOptions, ModelFolder, Speaker};
#[cfg(feature = "search")]
pub use folder::{
    DecodingFolder, Folder, FrontEnd, Layout, Neighbours, OnlineModel, OnlineStream, Transforms,
};
pub use frames::FrameStream;
pub use model::{Model, Utterance};
pub use nnet1::class_prior_terms;
pub use options::{ChunkOptions, ModelOptions, OutputOptions, names};

use crate::error::Result;
use crate::file::Family;
use crate::graph::Graph;
use crate::model::{AnyModel, Network, NetworkFile};

/// What to compute, and how to cut an utterance for it.
pub struct LoweredModel {
    pub graph: Graph,
    pub cutter: Cutter,
}

impl LoweredModel {
    /// What the compute tool of the model's family does with these options.
    pub fn new(model: AnyModel, options: &ModelOptions) -> Result<Self> {
        options.check_for(Family::of(&model))?;
        match model {
            AnyModel::Gmm(model) => gmm::lower_model(&model.mixtures),
            AnyModel::Neural(NetworkFile { network, acoustic }) => match network {
                Network::Nnet1(nnet) => nnet1::lower_model(nnet, options),
                Network::Nnet2(network) => {
                    nnet2::lower_model(NetworkFile { network, acoustic }, options)
                }
                Network::Nnet3(network) => {
                    nnet3::lower_model(NetworkFile { network, acoustic }, options)
                }
            },
        }
    }
}
