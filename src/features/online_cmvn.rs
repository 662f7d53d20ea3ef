//! Normalises each frame by those before it. While they are few, the speaker and then all speakers fill in.

use std::sync::Arc;

use super::{CmvnStats, NormOptions, Normalizer};
use crate::error::{Result, ensure, ensure_option};
use crate::io::Context;
use crate::io::options::options;
use crate::matrix::Matrix;

options! {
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

pub struct OnlineCmvn {
    options: OnlineCmvnOptions,
    skipped: Vec<usize>,
    pub global: CmvnStats,
}

pub struct OnlineCmvnStream {
    cmvn: Arc<OnlineCmvn>,
    /// The speaker's earlier utterances, and all of this one.
    earlier: CmvnStats,
    utterance: CmvnStats,
    window: CmvnStats,
    /// The window's frames, as a ring.
    recent: Vec<f32>,
    frames: usize,
    filled: CmvnStats,
    normalizer: Normalizer,
}

impl OnlineCmvn {
    pub fn open(
        options: OnlineCmvnOptions,
        global_stats: &str,
        context: &Context,
    ) -> Result<Arc<Self>> {
        ensure_option!(options.cmn_window > 0, "`cmn_window` must be positive");
        let skipped = options.norms.skipped()?;
        let global: CmvnStats = context.read(global_stats)?;
        let check = || {
            ensure!(
                global.count > 0.0,
                "the global CMVN statistics have a count of {}",
                global.count
            );
            global.check_use(options.norms.norm_vars, &skipped)
        };
        check().map_err(|error| error.in_file(global_stats))?;
        Ok(Arc::new(Self {
            options,
            skipped,
            global,
        }))
    }

    /// Normalises a whole utterance. `speaker` is read and renewed.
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

    /// `earlier` is what [`OnlineCmvnStream::finish`] gave for the speaker's last utterance.
    pub fn stream(self: &Arc<Self>, earlier: Option<CmvnStats>) -> OnlineCmvnStream {
        let empty = CmvnStats::new(self.global.dim(), self.options.norms.norm_vars);
        OnlineCmvnStream {
            cmvn: self.clone(),
            earlier: earlier.unwrap_or_else(|| empty.clone()),
            utterance: empty.clone(),
            window: empty.clone(),
            recent: Vec::new(),
            frames: 0,
            filled: empty,
            normalizer: Normalizer::default(),
        }
    }
}

impl OnlineCmvnStream {
    /// Changes whole frames in place.
    pub fn normalize(&mut self, frames: &mut [f32]) {
        let OnlineCmvn {
            options,
            skipped,
            global,
        } = &*self.cmvn;
        for frame in frames
            .chunks_exact_mut(global.dim())
            .filter(|_| options.norms.norm_means)
        {
            self.utterance.add_frame(1.0, frame);
            self.window.add_frame(1.0, frame);
            if self.frames < options.cmn_window {
                self.recent.extend(&*frame);
            } else {
                let oldest = &mut self.recent[self.frames % options.cmn_window * frame.len()..]
                    [..frame.len()];
                self.window.add_frame(-1.0, oldest);
                oldest.copy_from_slice(frame);
            }
            self.frames += 1;
            let filled = &mut self.filled;
            filled.count = self.window.count;
            filled.sums.copy_from_slice(&self.window.sums);
            filled.squares.copy_from_slice(&self.window.squares);
            let from_speaker = self.earlier.count.min(options.speaker_frames as f64);
            for (stats, most) in [
                (&self.earlier, from_speaker),
                (global, options.global_frames as f64),
            ] {
                let count = most.min(options.cmn_window as f64 - filled.count);
                if count > 0.0 {
                    filled.add(count / stats.count, stats);
                }
            }
            self.normalizer
                .fit(filled, options.norms.norm_vars, skipped);
            self.normalizer.apply(frame);
        }
    }

    /// The speaker's statistics, with this utterance.
    pub fn finish(mut self) -> CmvnStats {
        self.earlier.add(1.0, &self.utterance);
        self.earlier
    }
}
