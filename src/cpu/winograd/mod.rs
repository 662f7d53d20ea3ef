//! Winograd's multiply, for a layer that splices two or three evenly spaced frames of one node.
//!
//! Two neighbouring outputs of such a layer read some of the same frames, and form a *pair*. With
//! the weights `a` and `b` of two taps, three products make a pair where the plain multiply needs
//! four:
//!
//! ```text
//! shared = (a + b) x1
//! y0 = a x0 + b x1 = a (x0 - x1) + shared
//! y1 = a x1 + b x2 = b (x2 - x1) + shared
//! ```
//!
//! With the weights `a`, `b` and `c` of three taps, four products do the work of six:
//!
//! ```text
//! p = (a + b + c) / 2 * (x1 + x2)
//! q = (a - b + c) / 2 * (x2 - x1)
//! y0 = a x0 + b x1 + c x2 = a (x0 - x2) + p + q
//! y1 = a x1 + b x2 + c x3 = c (x3 - x1) + p - q
//! ```
//!
//! An output's *phase* says whether it is a `y0` or a `y1`, and follows from its frame number alone.
//! Each formula reads only its output's own frames, and an output whose partner is not in its band
//! still uses it. So batches, threads and the cuts of a stream change no result. In Winograd's larger
//! tiles the rounding of an output depends on later frames, so they are not used.
//!
//! Each product is an ordinary packed multiply, in f32 or int16; `cpu/pack.rs` explains its panels
//! and slabs.

mod pairs;
mod weights;

use std::ops::Range;

use self::pairs::{Frames, Pairs};
use self::weights::{Place, Weights};
use super::prepared::PreparedRows;
use super::simd::dot::AnyDot;
use super::simd::{MAX_TILE_WIDTH, Simd, dispatch};
use super::sink::{Sink, SlabPosition};
use super::target::{Epilogue, PickedRow, Target};
use super::{Inputs, Isa, View, memory, tile};
use crate::error::Result;
use crate::ops::{Block, Run};
use crate::tuning;

/// One of the products of a pair.
struct Product {
    /// The factor of each tap's weights.
    weights: &'static [f32],
    frames: Frames,
}

/// The products of a layer: first those that a pair shares, and then that of each phase.
const OF_TWO_TAPS: [Product; 3] = [
    Product {
        weights: &[1.0, 1.0],
        frames: Frames::Shared,
    },
    Product {
        weights: &[1.0, 0.0],
        frames: Frames::OwnDifference { phase: 0 },
    },
    Product {
        weights: &[0.0, 1.0],
        frames: Frames::OwnDifference { phase: 1 },
    },
];
const OF_THREE_TAPS: [Product; 4] = [
    Product {
        weights: &[0.5, 0.5, 0.5],
        frames: Frames::SharedSum,
    },
    Product {
        weights: &[0.5, -0.5, 0.5],
        frames: Frames::SharedDifference,
    },
    Product {
        weights: &[1.0, 0.0, 0.0],
        frames: Frames::OwnDifference { phase: 0 },
    },
    Product {
        weights: &[0.0, 0.0, 1.0],
        frames: Frames::OwnDifference { phase: 1 },
    },
];
const MAX_PRODUCTS: usize = OF_THREE_TAPS.len();

/// A layer's weights, ready to multiply pairs with.
pub struct Winograd {
    isa: Isa,
    products: &'static [Product],
    outputs: usize,
    /// The columns of each tap that each slab covers.
    slabs: Vec<Range<usize>>,
    weights: Weights,
}

/// Memory that a thread reuses from one multiply to the next.
#[derive(Default)]
pub struct Scratch {
    pairs: Pairs,
    /// The inputs of one slab, and for each product where its rows lie.
    rows: PreparedRows,
    starts: [Vec<*const f32>; MAX_PRODUCTS],
    /// The shared products of one panel, each with a row for each pair.
    shared: memory::Aligned<f32>,
    /// The rows of each phase.
    picked: [Vec<PickedRow>; 2],
    weights: weights::Scratch,
}

impl Winograd {
    /// Whether the layer is dense and splices two or three taps of one width, and is large enough to
    /// repay the sums of its frames.
    pub fn suits(weights: &[View<f32>], blocks: &[Block]) -> bool {
        let ([matrix], [block]) = (weights, blocks) else {
            return false;
        };
        let taps = block.runs.len();
        let width = matrix.layout.cols / taps.max(1);
        let whole_taps = (0..taps).map(|tap| Run {
            tap,
            column: 0,
            width,
            depth: tap * width,
        });
        (2..=3).contains(&taps)
            && block.target == 0
            && matrix.layout.cols == taps * width
            && block.runs.iter().copied().eq(whole_taps)
            && width.min(matrix.layout.rows) >= tuning::MIN_WINOGRAD_SIDE
    }

    /// Packs the `matrix` of a layer that [suits](Self::suits), in f32 or for `dot`.
    pub fn new(isa: Isa, dot: Option<AnyDot>, matrix: View<f32>, taps: usize) -> Result<Self> {
        let products: &[Product] = if taps == 2 {
            &OF_TWO_TAPS
        } else {
            &OF_THREE_TAPS
        };
        let width = matrix.layout.cols / taps;
        let slabs: Vec<_> = tile::cut_evenly(width, Weights::slab_depth(dot)).collect();
        Ok(Self {
            isa,
            products,
            outputs: matrix.layout.rows,
            weights: Weights::new(isa, dot, matrix, products, &slabs)?,
            slabs,
        })
    }

    /// How many of `rows` to multiply at a time. Each product takes only half of a band's rows.
    pub fn band_height(&self, rows: usize) -> usize {
        // The inputs of all products share the cache, though only one product's are read at a time.
        let floats_per_pair = 2 * tuning::WINOGRAD_SLAB_FLOATS;
        2 * tile::band_height(self.isa, rows.div_ceil(2), floats_per_pair)
    }

    /// Multiplies one band of `inputs`, which has their phases, into `sink`.
    pub fn run(&self, inputs: Inputs, sink: &mut Sink, scratch: &mut Scratch) {
        scratch.pairs.find(inputs, sink.rows());
        self.pick_rows(scratch);
        let tile_width = self.isa.widths::<f32>().tile;
        for slab in 0..self.slabs.len() {
            self.prepare_inputs(slab, inputs, scratch);
            let position = SlabPosition::new(slab, self.slabs.len());
            for first_output in (0..self.outputs).step_by(tile_width) {
                let cols = tile_width.min(self.outputs - first_output);
                let whole_band = sink.target(first_output, cols, position);
                // SAFETY: the sink checks the target, for whose rows the pairs were found.
                unsafe { self.multiply_panel(slab, first_output, whole_band, scratch) };
            }
        }
    }

    fn shared_products(&self) -> usize {
        self.products.len() - 2
    }

    /// Makes room for the shared products, and tells each row where it will find its own. With two of
    /// them, their sum takes the place of the first and their difference that of the second.
    fn pick_rows(&self, scratch: &mut Scratch) {
        let product_len = scratch.pairs.count() * MAX_TILE_WIDTH;
        scratch
            .shared
            .reserve_scratch(self.shared_products() * product_len);
        let shared = scratch.shared.as_raw().cast_const();
        for (phase, picked) in scratch.picked.iter_mut().enumerate() {
            let product = phase % self.shared_products();
            picked.clear();
            picked.extend(scratch.pairs.members(phase).map(|member| PickedRow {
                row: member.row,
                shared: shared.wrapping_add(product * product_len + member.pair * MAX_TILE_WIDTH),
            }));
        }
    }

    /// Makes each product's inputs in one slab. It goes pair by pair, so that a frame is still cached
    /// when it is read again.
    fn prepare_inputs(&self, slab: usize, inputs: Inputs, scratch: &mut Scratch) {
        let Scratch {
            pairs,
            rows,
            starts,
            weights,
            ..
        } = scratch;
        let columns = &self.slabs[slab];
        let row_len = self.weights.row_len(slab, columns.len());
        rows.restart(self.products.len() * pairs.count(), row_len);
        starts.iter_mut().for_each(Vec::clear);
        for pair in 0..pairs.count() {
            for (product, starts) in self.products.iter().zip(&mut *starts) {
                if let Some(terms) = pairs.terms(pair, product.frames, inputs, columns.clone()) {
                    starts.push(
                        self.weights
                            .prepare_row(self.isa, slab, terms, rows, weights),
                    );
                }
            }
        }
    }

    /// Computes all the products of one panel, and adds them up in the target.
    ///
    /// # Safety
    /// `whole_band` is valid and has the columns of the panel. The scratch memory has the pairs of its
    /// rows, and their inputs in this slab.
    unsafe fn multiply_panel(
        &self,
        slab: usize,
        first_output: usize,
        whole_band: Target,
        scratch: &mut Scratch,
    ) {
        let shared_products = self.shared_products();
        let product_len = scratch.pairs.count() * MAX_TILE_WIDTH;
        let shared = scratch.shared.as_raw();
        for (index, product) in self.products.iter().enumerate() {
            let starts = &scratch.starts[index];
            let target = match index.checked_sub(shared_products) {
                None => Target {
                    out: shared.wrapping_add(index * product_len),
                    stride: MAX_TILE_WIDTH,
                    rows: starts.len(),
                    cols: whole_band.cols,
                    resume: false,
                    epilogue: Epilogue::default(),
                    picked: None,
                },
                Some(phase) => Target {
                    rows: starts.len(),
                    picked: Some(&scratch.picked[phase]),
                    ..whole_band
                },
            };
            let place = Place {
                slab,
                columns: self.slabs[slab].clone(),
                first_output,
                product: index,
                factors: product.weights,
            };
            // SAFETY: the caller's promises. `pick_rows` made room for the shared products, and picked
            // the rows in the order of their inputs.
            unsafe {
                self.weights
                    .multiply(self.isa, &place, starts, target, &mut scratch.weights);
                if product.frames == Frames::SharedDifference {
                    let both = std::slice::from_raw_parts_mut(shared, 2 * product_len);
                    let (p, q) = both.split_at_mut(product_len);
                    dispatch!(self.isa, simd => into_sum_and_difference(simd, p, q));
                }
            }
        }
    }
}

/// Replaces `p` by `p + q`, and `q` by `p - q`. Both are whole vectors.
#[inline(always)]
fn into_sum_and_difference<S: Simd>(simd: S, p: &mut [f32], q: &mut [f32]) {
    for (p, q) in p
        .chunks_exact_mut(S::LANES)
        .zip(q.chunks_exact_mut(S::LANES))
    {
        let sum = simd.load(p) + simd.load(q);
        let difference = simd.load(p) - simd.load(q);
        simd.store(sum, p);
        simd.store(difference, q);
    }
}
