//! From the words of a transcript to the graph that aligns it.
//!
//! A *lexicon* says how each word may be pronounced. With a transcript it gives a *phone graph*: an
//! FST whose inputs are phones and whose outputs are words. [`GraphCompiler`] turns that into a
//! graph of transition-ids, which the search can walk.
//!
//! A [`Lexicon`] is made from a [`Dictionary`], and takes the words that [`split_into_words`] finds in
//! a text. A [`LexiconFst`] is Kaldi's `L.fst`, and takes their numbers.

mod acceptor;
mod dictionary;
mod graph;
mod phones;
mod text;

pub use acceptor::{Lexicon, SilenceModel, SpecialPhones, Unit, WORDS_FOR_UNKNOWN};
pub use dictionary::Dictionary;
pub use graph::{GraphCompiler, GraphOptions, LexiconFst, Pronounced, with_optional_silence};
pub use phones::{PhoneSet, Place};
pub use text::{Spelling, Vocabulary, lean_together, normalize, split_into_words};
