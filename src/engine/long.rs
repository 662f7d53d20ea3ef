//! Runs a long recurrent chunk as a live stream, on the CPU.
//!
//! A recurrence cannot be cut into tiles, so its schedule and its working memory would grow with the
//! chunk, which in nnet1 is the whole utterance. A live run gives the same values, and holds only one
//! turn.

use super::horizon::Horizon;
use super::scores::{BatchOutput, Piece};
use super::{Chunk, Engine, Executor, Live, Shape, Utterance};
use crate::error::Result;
use crate::tuning;

impl Engine {
    /// Whether `chunk` is long and recurrent, and begins as a stream does. A GPU is left out, since
    /// each turn would wait for its rows to come back.
    pub(super) fn should_run_live(&self, chunk: &Chunk) -> bool {
        let shape = &chunk.shape;
        let is_like_a_stream = chunk.frames.start == 0
            && chunk.origin == 0
            && shape.first_output == 0
            && shape.outputs == chunk.frames.len().div_ceil(shape.stride);
        matches!(self.executor, Executor::Cpu(_))
            && self.reach().has_cycle
            && shape.outputs >= tuning::MIN_OUTPUTS_RUN_LIVE
            && is_like_a_stream
            && Horizon::new(&self.program, shape.stride).is_ok()
    }

    /// The output of a chunk that [should run live](Self::should_run_live).
    pub(super) fn run_live(&self, utterance: &Utterance, chunk: &Chunk) -> Result<Piece> {
        let shape = &chunk.shape;
        let last_output = shape.span().end - 1;
        let one_frame = Shape {
            supplied: shape.supplied.start..shape.supplied.end - last_output,
            outputs: 1,
            ..shape.clone()
        };
        let supply = utterance.supply(chunk);
        let mut live = Live::new(self, &one_frame, supply.ivector.to_vec(), supply.seed)?;

        let len = shape.outputs.saturating_mul(self.output_dim());
        let mut output = BatchOutput::new(&self.spare_outputs, len)?;
        let mut filled = 0;
        let mut append = |values: &[f32]| {
            output.values_mut()[filled..][..values.len()].copy_from_slice(values);
            filled += values.len();
        };
        let dim = utterance.features.cols();
        let frames = &utterance.features.as_slice()[..chunk.frames.end * dim];
        for piece in frames.chunks(tuning::MAX_DUE_FRAMES * dim) {
            live.accept(piece, dim)?;
            append(live.take_outputs()?.as_slice());
        }
        append(live.finish()?.as_slice());
        Ok(output.into_piece())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::engine::Segment;
    use crate::io::Key;
    use crate::matrix::{Device, Matrix};
    use crate::pipeline::{self, Cut, Ivectors, Model, ModelOptions};
    use crate::random::Random;

    #[test]
    fn a_long_recurrence_runs_live_and_gives_the_bits_of_one_schedule() {
        let device = Device::cpu().unwrap();
        for (name, runs_live) in [("lstm", true), ("blstm", false)] {
            let path = format!("testdata/nnet1/{name}.nnet");
            let model = Model::open(&path, &device, &ModelOptions::default()).unwrap();
            let mut random = Random::new(1);
            let frames = tuning::MIN_OUTPUTS_RUN_LIVE + 7;
            let features = Matrix::from_fn(frames, model.input_dim(), |_, _| random.gaussian());
            let given = pipeline::Utterance::new(features.clone(), Ivectors::None);
            let Ok(Cut::Ready(utterance)) = model.cutter.cut(&Key::new("0"), given) else {
                panic!("{name} refused the features");
            };
            let chunk = utterance.chunks[0].clone();
            let engine = &model.engine;
            assert_eq!(engine.should_run_live(&chunk), runs_live);

            let as_one = Segment {
                schedule: Some(engine.schedule_of(&chunk).unwrap()),
                utterance: Arc::new(utterance),
                chunk,
            };
            let wanted = engine.run_batch(&[as_one]).unwrap();
            let got = model.compute(&features, None).unwrap();
            assert!(got.as_slice() == wanted[0].values(), "{name}");
        }
    }
}
