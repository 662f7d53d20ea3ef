//! The inputs, padded as the tools pad them, and constants.

use super::draft::Value;
use super::proto::Element;
use super::{Exporter, Rows};
use crate::error::{Result, bail};
use crate::graph::{Framing, Grid, Source};

impl Exporter<'_> {
    pub(super) fn source(&mut self, source: &Source, dim: usize, grid: Grid) -> Result<Rows> {
        let (row, exists) = match source {
            Source::Features => {
                let exists = self.lies_in(grid, self.demand.framing.supplied());
                return Ok(Rows {
                    values: self.padded_features(grid)?,
                    exists,
                });
            }
            Source::Ivector => (
                self.draft.with_ints("Unsqueeze", self.ivector, &[1]),
                self.lies_in(grid, Grid::single(0)),
            ),
            Source::Absent => {
                let never = self.draft.flag(false);
                (
                    self.constant_row(&vec![0.0; dim]),
                    Some(self.spread(never, grid)),
                )
            }
            Source::Constant(values) => (self.constant_row(values), None),
            Source::Noise(..) => {
                bail!("it stays random at inference, so no ONNX graph gives its output")
            }
        };
        Ok(Rows {
            values: self.spread(row, grid),
            exists,
        })
    }

    fn padded_features(&mut self, grid: Grid) -> Result<Value> {
        let (mut times, frames) = (self.times(grid), self.frames());
        if let Framing::Embedding { least } = self.demand.framing {
            let excess = self.plus(frames, -(least as i64));
            let lack = self.draft.with_ints("Min", excess, &[0]);
            let origin = self.steps_in(lack, 2);
            times = self.draft.op("Add", &[times, origin]);
        }
        let features = self.frames_at(times);
        let Some((constant, slips)) = self.cutter.slips()? else {
            return Ok(features);
        };
        // The table's last row and column are zeros, and stand for all later ones.
        let table = self.draft.constant(
            Element::Int64,
            &[slips.len(), slips[0].len()],
            &slips.concat(),
        );
        let row = self
            .draft
            .with_ints("Min", frames, &[slips.len() as i64 - 1]);
        let row = self.draft.gather(table, row, 0);
        let row = self.draft.with_ints("Squeeze", row, &[0]);
        let places = self.plus(times, -self.demand.framing.supplied().first);
        let last = self.draft.ints(&[slips[0].len() as i64 - 1]);
        let places = self.clamp(places, last);
        let slip = self.draft.gather(row, places, 0);
        let slipped = self.draft.op("Add", &[times, slip]);
        let (slipped, dim) = (self.frames_at(slipped), self.cutter.input_dim);
        let varying = dim - constant;
        let parts = [
            self.draft.columns(features, dim, 0, varying),
            self.draft.columns(slipped, dim, varying, constant),
        ];
        Ok(self.draft.side_by_side(&parts))
    }

    fn frames_at(&mut self, times: Value) -> Value {
        let frames = self.frames();
        let last = self.plus(frames, -1);
        let indexes = self.clamp(times, last);
        self.draft.gather(self.features, indexes, 1)
    }
}
