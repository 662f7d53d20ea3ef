//! From samples to features and i-vectors. What a stream needs is incremental, and whole utterances use it too.

mod cmvn;
mod context;
mod ivector;
mod online_cmvn;
mod projection;
mod resample;
mod sliding_cmvn;
mod spectrum;
mod vad;

pub use cmvn::{CmvnStats, NormOptions, Normalizer};
pub use context::{DeltaOptions, SpliceOptions};
pub use ivector::{IvectorExtractor, IvectorOptions, IvectorSpeaker, IvectorStream, Schedule};
pub use online_cmvn::{OnlineCmvn, OnlineCmvnOptions, OnlineCmvnStream};
pub use projection::Projection;
pub use sliding_cmvn::SlidingCmvnOptions;
pub use spectrum::{
    FbankOptions, FeatureExtractor, FeatureOptions, FeatureStream, MfccOptions, SpectrumOptions,
    WindowType,
};
pub use vad::VadOptions;
