//! Minimum Bayes risk (MBR) decoding: the words with the fewest expected errors, and their confidences.
//!
//! The method is that of Xu, Povey, Mangu and Zhu, "Minimum Bayes Risk decoding and system combination
//! based on a recursion for edit distance" (2011). A *hypothesis* is a word sequence with an epsilon
//! before, between and after its words. All paths of the lattice are aligned with it at once. That gives
//! each of its positions a *bin*: the words that were aligned there, with their posteriors. Each
//! position then takes the best word of its bin, and all is repeated until nothing changes.
//!
//! ```text
//! paths       a b  0.40        hypothesis   -     a       -     b       -
//!             c d  0.32        bins         - 1   a 0.40  - 1   d 0.60  - 1
//!             e d  0.28                           c 0.32        b 0.40
//!                                                 e 0.28
//! ```
//!
//! Here the result is `a d`, which is on no path. The row of bins is also called a *sausage*.

mod alignment;
mod graph;
#[cfg(test)]
mod tests;

use self::graph::PosteriorGraph;
use super::Lattice;
use crate::error::Result;
use crate::fst::EPSILON;
use crate::log::warning;
use crate::tuning;

/// Each round lowers the risk, so the rounds end by themselves. This guards against rounding.
const MAX_ROUNDS: usize = 100;

/// A word, with its time and its confidence.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LatticeWord {
    /// The word's number.
    pub word: u32,
    /// The frame at which it begins, as an average over the paths that have it.
    pub start: f32,
    /// The frame at which it ends, likewise.
    pub end: f32,
    /// The probability that the word was spoken at this place, from 0 to 1.
    pub confidence: f32,
}

/// The words that compete for one position of the hypothesis.
pub(crate) struct Bin {
    /// The most probable comes first. Epsilon stands for no word.
    pub words: Vec<LatticeWord>,
    /// In frames, as an average over the words. Bins do not overlap.
    pub start: f32,
    pub end: f32,
}

impl Bin {
    fn find(&self, word: u32) -> Option<&LatticeWord> {
        self.words.iter().find(|rival| rival.word == word)
    }
}

/// Whether MBR decoding may change the words that it starts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hypothesis {
    Improved,
    /// It only finds their confidences and times.
    Kept,
}

/// The result of MBR decoding.
#[derive(Default)]
pub(crate) struct Sausage {
    pub bins: Vec<Bin>,
    /// The word that was chosen for each bin, or epsilon.
    choices: Vec<u32>,
    /// The expected number of word errors.
    pub risk: f32,
}

impl Sausage {
    /// The chosen words. Their times do not overlap.
    pub fn words(&self) -> Vec<LatticeWord> {
        self.chosen(|word| word != EPSILON)
    }

    /// Also an epsilon for each gap before, between and after the words.
    pub fn words_and_gaps(&self) -> Vec<LatticeWord> {
        self.chosen(|_| true)
    }

    fn chosen(&self, is_wanted: impl Fn(u32) -> bool) -> Vec<LatticeWord> {
        let mut words = Vec::new();
        for (bin, &word) in self.bins.iter().zip(&self.choices) {
            if !is_wanted(word) {
                continue;
            }
            // A word that no path has at this place takes the time of the best one there.
            let stand_in = bin.words.first();
            words.push(bin.find(word).copied().unwrap_or(LatticeWord {
                word,
                start: stand_in.map_or(bin.start, |best| best.start),
                end: stand_in.map_or(bin.end, |best| best.end),
                confidence: 0.0,
            }));
            separate_last_two(&mut words);
        }
        words
    }
}

/// If the last two words overlap, divides the time that they cover in proportion to their lengths.
fn separate_last_two(words: &mut [LatticeWord]) {
    let [earlier @ .., first, second] = words else {
        return;
    };
    if first.end <= second.start {
        return;
    }
    let earliest = earlier.last().map_or(0.0, |word| word.end);
    let start = first.start.min(second.start).max(earliest);
    let end = first.end.max(second.end);
    let first_length = first.end - first.start;
    let second_length = second.end - second.start;
    let mut border = start;
    if first_length > 0.0 {
        border += (end - start) * first_length / (first_length + second_length);
    }
    first.start = start;
    first.end = border;
    second.start = border;
    second.end = end;
}

impl Lattice {
    /// The words with the fewest expected errors (minimum Bayes risk), with times and confidences.
    ///
    /// The two costs of a path count as they are, so apply the acoustic scale first. The times are
    /// those of the arcs, so they are the words' own only after [`align_words`](Self::align_words).
    ///
    /// A lattice with no path has no words. Fails if the lattice has a cycle.
    pub fn mbr_words(&self) -> Result<Vec<LatticeWord>> {
        Ok(self.sausage(None, Hypothesis::Improved)?.words())
    }

    /// MBR decoding from `first_words`, or else from the best path. It has no bins if there is no path.
    pub(crate) fn sausage(&self, first_words: Option<&[u32]>, mode: Hypothesis) -> Result<Sausage> {
        let Some(graph) = PosteriorGraph::of(self)? else {
            return Ok(Sausage::default());
        };
        let words = first_words.map_or_else(|| graph.best_words(), <[u32]>::to_vec);
        let band = (tuning::MBR_TABLE_CELLS / graph.state_count()).max(tuning::MIN_MBR_BAND);
        Ok(decode(&graph, words, mode, band))
    }
}

/// `band` is the number of positions that are kept for each state. See `alignment.rs`.
fn decode(graph: &PosteriorGraph, mut words: Vec<u32>, mode: Hypothesis, band: usize) -> Sausage {
    let mut round = 0;
    loop {
        let mut sausage = alignment::align(graph, with_gaps(&words), band);
        if mode == Hypothesis::Kept || !choose_best_words(&mut sausage) {
            return sausage;
        }
        round += 1;
        if round > MAX_ROUNDS {
            warning!("MBR decoding has not settled after {MAX_ROUNDS} rounds, and stops");
            return sausage;
        }
        words = sausage.choices;
    }
}

/// The words, with exactly one epsilon before, between and after them.
fn with_gaps(words: &[u32]) -> Vec<u32> {
    let mut hypothesis = vec![EPSILON];
    for &word in words.iter().filter(|&&word| word != EPSILON) {
        hypothesis.extend([word, EPSILON]);
    }
    hypothesis
}

/// Chooses the most probable word of each bin, and says whether that lowered the risk.
fn choose_best_words(sausage: &mut Sausage) -> bool {
    let mut has_improved = false;
    for (bin, choice) in sausage.bins.iter().zip(&mut sausage.choices) {
        if let Some(best) = bin.words.first() {
            let old_confidence = bin.find(*choice).map_or(0.0, |old| old.confidence);
            has_improved |= best.confidence > old_confidence;
            *choice = best.word;
        }
    }
    has_improved
}
