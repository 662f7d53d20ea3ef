//! Reads a model of the Montreal Forced Aligner (MFA), from version 1.0 on.
//!
//! ```text
//! meta.json or meta.yaml    the features, the phones and the probabilities of silence
//! final.mdl, tree           a GMM and its tree
//! final.alimdl              optional: the same GMM for speakers that it is not adapted to
//! lda.mat                   optional: an LDA of spliced frames, in place of deltas
//! phones.txt                optional: the number of each phone
//! ```
//!
//! The description also has flags for the LDA and the adaptation, but published models contradict
//! theirs. So the files decide, as they do in MFA.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_norway::Value;

use super::AlignerOptions;
use super::acoustics::Acoustics;
use super::open::{Opened, Scales};
use super::phones::{self, SpecialNames};
use crate::error::{Result, ensure, error, excerpt};
use crate::features::{
    AddedPitch, Columns, DeltaOptions, FeatureExtractor, MfccOptions, NormOptions, PitchOptions,
    SpliceOptions,
};
use crate::io::Context;
use crate::io::options::Options;
use crate::lexicon::{PhoneSet, Place, SilenceModel};
use crate::matrix::Matrix;
use crate::model::gmm::GmmModel;
use crate::model::hmm::Topology;
use crate::pipeline::{Folder, Neighbours, Transforms};

const DESCRIPTIONS: [&str; 2] = ["meta.json", "meta.yaml"];

/// These versions adapt to the speaker, and make both passes with `final.mdl`.
const VERSIONS_WITH_ONE_GMM: [&str; 2] = ["0.9.0", "1.0.0"];

/// Before this version, a model with pitch always has its slope too. MFA compares versions as text.
const FIRST_WITH_OPTIONAL_SLOPE: &str = "2.0.6";

/// What a model's description says. Any field may be absent or null.
#[derive(Deserialize)]
struct Meta {
    version: Option<String>,
    /// A table, or in version 1.0 the words `mfcc+deltas`.
    features: Option<Value>,
    phones: Option<Vec<String>>,
    phone_mapping: Option<BTreeMap<String, u32>>,
    optional_silence_phone: Option<String>,
    oov_phone: Option<String>,
    silence_probability: Option<f32>,
    initial_silence_probability: Option<f32>,
    final_silence_correction: Option<f32>,
    final_non_silence_correction: Option<f32>,
}

#[derive(Default, Deserialize)]
struct Features {
    #[serde(alias = "type")]
    feature_type: Option<String>,
    sample_frequency: Option<f32>,
    frame_shift: Option<f32>,
    frame_length: Option<f32>,
    snip_edges: Option<bool>,
    dither: Option<f32>,
    preemphasis_coefficient: Option<f32>,
    num_mel_bins: Option<usize>,
    low_frequency: Option<f32>,
    high_frequency: Option<f32>,
    num_coefficients: Option<usize>,
    cepstral_lifter: Option<f32>,
    use_energy: Option<bool>,
    raw_energy: Option<bool>,
    energy_floor: Option<f32>,
    #[serde(alias = "pitch")]
    use_pitch: Option<bool>,
    use_voicing: Option<bool>,
    use_delta_pitch: Option<bool>,
    normalize_pitch: Option<bool>,
    min_f0: Option<f32>,
    max_f0: Option<f32>,
    penalty_factor: Option<f32>,
    delta_pitch: Option<f32>,
    splice_left_context: Option<u16>,
    splice_right_context: Option<u16>,
}

/// The folder with an MFA model's files, if `folder` is one or has it as `acoustic/`.
pub fn find(folder: &Folder) -> Option<Folder> {
    let is_model = |folder: &Folder| {
        folder.has("final.mdl") && DESCRIPTIONS.iter().any(|name| folder.has(name))
    };
    [folder.clone(), folder.child("acoustic")]
        .into_iter()
        .find(is_model)
}

pub fn open(files: Folder, options: &AlignerOptions) -> Result<Opened> {
    let context = &files.context;
    let description = files.require(&DESCRIPTIONS)?;
    let in_description = |error: crate::Error| error.in_file(&description);
    let meta = Meta::parse(&context.read_bytes(&description)?).map_err(in_description)?;
    let features = meta.features().map_err(in_description)?;
    let extractor = features.extractor().map_err(in_description)?;
    let pitch = features
        .pitch(&extractor, meta.version())
        .map_err(in_description)?;
    let columns = pitch.columns(&extractor);

    let model: GmmModel = context.read(&files.require(&["final.mdl"])?)?;
    let has_one_gmm = VERSIONS_WITH_ONE_GMM.contains(&meta.version());
    let unadapted = match files.find("final.alimdl") {
        Some(name) => Some(context.read(&name)?),
        None => has_one_gmm.then(|| model.clone()),
    };
    let transforms = Transforms {
        cmvn: Some(mean_subtraction(columns, context)?),
        neighbours: Some(features.neighbours(&files, columns.total())?),
    };
    let transitions = model.transitions.clone();
    let phones = meta.phones(&files, transitions.topology());
    Ok(Opened {
        acoustics: Acoustics::of_gmm(&extractor, &pitch, transforms, model, unadapted, options)?,
        features: extractor,
        pitch,
        phones: Ok(phones.map_err(in_description)?),
        special_names: meta.special_names(),
        silence: meta.silence().map_err(in_description)?,
        scales: Scales::USUAL,
        transitions,
        files,
    })
}

/// MFA adds the pitch after it has subtracted the speaker's mean.
fn mean_subtraction(columns: Columns, context: &Context) -> Result<NormOptions> {
    let pitch_columns = (columns.spectral..columns.total()).map(|column| column.to_string());
    let mut options = NormOptions::default();
    options.set(
        "skip_dims",
        &Vec::from_iter(pitch_columns).join(":"),
        context,
    )?;
    Ok(options)
}

impl Meta {
    /// JSON is read as the YAML that it also is. Python writes `NaN` into it, which a parser of
    /// JSON would refuse.
    fn parse(bytes: &[u8]) -> Result<Self> {
        serde_norway::from_slice(bytes).map_err(malformed)
    }

    fn version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    fn features(&self) -> Result<Features> {
        match &self.features {
            Some(table @ Value::Mapping(_)) => Features::deserialize(table).map_err(malformed),
            // Those versions left this option at Kaldi's default.
            _ => Ok(Features {
                snip_edges: Some(true),
                ..Features::default()
            }),
        }
    }

    fn special_names(&self) -> SpecialNames {
        let silence = self.optional_silence_phone.as_deref().unwrap_or("sil");
        let spoken_noise = self.oov_phone.as_deref().unwrap_or("spn");
        SpecialNames {
            silence: vec![silence.to_owned(), "sp".to_owned()],
            spoken_noise: vec![spoken_noise.to_owned()],
        }
    }

    fn silence(&self) -> Result<SilenceModel> {
        let usual = SilenceModel::default();
        // As in MFA, a factor of 0 counts as absent.
        let factor = |stated: Option<f32>| stated.filter(|&factor| factor > 0.0).unwrap_or(1.0);
        let silence = SilenceModel {
            after_word: self.silence_probability.unwrap_or(usual.after_word),
            at_start: self.initial_silence_probability.unwrap_or(usual.at_start),
            factor_for_final_silence: factor(self.final_silence_correction),
            factor_for_final_word: factor(self.final_non_silence_correction),
        };
        for probability in [silence.after_word, silence.at_start] {
            ensure!(
                (0.0..=1.0).contains(&probability),
                "the probability of silence cannot be {probability}"
            );
        }
        Ok(silence)
    }

    fn phones(&self, files: &Folder, topology: &Topology) -> Result<PhoneSet> {
        if let Some(name) = files.find("phones.txt") {
            return phones::read(&files.context, &name, topology);
        }
        if let Some(mapping) = &self.phone_mapping {
            let numbered = mapping
                .iter()
                .map(|(name, &number)| (number, name.as_str()));
            return phones::checked(numbered, topology);
        }
        let names = self.names_in_order(topology.phones().count())?;
        phones::checked((1..).zip(names.iter().map(String::as_str)), topology)
    }

    /// The phones as MFA numbers them: the silences, and then the others by code point.
    ///
    /// Versions differ in whether `sp` is among the silences, and whether phones are marked with
    /// their place in a word. Only one choice gives the `count` of phones that the GMM has.
    fn names_in_order(&self, count: usize) -> Result<Vec<String>> {
        let mut speech = self.phones.clone().unwrap_or_default();
        speech.sort();
        speech.dedup();
        let marked = |name: &str| Place::ALL.map(|place| format!("{name}{}", place.mark()));

        for silences in [&["sil", "spn"][..], &["sil", "sp", "spn"]] {
            let mut bare_names = Vec::new();
            let mut marked_names = Vec::new();
            for &name in silences {
                bare_names.push(name.to_owned());
                marked_names.push(name.to_owned());
                marked_names.extend(marked(name));
            }
            for name in &speech {
                bare_names.push(name.clone());
                marked_names.extend(marked(name));
            }
            let mut choices = [bare_names, marked_names].into_iter();
            if let Some(names) = choices.find(|names| names.len() == count) {
                return Ok(names);
            }
        }
        Err(error!(
            "it lists {} phones, which cannot give the {count} of final.mdl",
            speech.len()
        ))
    }
}

fn malformed(cause: serde_norway::Error) -> crate::Error {
    let cause = excerpt(cause.to_string().as_bytes());
    error!("expected the description of an MFA model: {cause}")
}

impl Features {
    /// The defaults are MFA's.
    fn extractor(&self) -> Result<FeatureExtractor> {
        let kind = self.feature_type.as_deref().unwrap_or("mfcc");
        ensure!(
            kind == "mfcc",
            "features of the type {} are not supported; mfcc is",
            excerpt(kind.as_bytes())
        );
        let mut mfcc = MfccOptions {
            num_ceps: self.num_coefficients.unwrap_or(13),
            use_energy: self.use_energy.unwrap_or(false),
            cepstral_lifter: self.cepstral_lifter.unwrap_or(22.0),
            ..MfccOptions::default()
        };

        let spectrum = &mut mfcc.spectrum;
        spectrum.sample_frequency = self.sample_frequency.unwrap_or(16000.0);
        spectrum.allow_downsample = true;
        spectrum.allow_upsample = true;
        spectrum.frame_shift = self.frame_shift.unwrap_or(10.0);
        spectrum.frame_length = self.frame_length.unwrap_or(25.0);
        spectrum.snip_edges = self.snip_edges.unwrap_or(false);
        spectrum.dither = self.dither.unwrap_or(0.0);
        spectrum.preemphasis_coefficient = self.preemphasis_coefficient.unwrap_or(0.97);
        spectrum.num_mel_bins = self.num_mel_bins.unwrap_or(23);
        spectrum.low_freq = self.low_frequency.unwrap_or(20.0);
        spectrum.high_freq = self.high_frequency.unwrap_or(7800.0);
        spectrum.raw_energy = self.raw_energy.unwrap_or(true);
        spectrum.energy_floor = self.energy_floor.unwrap_or(0.0);
        Ok(FeatureExtractor::new(mfcc)?.with_steep_resampling())
    }

    /// It has the same frames as `extractor`. The defaults are those of MFA's `version`.
    fn pitch(&self, extractor: &FeatureExtractor, version: &str) -> Result<AddedPitch> {
        if self.use_pitch != Some(true) {
            return Ok(AddedPitch::default());
        }
        let mut options = PitchOptions::default();
        let spectrum = extractor.options().spectrum();
        let tracking = &mut options.tracking;
        tracking.sample_frequency = spectrum.sample_frequency;
        tracking.frame_shift = spectrum.frame_shift;
        tracking.frame_length = spectrum.frame_length;
        tracking.snip_edges = spectrum.snip_edges;
        tracking.min_f0 = self.min_f0.unwrap_or(50.0);
        tracking.max_f0 = self.max_f0.unwrap_or(800.0);
        tracking.penalty_factor = self.penalty_factor.unwrap_or(0.1);
        tracking.delta_pitch = self.delta_pitch.unwrap_or(0.005);

        let processing = &mut options.processing;
        processing.add_pov_feature = self.use_voicing.unwrap_or(true);
        processing.add_normalized_log_pitch = self.normalize_pitch.unwrap_or(true);
        processing.add_raw_log_pitch = !processing.add_normalized_log_pitch;
        processing.add_delta_pitch =
            self.use_delta_pitch == Some(true) || version < FIRST_WITH_OPTIONAL_SLOPE;
        AddedPitch::new(options)
    }

    /// The LDA if the model has one, and otherwise deltas. The features have `dim` columns.
    fn neighbours(&self, files: &Folder, dim: usize) -> Result<Neighbours> {
        let Some(name) = files.find("lda.mat") else {
            return Neighbours::deltas(DeltaOptions::default());
        };
        let splice = SpliceOptions {
            left_context: self.splice_left_context.unwrap_or(3),
            right_context: self.splice_right_context.unwrap_or(3),
        };
        let matrix: Matrix = files.context.read(&name)?;
        Neighbours::lda(&matrix, Some(splice), dim).map_err(|error| error.in_file(&name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_of_phones_tells_how_they_were_numbered() -> Result<()> {
        let meta = Meta::parse(b"phones: [n, B, y]\nversion: 1.0.0\nfeatures: mfcc+deltas")?;
        assert_eq!(meta.names_in_order(5)?, ["sil", "spn", "B", "n", "y"]);
        let marked = meta.names_in_order(27)?;
        assert_eq!(
            marked[..6],
            ["sil", "sil_B", "sil_E", "sil_I", "sil_S", "sp"]
        );
        assert_eq!(marked[15..20], ["B_B", "B_E", "B_I", "B_S", "n_B"]);
        assert!(meta.names_in_order(7).is_err());
        Ok(())
    }

    #[test]
    fn json_is_read_as_python_writes_it() -> Result<()> {
        let json = r#"{"training": {"fit": NaN}, "features": {"type": "mfcc", "dither": 1e-05,
            "splice_left_context": null}, "silence_probability": 0.25, "oov_phone": "\u0259"}"#;
        let meta = Meta::parse(json.as_bytes())?;
        assert_eq!(meta.features()?.dither, Some(1e-5));
        assert_eq!(meta.silence()?.after_word, 0.25);
        assert_eq!(meta.special_names().spoken_noise, ["ə"]);
        Ok(())
    }
}
