//! nnet3: named nodes, whose inputs are descriptors over other nodes, and the named components that they apply.

mod assembly;
mod attention;
mod collapse;
mod components;
mod config;
mod descriptor;
mod edit;
mod factor;
mod info;
mod init;
mod layouts;
mod lower;
mod node;
mod statistics;

use std::collections::HashMap;

pub use assembly::Assembly;
pub use layouts::Type;
pub use statistics::{batch_moments_in_use, set_batch_moments};

use self::config::ConfigLine;
use self::node::{Node, NodeKind};
use super::{Component, Value};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::graph::Builder;
use crate::io::{Decode, Encode, Reader, Writer};

#[derive(Clone)]
pub struct Nnet {
    nodes: Vec<Node>,
    /// In memory, statistics are sums and not the averages of the file; see `statistics.rs`.
    pub(super) components: Vec<(String, Component)>,
}

/// What a view of the network shows of one node.
pub struct NodeOutline<'a> {
    pub name: &'a str,
    /// The type of its component, or else the kind of node.
    pub kind: &'static str,
    /// The place of its component in the file.
    pub component: Option<usize>,
    pub dims: (usize, usize),
    pub sources: Vec<&'a str>,
    pub descriptor: String,
}

/// A checked network's nodes and components by name, with their dimensions.
struct Index<'a> {
    nodes: HashMap<&'a str, (&'a Node, usize)>,
    /// With the input's dimension and the output's.
    components: HashMap<&'a str, (&'a Component, usize, usize)>,
}

impl Nnet {
    /// Checks every name and every size.
    fn index(&self) -> Result<Index<'_>> {
        let (mut index, mut scratch) = (
            Index {
                nodes: HashMap::new(),
                components: HashMap::new(),
            },
            Builder::default(),
        );
        for (name, component) in &self.components {
            let (input, output) = components::dims(component, &mut scratch)
                .map_err(|error| error.in_component(name))?;
            ensure!(
                index
                    .components
                    .insert(name, (component, input, output))
                    .is_none(),
                "two components are named {}",
                excerpt(name.as_bytes())
            );
        }
        for node in &self.nodes {
            let dim = match &node.kind {
                NodeKind::Input { dim } | NodeKind::DimRange { dim, .. } => *dim,
                NodeKind::Component { component, .. } => {
                    match index.components.get(component.as_str()) {
                        Some(&(_, _, output)) => output,
                        None => bail!(
                            "node {} uses the component {component}, which does not exist",
                            node.name
                        ),
                    }
                }
                NodeKind::Output { .. } => 0,
            };
            ensure!(
                index.nodes.insert(&node.name, (node, dim)).is_none(),
                "two nodes are named {}",
                node.name
            );
        }
        for node in &self.nodes {
            let dim = index
                .check(node)
                .map_err(|error| error!("node {}: {error}", node.name))?;
            index.nodes.insert(&node.name, (node, dim));
        }
        ensure!(
            self.nodes.iter().any(Node::is_output),
            "the network has no output node"
        );
        Ok(index)
    }

    pub fn outline(&self) -> Result<Vec<NodeOutline<'_>>> {
        let index = self.index()?;
        let places: HashMap<&str, usize> = self
            .components
            .iter()
            .map(|entry| entry.0.as_str())
            .zip(0..)
            .collect();
        let outlines = self.nodes.iter().map(|node| {
            let dim = index.nodes[node.name.as_str()].1;
            let (kind, input) = match &node.kind {
                NodeKind::Input { .. } => ("input", dim),
                NodeKind::DimRange { source, .. } => ("dim-range", index.nodes[source.as_str()].1),
                NodeKind::Output { .. } => ("output", dim),
                NodeKind::Component { component, .. } => {
                    let (component, input, _) = index.components[component.as_str()];
                    (component.name(), input)
                }
            };
            let (component, sources) = (node.component().map(|name| places[name]), node.sources());
            let descriptor = if node.input().is_empty() {
                sources.concat()
            } else {
                descriptor::show_parts(node.input())
            };
            NodeOutline {
                name: &node.name,
                kind,
                component,
                dims: (input, dim),
                sources,
                descriptor,
            }
        });
        Ok(outlines.collect())
    }

    pub fn input_dim(&self, name: &str) -> Option<usize> {
        self.nodes.iter().find_map(|node| {
            if let (true, NodeKind::Input { dim }) = (node.name == name, &node.kind) {
                Some(*dim)
            } else {
                None
            }
        })
    }

    pub fn output_dim(&self) -> Result<usize> {
        match self.index()?.nodes.get("output") {
            Some((node, dim)) if node.is_output() => Ok(*dim),
            _ => bail!("the network has no output node named \"output\""),
        }
    }

    /// Also those inside a composite.
    fn for_each_component(&mut self, mut change: impl FnMut(&mut Component)) {
        fn visit(component: &mut Component, change: &mut impl FnMut(&mut Component)) {
            change(component);
            component
                .networks_mut()
                .flatten()
                .for_each(|inner| visit(inner, change));
        }
        self.components
            .iter_mut()
            .for_each(|(_, component)| visit(component, &mut change));
    }
}

impl Index<'_> {
    fn source_dim(&self, name: &str) -> Result<usize> {
        match self.nodes.get(name) {
            Some((node, dim)) if !node.is_output() => Ok(*dim),
            Some(_) => bail!("it reads {name}, which is an output node"),
            None => bail!("it reads {name}, but no node has that name"),
        }
    }

    fn input_dim(&self, node: &Node) -> Result<usize> {
        node.input()
            .iter()
            .map(|part| part.dim(&|name| self.source_dim(name)))
            .sum()
    }

    /// Returns the node's dimension.
    fn check(&self, node: &Node) -> Result<usize> {
        match &node.kind {
            NodeKind::Input { dim } => Ok(*dim),
            NodeKind::Output { .. } => self.input_dim(node),
            NodeKind::Component { component, .. } => {
                let (given, (_, taken, output)) =
                    (self.input_dim(node)?, self.components[component.as_str()]);
                ensure!(
                    given == taken,
                    "dimension mismatch: its input has {given} columns, but the component {component} takes {taken}"
                );
                Ok(output)
            }
            NodeKind::DimRange {
                source,
                offset,
                dim,
            } => {
                let whole = self.source_dim(source)?;
                ensure!(
                    offset + dim <= whole,
                    "dimension mismatch: {dim} columns from {offset} on do not lie in the {whole} of {source}"
                );
                Ok(*dim)
            }
        }
    }
}

/// The Kaldi that stored a permutation as floats lost its last entry, which was always the last column.
fn repair_column_map(c: &mut Component) {
    if let (true, Some(Value::Ints(columns))) = (c.had_old_encoding, c.get_mut("<ColumnMap>")) {
        let last = columns.len() as i32 - 1;
        columns
            .last_mut()
            .into_iter()
            .for_each(|column| *column = last);
    }
}

impl Decode for Nnet {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<Nnet3>")?;
        let mut nodes = Vec::new();
        // The graph is text even in a binary file.
        while !reader.eat("<NumComponents>")? {
            let line = reader
                .line()?
                .ok_or_else(|| reader.expected("<NumComponents>"))?;
            if let Some(line) = ConfigLine::parse(&String::from_utf8_lossy(&line))? {
                nodes.push(Node::parse(line)?);
            }
        }
        let count = reader.count()?;
        let components = reader.repeat(count, |reader| {
            reader.expect("<ComponentName>")?;
            let name = reader.token()?;
            let component =
                Component::read_bracketed(reader, Type::from_name, "nnet3", |_| name.clone())?;
            Ok((name, component))
        })?;
        reader.expect("</Nnet3>")?;
        let mut nnet = Self { nodes, components };
        nnet.for_each_component(repair_column_map);
        nnet.index()?;
        nnet.for_each_component(statistics::averages_to_sums);
        Ok(nnet)
    }
}

impl Encode for Nnet {
    fn encode(&self, writer: &mut Writer) {
        writer.bytes(b"<Nnet3> \n");
        self.nodes
            .iter()
            .for_each(|node| writer.bytes(format!("{}\n", node.config_line(None)).as_bytes()));
        writer.token("\n<NumComponents>");
        writer.count(self.components.len());
        writer.newline();
        let mut stored = Self {
            nodes: Vec::new(),
            components: self.components.clone(),
        };
        stored.for_each_component(statistics::sums_to_averages);
        for (name, component) in &stored.components {
            writer.token(&format!("<ComponentName> {name}"));
            component.write_bracketed(writer);
            writer.newline();
        }
        writer.token("</Nnet3>");
    }
}
