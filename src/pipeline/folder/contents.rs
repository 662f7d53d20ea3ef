//! A model folder as data.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::config;
use super::layout::{Folder, Layout};
use super::settings::Settings;
use crate::error::{Result, bail, error};
use crate::features::{AddedPitch, FeatureOptions, IvectorExtractor, IvectorOptions, OnlineCmvn};
use crate::file::{Family, ModelFile};
use crate::io::Context;
use crate::model::Expected;
use crate::pipeline::ModelOptions;

/// The subsampling that chain models usually have.
pub(super) const CHAIN_SUBSAMPLING: usize = 3;

/// All that a model folder holds for scoring audio, read and not yet prepared for a device.
///
/// The public fields may be changed before [`ModelFolder::new`](super::ModelFolder::new) takes it.
///
/// ```no_run
/// use jebena::io::Context;
/// use jebena::{Device, FolderContents, ModelFolder};
///
/// let mut contents = FolderContents::read("vosk-model-small-en-us.zip", &Context::new())?;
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
    /// How the folder makes its features, apart from any pitch.
    pub features: FeatureOptions,
    pub(crate) pitch: AddedPitch,
    pub(crate) cmvn: Option<Arc<OnlineCmvn>>,
    pub(crate) ivectors: Option<Arc<IvectorExtractor>>,
    /// Whether the subsampling comes from the folder, and is not merely the default.
    pub(crate) states_subsampling: bool,
    layout: Layout,
    /// The folder's path, for messages.
    pub(super) name: String,
}

impl FolderContents {
    /// Whether `path` is a folder or a zip file. It is then for [`read`](Self::read), and cannot be a model's file.
    pub fn is_folder_or_zip(path: impl AsRef<Path>, context: &Context) -> bool {
        context.is_folder(&path) || context.is_zip(path.as_ref())
    }

    /// Reads a Vosk folder or a Kaldi online folder, wherever it has been moved. `folder` may also be its zip file, or
    /// the folder above it.
    ///
    /// Nothing in it is run as a command, whatever `context` allows. Fails, naming it, on what is missing or not
    /// supported. It logs a warning for each option in the configs that it passes over and that no decoder would take.
    pub fn read(folder: impl AsRef<Path>, context: &Context) -> Result<Self> {
        let (contents, _) = Self::read_with_files(folder.as_ref(), context)?;
        Ok(contents)
    }

    /// The same, and the folder itself, in which to find further files.
    pub(crate) fn read_with_files(path: &Path, context: &Context) -> Result<(Self, Folder)> {
        let context = context.clone().allow_pipes(false);
        Self::read_from(path, &context).map_err(|error| error.in_file(&path.to_string_lossy()))
    }

    /// Reads this node, which may be any inner layer, in place of `output`. No priors are subtracted from it.
    pub fn select_output(&mut self, node: &str) {
        if node != "output" {
            self.options.output_node = Some(node.to_owned());
            self.options.output.use_priors = false;
        }
    }

    /// The subsampling for a search: the folder's, or a chain model's usual one if the folder states none.
    pub(crate) fn likely_subsampling(&self) -> usize {
        if !self.states_subsampling && self.model.looks_like_chain() {
            CHAIN_SUBSAMPLING
        } else {
            self.options.frame_subsampling_factor
        }
    }

    /// The name of the folder's layout, such as "Vosk".
    #[cfg(feature = "cli")]
    pub(crate) fn layout_name(&self) -> &'static str {
        self.layout.description()
    }

    /// Such as "mfcc" or "fbank".
    #[cfg(feature = "cli")]
    pub(crate) fn feature_type(&self) -> &'static str {
        super::settings::feature_type(&self.features)
    }

    fn read_from(path: &Path, context: &Context) -> Result<(Self, Folder)> {
        let (folder, layout) = Folder::open(path, context, Folder::layout)?;
        let context = &folder.context;
        let settings = Settings::read(&folder, layout)?;
        let model = ModelFile::read_expecting(context, &settings.model, Expected::AnyNetwork)?;
        let name = path.to_string_lossy().into_owned();
        let contents = Self::assemble(model, settings, layout, name, context)?;
        Ok((contents, folder))
    }

    /// Reads the rest of what `settings` names, beside the model.
    pub(super) fn assemble(
        model: ModelFile,
        settings: Settings,
        layout: Layout,
        name: String,
        context: &Context,
    ) -> Result<Self> {
        let options = options_for(&model, settings.options, layout)?;

        let cmvn = match settings.cmvn {
            Some(cmvn) => Some(OnlineCmvn::open(cmvn.options, &cmvn.global_stats, context)?),
            None => None,
        };
        // An nnet2 model does not say whether some of its input is an i-vector. An nnet3 model does, and its folder
        // may hold an extractor that it has no use for.
        let may_take_ivectors = model.takes_ivectors() || model.family() == Family::Nnet2;
        let ivectors = match settings.ivectors {
            Some(options) if may_take_ivectors => Some(read_extractor(options, context)?),
            None if model.takes_ivectors() => bail!(
                "the model needs i-vectors, but the folder has no extractor, which is Vosk's ivector/final.ie or \
                 what Kaldi's --ivector-extraction-config names"
            ),
            _ => None,
        };
        Ok(Self {
            model,
            options,
            features: settings.features,
            pitch: settings.pitch,
            cmvn,
            ivectors,
            states_subsampling: settings.states_subsampling,
            layout,
            name,
        })
    }
}

/// Completes the options of the configs, so that the model gives what its family's decoders search: log-likelihoods.
fn options_for(
    model: &ModelFile,
    mut options: ModelOptions,
    layout: Layout,
) -> Result<ModelOptions> {
    match model.family() {
        Family::Nnet3 => {
            options.output.use_priors = model.neural()?.acoustic.is_some();
            // Only nnet2's decoders can do without padding.
            options.chunking.pad_input = true;
        }
        Family::Nnet2 => {
            options.output.apply_log = true;
            options.output.use_priors = !model.neural()?.priors().is_empty();
            if layout == Layout::VoskFlat {
                // The layout's subsampling is meant for chain models.
                options.frame_subsampling_factor = 1;
            }
        }
        #[cfg(feature = "search")]
        Family::Nnet1 | Family::Gmm if layout == Layout::Experiment => {}
        family @ (Family::Nnet1 | Family::Gmm) => {
            let found = family.with_article();
            return Err(model.blame(error!(
                "expected an nnet2 or nnet3 model, but this is {found}"
            )));
        }
    }
    Ok(options)
}

/// Reads the extractor's two configs as all of a folder's configs are read, and then the extractor.
fn read_extractor(options: IvectorOptions, context: &Context) -> Result<Arc<IvectorExtractor>> {
    let (Some(cmvn_config), Some(splice_config)) = (&options.cmvn_config, &options.splice_config)
    else {
        bail!("the i-vector extractor's config needs --cmvn-config and --splice-config");
    };
    let cmvn = config::from_config(cmvn_config, context)?;
    let splice = config::from_config(splice_config, context)?;
    IvectorExtractor::with_configs(options, cmvn, splice, context)
}

impl fmt::Debug for FolderContents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FolderContents")
            .field("name", &self.name)
            .field("layout", &self.layout.description())
            .field("model", &self.model)
            .field("options", &self.options)
            .field("features", &self.features)
            .finish_non_exhaustive()
    }
}
