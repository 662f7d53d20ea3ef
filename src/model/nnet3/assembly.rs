//! Builds a network node by node, for the exporter. Each component node gets a component of its own, of the same name.
//!
//! Inputs are descriptors in text, and each new node's name is returned for use in later ones:
//!
//! ```text
//! new(40)                                                      input
//! add(Type::Affine, ..., "Append(Offset(input, -1), input)")   affine1
//! add(Type::Tanh, ..., "affine1")                              tanh2
//! finish("tanh2")                                              output
//! ```

use std::collections::HashSet;

use super::init::with_defaults;
use super::node::{Node, NodeKind};
use super::{Nnet, Type, descriptor};
use crate::error::{Result, ensure};
use crate::limits;
use crate::model::Value;

/// A small file can imply many large matrices, each within its own limit. This bounds them all together.
const MAX_PARAMETERS: usize = 2 * limits::EXPANDED_WEIGHTS;

pub struct Assembly {
    nnet: Nnet,
    /// The nodes from which a range of columns may be taken: the input node and the component
    /// nodes.
    range_sources: HashSet<String>,
    parameter_count: usize,
}

impl Assembly {
    /// Begins with the node `input`, of this dimension.
    pub fn new(dim: usize) -> Self {
        let input = Node {
            name: "input".into(),
            kind: NodeKind::Input { dim },
        };
        Self {
            range_sources: HashSet::from([input.name.clone()]),
            parameter_count: 0,
            nnet: Nnet {
                nodes: vec![input],
                components: Vec::new(),
            },
        }
    }

    /// Whether `descriptor` may be the source of [`Self::add_range`]. Kaldi takes ranges only of input and component nodes.
    pub fn is_range_source(&self, descriptor: &str) -> bool {
        self.range_sources.contains(descriptor)
    }

    /// Adds a node that applies a new component to `input`, and returns its name. Fields that are not given take defaults.
    pub fn add(
        &mut self,
        kind: Type,
        fields: Vec<(&'static str, Value)>,
        input: &str,
    ) -> Result<String> {
        let stem = kind
            .name()
            .trim_end_matches("Component")
            .to_ascii_lowercase();
        let name = format!("{stem}{}", self.nnet.nodes.len());
        self.add_named(&name, kind, fields, input)?;
        Ok(name)
    }

    /// Adds a node that copies `input`, under a name that earlier nodes may have read already. That closes a cycle.
    pub fn add_alias(&mut self, name: &str, input: &str, dim: usize) -> Result<()> {
        self.add_named(name, Type::NoOp, vec![("<Dim>", dim.into())], input)
    }

    fn add_named(
        &mut self,
        name: &str,
        kind: Type,
        fields: Vec<(&'static str, Value)>,
        input: &str,
    ) -> Result<()> {
        for (_, value) in &fields {
            self.parameter_count += value.floats().map_or(0, <[f32]>::len);
        }
        ensure!(
            self.parameter_count <= MAX_PARAMETERS,
            "its nnet3 form has more parameters than the limit of {MAX_PARAMETERS}"
        );
        let component = with_defaults(kind, fields)?;
        self.nnet.components.push((name.to_owned(), component));
        let input = descriptor::parse(input)?;
        self.add_node(
            name,
            NodeKind::Component {
                component: name.to_owned(),
                input,
            },
        );
        self.range_sources.insert(name.to_owned());
        Ok(())
    }

    /// Adds a node that is `dim` columns of the node `source` from `offset` on, and returns its name.
    pub fn add_range(&mut self, source: &str, offset: usize, dim: usize) -> String {
        let name = format!("range{}", self.nnet.nodes.len());
        self.add_node(
            &name,
            NodeKind::DimRange {
                source: source.to_owned(),
                offset,
                dim,
            },
        );
        name
    }

    /// Adds the node `output` with this descriptor, and checks the network.
    pub fn finish(mut self, output: &str) -> Result<Nnet> {
        let input = descriptor::parse(output)?;
        self.add_node(
            "output",
            NodeKind::Output {
                input,
                is_quadratic: false,
            },
        );
        self.nnet.check()?;
        Ok(self.nnet)
    }

    fn add_node(&mut self, name: &str, kind: NodeKind) {
        self.nnet.nodes.push(Node {
            name: name.to_owned(),
            kind,
        });
    }
}
