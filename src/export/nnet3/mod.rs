//! Writes the graph of an nnet1 or nnet2 network as an nnet3 network.

mod layers;

use self::layers::Signal;
use crate::error::{Result, bail};
use crate::graph::{Expr, Graph, Node, Op, Source, Time};
use crate::log::warning;
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::nnet3::{Assembly, Nnet};
use crate::ops::{RowOp, Stage, Unary};
use crate::pipeline::Recipe;

struct Translator<'a> {
    graph: &'a Graph,
    assembly: Assembly,
    /// The nnet3 node of each node so far, and of all nodes of a cycle once it begins.
    names: Vec<String>,
}

/// Warns of whatever nnet3 will compute differently.
pub fn to_nnet3(Recipe { graph, cutter }: Recipe) -> Result<Nnet> {
    let context = cutter.context(&graph);
    // Before nodes are fused, each still bears the name of its own component.
    let is_translatable = |node: &Node| check(node).map_err(|error| error.in_component(&node.name));
    graph.nodes.iter().try_for_each(is_translatable)?;
    let graph = graph.simplify()?;
    let mut translator = Translator {
        graph: &graph,
        assembly: Assembly::new(cutter.input_dim),
        names: Vec::new(),
    };
    for group in &graph.groups {
        if group.is_cycle {
            translator
                .names
                .extend(group.nodes.clone().map(|id| format!("state{id}")));
        }
        for id in group.nodes.clone() {
            let node = &graph.nodes[id];
            let signal = translator
                .node(node)
                .map_err(|error| error.in_component(&node.name))?;
            match translator.names.get(id) {
                Some(name) => {
                    translator
                        .assembly
                        .add_alias(name, &signal.descriptor, signal.dim)?
                }
                None => translator.names.push(translator.assembly.named(signal)?),
            }
        }
    }
    warn_of_differences(&graph, context)?;
    translator.assembly.finish(&translator.names[graph.output])
}

fn check(node: &Node) -> Result<()> {
    match node.op {
        Op::Window(_) => {
            bail!(
                "it has no nnet3 form: it sums over the utterance, and nnet3's decoders see only chunks"
            )
        }
        Op::Source(Source::Noise(..)) => {
            bail!("it has no nnet3 form: it stays random at inference")
        }
        _ => node.stages.iter().try_for_each(layers::check_stage),
    }
}

fn warn_of_differences(graph: &Graph, (left, right): (i32, i32)) -> Result<()> {
    if graph.reach()?.has_cycle {
        warning!(
            "The network is recurrent, and nnet3 starts it afresh in each chunk. Decode with --extra-left-context \
             (and --extra-right-context if it also runs backwards), or with chunks as long as the utterance"
        );
    }
    // Padding the input equals clamping a splice only while all before that splice works frame by frame.
    let mut mixes_frames = vec![false; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        let leaves = node.leaves();
        if node.exprs().any(is_clamped)
            && leaves
                .iter()
                .any(|leaf| leaf.distance > 0 && mixes_frames[leaf.node])
            || node
                .exprs()
                .any(|expr| is_clamped(expr) && expr.children().any(is_clamped))
        {
            warning!(
                "Up to {left} frames at the start of an utterance and {right} at its end will differ: nnet1 repeats \
                 the edge frames at each splice, but nnet3 only at its input"
            );
            break;
        }
        mixes_frames[id] = leaves
            .iter()
            .any(|leaf| leaf.distance > 0 || mixes_frames[leaf.node]);
    }
    Ok(())
}

fn is_clamped(expr: &Expr) -> bool {
    matches!(expr, Expr::At(Time::Clamped(frames), _) if *frames != 0)
        || expr.children().any(is_clamped)
}

/// The stages that follow the logarithm, if `stages` begin by taking one of probabilities.
fn after_log(stages: &[Stage]) -> Option<&[Stage]> {
    let is_guard = |stage: &&Stage| {
        [
            Unary::floor(LEAST_PROBABILITY),
            Unary::Plus(LEAST_PROBABILITY),
        ]
        .map(Stage::Map)
        .contains(stage)
    };
    stages[stages.iter().take_while(is_guard).count()..].strip_prefix(&[Stage::Map(Unary::Log)])
}

impl Translator<'_> {
    fn read_all(&mut self, exprs: &[Expr]) -> Result<Vec<Signal>> {
        exprs.iter().map(|expr| self.read(expr)).collect()
    }

    fn read(&mut self, expr: &Expr) -> Result<Signal> {
        Ok(match expr {
            &Expr::Tap {
                node,
                column,
                width,
                scale,
            } => {
                let whole = Signal {
                    descriptor: self.names[node].clone(),
                    dim: self.graph.nodes[node].dim,
                };
                let part = self.assembly.columns(whole, column, width)?;
                // A Scale descriptor keeps only six digits, and Kaldi merges layers across it wrongly.
                if scale == 1.0 {
                    part
                } else {
                    self.assembly.map(part, Unary::Times(scale))?
                }
            }
            Expr::At(Time::Shift(frames) | Time::Clamped(frames), inner) => {
                self.read(inner)?.inside("Offset", &format!(", {frames}"))
            }
            Expr::At(Time::Fixed(t), inner) => self
                .read(inner)?
                .inside("ReplaceIndex", &format!(", t, {t}")),
            Expr::Sum(terms) => Signal::sum(&self.read_all(terms)?),
            Expr::Else(first, None) => self.read(first)?.inside("IfDefined", ""),
            _ => bail!("only nnet1 and nnet2 networks can be turned into nnet3"),
        })
    }

    fn node(&mut self, node: &Node) -> Result<Signal> {
        let (inputs, mut operands) = (
            self.read_all(&node.inputs)?,
            self.read_all(&node.operands)?.into_iter(),
        );
        let (nnet, mut stages, input) = (
            &mut self.assembly,
            &node.stages[..],
            Signal::append(&inputs),
        );
        let x = match &node.op {
            Op::Source(Source::Features) => Signal {
                descriptor: "input".into(),
                dim: node.dim,
            },
            Op::Source(Source::Constant(values)) => nnet.shift(
                Signal {
                    descriptor: format!("Const(0, {})", node.dim),
                    dim: node.dim,
                },
                values.clone(),
            )?,
            Op::Source(_) | Op::Window(_) => {
                bail!("only nnet1 and nnet2 networks can be turned into nnet3")
            }
            Op::Copy if inputs.len() == 1 => input,
            Op::Copy => nnet.copy(input)?,
            Op::Linear(linear) => {
                let mut bias = vec![0.0; node.dim];
                if let [Stage::Shift(terms), rest @ ..] = stages {
                    (bias, stages) = (terms.clone(), rest);
                }
                nnet.multiply(input, linear, bias)?
            }
            Op::Row(RowOp::Softmax { sizes, log: false }) if after_log(stages).is_some() => {
                stages = after_log(stages).unwrap_or_default();
                let logs = nnet.softmax(input, sizes, true)?;
                nnet.map(logs, Unary::floor(LEAST_PROBABILITY.ln()))?
            }
            Op::Row(op) => nnet.row_op(input, op)?,
        };
        stages
            .iter()
            .try_fold(x, |x, stage| nnet.stage(x, stage, &mut operands))
    }
}
