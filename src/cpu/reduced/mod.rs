//! The packed multiply of a layer in int16, int8 or bf16.
//!
//! It has the panels, slabs and tiles of the f32 multiply, which `cpu/pack.rs` explains. But each
//! 32-bit lane holds a *word* of several narrow values: four bytes, two shorts or two bf16. One
//! instruction multiplies two words, value by value, and adds the products to the lane's sum. So a
//! line of a panel covers several steps of the depth. In int8, with outputs `a` and `b` and a depth of 8:
//!
//! ```text
//! step of a          step of b             a header of three lines: see `WeightScales`
//! rounded sum of a   rounded sum of b
//! sum error of a     sum error of b
//! [a0 a1 a2 a3]      [b0 b1 b2 b3]         a line for each word of the depth
//! [a4 a5 a6 a7]      [b4 b5 b6 b7]
//! ```
//!
//! The weights are encoded as the model loads, and the inputs as it runs. Each row of inputs is
//! encoded by itself, so a result never depends on what shares its batch. A frame that several taps
//! read is encoded once for all of them.

mod encode;
mod panels;
mod plan;
mod tile;

pub use self::panels::{EncodedWeights, Panels, Shapes};
pub use self::plan::Plan;
use self::plan::Slab;
use super::prepared::{PreparedRows, find_recent};
use super::sink::Sink;
use super::{Inputs, View};
use crate::error::Result;
use crate::ops::Run;

/// A layer's blocks, apart from those of `cpu/tiny.rs`, with their weights encoded and packed.
pub struct Reduced {
    weights: EncodedWeights,
    /// The slabs of a group may read the same frames, and so are encoded together.
    groups: Vec<Vec<Slab>>,
}

/// The encoded inputs of one group of slabs. A thread reuses the memory from one multiply to the next.
#[derive(Default)]
pub struct Scratch {
    rows: PreparedRows,
    /// For each slab of the group, and then for each row of the band, where its encoded inputs lie.
    starts: Vec<*const f32>,
    /// For each encoded row, where its first input lies, and where it lies itself.
    originals: Vec<*const f32>,
    encoded: Vec<*const f32>,
}

impl Reduced {
    /// Encodes the `matrices` that `plan` was made for.
    pub fn new(plan: Plan, matrices: &[View<f32>]) -> Result<Self> {
        let mut weights = EncodedWeights::zeroed(plan.dot, plan.packed_len)?;
        for source in &plan.sources {
            let matrix = matrices[source.matrix];
            weights.fill(&source.panels, &|output, mut unfilled| {
                for columns in &source.columns {
                    let (part, rest) = unfilled.split_at_mut(columns.len());
                    part.copy_from_slice(&matrix.row(output)[columns.clone()]);
                    unfilled = rest;
                }
            });
        }
        Ok(Self {
            weights,
            groups: plan.groups,
        })
    }

    /// Multiplies one band of `inputs` into `sink`.
    pub fn run(&self, inputs: Inputs, sink: &mut Sink, scratch: &mut Scratch) {
        let rows = sink.rows();
        for group in &self.groups {
            self.encode(group, inputs, rows, scratch);
            for (slab, starts) in group.iter().zip(scratch.starts.chunks_exact(rows)) {
                let panels = &slab.panels;
                let tile_width = self.weights.shapes.tile_width;
                for first_output in (0..panels.outputs).step_by(tile_width) {
                    let cols = tile_width.min(panels.outputs - first_output);
                    let target = sink.target(slab.target + first_output, cols, slab.position);
                    // The panels lie in the order of their use.
                    let next_start = panels.start_of(first_output + cols);
                    // SAFETY: the sink checks the target, and all its rows were just encoded. The
                    // plan counted these panels.
                    unsafe {
                        self.weights
                            .multiply(panels, first_output, next_start, starts, target);
                    }
                }
            }
        }
    }

    /// Encodes what each slab of `group` reads for `rows` rows, and fills `scratch.starts`.
    fn encode(&self, group: &[Slab], inputs: Inputs, rows: usize, scratch: &mut Scratch) {
        let panels = &group[0].panels;
        scratch.rows.restart(group.len() * rows, panels.row_len());
        scratch.starts.resize(group.len() * rows, std::ptr::null());
        scratch.originals.clear();
        scratch.encoded.clear();
        let mut parts = Vec::new();
        for row in 0..rows {
            for (index, slab) in group.iter().enumerate() {
                let part_of = |run: &Run| &inputs.row(run.tap, row)[run.column..][..run.width];
                parts.clear();
                parts.extend(slab.runs.iter().map(part_of));

                // The slabs of a larger group are single runs of one width, so an address names a row.
                let original = parts[0].as_ptr();
                let known = match group {
                    [_] => None,
                    _ => find_recent(&scratch.originals, &original),
                };
                let place = known.unwrap_or_else(|| {
                    let encoded = self.weights.encode_row(panels, &parts, &mut scratch.rows);
                    scratch.originals.push(original);
                    scratch.encoded.push(encoded);
                    scratch.encoded.len() - 1
                });
                scratch.starts[index * rows + row] = scratch.encoded[place];
            }
        }
    }
}
