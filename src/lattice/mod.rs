//! Lattices: the word sequences that came close to the best one, with their costs and timings.

mod costs;
mod data;
mod determinize;
mod file;
mod frames;
mod kinds;
mod nbest;
mod order;
mod path;
mod phones;
mod prune;
#[cfg(test)]
mod tests;

pub(crate) use costs::CostSum;
pub use costs::{Costs, Scales};
pub use data::Lattice;
pub(crate) use data::{IdSpan, LatticeArc, LatticeBuilder, Weight};
pub use determinize::DeterminizeOptions;
pub(crate) use determinize::Determinized;
pub(crate) use file::{Kind, StateLevel, Stored};
pub(crate) use frames::Depth;
pub use path::Path;
pub(crate) use path::Route;
