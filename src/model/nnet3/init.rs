//! Makes a component from a config's `component` line.
//!
//! A setting's key is its token in lower case with hyphens, so only parameters and defaults need spelling out.

use super::Type;
use super::config::ConfigLine;
use super::node::size;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::io;
use crate::matrix::Matrix;
use crate::model::layers::{expanded, product, quotient};
use crate::model::layout::{Kind, Presence};
use crate::model::{Component, ComponentType, Value};
use crate::random::Random;

type Fields = Vec<(&'static str, Value)>;

/// Kaldi's defaults for settings that a file always holds.
fn default(spec: Type, field: &str, kind: Kind) -> Option<Value> {
    let number = match (field, kind) {
        ("<UseNaturalGradient>" | "<IsUpdatable>" | "<IncludeVarinance>", _) => 1.0,
        ("<Alpha>" | "<AlphaInOut>" | "<UpdatePeriod>", _) => 4.0,
        ("<NumSamplesHistory>", _) => 2000.0,
        ("<Epsilon>", _) => 0.001,
        ("<VarianceFloor>", _) => 1e-10,
        (
            "<TargetRms>" | "<Scale>" | "<InputPeriod>" | "<OutputPeriod>" | "<RecurrenceInterval>",
            _,
        ) => 1.0,
        ("<DropoutProportion>", _) if spec != Type::Dropout => 0.5,
        ("<ClippingThreshold>", _) if spec == Type::BackpropTruncation => 30.0,
        ("<ZeroingThreshold>", _) => 15.0,
        ("<ZeroingInterval>", _) => 20.0,
        (
            "<OrthonormalConstraint>"
            | "<TimePeriod>"
            | "<LeftContext>"
            | "<RightContext>"
            | "<NumLogCountFeatures>",
            _,
        ) => 0.0,
        (_, Kind::Bool | Kind::Double | Kind::DoubleVector) => 0.0,
        _ => return None,
    };
    Some(kind.value(number))
}

pub fn with_defaults(
    spec: Type,
    fields: impl IntoIterator<Item = (&'static str, Value)>,
) -> Result<Component> {
    let mut fields: Fields = fields.into_iter().collect();
    for (name, kind, presence) in ComponentType::from(spec).fields() {
        if matches!(presence, Presence::Required) && fields.iter().all(|field| field.0 != name) {
            fields.push((
                name,
                default(spec, name, kind)
                    .ok_or_else(|| error!("{} needs {}=...", spec.name(), key_of(name)))?,
            ));
        }
    }
    Ok(Component::new(spec, fields))
}

fn key_of(field: &str) -> String {
    let special = [
        ("<IncludeVarinance>", "include-variance"),
        ("<RankInOut>", "rank-in"),
        ("<AlphaInOut>", "alpha-in"),
        ("<L2Regularize>", "l2-regularize"),
    ];
    if let Some((_, key)) = special.iter().find(|pair| pair.0 == field) {
        return (*key).to_owned();
    }
    let letters = field.trim_matches(['<', '>']).char_indices();
    letters
        .flat_map(|(at, c)| {
            (at > 0 && c.is_uppercase())
                .then_some('-')
                .into_iter()
                .chain(c.to_lowercase())
        })
        .collect::<String>()
        .replace("spec-augment", "specaugment")
}

/// Random parameters are seeded by `name`.
pub fn component(name: &str, mut line: ConfigLine) -> Result<Component> {
    let kind: String = line.required("type")?;
    let spec = Type::from_name(&kind)
        .ok_or_else(|| error!("{} is not a type of component", excerpt(kind.as_bytes())))?;
    let mut fields = parameters(
        spec,
        &mut line,
        &mut Random::new(Random::seed_of(name.as_bytes())),
    )?;
    for (field, kind, _) in ComponentType::from(spec).fields() {
        let value = match kind {
            Kind::Int => line.optional::<i32>(&key_of(field))?.map(Value::from),
            Kind::Float => line.optional::<f32>(&key_of(field))?.map(Value::from),
            Kind::Bool | Kind::Flag => line.flag(&key_of(field))?.map(Value::from),
            Kind::Ints | Kind::IntsOrReals => integers(&mut line, &key_of(field))?.map(Value::from),
            _ => None,
        };
        fields.extend(value.map(|value| (field, value)));
    }
    line.finish()?;
    with_defaults(spec, fields)
}

fn integers(line: &mut ConfigLine, key: &str) -> Result<Option<Vec<i32>>> {
    let parse = |text: String| {
        text.split([',', ':'])
            .map(|part| part.trim().parse())
            .collect::<Result<_, _>>()
    };
    line.optional(key)?
        .map(parse)
        .transpose()
        .map_err(|_| error!("{key} must be a list of integers"))
}

fn parameters(spec: Type, line: &mut ConfigLine, random: &mut Random) -> Result<Fields> {
    let mut vector = |field, file_key: &str, default: f32| {
        let values = match line.optional::<String>(file_key)? {
            Some(file) => {
                line.optional::<usize>("dim")?;
                io::read(&file)?
            }
            None => {
                let (dim, mean) = (
                    size(line, "dim", 1)?,
                    line.optional("param-mean")?
                        .or(line.optional("scale")?)
                        .unwrap_or(default),
                );
                random
                    .gaussians(dim, line.optional("param-stddev")?.unwrap_or(0.0))
                    .iter()
                    .map(|noise| mean + noise)
                    .collect::<Vec<f32>>()
            }
        };
        Ok(vec![(field, values.into())])
    };
    match spec {
        Type::FixedScale => vector("<Scales>", "scales", 1.0),
        Type::FixedBias => vector("<Bias>", "bias", 0.0),
        Type::PerElementScale => vector("<Params>", "vector", 1.0),
        Type::PerElementOffset => vector("<Offsets>", "vector", 0.0),
        Type::Normalize => Ok(line
            .optional::<i32>("dim")?
            .map(|dim| ("<InputDim>", dim.into()))
            .into_iter()
            .collect()),
        Type::BatchNorm | Type::GeneralDropout => {
            let dim = size(line, "dim", 1)?;
            let block = line.optional("block-dim")?.unwrap_or(dim);
            quotient(dim, block)?;
            let statistics = ["<StatsMean>", "<StatsVar>"]
                .map(|name| (name, Value::DoubleVector(vec![0.0; block])))
                .into_iter()
                .filter(|_| spec == Type::BatchNorm);
            Ok([("<Dim>", dim.into()), ("<BlockDim>", block.into())]
                .into_iter()
                .chain(statistics)
                .collect())
        }
        Type::Affine
        | Type::NaturalGradientAffine
        | Type::FixedAffine
        | Type::Linear
        | Type::Tdnn => weights(spec, line, random),
        _ if ComponentType::from(spec)
            .fields()
            .iter()
            .any(|field| matches!(field.1, Kind::Vector | Kind::Matrix | Kind::DoubleMatrix))
            || spec == Type::Composite =>
        {
            bail!(
                "a {} cannot be made from a config, which is a step of training; Kaldi's nnet3-init does that",
                spec.name()
            )
        }
        _ => Ok(Vec::new()),
    }
}

fn weights(spec: Type, line: &mut ConfigLine, random: &mut Random) -> Result<Fields> {
    let (mut fields, is_linear) = (Fields::new(), spec == Type::Linear);
    let offsets = if spec == Type::Tdnn {
        integers(line, "time-offsets")?
    } else {
        None
    };
    let (weights, bias) = if let Some(file) = line.optional::<String>("matrix")? {
        // An affine component's bias is the last column.
        let (whole, given): (Matrix, [Option<usize>; 2]) = (
            io::read(&file)?,
            [line.optional("output-dim")?, line.optional("input-dim")?],
        );
        let (rows, cols) = (
            whole.rows(),
            whole.cols().saturating_sub(usize::from(!is_linear)),
        );
        ensure!(
            [given[0].unwrap_or(rows), given[1].unwrap_or(cols)] == [rows, cols],
            "dimension mismatch: {file} maps {cols} inputs to {rows} outputs"
        );
        (
            whole.part(0..rows, 0..cols),
            whole.part(0..rows, cols..whole.cols()).into_vec(),
        )
    } else {
        let (rows, cols) = (
            size(line, "output-dim", 1)?,
            product(&[
                size(line, "input-dim", 1)?,
                offsets.as_ref().map_or(1, Vec::len),
            ])?,
        );
        let (mut weights, deviation) = (
            expanded(rows, cols)?,
            line.optional("param-stddev")?
                .unwrap_or((cols as f32).sqrt().recip()),
        );
        weights
            .as_mut_slice()
            .fill_with(|| deviation * random.gaussian());
        let (mean, deviation): (f32, f32) = (
            line.optional("bias-mean")?.unwrap_or(0.0),
            line.optional("bias-stddev")?.unwrap_or(1.0),
        );
        let len = if offsets.is_some() && line.flag("use-bias")? == Some(false) {
            0
        } else {
            rows
        };
        (
            weights,
            random
                .gaussians(len, deviation)
                .iter()
                .map(|noise| mean + noise)
                .collect(),
        )
    };
    let ranks = [
        weights.cols().div_ceil(2).min(20),
        weights.rows().div_ceil(2).min(80),
    ]
    .map(Value::from);
    match spec {
        Type::NaturalGradientAffine => {
            fields.extend(["<RankIn>", "<RankOut>"].into_iter().zip(ranks))
        }
        Type::Linear | Type::Tdnn => {
            fields.extend(["<RankInOut>", "rank-out"].into_iter().zip(ranks))
        }
        _ => {}
    }
    fields.extend(offsets.map(|offsets| ("<TimeOffsets>", offsets.into())));
    fields.extend(if is_linear {
        vec![("<Params>", weights.into())]
    } else {
        vec![
            ("<LinearParams>", weights.into()),
            ("<BiasParams>", bias.into()),
        ]
    });
    Ok(fields)
}
