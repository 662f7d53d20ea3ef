//! From samples to features and i-vectors.
//!
//! ```text
//! samples -> resample -> spectrum -> cmvn, online_cmvn or sliding_cmvn -> context -> projection
//!    '-> pitch               |-> vad
//!                            '-> ivector
//! ```
//!
//! Each step that a live stream needs takes its input a piece at a time. Whole utterances go
//! through the same code, so the two give the same values.

mod cmvn;
mod context;
mod ivector;
mod level;
mod online_cmvn;
mod pitch;
mod projection;
pub mod rearrange;
mod resample;
mod silence;
mod sliding_cmvn;
mod spectrum;
mod vad;

pub use cmvn::{CmvnStats, NormOptions, Normalizer};
pub use context::{DeltaOptions, Deltas, SpliceOptions};
pub use ivector::{BackgroundModel, Estimate, WholeExtractor};
#[cfg(feature = "search")]
pub use ivector::{FrameWeights, LiveIvector};
pub use ivector::{IvectorExtractor, IvectorOptions, IvectorSpeaker, IvectorStream, Schedule};
pub use online_cmvn::{OnlineCmvn, OnlineCmvnOptions, OnlineCmvnStream};
pub use pitch::{
    AddedPitch, Columns, PitchOptions, PitchedStream, ProcessingOptions, TrackingOptions,
};
pub use projection::Projection;
pub use silence::SilenceOptions;
pub use sliding_cmvn::SlidingCmvnOptions;
#[cfg(feature = "export")]
pub use spectrum::MelSteps;
pub use spectrum::{
    FbankOptions, FeatureExtractor, FeatureOptions, FeatureStream, MfccOptions, PlpOptions,
    SpectrogramOptions, SpectrumOptions, WindowType,
};
pub use vad::VadOptions;
