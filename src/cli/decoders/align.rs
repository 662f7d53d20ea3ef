//! The driver of the tools that align utterances with their transcripts.
//!
//! As in `latgen.rs`, each thread takes a whole utterance, and the calling thread writes and logs in order.

use std::sync::Arc;

use clap::Args;

use super::families::{Acoustics, Family, Opened};
use super::inputs::{Speech, Task};
use super::output::{Likelihood, as_integers};
use crate::cli::Outcome;
use crate::cli::alignments::graphs::CompilerArguments;
use crate::cli::alignments::unsigned;
use crate::cli::flags::{Flags, Selection};
use crate::cli::job::{Entries, Job, OptionalTable, write_now};
use crate::error::Result;
use crate::fst::Fst;
use crate::io::{Key, TableWriter};
use crate::lexicon::{GraphOptions, LexiconFst};
use crate::log::{log, warning};
use crate::search::{AlignOptions, Alignment, Attempt, ForcedAligner};

// The arguments of an aligner that reads compiled graphs.
#[derive(Args)]
pub struct Compiled {
    /// A table for the log-likelihood of each frame, without the acoustic scale
    #[arg(long, value_name = "TABLE")]
    write_per_frame_acoustic_loglikes: Option<String>,
    model: String,
    /// The table of the transcripts' graphs
    graphs: String,
    /// The table to read
    features: String,
    /// The table of alignments to write
    alignments: String,
    /// A table for minus the cost of each alignment
    scores: Option<String>,
}

/// The table whose order the output has.
#[derive(Clone, Copy)]
pub enum Order {
    Graphs,
    Speech,
}

impl Compiled {
    pub fn run(
        &self,
        job: &Job,
        family: &dyn Family,
        options: &AlignOptions,
        order: Order,
    ) -> Result<Outcome> {
        let Opened {
            acoustics,
            ivectors,
        } = family.open(job, &self.model)?;
        let aligner = Aligner::new(acoustics, options)?;
        let speech = Speech {
            table: &self.features,
            ivectors,
        };
        let tasks = match order {
            Order::Graphs => speech.in_order_of(job, &self.graphs)?,
            Order::Speech => speech.looking_up(job, &self.graphs, "graph")?,
        };
        let tables = Tables {
            alignments: job.create_table(&self.alignments)?,
            scores: OptionalTable::create(job, &self.scores)?,
            frame_scores: OptionalTable::create(job, &self.write_per_frame_acoustic_loglikes)?,
        };
        aligner.run(job, tasks, Ok, tables)
    }
}

struct ReorderFlag;

impl Selection for ReorderFlag {
    const NAMES: Option<&[&[&str]]> = Some(&[&["reorder"]]);
}

// The arguments of an aligner that compiles each transcript's graph itself.
#[derive(Args)]
pub struct Uncompiled {
    #[command(flatten)]
    graph_options: Flags<GraphOptions, ReorderFlag>,
    #[command(flatten)]
    compiler: CompilerArguments,
    model: String,
    /// An FST from phones to words, such as L.fst
    lexicon: String,
    /// The table to read
    features: String,
    /// A table of each utterance's words, as numbers
    transcripts: String,
    /// The table of alignments to write
    alignments: String,
}

impl Uncompiled {
    pub fn run(&self, job: &Job, family: &dyn Family, options: &AlignOptions) -> Result<Outcome> {
        let Opened {
            acoustics,
            ivectors,
        } = family.open(job, &self.model)?;
        // The graphs get no costs of transitions, since the aligner adds those.
        let graph_options = self.graph_options.resolve(job)?;
        let compiler = self
            .compiler
            .open(job, &acoustics.transitions, &graph_options)?;
        let lexicon = LexiconFst::new(&job.read(&self.lexicon)?)?;
        let compile = move |words: Vec<i32>| {
            let phones = lexicon.phone_graph(unsigned(&words))?;
            compiler.compile(&phones)
        };

        let aligner = Aligner::new(acoustics, options)?;
        let speech = Speech {
            table: &self.features,
            ivectors,
        };
        let tasks = speech.looking_up(job, &self.transcripts, "transcript")?;
        let tables = Tables {
            alignments: job.create_table(&self.alignments)?,
            scores: OptionalTable::default(),
            frame_scores: OptionalTable::default(),
        };
        aligner.run(job, tasks, compile, tables)
    }
}

/// The tables that an aligner writes.
struct Tables {
    alignments: TableWriter,
    scores: OptionalTable,
    frame_scores: OptionalTable,
}

/// What the threads share.
struct Aligner {
    acoustics: Acoustics,
    search: ForcedAligner,
    options: AlignOptions,
}

/// What the log says at the end.
#[derive(Default)]
struct Totals {
    done: usize,
    retried: usize,
    likelihood: Likelihood,
}

impl Aligner {
    fn new(acoustics: Acoustics, options: &AlignOptions) -> Result<Self> {
        Ok(Self {
            search: ForcedAligner::new(&acoustics.ids, options)?,
            acoustics,
            options: options.clone(),
        })
    }

    /// Aligns each utterance with the graph that `compile` makes of its transcript, which may be a graph already.
    fn run<Transcript: 'static>(
        self,
        job: &Job,
        tasks: Entries<Task<Transcript>>,
        compile: impl Fn(Transcript) -> Result<Fst> + Send + Sync + 'static,
        tables: Tables,
    ) -> Result<Outcome> {
        let aligner = Arc::new(self);
        let shared = aligner.clone();
        let align = move |key: &Key, task: Task<Transcript>| {
            let graph = compile(task.graph)?;
            if graph.start_state().is_none() {
                warning!("Empty decoding graph for {key}");
                return Ok(None);
            }
            let feed = |search: &mut _| shared.acoustics.feed_again(key, &task.utterance, search);
            shared.search.align(&graph, feed).map(Some)
        };
        let attempts = tasks.in_parallel(aligner.acoustics.threads, align)?;
        aligner.write_all(job, attempts, tables)
    }

    fn write_all(
        &self,
        job: &Job,
        attempts: Entries<Attempt>,
        mut tables: Tables,
    ) -> Result<Outcome> {
        let mut totals = Totals::default();
        let tally = attempts.for_each(|key, attempt| {
            if attempt.was_retried {
                let beam = self.options.retry_beam;
                warning!("Retrying utterance {key} with beam {beam}");
                totals.retried += 1;
            }
            let Some(alignment) = attempt.alignment else {
                let frames = attempt.frames;
                warning!("Did not successfully decode file {key}, len = {frames}");
                return Ok(());
            };
            totals
                .likelihood
                .add(self.write(key, &alignment, &mut tables)?);
            totals.done += 1;
            Ok(())
        })?;
        tables.alignments.finish()?;
        tables.scores.finish()?;
        tables.frame_scores.finish()?;

        self.acoustics.print_profile(job);
        let Totals {
            done,
            retried,
            likelihood,
        } = totals;
        let utterances = tally.done + tally.skipped;
        log!("Overall log-likelihood per frame is {likelihood}");
        log!("Retried {retried} out of {utterances} utterances.");
        log!("Done {done}, errors on {}", utterances - done);
        Ok(job.outcome(done))
    }

    /// Writes one utterance. Returns its log-likelihood as Kaldi's aligners count it: the graph's costs are included,
    /// and the sum is divided by the acoustic scale.
    fn write(&self, key: &Key, alignment: &Alignment, tables: &mut Tables) -> Result<Likelihood> {
        let path = &alignment.path;
        let acoustic_scale = self.options.acoustic_scale;
        let score = -(path.costs.graph + acoustic_scale * path.costs.acoustic);
        write_now(&mut tables.alignments, key, &as_integers(&path.alignment))?;
        tables.scores.write(key, &score)?;
        tables.frame_scores.write(key, &alignment.frame_scores)?;
        Ok(Likelihood {
            total: f64::from(score / acoustic_scale),
            frames: path.alignment.len(),
        })
    }
}
