//! Aligns all paths of a lattice with one hypothesis, by an edit distance that is averaged at each state.
//!
//! A state's *row* holds, for each `q`, the expected edit distance between the paths to that state and
//! the first `q` positions of the hypothesis. The forward pass fills the rows. The backward pass sends
//! probability from the last cell back along the cheapest edits, and notes which word meets which
//! position.
//!
//! Whole rows would need states times words cells, which is too many for an hour of speech. But a row
//! is lowest near the position that its state has reached, and rises by about one for each word away
//! from there. So only a *band* of cells around the lowest is kept. A short hypothesis fits in the band.

use super::graph::{IncomingArc, PosteriorGraph};
use super::{Bin, LatticeWord, Sausage};
use crate::fst::EPSILON;

/// The cost of a word that meets no position. It is a little more than that of a word which meets an
/// epsilon, so that words appear in the bins wherever they can.
const INSERTION_COST: f64 = 1.0 + 1e-5_f32 as f64;

/// How far a band may reach beyond the bands before it. One word needs two positions, and the rest
/// lets it catch up where the hypothesis has words that the lattice lacks.
const BAND_ADVANCE: usize = 8;

/// The cells of a row from the position `first` on.
#[derive(Clone, Default)]
struct Row {
    first: usize,
    cells: Vec<f64>,
}

impl Row {
    fn zeros(first: usize, end: usize) -> Self {
        Self {
            first,
            cells: vec![0.0; end - first],
        }
    }

    fn end(&self) -> usize {
        self.first + self.cells.len()
    }

    fn get(&self, position: usize) -> Option<f64> {
        self.cells.get(position.wrapping_sub(self.first)).copied()
    }

    /// The `band` cells around the lowest one.
    fn narrowed(self, band: usize) -> Self {
        if self.cells.len() <= band {
            return self;
        }
        let indexes = 0..self.cells.len();
        let lowest = indexes.min_by(|&a, &b| self.cells[a].total_cmp(&self.cells[b]));
        let skipped = lowest.unwrap_or(0).saturating_sub(band / 2);
        let skipped = skipped.min(self.cells.len() - band);
        Self {
            first: self.first + skipped,
            cells: self.cells[skipped..][..band].to_vec(),
        }
    }
}

/// The last edit of the cheapest way to a cell, along one arc.
#[derive(Clone, Copy)]
enum Edit {
    /// The arc's word meets the position.
    Meet,
    /// The arc's word meets no position.
    Insert,
    /// The position meets no word.
    Delete,
}

#[derive(Clone, Copy)]
struct ArcCell {
    distance: f64,
    edit: Edit,
}

/// The sums for one word in one bin. The times are weighted by the posterior.
struct WordSums {
    word: u32,
    posterior: f64,
    start: f64,
    end: f64,
}

struct Aligner<'a> {
    graph: &'a PosteriorGraph,
    /// Position `q`, counted from 1, is `hypothesis[q - 1]`.
    hypothesis: &'a [u32],
    rows: Vec<Row>,
    /// The row along the arc at hand. It starts where the row of the arc's source does.
    arc_cells: Vec<ArcCell>,
    sums: Vec<Vec<WordSums>>,
}

/// The bins and the risk of `hypothesis`, with at most `band` cells in a row.
pub(super) fn align(graph: &PosteriorGraph, hypothesis: Vec<u32>, band: usize) -> Sausage {
    let mut aligner = Aligner {
        graph,
        hypothesis: &hypothesis,
        rows: Vec::with_capacity(graph.state_count()),
        arc_cells: Vec::new(),
        sums: hypothesis.iter().map(|_| Vec::new()).collect(),
    };
    aligner.forward(band);
    let last_cell = aligner.rows.last().and_then(|row| row.cells.last());
    let risk = last_cell.map_or(0.0, |&risk| risk as f32);
    aligner.backward();
    Sausage {
        bins: into_bins(aligner.sums),
        choices: hypothesis,
        risk,
    }
}

fn mismatch(a: u32, b: u32) -> f64 {
    if a == b { 0.0 } else { 1.0 }
}

impl Aligner<'_> {
    fn forward(&mut self, band: usize) {
        let whole_row = self.hypothesis.len() + 1;
        let last_state = self.graph.state_count() - 1;
        for state in 0..=last_state {
            let is_last = state == last_state;
            let row = if state == 0 {
                self.start_row(if is_last {
                    whole_row
                } else {
                    whole_row.min(band)
                })
            } else if is_last {
                self.row_of(state, whole_row)
            } else {
                let sources = self.graph.incoming(state).iter();
                let reach = sources
                    .map(|arc| self.rows[arc.source].end() + BAND_ADVANCE)
                    .max();
                self.row_of(state, whole_row.min(reach.unwrap_or(0)))
                    .narrowed(band)
            };
            self.rows.push(row);
        }
    }

    /// At the start, each word of the hypothesis can only be deleted.
    fn start_row(&self, end: usize) -> Row {
        let mut row = Row::zeros(0, end);
        for position in 1..end {
            let deletion = mismatch(EPSILON, self.hypothesis[position - 1]);
            row.cells[position] = row.cells[position - 1] + deletion;
        }
        row
    }

    /// The average of the rows along the arcs into `state`, from where they have all begun up to `end`.
    fn row_of(&mut self, state: usize, end: usize) -> Row {
        let arcs = self.graph.incoming(state);
        let first = arcs.iter().map(|arc| self.rows[arc.source].first).max();
        let mut row = Row::zeros(first.unwrap_or(end), end);
        for arc in arcs {
            self.fill_arc_cells(arc, end);
            let along_arc = &self.arc_cells[row.first - self.rows[arc.source].first..];
            for (cell, arc_cell) in row.cells.iter_mut().zip(along_arc) {
                *cell += arc.share * arc_cell.distance;
            }
        }
        row
    }

    /// One step of the edit distance. A tie goes to the first of meeting, inserting and deleting.
    fn fill_arc_cells(&mut self, arc: &IncomingArc, end: usize) {
        let source = &self.rows[arc.source];
        let insertion = if arc.word == EPSILON {
            0.0
        } else {
            INSERTION_COST
        };
        let mut cell = ArcCell {
            distance: source.cells[0] + insertion,
            edit: Edit::Insert,
        };
        self.arc_cells.clear();
        self.arc_cells.push(cell);
        for position in source.first + 1..end {
            let expected = self.hypothesis[position - 1];
            cell.distance += mismatch(EPSILON, expected);
            cell.edit = Edit::Delete;
            let mut offer = |before: Option<f64>, cost: f64, edit: Edit| {
                if let Some(before) = before
                    && before + cost <= cell.distance
                {
                    cell.distance = before + cost;
                    cell.edit = edit;
                }
            };
            offer(source.get(position), insertion, Edit::Insert);
            offer(
                source.get(position - 1),
                mismatch(arc.word, expected),
                Edit::Meet,
            );
            self.arc_cells.push(cell);
        }
    }

    fn backward(&mut self) {
        // The probability that the alignment passes through each cell. A row exists only from when an
        // arc reaches its state until that state is done.
        let mut masses = vec![Row::default(); self.rows.len()];
        let whole_row = self.hypothesis.len() + 1;
        masses[self.rows.len() - 1] = Row {
            first: whole_row - 1,
            cells: vec![1.0],
        };
        for state in (1..self.rows.len()).rev() {
            let mass = std::mem::take(&mut masses[state]);
            if mass.cells.is_empty() {
                continue;
            }
            for arc in self.graph.incoming(state) {
                let source_mass = &mut masses[arc.source];
                if source_mass.cells.is_empty() {
                    let source = &self.rows[arc.source];
                    *source_mass = Row::zeros(source.first, source.end());
                }
                self.send_back(arc, state, &mass, source_mass);
            }
        }

        let mut deleted = 0.0;
        for position in (1..masses[0].end()).rev() {
            deleted += masses[0].get(position).unwrap_or(0.0);
            self.count(position, EPSILON, deleted, 0, 0);
        }
    }

    /// Sends the arc's share of the `mass` of `state` to the arc's source.
    fn send_back(&mut self, arc: &IncomingArc, state: usize, mass: &Row, source_mass: &mut Row) {
        self.fill_arc_cells(arc, mass.end());
        let mut carried = 0.0;
        for index in (0..self.arc_cells.len()).rev() {
            let position = source_mass.first + index;
            let here = std::mem::take(&mut carried) + arc.share * mass.get(position).unwrap_or(0.0);
            if here == 0.0 {
                continue;
            }
            match self.arc_cells[index].edit {
                Edit::Meet => {
                    source_mass.cells[index - 1] += here;
                    self.count(position, arc.word, here, arc.source, state);
                }
                Edit::Insert => source_mass.cells[index] += here,
                Edit::Delete => {
                    carried = here;
                    self.count(position, EPSILON, here, state, state);
                }
            }
        }
    }

    /// Notes that `word` meets `position` with this `posterior`, between the times of two states.
    fn count(&mut self, position: usize, word: u32, posterior: f64, from: usize, to: usize) {
        if posterior == 0.0 {
            return;
        }
        let bin = &mut self.sums[position - 1];
        let index = bin.partition_point(|sums| sums.word < word);
        if bin.get(index).is_none_or(|sums| sums.word != word) {
            let zeros = WordSums {
                word,
                posterior: 0.0,
                start: 0.0,
                end: 0.0,
            };
            bin.insert(index, zeros);
        }
        bin[index].posterior += posterior;
        bin[index].start += posterior * self.graph.time(from);
        bin[index].end += posterior * self.graph.time(to);
    }
}

/// Turns sums into averages. Where two bins overlap, they meet in the middle.
fn into_bins(sums: Vec<Vec<WordSums>>) -> Vec<Bin> {
    let mut bins: Vec<Bin> = Vec::with_capacity(sums.len());
    for rivals in sums {
        let average = |sums: &WordSums| LatticeWord {
            word: sums.word,
            start: (sums.start / sums.posterior) as f32,
            end: (sums.end / sums.posterior) as f32,
            confidence: sums.posterior as f32,
        };
        let mut bin = Bin {
            words: rivals.iter().map(average).collect(),
            start: rivals.iter().map(|sums| sums.start).sum::<f64>() as f32,
            end: rivals.iter().map(|sums| sums.end).sum::<f64>() as f32,
        };
        bin.words.sort_by(|a, b| {
            let by_confidence = b.confidence.total_cmp(&a.confidence);
            by_confidence.then(b.word.cmp(&a.word))
        });
        if let Some(previous) = bins.last_mut()
            && previous.end > bin.start
        {
            bin.start = 0.5 * (previous.end + bin.start);
            previous.end = bin.start;
        }
        bins.push(bin);
    }
    bins
}
