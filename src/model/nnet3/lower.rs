//! Lowers nodes and descriptors to the graph, and finds a network's context there.

use std::collections::HashMap;

use super::components;
use super::descriptor::{Descriptor, Move};
use super::node::{Node, NodeKind};
use super::{Index, Nnet, Type};
use crate::error::{Result, bail, ensure};
use crate::graph::{Builder, Computable, Declared, Expr, NodeId, Source, Time, lcm};
use crate::limits;

/// Kaldi's rows have an index x beside the time. Each value of it that is read gets nodes of its own.
struct Lowering<'a> {
    index: Index<'a>,
    graph: &'a mut Builder,
    declared: HashMap<(&'a str, i32), Expr>,
    undefined: Vec<(&'a Node, i32, NodeId)>,
}

impl Nnet {
    /// The node named `output`, from the inputs named `input` and `ivector`.
    pub fn lower(&self, graph: &mut Builder) -> Result<Expr> {
        self.output_dim()?;
        ensure!(
            self.input_dim("input").is_some(),
            "the network has no input node named \"input\""
        );
        let mut lowering = Lowering {
            index: self.index()?,
            graph,
            declared: HashMap::new(),
            undefined: Vec::new(),
        };
        let output = lowering.node("output", 0)?;
        // A list of work and not recursion, since a network may be thousands of nodes deep, or cyclic.
        while let Some((node, x, id)) = lowering.undefined.pop() {
            lowering.graph.set_name(&node.name);
            let value = lowering
                .value(node, x)
                .map_err(|error| error.in_component(&node.name))?;
            lowering.graph.define(id, value)?;
        }
        Ok(output)
    }

    /// Whether the compute tools can run it as it is.
    pub(super) fn is_simple(&self) -> bool {
        let inputs = self
            .nodes
            .iter()
            .filter(|node| matches!(node.kind, NodeKind::Input { .. }))
            .count();
        self.output_dim().is_ok()
            && self.input_dim("input").is_some()
            && (inputs == 1 || self.input_dim("ivector").is_some())
    }

    pub fn modulus(&self) -> usize {
        self.nodes
            .iter()
            .flat_map(Node::input)
            .map(Descriptor::modulus)
            .fold(1, lcm)
    }

    /// The frames to the left and to the right that an output cannot do without, at the worst phase of the modulus.
    pub fn context(&self) -> Result<(usize, usize)> {
        let mut graph = Builder::default();
        let output = self.lower(&mut graph)?;
        let (graph, modulus) = (graph.finish(output)?, self.modulus());
        let reach = graph.reach()?;
        let (mut window, mut steps) = (40, 0);
        while window <= 8 * reach.frames + 80 {
            let work = modulus
                .saturating_mul(window + modulus + 4 * reach.frames)
                .saturating_mul(graph.nodes.len());
            ensure!(
                work <= limits::PLAN_ENTRIES,
                "finding the context at a modulus of {modulus} takes more steps than the limit of {}",
                limits::PLAN_ENTRIES
            );
            let mut worst = Some((0, 0));
            for start in 0..modulus as i32 {
                let times = start..start + window as i32;
                let computable = Computable::new(
                    &graph,
                    reach,
                    times.clone(),
                    start - modulus as i32..times.end,
                    times.clone(),
                )?;
                steps += computable.steps;
                Computable::check_steps(steps)?;
                let exists: Vec<bool> = times
                    .map(|t| computable.is_node_computable(graph.output, t))
                    .collect();
                worst = worst.zip(exists.iter().position(|&exists| exists)).map(
                    |((left, right), first)| {
                        (
                            first.max(left),
                            exists[first..]
                                .iter()
                                .skip_while(|&&exists| exists)
                                .count()
                                .max(right),
                        )
                    },
                );
            }
            if let Some(context) = worst {
                return Ok(context);
            }
            window *= 2;
        }
        bail!("the network's output is not computable from any number of frames and an i-vector")
    }
}

impl<'a> Lowering<'a> {
    fn node(&mut self, name: &str, x: i32) -> Result<Expr> {
        let (node, dim) = self.index.nodes[name];
        if let Some(known) = self.declared.get(&(&node.name, x)) {
            return Ok(known.clone());
        }
        let Declared { id, value } = self.graph.declare(dim)?;
        self.declared.insert((&node.name, x), value.clone());
        self.undefined.push((node, x, id));
        Ok(value)
    }

    fn value(&mut self, node: &'a Node, x: i32) -> Result<Expr> {
        match &node.kind {
            NodeKind::Input { dim } => match (node.name.as_str(), x) {
                ("input", 0) => self.graph.source(Source::Features, *dim),
                ("ivector", 0) => self.graph.source(Source::Ivector, *dim),
                _ => self.graph.source(Source::Absent, *dim),
            },
            NodeKind::DimRange {
                source,
                offset,
                dim,
            } => self.node(source, x)?.columns(*offset, *dim),
            NodeKind::Output { input, .. } => self.input(input, x),
            NodeKind::Component { component, input } => {
                let (c, input_dim, output_dim) = self.index.components[component.as_str()];
                if Type::of(c) == Type::Distribute {
                    let blocks = (input_dim / output_dim) as i32;
                    return self
                        .input(input, x.div_euclid(blocks))?
                        .columns(x.rem_euclid(blocks) as usize * output_dim, output_dim);
                }
                let input = if components::ignores_input(c) {
                    self.graph.source(Source::Absent, input_dim)?
                } else {
                    self.input(input, x)?
                };
                components::lower(c, self.graph, input)
            }
        }
    }

    fn input(&mut self, parts: &[Descriptor], x: i32) -> Result<Expr> {
        let parts = self.all(parts, x)?;
        self.graph.append(parts)
    }

    fn all(&mut self, descriptors: &[Descriptor], x: i32) -> Result<Vec<Expr>> {
        descriptors
            .iter()
            .map(|descriptor| self.descriptor(descriptor, x))
            .collect()
    }

    fn descriptor(&mut self, descriptor: &Descriptor, x: i32) -> Result<Expr> {
        self.graph.reserve(&[4])?;
        Ok(match descriptor {
            Descriptor::Node { name, scale } => self.node(name, x)?.scaled(*scale),
            Descriptor::Const { value, dim } => self.graph.filled(*value, *dim)?,
            Descriptor::Moved(Move::Offset { t, x: shift }, inner) => self
                .descriptor(inner, x.saturating_add(*shift))?
                .at(Time::Shift(*t)),
            Descriptor::Moved(Move::Round(period), inner) => {
                self.descriptor(inner, x)?.at(Time::Floor(*period))
            }
            Descriptor::Moved(Move::ReplaceT(t), inner) => {
                self.descriptor(inner, x)?.at(Time::Fixed(*t))
            }
            Descriptor::Moved(Move::ReplaceX(x), inner) => self.descriptor(inner, *x)?,
            Descriptor::Switch(arms) => Expr::Switch(self.all(arms, x)?),
            Descriptor::Sum(pair) => Expr::Sum(self.all(&pair[..], x)?),
            Descriptor::Failover(pair) => Expr::Else(
                Box::new(self.descriptor(&pair[0], x)?),
                Some(Box::new(self.descriptor(&pair[1], x)?)),
            ),
            Descriptor::IfDefined(inner) => self.descriptor(inner, x)?.or_zero(),
        })
    }
}
