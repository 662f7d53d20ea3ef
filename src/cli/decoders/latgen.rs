//! The driver of the tools that make lattices.
//!
//! Each thread takes a whole utterance: it computes the scores, searches them, and makes the lattice. The calling
//! thread writes the results, and logs what became of each, in the order of the input.

use std::sync::Arc;
use std::time::Instant;

use clap::Args;

use super::families::{Acoustics, Family, Opened};
use super::inputs::{Speech, Task};
use super::lattices::{LatticeFlags, LatticeMaker, MadeLattice};
use super::output::{Likelihood, WordFlags, WordPrinter, as_integers};
use crate::cli::Outcome;
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, OptionalTable};
use crate::engine::Stock;
use crate::error::Result;
use crate::fst::{Fst, LookAheadGraph, Transducer};
use crate::io::number::show;
use crate::io::{Key, TableWriter, is_read_specifier};
use crate::lattice::Path;
use crate::log::{log, verbose, warning};
use crate::matrix::FRAMES_PER_SECOND;
use crate::pipeline::Utterance;
use crate::search::{Ending, Search, SearchOptions};

// The options that all these tools have.
#[derive(Args)]
struct DecoderFlags {
    #[command(flatten)]
    search: Flags<SearchOptions>,
    #[command(flatten)]
    lattice: LatticeFlags,
    /// If an utterance reaches no final state, write it all the same
    #[arg(long)]
    allow_partial: bool,
    #[command(flatten)]
    word_table: WordFlags,
}

// The arguments that follow the graph.
#[derive(Args)]
struct Tables {
    /// The table to read
    features: String,
    /// The table of lattices to write
    lattices: String,
    /// A table for the words of each best path
    words: Option<String>,
    /// A table for its transition-ids
    alignments: Option<String>,
}

// All arguments of a decoder with a stored graph, but those of its model's family.
#[derive(Args)]
pub struct Latgen {
    #[command(flatten)]
    flags: DecoderFlags,
    model: String,
    /// A graph, or a table with one for each utterance
    graph: String,
    #[command(flatten)]
    tables: Tables,
}

impl Latgen {
    pub fn run(&self, job: &Job, family: &dyn Family) -> Result<Outcome> {
        let run = self.flags.start(job, family, &self.model, &self.tables)?;
        if is_read_specifier(&self.graph) {
            run.with_graph_table(&self.graph)
        } else {
            let graph: Fst = job.read(&self.graph)?;
            run.with_graph(move || Ok(graph.clone()))
        }
    }
}

// The same, for a decoder that composes its graph on the fly.
#[derive(Args)]
pub struct LookAhead {
    #[command(flatten)]
    flags: DecoderFlags,
    model: String,
    /// The graph from transition-ids to words, such as HCLr.fst
    lexicon: String,
    /// The language model, such as Gr.fst
    grammar: String,
    /// A list of the graph's inputs that consume no frame, such as disambig_tid.int
    disambiguation_ids: String,
    #[command(flatten)]
    tables: Tables,
}

impl LookAhead {
    pub fn run(&self, job: &Job, family: &dyn Family) -> Result<Outcome> {
        let run = self.flags.start(job, family, &self.model, &self.tables)?;
        let graph = LookAheadGraph::read(
            &job.context,
            &self.lexicon,
            &self.grammar,
            &self.disambiguation_ids,
        )?;
        run.with_graph(move || graph.composition())
    }
}

/// A decoder that has its model, and lacks only a graph.
struct Run<'a> {
    job: &'a Job,
    decoder: Arc<Decoder>,
    speech: Speech<'a>,
    tables: &'a Tables,
    word_printer: WordPrinter,
}

impl DecoderFlags {
    fn start<'a>(
        &self,
        job: &'a Job,
        family: &dyn Family,
        model: &str,
        tables: &'a Tables,
    ) -> Result<Run<'a>> {
        let options = self.search.resolve(job)?;
        options.check()?;
        let lattice_maker = self.lattice.resolve(job, &options)?;
        let Opened {
            acoustics,
            ivectors,
        } = family.open(job, model)?;
        let decoder = Decoder {
            acoustics,
            options,
            lattice_maker,
            allow_partial: self.allow_partial,
        };
        Ok(Run {
            job,
            decoder: Arc::new(decoder),
            speech: Speech {
                table: &tables.features,
                ivectors,
            },
            tables,
            word_printer: self.word_table.open(job)?,
        })
    }
}

impl Run<'_> {
    /// Decodes all utterances with one graph. `view_graph` gives it to each thread's search.
    fn with_graph<T: Transducer>(
        self,
        view_graph: impl Fn() -> Result<T> + Send + Sync + 'static,
    ) -> Result<Outcome> {
        let decoder = self.decoder.clone();
        // A search keeps its buffers for later utterances. Making the first one here checks the graph at once.
        let idle_searches = Stock::default();
        idle_searches.put(decoder.new_search(view_graph()?)?);
        let decode = move |key: &Key, task: Task<()>| {
            let mut search = match idle_searches.take() {
                Some(search) => search,
                None => decoder.new_search(view_graph()?)?,
            };
            let decoded = decoder.decode(key, task.utterance, &mut search)?;
            search.restart()?;
            idle_searches.put(search);
            Ok(Some(decoded))
        };

        let tasks = self.speech.in_order(self.job, |_| Ok(Some(())))?;
        let output = Output::create(self.job, self.tables, self.word_printer)?;
        let results = tasks.in_parallel(self.decoder.acoustics.threads, decode)?;
        output.write_all(results, &self.decoder)
    }

    /// Decodes each utterance with its own graph.
    fn with_graph_table(self, graphs: &str) -> Result<Outcome> {
        let decoder = self.decoder.clone();
        let decode = move |key: &Key, task: Task<Fst>| {
            // `compile-train-graphs` writes an empty graph for a transcript that it cannot compile.
            if task.graph.start_state().is_none() {
                return Ok(Some(Decoded::EmptyGraph));
            }
            let mut search = decoder.new_search(task.graph)?;
            decoder.decode(key, task.utterance, &mut search).map(Some)
        };

        let tasks = self.speech.in_order_of(self.job, graphs)?;
        let output = Output::create(self.job, self.tables, self.word_printer)?;
        let results = tasks.in_parallel(self.decoder.acoustics.threads, decode)?;
        output.write_all(results, &self.decoder)
    }
}

/// What the threads share.
struct Decoder {
    acoustics: Acoustics,
    options: SearchOptions,
    lattice_maker: LatticeMaker,
    allow_partial: bool,
}

/// What came of one utterance.
enum Decoded {
    Found(Box<Found>),
    EmptyGraph,
    /// The graph has no path that is as long as the utterance and stays within the beam.
    NoPath,
    /// No path ends in a final state, and `--allow-partial` is off.
    Unfinished,
}

struct Found {
    best_path: Path,
    lattice: MadeLattice,
    reached_final: bool,
}

impl Decoder {
    fn new_search(&self, graph: impl Transducer) -> Result<Search> {
        Search::over(
            graph,
            &self.acoustics.ids,
            &self.options,
            self.lattice_maker.keep(),
        )
    }

    fn decode(&self, key: &Key, utterance: Utterance, search: &mut Search) -> Result<Decoded> {
        self.acoustics.feed(key, utterance, search)?;
        let Some(best_path) = search.best_path(Ending::Final) else {
            return Ok(Decoded::NoPath);
        };
        let reached_final = search.reached_final();
        if !reached_final && !self.allow_partial {
            return Ok(Decoded::Unfinished);
        }
        let state_lattice = search.state_lattice(Ending::Final)?;
        Ok(Decoded::Found(Box::new(Found {
            best_path,
            lattice: self
                .lattice_maker
                .make(state_lattice, &self.acoustics.ids)?,
            reached_final,
        })))
    }
}

/// The tables that are written, and the sums for the log.
struct Output<'a> {
    job: &'a Job,
    lattices: TableWriter,
    words: OptionalTable,
    alignments: OptionalTable,
    word_printer: WordPrinter,
    start: Instant,
    likelihood: Likelihood,
    done: usize,
}

impl<'a> Output<'a> {
    fn create(job: &'a Job, tables: &Tables, word_printer: WordPrinter) -> Result<Self> {
        Ok(Self {
            job,
            lattices: job.create_table(&tables.lattices)?,
            words: OptionalTable::create(job, &tables.words)?,
            alignments: OptionalTable::create(job, &tables.alignments)?,
            word_printer,
            start: Instant::now(),
            likelihood: Likelihood::default(),
            done: 0,
        })
    }

    fn write_all(mut self, results: Entries<Decoded>, decoder: &Decoder) -> Result<Outcome> {
        let tally = results.for_each(|key, decoded| {
            let reason = match decoded {
                Decoded::Found(found) => {
                    return self.write(key, *found, decoder.options.acoustic_scale);
                }
                Decoded::EmptyGraph => "its graph is empty",
                Decoded::NoPath => "no path through the graph is as long and within the beam",
                Decoded::Unfinished => "no final-state reached and --allow-partial=false",
            };
            warning!("Not producing output for utterance {key} since {reason}");
            Ok(())
        })?;
        self.lattices.finish()?;
        self.words.finish()?;
        self.alignments.finish()?;

        decoder.acoustics.print_profile(self.job);
        let seconds = self.start.elapsed().as_secs_f64();
        let input_frames = self.likelihood.frames * decoder.acoustics.subsampling;
        let real_time_factor = seconds * FRAMES_PER_SECOND as f64 / input_frames as f64;
        log!(
            "Time taken {}s: real-time factor assuming {FRAMES_PER_SECOND} frames/sec is {}",
            show(seconds),
            show(real_time_factor)
        );
        let failed = tally.done + tally.skipped - self.done;
        log!("Done {} utterances, failed for {failed}", self.done);
        log!("Overall log-likelihood per frame is {}", self.likelihood);
        Ok(self.job.outcome(self.done))
    }

    fn write(&mut self, key: &Key, found: Found, acoustic_scale: f32) -> Result<()> {
        if !found.reached_final {
            warning!("Outputting partial output for utterance {key} since no final-state reached");
        }
        let path = found.best_path;
        self.word_printer.print(self.job, key, &path.words)?;
        self.words.write(key, &as_integers(&path.words))?;
        self.alignments.write(key, &as_integers(&path.alignment))?;
        found.lattice.write(key, &mut self.lattices)?;

        let graph_cost = f64::from(path.costs.graph);
        let acoustic_cost = f64::from(acoustic_scale * path.costs.acoustic);
        let likelihood = Likelihood {
            total: -(graph_cost + acoustic_cost),
            frames: path.alignment.len(),
        };
        log!("Log-like per frame for utterance {key} is {likelihood}");
        verbose!(
            "Cost for utterance {key} is {} + {}",
            show(graph_cost),
            show(acoustic_cost)
        );
        self.likelihood.add(likelihood);
        self.done += 1;
        Ok(())
    }
}
