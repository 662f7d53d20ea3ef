//! Tools that give each arc of a lattice exactly the frames of its word.

use clap::Parser;

use crate::cli::alignments::read_transition_ids;
use crate::cli::flags::{Flags, Selection};
use crate::cli::job::{Entries, Job, write_now};
use crate::cli::{Outcome, Tool};
use crate::error::Result;
use crate::lattice::{AlignLexicon, AlignedLattice, Lattice, WordAlignOptions, WordBoundaries};
use crate::log::{log, option_warning, warning};

/// The arguments that both tools end with.
#[derive(clap::Args)]
struct Tables {
    /// Also write the lattices that have a flaw, such as a word that is cut off
    #[arg(long, default_value_t = true)]
    output_error_lats: bool,
    /// The model that the lattices were made with
    model: String,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

/// What is written for a lattice of which no path could be aligned.
#[derive(PartialEq)]
enum IfEmpty {
    Nothing,
    Input,
}

impl Tables {
    /// As in Kaldi, the run fails unless most lattices had no flaw. That tells a wrong lexicon or model.
    fn align_all(
        &self,
        job: &Job,
        if_empty: IfEmpty,
        align: impl Fn(&Lattice) -> Result<AlignedLattice>,
    ) -> Result<Outcome> {
        let entries = Entries::<Lattice>::open(job, &self.lattices)?;
        let mut output = job.create_table(&self.output)?;
        let mut whole = 0;
        let mut flawed = 0;
        entries.for_each(|key, input| {
            let AlignedLattice { lattice, flaw } = align(&input)?;
            let is_empty = lattice.start().is_none();
            let Some(flaw) = flaw.or(is_empty.then_some("it has no path")) else {
                whole += 1;
                return write_now(&mut output, key, &lattice);
            };
            flawed += 1;
            option_warning!("The lattice for {key} did not align correctly: {flaw}");
            if is_empty && if_empty == IfEmpty::Input && input.start().is_some() {
                warning!("Passing the lattice for {key} through as it is");
                write_now(&mut output, key, &input)
            } else if !is_empty && self.output_error_lats {
                warning!("Outputting partial lattice for {key}");
                write_now(&mut output, key, &lattice)
            } else {
                warning!("Producing no output for {key}");
                Ok(())
            }
        })?;
        output.finish()?;
        log!("Successfully aligned {whole} lattices; {flawed} had errors.");
        Ok(job.outcome(if whole > flawed { whole } else { 0 }))
    }
}

/// Give each arc of a lattice the frames of its word, by the phones' positions in words
#[derive(Parser)]
pub struct ByBoundaries {
    #[command(flatten)]
    options: Flags<WordAlignOptions>,
    /// Lines of a phone's number and begin, internal, end, singleton or nonword
    word_boundaries: String,
    #[command(flatten)]
    tables: Tables,
}

impl Tool for ByBoundaries {
    const IGNORED: &[&[&str]] = &[&["test"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        let transitions = read_transition_ids(job, &self.tables.model)?;
        let boundaries: WordBoundaries = job.read(&self.word_boundaries)?;
        self.tables.align_all(job, IfEmpty::Nothing, |lattice| {
            lattice.align_words_with(&boundaries, &transitions, &options)
        })
    }
}

struct LexiconFlags;

impl Selection for LexiconFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[&["partial_word_label", "reorder", "max_expand"]]);
}

/// Give each arc of a lattice the frames of its word, by the words' pronunciations
#[derive(Parser)]
pub struct ByLexicon {
    #[command(flatten)]
    options: Flags<WordAlignOptions, LexiconFlags>,
    /// If no path of a lattice can be aligned, write the lattice as it is
    #[arg(long)]
    output_if_empty: bool,
    /// Lines of numbers: a word, the word to write in its place, and its phones
    lexicon: String,
    #[command(flatten)]
    tables: Tables,
}

impl Tool for ByLexicon {
    const IGNORED: &[&[&str]] = &[&["test", "allow-duplicate-paths"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        let lexicon: AlignLexicon = job.read(&self.lexicon)?;
        let transitions = read_transition_ids(job, &self.tables.model)?;
        let if_empty = if self.output_if_empty {
            IfEmpty::Input
        } else {
            IfEmpty::Nothing
        };
        self.tables.align_all(job, if_empty, |lattice| {
            lattice.align_words_by_lexicon(&lexicon, &transitions, &options)
        })
    }
}
