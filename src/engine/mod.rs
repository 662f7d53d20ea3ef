//! Runs a graph: utterances are cut into chunks, chunks are scheduled and batched, and a batch's plan runs on a device.

mod arena;
mod chunks;
mod cpu_backend;
mod diagonal;
mod gpu_backend;
mod horizon;
mod live;
mod plan;
mod profile;
mod program;
mod schedule;
mod scores;
mod stream;

use std::sync::Arc;

pub use chunks::{Chunk, Chunking, Ivectors, Shape, Utterance, XvectorChunking};
pub use live::Live;
pub use scores::Scores;

use self::cpu_backend::CpuBackend;
use self::gpu_backend::GpuBackend;
use self::plan::Plan;
use self::profile::Profile;
use self::program::Program;
use self::schedule::{Retained, Schedule, Schedules};
use self::scores::{Output, Piece, Spares};
use crate::error::{Cause, Result, bail};
use crate::graph::{Graph, Op, Reach};
use crate::matrix::{Backend, Device};
use crate::ops::Precision;

/// A graph made ready for one device. It may be shared among threads.
pub struct Engine {
    program: Program,
    executor: Executor,
    schedules: Schedules,
    spares: Arc<Spares>,
    profile: Profile,
}

enum Executor {
    Cpu(CpuBackend),
    Gpu(GpuBackend),
}

/// A chunk, or a tile of one, with its schedule. A batch is a list of these.
#[derive(Clone)]
struct Segment {
    utterance: Arc<Utterance>,
    chunk: Chunk,
    schedule: Arc<Schedule>,
}

/// What the host gives to a plan's run, and takes from it.
struct Exchange<'a> {
    /// Fills the start of working memory.
    supply: &'a dyn Fn(&mut [f32]),
    /// Sees all of working memory at the end.
    keep: Option<Keeper<'a>>,
    output: &'a mut [f32],
}

type Keeper<'a> = &'a mut dyn FnMut(&[f32]);

impl Engine {
    pub fn new(graph: Graph, device: &Device, precision: Precision) -> Result<Self> {
        let precision = Self::precision_on(device, precision)?;
        let (program, weights) = Program::new(graph.optimize()?)?;
        let executor = match device.backend() {
            Backend::Cpu(cpu) => {
                Executor::Cpu(CpuBackend::new(device, cpu, precision, &program, weights)?)
            }
            Backend::Gpu(stream) => Executor::Gpu(GpuBackend::new(
                device, stream, precision, &program, weights,
            )?),
        };
        crate::cpu::memory::release_unused();
        let profile = Profile::new(&program);
        Ok(Self {
            program,
            executor,
            schedules: Schedules::default(),
            spares: Arc::default(),
            profile,
        })
    }

    /// What runs when `wanted` is asked for.
    pub fn precision_on(device: &Device, wanted: Precision) -> Result<Precision> {
        match device.backend() {
            Backend::Cpu(_) if wanted == Precision::F16 => {
                bail!("f16 runs only on a GPU's tensor cores, not on the CPU")
            }
            Backend::Cpu(cpu) => Ok(cpu.isa.precision(wanted)),
            Backend::Gpu(_) if matches!(wanted, Precision::F32 | Precision::F16) => Ok(wanted),
            Backend::Gpu(_) => bail!("bf16 and int8 run only on the CPU, not on a GPU"),
        }
    }

    pub fn reach(&self) -> Reach {
        self.program.reach
    }

    pub fn output_dim(&self) -> usize {
        self.program.graph.output_dim()
    }

    /// Starts timing each step. On a GPU that makes every step wait for the one before.
    pub fn start_profile(&mut self) {
        self.profile.is_on = true;
    }

    pub fn profile_report(&self) -> String {
        self.profile.report(&self.program)
    }

    fn segment(&self, utterance: &Arc<Utterance>, chunk: Chunk) -> Result<Segment> {
        let schedule = self
            .schedules
            .get(&self.program, (chunk.shape.clone(), Retained::new()))
            .map_err(|error| error.at_key(&utterance.key))?;
        Ok(Segment {
            utterance: utterance.clone(),
            chunk,
            schedule,
        })
    }

    fn execute(&self, plan: &Plan, exchange: Exchange) -> Result<()> {
        match &self.executor {
            Executor::Cpu(cpu) => cpu.run(&self.program, plan, exchange, &self.profile),
            Executor::Gpu(gpu) => gpu.run(&self.program, plan, exchange, &self.profile),
        }
    }

    /// Returns the rows of all segments, in order. A batch that a GPU has no room for is halved.
    fn run_batch(&self, segments: &[Segment]) -> Result<Vec<Piece>> {
        let schedules: Vec<_> = segments.iter().map(|segment| &*segment.schedule).collect();
        let supplies: Vec<_> = segments
            .iter()
            .map(|segment| segment.utterance.supply(&segment.chunk))
            .collect();
        let plan = Plan::new(&self.program, &schedules)?;
        let supply = |memory: &mut [f32]| {
            plan.supply(&self.program, memory, |segment, node, t, row| {
                if let Op::Source(source) = &self.program.graph.nodes[node].op {
                    source.fill(&supplies[segment], t, row);
                }
            });
        };
        let mut output = Output::new(&self.spares, plan.output.rows * plan.output.cols)?;
        let outcome = self.execute(
            &plan,
            Exchange {
                supply: &supply,
                keep: None,
                output: output.values_mut(),
            },
        );
        let error = match outcome {
            Ok(()) => return Ok(vec![output.into_piece()]),
            Err(error) if error.cause() == Cause::DeviceMemory => error,
            Err(error) => return Err(error),
        };
        drop(output);
        let smaller = match segments {
            [only] => {
                let tiles = only
                    .chunk
                    .tiles(self.reach(), only.chunk.shape.outputs.div_ceil(2));
                tiles
                    .into_iter()
                    .map(|tile| self.segment(&only.utterance, tile))
                    .collect::<Result<_>>()?
            }
            _ => segments.to_vec(),
        };
        if smaller.len() < 2 {
            let hint = format!(
                "a chunk that cannot be cut needs {} KiB",
                plan.memory.div_ceil(256)
            );
            return Err(error.with_hint(hint).at_key(&segments[0].utterance.key));
        }
        let (first, second) = smaller.split_at(smaller.len() / 2);
        Ok([self.run_batch(first)?, self.run_batch(second)?].concat())
    }
}
