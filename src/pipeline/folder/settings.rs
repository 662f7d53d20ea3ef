//! Finds a model folder's files and settings, in Vosk's layout or in Kaldi's for online decoding.

use std::path::{Component, Path, PathBuf};

use clap::Args;

use crate::error::{Result, bail, ensure, error};
use crate::features::IvectorOptions;
use crate::io::options::{self, Others, given};
use crate::io::{read_lines, snapshot};
use crate::pipeline::ChunkOptions;

/// What concerns the network in a file of decoding options. The rest, with the acoustic scale, is the decoder's.
#[derive(Args)]
struct NetworkConf {
    #[arg(long)]
    frame_subsampling_factor: Option<usize>,
    #[arg(long)]
    frames_per_chunk: Option<usize>,
    #[arg(long, default_value_t = 0)]
    extra_left_context: usize,
    #[arg(long, default_value_t = 0)]
    extra_right_context: usize,
    #[arg(long, default_value_t = -1)]
    extra_left_context_initial: i32,
    #[arg(long, default_value_t = -1)]
    extra_right_context_final: i32,
}

#[derive(Args)]
struct OnlineConf {
    #[arg(long, default_value = "mfcc")]
    feature_type: String,
    #[arg(long)]
    mfcc_config: Option<String>,
    #[arg(long)]
    fbank_config: Option<String>,
    #[arg(long)]
    add_pitch: bool,
    #[arg(long)]
    cmvn_config: Option<String>,
    #[arg(long)]
    global_cmvn_stats: Option<String>,
    #[arg(long)]
    ivector_extraction_config: Option<String>,
    #[command(flatten)]
    network: NetworkConf,
}

pub struct Settings {
    pub model: String,
    pub chunks: ChunkOptions,
    pub is_fbank: bool,
    pub feature_config: Option<String>,
    /// Online CMVN of the network's input: its global statistics, and its options if any.
    pub cmvn: Option<(String, Option<String>)>,
    pub ivectors: Option<IvectorOptions>,
}

impl NetworkConf {
    fn chunks(&self, subsampling: usize) -> ChunkOptions {
        let (extra, default) = (
            (self.extra_left_context, self.extra_right_context),
            ChunkOptions::default(),
        );
        ChunkOptions {
            subsampling: self.frame_subsampling_factor.unwrap_or(subsampling),
            frames_per_chunk: self.frames_per_chunk.unwrap_or(default.frames_per_chunk),
            extra,
            extra_at_edges: (
                self.extra_left_context_initial
                    .try_into()
                    .unwrap_or(extra.0),
                self.extra_right_context_final.try_into().unwrap_or(extra.1),
            ),
            ..default
        }
    }
}

struct Folder<'a>(&'a Path);

/// The name of an ordinary file. A folder may come from anywhere, so nothing in it is ever run as a command.
fn file_name(path: PathBuf) -> Option<String> {
    path.to_str()
        .filter(|name| snapshot::is_file(name) && !name.contains('|'))
        .map(str::to_owned)
}

impl Folder<'_> {
    fn find(&self, name: &str) -> Option<String> {
        file_name(self.0.join(name))
    }

    fn require(&self, name: &str) -> Result<String> {
        self.find(name)
            .ok_or_else(|| error!("the folder has no {name}"))
    }

    /// A config names files by where the folder was made. Each is sought under the folder, by as much of the end of
    /// its path as leads to a file, and only then where the path says.
    fn relocate(&self, written: Option<&str>, config: &str) -> Result<Option<String>> {
        let Some(written) = written else {
            return Ok(None);
        };
        let parts: Vec<_> = Path::new(written)
            .components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect();
        let inside =
            (0..parts.len()).map(|skipped| self.0.join(PathBuf::from_iter(&parts[skipped..])));
        let missing = || {
            error!("{written} is not a file, and no end of that path leads to one in the folder")
        };
        inside
            .chain([written.into()])
            .find_map(file_name)
            .map(Some)
            .ok_or_else(|| missing().in_file(config))
    }

    fn vosk(&self) -> Result<Settings> {
        ensure!(
            self.find("conf/pitch.conf").is_none(),
            "conf/pitch.conf asks for pitch features, which are not supported"
        );
        let network: NetworkConf =
            options::read(&self.require("conf/model.conf")?, Others::Ignored)?;
        let fbank = self
            .find("conf/fbank.conf")
            .filter(|_| self.find("conf/mfcc.conf").is_none());
        let ivectors = |extractor| {
            let mut ivectors: IvectorOptions =
                options::parse(&["--max-count=100"], Others::Refused)?;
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
            chunks: network.chunks(1),
            is_fbank: fbank.is_some(),
            feature_config: Some(fbank.map_or_else(|| self.require("conf/mfcc.conf"), Ok)?),
            cmvn: self.find("am/global_cmvn.stats").map(|stats| (stats, None)),
            ivectors: self.find("ivector/final.ie").map(ivectors).transpose()?,
        })
    }

    fn online(&self, name: &str) -> Result<Settings> {
        let conf: OnlineConf = options::read(name, Others::Ignored)?;
        let (locate, refusal) = (
            |file| self.relocate(given(file), name),
            |problem| Err(error!("{problem}").in_file(name)),
        );
        let (is_fbank, feature_config) = match conf.feature_type.as_str() {
            _ if conf.add_pitch => {
                return refusal("--add-pitch asks for pitch features, which are not supported");
            }
            "mfcc" => (false, locate(&conf.mfcc_config)?),
            "fbank" => (true, locate(&conf.fbank_config)?),
            other => {
                return refusal(&format!(
                    "--feature-type={other} is not supported; mfcc and fbank are"
                ));
            }
        };
        let cmvn = match locate(&conf.cmvn_config)? {
            None => None,
            config => match locate(&conf.global_cmvn_stats)? {
                Some(stats) => Some((stats, config)),
                None => return refusal("--cmvn-config needs --global-cmvn-stats"),
            },
        };
        let ivectors = |config: String| {
            let mut ivectors: IvectorOptions = options::read(&config, Others::Refused)?;
            for file in ivectors.files() {
                *file = self.relocate(given(file), &config)?;
            }
            Ok(ivectors)
        };
        Ok(Settings {
            model: self
                .find("am/final.mdl")
                .map_or_else(|| self.require("final.mdl"), Ok)?,
            chunks: conf.network.chunks(self.recorded_subsampling()?),
            is_fbank,
            feature_config,
            cmvn,
            ivectors: locate(&conf.ivector_extraction_config)?
                .map(ivectors)
                .transpose()?,
        })
    }

    /// Kaldi's recipes keep it in a file of its own.
    fn recorded_subsampling(&self) -> Result<usize> {
        let Some(name) = self.find("frame_subsampling_factor") else {
            return Ok(1);
        };
        read_lines(&name)?
            .join(" ")
            .trim()
            .parse()
            .map_err(|_| error!("expected one whole number").in_file(&name))
    }
}

impl Settings {
    pub fn find(path: &Path) -> Result<Self> {
        ensure!(
            snapshot::is_folder(path),
            "expected a model folder, but this is no folder"
        );
        let folder = Folder(path);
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
