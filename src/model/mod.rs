//! Model files as they are stored: reading, writing, editing, describing, and lowering to the graph.
//!
//! Kaldi has three *families* of neural network: nnet1, nnet2 and nnet3. Each has a folder here.
//! They share one representation of a layer, the [`Component`]: a type, and a list of named values.
//! A family declares its types in a table of layouts (see `layout`), from which reading and writing
//! follow. *Lowering* a component means adding to a graph the nodes that compute it. Nothing in
//! this module runs a network.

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
pub use file::{Acoustic, AnyModel, Expected, Network, NetworkFile};
