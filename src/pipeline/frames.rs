//! Scores features as they arrive.

use std::fmt;

use crate::engine::Live;
use crate::error::{Result, ensure};
use crate::matrix::Matrix;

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
    pub(super) live: Live,
    pub(super) input_dim: usize,
}

impl FrameStream {
    /// Sets the i-vector for all that is computed from now on. It starts as zeros.
    pub fn set_ivector(&mut self, ivector: &[f32]) -> Result<()> {
        let given = ivector.len();
        let wanted = self.live.ivector.len();
        ensure!(
            given == wanted,
            "the i-vector has dimension {given}, but the model takes {wanted}"
        );
        self.live.ivector.copy_from_slice(ivector);
        Ok(())
    }

    /// Takes any number of frames, and returns the output frames whose right context is now in.
    pub fn push(&mut self, features: &Matrix) -> Result<Matrix> {
        let dim = features.cols();
        let wanted = self.input_dim;
        ensure!(
            features.rows() == 0 || dim == wanted,
            "the features have dimension {dim}, but the model takes {wanted}"
        );
        self.live.push(features)
    }

    /// Ends the utterance, and returns the rest of its output.
    pub fn finish(self) -> Result<Matrix> {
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
