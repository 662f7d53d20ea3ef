//! What the info tools say of each type of component. `training.rs` has the types that show statistics from training.

use super::line::{Line, joined};
use super::training;
use crate::error::Result;
use crate::graph::Builder;
use crate::model::Component;
use crate::model::nnet3::parameters::parameter_count;
use crate::model::nnet3::{Type, components};
use crate::model::summary::listed;

/// The entries of a permutation that are shown.
const SHOWN_COLUMNS: usize = 5;

/// The component's type, and then its settings and statistics.
pub fn describe(component: &Component, verbosity: i32) -> Result<String> {
    let dims = components::dims(component, &mut Builder::default())?;
    let mut description = Line::new(component, dims, verbosity);
    let line = &mut description;
    match Type::of(component) {
        Type::Sigmoid | Type::Tanh | Type::Softmax | Type::LogSoftmax | Type::RectifiedLinear => {
            training::nonlinearity(line);
        }
        Type::Pnorm
        | Type::ElementwiseProduct
        | Type::Distribute
        | Type::SumGroup
        | Type::StatisticsExtraction
        | Type::StatisticsPooling => line.add_dims(),
        Type::SumBlock => {
            line.add_dims();
            line.add(", scale={<Scale>}");
        }
        Type::Permute => permute(line),
        Type::Normalize => {
            line.add_dims();
            line.add(", target-rms={<TargetRms>}, add-log-stddev={<AddLogStddev>:word}");
            block_dim(line);
        }
        Type::BatchNorm => training::batch_norm(line),

        Type::NoOp => {
            line.add(", dim={<Dim>}");
            line.add_unless("backprop-scale", "<BackpropScale>", 1.0);
        }
        Type::ClipGradient => training::clip_gradient(line),
        Type::BackpropTruncation => training::backprop_truncation(line),
        Type::Dropout => {
            line.add(", dim={<Dim>}, dropout-proportion={<DropoutProportion>}");
            line.add(", dropout-per-frame={<DropoutPerFrame>:word}");
        }
        Type::DropoutMask => {
            line.add(", output-dim={<OutputDim>}");
            dropout_settings(line);
        }
        Type::GeneralDropout => general_dropout(line),
        Type::SpecAugmentTimeMask => {
            line.add(", dim={<Dim>}, zeroed-proportion={<ZeroedProportion>}");
            line.add(", time-mask-max-frames={<TimeMaskMaxFrames>}");
        }

        Type::Affine => affine(line),
        Type::NaturalGradientAffine => {
            affine(line);
            line.add(", rank-in={<RankIn>}, rank-out={<RankOut>}");
            natural_gradient_settings(line);
        }
        Type::Linear => linear(line),
        Type::Tdnn => tdnn(line),
        Type::FixedAffine => {
            line.add_dims();
            weights_and_bias(line);
        }
        Type::BlockAffine => {
            updatable(line);
            line.add(", num-blocks={<NumBlocks>}");
            weights_and_bias(line);
        }
        Type::RepeatedAffine | Type::NaturalGradientRepeatedAffine => {
            updatable(line);
            line.add(", num-repeats={<NumRepeats>}");
            weights_and_bias(line);
        }

        Type::FixedScale => {
            line.add_dims();
            line.add_moments("scales", "<Scales>");
        }
        Type::FixedBias => {
            line.add_dims();
            line.add_moments("bias", "<Bias>");
        }
        Type::PerElementScale => per_element_scale(line),
        Type::NaturalGradientPerElementScale => {
            per_element_scale(line);
            line.add(", rank={<Rank>}, update-period={<UpdatePeriod>}");
            line.add(", num-samples-history={<NumSamplesHistory>}, alpha={<Alpha>}");
        }
        Type::PerElementOffset => per_element_offset(line),
        Type::ScaleAndOffset => scale_and_offset(line),
        Type::Constant | Type::ConstantFunction => constant(line),

        Type::Convolution => convolution(line),
        Type::TimeHeightConvolution => time_height_convolution(line),
        Type::Maxpooling => {
            input_axes(line);
            line.add(
                ", pool-x-size={<PoolXSize>}, pool-y-size={<PoolYSize>}, pool-z-size={<PoolZSize>}",
            );
            line.add(
                ", pool-x-step={<PoolXStep>}, pool-y-step={<PoolYStep>}, pool-z-step={<PoolZStep>}",
            );
        }
        Type::LstmNonlinearity => training::lstm(line),
        Type::GruNonlinearity | Type::OutputGruNonlinearity => training::gru(line),
        Type::RestrictedAttention => training::attention(line),
        Type::Composite => line.text += &composite(component, verbosity)?,
    }
    Ok(description.text)
}

/// How the line of every updatable component begins.
pub fn updatable(line: &mut Line) {
    line.add_dims();
    line.add(", learning-rate={<LearningRate>}");
    if line.component.flag("<IsGradient>") {
        line.add(", is-gradient=true");
    }
    line.add_unless("l2-regularize", "<L2Regularize>", 0.0);
    line.add_unless("learning-rate-factor", "<LearningRateFactor>", 1.0);
    line.add_unless("max-change", "<MaxChange>", 0.0);
}

/// Adds `block-dim=`, unless a block is the whole input.
pub fn block_dim(line: &mut Line) {
    if line.component.int("<BlockDim>") as usize != line.dims.input {
        line.add(", block-dim={<BlockDim>}");
    }
}

fn composite(component: &Component, verbosity: i32) -> Result<String> {
    let mut parts = Vec::new();
    for (inner, number) in component.nested().zip(1..) {
        parts.push(format!(
            "sub-component{number} = {{ {} }}",
            describe(inner, verbosity)?
        ));
    }
    Ok(format!(" {}", parts.join(", ")))
}

fn permute(line: &mut Line) {
    let columns = line.component.ints("<ColumnMap>");
    let mut shown = listed(columns.iter().take(SHOWN_COLUMNS), " ", i32::to_string);
    if columns.len() > SHOWN_COLUMNS {
        shown += "... ";
    }
    line.text += &format!(", dim={} , column-map=[ {shown}]", columns.len());
}

fn dropout_settings(line: &mut Line) {
    line.add(", dropout-proportion={<DropoutProportion>}");
    if line.component.flag("<Continuous>") {
        line.add(", continuous=true");
    }
}

fn general_dropout(line: &mut Line) {
    line.add(", dim={<Dim>}, block-dim={<BlockDim>}");
    dropout_settings(line);
    if line.component.number("<SpecAugmentMaxProportion>") != 0.0 {
        line.add(", specaugment-max-proportion={<SpecAugmentMaxProportion>}");
        line.add(", specaugment-max-regions={<SpecAugmentMaxRegions>}");
    }
    line.add_unless("time-period", "<TimePeriod>", 0.0);
}

fn orthonormal_constraint(line: &mut Line) {
    line.add_unless("orthonormal-constraint", "<OrthonormalConstraint>", 0.0);
}

fn natural_gradient_settings(line: &mut Line) {
    line.add(", num-samples-history={<NumSamplesHistory>}");
    line.add(", update-period={<UpdatePeriod>}, alpha={<Alpha>}");
}

fn weights_and_bias(line: &mut Line) {
    line.add_rms("linear-params", "<LinearParams>");
    line.add_moments("bias", "<BiasParams>");
}

fn affine(line: &mut Line) {
    updatable(line);
    orthonormal_constraint(line);
    line.add_norms("linear-params", "<LinearParams>");
    line.add_moments("bias", "<BiasParams>");
}

fn linear(line: &mut Line) {
    updatable(line);
    line.add_norms("params", "<Params>");
    orthonormal_constraint(line);
    line.add(", use-natural-gradient={<UseNaturalGradient>:word}");
    line.add(", rank-in={<RankInOut>}, rank-out={rank-out}");
    natural_gradient_settings(line);
}

fn tdnn(line: &mut Line) {
    let component = line.component;
    updatable(line);
    orthonormal_constraint(line);
    line.add_value("time-offsets", joined(component.ints("<TimeOffsets>")));
    line.add_norms("linear-params", "<LinearParams>");
    if component.vector("<BiasParams>").is_empty() {
        line.add(", has-bias=false");
    } else {
        line.add_moments("bias", "<BiasParams>");
    }
    if component.flag("<UseNaturalGradient>") {
        line.add(", rank-in={<RankInOut>}, rank-out={rank-out}");
        // The file holds no update period, since Kaldi always uses 4 for this type.
        line.add(", num-samples-history={<NumSamplesHistory>}, update-period=4");
        line.add(", alpha-in={<AlphaInOut>}, alpha-out={alpha-out}");
    } else {
        line.add(", use-natural-gradient=false");
    }
}

fn per_element_scale(line: &mut Line) {
    updatable(line);
    line.add_range("scales", "<Params>");
    line.add_moments("scales", "<Params>");
}

fn per_element_offset(line: &mut Line) {
    updatable(line);
    line.add_range("offsets", "<Offsets>");
    line.add(", block-dim={<Offsets>:length}, use-natural-gradient={<UseNaturalGradient>:word}");
    line.add_moments("offsets", "<Offsets>");
}

fn scale_and_offset(line: &mut Line) {
    updatable(line);
    line.add(", rank={<Rank>}");
    if line.component.vector("<Scales>").len() != line.dims.input {
        line.add(", block-size={<Scales>:length}");
    }
    line.add_moments("scales", "<Scales>");
    line.add_moments("offsets", "<Offsets>");
}

/// For a ConstantComponent or a ConstantFunctionComponent. Kaldi prints their type and dimensions
/// twice.
fn constant(line: &mut Line) {
    updatable(line);
    line.text += &format!(", {}", line.component.name());
    if Type::of(line.component) == Type::ConstantFunction {
        line.add_dims();
    } else {
        line.add(", output-dim={<Output>:length}");
    }
    line.add(", is-updatable={<IsUpdatable>:word}");
    line.add(", use-natural-gradient={<UseNaturalGradient>:word}");
    line.add_moments("output", "<Output>");
}

fn input_axes(line: &mut Line) {
    line.add(", input-x-dim={<InputXDim>}, input-y-dim={<InputYDim>}, input-z-dim={<InputZDim>}");
}

fn convolution(line: &mut Line) {
    updatable(line);
    input_axes(line);
    line.add(", filt-x-dim={<FiltXDim>}, filt-y-dim={<FiltYDim>}");
    line.add(", filt-x-step={<FiltXStep>}, filt-y-step={<FiltYStep>}");
    line.add(", input-vectorization={<InputVectorization>}, num-filters={<FilterParams>:rows}");
    line.add_rms("filter-params", "<FilterParams>");
    line.add_moments("bias-params", "<BiasParams>");
}

fn time_height_convolution(line: &mut Line) {
    let component = line.component;
    updatable(line);
    // Kaldi has no comma before this first item.
    line.add(" num-filters-in={<NumFiltersIn>}, num-filters-out={<NumFiltersOut>}");
    line.add(", height-in={<HeightIn>}, height-out={<HeightOut>}");
    line.add(", height-subsample-out={<HeightSubsampleOut>}");
    let taps: Vec<String> = component.ints("<Offsets>").chunks(2).map(joined).collect();
    line.add_value("{time,height}-offsets", format!("[{}]", taps.join(" ")));
    let required = joined(component.ints("<RequiredTimeOffsets>"));
    line.add_value("required-time-offsets", format!("[{required}]"));
    line.add_dims();
    line.add_rms("filter-params", "<LinearParams>");
    line.add_moments("bias-params", "<BiasParams>");
    line.add_value("num-params", parameter_count(component));
    line.add(", max-memory-mb={<MaxMemoryMb>}, use-natural-gradient={<UseNaturalGradient>}");
    if component.flag("<UseNaturalGradient>") {
        line.add(", num-minibatches-history={<NumMinibatchesHistory>}");
        line.add(", rank-in={<RankInOut>}, rank-out={rank-out}, alpha={<AlphaInOut>}");
    }
}
