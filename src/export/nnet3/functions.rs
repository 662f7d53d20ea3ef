//! Builds the graph's element-by-element functions out of nnet3's components.
//!
//! nnet3 has a sigmoid, a tanh, a ReLU, scales, biases and products. The rest are made of those:
//!
//! ```text
//! x^2                   x * x
//! |x|                   relu(x) + relu(-x)
//! log(1 + exp(x))       relu(x) - log(sigmoid(|x|))
//! clamp(x, low, high)   x + relu(low - x) - relu(x - high)
//! log(x)                a by-product of NormalizeComponent
//! ```

use super::descriptor::Descriptor;
use crate::error::{Error, Result, error};
use crate::model::layers::{LEAST_MAXIMUM, LEAST_MEAN_SQUARE, LEAST_PROBABILITY};
use crate::model::nnet3::{Assembly, Type};
use crate::ops::{Binary, Group, Reduction, Stage, Unary};

const NEGATE: Unary = Unary::Times(-1.0);

/// Fails if `stage` is one that [`Assembly::stage`] cannot build.
pub fn check_stage(stage: &Stage) -> Result<()> {
    let Stage::Map(function) = *stage else {
        return Ok(());
    };
    match function {
        Unary::AbsPow(1.0 | 2.0) => Ok(()),
        Unary::AbsPow(_) | Unary::Exp | Unary::Above(_) => Err(unsupported(function)),
        _ => Ok(()),
    }
}

fn unsupported(function: Unary) -> Error {
    match function {
        Unary::AbsPow(power) => {
            error!("it has no nnet3 form: nothing there raises to the power {power}")
        }
        _ => error!("it has no nnet3 form: nothing there computes its function"),
    }
}

impl Assembly {
    /// Applies `stage` to `input`. A [`Stage::With`] takes the next of `operands`.
    pub(super) fn stage(
        &mut self,
        input: Descriptor,
        stage: &Stage,
        operands: &mut impl Iterator<Item = Descriptor>,
    ) -> Result<Descriptor> {
        match stage {
            Stage::Map(function) => self.map(input, *function),
            Stage::Scale(factors) => self.scale(input, factors.clone()),
            Stage::Shift(terms) => self.shift(input, terms.clone()),
            Stage::With(op) => {
                let operand = operands.next().expect("each such stage has an operand");
                self.combine(input, *op, operand)
            }
        }
    }

    /// Multiplies each column by its own factor.
    fn scale(&mut self, input: Descriptor, factors: Vec<f32>) -> Result<Descriptor> {
        let dim = input.dim;
        let fields = vec![("<Scales>", factors.into())];
        self.component(Type::FixedScale, fields, input, dim)
    }

    /// Adds to each column its own term.
    pub(super) fn shift(&mut self, input: Descriptor, terms: Vec<f32>) -> Result<Descriptor> {
        let dim = input.dim;
        let fields = vec![("<Bias>", terms.into())];
        self.component(Type::FixedBias, fields, input, dim)
    }

    /// A node that holds the sum of `terms`.
    fn sum(&mut self, terms: &[Descriptor]) -> Result<Descriptor> {
        self.copy(Descriptor::sum(terms))
    }

    fn combine(&mut self, left: Descriptor, op: Binary, right: Descriptor) -> Result<Descriptor> {
        let dim = left.dim;
        match op {
            Binary::Add => self.sum(&[left, right]),
            Binary::Mul => {
                let both = Descriptor::append(&[left, right]);
                self.reducing_component(Type::ElementwiseProduct, both, dim)
            }
            Binary::Max => {
                // Side by side, the two values of each pair are `dim` columns apart.
                let both = Descriptor::append(&[left, right]);
                let pair = |start| Group {
                    start,
                    count: 2,
                    step: dim as u32,
                };
                let pairs: Vec<Group> = (0..dim as u32).map(pair).collect();
                self.reduce(both, Reduction::Max, &pairs)
            }
            Binary::Assign => Ok(right),
        }
    }

    /// Applies `function` to each element.
    pub(super) fn map(&mut self, input: Descriptor, function: Unary) -> Result<Descriptor> {
        let dim = input.dim;
        match function {
            Unary::Sigmoid => self.same_dim_component(Type::Sigmoid, input),
            Unary::Tanh => self.same_dim_component(Type::Tanh, input),
            Unary::RELU => self.same_dim_component(Type::RectifiedLinear, input),
            Unary::Times(factor) => self.scale(input, vec![factor; dim]),
            Unary::Plus(term) => self.shift(input, vec![term; dim]),
            Unary::Log => self.log(input),
            Unary::AbsPow(2.0) => self.combine(input.clone(), Binary::Mul, input),
            Unary::AbsPow(1.0) => {
                let positive_part = self.map_in_turn(&input, &[Unary::RELU])?;
                let negative_part = self.map_in_turn(&input, &[NEGATE, Unary::RELU])?;
                self.sum(&[positive_part, negative_part])
            }
            Unary::SoftHinge => {
                let hinge = self.map_in_turn(&input, &[Unary::RELU])?;
                let functions = [Unary::AbsPow(1.0), Unary::Sigmoid, Unary::Log, NEGATE];
                let softening = self.map_in_turn(&input, &functions)?;
                self.sum(&[hinge, softening])
            }
            // nnet3's softmax, its max pooling and `Self::log` apply these floors themselves.
            Unary::Clamp(LEAST_PROBABILITY | LEAST_MAXIMUM, f32::INFINITY) => Ok(input),
            Unary::Clamp(low, high) => self.clamp(input, low, high),
            Unary::AbsPow(_) | Unary::Exp | Unary::Above(_) => Err(unsupported(function)),
        }
    }

    /// Applies the first of `functions` to `input`, the second to that result, and so on.
    fn map_in_turn(&mut self, input: &Descriptor, functions: &[Unary]) -> Result<Descriptor> {
        let mut result = input.clone();
        for &function in functions {
            result = self.map(result, function)?;
        }
        Ok(result)
    }

    /// Adds what a value lacks to reach `low`, and takes away what it has beyond `high`.
    fn clamp(&mut self, input: Descriptor, low: f32, high: f32) -> Result<Descriptor> {
        let mut terms = vec![input.clone()];
        if low.is_finite() {
            terms.push(self.map_in_turn(&input, &[NEGATE, Unary::Plus(low), Unary::RELU])?);
        }
        if high.is_finite() {
            terms.push(self.map_in_turn(&input, &[Unary::Plus(-high), Unary::RELU, NEGATE])?);
        }
        self.sum(&terms)
    }

    /// `log(max(x, LEAST_PROBABILITY))`, for which nnet3 has no component.
    ///
    /// A `NormalizeComponent` can append the log of each block's root mean square. For a block of
    /// one column, that is `log(max(|x|, sqrt(LEAST_MEAN_SQUARE)))`. Scaling `x` beforehand moves
    /// this floor to `LEAST_PROBABILITY`, and the log of the scale is subtracted afterwards.
    fn log(&mut self, input: Descriptor) -> Result<Descriptor> {
        let dim = input.dim;
        let scale = LEAST_MEAN_SQUARE.sqrt() / LEAST_PROBABILITY;
        let scaled = self.map_in_turn(&input, &[Unary::RELU, Unary::Times(scale)])?;
        let values_and_logs = self.normalize(scaled, 1, 1.0, true)?;

        // The logs are the odd columns. Sorting them to the front is a permutation, which is much
        // cheaper than the matrix that picking them would take.
        let odd_columns = (1..2 * dim as u32).step_by(2);
        let even_columns = (0..2 * dim as u32).step_by(2);
        let order: Vec<u32> = odd_columns.chain(even_columns).collect();
        let logs_first = self.gather(values_and_logs, &order)?;
        let logs = self.columns(logs_first, 0, dim);
        self.map(logs, Unary::Plus(-scale.ln()))
    }
}
