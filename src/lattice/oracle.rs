//! The *oracle* path of a lattice: the one with the fewest errors against a reference.

use std::cmp::Reverse;

use super::edit_distance::WordErrors;
use super::rescore::{Prediction, WordScorer};
use super::{Lattice, Scales};
use crate::cpu::memory;
use crate::error::{Result, ensure};
use crate::fst::EPSILON;
use crate::limits;

pub(crate) struct Oracle {
    /// Without wildcards.
    pub words: Vec<u32>,
    pub errors: WordErrors,
}

/// Words that are passed over, in a lattice and in its reference, as epsilon is.
#[derive(Clone, Default)]
pub(crate) struct Wildcards(Vec<u32>);

impl Wildcards {
    pub fn new(mut words: Vec<u32>) -> Self {
        words.sort_unstable();
        Self(words)
    }

    /// Whether `word` can be an error.
    pub fn counts(&self, word: u32) -> bool {
        word != EPSILON && self.0.binary_search(&word).is_err()
    }
}

/// For each state and each position in the reference, the fewest errors from there to the end of both.
struct ErrorTable<'a> {
    lattice: &'a Lattice,
    reference: &'a [u32],
    wildcards: &'a Wildcards,
    cells: Vec<u32>,
}

/// A way to go on from a cell of the table.
#[derive(Clone, Copy)]
struct Move {
    state: u32,
    position: usize,
    /// The lattice's word that it reads, if that counts.
    word: Option<u32>,
    errors: u32,
}

impl Move {
    /// Lower is better. A tie goes to the higher word, and then to a pair of words, as it mostly does in
    /// Kaldi.
    fn rank(self) -> impl Ord {
        (self.errors, Reverse(self.word), Reverse(self.position))
    }
}

impl ErrorTable<'_> {
    fn index(&self, state: u32, position: usize) -> usize {
        state as usize * (self.reference.len() + 1) + position
    }

    /// The move that leaves the fewest errors, with those errors added to its own. It is `None` where
    /// the lattice and the reference can both end.
    fn best_move(&self, state: u32, position: usize) -> Option<Move> {
        let expected = self.reference.get(position);
        if expected.is_none() && self.lattice.final_weight(state).is_some() {
            return None;
        }
        let mut best: Option<Move> = None;
        let mut offer = |state, position, word, errors: u32| {
            let errors = errors + self.cells[self.index(state, position)];
            let rival = Move {
                state,
                position,
                word,
                errors,
            };
            if best.is_none_or(|best| rival.rank() < best.rank()) {
                best = Some(rival);
            }
        };
        for arc in self.lattice.arcs(state) {
            let word = Some(arc.word).filter(|&word| self.wildcards.counts(word));
            if let (Some(word), Some(&expected)) = (word, expected) {
                offer(
                    arc.next,
                    position + 1,
                    Some(word),
                    u32::from(word != expected),
                );
            }
            offer(arc.next, position, word, u32::from(word.is_some()));
        }
        if expected.is_some() {
            offer(state, position + 1, None, 1);
        }
        best
    }
}

/// Allows one word sequence, with wildcards anywhere. A history is the number of words so far.
struct OneSentence<'a> {
    words: &'a [u32],
    wildcards: &'a Wildcards,
}

impl WordScorer for OneSentence<'_> {
    type Part = usize;

    fn start(&self) -> Result<Vec<usize>> {
        Ok(vec![0])
    }

    fn predict(&self, history: &[usize], word: u32) -> Result<Option<Prediction<usize>>> {
        let counts = self.wildcards.counts(word);
        let fits = !counts || self.words.get(history[0]) == Some(&word);
        Ok(fits.then(|| Prediction {
            cost: 0.0,
            history: vec![history[0] + usize::from(counts)],
        }))
    }

    fn end_cost(&self, history: &[usize]) -> Result<Option<f32>> {
        Ok((history[0] == self.words.len()).then_some(0.0))
    }
}

impl Lattice {
    /// The words of the path that is closest to `reference`, which must have no wildcards. Costs play
    /// no part. Returns `None` if the lattice has no path.
    pub(crate) fn oracle(
        &self,
        reference: &[u32],
        wildcards: &Wildcards,
    ) -> Result<Option<Oracle>> {
        let lattice = self.connected()?;
        let Some(start) = lattice.start() else {
            return Ok(None);
        };
        let cell_count = lattice.state_count().saturating_mul(reference.len() + 1);
        ensure!(
            cell_count <= limits::EDIT_TABLE_BYTES / size_of::<u32>(),
            "comparing {} states with {} words needs more than the limit of {} bytes",
            lattice.state_count(),
            reference.len(),
            limits::EDIT_TABLE_BYTES
        );
        let mut table = ErrorTable {
            lattice: &lattice,
            reference,
            wildcards,
            cells: memory::zeroed(cell_count)?,
        };
        for state in lattice.states().rev() {
            for position in (0..=reference.len()).rev() {
                let index = table.index(state, position);
                table.cells[index] = table
                    .best_move(state, position)
                    .map_or(0, |best| best.errors);
            }
        }

        let mut words = Vec::new();
        let mut errors = WordErrors::default();
        let mut state = start;
        let mut position = 0;
        while let Some(step) = table.best_move(state, position) {
            let expected = reference[position..step.position].first();
            match (step.word, expected) {
                (Some(word), Some(&expected)) => {
                    errors.substitutions += usize::from(word != expected)
                }
                (Some(_), None) => errors.insertions += 1,
                (None, Some(_)) => errors.deletions += 1,
                (None, None) => {}
            }
            words.extend(step.word);
            state = step.state;
            position = step.position;
        }
        Ok(Some(Oracle { words, errors }))
    }

    /// A lattice with only the cheapest path that has these words, apart from wildcards.
    pub(crate) fn path_with_words(&self, words: &[u32], wildcards: &Wildcards) -> Result<Self> {
        let sentence = OneSentence { words, wildcards };
        self.scored_by(&sentence, 1.0)?.one_best(Scales::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lattice::{Costs, LatticeBuilder, word_errors};
    use crate::random::Random;

    #[test]
    fn no_path_is_closer_to_the_reference_than_the_oracle() {
        const LAST: u32 = 5;
        let mut random = Random::new(1);
        let wildcards = Wildcards::new(vec![4]);
        let counted = |words: &[u32]| -> Vec<u32> {
            words
                .iter()
                .copied()
                .filter(|&word| wildcards.counts(word))
                .collect()
        };
        for _ in 0..100 {
            let mut builder = LatticeBuilder::default();
            builder.grow_to(LAST as usize + 1);
            builder.set_start(0);
            builder.set_final(LAST, Costs::default(), &[]);
            builder.set_final(random.below(LAST as usize) as u32, Costs::default(), &[]);
            for state in (0..LAST).chain(0..LAST) {
                let next = LAST.min(state + 1 + random.below(2) as u32);
                builder.add_arc(state, next, random.below(5) as u32, Costs::default(), &[]);
            }
            let lattice = builder.build();
            let reference: Vec<u32> = (0..random.below(6))
                .map(|_| 1 + random.below(3) as u32)
                .collect();

            let paths = lattice.nbest(1000, Scales::default()).unwrap();
            let errors = |words: &[u32]| word_errors(&reference, &counted(words)).unwrap().total();
            let fewest = paths.iter().map(|path| errors(&path.words)).min();
            let oracle = lattice.oracle(&reference, &wildcards).unwrap().unwrap();
            assert_eq!(Some(oracle.errors.total()), fewest);

            let only = lattice.path_with_words(&oracle.words, &wildcards).unwrap();
            let path = only.best_path(Scales::default()).unwrap().unwrap();
            assert_eq!(counted(&path.words), oracle.words);
        }
    }
}
