//! Runs one utterance as its frames arrive. Each turn is an ordinary chunk, whose schedule stops at the rows that
//! earlier turns left behind.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::horizon::Horizon;
use super::plan::Plan;
use super::schedule::Retained;
use super::{Engine, Exchange, Shape};
use crate::error::Result;
use crate::graph::{NodeId, Op, Source, Supply};
use crate::matrix::Matrix;

/// Outputs in one turn. All of a turn's rows stay in working memory until its end.
const TURN: i64 = 128;

pub struct Live {
    engine: Arc<Engine>,
    horizon: Horizon,
    /// The times that repeat the first frame, and those that follow the last output.
    padding: (i64, i64),
    stride: i64,
    seed: u64,
    pub ivector: Vec<f32>,
    /// The last few of the `arrived` frames.
    frames: VecDeque<Vec<f32>>,
    arrived: i64,
    next_output: i64,
    /// For each node, its recent rows by time.
    rows: Vec<BTreeMap<i64, Box<[f32]>>>,
}

impl Live {
    /// `single` is the chunk that an utterance of one frame would be.
    pub fn new(engine: Arc<Engine>, single: &Shape, ivector: Vec<f32>, seed: u64) -> Result<Self> {
        Ok(Self {
            horizon: Horizon::new(&engine.program, single.stride)?,
            padding: (
                (-single.supplied.start).into(),
                (single.supplied.end - 1).into(),
            ),
            stride: single.stride as i64,
            seed,
            ivector,
            frames: VecDeque::new(),
            arrived: 0,
            next_output: 0,
            rows: vec![BTreeMap::new(); engine.program.graph.nodes.len()],
            engine,
        })
    }

    /// Returns the outputs that `features` settle.
    pub fn push(&mut self, features: &Matrix) -> Result<Matrix> {
        self.frames
            .extend((0..features.rows()).map(|row| features.row(row).to_vec()));
        self.arrived += features.rows() as i64;
        self.run_until(self.arrived.min(self.end()) - self.horizon.ahead as i64)
    }

    pub fn finish(mut self) -> Result<Matrix> {
        self.run_until(self.arrived)
    }

    /// Where the supplied times end if no more frames come.
    fn end(&self) -> i64 {
        (self.arrived - 1).div_euclid(self.stride) * self.stride + 1 + self.padding.1
    }

    fn run_until(&mut self, end: i64) -> Result<Matrix> {
        let outputs = ((end - self.next_output).max(0) as usize).div_ceil(self.stride as usize);
        let cols = self.engine.output_dim();
        let mut values = crate::cpu::memory::zeroed(outputs.saturating_mul(cols))?;
        values
            .chunks_mut(TURN as usize * cols)
            .try_for_each(|values| self.take_turn(values))?;
        Matrix::new(outputs, cols, values)
    }

    fn take_turn(&mut self, output: &mut [f32]) -> Result<()> {
        let (engine, first) = (self.engine.clone(), self.next_output);
        let (program, outputs) = (&engine.program, output.len() / engine.output_dim());
        // Times count from near the first output, so that the turns of a steady stream share a few schedules.
        let origin = first - first % self.horizon.period as i64;
        let (behind, margin) = (self.horizon.behind as i64, program.reach.frames as i64);
        let last = first + (outputs as i64 - 1) * self.stride;
        let start = (first - behind - margin).max(-self.padding.0);
        let end = (last + 1 + self.padding.1.max(self.horizon.ahead as i64)).min(self.end());
        let relative = |t: i64| (t - origin) as i32;
        let supplied = relative(start)..relative(end);
        let shape = Shape {
            supplied,
            first_output: relative(first),
            outputs,
            stride: self.stride as usize,
        };
        let retained: Retained = self
            .rows
            .iter()
            .map(|rows| rows.keys().map(|&t| relative(t)).collect())
            .collect();
        let schedule = engine.schedules.get(program, (shape, retained))?;
        let segments = [&*schedule];
        let plan = Plan::new(program, &segments)?;

        let oldest = last + self.stride - behind;
        let mut kept = Vec::new();
        let supply = |memory: &mut [f32]| {
            plan.supply(program, memory, |_, node, t, row| {
                self.fill(node, origin, t, row)
            })
        };
        let mut keep = |memory: &[f32]| {
            let varying = (0..self.rows.len())
                .filter(|&node| self.horizon.varies[node] && program.is_intermediate(node));
            for node in varying {
                let times = schedule.nodes[node]
                    .times
                    .iter()
                    .map(|&t| origin + i64::from(t));
                for (t, place) in times
                    .zip(plan.rows_of(program, node))
                    .filter(|(t, _)| *t >= oldest)
                {
                    kept.push((node, t, Box::from(&memory[place])));
                }
            }
        };
        engine.execute(
            &plan,
            Exchange {
                supply: &supply,
                keep: Some(&mut keep),
                output,
            },
        )?;

        self.next_output = last + self.stride;
        self.rows
            .iter_mut()
            .for_each(|rows| *rows = rows.split_off(&oldest));
        for (node, t, row) in kept {
            self.rows[node].insert(t, row);
        }
        let wanted = (self.arrived - (oldest - margin)).max(1) as usize;
        self.frames
            .drain(..self.frames.len().saturating_sub(wanted));
        Ok(())
    }

    fn fill(&self, node: NodeId, origin: i64, t: i32, row: &mut [f32]) {
        let time = origin + i64::from(t);
        match &self.engine.program.graph.nodes[node].op {
            Op::Source(Source::Features) => {
                let dropped = self.arrived - self.frames.len() as i64;
                row.copy_from_slice(
                    &self.frames[(time.clamp(dropped, self.arrived - 1) - dropped) as usize],
                );
            }
            Op::Source(source) => {
                let (features, ivector) = (&Matrix::default(), &self.ivector);
                source.fill(
                    &Supply {
                        features,
                        frames: 0..0,
                        origin,
                        ivector,
                        seed: self.seed,
                    },
                    t,
                    row,
                );
            }
            _ => row.copy_from_slice(&self.rows[node][&time]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Chunk, Utterance};
    use crate::io::{self, Key};
    use crate::matrix::Device;
    use crate::model::AnyModel;
    use crate::ops::Precision;
    use crate::pipeline::{Model, ModelOptions};

    const FRAMES: usize = 400;

    #[test]
    fn a_model_that_looks_ahead_without_bound_is_refused() {
        for (name, reason) in [
            ("nnet3/blstm.mdl", "runs backward"),
            ("nnet1/blstm.nnet", "runs backward"),
            ("nnet1/sentence-averaging.nnet", "whole utterance"),
        ] {
            let model = Model::open(
                &format!("testdata/{name}"),
                &Device::cpu().unwrap(),
                &ModelOptions::default(),
            );
            let message = model.unwrap().stream().err().unwrap().to_string();
            assert!(
                message.starts_with("component ") && message.contains(reason),
                "{message}"
            );
        }
    }

    #[test]
    fn no_row_is_computed_twice_and_none_waits_longer_than_the_context() {
        for name in ["tdnnf.mdl", "tdnn-fast-lstmp.mdl", "sad.raw"] {
            let file = || io::read(&format!("testdata/nnet3/{name}")).unwrap();
            let crate::model::ModelFile {
                network: crate::model::Network::Nnet3(nnet),
                ..
            } = file()
            else {
                panic!()
            };
            let ((left, right), recipe) = (
                nnet.context().unwrap(),
                ModelOptions::default()
                    .recipe(AnyModel::Neural(file()))
                    .unwrap(),
            );
            let [whole, live] = [(); 2].map(|()| {
                let mut engine = Engine::new(
                    recipe.graph.clone(),
                    &Device::cpu().unwrap(),
                    Precision::F32,
                )
                .unwrap();
                engine.start_profile();
                Arc::new(engine)
            });
            let chunk = |frames| Chunk::spanning(frames, 0..frames, (left as i32, right as i32));
            let zeros = |rows, cols| Matrix::from_fn(rows, cols, |_, _| 0.0);
            let (features, ivectors) = (
                zeros(FRAMES, recipe.cutter.input_dim),
                zeros(1, recipe.cutter.ivector_dim),
            );
            let mut stream =
                Live::new(live.clone(), &chunk(1).shape, ivectors.row(0).to_vec(), 0).unwrap();
            let (varies, ahead) = (stream.horizon.varies.clone(), stream.horizon.ahead);
            assert!(
                ahead == right || name == "sad.raw",
                "{name} waits for {ahead} frames, not {right}"
            );
            for frame in 0..FRAMES {
                assert_eq!(
                    stream.push(&zeros(1, features.cols())).unwrap().rows(),
                    usize::from(frame >= ahead)
                );
                assert!(
                    stream
                        .rows
                        .iter()
                        .all(|rows| rows.len() <= stream.horizon.behind + ahead + 1)
                );
            }
            stream.finish().unwrap();
            let utterance = Utterance {
                key: Key::new("u"),
                features,
                ivectors,
                chunks: vec![chunk(FRAMES)],
            };
            let utterance = Arc::new(utterance);
            whole
                .run_batch(&[whole.segment(&utterance, chunk(FRAMES)).unwrap()])
                .unwrap();
            for node in (0..varies.len()).filter(|&node| varies[node]) {
                assert_eq!(
                    live.profile.rows(node),
                    whole.profile.rows(node),
                    "{name}, node {node}"
                );
            }
        }
    }
}
