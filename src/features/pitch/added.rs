//! Pitch features as the last columns of a model's frames, after its cepstra or filter bank.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::PitchOptions;
use super::stream::PitchStream;
use super::tracker::Pace;
use crate::error::{Result, ensure};
use crate::features::{FeatureExtractor, FeatureStream};
use crate::matrix::Matrix;

/// The pitch features that a model takes. The default is none, and leaves frames as they are.
#[derive(Clone, Debug, Default)]
pub struct AddedPitch(Option<Arc<PitchOptions>>);

impl AddedPitch {
    /// Fails if no features can be made with these options.
    pub fn new(options: PitchOptions) -> Result<Self> {
        options.validate()?;
        Ok(Self(Some(Arc::new(options))))
    }

    /// The columns that it adds.
    pub fn dim(&self) -> usize {
        self.0.as_ref().map_or(0, |pitch| pitch.processing.dim())
    }

    /// Fails unless its frames keep time with those of `features`.
    pub fn check(&self, features: &FeatureExtractor) -> Result<()> {
        let Some(options) = &self.0 else {
            return Ok(());
        };
        let own_shift = options.tracking.frame_shift;
        let other_shift = features.options().spectrum().frame_shift;
        ensure!(
            own_shift == other_shift,
            "the pitch has a frame every {own_shift} ms, but the other features every {other_shift} ms"
        );
        Ok(())
    }

    /// Those of the frames that it is added to.
    pub fn columns(&self, features: &FeatureExtractor) -> Columns {
        Columns {
            spectral: features.dim(),
            pitch: self.dim(),
        }
    }

    /// The frames of a whole utterance. `key` seeds the dither and the noise.
    pub fn compute(
        &self,
        features: &FeatureExtractor,
        samples: &[f32],
        sample_rate: u32,
        key: &[u8],
    ) -> Result<Matrix> {
        let frames = features.compute_keyed(samples, sample_rate, key)?;
        let Some(options) = &self.0 else {
            return Ok(frames);
        };
        let mut rows = Rows::new(self.columns(features));
        rows.pitch = options.compute(samples, sample_rate, key)?.into_vec();
        rows.frames = frames.into_vec();
        let mut joined = Vec::new();
        rows.join(&mut joined);
        Ok(Matrix::from_rows(rows.columns.total(), joined))
    }

    /// Begins a live utterance, whose memory does not grow. A frame waits for the right context of
    /// its pitch, which is 0.75 s by default.
    pub fn live_stream(
        &self,
        features: &FeatureExtractor,
        sample_rate: u32,
        key: &[u8],
    ) -> Result<PitchedStream> {
        self.stream(features, Pace::Live, sample_rate, key)
    }

    /// Begins an utterance that gets the pitch of [`compute`](Self::compute), mostly at its end.
    #[cfg(feature = "search")]
    pub fn whole_stream(
        &self,
        features: &FeatureExtractor,
        sample_rate: u32,
        key: &[u8],
    ) -> Result<PitchedStream> {
        self.stream(features, Pace::OfOptions, sample_rate, key)
    }

    fn stream(
        &self,
        features: &FeatureExtractor,
        pace: Pace,
        sample_rate: u32,
        key: &[u8],
    ) -> Result<PitchedStream> {
        let start_pitch = |options| PitchStream::new(options, pace, sample_rate, key);
        Ok(PitchedStream {
            features: features.stream(sample_rate, key)?,
            pitch: self.0.as_deref().map(start_pitch).transpose()?,
            rows: Rows::new(self.columns(features)),
        })
    }
}

/// How many columns a frame has of each kind.
#[derive(Clone, Copy)]
pub struct Columns {
    /// The cepstra or the filter bank, which come first.
    pub spectral: usize,
    pub pitch: usize,
}

impl Columns {
    pub fn total(self) -> usize {
        self.spectral + self.pitch
    }

    /// The spectral columns of whole frames. I-vectors are made from those alone.
    pub fn without_pitch(self, frames: &[f32]) -> Cow<'_, [f32]> {
        if self.pitch == 0 {
            return Cow::Borrowed(frames);
        }
        let rows = frames.chunks_exact(self.total());
        rows.flat_map(|row| &row[..self.spectral])
            .copied()
            .collect()
    }
}

/// The total, for a message about dimensions.
impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pitch {
            0 => write!(f, "{}", self.spectral),
            pitch => write!(f, "{} ({pitch} of them pitch)", self.total()),
        }
    }
}

/// A [`FeatureStream`] with the same calls, whose frames end with any pitch that was added.
pub struct PitchedStream {
    features: FeatureStream,
    pitch: Option<PitchStream>,
    rows: Rows,
}

impl PitchedStream {
    #[cfg(feature = "search")]
    pub fn judge_level_at_end(&mut self) {
        self.features.judge_level_at_end();
    }

    pub fn check(&self, samples: &[f32]) -> Result<()> {
        self.features.check(samples)
    }

    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) -> Result<()> {
        let Some(pitch) = &mut self.pitch else {
            return self.features.push(samples, out);
        };
        self.features.push(samples, &mut self.rows.frames)?;
        pitch.push(samples, &mut self.rows.pitch);
        self.rows.join(out);
        Ok(())
    }

    pub fn finish(mut self, out: &mut Vec<f32>) {
        let Some(pitch) = self.pitch else {
            return self.features.finish(out);
        };
        self.features.finish(&mut self.rows.frames);
        pitch.finish(&mut self.rows.pitch);
        self.rows.join(out);
    }
}

/// The rows of each kind that wait for their partners. As in Kaldi, those that get none are dropped.
struct Rows {
    columns: Columns,
    frames: Vec<f32>,
    pitch: Vec<f32>,
}

impl Rows {
    fn new(columns: Columns) -> Self {
        Self {
            columns,
            frames: Vec::new(),
            pitch: Vec::new(),
        }
    }

    /// Moves each pair of rows to the end of `out`.
    fn join(&mut self, out: &mut Vec<f32>) {
        let pitch_rows = self.pitch.chunks_exact(self.columns.pitch);
        let pairs = self
            .frames
            .chunks_exact(self.columns.spectral)
            .zip(pitch_rows);
        let count = pairs.len();
        for (frame, pitch) in pairs {
            out.extend_from_slice(frame);
            out.extend_from_slice(pitch);
        }
        self.frames.drain(..count * self.columns.spectral);
        self.pitch.drain(..count * self.columns.pitch);
    }
}
