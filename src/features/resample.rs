//! Changes the sample rate of audio, with the same filter as Kaldi or a steeper one.
//!
//! Each output sample is a weighted sum of the input samples near it in time. The weights follow a
//! low-pass filter that is centred on the output: a sinc, under a Hann window. They depend only on
//! where the output falls between two inputs, which is called its *phase*. The phases repeat in a
//! *cycle*, so the weights of one cycle are worked out beforehand. From 12 kHz to 8 kHz, a cycle
//! has three inputs and two outputs:
//!
//! ```text
//! inputs    0   1   2   3   4   5   6
//! outputs   0     1     2     3     4
//! phase     0     1     0     1     0
//!           |-- cycle --|-- cycle --|
//! ```
//!
//! Output 3 has the weights of output 1, and reads its inputs three samples later. Silence stands
//! in for the inputs before the start and after the end.

use std::f64::consts::{PI, TAU};

use num_integer::gcd;

use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::limits;

/// A way to resample.
#[derive(Clone, Copy)]
pub struct Resampling {
    /// The filter ends at this zero crossing of the sinc, on each side.
    zero_crossings: f64,
    /// The filter's cutoff, as a share of the highest frequency that both rates can hold.
    cutoff_share: f64,
    /// Whether outputs are rounded to whole numbers.
    rounds: bool,
}

impl Resampling {
    pub const KALDI: Self = Self {
        zero_crossings: 6.0,
        cutoff_share: 0.99,
        rounds: false,
    };

    /// Like the Montreal Forced Aligner's, whose filter falls from 91% of that frequency to nothing
    /// at 100%. Above it, audio that was raised in rate holds only the noise of its rounding.
    /// Kaldi's filter leaves a mirror image of the speech there, which MFA's models never heard.
    pub const STEEP: Self = Self {
        zero_crossings: 48.0,
        cutoff_share: 0.955,
        rounds: true,
    };

    /// With another filter. See the fields for its two numbers.
    pub(super) fn with_filter(zero_crossings: f64, cutoff_share: f64) -> Self {
        Self {
            zero_crossings,
            cutoff_share,
            rounds: false,
        }
    }
}

/// Each phase has a multiple of this many weights, so that they fill the widest vectors.
const WEIGHTS_MULTIPLE: usize = 16;

/// The low-pass filter, as a function of time. Its roundings to f32 are Kaldi's.
#[derive(Clone, Copy)]
pub(super) struct LowPass {
    /// In Hz.
    pub cutoff: f64,
    pub zero_crossings: f64,
}

impl LowPass {
    fn for_rate(lower_rate: usize, resampling: Resampling) -> Self {
        let cutoff = (resampling.cutoff_share * 0.5 * lower_rate as f64) as f32;
        Self {
            cutoff: f64::from(cutoff),
            zero_crossings: resampling.zero_crossings,
        }
    }

    /// The seconds from the filter's centre to either end.
    pub fn half_width(self) -> f64 {
        self.zero_crossings / (2.0 * self.cutoff)
    }

    /// The filter's value this long after its centre.
    pub fn at(self, seconds: f32) -> f32 {
        let time = f64::from(seconds);
        let window = if time.abs() < self.half_width() {
            0.5 * (1.0 + (TAU * self.cutoff / self.zero_crossings * time).cos())
        } else {
            0.0
        };
        let sinc = if time == 0.0 {
            2.0 * self.cutoff
        } else {
            (TAU * self.cutoff * time).sin() / (PI * time)
        };
        sinc as f32 * window as f32
    }
}

/// How to compute one output of each cycle.
///
/// Inputs are numbered as if the audio began with as many zeros as a phase has weights. No output
/// then reads an input with a negative number.
struct Phase {
    /// The input that the first weight multiplies, counted from the start of the cycle.
    first_input: usize,
    weights: Vec<f32>,
}

impl Phase {
    /// The phase of the output at `output_time`, in seconds, with `width` weights.
    ///
    /// The last weight is that of the last input under the filter. Any spare weights are zeros at
    /// the front, so they make no output wait for inputs that it does not need.
    fn new(filter: LowPass, output_time: f64, input_rate: f64, width: usize) -> Self {
        // Without the leading zeros, this would be the number of the first input past the filter.
        let first_input = ((output_time + filter.half_width()) * input_rate) as usize + 1;
        let weight_of = |input: usize| {
            let input_time = (input as f64 - width as f64) / input_rate;
            filter.at((input_time - output_time) as f32) / input_rate as f32
        };
        Self {
            first_input,
            weights: (first_input..first_input + width).map(weight_of).collect(),
        }
    }
}

/// Which output comes next.
#[derive(Clone, Copy)]
struct Cursor {
    phase: usize,
    /// The index in [`Resampler::pending`] at which the output's cycle starts. It is negative once
    /// the first inputs of the cycle have been dropped.
    cycle_start: isize,
}

impl Cursor {
    /// The index in [`Resampler::pending`] of the first input that the output reads.
    #[inline]
    fn first_input(self, phase: &Phase) -> usize {
        phase.first_input.wrapping_add_signed(self.cycle_start)
    }
}

/// Resamples one utterance, a piece at a time.
pub struct Resampler {
    isa: Isa,
    rounds: bool,
    /// One for each output of a cycle.
    phases: Vec<Phase>,
    inputs_per_cycle: usize,
    /// The inputs that later outputs still need.
    pending: Vec<f32>,
    cursor: Cursor,
    inputs_taken: u64,
    outputs_given: u64,
}

impl Resampler {
    /// Fails if the rates, in Hz, are too far apart or have too long a cycle.
    pub fn new(
        isa: Isa,
        resampling: Resampling,
        input_rate: usize,
        output_rate: usize,
    ) -> Result<Self> {
        let lower_rate = input_rate.min(output_rate);
        let higher_rate = input_rate.max(output_rate);
        ensure!(
            higher_rate <= lower_rate.saturating_mul(limits::RESAMPLING),
            "{input_rate} Hz and {output_rate} Hz differ by more than the limit of {} times",
            limits::RESAMPLING
        );
        let cycles_per_second = gcd(input_rate, output_rate);
        let inputs_per_cycle = input_rate / cycles_per_second;
        let outputs_per_cycle = output_rate / cycles_per_second;

        let filter = LowPass::for_rate(lower_rate, resampling);
        let inputs_under_filter = (2.0 * filter.half_width() * input_rate as f64) as usize + 1;
        let width = inputs_under_filter.next_multiple_of(WEIGHTS_MULTIPLE);
        ensure!(
            outputs_per_cycle.saturating_mul(width) <= limits::DERIVED_ENTRIES,
            "resampling from {input_rate} Hz to {output_rate} Hz needs more weights than the limit \
             of {}",
            limits::DERIVED_ENTRIES
        );
        let mut phases = Vec::with_capacity(outputs_per_cycle);
        for output in 0..outputs_per_cycle {
            let output_time = output as f64 / output_rate as f64;
            phases.push(Phase::new(filter, output_time, input_rate as f64, width));
        }
        Ok(Self {
            isa,
            rounds: resampling.rounds,
            phases,
            inputs_per_cycle,
            pending: vec![0.0; width],
            cursor: Cursor {
                phase: 0,
                cycle_start: 0,
            },
            inputs_taken: 0,
            outputs_given: 0,
        })
    }

    /// Takes more samples, and appends to `out` the outputs whose inputs have all come.
    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        self.inputs_taken += samples.len() as u64;
        self.pending.extend(samples);
        self.produce(out);
    }

    /// Appends the remaining outputs, as if silence followed.
    pub fn finish(&mut self, out: &mut Vec<f32>) {
        let width = self.phases[0].weights.len();
        self.pending.resize(self.pending.len() + width, 0.0);
        self.produce(out);
    }

    /// Appends every output that can be computed, and drops the inputs that are then used up.
    fn produce(&mut self, out: &mut Vec<f32>) {
        let phases = &self.phases;
        let pending = &self.pending;
        let inputs_per_cycle = self.inputs_per_cycle;
        let mut cursor = self.cursor;
        // Gives the weights and the inputs of each output, until some inputs are missing.
        let operands = std::iter::from_fn(|| {
            let phase = &phases[cursor.phase];
            let from_first_input = pending.get(cursor.first_input(phase)..)?;
            let inputs = from_first_input.get(..phase.weights.len())?;
            cursor.phase += 1;
            if cursor.phase == phases.len() {
                cursor.phase = 0;
                cursor.cycle_start += inputs_per_cycle as isize;
            }
            Some((phase.weights.as_slice(), inputs))
        });
        let old_len = out.len();
        self.isa
            .extend_with_dots(out, operands.take(self.outputs_owed()));
        self.outputs_given += (out.len() - old_len) as u64;
        if self.rounds {
            self.isa.compile(
                #[inline(always)]
                || {
                    for sample in &mut out[old_len..] {
                        *sample = sample.round_ties_even();
                    }
                },
            );
        }

        let used_up = cursor.first_input(&phases[cursor.phase]).min(pending.len());
        self.pending.drain(..used_up);
        cursor.cycle_start -= used_up as isize;
        self.cursor = cursor;
    }

    /// How many more outputs fall within the audio so far. The silence at the end adds none.
    fn outputs_owed(&self) -> usize {
        let outputs_per_cycle = self.phases.len() as u64;
        let total = (self.inputs_taken * outputs_per_cycle).div_ceil(self.inputs_per_cycle as u64);
        (total - self.outputs_given) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where `usize` has 32 bits, the least common multiple of these rates does not fit it.
    #[test]
    fn rates_without_a_common_factor_have_a_cycle_of_one_second() -> Result<()> {
        let resampler = Resampler::new(Isa::chosen()?, Resampling::KALDI, 96_001, 48_000)?;
        assert_eq!(resampler.inputs_per_cycle, 96_001);
        assert_eq!(resampler.phases.len(), 48_000);
        Ok(())
    }
}
