//! From audio to words, live or from a recording.
//!
//! A *stream* is audio without a break, and an *utterance* is the part of it between two *endpoints*,
//! which are mostly pauses. Features, the i-vector and the network run through the whole stream. Only
//! the search starts again with each utterance, so its memory stays bounded:
//!
//! ```text
//! audio      ....one two........three.....four five.......
//! stream     |-------------------------------------------|    pipeline/folder/online.rs
//! search     |--------------|----------|--------------|--|    utterance.rs
//!                        endpoint   endpoint       endpoint   endpoint.rs
//! results               "one two"    "three"     "four five"  results.rs
//! ```
//!
//! `live.rs` drives that in short steps, and `recording.rs` in long ones on two threads.

mod endpoint;
mod graph;
mod live;
mod model;
mod options;
mod phones;
mod recording;
mod results;
mod silence;
mod utterance;
mod voice;

pub(crate) use endpoint::Endpointer;
pub use endpoint::{EndpointOptions, EndpointRule};
pub use live::Recognizer;
pub use model::RecognizerModel;
pub use options::{RecognizerOptions, precision_for_words};
pub use phones::PhonePosteriors;
pub use results::{Alternative, Recognition};
pub(crate) use silence::{SilenceWeigher, SilenceWeighting};
pub use voice::SpeakerVector;
