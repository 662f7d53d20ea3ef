//! For one shape of chunk: which times of each node are needed, in what order, and which rows each of them reads.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::Shape;
use super::program::Program;
use crate::error::{Result, ensure, error};
use crate::graph::{Computable, Group, NodeId, Op};
use crate::limits;

/// In place of a row: the tap is not used, and reads zeros.
pub const UNUSED: u32 = u32::MAX;
const NEEDED: u32 = u32::MAX - 1;
const VISITING: u32 = u32::MAX - 2;
/// Added to an index into [`Schedule::recalled`], in place of a row.
const RECALLED: u32 = 1 << 31;

pub fn recalled_index(row: u32) -> Option<usize> {
    (RECALLED..VISITING)
        .contains(&row)
        .then(|| (row - RECALLED) as usize)
}

/// For each node, the sorted times whose rows a live run has kept. Empty for a chunk that stands alone.
pub type Retained = Vec<Vec<i32>>;

pub struct Schedule {
    pub nodes: Vec<NodeRows>,
    /// Floats of working memory at the peak, with the output.
    pub footprint: usize,
    /// The retained rows that are read.
    pub recalled: Vec<(NodeId, i32)>,
    /// Whether a later turn may want any row, so that none is overwritten.
    pub is_live: bool,
}

#[derive(Default)]
pub struct NodeRows {
    /// The time of each row, by round and then in order.
    pub times: Vec<i32>,
    /// The rows of each round. A cycle's nodes take turns round by round; other nodes have one round.
    pub rounds: Vec<Range<usize>>,
    /// For each row, the row that each tap reads in its source. A window's first tap reads `frames` instead.
    pub reads: Vec<u32>,
    /// Row `r` of a window sums the source's rows `frames[bounds[r]..bounds[r + 1]]`.
    pub bounds: Vec<u32>,
    pub frames: Vec<u32>,
    /// Whether every row is read only in its own round, so that the next round may overwrite it.
    pub is_transient: bool,
}

struct Scheduler<'a> {
    program: &'a Program,
    computable: Computable,
    /// For each node and time: `UNUSED` or `NEEDED`, then its round, and in the end its row.
    marks: Vec<Vec<u32>>,
}

impl Schedule {
    fn new(program: &Program, (shape, retained): &Request) -> Result<Self> {
        let (graph, is_live) = (&program.graph, !retained.is_empty());
        let computable = Computable::new(
            graph,
            program.reach,
            shape.supplied.clone(),
            0..1,
            shape.span(),
        )?;
        let marks = vec![vec![UNUSED; computable.span.len()]; graph.nodes.len()];
        let mut scheduler = Scheduler {
            program,
            computable,
            marks,
        };
        let recalled = scheduler.mark_needed(shape, retained)?;
        for group in graph.groups.iter().filter(|group| group.is_cycle) {
            scheduler.mark_rounds(group)?;
        }
        let mut nodes: Vec<NodeRows> = (0..graph.nodes.len())
            .map(|node| scheduler.number_rows(node))
            .collect();
        nodes
            .iter_mut()
            .for_each(|rows| rows.is_transient &= !is_live);
        (0..nodes.len()).for_each(|node| scheduler.connect(node, &mut nodes));

        let floats = |node: NodeId| nodes[node].stored_rows() * program.wiring[node].stride;
        let (mut live, mut peak) = (0, 0);
        for (group, dying) in graph.groups.iter().zip(&program.dying) {
            live += group
                .nodes
                .clone()
                .filter(|&node| node != graph.output)
                .map(floats)
                .sum::<usize>();
            peak = peak.max(live);
            live -= dying
                .iter()
                .filter(|&&node| node != graph.output)
                .map(|&node| floats(node))
                .sum::<usize>();
        }
        Ok(Self {
            footprint: peak + floats(graph.output),
            nodes,
            recalled,
            is_live,
        })
    }

    fn entries(&self) -> usize {
        self.nodes
            .iter()
            .map(|rows| rows.times.len() + rows.reads.len() + rows.frames.len())
            .sum()
    }
}

impl NodeRows {
    fn stored_rows(&self) -> usize {
        if self.is_transient {
            self.rounds.iter().map(Range::len).max().unwrap_or(0)
        } else {
            self.times.len()
        }
    }
}

impl Scheduler<'_> {
    fn index(&self, t: i32) -> usize {
        (t - self.computable.span.start) as usize
    }

    fn needed_times(&self, node: NodeId) -> impl Iterator<Item = i32> {
        let is_computed = |mark: u32| mark != UNUSED && recalled_index(mark).is_none();
        self.computable
            .span
            .clone()
            .zip(&self.marks[node])
            .filter(move |(_, mark)| is_computed(**mark))
            .map(|(t, _)| t)
    }

    /// Appends the rows that `node` reads at `t`.
    fn list_reads(&self, node: NodeId, t: i32, reads: &mut Vec<(NodeId, i32)>) {
        let (node, times) = (&self.program.graph.nodes[node], &self.computable);
        let mut read = |source, t: Option<i32>| reads.extend(t.map(|t| (source, t)));
        if let Op::Window(window) = node.op {
            times
                .frames(window, &node.inputs[0], t)
                .for_each(|frame| times.resolve(&node.inputs[0], Some(frame), &mut read));
            node.operands
                .iter()
                .for_each(|operand| times.resolve(operand, Some(t), &mut read));
        } else {
            node.exprs()
                .for_each(|expr| times.resolve(expr, Some(t), &mut read));
        }
    }

    /// Returns the retained rows at which the search stopped.
    fn mark_needed(&mut self, shape: &Shape, retained: &Retained) -> Result<Vec<(NodeId, i32)>> {
        let (graph, span) = (&self.program.graph, self.computable.span.clone());
        if let Some(t) = shape
            .times()
            .find(|&t| !self.computable.node(graph.output, t))
        {
            let frames = shape.supplied.len();
            return Err(error!(
                "the output at time {t} is not computable from {frames} frames and the inputs given"
            ));
        }
        let (mut waiting, mut reads): (Vec<_>, usize) =
            (shape.times().map(|t| (graph.output, t)).collect(), 0);
        let mut recalled = Vec::new();
        while let Some((node, t)) = waiting.pop() {
            let index = self.index(t);
            if self.marks[node][index] != UNUSED {
                continue;
            }
            if retained
                .get(node)
                .is_some_and(|times| times.binary_search(&t).is_ok())
            {
                self.marks[node][index] = RECALLED + recalled.len() as u32;
                recalled.push((node, t));
                continue;
            }
            self.marks[node][index] = NEEDED;
            if graph.groups[self.program.group_of[node]].is_cycle
                && (t == span.start || t == span.end - 1)
            {
                return Err(
                    error!("its recurrence has no start, since no features bound it")
                        .in_component(&graph.nodes[node].name),
                );
            }
            let before = waiting.len();
            self.list_reads(node, t, &mut waiting);
            reads += (waiting.len() - before).max(self.program.wiring[node].taps.len());
            ensure!(
                reads <= limits::PLAN_ENTRIES,
                "one chunk reads more rows than the limit of {}",
                limits::PLAN_ENTRIES
            );
        }
        Ok(recalled)
    }

    /// A row's round is the first in which all that it reads comes before it.
    fn mark_rounds(&mut self, group: &Group) -> Result<()> {
        let mut reads = Vec::new();
        let mut waiting: Vec<_> = group
            .nodes
            .clone()
            .flat_map(|node| self.needed_times(node).map(move |t| (node, t)))
            .collect();
        while let Some(&(node, t)) = waiting.last() {
            let (index, before) = (self.index(t), waiting.len());
            let mut round = self.marks[node][index];
            if round == NEEDED || round == VISITING {
                (self.marks[node][index], round) = (VISITING, 0);
                reads.clear();
                self.list_reads(node, t, &mut reads);
                for &(source, t) in reads
                    .iter()
                    .filter(|(source, _)| group.nodes.contains(source))
                {
                    match self.marks[source][self.index(t)] {
                        NEEDED => waiting.push((source, t)),
                        VISITING => {
                            let name = &self.program.graph.nodes[source].name;
                            return Err(error!(
                                "it depends on itself, in a cycle whose delays cancel"
                            )
                            .in_component(name));
                        }
                        earlier if recalled_index(earlier).is_some() => {}
                        earlier => round = round.max(earlier + u32::from(source >= node)),
                    }
                }
            }
            if waiting.len() == before {
                self.marks[node][index] = round;
                waiting.pop();
            }
        }
        Ok(())
    }

    fn number_rows(&mut self, node: NodeId) -> NodeRows {
        let is_cycle = self.program.graph.groups[self.program.group_of[node]].is_cycle;
        let round_at = |t| {
            if is_cycle {
                self.marks[node][self.index(t)] as usize
            } else {
                0
            }
        };
        let mut order: Vec<(usize, i32)> =
            self.needed_times(node).map(|t| (round_at(t), t)).collect();
        order.sort_unstable();
        let mut rows = NodeRows {
            is_transient: is_cycle,
            ..NodeRows::default()
        };
        for (row, (round, t)) in order.into_iter().enumerate() {
            rows.rounds.resize(round + 1, row..row);
            rows.rounds[round].end += 1;
            rows.times.push(t);
            let index = self.index(t);
            self.marks[node][index] = row as u32;
        }
        rows
    }

    fn connect(&self, id: NodeId, nodes: &mut [NodeRows]) {
        let (node, times) = (&self.program.graph.nodes[id], &self.computable);
        let (mut reads, mut bounds, mut frames) = (Vec::new(), vec![0], Vec::new());
        for round in 0..nodes[id].rounds.len() {
            for row in nodes[id].rounds[round].clone() {
                let t = nodes[id].times[row];
                let mut row_of = |source: NodeId, t: Option<i32>| {
                    let Some(row) = t.map(|t| self.marks[source][self.index(t)]) else {
                        return UNUSED;
                    };
                    let rows = &mut nodes[source];
                    rows.is_transient = rows.is_transient
                        && self.program.group_of[source] == self.program.group_of[id]
                        && rows
                            .rounds
                            .get(round)
                            .is_some_and(|own| own.contains(&(row as usize)));
                    row
                };
                let mut exprs = node.exprs();
                if let Op::Window(window) = node.op {
                    for frame in times.frames(window, &node.inputs[0], t) {
                        times.resolve(&node.inputs[0], Some(frame), &mut |source, t| {
                            frames.push(row_of(source, t))
                        });
                    }
                    bounds.push(frames.len() as u32);
                    reads.extend(exprs.next().map(|_| UNUSED));
                }
                exprs.for_each(|expr| {
                    times.resolve(expr, Some(t), &mut |source, t| {
                        reads.push(row_of(source, t))
                    })
                });
            }
        }
        (nodes[id].reads, nodes[id].bounds, nodes[id].frames) = (reads, bounds, frames);
    }
}

type Request = (Shape, Retained);

/// Schedules by what they were made for, and how many entries they have together.
#[derive(Default)]
pub struct Schedules(Mutex<(HashMap<Request, Arc<Schedule>>, usize)>);

impl Schedules {
    pub fn get(&self, program: &Program, request: Request) -> Result<Arc<Schedule>> {
        const MOST_ENTRIES: usize = 1 << 18;
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().0.get(&request) {
            return Ok(known.clone());
        }
        let schedule = Arc::new(Schedule::new(program, &request)?);
        let (known, entries) = &mut *lock();
        if *entries > MOST_ENTRIES {
            (*known, *entries) = Default::default();
        }
        *entries += schedule.entries() + request.1.iter().map(Vec::len).sum::<usize>();
        known.insert(request, schedule.clone());
        Ok(schedule)
    }
}
