//! Runs one utterance while its frames are still arriving.
//!
//! Whenever enough frames have come for some new outputs, those are computed in a *turn*. A turn is
//! an ordinary chunk, with one difference: recent rows of the inner nodes are *retained* from
//! earlier turns, and its schedule reads those instead of computing them again. A recurrence
//! carries its state over in the same way. Take `h(t)`, which reads `x(t-1)` and `x(t+1)`, and
//! `y(t)`, which reads `h(t-1)` and `h(t)`:
//!
//! ```text
//! frames pushed    computed                    read from earlier turns
//! 0                nothing: y(0) needs x(1)
//! 1 2              h(-1) h(0) h(1) y(0) y(1)
//! 3                h(2) y(2)                   h(1)
//! finish           h(3) y(3)                   h(2); and x(4) repeats x(3)
//! ```
//!
//! A turn of a few frames reads all the weights for little work. So a stream can *accept* frames and
//! leave their turns *due*, and the due turns of many streams then run as one batch.
//!
//! The graph's [`Horizon`] says how long to wait, and how long to retain. Times in this file count
//! from the start of the utterance, unless they are called relative.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use super::horizon::Horizon;
use super::plan::{Plan, Scheduled};
use super::retained::RetainedRows;
use super::schedule::{Request, RowId};
use super::scores::BatchOutput;
use super::{Engine, Exchange, Shape};
use crate::cpu::memory;
use crate::error::Result;
use crate::graph::{FrameContext, Op, Source, Supply};
use crate::matrix::Matrix;
use crate::tuning;

/// The state of one utterance that is being run live. Its size does not grow with the utterance.
///
/// `E` is how it refers to its engine.
pub struct Live<E = Arc<Engine>> {
    engine: E,
    horizon: Horizon,
    /// How many times are supplied before the first output, and after the last. Those beyond the
    /// utterance repeat its first or last frame.
    padding: FrameContext,
    /// The frames from one output to the next.
    stride: i64,
    /// Seeds the graph's noise.
    seed: u64,
    /// The i-vector for the outputs that become due from now on. It may be replaced between pushes.
    pub ivector: Vec<f32>,
    /// The latest frames, as far back as a turn may still read.
    recent_frames: VecDeque<Vec<f32>>,
    /// How many frames have been pushed in all.
    frame_count: i64,
    /// The time of the first output that has not been computed yet.
    next_output: i64,
    /// The outputs from there on that can be computed, oldest first.
    due: VecDeque<Due>,
    /// The outputs that have been computed, but not taken.
    outputs: Vec<f32>,
    /// For each node, its retained rows by time.
    retained: Vec<RetainedRows>,
}

/// Outputs that can be computed, and that share an i-vector.
struct Due {
    /// They lie before this time.
    end: i64,
    ivector: Vec<f32>,
}

/// A stream's part in a batch.
struct Member<'a, E> {
    stream: &'a mut Live<E>,
    turn: Turn,
}

/// The times that one turn deals with.
struct Turn {
    first_output: i64,
    last_output: i64,
    outputs: usize,
    /// The time that the turn's schedule calls 0. It is near the first output, so that the turns of
    /// a steady stream look alike, and share a few schedules.
    origin: i64,
    /// Rows before this time are of no use to later turns.
    retain_from: i64,
}

impl Turn {
    fn relative(&self, time: i64) -> i32 {
        (time - self.origin) as i32
    }

    fn absolute(&self, relative_time: i32) -> i64 {
        self.origin + i64::from(relative_time)
    }
}

impl<E: Deref<Target = Engine> + Clone> Live<E> {
    /// Starts an utterance. Fails if the graph looks ahead without bound.
    ///
    /// `one_frame` is the shape of the chunk that an utterance of one frame would be. It gives the
    /// padding and the stride.
    pub fn new(engine: E, one_frame: &Shape, ivector: Vec<f32>, seed: u64) -> Result<Self> {
        Ok(Self {
            horizon: Horizon::new(&engine.program, one_frame.stride)?,
            padding: FrameContext {
                left: -one_frame.supplied.start,
                right: one_frame.supplied.end - 1,
            },
            stride: one_frame.stride as i64,
            seed,
            ivector,
            recent_frames: VecDeque::new(),
            frame_count: 0,
            next_output: 0,
            due: VecDeque::new(),
            outputs: Vec::new(),
            retained: vec![RetainedRows::default(); engine.program.graph.nodes.len()],
            engine,
        })
    }

    /// Takes more frames, and returns the new outputs that no later frame can change.
    pub fn push(&mut self, features: &Matrix) -> Result<Matrix> {
        self.accept(features.as_slice(), features.cols())?;
        self.take_outputs()
    }

    /// Takes more frames of dimension `dim`. Their outputs become due, and are computed now only if
    /// that keeps many frames from piling up.
    pub fn accept(&mut self, frames: &[f32], dim: usize) -> Result<()> {
        for frame in frames.chunks_exact(dim.max(1)) {
            self.recent_frames.push_back(frame.to_vec());
            self.frame_count += 1;
        }
        // If the utterance ended here, frames beyond `supplied_end` would not be used at all.
        let certain_end = self.frame_count.min(self.supplied_end());
        let end = certain_end - self.horizon.ahead as i64;
        self.make_due(end);
        if end - self.next_output >= tuning::MAX_DUE_FRAMES as i64 {
            self.compute_due()?;
        }
        Ok(())
    }

    /// Returns all outputs that have become due since the last call, and computes those that have
    /// not been.
    pub fn take_outputs(&mut self) -> Result<Matrix> {
        self.compute_due()?;
        let values = std::mem::take(&mut self.outputs);
        self.engine.check_output(&values)?;
        Ok(Matrix::from_rows(self.engine.output_dim(), values))
    }

    /// Ends the utterance, and returns the outputs that have not been taken.
    pub fn finish(mut self) -> Result<Matrix> {
        self.make_due(self.frame_count);
        self.take_outputs()
    }

    /// Computes what is due in all `streams`. Those of one engine share batches, which changes no
    /// value.
    ///
    /// A batch that fails leaves its turns due. Each stream then tries its own again when its outputs
    /// are taken, so an error reaches only the stream that it belongs to.
    pub fn compute_together<'a>(streams: impl IntoIterator<Item = &'a mut Self>)
    where
        E: 'a,
    {
        let mut streams: Vec<&mut Self> = streams.into_iter().collect();
        streams.sort_by_key(|stream| ptr::from_ref(&*stream.engine));
        for of_one_engine in streams.chunk_by_mut(|a, b| ptr::eq(&*a.engine, &*b.engine)) {
            let _ = compute_in_batches(of_one_engine);
        }
    }

    fn compute_due(&mut self) -> Result<()> {
        compute_in_batches(&mut [self])
    }

    /// Where the supplied times end if no more frames come.
    fn supplied_end(&self) -> i64 {
        let last_output = (self.frame_count - 1).div_euclid(self.stride) * self.stride;
        last_output + 1 + i64::from(self.padding.right)
    }

    /// Makes the outputs before the time `end` due, with the present i-vector.
    fn make_due(&mut self, end: i64) {
        // Rounded up to an output's time, so that every entry has at least one output.
        let end = (end + self.stride - 1).div_euclid(self.stride) * self.stride;
        match self.due.back_mut() {
            Some(last) if end <= last.end => {}
            None if end <= self.next_output => {}
            Some(last) if last.ivector == self.ivector => last.end = end,
            _ => self.due.push_back(Due {
                end,
                ivector: self.ivector.clone(),
            }),
        }
    }

    /// `None` if no output is due.
    fn next_turn(&self) -> Option<Turn> {
        let first_output = self.next_output;
        let due_outputs = (self.due.front()?.end - first_output) / self.stride;
        let outputs = (due_outputs as usize).min(tuning::LIVE_TURN_OUTPUTS);
        let last_output = first_output + (outputs as i64 - 1) * self.stride;
        Some(Turn {
            first_output,
            last_output,
            outputs,
            origin: first_output - first_output % self.horizon.period as i64,
            retain_from: last_output + self.stride - self.horizon.behind as i64,
        })
    }

    /// The earliest frame that a row at `time` may read.
    fn earliest_frame_for(&self, time: i64) -> i64 {
        time - self.engine.reach().frames as i64
    }

    /// Describes a turn to the scheduler. Only the times that it can read count as supplied, so
    /// the description does not depend on how long the stream has run.
    fn request_for(&self, turn: &Turn) -> Request {
        let earliest_row = turn.first_output - self.horizon.behind as i64;
        let supplied_start = -i64::from(self.padding.left);
        let start = self.earliest_frame_for(earliest_row).max(supplied_start);
        let lookahead = i64::from(self.padding.right).max(self.horizon.ahead as i64);
        let end = (turn.last_output + 1 + lookahead).min(self.supplied_end());
        let shape = Shape {
            supplied: turn.relative(start)..turn.relative(end),
            first_output: turn.relative(turn.first_output),
            outputs: turn.outputs,
            stride: self.stride as usize,
        };
        let retained_times = self
            .retained
            .iter()
            .map(|rows| rows.times().map(|time| turn.relative(time)).collect());
        Request {
            shape,
            retained: Some(retained_times.collect()),
        }
    }

    /// Writes a row that the turn does not compute: that of a source, or a retained one.
    fn fill_row(&self, turn: &Turn, row: RowId, values: &mut [f32]) {
        let time = turn.absolute(row.time);
        match &self.engine.program.graph.nodes[row.node].op {
            Op::Source(Source::Features) => {
                let oldest = self.frame_count - self.recent_frames.len() as i64;
                let nearest = time.clamp(oldest, self.frame_count - 1);
                values.copy_from_slice(&self.recent_frames[(nearest - oldest) as usize]);
            }
            Op::Source(source) => {
                let without_features = Supply {
                    features: &Matrix::default(),
                    frames: 0..0,
                    origin: turn.origin,
                    ivector: &self.due[0].ivector,
                    seed: self.seed,
                };
                source.fill(&without_features, row.time, values);
            }
            _ => values.copy_from_slice(self.retained[row.node].at(time)),
        }
    }

    /// Copies the recent rows of the inner nodes out of working memory, in place of those that are too
    /// old. Rows that follow from the i-vector alone are left, since the next turn may have another.
    /// The turn is `segment` of `plan`.
    fn retain_rows(&mut self, turn: &Turn, plan: &Plan, segment: usize, memory: &[f32]) {
        let program = &self.engine.program;
        for (node, retained) in self.retained.iter_mut().enumerate() {
            if !self.horizon.varies[node] || !program.is_intermediate(node) {
                continue;
            }
            retained.drop_before(turn.retain_from);
            for (relative_time, range) in plan.rows_of(program, node, segment) {
                let time = turn.absolute(relative_time);
                if time >= turn.retain_from {
                    retained.insert(time, &memory[range]);
                }
            }
        }
    }

    /// Moves past a turn: takes its outputs, and drops the frames that are too old.
    fn advance(&mut self, turn: &Turn, outputs: &[f32]) {
        self.outputs.extend_from_slice(outputs);
        self.next_output = turn.last_output + self.stride;
        self.due.retain(|due| due.end > self.next_output);
        // The last frame always stays, since the padding at the end repeats it.
        let needed_frames = (self.frame_count - self.earliest_frame_for(turn.retain_from)).max(1);
        let stale_frames = self
            .recent_frames
            .len()
            .saturating_sub(needed_frames as usize);
        self.recent_frames.drain(..stale_frames);
    }
}

/// Runs batches of turns until no output is due in `streams`, which have one engine.
fn compute_in_batches<E: Deref<Target = Engine> + Clone>(
    streams: &mut [&mut Live<E>],
) -> Result<()> {
    let engine = streams[0].engine.clone();
    while streams.iter().any(|stream| !stream.due.is_empty()) {
        let mut batch = Vec::new();
        let mut outputs = 0;
        for stream in &mut *streams {
            let Some(turn) = stream.next_turn() else {
                continue;
            };
            outputs += turn.outputs;
            batch.push(Member { stream, turn });
            if outputs >= engine.live_batch_outputs() {
                run_batch(&engine, std::mem::take(&mut batch))?;
                outputs = 0;
            }
        }
        if !batch.is_empty() {
            run_batch(&engine, batch)?;
        }
    }
    Ok(())
}

/// Runs one turn of each member, and moves its stream past that. A failure changes no stream.
fn run_batch<E: Deref<Target = Engine> + Clone>(
    engine: &Engine,
    mut batch: Vec<Member<E>>,
) -> Result<()> {
    let program = &engine.program;
    let mut schedules = Vec::new();
    for Member { stream, turn } in &batch {
        schedules.push(engine.schedules.get(program, stream.request_for(turn))?);
    }
    let scheduled = schedules
        .iter()
        .zip(&batch)
        .map(|(schedule, member)| Scheduled {
            schedule,
            origin: member.turn.origin,
        });
    let plan = Plan::new(program, &scheduled.collect::<Vec<_>>())?;

    let dim = plan.output.cols;
    let mut output = BatchOutput::new(&engine.spare_outputs, plan.output.rows * dim)?;
    for Member { stream, turn } in &mut batch {
        memory::reserve(&mut stream.outputs, turn.outputs * dim)?;
    }

    // The first of these two reads the streams, and the second changes them once nothing can fail.
    let batch = RefCell::new(batch);
    let fill_supplied_rows = |memory: &mut [f32]| {
        let batch = batch.borrow();
        plan.supply(program, memory, |segment, row, values| {
            let Member { stream, turn } = &batch[segment];
            stream.fill_row(turn, row, values);
        });
    };
    let mut retain_rows = |memory: &[f32]| {
        for (segment, Member { stream, turn }) in batch.borrow_mut().iter_mut().enumerate() {
            stream.retain_rows(turn, &plan, segment, memory);
        }
    };
    let exchange = Exchange {
        supply: &fill_supplied_rows,
        keep: Some(&mut retain_rows),
        output: output.values_mut(),
    };
    engine.execute(&plan, exchange)?;

    let mut output = output.into_piece();
    for Member { stream, turn } in batch.into_inner() {
        stream.advance(&turn, output.take_front(turn.outputs * dim).values());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Chunk, Utterance};
    use crate::file::ModelFile;
    use crate::graph::{Builder, Graph};
    use crate::io::Key;
    use crate::matrix::Device;
    use crate::model::Network;
    use crate::model::nnet3::Nnet;
    use crate::ops::Precision;
    use crate::pipeline::{Model, ModelOptions};

    const FRAMES: usize = 400;

    #[test]
    fn a_model_that_looks_ahead_without_bound_is_refused() {
        let device = Device::cpu().unwrap();
        for (name, reason) in [
            ("nnet3/blstm.mdl", "runs backward"),
            ("nnet1/blstm.nnet", "runs backward"),
            ("nnet1/sentence-averaging.nnet", "whole utterance"),
        ] {
            let path = format!("testdata/{name}");
            let model = Model::open(&path, &device, &ModelOptions::default()).unwrap();
            let message = model.stream().err().unwrap().to_string();
            assert!(message.starts_with("component "), "{message}");
            assert!(message.contains(reason), "{message}");
        }
    }

    #[test]
    fn a_stream_waits_only_for_the_right_context() {
        for name in ["tdnnf.mdl", "tdnn-fast-lstmp.mdl"] {
            let nnet = read_nnet3(name);
            check_stream(&nnet, nnet.context().unwrap().right as usize);
        }
    }

    #[test]
    fn a_stream_waits_for_the_windows_that_a_context_leaves_out() {
        // Splices, then two statistics layers. Each waits for the rest of its period, of 9 and of
        // 18 frames, and then for the right context of its pooling.
        let delay = (2 + 2 + 6) + (8 + 99) + (17 + 108);
        check_stream(&read_nnet3("sad.raw"), delay);
    }

    fn read_nnet3(name: &str) -> Nnet {
        let file = ModelFile::read(format!("testdata/nnet3/{name}")).unwrap();
        file.into_network(Network::into_nnet3).unwrap()
    }

    /// An engine whose profile counts the rows that it computes.
    fn counting_engine(graph: Graph) -> Arc<Engine> {
        let mut engine = Engine::new(graph, &Device::cpu().unwrap(), Precision::F32).unwrap();
        engine.start_profile();
        Arc::new(engine)
    }

    /// Pushes frames one at a time. Checks that each output comes `delay` frames late, that the
    /// retained rows stay few, and that no more rows are computed than for the whole utterance.
    fn check_stream(nnet: &Nnet, delay: usize) {
        let mut builder = Builder::default();
        let output = nnet.lower(&mut builder).unwrap();
        let graph = builder.finish(output).unwrap();
        let context = nnet.context().unwrap();
        let chunk_of = |frames| Chunk::spanning(frames, 0..frames, context);
        let zeros = |rows, cols| Matrix::from_fn(rows, cols, |_, _| 0.0);
        let input_dim = nnet.input_dim("input").unwrap();
        let ivector_dim = nnet.input_dim("ivector").unwrap_or(0);

        let live_engine = counting_engine(graph.clone());
        let ivector = vec![0.0; ivector_dim];
        let mut live = Live::new(live_engine.clone(), &chunk_of(1).shape, ivector, 0).unwrap();
        assert_eq!(live.horizon.ahead, delay);
        let max_retained = live.horizon.behind + delay + 1;
        for frame in 0..FRAMES {
            let outputs = live.push(&zeros(1, input_dim)).unwrap();
            assert_eq!(outputs.rows(), usize::from(frame >= delay));
            assert!(
                live.retained
                    .iter()
                    .all(|rows| rows.times().len() <= max_retained)
            );
        }
        let varies = live.horizon.varies.clone();
        assert_eq!(live.finish().unwrap().rows(), delay);

        let whole_engine = counting_engine(graph);
        let utterance = Arc::new(Utterance {
            key: Key::new("utterance"),
            features: zeros(FRAMES, input_dim),
            ivectors: zeros(1, ivector_dim),
            chunks: vec![chunk_of(FRAMES)],
        });
        // One segment, since tiles would compute their context twice.
        let segment = whole_engine.segment(&utterance, chunk_of(FRAMES)).unwrap();
        whole_engine.run_batch(&[segment]).unwrap();

        let output_node = live_engine.program.graph.output;
        assert!(varies[output_node]);
        assert_eq!(live_engine.profile.rows(output_node), FRAMES as u64);
        for node in (0..varies.len()).filter(|&node| varies[node]) {
            let live_rows = live_engine.profile.rows(node);
            assert_eq!(live_rows, whole_engine.profile.rows(node), "node {node}");
        }
    }
}
