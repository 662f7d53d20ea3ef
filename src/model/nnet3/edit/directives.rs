//! Carries out the lines of a config, which define nodes and components, and lines of edits, which change them.
//!
//! ```text
//! a config     component name=softmax type=SoftmaxComponent dim=10
//!              component-node name=softmax component=softmax input=tdnn5
//! edits        set-learning-rate name=tdnn* learning-rate=0.002
//!              remove-orphans
//! ```

use std::collections::HashSet;

use super::{is_affine, set_learning_rate};
use crate::error::{Result, bail, ensure};
use crate::io::Context;
use crate::log::log;
use crate::model::Component;
use crate::model::nnet3::config::{ConfigLine, for_each_line};
use crate::model::nnet3::node::Node;
use crate::model::nnet3::parameters::LEARNING_RATE;
use crate::model::nnet3::{Nnet, Type, init};

impl Nnet {
    /// Adds nodes and components, or replaces those of the same names.
    pub fn apply_config(&mut self, lines: &[String], context: &Context) -> Result<()> {
        // A node and a component may have the same name.
        let mut new_components = HashSet::new();
        let mut new_nodes = HashSet::new();
        for_each_line(lines, |mut line| {
            if line.directive == "component" {
                let name = line.name("name")?;
                let component = init::component(&name, line, context)
                    .map_err(|error| error.in_component(&name))?;
                ensure!(
                    new_components.insert(name.clone()),
                    "the config defines {name} twice"
                );
                self.define_component(name, component);
            } else {
                let node = Node::parse(line)?;
                ensure!(
                    new_nodes.insert(node.name.clone()),
                    "the config defines {} twice",
                    node.name
                );
                self.define_node(node);
            }
            Ok(())
        })?;
        self.check()
    }

    /// As in Kaldi, a component that is defined again keeps its place.
    fn define_component(&mut self, name: String, component: Component) {
        match self
            .components
            .iter_mut()
            .find(|(old_name, _)| *old_name == name)
        {
            Some((_, old)) => *old = component,
            None => self.components.push((name, component)),
        }
    }

    /// As in Kaldi, a node that is defined again moves to the end.
    fn define_node(&mut self, node: Node) {
        self.nodes.retain(|old| old.name != node.name);
        self.nodes.push(node);
    }

    pub fn apply_edits(&mut self, lines: &[String]) -> Result<()> {
        for_each_line(lines, |mut line| {
            self.apply_edit(&mut line)?;
            line.finish()
        })
    }

    fn apply_edit(&mut self, line: &mut ConfigLine) -> Result<()> {
        let has_rate = |component: &Component| component.has(LEARNING_RATE);
        let has_dropout = |component: &Component| component.has("<DropoutProportion>");
        match line.directive.as_str() {
            "convert-to-fixed-affine" => self.change_components(line, is_affine, |component| {
                *component =
                    component.recast(Type::FixedAffine, &["<LinearParams>", "<BiasParams>"]);
            }),
            "set-learning-rate" => {
                let rate = line.required("learning-rate")?;
                self.change_components(line, has_rate, |component| {
                    set_learning_rate(component, rate)
                })
            }
            "set-learning-rate-factor" => {
                let factor: f32 = line.required("learning-rate-factor")?;
                self.change_components(line, has_rate, |component| {
                    component.set("<LearningRateFactor>", factor)
                })
            }
            "set-dropout-proportion" => {
                let proportion: f32 = line.required("proportion")?;
                self.change_components(line, has_dropout, |component| {
                    component.set("<DropoutProportion>", proportion)
                })
            }
            "remove-orphan-nodes" => self.remove_orphan_nodes_as_asked(line),
            "remove-orphan-components" => {
                self.remove_orphan_components();
                Ok(())
            }
            "remove-orphans" => {
                self.remove_orphan_nodes_as_asked(line)?;
                self.remove_orphan_components();
                Ok(())
            }
            "rename-node" => self.rename_node(&line.name("old-name")?, &line.name("new-name")?),
            "remove-output-nodes" => self.remove_output_nodes(&line.required::<String>("name")?),
            "reduce-rank" => {
                self.reduce_rank(&line.required::<String>("name")?, line.required("rank")?)
            }
            "apply-svd" => self.apply_svd(line),
            unknown => bail!("the edit directive {unknown} is unknown"),
        }
    }

    /// Calls `change` on the components that `is_wanted` accepts and that match the line's `name=`, if it has one.
    fn change_components(
        &mut self,
        line: &mut ConfigLine,
        is_wanted: fn(&Component) -> bool,
        change: impl Fn(&mut Component),
    ) -> Result<()> {
        let pattern = line.optional("name")?.unwrap_or_else(|| "*".to_owned());
        let mut count = 0;
        for (_, component) in self.matching(&pattern, is_wanted) {
            change(component);
            count += 1;
        }
        log!("{} changed {count} components", line.directive);
        Ok(())
    }

    fn remove_orphan_nodes_as_asked(&mut self, line: &mut ConfigLine) -> Result<()> {
        if line.flag("remove-orphan-inputs")?.unwrap_or(false) {
            self.remove_orphan_nodes_and_inputs();
        } else {
            self.remove_orphan_nodes();
        }
        Ok(())
    }
}
