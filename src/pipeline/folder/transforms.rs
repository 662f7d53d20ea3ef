//! What an offline recipe does to the features before its model sees them: CMVN, and then deltas, or
//! splicing and an LDA.
//!
//! The recipe normalises by all of a speaker's frames, which a stream does not have. So the frames
//! of each push are normalised by the latest ones, themselves included. The first few seconds are
//! held back until they can be normalised together.

use crate::error::{Result, ensure};
use crate::features::{CmvnStats, DeltaOptions, Deltas, NormOptions, Projection, SpliceOptions};
use crate::matrix::Matrix;
use crate::pipeline::feed::Windows;
use crate::tuning;

/// The default does nothing.
#[derive(Default)]
pub struct Transforms {
    pub cmvn: Option<NormOptions>,
    pub neighbours: Option<Neighbours>,
}

/// A transform that reads the frames on both sides of each frame.
pub enum Neighbours {
    Deltas(Deltas),
    Lda {
        splice: SpliceOptions,
        matrix: Box<Projection>,
    },
}

impl Neighbours {
    pub fn deltas(options: DeltaOptions) -> Result<Self> {
        Ok(Self::Deltas(options.deltas()?))
    }

    /// For features with `dim` columns. Without `splice`, the matrix tells how many frames it takes.
    pub fn lda(matrix: &Matrix, splice: Option<SpliceOptions>, dim: usize) -> Result<Self> {
        let splice = match splice {
            Some(splice) => splice,
            None => {
                let frames = matrix.cols() / dim;
                let context = u16::try_from(frames / 2).unwrap_or_default();
                ensure!(
                    frames % 2 == 1,
                    "it takes {frames} frames of dimension {dim}, and no splice_opts says which"
                );
                SpliceOptions {
                    left_context: context,
                    right_context: context,
                }
            }
        };
        let matrix = Box::new(Projection::transform(matrix, dim * splice.frames())?);
        Ok(Self::Lda { splice, matrix })
    }

    /// The most frames that it reads on one side.
    fn context(&self) -> usize {
        match self {
            Self::Deltas(deltas) => deltas.context(),
            Self::Lda { splice, .. } => splice.left_context.max(splice.right_context).into(),
        }
    }

    /// Transforms a whole utterance, which has at least one frame, a window at a time.
    pub fn apply_in_windows(&self, frames: &Matrix) -> Result<Matrix> {
        let mut windows = Windows::new(frames.cols(), self.context(), 1);
        let piece_len = tuning::TRANSFORM_WINDOW_FRAMES * frames.cols();
        let mut pieces = frames.as_slice().chunks(piece_len).peekable();
        let mut values = Vec::new();
        while let Some(piece) = pieces.next() {
            let is_last = pieces.peek().is_none();
            values.extend(windows.push(piece, is_last, |window| self.apply(&window))?);
        }
        Matrix::new(frames.rows(), values.len() / frames.rows(), values)
    }

    fn apply(&self, frames: &Matrix) -> Result<Matrix> {
        match self {
            Self::Deltas(deltas) => deltas.apply(frames),
            Self::Lda { splice, matrix } => matrix.of(&splice.apply(frames)?),
        }
    }
}

impl Transforms {
    /// The columns that frames with `dim` columns end with.
    pub fn output_dim(&self, dim: usize) -> Result<usize> {
        let Some(neighbours) = &self.neighbours else {
            return Ok(dim);
        };
        Ok(neighbours.apply(&Matrix::from_row(vec![0.0; dim]))?.cols())
    }
}

/// The state of one stream.
pub struct TransformStream {
    dim: usize,
    /// Those of the latest frames.
    stats: CmvnStats,
    /// The first frames, until there are enough for a mean.
    held: Vec<f32>,
    windows: Windows,
}

impl TransformStream {
    pub fn new(transforms: &Transforms, dim: usize) -> Self {
        let context = transforms.neighbours.as_ref().map(Neighbours::context);
        Self {
            dim,
            stats: CmvnStats::new(dim, true),
            held: Vec::new(),
            windows: Windows::new(dim, context.unwrap_or(0), 1),
        }
    }

    /// Takes more frames, and returns the transformed ones that are then ready.
    pub fn push(
        &mut self,
        transforms: &Transforms,
        mut frames: Vec<f32>,
        is_last: bool,
    ) -> Result<Vec<f32>> {
        if let Some(options) = &transforms.cmvn {
            frames = self.normalize(options, &frames, is_last)?;
        }
        match &transforms.neighbours {
            Some(neighbours) => self
                .windows
                .push(&frames, is_last, |window| neighbours.apply(&window)),
            None => Ok(frames),
        }
    }

    fn normalize(
        &mut self,
        options: &NormOptions,
        frames: &[f32],
        is_last: bool,
    ) -> Result<Vec<f32>> {
        self.held.extend(frames);
        let count = self.held.len() / self.dim;
        let is_too_early = self.stats.count == 0.0 && count < tuning::FIRST_CMVN_FRAMES;
        if count == 0 || (is_too_early && !is_last) {
            return Ok(Vec::new());
        }
        let mut frames = Matrix::from_rows(self.dim, std::mem::take(&mut self.held));
        let weight_of_past = (tuning::REMEMBERED_CMVN_FRAMES / self.stats.count).min(1.0);
        let mut stats = CmvnStats::of(&frames, None);
        stats.add(weight_of_past, &self.stats);
        self.stats = stats;

        let normalizer = self
            .stats
            .normalizer(options.norm_vars, &options.skipped()?)?;
        normalizer.apply(frames.as_mut_slice());
        Ok(frames.into_vec())
    }
}
