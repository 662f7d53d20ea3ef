//! Makes a [`Schedule`], in four passes over a table with a [`Mark`] for each node and time:
//!
//! 1. Search back from the outputs, and mark each row that is needed.
//! 2. In each cycle, give every needed row its round.
//! 3. Sort each node's rows by round and time, and number them.
//! 4. Record the numbers of the rows that each row reads.
//!
//! The searches keep their own stacks, since a recurrence is as deep as its chunk is long.
//!
//! Most nodes are *plain*: they lie outside any cycle, and all their reads are [`PlainRead`]s. Each
//! pass takes all rows of such a node in one loop, which is several times as fast.

use super::{NodeRows, Read, ReadFrom, Request, RowId, Schedule, footprint};
use crate::engine::program::Program;
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Computable, Group, NodeId, Op, PlainRead};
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
    /// The rows that pass 1 has found to be retained.
    recalled: Vec<RowId>,
    /// The reads of the rows that it has found to be computed.
    read_count: usize,
}

impl<'a> Scheduler<'a> {
    pub fn new(program: &'a Program, request: &'a Request) -> Result<Self> {
        let ivector_times = 0..1;
        let computable = Computable::with_plain_reads(
            &program.graph,
            &program.plain_reads,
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
            recalled: Vec::new(),
            read_count: 0,
        })
    }

    pub fn run(mut self) -> Result<Schedule> {
        let graph = &self.program.graph;
        self.check_outputs_are_computable()?;
        self.mark_needed_rows()?;
        for cycle in graph.groups.iter().filter(|group| group.is_cycle) {
            self.assign_rounds(cycle)?;
        }
        let all_nodes = 0..graph.nodes.len();
        let mut nodes: Vec<NodeRows> = all_nodes.clone().map(|id| self.number_rows(id)).collect();
        for id in all_nodes {
            match self.plain_reads(id) {
                Some(reads) => self.record_plain_reads(id, reads, &mut nodes),
                None => self.record_reads(id, &mut nodes),
            }
        }
        Ok(Schedule {
            footprint: footprint(self.program, &nodes),
            nodes,
            is_live: self.is_live(),
            recalled: self.recalled,
        })
    }

    fn is_live(&self) -> bool {
        self.request.retained.is_some()
    }

    /// `None` unless the node is plain.
    fn plain_reads(&self, node: NodeId) -> Option<&'a [PlainRead]> {
        if self.program.is_in_cycle(node) {
            return None;
        }
        self.program.plain_reads.of(node)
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

    /// Pass 1. It goes back group by group, so all readers of a group have marked their rows before
    /// its turn. It stops at retained rows.
    fn mark_needed_rows(&mut self) -> Result<()> {
        let graph = &self.program.graph;
        for time in self.request.shape.times() {
            self.set_mark(
                RowId {
                    node: graph.output,
                    time,
                },
                Mark::NEEDED,
            );
        }
        for group in graph.groups.iter().rev() {
            match self.plain_reads(group.nodes.start) {
                Some(reads) => self.follow_plain_reads(group.nodes.start, reads)?,
                None => self.follow_reads(group)?,
            }
        }
        Ok(())
    }

    /// Marks what the needed rows of a group read, and what those read within the group.
    fn follow_reads(&mut self, group: &Group) -> Result<()> {
        let members = group.nodes.clone();
        let mut stack: Vec<RowId> = members.flat_map(|id| self.rows_to_compute(id)).collect();
        let mut reads = Vec::new();
        while let Some(row) = stack.pop() {
            if self.request.is_retained(row) {
                self.recall(row);
                continue;
            }
            self.check_recurrence_has_started(row)?;
            reads.clear();
            self.list_reads(row, &mut reads);
            // An unused tap takes an entry too, and a window takes one for each frame.
            self.count_reads(reads.len().max(self.program.wiring[row.node].taps.len()))?;
            for &read in &reads {
                if self.mark(read) == Mark::UNNEEDED {
                    self.set_mark(read, Mark::NEEDED);
                    if group.nodes.contains(&read.node) {
                        stack.push(read);
                    }
                }
            }
        }
        Ok(())
    }

    /// Marks what the needed rows of a plain node read.
    fn follow_plain_reads(&mut self, node: NodeId, reads: &[PlainRead]) -> Result<()> {
        for &time in self.request.retained_times(node) {
            let row = RowId { node, time };
            if self.computable.span.contains(&time) && self.mark(row) == Mark::NEEDED {
                self.recall(row);
            }
        }
        let (earlier, later) = self.marks.split_at_mut(node);
        let own = &later[0];
        let is_needed = |mark: &&Mark| **mark == Mark::NEEDED;
        let rows = own.iter().filter(is_needed).count();
        if rows == 0 {
            return Ok(());
        }
        for read in reads {
            let source = &mut earlier[read.node];
            if read.is_fixed {
                source[(read.time - self.computable.span.start) as usize] = Mark::NEEDED;
                continue;
            }
            // The shift is made by leaving out the first marks of one of the two.
            let readers = &own[(-read.time).max(0) as usize..];
            let sources = &mut source[read.time.max(0) as usize..];
            for (source, &reader) in sources.iter_mut().zip(readers) {
                *source = if reader == Mark::NEEDED {
                    reader
                } else {
                    *source
                };
            }
        }
        self.count_reads(rows.saturating_mul(reads.len()))
    }

    fn recall(&mut self, row: RowId) {
        self.set_mark(row, Mark::from_read(Read::recalled(self.recalled.len())));
        self.recalled.push(row);
    }

    fn count_reads(&mut self, count: usize) -> Result<()> {
        self.read_count = self.read_count.saturating_add(count);
        ensure!(
            self.read_count <= limits::PLAN_ENTRIES,
            "one chunk reads more rows than the limit of {}",
            limits::PLAN_ENTRIES
        );
        Ok(())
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
        if !self.program.is_in_cycle(node) {
            return self.number_rows_by_time(node);
        }
        let order_of = |row: RowId| RowOrder {
            round: self.mark(row).round(),
            time: row.time,
        };
        let mut order: Vec<RowOrder> = self.rows_to_compute(node).map(order_of).collect();
        order.sort_unstable();

        let mut rows = NodeRows {
            // Pass 4 clears this if it finds a read from outside a row's round.
            is_transient: !self.is_live(),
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

    /// Pass 3 outside a cycle, where there is one round.
    fn number_rows_by_time(&mut self, node: NodeId) -> NodeRows {
        let marks = &mut self.marks[node];
        let count = marks.iter().filter(|&&mark| mark == Mark::NEEDED).count();
        let mut times = Vec::with_capacity(count);
        for (time, mark) in self.computable.span.clone().zip(marks) {
            if *mark == Mark::NEEDED {
                *mark = Mark::from_read(Read::row(times.len()));
                times.push(time);
            }
        }
        NodeRows {
            rounds: Vec::from_iter((count > 0).then_some(0..count)),
            times,
            ..NodeRows::default()
        }
    }

    /// Pass 4 for a plain node.
    fn record_plain_reads(&self, reader: NodeId, taps: &[PlainRead], nodes: &mut [NodeRows]) {
        let times = &nodes[reader].times;
        if times.is_empty() {
            return;
        }
        let mut reads = vec![Read::ZEROS; times.len() * taps.len()];
        for (index, tap) in taps.iter().enumerate() {
            let marks = &self.marks[tap.node];
            let index_at_time_0 = tap.time - self.computable.span.start;
            for (row_reads, &time) in reads.chunks_exact_mut(taps.len()).zip(times) {
                let moved = if tap.is_fixed { 0 } else { time };
                row_reads[index] = marks[(index_at_time_0 + moved) as usize].read();
            }
        }
        nodes[reader].reads = reads;
        for tap in taps {
            // A cycle has ended before any plain node reads it.
            nodes[tap.node].is_transient = false;
        }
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
