//! A model folder as a decoder reads it: all but the graph.

use std::path::Path;

use super::config::{Config, FrontEnd};
use super::layout::{Folder, Layout};
use super::settings::Settings;
use super::transforms::Transforms;
use super::{FolderContents, experiment};
use crate::error::{Result, error};
use crate::features::FeatureExtractor;
use crate::file::{Family, ModelFile, TransitionModel};
use crate::io::Context;
use crate::pipeline::ModelOptions;

/// A Vosk folder, a Kaldi online folder or a Kaldi experiment folder.
pub struct DecodingFolder {
    pub files: Folder,
    pub layout: Layout,
    pub contents: FolderContents,
    pub transitions: TransitionModel,
    /// The decoder's config, such as `model.conf`, if the layout has one.
    pub config: Option<Config>,
}

impl DecodingFolder {
    /// Nothing in the folder is run as a command, whatever `context` allows.
    pub fn read(path: &Path, context: &Context) -> Result<Self> {
        let context = context.clone().allow_pipes(false);
        let (files, mut layout) = Folder::open(path, &context, Folder::layout_or_experiment)?;
        let context = &files.context;
        let mut settings = Settings::read(&files, layout)?;
        let model: ModelFile = context.read(&settings.model)?;
        if layout == Layout::VoskFlat && model.family() == Family::Gmm {
            layout = Layout::Experiment;
            settings = Settings::read(&files, layout)?;
        }
        let transitions = match model.transition_model() {
            Some(transitions) => transitions,
            None if model.family() == Family::Nnet1 => {
                context.read(&files.require(&["final.mdl"])?)?
            }
            None => {
                let error = error!("expected an acoustic model, but this is a raw network");
                return Err(model.blame(error));
            }
        };
        let config = settings.decoder_config.take();
        let name = path.to_string_lossy().into_owned();
        let mut contents = FolderContents::assemble(model, settings, layout, name, context)?;
        if layout == Layout::Experiment {
            contents.pitch = experiment::pitch(&files, &contents)?;
        }
        Ok(Self {
            files,
            layout,
            contents,
            transitions,
            config,
        })
    }

    /// What comes between the features, as `contents` has them by now, and the model.
    pub fn transforms(&self) -> Result<Transforms> {
        if self.layout != Layout::Experiment {
            return Ok(Transforms::default());
        }
        let features = FeatureExtractor::new(self.contents.features.clone())?;
        let dim = self.contents.pitch.columns(&features).total();
        experiment::transforms(&self.files, self.contents.model.family(), dim)
    }
}

impl FolderContents {
    /// What one of Kaldi's online decoders is told by its options, with no folder around it.
    /// `is_greedy` overrides the extractor's option of that name if it is true.
    pub(crate) fn of_front_end(
        model: ModelFile,
        options: ModelOptions,
        front_end: &FrontEnd,
        is_greedy: bool,
        context: &Context,
    ) -> Result<Self> {
        let mut settings =
            Settings::of_front_end(&Folder::nowhere(context), front_end, "the options")?;
        settings.options = options;
        if let Some(ivectors) = &mut settings.ivectors {
            ivectors.greedy_ivector_extractor |= is_greedy;
        }
        let layout = Layout::KaldiOnline { config: "" };
        Self::assemble(model, settings, layout, String::new(), context)
    }
}
