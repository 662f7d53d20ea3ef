//! Where a search gets its scores: from a table, or from a model of some family.

use clap::Args;

use crate::cli::Job;
use crate::cli::compute::{self, EngineOptions, Session};
use crate::cli::flags::{Flags, Selection};
use crate::cli::nnet3_compute::{BatchFlags, IvectorFlags, IvectorTables, LoopedFlags};
use crate::error::{Result, error};
use crate::file::ModelFile;
use crate::io::Key;
use crate::matrix::Device;
use crate::model::hmm::{TransitionIds, TransitionModel};
use crate::model::{AnyModel, Expected, NetworkFile};
use crate::ops::Precision;
use crate::pipeline::{GmmScorer, LoopedModel, Model, ModelOptions, Utterance, names};
use crate::search::Search;

/// The options of one family of models, which know how to open one.
pub trait Family {
    fn open(&self, job: &Job, model: &str) -> Result<Opened>;
}

/// A model that is ready for a table of utterances.
pub struct Opened {
    pub acoustics: Acoustics,
    pub ivectors: IvectorTables,
}

/// All that the threads of a tool need of its model.
pub struct Acoustics {
    pub transitions: TransitionModel,
    pub ids: TransitionIds,
    /// How many utterances are searched at once.
    pub threads: usize,
    /// The input frames for each frame of the search.
    pub subsampling: usize,
    scorer: Scorer,
    /// `None` if no model runs.
    session: Option<Session>,
}

enum Scorer {
    /// The utterance's matrix holds its scores.
    Stored,
    Gmm(GmmScorer),
    Engine(Model),
    Looped(LoopedModel),
}

impl Acoustics {
    /// Gives `search` all the scores of an utterance.
    pub fn feed(&self, key: &Key, utterance: Utterance, search: &mut Search) -> Result<()> {
        match &self.scorer {
            Scorer::Engine(model) => model.feed(key, utterance, search),
            Scorer::Looped(model) => model.feed(key, utterance, search),
            Scorer::Stored | Scorer::Gmm(_) => self.feed_again(key, &utterance, search),
        }
    }

    /// The same, for a caller that keeps the utterance. Only a network's features are copied for that.
    pub fn feed_again(&self, key: &Key, utterance: &Utterance, search: &mut Search) -> Result<()> {
        match &self.scorer {
            Scorer::Stored => search.advance(&utterance.features),
            Scorer::Gmm(gmm) => gmm.feed(&utterance.features, search),
            Scorer::Engine(_) | Scorer::Looped(_) => self.feed(key, utterance.clone(), search),
        }
    }

    /// Prints the time of each step of a network, if `--profile` asks for it.
    pub fn print_profile(&self, job: &Job) {
        let model = match &self.scorer {
            Scorer::Engine(model) => model,
            Scorer::Looped(looped) => looped.model(),
            Scorer::Stored | Scorer::Gmm(_) => return,
        };
        if let Some(session) = &self.session {
            session.print_profile(job, model);
        }
    }
}

/// A model's file, and the device that will run it.
struct Loaded {
    file: ModelFile,
    device: Device,
    session: Session,
    threads: usize,
}

impl Loaded {
    fn new(
        job: &Job,
        engine: &EngineOptions,
        read_model: impl FnOnce() -> Result<ModelFile>,
    ) -> Result<Self> {
        let session = engine.start(job)?;
        let device = session.device_for_searches()?;
        Ok(Self {
            file: read_model()?,
            device,
            session,
            threads: engine.threads()?,
        })
    }

    fn expecting(job: &Job, engine: &EngineOptions, name: &str, kind: Expected) -> Result<Self> {
        Self::new(job, engine, || {
            ModelFile::read_expecting(&job.context, name, kind)
        })
    }

    /// Prepares the model with `make_scorer`.
    fn prepare(
        self,
        mut options: ModelOptions,
        ivectors: IvectorTables,
        make_scorer: impl FnOnce(ModelFile, &Device, &ModelOptions) -> Result<Scorer>,
    ) -> Result<Opened> {
        let transitions = transitions_of(&self.file)?.clone();
        let ids = transitions
            .transition_ids()
            .map_err(|error| self.file.blame(error))?;
        options.precision = self.session.precision;
        // A GMM's scores are likelihoods already.
        options.output.use_priors = !matches!(self.file.model, AnyModel::Gmm(_));
        let mut scorer = make_scorer(self.file, &self.device, &options)?;
        match &mut scorer {
            Scorer::Engine(model) => self.session.prepare(model)?,
            Scorer::Looped(looped) => self.session.prepare(looped.model_mut())?,
            Scorer::Stored | Scorer::Gmm(_) => {}
        }
        let acoustics = Acoustics {
            transitions,
            ids,
            threads: self.threads,
            subsampling: options.frame_subsampling_factor,
            scorer,
            session: Some(self.session),
        };
        Ok(Opened {
            acoustics,
            ivectors,
        })
    }
}

fn transitions_of(file: &ModelFile) -> Result<&TransitionModel> {
    match &file.model {
        AnyModel::Gmm(model) => Ok(&model.transitions),
        AnyModel::Neural(NetworkFile {
            acoustic: Some(acoustic),
            ..
        }) => Ok(&acoustic.transitions),
        AnyModel::Neural(_) => Err(file.blame(error!("a raw network has no transition model"))),
    }
}

fn on_engine(file: ModelFile, device: &Device, options: &ModelOptions) -> Result<Scorer> {
    Model::new(file, device, options).map(Scorer::Engine)
}

// Scores that another tool has computed.
#[derive(Args)]
pub struct StoredScores {
    /// Threads on the CPU; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
}

impl StoredScores {
    /// The other decoders take these, so one set of options can serve all.
    pub const IGNORED: &[&str] = &["use-gpu", "precision"];
}

impl Family for StoredScores {
    fn open(&self, job: &Job, model: &str) -> Result<Opened> {
        let transitions: TransitionModel = job.read(model)?;
        let ids = transitions.transition_ids();
        let acoustics = Acoustics {
            transitions,
            ids: ids.map_err(|error| error.in_file(model))?,
            threads: compute::threads(self.num_threads)?,
            subsampling: 1,
            scorer: Scorer::Stored,
            session: None,
        };
        Ok(Opened {
            acoustics,
            ivectors: IvectorTables::None,
        })
    }
}

#[derive(Args)]
pub struct Gmm {
    #[command(flatten)]
    engine: EngineOptions,
}

impl Family for Gmm {
    fn open(&self, job: &Job, model: &str) -> Result<Opened> {
        let read_model = || ModelFile::read_gmm(&job.context, model);
        let loaded = Loaded::new(job, &self.engine, read_model)?;
        // Only the engine has a GPU, other precisions and a profile. It scores every pdf.
        let needs_engine = loaded.device.is_gpu()
            || loaded.session.precision != Precision::F32
            || loaded.session.is_profiled;
        let make_scorer = |file: ModelFile, device: &Device, options: &ModelOptions| {
            if !needs_engine && let AnyModel::Gmm(gmm) = &file.model {
                return GmmScorer::new(&gmm.mixtures).map(Scorer::Gmm);
            }
            on_engine(file, device, options)
        };
        loaded.prepare(ModelOptions::default(), IvectorTables::None, make_scorer)
    }
}

#[derive(Args)]
pub struct Nnet2 {
    #[command(flatten)]
    engine: EngineOptions,
}

impl Family for Nnet2 {
    fn open(&self, job: &Job, model: &str) -> Result<Opened> {
        let loaded = Loaded::expecting(job, &self.engine, model, Expected::AcousticNnet2)?;
        loaded.prepare(ModelOptions::default(), IvectorTables::None, on_engine)
    }
}

struct ChunkFlags;

impl Selection for ChunkFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[names::NNET3_CHUNKS]);
}

// An nnet3 model, in the chunks of `nnet3-compute`.
#[derive(Args)]
pub struct Nnet3 {
    #[command(flatten)]
    chunks: Flags<ModelOptions, ChunkFlags>,
    #[command(flatten)]
    ivectors: IvectorFlags,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Nnet3 {
    fn open_with(&self, job: &Job, model: &str, mut options: ModelOptions) -> Result<Opened> {
        self.chunks.apply(&mut options, job)?;
        let loaded = Loaded::expecting(job, &self.engine, model, Expected::AcousticNnet3)?;
        loaded.prepare(options, self.ivectors.open(job)?, on_engine)
    }
}

impl Family for Nnet3 {
    fn open(&self, job: &Job, model: &str) -> Result<Opened> {
        self.open_with(job, model, ModelOptions::default())
    }
}

// An nnet3 model, in the chunks of `nnet3-compute-batch`.
#[derive(Args)]
pub struct Nnet3Batch {
    #[command(flatten)]
    batch_options: Flags<ModelOptions, BatchFlags>,
    #[command(flatten)]
    nnet3: Nnet3,
}

impl Family for Nnet3Batch {
    fn open(&self, job: &Job, model: &str) -> Result<Opened> {
        let mut options = self.batch_options.resolve(job)?;
        options.chunking.equal_chunks = true;
        self.nnet3.open_with(job, model, options)
    }
}

// An nnet3 model that keeps its state through each utterance.
#[derive(Args)]
pub struct Nnet3Looped {
    #[command(flatten)]
    options: Flags<ModelOptions, LoopedFlags>,
    /// The frames from one change of the online i-vector to the next
    #[arg(long, default_value_t = 24, value_name = "FRAMES")]
    frames_per_chunk: usize,
    #[command(flatten)]
    ivectors: IvectorFlags,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Family for Nnet3Looped {
    fn open(&self, job: &Job, model: &str) -> Result<Opened> {
        let mut options = self.options.resolve(job)?;
        options.chunking.frames_per_chunk = self.frames_per_chunk;
        let loaded = Loaded::expecting(job, &self.engine, model, Expected::AcousticNnet3)?;
        let make_scorer = |file: ModelFile, device: &Device, options: &ModelOptions| {
            let looped = LoopedModel::new(file, device, options);
            looped
                .map(Scorer::Looped)
                .map_err(|error| error.in_file(model))
        };
        loaded.prepare(options, self.ivectors.open(job)?, make_scorer)
    }
}
