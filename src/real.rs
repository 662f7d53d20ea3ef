//! The two precisions of Kaldi's matrices.

use std::fmt::{Debug, Display};
use std::str::FromStr;

/// `f32` or `f64`. It cannot be implemented for other types.
pub trait Real: Precision {}

impl Real for f32 {}
impl Real for f64 {}

/// What the crate needs of a [`Real`].
///
/// This trait is not exported, so no other crate can implement it, nor therefore `Real`. The
/// kernels rely on that: they take any `Real` to be f32 or f64.
pub trait Precision:
    num_traits::Float
    + num_traits::NumAssign
    + std::iter::Sum
    + bytemuck::Pod
    + Into<f64>
    + FromStr
    + Default
    + Debug
    + Display
    + Send
    + Sync
{
    /// Whether this is f64.
    const IS_DOUBLE: bool;

    /// The nearest value of this type.
    fn narrow(value: f64) -> Self;

    /// The same value as an f64, which is exact.
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Precision for f32 {
    const IS_DOUBLE: bool = false;

    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Precision for f64 {
    const IS_DOUBLE: bool = true;

    fn narrow(value: f64) -> Self {
        value
    }
}

/// A copy of `values` in another precision, or in the same one.
pub(crate) fn convert<Source: Real, Target: Real>(values: &[Source]) -> Vec<Target> {
    values
        .iter()
        .map(|value| Target::narrow(value.widen()))
        .collect()
}
