//! Changes the sample rate with Kaldi's filter: a sinc of six zeros to each side, under a Hann window.

use std::f64::consts::{PI, TAU};

use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::graph::lcm;
use crate::limits;

const ZEROS: f64 = 6.0;

/// The weights for one of the positions that an output can have between two inputs.
struct Phase {
    /// Of the first input, from the start of the cycle.
    offset: usize,
    weights: Vec<f32>,
}

pub struct Resampler {
    isa: Isa,
    /// One cycle of outputs, which moves on by `cycle_inputs`.
    phases: Vec<Phase>,
    cycle_inputs: usize,
    /// The inputs that outputs still need, after silence that stands for the time before the first.
    pending: Vec<f32>,
    /// Where in `pending` the next output's cycle starts, which may be before its first value.
    cycle_start: isize,
    phase: usize,
    taken: u64,
    given: u64,
}

/// The roundings to f32 are Kaldi's.
fn filter(cutoff: f64, seconds: f32) -> f32 {
    let t = f64::from(seconds);
    let window = if t.abs() < ZEROS / (2.0 * cutoff) {
        0.5 * (1.0 + (TAU * cutoff / ZEROS * t).cos())
    } else {
        0.0
    };
    let sinc = if t == 0.0 {
        2.0 * cutoff
    } else {
        (TAU * cutoff * t).sin() / (PI * t)
    };
    sinc as f32 * window as f32
}

impl Resampler {
    pub fn new(isa: Isa, from: usize, to: usize) -> Result<Self> {
        let (lower, higher) = (from.min(to), from.max(to));
        ensure!(
            higher <= lower * limits::RESAMPLING,
            "{from} Hz and {to} Hz differ by more than the limit of {} times",
            limits::RESAMPLING
        );
        let (cycle_inputs, cycle_outputs) = (lcm(from, to) / to, lcm(from, to) / from);
        let cutoff = f64::from((0.99 * 0.5 * lower as f64) as f32);
        let (reach, from, to) = (ZEROS / (2.0 * cutoff), from as f64, to as f64);
        // Zeros in front of the weights make whole vectors, and delay nothing.
        let width = ((2.0 * reach * from) as usize + 1).next_multiple_of(16);
        ensure!(
            cycle_outputs * width <= limits::DERIVED_ENTRIES,
            "resampling from {from} Hz to {to} Hz needs more weights than the limit of {}",
            limits::DERIVED_ENTRIES
        );
        let phase = |output: usize| {
            let time = output as f64 / to;
            let end = ((time + reach) * from) as usize + 1;
            let weight = |at: usize| {
                filter(cutoff, ((at as f64 - width as f64) / from - time) as f32) / from as f32
            };
            Phase {
                offset: end,
                weights: (end..end + width).map(weight).collect(),
            }
        };
        let (phases, pending) = ((0..cycle_outputs).map(phase).collect(), vec![0.0; width]);
        Ok(Self {
            isa,
            phases,
            cycle_inputs,
            pending,
            cycle_start: 0,
            phase: 0,
            taken: 0,
            given: 0,
        })
    }

    /// Appends the outputs whose inputs are now all there.
    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        self.taken += samples.len() as u64;
        self.pending.extend(samples);
        self.produce(out);
    }

    /// Appends the rest, as if silence followed.
    pub fn finish(&mut self, out: &mut Vec<f32>) {
        self.pending
            .resize(self.pending.len() + self.phases[0].weights.len(), 0.0);
        self.produce(out);
    }

    fn produce(&mut self, out: &mut Vec<f32>) {
        let Self {
            phases,
            pending,
            cycle_inputs,
            ..
        } = &*self;
        let due = (self.taken * phases.len() as u64).div_ceil(*cycle_inputs as u64) - self.given;
        let (mut phase, mut cycle_start, old) = (self.phase, self.cycle_start, out.len());
        let next = || {
            let Phase { offset, weights } = &phases[phase];
            let inputs = pending
                .get(offset.wrapping_add_signed(cycle_start)..)?
                .get(..weights.len())?;
            phase += 1;
            if phase == phases.len() {
                (phase, cycle_start) = (0, cycle_start + *cycle_inputs as isize);
            }
            Some((&weights[..], inputs))
        };
        self.isa
            .extend_with_dots(out, std::iter::from_fn(next).take(due as usize));
        let used = phases[phase]
            .offset
            .wrapping_add_signed(cycle_start)
            .min(pending.len());
        self.pending.drain(..used);
        (self.phase, self.cycle_start) = (phase, cycle_start - used as isize);
        self.given += (out.len() - old) as u64;
    }
}
