//! Makes a [`Schedule`], in four passes over a table with a [`Mark`] for each node and time:
//!
//! 1. Search back from the outputs, and mark each row that is needed.
//! 2. In each cycle, give every needed row its round.
//! 3. Sort each node's rows by round and time, and number them.
//! 4. Record the numbers of the rows that each row reads.
//!
//! The searches keep their own stacks, since a recurrence is as deep as its chunk is long.

use super::{NodeRows, Read, ReadFrom, Request, RowId, Schedule, footprint};
use crate::engine::program::Program;
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Computable, Group, NodeId, Op};
use crate::limits;

/// What is known of one row so far. It is packed into 32 bits, since the table can be very large.
///
/// Besides the constants below, it may hold the row's round after pass 2, or the [`Read`] that
/// refers to the row. A recalled row has its `Read` from pass 1 on, and any other from pass 3 on.
#[derive(Clone, Copy, PartialEq)]
struct Mark(u32);

impl Mark {
    /// No output depends on the row.
    const UNNEEDED: Self = Self(u32::MAX);
    /// The row must be computed, and has no round yet.
    const NEEDED: Self = Self(u32::MAX - 1);
    /// The row is waiting for the rounds of those that it reads.
    const VISITING: Self = Self(u32::MAX - 2);

    fn from_round(round: usize) -> Self {
        Self(round as u32)
    }

    fn round(self) -> usize {
        self.0 as usize
    }

    fn from_read(read: Read) -> Self {
        Self(read.0)
    }

    fn read(self) -> Read {
        Read(self.0)
    }

    fn is_recalled(self) -> bool {
        (Read::RECALLED_BIT..Self::VISITING.0).contains(&self.0)
    }

    fn is_computed(self) -> bool {
        self != Self::UNNEEDED && !self.is_recalled()
    }
}

/// A row's place in the order of its node's rows. The derived order compares rounds first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowOrder {
    round: usize,
    time: i32,
}

pub struct Scheduler<'a> {
    program: &'a Program,
    request: &'a Request,
    computable: Computable,
    /// For each node, a mark for each time of `computable.span`.
    marks: Vec<Vec<Mark>>,
}

impl<'a> Scheduler<'a> {
    pub fn new(program: &'a Program, request: &'a Request) -> Result<Self> {
        let ivector_times = 0..1;
        let computable = Computable::new(
            &program.graph,
            program.reach,
            request.shape.supplied.clone(),
            ivector_times,
            request.shape.span(),
        )?;
        let marks = vec![vec![Mark::UNNEEDED; computable.span.len()]; program.graph.nodes.len()];
        Ok(Self {
            program,
            request,
            computable,
            marks,
        })
    }

    pub fn run(mut self) -> Result<Schedule> {
        let graph = &self.program.graph;
        self.check_outputs_are_computable()?;
        let recalled = self.mark_needed_rows()?;
        for cycle in graph.groups.iter().filter(|group| group.is_cycle) {
            self.assign_rounds(cycle)?;
        }
        let all_nodes = 0..graph.nodes.len();
        let mut nodes: Vec<NodeRows> = all_nodes.clone().map(|id| self.number_rows(id)).collect();
        for id in all_nodes {
            self.record_reads(id, &mut nodes);
        }
        Ok(Schedule {
            footprint: footprint(self.program, &nodes),
            nodes,
            recalled,
            is_live: self.is_live(),
        })
    }

    fn is_live(&self) -> bool {
        self.request.retained.is_some()
    }

    fn mark(&self, row: RowId) -> Mark {
        self.marks[row.node][(row.time - self.computable.span.start) as usize]
    }

    fn set_mark(&mut self, row: RowId, mark: Mark) {
        self.marks[row.node][(row.time - self.computable.span.start) as usize] = mark;
    }

    /// The rows of a node that must be computed, in order of time.
    fn rows_to_compute(&self, node: NodeId) -> impl Iterator<Item = RowId> {
        let times = self.computable.span.clone();
        times
            .zip(&self.marks[node])
            .filter(|(_, mark)| mark.is_computed())
            .map(move |(time, _)| RowId { node, time })
    }

    /// Appends the rows that `reader` reads to `rows`.
    fn list_reads(&self, reader: RowId, rows: &mut Vec<RowId>) {
        let computable = &self.computable;
        let node = &self.program.graph.nodes[reader.node];
        let mut add_row = |node, time: Option<i32>| {
            if let Some(time) = time {
                rows.push(RowId { node, time });
            }
        };
        for input in &node.inputs {
            if let Op::Window(window) = node.op {
                for frame in computable.summed_frames(window, input, reader.time) {
                    computable.resolve(input, Some(frame), &mut add_row);
                }
            } else {
                computable.resolve(input, Some(reader.time), &mut add_row);
            }
        }
        for operand in &node.operands {
            computable.resolve(operand, Some(reader.time), &mut add_row);
        }
    }

    fn check_outputs_are_computable(&self) -> Result<()> {
        let shape = &self.request.shape;
        for time in shape.times() {
            if !self
                .computable
                .is_node_computable(self.program.graph.output, time)
            {
                bail!(
                    "the output at time {time} is not computable from {} frames and the inputs given",
                    shape.supplied.len()
                );
            }
        }
        Ok(())
    }

    /// Pass 1. The search stops at retained rows, and returns those that it met.
    fn mark_needed_rows(&mut self) -> Result<Vec<RowId>> {
        let output = self.program.graph.output;
        let output_times = self.request.shape.times();
        let mut stack: Vec<RowId> = output_times
            .map(|time| RowId { node: output, time })
            .collect();
        let mut recalled = Vec::new();
        let mut read_count = 0;
        while let Some(row) = stack.pop() {
            if self.mark(row) != Mark::UNNEEDED {
                continue;
            }
            if self.request.is_retained(row) {
                self.set_mark(row, Mark::from_read(Read::recalled(recalled.len())));
                recalled.push(row);
                continue;
            }
            self.set_mark(row, Mark::NEEDED);
            self.check_recurrence_has_started(row)?;

            let old_len = stack.len();
            self.list_reads(row, &mut stack);
            // An unused tap takes an entry too, and a window takes one for each frame.
            let tap_count = self.program.wiring[row.node].taps.len();
            read_count += (stack.len() - old_len).max(tap_count);
            ensure!(
                read_count <= limits::PLAN_ENTRIES,
                "one chunk reads more rows than the limit of {}",
                limits::PLAN_ENTRIES
            );
        }
        Ok(recalled)
    }

    /// Fails if a cycle needs a row at the very edge of the table. That is further from the
    /// features than any path reaches, so the recurrence would go on for ever.
    fn check_recurrence_has_started(&self, row: RowId) -> Result<()> {
        let span = &self.computable.span;
        let is_at_edge = row.time == span.start || row.time == span.end - 1;
        if is_at_edge && self.program.is_in_cycle(row.node) {
            let error = error!("its recurrence has no start, since no features bound it");
            return Err(error.in_component(&self.program.graph.nodes[row.node].name));
        }
        Ok(())
    }

    /// Pass 2. A row gets the first round in which all that it reads has been computed before it.
    ///
    /// This is a depth-first search. A row stays on the stack while it waits for the rows that it
    /// reads, and is looked at again once they have their rounds.
    fn assign_rounds(&mut self, cycle: &Group) -> Result<()> {
        let members = cycle.nodes.clone();
        let mut stack: Vec<RowId> = members.flat_map(|id| self.rows_to_compute(id)).collect();
        let mut reads = Vec::new();
        while let Some(&row) = stack.last() {
            let has_round = !matches!(self.mark(row), Mark::NEEDED | Mark::VISITING);
            if has_round {
                stack.pop();
                continue;
            }
            self.set_mark(row, Mark::VISITING);
            reads.clear();
            self.list_reads(row, &mut reads);

            let mut round = 0;
            let mut must_wait = false;
            for &source in reads.iter().filter(|read| cycle.nodes.contains(&read.node)) {
                match self.mark(source) {
                    Mark::NEEDED => {
                        stack.push(source);
                        must_wait = true;
                    }
                    Mark::VISITING => {
                        let error = error!("it depends on itself, in a cycle whose delays cancel");
                        return Err(error.in_component(&self.program.graph.nodes[source.node].name));
                    }
                    mark if mark.is_recalled() => {}
                    // Within a round the nodes run in order, so an earlier node's row is ready.
                    mark if source.node < row.node => round = round.max(mark.round()),
                    mark => round = round.max(mark.round() + 1),
                }
            }
            if !must_wait {
                self.set_mark(row, Mark::from_round(round));
                stack.pop();
            }
        }
        Ok(())
    }

    /// Pass 3. Lists a node's times and rounds, and leaves each row's number in its mark.
    fn number_rows(&mut self, node: NodeId) -> NodeRows {
        let is_in_cycle = self.program.is_in_cycle(node);
        let order_of = |row: RowId| RowOrder {
            round: if is_in_cycle {
                self.mark(row).round()
            } else {
                0
            },
            time: row.time,
        };
        let mut order: Vec<RowOrder> = self.rows_to_compute(node).map(order_of).collect();
        order.sort_unstable();

        let mut rows = NodeRows {
            // Pass 4 clears this if it finds a read from outside a row's round.
            is_transient: is_in_cycle && !self.is_live(),
            ..NodeRows::default()
        };
        for (number, RowOrder { round, time }) in order.into_iter().enumerate() {
            // Rounds in which this node has no row get empty ranges.
            rows.rounds.resize(round + 1, number..number);
            rows.rounds[round].end += 1;
            rows.times.push(time);
            self.set_mark(RowId { node, time }, Mark::from_read(Read::row(number)));
        }
        rows
    }

    /// Pass 4. Fills in what each row of `reader` reads.
    fn record_reads(&self, reader: NodeId, nodes: &mut [NodeRows]) {
        let computable = &self.computable;
        let node = &self.program.graph.nodes[reader];
        let mut reads = Vec::new();
        let mut summed = Vec::new();
        let mut summed_starts = vec![0];
        for round in 0..nodes[reader].rounds.len() {
            for row in nodes[reader].rounds[round].clone() {
                let time = nodes[reader].times[row];
                let mut read_of = |source: NodeId, source_time: Option<i32>| {
                    let Some(time) = source_time else {
                        return Read::ZEROS;
                    };
                    let read = self.mark(RowId { node: source, time }).read();
                    let source_rows = &mut nodes[source];
                    if source_rows.is_transient {
                        let group_of = &self.program.group_of;
                        source_rows.is_transient = group_of[source] == group_of[reader]
                            && is_in_round(read, source_rows, round);
                    }
                    read
                };
                for input in &node.inputs {
                    if let Op::Window(window) = node.op {
                        for frame in computable.summed_frames(window, input, time) {
                            computable.resolve(input, Some(frame), &mut |source, source_time| {
                                summed.push(read_of(source, source_time));
                            });
                        }
                        summed_starts.push(summed.len() as u32);
                        reads.push(Read::ZEROS);
                    } else {
                        computable.resolve(input, Some(time), &mut |source, source_time| {
                            reads.push(read_of(source, source_time));
                        });
                    }
                }
                for operand in &node.operands {
                    computable.resolve(operand, Some(time), &mut |source, source_time| {
                        reads.push(read_of(source, source_time));
                    });
                }
            }
        }
        let rows = &mut nodes[reader];
        rows.reads = reads;
        rows.summed = summed;
        rows.summed_starts = summed_starts;
    }
}

/// Whether `read` refers to one of the rows that `source` computes in `round`.
fn is_in_round(read: Read, source: &NodeRows, round: usize) -> bool {
    let ReadFrom::Row(row) = read.unpack() else {
        return false;
    };
    let rows_of_round = source.rounds.get(round);
    rows_of_round.is_some_and(|rows| rows.contains(&row))
}
