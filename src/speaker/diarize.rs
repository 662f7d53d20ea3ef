//! Diarisation: tells who spoke when, in the steps of Kaldi's scripts.
//!
//! ```text
//! vad_to_segments.sh      finds the segments of speech, unless they are known
//! extract_xvectors.sh     gives each window of a segment a vector
//! score_plda.sh           scores each pair of windows
//! cluster.sh              clusters the windows, and joins them into turns
//! ```

use std::mem;
use std::ops::{Range, RangeInclusive};

use super::cluster::{ClusterOptions, cluster};
use super::model::{SpeakerModel, normalize};
use super::pairs::check_target_energy;
use super::speech;
use super::windows::{flatten, frames_of, windows_of};
use crate::error::{Result, ensure, ensure_option};
use crate::io::options::options;
use crate::io::segment::MAX_OVERSHOOT_SECONDS;
use crate::matrix::Matrix;
use crate::pipeline::{Ivectors, Utterance};
use crate::transcript::{Diarization, Turn};
use crate::tuning;

/// The default of Kaldi's `cluster.sh`.
const PLDA_THRESHOLD: f64 = 0.5;
/// Vectors of different speakers have cosines around 0, and short windows of one speaker lie well
/// below 1. No corpus has tuned this.
const COSINE_THRESHOLD: f64 = 0.2;
/// A window and a period are at least a usual frame, and at most Kaldi's longest segment.
const WINDOW_SECONDS: RangeInclusive<f32> = 0.01..=30.0;
/// As in `extract-segments`, a shorter segment is passed over.
const SHORTEST_SEGMENT_SECONDS: f64 = 0.1;

options! {
    /// How to tell who spoke when. The defaults are those of Kaldi's scripts.
    #[derive(Clone, Debug, PartialEq)]
    #[non_exhaustive]
    pub struct DiarizationOptions {
        /// How many people speak, if that is known.
        pub num_speakers: Option<usize> = None => "N",
        /// If it is not, two speakers are one when their mean score reaches this; by default 0.5 with a PLDA, and 0.2
        /// with cosines.
        pub threshold: Option<f64> = None => "SCORE",
        /// The seconds of speech that each vector is made from.
        pub window: f32 = 1.5 => "SECONDS",
        /// The seconds from one window to the next.
        pub period: f32 = 0.75 => "SECONDS",
        /// A PLDA scores in the principal components that hold this share of the recording's variance.
        pub target_energy: f32 = 0.1 => "SHARE",
        /// Subtract the features' sliding mean in whole segments, as the CALLHOME recipe does, and not in each window.
        pub cmn_by_segment: bool = false,
    }
}

impl DiarizationOptions {
    pub(crate) fn check(&self) -> Result<()> {
        ensure_option!(
            self.num_speakers != Some(0),
            "`num_speakers` must be 1 or more"
        );
        ensure_option!(
            self.num_speakers.is_none() || self.threshold.is_none(),
            "give `num_speakers` or `threshold`, but not both"
        );
        ensure_option!(
            !self.threshold.is_some_and(f64::is_nan),
            "`threshold` must be a number"
        );
        ensure_option!(
            WINDOW_SECONDS.contains(&self.window) && WINDOW_SECONDS.contains(&self.period),
            "`window` and `period` must lie between {} and {} seconds",
            WINDOW_SECONDS.start(),
            WINDOW_SECONDS.end()
        );
        check_target_energy(self.target_energy)
    }

    fn clustering(&self, model: &SpeakerModel) -> ClusterOptions {
        if let Some(speakers) = self.num_speakers {
            return ClusterOptions::down_to_count(speakers);
        }
        let default = if model.has_plda() {
            PLDA_THRESHOLD
        } else {
            COSINE_THRESHOLD
        };
        ClusterOptions::up_to_cost(-self.threshold.unwrap_or(default) as f32)
    }
}

/// Windows of one recording, each with its vector.
#[derive(Default)]
pub struct Voiceprints {
    times: Vec<Range<f64>>,
    /// One after another.
    vectors: Vec<f32>,
}

impl Voiceprints {
    /// Adds those of a piece of the recording, which begins `start` seconds into it.
    pub fn append(&mut self, piece: Self, start: f64) {
        let shifted = |times: &Range<f64>| start + times.start..start + times.end;
        self.times.extend(piece.times.iter().map(shifted));
        self.vectors.extend(piece.vectors);
    }

    /// Clusters the windows of a recording of `duration` seconds.
    pub fn diarize(
        self,
        model: &SpeakerModel,
        options: &DiarizationOptions,
        duration: f64,
    ) -> Result<Diarization> {
        if self.times.is_empty() {
            return Ok(Diarization::new(duration, Vec::new()));
        }
        let vectors = Matrix::from_rows(model.dim(), self.vectors);
        let scores = model.backend.score_pairs(&vectors, options.target_energy)?;
        let cost = |a, b| -scores.get(a, b);
        let clustering = options.clustering(model);
        let labels = cluster(scores.segments(), cost, clustering, &model.interrupt)?;

        let labelled = self.times.into_iter().zip(labels);
        let windows = labelled.map(|(times, label)| Turn::new(label + 1, times.start, times.end));
        Ok(Diarization::new(duration, flatten(windows.collect())))
    }
}

/// Makes the [`Voiceprints`] of speech that comes segment by segment.
pub struct Diarizer<'a> {
    model: &'a SpeakerModel,
    options: &'a DiarizationOptions,
    prints: Voiceprints,
    /// The windows that have times in `prints`, but no vectors yet.
    pending: Vec<Utterance>,
    pending_frames: usize,
}

impl<'a> Diarizer<'a> {
    pub fn new(model: &'a SpeakerModel, options: &'a DiarizationOptions) -> Result<Self> {
        options.check()?;
        Ok(Self {
            model,
            options,
            prints: Voiceprints::default(),
            pending: Vec::new(),
            pending_frames: 0,
        })
    }

    /// Finds the speech in the features of a whole recording.
    pub fn add_recording(&mut self, frames: &Matrix) -> Result<()> {
        let frame_seconds = self.model.features.frame_seconds();
        for rows in speech::segments(&self.model.vad.apply(frames), frame_seconds) {
            let times = speech::times_of(&rows, frame_seconds);
            self.add_frames(frames.part(rows, 0..frames.cols()), &times)?;
        }
        Ok(())
    }

    /// Cuts a segment out of the samples of a whole recording.
    pub fn add_segment_of(
        &mut self,
        samples: &[f32],
        sample_rate: u32,
        times: &Range<f64>,
    ) -> Result<()> {
        let rate = f64::from(sample_rate);
        let duration = samples.len() as f64 / rate;
        let Range { start, end } = *times;
        ensure!(
            0.0 <= start && start <= end && end <= duration + f64::from(MAX_OVERSHOOT_SECONDS),
            "a segment cannot run from {start} to {end} s in a recording of {duration} s"
        );
        let nearest = |time: f64| ((time * rate).round() as usize).min(samples.len());
        self.add_segment(&samples[nearest(start)..nearest(end)], sample_rate, times)
    }

    /// Takes the samples of one segment alone.
    pub fn add_segment(
        &mut self,
        samples: &[f32],
        sample_rate: u32,
        times: &Range<f64>,
    ) -> Result<()> {
        if (samples.len() as f64) < SHORTEST_SEGMENT_SECONDS * f64::from(sample_rate) {
            return Ok(());
        }
        self.add_frames(self.model.features.compute(samples, sample_rate)?, times)
    }

    fn add_frames(&mut self, mut frames: Matrix, segment: &Range<f64>) -> Result<()> {
        let options = self.options;
        if options.cmn_by_segment {
            frames = normalize(&frames);
        }
        // An f32 does not hold 0.1, but is nearer to it than a millisecond.
        let length = speech::to_milliseconds(options.window.into());
        let period = speech::to_milliseconds(options.period.into());
        for window in windows_of(segment, length, period) {
            let rows = frames_of(&window, self.model.features.frame_seconds(), frames.rows());
            if rows.is_empty() {
                continue;
            }
            let mut features = frames.part(rows, 0..frames.cols());
            if !options.cmn_by_segment {
                features = normalize(&features);
            }
            let times = segment.start + window.start..segment.start + window.end;
            self.prints.times.push(times);
            self.pending_frames += features.rows();
            self.pending.push(Utterance::new(features, Ivectors::None));
            if self.pending_frames >= tuning::WINDOW_FRAMES_AT_ONCE {
                self.embed_pending()?;
            }
        }
        Ok(())
    }

    fn embed_pending(&mut self) -> Result<()> {
        self.pending_frames = 0;
        let windows = mem::take(&mut self.pending);
        for embedding in self.model.network.compute_all(windows)? {
            let vector = self.model.backend.prepare(embedding)?;
            self.prints.vectors.extend(vector);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Voiceprints> {
        self.embed_pending()?;
        Ok(self.prints)
    }
}
