//! The output of a layer's multiply, together with the stages that are *fused* into it: applied to
//! the sums before they are stored. `target.rs` calls that work the *epilogue*.
//!
//! The kernels write through the raw pointers of a [`Target`]. A [`Sink`] makes those from checked
//! slices, so this is the one place that shows them to be in bounds.

use super::target::{Bypass, Epilogue, Target};
use super::{Inputs, RowsMut};
use crate::ops::{Binary, Stage, Unary};

/// The first few stages of a layer, as far as they have the form of an [`Epilogue`].
#[derive(Default)]
pub struct FusedStages<'a> {
    /// How many stages these are.
    pub count: usize,
    bias: Option<&'a [f32]>,
    floor: Option<f32>,
    scale: Option<&'a [f32]>,
    shift: Option<&'a [f32]>,
    /// Whether the last of them is a *bypass*, or residual connection, which adds the layer's first
    /// operand.
    pub has_bypass: bool,
}

impl<'a> FusedStages<'a> {
    /// Takes from the front of `stages` each part of the epilogue that is there, in its order.
    pub fn leading(stages: &'a [Stage]) -> Self {
        let mut fused = Self::default();
        if let Some(Stage::Shift(bias)) = stages.get(fused.count) {
            fused.bias = Some(bias);
            fused.count += 1;
        }
        if let Some(Stage::Map(Unary::Clamp(floor, f32::INFINITY))) = stages.get(fused.count) {
            fused.floor = Some(*floor);
            fused.count += 1;
        }
        if let Some(Stage::Scale(scale)) = stages.get(fused.count) {
            fused.scale = Some(scale);
            fused.count += 1;
        }
        if let Some(Stage::Shift(shift)) = stages.get(fused.count) {
            fused.shift = Some(shift);
            fused.count += 1;
        }
        if let Some(Stage::With(Binary::Add)) = stages.get(fused.count) {
            fused.has_bypass = true;
            fused.count += 1;
        }
        fused
    }
}

/// Where a *slab*, a range of a block's input columns, stands among the block's slabs. Their
/// products are summed into the same outputs.
#[derive(Clone, Copy)]
pub struct SlabPosition {
    /// The first slab has no earlier sums to go on from.
    pub is_first: bool,
    /// The last slab applies the epilogue.
    pub is_last: bool,
}

impl SlabPosition {
    pub fn new(index: usize, count: usize) -> Self {
        Self {
            is_first: index == 0,
            is_last: index + 1 == count,
        }
    }
}

/// A band of a layer's output, and what to do to the sums on their way there.
pub struct Sink<'a> {
    out: RowsMut<'a>,
    /// Whether the product is added to what `out` holds.
    accumulate: bool,
    fused: &'a FusedStages<'a>,
    /// It has a row for each row of `out`, and each is at least as long as those.
    bypass: Option<Bypass<'a>>,
}

impl<'a> Sink<'a> {
    /// A fused bypass reads the first tap of `operands`. `bypass_rows` is scratch memory for it.
    pub fn new(
        out: RowsMut<'a>,
        accumulate: bool,
        fused: &'a FusedStages<'a>,
        operands: Inputs<'a>,
        bypass_rows: &'a mut Vec<*const f32>,
    ) -> Self {
        let mut bypass = None;
        if fused.has_bypass {
            let checked_start = |row| operands.row(0, row)[..out.cols()].as_ptr();
            bypass_rows.clear();
            bypass_rows.extend((0..out.rows()).map(checked_start));
            bypass = Some(Bypass {
                factor: operands.taps[0].scale,
                rows: bypass_rows,
                column: 0,
            });
        }
        Self {
            out,
            accumulate,
            fused,
            bypass,
        }
    }

    pub fn rows(&self) -> usize {
        self.out.rows()
    }

    /// The target for `cols` columns from `column` on. It is valid until the sink is next used, if
    /// `cols` is no more than a tile's width.
    ///
    /// # Panics
    /// If the output or a fused stage lacks those columns.
    pub fn target(&mut self, column: usize, cols: usize, slab: SlabPosition) -> Target<'a> {
        assert!(
            column.saturating_add(cols) <= self.out.cols(),
            "a block lies outside the output"
        );
        Target {
            out: self.out.as_mut_slice()[column..].as_mut_ptr(),
            stride: self.out.stride(),
            rows: self.out.rows(),
            cols,
            resume: self.accumulate || !slab.is_first,
            epilogue: if slab.is_last {
                self.epilogue(column, cols)
            } else {
                Epilogue::default()
            },
            picked: None,
        }
    }

    fn epilogue(&self, column: usize, cols: usize) -> Epilogue<'a> {
        let checked_start = |values: &[f32]| values[column..][..cols].as_ptr();
        Epilogue {
            bias: self.fused.bias.map(checked_start),
            floor: self.fused.floor,
            scale: self.fused.scale.map(checked_start),
            shift: self.fused.shift.map(checked_start),
            bypass: self.bypass.map(|bypass| Bypass { column, ..bypass }),
        }
    }
}
