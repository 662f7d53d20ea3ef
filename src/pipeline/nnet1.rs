//! What `nnet-forward` computes.

use super::cutter::Policy;
use super::{Cutter, Recipe};
use crate::error::{Result, ensure, error};
use crate::graph::{Builder, Source};
use crate::io::{self, options::given};
use crate::log::{log, warning};
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::nnet1::Nnet;
use crate::ops::Unary;

// What `nnet-forward` does before and after its network.
#[derive(clap::Args)]
pub struct Surroundings {
    /// A network to run first
    #[arg(long, value_name = "FILE")]
    feature_transform: Option<String>,
    /// Leave out a final softmax
    #[arg(long)]
    no_softmax: bool,
    /// Take the logarithm of the output
    #[arg(long)]
    apply_log: bool,
    /// A vector of counts, whose log-frequencies are subtracted from the output
    #[arg(long, value_name = "FILE")]
    class_frame_counts: Option<String>,
    /// The weight of those log-frequencies
    #[arg(long, default_value_t = 1.0)]
    prior_scale: f32,
    /// A class that is rarer than this is switched off
    #[arg(long, default_value = "1e-10")]
    prior_floor: f32,
}

impl Surroundings {
    /// The first option given that no other family has.
    pub fn first_of_nnet1(&self) -> Option<&'static str> {
        (given(&self.feature_transform).map(|_| "--feature-transform"))
            .or(given(&self.class_frame_counts).map(|_| "--class-frame-counts"))
            .or(self.no_softmax.then_some("--no-softmax"))
    }

    pub fn first(&self) -> Option<&'static str> {
        self.first_of_nnet1()
            .or(self.apply_log.then_some("--apply-log"))
    }

    pub fn open(&self) -> Result<Nnet1Options> {
        let transform = given(&self.feature_transform)
            .map(Nnet::open)
            .transpose()?
            .unwrap_or_default();
        let counts = given(&self.class_frame_counts).map(io::read).transpose()?;
        let priors = counts.map(|counts| ClassPriors {
            counts,
            scale: self.prior_scale,
            floor: self.prior_floor,
        });
        Ok(Nnet1Options {
            transform,
            no_softmax: self.no_softmax,
            apply_log: self.apply_log,
            priors,
        })
    }
}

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
        ensure!(
            total > 0.0 && total.is_finite(),
            "the class frame counts add up to {total}"
        );
        let shares = self.counts.iter().map(|count| count / total);
        log!(
            "Switched off {} classes that are rarer than the prior floor",
            shares
                .clone()
                .filter(|&share| share < self.floor.into())
                .count()
        );
        let log_prior = |share: f64| {
            if share < self.floor.into() {
                f32::MAX.sqrt()
            } else {
                (share + 1e-20).ln() as f32
            }
        };
        Ok(shares.map(|share| -self.scale * log_prior(share)).collect())
    }
}

impl Nnet1Options {
    pub fn recipe(mut self, mut nnet: Nnet) -> Result<Recipe> {
        ensure!(
            !(self.apply_log && self.no_softmax),
            "--apply-log and --no-softmax cannot be used together"
        );
        let input_dim = self
            .transform
            .input_dim()
            .or(nnet.input_dim())
            .ok_or_else(|| error!("the network has no components"))?;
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
        Ok(Recipe {
            graph: graph.finish(x)?,
            cutter: Cutter {
                input_dim,
                ivector_dim: 0,
                policy: Policy::Whole,
            },
        })
    }
}
