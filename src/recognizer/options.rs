//! How a recogniser's model is opened, and what its folder says about decoding.

use std::path::PathBuf;

use super::{EndpointOptions, SilenceWeighting};
use crate::error::Result;
use crate::file::Family;
use crate::io::options::{apply_words, options};
use crate::lattice::DeterminizeOptions;
use crate::matrix::Device;
use crate::ops::Precision;
use crate::pipeline::{DecodingFolder, Layout};
use crate::search::SearchOptions;

/// What a frame of silence counts for in Vosk's i-vectors.
const SILENCE_WEIGHT: f32 = 0.001;

/// How to open a [`RecognizerModel`](super::RecognizerModel). Start from the default, since more options may come.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecognizerOptions {
    /// The folder with `HCLG.fst`, or with `HCLr.fst` and `Gr.fst`. By default it is the model's
    /// folder, its `graph/`, or else its only subfolder with a graph.
    pub graph: Option<PathBuf>,
    /// Kaldi's options that override the folder's for its features, such as `--dither=0` or `--allow-upsample`.
    pub feature_options: Vec<String>,
    /// The same for decoding, such as `--beam=10`. They are those of
    /// [`SearchOptions`], [`DeterminizeOptions`] and [`EndpointOptions`], and `--frames-per-chunk`,
    /// `--frame-subsampling-factor` and `--ivector-silence-weighting.*`.
    pub decoder_options: Vec<String>,
    /// As in [`ModelOptions`](crate::ModelOptions).
    pub precision: Precision,
}

/// The precision of a program that gives words and not scores, unless its user asks for another.
pub fn precision_for_words(device: &Device) -> Precision {
    if device.is_gpu() {
        Precision::F32
    } else {
        Precision::Int16
    }
}

options! {
    /// All that a decoder's config can set here.
    pub struct DecoderOptions {
        pub frames_per_chunk: usize = 24,
        pub frame_subsampling_factor: usize = 1,
    }
    including {
        pub search: SearchOptions,
        pub determinize: DeterminizeOptions,
        pub endpoints: EndpointOptions,
        pub weighting: SilenceWeighting,
    }
}

impl DecoderOptions {
    /// The folder's options, changed by `overrides`.
    pub fn of(folder: &DecodingFolder, overrides: &[String]) -> Result<Self> {
        let context = &folder.files.context;
        let mut options = Self::usual_for(folder);
        if let Some(config) = &folder.config {
            config.apply(&mut options, context)?;
        }
        apply_words(&mut options, overrides, context)?;
        options.search.check()?;
        Ok(options)
    }

    /// What Vosk, or the recipe's decoding script, has where the folder says nothing.
    fn usual_for(folder: &DecodingFolder) -> Self {
        let contents = &folder.contents;
        let mut options = Self {
            frame_subsampling_factor: contents.likely_subsampling(),
            ..Self::default()
        };
        options.weighting.silence_weight = SILENCE_WEIGHT;
        let search = &mut options.search;
        match folder.layout {
            Layout::Vosk => {}
            Layout::VoskFlat => {
                search.acoustic_scale = 1.0;
                search.beam = 13.0;
                search.lattice_beam = 6.0;
                search.max_active = 7000;
                options.endpoints.silence_phones = (1..=10).collect();
            }
            Layout::KaldiOnline { .. } | Layout::Experiment => {
                search.beam = 15.0;
                search.lattice_beam = 6.0;
                search.max_active = 7000;
                if contents.model.looks_like_chain() {
                    search.acoustic_scale = 1.0;
                } else if contents.model.family() == Family::Gmm {
                    search.acoustic_scale = 1.0 / 12.0;
                    search.beam = 13.0;
                }
            }
        }
        options
    }
}
