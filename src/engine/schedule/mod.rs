//! For one shape of chunk: which rows of each node are needed, in what order, and what each reads.
//!
//! Only rows that an output depends on are listed, which is how subsampling saves work. A node's
//! rows are numbered from 0, and a row refers to those that it reads by their numbers. Take `h(t)`,
//! which reads `x(t-1)` and `x(t)`, and `y(t)`, which reads `h(t-3)` and `h(t)`. For outputs at
//! times 0 and 3:
//!
//! ```text
//! node   times               rows read
//! x      -4 -3 -1 0 2 3
//! h      -3 0 3              [0 1] [2 3] [4 5] of x
//! y      0 3                 [0 1] [1 2] of h
//! ```
//!
//! The rows of a cycle depend on each other, so they are sorted into *rounds*. The cycle's nodes
//! take turns, and in each round a node computes every row whose inputs are ready. If `r(t)` reads
//! `r(t-3)`, then times 0 to 2 are one round, and times 3 to 5 the next.
//!
//! A schedule holds no addresses and no values, so all chunks of one shape share it.

mod cache;
mod scheduler;

use std::ops::Range;

pub use cache::ScheduleCache;

use super::Shape;
use super::program::Program;
use crate::error::Result;
use crate::graph::NodeId;

/// Names one row of one node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowId {
    pub node: NodeId,
    pub time: i32,
}

/// All that a schedule depends on, besides the program.
#[derive(PartialEq, Eq, Hash)]
pub struct Request {
    pub shape: Shape,
    /// In a live run: for each node, the sorted times of the rows that are kept from earlier
    /// *turns*. A turn is one chunk of a live run; see `live.rs`.
    pub retained: Option<Vec<Vec<i32>>>,
}

impl Request {
    fn retained_times(&self, node: NodeId) -> &[i32] {
        self.retained.as_ref().map_or(&[], |times| &times[node])
    }

    fn is_retained(&self, row: RowId) -> bool {
        self.retained_times(row.node)
            .binary_search(&row.time)
            .is_ok()
    }
}

/// The rows to compute for one [`Request`].
pub struct Schedule {
    /// For each node of the graph.
    pub nodes: Vec<NodeRows>,
    /// The retained rows that are read. The host *recalls* them: it copies them to working memory.
    pub recalled: Vec<RowId>,
    /// About how many floats the chunk needs at its peak, with its output.
    pub footprint: usize,
    /// Whether this is a turn of a live run. A later turn may want any row, so none is overwritten.
    pub is_live: bool,
}

/// The rows of one node.
#[derive(Default)]
pub struct NodeRows {
    /// The time of each row. The rows are sorted by round, and then by time.
    pub times: Vec<i32>,
    /// The rows of each round. A node outside a cycle has one round.
    pub rounds: Vec<Range<usize>>,
    /// What each row reads through each *tap*, which is one leaf of the node's expressions:
    /// `reads[row * tap_count + tap]`. A window's input tap reads many rows, so it is
    /// [`Read::ZEROS`] here, and [`summed_by`](Self::summed_by) has the rows.
    pub reads: Vec<Read>,
    /// For a window: the rows that it sums, for one of its own rows after another.
    summed: Vec<Read>,
    /// For a window: where the list of each row starts in `summed`, and then where the last ends.
    summed_starts: Vec<u32>,
    /// Whether each row is read only in its own round, so that the next round may overwrite it.
    /// That holds for the gates of an LSTM, but not for its state.
    pub is_transient: bool,
}

impl NodeRows {
    /// The rows of its input that a window sums into `row`.
    pub fn summed_by(&self, row: usize) -> &[Read] {
        let start = self.summed_starts[row] as usize;
        let end = self.summed_starts[row + 1] as usize;
        &self.summed[start..end]
    }

    /// How many rows are in memory at once.
    fn stored_rows(&self) -> usize {
        if self.is_transient {
            self.rounds.iter().map(Range::len).max().unwrap_or(0)
        } else {
            self.times.len()
        }
    }
}

/// What a tap reads for one row. It is a [`ReadFrom`] packed into 32 bits, since a long chunk has
/// millions of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Read(u32);

/// An unpacked [`Read`].
pub enum ReadFrom {
    /// The tap is not used at this time.
    Zeros,
    /// An index into [`Schedule::recalled`].
    Recalled(usize),
    /// A row of the node that the tap reads.
    Row(usize),
}

impl Read {
    const ZEROS: Self = Self(u32::MAX);
    /// Marks an index into [`Schedule::recalled`]. `limits::PLAN_ENTRIES` keeps all rows below it.
    const RECALLED_BIT: u32 = 1 << 31;

    fn row(row: usize) -> Self {
        Self(row as u32)
    }

    fn recalled(index: usize) -> Self {
        Self(Self::RECALLED_BIT | index as u32)
    }

    #[inline]
    pub fn unpack(self) -> ReadFrom {
        if self == Self::ZEROS {
            ReadFrom::Zeros
        } else if self.0 & Self::RECALLED_BIT != 0 {
            ReadFrom::Recalled((self.0 & !Self::RECALLED_BIT) as usize)
        } else {
            ReadFrom::Row(self.0 as usize)
        }
    }
}

impl Schedule {
    /// Fails if an output is not computable, or if a recurrence cannot be put in order.
    fn new(program: &Program, request: &Request) -> Result<Self> {
        scheduler::Scheduler::new(program, request)?.run()
    }

    /// The entries in its tables, as a measure of the memory that it takes.
    fn entries(&self) -> usize {
        self.nodes
            .iter()
            .map(|rows| rows.times.len() + rows.reads.len() + rows.summed.len())
            .sum()
    }
}

/// The most floats that these rows need at once, if each node is freed after its last reader.
fn footprint(program: &Program, nodes: &[NodeRows]) -> usize {
    let output = program.graph.output;
    let floats_of = |node: NodeId| nodes[node].stored_rows() * program.wiring[node].stride;
    let mut in_use = 0;
    let mut peak = 0;
    for (group, freed) in program.graph.groups.iter().zip(&program.freed_after) {
        for node in group.nodes.clone().filter(|&node| node != output) {
            in_use += floats_of(node);
        }
        peak = peak.max(in_use);
        for &node in freed.iter().filter(|&&node| node != output) {
            in_use -= floats_of(node);
        }
    }
    // The output has a buffer of its own, for the whole run.
    peak + floats_of(output)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::graph::{Builder, Declared, Expr, Source};
    use crate::matrix::{Device, Matrix};

    /// A layer of one column that reads `inputs`. Being a multiply, it is merged with no other.
    fn layer(builder: &mut Builder, inputs: [Expr; 2]) -> Expr {
        let spliced = builder.append(inputs.to_vec()).unwrap();
        let weights = Arc::new(Matrix::from_row(vec![1.0, 1.0]));
        builder.linear(spliced, &weights).unwrap()
    }

    fn program(builder: Builder, output: Expr) -> Program {
        let graph = builder.finish(output).unwrap().optimize().unwrap();
        Program::new(graph, &Device::cpu().unwrap()).unwrap().0
    }

    fn schedule(builder: Builder, output: Expr, shape: Shape) -> Schedule {
        let program = program(builder, output);
        let request = Request {
            shape,
            retained: None,
        };
        Schedule::new(&program, &request).unwrap()
    }

    #[test]
    fn only_the_rows_that_outputs_depend_on_are_listed() {
        let mut builder = Builder::default();
        let x = builder.source(Source::Features, 1).unwrap();
        let h = layer(&mut builder, [x.shifted(-1), x]);
        let y = layer(&mut builder, [h.shifted(-3), h]);
        let shape = Shape {
            supplied: -4..4,
            first_output: 0,
            outputs: 2,
            stride: 3,
        };
        let [x, h, y] = &schedule(builder, y, shape).nodes[..] else {
            panic!("the graph should have three nodes")
        };
        assert_eq!(x.times, [-4, -3, -1, 0, 2, 3]);
        assert_eq!(h.times, [-3, 0, 3]);
        assert_eq!(h.reads, [0, 1, 2, 3, 4, 5].map(Read::row));
        assert_eq!(y.times, [0, 3]);
        assert_eq!(y.reads, [0, 1, 1, 2].map(Read::row));
    }

    #[test]
    fn the_cache_keeps_a_schedule_in_steady_use_and_drops_the_others() {
        let mut builder = Builder::default();
        let x = builder.source(Source::Features, 1).unwrap();
        let y = layer(&mut builder, [x.clone(), x]);
        let program = program(builder, y);
        let cache = ScheduleCache::new(1000);
        let get = |outputs: usize| {
            let shape = Shape {
                supplied: 0..outputs as i32,
                first_output: 0,
                outputs,
                stride: 1,
            };
            cache
                .get(
                    &program,
                    Request {
                        shape,
                        retained: None,
                    },
                )
                .unwrap()
        };
        let steady = get(1);
        let rare = get(2);
        for outputs in 3..100 {
            get(outputs);
            assert!(Arc::ptr_eq(&get(1), &steady));
        }
        assert!(!Arc::ptr_eq(&get(2), &rare));
    }

    #[test]
    fn a_round_has_as_many_rows_as_the_delay_allows() {
        let mut builder = Builder::default();
        let x = builder.source(Source::Features, 1).unwrap();
        let Declared { id, value: r } = builder.declare(1).unwrap();
        let next = layer(&mut builder, [x, r.shifted(-3).or_zero()]);
        builder.define(id, next).unwrap();
        let shape = Shape {
            supplied: 0..7,
            first_output: 0,
            outputs: 7,
            stride: 1,
        };
        let schedule = schedule(builder, r, shape);
        let mut in_cycle = schedule.nodes.iter().filter(|rows| rows.rounds.len() > 1);
        assert_eq!(in_cycle.next().unwrap().rounds, [0..3, 3..6, 6..7]);
    }
}
