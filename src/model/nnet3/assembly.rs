//! Puts a network together node by node, each with a component of its own.

use std::collections::HashSet;

use super::init::with_defaults;
use super::node::{Node, NodeKind};
use super::{Nnet, Type, descriptor};
use crate::error::{Result, ensure};
use crate::limits;
use crate::model::Value;

pub struct Assembly {
    nnet: Nnet,
    with_columns: HashSet<String>,
    values: usize,
}

impl Assembly {
    /// Begins with the node `input`.
    pub fn new(dim: usize) -> Self {
        let input = Node {
            name: "input".into(),
            kind: NodeKind::Input { dim },
        };
        Self {
            values: 0,
            with_columns: [input.name.clone()].into(),
            nnet: Nnet {
                nodes: vec![input],
                components: Vec::new(),
            },
        }
    }

    /// Whether `descriptor` is a node that Kaldi can take a range of columns from.
    pub fn has_columns(&self, descriptor: &str) -> bool {
        self.with_columns.contains(descriptor)
    }

    /// Returns the node's name.
    pub fn add(
        &mut self,
        kind: Type,
        fields: Vec<(&'static str, Value)>,
        input: &str,
    ) -> Result<String> {
        let name = format!(
            "{}{}",
            kind.name()
                .trim_end_matches("Component")
                .to_ascii_lowercase(),
            self.nnet.nodes.len()
        );
        self.add_named(&name, kind, fields, input).map(|()| name)
    }

    /// A node that may have been read already, as a cycle needs.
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
        // Sizes alone, which cost a file nothing, can call for large matrices.
        const MOST_VALUES: usize = 2 * limits::EXPANDED_WEIGHTS;
        self.values += fields
            .iter()
            .filter_map(|(_, value)| value.floats())
            .map(<[f32]>::len)
            .sum::<usize>();
        ensure!(
            self.values <= MOST_VALUES,
            "its nnet3 form has more parameters than the limit of {MOST_VALUES}"
        );
        self.nnet
            .components
            .push((name.to_owned(), with_defaults(kind, fields)?));
        let kind = NodeKind::Component {
            component: name.to_owned(),
            input: descriptor::parse(input)?,
        };
        self.nnet.nodes.push(Node {
            name: name.to_owned(),
            kind,
        });
        self.with_columns.insert(name.to_owned());
        Ok(())
    }

    pub fn add_range(&mut self, source: &str, offset: usize, dim: usize) -> String {
        let name = format!("range{}", self.nnet.nodes.len());
        self.nnet.nodes.push(Node {
            name: name.clone(),
            kind: NodeKind::DimRange {
                source: source.into(),
                offset,
                dim,
            },
        });
        name
    }

    pub fn finish(mut self, output: &str) -> Result<Nnet> {
        let kind = NodeKind::Output {
            input: descriptor::parse(output)?,
            is_quadratic: false,
        };
        self.nnet.nodes.push(Node {
            name: "output".into(),
            kind,
        });
        self.nnet.index()?;
        Ok(self.nnet)
    }
}
