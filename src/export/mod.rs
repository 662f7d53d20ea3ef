//! Ways out: other formats for a model, as methods of [`ModelFile`], and views of a file.

#[cfg(feature = "cli")]
mod inspect;
mod nnet3;
mod onnx;
mod safetensors;

#[cfg(feature = "cli")]
pub use inspect::inspect;

use crate::error::{Result, ensure, option_error};
use crate::file::{self, Family, ModelFile, TransitionModel};
use crate::model::{Acoustic, AnyModel, Network, NetworkFile};
use crate::pipeline::{ModelOptions, Recipe, class_prior_terms, names};

impl ModelFile {
    /// The bytes of an ONNX file that computes what a [`Model`](crate::Model) with these options does.
    ///
    /// The ONNX graph takes each utterance as one padded chunk, in f32. So the options `precision` and
    /// `frames_per_chunk` play no part, and those that would cut an utterance in another way are refused.
    pub fn to_onnx(&self, options: &ModelOptions) -> Result<Vec<u8>> {
        let cuts_otherwise = |name| ["pad_input", "chunk_size", "equal_chunks"].contains(&name);
        if let Some(name) = options.first_changed(cuts_otherwise) {
            return Err(option_error!("`{name}` does not apply to ONNX"));
        }
        self.clone()
            .consume(|model| onnx::to_onnx(Recipe::new(model, options)?))
    }

    /// An nnet3 model that computes what this nnet1 or nnet2 one does. An nnet3 model is returned as it is.
    ///
    /// Of the options, it takes those of `nnet-forward`, and builds them into the network. An nnet2 acoustic model
    /// gives an acoustic model, and so does an nnet1 network with `transitions`, whose priors are then the class frame
    /// counts. Such a model outputs log-posteriors and keeps its priors apart, as nnet3's decoders expect.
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

/// The work of [`ModelFile::to_nnet3`], for an nnet1 or nnet2 network.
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

    let nnet = nnet3::to_nnet3(Recipe::new(AnyModel::Neural(source), &options)?)?;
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

/// The priors whose logs nnet3 subtracts, where nnet1 adds these terms.
fn priors_of(terms: &[f32]) -> Vec<f32> {
    /// The prior of a class that is switched off would be infinite. This one rules it out just as well.
    const HUGE_PRIOR: f32 = 1e30;
    terms
        .iter()
        .map(|term| (-term).exp().min(HUGE_PRIOR))
        .collect()
}
