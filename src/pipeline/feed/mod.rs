//! Gives the scores of an utterance to a search as they are computed.
//!
//! An hour of speech with 3,000 pdfs has gigabytes of scores, and a search needs only one frame of them at a time.
//! So a model *feeds* a [`ScoreSink`], and holds no more than a few batches.

mod gmm;
mod looped;
mod windows;

pub use gmm::GmmScorer;
pub use looped::{LoopedModel, LoopedStream, TakeScores};
pub use windows::Windows;

use super::{Cut, Model, Utterance};
use crate::error::Result;
use crate::io::Key;

/// Takes the scores of an utterance, frame by frame.
pub trait ScoreSink {
    /// The pdfs whose scores the next frame will use.
    fn wanted_pdfs(&mut self) -> Result<&[u32]>;

    /// Takes the next frame's log-likelihoods, by pdf. Those that are not wanted may be any finite number.
    fn take_frame(&mut self, scores: &[f32]) -> Result<()>;
}

impl Model {
    /// Computes the utterance in chunks, and gives `sink` each batch of scores when it is ready. They are those of
    /// [`compute`](Self::compute), for a model that does not carry its state.
    pub(crate) fn feed(
        &self,
        key: &Key,
        utterance: Utterance,
        sink: &mut dyn ScoreSink,
    ) -> Result<()> {
        let Cut::Ready(cut) = self.cutter.cut(key, utterance)? else {
            return Ok(());
        };
        self.engine.compute_in_pieces(cut, &self.interrupt, |rows| {
            rows.chunks_exact(self.output_dim())
                .try_for_each(|scores| sink.take_frame(scores))
        })
    }
}
