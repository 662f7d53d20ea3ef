//! Finds a model folder's files and settings, in Vosk's layout or in Kaldi's for online decoding.

use std::path::{Component, Path, PathBuf};

use crate::error::{Result, bail, ensure, error};
use crate::features::{FbankOptions, FeatureOptions, IvectorOptions, MfccOptions};
use crate::io::Context;
use crate::io::options::{self, Unknown, given, options};
use crate::pipeline::{ModelOptions, names};

options! {
    /// The options for features and i-vectors in a Kaldi online folder's `conf/online.conf`.
    struct OnlineConf {
        feature_type: Option<String> = None,
        mfcc_config: Option<String> = None,
        fbank_config: Option<String> = None,
        add_pitch: bool = false,
        cmvn_config: Option<String> = None,
        global_cmvn_stats: Option<String> = None,
        ivector_extraction_config: Option<String> = None,
    }
}

/// The names of a folder's files, and what its configs say.
pub struct Settings {
    pub model: String,
    pub options: ModelOptions,
    /// The kind of features, with the defaults that `feature_config` changes.
    pub features: FeatureOptions,
    pub feature_config: Option<String>,
    /// For online CMVN of the network's input.
    pub cmvn: Option<CmvnFiles>,
    pub ivectors: Option<IvectorOptions>,
}

pub struct CmvnFiles {
    pub global_stats: String,
    pub config: Option<String>,
}

struct Folder<'a> {
    path: &'a Path,
    context: &'a Context,
}

impl Folder<'_> {
    /// `path` as a name to open. `None` unless it is a regular file, or if it holds a `|`, which
    /// could make it a shell command.
    fn file_name(&self, path: PathBuf) -> Option<String> {
        let name = path.to_str()?;
        (self.context.is_file(name) && !name.contains('|')).then(|| name.to_owned())
    }

    fn find(&self, name: &str) -> Option<String> {
        self.file_name(self.path.join(name))
    }

    /// Reads the subsampling and chunk options from a file of decoding options. The others,
    /// including the acoustic scale, belong to the decoder and are ignored.
    fn network_options(&self, config: &str, default_subsampling: usize) -> Result<ModelOptions> {
        let mut options = ModelOptions {
            frame_subsampling_factor: default_subsampling,
            ..ModelOptions::default()
        };
        let mut chunks_only = options::Subset {
            options: &mut options,
            names: names::NNET3_CHUNKS,
        };
        options::apply_config(&mut chunks_only, config, Unknown::Ignored, self.context)?;
        Ok(options)
    }

    fn require(&self, name: &str) -> Result<String> {
        self.find(name)
            .ok_or_else(|| error!("the folder has no {name}"))
    }

    /// Finds a file that `config` names, in a folder that may have been moved since it was made.
    ///
    /// For `/old/exp/final.mat`, this looks in the folder for `old/exp/final.mat`, then
    /// `exp/final.mat`, then `final.mat`. Only then does it try the path as written.
    fn relocate(&self, written: Option<&str>, config: &str) -> Result<Option<String>> {
        let Some(written) = written else {
            return Ok(None);
        };
        let parts: Vec<_> = Path::new(written)
            .components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect();
        let inside =
            (0..parts.len()).map(|skipped| self.path.join(PathBuf::from_iter(&parts[skipped..])));
        let missing = || {
            error!("{written} is not a file, and no end of that path leads to one in the folder")
        };
        inside
            .chain([written.into()])
            .find_map(|path| self.file_name(path))
            .map(Some)
            .ok_or_else(|| missing().in_file(config))
    }

    fn vosk(&self) -> Result<Settings> {
        ensure!(
            self.find("conf/pitch.conf").is_none(),
            "conf/pitch.conf asks for pitch features, which are not supported"
        );
        let options = self.network_options(&self.require("conf/model.conf")?, 1)?;
        let fbank = self
            .find("conf/fbank.conf")
            .filter(|_| self.find("conf/mfcc.conf").is_none());
        let ivectors = |extractor| {
            let mut ivectors = IvectorOptions::default();
            ivectors.max_count = 100.0;
            ivectors.ivector_extractor = Some(extractor);
            ivectors.diag_ubm = Some(self.require("ivector/final.dubm")?);
            ivectors.lda_matrix = Some(self.require("ivector/final.mat")?);
            ivectors.global_cmvn_stats = Some(self.require("ivector/global_cmvn.stats")?);
            ivectors.cmvn_config = Some(self.require("ivector/online_cmvn.conf")?);
            ivectors.splice_config = Some(self.require("ivector/splice.conf")?);
            Ok(ivectors)
        };
        Ok(Settings {
            model: self.require("am/final.mdl")?,
            options,
            features: if fbank.is_some() {
                FbankOptions::default().into()
            } else {
                MfccOptions::default().into()
            },
            feature_config: Some(fbank.map_or_else(|| self.require("conf/mfcc.conf"), Ok)?),
            cmvn: self
                .find("am/global_cmvn.stats")
                .map(|global_stats| CmvnFiles {
                    global_stats,
                    config: None,
                }),
            ivectors: self.find("ivector/final.ie").map(ivectors).transpose()?,
        })
    }

    fn online(&self, name: &str) -> Result<Settings> {
        let conf: OnlineConf = options::from_config(name, Unknown::Ignored, self.context)?;
        let (locate, refusal) = (
            |file| self.relocate(given(file), name),
            |problem| Err(error!("{problem}").in_file(name)),
        );
        let (features, feature_config) = match given(&conf.feature_type).unwrap_or("mfcc") {
            _ if conf.add_pitch => {
                return refusal("--add-pitch asks for pitch features, which are not supported");
            }
            "mfcc" => (MfccOptions::default().into(), locate(&conf.mfcc_config)?),
            "fbank" => (FbankOptions::default().into(), locate(&conf.fbank_config)?),
            other => {
                return refusal(&format!(
                    "--feature-type={other} is not supported; mfcc and fbank are"
                ));
            }
        };
        let cmvn = match locate(&conf.cmvn_config)? {
            None => None,
            config => match locate(&conf.global_cmvn_stats)? {
                Some(global_stats) => Some(CmvnFiles {
                    global_stats,
                    config,
                }),
                None => return refusal("--cmvn-config needs --global-cmvn-stats"),
            },
        };
        let ivectors = |config: String| {
            let mut ivectors: IvectorOptions =
                options::from_config(&config, Unknown::Refused, self.context)?;
            for file in ivectors.files() {
                *file = self.relocate(given(file), &config)?;
            }
            Ok(ivectors)
        };
        Ok(Settings {
            model: self
                .find("am/final.mdl")
                .map_or_else(|| self.require("final.mdl"), Ok)?,
            options: self.network_options(name, self.recorded_subsampling()?)?,
            features,
            feature_config,
            cmvn,
            ivectors: locate(&conf.ivector_extraction_config)?
                .map(ivectors)
                .transpose()?,
        })
    }

    /// The number in the folder's file `frame_subsampling_factor`, which Kaldi's recipes write.
    /// Without that file it is 1.
    fn recorded_subsampling(&self) -> Result<usize> {
        let Some(name) = self.find("frame_subsampling_factor") else {
            return Ok(1);
        };
        self.context
            .read_lines(&name)?
            .join(" ")
            .trim()
            .parse()
            .map_err(|_| error!("expected one whole number").in_file(&name))
    }
}

impl Settings {
    pub fn find(path: &Path, context: &Context) -> Result<Self> {
        ensure!(
            context.is_folder(path),
            "expected a model folder, but this is no folder"
        );
        let folder = Folder { path, context };
        match (
            folder.find("am/final.mdl"),
            folder.find("conf/model.conf"),
            folder.find("conf/online.conf"),
        ) {
            (Some(_), Some(_), _) | (Some(_), _, None) => folder.vosk(),
            (_, _, Some(online)) => folder.online(&online),
            _ => bail!(
                "expected a model folder, with Vosk's am/final.mdl or with Kaldi's conf/online.conf"
            ),
        }
    }
}
