//! Reads the folder in which a Kaldi recipe has trained a model, such as `exp/tri3`.
//!
//! It has no decoder's config. The recipe's decoding script learns from small files how the features
//! were made, and so does this:
//!
//! ```text
//! cmvn_opts                    the options of apply-cmvn
//! final.mat, splice_opts       splicing and an LDA
//! delta_opts, delta_order      deltas, which a GMM without an LDA always has
//! frame_subsampling_factor     of a chain model
//! ```

use super::layout::Folder;
use super::settings::{
    CmvnSettings, Settings, pitch_of_config, recorded_subsampling, vosk_ivectors,
};
use super::transforms::{Neighbours, Transforms};
use super::{FolderContents, config};
use crate::error::{Result, error};
use crate::features::{
    AddedPitch, DeltaOptions, FbankOptions, FeatureExtractor, FeatureOptions, MfccOptions,
    NormOptions, PlpOptions,
};
use crate::file::Family;
use crate::io::options::Options;
use crate::log::{verbose, warning};
use crate::matrix::Matrix;
use crate::model::{AnyModel, Network};
use crate::pipeline::ModelOptions;

/// The files that an experiment folder may have, and that Vosk's flat folders lack.
pub const TYPICAL_FILES: [&str; 6] = [
    "cmvn_opts",
    "splice_opts",
    "delta_opts",
    "final.mat",
    "final.nnet",
    "final.alimdl",
];

/// Where the features' config may be. A recipe keeps it in `conf/`, beside `exp/`.
const CONFIG_PLACES: [&str; 4] = ["", "conf/", "../../conf/", "../../../conf/"];

pub fn settings(folder: &Folder) -> Result<Settings> {
    let subsampling = recorded_subsampling(folder)?;
    let mut options = ModelOptions {
        frame_subsampling_factor: subsampling.unwrap_or(1),
        ..ModelOptions::default()
    };
    if folder.has("final.nnet") {
        set_nnet1_options(folder, &mut options)?;
    }
    let ivectors = vosk_ivectors(folder)?;
    let is_high_resolution = subsampling.is_some() || ivectors.is_some();
    Ok(Settings {
        // A model that was trained on each speaker's own transform has a twin for unknown speakers.
        model: folder.require(&["final.nnet", "final.alimdl", "final.mdl"])?,
        options,
        states_subsampling: subsampling.is_some(),
        features: features(folder, is_high_resolution)?,
        // That is known only with the model at hand.
        pitch: AddedPitch::default(),
        cmvn: online_cmvn(folder)?,
        ivectors,
        decoder_config: None,
    })
}

/// Those that `steps/nnet/decode.sh` gives to `nnet-forward`.
fn set_nnet1_options(folder: &Folder, options: &mut ModelOptions) -> Result<()> {
    let counts = folder.require(&["ali_train_pdf.counts"]);
    let counts = folder.find("prior_counts").map_or(counts, Ok)?;
    options.set("class_frame_counts", &counts, &folder.context)?;
    if let Some(transform) = folder.find("final.feature_transform") {
        options.set("feature_transform", &transform, &folder.context)?;
    }
    options.output.no_softmax = true;
    Ok(())
}

/// Reads the nearest config. Where there are several, it takes the one that such a model usually has.
fn features(folder: &Folder, is_high_resolution: bool) -> Result<FeatureOptions> {
    let names = if folder.has("final.nnet") {
        ["fbank.conf", "mfcc.conf", "mfcc_hires.conf", "plp.conf"]
    } else if is_high_resolution {
        ["mfcc_hires.conf", "mfcc.conf", "fbank.conf", "plp.conf"]
    } else {
        ["mfcc.conf", "mfcc_hires.conf", "fbank.conf", "plp.conf"]
    };
    let Some(file) = nearest_config(folder, &names) else {
        let error = error!("no mfcc.conf or fbank.conf says how to make the model's features");
        return Err(error.with_hint("copy the recipe's conf/mfcc.conf into the folder"));
    };
    verbose!("The features are those of {file}");
    let mut features: FeatureOptions = if file.ends_with("fbank.conf") {
        FbankOptions::default().into()
    } else if file.ends_with("plp.conf") {
        PlpOptions::default().into()
    } else {
        MfccOptions::default().into()
    };
    config::apply_config(&mut features, &file, &folder.context)?;
    features.spectrum_mut().allow_downsample = true;
    Ok(features)
}

fn nearest_config(folder: &Folder, names: &[&str]) -> Option<String> {
    let find_in = |place| {
        names
            .iter()
            .find_map(|name| folder.find(&format!("{place}{name}")))
    };
    CONFIG_PLACES.into_iter().find_map(find_in)
}

/// Many recipes keep a `pitch.conf` that none of their models uses. So it counts only if the model
/// takes frames that are as much wider.
pub fn pitch(folder: &Folder, contents: &FolderContents) -> Result<AddedPitch> {
    let Some(file) = nearest_config(folder, &["pitch.conf", "online_pitch.conf"]) else {
        return Ok(AddedPitch::default());
    };
    let fits = |dim: usize| -> bool {
        let transformed = neighbours(folder, contents.model.family(), dim).and_then(|neighbours| {
            let cmvn = None;
            Transforms { cmvn, neighbours }.output_dim(dim)
        });
        transformed.is_ok_and(|dim| Some(dim) == frame_dim(contents))
    };
    let dim = FeatureExtractor::new(contents.features.clone())?.dim();
    if fits(dim) {
        return Ok(AddedPitch::default());
    }
    let pitch = pitch_of_config(folder, &file)?;
    if !fits(dim + pitch.dim()) {
        return Ok(AddedPitch::default());
    }
    verbose!("The pitch features are those of {file}");
    Ok(pitch)
}

/// The columns that the model takes for each frame, without any i-vector.
fn frame_dim(contents: &FolderContents) -> Option<usize> {
    let first = contents.options.feature_transform.as_ref();
    let file = match &first.unwrap_or(&contents.model).model {
        AnyModel::Gmm(gmm) => return Some(gmm.mixtures.dim()),
        AnyModel::Neural(file) => file,
    };
    match &file.network {
        Network::Nnet1(nnet) => nnet.input_dim(),
        Network::Nnet2(nnet) => {
            let ivector_dim = contents
                .ivectors
                .as_ref()
                .map_or(0, |ivectors| ivectors.dim());
            nnet.input_dim().ok()?.checked_sub(ivector_dim)
        }
        Network::Nnet3(nnet) => nnet.input_dim("input"),
    }
}

/// An nnet3 recipe leaves the empty file `online_cmvn` if `cmvn_opts` is for online CMVN.
fn online_cmvn(folder: &Folder) -> Result<Option<CmvnSettings>> {
    if !folder.has("online_cmvn") {
        return Ok(None);
    }
    Ok(Some(CmvnSettings {
        global_stats: folder.require(&["global_cmvn.stats"])?,
        options: options_in(folder, "cmvn_opts")?.unwrap_or_default(),
    }))
}

/// What the recipe does to features with `dim` columns.
pub fn transforms(folder: &Folder, family: Family, dim: usize) -> Result<Transforms> {
    Ok(Transforms {
        cmvn: cmvn(folder, family)?,
        neighbours: neighbours(folder, family, dim)?,
    })
}

fn cmvn(folder: &Folder, family: Family) -> Result<Option<NormOptions>> {
    if folder.has("online_cmvn") {
        return Ok(None);
    }
    let stated: Option<NormOptions> = options_in(folder, "cmvn_opts")?;
    if stated.is_none() && family == Family::Nnet1 {
        // Kaldi's nnet1 recipes leave no file if they normalise nothing, but files also get lost.
        warning!(
            "{} has no cmvn_opts, so means are normalised; if the network was trained without \
             that, put --norm-means=false in such a file",
            folder.shown_path()
        );
    }
    let options = stated.unwrap_or_default();
    options.skipped()?;
    Ok(options.norm_means.then_some(options))
}

fn neighbours(folder: &Folder, family: Family, dim: usize) -> Result<Option<Neighbours>> {
    if let Some(file) = folder.find("final.mat") {
        let matrix: Matrix = folder.context.read(&file)?;
        let lda = Neighbours::lda(&matrix, options_in(folder, "splice_opts")?, dim);
        return lda.map(Some).map_err(|error| error.in_file(&file));
    }
    let mut deltas: Option<DeltaOptions> = options_in(folder, "delta_opts")?;
    if let Some(file) = folder.find("delta_order") {
        let order = folder.context.read_lines(&file)?.join(" ");
        let options = deltas.get_or_insert_default();
        options
            .set("delta_order", order.trim(), &folder.context)
            .map_err(|error| error.in_file(&file))?;
    }
    if family == Family::Gmm {
        deltas.get_or_insert_default();
    }
    deltas.map(Neighbours::deltas).transpose()
}

/// The options in the file `name`, if the folder has it.
fn options_in<O: Options + Default>(folder: &Folder, name: &str) -> Result<Option<O>> {
    folder.has(name).then(|| folder.config(name)).transpose()
}
