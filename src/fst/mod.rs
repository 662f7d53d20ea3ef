//! Finite-state transducers (FSTs) in OpenFst's formats, and their symbol tables.
//!
//! A decoding graph, such as `HCLG.fst`, is an FST. Each of its arcs has a transition-id as its
//! input, a word as its output, and a cost. The label 0 is *epsilon*, and stands for nothing.

mod builder;
mod file;
pub(crate) mod header;
mod look_ahead;
mod rewrite;
mod stored;
mod symbols;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod transducer;

pub(crate) use builder::FstBuilder;
pub use look_ahead::LookAheadGraph;
pub use stored::Fst;
pub use symbols::SymbolTable;
pub(crate) use transducer::{Arc, ArcVisitor, EPSILON, StateKey, Transducer};
