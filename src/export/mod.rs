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
#[cfg(feature = "cli")]
pub use {
    self::safetensors::read_weights,
    onnx::traced::{Constant, Operator, Program, to_program},
};

use crate::error::{Result, ensure, ensure_option, option_error};
use crate::features::MelSteps;
use crate::file::{self, Family, ModelFile, TransitionModel};
use crate::log::warning;
use crate::model::{Acoustic, AnyModel, Network, NetworkFile};
use crate::pipeline::{FolderContents, LoweredModel, ModelOptions, class_prior_terms, names};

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
    ///
    /// `streaming` fails, naming the component, if the model looks ahead without bound. `from_audio`
    /// needs [`FolderContents::to_onnx`].
    ///
    /// ```
    /// use jebena::{ModelFile, ModelOptions, OnnxOptions};
    ///
    /// let mut onnx_options = OnnxOptions::default();
    /// onnx_options.streaming = true;
    /// let file = ModelFile::read("testdata/nnet3/cnn-tdnnf.mdl")?;
    /// let bytes = file.to_onnx_with(&ModelOptions::default(), &onnx_options)?;
    /// assert!(!bytes.is_empty());
    /// # Ok::<(), jebena::Error>(())
    /// ```
    pub fn to_onnx_with(
        &self,
        options: &ModelOptions,
        onnx_options: &OnnxOptions,
    ) -> Result<Vec<u8>> {
        ensure_option!(
            !onnx_options.from_audio,
            "`from_audio` needs a model folder, since a model's file does not say what its features are"
        );
        self.export_onnx(options, onnx_options, None)
    }

    fn export_onnx(
        &self,
        options: &ModelOptions,
        onnx_options: &OnnxOptions,
        audio: Option<&MelSteps>,
    ) -> Result<Vec<u8>> {
        check_one_chunk(options)?;
        self.clone().consume(|model| {
            let lowered = LoweredModel::new(model, options)?;
            let input_dim = lowered.cutter.input_dim;
            if let Some(MelSteps { dim, .. }) = audio {
                ensure!(
                    *dim == input_dim,
                    "the folder's features have dimension {dim}, but its model takes {input_dim}"
                );
            }
            onnx::to_onnx(lowered, onnx_options, audio)
        })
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

impl FolderContents {
    /// As [`ModelFile::to_onnx_with`], for the folder's model with the folder's subsampling and priors.
    ///
    /// With `from_audio`, the file also makes the features, without dither. They must be filter banks or
    /// MFCCs alone: i-vectors, pitch and CMVN are errors.
    pub fn to_onnx(&self, options: &OnnxOptions) -> Result<Vec<u8>> {
        if !options.from_audio {
            return self.model.to_onnx_with(&self.options, options);
        }
        let steps = self.mel_steps()?;
        let bytes = self
            .model
            .export_onnx(&self.options, options, Some(&steps))?;
        let dither = steps.options.dither;
        if dither != 0.0 {
            warning!(
                "The folder's features have dither, but the ONNX file adds none. Add noise of deviation {dither} to \
                 audio that may hold digital silence"
            );
        }
        Ok(bytes)
    }

    /// The steps from audio to the model's input. Fails if they are more than an ONNX file can hold.
    fn mel_steps(&self) -> Result<MelSteps> {
        let spectrum = self.features.spectrum();
        let lacked_steps = [
            (self.ivectors.is_some(), "i-vectors"),
            (self.pitch.dim() > 0, "pitch features"),
            (self.cmvn.is_some(), "online CMVN"),
            (spectrum.subtract_mean, "features less their mean"),
        ];
        for (is_needed, step) in lacked_steps {
            ensure_option!(
                !is_needed,
                "`from_audio` makes only filter banks or MFCCs, but the folder's model needs {step}"
            );
        }
        MelSteps::new(&self.features)
    }
}

/// Fails on an option that cuts an utterance otherwise than an ONNX graph does: as one padded chunk.
pub fn check_one_chunk(options: &ModelOptions) -> Result<()> {
    let cuts_otherwise = |name| ["pad_input", "chunk_size", "equal_chunks"].contains(&name);
    if let Some(name) = options.first_changed(cuts_otherwise) {
        return Err(option_error!("`{name}` does not apply to ONNX"));
    }
    Ok(())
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
        acoustic = Some(Acoustic::new(transitions, priors));
    }

    let nnet = nnet3::to_nnet3(LoweredModel::new(AnyModel::Neural(source), &options)?)?;
    if let Some(Acoustic {
        transitions,
        priors,
        ..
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
