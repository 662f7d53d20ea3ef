//! The four kinds of node, and their config lines.

use super::Dims;
use super::config::ConfigLine;
use super::descriptor::{self, Descriptor, show_parts};
use crate::error::{Result, bail, error, excerpt};

#[derive(Clone)]
pub struct Node {
    pub name: String,
    pub kind: NodeKind,
}

/// Each `input` is a list of parts, whose columns lie side by side.
#[derive(Clone)]
pub enum NodeKind {
    /// Rows that the caller supplies, such as features or i-vectors.
    Input { dim: usize },
    /// The component of this name, applied to the input.
    Component {
        component: String,
        input: Vec<Descriptor>,
    },
    /// `dim` columns of the node `source`, from column `offset` on.
    DimRange {
        source: String,
        offset: usize,
        dim: usize,
    },
    /// Rows that the caller may ask for. No node can read them.
    Output {
        input: Vec<Descriptor>,
        /// Whether training used a quadratic objective, and not a linear one. It is kept only to be written again.
        is_quadratic: bool,
    },
}

impl Node {
    pub fn parse(mut line: ConfigLine) -> Result<Self> {
        let name = line.name("name")?;
        let kind = parse_kind(line).map_err(|error| error!("node {name}: {error}"))?;
        Ok(Self { name, kind })
    }

    /// The line that defines it in a file. The info tools pass `dims`, which the line then shows too.
    pub fn config_line(&self, dims: Option<Dims>) -> String {
        let name = &self.name;
        match &self.kind {
            NodeKind::Input { dim } => format!("input-node name={name} dim={dim}"),
            NodeKind::DimRange {
                source,
                offset,
                dim,
            } => {
                format!(
                    "dim-range-node name={name} input-node={source} dim-offset={offset} dim={dim}"
                )
            }
            NodeKind::Component { component, input } => {
                let input = show_parts(input);
                let mut line =
                    format!("component-node name={name} component={component} input={input}");
                if let Some(dims) = dims {
                    line += &format!(" input-dim={} output-dim={}", dims.input, dims.output);
                }
                line
            }
            NodeKind::Output {
                input,
                is_quadratic,
            } => {
                let mut line = format!("output-node name={name} input={}", show_parts(input));
                if let Some(dims) = dims {
                    line += &format!(" dim={}", dims.output);
                }
                let objective = if *is_quadratic { "quadratic" } else { "linear" };
                format!("{line} objective={objective}")
            }
        }
    }

    pub fn is_input(&self) -> bool {
        matches!(self.kind, NodeKind::Input { .. })
    }

    pub fn is_output(&self) -> bool {
        matches!(self.kind, NodeKind::Output { .. })
    }

    /// The parts of its descriptor. Empty for the kinds that have none.
    pub fn input(&self) -> &[Descriptor] {
        match &self.kind {
            NodeKind::Component { input, .. } | NodeKind::Output { input, .. } => input,
            NodeKind::Input { .. } | NodeKind::DimRange { .. } => &[],
        }
    }

    /// The name of the component that it applies.
    pub fn component(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Component { component, .. } => Some(component),
            _ => None,
        }
    }

    /// The names of the nodes that it reads, once for each mention.
    pub fn sources(&self) -> Vec<&str> {
        if let NodeKind::DimRange { source, .. } = &self.kind {
            return vec![source];
        }
        let mut names = Vec::new();
        for part in self.input() {
            part.collect_names(&mut names);
        }
        names
    }

    /// Makes it read the node `new` wherever it reads `old`.
    pub fn redirect(&mut self, old: &str, new: &str) {
        match &mut self.kind {
            NodeKind::Component { input, .. } | NodeKind::Output { input, .. } => {
                for part in input {
                    part.rename(old, new);
                }
            }
            NodeKind::DimRange { source, .. } if source == old => new.clone_into(source),
            NodeKind::DimRange { .. } | NodeKind::Input { .. } => {}
        }
    }
}

/// Takes all that is left of a line once the node's name has been taken.
fn parse_kind(mut line: ConfigLine) -> Result<NodeKind> {
    let kind = match line.directive.as_str() {
        "input-node" => NodeKind::Input {
            dim: line.size("dim", 1)?,
        },
        "component-node" => NodeKind::Component {
            component: line.name("component")?,
            input: parse_input(&mut line)?,
        },
        "dim-range-node" => NodeKind::DimRange {
            source: line.name("input-node")?,
            offset: line.size("dim-offset", 0)?,
            dim: line.size("dim", 1)?,
        },
        "output-node" => NodeKind::Output {
            is_quadratic: has_quadratic_objective(&mut line)?,
            input: parse_input(&mut line)?,
        },
        other => bail!("{} is not a kind of node", excerpt(other.as_bytes())),
    };
    line.finish()?;
    Ok(kind)
}

fn parse_input(line: &mut ConfigLine) -> Result<Vec<Descriptor>> {
    descriptor::parse(&line.required::<String>("input")?)
}

fn has_quadratic_objective(line: &mut ConfigLine) -> Result<bool> {
    match line.optional::<String>("objective")?.as_deref() {
        None | Some("linear") => Ok(false),
        Some("quadratic") => Ok(true),
        Some(other) => bail!(
            "the objective must be linear or quadratic, not {}",
            excerpt(other.as_bytes())
        ),
    }
}
