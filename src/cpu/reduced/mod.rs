//! The packed multiply of a layer in int8 or bf16.
//!
//! It has the panels, slabs and tiles of the f32 multiply, which `cpu/pack.rs` explains. But each
//! 32-bit lane holds a *word* of several narrow values: four bytes, or two bf16. One instruction
//! multiplies two words, value by value, and adds the products to the lane's sum. So a line of a
//! panel covers several steps of the depth. In int8, with outputs `a` and `b` and a depth of 8:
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
//! encoded by itself, so a result never depends on what shares its batch.

mod encode;
mod plan;
mod tile;

use self::encode::{InputScales, WeightScales};
pub use self::plan::Plan;
use self::plan::{Panels, Slab};
use self::tile::Strip;
use super::memory::{Aligned, FLOATS_PER_CACHE_LINE};
use super::simd::Simd;
use super::simd::dot::{AnyDot, Dot, dispatch_dot};
use super::sink::Sink;
use super::tile::depth_of;
use super::{Inputs, View};
use crate::error::Result;

/// A layer's blocks, apart from those of `cpu/tiny.rs`, with their weights encoded and packed for
/// `dot`.
pub struct Reduced {
    dot: AnyDot,
    /// Each f32 holds the bits of one word.
    panels: Aligned<f32>,
    slabs: Vec<Slab>,
}

/// The encoded inputs of one slab. A thread reuses the memory from one multiply to the next.
#[derive(Default)]
pub struct Scratch {
    words: Vec<f32>,
    /// One for each row.
    scales: Vec<InputScales>,
}

impl Reduced {
    /// Encodes the `weights` that `plan` was made for.
    pub fn new(plan: Plan, weights: &[View<f32>]) -> Result<Self> {
        let mut panels = Aligned::zeroed(plan.packed_len)?;
        let Plan {
            dot,
            slabs,
            distinct_panels,
            ..
        } = plan;
        for source in &distinct_panels {
            let matrix = weights[source.matrix];
            dispatch_dot!(dot, dot => pack(dot, matrix, source, &mut panels[source.start..]));
        }
        Ok(Self { dot, panels, slabs })
    }

    /// Multiplies one band of `inputs` into `sink`.
    pub fn run(&self, inputs: Inputs, sink: &mut Sink, scratch: &mut Scratch) {
        for slab in &self.slabs {
            dispatch_dot!(self.dot, dot => {
                // SAFETY: these are this layer's own slab and dot product.
                unsafe { self.run_slab(dot, slab, inputs, sink, scratch) }
            });
        }
    }

    /// # Safety
    /// `dot` is the token in `self.dot`, and `slab` is one of `self.slabs`.
    #[inline(always)]
    unsafe fn run_slab<D: Dot>(
        &self,
        dot: D,
        slab: &Slab,
        inputs: Inputs,
        sink: &mut Sink,
        scratch: &mut Scratch,
    ) {
        let pitch = scratch.encode_rows(dot, slab, inputs, sink.rows());
        let tile_width = D::S::LANES * D::S::TILE_VECTORS;
        for first_output in (0..slab.outputs).step_by(tile_width) {
            let cols = tile_width.min(slab.outputs - first_output);
            let panel_start = slab.start + first_output * lines_per_panel(slab.words);
            let strip = Strip {
                inputs: scratch.words.as_ptr(),
                pitch,
                words: slab.words,
                scales: &scratch.scales,
                panel: self.panels[panel_start..].as_ptr(),
                target: sink.target(slab.target + first_output, cols, slab.position),
            };
            // SAFETY: the sink checks the target, and all its rows were just encoded. The plan made
            // room for this slab's panels in the shapes of `D`.
            unsafe { tile::multiply(dot, &strip) };
        }
    }
}

impl Scratch {
    /// Encodes the slab's columns of `rows` input rows. Returns the words from one row to the next.
    #[inline(always)]
    fn encode_rows<D: Dot>(&mut self, dot: D, slab: &Slab, inputs: Inputs, rows: usize) -> usize {
        // Rows that lie an odd number of cache lines apart spread over all the sets of the cache.
        let cache_lines = slab.words.div_ceil(FLOATS_PER_CACHE_LINE) | 1;
        let pitch = cache_lines * FLOATS_PER_CACHE_LINE;
        if self.words.len() < rows * pitch {
            self.words.resize(rows * pitch, 0.0);
        }

        let depth = depth_of(&slab.runs);
        self.scales.clear();
        for (row, words) in self.words.chunks_exact_mut(pitch).take(rows).enumerate() {
            let parts = slab
                .runs
                .iter()
                .map(|run| &inputs.row(run.tap, row)[run.column..][..run.width]);
            let scales = encode::inputs(dot, parts, depth, &mut words[..slab.words]);
            self.scales.push(scales);
        }
        pitch
    }
}

/// The lines of a panel that is `words` deep, with its header.
#[inline(always)]
fn lines_per_panel(words: usize) -> usize {
    WeightScales::HEADER_LINES + words
}

/// Encodes the columns of `matrix` that `source` names, and writes their panels to `packed`.
#[inline(always)]
fn pack<D: Dot>(dot: D, matrix: View<f32>, source: &Panels, packed: &mut [f32]) {
    let layout = matrix.layout;
    assert!(
        layout.col_stride == 1,
        "each output's weights must be adjacent"
    );
    let tile_width = D::S::LANES * D::S::TILE_VECTORS;
    let mut weights = Vec::new();
    let mut words = vec![0.0; source.words];
    for output in 0..layout.rows {
        weights.clear();
        for columns in &source.columns {
            weights.extend(&matrix.values[layout.at(output, columns.start)..][..columns.len()]);
        }
        weights.resize(source.words * D::FORMAT.values_per_word(), 0.0);
        let header = encode::weights(dot, &weights, &mut words).into_header();

        // This output is one column of its panel.
        let first_output = output / tile_width * tile_width;
        let line_len = tile_width
            .min(layout.rows - first_output)
            .next_multiple_of(D::S::LANES);
        let panel = &mut packed[first_output * lines_per_panel(source.words)..];
        for (&word, line) in header
            .iter()
            .chain(&words)
            .zip(panel.chunks_exact_mut(line_len))
        {
            line[output - first_output] = word;
        }
    }
}
