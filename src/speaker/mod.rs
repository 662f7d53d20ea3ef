//! Who is speaking: vectors that lie close together for one voice, their scores, and their clusters.

pub(crate) mod cluster;
pub(crate) mod error_rate;
mod model;
pub(crate) mod pairs;
pub(crate) mod pca;
pub(crate) mod plda;
pub(crate) mod vectors;

pub(crate) use model::MIN_SPEAKER_FRAMES;
pub use model::SpeakerModel;

#[cfg(test)]
mod tests;
