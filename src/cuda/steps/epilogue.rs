//! Fits a multiply's first stages to the straight code of `kernels/linear_step.cuh`:
//!
//! ```text
//! out = activation(sum + bias + first operand) * scale + shift + last operand
//! ```
//!
//! That covers the layers of the usual recipes. Any further stages take a second kernel.

use super::{StepWiring, args};
use crate::cuda::{Buffer, Stream};
use crate::error::Result;
use crate::ops::{Binary, Stage, Unary};

pub struct Epilogue {
    /// The biases, the scales and the shifts.
    vectors: Buffer<f32>,
    activation: Unary,
    operand_place: i32,
    operand_tap: usize,
}

impl Epilogue {
    /// Takes the stages that fit off the front of `wiring`. Its operand then counts among the inputs.
    pub fn take(stream: &Stream, wiring: &mut StepWiring) -> Result<Self> {
        const NO_LIMITS: Unary = Unary::Clamp(f32::NEG_INFINITY, f32::INFINITY);

        let operand_tap = wiring.input_taps;
        let mut operand_place = args::NO_OPERAND;
        let mut bias = take_terms(wiring);
        if take_added_operand(wiring) {
            operand_place = args::OPERAND_FIRST;
            bias = bias.or_else(|| take_terms(wiring));
        }
        let activation = take_stage(wiring, |stage| match *stage {
            Stage::Map(function @ (Unary::Clamp(..) | Unary::Sigmoid | Unary::Tanh)) => {
                Some(function)
            }
            _ => None,
        });
        let scale = take_factors(wiring);
        let shift = take_terms(wiring);
        if operand_place == args::NO_OPERAND && take_added_operand(wiring) {
            operand_place = args::OPERAND_LAST;
        }

        let or_all = |vector: Option<Vec<f32>>, value| vector.unwrap_or(vec![value; wiring.dim]);
        let vectors = [or_all(bias, 0.0), or_all(scale, 1.0), or_all(shift, 0.0)];
        Ok(Self {
            vectors: stream.upload(&vectors.concat())?,
            activation: activation.unwrap_or(NO_LIMITS),
            operand_place,
            operand_tap,
        })
    }

    pub fn args(&self) -> args::Epilogue {
        args::Epilogue {
            vectors: self.vectors.address(0),
            activation: self.activation.into(),
            operand_place: self.operand_place,
            operand_tap: self.operand_tap as u64,
        }
    }
}

/// Removes the first stage if `read` makes something of it.
fn take_stage<T>(wiring: &mut StepWiring, read: impl FnOnce(&Stage) -> Option<T>) -> Option<T> {
    let (first, rest) = wiring.stages.split_first()?;
    let taken = read(first)?;
    wiring.stages = rest;
    Some(taken)
}

fn take_terms(wiring: &mut StepWiring) -> Option<Vec<f32>> {
    let dim = wiring.dim;
    take_stage(wiring, |stage| match stage {
        Stage::Shift(terms) => Some(terms[..dim].to_vec()),
        &Stage::Map(Unary::Plus(term)) => Some(vec![term; dim]),
        _ => None,
    })
}

fn take_factors(wiring: &mut StepWiring) -> Option<Vec<f32>> {
    let dim = wiring.dim;
    take_stage(wiring, |stage| match stage {
        Stage::Scale(factors) => Some(factors[..dim].to_vec()),
        &Stage::Map(Unary::Times(factor)) => Some(vec![factor; dim]),
        _ => None,
    })
}

fn take_added_operand(wiring: &mut StepWiring) -> bool {
    let [Stage::With(Binary::Add), rest @ ..] = wiring.stages else {
        return false;
    };
    assert!(
        wiring.dim <= wiring.taps[wiring.input_taps].width,
        "a stage's operand is too narrow"
    );
    wiring.stages = rest;
    wiring.input_taps += 1;
    true
}
