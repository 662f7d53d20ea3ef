//! What the Python package needs beyond the public API. Nothing here is a promise.

mod data_dir;
mod describe;
mod tables;
mod training;

pub use data_dir::{DataUtterance, read_data_dir, segment_samples};
pub use describe::{
    ModelInfo, describe, input_features, ivector_period, pdfs_of, phones_of, read_folder,
};
pub use tables::{FramePosteriors, LatticeExit, lattice_exits, lattice_posteriors, lattice_start};
pub use training::{NewWeight, TracedModel, prepare_copy, read_weights, set_weights, trace};

pub use crate::export::{Constant, Operator, Program};
