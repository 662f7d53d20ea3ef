//! Every way to pronounce a transcript, as a graph of phones.
//!
//! Each gap between words has two states: one that silence leads to, and one that a word leads to
//! directly. A dictionary gives the next word a different cost from each. For one pronunciation:
//!
//! ```text
//! after silence ─ K ─┐                      ┌─ SIL ─────> after silence
//!                    ├─> o ─ AE ─> o ─ T ─> o
//! after a word ── K ─┘                      └─ epsilon ─> after a word
//! ```
//!
//! The last phone of a pronunciation or a silence outputs the number of a [`Unit`]. So the outputs
//! of a path say which of its phones belong to which word. The phones before the last output
//! nothing, which lets the compiler join pronunciations that begin alike.

use super::dictionary::{Dictionary, Entry, Probabilities};
use super::phones::{Forms, PhoneSet, Place};
use super::text::{Spelling, Vocabulary};
use crate::error::{Result, error, excerpt};
use crate::fst::{Arc, EPSILON, Fst, FstBuilder};
use crate::log::warning;

/// The entries by which dictionaries say how an unknown word sounds.
pub const WORDS_FOR_UNKNOWN: [&str; 2] = ["<unk>", "[unk]"];

/// How many phones a message lists.
const SHOWN_PHONES: usize = 8;

/// What a model says of the silence between words.
#[derive(Clone, Copy)]
pub struct SilenceModel {
    /// The probability of silence after a word for which the dictionary states none.
    pub after_word: f32,
    /// The probability that an utterance begins with silence.
    pub at_start: f32,
    /// The factor for an utterance that ends in silence. It counts only when below 1.
    pub factor_for_final_silence: f32,
    /// The same for one that ends in a word.
    pub factor_for_final_word: f32,
}

impl Default for SilenceModel {
    fn default() -> Self {
        Self {
            after_word: 0.5,
            at_start: 0.5,
            factor_for_final_silence: 1.0,
            factor_for_final_word: 1.0,
        }
    }
}

/// The phones that no dictionary need name.
#[derive(Clone, Copy)]
pub struct SpecialPhones {
    /// The optional silence between words.
    pub silence: u32,
    /// The one phone of an unknown word.
    pub spoken_noise: u32,
}

/// A dictionary, joined to the phones of one model.
pub struct Lexicon {
    /// It keeps only the pronunciations whose phones the model has.
    dictionary: Dictionary,
    /// The model's numbers for each of the dictionary's phones.
    forms: Vec<Forms>,
    special: SpecialPhones,
    silence: SilenceModel,
}

/// A stretch of phones on a path: one pronunciation of one word, or one silence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub is_word: bool,
    pub phone_count: usize,
}

/// The pronunciations of a transcript.
pub struct PhoneGraph {
    /// Its inputs are phones. The output `n` stands for `units[n - 1]`.
    pub fst: Fst,
    pub units: Vec<Unit>,
}

/// A pronunciation in the model's numbers.
struct Pronunciation {
    phones: Vec<u32>,
    probabilities: Probabilities,
}

impl Lexicon {
    /// Pronunciations with a phone that the model lacks are dropped, with a warning. It fails if
    /// most are, since the dictionary is then for another model.
    pub fn new(
        mut dictionary: Dictionary,
        phones: &PhoneSet,
        special: SpecialPhones,
        silence: SilenceModel,
    ) -> Result<Self> {
        let names = dictionary.phone_names.iter();
        let forms: Vec<Forms> = names.map(|name| phones.forms(name)).collect();
        let losses = drop_unpronounceable(&mut dictionary, &forms);
        losses.report(&dictionary, phones)?;
        Ok(Self {
            dictionary,
            forms,
            special,
            silence,
        })
    }

    /// The graph of a transcript's words.
    pub fn graph_of(&self, words: &[Spelling]) -> Result<PhoneGraph> {
        let mut graph = GraphBuilder::new(self.special.silence);
        let start = graph.fst.add_state();
        graph.fst.set_start(start);
        let mut gap = graph.add_gap();
        graph.lead_to_gap(start, gap, self.silence.at_start);

        for word in words {
            let next_gap = graph.add_gap();
            for pronunciation in self.pronunciations(&word.text) {
                let end = graph.add_pronunciation(gap, &pronunciation);
                let stated = pronunciation.probabilities.silence_after;
                graph.lead_to_gap(end, next_gap, stated.unwrap_or(self.silence.after_word));
            }
            gap = next_gap;
        }

        let cost_after_silence = cost_of(self.silence.factor_for_final_silence.min(1.0));
        let cost_after_word = cost_of(self.silence.factor_for_final_word.min(1.0));
        graph.fst.set_final(gap.after_silence, cost_after_silence);
        graph.fst.set_final(gap.after_word, cost_after_word);
        Ok(PhoneGraph {
            fst: graph.fst.build("the transcript")?,
            units: graph.units,
        })
    }

    /// There is at least one. Of two with the same phones, the first counts.
    fn pronunciations(&self, word: &str) -> Vec<Pronunciation> {
        let mut candidates = std::iter::once(word).chain(WORDS_FOR_UNKNOWN);
        let Some(entries) = candidates.find_map(|word| self.dictionary.words.get(word)) else {
            return vec![Pronunciation {
                phones: vec![self.special.spoken_noise],
                probabilities: Probabilities::UNSTATED,
            }];
        };
        let mut pronunciations: Vec<Pronunciation> = Vec::new();
        for entry in entries {
            let indices = &self.dictionary.phones[entry.phones.clone()];
            let phones: Vec<u32> = numbers_of(indices, &self.forms).flatten().collect();
            if pronunciations.iter().all(|other| other.phones != phones) {
                pronunciations.push(Pronunciation {
                    phones,
                    probabilities: entry.probabilities,
                });
            }
        }
        pronunciations
    }
}

impl Vocabulary for Lexicon {
    fn has(&self, word: &str) -> bool {
        self.dictionary.words.contains_key(word)
    }
}

/// The model's number for each phone of a word, whose phones are `indices` into `forms`.
fn numbers_of(indices: &[u32], forms: &[Forms]) -> impl Iterator<Item = Option<u32>> {
    let places = (0..).map(|position| Place::of(position, indices.len()));
    let placed = indices.iter().zip(places);
    placed.map(|(&index, place)| forms[index as usize].at(place))
}

fn cost_of(probability: f32) -> f32 {
    -probability.ln()
}

/// What a dictionary has lost because a model lacks some of its phones.
struct Losses {
    kept: usize,
    dropped: usize,
    /// For each of the dictionary's phones, whether a pronunciation was dropped for it.
    is_lacking: Vec<bool>,
}

fn drop_unpronounceable(dictionary: &mut Dictionary, forms: &[Forms]) -> Losses {
    let mut losses = Losses {
        kept: 0,
        dropped: 0,
        is_lacking: vec![false; forms.len()],
    };
    let mut keeps = |entry: &Entry| {
        let indices = &dictionary.phones[entry.phones.clone()];
        let Some(position) = numbers_of(indices, forms).position(|number| number.is_none()) else {
            losses.kept += 1;
            return true;
        };
        losses.dropped += 1;
        losses.is_lacking[indices[position] as usize] = true;
        false
    };
    dictionary.words.retain(|_, entries| {
        entries.retain(&mut keeps);
        !entries.is_empty()
    });
    losses
}

impl Losses {
    fn report(&self, dictionary: &Dictionary, phones: &PhoneSet) -> Result<()> {
        if self.dropped == 0 {
            return Ok(());
        }
        let mut lacking = Vec::new();
        for (name, &is_lacking) in dictionary.phone_names.iter().zip(&self.is_lacking) {
            if is_lacking && lacking.len() < SHOWN_PHONES {
                lacking.push(name.as_str());
            }
        }
        let listed = |names: &[&str]| excerpt(names.join(" ").as_bytes());
        let problem = error!(
            "{} of {} pronunciations have a phone that the model lacks, such as {}",
            self.dropped,
            self.dropped + self.kept,
            listed(&lacking)
        );
        let problem = problem.in_file(&dictionary.name);
        if self.dropped > self.kept {
            return Err(problem.with_hint(format_args!(
                "it seems to be the dictionary of another model, since this one has phones such as {}",
                listed(&phones.examples(SHOWN_PHONES))
            )));
        }
        warning!("{problem}; they are left out");
        Ok(())
    }
}

/// The two states between one word and the next.
#[derive(Clone, Copy)]
struct Gap {
    after_silence: u32,
    after_word: u32,
}

struct GraphBuilder {
    fst: FstBuilder,
    units: Vec<Unit>,
    silence_phone: u32,
}

impl GraphBuilder {
    /// All silences are the first unit.
    const SILENCE_LABEL: u32 = 1;

    fn new(silence_phone: u32) -> Self {
        let silence = Unit {
            is_word: false,
            phone_count: 1,
        };
        Self {
            fst: FstBuilder::default(),
            units: vec![silence],
            silence_phone,
        }
    }

    fn add_gap(&mut self) -> Gap {
        Gap {
            after_silence: self.fst.add_state(),
            after_word: self.fst.add_state(),
        }
    }

    /// Joins the state `from` to a gap, through silence and directly.
    fn lead_to_gap(&mut self, from: u32, gap: Gap, silence_probability: f32) {
        let through_silence = Arc {
            input: self.silence_phone,
            output: Self::SILENCE_LABEL,
            cost: cost_of(silence_probability),
            next: gap.after_silence,
        };
        let directly = Arc {
            input: EPSILON,
            output: EPSILON,
            cost: cost_of(1.0 - silence_probability),
            next: gap.after_word,
        };
        for arc in [through_silence, directly] {
            if arc.cost.is_finite() {
                self.fst.add_arc(from, arc);
            }
        }
    }

    /// Adds the phones of one pronunciation, and returns the state after the last.
    fn add_pronunciation(&mut self, gap: Gap, pronunciation: &Pronunciation) -> u32 {
        let Pronunciation {
            phones,
            probabilities,
        } = pronunciation;
        self.units.push(Unit {
            is_word: true,
            phone_count: phones.len(),
        });

        let label = self.units.len() as u32;
        let output_at = |position: usize| {
            let is_last = position + 1 == phones.len();
            if is_last { label } else { EPSILON }
        };

        let mut state = self.fst.add_state();
        let first_arc = |factor: f32| Arc {
            input: phones[0],
            output: output_at(0),
            cost: cost_of(probabilities.pronunciation) + cost_of(factor),
            next: state,
        };
        let after_silence = first_arc(probabilities.factor_after_silence);
        let after_word = first_arc(probabilities.factor_after_word);
        self.fst.add_arc(gap.after_silence, after_silence);
        self.fst.add_arc(gap.after_word, after_word);

        for (position, &phone) in phones.iter().enumerate().skip(1) {
            let arc = Arc {
                input: phone,
                output: output_at(position),
                cost: 0.0,
                next: self.fst.add_state(),
            };
            self.fst.add_arc(state, arc);
            state = arc.next;
        }
        state
    }
}
