//! CMVN for live audio: normalises each frame by a window of frames that ends with it.
//!
//! Early in an utterance the window has too few frames for a good mean. It is then topped up, first
//! with the statistics of the speaker's earlier utterances, and then with the *global* statistics,
//! which are those of all training speakers. With the default options, and a speaker who has said
//! 300 frames before, each counts for this many frames:
//!
//! ```text
//! frames so far    window    speaker    global
//!       50            50       300        200
//!      250           250       300         50
//!      900           600         0          0
//! ```

use std::sync::Arc;

use super::{CmvnStats, NormOptions, Normalizer};
use crate::error::{Result, ensure, ensure_option};
use crate::io::Context;
use crate::io::options::options;
use crate::matrix::Matrix;

options! {
    /// The options of `apply-cmvn-online`.
    #[derive(Clone, Debug)]
    pub struct OnlineCmvnOptions {
        /// The frames that each one is normalised by, up to itself.
        cmn_window: usize = 600 => "FRAMES",
        /// How much of the window the speaker's earlier utterances may fill.
        speaker_frames: usize = 600 => "FRAMES",
        /// How much of the window the global statistics may fill.
        global_frames: usize = 200 => "FRAMES",
    }
    including {
        norms: NormOptions,
    }
}

/// What all utterances share: the checked options and the global statistics.
pub struct OnlineCmvn {
    options: OnlineCmvnOptions,
    /// The columns to leave alone.
    skipped: Vec<usize>,
    pub global: CmvnStats,
}

impl OnlineCmvn {
    /// Reads the global statistics from the file `global_stats`, and checks the options.
    pub fn open(
        options: OnlineCmvnOptions,
        global_stats: &str,
        context: &Context,
    ) -> Result<Arc<Self>> {
        ensure_option!(options.cmn_window > 0, "`cmn_window` must be positive");
        let cmvn = Self {
            skipped: options.norms.skipped()?,
            global: context.read(global_stats)?,
            options,
        };
        cmvn.check_global()
            .map_err(|error| error.in_file(global_stats))?;
        Ok(Arc::new(cmvn))
    }

    fn check_global(&self) -> Result<()> {
        ensure!(
            self.global.count > 0.0,
            "the global CMVN statistics have a count of {}",
            self.global.count
        );
        self.global
            .check_supports(self.options.norms.norm_vars, &self.skipped)
    }

    /// Normalises a whole utterance in place.
    ///
    /// `speaker` holds the statistics of the speaker's earlier utterances, if there were any. This
    /// utterance is added to them.
    pub fn apply(
        self: &Arc<Self>,
        features: &mut Matrix,
        speaker: &mut Option<CmvnStats>,
    ) -> Result<()> {
        if features.rows() > 0 {
            self.global.check_dim(features.cols())?;
        }
        let mut stream = self.stream(speaker.take());
        stream.normalize(features.as_mut_slice());
        *speaker = Some(stream.finish());
        Ok(())
    }

    /// Begins an utterance. `speaker` is what [`OnlineCmvnStream::finish`] returned for the
    /// speaker's previous one.
    pub fn stream(self: &Arc<Self>, speaker: Option<CmvnStats>) -> OnlineCmvnStream {
        let empty = CmvnStats::new(self.global.dim(), self.options.norms.norm_vars);
        OnlineCmvnStream {
            cmvn: self.clone(),
            speaker: speaker.unwrap_or_else(|| empty.clone()),
            utterance: empty.clone(),
            window: empty.clone(),
            window_frames: Vec::new(),
            frames_done: 0,
            topped_up: empty,
            normalizer: Normalizer::default(),
        }
    }
}

/// The state of one utterance.
pub struct OnlineCmvnStream {
    cmvn: Arc<OnlineCmvn>,
    /// The statistics of the speaker's earlier utterances.
    speaker: CmvnStats,
    /// Those of all frames of this utterance so far.
    utterance: CmvnStats,
    /// Those of the latest frames.
    window: CmvnStats,
    /// The frames in `window`, so that each can be taken out again. Once the window is full, each
    /// new frame overwrites the oldest.
    window_frames: Vec<f32>,
    frames_done: usize,
    /// The window with the speaker's and the global statistics added. Like `normalizer`, it is
    /// worked out for each frame, and is kept only to reuse its memory.
    topped_up: CmvnStats,
    normalizer: Normalizer,
}

impl OnlineCmvnStream {
    /// Normalises the next whole frames, which lie one after another, in place.
    pub fn normalize(&mut self, frames: &mut [f32]) {
        if !self.cmvn.options.norms.norm_means {
            return;
        }
        let norm_vars = self.cmvn.options.norms.norm_vars;
        for frame in frames.chunks_exact_mut(self.cmvn.global.dim()) {
            self.utterance.add_frame(1.0, frame);
            self.slide_window(frame);
            self.top_up_window();
            self.normalizer
                .fit(&self.topped_up, norm_vars, &self.cmvn.skipped);
            self.normalizer.apply(frame);
        }
    }

    /// Adds a frame to the window, and takes the oldest out if the window was full.
    fn slide_window(&mut self, frame: &[f32]) {
        let window_len = self.cmvn.options.cmn_window;
        self.window.add_frame(1.0, frame);
        if self.frames_done < window_len {
            self.window_frames.extend(frame);
        } else {
            let start = (self.frames_done % window_len) * frame.len();
            let oldest = &mut self.window_frames[start..][..frame.len()];
            self.window.add_frame(-1.0, oldest);
            oldest.copy_from_slice(frame);
        }
        self.frames_done += 1;
    }

    fn top_up_window(&mut self) {
        let options = &self.cmvn.options;
        let topped_up = &mut self.topped_up;
        topped_up.copy_from(&self.window);
        let mut top_up_from = |source: &CmvnStats, max_frames: f64| {
            let room = options.cmn_window as f64 - topped_up.count;
            let frames = max_frames.min(room);
            if frames > 0.0 {
                topped_up.add(frames / source.count, source);
            }
        };
        let speaker_frames = self.speaker.count.min(options.speaker_frames as f64);
        top_up_from(&self.speaker, speaker_frames);
        top_up_from(&self.cmvn.global, options.global_frames as f64);
    }

    /// Ends the utterance, and returns the speaker's statistics with it added.
    pub fn finish(mut self) -> CmvnStats {
        self.speaker.add(1.0, &self.utterance);
        self.speaker
    }
}
