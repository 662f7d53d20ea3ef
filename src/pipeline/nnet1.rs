//! What `nnet-forward` computes: a feature transform, the network, and then optionally a log and the class priors.

use super::cutter::Policy;
use super::{Cutter, LoweredModel, ModelOptions, OutputOptions};
use crate::error::{Result, bail, ensure, ensure_option, option_error};
use crate::graph::{Builder, Source};
use crate::log::{log, option_warning};
use crate::model::Network;
use crate::model::layers::LEAST_PROBABILITY;
use crate::model::nnet1::Nnet;
use crate::ops::Unary;

pub fn lower_model(mut nnet: Nnet, options: &ModelOptions) -> Result<LoweredModel> {
    let output = &options.output;
    ensure_option!(
        !(output.apply_log && output.no_softmax),
        "`apply_log` and `no_softmax` cannot be used together"
    );
    let mut transform = feature_transform(options)?;
    let Some(input_dim) = transform.input_dim().or(nnet.input_dim()) else {
        bail!("the network has no components");
    };
    if output.no_softmax && !nnet.remove_softmax() {
        option_warning!("`no_softmax` has no effect: the last component is no softmax");
    }

    let mut graph = Builder::default();
    let mut signal = graph.source(Source::Features, input_dim)?;
    for part in [&mut transform, &mut nnet] {
        part.set_dropout_rate(0.0)?;
        signal = part.lower(&mut graph, signal)?;
    }
    if output.apply_log {
        signal = graph.map(signal, &[Unary::Plus(LEAST_PROBABILITY), Unary::Log])?;
    }
    if let Some(counts) = &output.class_frame_counts {
        ensure!(
            counts.len() == signal.dim(),
            "there are {} class frame counts, but the network has {} outputs",
            counts.len(),
            signal.dim()
        );
        signal = graph.shift(signal, class_prior_terms(counts, output)?)?;
    }
    Ok(LoweredModel {
        graph: graph.finish(signal)?,
        cutter: Cutter {
            input_dim,
            ivector_dim: 0,
            policy: Policy::Whole,
        },
    })
}

/// The network to run first, which has no components if none was given.
fn feature_transform(options: &ModelOptions) -> Result<Nnet> {
    let Some(file) = &options.feature_transform else {
        return Ok(Nnet::default());
    };
    match &file.neural()?.network {
        Network::Nnet1(nnet) => Ok(nnet.clone()),
        _ => Err(file.blame(option_error!(
            "`feature_transform` must be an nnet1 network"
        ))),
    }
}

/// What to add to each log-posterior to make it a scaled log-likelihood: minus the log of its class's share of the
/// counts, times the prior scale.
pub fn class_prior_terms(counts: &[f64], options: &OutputOptions) -> Result<Vec<f32>> {
    /// What Kaldi adds to each share, so that its log is finite.
    const LEAST_SHARE: f64 = 1e-20;
    // Kaldi's log-prior for a class that is switched off. Sums of it over many frames stay finite.
    let switched_off = f32::MAX.sqrt();

    let total: f64 = counts.iter().sum();
    ensure!(
        total > 0.0 && total.is_finite(),
        "the class frame counts add up to {total}"
    );
    let mut terms = Vec::new();
    let mut rare_classes = 0;
    for count in counts {
        let share = count / total;
        let log_prior = if share < options.prior_floor.into() {
            rare_classes += 1;
            switched_off
        } else {
            (share + LEAST_SHARE).ln() as f32
        };
        terms.push(-options.prior_scale * log_prior);
    }
    log!("Switched off {rare_classes} classes that are rarer than the prior floor");
    Ok(terms)
}
