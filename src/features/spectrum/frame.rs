//! From the samples of one frame to its spectrum and its energy.

use realfft::num_complex::Complex;

use super::dither::add_noise;
use super::output::Output;
use super::plan::Plan;
use crate::random::Random;

/// The state of the dither, and the buffers that each frame passes through.
pub struct FrameAnalyser {
    random: Random,
    dithered: Vec<f32>,
    /// The Fourier transform's input: the windowed frame, and then zeros.
    fft_input: Vec<f32>,
    fft_output: Vec<Complex<f32>>,
    fft_scratch: Vec<Complex<f32>>,
}

impl FrameAnalyser {
    /// `key` seeds the dither.
    pub fn new(plan: &Plan, key: &[u8]) -> Self {
        Self {
            random: Random::new(Random::seed_of(key)),
            dithered: Vec::new(),
            fft_input: plan.fft.make_input_vec(),
            fft_output: plan.fft.make_output_vec(),
            fft_scratch: plan.fft.make_scratch_vec(),
        }
    }

    /// Fills `spectrum` with the power or the magnitude at each frequency, or with the raw transform
    /// if that is the output. Returns the frame's energy, or 0 if the features do not use it.
    #[inline(always)]
    pub fn analyse(&mut self, plan: &Plan, samples: &[f32], spectrum: &mut [f32]) -> f32 {
        let energy = self.prepare(plan, samples);
        plan.fft
            .process_with_scratch(
                &mut self.fft_input,
                &mut self.fft_output,
                &mut self.fft_scratch,
            )
            .expect("the transform made these buffers");
        if matches!(plan.output, Output::RawFft { .. }) {
            self.write_transform(spectrum);
            return energy;
        }
        for (power, value) in spectrum.iter_mut().zip(&self.fft_output) {
            *power = value.norm_sqr();
        }
        if !plan.options.use_power() {
            for power in spectrum {
                *power = power.sqrt();
            }
        }
        energy
    }

    /// Writes the real and the imaginary part for each frequency. The lowest and the highest
    /// frequency have only a real part, and share the first pair.
    fn write_transform(&self, out: &mut [f32]) {
        let (pairs, _) = out.as_chunks_mut::<2>();
        for (pair, value) in pairs.iter_mut().zip(&self.fft_output) {
            *pair = [value.re, value.im];
        }
        pairs[0][1] = self.fft_output[pairs.len()].re;
    }

    /// Fills the Fourier transform's input. Returns the energy, as [`analyse`](Self::analyse) does.
    #[inline(always)]
    fn prepare(&mut self, plan: &Plan, samples: &[f32]) -> f32 {
        let options = plan.options.spectrum();
        let samples = if options.dither == 0.0 {
            samples
        } else {
            samples.clone_into(&mut self.dithered);
            add_noise(&mut self.dithered, options.dither, &mut self.random);
            &self.dithered
        };
        let mean = if options.remove_dc_offset {
            plan.isa.sum(samples) / samples.len() as f32
        } else {
            0.0
        };

        let (frame, padding) = self.fft_input.split_at_mut(samples.len());
        let mut energy = 0.0;
        if plan.options.use_energy() && options.raw_energy {
            for (centred, sample) in frame.iter_mut().zip(samples) {
                *centred = sample - mean;
            }
            energy = plan.isa.sum_of_squares(frame);
        }
        emphasise_and_window(plan, samples, mean, frame);
        if plan.options.use_energy() && !options.raw_energy {
            energy = plan.isa.sum_of_squares(frame);
        }
        // The transform overwrites its input, so the zeros must be put back for each frame.
        padding.fill(0.0);
        energy
    }
}

/// Writes the samples to `out` with three steps applied in one pass: subtracting the mean,
/// *pre-emphasis*, and the window.
///
/// Pre-emphasis subtracts most of the previous sample, which boosts the high frequencies. The first
/// sample counts as its own predecessor.
#[inline(always)]
fn emphasise_and_window(plan: &Plan, samples: &[f32], mean: f32, out: &mut [f32]) {
    let coefficient = plan.options.spectrum().preemphasis_coefficient;
    let emphasise = |previous: f32, sample: f32| (sample - mean) - coefficient * (previous - mean);
    out[0] = emphasise(samples[0], samples[0]) * plan.window[0];
    let with_previous = samples.iter().zip(&samples[1..]);
    let with_weights = with_previous.zip(&plan.window[1..]);
    for (out, ((&previous, &sample), &weight)) in out[1..].iter_mut().zip(with_weights) {
        *out = emphasise(previous, sample) * weight;
    }
}
