//! Checks a network, and finds its nodes and components by name, with their dimensions.
//!
//! Nodes refer to each other and to components by name, and edits add and rename them. So the network keeps no index,
//! and each operation that needs one makes it afresh.

use std::collections::HashMap;

use super::node::{Node, NodeKind};
use super::{Dims, Nnet, components, descriptor};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::graph::Builder;
use crate::model::Component;

/// The nodes and components of a checked network. Every name that a node uses is in it.
pub struct Index<'a> {
    pub nodes: HashMap<&'a str, NodeEntry<'a>>,
    pub components: HashMap<&'a str, ComponentEntry<'a>>,
}

#[derive(Clone, Copy)]
pub struct NodeEntry<'a> {
    pub node: &'a Node,
    /// The width of its rows.
    pub dim: usize,
}

#[derive(Clone, Copy)]
pub struct ComponentEntry<'a> {
    pub component: &'a Component,
    /// Its place in the file, from 0.
    pub position: usize,
    pub dims: Dims,
}

/// What `jebena inspect` shows of one node.
pub struct NodeOutline<'a> {
    pub name: &'a str,
    /// The type of its component, or else the kind of node.
    pub kind: &'static str,
    /// The place of its component in the file.
    pub component: Option<usize>,
    /// The widths of its input and of its output.
    pub dims: (usize, usize),
    /// The names of the nodes that it reads.
    pub sources: Vec<&'a str>,
    /// Its input, as a config writes it.
    pub descriptor: String,
}

impl Nnet {
    /// Fails unless each name is defined once, all sizes agree, and there is an output.
    pub(super) fn check(&self) -> Result<()> {
        self.index().map(drop)
    }

    /// Checks the network as [`Self::check`] describes, and returns its index.
    pub(super) fn index(&self) -> Result<Index<'_>> {
        let mut index = Index {
            nodes: HashMap::new(),
            components: self.index_components()?,
        };
        // A node may read a later one, so all are entered before any input is checked.
        for node in &self.nodes {
            let dim = index.declared_dim(node)?;
            let earlier = index.nodes.insert(&node.name, NodeEntry { node, dim });
            ensure!(earlier.is_none(), "two nodes are named {}", node.name);
        }
        for node in &self.nodes {
            let dim = index
                .checked_dim(node)
                .map_err(|error| error!("node {}: {error}", node.name))?;
            index.nodes.insert(&node.name, NodeEntry { node, dim });
        }
        ensure!(
            self.nodes.iter().any(Node::is_output),
            "the network has no output node"
        );
        Ok(index)
    }

    fn index_components(&self) -> Result<HashMap<&str, ComponentEntry<'_>>> {
        let mut entries = HashMap::new();
        // All share one builder, so that its limit on memory applies to the whole network.
        let mut scratch = Builder::default();
        for (position, (name, component)) in self.components.iter().enumerate() {
            let dims = components::dims(component, &mut scratch)
                .map_err(|error| error.in_component(name))?;
            let entry = ComponentEntry {
                component,
                position,
                dims,
            };
            let earlier = entries.insert(name.as_str(), entry);
            ensure!(
                earlier.is_none(),
                "two components are named {}",
                excerpt(name.as_bytes())
            );
        }
        Ok(entries)
    }

    /// Every node, in the order of the file.
    pub fn outline(&self) -> Result<Vec<NodeOutline<'_>>> {
        let index = self.index()?;
        Ok(self.nodes.iter().map(|node| index.outline(node)).collect())
    }
}

impl<'a> Index<'a> {
    /// A node's dimension, found without looking at its input. An output node's dimension depends
    /// on its input, so this gives 0 for it. That is harmless, since no node may read an output
    /// node.
    fn declared_dim(&self, node: &Node) -> Result<usize> {
        match &node.kind {
            NodeKind::Input { dim } | NodeKind::DimRange { dim, .. } => Ok(*dim),
            NodeKind::Output { .. } => Ok(0),
            NodeKind::Component { component, .. } => {
                match self.components.get(component.as_str()) {
                    Some(entry) => Ok(entry.dims.output),
                    None => bail!(
                        "node {} uses the component {component}, which does not exist",
                        node.name
                    ),
                }
            }
        }
    }

    /// A node's dimension. Fails if its input does not fit it.
    fn checked_dim(&self, node: &Node) -> Result<usize> {
        match &node.kind {
            NodeKind::Input { dim } => Ok(*dim),
            NodeKind::Output { .. } => self.input_dim(node),
            NodeKind::Component { component, .. } => {
                let given = self.input_dim(node)?;
                let dims = self.components[component.as_str()].dims;
                ensure!(
                    given == dims.input,
                    "dimension mismatch: its input has {given} columns, but the component {component} takes {}",
                    dims.input
                );
                Ok(dims.output)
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

    /// The dimension of a node that another one reads.
    fn source_dim(&self, name: &str) -> Result<usize> {
        match self.nodes.get(name) {
            None => bail!("it reads {name}, but no node has that name"),
            Some(entry) if entry.node.is_output() => {
                bail!("it reads {name}, which is an output node")
            }
            Some(entry) => Ok(entry.dim),
        }
    }

    /// The width of a node's descriptor, or 0 if it has none.
    pub fn input_dim(&self, node: &Node) -> Result<usize> {
        node.input()
            .iter()
            .map(|part| part.dim(&|name| self.source_dim(name)))
            .sum()
    }

    fn outline(&self, node: &'a Node) -> NodeOutline<'a> {
        let dim = self.nodes[node.name.as_str()].dim;
        let mut outline = NodeOutline {
            name: &node.name,
            kind: "input",
            component: None,
            dims: (dim, dim),
            sources: node.sources(),
            descriptor: String::new(),
        };
        match &node.kind {
            NodeKind::Input { .. } => {}
            NodeKind::DimRange { source, .. } => {
                outline.kind = "dim-range";
                outline.dims.0 = self.nodes[source.as_str()].dim;
                outline.descriptor.clone_from(source);
            }
            NodeKind::Output { input, .. } => {
                outline.kind = "output";
                outline.descriptor = descriptor::show_parts(input);
            }
            NodeKind::Component { component, input } => {
                let entry = self.components[component.as_str()];
                outline.kind = entry.component.name();
                outline.component = Some(entry.position);
                outline.dims = (entry.dims.input, entry.dims.output);
                outline.descriptor = descriptor::show_parts(input);
            }
        }
        outline
    }
}
