//! Model files as they are stored, one folder for each family: layouts, edits, info, and lowering to the graph.

mod component;
mod file;
pub mod gmm;
pub mod hmm;
pub mod layers;
mod layout;
pub mod nnet1;
pub mod nnet2;
pub mod nnet3;
pub mod parameters;
mod summary;
mod upgrade;

pub use component::{Component, ComponentType, Value};
pub use file::{Acoustic, AnyModel, Expected, ModelFile, Network};
