//! Cuts samples into frames as they arrive, and takes each frame to its features.

use realfft::num_complex::Complex;

use super::dither::add_noise;
use super::{FeatureExtractor, Plan};
use crate::error::{Result, ensure};
use crate::features::resample::Resampler;
use crate::random::Random;

/// Samples taken in at a time, and frames filtered at a time: few enough to stay in the caches.
const PIECE: usize = 1 << 13;
const BATCH: usize = 24;

pub struct FeatureStream {
    extractor: FeatureExtractor,
    resampler: Option<Resampler>,
    /// The recent samples, which follow `forgotten` earlier ones.
    samples: Vec<f32>,
    forgotten: usize,
    frames_done: usize,
    analyser: Analyser,
    /// A row for each frame of a batch.
    powers: Vec<f32>,
    energies: Vec<f32>,
    filtered: Vec<f32>,
}

/// What one frame passes through.
struct Analyser {
    random: Random,
    dithered: Vec<f32>,
    windowed: Vec<f32>,
    spectrum: Vec<Complex<f32>>,
    scratch: Vec<Complex<f32>>,
}

impl Plan {
    /// Negative if the frame begins in the mirror image before the first sample.
    fn first_sample(&self, frame: usize) -> isize {
        let start = (frame * self.shift) as isize;
        if self.options.spectrum().snip_edges {
            start
        } else {
            start + (self.shift / 2) as isize - (self.window.len() / 2) as isize
        }
    }

    fn frames_in(&self, samples: usize, is_all: bool) -> usize {
        let whole = samples.checked_add_signed(-self.first_sample(0) - self.window.len() as isize);
        let (whole, centred) = (
            whole.map_or(0, |spare| spare / self.shift + 1),
            (samples + self.shift / 2) / self.shift,
        );
        match self.options.spectrum().snip_edges {
            true => whole,
            false if is_all => centred,
            false => whole.min(centred),
        }
    }
}

impl FeatureStream {
    pub(super) fn new(
        extractor: FeatureExtractor,
        resampler: Option<Resampler>,
        random: Random,
    ) -> Self {
        let Plan { fft, filters, .. } = &*extractor.plan;
        let analyser = Analyser {
            random,
            dithered: Vec::new(),
            windowed: fft.make_input_vec(),
            spectrum: fft.make_output_vec(),
            scratch: fft.make_scratch_vec(),
        };
        Self {
            resampler,
            samples: Vec::new(),
            forgotten: 0,
            frames_done: 0,
            analyser,
            powers: vec![0.0; BATCH * fft.len() / 2],
            energies: vec![0.0; BATCH],
            filtered: vec![0.0; BATCH * filters.outputs],
            extractor,
        }
    }

    /// Appends the frames that are now whole. A failure leaves the stream as it was.
    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) -> Result<()> {
        ensure!(
            self.extractor.plan.isa.all_finite(samples),
            "a sample is infinite, or no number"
        );
        for piece in samples.chunks(PIECE) {
            match &mut self.resampler {
                Some(resampler) => resampler.push(piece, &mut self.samples),
                None => self.samples.extend(piece),
            }
            self.produce(false, out);
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Vec<f32>) {
        self.resampler
            .iter_mut()
            .for_each(|resampler| resampler.finish(&mut self.samples));
        self.produce(true, out);
    }

    fn produce(&mut self, is_all: bool, out: &mut Vec<f32>) {
        let extractor = self.extractor.clone();
        let (plan, total) = (&*extractor.plan, self.forgotten + self.samples.len());
        let (len, ready) = (plan.window.len(), plan.frames_in(total, is_all));
        while self.frames_done < ready {
            let count = BATCH.min(ready - self.frames_done);
            let rows = self
                .powers
                .chunks_exact_mut(plan.fft.len() / 2)
                .zip(&mut self.energies);
            for (frame, (powers, energy)) in (self.frames_done..self.frames_done + count).zip(rows)
            {
                let first = plan.first_sample(frame);
                let mirrored: Vec<f32>;
                let samples = if first >= 0 && first as usize + len <= total {
                    &self.samples[first as usize - self.forgotten..][..len]
                } else {
                    let folded = (first..first + len as isize)
                        .map(|at| at.rem_euclid(2 * total as isize) as usize);
                    mirrored = folded
                        .map(|at| self.samples[at.min(2 * total - 1 - at) - self.forgotten])
                        .collect();
                    &mirrored
                };
                *energy = plan.isa.compile(
                    #[inline(always)]
                    || self.analyser.analyse(plan, samples, powers),
                );
            }
            self.filter(plan, count, out);
            self.frames_done += count;
        }
        // The mirror image at the end may reach back before its frame.
        let needed =
            usize::try_from(plan.first_sample(self.frames_done) - len as isize).unwrap_or(0);
        let unneeded = needed
            .min(total.saturating_sub(len))
            .saturating_sub(self.forgotten);
        self.samples.drain(..unneeded);
        self.forgotten += unneeded;
    }

    /// Appends the features of a batch's first `count` frames.
    fn filter(&mut self, plan: &Plan, count: usize, out: &mut Vec<f32>) {
        let (bins, dim, old) = (plan.filters.outputs, self.extractor.dim(), out.len());
        let (filtered, energy_is_last) = (
            &mut self.filtered[..count * bins],
            plan.options.spectrum().htk_compat,
        );
        plan.filters
            .apply(&self.powers, plan.fft.len() / 2, filtered);
        out.resize(old + count * dim, 0.0);
        let out = &mut out[old..];
        if let Some(cosines) = &plan.cosines {
            cosines.apply(filtered, bins, out);
        } else {
            let first = if energy_is_last { 0 } else { dim - bins };
            for (row, filtered) in out.chunks_exact_mut(dim).zip(filtered.chunks_exact(bins)) {
                row[first..][..bins].copy_from_slice(filtered);
            }
        }
        if plan.options.use_energy() {
            let (column, floor) = (
                if energy_is_last { dim - 1 } else { 0 },
                plan.options.spectrum().energy_floor,
            );
            for (row, energy) in out.chunks_exact_mut(dim).zip(&self.energies) {
                row[column] = energy.max(f32::EPSILON).max(floor).ln();
            }
        }
    }
}

impl Analyser {
    /// Fills `powers` with the frame's spectrum, and returns its energy if that is wanted.
    #[inline(always)]
    fn analyse(&mut self, plan: &Plan, samples: &[f32], powers: &mut [f32]) -> f32 {
        let (options, common, len) = (&plan.options, plan.options.spectrum(), samples.len());
        let samples = if common.dither == 0.0 {
            samples
        } else {
            samples.clone_into(&mut self.dithered);
            add_noise(&mut self.dithered, common.dither, &mut self.random);
            &self.dithered
        };
        let mean = if common.remove_dc_offset {
            plan.isa.sum(samples) / len as f32
        } else {
            0.0
        };
        let ((windowed, padding), mut energy) = (self.windowed.split_at_mut(len), 0.0);
        if options.use_energy() && common.raw_energy {
            windowed
                .iter_mut()
                .zip(samples)
                .for_each(|(centred, sample)| *centred = sample - mean);
            energy = plan.isa.sum_of_squares(windowed);
        }
        let emphasis = common.preemphasis_coefficient;
        let shape = |before: f32, sample: f32, weight: f32| {
            ((sample - mean) - emphasis * (before - mean)) * weight
        };
        windowed[0] = shape(samples[0], samples[0], plan.window[0]);
        let neighbours = samples.iter().zip(&samples[1..]).zip(&plan.window[1..]);
        for (out, ((&before, &sample), &weight)) in windowed[1..].iter_mut().zip(neighbours) {
            *out = shape(before, sample, weight);
        }
        if options.use_energy() && !common.raw_energy {
            energy = plan.isa.sum_of_squares(windowed);
        }
        // The transform works in its input.
        padding.fill(0.0);
        let outcome = plan.fft.process_with_scratch(
            &mut self.windowed,
            &mut self.spectrum,
            &mut self.scratch,
        );
        outcome.expect("the transform made these buffers");
        powers
            .iter_mut()
            .zip(&self.spectrum)
            .for_each(|(power, value)| *power = value.norm_sqr());
        if !options.use_power() {
            powers.iter_mut().for_each(|power| *power = power.sqrt());
        }
        energy
    }
}
