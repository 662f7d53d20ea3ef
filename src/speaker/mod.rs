//! Who is speaking: vectors that lie close together for one voice, their scores, and their clusters.
//!
//! ```text
//! frames ─> network ─> back end ─> vector ─> score of two recordings
//!    │                               │
//!    └─> speech ─> windows ─ each ───┴─> pairs ─> cluster ─> turns
//! ```

mod backend;
pub(crate) mod cluster;
mod diarize;
pub(crate) mod error_rate;
mod folder;
mod model;
pub(crate) mod pairs;
pub(crate) mod pca;
pub(crate) mod plda;
mod speech;
pub(crate) mod vectors;
mod windows;

pub use diarize::DiarizationOptions;
pub(crate) use diarize::{Diarizer, Voiceprints};
pub(crate) use model::MIN_SPEAKER_FRAMES;
pub use model::{SpeakerModel, SpeakerOptions};

#[cfg(test)]
mod tests;
