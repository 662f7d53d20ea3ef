//! From an utterance's search to its words.
//!
//! ```text
//! state lattice -> determinise -> rescore -> scale -> align words -> minimum Bayes risk: `words`
//!                                              '----> n best -> align words: `alternatives`
//! ```

use super::SpeakerVector;
use super::options::DecoderOptions;
use crate::error::{Result, error};
use crate::fst::SymbolTable;
use crate::lattice::{
    AlignLexicon, DeterminizeOptions, LanguageModel, Lattice, Scales, WordAlignOptions,
    WordBoundaries,
};
use crate::log::warning;
use crate::model::hmm::TransitionIds;
use crate::pipeline::{Folder, Layout};
use crate::search::{Ending, Search};
use crate::transcript::{self, Word};

/// Vosk weighs the graph a little less in its results than in its search.
const VOSK_GRAPH_SCALE: f32 = 0.9;

/// What was recognised in one utterance.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Recognition {
    /// The words with the fewest expected errors, each with its confidence. There may be none.
    pub words: Vec<Word>,
    /// The best word sequences, best first, if
    /// [`set_max_alternatives`](super::Recognizer::set_max_alternatives) has asked for them.
    pub alternatives: Vec<Alternative>,
    /// The voice, if there is a speaker model and half a second of speech.
    pub speaker: Option<SpeakerVector>,
    /// When the utterance begins, in seconds. There may be silence before its first word.
    pub start: f64,
    /// When it ends, in seconds.
    pub end: f64,
}

impl Recognition {
    /// The words, with a space between each two.
    pub fn text(&self) -> String {
        transcript::join(&self.words)
    }
}

/// One word sequence that an utterance may have been.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Alternative {
    /// Its words. They have no confidences.
    pub words: Vec<Word>,
    /// Its log-likelihood, which is minus the cost of its path. Only differences mean anything.
    pub score: f32,
}

impl Alternative {
    /// The words, with a space between each two.
    pub fn text(&self) -> String {
        transcript::join(&self.words)
    }
}

/// When a search's frames were spoken.
#[derive(Clone, Copy)]
pub struct Clock {
    /// The time of frame 0, in seconds.
    pub start: f64,
    pub frame_seconds: f64,
}

impl Clock {
    pub fn time_of(self, frame: f64) -> f64 {
        self.start + frame * self.frame_seconds
    }
}

/// What tells where a path's words begin and end.
enum WordEdges {
    Boundaries(WordBoundaries),
    Lexicon(AlignLexicon),
    /// The times are then those of the graph's labels, which may be some way off.
    Unknown,
}

impl WordEdges {
    fn read(graph: &Folder) -> Result<Self> {
        let find = |name: &str| graph.find(&format!("phones/{name}")).or(graph.find(name));
        if let Some(file) = find("word_boundary.int") {
            return graph.context.read(&file).map(Self::Boundaries);
        }
        match find("align_lexicon.int") {
            Some(file) => graph.context.read(&file).map(Self::Lexicon),
            None => Ok(Self::Unknown),
        }
    }
}

/// A folder's `rescore/`: a better language model, and the graph's own that it replaces.
struct Rescoring {
    old: LanguageModel,
    new: LanguageModel,
}

impl Rescoring {
    fn read(folder: &Folder) -> Result<Option<Self>> {
        if folder.has("rnnlm/final.raw") {
            warning!(
                "{}: the neural language model in rnnlm/ is left out, so there may be more errors than with Vosk",
                folder.shown_path()
            );
        }
        let Some(new) = folder.find("rescore/G.carpa") else {
            return Ok(None);
        };
        Ok(Some(Self {
            old: folder.context.read(&folder.require(&["rescore/G.fst"])?)?,
            new: folder.context.read(&new)?,
        }))
    }
}

/// All that results are made with.
pub struct ResultMaker {
    pub ids: TransitionIds,
    pub words: SymbolTable,
    edges: WordEdges,
    rescoring: Option<Rescoring>,
    lattice_beam: f32,
    determinize: DeterminizeOptions,
    /// Those of the results. The search has the same acoustic scale, and a graph scale of 1.
    scales: Scales,
}

impl ResultMaker {
    pub fn read(
        folder: &Folder,
        layout: Layout,
        graph_folder: &Folder,
        ids: TransitionIds,
        words: SymbolTable,
        options: &DecoderOptions,
    ) -> Result<Self> {
        let mut scales = Scales::acoustic(options.search.acoustic_scale);
        if matches!(layout, Layout::Vosk | Layout::VoskFlat) {
            scales.graph = VOSK_GRAPH_SCALE;
        }
        Ok(Self {
            ids,
            words,
            edges: WordEdges::read(graph_folder)?,
            rescoring: Rescoring::read(folder)?,
            lattice_beam: options.search.lattice_beam,
            determinize: options.determinize.clone(),
            scales,
        })
    }

    /// The spelling of a word that the graph has output.
    pub fn spelling(&self, word: u32) -> Result<&str> {
        self.words.symbol(word).ok_or_else(|| {
            error!("the graph has the word {word}, but its words.txt has not")
                .with_hint("the two files do not match")
        })
    }

    /// The result of a finished utterance, without a speaker. `None` if it has no path.
    pub fn recognition(
        &self,
        search: &Search,
        clock: Clock,
        max_alternatives: usize,
    ) -> Result<Option<Recognition>> {
        let mut lattice = self.word_lattice(search, Ending::Final)?;
        if let Some(Rescoring { old, new }) = &self.rescoring {
            lattice = lattice.rescore(old, -1.0)?.rescore(new, 1.0)?;
        }
        if lattice.start().is_none() {
            return Ok(None);
        }
        lattice.scale(self.scales);
        Ok(Some(Recognition {
            words: self.timed_words(&lattice, clock)?,
            alternatives: self.alternatives(&lattice, clock, max_alternatives)?,
            speaker: None,
            start: clock.start,
            end: clock.time_of(search.frames() as f64),
        }))
    }

    /// The words of an utterance that still goes on. The last may be cut off.
    pub fn partial_words(&self, search: &Search, clock: Clock) -> Result<Vec<Word>> {
        let mut lattice = self.word_lattice(search, Ending::Anywhere)?;
        lattice.scale(Scales::acoustic(self.scales.acoustic));
        self.timed_words(&lattice, clock)
    }

    /// Each word sequence within the lattice beam, once.
    fn word_lattice(&self, search: &Search, ending: Ending) -> Result<Lattice> {
        let scales = Scales::acoustic(self.scales.acoustic);
        let states = search.state_lattice(ending)?;
        // A narrower beam loses only unlikely alternatives, which is not worth a warning.
        let words = states.determinize_quietly(self.lattice_beam, scales, &self.determinize)?;
        Ok(words.lattice)
    }

    fn alternatives(
        &self,
        lattice: &Lattice,
        clock: Clock,
        count: usize,
    ) -> Result<Vec<Alternative>> {
        let mut alternatives = Vec::new();
        if count == 0 {
            return Ok(alternatives);
        }
        for route in lattice.sorted()?.best_routes(count, Scales::default()) {
            let mut words = self.timed_words(&route.to_lattice(), clock)?;
            for word in &mut words {
                word.confidence = None;
            }
            let costs = route.to_path().costs;
            let score = -(costs.graph + costs.acoustic);
            alternatives.push(Alternative { words, score });
        }
        Ok(alternatives)
    }

    /// The words with the fewest expected errors, in a lattice whose costs have been scaled.
    fn timed_words(&self, lattice: &Lattice, clock: Clock) -> Result<Vec<Word>> {
        let aligned = self.aligned(lattice)?;
        let mut words = Vec::new();
        for found in aligned.as_ref().unwrap_or(lattice).mbr_words()? {
            let start = clock.time_of(found.start.into());
            let end = clock.time_of(found.end.into());
            let mut word = Word::new(self.spelling(found.word)?, start, end);
            word.confidence = Some(found.confidence.min(1.0));
            words.push(word);
        }
        Ok(words)
    }

    /// The lattice with each word's own frames on its arc, if they can be told.
    fn aligned(&self, lattice: &Lattice) -> Result<Option<Lattice>> {
        let options = WordAlignOptions::default();
        let aligned = match &self.edges {
            WordEdges::Boundaries(boundaries) => {
                lattice.align_words_with(boundaries, &self.ids, &options)?
            }
            WordEdges::Lexicon(lexicon) => {
                lattice.align_words_by_lexicon(lexicon, &self.ids, &options)?
            }
            WordEdges::Unknown => return Ok(None),
        };
        Ok(Some(aligned.lattice).filter(|lattice| lattice.start().is_some()))
    }
}
