//! The two precisions of Kaldi's matrices.

use std::fmt::{Debug, Display};
use std::str::FromStr;

/// `f32` or `f64`. It cannot be implemented for other types.
pub trait Real: Precision {}

impl Real for f32 {}
impl Real for f64 {}

/// What the crate needs of a [`Real`]. Not being exported, it also seals that trait.
pub trait Precision:
    num_traits::Float
    + num_traits::NumAssign
    + std::iter::Sum
    + bytemuck::Pod
    + cudarc::driver::DeviceRepr
    + cudarc::driver::ValidAsZeroBits
    + Into<f64>
    + FromStr
    + Default
    + Debug
    + Display
    + Send
    + Sync
{
    const IS_DOUBLE: bool;

    fn narrow(value: f64) -> Self;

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

pub(crate) fn convert<From: Real, To: Real>(values: &[From]) -> Vec<To> {
    values
        .iter()
        .map(|value| To::narrow(value.widen()))
        .collect()
}
