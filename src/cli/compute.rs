//! What all tools that run a model share: the choice of device, and the loop over a table.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::Outcome;
use crate::cpu::{Cpu, Isa};
use crate::engine::{Engine, Scores};
use crate::error::{Result, ensure, error};
use crate::io::{Entries, Key, TableWriter, skip};
use crate::log::{self, log, verbose, warning};
use crate::matrix::{Device, Matrix};
use crate::ops::{Precision, PrecisionName};
use crate::pipeline::{Cut, IvectorInput, Model, Recipe};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum UseGpu {
    No,
    Yes,
    Optional,
    Wait,
}

#[derive(clap::Args)]
pub struct EngineOptions {
    /// `optional` takes a GPU if one works; `yes` and `wait` fail if none does
    #[arg(long, default_value = "no", value_name = "WHETHER")]
    use_gpu: UseGpu,
    /// Threads on the CPU; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
    /// The numbers to multiply with; bf16 and int8 on the CPU, and f16 on a GPU, are faster and less exact
    #[arg(long, default_value = "f32", value_name = "TYPE")]
    precision: PrecisionName,
    /// Print each step's time and Gflop/s to standard error
    #[arg(long)]
    profile: bool,
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    engine: EngineOptions,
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

impl EngineOptions {
    fn device(&self, precision: Precision) -> Result<Device> {
        if matches!(precision, Precision::Bf16 | Precision::Int8) {
            let wants_gpu = matches!(self.use_gpu, UseGpu::Yes | UseGpu::Wait);
            ensure!(
                !wants_gpu,
                "--precision=bf16 and int8 run only on the CPU, but --use-gpu asks for a GPU"
            );
        } else if self.use_gpu != UseGpu::No {
            // The first that opens: an old or busy GPU may stand before a good one.
            let mut gpus = (0..Device::gpu_count().unwrap_or(0).max(1)).map(Device::gpu);
            match gpus.clone().find(Result::is_ok).or_else(|| gpus.next()) {
                Some(Err(error)) if self.use_gpu == UseGpu::Optional => {
                    log!("Using the CPU: {error}")
                }
                Some(gpu) => {
                    return gpu.map_err(|error| error!("--use-gpu asks for a GPU, but {error}"));
                }
                None => {}
            }
        }
        Device::cpu_with_threads(self.num_threads)
    }

    /// The threads for work on the CPU around the model.
    pub fn threads(&self) -> Result<usize> {
        threads(self.num_threads)
    }

    /// `model` names the file in messages.
    pub fn load(&self, model: &str, recipe: impl FnOnce() -> Result<Recipe>) -> Result<Loaded> {
        let precision = self.precision.into();
        let (start, device) = (Instant::now(), self.device(precision)?);
        let used = Engine::precision_on(&device, precision)?;
        if used != precision {
            warning!("--precision=bf16 needs a CPU with AVX-512 bf16; running in f32");
        }
        verbose!("Running on {device}");
        let Recipe { graph, cutter } = recipe()?;
        let mut engine =
            Engine::new(graph, &device, precision).map_err(|error| error.in_file(model))?;
        if self.profile {
            engine.start_profile();
        }
        Ok(Loaded {
            model: Model {
                engine: Arc::new(engine),
                cutter,
                precision: used,
            },
            start,
            profile: self.profile,
        })
    }
}

/// The value of `--num-threads`, where 0 is as many as this process may run.
pub fn threads(asked: usize) -> Result<usize> {
    Ok(Cpu::new(Isa::chosen()?, asked).threads)
}

impl Run {
    pub fn score<H: Habits>(
        &self,
        recipe: impl FnOnce() -> Result<Recipe>,
        mut habits: H,
    ) -> Result<Outcome> {
        let loaded = self.engine.load(&self.model, recipe)?;
        let admit = move |key: &Key, features| {
            Ok(habits
                .admit(key, &features)?
                .map(|ivectors| (features, ivectors)))
        };
        loaded.score(
            Entries::open(&self.features)?.then(admit),
            &self.output,
            H::write,
        )
    }
}

pub struct Loaded {
    pub model: Model,
    start: Instant,
    profile: bool,
}

impl Loaded {
    pub fn score(
        &self,
        inputs: Entries<(Matrix, IvectorInput)>,
        output: &str,
        write: fn(&Scores, &mut TableWriter) -> Result<()>,
    ) -> Result<Outcome> {
        let (cutter, skipped) = (self.model.cutter.clone(), Arc::new(AtomicUsize::new(0)));
        let cut = inputs.then(move |key, (features, ivectors)| {
            let frames = features.rows();
            match cutter.cut(key, features, ivectors)? {
                Cut::Ready(utterance) => Ok(Some(utterance)),
                Cut::TooShort => skip(key, format_args!("its {frames} frames give no output")),
            }
        });
        let skips = skipped.clone();
        let utterances = cut.filter_map(move |entry| {
            let utterance = entry.map(|(_, utterance)| utterance).transpose();
            skips.fetch_add(utterance.is_none().into(), Ordering::Relaxed);
            utterance
        });
        let (mut writer, mut done, mut frames) = (TableWriter::create(output)?, 0, 0);
        self.model.engine.stream(utterances, |scores| {
            (done, frames) = (done + 1, frames + scores.utterance.features.rows());
            write(&scores, &mut writer)?;
            // The other end may be waiting for this answer before it sends more.
            writer.flush()
        })?;
        writer.finish()?;
        self.print_profile();
        let (seconds, skipped) = (
            self.start.elapsed().as_secs_f64(),
            skipped.load(Ordering::Relaxed),
        );
        log!(
            "Done {done} utterances, failed for {skipped}; {frames} frames in {seconds:.2} s, {:.0} times real time",
            frames as f64 / 100.0 / seconds
        );
        Ok(Outcome::after(done))
    }

    pub fn print_profile(&self) {
        if self.profile {
            log::print(&self.model.engine.profile_report());
        }
    }
}
