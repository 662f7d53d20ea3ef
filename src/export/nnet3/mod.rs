//! Writes the graph of an nnet1 or nnet2 network as an nnet3 network.
//!
//! The translation starts from the graph that the network is lowered to, not from its components,
//! so it serves both families. A node's inputs become an nnet3 descriptor. Its operation, and each
//! of the element-by-element *stages* that follow that, become one or more components, each with a
//! component-node of the same name. A splice, an affine layer and a sigmoid give:
//!
//! ```text
//! component-node name=affine1 component=affine1 input=Append(Offset(input, -1), input)
//! component-node name=sigmoid2 component=sigmoid2 input=affine1
//! output-node name=output input=sigmoid2
//! ```

mod descriptor;
mod differences;
mod functions;
mod layers;

use std::ops::Range;

use self::descriptor::Descriptor;
use crate::error::{Error, Result, bail, error};
use crate::graph::{Expr, Graph, Node, NodeId, Op, Source, Time};
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::nnet3::{Assembly, Nnet};
use crate::ops::{RowOp, Stage, Unary};
use crate::pipeline::LoweredModel;

/// One translation in progress.
struct Translator<'a> {
    graph: &'a Graph,
    assembly: Assembly,
    /// For each node of the graph so far, the name of the nnet3 node that holds its output.
    names: Vec<String>,
}

/// An nnet3 network that computes what the graph of `lowered` does. Warns where its output will
/// differ.
pub fn to_nnet3(lowered: LoweredModel) -> Result<Nnet> {
    let LoweredModel { graph, cutter } = lowered;
    let context = cutter.context(&graph);
    // This comes before nodes are merged, while each still has the name of its own component.
    for node in &graph.nodes {
        check_translatable(node).map_err(|error| error.in_component(&node.name))?;
    }
    let graph = graph.simplify()?;

    let mut translator = Translator {
        graph: &graph,
        assembly: Assembly::new(cutter.input_dim),
        names: Vec::new(),
    };
    for group in &graph.groups {
        if group.is_cycle {
            translator.add_cycle(group.nodes.clone())?;
        } else {
            translator.add_node(group.nodes.start)?;
        }
    }
    differences::warn(&graph, context)?;
    translator.assembly.finish(&translator.names[graph.output])
}

fn check_translatable(node: &Node) -> Result<()> {
    match node.op {
        Op::Window(_) => bail!(
            "it has no nnet3 form: it sums over the utterance, and nnet3's decoders see only chunks"
        ),
        Op::Source(Source::Noise(..)) => {
            bail!("it has no nnet3 form: it stays random at inference")
        }
        _ => node.stages.iter().try_for_each(functions::check_stage),
    }
}

/// The error for a part of the graph that neither of the two older families produces.
fn not_nnet1_or_nnet2() -> Error {
    error!("only nnet1 and nnet2 networks can be turned into nnet3")
}

/// If `stages` begin by taking a log, the stages that follow it. Before the log there may be the
/// floor or the tiny addition with which Kaldi keeps a probability above zero.
fn stages_after_log(mut stages: &[Stage]) -> Option<&[Stage]> {
    const FLOOR: Unary = Unary::floor(LEAST_PROBABILITY);
    const ADDITION: Unary = Unary::Plus(LEAST_PROBABILITY);
    while let [Stage::Map(FLOOR | ADDITION), rest @ ..] = stages {
        stages = rest;
    }
    stages.strip_prefix(&[Stage::Map(Unary::Log)])
}

/// A translated operation. One nnet3 component may also do the work of the node's first stages.
struct Operation<'a> {
    output: Descriptor,
    remaining_stages: &'a [Stage],
}

impl Translator<'_> {
    fn add_node(&mut self, id: NodeId) -> Result<()> {
        let output = self.translate(id)?;
        let node = self.assembly.as_node(output)?;
        self.names.push(node.text);
        Ok(())
    }

    /// The nodes of a cycle read each other, so all of them get a name before any is translated.
    fn add_cycle(&mut self, members: Range<NodeId>) -> Result<()> {
        for id in members.clone() {
            self.names.push(format!("state{id}"));
        }
        for id in members {
            let output = self.translate(id)?;
            self.assembly
                .add_alias(&self.names[id], &output.text, output.dim)?;
        }
        Ok(())
    }

    /// Adds the components that compute a node, and returns their output.
    fn translate(&mut self, id: NodeId) -> Result<Descriptor> {
        let node = &self.graph.nodes[id];
        self.operation_and_stages(node)
            .map_err(|error| error.in_component(&node.name))
    }

    fn operation_and_stages(&mut self, node: &Node) -> Result<Descriptor> {
        let inputs = self.read_all(&node.inputs)?;
        let mut operands = self.read_all(&node.operands)?.into_iter();
        let operation = self.operation(node, &inputs)?;
        let mut output = operation.output;
        for stage in operation.remaining_stages {
            output = self.assembly.stage(output, stage, &mut operands)?;
        }
        Ok(output)
    }

    fn operation<'n>(&mut self, node: &'n Node, inputs: &[Descriptor]) -> Result<Operation<'n>> {
        let input = Descriptor::append(inputs);
        let mut stages = &node.stages[..];
        let output = match &node.op {
            Op::Source(Source::Features) => Descriptor::new("input", node.dim),
            Op::Source(Source::Constant(values)) => {
                let zeros = Descriptor::zeros(node.dim);
                self.assembly.shift(zeros, values.clone())?
            }
            Op::Source(_) | Op::Window(_) => return Err(not_nnet1_or_nnet2()),
            Op::Copy if inputs.len() == 1 => input,
            Op::Copy => self.assembly.copy(input)?,
            Op::Linear(linear) => {
                let mut bias = vec![0.0; node.dim];
                if let [Stage::Shift(terms), rest @ ..] = stages {
                    bias = terms.clone();
                    stages = rest;
                }
                self.assembly.multiply(input, linear, bias)?
            }
            Op::Row(op) => {
                if let RowOp::Softmax { sizes, log: false } = op
                    && let Some(rest) = stages_after_log(stages)
                {
                    // A softmax and its log are one component. The floor is then applied to the
                    // logs.
                    stages = rest;
                    let logs = self.assembly.softmax(input, sizes, true)?;
                    let floor = Unary::floor(LEAST_PROBABILITY.ln());
                    self.assembly.map(logs, floor)?
                } else {
                    self.assembly.row_op(input, op)?
                }
            }
        };
        Ok(Operation {
            output,
            remaining_stages: stages,
        })
    }

    fn read_all(&mut self, exprs: &[Expr]) -> Result<Vec<Descriptor>> {
        exprs.iter().map(|expr| self.read(expr)).collect()
    }

    /// The descriptor that reads what `expr` does.
    fn read(&mut self, expr: &Expr) -> Result<Descriptor> {
        match expr {
            &Expr::Tap {
                node,
                column,
                width,
                scale,
            } => {
                let whole = Descriptor::new(&self.names[node], self.graph.nodes[node].dim);
                let columns = self.assembly.columns(whole, column, width);
                if scale == 1.0 {
                    return Ok(columns);
                }
                // This is a component, because a Scale descriptor keeps only six digits, and
                // because Kaldi goes wrong when it merges layers across one.
                self.assembly.map(columns, Unary::Times(scale))
            }
            // A clamped shift repeats the first or last row beyond the utterance's ends. nnet3 has
            // only plain offsets, and `differences` warns if the output will differ.
            Expr::At(Time::Shift(frames) | Time::Clamped(frames), inner) => {
                Ok(self.read(inner)?.offset(*frames))
            }
            Expr::At(Time::Fixed(time), inner) => Ok(self.read(inner)?.at_time(*time)),
            Expr::Sum(terms) => Ok(Descriptor::sum(&self.read_all(terms)?)),
            Expr::Else(first, None) => Ok(self.read(first)?.if_defined()),
            Expr::At(Time::Floor(_), _) | Expr::Else(_, Some(_)) | Expr::Switch(_) => {
                Err(not_nnet1_or_nnet2())
            }
        }
    }
}
