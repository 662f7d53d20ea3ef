//! What the Python package, the C library and the browser need beyond the public API. Nothing here is a promise.

#[cfg(feature = "search")]
mod browser;
// These four serve Python, whose package also holds the command line.
#[cfg(feature = "cli")]
mod data_dir;
#[cfg(feature = "cli")]
mod describe;
#[cfg(feature = "cli")]
mod tables;
#[cfg(feature = "cli")]
mod training;

#[cfg(target_family = "wasm")]
pub use crate::check::checks_for;
pub use crate::io::wave::WaveStream;
pub use crate::os::path_from_bytes;
#[cfg(feature = "cli")]
pub use {
    crate::export::{Constant, Operator, Program},
    data_dir::{DataUtterance, read_data_dir, segment_samples},
    describe::{
        ModelInfo, describe, input_features, ivector_period, pdfs_of, phones_of, read_folder,
    },
    tables::{FramePosteriors, LatticeExit, lattice_exits, lattice_posteriors, lattice_start},
    training::{NewWeight, TracedModel, prepare_copy, read_weights, set_weights, trace},
};
#[cfg(feature = "search")]
pub use {
    crate::recognizer::{PhonePosteriors, precision_for_words},
    browser::{message_for_page, watch_scores},
};
