//! Every parameter of a model under a name, as PyTorch would lay it out.

use std::borrow::Cow;

use crate::matrix::Matrix;
use crate::model::nnet3::{batch_moments_in_use, set_batch_moments};
use crate::model::{Component, ModelFile, Value, nnet1};

/// Single-precision fields that only training reads.
const STATISTICS: &[&str] = &[
    "<ValueSum>",
    "<DerivSum>",
    "<ValueAvg>",
    "<DerivAvg>",
    "<OderivRms>",
    "<AvgInput>",
    "<InputPrecision>",
    "<Sumsq>",
    "<SelfRepairConfig>",
];
const BATCH_MOMENTS: [&str; 2] = ["<StatsMean>", "<StatsVar>"];

pub struct Parameter<'a> {
    pub name: String,
    /// A matrix has one row for each output.
    pub shape: Vec<usize>,
    pub values: Cow<'a, [f32]>,
    pub place: Place,
}

#[derive(Clone)]
pub struct Place {
    /// The index of the component, and those of the components inside it that lead to this one. Empty for the priors.
    pub path: Vec<usize>,
    field: &'static str,
    /// Which one, of a list of vectors or blocks.
    index: usize,
}

pub fn parameters(model: &ModelFile) -> Vec<Parameter<'_>> {
    let mut all = Vec::new();
    for (index, (name, component)) in model.network.components().into_iter().enumerate() {
        collect(component, &name, &[index], &mut all);
    }
    if let priors @ [_, ..] = model.priors() {
        let place = Place {
            path: Vec::new(),
            field: "",
            index: 0,
        };
        all.push(Parameter {
            name: "priors".into(),
            shape: vec![priors.len()],
            values: priors.into(),
            place,
        });
    }
    all
}

fn collect<'a>(
    component: &'a Component,
    prefix: &str,
    path: &[usize],
    all: &mut Vec<Parameter<'a>>,
) {
    let vector = |values: Cow<'a, [f32]>| (vec![values.len()], values);
    let matrix = |matrix: &'a Matrix| {
        (
            vec![matrix.rows(), matrix.cols()],
            Cow::from(matrix.as_slice()),
        )
    };
    for (field, value) in component
        .fields()
        .filter(|(field, _)| !STATISTICS.contains(field))
    {
        let tensors = match value {
            Value::Vector(values) => vec![vector(values.into())],
            Value::Matrix(weights) => vec![matrix(weights)],
            Value::Vectors(vectors) => vectors.iter().map(|values| vector(values.into())).collect(),
            Value::Blocks(file) => file.blocks.iter().map(matrix).collect(),
            Value::DoubleMatrix(counts) if component.kind() == nnet1::Type::KlHmm.into() => {
                vec![(
                    vec![counts.rows(), counts.cols()],
                    counts.convert().into_vec().into(),
                )]
            }
            _ => Vec::from_iter(
                moment_index(field)
                    .map(|at| vector(batch_moments_in_use(component)[at].clone().into())),
            ),
        };
        let (name, is_list) = (
            field_name(field),
            matches!(value, Value::Vectors(_) | Value::Blocks(_)),
        );
        for (index, (shape, values)) in tensors
            .into_iter()
            .enumerate()
            .filter(|(_, tensor)| !tensor.1.is_empty())
        {
            let name = if is_list {
                format!("{prefix}.{name}.{index}")
            } else {
                format!("{prefix}.{name}")
            };
            all.push(Parameter {
                name,
                shape,
                values,
                place: Place {
                    path: path.to_vec(),
                    field,
                    index,
                },
            });
        }
    }
    for (index, inner) in component.nested().enumerate() {
        collect(
            inner,
            &format!("{prefix}.{index}"),
            &[path, &[index]].concat(),
            all,
        );
    }
}

fn moment_index(field: &str) -> Option<usize> {
    BATCH_MOMENTS.iter().position(|&moment| moment == field)
}

/// PyTorch's word where it has one, else Kaldi's.
fn field_name(field: &str) -> String {
    match field {
        "<LinearParams>" | "<FilterParams>" | "<Params>" | "<CuMatrix>" | "<Filters>"
        | "<Scales>" => "weight",
        "linearity" | "filters" | "scale_data" | "weights" => "weight",
        "<BiasParams>" | "<Offsets>" | "shift_data" => "bias",
        "<StatsMean>" => "running_mean",
        "<StatsVar>" => "running_var",
        _ => field.trim_matches(['<', '>', '_']),
    }
    .to_ascii_lowercase()
    .replace(' ', "_")
}

impl Place {
    /// `values` has the size of the parameter that this place came with.
    pub fn set(&self, model: &mut ModelFile, values: &[f32]) {
        let Some((&outermost, inner)) = self.path.split_first() else {
            return model
                .acoustic
                .iter_mut()
                .for_each(|acoustic| acoustic.priors = values.to_vec());
        };
        let component =
            inner
                .iter()
                .fold(model.network.component_mut(outermost), |outer, &index| {
                    outer
                        .networks_mut()
                        .flatten()
                        .nth(index)
                        .expect("the path was found in this model")
                });
        if let Some(at) = moment_index(self.field) {
            let mut moments = batch_moments_in_use(component);
            moments[at] = values.to_vec();
            return set_batch_moments(component, &moments);
        }
        match component.get_mut(self.field) {
            Some(Value::Vectors(vectors)) => vectors[self.index].copy_from_slice(values),
            Some(Value::Blocks(file)) => file.blocks[self.index]
                .as_mut_slice()
                .copy_from_slice(values),
            Some(Value::DoubleMatrix(counts)) => counts
                .as_mut_slice()
                .copy_from_slice(&crate::real::convert(values)),
            other => other
                .and_then(Value::floats_mut)
                .into_iter()
                .for_each(|old| old.copy_from_slice(values)),
        }
    }
}
