//! Graphs that are composed on the fly, from Vosk's `HCLr.fst` and `Gr.fst`.
//!
//! The *lexicon graph* turns transition-ids into any words, and the *grammar* gives word sequences
//! their costs. Composed beforehand, they would be many times as large. `compose.rs` explains how
//! the search walks them together.

mod compose;
mod extra_costs;
mod grammar;
mod lexicon;
mod ngram;
mod outlook;
mod phrases;
mod reach;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::compose::Composition;
use self::grammar::Grammar;
use self::lexicon::LexiconGraph;
use self::outlook::SpareCaches;
use super::{Fst, SymbolTable};
use crate::error::Result;
use crate::io::Context;

/// A decoding graph in two parts, which the search composes as it goes.
///
/// A clone shares both parts, also between threads.
#[derive(Clone)]
pub struct LookAheadGraph {
    lexicon: Arc<LexiconGraph>,
    grammar: Arc<Grammar>,
    /// They are true of this pair alone.
    spare_caches: Arc<SpareCaches>,
    words: Option<SymbolTable>,
    /// The lexicon graph's label for each word, if the grammar that was read numbers them otherwise.
    lexicon_labels: Option<Arc<FxHashMap<u32, u32>>>,
}

impl LookAheadGraph {
    /// Reads three files, by their extended names.
    ///
    /// - `lexicon` is `HCLr.fst`, of the type `olabel_lookahead`, `const` or `vector`.
    /// - `grammar` is `Gr.fst`, of the type `ngram`, `const` or `vector`.
    /// - `disambiguation_ids` is `disambig_tid.int`. It lists the inputs that consume no frame.
    ///
    /// A large lexicon graph is mapped, as an [`Fst`] is.
    pub fn read(
        context: &Context,
        lexicon: &str,
        grammar: &str,
        disambiguation_ids: &str,
    ) -> Result<Self> {
        let lexicon = LexiconGraph::read(context, lexicon, disambiguation_ids)?;
        Ok(Self::new(lexicon, context.read(grammar)?))
    }

    /// A whole decoding graph in the place of the lexicon graph. It has no words until it is given a
    /// [grammar](Self::with_grammar), which then chooses among its sentences.
    pub(crate) fn without_grammar(graph: Fst) -> Result<Self> {
        let lexicon = LexiconGraph {
            fst: graph,
            reach: None,
            epsilon_inputs: lexicon::EpsilonInputs::new(Vec::new()),
        };
        let no_words = Grammar::from_fst(&phrases::bigram(&[Vec::new()])?, Some)?;
        Ok(Self::new(lexicon, no_words))
    }

    fn new(lexicon: LexiconGraph, grammar: Grammar) -> Self {
        Self {
            lexicon: Arc::new(lexicon),
            words: grammar.output_symbols.clone(),
            lexicon_labels: grammar.inputs_by_output().map(Arc::new),
            grammar: Arc::new(grammar),
            spare_caches: Arc::default(),
        }
    }

    /// The names of the words that it outputs, if its grammar's file has them.
    pub fn output_symbols(&self) -> Option<&SymbolTable> {
        self.words.as_ref()
    }

    /// The same lexicon graph with another grammar, whose inputs are words as this graph outputs
    /// them.
    pub fn with_grammar(&self, grammar: &Fst) -> Result<Self> {
        let grammar = Grammar::from_fst(grammar, |word| match &self.lexicon_labels {
            Some(labels) => labels.get(&word).copied(),
            None => Some(word),
        })?;
        Ok(Self {
            grammar: Arc::new(grammar),
            spare_caches: Arc::default(),
            ..self.clone()
        })
    }

    /// The same lexicon graph with Vosk's run-time grammar: a bigram that favours these phrases, and
    /// allows their words in any order.
    pub(crate) fn with_phrases(&self, phrases: &[Vec<u32>]) -> Result<Self> {
        self.with_grammar(&phrases::bigram(phrases)?)
    }

    /// The transducer for one search. It has caches of its own, of a bounded size.
    pub(crate) fn composition(&self) -> Result<Composition> {
        Composition::new(
            self.lexicon.clone(),
            self.grammar.clone(),
            self.spare_caches.clone(),
        )
    }
}

impl fmt::Debug for LookAheadGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LookAheadGraph")
            .field("lexicon", &self.lexicon.fst)
            .field("grammar_states", &self.grammar.state_count())
            .finish_non_exhaustive()
    }
}
