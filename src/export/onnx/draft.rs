//! An ONNX graph that is being written.
//!
//! An ONNX graph is a list of operators, which refer to tensors by name. The draft hands out a
//! [`Value`] for each tensor, and does three chores for its callers. It makes up the names. It
//! returns the existing value when the same constant, or the same operator on the same inputs, is
//! asked for again. And at the end it drops whatever the output does not depend on. So a caller
//! asks for what it needs where it needs it, and keeps no cache of its own.
//!
//! ```text
//! call, in the scope tdnn1     what is added
//! x = named_value("features")  nothing but the name
//! op("Relu", [x])              tdnn1/Relu_1 = Relu(features)
//! op("Tanh", [x])              tdnn1/Tanh_2 = Tanh(features)
//! op("Relu", [x])              nothing: it returns tdnn1/Relu_1
//! finish(.., tdnn1/Relu_1)     nothing, and tdnn1/Tanh_2 is dropped
//! ```
//!
//! The draft also sorts operators between the main graph and the body of a `Scan` (see
//! [`cycle`](super::cycle)). An operator goes into the body if any of its inputs is there.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::COLUMN_AXIS;
use super::proto::{self, Attribute, Element, ValueInfo};
use crate::matrix::Matrix;

/// A tensor of the ONNX graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    /// Its index in the draft's list of names.
    id: usize,
    /// Whether it belongs to the body of a `Scan`, and so differs from step to step.
    is_in_body: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct IntAttribute {
    name: &'static str,
    value: i64,
}

/// How a value is made. Two values with the same definition are equal, so one is enough.
#[derive(PartialEq, Eq, Hash)]
enum Definition {
    Operator {
        op_type: &'static str,
        inputs: Vec<Value>,
        attribute: Option<IntAttribute>,
    },
    Constant {
        element: Element,
        shape: Vec<usize>,
        bytes: Vec<u8>,
    },
    /// Weights are large, so they are told apart by their address. The graph that is being
    /// exported keeps them alive, so no address is reused.
    Weights(*const Matrix),
}

#[derive(Default)]
pub struct Draft {
    /// The name of the component that is being written. New names begin with it.
    pub scope: Arc<str>,
    /// The name of each value.
    names: Vec<String>,
    known: HashMap<Definition, Value>,
    /// The operators of the main graph.
    operators: Vec<proto::Node>,
    /// The operators of the body that is being written.
    body_operators: Vec<proto::Node>,
    /// The constants and weights, which ONNX calls initializers.
    initializers: Vec<proto::Tensor>,
    bytes: usize,
}

/// Values and their names.
impl Draft {
    /// A new value with exactly this name, for an input or output of the file.
    pub fn named_value(&mut self, name: &str) -> Value {
        let id = self.names.len();
        self.names.push(name.to_owned());
        Value {
            id,
            is_in_body: false,
        }
    }

    /// A new value of the main graph, named `scope/role_number`.
    pub fn outer_value(&mut self, role: &str) -> Value {
        let name = format!("{}/{role}_{}", self.scope, self.names.len());
        self.named_value(name.trim_start_matches('/'))
    }

    /// A new value of the body of a `Scan`, named in the same way.
    pub fn body_value(&mut self, role: &str) -> Value {
        Value {
            is_in_body: true,
            ..self.outer_value(role)
        }
    }

    pub fn name(&self, value: Value) -> &str {
        &self.names[value.id]
    }

    fn names_of(&self, values: &[Value]) -> Vec<String> {
        values
            .iter()
            .map(|&value| self.name(value).to_owned())
            .collect()
    }

    /// The number of values so far, which is at least the number of operators.
    pub fn value_count(&self) -> usize {
        self.names.len()
    }

    /// The size of the names and constants so far. The file adds a little framing to that.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The value with this definition. `add` is called only if there is none yet.
    fn find_or_add(
        &mut self,
        definition: Definition,
        add: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if let Some(&value) = self.known.get(&definition) {
            return value;
        }
        let value = add(self);
        self.known.insert(definition, value);
        value
    }
}

/// Operators. `op_type` is ONNX's name for one, such as `MatMul`.
impl Draft {
    /// Appends an operator whose outputs the caller has made, without looking for an equal one.
    pub fn push(
        &mut self,
        op_type: &str,
        inputs: &[Value],
        outputs: &[Value],
        attributes: Vec<Attribute>,
    ) {
        let operator = proto::Node {
            name: self.name(outputs[0]).to_owned(),
            input: self.names_of(inputs),
            output: self.names_of(outputs),
            op_type: op_type.into(),
            attribute: attributes,
        };
        for name in operator.input.iter().chain(&operator.output) {
            self.bytes += name.len();
        }
        if outputs[0].is_in_body {
            self.body_operators.push(operator);
        } else {
            self.operators.push(operator);
        }
    }

    /// Defines the new value `to` as a copy of `from`.
    pub fn copy(&mut self, from: Value, to: Value) {
        self.push("Identity", &[from], &[to], Vec::new());
    }

    fn find_or_add_operator(
        &mut self,
        op_type: &'static str,
        inputs: &[Value],
        attribute: Option<IntAttribute>,
    ) -> Value {
        let definition = Definition::Operator {
            op_type,
            inputs: inputs.to_vec(),
            attribute,
        };
        self.find_or_add(definition, |draft| {
            let output = if inputs.iter().any(|input| input.is_in_body) {
                draft.body_value(op_type)
            } else {
                draft.outer_value(op_type)
            };
            let attributes = match attribute {
                Some(IntAttribute { name, value }) => vec![Attribute::of_int(name, value)],
                None => Vec::new(),
            };
            draft.push(op_type, inputs, &[output], attributes);
            output
        })
    }

    /// The output of an operator that has no attribute.
    pub fn op(&mut self, op_type: &'static str, inputs: &[Value]) -> Value {
        self.find_or_add_operator(op_type, inputs, None)
    }

    /// The output of an operator that has one integer attribute.
    pub fn op_with_attribute(
        &mut self,
        op_type: &'static str,
        inputs: &[Value],
        name: &'static str,
        value: i64,
    ) -> Value {
        self.find_or_add_operator(op_type, inputs, Some(IntAttribute { name, value }))
    }

    /// The output of an operator whose second input is a constant list of integers.
    pub fn op_with_ints(&mut self, op_type: &'static str, input: Value, list: &[i64]) -> Value {
        let list = self.ints(list);
        self.op(op_type, &[input, list])
    }

    /// The output of an operator whose second input is a constant float.
    pub fn op_with_float(&mut self, op_type: &'static str, input: Value, number: f32) -> Value {
        let number = self.float(number);
        self.op(op_type, &[input, number])
    }

    pub fn cast(&mut self, input: Value, element: Element) -> Value {
        self.op_with_attribute("Cast", &[input], "to", element as i64)
    }

    /// Picks the entries `indexes` along `axis`.
    pub fn gather(&mut self, input: Value, indexes: Value, axis: i64) -> Value {
        self.op_with_attribute("Gather", &[input, indexes], "axis", axis)
    }

    /// Picks rows of `[batch, times, dim]` by `indexes`, which has a list for each utterance.
    pub fn gather_for_each(&mut self, input: Value, indexes: Value) -> Value {
        let indexes = self.op_with_ints("Unsqueeze", indexes, &[COLUMN_AXIS]);
        self.op_with_attribute("GatherND", &[input, indexes], "batch_dims", 1)
    }

    pub fn concat(&mut self, parts: &[Value], axis: i64) -> Value {
        self.op_with_attribute("Concat", parts, "axis", axis)
    }

    /// Joins the columns of tensors of rows.
    pub fn side_by_side(&mut self, parts: &[Value]) -> Value {
        match parts {
            [only] => *only,
            _ => self.concat(parts, COLUMN_AXIS),
        }
    }

    /// The columns `range` of a tensor of rows that has `dim` columns.
    pub fn columns(&mut self, input: Value, dim: usize, range: Range<usize>) -> Value {
        if range.len() == dim {
            return input;
        }
        let start = self.ints(&[range.start as i64]);
        let end = self.ints(&[range.end as i64]);
        let axis = self.ints(&[COLUMN_AXIS]);
        self.op("Slice", &[input, start, end, axis])
    }
}

/// Constants.
impl Draft {
    fn add_initializer(
        &mut self,
        role: &str,
        element: Element,
        shape: &[usize],
        raw_data: Vec<u8>,
    ) -> Value {
        let value = self.outer_value(role);
        self.bytes += raw_data.len();
        self.initializers.push(proto::Tensor {
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: element as i32,
            name: self.name(value).into(),
            raw_data,
        });
        value
    }

    /// A constant tensor. `T` is the Rust type of `element`.
    pub fn constant<T: bytemuck::Pod>(
        &mut self,
        element: Element,
        shape: &[usize],
        values: &[T],
    ) -> Value {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let definition = Definition::Constant {
            element,
            shape: shape.to_vec(),
            bytes: bytes.to_vec(),
        };
        self.find_or_add(definition, |draft| {
            draft.add_initializer("constant", element, shape, bytes.to_vec())
        })
    }

    /// A scalar, which has no axis.
    pub fn int(&mut self, value: i64) -> Value {
        self.constant(Element::Int64, &[], &[value])
    }

    /// A list, which has one axis.
    pub fn ints(&mut self, values: &[i64]) -> Value {
        self.constant(Element::Int64, &[values.len()], values)
    }

    /// A scalar, which has no axis.
    pub fn float(&mut self, value: f32) -> Value {
        self.constant(Element::Float, &[], &[value])
    }

    /// A list, which has one axis.
    pub fn floats(&mut self, values: &[f32]) -> Value {
        self.constant(Element::Float, &[values.len()], values)
    }

    /// Makes `value` what [`Self::transposed_weights`] gives for `matrix`, in place of a constant.
    pub fn substitute_transposed_weights(&mut self, matrix: &Arc<Matrix>, value: Value) {
        let definition = Definition::Weights(Arc::as_ptr(matrix));
        self.known.insert(definition, value);
    }

    /// The transpose of `matrix`. We keep a row for each output, and `MatMul` wants a column.
    pub fn transposed_weights(&mut self, matrix: &Arc<Matrix>) -> Value {
        self.find_or_add(Definition::Weights(Arc::as_ptr(matrix)), |draft| {
            let shape = [matrix.cols(), matrix.rows()];
            let bytes = bytemuck::cast_slice(matrix.transposed().as_slice()).to_vec();
            draft.add_initializer("weights", Element::Float, &shape, bytes)
        })
    }
}

/// Turning the lists of operators into graphs.
impl Draft {
    /// Takes the operators of the body that has been written, so that another can begin. A body has
    /// no constants of its own: ONNX lets it read the values of the main graph.
    pub fn finish_body(&mut self, inputs: Vec<ValueInfo>, outputs: Vec<ValueInfo>) -> proto::Graph {
        let mut operators = std::mem::take(&mut self.body_operators);
        retain_needed(&mut operators, &outputs);
        proto::Graph {
            node: operators,
            name: format!("{}/step", self.scope),
            initializer: Vec::new(),
            input: inputs,
            output: outputs,
        }
    }

    /// The main graph, with only the operators and constants that `outputs` depend on.
    pub fn finish(mut self, inputs: Vec<ValueInfo>, outputs: Vec<ValueInfo>) -> proto::Graph {
        let needed = retain_needed(&mut self.operators, &outputs);
        self.initializers
            .retain(|tensor| needed.contains(&tensor.name));
        proto::Graph {
            node: self.operators,
            name: "kaldi".into(),
            initializer: self.initializers,
            input: inputs,
            output: outputs,
        }
    }
}

/// Drops the operators that `outputs` do not depend on. Returns the names of all that they do.
fn retain_needed(operators: &mut Vec<proto::Node>, outputs: &[ValueInfo]) -> HashSet<String> {
    let mut needed: HashSet<String> = outputs.iter().map(|output| output.name.clone()).collect();
    // An operator comes after all that it reads, so one pass from the end finds everything.
    let mut kept = Vec::new();
    while let Some(operator) = operators.pop() {
        if !operator.output.iter().any(|name| needed.contains(name)) {
            continue;
        }
        needed.extend(operator.input.iter().cloned());
        for attribute in &operator.attribute {
            if let Some(body) = &attribute.graph {
                needed.extend(body.node.iter().flat_map(|inner| inner.input.clone()));
            }
        }
        kept.push(operator);
    }
    kept.reverse();
    *operators = kept;
    needed
}
