//! Lengthens a recording with its own silence, so that a decoder finds an endpoint in it.
//!
//! Zeros would not do, since no model was trained on them. The quietest short *piece* near either
//! end is tapered, and laid down again and again, each copy overlapping the last by half:
//!
//! ```text
//! recording   ~~~~~~~~~~~~~~~\
//! copies                    /\/\/\/\/\/\
//! ```

use std::f64::consts::TAU;

use crate::cpu::memory;
use crate::error::{Result, ensure, ensure_option};
use crate::io::options::options;
use crate::limits;

/// A taper needs a first and a last sample.
const MIN_PIECE_LEN: usize = 2;

options! {
    /// How much silence to add, and where to take it from.
    #[derive(Clone, Debug)]
    pub struct SilenceOptions {
        /// How much to add.
        pub extra_silence_length: f32 = 5.0 => "SECONDS",
        /// How much of each end is searched for the quietest piece.
        pub silence_search_length: f32 = 0.5 => "SECONDS",
        /// The length of that piece.
        pub silence_extract_length: f32 = 0.05 => "SECONDS",
        /// The step of the search.
        pub silence_extract_shift: f32 = 0.025 => "SECONDS",
    }
}

/// The options, in samples.
struct Lengths {
    extra: usize,
    search: usize,
    piece: usize,
    step: usize,
}

impl SilenceOptions {
    /// The samples of one channel, with the silence after them.
    pub fn extend(&self, samples: &[f32], sample_rate: u32) -> Result<Vec<f32>> {
        let lengths = self.lengths(sample_rate)?;
        ensure!(
            samples.len() >= lengths.piece,
            "its {} samples are fewer than the {} of a piece of silence",
            samples.len(),
            lengths.piece
        );
        let taper = hamming_window(lengths.piece);
        let piece = quietest_piece(samples, &lengths);
        let half = lengths.piece / 2;

        let mut extended = memory::zeroed(samples.len() + lengths.extra)?;
        extended[..samples.len()].copy_from_slice(samples);
        let tail = &mut extended[samples.len() - half..];
        for (sample, weight) in tail[..half].iter_mut().zip(&taper[half..]) {
            *sample *= weight;
        }
        for start in (0..).step_by(half) {
            for ((sum, sample), weight) in tail[start..].iter_mut().zip(piece).zip(&taper) {
                *sum += sample * weight;
            }
            if start + lengths.piece >= tail.len() {
                break;
            }
        }
        Ok(extended)
    }

    fn lengths(&self, sample_rate: u32) -> Result<Lengths> {
        let samples_in = |option: &str, seconds: f32, min: usize| {
            let samples = (seconds * sample_rate as f32) as usize;
            ensure_option!(
                (min..=limits::ADDED_SAMPLES).contains(&samples),
                "`{option}`={seconds} at {sample_rate} Hz is {samples} samples, not {min} to the \
                 limit of {}",
                limits::ADDED_SAMPLES
            );
            Ok(samples)
        };
        ensure_option!(
            self.silence_extract_length < self.silence_search_length,
            "`silence_extract_length` must be less than `silence_search_length`"
        );
        Ok(Lengths {
            extra: samples_in("extra_silence_length", self.extra_silence_length, 1)?,
            search: samples_in("silence_search_length", self.silence_search_length, 1)?,
            piece: samples_in(
                "silence_extract_length",
                self.silence_extract_length,
                MIN_PIECE_LEN,
            )?,
            step: samples_in("silence_extract_shift", self.silence_extract_shift, 1)?,
        })
    }
}

fn hamming_window(len: usize) -> Vec<f32> {
    let weight_at = |index: usize| 0.54 - 0.46 * (TAU * index as f64 / (len - 1) as f64).cos();
    (0..len).map(|index| weight_at(index) as f32).collect()
}

/// The piece of least energy near either end. One of all zeros counts only if it is the very first.
fn quietest_piece<'a>(samples: &'a [f32], lengths: &Lengths) -> &'a [f32] {
    let energy_of = |piece: &[f32]| -> f64 { piece.iter().map(|&x| f64::from(x * x)).sum() };
    let searched = lengths.search.min(samples.len());
    let mut quietest = &samples[..lengths.piece];
    let mut least_energy = energy_of(quietest);
    for end in [&samples[..searched], &samples[samples.len() - searched..]] {
        // As in Kaldi, no piece takes the last sample of an end.
        for piece in end[..searched - 1]
            .windows(lengths.piece)
            .step_by(lengths.step)
        {
            let energy = energy_of(piece);
            if energy > 0.0 && energy < least_energy {
                quietest = piece;
                least_energy = energy;
            }
        }
    }
    quietest
}
