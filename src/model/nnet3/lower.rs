//! Lowers a network's nodes and descriptors to the graph. `components` lowers what each node applies.
//!
//! The work goes backwards from the output, so nodes that it does not need are left out. When a node is first read, it
//! is only *declared* in the graph, and put on a list to be *defined* later. That allows cycles, and needs no recursion
//! over nodes, of which there may be thousands in a chain.
//!
//! A row of nnet3 has an index `x` beside its time, and the graph has only time. So a node is lowered once for each `x`
//! at which it is read. In almost every network that is 0 alone.

use std::collections::HashMap;

use super::descriptor::{Descriptor, Move};
use super::index::{ComponentEntry, Index};
use super::node::{Node, NodeKind};
use super::{Nnet, Type, components};
use crate::error::{Result, ensure};
use crate::graph::{Builder, Declared, Expr, NodeId, Source, Time};

/// The table entries that [`Builder::count_table`] counts for each term of a descriptor, to limit
/// memory. A term may be lowered for many values of `x`, so the length of the file does not bound
/// the total.
const ENTRIES_PER_TERM: usize = 4;

struct Lowering<'a> {
    index: Index<'a>,
    graph: &'a mut Builder,
    /// The value of each node that has been read, by its name and `x`.
    declared: HashMap<(&'a str, i32), Expr>,
    undefined: Vec<Undefined<'a>>,
}

/// A node that has been declared in the graph for one `x`, and awaits its definition.
struct Undefined<'a> {
    node: &'a Node,
    x: i32,
    id: NodeId,
}

impl Nnet {
    /// Adds the network to `graph`, and returns the node named `output`. The input nodes named `input` and `ivector`
    /// become the graph's sources.
    pub fn lower(&self, graph: &mut Builder) -> Result<Expr> {
        // This fails if there is no such output.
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
        let output = lowering.read_node("output", 0)?;
        while let Some(Undefined { node, x, id }) = lowering.undefined.pop() {
            lowering.graph.set_name(&node.name);
            let value = lowering
                .lower_node(node, x)
                .map_err(|error| error.in_component(&node.name))?;
            lowering.graph.define(id, value)?;
        }
        Ok(output)
    }
}

impl<'a> Lowering<'a> {
    /// An expression that reads a node. The first call for a name and `x` declares it.
    fn read_node(&mut self, name: &str, x: i32) -> Result<Expr> {
        let entry = self.index.nodes[name];
        let node = entry.node;
        if let Some(known) = self.declared.get(&(&node.name, x)) {
            return Ok(known.clone());
        }
        let Declared { id, value } = self.graph.declare(entry.dim)?;
        self.declared.insert((&node.name, x), value.clone());
        self.undefined.push(Undefined { node, x, id });
        Ok(value)
    }

    /// What a node computes from the nodes that it reads.
    fn lower_node(&mut self, node: &Node, x: i32) -> Result<Expr> {
        match &node.kind {
            NodeKind::Input { dim } => {
                // The tools supply only these two inputs, and only at x = 0. Any other is `Absent`:
                // it has no rows, so only `IfDefined` or `Failover` can read it.
                let source = match node.name.as_str() {
                    "input" if x == 0 => Source::Features,
                    "ivector" if x == 0 => Source::Ivector,
                    _ => Source::Absent,
                };
                self.graph.source(source, *dim)
            }
            NodeKind::DimRange {
                source,
                offset,
                dim,
            } => self.read_node(source, x)?.columns(*offset, *dim),
            NodeKind::Output { input, .. } => self.lower_input(input, x),
            NodeKind::Component { component, input } => {
                let entry = self.index.components[component.as_str()];
                self.apply_component(entry, input, x)
            }
        }
    }

    /// Applies a component, at index `x`, to the descriptors `parts` side by side.
    fn apply_component(
        &mut self,
        entry: ComponentEntry,
        parts: &[Descriptor],
        x: i32,
    ) -> Result<Expr> {
        let ComponentEntry {
            component, dims, ..
        } = entry;
        let input = match Type::of(component) {
            // This component cuts each input row into blocks, and gives them out at consecutive
            // values of x. With 3 blocks, x = 4 is block 1 of the input at x = 1.
            Type::Distribute => {
                let blocks = (dims.input / dims.output) as i32;
                let block = x.rem_euclid(blocks) as usize;
                let whole = self.lower_input(parts, x.div_euclid(blocks))?;
                return whole.columns(block * dims.output, dims.output);
            }
            // These never read their input, but Kaldi's configs must name one, and name the node
            // itself. Lowering that would make a cycle, so they get an input with no rows.
            Type::Constant | Type::DropoutMask => self.graph.source(Source::Absent, dims.input)?,
            _ => self.lower_input(parts, x)?,
        };
        components::lower(component, self.graph, input)
    }

    /// The parts of an input, side by side.
    fn lower_input(&mut self, parts: &[Descriptor], x: i32) -> Result<Expr> {
        let parts = self.lower_each(parts, x)?;
        self.graph.append(parts)
    }

    fn lower_each(&mut self, descriptors: &[Descriptor], x: i32) -> Result<Vec<Expr>> {
        descriptors
            .iter()
            .map(|descriptor| self.lower_descriptor(descriptor, x))
            .collect()
    }

    /// The graph's expression for a descriptor that is read at index `x`.
    fn lower_descriptor(&mut self, descriptor: &Descriptor, x: i32) -> Result<Expr> {
        self.graph.count_table(&[ENTRIES_PER_TERM])?;
        Ok(match descriptor {
            Descriptor::Node { name, scale } => self.read_node(name, x)?.scaled(*scale),
            Descriptor::Const { value, dim } => self.graph.filled(*value, *dim)?,
            Descriptor::Moved(step, inner) => self.lower_moved(*step, inner, x)?,
            Descriptor::Switch(arms) => Expr::Switch(self.lower_each(arms, x)?),
            Descriptor::Sum(pair) => Expr::Sum(self.lower_each(&pair[..], x)?),
            Descriptor::Failover(pair) => {
                let preferred = self.lower_descriptor(&pair[0], x)?;
                let fallback = self.lower_descriptor(&pair[1], x)?;
                Expr::Else(Box::new(preferred), Some(Box::new(fallback)))
            }
            Descriptor::IfDefined(inner) => self.lower_descriptor(inner, x)?.or_zero(),
        })
    }

    /// A change of `t` becomes part of the expression. A change of `x` picks another lowering of the nodes inside.
    fn lower_moved(&mut self, step: Move, inner: &Descriptor, x: i32) -> Result<Expr> {
        Ok(match step {
            Move::Offset { t, x: x_offset } => {
                let inner_x = x.saturating_add(x_offset);
                self.lower_descriptor(inner, inner_x)?.at(Time::Shift(t))
            }
            Move::Round(period) => self.lower_descriptor(inner, x)?.at(Time::Floor(period)),
            Move::ReplaceT(t) => self.lower_descriptor(inner, x)?.at(Time::Fixed(t)),
            Move::ReplaceX(inner_x) => self.lower_descriptor(inner, inner_x)?,
        })
    }
}
