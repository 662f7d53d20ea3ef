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
//!
//! Lowering takes a component's parameters through [`Component::weights`]. In a model that has been
//! [traced](trace), they carry these names into the graph, so that a training framework can follow
//! gradients back to them.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{Result, ensure, excerpt};
use crate::graph::Weights;
use crate::matrix::Matrix;
use crate::model::nnet3::{batch_moments_in_use, set_batch_moments};
use crate::model::{Component, ComponentType, NetworkFile, Value, nnet1, nnet2, nnet3};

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

// The fields of a batch-norm's means and variances. A component holds them as sums, so they are
// converted on the way out and on the way in.
const BATCH_MEANS: &str = "<StatsMean>";
const BATCH_VARIANCES: &str = "<StatsVar>";

/// The name of an acoustic model's priors.
const PRIORS: &str = "priors";

pub struct Parameter<'a> {
    pub name: String,
    /// A matrix has one row for each output.
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Cow<'a, [f32]>,
    pub place: Place,
    /// False for fixed layers and for statistics, which Kaldi does not train by their gradients.
    pub is_learnt: bool,
}

impl Parameter<'_> {
    /// Fails unless a tensor of this shape could take its place.
    pub fn check_shape(&self, shape: &[usize]) -> Result<()> {
        ensure!(
            shape == self.shape,
            "{} has the shape {shape:?}, but the model's has {:?}",
            excerpt(self.name.as_bytes()),
            self.shape
        );
        Ok(())
    }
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

    fn to_weights(&self) -> Weights {
        let values = self.values.to_vec();
        let [rows, cols] = self.shape[..] else {
            return values.into();
        };
        let matrix = Matrix::new(rows, cols, values).expect("a tensor's values fill its shape");
        Arc::new(matrix).into()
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
            name: PRIORS.into(),
            shape: vec![priors.len()],
            values: priors.into(),
            is_learnt: false,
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
        for (index, tensor) in tensors(component, field, value).into_iter().enumerate() {
            if tensor.values.is_empty() {
                continue;
            }
            all.push(Parameter {
                name: parameter_name(prefix, field, value, index),
                is_learnt: is_learnt(component),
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
        let nested_path = [path, &[index]].concat();
        collect(nested, &nested_prefix(prefix, index), &nested_path, all);
    }
}

fn nested_prefix(prefix: &str, index: usize) -> String {
    format!("{prefix}.{index}")
}

/// The name of the parameter in a field, or of the one at `index` if the field is a list.
fn parameter_name(prefix: &str, field: &str, value: &Value, index: usize) -> String {
    let role = role(field);
    match value {
        Value::Vectors(_) | Value::Blocks(_) => format!("{prefix}.{role}.{index}"),
        _ => format!("{prefix}.{role}"),
    }
}

fn is_learnt(component: &Component) -> bool {
    match component.kind() {
        ComponentType::Nnet1(kind) => kind != nnet1::Type::KlHmm,
        ComponentType::Nnet2(_) => nnet2::is_updatable(component),
        ComponentType::Nnet3(_) => nnet3::is_updatable(component),
    }
}

/// Makes a model *traced*: the graph that it is lowered to will know each weight as a formula of
/// the parameters. Such a graph is slower, and only for export.
pub fn trace(model: &mut NetworkFile) {
    let components = model.network.components().into_iter();
    let names: Vec<String> = components.map(|(name, _)| name).collect();
    for (index, name) in names.iter().enumerate() {
        trace_component(model.network.component_mut(index), name);
    }
    if let Some(acoustic) = &mut model.acoustic {
        acoustic.is_traced = true;
    }
}

fn trace_component(component: &mut Component, prefix: &str) {
    component.traced_as = Some(prefix.into());
    for (index, nested) in component.networks_mut().flatten().enumerate() {
        trace_component(nested, &nested_prefix(prefix, index));
    }
}

impl Component {
    pub fn is_traced(&self) -> bool {
        self.traced_as.is_some()
    }

    /// The parameter in a field, for lowering.
    ///
    /// # Panics
    /// If the layout has no such parameter.
    pub fn weights(&self, field: &str) -> Weights {
        self.list_of_weights(field).swap_remove(0)
    }

    /// The same for a field that is a list of vectors or blocks.
    pub fn list_of_weights(&self, field: &str) -> Vec<Weights> {
        let value = self.get(field).expect("the layout has this field");
        let list = match value {
            // Shared, and not copied.
            Value::Matrix(matrix) => vec![Weights::from(matrix)],
            _ => Vec::from_iter(tensors(self, field, value).iter().map(Tensor::to_weights)),
        };
        let Some(prefix) = &self.traced_as else {
            return list;
        };
        let traced = |(index, weights): (usize, Weights)| {
            if weights.is_empty() {
                return weights;
            }
            weights.traced(parameter_name(prefix, field, value, index))
        };
        list.into_iter().enumerate().map(traced).collect()
    }
}

impl<N> NetworkFile<N> {
    /// The priors, for lowering. Empty if there are none.
    pub fn prior_weights(&self) -> Weights {
        let priors = Weights::from(self.priors().to_vec());
        match &self.acoustic {
            Some(acoustic) if acoustic.is_traced => priors.traced(PRIORS.into()),
            _ => priors,
        }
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
        _ if field == BATCH_MEANS => vec![Tensor::of_vector(batch_moments_in_use(component).means)],
        _ if field == BATCH_VARIANCES => {
            vec![Tensor::of_vector(batch_moments_in_use(component).variances)]
        }
        _ => Vec::new(),
    }
}

/// What a field is called in a parameter's name: PyTorch's word if there is one, else Kaldi's.
fn role(field: &str) -> String {
    let word = match field {
        "<LinearParams>" | "<FilterParams>" | "<Params>" | "<CuMatrix>" | "<Filters>"
        | "<Scales>" => "weight",
        "linearity" | "filters" | "scale_data" | "weights" => "weight",
        "<BiasParams>" | "<Offsets>" | "shift_data" => "bias",
        BATCH_MEANS => "running_mean",
        BATCH_VARIANCES => "running_var",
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
        if matches!(self.field, BATCH_MEANS | BATCH_VARIANCES) {
            let mut moments = batch_moments_in_use(component);
            if self.field == BATCH_MEANS {
                moments.means = values.to_vec();
            } else {
                moments.variances = values.to_vec();
            }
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
