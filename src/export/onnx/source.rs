//! The nodes that read no other node: the features, padded as the tools pad them, the i-vector, and
//! constants.

use super::draft::Value;
use super::proto::Element;
use super::span::Span;
use super::{Exporter, Rows, TIME_AXIS};
use crate::error::{Result, bail};
use crate::graph::{Framing, Grid, Source};

impl Exporter<'_> {
    /// The rows of a source with `dim` columns, at the times of `span`.
    pub(super) fn source(&mut self, source: &Source, dim: usize, span: Span) -> Result<Rows> {
        match source {
            Source::Features => {
                let mask = self.mask_within(span, self.demand.framing.supplied());
                let values = self.padded_features(span)?;
                Ok(Rows { values, mask })
            }
            Source::Ivector => {
                // Kaldi supplies the i-vector at time 0 only.
                let row = self
                    .draft
                    .op_with_ints("Unsqueeze", self.ivector, &[TIME_AXIS]);
                let mask = self.mask_within(span, Grid::single(0));
                let values = self.repeat_row(row, span.part);
                Ok(Rows { values, mask })
            }
            Source::Absent => {
                let never = self.mask_row(false);
                let zeros = self.constant_row(&vec![0.0; dim]);
                let mask = Some(self.repeat_row(never, span.part));
                let values = self.repeat_row(zeros, span.part);
                Ok(Rows { values, mask })
            }
            Source::Constant(constants) => {
                let row = self.constant_row(constants);
                let values = self.repeat_row(row, span.part);
                Ok(Rows { values, mask: None })
            }
            Source::Noise(..) => {
                bail!("it stays random at inference, so no ONNX graph gives its output")
            }
        }
    }

    /// The features at the times of `span`, with the first and the last frame repeated as padding.
    fn padded_features(&mut self, span: Span) -> Result<Value> {
        let mut frames = self.utterance_times(span);
        let frame_count = self.own_length(self.frames);
        if let Framing::Embedding { min_frames } = self.demand.framing {
            // A short utterance is padded to `min_frames` frames, half on each side. Time 0 is the start
            // of the padding, so it falls on a negative frame.
            let excess = self.add_int(frame_count, -(min_frames as i64));
            let minus_padding = self.draft.op_with_ints("Min", excess, &[0]);
            let first_frame = self.divide_int(minus_padding, 2);
            frames = self.draft.op("Add", &[frames, first_frame]);
        }
        let features = self.signal_at(self.frames, frames);

        // An nnet2 splice can treat the last columns as constant, and pass them on unspliced. In a
        // very short utterance Kaldi takes them from an earlier frame than it should. The distance
        // between the two frames is called a slip, and the file reproduces it. A stream has no slips.
        if self.stream.is_some() {
            return Ok(features);
        }
        let Some(slips) = self.cutter.slips()? else {
            return Ok(features);
        };
        let distances = self.look_up_slips(&slips.table, frames, frame_count);
        let slipped_frames = self.draft.op("Add", &[frames, distances]);
        let slipped_features = self.signal_at(self.frames, slipped_frames);

        let dim = self.cutter.input_dim;
        let varying_dim = dim - slips.constant_dim;
        let varying = self.draft.columns(features, dim, 0..varying_dim);
        let constant = self.draft.columns(slipped_features, dim, varying_dim..dim);
        Ok(self.draft.side_by_side(&[varying, constant]))
    }

    /// The slip of each of `frames`, in an utterance of `frame_count` frames.
    ///
    /// `table` has a row for each length of utterance, and a column for each frame of the padded
    /// utterance. Its last row and column are zeros, and stand for all later ones.
    fn look_up_slips(&mut self, table: &[Vec<i64>], frames: Value, frame_count: Value) -> Value {
        let rows = table.len();
        let cols = table[0].len();
        let table = self
            .draft
            .constant(Element::Int64, &[rows, cols], &table.concat());

        let row_index = self
            .draft
            .op_with_ints("Min", frame_count, &[rows as i64 - 1]);
        let row = self.draft.gather(table, row_index, 0);
        // Where each utterance has its own length, the batch is an axis before this one.
        let axis = i64::from(self.has_own_lengths());
        let row = self.draft.op_with_ints("Squeeze", row, &[axis]);

        let columns = self.add_int(frames, -self.demand.framing.supplied().first);
        let last_column = self.draft.ints(&[cols as i64 - 1]);
        let columns = self.clamp_indexes(columns, last_column);
        self.draft.gather(row, columns, axis)
    }
}
