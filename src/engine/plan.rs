//! Lays the schedules of a batch side by side, and gives every row a place in working memory.
//!
//! A batch is a list of *segments*: chunks or tiles, each with its schedule. A *round* is those
//! rows of a recurrence that can be computed together; a node outside a recurrence has one.
//!
//! A plan is a list of *steps*. A step computes one node's rows of one round, for all the segments
//! at once, so that they share each multiply. It finds its inputs through a table of *offsets* into
//! working memory, with an entry for each tap and row. Nothing is copied to splice frames or to pad
//! them.
//!
//! Take `h(t)`, which reads `x(t-1)` and `IfDefined(x(t+1))`, with rows 16 floats apart. Segment A
//! wants times 1 and 2 of its frames 0 to 2. Segment B wants time 1 of its frames 0 to 2:
//!
//! ```text
//! offset    0      16     32     48     64     80     96     112    128
//! memory    zeros  xA(0)  xA(1)  xA(2)  xB(0)  xB(2)  hA(1)  hA(2)  hB(1)
//!
//! step for h      rows       hA(1)  hA(2)  hB(1)
//!                 tap 0      16     32     64
//!                 tap 1      48     0      80       xA(3) does not exist, so it reads the zeros
//! ```
//!
//! Working memory starts with all that the host supplies: the row of zeros, the rows of the
//! sources, and any rows that a live run *recalls*, having kept them from earlier frames. One copy
//! can bring those to a GPU.

use std::ops::Range;

use super::FLOATS_PER_KIB;
use super::arena::Arena;
use super::program::{Program, Wiring};
use super::schedule::{NodeRows, Read, ReadFrom, RowId, Schedule};
use crate::error::{Result, ensure};
use crate::graph::{NodeId, Op};
use crate::limits;
use crate::ops::Layout;

const FLOATS_PER_MIB: usize = 1024 * FLOATS_PER_KIB;
/// Where the row of zeros lies in working memory.
const ZEROS_OFFSET: u32 = 0;

/// All that a back end needs to run one batch.
pub struct Plan<'a> {
    /// In the order in which they must run.
    pub steps: Vec<Step>,
    /// The tables of all the steps, end to end.
    pub offsets: Vec<u32>,
    /// The floats of working memory.
    pub memory: usize,
    /// How many floats at the start of working memory the host fills, by [`supply`](Self::supply).
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub supplied: usize,
    /// The layout of the output, which has a buffer of its own. The segments lie in order.
    pub output: Layout,
    map: MemoryMap<'a>,
}

/// Computes one node's rows of one round, for all the segments.
pub struct Step {
    pub node: NodeId,
    /// Where the rows go: in working memory, or in the output's buffer for the output node.
    pub out: Layout,
    /// Where its table starts in [`Plan::offsets`]. The table has `out.rows` offsets for the first
    /// tap, then as many for the next, and so on.
    pub taps_at: usize,
    /// For a window: where the offsets of the rows that it sums start in [`Plan::offsets`].
    pub frames_at: usize,
    /// For a window: where its `out.rows + 1` bounds start in [`Plan::offsets`]. Row `r` sums the
    /// rows whose offsets are `bounds[r]..bounds[r + 1]` entries after `frames_at`.
    pub bounds_at: usize,
    /// Where the [phase](super::program::Wiring::phase_at) of each row lies in [`Plan::offsets`]. It
    /// is empty if the node's rows have none.
    pub phases: Range<usize>,
}

/// What a plan needs to know of a segment.
#[derive(Clone, Copy)]
pub struct Scheduled<'a> {
    pub schedule: &'a Schedule,
    /// The frame of the utterance that the schedule calls time 0.
    pub origin: i64,
}

impl<'a> Plan<'a> {
    /// Plans a batch. Fails if it needs too much memory.
    pub fn new(program: &Program, segments: &[Scheduled<'a>]) -> Result<Self> {
        let graph = &program.graph;
        let schedules = segments.iter().map(|segment| segment.schedule).collect();
        let map = MemoryMap::new(program, schedules);
        ensure!(
            map.len <= limits::WORKSPACE,
            "one chunk needs {} MiB of working memory, beyond the limit of {} MiB",
            map.len / FLOATS_PER_MIB,
            limits::WORKSPACE / FLOATS_PER_MIB
        );
        let output_rows = map.nodes[graph.output].slot_count();
        let mut plan = Self {
            steps: Vec::new(),
            offsets: Vec::new(),
            memory: map.len,
            supplied: map.supplied_len,
            output: Layout::dense(output_rows, graph.output_dim()),
            map,
        };
        for group in &graph.groups {
            if graph.nodes[group.nodes.start].is_source() {
                continue;
            }
            let members = plan.map.nodes[group.nodes.clone()].iter();
            let round_count = members.map(|slots| slots.rounds.len()).max().unwrap_or(0);
            for round in 0..round_count {
                for node in group.nodes.clone() {
                    plan.add_step(program, segments, node, round);
                }
            }
        }
        Ok(plan)
    }

    /// Fills the first [`supplied`](Self::supplied) floats of working memory. It calls
    /// `fill(segment, row, values)` for each row of a source, and for each recalled row.
    pub fn supply(
        &self,
        program: &Program,
        memory: &mut [f32],
        fill: impl Fn(usize, RowId, &mut [f32]),
    ) {
        memory[..program.widest_row()].fill(0.0);
        for node in program.source_nodes() {
            for segment in 0..self.map.schedules.len() {
                for (time, range) in self.rows_of(program, node, segment) {
                    fill(segment, RowId { node, time }, &mut memory[range]);
                }
            }
        }
        for (segment, schedule) in self.map.schedules.iter().enumerate() {
            for (&row, &start) in schedule.recalled.iter().zip(&self.map.recalled[segment]) {
                let dim = program.graph.nodes[row.node].dim;
                fill(segment, row, &mut memory[start..start + dim]);
            }
        }
    }

    /// The time of each row that a node has in one segment, and where it lies in working memory.
    pub fn rows_of(
        &self,
        program: &Program,
        node: NodeId,
        segment: usize,
    ) -> impl Iterator<Item = (i32, Range<usize>)> {
        let slots = &self.map.nodes[node];
        let dim = program.graph.nodes[node].dim;
        let times = &self.map.schedules[segment].nodes[node].times;
        let slot_of_row = &slots.slot_of_row[slots.first_row[segment]..];
        times.iter().zip(slot_of_row).map(move |(&time, &slot)| {
            let start = slots.offset_of(slot as usize);
            (time, start..start + dim)
        })
    }

    /// Adds the step for a node's rows of one round, unless it has none.
    fn add_step(&mut self, program: &Program, segments: &[Scheduled], node: NodeId, round: usize) {
        let slots = &self.map.nodes[node];
        let round_slots = slots.rounds.get(round).cloned().unwrap_or_default();
        if round_slots.is_empty() {
            return;
        }
        let out = if node == program.graph.output {
            self.output
        } else {
            Layout {
                start: slots.offset_of(round_slots.start),
                row_stride: slots.stride,
                ..Layout::dense(round_slots.len(), program.graph.nodes[node].dim)
            }
        };

        let sources = &program.wiring[node].sources;
        let taps_at = self.offsets.len();
        self.add_tap_offsets(node, round, sources);
        let frames_at = self.offsets.len();
        let bounds = match program.graph.nodes[node].op {
            Op::Window(_) => self.add_summed_offsets(node, round, sources[0]),
            _ => Vec::new(),
        };
        let bounds_at = self.offsets.len();
        self.offsets.extend(bounds);
        let phases_at = self.offsets.len();
        self.add_phases(&program.wiring[node], segments, node, round);
        self.steps.push(Step {
            node,
            out,
            taps_at,
            frames_at,
            bounds_at,
            phases: phases_at..self.offsets.len(),
        });
    }

    /// Appends the phase of each of a step's rows, if they have phases.
    fn add_phases(&mut self, wiring: &Wiring, segments: &[Scheduled], node: NodeId, round: usize) {
        for part in self.map.parts_of_step(node, round) {
            let origin = segments[part.segment].origin;
            let times = part.schedule.times[part.rows].iter();
            let phases = times.map_while(|&time| wiring.phase_at(origin + i64::from(time)));
            self.offsets.extend(phases);
        }
    }

    /// Appends a step's table of offsets. `sources` has the node that each tap reads.
    fn add_tap_offsets(&mut self, node: NodeId, round: usize, sources: &[NodeId]) {
        let tap_count = sources.len();
        for (tap, &source) in sources.iter().enumerate() {
            for part in self.map.parts_of_step(node, round) {
                let offset_of = self.map.offset_lookup(source, part.segment);
                let reads = &part.schedule.reads;
                let offsets = part.rows.map(|row| offset_of(reads[row * tap_count + tap]));
                self.offsets.extend(offsets);
            }
        }
    }

    /// Appends the offsets of the rows of `source` that a window's step sums. Returns the bounds
    /// that share those out among the step's rows.
    fn add_summed_offsets(&mut self, node: NodeId, round: usize, source: NodeId) -> Vec<u32> {
        let start = self.offsets.len();
        let mut bounds = vec![0];
        for part in self.map.parts_of_step(node, round) {
            let offset_of = self.map.offset_lookup(source, part.segment);
            for row in part.rows {
                let summed = part.schedule.summed_by(row);
                self.offsets
                    .extend(summed.iter().map(|&read| offset_of(read)));
                bounds.push((self.offsets.len() - start) as u32);
            }
        }
        bounds
    }
}

/// Where every row of a batch lies in working memory.
struct MemoryMap<'a> {
    /// The schedule of each segment.
    schedules: Vec<&'a Schedule>,
    /// For each node.
    nodes: Vec<Slots>,
    /// For each segment, the offset of each row that it recalls.
    recalled: Vec<Vec<usize>>,
    /// The floats that the host supplies, and those of all working memory.
    supplied_len: usize,
    len: usize,
}

/// The rows that one segment contributes to a step.
struct StepPart<'a> {
    segment: usize,
    /// All the rows of the step's node in that segment.
    schedule: &'a NodeRows,
    /// Those of them that are in the step's round.
    rows: Range<usize>,
}

impl<'a> MemoryMap<'a> {
    fn new(program: &Program, schedules: Vec<&'a Schedule>) -> Self {
        let mut nodes: Vec<Slots> = (0..program.graph.nodes.len())
            .map(|node| Slots::new(node, program.wiring[node].stride, &schedules))
            .collect();

        // The row of zeros comes first. It is as wide as any row, so that any tap can read it.
        let mut arena = Arena::new(program.widest_row());
        for node in program.source_nodes() {
            nodes[node].allocate(&mut arena);
        }
        let mut recalled = Vec::new();
        for schedule in &schedules {
            let rows = schedule.recalled.iter();
            let offsets = rows.map(|row| arena.take(program.wiring[row.node].stride).start);
            recalled.push(offsets.collect());
        }
        let supplied_len = arena.len();

        // A live run copies rows out after the last step, so it cannot reuse their memory.
        let can_reuse = !schedules.iter().any(|schedule| schedule.is_live);
        for (group, freed) in program.graph.groups.iter().zip(&program.freed_after) {
            for node in group.nodes.clone() {
                if program.is_intermediate(node) {
                    nodes[node].allocate(&mut arena);
                }
            }
            for &node in freed {
                if can_reuse && program.is_intermediate(node) {
                    arena.give_back(nodes[node].memory.clone());
                }
            }
        }
        Self {
            schedules,
            nodes,
            recalled,
            supplied_len,
            len: arena.len(),
        }
    }

    /// The segments that have rows of `node` in `round`, in order.
    fn parts_of_step(&self, node: NodeId, round: usize) -> impl Iterator<Item = StepPart<'a>> {
        let segments = self.schedules.iter().enumerate();
        segments.filter_map(move |(segment, &schedule)| {
            let schedule = &schedule.nodes[node];
            Some(StepPart {
                segment,
                schedule,
                rows: schedule.rounds.get(round)?.clone(),
            })
        })
    }

    /// A function that gives the offset of what a tap of `source` reads, in one segment.
    fn offset_lookup(&self, source: NodeId, segment: usize) -> impl Fn(Read) -> u32 {
        let slots = &self.nodes[source];
        let slot_of_row = &slots.slot_of_row[slots.first_row[segment]..];
        let recalled = &self.recalled[segment];
        move |read| match read.unpack() {
            ReadFrom::Zeros => ZEROS_OFFSET,
            ReadFrom::Recalled(index) => recalled[index] as u32,
            ReadFrom::Row(row) => slots.offset_of(slot_of_row[row] as usize) as u32,
        }
    }
}

/// Where one node's rows lie. A *slot* is the room for one row.
///
/// The slots are sorted by round and then by segment, so that each step writes one solid block.
/// For a [transient](NodeRows::is_transient) node, every round starts again at slot 0.
struct Slots {
    /// All the slots, in working memory. Empty for the output.
    memory: Range<usize>,
    /// The floats from one slot to the next.
    stride: usize,
    /// Row `r` of segment `s` is in slot `slot_of_row[first_row[s] + r]`.
    slot_of_row: Vec<u32>,
    first_row: Vec<usize>,
    /// The slots of each round.
    rounds: Vec<Range<usize>>,
}

impl Slots {
    /// Gives each row of `node` its slot. The slots have no memory until they are allocated.
    fn new(node: NodeId, stride: usize, schedules: &[&Schedule]) -> Self {
        let mut first_row = Vec::with_capacity(schedules.len());
        let mut row_count = 0;
        let mut round_count = 0;
        let mut is_transient = true;
        for schedule in schedules {
            let rows = &schedule.nodes[node];
            first_row.push(row_count);
            row_count += rows.times.len();
            round_count = round_count.max(rows.rounds.len());
            is_transient &= rows.is_transient;
        }

        let mut slot_of_row = vec![0; row_count];
        let mut rounds = Vec::with_capacity(round_count);
        let mut next_slot = 0;
        for round in 0..round_count {
            if is_transient {
                next_slot = 0;
            }
            let first_slot = next_slot;
            for (schedule, first_row) in schedules.iter().zip(&first_row) {
                let Some(rows) = schedule.nodes[node].rounds.get(round) else {
                    continue;
                };
                for row in rows.clone() {
                    slot_of_row[first_row + row] = next_slot as u32;
                    next_slot += 1;
                }
            }
            rounds.push(first_slot..next_slot);
        }
        Self {
            memory: 0..0,
            stride,
            slot_of_row,
            first_row,
            rounds,
        }
    }

    fn slot_count(&self) -> usize {
        self.rounds.iter().map(|slots| slots.end).max().unwrap_or(0)
    }

    fn allocate(&mut self, arena: &mut Arena) {
        self.memory = arena.take(self.slot_count() * self.stride);
    }

    fn offset_of(&self, slot: usize) -> usize {
        self.memory.start + slot * self.stride
    }
}
