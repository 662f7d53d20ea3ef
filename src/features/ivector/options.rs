//! The files and the settings of an i-vector extractor.

use crate::error::{Result, ensure_option, option_error};
use crate::io::options::{given, options};

options! {
    /// The options of `ivector-extract-online2`, as `ivector_extractor.conf` holds them.
    #[derive(Clone, Debug)]
    pub struct IvectorOptions {
        /// The extractor, such as final.ie.
        pub ivector_extractor: Option<String> = None => "FILE",
        /// The background model, such as final.dubm.
        pub diag_ubm: Option<String> = None => "FILE",
        /// The transform of the spliced features, such as final.mat.
        pub lda_matrix: Option<String> = None => "FILE",
        /// The CMVN statistics of all speakers.
        pub global_cmvn_stats: Option<String> = None => "FILE",
        /// A file with options of apply-cmvn-online.
        pub cmvn_config: Option<String> = None => "FILE",
        /// A file with options of splice-feats.
        pub splice_config: Option<String> = None => "FILE",
        /// Give normalised features to the extractor too, not only to the background model.
        pub online_cmvn_iextractor: bool = false,
        /// The frames from one i-vector to the next.
        pub ivector_period: usize = 10 => "FRAMES",
        /// The most Gaussians that a frame counts for.
        pub num_gselect: usize = 5 => "N",
        /// Drop smaller posteriors.
        pub min_post: f32 = 0.025 => "SHARE",
        /// What a frame counts for against the prior.
        pub posterior_scale: f32 = 0.1 => "WEIGHT",
        /// Beyond this count of scaled frames the prior grows with them; 0 for never.
        pub max_count: f32 = 0.0 => "COUNT",
        /// How much of a speaker is carried to their next utterance.
        pub max_remembered_frames: f32 = 1000.0 => "FRAMES",
        /// Estimate one i-vector from the whole utterance, and give it throughout.
        pub greedy_ivector_extractor: bool = false,
        // Whether a live decoder's i-vector is made from all frames so far, and not only from those up
        // to the start of the period. It has no effect on `ivector-extract-online2`.
        pub use_most_recent_ivector: bool = true,
    }
}

impl IvectorOptions {
    /// Every option that names a file, so that a folder that has moved can correct the names.
    pub fn files(&mut self) -> [&mut Option<String>; 6] {
        [
            &mut self.ivector_extractor,
            &mut self.diag_ubm,
            &mut self.lda_matrix,
            &mut self.global_cmvn_stats,
            &mut self.cmvn_config,
            &mut self.splice_config,
        ]
    }

    /// `max_remembered_frames`, as the equations count frames.
    pub(super) fn max_remembered_count(&self) -> f64 {
        f64::from(self.max_remembered_frames * self.posterior_scale)
    }

    /// Fails on numbers that Kaldi would refuse.
    pub(super) fn check(&self) -> Result<()> {
        ensure_option!(
            self.ivector_period > 0 && self.num_gselect > 0,
            "`ivector_period` and `num_gselect` must be positive"
        );
        ensure_option!(
            (0.0..0.5).contains(&self.min_post),
            "`min_post` must be at least 0 and below 0.5, not {}",
            self.min_post
        );
        ensure_option!(
            0.0 < self.posterior_scale && self.posterior_scale <= 1.0,
            "`posterior_scale` must be above 0 and at most 1, not {}",
            self.posterior_scale
        );
        ensure_option!(
            self.max_count >= 0.0 && self.max_remembered_frames >= 0.0,
            "`max_count` and `max_remembered_frames` cannot be negative"
        );
        Ok(())
    }
}

/// The name in `file`, which is the value of `option`. Fails if there is none.
pub fn required_file<'a>(option: &str, file: &'a Option<String>) -> Result<&'a str> {
    given(file).ok_or_else(|| {
        option_error!("i-vectors need `{option}`=FILE, which is usually in ivector_extractor.conf")
    })
}
