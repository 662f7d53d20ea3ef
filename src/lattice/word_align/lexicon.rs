//! Word alignment by pronunciations, for models whose phones do not show their position in a word.
//!
//! The phones at the front of a path may be a pronunciation of its next word, or one of no word,
//! such as optional silence. They may also be the start of a longer one. Every possibility is
//! followed, and those that do not reach the end of the lattice are dropped.

use rustc_hash::FxHashMap;

use super::expansion::{self, Otherwise, Pending, Piece, Segmenter, TOO_MANY_STATES};
use super::phones::{Phone, PhoneCursor, PhoneReader};
use super::{AlignedLattice, WordAlignOptions};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::fst::EPSILON;
use crate::io::{Decode, Reader};
use crate::lattice::Lattice;
use crate::model::hmm::TransitionIds;

/// Kaldi's `align_lexicon.int`. Each line has a word of the lattice, the word that replaces it, and
/// the phones of one pronunciation. The pronunciations of a word form a tree of prefixes.
#[derive(Default)]
pub(crate) struct AlignLexicon {
    /// The file that errors name.
    name: String,
    /// The empty prefix of each word.
    roots: FxHashMap<u32, u32>,
    /// The prefix that a prefix and one more phone make.
    longer: FxHashMap<(u32, u32), u32>,
    prefixes: Vec<Prefix>,
}

#[derive(Clone, Copy, Default)]
struct Prefix {
    /// The word to write, if the prefix is a whole pronunciation.
    label: Option<u32>,
    has_longer: bool,
}

impl AlignLexicon {
    fn add_line(&mut self, line: &str) -> Result<()> {
        let numbers: Result<Vec<u32>, _> = line.split_whitespace().map(str::parse).collect();
        let Ok([word, label, phones @ ..]) = numbers.as_deref() else {
            bail!(
                "expected the numbers of two words and of their phones, found \"{}\"",
                excerpt(line.as_bytes())
            );
        };
        ensure!(
            *word != EPSILON || !phones.is_empty(),
            "a pronunciation of the word 0 must have phones"
        );

        let prefixes = &mut self.prefixes;
        let mut prefix = *self
            .roots
            .entry(*word)
            .or_insert_with(|| add_prefix(prefixes));
        for &phone in phones {
            prefixes[prefix as usize].has_longer = true;
            let longer = self.longer.entry((prefix, phone));
            prefix = *longer.or_insert_with(|| add_prefix(prefixes));
        }
        let known_label = *prefixes[prefix as usize].label.get_or_insert(*label);
        ensure!(
            known_label == *label,
            "this pronunciation of the word {word} is replaced by both {known_label} and {label}"
        );
        Ok(())
    }
}

fn add_prefix(prefixes: &mut Vec<Prefix>) -> u32 {
    prefixes.push(Prefix::default());
    prefixes.len() as u32 - 1
}

impl Decode for AlignLexicon {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut lexicon = Self {
            name: reader.name().to_owned(),
            ..Self::default()
        };
        reader.for_each_text_line(|line| lexicon.add_line(line))?;
        ensure!(!lexicon.roots.is_empty(), "the file lists no words");
        Ok(lexicon)
    }
}

impl Lattice {
    /// Like [`align_words`](Self::align_words), but the lexicon gives silence its label. Paths that fit
    /// no pronunciations are dropped. Paths that stop inside a word are kept only if no other is left.
    pub(crate) fn align_words_by_lexicon(
        &self,
        lexicon: &AlignLexicon,
        transitions: &TransitionIds,
        options: &WordAlignOptions,
    ) -> Result<AlignedLattice> {
        let lattice = self.sorted()?;
        let max_states =
            options.max_states(lattice.state_count() + lattice.phone_count(transitions)?);
        let mut segmenter = LexiconSegmenter {
            lexicon,
            phones: PhoneReader::new(transitions, options.reorder),
            partial_word_label: None,
            flaw: None,
        };
        let mut aligned = expansion::align(&lattice, &mut segmenter, max_states)?;
        if aligned.lattice.start().is_none() && aligned.flaw != Some(TOO_MANY_STATES) {
            segmenter.partial_word_label = Some(options.partial_word_label);
            segmenter.flaw = Some("no path ends with a whole pronunciation");
            aligned = expansion::align(&lattice, &mut segmenter, max_states)?;
        }
        if aligned.flaw == Some(TOO_MANY_STATES) {
            aligned.lattice = Self::default();
        }
        Ok(aligned)
    }

    /// The number of phones that end on arcs. Kaldi measures growth against a lattice of phones.
    fn phone_count(&self, transitions: &TransitionIds) -> Result<usize> {
        let mut count = 0;
        for state in self.states() {
            for &id in self.arcs(state).iter().flat_map(|arc| self.ids(arc.weight)) {
                count += usize::from(transitions.get(id)?.ends_phone);
            }
        }
        Ok(count)
    }
}

/// How far the pending phones have been compared with the pronunciations of one word.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Match {
    #[default]
    NotBegun,
    /// The phones before `cursor` are `prefix`, and a longer pronunciation begins with them.
    Open { prefix: u32, cursor: PhoneCursor },
    /// No longer pronunciation fits.
    Closed,
    /// The path has ended, and its phones fit up to the last one, but are no whole pronunciation.
    CutOff,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Matches {
    silence: Match,
    word: Match,
    /// Whether any piece has been offered.
    has_found_piece: bool,
}

struct LexiconSegmenter<'a> {
    lexicon: &'a AlignLexicon,
    phones: PhoneReader<'a>,
    /// `None` if paths that stop inside a word are dropped.
    partial_word_label: Option<u32>,
    flaw: Option<&'static str>,
}

impl LexiconSegmenter<'_> {
    /// Goes on comparing the pending phones with the pronunciations of `word`, and adds a piece for
    /// each one that they complete.
    fn compare(
        &mut self,
        word: u32,
        mut progress: Match,
        pending: Pending,
        pieces: &mut Vec<Piece>,
    ) -> Result<Match> {
        if progress == Match::NotBegun {
            let root = self.lexicon.roots.get(&word).copied();
            if root.is_none() && word != EPSILON {
                return Err(error!("the word {word} is not in {}", self.lexicon.name)
                    .with_hint("the two files do not match"));
            }
            progress = self.arrive(word, root, 0, PhoneCursor::default(), pieces);
        }
        while let Match::Open { prefix, mut cursor } = progress {
            if let Some(phone) = self.phones.next_phone(pending.ids, &mut cursor)? {
                let longer = self.lexicon.longer.get(&(prefix, phone.id)).copied();
                progress = self.arrive(word, longer, phone.end, cursor, pieces);
            } else if pending.is_last {
                let last_phone = self.phones.open_phone(pending.ids, cursor)?;
                progress = self.compare_last(word, prefix, last_phone, pieces);
            } else {
                return Ok(Match::Open { prefix, cursor });
            }
        }
        Ok(progress)
    }

    /// Compares the last phone of a path, if there is one, with what may follow `prefix`.
    fn compare_last(
        &mut self,
        word: u32,
        prefix: u32,
        phone: Option<Phone>,
        pieces: &mut Vec<Piece>,
    ) -> Match {
        let Some(phone) = phone else {
            return Match::CutOff;
        };
        if !phone.is_whole {
            self.flaw.get_or_insert("a path stops inside a phone");
        }
        let pieces_before = pieces.len();
        let longer = self.lexicon.longer.get(&(prefix, phone.id)).copied();
        self.arrive(word, longer, phone.end, PhoneCursor::default(), pieces);
        if pieces.len() > pieces_before {
            Match::Closed
        } else {
            Match::CutOff
        }
    }

    /// Notes that the first `frames` frames spell `prefix`, which is `None` if `word` has no such one.
    fn arrive(
        &self,
        word: u32,
        prefix: Option<u32>,
        frames: usize,
        cursor: PhoneCursor,
        pieces: &mut Vec<Piece>,
    ) -> Match {
        let Some(prefix) = prefix else {
            return Match::Closed;
        };
        let Prefix { label, has_longer } = self.lexicon.prefixes[prefix as usize];
        if let Some(label) = label {
            pieces.push(Piece {
                label,
                frames,
                words: usize::from(word != EPSILON),
            });
        }
        if has_longer {
            Match::Open { prefix, cursor }
        } else {
            Match::Closed
        }
    }

    /// All that is left of a path that stops inside a word, if such paths are kept.
    fn cut_off_piece(&self, pending: Pending, matches: Matches) -> Option<Piece> {
        let partial_word_label = self.partial_word_label?;
        let is_cut_off = if pending.words.is_empty() {
            !matches.has_found_piece
        } else {
            matches.word == Match::CutOff || matches.silence == Match::CutOff
        };
        is_cut_off.then(|| Piece {
            label: pending.words.first().copied().unwrap_or(partial_word_label),
            frames: pending.ids.len(),
            words: pending.words.len(),
        })
    }
}

impl Segmenter for LexiconSegmenter<'_> {
    type Scan = Matches;

    fn segment(
        &mut self,
        pending: Pending,
        mut matches: Matches,
        pieces: &mut Vec<Piece>,
    ) -> Result<Otherwise<Matches>> {
        if pending.is_last && pending.ids.is_empty() && pending.words.is_empty() {
            return Ok(Otherwise::Finish);
        }
        matches.silence = self.compare(EPSILON, matches.silence, pending, pieces)?;
        if let Some(&word) = pending.words.first() {
            matches.word = self.compare(word, matches.word, pending, pieces)?;
        }
        matches.has_found_piece |= !pieces.is_empty();

        if pending.is_last {
            if pieces.iter().all(|piece| piece.frames < pending.ids.len()) {
                pieces.extend(self.cut_off_piece(pending, matches));
            }
            Ok(Otherwise::Nothing)
        } else if matches.silence == Match::Closed && matches.word == Match::Closed {
            Ok(Otherwise::Nothing)
        } else {
            Ok(Otherwise::Read(matches))
        }
    }

    fn flaw(&self) -> Option<&'static str> {
        self.phones.flaw().or(self.flaw)
    }
}
