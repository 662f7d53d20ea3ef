//! A model folder as data.

use std::path::Path;

use super::settings::{CmvnFiles, Settings};
use crate::error::{Error, Result, ensure};
use crate::features::{FeatureOptions, IvectorExtractor, OnlineCmvn};
use crate::file::ModelFile;
use crate::io::Context;
use crate::io::options::{self, Unknown};
use crate::model::Expected;
use crate::pipeline::ModelOptions;
use std::fmt;
use std::sync::Arc;

/// All that a model folder holds for scoring audio, read and not yet prepared for a device.
///
/// The public fields may be changed before [`ModelFolder::new`](super::ModelFolder::new) takes it.
///
/// ```no_run
/// use jebena::io::Context;
/// use jebena::{Device, FolderContents, ModelFolder};
///
/// let mut contents = FolderContents::read("vosk-model-small-en-us", &Context::new())?;
/// contents.features.spectrum_mut().dither = 0.0;
/// let folder = ModelFolder::new(contents, &Device::cpu()?)?;
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct FolderContents {
    /// The acoustic model.
    pub model: ModelFile,
    /// How the folder runs it: with its subsampling and its chunks, and with the priors subtracted.
    pub options: ModelOptions,
    /// How the folder makes its features.
    pub features: FeatureOptions,
    pub(super) cmvn: Option<Arc<OnlineCmvn>>,
    pub(super) ivectors: Option<Arc<IvectorExtractor>>,
    /// The folder's path, for messages.
    pub(super) name: String,
}

impl FolderContents {
    /// Reads a Vosk folder or a Kaldi online folder, wherever it has been moved. Nothing in it is
    /// run as a command, whatever `context` allows. If a file is missing or a setting is not
    /// supported, the error names it.
    pub fn read(folder: impl AsRef<Path>, context: &Context) -> Result<Self> {
        let name = folder.as_ref().to_string_lossy();
        let context = context.clone().allow_pipes(false);
        let in_folder = |error: Error| error.in_file(&name);
        let settings = Settings::find(folder.as_ref(), &context).map_err(in_folder)?;
        Self::from_settings(settings, &name, &context).map_err(in_folder)
    }

    /// Reads this node, which may be any inner layer, in place of `output`. No priors are subtracted from it.
    pub fn select_output(&mut self, node: &str) {
        if node != "output" {
            self.options.output_node = Some(node.to_owned());
            self.options.output.use_priors = false;
        }
    }

    fn from_settings(settings: Settings, name: &str, context: &Context) -> Result<Self> {
        let mut features = settings.features;
        if let Some(config) = &settings.feature_config {
            options::apply_config(&mut features, config, Unknown::Refused, context)?;
        }
        let model = ModelFile::read_expecting(context, &settings.model, Expected::Nnet3)?;
        let mut options = settings.options;
        options.output.use_priors = model.neural()?.acoustic.is_some();

        let cmvn = match &settings.cmvn {
            Some(files) => Some(read_cmvn(files, context)?),
            None => None,
        };
        // A folder may hold an extractor that its model has no use for.
        let ivectors = if model.takes_ivectors() {
            ensure!(
                settings.ivectors.is_some(),
                "the model needs i-vectors, but the folder has no extractor"
            );
            settings
                .ivectors
                .map(|options| IvectorExtractor::open(options, context))
                .transpose()?
        } else {
            None
        };
        Ok(Self {
            model,
            options,
            features,
            cmvn,
            ivectors,
            name: name.to_owned(),
        })
    }
}

fn read_cmvn(files: &CmvnFiles, context: &Context) -> Result<Arc<OnlineCmvn>> {
    let options = match &files.config {
        Some(config) => options::from_config(config, Unknown::Refused, context)?,
        None => Default::default(),
    };
    OnlineCmvn::open(options, &files.global_stats, context)
}

impl fmt::Debug for FolderContents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FolderContents")
            .field("name", &self.name)
            .field("model", &self.model)
            .field("options", &self.options)
            .field("features", &self.features)
            .finish_non_exhaustive()
    }
}
