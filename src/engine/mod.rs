//! Runs a graph on a device.
//!
//! An utterance passes through these forms, each of which has a module:
//!
//! ```text
//! chunk      frames that are computed with no knowledge of any others, cut as Kaldi cuts them
//! tile       part of a long chunk, cut only where that changes no value
//! schedule   for one shape of tile, the rows of each node that are needed, and what each reads
//! batch      tiles that run together, perhaps of several utterances
//! plan       a batch's schedules side by side: steps, and offsets into working memory
//! scores     the rows that a back end computed from the plans, sorted back into utterances
//! ```
//!
//! [`Live`] runs an utterance whose frames are still arriving, with the same schedules and plans.

mod arena;
mod batcher;
mod chunking;
mod chunks;
mod cpu_backend;
mod diagonal;
#[cfg(feature = "cuda")]
mod gpu_backend;
mod horizon;
mod live;
mod long;
mod mixtures;
mod plan;
mod profile;
mod program;
mod retained;
mod runner;
mod schedule;
mod scores;
mod stock;

use std::sync::Arc;

pub use chunking::{Chunking, Ivectors, XvectorChunking};
pub use chunks::{Chunk, Shape, Utterance};
pub use live::Live;
pub use scores::{Scores, all_finite, ensure_finite_scores};
pub use stock::Stock;

use self::cpu_backend::CpuBackend;
#[cfg(feature = "cuda")]
use self::gpu_backend::GpuBackend;
use self::plan::{Plan, Scheduled};
use self::profile::Profile;
use self::program::Program;
use self::schedule::{Request, Schedule, ScheduleCache};
use self::scores::{BatchOutput, Piece, SpareBuffers};
use crate::error::{ErrorKind, Result, bail};
use crate::graph::{Graph, Op, Reach, Supply};
use crate::matrix::{Backend, Device};
use crate::ops::Precision;
use crate::tuning;

const FLOATS_PER_KIB: usize = 1024 / size_of::<f32>();

/// A graph made ready for one device. It may be shared among threads.
pub struct Engine {
    program: Program,
    executor: Executor,
    precision: Precision,
    schedules: ScheduleCache,
    spare_outputs: Arc<SpareBuffers>,
    profile: Profile,
}

/// The back end that holds the weights and runs the plans.
enum Executor {
    Cpu(CpuBackend),
    #[cfg(feature = "cuda")]
    Gpu(GpuBackend),
}

/// A chunk, or a tile of one, with its schedule. A batch is a list of these.
#[derive(Clone)]
struct Segment {
    utterance: Arc<Utterance>,
    chunk: Chunk,
    /// `None` for a long chunk that runs live, as a batch of its own.
    schedule: Option<Arc<Schedule>>,
}

impl Segment {
    fn scheduled(&self) -> Option<Scheduled<'_>> {
        Some(Scheduled {
            schedule: self.schedule.as_ref()?,
            origin: self.chunk.origin,
        })
    }
}

/// What the host gives to the run of a plan, and what it takes from it.
struct Exchange<'a> {
    /// Called before the first step, to fill the start of working memory.
    supply: &'a dyn Fn(&mut [f32]),
    /// Called after the last step with all of working memory, so that a live run can keep rows.
    keep: Option<Keeper<'a>>,
    /// Receives the rows of the graph's output.
    output: &'a mut [f32],
}

type Keeper<'a> = &'a mut dyn FnMut(&[f32]);

impl Engine {
    /// Optimises the graph, and moves its weights to `device` in the layout that the kernels want.
    pub fn new(graph: Graph, device: &Device, precision: Precision) -> Result<Self> {
        let precision = Self::precision_on(device, precision)?;
        let (program, weights) = Program::new(graph.optimize()?, device)?;
        let executor = match device.backend() {
            Backend::Cpu(cpu) => {
                Executor::Cpu(CpuBackend::new(device, cpu, precision, &program, weights)?)
            }
            #[cfg(feature = "cuda")]
            Backend::Gpu(stream) => {
                Executor::Gpu(GpuBackend::new(stream, precision, &program, weights)?)
            }
        };
        let cached_entries = match executor {
            Executor::Cpu(_) => tuning::SCHEDULE_CACHE_ENTRIES,
            #[cfg(feature = "cuda")]
            Executor::Gpu(_) => tuning::GPU_SCHEDULE_CACHE_ENTRIES,
        };
        // The weights as they were read have been freed, but the allocator may still hold them.
        crate::cpu::memory::release_unused();
        Ok(Self {
            profile: Profile::new(&program),
            program,
            executor,
            precision,
            schedules: ScheduleCache::new(cached_entries),
            spare_outputs: Arc::new(SpareBuffers::new(device)),
        })
    }

    /// The precision that `device` runs when `wanted` is asked for. A CPU that lacks the
    /// instructions for it uses f32. Fails if the precision belongs to the other kind of device.
    pub fn precision_on(device: &Device, wanted: Precision) -> Result<Precision> {
        match device.backend() {
            Backend::Cpu(_) if wanted == Precision::F16 => {
                bail!("f16 runs only on a GPU's tensor cores, not on the CPU")
            }
            Backend::Cpu(cpu) => Ok(cpu.isa.precision(wanted)),
            #[cfg(feature = "cuda")]
            Backend::Gpu(_) if wanted.needs_cpu() => {
                bail!("int16, bf16 and int8 run only on the CPU, not on a GPU")
            }
            #[cfg(feature = "cuda")]
            Backend::Gpu(_) => Ok(wanted),
        }
    }

    /// The precision that it runs in.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// How the optimised graph depends on time.
    pub fn reach(&self) -> Reach {
        self.program.reach
    }

    pub fn output_dim(&self) -> usize {
        self.program.graph.output_dim()
    }

    /// The outputs at which a batch of live streams is full.
    fn live_batch_outputs(&self) -> usize {
        match self.executor {
            Executor::Cpu(_) => tuning::LIVE_TURN_OUTPUTS,
            #[cfg(feature = "cuda")]
            Executor::Gpu(_) => tuning::GPU_BATCH_ROWS,
        }
    }

    /// Fails on NaN or infinity, if the graph forbids them.
    fn check_output(&self, values: &[f32]) -> Result<()> {
        if self.program.graph.requires_finite_output {
            ensure_finite_scores(values)?;
        }
        Ok(())
    }

    /// Starts timing each step. On a GPU that makes every step wait for the one before.
    pub fn start_profile(&mut self) {
        self.profile.is_on = true;
    }

    /// A table of the time that each node has taken since [`start_profile`](Self::start_profile).
    pub fn profile_report(&self) -> String {
        self.profile.report(&self.program)
    }

    /// Pairs a chunk with its schedule. Fails if the chunk's outputs are not computable.
    fn segment(&self, utterance: &Arc<Utterance>, chunk: Chunk) -> Result<Segment> {
        let mut schedule = None;
        if !self.should_run_live(&chunk) {
            let made = self.schedule_of(&chunk);
            schedule = Some(made.map_err(|error| error.at_key(&utterance.key))?);
        }
        Ok(Segment {
            utterance: utterance.clone(),
            chunk,
            schedule,
        })
    }

    fn schedule_of(&self, chunk: &Chunk) -> Result<Arc<Schedule>> {
        let request = Request {
            shape: chunk.shape.clone(),
            retained: None,
        };
        self.schedules.get(&self.program, request)
    }

    fn execute(&self, plan: &Plan, exchange: Exchange) -> Result<()> {
        match &self.executor {
            Executor::Cpu(cpu) => cpu.run(&self.program, plan, exchange, &self.profile),
            #[cfg(feature = "cuda")]
            Executor::Gpu(gpu) => gpu.run(&self.program, plan, exchange, &self.profile),
        }
    }

    /// Returns the output rows of all the segments, in order.
    ///
    /// A batch that does not fit in a GPU's memory is run as two halves, again and again, down to
    /// a chunk that cannot be cut.
    fn run_batch(&self, segments: &[Segment]) -> Result<Vec<Piece>> {
        let scheduled: Option<Vec<Scheduled>> = segments.iter().map(Segment::scheduled).collect();
        let Some(scheduled) = scheduled else {
            let Segment {
                utterance, chunk, ..
            } = &segments[0];
            let piece = self.run_live(utterance, chunk);
            return Ok(vec![piece.map_err(|error| error.at_key(&utterance.key))?]);
        };
        let plan = Plan::new(&self.program, &scheduled)?;
        let out_of_memory = match self.run_plan(&plan, segments) {
            Ok(piece) => return Ok(vec![piece]),
            Err(error) if error.kind() == ErrorKind::DeviceMemory => error,
            Err(error) => return Err(error),
        };

        let parts = match segments {
            [only] => self.halve(only)?,
            _ => segments.to_vec(),
        };
        if parts.len() < 2 {
            let kib = plan.memory.div_ceil(FLOATS_PER_KIB);
            return Err(out_of_memory
                .with_hint(format!("a chunk that cannot be cut needs {kib} KiB"))
                .at_key(&segments[0].utterance.key));
        }
        let (first_half, second_half) = parts.split_at(parts.len() / 2);
        let mut pieces = self.run_batch(first_half)?;
        pieces.extend(self.run_batch(second_half)?);
        Ok(pieces)
    }

    /// Runs the plan that was made for `segments`, with sources filled from their utterances.
    fn run_plan(&self, plan: &Plan, segments: &[Segment]) -> Result<Piece> {
        let supplies: Vec<Supply> = segments
            .iter()
            .map(|segment| segment.utterance.supply(&segment.chunk))
            .collect();
        let fill_sources = |memory: &mut [f32]| {
            plan.supply(&self.program, memory, |segment, row, values| {
                if let Op::Source(source) = &self.program.graph.nodes[row.node].op {
                    source.fill(&supplies[segment], row.time, values);
                }
            });
        };
        let output_len = plan.output.rows * plan.output.cols;
        let mut output = BatchOutput::new(&self.spare_outputs, output_len)?;
        let exchange = Exchange {
            supply: &fill_sources,
            keep: None,
            output: output.values_mut(),
        };
        self.execute(plan, exchange)?;
        Ok(output.into_piece())
    }

    /// Cuts a segment into two tiles, or returns it whole if it cannot be cut.
    fn halve(&self, segment: &Segment) -> Result<Vec<Segment>> {
        let half = segment.chunk.shape.outputs.div_ceil(2);
        let tiles = segment.chunk.tiles(self.reach(), half);
        tiles
            .into_iter()
            .map(|tile| self.segment(&segment.utterance, tile))
            .collect()
    }
}
