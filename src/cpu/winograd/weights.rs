//! The weights of a pair's products, and their multiplies: all that differs between f32 and int16.
//!
//! In int16 each product's weights are encoded as the model loads. In f32 only the taps' own are
//! kept, and a panel of a shared product is summed from them just before it is used. The model then
//! takes no more memory than with the plain multiply, and a live stream waits for no more weights.

use std::ops::Range;

use super::Product;
use super::pairs::Terms;
use crate::cpu::maths::update;
use crate::cpu::memory::Aligned;
use crate::cpu::pack::{pack, packed_len};
use crate::cpu::prepared::PreparedRows;
use crate::cpu::reduced::{EncodedWeights, Panels, Shapes};
use crate::cpu::simd::dot::AnyDot;
use crate::cpu::simd::{Simd, Vector, dispatch};
use crate::cpu::target::Target;
use crate::cpu::tile::{self, Strip};
use crate::cpu::{Isa, View};
use crate::error::Result;
use crate::ops::Run;
use crate::tuning;

pub enum Weights {
    F32 {
        /// The layer's whole matrix, packed.
        panels: Aligned<f32>,
        /// The columns of one tap.
        width: usize,
    },
    Encoded {
        weights: EncodedWeights,
        /// For each slab, and then for each product.
        panels: Vec<Vec<Panels>>,
    },
}

/// Names the weights of one strip: one panel of one product, in one slab.
pub struct Place {
    pub slab: usize,
    /// The slab's columns in each tap.
    pub columns: Range<usize>,
    pub first_output: usize,
    pub product: usize,
    /// The product's factor for each tap.
    pub factors: &'static [f32],
}

#[derive(Default)]
pub struct Scratch {
    /// The panel of a shared product, in f32.
    panel: Aligned<f32>,
    /// A row of inputs, before it is encoded.
    row: Vec<f32>,
}

impl Weights {
    /// The most columns of a slab.
    pub fn slab_depth(dot: Option<AnyDot>) -> usize {
        let values_per_float = dot.map_or(1, |dot| Shapes::of(dot).format.values_per_word());
        tuning::WINOGRAD_SLAB_FLOATS * values_per_float
    }

    pub fn new(
        isa: Isa,
        dot: Option<AnyDot>,
        matrix: View<f32>,
        products: &[Product],
        slabs: &[Range<usize>],
    ) -> Result<Self> {
        let outputs = matrix.layout.rows;
        let width = matrix.layout.cols / products[0].weights.len();
        let Some(dot) = dot else {
            let mut panels = Aligned::zeroed(packed_len::<f32>(isa, outputs, matrix.layout.cols))?;
            pack(isa, matrix, 1.0, &mut panels);
            return Ok(Self::F32 { panels, width });
        };

        let shapes = Shapes::of(dot);
        let mut packed_len = 0;
        let mut panels = Vec::new();
        for columns in slabs {
            let add_panels = |_| shapes.add_panels(&mut packed_len, outputs, columns.len());
            panels.push(products.iter().map(add_panels).collect::<Vec<_>>());
        }
        let mut weights = EncodedWeights::zeroed(dot, packed_len)?;
        for (columns, panels) in slabs.iter().zip(&panels) {
            for (product, panels) in products.iter().zip(panels) {
                weights.fill(panels, &|output, sums| {
                    let of_tap = |tap: usize| &matrix.row(output)[tap * width..][columns.clone()];
                    weighted_sum(isa, product.weights, of_tap, sums);
                });
            }
        }
        Ok(Self::Encoded { weights, panels })
    }

    /// The floats of a prepared row in a slab of `depth` columns.
    pub fn row_len(&self, slab: usize, depth: usize) -> usize {
        match self {
            Self::F32 { .. } => depth,
            Self::Encoded { panels, .. } => panels[slab][0].row_len(),
        }
    }

    /// Returns the start of a row that the multiply can read. It may be added to `rows`.
    pub fn prepare_row(
        &self,
        isa: Isa,
        slab: usize,
        terms: Terms,
        rows: &mut PreparedRows,
        scratch: &mut Scratch,
    ) -> *const f32 {
        match (self, terms) {
            (Self::F32 { .. }, Terms::One(frame)) => frame.as_ptr(),
            (
                Self::F32 { .. },
                Terms::Two {
                    first,
                    sign,
                    second,
                },
            ) => rows.add(|row| {
                let row = &mut row[..first.len()];
                dispatch!(isa, simd => add_scaled(simd, first, sign, second, row));
            }),
            (Self::Encoded { weights, panels }, Terms::One(frame)) => {
                weights.encode_row(&panels[slab][0], &[frame], rows)
            }
            (
                Self::Encoded { weights, panels },
                Terms::Two {
                    first,
                    sign,
                    second,
                },
            ) => {
                let row = &mut scratch.row;
                row.resize(first.len(), 0.0);
                dispatch!(isa, simd => add_scaled(simd, first, sign, second, row));
                weights.encode_row(&panels[slab][0], &[row], rows)
            }
        }
    }

    /// Multiplies `inputs` by the weights at `place`.
    ///
    /// # Safety
    /// The target is valid for `isa`, and has the columns of that panel. For each of its rows,
    /// `inputs` has one that was prepared for that slab.
    pub unsafe fn multiply(
        &self,
        isa: Isa,
        place: &Place,
        inputs: &[*const f32],
        target: Target,
        scratch: &mut Scratch,
    ) {
        match self {
            Self::F32 { panels, width } => {
                let lines = PanelLines::new(isa, panels, *width, place, target.cols);
                let strip = Strip {
                    inputs,
                    input_step: 1,
                    runs: &[Run::of_whole_matrix(0, place.columns.len())],
                    panel: lines.of_product(isa, &mut scratch.panel).as_ptr(),
                    line_step: None,
                    next_weights: lines.upcoming(),
                    target,
                };
                // SAFETY: the caller's promises, and the panel is a slice of the run's lines.
                dispatch!(isa, simd => unsafe { tile::multiply::<_, f32>(simd, &strip) });
            }
            Self::Encoded { weights, panels } => {
                let of_slab = &panels[place.slab];
                let next_output = place.first_output + target.cols;
                let next_start = match of_slab.get(place.product + 1) {
                    Some(next_product) => next_product.start_of(place.first_output),
                    None if next_output < of_slab[0].outputs => of_slab[0].start_of(next_output),
                    // The next slab's panels follow the last of these.
                    None => of_slab[place.product].start_of(next_output),
                };
                let panels = &of_slab[place.product];
                // SAFETY: the caller's promises. All products of a slab are equally deep.
                unsafe { weights.multiply(panels, place.first_output, next_start, inputs, target) };
            }
        }
    }
}

/// The lines of one panel of the f32 matrix that lie in one slab.
struct PanelLines<'a> {
    /// The panels from this one on.
    panels: &'a [f32],
    line_len: usize,
    width: usize,
    place: &'a Place,
}

impl<'a> PanelLines<'a> {
    fn new(isa: Isa, panels: &'a [f32], width: usize, place: &'a Place, outputs: usize) -> Self {
        let depth = width * place.factors.len();
        Self {
            panels: &panels[place.first_output * depth..],
            line_len: outputs.next_multiple_of(isa.widths::<f32>().vector),
            width,
            place,
        }
    }

    fn start_of_tap(&self, tap: usize) -> usize {
        (tap * self.width + self.place.columns.start) * self.line_len
    }

    fn of_tap(&self, tap: usize) -> &'a [f32] {
        &self.panels[self.start_of_tap(tap)..][..self.place.columns.len() * self.line_len]
    }

    /// Those of the product: one tap's as they lie, or else a sum that is made in `buffer`.
    fn of_product(&self, isa: Isa, buffer: &'a mut Aligned<f32>) -> &'a [f32] {
        let factors = self.place.factors;
        match factors {
            [1.0, .., 0.0] => self.of_tap(0),
            [0.0, .., 1.0] => self.of_tap(factors.len() - 1),
            _ => {
                let len = self.of_tap(0).len();
                buffer.reserve_scratch(len);
                weighted_sum(isa, factors, |tap| self.of_tap(tap), &mut buffer[..len]);
                &buffer[..len]
            }
        }
    }

    /// What to prefetch. Each product but the first takes one tap of the next panel.
    fn upcoming(&self) -> *const f32 {
        let taps = self.place.factors.len();
        let tap = taps + self.place.product.saturating_sub(1);
        self.panels.as_ptr().wrapping_add(self.start_of_tap(tap))
    }
}

/// `sums = factors[0] * of_tap(0) + factors[1] * of_tap(1) + ...`
fn weighted_sum<'a>(
    isa: Isa,
    factors: &[f32],
    of_tap: impl Fn(usize) -> &'a [f32],
    sums: &mut [f32],
) {
    match *factors {
        [1.0, .., 0.0] => sums.copy_from_slice(of_tap(0)),
        [0.0, .., 1.0] => sums.copy_from_slice(of_tap(factors.len() - 1)),
        [1.0, second] => {
            dispatch!(isa, simd => add_scaled(simd, of_tap(0), second, of_tap(1), sums))
        }
        _ => dispatch!(isa, simd => sum_of_three(simd, factors, [0, 1, 2].map(of_tap), sums)),
    }
}

#[inline(always)]
fn sum_of_three<S: Simd>(simd: S, factors: &[f32], taps: [&[f32]; 3], sums: &mut [f32]) {
    let first = simd.splat(factors[0]);
    let second = simd.splat(factors[1]);
    let third = simd.splat(factors[2]);
    update!(simd, sums, _old, a in taps[0], b in taps[1], c in taps[2] => {
        c.mul_add(third, b.mul_add(second, a * first))
    });
}

/// `out = first + factor * second`
#[inline(always)]
fn add_scaled<S: Simd>(simd: S, first: &[f32], factor: f32, second: &[f32], out: &mut [f32]) {
    let factor = simd.splat(factor);
    update!(simd, out, _old, x in first, y in second => y.mul_add(factor, x));
}
