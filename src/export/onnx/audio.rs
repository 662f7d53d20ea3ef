//! Filter banks and MFCCs, from samples.
//!
//! The steps and their tables are those of a [`FeatureExtractor`](crate::FeatureExtractor), without its
//! dither. The Fourier transform is a multiply, since few runtimes have ONNX's operator for it.
//!
//! The samples are first cut into *blocks* of one frame shift, and a frame is then the start of a few
//! blocks. That needs an index for each sample, and not for each sample of each frame. For frames of 5
//! samples, shifted by 2:
//!
//! ```text
//! blocks     a b | c d | e f | g h
//! frame 0    a b   c d   e
//! frame 1          c d   e f   g
//! ```

use std::f64::consts::TAU;

use super::draft::Value;
use super::proto::Element;
use super::signal::Signal;
use super::stream::Progress;
use super::{COLUMN_AXIS, Exporter, TIME_AXIS};
use crate::error::{Result, ensure};
use crate::features::MelSteps;
use crate::limits;
use crate::matrix::Matrix;
use crate::ops::{Stage, Unary};

/// From samples to frames.
impl Exporter<'_> {
    /// The features of whole utterances.
    pub(super) fn features_of(&mut self, steps: &MelSteps, samples: Signal) -> Result<Signal> {
        let padded_length = self.size_of(samples.rows, TIME_AXIS);
        let frame_count = self.total_frames(steps, padded_length);
        // A batch of nothing but too short utterances still needs a row to pad them with.
        let row_count = match samples.lengths {
            Some(_) => self.draft.op_with_ints("Max", frame_count, &[1]),
            None => frame_count,
        };
        let frames = self.cut_frames(steps, samples, None, row_count);
        Ok(Signal {
            rows: self.analyse(steps, frames)?,
            lengths: samples
                .lengths
                .map(|lengths| self.total_frames(steps, lengths)),
            first: None,
        })
    }

    /// The frames that each stream has before and after a call, given its samples.
    pub(super) fn progress_in_frames(&mut self, steps: &MelSteps, samples: Progress) -> Progress {
        let if_open = self.ready_frames(steps, samples.after);
        let if_last = self.total_frames(steps, samples.after);
        Progress {
            before: self.ready_frames(steps, samples.before),
            after: self.draft.op("Where", &[samples.is_last, if_last, if_open]),
            ..samples
        }
    }

    /// The features of the frames that the samples `new` of one call complete.
    pub(super) fn new_features(
        &mut self,
        steps: &MelSteps,
        new: Value,
        progress: Progress,
    ) -> Result<Value> {
        // The next frame starts less than this before the end, and no mirror image reaches further.
        let kept = steps.window.len() + steps.frame_shift;
        let samples = self.with_past(new, 1, progress, kept as i64);

        let frames = self.progress_in_frames(steps, progress);
        let new_counts = self.draft.op("Sub", &[frames.after, frames.before]);
        let row_count = self.largest(new_counts);
        let row_count = self.draft.op_with_ints("Max", row_count, &[1]);
        let frames = self.cut_frames(steps, samples, Some(frames.before), row_count);
        self.analyse(steps, frames)
    }

    /// The frames of an utterance that has this many samples in all.
    fn total_frames(&mut self, steps: &MelSteps, sample_count: Value) -> Value {
        if steps.options.snip_edges {
            return self.frames_ending_within(steps, sample_count);
        }
        let shift = steps.frame_shift as i64;
        let rounded = self.add_int(sample_count, shift / 2);
        self.divide_int(rounded, shift)
    }

    /// The frames that can be computed from this many samples, whether or not more follow.
    fn ready_frames(&mut self, steps: &MelSteps, sample_count: Value) -> Value {
        let complete = self.frames_ending_within(steps, sample_count);
        let total = self.total_frames(steps, sample_count);
        self.draft.op("Min", &[complete, total])
    }

    fn frames_ending_within(&mut self, steps: &MelSteps, sample_count: Value) -> Value {
        let shift = steps.frame_shift as i64;
        let first_frame_end = steps.first_sample as i64 + steps.window.len() as i64;
        let covered = self.add_int(sample_count, shift - first_frame_end);
        let covered = self.draft.op_with_ints("Max", covered, &[0]);
        self.divide_int(covered, shift)
    }

    /// The samples of `count` frames, `[batch, count, frame length]`, from each utterance's frame `first` on.
    fn cut_frames(
        &mut self,
        steps: &MelSteps,
        samples: Signal,
        first: Option<Value>,
        count: Value,
    ) -> Value {
        let shift = steps.frame_shift;
        let frame_len = steps.window.len();
        let blocks_per_frame = frame_len.div_ceil(shift);

        let block_count = self.add_int(count, blocks_per_frame as i64 - 1);
        let sample_count = self.multiply_int(block_count, shift as i64);
        let positions = self.indexes_below(sample_count);
        let mut positions = self.add_int(positions, steps.first_sample as i64);
        if let Some(first) = first {
            let skipped = self.multiply_int(first, shift as i64);
            positions = self.draft.op("Add", &[positions, skipped]);
        }
        if !steps.options.snip_edges {
            positions = self.mirrored(samples, positions);
        }
        let in_order = self.signal_at(samples, positions);
        // To `Reshape`, 0 keeps the size of an axis, and -1 takes what is left.
        let blocks = self
            .draft
            .op_with_ints("Reshape", in_order, &[0, -1, shift as i64]);

        let first_blocks = self.indexes_below(count);
        let first_blocks = self.draft.op_with_ints("Unsqueeze", first_blocks, &[1]);
        let offsets: Vec<i64> = (0..blocks_per_frame as i64).collect();
        let indexes = self.draft.op_with_ints("Add", first_blocks, &offsets);
        let frames = self.draft.gather(blocks, indexes, TIME_AXIS);
        let width = blocks_per_frame * shift;
        let frames = self.draft.reshape_rows(frames, &[width]);
        self.draft.columns(frames, width, 0..frame_len)
    }

    /// Where each of `positions` falls in the audio, if that and its mirror image alternate without end.
    fn mirrored(&mut self, samples: Signal, positions: Value) -> Value {
        let length = self.own_length(samples);
        let period = self.multiply_int(length, 2);
        let forward = self.draft.op("Mod", &[positions, period]);
        let last = self.add_int(period, -1);
        let backward = self.draft.op("Sub", &[last, forward]);
        self.draft.op("Min", &[forward, backward])
    }
}

/// From the samples of a frame to its features.
impl Exporter<'_> {
    fn analyse(&mut self, steps: &MelSteps, mut frames: Value) -> Result<Value> {
        if steps.options.remove_dc_offset {
            let sums = self.draft.op_with_ints("ReduceSum", frames, &[COLUMN_AXIS]);
            let means = self
                .draft
                .op_with_float("Div", sums, steps.window.len() as f32);
            frames = self.draft.op("Sub", &[frames, means]);
        }
        let windowed = self.emphasise_and_window(steps, frames);
        let spectrum = self.spectrum(steps, windowed)?;

        let mut features = self.project(spectrum, &steps.filters);
        if steps.takes_log {
            features = self.floored_log(features, f32::EPSILON);
        }
        if let Some(cosines) = &steps.cosines {
            features = self.project(features, cosines);
        }

        let Some(energy) = &steps.energy else {
            return Ok(features);
        };
        let measured = if steps.options.raw_energy {
            frames
        } else {
            windowed
        };
        let energies = self
            .draft
            .op_with_ints("ReduceSumSquare", measured, &[COLUMN_AXIS]);
        let energies = self.floored_log(energies, energy.floor);
        if let Some(cosines) = &steps.cosines {
            // The energy takes the place of cepstrum 0.
            let count = cosines.rows();
            let kept = if energy.comes_last {
                0..count - 1
            } else {
                1..count
            };
            features = self.draft.columns(features, count, kept);
        }
        let parts = if energy.comes_last {
            [features, energies]
        } else {
            [energies, features]
        };
        Ok(self.draft.side_by_side(&parts))
    }

    fn emphasise_and_window(&mut self, steps: &MelSteps, frames: Value) -> Value {
        // The first sample counts as its own predecessor.
        let frame_len = steps.window.len();
        let first = self.draft.columns(frames, frame_len, 0..1);
        let earlier = self.draft.columns(frames, frame_len, 0..frame_len - 1);
        let previous = self.draft.side_by_side(&[first, earlier]);
        let share =
            self.draft
                .op_with_float("Mul", previous, steps.options.preemphasis_coefficient);
        let emphasised = self.draft.op("Sub", &[frames, share]);
        let window = self.draft.floats(&steps.window);
        self.draft.op("Mul", &[emphasised, window])
    }

    /// The power or the magnitude at each frequency that the filters take.
    fn spectrum(&mut self, steps: &MelSteps, windowed: Value) -> Result<Value> {
        let frame_len = steps.window.len();
        let frequencies = steps.filters.cols();
        ensure!(
            frame_len.saturating_mul(frequencies) <= limits::DERIVED_ENTRIES,
            "frames of {frame_len} samples need a Fourier transform of more weights than the limit of {}",
            limits::DERIVED_ENTRIES
        );
        let mut squared_part = |wave: fn(f64) -> f64| {
            let weights = Matrix::from_fn(frequencies, frame_len, |frequency, sample| {
                let turns = (frequency * sample) as f64 / steps.fft_len as f64;
                wave(TAU * turns) as f32
            });
            let part = self.project(windowed, &weights);
            self.draft.op("Mul", &[part, part])
        };
        let squares = [squared_part(f64::cos), squared_part(f64::sin)];
        let power = self.draft.op("Add", &squares);
        Ok(if steps.use_power {
            power
        } else {
            self.draft.op("Sqrt", &[power])
        })
    }

    /// Multiplies by `weights`, which have a row for each output.
    fn project(&mut self, input: Value, weights: &Matrix) -> Value {
        let shape = [weights.cols(), weights.rows()];
        let weights = self
            .draft
            .constant(Element::Float, &shape, weights.transposed().as_slice());
        self.draft.op("MatMul", &[input, weights])
    }

    fn floored_log(&mut self, input: Value, floor: f32) -> Value {
        let stages = [Unary::floor(floor), Unary::Log].map(Stage::Map);
        self.draft.stages(input, &stages, Vec::new())
    }
}
