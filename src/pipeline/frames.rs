//! Scores features as they arrive.

use std::fmt;

use crate::engine::Live;
use crate::error::{Result, ensure};
use crate::interrupt::Interrupt;
use crate::matrix::Matrix;
use crate::tuning;

/// One utterance on its way through a [`Model`](super::Model), made by [`Model::stream`](super::Model::stream).
///
/// No row of any layer is computed twice, and memory does not grow with the utterance. With one i-vector, or none, the
/// output is that of the whole utterance computed as one chunk, however the frames are divided among the pushes.
///
/// ```
/// use jebena::{Device, Matrix, Model, ModelOptions};
///
/// let model = Model::open("testdata/nnet3/cnn-tdnnf.mdl", &Device::cpu()?, &ModelOptions::default())?;
/// let ten_frames = Matrix::from_fn(10, model.input_dim(), |_, _| 0.0);
/// let mut stream = model.stream()?;
/// let mut outputs = 0;
/// for _ in 0..9 {
///     outputs += stream.push(&ten_frames)?.rows();
/// }
/// outputs += stream.finish()?.rows();
/// assert_eq!(outputs, 90);
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct FrameStream {
    live: Live,
    input_dim: usize,
    interrupt: Interrupt,
    /// Whether a push failed after it had taken its frames.
    is_broken: bool,
}

/// Fails for a stream that has lost some of its output, since what follows would be out of step.
pub(super) fn ensure_unbroken(is_broken: bool) -> Result<()> {
    ensure!(
        !is_broken,
        "the stream is closed, because an earlier push was interrupted or failed partway"
    );
    Ok(())
}

impl FrameStream {
    pub(super) fn new(live: Live, input_dim: usize, interrupt: Interrupt) -> Self {
        Self {
            live,
            input_dim,
            interrupt,
            is_broken: false,
        }
    }

    /// Sets the i-vector for all that is computed from now on. It starts as zeros.
    pub fn set_ivector(&mut self, ivector: &[f32]) -> Result<()> {
        ensure_unbroken(self.is_broken)?;
        let given = ivector.len();
        let wanted = self.live.ivector.len();
        ensure!(
            given == wanted,
            "the i-vector has dimension {given}, but the model takes {wanted}"
        );
        self.live.ivector.copy_from_slice(ivector);
        Ok(())
    }

    /// Takes any number of frames, and returns the output frames whose right context has now
    /// arrived.
    ///
    /// Frames of the wrong dimension are refused, and leave the stream as it was. If the model's
    /// [`Interrupt`](crate::Interrupt) ends a push, its output is lost and every later call fails.
    pub fn push(&mut self, features: &Matrix) -> Result<Matrix> {
        ensure_unbroken(self.is_broken)?;
        let dim = features.cols();
        let wanted = self.input_dim;
        ensure!(
            features.rows() == 0 || dim == wanted,
            "the features have dimension {dim}, but the model takes {wanted}"
        );
        let outputs = self.push_in_pieces(features);
        self.is_broken = outputs.is_err();
        outputs
    }

    /// Pushes the frames a piece at a time, and checks for an interrupt between pieces. A push of
    /// one piece is neither copied nor interrupted.
    fn push_in_pieces(&mut self, features: &Matrix) -> Result<Matrix> {
        if features.rows() <= tuning::FRAMES_BETWEEN_INTERRUPTS {
            return self.live.push(features);
        }
        let piece_len = tuning::FRAMES_BETWEEN_INTERRUPTS * self.input_dim;
        let mut outputs = Vec::new();
        let mut output_dim = 0;
        for piece in features.as_slice().chunks(piece_len) {
            self.interrupt.check()?;
            let piece = Matrix::from_rows(self.input_dim, piece.to_vec());
            let piece_outputs = self.live.push(&piece)?;
            output_dim = piece_outputs.cols();
            outputs.extend(piece_outputs.as_slice());
        }
        Ok(Matrix::from_rows(output_dim, outputs))
    }

    /// Ends the utterance, and returns the rest of its output.
    pub fn finish(self) -> Result<Matrix> {
        ensure_unbroken(self.is_broken)?;
        self.live.finish()
    }
}

impl fmt::Debug for FrameStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameStream")
            .field("input_dim", &self.input_dim)
            .finish_non_exhaustive()
    }
}
