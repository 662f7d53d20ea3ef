//! How wide the search is.

use crate::error::{Result, ensure_option};
use crate::io::options::options;

options! {
    /// How wide the search is. The names and the defaults are Kaldi's.
    ///
    /// A chain model wants an `acoustic_scale` of 1.
    #[derive(Clone, Debug, PartialEq)]
    #[non_exhaustive]
    pub struct SearchOptions {
        /// The weight of the acoustic model's scores, against the graph's costs.
        pub acoustic_scale: f32 = 0.1 => "SCALE",
        /// Drop paths that cost this much more than a frame's best. Wider is slower, and more accurate.
        pub beam: f32 = 16.0 => "COST",
        /// Keep at most this many states in a frame.
        pub max_active: usize = i32::MAX as usize => "STATES",
        /// Keep at least this many states in a frame, whatever they cost.
        pub min_active: usize = 200 => "STATES",
        /// The lattice has the paths that cost up to this much more than the best.
        pub lattice_beam: f32 = 10.0 => "COST",
        /// When a number of states sets a frame's beam, the next frame starts this much wider.
        pub beam_delta: f32 = 0.5 => "COST",
    }
}

impl SearchOptions {
    /// Fails on values that no search can use.
    pub(crate) fn check(&self) -> Result<()> {
        ensure_option!(
            self.acoustic_scale >= 0.0 && self.acoustic_scale.is_finite(),
            "`acoustic_scale` cannot be {}",
            self.acoustic_scale
        );
        ensure_option!(self.beam > 0.0, "`beam` must be positive");
        ensure_option!(self.lattice_beam > 0.0, "`lattice_beam` must be positive");
        ensure_option!(self.beam_delta > 0.0, "`beam_delta` must be positive");
        ensure_option!(self.max_active > 1, "`max_active` must be at least 2");
        ensure_option!(
            self.min_active <= self.max_active,
            "`min_active` is {}, which is more than the {} of `max_active`",
            self.min_active,
            self.max_active
        );
        Ok(())
    }
}
