//! From the words of a transcript to the graph that aligns it.
//!
//! A *lexicon* says how each word may be pronounced. With a transcript it gives a *phone graph*: an
//! FST whose inputs are phones and whose outputs are words. [`GraphCompiler`] turns that into a
//! graph of transition-ids, which the search can walk.

mod graph;

pub use graph::{GraphCompiler, GraphOptions, LexiconFst, Pronounced, with_optional_silence};
