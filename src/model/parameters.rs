//! Lists a model's parameters as named tensors, laid out as in PyTorch, and sets them.
//!
//! A name is made of the component's name, the numbers of any components nested in it, the role of
//! the field, and a number if the field is a list:
//!
//! ```text
//! tdnn1.affine.weight   the field <LinearParams> of the nnet3 component tdnn1.affine
//! 3.1.bias              the bias of nested component 1 of component 3
//! priors                the priors of an acoustic model
//! ```

use std::borrow::Cow;

use crate::matrix::Matrix;
use crate::model::nnet3::{batch_moments_in_use, set_batch_moments};
use crate::model::{Component, NetworkFile, Value, nnet1};

/// Fields that hold floats but are no parameters: only training reads them.
const TRAINING_FIELDS: &[&str] = &[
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

/// The fields of a batch norm's means and variances, in the order of [`batch_moments_in_use`]. A
/// component holds them as sums, so they are converted on the way out and on the way in.
const BATCH_MOMENTS: [&str; 2] = ["<StatsMean>", "<StatsVar>"];

pub struct Parameter<'a> {
    pub name: String,
    /// A matrix has one row for each output.
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Cow<'a, [f32]>,
    pub place: Place,
}

/// Where a parameter lies in its model.
#[derive(Clone)]
pub struct Place {
    /// The index of a component of the network, then that of a component nested in it, and so on.
    /// The last one has the parameter. Empty for the priors.
    pub path: Vec<usize>,
    field: &'static str,
    /// The index within the field, if that is a list of vectors or blocks.
    index: usize,
}

/// A parameter that has no name or place yet.
struct Tensor<'a> {
    shape: Vec<usize>,
    values: Cow<'a, [f32]>,
}

impl<'a> Tensor<'a> {
    fn of_vector(values: impl Into<Cow<'a, [f32]>>) -> Self {
        let values = values.into();
        Self {
            shape: vec![values.len()],
            values,
        }
    }

    fn of_matrix(matrix: &'a Matrix) -> Self {
        Self {
            shape: vec![matrix.rows(), matrix.cols()],
            values: matrix.as_slice().into(),
        }
    }
}

/// All parameters that are not empty, in the order of the components. The priors come last.
pub fn parameters(model: &NetworkFile) -> Vec<Parameter<'_>> {
    let mut all = Vec::new();
    for (index, (name, component)) in model.network.components().into_iter().enumerate() {
        collect(component, &name, &[index], &mut all);
    }
    let priors = model.priors();
    if !priors.is_empty() {
        all.push(Parameter {
            name: "priors".into(),
            shape: vec![priors.len()],
            values: priors.into(),
            place: Place {
                path: Vec::new(),
                field: "",
                index: 0,
            },
        });
    }
    all
}

/// Appends to `all` the parameters of `component`, and of those nested in it. Their names begin
/// with `prefix`, and `path` leads to the component.
fn collect<'a>(
    component: &'a Component,
    prefix: &str,
    path: &[usize],
    all: &mut Vec<Parameter<'a>>,
) {
    for (field, value) in component.fields() {
        let role = role(field);
        let is_list = matches!(value, Value::Vectors(_) | Value::Blocks(_));
        for (index, tensor) in tensors(component, field, value).into_iter().enumerate() {
            if tensor.values.is_empty() {
                continue;
            }
            let name = if is_list {
                format!("{prefix}.{role}.{index}")
            } else {
                format!("{prefix}.{role}")
            };
            all.push(Parameter {
                name,
                shape: tensor.shape,
                values: tensor.values,
                place: Place {
                    path: path.to_vec(),
                    field,
                    index,
                },
            });
        }
    }
    for (index, nested) in component.nested().enumerate() {
        let nested_prefix = format!("{prefix}.{index}");
        let nested_path = [path, &[index]].concat();
        collect(nested, &nested_prefix, &nested_path, all);
    }
}

/// The parameters in one field of `component`: none, one, or one for each item of a list.
fn tensors<'a>(component: &Component, field: &str, value: &'a Value) -> Vec<Tensor<'a>> {
    if TRAINING_FIELDS.contains(&field) {
        return Vec::new();
    }
    match value {
        Value::Vector(values) => vec![Tensor::of_vector(values)],
        Value::Matrix(weights) => vec![Tensor::of_matrix(weights)],
        Value::Vectors(vectors) => vectors.iter().map(Tensor::of_vector).collect(),
        Value::Blocks(file) => file.blocks.iter().map(Tensor::of_matrix).collect(),
        // A KL-HMM computes its output from these counts. Other matrices of doubles serve training.
        Value::DoubleMatrix(counts) if component.kind() == nnet1::Type::KlHmm.into() => {
            vec![Tensor {
                shape: vec![counts.rows(), counts.cols()],
                values: counts.convert().into_vec().into(),
            }]
        }
        _ => match batch_moment_index(field) {
            Some(moment) => {
                let moments = batch_moments_in_use(component);
                vec![Tensor::of_vector(moments[moment].clone())]
            }
            None => Vec::new(),
        },
    }
}

fn batch_moment_index(field: &str) -> Option<usize> {
    BATCH_MOMENTS.iter().position(|&moment| moment == field)
}

/// What a field is called in a parameter's name: PyTorch's word if there is one, else Kaldi's.
fn role(field: &str) -> String {
    let word = match field {
        "<LinearParams>" | "<FilterParams>" | "<Params>" | "<CuMatrix>" | "<Filters>"
        | "<Scales>" => "weight",
        "linearity" | "filters" | "scale_data" | "weights" => "weight",
        "<BiasParams>" | "<Offsets>" | "shift_data" => "bias",
        "<StatsMean>" => "running_mean",
        "<StatsVar>" => "running_var",
        _ => field.trim_matches(['<', '>', '_']),
    };
    word.to_ascii_lowercase().replace(' ', "_")
}

impl Place {
    /// Replaces the parameter's values.
    ///
    /// # Panics
    /// If this place was not found in `model`, or `values` has another size than the parameter.
    pub fn set(&self, model: &mut NetworkFile, values: &[f32]) {
        let Some((&outermost, nested_path)) = self.path.split_first() else {
            if let Some(acoustic) = &mut model.acoustic {
                acoustic.priors = values.to_vec();
            }
            return;
        };
        let mut component = model.network.component_mut(outermost);
        for &index in nested_path {
            let nested = component.networks_mut().flatten().nth(index);
            component = nested.expect("the path was found in this model");
        }
        self.set_field(component, values);
    }

    fn set_field(&self, component: &mut Component, values: &[f32]) {
        if let Some(moment) = batch_moment_index(self.field) {
            let mut moments = batch_moments_in_use(component);
            moments[moment] = values.to_vec();
            set_batch_moments(component, &moments);
            return;
        }
        let field = component
            .get_mut(self.field)
            .expect("the field was found in this component");
        match field {
            Value::Vectors(vectors) => vectors[self.index].copy_from_slice(values),
            Value::Blocks(file) => {
                let block = &mut file.blocks[self.index];
                block.as_mut_slice().copy_from_slice(values);
            }
            Value::DoubleMatrix(counts) => {
                let doubles = crate::real::convert(values);
                counts.as_mut_slice().copy_from_slice(&doubles);
            }
            vector_or_matrix => {
                let floats = vector_or_matrix.floats_mut().expect("it held floats");
                floats.copy_from_slice(values);
            }
        }
    }
}
