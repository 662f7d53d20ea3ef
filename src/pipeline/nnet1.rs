//! What `nnet-forward` computes.

use super::cutter::Policy;
use super::{Cutter, Recipe};
use crate::error::{Result, ensure, error};
use crate::graph::{Builder, Source};
use crate::log::{log, warning};
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::nnet1::Nnet;
use crate::ops::Unary;

#[derive(Default)]
pub struct Nnet1Options {
    pub transform: Nnet,
    pub no_softmax: bool,
    pub apply_log: bool,
    pub priors: Option<ClassPriors>,
}

pub struct ClassPriors {
    pub counts: Vec<f64>,
    pub scale: f32,
    /// A class that is rarer than this is switched off.
    pub floor: f32,
}

impl ClassPriors {
    /// What to add to each output.
    pub fn terms(&self) -> Result<Vec<f32>> {
        let total: f64 = self.counts.iter().sum();
        ensure!(total > 0.0 && total.is_finite(), "the class frame counts add up to {total}");
        let shares = self.counts.iter().map(|count| count / total);
        log!(
            "Switched off {} classes that are rarer than the prior floor",
            shares.clone().filter(|&share| share < self.floor.into()).count()
        );
        let log_prior =
            |share: f64| if share < self.floor.into() { f32::MAX.sqrt() } else { (share + 1e-20).ln() as f32 };
        Ok(shares.map(|share| -self.scale * log_prior(share)).collect())
    }
}

impl Nnet1Options {
    pub fn recipe(mut self, mut nnet: Nnet) -> Result<Recipe> {
        ensure!(!(self.apply_log && self.no_softmax), "--apply-log and --no-softmax cannot be used together");
        let input_dim =
            self.transform.input_dim().or(nnet.input_dim()).ok_or_else(|| error!("the network has no components"))?;
        if self.no_softmax && !nnet.remove_softmax() {
            warning!("--no-softmax has no effect: the last component is no softmax");
        }
        let mut graph = Builder::default();
        let mut x = graph.source(Source::Features, input_dim)?;
        for part in [&mut self.transform, &mut nnet] {
            part.set_dropout_rate(0.0)?;
            x = part.lower(&mut graph, x)?;
        }
        if self.apply_log {
            x = graph.map(x, &[Unary::Plus(LEAST_PROBABILITY), Unary::Log])?;
        }
        if let Some(priors) = self.priors {
            ensure!(
                priors.counts.len() == x.dim(),
                "there are {} class frame counts, but the network has {} outputs",
                priors.counts.len(),
                x.dim()
            );
            x = graph.shift(x, &priors.terms()?)?;
        }
        Ok(Recipe { graph: graph.finish(x)?, cutter: Cutter { input_dim, ivector_dim: 0, policy: Policy::Whole } })
    }
}
