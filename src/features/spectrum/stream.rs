//! Cuts samples into frames as they arrive, and takes batches of frames to their features.
//!
//! Without `snip_edges`, the first and last frames stick out of the audio. The missing samples are
//! then the audio's mirror image. For the audio `a b c d e`:
//!
//! ```text
//! position   -2 -1 | 0 1 2 3 4 | 5 6
//! sample      b  a | a b c d e | e d
//! ```

use std::borrow::Cow;
use std::sync::Arc;

use super::FeatureExtractor;
use super::frame::FrameAnalyser;
use super::plan::Plan;
use crate::error::Result;
use crate::features::level::LevelCheck;
use crate::features::resample::Resampler;
use crate::tuning;

/// One utterance on its way to features. Its memory does not grow with the utterance.
pub struct FeatureStream {
    plan: Arc<Plan>,
    level: LevelCheck,
    /// The factor that brings the caller's samples to Kaldi's scale, that of 16-bit integers.
    gain: f32,
    resampler: Option<Resampler>,
    audio: RecentAudio,
    frames_done: usize,
    analyser: FrameAnalyser,
    batch: Batch,
}

impl FeatureStream {
    pub(super) fn new(extractor: &FeatureExtractor, sample_rate: u32, key: &[u8]) -> Result<Self> {
        let plan = &extractor.plan;
        let input_rate = sample_rate as usize;
        let feature_rate = extractor.sample_rate() as usize;
        let resampler = if input_rate == feature_rate {
            None
        } else {
            let resampler =
                Resampler::new(plan.isa, extractor.resampling, input_rate, feature_rate);
            Some(resampler?)
        };
        Ok(Self {
            plan: plan.clone(),
            level: LevelCheck::new(plan.isa, extractor.scale, sample_rate, key),
            gain: extractor.scale.gain(),
            resampler,
            audio: RecentAudio::default(),
            frames_done: 0,
            analyser: FrameAnalyser::new(plan, key),
            batch: Batch::new(plan),
        })
    }

    /// Leaves any warning that the audio is too quiet to `finish`. This is for a whole recording,
    /// which is sure to end, unlike a live stream.
    pub fn judge_level_at_end(&mut self) {
        self.level.wait_for_end();
    }

    /// Fails if [`push`](Self::push) would refuse any of these samples.
    pub fn check(&self, samples: &[f32]) -> Result<()> {
        self.level.peak_of(samples)?;
        Ok(())
    }

    /// Takes more samples, and appends to `out` the features of the frames that they complete.
    ///
    /// If a sample is not finite it fails, and takes none.
    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) -> Result<()> {
        self.level.push(samples)?;
        for piece in samples.chunks(tuning::FEATURE_PIECE_SAMPLES) {
            let piece = scaled(piece, self.gain);
            match &mut self.resampler {
                Some(resampler) => resampler.push(&piece, &mut self.audio.samples),
                None => self.audio.samples.extend_from_slice(&piece),
            }
            self.compute_frames_before(self.plan.ready_frames(self.audio.total_len()), out);
            self.drop_used_samples();
        }
        Ok(())
    }

    /// Ends the utterance, and appends the features of its last frames.
    pub fn finish(mut self, out: &mut Vec<f32>) {
        self.level.finish();
        if let Some(resampler) = &mut self.resampler {
            resampler.finish(&mut self.audio.samples);
        }
        self.compute_frames_before(self.plan.total_frames(self.audio.total_len()), out);
    }

    /// Appends the features of the frames from the next one up to `end`.
    fn compute_frames_before(&mut self, end: usize, out: &mut Vec<f32>) {
        while self.frames_done < end {
            let count = tuning::FEATURE_BATCH_FRAMES.min(end - self.frames_done);
            self.analyse_batch(count);
            self.batch.append_features(&self.plan, count, out);
            self.frames_done += count;
        }
    }

    /// Puts the spectra and energies of the next `count` frames into the batch.
    fn analyse_batch(&mut self, count: usize) {
        let plan = &*self.plan;
        let spectra = self.batch.spectra.chunks_exact_mut(plan.spectrum_len());
        let rows = spectra.zip(&mut self.batch.energies).take(count);
        for (index, (spectrum, energy)) in rows.enumerate() {
            let start = plan.first_sample(self.frames_done + index);
            let samples = self.audio.frame(start, plan.frame_len());
            *energy = plan.isa.compile(
                #[inline(always)]
                || self.analyser.analyse(plan, &samples, spectrum),
            );
        }
    }

    /// Drops the samples that no later frame can read.
    fn drop_used_samples(&mut self) {
        let frame_len = self.plan.frame_len();
        // If the audio ends soon, the mirror image may reach up to a frame's length further back
        // than the next frame's start, or than the end of the audio.
        let next_start = self.plan.first_sample(self.frames_done).max(0) as usize;
        let earliest_start = next_start.min(self.audio.total_len());
        self.audio
            .drop_before(earliest_start.saturating_sub(frame_len));
    }
}

/// The samples times `gain`. Those that are on Kaldi's scale already are not copied.
fn scaled(samples: &[f32], gain: f32) -> Cow<'_, [f32]> {
    if gain == 1.0 {
        return Cow::Borrowed(samples);
    }
    samples.iter().map(|sample| sample * gain).collect()
}

/// The end of the audio so far, at the features' sample rate. Positions count from the start of the
/// utterance.
#[derive(Default)]
struct RecentAudio {
    samples: Vec<f32>,
    /// How many samples came before those.
    dropped: usize,
}

impl RecentAudio {
    fn total_len(&self) -> usize {
        self.dropped + self.samples.len()
    }

    /// The `len` samples from the position `start` on, mirrored where they lie outside the audio.
    #[inline]
    fn frame(&self, start: isize, len: usize) -> Cow<'_, [f32]> {
        let is_inside = start >= 0 && start as usize + len <= self.total_len();
        if is_inside {
            return Cow::Borrowed(&self.samples[start as usize - self.dropped..][..len]);
        }
        let positions = start..start + len as isize;
        positions.map(|position| self.mirrored(position)).collect()
    }

    /// The sample at any position. The audio and its mirror image alternate without end, since a
    /// frame may be several times as long as the audio.
    fn mirrored(&self, position: isize) -> f32 {
        let period = 2 * self.total_len();
        let within_period = position.rem_euclid(period as isize) as usize;
        let within_audio = within_period.min(period - 1 - within_period);
        self.samples[within_audio - self.dropped]
    }

    fn drop_before(&mut self, position: usize) {
        let count = position.saturating_sub(self.dropped);
        self.samples.drain(..count);
        self.dropped += count;
    }
}

/// Some frames between their Fourier transform and their features. They go through the mel filters
/// together, as one matrix multiply. Each field has a row for each frame.
struct Batch {
    spectra: Vec<f32>,
    energies: Vec<f32>,
    /// The outputs of the mel filters.
    filtered: Vec<f32>,
}

impl Batch {
    fn new(plan: &Plan) -> Self {
        let frames = tuning::FEATURE_BATCH_FRAMES;
        Self {
            spectra: vec![0.0; frames * plan.spectrum_len()],
            energies: vec![0.0; frames],
            filtered: Vec::new(),
        }
    }

    /// Appends to `out` the features of the first `count` frames.
    fn append_features(&mut self, plan: &Plan, count: usize, out: &mut Vec<f32>) {
        let dim = plan.dim();
        let old_len = out.len();
        out.resize(old_len + count * dim, 0.0);
        let features = &mut out[old_len..];
        let spectra = &self.spectra[..count * plan.spectrum_len()];
        plan.output
            .apply(plan.isa, spectra, &mut self.filtered, features);

        if plan.options.use_energy() {
            let column = if plan.options.puts_energy_last() {
                dim - 1
            } else {
                0
            };
            let floor = plan.options.energy_floor();
            for (row, energy) in features.chunks_exact_mut(dim).zip(&self.energies) {
                row[column] = energy.max(floor).ln();
            }
        }
    }
}
