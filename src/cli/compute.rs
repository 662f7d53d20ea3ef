//! What all tools that run a model share: the choice of device, and the loop over a table.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::flags::{Flags, Selection};
use super::job::{Entries, Tally, skip};
use super::{Job, Outcome};
use crate::cpu::{Cpu, Isa};
use crate::engine::{Engine, Scores, all_finite};
use crate::error::{Result, ensure, error};
use crate::file::ModelFile;
use crate::io::options::Value;
use crate::io::{Key, TableWriter};
use crate::log::{log, verbose, warning};
use crate::matrix::{Device, FRAMES_PER_SECOND, Matrix};
use crate::ops::Precision;
use crate::pipeline::{Cut, Ivectors, Model, ModelOptions, Utterance};
use crate::recognizer::precision_for_words;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum UseGpu {
    No,
    Yes,
    Optional,
    Wait,
}

struct PrecisionFlag;

impl Selection for PrecisionFlag {
    const NAMES: Option<&[&[&str]]> = Some(&[&["precision"]]);
}

// Where and how a model runs.
#[derive(clap::Args)]
pub struct EngineOptions {
    /// `optional` and `wait` take a GPU if one works; `yes` fails if none does
    #[arg(long, default_value = "no", value_name = "WHETHER")]
    use_gpu: UseGpu,
    /// Threads on the CPU; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
    #[command(flatten)]
    precision: Flags<ModelOptions, PrecisionFlag>,
    /// Print each step's time and Gflop/s to standard error
    #[arg(long)]
    profile: bool,
}

// The arguments of a tool that runs a model on a table of features.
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

/// What a tool does to each utterance, before and after the model runs.
pub trait Hooks: Send + 'static {
    /// The utterance's i-vectors, or `None` to skip it.
    fn admit(&mut self, _key: &Key, _features: &Matrix) -> Result<Option<Ivectors>> {
        Ok(Some(Ivectors::None))
    }

    fn write(scores: &Scores, writer: &mut TableWriter) -> Result<()> {
        writer.write(&scores.utterance.key, scores)
    }
}

/// Takes every utterance, and writes its scores as they are.
pub struct NoHooks;

impl Hooks for NoHooks {}

/// A device that has been chosen, and the start of the work on it.
pub struct Session {
    pub device: Device,
    pub precision: Precision,
    start: Instant,
    pub is_profiled: bool,
}

impl EngineOptions {
    /// Chooses the device. This comes before the model is read, so that a wrong choice fails at once.
    pub fn start(&self, job: &Job) -> Result<Session> {
        let start = Instant::now();
        let precision = self.precision.resolve(job)?.precision;
        let device = self.device(precision)?;
        if Engine::precision_on(&device, precision)? != precision {
            let name = precision.show();
            let instructions = match precision {
                Precision::Bf16 => "AVX-512 bf16",
                _ => "AVX2 or NEON",
            };
            warning!("--precision={name} needs a CPU with {instructions}; running in f32");
        }
        verbose!("Running on {device}");
        Ok(Session {
            device,
            precision,
            start,
            is_profiled: self.profile,
        })
    }

    /// As [`start`](Self::start), for a tool that gives words and not scores. Its default precision is
    /// [`precision_for_words`].
    pub fn start_for_words(&self, job: &Job) -> Result<Session> {
        let mut session = self.start(job)?;
        if self.precision.given_value("precision").is_none() {
            session.precision = precision_for_words(&session.device);
        }
        Ok(session)
    }

    /// The threads for work on the CPU around the model.
    pub fn threads(&self) -> Result<usize> {
        threads(self.num_threads)
    }

    fn device(&self, precision: Precision) -> Result<Device> {
        // Kaldi's scripts pass `wait` by default, also on machines that have no GPU.
        let needs_gpu = self.use_gpu == UseGpu::Yes;
        if precision.needs_cpu() {
            ensure!(
                !needs_gpu,
                "--precision=int16, bf16 and int8 run only on the CPU, but --use-gpu asks for a GPU"
            );
        } else if self.use_gpu != UseGpu::No {
            match first_working_gpu() {
                Ok(gpu) => return Ok(gpu),
                Err(error) if needs_gpu => {
                    return Err(error!("--use-gpu asks for a GPU, but {error}"));
                }
                Err(error) => log!("Using the CPU: {error}"),
            }
        }
        Device::cpu_with_threads(self.num_threads)
    }
}

/// Makes the help of `--precision` show what [`precision_for_words`] gives on the CPU. It changes only the help.
pub fn with_default_for_words(precision: clap::Arg) -> clap::Arg {
    precision.default_value("int16")
}

/// Opens the first GPU that works, since GPU 0 may be too old or busy. If none opens, this returns
/// the error of GPU 0.
pub fn first_working_gpu() -> Result<Device> {
    Device::gpu(0).or_else(|error| {
        let mut others = 1..Device::gpu_count().unwrap_or(0);
        others
            .find_map(|ordinal| Device::gpu(ordinal).ok())
            .ok_or(error)
    })
}

/// The value of `--num-threads`, where 0 is as many as this process may run.
pub fn threads(asked: usize) -> Result<usize> {
    Ok(Cpu::new(Isa::chosen()?, asked).threads)
}

/// Most of Kaldi's tools pass NaN on in silence, and it then spoils all that is computed from it.
pub fn warn_unless_finite(key: &Key, features: &Matrix) {
    if !all_finite(features.as_slice()) {
        warning!("The features of {key} hold NaN or infinity");
    }
}

impl Run {
    /// Scores the table of features with the model that `read_model` gives.
    pub fn score<H: Hooks>(
        &self,
        job: &Job,
        mut options: ModelOptions,
        read_model: impl FnOnce(&str) -> Result<ModelFile>,
        mut hooks: H,
    ) -> Result<Outcome> {
        let session = self.engine.start(job)?;
        options.precision = session.precision;
        let mut model = Model::new(read_model(&self.model)?, &session.device, &options)?;
        session.prepare(&mut model)?;
        let utterances = Entries::open(job, &self.features)?.then(move |key, features| {
            let ivectors = hooks.admit(key, &features)?;
            Ok(ivectors.map(|ivectors| Utterance::new(features, ivectors)))
        });
        session.score(job, &model, utterances, &self.output, H::write)
    }
}

impl Session {
    /// The device for a tool that runs searches side by side. They fill the cores, so on the CPU
    /// each computes its own scores, on its own thread.
    pub fn device_for_searches(&self) -> Result<Device> {
        if self.device.is_gpu() {
            Ok(self.device.clone())
        } else {
            Device::cpu_with_threads(1)
        }
    }

    /// Turns on the model's profiling if `--profile` asks for it. Call this before the model is
    /// cloned.
    pub fn prepare(&self, model: &mut Model) -> Result<()> {
        if self.is_profiled {
            model.start_profile()?;
        }
        Ok(())
    }

    /// Runs the model on each utterance, and has `write` put the scores in the table `output`.
    pub fn score(
        &self,
        job: &Job,
        model: &Model,
        utterances: Entries<Utterance>,
        output: &str,
        write: fn(&Scores, &mut TableWriter) -> Result<()>,
    ) -> Result<Outcome> {
        let cutter = model.cutter.clone();
        let cut = utterances.then(move |key, utterance| {
            warn_unless_finite(key, &utterance.features);
            let frames = utterance.features.rows();
            match cutter.cut(key, utterance)? {
                Cut::Ready(utterance) => Ok(Some(utterance)),
                Cut::TooShort => skip(key, format_args!("its {frames} frames give no output")),
            }
        });
        // The engine reads its input on a thread of its own.
        let skipped = Arc::new(AtomicUsize::new(0));
        let skip_counter = skipped.clone();
        let ready = cut.filter_map(move |entry| match entry {
            Ok(entry) => {
                if entry.object.is_none() {
                    skip_counter.fetch_add(1, Ordering::Relaxed);
                }
                entry.object.map(Ok)
            }
            Err(error) => Some(Err(error)),
        });

        let mut writer = job.create_table(output)?;
        let mut done = 0;
        let mut frames = 0;
        model.engine.stream(ready, |scores| {
            done += 1;
            frames += scores.utterance.features.rows();
            write(&scores, &mut writer)?;
            // The other end may be waiting for this answer before it sends more.
            writer.flush()
        })?;
        writer.finish()?;

        let tally = Tally {
            done,
            skipped: skipped.load(Ordering::Relaxed),
        };
        Ok(self.finish(job, model, tally, frames))
    }

    /// Like [`score`](Self::score), for a model that carries its state through an utterance. Such an utterance has no
    /// chunks to batch, so each of `threads` takes a whole one.
    pub fn score_uncut(
        &self,
        job: &Job,
        model: &Model,
        utterances: Entries<Utterance>,
        threads: usize,
        output: &str,
    ) -> Result<Outcome> {
        let total_frames = Arc::new(AtomicUsize::new(0));
        let frame_counter = total_frames.clone();
        let shared_model = model.clone();
        let compute = move |key: &Key, utterance: Utterance| {
            let frames = utterance.features.rows();
            let scores = shared_model.compute_one(utterance)?;
            if scores.rows() == 0 {
                return skip(key, format_args!("its {frames} frames give no output"));
            }
            frame_counter.fetch_add(frames, Ordering::Relaxed);
            Ok(Some(scores))
        };
        let tally = utterances
            .in_parallel(threads, compute)?
            .write(job, output)?;
        Ok(self.finish(job, model, tally, total_frames.load(Ordering::Relaxed)))
    }

    /// Reports on the work, in which the model took `frames` frames.
    fn finish(&self, job: &Job, model: &Model, tally: Tally, frames: usize) -> Outcome {
        self.print_profile(job, model);
        let Tally { done, skipped } = tally;
        let seconds = self.start.elapsed().as_secs_f64();
        log!(
            "Done {done} utterances, failed for {skipped}; {frames} frames in {seconds:.2} s, {:.0} times real time",
            frames as f64 / FRAMES_PER_SECOND as f64 / seconds
        );
        job.outcome(done)
    }

    pub fn print_profile(&self, job: &Job, model: &Model) {
        if self.is_profiled {
            job.report(&model.engine.profile_report());
        }
    }
}
