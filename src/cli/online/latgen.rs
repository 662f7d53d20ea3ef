//! `online2-wav-nnet3-latgen-faster`: decodes recordings as if they were being spoken.
//!
//! Each utterance of a speaker starts from the i-vector statistics of the one before, so only
//! different speakers run side by side.

use std::sync::Arc;

use clap::Parser;

use super::timing::{Timer, Times, TimingStats};
use crate::cli::compute::{EngineOptions, Session};
use crate::cli::decoders::lattices::{LatticeFlags, LatticeMaker, MadeLattice, SEARCH_TUNING};
use crate::cli::decoders::output::{Likelihood, WordFlags};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, WithTurn, skip};
use crate::cli::nnet3_compute::{LoopedFlags, TUNING};
use crate::cli::{Outcome, Tool};
use crate::engine::Stock;
use crate::error::{Result, ensure_option, error};
use crate::file::ModelFile;
use crate::fst::Fst;
use crate::io::number::show;
use crate::io::{Key, Wave};
use crate::lattice::Path;
use crate::log::{log, warning};
use crate::model::Expected;
use crate::model::hmm::TransitionIds;
use crate::pipeline::{FolderContents, FrontEnd, ModelOptions, OnlineModel, Speaker, Transforms};
use crate::recognizer::{EndpointOptions, Endpointer, SilenceWeigher, SilenceWeighting};
use crate::search::{Ending, Search, SearchOptions};

/// Make lattices from audio, as a live decoder with an nnet3 model would
#[derive(Parser)]
pub struct Latgen {
    /// The audio that arrives at a time; 0 or less for all of an utterance
    #[arg(
        long,
        default_value_t = 0.18,
        value_name = "SECONDS",
        allow_negative_numbers = true
    )]
    chunk_length: f32,
    /// If false, one i-vector from the whole utterance serves all of it
    #[arg(long, default_value_t = true)]
    online: bool,
    /// Stop at each utterance's first endpoint
    #[arg(long)]
    do_endpointing: bool,
    /// The frames that the network computes at a time
    #[arg(long, default_value_t = 24, value_name = "FRAMES")]
    frames_per_chunk: usize,
    #[command(flatten)]
    network: Flags<ModelOptions, LoopedFlags>,
    #[command(flatten)]
    front_end: Flags<FrontEnd>,
    #[command(flatten)]
    weighting: Flags<SilenceWeighting>,
    #[command(flatten)]
    search: Flags<SearchOptions>,
    #[command(flatten)]
    lattice: LatticeFlags,
    #[command(flatten)]
    endpoints: Flags<EndpointOptions>,
    #[command(flatten)]
    word_table: WordFlags,
    #[command(flatten)]
    engine: EngineOptions,
    model: String,
    graph: String,
    /// A table of each speaker's utterances, so that earlier ones help later ones
    spk2utt: String,
    /// A table of audio files, of which the first channel counts
    audio: String,
    /// The table of lattices to write
    lattices: String,
}

impl Tool for Latgen {
    const IGNORED: &[&[&str]] = &[SEARCH_TUNING, TUNING, &["num-threads-startup"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let session = self.engine.start(job)?;
        let decoder = Arc::new(self.open(job, &session)?);
        let word_printer = self.word_table.open(job)?;
        let shared = decoder.clone();
        let decode = move |key: &Key, utterance: WithTurn<Wave, Speaker>| {
            let WithTurn { object: wave, turn } = utterance;
            turn.take(|speaker| shared.decode(key, &wave, speaker.get_or_insert_default()))
        };
        let utterances = Entries::by_speaker(job, &self.audio, Some(&self.spk2utt))?;
        let mut lattices = job.create_table(&self.lattices)?;

        let mut timing = TimingStats::default();
        let mut likelihood = Likelihood::default();
        let results = utterances.in_parallel(self.engine.threads()?, decode)?;
        let tally = results.for_each(|key, decoded: Decoded| {
            match &decoded.best_path {
                Some(path) => {
                    word_printer.print(job, key, &path.words)?;
                    likelihood.add(decoder.likelihood_of(path));
                }
                None => warning!("Empty lattice for utterance {key}"),
            }
            timing.add(key, decoded.times);
            decoded.lattice.write(key, &mut lattices)?;
            log!("Decoded utterance {key}");
            Ok(())
        })?;
        lattices.finish()?;

        session.print_profile(job, decoder.model.network.model());
        timing.log(self.online);
        log!(
            "Decoded {} utterances, {} with errors.",
            tally.done,
            tally.skipped
        );
        log!(
            "Overall likelihood per frame was {} per frame over {} frames.",
            show(likelihood.total / likelihood.frames as f64),
            likelihood.frames
        );
        Ok(job.outcome(tally.done))
    }
}

impl Latgen {
    fn open(&self, job: &Job, session: &Session) -> Result<Decoder> {
        let search = self.search.resolve(job)?;
        search.check()?;
        let endpoints = self.endpoints.resolve(job)?;
        ensure_option!(
            !self.do_endpointing || !endpoints.silence_phones.is_empty(),
            "`do_endpointing` needs --endpoint.silence-phones"
        );
        let file = ModelFile::read_expecting(&job.context, &self.model, Expected::AcousticNnet3)?;
        let transitions = file.transition_model();
        let transitions = transitions.ok_or_else(|| error!("it has no transition model"));
        let ids = transitions
            .and_then(|transitions| transitions.0.transition_ids())
            .map_err(|error| file.blame(error))?;
        let model = self.prepare(file, job, session)?;
        model
            .check_pdfs(ids.pdfs())
            .map_err(|error| error.in_file(&self.model))?;

        let weighting = self.weighting.resolve(job)?;
        let endpointer = Endpointer::new(&endpoints, &ids, model.output_seconds());
        let decoder = Decoder {
            step_seconds: Some(self.chunk_length).filter(|&length| self.online && length > 0.0),
            weigher: SilenceWeigher::new(&weighting, &ids, model.network.subsampling()),
            endpointer: self.do_endpointing.then_some(endpointer),
            lattice_maker: self.lattice.resolve(job, &search)?,
            graph: job.read(&self.graph)?,
            idle_searches: Stock::default(),
            model,
            ids,
            search,
        };
        // Making the first search here checks the graph at once.
        decoder.idle_searches.put(decoder.take_search()?);
        Ok(decoder)
    }

    /// The network of `file`, with the features that the flags describe.
    fn prepare(&self, file: ModelFile, job: &Job, session: &Session) -> Result<OnlineModel> {
        let front_end = self.front_end.resolve(job)?;
        let mut options = self.network.resolve(job)?;
        options.precision = session.precision;
        let is_greedy = !self.online;
        let contents =
            FolderContents::of_front_end(file, options, &front_end, is_greedy, &job.context);
        let device = session.device_for_searches()?;
        let prepare = |contents| {
            let transforms = Transforms::default();
            OnlineModel::new(contents, transforms, self.frames_per_chunk, &device)
        };
        let mut model = contents
            .and_then(prepare)
            .map_err(|error| error.in_file(&self.model))?;
        session.prepare(model.network.model_mut())?;
        Ok(model)
    }
}

/// What the threads share.
struct Decoder {
    model: OnlineModel,
    ids: TransitionIds,
    graph: Fst,
    search: SearchOptions,
    /// A search keeps its buffers for later utterances.
    idle_searches: Stock<Search>,
    /// `None` if an utterance is one step.
    step_seconds: Option<f32>,
    weigher: Option<SilenceWeigher>,
    endpointer: Option<Endpointer>,
    lattice_maker: LatticeMaker,
}

struct Decoded {
    /// `None` if no path is as long as the utterance. The lattice is then empty.
    best_path: Option<Path>,
    lattice: MadeLattice,
    times: Times,
}

impl Decoder {
    fn take_search(&self) -> Result<Search> {
        match self.idle_searches.take() {
            Some(search) => Ok(search),
            None => Search::over(
                self.graph.clone(),
                &self.ids,
                &self.search,
                self.lattice_maker.keep(),
            ),
        }
    }

    /// `speaker` is read, and brought up to date.
    fn decode(&self, key: &Key, wave: &Wave, speaker: &mut Speaker) -> Result<Option<Decoded>> {
        let mut timer = Timer::start();
        let mut search = self.take_search()?;
        *speaker =
            self.search_audio(key, wave, std::mem::take(speaker), &mut search, &mut timer)?;
        let decoded = if search.frames() == 0 {
            skip(key, format_args!("it is too short for a frame"))?
        } else {
            let state_lattice = search.state_lattice(Ending::Final)?;
            Some(Decoded {
                best_path: search.best_path(Ending::Final),
                lattice: self.lattice_maker.make(state_lattice, &self.ids)?,
                times: timer.stop(),
            })
        };
        search.restart()?;
        self.idle_searches.put(search);
        Ok(decoded)
    }

    /// Searches the audio step by step, up to its end or its first endpoint.
    fn search_audio(
        &self,
        key: &Key,
        wave: &Wave,
        speaker: Speaker,
        search: &mut Search,
        timer: &mut Timer,
    ) -> Result<Speaker> {
        let rate = wave.sample_rate();
        let samples = wave.channel(0);
        let step_len = match self.step_seconds {
            Some(seconds) => ((rate as f32 * seconds) as usize).max(1),
            None => usize::MAX,
        };
        let weigher = self.weigher.as_ref();
        let revisable_frames = weigher.map_or(0, SilenceWeigher::revisable_frames);
        let mut stream = self
            .model
            .stream(rate, key.as_bytes(), revisable_frames, speaker)?;
        stream.judge_level_at_end();

        let mut start = 0usize;
        loop {
            let end = samples.len().min(start.saturating_add(step_len));
            timer.wait_for_audio(end as f64 / f64::from(rate));
            if let Some(weigher) = weigher {
                weigher.reweigh(&mut stream, search, 0);
            }
            let mut advance = |scores: &[f32]| search.advance_frame(scores);
            if end == samples.len() {
                return stream.finish(&samples[start..], &mut advance);
            }
            stream.step(&samples[start..end], &mut advance)?;
            if let Some(endpointer) = &self.endpointer
                && endpointer.detects(search)
            {
                return Ok(stream.abandon());
            }
            start = end;
        }
    }

    fn likelihood_of(&self, path: &Path) -> Likelihood {
        let acoustic_cost = self.search.acoustic_scale * path.costs.acoustic;
        Likelihood {
            total: -f64::from(path.costs.graph + acoustic_cost),
            frames: path.alignment.len(),
        }
    }
}
