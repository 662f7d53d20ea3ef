//! The options of the two steps of pitch features. The names and the defaults are Kaldi's.

use crate::error::{Result, ensure_option};
use crate::io::options::options;

options! {
    /// How the pitch is tracked.
    #[derive(Clone, Debug)]
    pub struct TrackingOptions {
        /// The sample rate of the audio.
        pub sample_frequency: f32 = 16000.0 => "HZ",
        /// The length of a frame.
        pub frame_length: f32 = 25.0 => "MS",
        /// The time between frames.
        pub frame_shift: f32 = 10.0 => "MS",
        /// Subtract this share of each sample from the next.
        pub preemphasis_coefficient: f32 = 0.0 => "SHARE",
        /// The lowest pitch.
        pub min_f0: f32 = 50.0 => "HZ",
        /// The highest pitch.
        pub max_f0: f32 = 400.0 => "HZ",
        /// How much a higher pitch is preferred, which keeps the track off half the true pitch.
        pub soft_min_f0: f32 = 10.0 => "HZ",
        /// The cost of a change of pitch between frames.
        pub penalty_factor: f32 = 0.1 => "COST",
        /// Filter out the frequencies above this one.
        pub lowpass_cutoff: f32 = 1000.0 => "HZ",
        /// Then lower the sample rate to this.
        pub resample_frequency: f32 = 4000.0 => "HZ",
        /// The relative step between the pitches that are tried.
        pub delta_pitch: f32 = 0.005 => "SHARE",
        /// The higher this is, the less quiet frames pull the track.
        pub nccf_ballast: f32 = 7000.0 => "FACTOR",
        /// Judge a frame's loudness only against the audio up to it.
        pub nccf_ballast_online: bool = false,
        /// The zero crossings on each side of the low-pass filter.
        pub lowpass_filter_width: u16 = 1 => "N",
        /// Those of the filter that interpolates between whole lags.
        pub upsample_filter_width: u16 = 5 => "N",
        /// Take the audio in pieces of this many frames, as a live decoder does; 0: all at once.
        pub frames_per_chunk: usize = 0 => "FRAMES",
        /// With --frames-per-chunk, give each frame as it was first known, not as later audio revises it.
        pub simulate_first_pass_online: bool = false,
        /// After this many frames, track them again with the loudness that is known by then.
        pub recompute_frame: usize = 500 => "FRAMES",
        /// Hold a frame back for up to this many others, while its pitch may still change.
        pub max_frames_latency: usize = 0 => "FRAMES",
        /// Give only the frames that lie wholly inside the audio.
        pub snip_edges: bool = true,
    }
}

impl TrackingOptions {
    pub(super) fn check(&self) -> Result<()> {
        ensure_option!(
            0.0 < self.min_f0 && self.min_f0 < self.max_f0,
            "`min_f0` is {}, but must lie between 0 and the {} of `max_f0`",
            self.min_f0,
            self.max_f0
        );
        ensure_option!(
            self.sample_frequency >= 1.0 && self.resample_frequency >= 1.0,
            "`sample_frequency` and `resample_frequency` must be at least 1"
        );
        let lower_rate = self.sample_frequency.min(self.resample_frequency);
        ensure_option!(
            1.0 <= self.lowpass_cutoff && 2.0 * self.lowpass_cutoff <= lower_rate,
            "`lowpass_cutoff` is {}, but must lie between 1 and half of {lower_rate}",
            self.lowpass_cutoff
        );
        ensure_option!(
            self.lowpass_filter_width > 0 && self.upsample_filter_width > 0,
            "`lowpass_filter_width` and `upsample_filter_width` must be positive"
        );
        ensure_option!(
            self.penalty_factor >= 0.0 && self.nccf_ballast >= 0.0,
            "`penalty_factor` and `nccf_ballast` cannot be negative"
        );
        ensure_option!(
            self.frames_per_chunk > 0 || !self.simulate_first_pass_online,
            "`simulate_first_pass_online` needs `frames_per_chunk`"
        );
        Ok(())
    }
}

options! {
    /// How a pitch track becomes features.
    #[derive(Clone, Debug)]
    pub struct ProcessingOptions {
        /// Give a measure of voicing.
        pub add_pov_feature: bool = true,
        /// Give the log pitch, less its mean over the voiced frames nearby.
        pub add_normalized_log_pitch: bool = true,
        /// Give the slope of the log pitch.
        pub add_delta_pitch: bool = true,
        /// Give the log pitch itself.
        pub add_raw_log_pitch: bool = false,
        /// Multiply the measure of voicing by this.
        pub pov_scale: f32 = 2.0 => "FACTOR",
        /// Then add this.
        pub pov_offset: f32 = 0.0 => "VALUE",
        /// Multiply the normalised log pitch by this.
        pub pitch_scale: f32 = 2.0 => "FACTOR",
        /// The frames before each one that its mean is taken over.
        pub normalization_left_context: u16 = 75 => "FRAMES",
        /// The frames after it.
        pub normalization_right_context: u16 = 75 => "FRAMES",
        /// The frames on each side that the slope is fitted to.
        pub delta_window: u16 = 2 => "FRAMES",
        /// Add this much noise to the slope, which hides the steps between the pitches that are tried.
        pub delta_pitch_noise_stddev: f32 = 0.005 => "DEVIATION",
        /// Then multiply it by this.
        pub delta_pitch_scale: f32 = 10.0 => "FACTOR",
        /// Repeat the first frame this many times.
        pub delay: u16 = 0 => "FRAMES",
    }
}

impl ProcessingOptions {
    /// The number of features in a frame.
    pub fn dim(&self) -> usize {
        usize::from(self.add_pov_feature)
            + usize::from(self.add_normalized_log_pitch)
            + usize::from(self.add_delta_pitch)
            + usize::from(self.add_raw_log_pitch)
    }

    pub fn check(&self) -> Result<()> {
        ensure_option!(
            self.dim() > 0,
            "no feature is left, as `add_pov_feature` and its like are all false"
        );
        ensure_option!(self.delta_window > 0, "`delta_window` must be positive");
        Ok(())
    }
}

options! {
    /// The options of both steps, as a folder's `pitch.conf` holds them.
    #[derive(Clone, Debug)]
    pub struct PitchOptions {}
    including {
        pub tracking: TrackingOptions,
        pub processing: ProcessingOptions,
    }
}
