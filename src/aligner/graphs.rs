//! Makes the graph of a transcript, from a dictionary or from a folder's decoding graph.

use rustc_hash::FxHashMap;

use crate::error::{Result, error};
use crate::fst::{Arc, EPSILON, Fst, FstBuilder, LookAheadGraph, SymbolTable};
use crate::lattice::WordBoundaries;
use crate::lexicon::{
    GraphCompiler, Lexicon, Spelling, Unit, Vocabulary, WORDS_FOR_UNKNOWN, normalize,
    split_into_words,
};
use crate::pipeline::Folder;

/// Where a folder may have its decoding graph.
const GRAPH_PLACES: [&str; 2] = ["graph/", ""];

/// Symbols of a decoding graph's words that cannot be said.
const UNSPOKEN_SYMBOLS: [&str; 4] = ["<eps>", "<s>", "</s>", "#0"];

pub enum Graphs {
    Compiled(Box<Compiled>),
    Composed(Box<Composed>),
}

/// Compiles each transcript from a dictionary and the model's tree.
pub struct Compiled {
    lexicon: Lexicon,
    compiler: GraphCompiler,
}

/// Composes a decoding graph, which holds a lexicon and a tree already, with each transcript.
pub struct Composed {
    graph: LookAheadGraph,
    /// The graph's output for each normalised word.
    labels: FxHashMap<Box<str>, u32>,
    boundaries: std::sync::Arc<WordBoundaries>,
}

/// A transcript that is ready to be searched.
pub struct Script {
    /// The words that the graph has, in order.
    pub words: Vec<String>,
    pub unknown_words: Vec<String>,
    pub graph: TranscriptGraph,
}

pub enum TranscriptGraph {
    /// It lacks the costs of its transitions. The output `n` stands for `units[n - 1]`.
    Compiled { fst: Fst, units: Vec<Unit> },
    /// It has those costs. Its outputs are words, but not on their first phones.
    Composed {
        graph: LookAheadGraph,
        boundaries: std::sync::Arc<WordBoundaries>,
    },
}

impl Graphs {
    pub fn of_lexicon(lexicon: Lexicon, compiler: GraphCompiler) -> Self {
        Self::Compiled(Box::new(Compiled { lexicon, compiler }))
    }

    /// Whether a folder has a decoding graph.
    pub fn are_in(files: &Folder) -> bool {
        find(files, "HCLr.fst")
            .or(find(files, "HCLG.fst"))
            .is_some()
    }

    /// Takes `HCLr.fst`, which allows any sequence of its words. Without that it takes `HCLG.fst`,
    /// which allows only the sentences of its grammar.
    pub fn of_folder(files: &Folder) -> Result<Self> {
        let context = &files.context;
        let require = |name| find(files, name).ok_or_else(|| error!("the folder has no {name}"));
        let graph = if let Some(lexicon) = find(files, "HCLr.fst") {
            let disambiguation_ids = require("disambig_tid.int")?;
            LookAheadGraph::read(context, &lexicon, &require("Gr.fst")?, &disambiguation_ids)?
        } else if let Some(whole) = find(files, "HCLG.fst") {
            LookAheadGraph::without_grammar(context.read(&whole)?)?
        } else {
            return Err(crate::error::option_error!(
                "the model needs a `dictionary`, since it has no decoding graph that holds one"
            ));
        };
        let symbols: SymbolTable = match graph.output_symbols() {
            Some(symbols) => symbols.clone(),
            None => context.read(&require("words.txt")?)?,
        };
        let boundaries = find(files, "phones/word_boundary.int");
        let boundaries = boundaries.map_or_else(|| require("word_boundary.int"), Ok);
        let boundaries =
            boundaries.map_err(|error| error.with_hint("only a dictionary can do without it"))?;
        Ok(Self::Composed(Box::new(Composed {
            graph,
            labels: labels_by_spelling(&symbols),
            boundaries: std::sync::Arc::new(context.read(&boundaries)?),
        })))
    }

    pub fn script(&self, text: &str) -> Result<Script> {
        match self {
            Self::Compiled(compiled) => compiled.script(text),
            Self::Composed(composed) => composed.script(text),
        }
    }
}

fn find(files: &Folder, name: &str) -> Option<String> {
    let mut places = GRAPH_PLACES.iter();
    places.find_map(|place| files.find(&format!("{place}{name}")))
}

/// Of two words that differ only in case, the one with the lower number counts.
fn labels_by_spelling(symbols: &SymbolTable) -> FxHashMap<Box<str>, u32> {
    let mut labels = FxHashMap::default();
    for (label, symbol) in symbols.iter() {
        if label != EPSILON && !UNSPOKEN_SYMBOLS.contains(&symbol) {
            labels.entry(normalize(symbol).into()).or_insert(label);
        }
    }
    labels
}

fn unknown_among(words: &[Spelling]) -> Vec<String> {
    let unknown = words.iter().filter(|word| word.is_unknown);
    unknown.map(|word| word.text.clone()).collect()
}

impl Compiled {
    fn script(&self, text: &str) -> Result<Script> {
        let words = split_into_words(text, &self.lexicon);
        let phones = self.lexicon.graph_of(&words)?;
        Ok(Script {
            unknown_words: unknown_among(&words),
            words: words.into_iter().map(|word| word.text).collect(),
            graph: TranscriptGraph::Compiled {
                fst: self.compiler.compile(&phones.fst)?,
                units: phones.units,
            },
        })
    }
}

impl Composed {
    fn label_of(&self, word: &str) -> Option<u32> {
        let mut candidates = std::iter::once(word).chain(WORDS_FOR_UNKNOWN);
        candidates.find_map(|word| self.labels.get(word)).copied()
    }

    /// An unknown word is left out, unless the graph has a word that stands for such.
    fn script(&self, text: &str) -> Result<Script> {
        let spellings = split_into_words(text, self);
        let unknown_words = unknown_among(&spellings);
        let mut words = Vec::new();
        let mut sentence = FstBuilder::default();
        let mut state = sentence.add_state();
        sentence.set_start(state);
        for Spelling { text, .. } in spellings {
            let Some(label) = self.label_of(&text) else {
                continue;
            };
            let arc = Arc {
                input: label,
                output: label,
                cost: 0.0,
                next: sentence.add_state(),
            };
            sentence.add_arc(state, arc);
            state = arc.next;
            words.push(text);
        }
        sentence.set_final(state, 0.0);
        Ok(Script {
            words,
            unknown_words,
            graph: TranscriptGraph::Composed {
                graph: self
                    .graph
                    .with_grammar(&sentence.build("the transcript")?)?,
                boundaries: self.boundaries.clone(),
            },
        })
    }
}

impl Vocabulary for Composed {
    fn has(&self, word: &str) -> bool {
        self.labels.contains_key(word)
    }
}
