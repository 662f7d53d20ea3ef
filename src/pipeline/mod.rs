//! From a model file and a tool's options to something that scores features, and from a folder to one for audio.

mod choices;
mod cutter;
mod folder;
mod frames;
mod gmm;
mod model;
mod nnet1;
mod nnet2;
mod nnet3;

pub use choices::{Choices, refuse};
pub use cutter::{Cut, Cutter, IvectorInput};
pub use folder::{AudioStream, FolderOptions, FrontEnd, ModelFolder, Speaker};
pub use frames::FrameStream;
pub use gmm::gmm_recipe;
pub use model::{Model, ModelOptions};
pub use nnet1::{Nnet1Options, Surroundings};
pub use nnet2::Nnet2Options;
pub use nnet3::{ChunkOptions, Nnet3Options};

use crate::graph::Graph;

/// What to compute, and how to cut an utterance for it.
pub struct Recipe {
    pub graph: Graph,
    pub cutter: Cutter,
}
