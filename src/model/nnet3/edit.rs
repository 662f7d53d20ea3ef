//! Changes to an nnet3 network: configs, edit directives, scaling and averaging.

use std::collections::{HashMap, HashSet};

use super::config::{ConfigLine, check_name};
use super::descriptor::Descriptor;
use super::node::{Node, NodeKind};
use super::statistics::times;
use super::{Nnet, Type, init};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::log::{log, warning};
use crate::model::layers::expanded;
use crate::model::{Component, Value};

pub const RATE: &str = "<LearningRate>";
/// The fields that all updatable components have.
pub const UPDATE_SETTINGS: [&str; 5] = [
    "<LearningRateFactor>",
    "<IsGradient>",
    "<MaxChange>",
    "<L2Regularize>",
    RATE,
];

pub fn is_updatable(c: &Component) -> bool {
    match Type::of(c) {
        Type::Composite => c.nested().any(is_updatable),
        _ => c.has(RATE) && (!c.has("<IsUpdatable>") || c.flag("<IsUpdatable>")),
    }
}

pub fn is_affine(c: &Component) -> bool {
    matches!(Type::of(c), Type::Affine | Type::NaturalGradientAffine)
}

/// Whether a field of single-precision values is learnt, and so takes part in scaling and averaging.
pub fn is_learnt(c: &Component, field: &str) -> bool {
    is_updatable(c) && field != "<SelfRepairConfig>"
}

/// `*` stands for any characters.
pub fn matches_pattern(name: &str, pattern: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
    let rest = name
        .strip_prefix(first)
        .and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)));
    rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}

fn set_learning_rate(c: &mut Component, rate: f32) {
    let rate = rate * c.float("<LearningRateFactor>");
    c.set(RATE, rate);
    c.networks_mut()
        .flatten()
        .filter(|inner| is_updatable(inner))
        .for_each(|inner| set_learning_rate(inner, rate));
}

const COUNTERS: [&str; 2] = ["<NumElementsClipped>", "<NumElementsProcessed>"];

fn scale(c: &mut Component, factor: f32) {
    for index in 0..c.fields.len() {
        let is_learnt = is_learnt(c, c.fields[index].0);
        match &mut c.fields[index] {
            (name, Value::Int(count)) if COUNTERS.contains(name) => {
                *count = (*count as f32 * factor) as i32
            }
            (_, value @ (Value::Vector(_) | Value::Matrix(_))) if is_learnt => value
                .floats_mut()
                .into_iter()
                .flatten()
                .for_each(|x| *x = times(*x, factor)),
            (_, value) => value
                .doubles_mut()
                .into_iter()
                .flatten()
                .for_each(|x| *x = times(*x, factor.into())),
        }
    }
}

/// `c += weight * other`
fn add(c: &mut Component, weight: f32, other: &Component) -> Result<()> {
    ensure!(
        c.kind() == other.kind(),
        "the networks differ: one has a {} where another has a {}",
        c.name(),
        other.name()
    );
    for (name, theirs) in &other.fields {
        let (is_learnt, mut theirs) = (is_learnt(c, name), theirs.clone());
        let Some(ours) = c.get_mut(name) else {
            continue;
        };
        let check = |ours: usize, theirs: usize| {
            ensure!(
                ours == theirs,
                "the networks differ: {name} has {ours} values in one and {theirs} in another"
            );
            Ok(())
        };
        match (ours, &mut theirs) {
            (Value::Int(ours), Value::Int(theirs)) if COUNTERS.contains(name) => {
                *ours = (*ours as f32 + weight * *theirs as f32) as i32
            }
            (Value::Networks(ours), Value::Networks(theirs)) => {
                check(ours[0].len(), theirs[0].len())?;
                ours[0]
                    .iter_mut()
                    .zip(&theirs[0])
                    .try_for_each(|(ours, theirs)| add(ours, weight, theirs))?;
            }
            (ours @ (Value::Vector(_) | Value::Matrix(_)), theirs) if is_learnt => {
                let (ours, theirs) = (
                    ours.floats_mut().unwrap_or_default(),
                    theirs.floats().unwrap_or_default(),
                );
                check(ours.len(), theirs.len())?;
                ours.iter_mut()
                    .zip(theirs)
                    .for_each(|(ours, theirs)| *ours += weight * theirs);
            }
            (ours, theirs) => {
                let Some(sums) = theirs.doubles_mut().filter(|sums| !sums.is_empty()) else {
                    continue;
                };
                sums.iter_mut().for_each(|sum| *sum *= f64::from(weight));
                // Statistics that were never gathered are empty.
                match ours.doubles_mut().unwrap_or_default() {
                    [] => *ours = theirs.clone(),
                    own => {
                        check(own.len(), sums.len())?;
                        own.iter_mut().zip(sums).for_each(|(own, sum)| *own += *sum);
                    }
                }
            }
        }
    }
    Ok(())
}

/// Runs `action` on each line that is not blank, and blames a failure on its line.
fn for_each_line(lines: &[String], mut action: impl FnMut(ConfigLine) -> Result<()>) -> Result<()> {
    let mut run = |line: &str| ConfigLine::parse(line)?.map_or(Ok(()), &mut action);
    lines
        .iter()
        .zip(1..)
        .try_for_each(|(line, number)| run(line).map_err(|error| error.at_line(number)))
}

impl Nnet {
    pub fn scale(&mut self, factor: f32) {
        if factor != 1.0 {
            self.for_each_component(|c| scale(c, factor));
        }
    }

    /// `self += weight * other`
    pub fn add(&mut self, weight: f32, other: &Self) -> Result<()> {
        let counts = (self.components.len(), other.components.len());
        ensure!(
            counts.0 == counts.1,
            "the networks differ: one has {} components and another {}",
            counts.0,
            counts.1
        );
        for ((name, ours), (_, theirs)) in self.components.iter_mut().zip(&other.components) {
            add(ours, weight, theirs).map_err(|error| error.in_component(name))?;
        }
        Ok(())
    }

    pub fn set_learning_rate(&mut self, rate: f32) {
        self.matching("*", is_updatable)
            .for_each(|(_, c)| set_learning_rate(c, rate));
    }

    pub fn set_batch_norm_test_mode(&mut self, is_on: bool) {
        self.matching("*", |c| Type::of(c) == Type::BatchNorm)
            .for_each(|(_, c)| c.set("<TestMode>", is_on));
    }

    pub fn prepare_for_test(&mut self) -> Result<()> {
        for (name, c) in self.matching("*", |c| c.has("<TestMode>")) {
            c.set("<TestMode>", true);
            if Type::of(c) == Type::BatchNorm && c.number("<Count>") == 0.0 {
                warning!(
                    "The batch-norm {} has no statistics; its input is taken to have mean 0 and variance 1",
                    excerpt(name.as_bytes())
                );
            }
        }
        self.collapse()
    }

    pub fn convert_repeated_to_block(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        self.for_each_component(|c| {
            if c.has("<NumRepeats>") && outcome.is_ok() {
                let (count, weights, bias) = (
                    c.int("<NumRepeats>") as usize,
                    c.matrix("<LinearParams>").clone(),
                    c.vector("<BiasParams>").to_vec(),
                );
                outcome = expanded(count * weights.rows(), weights.cols()).map(|mut stack| {
                    stack
                        .as_mut_slice()
                        .chunks_mut(weights.as_slice().len())
                        .for_each(|block| block.copy_from_slice(weights.as_slice()));
                    let fields = [
                        ("<NumBlocks>", count.into()),
                        ("<LinearParams>", stack.into()),
                        ("<BiasParams>", bias.repeat(count).into()),
                    ];
                    *c = Component::new(Type::BlockAffine, fields);
                });
            }
        });
        outcome
    }

    /// Makes any node the one named `output`.
    pub fn select_output(&mut self, name: &str) -> Result<()> {
        let Some(node) = self.nodes.iter().find(|node| node.name == name) else {
            bail!("the network has no node named {name}; nnet3-info lists its nodes");
        };
        let (is_output, mut input) = (node.is_output(), node.input().to_vec());
        if !is_output {
            // A name that no config can have, in case the node itself is called `output`.
            let free = if name == "output" { " output" } else { name };
            self.nodes
                .iter_mut()
                .for_each(|node| node.redirect(name, free));
            self.nodes
                .iter_mut()
                .filter(|node| node.name == name)
                .for_each(|node| free.clone_into(&mut node.name));
            input = vec![Descriptor::node(free)];
        }
        self.nodes.retain(|node| !node.is_output());
        self.nodes.push(Node {
            name: "output".to_owned(),
            kind: NodeKind::Output {
                input,
                is_quadratic: false,
            },
        });
        Ok(())
    }

    /// Adds nodes and components. A node that is redefined moves to the end; a component keeps its place.
    pub fn apply_config(&mut self, lines: &[String]) -> Result<()> {
        let mut seen = HashSet::new();
        for_each_line(lines, |mut line| {
            let is_component = line.directive == "component";
            let name = if is_component {
                let name = line.name("name")?;
                let component =
                    init::component(&name, line).map_err(|error| error.in_component(&name))?;
                match self.components.iter_mut().find(|old| old.0 == name) {
                    Some(old) => old.1 = component,
                    None => self.components.push((name.clone(), component)),
                }
                name
            } else {
                let node = Node::parse(line)?;
                self.nodes.retain(|old| old.name != node.name);
                self.nodes.push(node.clone());
                node.name
            };
            ensure!(
                seen.insert((is_component, name.clone())),
                "the config defines {name} twice"
            );
            Ok(())
        })?;
        self.index().map(drop)
    }

    pub(super) fn matching<'a>(
        &'a mut self,
        pattern: &'a str,
        wanted: fn(&Component) -> bool,
    ) -> impl Iterator<Item = &'a mut (String, Component)> {
        self.components
            .iter_mut()
            .filter(move |(name, c)| matches_pattern(name, pattern) && wanted(c))
    }

    pub fn apply_edits(&mut self, lines: &[String]) -> Result<()> {
        for_each_line(lines, |mut line| {
            self.edit(&mut line)?;
            line.finish()
        })
    }

    fn edit(&mut self, line: &mut ConfigLine) -> Result<()> {
        let directive = line.directive.clone();
        let mut change = |line: &mut ConfigLine, wanted, action: &dyn Fn(&mut Component)| {
            let pattern = line.optional("name")?.unwrap_or_else(|| "*".to_owned());
            log!(
                "{directive} changed {} components",
                self.matching(&pattern, wanted)
                    .map(|(_, c)| action(c))
                    .count()
            );
            Ok(())
        };
        match directive.as_str() {
            "convert-to-fixed-affine" => change(line, is_affine, &|c| {
                *c = c.recast(Type::FixedAffine, &["<LinearParams>", "<BiasParams>"])
            }),
            "set-learning-rate" => {
                let rate = line.required("learning-rate")?;
                change(line, |c| c.has(RATE), &|c| set_learning_rate(c, rate))
            }
            "set-learning-rate-factor" => {
                let factor: f32 = line.required("learning-rate-factor")?;
                change(line, |c| c.has(RATE), &|c| {
                    c.set("<LearningRateFactor>", factor)
                })
            }
            "set-dropout-proportion" => {
                let proportion: f32 = line.required("proportion")?;
                change(line, |c| c.has("<DropoutProportion>"), &|c| {
                    c.set("<DropoutProportion>", proportion)
                })
            }
            "remove-orphan-nodes" | "remove-orphan-components" | "remove-orphans" => {
                if directive != "remove-orphan-components" {
                    self.remove_orphan_nodes(line.flag("remove-orphan-inputs")?.unwrap_or(false));
                }
                if directive != "remove-orphan-nodes" {
                    self.remove_orphan_components();
                }
                Ok(())
            }
            "rename-node" => self.rename_node(&line.name("old-name")?, &line.name("new-name")?),
            "remove-output-nodes" => {
                let pattern: String = line.required("name")?;
                self.nodes
                    .retain(|node| !(node.is_output() && matches_pattern(&node.name, &pattern)));
                ensure!(
                    self.nodes.iter().any(Node::is_output),
                    "all outputs would be removed"
                );
                Ok(())
            }
            "reduce-rank" => {
                self.reduce_rank(&line.required::<String>("name")?, line.required("rank")?)
            }
            "apply-svd" => self.apply_svd(line),
            _ => Err(error!("the edit directive {directive} is unknown")),
        }
    }

    pub(super) fn rename_node(&mut self, old: &str, new: &str) -> Result<()> {
        check_name(new)?;
        ensure!(
            self.nodes.iter().all(|node| node.name != new),
            "there is a node named {new} already"
        );
        let node = self
            .nodes
            .iter_mut()
            .find(|node| node.name == old)
            .ok_or_else(|| error!("there is no node named {old}"))?;
        new.clone_into(&mut node.name);
        self.nodes
            .iter_mut()
            .for_each(|node| node.redirect(old, new));
        Ok(())
    }

    /// Removes the nodes that no output needs.
    pub(super) fn remove_orphan_nodes(&mut self, even_inputs: bool) {
        let by_name: HashMap<&str, &Node> = self
            .nodes
            .iter()
            .map(|node| (node.name.as_str(), node))
            .collect();
        let (mut needed, mut waiting): (HashSet<String>, Vec<&Node>) = (
            HashSet::new(),
            self.nodes.iter().filter(|node| node.is_output()).collect(),
        );
        while let Some(node) = waiting.pop() {
            if needed.insert(node.name.clone()) {
                waiting.extend(
                    node.sources()
                        .into_iter()
                        .filter_map(|name| by_name.get(name).copied()),
                );
            }
        }
        self.nodes.retain(|node| {
            needed.contains(&node.name)
                || !even_inputs && matches!(node.kind, NodeKind::Input { .. })
        });
    }

    pub(super) fn remove_orphan_components(&mut self) {
        let used: HashSet<&str> = self.nodes.iter().filter_map(Node::component).collect();
        self.components
            .retain(|(name, _)| used.contains(name.as_str()));
    }

    /// Today's Kaldi reads all of nnet3, so only encodings change.
    pub fn upgrade(&self, changes: &mut Vec<String>) {
        let old = self
            .components
            .iter()
            .filter(|(_, c)| c.had_old_encoding || c.nested().any(|inner| inner.had_old_encoding));
        changes.extend(old.map(|(name, _)| {
            format!(
                "Rewrote component {} in today's encoding",
                excerpt(name.as_bytes())
            )
        }));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_matches_any_run() {
        for (pattern, matches) in [
            ("*", true),
            ("tdnn*.affine", true),
            ("*n*n*", true),
            ("tdnn", false),
            ("*.aff", false),
            ("tdnn1.*1.affine", false),
        ] {
            assert_eq!(
                super::matches_pattern("tdnn1.affine", pattern),
                matches,
                "{pattern}"
            );
        }
    }
}
