//! An acoustic model of any family, with all that lies between the features and its scores.

use super::AlignerOptions;
use crate::adaptation::SilenceWeight;
use crate::error::{Result, ensure};
use crate::features::{AddedPitch, Columns, FeatureExtractor};
use crate::file::Family;
use crate::interrupt::Interrupt;
use crate::io::Key;
use crate::matrix::Device;
use crate::model::gmm::{GmmModel, Mixtures};
use crate::model::hmm::{TransitionIds, TransitionModel};
use crate::pipeline::{
    FolderContents, GmmScorer, LoopedModel, Model, ModelFolder, ScoreSink, Transforms, Utterance,
};

pub struct Acoustics {
    pub ids: TransitionIds,
    /// The time from one frame of scores to the next.
    pub frame_seconds: f64,
    /// Makes the i-vectors and the online CMVN, if the model has either.
    pub online: Option<ModelFolder>,
    pub transforms: Transforms,
    /// The model of the last pass.
    pub scorer: Scorer,
    /// `None` if there is only one pass.
    pub first_pass: Option<FirstPass>,
    /// Leaves silence and noise out of the adaptation.
    pub non_speech: SilenceWeight,
}

pub enum Scorer {
    Gmm(GmmScorer),
    Network(Model),
    /// A recurrent network, which keeps its state through an utterance.
    Looped(LoopedModel),
}

/// What a GMM needs to adapt to a speaker. Both of its forms have the same Gaussians, in order.
pub struct FirstPass {
    /// The form for speakers that it is not adapted to.
    pub scorer: Scorer,
    pub unadapted: Mixtures,
    pub adapted: Mixtures,
}

impl Acoustics {
    /// `unadapted` is the model of a first pass, if `model` expects adapted features.
    pub fn of_gmm(
        features: &FeatureExtractor,
        pitch: &AddedPitch,
        transforms: Transforms,
        model: GmmModel,
        unadapted: Option<GmmModel>,
        options: &AlignerOptions,
    ) -> Result<Self> {
        let ids = model.transitions.transition_ids()?;
        check_input_dim(pitch.columns(features), &transforms, model.mixtures.dim())?;
        let mut last_pass = &model.mixtures;
        let mut first_pass = None;
        if let Some(unadapted) = &unadapted {
            ensure!(
                unadapted.mixtures.dim() == model.mixtures.dim()
                    && unadapted.mixtures.gaussian_ranges() == model.mixtures.gaussian_ranges(),
                "final.alimdl does not have the Gaussians of final.mdl"
            );
            if options.adapt {
                first_pass = Some(FirstPass {
                    scorer: Scorer::Gmm(GmmScorer::new(&unadapted.mixtures)?),
                    unadapted: unadapted.mixtures.clone(),
                    adapted: model.mixtures.clone(),
                });
            } else {
                last_pass = &unadapted.mixtures;
            }
        }
        let scorer = Scorer::Gmm(GmmScorer::new(last_pass)?);
        Ok(Self {
            first_pass,
            ..Self::new(ids, features.frame_seconds(), transforms, scorer)
        })
    }

    pub fn of_network(
        features: &FeatureExtractor,
        transforms: Transforms,
        contents: FolderContents,
        transitions: &TransitionModel,
        device: &Device,
    ) -> Result<Self> {
        // The threads are shared out by utterance, so on the CPU each search computes its own scores.
        let device = if device.is_gpu() {
            device.clone()
        } else {
            Device::cpu_with_threads(1)?
        };
        let file = contents.model.clone();
        let options = contents.options.clone();
        let mut online = None;
        let model = if contents.cmvn.is_some() || contents.ivectors.is_some() {
            let folder = ModelFolder::new(contents, &device)?;
            let model = folder.model().clone();
            online = Some(folder);
            model
        } else {
            let model = Model::new(contents.model, &device, &options)?;
            check_input_dim(
                contents.pitch.columns(features),
                &transforms,
                model.input_dim(),
            )?;
            model
        };

        let is_recurrent = file.family() == Family::Nnet3 && model.engine.reach().has_cycle;
        let scorer = if is_recurrent && model.stream().is_ok() {
            Scorer::Looped(LoopedModel::new(file, &device, &options)?)
        } else {
            Scorer::Network(model)
        };
        let frame_seconds = features.frame_seconds() * options.frame_subsampling_factor as f64;
        Ok(Self {
            online,
            ..Self::new(
                transitions.transition_ids()?,
                frame_seconds,
                transforms,
                scorer,
            )
        })
    }

    fn new(ids: TransitionIds, frame_seconds: f64, transforms: Transforms, scorer: Scorer) -> Self {
        Self {
            ids,
            frame_seconds,
            online: None,
            transforms,
            scorer,
            first_pass: None,
            non_speech: SilenceWeight {
                phones: Vec::new(),
                weight: 0.0,
                distribute: false,
            },
        }
    }
}

fn check_input_dim(columns: Columns, transforms: &Transforms, wanted: usize) -> Result<()> {
    let dim = transforms.output_dim(columns.total())?;
    ensure!(
        dim == wanted,
        "the folder's features have dimension {columns} and end with {dim}, but its model takes {wanted}"
    );
    Ok(())
}

impl Scorer {
    /// Gives `sink` the scores of each frame. No more than a few batches of them are ever held.
    pub fn feed(
        &self,
        input: &Utterance,
        sink: &mut dyn ScoreSink,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let sink = &mut Interruptible { sink, interrupt };
        let key = Key::new("utterance");
        let fed = match self {
            Self::Gmm(gmm) => gmm.feed(&input.features, sink),
            Self::Network(model) => model.feed(&key, input.clone(), sink),
            Self::Looped(model) => model.feed(&key, input.clone(), sink),
        };
        fed.map_err(|mut error| {
            error.take_key();
            error
        })
    }
}

/// Asks an interrupt before it passes a frame on.
struct Interruptible<'a> {
    sink: &'a mut dyn ScoreSink,
    interrupt: &'a Interrupt,
}

impl ScoreSink for Interruptible<'_> {
    fn wanted_pdfs(&mut self) -> Result<&[u32]> {
        self.sink.wanted_pdfs()
    }

    fn take_frame(&mut self, scores: &[f32]) -> Result<()> {
        self.interrupt.check()?;
        self.sink.take_frame(scores)
    }
}
