//! Scores features as they arrive.

use std::fmt;

use super::cutter::check_feature_dim;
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
        self.accept_matrix(features)?;
        self.take_outputs()
    }

    /// Pushes frames to each of many streams, and returns what [`push`](Self::push) would for each, bit for bit.
    ///
    /// Streams of one model share their multiplies, so that its weights are read once for all of them. With short
    /// pushes that is several times as fast. A stream that fails does not disturb the others.
    pub fn push_all<'a>(
        pushes: impl IntoIterator<Item = (&'a mut Self, &'a Matrix)>,
    ) -> Vec<Result<Matrix>> {
        let accept =
            |(stream, features): (&'a mut Self, _)| stream.accept_matrix(features).map(|()| stream);
        let mut streams: Vec<_> = pushes.into_iter().map(accept).collect();
        Self::compute_together(streams.iter_mut().flatten().map(|stream| &mut **stream));
        streams
            .into_iter()
            .map(|stream| stream?.take_outputs())
            .collect()
    }

    fn accept_matrix(&mut self, features: &Matrix) -> Result<()> {
        ensure_unbroken(self.is_broken)?;
        if features.rows() > 0 {
            check_feature_dim(features, self.input_dim)?;
        }
        self.accept(features.as_slice())
    }

    /// The first half of a push: takes whole frames, and may leave their outputs to be computed later.
    pub(crate) fn accept(&mut self, frames: &[f32]) -> Result<()> {
        let accepted = self.accept_in_pieces(frames);
        self.is_broken |= accepted.is_err();
        accepted
    }

    /// Checks for an interrupt before each piece, unless there is only one.
    fn accept_in_pieces(&mut self, frames: &[f32]) -> Result<()> {
        let piece_len = tuning::FRAMES_BETWEEN_INTERRUPTS * self.input_dim;
        for piece in frames.chunks(piece_len) {
            if frames.len() > piece_len {
                self.interrupt.check()?;
            }
            self.live.accept(piece, self.input_dim)?;
        }
        Ok(())
    }

    /// Computes in shared batches what these streams have accepted. It only saves time.
    pub(crate) fn compute_together<'a>(streams: impl IntoIterator<Item = &'a mut Self>) {
        Live::compute_together(streams.into_iter().map(|stream| &mut stream.live));
    }

    /// The second half of a push: returns the outputs of all that has been accepted.
    pub(crate) fn take_outputs(&mut self) -> Result<Matrix> {
        let outputs = self.live.take_outputs();
        self.is_broken |= outputs.is_err();
        outputs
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
