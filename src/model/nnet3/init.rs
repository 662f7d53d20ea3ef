//! Makes a component from a config's `component` line.
//!
//! ```text
//! component name=out type=AffineComponent input-dim=512 output-dim=10 max-change=1.5
//! ```
//!
//! Its fields come from three places, in this order:
//!
//! 1. Vectors and matrices are read from a file that the line names, or drawn at random. This differs by type.
//! 2. Any other field of the layout may be set by a key, which is its token in lower case with hyphens: `max-change=`
//!    sets `<MaxChange>`.
//! 3. What is left takes Kaldi's default.

use super::Type;
use super::config::ConfigLine;
use crate::error::{Result, bail, ensure, excerpt};
use crate::io::Context;
use crate::matrix::Matrix;
use crate::model::layers::{bounded_zeros, checked_dim, quotient};
use crate::model::layout::{CurrentField, Kind, Presence, current_fields};
use crate::model::{Component, Value};
use crate::random::Random;

/// Kaldi's ranks for the natural gradient on the input and output sides of a matrix. They matter only to training.
pub const DEFAULT_RANK_IN: usize = 20;
pub const DEFAULT_RANK_OUT: usize = 80;

type Fields = Vec<(&'static str, Value)>;

/// Makes the component that `line` describes. Random parameters are seeded by `name`, so the same
/// line always gives the same component.
pub fn component(name: &str, mut line: ConfigLine, context: &Context) -> Result<Component> {
    let type_name: String = line.required("type")?;
    let Some(kind) = Type::from_name(&type_name) else {
        bail!(
            "{} is not a type of component",
            excerpt(type_name.as_bytes())
        );
    };
    let mut random = Random::new(Random::seed_of(name.as_bytes()));
    let mut fields = parameters(kind, &mut line, &mut random, context)?;
    for field in current_fields(kind.layout()) {
        if let Some(value) = take_setting(&field, &mut line)? {
            fields.push((field.name, value));
        }
    }
    line.finish()?;
    with_defaults(kind, fields)
}

/// A component with these fields, and Kaldi's defaults for the others. Fails if one that is missing has no default.
pub fn with_defaults(
    kind: Type,
    given: impl IntoIterator<Item = (&'static str, Value)>,
) -> Result<Component> {
    let mut fields: Fields = given.into_iter().collect();
    for field in current_fields(kind.layout()) {
        let is_given = fields.iter().any(|(name, _)| *name == field.name);
        if matches!(field.presence, Presence::Required) && !is_given {
            let Some(default) = default_of_required(kind, &field) else {
                bail!("{} needs {}=...", kind.name(), config_key(field.name));
            };
            fields.push((field.name, field.kind.value(default)));
        }
    }
    Ok(Component::new(kind, fields))
}

/// Kaldi's default in a config for a field that every file holds. The layout has the defaults of all other fields.
fn default_of_required(kind: Type, field: &CurrentField) -> Option<f64> {
    Some(match field.name {
        "<UseNaturalGradient>" | "<IsUpdatable>" | "<IncludeVarinance>" => 1.0,
        "<Alpha>" | "<AlphaInOut>" | "<UpdatePeriod>" => 4.0,
        "<NumSamplesHistory>" => 2000.0,
        "<Epsilon>" => 0.001,
        "<VarianceFloor>" => 1e-10,
        "<TargetRms>" | "<Scale>" | "<InputPeriod>" | "<OutputPeriod>" | "<RecurrenceInterval>" => {
            1.0
        }
        "<DropoutProportion>" if kind != Type::Dropout => 0.5,
        "<ClippingThreshold>" if kind == Type::BackpropTruncation => 30.0,
        "<ZeroingThreshold>" => 15.0,
        "<ZeroingInterval>" => 20.0,
        "<OrthonormalConstraint>" | "<TimePeriod>" => 0.0,
        "<LeftContext>" | "<RightContext>" | "<NumLogCountFeatures>" => 0.0,
        // Other switches are off, and statistics are zero or empty.
        _ if matches!(field.kind, Kind::Bool | Kind::Double | Kind::DoubleVector) => 0.0,
        _ => return None,
    })
}

/// The key that sets a field in a config, such as `max-change` for `<MaxChange>`.
fn config_key(field: &str) -> String {
    let irregular = match field {
        "<IncludeVarinance>" => "include-variance",
        "<RankInOut>" => "rank-in",
        "<AlphaInOut>" => "alpha-in",
        "<SpecAugmentMaxProportion>" => "specaugment-max-proportion",
        "<SpecAugmentMaxRegions>" => "specaugment-max-regions",
        _ => return hyphenated(field.trim_matches(['<', '>'])),
    };
    irregular.to_owned()
}

fn hyphenated(camel_case: &str) -> String {
    let mut words = String::new();
    for letter in camel_case.chars() {
        if letter.is_ascii_uppercase() && !words.is_empty() {
            words.push('-');
        }
        words.push(letter.to_ascii_lowercase());
    }
    words
}

/// The value that the line gives for a number, a bool or a list of integers. Other kinds of field have no key.
fn take_setting(field: &CurrentField, line: &mut ConfigLine) -> Result<Option<Value>> {
    let key = config_key(field.name);
    Ok(match field.kind {
        Kind::Int => line.optional(&key)?.map(Value::Int),
        Kind::Float => line.optional(&key)?.map(Value::Float),
        Kind::Bool | Kind::Flag => line.flag(&key)?.map(Value::Bool),
        Kind::Ints | Kind::IntsOrReals => line.integers(&key)?.map(Value::Ints),
        _ => None,
    })
}

/// Reads or draws a component's vectors and matrices, and returns them with the fields that give
/// their sizes.
fn parameters(
    kind: Type,
    line: &mut ConfigLine,
    random: &mut Random,
    context: &Context,
) -> Result<Fields> {
    Ok(match kind {
        Type::FixedScale => vec![("<Scales>", vector(line, "scales", 1.0, random, context)?)],
        Type::FixedBias => vec![("<Bias>", vector(line, "bias", 0.0, random, context)?)],
        Type::PerElementScale => vec![("<Params>", vector(line, "vector", 1.0, random, context)?)],
        Type::PerElementOffset => {
            vec![("<Offsets>", vector(line, "vector", 0.0, random, context)?)]
        }
        Type::Affine
        | Type::NaturalGradientAffine
        | Type::FixedAffine
        | Type::Linear
        | Type::Tdnn => affine_fields(kind, line, random, context)?,
        // It takes `dim=` as well as `input-dim=`.
        Type::Normalize => match line.optional("dim")? {
            Some(dim) => vec![("<InputDim>", Value::Int(dim))],
            None => Vec::new(),
        },
        Type::BatchNorm | Type::GeneralDropout => block_fields(kind, line)?,

        Type::Sigmoid
        | Type::Tanh
        | Type::Softmax
        | Type::LogSoftmax
        | Type::RectifiedLinear
        | Type::Pnorm
        | Type::ElementwiseProduct
        | Type::Distribute
        | Type::SumBlock
        | Type::SumGroup
        | Type::Permute
        | Type::NoOp
        | Type::ClipGradient
        | Type::BackpropTruncation
        | Type::Dropout
        | Type::DropoutMask
        | Type::SpecAugmentTimeMask
        | Type::Maxpooling
        | Type::StatisticsExtraction
        | Type::StatisticsPooling => Vec::new(),

        Type::RepeatedAffine
        | Type::NaturalGradientRepeatedAffine
        | Type::BlockAffine
        | Type::NaturalGradientPerElementScale
        | Type::ScaleAndOffset
        | Type::ConstantFunction
        | Type::Constant
        | Type::Composite
        | Type::Convolution
        | Type::TimeHeightConvolution
        | Type::LstmNonlinearity
        | Type::GruNonlinearity
        | Type::OutputGruNonlinearity
        | Type::RestrictedAttention => bail!(
            "a {} cannot be made from a config, which is a step of training; Kaldi's nnet3-init does that",
            kind.name()
        ),
    })
}

/// A vector from the file that `file_key` names, or else `dim=` values around a mean.
fn vector(
    line: &mut ConfigLine,
    file_key: &str,
    default_mean: f32,
    random: &mut Random,
    context: &Context,
) -> Result<Value> {
    if let Some(file) = line.optional::<String>(file_key)? {
        // The line may give a dimension too, but the file decides.
        line.optional::<usize>("dim")?;
        return Ok(Value::Vector(context.read(&file)?));
    }
    let dim = line.size("dim", 1)?;
    let param_mean = line.optional("param-mean")?;
    let scale = line.optional("scale")?;
    let mean = param_mean.or(scale).unwrap_or(default_mean);
    let deviation = line.optional("param-stddev")?.unwrap_or(0.0);
    Ok(Value::Vector(draw(random, dim, mean, deviation)))
}

/// `len` values from a normal distribution.
fn draw(random: &mut Random, len: usize, mean: f32, deviation: f32) -> Vec<f32> {
    let noise = random.gaussians(len, deviation);
    noise.iter().map(|noise| mean + noise).collect()
}

/// The fields of a batch-norm or a general dropout, which treat a row as equal blocks. The block is
/// the whole row unless the line says otherwise.
fn block_fields(kind: Type, line: &mut ConfigLine) -> Result<Fields> {
    let dim = line.size("dim", 1)?;
    let block_dim = line.optional("block-dim")?.unwrap_or(dim);
    // This fails unless the blocks fill the row.
    quotient(dim, block_dim)?;
    let mut fields = vec![("<Dim>", dim.into()), ("<BlockDim>", block_dim.into())];
    if kind == Type::BatchNorm {
        fields.push(("<StatsMean>", Value::DoubleVector(vec![0.0; block_dim])));
        fields.push(("<StatsVar>", Value::DoubleVector(vec![0.0; block_dim])));
    }
    Ok(fields)
}

struct Affine {
    weights: Matrix,
    bias: Vec<f32>,
}

/// The weights, bias and natural-gradient ranks of a type that multiplies by one dense matrix.
fn affine_fields(
    kind: Type,
    line: &mut ConfigLine,
    random: &mut Random,
    context: &Context,
) -> Result<Fields> {
    let time_offsets = match kind {
        Type::Tdnn => line.integers("time-offsets")?,
        _ => None,
    };
    let Affine { weights, bias } = match line.optional::<String>("matrix")? {
        Some(file) => read_affine(&file, kind, line, context)?,
        None => random_affine(line, time_offsets.as_deref(), random)?,
    };

    let rank_in = weights.cols().div_ceil(2).min(DEFAULT_RANK_IN).into();
    let rank_out = weights.rows().div_ceil(2).min(DEFAULT_RANK_OUT).into();
    let mut fields = match kind {
        Type::NaturalGradientAffine => vec![("<RankIn>", rank_in), ("<RankOut>", rank_out)],
        Type::Linear | Type::Tdnn => vec![("<RankInOut>", rank_in), ("rank-out", rank_out)],
        _ => Vec::new(),
    };
    if let Some(offsets) = time_offsets {
        fields.push(("<TimeOffsets>", offsets.into()));
    }
    if kind == Type::Linear {
        fields.push(("<Params>", weights.into()));
    } else {
        fields.push(("<LinearParams>", weights.into()));
        fields.push(("<BiasParams>", bias.into()));
    }
    Ok(fields)
}

/// Reads the weights from `file`. The last column of its matrix is the bias, unless the component
/// is linear.
fn read_affine(file: &str, kind: Type, line: &mut ConfigLine, context: &Context) -> Result<Affine> {
    let matrix: Matrix = context.read(file)?;
    let bias_columns = if kind == Type::Linear { 0 } else { 1 };
    let outputs = matrix.rows();
    let inputs = matrix.cols().saturating_sub(bias_columns);
    let stated_outputs = line.optional("output-dim")?.unwrap_or(outputs);
    let stated_inputs = line.optional("input-dim")?.unwrap_or(inputs);
    ensure!(
        stated_outputs == outputs && stated_inputs == inputs,
        "dimension mismatch: {file} maps {inputs} inputs to {outputs} outputs"
    );
    Ok(Affine {
        weights: matrix.part(0..outputs, 0..inputs),
        bias: matrix.part(0..outputs, inputs..matrix.cols()).into_vec(),
    })
}

/// Draws random weights and a random bias. Only a TdnnComponent has `time_offsets`. It reads its
/// input once for each, and may do without a bias.
fn random_affine(
    line: &mut ConfigLine,
    time_offsets: Option<&[i32]>,
    random: &mut Random,
) -> Result<Affine> {
    let outputs = line.size("output-dim", 1)?;
    let frames = time_offsets.map_or(1, <[i32]>::len);
    let inputs = checked_dim(&[line.size("input-dim", 1)?, frames])?;
    let mut weights = bounded_zeros(outputs, inputs)?;
    // By default, inputs of variance 1 give outputs of variance 1.
    let default_deviation = (inputs as f32).sqrt().recip();
    let deviation = line.optional("param-stddev")?.unwrap_or(default_deviation);
    weights
        .as_mut_slice()
        .fill_with(|| deviation * random.gaussian());

    let bias_mean = line.optional("bias-mean")?.unwrap_or(0.0);
    let bias_deviation = line.optional("bias-stddev")?.unwrap_or(1.0);
    let lacks_bias = time_offsets.is_some() && line.flag("use-bias")? == Some(false);
    let bias_len = if lacks_bias { 0 } else { outputs };
    let bias = draw(random, bias_len, bias_mean, bias_deviation);
    Ok(Affine { weights, bias })
}
