//! Changes the sample rate with Kaldi's filter: a sinc of six zeros to each side, under a Hann window.

use std::f64::consts::{PI, TAU};

use super::sums::dot;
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
    let window = if t.abs() < ZEROS / (2.0 * cutoff) { 0.5 * (1.0 + (TAU * cutoff / ZEROS * t).cos()) } else { 0.0 };
    let sinc = if t == 0.0 { 2.0 * cutoff } else { (TAU * cutoff * t).sin() / (PI * t) };
    sinc as f32 * window as f32
}

impl Resampler {
    pub fn new(from: usize, to: usize) -> Result<Self> {
        let (lower, higher) = (from.min(to), from.max(to));
        ensure!(
            higher <= lower * limits::RESAMPLING,
            "{from} Hz and {to} Hz differ by more than the limit of {} times",
            limits::RESAMPLING
        );
        let (cycle_inputs, cycle_outputs) = (lcm(from, to) / to, lcm(from, to) / from);
        let cutoff = f64::from((0.99 * 0.5 * lower as f64) as f32);
        let (reach, from, to) = (ZEROS / (2.0 * cutoff), from as f64, to as f64);
        let silence = (reach * from) as usize + 1;
        ensure!(
            cycle_outputs * 2 * silence <= limits::DERIVED_ENTRIES,
            "resampling from {from} Hz to {to} Hz needs more weights than the limit of {}",
            limits::DERIVED_ENTRIES
        );
        let phase = |output: usize| {
            let time = output as f64 / to;
            let (first, last) = (((time - reach) * from).ceil() as i64, ((time + reach) * from).floor() as i64);
            let weight = |input: i64| filter(cutoff, (input as f64 / from - time) as f32) / from as f32;
            Phase { offset: (first + silence as i64) as usize, weights: (first..=last).map(weight).collect() }
        };
        let (phases, pending) = ((0..cycle_outputs).map(phase).collect(), vec![0.0; silence]);
        Ok(Self { phases, cycle_inputs, pending, cycle_start: 0, phase: 0, taken: 0, given: 0 })
    }

    /// Appends the outputs whose inputs are now all there.
    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        self.taken += samples.len() as u64;
        self.pending.extend(samples);
        self.produce(out);
    }

    /// Appends the rest, as if silence followed.
    pub fn finish(&mut self, out: &mut Vec<f32>) {
        let widest = self.phases.iter().map(|phase| phase.weights.len()).max().unwrap_or(0);
        self.pending.resize(self.pending.len() + widest, 0.0);
        self.produce(out);
    }

    fn produce(&mut self, out: &mut Vec<f32>) {
        let due = (self.taken * self.phases.len() as u64).div_ceil(self.cycle_inputs as u64);
        let used = loop {
            let Phase { offset, weights } = &self.phases[self.phase];
            let first = offset.saturating_add_signed(self.cycle_start);
            match self.pending.get(first..first + weights.len()) {
                Some(inputs) if self.given < due => out.push(dot(weights, inputs)),
                _ => break first.min(self.pending.len()),
            }
            (self.given, self.phase) = (self.given + 1, self.phase + 1);
            if self.phase == self.phases.len() {
                (self.phase, self.cycle_start) = (0, self.cycle_start + self.cycle_inputs as isize);
            }
        };
        self.pending.drain(..used);
        self.cycle_start -= used as isize;
    }
}
