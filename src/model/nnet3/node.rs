//! The four kinds of node, and their config lines.

use super::config::ConfigLine;
use super::descriptor::{self, Descriptor, show_parts};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::limits;

#[derive(Clone)]
pub struct Node {
    pub name: String,
    pub kind: NodeKind,
}

#[derive(Clone)]
pub enum NodeKind {
    Input {
        dim: usize,
    },
    Component {
        component: String,
        input: Vec<Descriptor>,
    },
    DimRange {
        source: String,
        offset: usize,
        dim: usize,
    },
    Output {
        input: Vec<Descriptor>,
        is_quadratic: bool,
    },
}

pub fn size(line: &mut ConfigLine, key: &str, least: usize) -> Result<usize> {
    let size = line.required(key)?;
    ensure!(
        (least..=limits::DIM).contains(&size),
        "{key} must be from {least} to the limit of {}, not {size}",
        limits::DIM
    );
    Ok(size)
}

impl Node {
    pub fn parse(mut line: ConfigLine) -> Result<Self> {
        let name = line.name("name")?;
        let kind = Self::parse_kind(&mut line).and_then(|kind| line.finish().map(|()| kind));
        Ok(Self {
            kind: kind.map_err(|error| error!("node {name}: {error}"))?,
            name,
        })
    }

    fn parse_kind(line: &mut ConfigLine) -> Result<NodeKind> {
        let input = |line: &mut ConfigLine| descriptor::parse(&line.required::<String>("input")?);
        Ok(match line.directive.as_str() {
            "input-node" => NodeKind::Input {
                dim: size(line, "dim", 1)?,
            },
            "component-node" => NodeKind::Component {
                component: line.name("component")?,
                input: input(line)?,
            },
            "dim-range-node" => NodeKind::DimRange {
                source: line.name("input-node")?,
                offset: size(line, "dim-offset", 0)?,
                dim: size(line, "dim", 1)?,
            },
            "output-node" => {
                let is_quadratic = match line.optional::<String>("objective")?.as_deref() {
                    None | Some("linear") => false,
                    Some("quadratic") => true,
                    Some(other) => {
                        bail!(
                            "the objective must be linear or quadratic, not {}",
                            excerpt(other.as_bytes())
                        )
                    }
                };
                NodeKind::Output {
                    input: input(line)?,
                    is_quadratic,
                }
            }
            other => bail!("{} is not a kind of node", excerpt(other.as_bytes())),
        })
    }

    /// The info tools add the dimensions of the input and of the node.
    pub fn config_line(&self, dims: Option<(usize, usize)>) -> String {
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
                let dims = dims
                    .map(|(input, output)| format!(" input-dim={input} output-dim={output}"))
                    .unwrap_or_default();
                format!(
                    "component-node name={name} component={component} input={}{dims}",
                    show_parts(input)
                )
            }
            NodeKind::Output {
                input,
                is_quadratic,
            } => {
                let dim = dims
                    .map(|(_, dim)| format!(" dim={dim}"))
                    .unwrap_or_default();
                format!(
                    "output-node name={name} input={}{dim} objective={}",
                    show_parts(input),
                    if *is_quadratic { "quadratic" } else { "linear" }
                )
            }
        }
    }

    pub fn is_output(&self) -> bool {
        matches!(self.kind, NodeKind::Output { .. })
    }

    /// Empty for the kinds that have no descriptor.
    pub fn input(&self) -> &[Descriptor] {
        match &self.kind {
            NodeKind::Component { input, .. } | NodeKind::Output { input, .. } => input,
            _ => &[],
        }
    }

    pub fn component(&self) -> Option<&str> {
        if let NodeKind::Component { component, .. } = &self.kind {
            Some(component)
        } else {
            None
        }
    }

    /// The names of the nodes that it reads.
    pub fn sources(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.input()
            .iter()
            .for_each(|part| part.for_each_name(&mut |name| names.push(name)));
        if let NodeKind::DimRange { source, .. } = &self.kind {
            names.push(source);
        }
        names
    }

    pub fn redirect(&mut self, old: &str, new: &str) {
        match &mut self.kind {
            NodeKind::Component { input, .. } | NodeKind::Output { input, .. } => {
                input.iter_mut().for_each(|part| part.rename(old, new))
            }
            NodeKind::DimRange { source, .. } if source == old => new.clone_into(source),
            _ => {}
        }
    }
}
