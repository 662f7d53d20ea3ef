//! All that a folder's network needs from the audio.

use std::sync::Arc;

use super::FolderOptions;
use super::settings::Settings;
use crate::error::{Result, ensure};
use crate::features::{CmvnStats, FeatureExtractor, IvectorExtractor, IvectorSpeaker, OnlineCmvn};
use crate::io::options::{self, Others};
use crate::matrix::Matrix;
use crate::model::nnet3::Nnet;
use crate::model::{Form, ModelFile};
use crate::pipeline::{IvectorInput, Nnet3Options, Recipe};

#[derive(Clone)]
pub struct FrontEnd {
    pub features: FeatureExtractor,
    pub(super) cmvn: Option<Arc<OnlineCmvn>>,
    pub(super) ivectors: Option<Arc<IvectorExtractor>>,
}

/// What a speaker's utterance leaves to their next.
#[derive(Default)]
pub struct Speaker {
    cmvn: Option<CmvnStats>,
    ivector: Option<IvectorSpeaker>,
}

impl FrontEnd {
    /// Reads a folder, and checks that its parts fit each other.
    pub fn open(folder: &std::path::Path, options: &FolderOptions) -> Result<(Self, Recipe)> {
        let open = || Self::with_settings(Settings::find(folder)?, options);
        open().map_err(|error| error.in_file(&folder.to_string_lossy()))
    }

    /// The name of a folder's network.
    pub fn model_name(folder: &std::path::Path) -> Result<String> {
        Ok(Settings::find(folder)?.model)
    }

    fn with_settings(settings: Settings, options: &FolderOptions) -> Result<(Self, Recipe)> {
        let config =
            |file: &Option<String>| format!("--config={}", file.as_deref().unwrap_or_default());
        let feature_config = config(&settings.feature_config);
        let words = Vec::from_iter(
            [&feature_config]
                .into_iter()
                .chain(&options.feature_options)
                .map(String::as_str),
        );
        let features = if settings.is_fbank {
            FeatureExtractor::fbank(&words)
        } else {
            FeatureExtractor::mfcc(&words)
        }?;
        let cmvn = settings.cmvn.map(|(stats, file)| {
            let cmvn =
                OnlineCmvn::open(options::parse(&[&config(&file)], Others::Refused)?, &stats)?;
            cmvn.global
                .check_dim(features.dim())
                .map(|()| cmvn)
                .map_err(|error| error.in_file(&stats))
        });

        let model = ModelFile::<Nnet>::open(&settings.model, Form::Either)?;
        let output_node = options.output_node.clone().filter(|name| name != "output");
        let priors = if output_node.is_none() {
            model.priors().to_vec()
        } else {
            Vec::new()
        };
        let recipe = Nnet3Options {
            output_node,
            priors,
            ..Nnet3Options::default()
        }
        .recipe(model.network, settings.chunks);
        let recipe = recipe.map_err(|error| error.in_file(&settings.model))?;
        let (dim, input_dim, ivector_dim) = (
            features.dim(),
            recipe.cutter.input_dim,
            recipe.cutter.ivector_dim,
        );
        ensure!(
            dim == input_dim,
            "the folder's features have dimension {dim}, but its model takes {input_dim}"
        );

        let ivectors = settings
            .ivectors
            .filter(|_| ivector_dim > 0)
            .map(IvectorExtractor::open)
            .transpose()?;
        ensure!(
            ivectors.is_some() || ivector_dim == 0,
            "the model needs i-vectors, but the folder has no extractor"
        );
        if let Some((takes, gives)) = ivectors
            .as_ref()
            .map(|extractor| (extractor.feature_dim(), extractor.dim()))
        {
            ensure!(
                takes == dim,
                "the folder's features have dimension {dim}, but its i-vector extractor takes {takes}"
            );
            ensure!(
                gives == ivector_dim,
                "the folder's i-vectors have dimension {gives}, but its model takes {ivector_dim}"
            );
        }
        Ok((
            Self {
                features,
                cmvn: cmvn.transpose()?,
                ivectors,
            },
            recipe,
        ))
    }

    /// The network's inputs, from a whole utterance's raw features.
    pub fn adapt(
        &self,
        mut features: Matrix,
        speaker: &mut Speaker,
    ) -> Result<(Matrix, IvectorInput)> {
        let ivectors = match &self.ivectors {
            Some(extractor) => IvectorInput::Online(
                extractor.extract(&features, None, false, &mut speaker.ivector)?,
                extractor.period(),
            ),
            None => IvectorInput::None,
        };
        if let Some(cmvn) = &self.cmvn {
            cmvn.apply(&mut features, &mut speaker.cmvn)?;
        }
        Ok((features, ivectors))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Cause;
    use crate::io::scope::{POLLING, Scope};

    fn is_interrupted<T>(work: impl FnOnce() -> Result<T>) -> bool {
        let outcome = Scope {
            allow_pipes: false,
            is_interrupted: || true,
        }
        .run(|| {
            std::thread::sleep(2 * POLLING);
            work()
        });
        outcome.is_err_and(|error| matches!(error.cause(), Cause::Interrupted))
    }

    #[test]
    fn the_host_can_interrupt_features_and_ivectors() -> Result<()> {
        let (front_end, _) =
            FrontEnd::open("testdata/digits/chain".as_ref(), &FolderOptions::default())?;
        let extract = || front_end.features.compute(&[1.0; 8000], 8000);
        assert!(is_interrupted(extract));
        let features = extract()?;
        assert!(is_interrupted(
            || front_end.adapt(features, &mut Speaker::default())
        ));
        Ok(())
    }
}
