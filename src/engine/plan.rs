//! Lays the schedules of a batch side by side: a list of steps, and the offset of every row that they read.
//!
//! Working memory begins with a row of zeros, the rows of all sources and any recalled rows, which one copy can bring to a GPU.

use std::ops::Range;

use super::arena::Arena;
use super::program::Program;
use super::schedule::{Schedule, UNUSED, recalled_index};
use crate::error::{Result, ensure};
use crate::graph::{NodeId, Op};
use crate::limits;
use crate::ops::Layout;

pub struct Plan<'a> {
    pub steps: Vec<Step>,
    pub offsets: Vec<u32>,
    /// Floats of working memory, and how many at its start the host fills.
    pub memory: usize,
    pub supplied: usize,
    /// The output has a buffer of its own, with the segments in order.
    pub output: Layout,
    segments: &'a [&'a Schedule],
    places: Vec<Place>,
    /// For each segment, where its recalled rows lie.
    recalled: Vec<Vec<usize>>,
}

/// One node's rows of one round, from all segments. The positions are in the plan's offsets.
pub struct Step {
    pub node: NodeId,
    pub out: Layout,
    /// One run of `out.rows` offsets for each tap.
    pub taps_at: usize,
    pub bounds_at: usize,
    pub frames_at: usize,
}

/// Where a node's rows lie.
#[derive(Default)]
struct Place {
    memory: Range<usize>,
    /// The position in `memory` of row `r` of segment `s`, counted in rows, is `slots[first_slot[s] + r]`.
    slots: Vec<u32>,
    first_slot: Vec<usize>,
    /// The slots of each round.
    rounds: Vec<Range<usize>>,
}

impl Place {
    fn new(node: NodeId, segments: &[&Schedule]) -> Self {
        let schedules = || segments.iter().map(|segment| &segment.nodes[node]);
        let (mut place, mut next) = (Self::default(), 0);
        for rows in schedules() {
            place.first_slot.push(place.slots.len());
            place.slots.resize(place.slots.len() + rows.times.len(), 0);
        }
        let is_transient = schedules().all(|rows| rows.is_transient);
        for round in 0..schedules().map(|rows| rows.rounds.len()).max().unwrap_or(0) {
            let first = if is_transient { 0 } else { next };
            next = first;
            for (rows, first_slot) in schedules().zip(&place.first_slot) {
                for row in rows.rounds.get(round).cloned().unwrap_or_default() {
                    (place.slots[first_slot + row], next) = (next as u32, next + 1);
                }
            }
            place.rounds.push(first..next);
        }
        place
    }

    fn stored_rows(&self) -> usize {
        self.rounds.iter().map(|round| round.end).max().unwrap_or(0)
    }
}

impl<'a> Plan<'a> {
    pub fn new(program: &Program, segments: &'a [&'a Schedule]) -> Result<Self> {
        let graph = &program.graph;
        let mut places: Vec<Place> = (0..graph.nodes.len())
            .map(|node| Place::new(node, segments))
            .collect();
        let mut arena = Arena::after(
            program
                .wiring
                .iter()
                .map(|wiring| wiring.stride)
                .max()
                .unwrap_or(0),
        );
        let mut allot = |arena: &mut Arena, node: NodeId| {
            places[node].memory =
                arena.take(places[node].stored_rows() * program.wiring[node].stride);
            places[node].memory.clone()
        };
        for node in
            (0..graph.nodes.len()).filter(|&node| matches!(graph.nodes[node].op, Op::Source(_)))
        {
            allot(&mut arena, node);
        }
        let mut recall = |&(node, _): &(NodeId, i32)| arena.take(program.wiring[node].stride).start;
        let recalled = segments
            .iter()
            .map(|segment| segment.recalled.iter().map(&mut recall).collect())
            .collect();
        let is_live = segments.iter().any(|segment| segment.is_live);
        let (supplied, mut taken) = (arena.end, vec![0..0; graph.nodes.len()]);
        for (group, dying) in graph.groups.iter().zip(&program.dying) {
            group
                .nodes
                .clone()
                .filter(|&node| program.is_intermediate(node))
                .for_each(|node| taken[node] = allot(&mut arena, node));
            dying
                .iter()
                .filter(|_| !is_live)
                .for_each(|&node| arena.give_back(taken[node].clone()));
        }
        let (needs, limit) = (arena.end >> 18, limits::WORKSPACE >> 18);
        ensure!(
            arena.end <= limits::WORKSPACE,
            "one chunk needs {needs} MiB of working memory, beyond the limit of {limit} MiB"
        );

        let output = Layout::dense(places[graph.output].stored_rows(), graph.output_dim());
        let mut plan = Self {
            steps: Vec::new(),
            offsets: Vec::new(),
            memory: arena.end,
            supplied,
            output,
            segments,
            places,
            recalled,
        };
        for group in graph
            .groups
            .iter()
            .filter(|group| !matches!(graph.nodes[group.nodes.start].op, Op::Source(_)))
        {
            for round in 0..group
                .nodes
                .clone()
                .map(|node| plan.places[node].rounds.len())
                .max()
                .unwrap_or(0)
            {
                group
                    .nodes
                    .clone()
                    .for_each(|node| plan.add_step(program, node, round));
            }
        }
        Ok(plan)
    }

    fn add_step(&mut self, program: &Program, node: NodeId, round: usize) {
        let (segments, recalled) = (self.segments, &self.recalled);
        let (places, offsets, wiring) = (&self.places, &mut self.offsets, &program.wiring[node]);
        let Some(slots) = places[node]
            .rounds
            .get(round)
            .filter(|slots| !slots.is_empty())
        else {
            return;
        };
        let offsets_of = |tap: usize, segment: usize| {
            let (source, stride) = (
                &places[wiring.sources[tap]],
                program.wiring[wiring.sources[tap]].stride,
            );
            let (start, slots) = (
                source.memory.start,
                &source.slots[source.first_slot[segment]..],
            );
            move |row: u32| {
                if row == UNUSED {
                    0
                } else if let Some(index) = recalled_index(row) {
                    recalled[segment][index] as u32
                } else {
                    (start + slots[row as usize] as usize * stride) as u32
                }
            }
        };
        let parts = || {
            let all = segments
                .iter()
                .map(|segment| &segment.nodes[node])
                .enumerate();
            all.filter_map(|(index, rows)| Some((index, rows, rows.rounds.get(round)?.clone())))
        };
        let (taps_at, taps) = (offsets.len(), wiring.taps.len());
        for tap in 0..taps {
            for (segment, rows, span) in parts() {
                let offset = offsets_of(tap, segment);
                offsets.extend(span.map(|row| offset(rows.reads[row * taps + tap])));
            }
        }
        let (frames_at, mut bounds) = (offsets.len(), Vec::new());
        if let Op::Window(_) = program.graph.nodes[node].op {
            bounds.push(0);
            for (segment, rows, span) in parts() {
                for row in span {
                    let frames =
                        &rows.frames[rows.bounds[row] as usize..rows.bounds[row + 1] as usize];
                    offsets.extend(frames.iter().copied().map(offsets_of(0, segment)));
                    bounds.push((offsets.len() - frames_at) as u32);
                }
            }
        }
        let bounds_at = offsets.len();
        offsets.extend(bounds);
        let out = match node == program.graph.output {
            true => self.output,
            false => Layout {
                start: places[node].memory.start + slots.start * wiring.stride,
                row_stride: wiring.stride,
                ..Layout::dense(slots.len(), program.graph.nodes[node].dim)
            },
        };
        self.steps.push(Step {
            node,
            out,
            taps_at,
            bounds_at,
            frames_at,
        });
    }

    /// Fills the first [`supplied`](Self::supplied) floats of working memory. `fill` takes a segment's index, a node
    /// and a time.
    pub fn supply(
        &self,
        program: &Program,
        memory: &mut [f32],
        fill: impl Fn(usize, NodeId, i32, &mut [f32]),
    ) {
        let nodes = &program.graph.nodes;
        memory[..program
            .wiring
            .iter()
            .map(|wiring| wiring.stride)
            .max()
            .unwrap_or(0)]
            .fill(0.0);
        for node in (0..nodes.len()).filter(|&node| matches!(nodes[node].op, Op::Source(_))) {
            let mut rows = self.rows_of(program, node);
            for (index, segment) in self.segments.iter().enumerate() {
                segment.nodes[node]
                    .times
                    .iter()
                    .zip(&mut rows)
                    .for_each(|(&t, row)| fill(index, node, t, &mut memory[row]));
            }
        }
        for (index, (segment, starts)) in self.segments.iter().zip(&self.recalled).enumerate() {
            for (&(node, t), &start) in segment.recalled.iter().zip(starts) {
                fill(index, node, t, &mut memory[start..][..nodes[node].dim]);
            }
        }
    }

    /// Where a node's rows lie in working memory, segment by segment.
    pub fn rows_of(&self, program: &Program, node: NodeId) -> impl Iterator<Item = Range<usize>> {
        let (place, stride, dim) = (
            &self.places[node],
            program.wiring[node].stride,
            program.graph.nodes[node].dim,
        );
        place
            .slots
            .iter()
            .map(move |&slot| place.memory.start + slot as usize * stride)
            .map(move |start| start..start + dim)
    }
}
