//! Converts a model to ONNX, nnet3 or safetensors, through methods of [`ModelFile`]. The reports of
//! `jebena inspect` are made here too.

#[cfg(feature = "cli")]
mod inspect;
mod nnet3;
mod onnx;
mod safetensors;

#[cfg(feature = "cli")]
pub use inspect::inspect;
pub use onnx::OnnxOptions;

use crate::error::{Result, ensure, option_error};
use crate::file::{self, Family, ModelFile, TransitionModel};
use crate::model::{Acoustic, AnyModel, Network, NetworkFile};
use crate::pipeline::{LoweredModel, ModelOptions, class_prior_terms, names};

impl ModelFile {
    /// The bytes of an ONNX file that computes what a [`Model`](crate::Model) with these options does.
    ///
    /// The ONNX graph takes each utterance as one padded chunk, in f32. So the options `precision`
    /// and `frames_per_chunk` are ignored. Changing `pad_input`, `chunk_size` or `equal_chunks`,
    /// which would cut an utterance in another way, is an error.
    pub fn to_onnx(&self, options: &ModelOptions) -> Result<Vec<u8>> {
        self.to_onnx_with(options, &OnnxOptions::default())
    }

    /// As [`to_onnx`](Self::to_onnx), with the inputs and outputs that `onnx_options` asks for.
    pub fn to_onnx_with(
        &self,
        options: &ModelOptions,
        onnx_options: &OnnxOptions,
    ) -> Result<Vec<u8>> {
        let cuts_otherwise = |name| ["pad_input", "chunk_size", "equal_chunks"].contains(&name);
        if let Some(name) = options.first_changed(cuts_otherwise) {
            return Err(option_error!("`{name}` does not apply to ONNX"));
        }
        self.clone()
            .consume(|model| onnx::to_onnx(LoweredModel::new(model, options)?, onnx_options))
    }

    /// An nnet3 model that computes what this nnet1 or nnet2 one does. An nnet3 model is returned as it is.
    ///
    /// Only the options of `nnet-forward` may be set. Their effect is built into the new network.
    ///
    /// The result is an acoustic model if this is an nnet2 acoustic model, or an nnet1 network and
    /// `transitions` is given. In the second case its priors come from `class_frame_counts`. An
    /// acoustic model outputs log-posteriors and stores its priors beside the network, because
    /// nnet3's decoders subtract the log-priors themselves.
    ///
    /// It logs a warning for whatever nnet3 will compute differently.
    pub fn to_nnet3(
        &self,
        options: &ModelOptions,
        transitions: Option<TransitionModel>,
    ) -> Result<Self> {
        options.check_for(self.family())?;
        options.allow_only(&[names::NNET1], "a conversion to nnet3")?;
        let source = self.neural()?.clone();
        ensure!(
            transitions.is_none() || self.family() == Family::Nnet1,
            "a separate transition model does not apply to {}",
            self.family().with_article()
        );
        if self.family() == Family::Nnet3 {
            return Ok(self.clone());
        }
        let converted =
            translate(source, options.clone(), transitions).map_err(|error| self.blame(error))?;
        Ok(file::unnamed(converted))
    }
}

/// Converts an nnet1 or nnet2 network, and checks that the transitions and priors fit the result.
///
/// For an acoustic model it first changes the options, so that the new network ends in
/// log-posteriors: it turns the log on, and takes the class frame counts out to store them as
/// priors.
fn translate(
    mut source: NetworkFile,
    mut options: ModelOptions,
    transitions: Option<TransitionModel>,
) -> Result<NetworkFile> {
    let output = &mut options.output;
    let mut acoustic = source.acoustic.take();
    if acoustic.is_some() {
        output.apply_log = true;
    } else if let (Network::Nnet1(nnet), Some(TransitionModel(transitions))) =
        (&source.network, transitions)
    {
        output.apply_log |= nnet.ends_in_softmax() && !output.no_softmax;
        let priors = match output.class_frame_counts.take() {
            Some(counts) => priors_of(&class_prior_terms(&counts, output)?),
            None => Vec::new(),
        };
        acoustic = Some(Acoustic {
            transitions,
            priors,
        });
    }

    let nnet = nnet3::to_nnet3(LoweredModel::new(AnyModel::Neural(source), &options)?)?;
    if let Some(Acoustic {
        transitions,
        priors,
    }) = &acoustic
    {
        let outputs = nnet.output_dim()?;
        let pdfs = transitions.pdfs();
        ensure!(
            pdfs <= outputs as i64,
            "the transition model has {pdfs} pdfs, but the network {outputs} outputs"
        );
        ensure!(
            priors.is_empty() || priors.len() == outputs,
            "there are {} priors for {outputs} outputs",
            priors.len()
        );
    }
    Ok(NetworkFile {
        network: Network::Nnet3(nnet),
        acoustic,
    })
}

/// Turns the terms that nnet1 adds to its log-posteriors into priors with the same effect. nnet3
/// subtracts `log(prior)`, so each prior is `exp(-term)`.
fn priors_of(terms: &[f32]) -> Vec<f32> {
    /// A class that is rarer than `prior_floor` has a hugely negative term, so that no decoder
    /// picks it. Its prior would overflow to infinity, and this finite one has the same effect.
    const HUGE_PRIOR: f32 = 1e30;
    terms
        .iter()
        .map(|term| (-term).exp().min(HUGE_PRIOR))
        .collect()
}
