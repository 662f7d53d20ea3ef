//! The HMM half of an acoustic model. We copy it, describe it and build it; decoding with it is Kaldi's job.

mod topology;
mod transitions;
mod tree;

pub use topology::Topology;
pub use transitions::TransitionModel;
pub use tree::Tree;
