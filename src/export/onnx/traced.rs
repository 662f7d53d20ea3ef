//! The ONNX graph of a traced model, whose parameters are inputs. `jebena.torch` runs it with
//! PyTorch's operators, and so has gradients without knowing any component.
//!
//! A file holds each matrix of weights as a constant. Here its [`Formula`] is written first, and the
//! result takes the constant's place. All else is as in a file. A formula's value is a list: the
//! numbers of its matrix, row after row.

use std::collections::{HashMap, HashSet};

use super::draft::{Draft, Value};
use super::interface::{Interface, signal_name};
use super::{Exporter, OnnxOptions, proto};
use crate::error::Result;
use crate::graph::{Demand, Formula, Function, Op, Weights};
use crate::ops::{Stage, Unary};
use crate::pipeline::LoweredModel;

/// An ONNX graph as plain data, for a runtime that has no reader of ONNX files.
pub struct Program {
    /// The names of the values that the caller gives, apart from the parameters.
    pub inputs: Vec<String>,
    /// The name of the model's parameter that each further input stands for.
    pub parameters: HashMap<String, String>,
    /// ONNX calls them initializers.
    pub constants: Vec<Constant>,
    /// Each comes after all that it reads.
    pub operators: Vec<Operator>,
    /// The names of the results.
    pub outputs: Vec<String>,
}

/// A constant tensor of a [`Program`].
pub struct Constant {
    /// The name by which operators read it.
    pub name: String,
    /// ONNX's code for the type of its elements.
    pub element: i32,
    /// The size along each axis.
    pub shape: Vec<i64>,
    /// The elements in row-major order, little-endian.
    pub bytes: Vec<u8>,
}

/// One step of a [`Program`].
pub struct Operator {
    /// ONNX's name for it, such as `MatMul`.
    pub op_type: String,
    /// The names of the values that it reads.
    pub inputs: Vec<String>,
    /// The names of the values that it makes.
    pub outputs: Vec<String>,
    /// Its settings by name. A single integer is a list of one.
    pub attributes: HashMap<String, Vec<i64>>,
    /// The body of a `Scan`, which may also read the values of the program around it.
    pub body: Option<Program>,
}

/// The program of a traced model. `takes_lengths` is the option `lengths` of a file.
pub fn to_program(lowered: &LoweredModel, takes_lengths: bool) -> Result<Program> {
    // The other passes would make new matrices, which have no formula.
    let graph = lowered.graph.clone().simplify()?;
    let demand = Demand::new(&graph, lowered.cutter.framing())?;
    let interface = Interface::default();
    let mut exporter = Exporter::new(
        &graph,
        &lowered.cutter,
        demand,
        interface,
        signal_name(None),
    );
    let options = OnnxOptions {
        lengths: takes_lengths,
        ..OnnxOptions::default()
    };
    exporter.write_inputs(&options, None)?;
    let mut formulas = FormulaWriter {
        draft: &mut exporter.draft,
        inputs: HashMap::new(),
    };
    for weights in &graph.traced {
        formulas.substitute(weights);
    }
    let mut parameters = formulas.parameters();

    exporter.write_nodes_for_gradients()?;
    exporter.write_outputs(&options)?;
    let Interface {
        inputs, outputs, ..
    } = exporter.interface;
    let program = Program::of(exporter.draft.finish(inputs, outputs));
    let operators = program.operators.iter();
    let read: HashSet<&String> = operators.flat_map(|operator| &operator.inputs).collect();
    parameters.retain(|input, _| read.contains(input));
    Ok(Program {
        parameters,
        ..program
    })
}

impl Exporter<'_> {
    /// As [`write_nodes`](Self::write_nodes), but a window that has no frames gives ones.
    ///
    /// No output reads such a row, so its gradient is 0. But the log of its count of 0 would be
    /// infinite, and 0 times that would make the gradients of later weights NaN.
    fn write_nodes_for_gradients(&mut self) -> Result<()> {
        let is_read_outside = super::cycle::read_outside_group(self.graph);
        for group in &self.graph.groups {
            self.write_group(group, &is_read_outside)?;
            // `Demand` refuses a window in a cycle, so a window is a group of its own.
            let id = group.nodes.start;
            if let Op::Window(_) = self.graph.nodes[id].op {
                let mut rows = self.written_rows(id)?;
                rows.values = self.fill_masked(rows, 1.0);
                self.node_rows[id] = Some(rows);
            }
        }
        Ok(())
    }
}

struct FormulaWriter<'a> {
    draft: &'a mut Draft,
    /// The input for each parameter that has been read, by the parameter's name.
    inputs: HashMap<String, Value>,
}

impl FormulaWriter<'_> {
    /// Has every multiply by `weights` take them from their formula.
    fn substitute(&mut self, weights: &Weights) {
        let matrix = self.matrix(weights);
        let transposed = self.draft.op("Transpose", &[matrix]);
        self.draft
            .substitute_transposed_weights(weights.matrix(), transposed);
    }

    /// See [`Program::parameters`].
    fn parameters(self) -> HashMap<String, String> {
        let entry = |(parameter, input)| (self.draft.name(input).to_owned(), parameter);
        self.inputs.into_iter().map(entry).collect()
    }

    fn matrix(&mut self, weights: &Weights) -> Value {
        let list = self.list(weights);
        let shape = [weights.rows() as i64, weights.cols() as i64];
        self.draft.op_with_ints("Reshape", list, &shape)
    }

    fn flatten(&mut self, tensor: Value) -> Value {
        self.draft.op_with_ints("Reshape", tensor, &[-1])
    }

    fn list(&mut self, weights: &Weights) -> Value {
        let Some(formula) = weights.formula() else {
            return self.draft.floats(weights.as_slice());
        };
        match formula {
            Formula::Parameter(name) => {
                let entry = self.inputs.entry(name.clone());
                let input = *entry.or_insert_with(|| self.draft.outer_value("parameter"));
                self.flatten(input)
            }
            Formula::Part { whole, rows, cols } => {
                let whole = self.matrix(whole);
                let starts = self.draft.ints(&[rows.start as i64, cols.start as i64]);
                let ends = self.draft.ints(&[rows.end as i64, cols.end as i64]);
                let axes = self.draft.ints(&[0, 1]);
                let part = self.draft.op("Slice", &[whole, starts, ends, axes]);
                self.flatten(part)
            }
            Formula::Repeat(once, times) => {
                let once = self.list(once);
                self.draft.op_with_ints("Tile", once, &[*times as i64])
            }
            Formula::Map(input, function) => {
                let input = self.list(input);
                self.map(input, *function)
            }
            Formula::Product(left, right) => {
                let factors = [self.list(left), self.list(right)];
                self.draft.op("Mul", &factors)
            }
            Formula::Shares {
                counts,
                least_total,
            } => {
                let counts = self.matrix(counts);
                let totals = self.draft.op_with_ints("ReduceSum", counts, &[1]);
                let totals = self.at_least(totals, *least_total);
                let shares = self.draft.op("Div", &[counts, totals]);
                self.flatten(shares)
            }
        }
    }

    fn map(&mut self, input: Value, function: Function) -> Value {
        match function {
            Function::Plus(term) => self.draft.op_with_float("Add", input, term),
            Function::Times(factor) => self.draft.op_with_float("Mul", input, factor),
            Function::Power(power) => self.draft.op_with_float("Pow", input, power),
            Function::Reciprocal => self.draft.op("Reciprocal", &[input]),
            Function::Log => self.draft.op("Log", &[input]),
            Function::AtLeast(least) => self.at_least(input, least),
            Function::AwayFromZero(least) => {
                let is_positive = self.draft.op_with_float("GreaterOrEqual", input, 0.0);
                let positive = self.at_least(input, least);
                let negative = self.draft.op_with_float("Min", input, -least);
                self.draft.op("Where", &[is_positive, positive, negative])
            }
        }
    }

    fn at_least(&mut self, input: Value, least: f32) -> Value {
        let floor = Stage::Map(Unary::floor(least));
        self.draft.stages(input, &[floor], Vec::new())
    }
}

impl Program {
    fn of(graph: proto::Graph) -> Self {
        let constant = |tensor: proto::Tensor| Constant {
            name: tensor.name,
            element: tensor.data_type,
            shape: tensor.dims,
            bytes: tensor.raw_data,
        };
        Self {
            inputs: graph.input.into_iter().map(|input| input.name).collect(),
            parameters: HashMap::new(),
            constants: graph.initializer.into_iter().map(constant).collect(),
            operators: graph.node.into_iter().map(Operator::of).collect(),
            outputs: graph.output.into_iter().map(|output| output.name).collect(),
        }
    }
}

impl Operator {
    fn of(node: proto::Node) -> Self {
        let mut attributes = HashMap::new();
        let mut body = None;
        for attribute in node.attribute {
            if let Some(graph) = attribute.graph {
                body = Some(Program::of(graph));
            } else {
                let integers = attribute.int.into_iter().chain(attribute.ints).collect();
                attributes.insert(attribute.name, integers);
            }
        }
        Self {
            op_type: node.op_type,
            inputs: node.input,
            outputs: node.output,
            attributes,
            body,
        }
    }
}
