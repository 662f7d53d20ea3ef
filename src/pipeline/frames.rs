//! Scores features as they arrive.

use std::fmt;

use crate::engine::Live;
use crate::error::{Result, ensure};
use crate::matrix::Matrix;

/// One utterance on its way through a [`Model`](super::Model), made by [`Model::stream`](super::Model::stream).
///
/// No row of any layer is computed twice, and memory does not grow with the utterance. With one i-vector, or none, the
/// frames are those of the whole utterance as one chunk, however it is cut.
///
/// ```
/// use jebena::{Device, Matrix, Model, ModelOptions};
///
/// let model = Model::open("testdata/nnet3/cnn-tdnnf.mdl", &Device::cpu()?, &ModelOptions::default())?;
/// let (mut stream, mut frames) = (model.stream()?, 0);
/// for _ in 0..9 {
///     frames += stream.push(&Matrix::from_fn(10, model.input_dim(), |_, _| 0.0))?.rows();
/// }
/// assert_eq!(frames + stream.finish()?.rows(), 90);
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct FrameStream {
    pub(super) live: Live,
    pub(super) input_dim: usize,
}

impl FrameStream {
    /// The i-vector for all that is computed from now on. It starts as zeros.
    pub fn set_ivector(&mut self, ivector: &[f32]) -> Result<()> {
        let (given, wanted) = (ivector.len(), self.live.ivector.len());
        ensure!(
            given == wanted,
            "the i-vector has dimension {given}, but the model takes {wanted}"
        );
        self.live.ivector.copy_from_slice(ivector);
        Ok(())
    }

    /// Takes any number of frames, and returns the output frames whose right context is now in.
    pub fn push(&mut self, features: &Matrix) -> Result<Matrix> {
        let (dim, wanted) = (features.cols(), self.input_dim);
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
