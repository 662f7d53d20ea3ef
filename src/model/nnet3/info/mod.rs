//! The text of `nnet3-info` and `nnet3-am-info`. Scripts parse it, so it keeps Kaldi's keys, order and punctuation.

mod components;
mod line;
mod training;

use super::parameters::parameter_count;
use super::{Dims, Nnet};
use crate::error::Result;
use crate::graph::FrameContext;
use crate::io::number::show;
use crate::model::{NetworkFile, summary};

impl NetworkFile<Nnet> {
    /// The dimensions and priors of an acoustic model, and then [`Nnet::info`].
    pub fn acoustic_info(&self, verbosity: i32) -> Result<String> {
        let nnet = &self.network;
        let priors = self.priors();
        let dim_or_minus_one = |name| nnet.input_dim(name).map_or(-1, |dim| dim as i64);
        let mut text = format!("input-dim: {}\n", dim_or_minus_one("input"));
        text += &format!("ivector-dim: {}\n", dim_or_minus_one("ivector"));
        text += &format!("num-pdfs: {}\n", nnet.output_dim()?);
        text += &format!("prior-dimension: {}\n", priors.len());
        if !priors.is_empty() {
            text += &format!("prior-sum: {}\n", show(summary::sum(priors)));
            text += &format!("prior-min: {}\n", show(summary::min(priors)));
            text += &format!("prior-max: {}\n", show(summary::max(priors)));
        }
        text += "# Nnet info follows.\n";
        text += &nnet.info(verbosity)?;
        Ok(text)
    }
}

impl Nnet {
    /// A few totals, and then a line for each node and each component. A verbosity of 2 or more adds singular values.
    pub fn info(&self, verbosity: i32) -> Result<String> {
        let index = self.index()?;
        let mut text = String::new();
        if self.is_simple() {
            let FrameContext { left, right } = self.context()?;
            text += &format!("left-context: {left}\nright-context: {right}\n");
        }
        let parameters: usize = self
            .components
            .iter()
            .map(|(_, component)| parameter_count(component))
            .sum();
        text += &format!("num-parameters: {parameters}\n");
        text += &format!("modulus: {}\n", self.modulus());
        for node in &self.nodes {
            let dims = Dims {
                input: index.input_dim(node)?,
                output: index.nodes[node.name.as_str()].dim,
            };
            text += &format!("{}\n", node.config_line(Some(dims)));
        }
        for (name, component) in &self.components {
            let description = components::describe(component, verbosity)?;
            text += &format!("component name={name} type={description}\n");
        }
        Ok(text)
    }

    /// Kaldi calls a network *simple* if it has the nodes `output` and `input`, and among any further inputs `ivector`.
    /// Only such a network is given a context.
    fn is_simple(&self) -> bool {
        let inputs = self.nodes.iter().filter(|node| node.is_input()).count();
        self.output_dim().is_ok()
            && self.input_dim("input").is_some()
            && (inputs == 1 || self.input_dim("ivector").is_some())
    }
}
