//! Lattices: the word sequences that came close to the best one, with their costs and timings.

mod data;
mod path;

pub use data::{Costs, Lattice};
pub(crate) use data::{IdSpan, LatticeArc, LatticeBuilder, Weight};
pub use path::Path;
