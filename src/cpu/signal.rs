//! Sums and dot products for the audio front end, and a way to compile its own loops for vectors.

use super::maths;
use super::simd::{Fold, Isa, Simd, Vector, dispatch};

impl Isa {
    /// Runs `work`, compiled with this instruction set, so that its plain loops can use wide
    /// vectors.
    ///
    /// Only code that is inlined gains. So mark `work`, and what it calls, `#[inline(always)]`.
    #[inline(always)]
    pub fn compile<R>(self, work: impl FnOnce() -> R) -> R {
        dispatch!(self, _simd => work())
    }

    pub fn sum(self, values: &[f32]) -> f32 {
        dispatch!(self, simd => maths::sum(simd, values))
    }

    pub fn sum_of_squares(self, values: &[f32]) -> f32 {
        dispatch!(self, simd => maths::sum_of_squares(simd, values))
    }

    /// Appends to `out` the dot product of each pair of equally long slices. It takes many pairs so
    /// that short ones share the cost of choosing the instruction set.
    pub fn extend_with_dots<'a>(
        self,
        out: &mut Vec<f32>,
        pairs: impl Iterator<Item = (&'a [f32], &'a [f32])>,
    ) {
        dispatch!(self, simd => for (left, right) in pairs {
            out.push(dot(simd, left, right));
        });
    }

    pub fn all_finite(self, values: &[f32]) -> bool {
        // `all` would stop at the first failure, and a loop with an exit does not run on vectors.
        dispatch!(self, _simd => values.iter().fold(true, |all, value| all & value.is_finite()))
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    debug_assert_eq!(left.len(), right.len());
    let mut sum = simd.splat(0.0);
    // `load` pads the last vector with zeros.
    for at in (0..left.len()).step_by(S::LANES) {
        sum = simd.load(&left[at..]).mul_add(simd.load(&right[at..]), sum);
    }
    simd.fold_lanes(sum, Fold::Sum)
}
