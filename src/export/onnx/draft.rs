//! An ONNX graph being written. It names values, writes equal ones once, and drops what the output does not need.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::proto::{self, Attribute, Element, ValueInfo};
use crate::matrix::Matrix;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    id: usize,
    /// Whether it belongs to one step of the Scan being written. So does all that is made from it.
    pub is_in_step: bool,
}

/// What tells a value from all others.
#[derive(PartialEq, Eq, Hash)]
enum Origin {
    Op(&'static str, Vec<Value>, Option<(&'static str, i64)>),
    Constant(i32, Vec<usize>, Vec<u8>),
    Weights(*const Matrix),
}

#[derive(Default)]
pub struct Draft {
    /// The component that new values are named after.
    pub scope: Arc<str>,
    names: Vec<String>,
    known: HashMap<Origin, Value>,
    nodes: Vec<proto::Node>,
    step_nodes: Vec<proto::Node>,
    initializers: Vec<proto::Tensor>,
    /// A little less than the file will have.
    pub bytes: usize,
}

impl Draft {
    pub fn input(&mut self, name: &str) -> Value {
        self.names.push(name.to_owned());
        Value {
            id: self.names.len() - 1,
            is_in_step: false,
        }
    }

    pub fn fresh(&mut self, role: &str, is_in_step: bool) -> Value {
        let name = format!("{}/{role}_{}", self.scope, self.names.len());
        Value {
            is_in_step,
            ..self.input(name.trim_start_matches('/'))
        }
    }

    pub fn name(&self, value: Value) -> &str {
        &self.names[value.id]
    }

    pub fn op_count(&self) -> usize {
        self.names.len()
    }

    pub fn push(
        &mut self,
        kind: &str,
        inputs: &[Value],
        outputs: &[Value],
        attribute: Vec<Attribute>,
    ) {
        let [input, output]: [Vec<String>; 2] = [inputs, outputs].map(|values| {
            values
                .iter()
                .map(|&value| self.name(value).to_owned())
                .collect()
        });
        self.bytes += input.iter().chain(&output).map(String::len).sum::<usize>();
        let node = proto::Node {
            name: output[0].clone(),
            input,
            output,
            op_type: kind.into(),
            attribute,
        };
        if outputs[0].is_in_step {
            self.step_nodes.push(node)
        } else {
            self.nodes.push(node)
        }
    }

    fn once(&mut self, origin: Origin, make: impl FnOnce(&mut Self) -> Value) -> Value {
        let value = self
            .known
            .get(&origin)
            .copied()
            .unwrap_or_else(|| make(self));
        *self.known.entry(origin).or_insert(value)
    }

    fn any_op(
        &mut self,
        kind: &'static str,
        inputs: &[Value],
        attribute: Option<(&'static str, i64)>,
    ) -> Value {
        self.once(Origin::Op(kind, inputs.to_vec(), attribute), |draft| {
            let output = draft.fresh(kind, inputs.iter().any(|input| input.is_in_step));
            let attributes = attribute
                .iter()
                .map(|&(name, value)| Attribute::of_int(name, value))
                .collect();
            draft.push(kind, inputs, &[output], attributes);
            output
        })
    }

    pub fn op(&mut self, kind: &'static str, inputs: &[Value]) -> Value {
        self.any_op(kind, inputs, None)
    }

    pub fn op_with(
        &mut self,
        kind: &'static str,
        inputs: &[Value],
        attribute: &'static str,
        value: i64,
    ) -> Value {
        self.any_op(kind, inputs, Some((attribute, value)))
    }

    /// An operator whose second input is a constant list.
    pub fn with_ints(&mut self, kind: &'static str, x: Value, list: &[i64]) -> Value {
        let list = self.ints(list);
        self.op(kind, &[x, list])
    }

    /// An operator whose second input is a constant number.
    pub fn with_float(&mut self, kind: &'static str, x: Value, number: f32) -> Value {
        let number = self.float(number);
        self.op(kind, &[x, number])
    }

    pub fn cast(&mut self, x: Value, element: Element) -> Value {
        self.op_with("Cast", &[x], "to", element as i64)
    }

    pub fn gather(&mut self, x: Value, indexes: Value, axis: i64) -> Value {
        self.op_with("Gather", &[x, indexes], "axis", axis)
    }

    pub fn side_by_side(&mut self, parts: &[Value]) -> Value {
        if let [only] = parts {
            *only
        } else {
            self.op_with("Concat", parts, "axis", 2)
        }
    }

    /// `width` of the `dim` columns of `x`, from `start` on.
    pub fn columns(&mut self, x: Value, dim: usize, start: usize, width: usize) -> Value {
        if width == dim {
            return x;
        }
        let [start, end, axis] =
            [start, start + width, 2].map(|number| self.ints(&[number as i64]));
        self.op("Slice", &[x, start, end, axis])
    }

    fn initializer(
        &mut self,
        role: &str,
        element: Element,
        shape: &[usize],
        raw_data: Vec<u8>,
    ) -> Value {
        let (value, dims) = (
            self.fresh(role, false),
            shape.iter().map(|&size| size as i64).collect(),
        );
        self.bytes += raw_data.len();
        self.initializers.push(proto::Tensor {
            dims,
            data_type: element as i32,
            name: self.name(value).into(),
            raw_data,
        });
        value
    }

    pub fn constant<T: bytemuck::Pod>(
        &mut self,
        element: Element,
        shape: &[usize],
        values: &[T],
    ) -> Value {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.once(
            Origin::Constant(element as i32, shape.to_vec(), bytes.to_vec()),
            |draft| draft.initializer("constant", element, shape, bytes.to_vec()),
        )
    }

    pub fn ints(&mut self, values: &[i64]) -> Value {
        self.constant(Element::Int64, &[values.len()], values)
    }

    pub fn floats(&mut self, values: &[f32]) -> Value {
        self.constant(Element::Float, &[values.len()], values)
    }

    pub fn float(&mut self, value: f32) -> Value {
        self.constant(Element::Float, &[], &[value])
    }

    /// A mask of one row.
    pub fn flag(&mut self, value: bool) -> Value {
        self.constant(Element::Bool, &[1, 1, 1], &[u8::from(value)])
    }

    /// With one column for each output, as MatMul takes them.
    pub fn weights(&mut self, matrix: &Arc<Matrix>) -> Value {
        self.once(Origin::Weights(Arc::as_ptr(matrix)), |draft| {
            let bytes = bytemuck::cast_slice(matrix.transposed().as_slice()).to_vec();
            draft.initializer(
                "weights",
                Element::Float,
                &[matrix.cols(), matrix.rows()],
                bytes,
            )
        })
    }

    /// The body of a Scan, from all that was made in its step.
    pub fn finish_step(&mut self, input: Vec<ValueInfo>, output: Vec<ValueInfo>) -> proto::Graph {
        let (node, _) = needed(std::mem::take(&mut self.step_nodes), &output);
        proto::Graph {
            node,
            name: format!("{}/step", self.scope),
            initializer: Vec::new(),
            input,
            output,
        }
    }

    pub fn finish(mut self, input: Vec<ValueInfo>, output: ValueInfo) -> proto::Graph {
        let output = vec![output];
        let (node, read) = needed(self.nodes, &output);
        self.initializers
            .retain(|tensor| read.contains(&tensor.name));
        proto::Graph {
            node,
            name: "kaldi".into(),
            initializer: self.initializers,
            input,
            output,
        }
    }
}

/// The nodes that lead to `outputs`, and the names that they read.
fn needed(nodes: Vec<proto::Node>, outputs: &[ValueInfo]) -> (Vec<proto::Node>, HashSet<String>) {
    let mut read: HashSet<String> = outputs.iter().map(|output| output.name.clone()).collect();
    let mut kept = Vec::new();
    for node in nodes.into_iter().rev() {
        if node.output.iter().any(|output| read.contains(output)) {
            let bodies = node
                .attribute
                .iter()
                .filter_map(|attribute| attribute.graph.as_ref());
            read.extend(
                bodies
                    .flat_map(|body| &body.node)
                    .chain([&node])
                    .flat_map(|node| node.input.clone()),
            );
            kept.push(node);
        }
    }
    kept.reverse();
    (kept, read)
}
