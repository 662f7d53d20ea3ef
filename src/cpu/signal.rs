//! What the audio front end needs of an instruction set, beside the multiply.

use super::maths;
use super::simd::{Isa, Simd, Vector, dispatch};

impl Isa {
    /// Lets the compiler use this instruction set for plain Rust. `work`, and all that it calls and that should gain,
    /// must be `#[inline(always)]`.
    #[inline(always)]
    pub fn compile<R>(self, work: impl FnOnce() -> R) -> R {
        dispatch!(self, _simd => work())
    }

    pub fn sum(self, values: &[f32]) -> f32 {
        dispatch!(self, s => maths::sum(s, values))
    }

    pub fn sum_of_squares(self, values: &[f32]) -> f32 {
        dispatch!(self, s => maths::sum_of_squares(s, values))
    }

    /// Appends the dot product of each pair, whose two sides are equally long.
    pub fn extend_with_dots<'a>(
        self,
        out: &mut Vec<f32>,
        pairs: impl Iterator<Item = (&'a [f32], &'a [f32])>,
    ) {
        dispatch!(self, s => for (a, b) in pairs {
            out.push(dot(s, a, b));
        });
    }

    pub fn all_finite(self, values: &[f32]) -> bool {
        // No early exit, so that the loop runs on vectors.
        dispatch!(self, _simd => values.iter().fold(true, |all, value| all & value.is_finite()))
    }
}

#[inline(always)]
fn dot<S: Simd>(s: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sum = s.splat(0.0);
    for at in (0..a.len()).step_by(S::LANES) {
        sum = s.load(&a[at..]).mul_add(s.load(&b[at..]), sum);
    }
    s.fold_lanes(sum, |a, b| a + b)
}
