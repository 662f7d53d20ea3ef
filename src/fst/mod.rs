//! Finite-state transducers (FSTs) in OpenFst's formats, and their symbol tables.
//!
//! A decoding graph, such as `HCLG.fst`, is an FST. Each of its arcs has a transition-id as its
//! input, a word as its output, and a cost. The label 0 is *epsilon*, and stands for nothing.

mod builder;
mod stored;
mod transducer;

pub(crate) use builder::FstBuilder;
pub(crate) use stored::Arcs;
pub use stored::Fst;
pub(crate) use transducer::{Arc, ArcVisitor, EPSILON, StateKey, Transducer};
