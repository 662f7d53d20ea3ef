//! What all tools that run a model share: the choice of device, and the loop over a table.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::Outcome;
use crate::engine::{Engine, Scores};
use crate::error::{Result, ensure, error};
use crate::io::{Key, TableReader, TableWriter};
use crate::log::{self, log, verbose, warning};
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;
use crate::pipeline::{Cut, IvectorInput, Recipe};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum UseGpu {
    No,
    Yes,
    Optional,
    Wait,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PrecisionName {
    F32,
    Bf16,
    Int8,
}

#[derive(clap::Args)]
pub struct Run {
    /// `optional` takes a GPU if one works; `yes` and `wait` fail if none does
    #[arg(long, default_value = "no", value_name = "WHETHER")]
    use_gpu: UseGpu,
    /// Threads on the CPU; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
    /// The numbers to multiply with; bf16 and int8 are faster, less exact, and run on the CPU alone
    #[arg(long, default_value = "f32", value_name = "TYPE")]
    precision: PrecisionName,
    /// Print each step's time and Gflop/s to standard error
    #[arg(long)]
    profile: bool,
    pub model: String,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

/// What a tool does around the computation.
pub trait Habits: Send + 'static {
    /// The utterance's i-vectors, or `None` to skip it.
    fn admit(&mut self, _key: &Key, _features: &Matrix) -> Result<Option<IvectorInput>> {
        Ok(Some(IvectorInput::None))
    }

    fn write(scores: &Scores, writer: &mut TableWriter) -> Result<()> {
        writer.write(&scores.utterance.key, scores)
    }
}

pub struct Plain;

impl Habits for Plain {}

impl Run {
    fn device(&self, precision: Precision) -> Result<Device> {
        if precision != Precision::F32 {
            let wants_gpu = matches!(self.use_gpu, UseGpu::Yes | UseGpu::Wait);
            ensure!(!wants_gpu, "--precision=bf16 and int8 run only on the CPU, but --use-gpu asks for a GPU");
        } else if self.use_gpu != UseGpu::No {
            // The first that opens: an old or busy GPU may stand before a good one.
            let mut gpus = (0..Device::gpu_count().unwrap_or(0).max(1)).map(Device::gpu);
            match gpus.clone().find(Result::is_ok).or_else(|| gpus.next()) {
                Some(Err(error)) if self.use_gpu == UseGpu::Optional => log!("Using the CPU: {error}"),
                Some(gpu) => return gpu.map_err(|error| error!("--use-gpu asks for a GPU, but {error}")),
                None => {}
            }
        }
        Device::cpu_with_threads(self.num_threads)
    }

    pub fn score<H: Habits>(&self, recipe: impl FnOnce() -> Result<Recipe>, mut habits: H) -> Result<Outcome> {
        let precision = match self.precision {
            PrecisionName::F32 => Precision::F32,
            PrecisionName::Bf16 => Precision::Bf16,
            PrecisionName::Int8 => Precision::Int8,
        };
        let (start, device) = (Instant::now(), self.device(precision)?);
        if Engine::precision_on(&device, precision)? != precision {
            warning!("--precision=bf16 needs a CPU with AVX-512 bf16; running in f32");
        }
        verbose!("Running on {device}");
        let Recipe { graph, cutter } = recipe()?;
        let mut engine = Engine::new(graph, &device, precision).map_err(|error| error.in_file(&self.model))?;
        if self.profile {
            engine.start_profile();
        }
        let (features, skipped) = (TableReader::<Matrix>::open(&self.features)?, Arc::new(AtomicUsize::new(0)));
        let (source, skips) = (self.features.clone(), skipped.clone());
        let mut prepare = move |(key, features): (Key, Matrix)| {
            let frames = features.rows();
            match habits.admit(&key, &features)?.map(|ivectors| cutter.cut(&key, features, ivectors)).transpose()? {
                Some(Cut::Ready(utterance)) => return Ok(Some(utterance)),
                Some(Cut::TooShort) => warning!("Skipping {key}: its {frames} frames give no output"),
                None => {}
            }
            skips.fetch_add(1, Ordering::Relaxed);
            Ok(None)
        };
        let utterances = features
            .filter_map(move |entry| entry.and_then(&mut prepare).map_err(|error| error.in_file(&source)).transpose());
        let (mut writer, mut done, mut frames) = (TableWriter::create(&self.output)?, 0, 0);
        engine.stream(utterances, |scores| {
            (done, frames) = (done + 1, frames + scores.utterance.features.rows());
            H::write(&scores, &mut writer)?;
            // The other end may be waiting for this answer before it sends more.
            writer.flush()
        })?;
        writer.finish()?;
        if self.profile {
            log::print(&engine.profile_report());
        }
        let (seconds, skipped) = (start.elapsed().as_secs_f64(), skipped.load(Ordering::Relaxed));
        log!(
            "Done {done} utterances, failed for {skipped}; {frames} frames in {seconds:.2} s, {:.0} times real time",
            frames as f64 / 100.0 / seconds
        );
        Ok(Outcome::after(done))
    }
}
