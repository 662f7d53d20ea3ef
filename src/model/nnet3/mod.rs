//! nnet3: a graph of named nodes, and the named components that they apply.
//!
//! A file holds the nodes as lines of text, even when it is binary, and then the components:
//!
//! ```text
//! <Nnet3>
//! input-node name=input dim=40
//! component-node name=tdnn1 component=tdnn1.affine input=Append(Offset(input, -1), input)
//! output-node name=output input=tdnn1 objective=linear
//!
//! <NumComponents> 1
//! <ComponentName> tdnn1.affine <AffineComponent> ... </AffineComponent>
//! </Nnet3>
//! ```
//!
//! A *node* has a row of values at each time. A *component* holds parameters, and several nodes may share one. What
//! follows `input=` is a *descriptor*, which says how a node's input is put together from other nodes.

mod assembly;
mod components;
mod config;
mod context;
mod descriptor;
mod edit;
mod index;
mod info;
mod init;
mod layouts;
mod lower;
mod node;
mod parameters;
mod statistics;
mod svd;

pub use assembly::Assembly;
pub use layouts::Type;
pub use parameters::is_updatable;
pub use statistics::{batch_moments_in_use, set_batch_moments};

use self::config::ConfigLine;
use self::node::{Node, NodeKind};
use super::{Component, Value};
use crate::error::{Result, bail, excerpt};
use crate::io::{Decode, Encode, Reader, Writer};

#[derive(Clone)]
pub struct Nnet {
    nodes: Vec<Node>,
    /// Each with its name, in the order of the file. Their statistics are sums, where the file has averages; see
    /// `statistics.rs`.
    pub(super) components: Vec<(String, Component)>,
}

/// The widths of what a node or a component reads and gives.
#[derive(Clone, Copy)]
pub struct Dims {
    pub input: usize,
    pub output: usize,
}

impl Nnet {
    /// The dimension of the input node of this name, if there is one.
    pub fn input_dim(&self, name: &str) -> Option<usize> {
        self.nodes.iter().find_map(|node| match node.kind {
            NodeKind::Input { dim } if node.name == name => Some(dim),
            _ => None,
        })
    }

    /// In the order of the file.
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| node.name.as_str())
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.name == name)
    }

    /// The dimension of the output node named `output`.
    pub fn output_dim(&self) -> Result<usize> {
        match self.index()?.nodes.get("output") {
            Some(entry) if entry.node.is_output() => Ok(entry.dim),
            _ => bail!("the network has no output node named \"output\""),
        }
    }

    /// Today's Kaldi reads every type of nnet3, so an upgrade is just a copy. This adds a line to
    /// `changes` for each component that the copy will write in a newer form.
    pub fn upgrade(&self, changes: &mut Vec<String>) {
        for (name, component) in &self.components {
            if component.had_old_encoding || component.nested().any(|inner| inner.had_old_encoding)
            {
                let name = excerpt(name.as_bytes());
                changes.push(format!("Rewrote component {name} in today's encoding"));
            }
        }
    }

    /// Calls `change` on each component, and then on those inside it.
    fn for_each_component(&mut self, mut change: impl FnMut(&mut Component)) {
        for (_, component) in &mut self.components {
            for_each_within(component, &mut change);
        }
    }
}

/// Calls `change` on a component, and then on those inside it, at any depth.
fn for_each_within(component: &mut Component, change: &mut impl FnMut(&mut Component)) {
    change(component);
    for inner in component.networks_mut().flatten() {
        for_each_within(inner, change);
    }
}

/// Restores the last entry of an old `<ColumnMap>`. The versions of Kaldi that stored a permutation
/// as floats lost that entry, which was always the last column.
fn repair_column_map(component: &mut Component) {
    if component.had_old_encoding
        && let Some(Value::Ints(columns)) = component.get_mut("<ColumnMap>")
        && let Some(last) = columns.len().checked_sub(1)
    {
        columns[last] = last as i32;
    }
}

/// Reads the lines of the graph, and the token `<NumComponents>` that ends them.
fn read_nodes(reader: &mut Reader) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    while !reader.eat("<NumComponents>")? {
        let Some(line) = reader.line()? else {
            return Err(reader.expected("<NumComponents>"));
        };
        if let Some(line) = ConfigLine::parse(&String::from_utf8_lossy(&line))? {
            nodes.push(Node::parse(line)?);
        }
    }
    Ok(nodes)
}

impl Decode for Nnet {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<Nnet3>")?;
        let nodes = read_nodes(reader)?;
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
        nnet.check()?;
        nnet.for_each_component(statistics::averages_to_sums);
        Ok(nnet)
    }
}

impl Encode for Nnet {
    fn encode(&self, writer: &mut Writer) {
        writer.bytes(b"<Nnet3> \n");
        for node in &self.nodes {
            writer.bytes(format!("{}\n", node.config_line(None)).as_bytes());
        }
        // An empty line ends the graph.
        writer.token("\n<NumComponents>");
        writer.count(self.components.len());
        writer.newline();
        for (name, component) in &self.components {
            let mut stored = component.clone();
            for_each_within(&mut stored, &mut statistics::sums_to_averages);
            writer.token(&format!("<ComponentName> {name}"));
            stored.write_bracketed(writer);
            writer.newline();
        }
        writer.token("</Nnet3>");
    }
}
