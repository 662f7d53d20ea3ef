//! The fewest insertions, deletions and substitutions that turn a reference into a hypothesis.
//!
//! Several alignments may have that many errors. Kaldi's `compute-wer` and `align-text` choose
//! different ones, and so do the two functions here.

use std::ops::AddAssign;

use crate::cpu::memory;
use crate::error::{Result, ensure};
use crate::limits;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct WordErrors {
    pub insertions: usize,
    pub deletions: usize,
    pub substitutions: usize,
}

impl WordErrors {
    pub fn total(self) -> usize {
        self.insertions + self.deletions + self.substitutions
    }
}

impl AddAssign for WordErrors {
    fn add_assign(&mut self, other: Self) {
        self.insertions += other.insertions;
        self.deletions += other.deletions;
        self.substitutions += other.substitutions;
    }
}

/// One column of an alignment. A word is missing where the other was inserted or deleted.
pub(crate) struct WordPair<'a, T> {
    pub reference: Option<&'a T>,
    pub hypothesis: Option<&'a T>,
}

/// Fails if a table with a cell for each pair of prefixes has more than `limit` cells.
fn check_size(reference: usize, hypothesis: usize, limit: u64) -> Result<()> {
    let cells = (reference as u64 + 1).saturating_mul(hypothesis as u64 + 1);
    ensure!(
        cells <= limit,
        "comparing {reference} words with {hypothesis} is beyond the limit of {limit} pairs"
    );
    Ok(())
}

/// Counts the errors. A tie goes to the first of an insertion, a deletion and a pair of words.
pub(crate) fn word_errors<T: PartialEq>(reference: &[T], hypothesis: &[T]) -> Result<WordErrors> {
    check_size(
        reference.len(),
        hypothesis.len(),
        limits::COMPARED_WORD_PAIRS,
    )?;
    // The errors between each prefix of the reference and the hypothesis so far.
    let only_deletions = |deletions| WordErrors {
        deletions,
        ..WordErrors::default()
    };
    let mut row: Vec<WordErrors> = (0..=reference.len()).map(only_deletions).collect();
    for word in hypothesis {
        let mut diagonal = row[0];
        row[0].insertions += 1;
        for (index, expected) in reference.iter().enumerate() {
            let mut paired = diagonal;
            paired.substitutions += usize::from(word != expected);
            let mut deleted = row[index];
            deleted.deletions += 1;
            let mut best = row[index + 1];
            best.insertions += 1;
            for rival in [deleted, paired] {
                if rival.total() < best.total() {
                    best = rival;
                }
            }
            diagonal = row[index + 1];
            row[index + 1] = best;
        }
    }
    Ok(row[reference.len()])
}

/// The last edit of a best alignment of two prefixes.
const PAIRED: u8 = 0;
const DELETED: u8 = 1;
const INSERTED: u8 = 2;

/// Aligns the words. From the end backwards, a tie goes to the first of a pair of words, a deletion
/// and an insertion.
pub(crate) fn align_word_pairs<'a, T: PartialEq>(
    reference: &'a [T],
    hypothesis: &'a [T],
) -> Result<Vec<WordPair<'a, T>>> {
    check_size(
        reference.len(),
        hypothesis.len(),
        limits::EDIT_TABLE_BYTES as u64,
    )?;
    let width = hypothesis.len() + 1;
    let mut edits = memory::zeroed::<u8>((reference.len() + 1) * width)?;
    edits[..width].fill(INSERTED);
    let mut distances: Vec<usize> = (0..width).collect();
    for (expected, row) in reference.iter().zip(edits.chunks_mut(width).skip(1)) {
        let mut diagonal = distances[0];
        distances[0] += 1;
        row[0] = DELETED;
        for (index, word) in hypothesis.iter().enumerate() {
            let paired = diagonal + usize::from(word != expected);
            let deleted = distances[index + 1] + 1;
            let best = paired.min(deleted).min(distances[index] + 1);
            row[index + 1] = if best == paired {
                PAIRED
            } else if best == deleted {
                DELETED
            } else {
                INSERTED
            };
            diagonal = distances[index + 1];
            distances[index + 1] = best;
        }
    }

    let mut references = reference.iter();
    let mut hypotheses = hypothesis.iter();
    let mut pairs = Vec::new();
    while references.len() + hypotheses.len() > 0 {
        let edit = edits[references.len() * width + hypotheses.len()];
        pairs.push(WordPair {
            reference: if edit == INSERTED {
                None
            } else {
                references.next_back()
            },
            hypothesis: if edit == DELETED {
                None
            } else {
                hypotheses.next_back()
            },
        });
    }
    pairs.reverse();
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn by_definition(a: &[u32], b: &[u32]) -> usize {
        let ([first_a, rest_a @ ..], [first_b, rest_b @ ..]) = (a, b) else {
            return a.len() + b.len();
        };
        let paired = by_definition(rest_a, rest_b) + usize::from(first_a != first_b);
        paired
            .min(1 + by_definition(rest_a, b))
            .min(1 + by_definition(a, rest_b))
    }

    #[test]
    fn both_functions_find_the_fewest_errors() {
        let mut random = Random::new(1);
        let mut sentence = || -> Vec<u32> {
            (0..random.below(6))
                .map(|_| random.below(3) as u32)
                .collect()
        };
        for _ in 0..200 {
            let reference = sentence();
            let hypothesis = sentence();
            let distance = by_definition(&reference, &hypothesis);

            let errors = word_errors(&reference, &hypothesis).unwrap();
            assert_eq!(errors.total(), distance);
            assert_eq!(
                reference.len() + errors.insertions,
                hypothesis.len() + errors.deletions
            );

            let pairs = align_word_pairs(&reference, &hypothesis).unwrap();
            assert!(
                pairs
                    .iter()
                    .filter_map(|pair| pair.reference)
                    .eq(&reference)
            );
            assert!(
                pairs
                    .iter()
                    .filter_map(|pair| pair.hypothesis)
                    .eq(&hypothesis)
            );
            let wrong = pairs
                .iter()
                .filter(|pair| pair.reference != pair.hypothesis);
            assert_eq!(wrong.count(), distance);
        }
    }
}
