//! Where the sums of a multiply go, and what is done to them on the way.

use super::RowsMut;
use super::tile::{Epilogue, Target};
use crate::ops::{Binary, Stage, Unary};

pub struct Sink<'a, 'out> {
    pub out: &'a mut RowsMut<'out>,
    pub accumulate: bool,
    pub fused: &'a Fused<'a>,
    /// A factor, and for each row a pointer to as many columns as `out` has.
    pub bypass: Option<(f32, &'a [*const f32])>,
}

impl<'a> Sink<'a, '_> {
    pub fn rows(&self) -> usize {
        self.out.rows
    }

    /// Some columns, for one of the slabs whose products they sum.
    pub fn target(
        &mut self,
        column: usize,
        cols: usize,
        is_first: bool,
        is_last: bool,
    ) -> Target<'a> {
        assert!(
            column + cols <= self.out.cols,
            "a block lies outside the output"
        );
        Target {
            out: self.out.as_mut_slice()[column..].as_mut_ptr(),
            stride: self.out.stride,
            rows: self.out.rows,
            cols,
            resume: self.accumulate || !is_first,
            epilogue: if is_last {
                self.fused.epilogue(column, cols, self.bypass)
            } else {
                Epilogue::default()
            },
        }
    }
}

/// The leading stages that fit the [`Epilogue`].
#[derive(Default)]
pub struct Fused<'a> {
    pub count: usize,
    bias: Option<&'a [f32]>,
    floor: Option<f32>,
    scale: Option<&'a [f32]>,
    shift: Option<&'a [f32]>,
    pub bypass: bool,
}

impl<'a> Fused<'a> {
    pub fn leading(stages: &'a [Stage]) -> Self {
        let (mut fused, mut rest) = (Self::default(), stages);
        if let [Stage::Shift(bias), tail @ ..] = rest {
            (fused.bias, rest) = (Some(&bias[..]), tail);
        }
        if let [Stage::Map(Unary::Clamp(floor, f32::INFINITY)), tail @ ..] = rest {
            (fused.floor, rest) = (Some(*floor), tail);
        }
        if let [Stage::Scale(scale), tail @ ..] = rest {
            (fused.scale, rest) = (Some(&scale[..]), tail);
        }
        if let [Stage::Shift(shift), tail @ ..] = rest {
            (fused.shift, rest) = (Some(&shift[..]), tail);
        }
        if let [Stage::With(Binary::Add), tail @ ..] = rest {
            (fused.bypass, rest) = (true, tail);
        }
        Self {
            count: stages.len() - rest.len(),
            ..fused
        }
    }

    fn epilogue<'b>(
        &self,
        column: usize,
        cols: usize,
        bypass: Option<(f32, &'b [*const f32])>,
    ) -> Epilogue<'b> {
        let at = |values: Option<&[f32]>| values.map(|values| values[column..][..cols].as_ptr());
        let bypass = bypass.map(|(factor, rows)| (factor, rows, column));
        Epilogue {
            bias: at(self.bias),
            floor: self.floor,
            scale: at(self.scale),
            shift: at(self.shift),
            bypass,
        }
    }
}
