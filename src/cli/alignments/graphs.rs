//! Tools that compile the graph of each transcript.

use std::collections::HashMap;

use clap::{Args, Parser};

use super::unsigned;
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, bail};
use crate::fst::Fst;
use crate::fst::text::read_labels;
use crate::io::{Key, TableReader};
use crate::lexicon::{GraphCompiler, GraphOptions, LexiconFst, Pronounced, with_optional_silence};
use crate::log::log;
use crate::model::hmm::TransitionModel;

/// What every tool that compiles graphs takes.
#[derive(Args)]
pub struct CompilerArguments {
    /// A list of the lexicon's inputs that are no phones, such as phones/disambig.int
    #[arg(long, value_name = "FILE")]
    read_disambig_syms: Option<String>,
    /// The model's decision tree
    tree: String,
}

impl CompilerArguments {
    pub fn open(
        &self,
        job: &Job,
        transitions: &TransitionModel,
        options: &GraphOptions,
    ) -> Result<GraphCompiler> {
        let symbols = match given(&self.read_disambig_syms) {
            Some(name) => read_labels(&job.context, name)?,
            None => Vec::new(),
        };
        GraphCompiler::new(job.read(&self.tree)?, transitions, &symbols, options)
    }
}

/// Writes the graphs, and reports them in Kaldi's words.
fn write_graphs(job: &Job, graphs: Entries<Fst>, wspecifier: &str) -> Result<Outcome> {
    let tally = graphs.write(job, wspecifier)?;
    log!(
        "compile-train-graphs: succeeded for {} graphs, failed for {}",
        tally.done,
        tally.skipped
    );
    Ok(job.outcome(tally.done))
}

/// Compile the graph that aligns each transcript
#[derive(Parser)]
pub struct Compile {
    #[command(flatten)]
    options: Flags<GraphOptions>,
    #[command(flatten)]
    compiler: CompilerArguments,
    model: String,
    /// An FST from phones to words, such as L.fst
    lexicon: String,
    /// A table of each utterance's words, as numbers
    transcripts: String,
    /// The table to write
    graphs: String,
}

impl Tool for Compile {
    const IGNORED: &[&[&str]] = &[&["batch-size", "rm-eps"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        let compiler = self.compiler.open(job, &job.read(&self.model)?, &options)?;
        let lexicon = LexiconFst::new(&job.read(&self.lexicon)?)?;
        let compile = move |key: &Key, words: Vec<i32>| match lexicon.phone_graph(unsigned(&words))
        {
            Ok(phones) => compiler.compile(&phones).map(Some),
            Err(error) => skip(key, format_args!("{error}")),
        };
        let graphs = Entries::open(job, &self.transcripts)?.then(compile);
        write_graphs(job, graphs, &self.graphs)
    }
}

/// Compile the graph that aligns each transcript, given the phones of each of its words
#[derive(Parser)]
pub struct CompileWithoutLexicon {
    #[command(flatten)]
    options: Flags<GraphOptions>,
    #[command(flatten)]
    compiler: CompilerArguments,
    model: String,
    /// A table of each utterance's words, as numbers
    transcripts: String,
    /// A table of each word's phones. The first word of the utterance u has the key u.0
    phones: String,
    /// The table to write
    graphs: String,
}

/// The phones of each word of each utterance.
struct WordPhones {
    name: String,
    /// The table is held whole, since its keys are in the order of the words: `u.10` after `u.9`.
    by_key: HashMap<Key, Vec<i32>>,
}

impl WordPhones {
    fn read(job: &Job, rspecifier: &str) -> Result<Self> {
        Ok(Self {
            name: rspecifier.to_owned(),
            by_key: TableReader::open_in(&job.context, rspecifier)?.collect::<Result<_>>()?,
        })
    }

    fn of(&self, utterance: &Key, index: usize) -> Result<&[u32]> {
        let key = super::numbered_key(utterance, index);
        let name = &self.name;
        match self.by_key.get(&key) {
            Some(phones) if !phones.is_empty() => Ok(unsigned(phones)),
            _ => bail!("{name} has no phones for {key}"),
        }
    }
}

impl Tool for CompileWithoutLexicon {
    const IGNORED: &[&[&str]] = &[&["rm-eps"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        /// Kaldi's tool takes the first phone for silence.
        const SILENCE: u32 = 1;

        let options = self.options.resolve(job)?;
        let compiler = self.compiler.open(job, &job.read(&self.model)?, &options)?;
        let word_phones = WordPhones::read(job, &self.phones)?;
        let compile = move |key: &Key, words: Vec<i32>| {
            let mut pronounced = Vec::new();
            for (index, &word) in unsigned(&words).iter().enumerate() {
                let phones = word_phones.of(key, index)?;
                pronounced.push(Pronounced { word, phones });
            }
            let phones = with_optional_silence(&pronounced, SILENCE)?;
            compiler.compile(&phones).map(Some)
        };
        let graphs = Entries::open(job, &self.transcripts)?.then(compile);
        write_graphs(job, graphs, &self.graphs)
    }
}
