//! Encoded weights and inputs, and the product of the two.

use super::encode::{self, InputScales, WeightScales};
use super::tile::{self, Strip, TURN_WORDS};
use crate::cpu::View;
use crate::cpu::memory::Aligned;
use crate::cpu::pack::fill_panel;
use crate::cpu::prepared::PreparedRows;
use crate::cpu::simd::Simd;
use crate::cpu::simd::dot::{AnyDot, Dot, Format, dispatch_dot};
use crate::cpu::target::Target;
use crate::error::Result;
use crate::ops::Layout;

/// The shapes of a dot product, for code that is not compiled for it.
#[derive(Clone, Copy)]
pub struct Shapes {
    pub format: Format,
    lanes: usize,
    /// The outputs of a full panel.
    pub tile_width: usize,
}

impl Shapes {
    pub fn of(dot: AnyDot) -> Self {
        fn shapes_of<D: Dot>(_dot: D) -> Shapes {
            Shapes {
                format: D::FORMAT,
                lanes: D::S::LANES,
                tile_width: D::S::LANES * D::S::TILE_VECTORS,
            }
        }
        dispatch_dot!(dot, dot => shapes_of(dot))
    }

    /// Makes room for the panels of a slab, after `packed_len` words of others.
    pub fn add_panels(self, packed_len: &mut usize, outputs: usize, depth: usize) -> Panels {
        assert!(depth <= encode::MAX_SHORTS, "a slab is too deep");
        let words = depth.div_ceil(self.format.values_per_word());
        let panels = Panels {
            start: *packed_len,
            outputs,
            depth,
            words: words.next_multiple_of(TURN_WORDS),
        };
        *packed_len += panels.lines() * outputs.next_multiple_of(self.lanes);
        panels
    }
}

/// Where the panels of one slab lie among a layer's [`EncodedWeights`].
#[derive(Clone, Copy)]
pub struct Panels {
    start: usize,
    pub outputs: usize,
    /// The slab's input columns.
    depth: usize,
    /// The words that hold them, with padding.
    words: usize,
}

impl Panels {
    /// The lines of each panel, with its header.
    fn lines(&self) -> usize {
        WeightScales::HEADER_LINES + self.words
    }

    /// Where the panel starts whose first output is this.
    pub fn start_of(&self, first_output: usize) -> usize {
        self.start + first_output * self.lines()
    }

    /// The floats of an encoded row of inputs.
    pub fn row_len(&self) -> usize {
        self.words + InputScales::WORDS
    }
}

/// All the panels of a layer, for one dot product.
pub struct EncodedWeights {
    dot: AnyDot,
    pub shapes: Shapes,
    /// Each f32 holds the bits of one word.
    words: Aligned<f32>,
}

impl EncodedWeights {
    /// Room for the panels that [`Shapes::add_panels`] has counted in `packed_len`.
    pub fn zeroed(dot: AnyDot, packed_len: usize) -> Result<Self> {
        Ok(Self {
            dot,
            shapes: Shapes::of(dot),
            words: Aligned::zeroed(packed_len)?,
        })
    }

    /// Fills `panels`. `weights_of` is given an output, and writes its weights in the slab.
    pub fn fill(&mut self, panels: &Panels, weights_of: &dyn Fn(usize, &mut [f32])) {
        let Shapes {
            format,
            lanes,
            tile_width,
        } = self.shapes;
        let lines = panels.lines();
        let mut weights = vec![0.0; panels.words * format.values_per_word()];
        // A row for each output of a panel: its header, and then its words.
        let mut rows = vec![0.0; tile_width * lines];
        for first_output in (0..panels.outputs).step_by(tile_width) {
            let outputs = first_output..panels.outputs.min(first_output + tile_width);
            for (output, row) in outputs.clone().zip(rows.chunks_exact_mut(lines)) {
                weights_of(output, &mut weights[..panels.depth]);
                let (header, words) = row.split_at_mut(WeightScales::HEADER_LINES);
                let scales = dispatch_dot!(self.dot, dot => encode::weights(dot, &weights, words));
                header.copy_from_slice(&scales.into_header());
            }

            let rows = View {
                values: &rows,
                layout: Layout::dense(outputs.len(), lines),
            };
            let line_len = outputs.len().next_multiple_of(lanes);
            let panel = &mut self.words[panels.start_of(first_output)..][..line_len * lines];
            fill_panel(rows, |word| word, line_len, panel);
        }
    }

    /// Encodes a row of inputs for `panels`, from its `parts`. Returns where it lies in `rows`.
    pub fn encode_row(
        &self,
        panels: &Panels,
        parts: &[&[f32]],
        rows: &mut PreparedRows,
    ) -> *const f32 {
        rows.add(|row| {
            let (words, scales) = row[..panels.row_len()].split_at_mut(panels.words);
            let parts = parts.iter().copied();
            let found =
                dispatch_dot!(self.dot, dot => encode::inputs(dot, parts, panels.depth, words));
            scales.copy_from_slice(bytemuck::cast_slice(&[found]));
        })
    }

    /// Multiplies `inputs` by the panel that begins with `first_output`. The panel at `next_start`
    /// is prefetched meanwhile.
    ///
    /// # Safety
    /// - `panels` were counted for these weights, and a panel of theirs begins with `first_output`.
    /// - The target is valid, and has that panel's columns.
    /// - For each of its rows, `inputs` has a row that was encoded for panels as deep as these.
    pub unsafe fn multiply(
        &self,
        panels: &Panels,
        first_output: usize,
        next_start: usize,
        inputs: &[*const f32],
        target: Target,
    ) {
        let strip = Strip {
            inputs,
            words: panels.words,
            panel: self.words[panels.start_of(first_output)..].as_ptr(),
            next_weights: self.words.as_ptr().wrapping_add(next_start),
            target,
        };
        // SAFETY: the caller's promises.
        dispatch_dot!(self.dot, dot => unsafe { tile::multiply(dot, &strip) });
    }
}
