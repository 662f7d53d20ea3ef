//! Launches the engine's kernels, those of `kernels/engine.cu`.

use bytemuck::{Pod, Zeroable};

use super::driver::WARP;
use super::products::LARGE_TILE;
use super::{Buffer, Panels, Stream, codes};
use crate::error::Result;
use crate::ops::{Binary, Layout, Moments, Precision, Reduction, RowOp, Stage, Tap};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct TapRecord {
    column: u32,
    width: u32,
    target: u32,
    scale: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct StageRecord {
    kind: i32,
    code: i32,
    index: u32,
    first: f32,
    second: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Step {
    out: u64,
    rows: u64,
    cols: u64,
    stride: u64,
    memory: u64,
    offsets: u64,
    bounds: u64,
    frames: u64,
    taps: u64,
    stages: u64,
    vectors: u64,
    table: u64,
    stage_count: u64,
    size: u64,
    code: u64,
    first: f64,
    second: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct LinearStep {
    step: Step,
    weights: u64,
    table: [u64; 3],
}

/// Which kernel runs, on how many threads.
enum Work {
    Elements(&'static str),
    /// With the number of warps for each row.
    Warps(&'static str, usize),
    Linear(Buffer<f32>, Box<Panels>, Precision),
}

/// One node of the graph, with its tables on the device.
pub struct StepKernel {
    work: Work,
    /// The arguments that never change.
    step: Step,
    _tables: (
        Buffer<TapRecord>,
        Buffer<StageRecord>,
        Buffer<f32>,
        Buffer<u32>,
    ),
}

/// Where one step reads and writes. The three positions are in `offsets`.
pub struct Launch<'a> {
    pub memory: &'a Buffer<f32>,
    pub offsets: &'a Buffer<u32>,
    pub out: (&'a Buffer<f32>, Layout),
    pub taps_at: usize,
    pub bounds_at: usize,
    pub frames_at: usize,
}

/// A node's taps, how many of them feed its operation (the rest are operands), and its stages.
type Wiring<'a> = (&'a [Tap], usize, &'a [Stage]);

impl StepKernel {
    pub fn copy(stream: &Stream, wiring: Wiring) -> Result<Self> {
        let (taps, inputs, _) = wiring;
        let mut first_taps = Vec::new();
        for (index, tap) in taps[..inputs].iter().enumerate() {
            first_taps.resize(tap.target + tap.width, index as u32);
        }
        Self::new(
            stream,
            wiring,
            Work::Elements("step_copy"),
            &first_taps,
            Step {
                size: inputs as u64,
                ..Step::default()
            },
        )
    }

    pub fn linear(
        stream: &Stream,
        wiring: Wiring,
        weights: Buffer<f32>,
        panels: Panels,
        precision: Precision,
    ) -> Result<Self> {
        Self::new(
            stream,
            wiring,
            Work::Linear(weights, Box::new(panels), precision),
            &[],
            Step::default(),
        )
    }

    pub fn sum_frames(stream: &Stream, wiring: Wiring, moments: Moments) -> Result<Self> {
        Self::new(
            stream,
            wiring,
            Work::Elements("step_sum_frames"),
            &[],
            Step {
                code: moments.count.into(),
                ..Step::default()
            },
        )
    }

    pub fn row(stream: &Stream, wiring: Wiring, op: &RowOp) -> Result<Self> {
        let mut step = Step::default();
        let (work, table) = match op {
            RowOp::Gather(columns) => (Work::Elements("step_gather"), columns.clone()),
            RowOp::Reduce(reduction, groups) => {
                (step.code, step.first) = match *reduction {
                    Reduction::Sum => (0, 0.0),
                    Reduction::Max => (1, 0.0),
                    Reduction::Norm(p) => (2, p.into()),
                    Reduction::LogSum => (3, 0.0),
                };
                (
                    Work::Elements("step_reduce"),
                    groups
                        .iter()
                        .flat_map(|group| [group.start, group.count, group.step])
                        .collect(),
                )
            }
            RowOp::Softmax { sizes, log } => {
                (step.size, step.code) = (sizes.len() as u64, (*log).into());
                let mut starts = vec![0];
                sizes
                    .iter()
                    .enumerate()
                    .for_each(|(index, size)| starts.push(starts[index] + size));
                (Work::Warps("step_softmax", sizes.len()), starts)
            }
            &RowOp::Normalize {
                block,
                rms,
                floor,
                append_log,
            } => {
                (step.size, step.code, step.first, step.second) =
                    (block as u64, append_log.into(), rms.into(), floor.into());
                (
                    Work::Warps("step_normalize", wiring.0[0].width / block),
                    Vec::new(),
                )
            }
            RowOp::SumToOne => (Work::Warps("step_sum_to_one", 1), Vec::new()),
        };
        Self::new(stream, wiring, work, &table, step)
    }

    fn new(
        stream: &Stream,
        (taps, inputs, stages): Wiring,
        work: Work,
        table: &[u32],
        step: Step,
    ) -> Result<Self> {
        let (mut vectors, mut next_operand) = (Vec::<f32>::new(), inputs as u32);
        let record = |stage: &Stage| match stage {
            Stage::Map(function) => {
                let (code, first, second) = codes::unary(*function);
                StageRecord {
                    kind: 0,
                    code,
                    index: 0,
                    first,
                    second,
                }
            }
            Stage::Scale(values) | Stage::Shift(values) => {
                let code = codes::binary(if matches!(stage, Stage::Scale(_)) {
                    Binary::Mul
                } else {
                    Binary::Add
                });
                vectors.extend(values);
                StageRecord {
                    kind: 1,
                    code,
                    index: (vectors.len() - values.len()) as u32,
                    first: 0.0,
                    second: 0.0,
                }
            }
            Stage::With(op) => {
                next_operand += 1;
                StageRecord {
                    kind: 2,
                    code: codes::binary(*op),
                    index: next_operand - 1,
                    first: 0.0,
                    second: 0.0,
                }
            }
        };
        let stages = stream.upload(&stages.iter().map(record).collect::<Vec<_>>())?;
        let record = |tap: &Tap| TapRecord {
            column: tap.column as u32,
            width: tap.width as u32,
            target: tap.target as u32,
            scale: tap.scale,
        };
        let taps = stream.upload(&taps.iter().map(record).collect::<Vec<_>>())?;
        let (vectors, table) = (stream.upload(&vectors)?, stream.upload(table)?);
        let step = Step {
            taps: taps.address(0),
            stages: stages.address(0),
            vectors: vectors.address(0),
            table: table.address(0),
            stage_count: stages.len() as u64,
            ..step
        };
        Ok(Self {
            work,
            step,
            _tables: (taps, stages, vectors, table),
        })
    }

    /// The plan that `launch` comes from must have been made for this node.
    pub fn launch(&self, stream: &Stream, launch: &Launch) -> Result<()> {
        let (out, layout) = launch.out;
        assert!(
            layout.end() <= out.len(),
            "a step's output lies outside its buffer"
        );
        let step = Step {
            out: out.address(layout.start),
            rows: layout.rows as u64,
            cols: layout.cols as u64,
            stride: layout.row_stride as u64,
            memory: launch.memory.address(0),
            offsets: launch.offsets.address(launch.taps_at),
            bounds: launch.offsets.address(launch.bounds_at),
            frames: launch.offsets.address(launch.frames_at),
            ..self.step
        };
        // SAFETY: the planner's offsets lie inside `memory`; the CPU runs the same plans with every one of them checked.
        unsafe {
            match &self.work {
                Work::Elements(name) => {
                    stream.launch((name, ""), stream.grid_for(layout.rows * layout.cols), step)
                }
                Work::Warps(name, warps) => stream.launch(
                    (name, ""),
                    stream.grid_for(layout.rows * warps * WARP),
                    step,
                ),
                Work::Linear(weights, panels, precision) => {
                    let suffix = if *precision == Precision::F16 {
                        "_f16"
                    } else {
                        "_f32"
                    };
                    let args = LinearStep {
                        step,
                        weights: weights.address(0),
                        table: panels.addresses(),
                    };
                    stream.launch(
                        ("step_linear", suffix),
                        panels.grid(layout.rows, LARGE_TILE),
                        args,
                    )
                }
            }
        }
    }
}
