//! The edits that rename and remove nodes. An *orphan* is a node that no output needs, or a component that no node uses.

use std::collections::{HashMap, HashSet};

use super::matches_pattern;
use crate::error::{Result, bail, ensure};
use crate::model::nnet3::Nnet;
use crate::model::nnet3::descriptor::Descriptor;
use crate::model::nnet3::node::{Node, NodeKind};

/// The new name of a node that is called `output` but is not an output node. No config can give a name with a space.
const DISPLACED_OUTPUT: &str = " output";

impl Nnet {
    /// Replaces all output nodes by one named `output`, which gives the values of the node `name`, of any kind.
    pub fn select_output(&mut self, name: &str) -> Result<()> {
        let Some(node) = self.nodes.iter().find(|node| node.name == name) else {
            bail!("the network has no node named {name}; nnet3-info lists its nodes");
        };
        let mut input = if node.is_output() {
            node.input().to_vec()
        } else {
            vec![Descriptor::node(name)]
        };
        self.nodes.retain(|node| !node.is_output());

        // A node of another kind may still have the name that the new one needs.
        self.rename_everywhere("output", DISPLACED_OUTPUT);
        for part in &mut input {
            part.rename("output", DISPLACED_OUTPUT);
        }
        self.nodes.push(Node {
            name: "output".to_owned(),
            kind: NodeKind::Output {
                input,
                is_quadratic: false,
            },
        });
        Ok(())
    }

    pub(super) fn rename_node(&mut self, old: &str, new: &str) -> Result<()> {
        ensure!(!self.has_node(new), "there is a node named {new} already");
        ensure!(self.has_node(old), "there is no node named {old}");
        self.rename_everywhere(old, new);
        Ok(())
    }

    /// Renames a node, and every mention of it.
    fn rename_everywhere(&mut self, old: &str, new: &str) {
        for node in &mut self.nodes {
            if node.name == old {
                new.clone_into(&mut node.name);
            }
            node.redirect(old, new);
        }
    }

    pub(super) fn remove_output_nodes(&mut self, pattern: &str) -> Result<()> {
        self.nodes
            .retain(|node| !(node.is_output() && matches_pattern(&node.name, pattern)));
        ensure!(
            self.nodes.iter().any(Node::is_output),
            "all outputs would be removed"
        );
        Ok(())
    }

    /// Removes the nodes that no output needs, except for input nodes.
    pub(super) fn remove_orphan_nodes(&mut self) {
        let needed = self.needed_nodes();
        self.nodes
            .retain(|node| needed.contains(&node.name) || node.is_input());
    }

    pub(super) fn remove_orphan_nodes_and_inputs(&mut self) {
        let needed = self.needed_nodes();
        self.nodes.retain(|node| needed.contains(&node.name));
    }

    pub(super) fn remove_orphan_components(&mut self) {
        let used: HashSet<&str> = self.nodes.iter().filter_map(Node::component).collect();
        self.components
            .retain(|(name, _)| used.contains(name.as_str()));
    }

    /// The names of the outputs, and of all nodes that they read, directly or not.
    fn needed_nodes(&self) -> HashSet<String> {
        let by_name: HashMap<&str, &Node> = self
            .nodes
            .iter()
            .map(|node| (node.name.as_str(), node))
            .collect();
        let mut needed = HashSet::new();
        let mut to_visit: Vec<&Node> = self.nodes.iter().filter(|node| node.is_output()).collect();
        while let Some(node) = to_visit.pop() {
            let is_new = needed.insert(node.name.clone());
            if is_new {
                let sources = node.sources().into_iter();
                to_visit.extend(sources.filter_map(|name| by_name.get(name).copied()));
            }
        }
        needed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::read_bytes;

    #[test]
    fn any_node_can_be_selected_when_a_hidden_one_is_named_output() {
        let text = "<Nnet3>
input-node name=input dim=3
dim-range-node name=output input-node=input dim-offset=0 dim=2
dim-range-node name=narrow input-node=output dim-offset=0 dim=1
output-node name=twice input=Append(output, output)

<NumComponents> 0
</Nnet3>
";
        for (name, dim) in [("input", 3), ("output", 2), ("narrow", 1), ("twice", 4)] {
            let mut nnet: Nnet = read_bytes(text.as_bytes()).unwrap();
            nnet.select_output(name).unwrap();
            assert_eq!(nnet.output_dim().unwrap(), dim, "{name}");
        }
    }
}
