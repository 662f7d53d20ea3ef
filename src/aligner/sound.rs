//! From the samples of an utterance to its features, a piece at a time.
//!
//! The features of an hour take 19 MB, where its samples may take over a gigabyte.

use super::Aligner;
use crate::error::Result;
use crate::features::{CmvnStats, Columns, PitchedStream};
use crate::interrupt::Interrupt;
use crate::matrix::Matrix;
use crate::tuning;

/// An utterance's features, before anything that depends on its speaker.
pub struct Sound {
    pub(super) features: Matrix,
    /// In seconds.
    pub duration: f64,
}

/// An utterance whose samples are still coming.
pub struct Listener {
    stream: PitchedStream,
    features: Vec<f32>,
    columns: Columns,
    subtracts_mean: bool,
    samples_taken: usize,
    sample_rate: u32,
    interrupt: Interrupt,
}

impl Aligner {
    pub(super) fn columns(&self) -> Columns {
        self.shared.pitch.columns(&self.features)
    }

    /// Begins an utterance. Its `name` seeds the dither, and appears in warnings.
    pub(crate) fn listen(&self, sample_rate: u32, name: &str) -> Result<Listener> {
        let pitch = &self.shared.pitch;
        let mut stream = pitch.whole_stream(&self.features, sample_rate, name.as_bytes())?;
        stream.judge_level_at_end();
        Ok(Listener {
            stream,
            features: Vec::new(),
            columns: self.columns(),
            subtracts_mean: self.features.options().spectrum().subtract_mean,
            samples_taken: 0,
            sample_rate,
            interrupt: self.interrupt.clone(),
        })
    }
}

impl Listener {
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        for piece in samples.chunks(tuning::SAMPLES_BETWEEN_INTERRUPTS) {
            self.interrupt.check()?;
            self.stream.push(piece, &mut self.features)?;
        }
        self.samples_taken += samples.len();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sound> {
        self.stream.finish(&mut self.features);
        self.features.shrink_to_fit();
        let mut features = Matrix::from_rows(self.columns.total(), self.features);
        if self.subtracts_mean && features.rows() > 0 {
            let pitch = Vec::from_iter(self.columns.spectral..self.columns.total());
            let normalizer = CmvnStats::of(&features, None).normalizer(false, &pitch)?;
            normalizer.apply(features.as_mut_slice());
        }
        Ok(Sound {
            features,
            duration: self.samples_taken as f64 / f64::from(self.sample_rate),
        })
    }
}
