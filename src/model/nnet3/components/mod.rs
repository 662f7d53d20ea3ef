//! What each nnet3 component computes in *test mode*, which is Kaldi's word for inference: dropout
//! is not random, and batch normalisation uses its stored statistics.
//!
//! Two tables cover every type: [`input_dim`] and [`lower`]. A type that needs more than a line or two has a function in
//! one of the files beside this one.

mod affine;
mod attention;
mod columns;
mod convolution;
mod recurrent;
mod scaling;
mod statistics_pooling;

use self::attention::Attention;
use super::{Dims, Type};
use crate::error::{Result, bail, ensure};
use crate::graph::{Builder, Expr, Source};
use crate::model::Component;
use crate::model::layers::{self, checked_dim, quotient};
use crate::ops::{Reduction, Unary};

/// Finds a component's dimensions by lowering it into `scratch`, a graph that is thrown away.
///
/// Lowering checks every size, so a component for which this succeeds is consistent.
pub fn dims(component: &Component, scratch: &mut Builder) -> Result<Dims> {
    let input = scratch.source(Source::Absent, input_dim(component)?)?;
    Ok(Dims {
        input: input.dim(),
        output: lower(component, scratch, input)?.dim(),
    })
}

/// The number of columns that a component takes. Some types store it. For the others it follows
/// from their parameters.
fn input_dim(component: &Component) -> Result<usize> {
    let weight_cols = || component.matrix("<LinearParams>").cols();
    match Type::of(component) {
        Type::Sigmoid
        | Type::Tanh
        | Type::Softmax
        | Type::LogSoftmax
        | Type::RectifiedLinear
        | Type::BatchNorm
        | Type::NoOp
        | Type::ClipGradient
        | Type::BackpropTruncation
        | Type::Dropout
        | Type::GeneralDropout
        | Type::SpecAugmentTimeMask
        | Type::PerElementOffset
        | Type::ScaleAndOffset => component.size("<Dim>"),
        Type::Normalize
        | Type::Pnorm
        | Type::ElementwiseProduct
        | Type::Distribute
        | Type::SumBlock
        | Type::ConstantFunction
        | Type::StatisticsExtraction
        | Type::StatisticsPooling => component.size("<InputDim>"),

        Type::Affine | Type::NaturalGradientAffine | Type::FixedAffine => Ok(weight_cols()),
        Type::Linear => Ok(component.matrix("<Params>").cols()),
        Type::Tdnn => quotient(weight_cols(), component.ints("<TimeOffsets>").len()),
        Type::RepeatedAffine | Type::NaturalGradientRepeatedAffine => {
            checked_dim(&[component.size("<NumRepeats>")?, weight_cols()])
        }
        Type::BlockAffine => checked_dim(&[component.size("<NumBlocks>")?, weight_cols()]),

        Type::FixedScale => Ok(component.vector("<Scales>").len()),
        Type::FixedBias => Ok(component.vector("<Bias>").len()),
        Type::PerElementScale | Type::NaturalGradientPerElementScale => {
            Ok(component.vector("<Params>").len())
        }
        Type::SumGroup => Ok(component.size_list("<Sizes>", 1)?.iter().sum()),
        Type::Permute => Ok(component.ints("<ColumnMap>").len()),

        // These two read nothing, but their nodes name an input as wide as the output.
        Type::Constant => Ok(component.vector("<Output>").len()),
        Type::DropoutMask => component.size("<OutputDim>"),

        Type::Convolution | Type::Maxpooling => {
            checked_dim(&component.sizes(["<InputXDim>", "<InputYDim>", "<InputZDim>"])?)
        }
        Type::TimeHeightConvolution => {
            checked_dim(&component.sizes(["<NumFiltersIn>", "<HeightIn>"])?)
        }
        Type::LstmNonlinearity => Ok(recurrent::lstm_input_dim(component)),
        Type::GruNonlinearity => recurrent::gru_input_dim(component),
        Type::OutputGruNonlinearity => recurrent::output_gru_input_dim(component),
        Type::RestrictedAttention => Attention::new(component)?.input_dim(),
        Type::Composite => match component.nested().next() {
            Some(first) => input_dim(first),
            None => bail!("it has no components inside"),
        },
    }
}

/// Adds the component to `graph`, and returns its output. `input` must have the component's [`input_dim`].
pub fn lower(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    match Type::of(component) {
        Type::Sigmoid => graph.map(input, &[Unary::Sigmoid]),
        Type::Tanh => graph.map(input, &[Unary::Tanh]),
        Type::RectifiedLinear => graph.map(input, &[Unary::RELU]),
        Type::Softmax => layers::floored_softmax(graph, input),
        Type::LogSoftmax => layers::softmax(graph, input, true),

        // Aids to training. In test mode they do nothing, or apply the mean of their random factors.
        Type::NoOp | Type::ClipGradient | Type::GeneralDropout | Type::SpecAugmentTimeMask => {
            Ok(input)
        }
        Type::BackpropTruncation => graph.map(input, &[Unary::Times(component.float("<Scale>"))]),
        Type::Dropout => graph.map(input, &[Unary::Times(kept_proportion(component))]),
        Type::DropoutMask if component.flag("<Continuous>") => graph.filled(1.0, input.dim()),
        Type::DropoutMask => graph.filled(kept_proportion(component), input.dim()),

        Type::Constant => graph.constant(component.weights("<Output>")),
        Type::ConstantFunction => {
            // Unlike a constant, it exists only at the times where its input does.
            let output = component.weights("<Output>");
            let zeros = graph.zeros_during(input, output.len())?;
            graph.shift(zeros, output)
        }

        Type::Affine | Type::NaturalGradientAffine | Type::FixedAffine => {
            affine::dense(component, graph, input)
        }
        Type::Linear => graph.linear(input, component.weights("<Params>")),
        Type::Tdnn => affine::tdnn(component, graph, &input),
        Type::RepeatedAffine | Type::NaturalGradientRepeatedAffine => {
            affine::repeated(component, graph, input)
        }
        Type::BlockAffine => affine::block_diagonal(component, graph, input),

        Type::FixedScale => graph.scale(input, component.weights("<Scales>")),
        Type::FixedBias => graph.shift(input, component.weights("<Bias>")),
        Type::PerElementScale | Type::NaturalGradientPerElementScale => {
            graph.scale(input, component.weights("<Params>"))
        }
        Type::PerElementOffset => scaling::per_element_offset(component, graph, input),
        Type::ScaleAndOffset => scaling::scale_and_offset(component, graph, input),
        Type::Normalize => scaling::normalize(component, graph, input),
        Type::BatchNorm => scaling::batch_norm(component, graph, input),

        Type::Pnorm => {
            graph.reduce_equally(input, Reduction::Norm(2.0), component.size("<OutputDim>")?)
        }
        Type::SumGroup => graph.sum_groups(input, &component.size_list("<Sizes>", 1)?),
        Type::SumBlock => columns::sum_blocks(component, graph, input),
        Type::ElementwiseProduct => columns::multiply_blocks(component, graph, &input),
        Type::Distribute => columns::first_block(component, &input),
        Type::Permute => columns::permute(component, graph, input),

        Type::Convolution => convolution::convolve_2d(component, graph, input),
        Type::TimeHeightConvolution => {
            convolution::convolve_time_and_height(component, graph, &input)
        }
        Type::Maxpooling => convolution::max_pool(component, graph, input),
        Type::LstmNonlinearity => recurrent::lstm(component, graph, &input),
        Type::GruNonlinearity => recurrent::gru(component, graph, &input),
        Type::OutputGruNonlinearity => recurrent::output_gru(component, graph, &input),
        Type::RestrictedAttention => Attention::new(component)?.lower(graph, &input),
        Type::StatisticsExtraction => statistics_pooling::extract(component, graph, input),
        Type::StatisticsPooling => statistics_pooling::pool(component, graph, input),
        Type::Composite => composite(component, graph, input),
    }
}

fn kept_proportion(dropout: &Component) -> f32 {
    1.0 - dropout.float("<DropoutProportion>")
}

/// Applies the components inside a composite, one after another.
fn composite(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let mut value = input;
    for inner in component.nested() {
        let wanted = input_dim(inner)?;
        ensure!(
            wanted == value.dim(),
            "dimension mismatch: its {} takes {wanted} columns, but gets {}",
            inner.name(),
            value.dim()
        );
        value = lower(inner, graph, value)?;
    }
    Ok(value)
}
