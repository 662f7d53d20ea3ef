//! Word alignment by the position that each phone has in its word.

use std::fmt;

use rustc_hash::FxHashMap;

use super::expansion::{self, Otherwise, Pending, Piece, Segmenter};
use super::phones::{Phone, PhoneCursor, PhoneReader};
use super::{AlignedLattice, WordAlignOptions};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::file::TransitionModel;
use crate::io::{Decode, Reader};
use crate::lattice::Lattice;
use crate::model::hmm::TransitionIds;

/// Where in a word a phone can stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PhoneRole {
    Begin,
    Internal,
    End,
    /// It is a whole word.
    Singleton,
    /// It stands between words, as silence does.
    Nonword,
}

/// Where in a word each phone can stand: Kaldi's `word_boundary.int`.
///
/// Each line has a phone's number, and `begin`, `internal`, `end`, `singleton` or `nonword`. Read it
/// with [`Context::read`](crate::io::Context::read).
#[derive(Clone)]
pub struct WordBoundaries {
    /// The file that errors name.
    name: String,
    roles: FxHashMap<u32, PhoneRole>,
}

impl WordBoundaries {
    fn role(&self, phone: u32) -> Result<PhoneRole> {
        self.roles.get(&phone).copied().ok_or_else(|| {
            error!("the model's phone {phone} is not in {}", self.name)
                .with_hint("the two files do not match")
        })
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let shown = || excerpt(line.as_bytes());
        let [phone, role] = fields[..] else {
            bail!(
                "expected a phone's number and its position, found \"{}\"",
                shown()
            );
        };
        let Ok(phone @ 1..) = phone.parse::<u32>() else {
            bail!("expected a phone's number, found \"{}\"", shown());
        };
        let role = match role {
            "begin" => PhoneRole::Begin,
            "internal" => PhoneRole::Internal,
            "end" => PhoneRole::End,
            "singleton" => PhoneRole::Singleton,
            "nonword" => PhoneRole::Nonword,
            _ => bail!(
                "expected begin, internal, end, singleton or nonword, found \"{}\"",
                shown()
            ),
        };
        self.roles.insert(phone, role);
        Ok(())
    }
}

impl Decode for WordBoundaries {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut boundaries = Self {
            name: reader.name().to_owned(),
            roles: FxHashMap::default(),
        };
        reader.for_each_text_line(|line| boundaries.add_line(line))?;
        ensure!(!boundaries.roles.is_empty(), "the file lists no phones");
        Ok(boundaries)
    }
}

impl fmt::Debug for WordBoundaries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WordBoundaries")
            .field("phones", &self.roles.len())
            .finish_non_exhaustive()
    }
}

impl Lattice {
    /// The same paths, with one word or one phone of silence on each arc, so that words have times.
    ///
    /// A path may stop inside a word. That word keeps its label if the path has come to it.
    ///
    /// Fails if the lattice has a cycle, or if the lattice, the model and `boundaries` do not match.
    pub fn align_words(
        &self,
        boundaries: &WordBoundaries,
        model: &TransitionModel,
        options: &WordAlignOptions,
    ) -> Result<AlignedLattice> {
        self.align_words_with(boundaries, &model.0.transition_ids()?, options)
    }

    /// [`align_words`](Self::align_words), for a caller that keeps the table of transition-ids.
    pub(crate) fn align_words_with(
        &self,
        boundaries: &WordBoundaries,
        transitions: &TransitionIds,
        options: &WordAlignOptions,
    ) -> Result<AlignedLattice> {
        let mut segmenter = BoundarySegmenter {
            boundaries,
            phones: PhoneReader::new(transitions, options.reorder),
            options,
            flaw: None,
        };
        let max_states = options.max_states(self.state_count());
        expansion::align(&*self.sorted()?, &mut segmenter, max_states)
    }
}

struct BoundarySegmenter<'a> {
    boundaries: &'a WordBoundaries,
    phones: PhoneReader<'a>,
    options: &'a WordAlignOptions,
    flaw: Option<&'static str>,
}

impl BoundarySegmenter<'_> {
    fn note_flaw(&mut self, flaw: &'static str) {
        self.flaw.get_or_insert(flaw);
    }

    /// Whether `phone` is the last one of a piece whose first phone has the role `first`.
    fn closes(&mut self, first: PhoneRole, phone: Phone) -> Result<bool> {
        if phone.start == 0 {
            return Ok(matches!(first, PhoneRole::Singleton | PhoneRole::Nonword));
        }
        let role = self.boundaries.role(phone.id)?;
        if !matches!(role, PhoneRole::Internal | PhoneRole::End) {
            self.note_flaw("a word has a phone that cannot stand inside a word");
        }
        Ok(first == PhoneRole::Begin && role == PhoneRole::End)
    }

    /// The word or silence at the front, if the next one has begun.
    fn whole_piece(
        &mut self,
        pending: Pending,
        first: PhoneRole,
        cursor: &mut PhoneCursor,
    ) -> Result<Option<Piece>> {
        let is_silence = first == PhoneRole::Nonword;
        if !is_silence && pending.words.is_empty() {
            return Ok(None);
        }
        while let Some(phone) = self.phones.next_phone(pending.ids, cursor)? {
            if self.closes(first, phone)? {
                let label = if is_silence {
                    self.options.silence_label
                } else {
                    pending.words[0]
                };
                return Ok(Some(Piece {
                    label,
                    frames: phone.end,
                    words: usize::from(!is_silence),
                }));
            }
        }
        Ok(None)
    }

    /// All frames that are left at the end of a path, as one piece.
    fn last_piece(
        &mut self,
        pending: Pending,
        first: PhoneRole,
        cursor: PhoneCursor,
    ) -> Result<Piece> {
        let is_whole = match self.phones.open_phone(pending.ids, cursor)? {
            Some(phone) => phone.is_whole && self.closes(first, phone)?,
            None => false,
        };
        let is_silence = first == PhoneRole::Nonword;
        let label = match pending.words.first() {
            Some(&word) => {
                if !is_whole || is_silence {
                    self.note_flaw("a path stops before the end of its last word");
                }
                word
            }
            None if is_silence => {
                if !is_whole {
                    self.note_flaw("a path stops inside a silence");
                }
                self.options.silence_label
            }
            None => {
                self.note_flaw("a path stops inside a word that has no label yet");
                self.options.partial_word_label
            }
        };
        Ok(Piece {
            label,
            frames: pending.ids.len(),
            words: pending.words.len().min(1),
        })
    }
}

impl Segmenter for BoundarySegmenter<'_> {
    type Scan = PhoneCursor;

    fn segment(
        &mut self,
        pending: Pending,
        mut cursor: PhoneCursor,
        pieces: &mut Vec<Piece>,
    ) -> Result<Otherwise<PhoneCursor>> {
        let Some(&first_id) = pending.ids.first() else {
            if !pending.is_last {
                return Ok(Otherwise::Read(cursor));
            }
            if !pending.words.is_empty() {
                self.note_flaw("a path ends with words that have no frames, and loses them");
            }
            return Ok(Otherwise::Finish);
        };
        let first = self.boundaries.role(self.phones.phone_of(first_id)?)?;
        match self.whole_piece(pending, first, &mut cursor)? {
            Some(piece) => pieces.push(piece),
            None if pending.is_last => pieces.push(self.last_piece(pending, first, cursor)?),
            None => return Ok(Otherwise::Read(cursor)),
        }
        Ok(Otherwise::Nothing)
    }

    fn flaw(&self) -> Option<&'static str> {
        self.phones.flaw().or(self.flaw)
    }
}
