//! Reads what a model folder's configs say, and finds the files that they name.

use super::config::{self, Config, DecoderConfig, FrontEnd};
use super::contents::CHAIN_SUBSAMPLING;
use super::layout::{Folder, Layout};
use crate::error::{Result, error};
use crate::features::{
    AddedPitch, FbankOptions, FeatureOptions, IvectorOptions, MfccOptions, OnlineCmvnOptions,
    PitchOptions, PlpOptions,
};
use crate::io::options::{changed_names, given};
use crate::log::warning;
use crate::pipeline::ModelOptions;

/// Vosk's one departure from Kaldi's default options for i-vectors.
const VOSK_IVECTOR_MAX_COUNT: f32 = 100.0;

/// Where a folder may keep its i-vector extractor: under Vosk's name, or under Kaldi's.
const EXTRACTOR_FOLDERS: [&str; 2] = ["ivector", "ivector_extractor"];

/// The names of a folder's files, and what its configs say.
pub struct Settings {
    pub model: String,
    pub options: ModelOptions,
    /// Whether the folder states the subsampling in `options`, or its layout implies it.
    pub states_subsampling: bool,
    pub features: FeatureOptions,
    pub pitch: AddedPitch,
    /// Online CMVN of the network's input.
    pub cmvn: Option<CmvnSettings>,
    pub ivectors: Option<IvectorOptions>,
    /// What the decoder's config says about the search.
    pub decoder_config: Option<Config>,
}

pub struct CmvnSettings {
    /// The file with the statistics of all speakers.
    pub global_stats: String,
    pub options: OnlineCmvnOptions,
}

impl Settings {
    pub fn read(folder: &Folder, layout: Layout) -> Result<Self> {
        match layout {
            Layout::Vosk => Self::of_vosk(folder),
            Layout::VoskFlat => Self::of_flat_vosk(folder),
            Layout::KaldiOnline { config } => Self::of_kaldi(folder, &folder.require(&[config])?),
            #[cfg(feature = "search")]
            Layout::Experiment => super::experiment::settings(folder),
        }
    }

    fn of_vosk(folder: &Folder) -> Result<Self> {
        let file = folder.require(&["conf/model.conf"])?;
        let mut decoder = DecoderConfig::read(&file, &folder.context)?;
        let features = vosk_features(folder, "conf/")?;
        let pitch = vosk_pitch(folder, "conf/pitch.conf")?;
        // A flag that agrees with the files is worth no warning.
        decoder.front_end.add_pitch &= pitch.dim() == 0;
        warn_of_front_end(&mut decoder.front_end, &features, &file);
        Ok(Self {
            model: folder.require(&["am/final.mdl"])?,
            options: decoder.network,
            states_subsampling: decoder.states_subsampling,
            features,
            pitch,
            cmvn: vosk_cmvn(folder, "am/global_cmvn.stats"),
            ivectors: vosk_ivectors(folder)?,
            decoder_config: Some(decoder.search),
        })
    }

    fn of_flat_vosk(folder: &Folder) -> Result<Self> {
        // Vosk runs every flat folder as a chain model.
        let options = ModelOptions {
            frame_subsampling_factor: recorded_subsampling(folder)?.unwrap_or(CHAIN_SUBSAMPLING),
            ..ModelOptions::default()
        };
        if let Some(file) = folder.find("model.conf") {
            warning!(
                "{file} is ignored, as Vosk ignores it: it counts only as conf/model.conf, beside am/final.mdl"
            );
        }
        Ok(Self {
            model: folder.require(&["final.mdl"])?,
            options,
            states_subsampling: true,
            features: vosk_features(folder, "")?,
            pitch: vosk_pitch(folder, "pitch.conf")?,
            cmvn: vosk_cmvn(folder, "global_cmvn.stats"),
            ivectors: vosk_ivectors(folder)?,
            decoder_config: None,
        })
    }

    /// `file` is the decoder's config.
    fn of_kaldi(folder: &Folder, file: &str) -> Result<Self> {
        let DecoderConfig {
            mut network,
            mut states_subsampling,
            front_end,
            search,
        } = DecoderConfig::read(file, &folder.context)?;
        if !states_subsampling && let Some(factor) = recorded_subsampling(folder)? {
            network.frame_subsampling_factor = factor;
            states_subsampling = true;
        }
        let front_end = Self::of_front_end(folder, &front_end, file)?;
        let model = match folder.find("am/final.mdl") {
            Some(model) => model,
            None => folder.require(&["final.mdl"])?,
        };
        Ok(Self {
            model,
            options: network,
            states_subsampling,
            decoder_config: Some(search),
            ..front_end
        })
    }

    /// Those of the features alone, which come from the config `file`.
    pub fn of_front_end(folder: &Folder, front_end: &FrontEnd, file: &str) -> Result<Self> {
        Ok(Self {
            model: String::new(),
            options: ModelOptions::default(),
            states_subsampling: false,
            features: kaldi_features(folder, front_end, file)?,
            pitch: kaldi_pitch(folder, front_end, file)?,
            cmvn: kaldi_cmvn(folder, front_end, file)?,
            ivectors: kaldi_ivectors(folder, front_end, file)?,
            decoder_config: None,
        })
    }
}

/// Kaldi's recipes keep the subsampling in a file of its own.
pub fn recorded_subsampling(folder: &Folder) -> Result<Option<usize>> {
    let Some(file) = folder.find("frame_subsampling_factor") else {
        return Ok(None);
    };
    let text = folder.context.read_lines(&file)?.join(" ");
    match text.trim().parse() {
        Ok(factor) => Ok(Some(factor)),
        Err(_) => Err(error!("expected one whole number").in_file(&file)),
    }
}

/// Vosk chooses the features by which config is there. The configs' names begin with `prefix`.
fn vosk_features(folder: &Folder, prefix: &str) -> Result<FeatureOptions> {
    let mfcc_config = format!("{prefix}mfcc.conf");
    let fbank_config = format!("{prefix}fbank.conf");
    let mut features: FeatureOptions = if folder.has(&mfcc_config) {
        MfccOptions::default().into()
    } else {
        FbankOptions::default().into()
    };
    let file = folder.require(&[&mfcc_config, &fbank_config])?;
    config::apply_config(&mut features, &file, &folder.context)?;
    // Vosk does so whatever the config says.
    features.spectrum_mut().allow_downsample = true;
    Ok(features)
}

/// Vosk adds pitch if its config is there.
fn vosk_pitch(folder: &Folder, name: &str) -> Result<AddedPitch> {
    match folder.find(name) {
        Some(file) => pitch_of_config(folder, &file),
        None => Ok(AddedPitch::default()),
    }
}

pub fn pitch_of_config(folder: &Folder, file: &str) -> Result<AddedPitch> {
    let options = config::from_config(file, &folder.context)?;
    AddedPitch::new(options).map_err(|error| error.in_file(file))
}

/// Names the options in `model.conf` that try to choose the features, which a Vosk folder's files decide.
fn warn_of_front_end(front_end: &mut FrontEnd, features: &FeatureOptions, file: &str) {
    if given(&front_end.feature_type) == Some(feature_type(features)) {
        front_end.feature_type = None;
    }
    for name in changed_names(front_end) {
        let option = name.replace('_', "-");
        warning!("{file}: --{option} is ignored, since a Vosk folder's files decide its features");
    }
}

/// The value of Kaldi's `--feature-type` for these features.
pub fn feature_type(features: &FeatureOptions) -> &'static str {
    match features {
        FeatureOptions::Mfcc(_) => "mfcc",
        FeatureOptions::Fbank(_) => "fbank",
        FeatureOptions::Plp(_) => "plp",
        FeatureOptions::Spectrogram(_) => "spectrogram",
    }
}

/// Vosk normalises the network's input if the file of statistics is there.
fn vosk_cmvn(folder: &Folder, global_stats: &str) -> Option<CmvnSettings> {
    Some(CmvnSettings {
        global_stats: folder.find(global_stats)?,
        options: OnlineCmvnOptions::default(),
    })
}

/// Vosk has no config for its extractor, and knows the files by their names.
pub fn vosk_ivectors(folder: &Folder) -> Result<Option<IvectorOptions>> {
    let has_extractor = |place: &&str| folder.has(&format!("{place}/final.ie"));
    let Some(place) = EXTRACTOR_FOLDERS.into_iter().find(has_extractor) else {
        return Ok(None);
    };
    let inside = |name: &str| format!("{place}/{name}");
    // The later names are where Kaldi's recipes leave the same options.
    let cmvn_configs = [&inside("online_cmvn.conf"), "conf/online_cmvn.conf"];
    let splice_configs = [
        &inside("splice.conf"),
        "conf/splice.conf",
        &inside("splice_opts"),
    ];
    let options = IvectorOptions {
        max_count: VOSK_IVECTOR_MAX_COUNT,
        ivector_extractor: Some(folder.require(&[&inside("final.ie")])?),
        diag_ubm: Some(folder.require(&[&inside("final.dubm")])?),
        lda_matrix: Some(folder.require(&[&inside("final.mat")])?),
        global_cmvn_stats: Some(folder.require(&[&inside("global_cmvn.stats")])?),
        cmvn_config: Some(folder.require(&cmvn_configs)?),
        splice_config: Some(folder.require(&splice_configs)?),
        ..IvectorOptions::default()
    };
    Ok(Some(options))
}

/// In this and the next three, `file` is the config that `front_end` was read from.
fn kaldi_features(folder: &Folder, front_end: &FrontEnd, file: &str) -> Result<FeatureOptions> {
    let (mut features, written): (FeatureOptions, _) = match given(&front_end.feature_type) {
        None | Some("mfcc") => (MfccOptions::default().into(), &front_end.mfcc_config),
        Some("fbank") => (FbankOptions::default().into(), &front_end.fbank_config),
        Some("plp") => (PlpOptions::default().into(), &front_end.plp_config),
        Some(other) => {
            let error = error!("--feature-type={other} is not supported; mfcc, fbank and plp are");
            return Err(error.in_file(file));
        }
    };
    let configs = [
        &front_end.mfcc_config,
        &front_end.fbank_config,
        &front_end.plp_config,
    ];
    match given(written) {
        Some(written) => {
            let feature_config = folder.relocate(written, file)?;
            config::apply_config(&mut features, &feature_config, &folder.context)?;
        }
        None if configs.iter().any(|config| config.is_some()) => {
            let kind = feature_type(&features);
            warning!(
                "{file}: the features are {kind} with Kaldi's defaults, so the config of another kind is ignored"
            );
        }
        None => {}
    }
    Ok(features)
}

fn kaldi_pitch(folder: &Folder, front_end: &FrontEnd, file: &str) -> Result<AddedPitch> {
    let written = given(&front_end.online_pitch_config);
    if !front_end.add_pitch {
        if written.is_some() {
            warning!("{file}: --online-pitch-config is ignored without --add-pitch");
        }
        return Ok(AddedPitch::default());
    }
    match written {
        Some(written) => pitch_of_config(folder, &folder.relocate(written, file)?),
        None => AddedPitch::new(PitchOptions::default()),
    }
}

fn kaldi_cmvn(folder: &Folder, front_end: &FrontEnd, file: &str) -> Result<Option<CmvnSettings>> {
    let Some(cmvn_config) = given(&front_end.cmvn_config) else {
        return Ok(None);
    };
    let cmvn_config = folder.relocate(cmvn_config, file)?;
    let Some(global_stats) = given(&front_end.global_cmvn_stats) else {
        return Err(error!("--cmvn-config needs --global-cmvn-stats").in_file(file));
    };
    Ok(Some(CmvnSettings {
        global_stats: folder.relocate(global_stats, file)?,
        options: config::from_config(&cmvn_config, &folder.context)?,
    }))
}

fn kaldi_ivectors(
    folder: &Folder,
    front_end: &FrontEnd,
    file: &str,
) -> Result<Option<IvectorOptions>> {
    let Some(written) = given(&front_end.ivector_extraction_config) else {
        return Ok(None);
    };
    let extractor_config = folder.relocate(written, file)?;
    let mut options: IvectorOptions = config::from_config(&extractor_config, &folder.context)?;
    for name in options.files().into_iter().flatten() {
        *name = folder.relocate(name, &extractor_config)?;
    }
    Ok(Some(options))
}
