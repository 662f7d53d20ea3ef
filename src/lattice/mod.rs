//! Lattices: the word sequences that came close to the best one, with their costs and timings.

mod budget;
mod costs;
mod data;
mod determinize;
mod edit_distance;
mod file;
mod frames;
mod kinds;
mod mbr;
mod nbest;
mod oracle;
mod order;
mod path;
mod phones;
mod prune;
mod rescore;
#[cfg(test)]
mod tests;
mod word_align;

pub(crate) use costs::CostSum;
pub use costs::{Costs, Scales};
pub use data::Lattice;
pub(crate) use data::{LatticeArc, LatticeBuilder, Weight};
pub use determinize::DeterminizeOptions;
pub(crate) use determinize::Determinized;
pub(crate) use edit_distance::{WordErrors, align_word_pairs, word_errors};
pub(crate) use file::{Kind, StateLevel, Stored};
pub(crate) use frames::Depth;
pub use mbr::LatticeWord;
pub(crate) use mbr::{Hypothesis, Sausage};
pub(crate) use oracle::Wildcards;
pub use path::Path;
pub(crate) use path::Route;
pub use rescore::LanguageModel;
pub(crate) use rescore::WordSide;
pub(crate) use word_align::{AlignLexicon, WordSpan};
pub use word_align::{AlignedLattice, WordAlignOptions, WordBoundaries};
