//! Weights on their way in and out, and the programs that `jebena.torch` runs.

use std::collections::{HashMap, HashSet};

use jebena::Weight;
use jebena::binding::{self, NewWeight, Operator, Program, TracedModel};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::arrays::to_vector;
use crate::call::{call, context};

/// A weight's name, its shape, and its values as one list.
#[derive(FromPyObject, IntoPyObject)]
pub struct WeightArrays<'py>(String, Vec<usize>, Bound<'py, PyArray1<f32>>);

impl<'py> WeightArrays<'py> {
    pub fn new(py: Python<'py>, weight: NewWeight) -> Self {
        Self(weight.name, weight.shape, weight.values.into_pyarray(py))
    }
}

pub fn from_weights<'py>(py: Python<'py>, weights: Vec<Weight>) -> Vec<WeightArrays<'py>> {
    let to_arrays = |weight: Weight| {
        let values = weight.values.into_owned().into_pyarray(py);
        WeightArrays(weight.name, weight.shape, values)
    };
    weights.into_iter().map(to_arrays).collect()
}

pub fn to_weights(arrays: &[WeightArrays]) -> PyResult<Vec<NewWeight>> {
    let to_weight = |WeightArrays(name, shape, values): &WeightArrays| {
        Ok(NewWeight {
            name: name.clone(),
            shape: shape.clone(),
            values: to_vector(&values.try_readonly()?)?,
        })
    };
    arrays.iter().map(to_weight).collect()
}

/// The tensors of a safetensors file.
#[pyfunction]
pub fn read_weights<'py>(
    py: Python<'py>,
    name: &str,
    allow_pipes: bool,
) -> PyResult<Vec<WeightArrays<'py>>> {
    let weights = call(py, || binding::read_weights(&context(allow_pipes), name))?;
    Ok(from_weights(py, weights))
}

// These go to the Python half as dictionaries.

#[derive(IntoPyObject)]
pub struct TracedFields {
    equal_lengths: ProgramFields,
    own_lengths: ProgramFields,
    learnt: HashSet<String>,
}

#[derive(IntoPyObject)]
struct ProgramFields {
    inputs: Vec<String>,
    parameters: HashMap<String, String>,
    constants: Vec<ConstantFields>,
    operators: Vec<OperatorFields>,
    outputs: Vec<String>,
}

#[derive(IntoPyObject)]
struct ConstantFields {
    name: String,
    element: i32,
    shape: Vec<i64>,
    bytes: Vec<u8>,
}

#[derive(IntoPyObject)]
struct OperatorFields {
    op_type: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
    attributes: HashMap<String, Vec<i64>>,
    body: Option<ProgramFields>,
}

impl From<TracedModel> for TracedFields {
    fn from(traced: TracedModel) -> Self {
        Self {
            equal_lengths: traced.equal_lengths.into(),
            own_lengths: traced.own_lengths.into(),
            learnt: traced.learnt,
        }
    }
}

impl From<Program> for ProgramFields {
    fn from(program: Program) -> Self {
        let constants = program
            .constants
            .into_iter()
            .map(|constant| ConstantFields {
                name: constant.name,
                element: constant.element,
                shape: constant.shape,
                bytes: constant.bytes,
            });
        Self {
            inputs: program.inputs,
            parameters: program.parameters,
            constants: constants.collect(),
            operators: program.operators.into_iter().map(Into::into).collect(),
            outputs: program.outputs,
        }
    }
}

impl From<Operator> for OperatorFields {
    fn from(operator: Operator) -> Self {
        Self {
            op_type: operator.op_type,
            inputs: operator.inputs,
            outputs: operator.outputs,
            attributes: operator.attributes,
            body: operator.body.map(Into::into),
        }
    }
}
