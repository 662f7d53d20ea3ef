//! `lattice-oracle`, which measures how few errors the best possible choice of path would make.

use clap::Parser;

use crate::cli::decoders::output::{WordFlags, as_integers, as_labels};
use crate::cli::job::{Entries, Job, OptionalTable, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::fst::SymbolTable;
use crate::io::Key;
use crate::io::number::show;
use crate::io::options::parse_list;
use crate::lattice::{Lattice, Wildcards, WordErrors};
use crate::log::{log, warning};

/// Write the words of each lattice's path that has the fewest errors against a reference
#[derive(Parser)]
pub struct FindOracle {
    #[command(flatten)]
    spelling: WordFlags,
    /// The numbers of words that never count as errors, such as 1:2:3
    #[arg(long, value_name = "LIST")]
    wildcard_symbols: Option<String>,
    /// Such words by name, one on each line; it needs --word-symbol-table
    #[arg(long, value_name = "FILE")]
    wildcard_symbols_list: Option<String>,
    /// A table to write, with a lattice that has only that path
    #[arg(long, value_name = "TABLE")]
    write_lattices: Option<String>,
    /// The table to read
    lattices: String,
    /// A table with the numbers of the true words
    references: String,
    /// A table to write, with the numbers of the path's words; '' for none
    #[arg(required = true)]
    words: Option<String>,
    /// A table to write, with the number of errors
    distances: Option<String>,
}

impl FindOracle {
    fn wildcards(&self, job: &Job, symbols: Option<&SymbolTable>) -> Result<Wildcards> {
        let numbers = given(&self.wildcard_symbols);
        let Some(file) = given(&self.wildcard_symbols_list) else {
            let words = numbers
                .map(|list| parse_list("wildcard_symbols", list))
                .transpose()?;
            return Ok(Wildcards::new(words.unwrap_or_default()));
        };
        ensure!(
            numbers.is_none(),
            "give --wildcard-symbols or --wildcard-symbols-list, not both"
        );
        let Some(symbols) = symbols else {
            bail!("--wildcard-symbols-list needs --word-symbol-table");
        };
        let mut words = Vec::new();
        for (index, line) in job.context.read_byte_lines(file)?.iter().enumerate() {
            let name = line.trim_ascii();
            if name.is_empty() {
                continue;
            }
            let unknown = || error!("{} is not in the symbol table", excerpt(name));
            words.push(
                symbols
                    .id(name)
                    .ok_or_else(|| unknown().at_line(index + 1).in_file(file))?,
            );
        }
        Ok(Wildcards::new(words))
    }
}

/// An utterance's lattice, and its true words without wildcards.
struct Referenced {
    lattice: Lattice,
    reference: Vec<u32>,
}

/// The start of a line of the log, up to the substitutions. `steps/oracle_wer.sh` reads it by field.
fn summary(errors: WordErrors, words: usize) -> String {
    format!(
        "%WER {} [ {} / {words}, {} insertions, {} deletions, {}",
        show(100.0 * errors.total() as f64 / words as f64),
        errors.total(),
        errors.insertions,
        errors.deletions,
        errors.substitutions
    )
}

impl Tool for FindOracle {
    fn run(self, job: &Job) -> Result<Outcome> {
        let printer = self.spelling.open(job)?;
        let wildcards = self.wildcards(job, printer.symbols())?;
        let mut references = job.lookup::<Vec<i32>>(&self.references)?;
        let ignored = wildcards.clone();
        let entries = Entries::open(job, &self.lattices)?.then(move |key: &Key, lattice| {
            let Some(reference) = references.get(key)? else {
                return skip(key, format_args!("it has no reference"));
            };
            let mut reference = as_labels(reference, "a word of the reference")?;
            reference.retain(|&word| ignored.counts(word));
            Ok(Some(Referenced { lattice, reference }))
        });

        let mut transcripts = OptionalTable::create(job, &self.words)?;
        let mut distances = OptionalTable::create(job, &self.distances)?;
        let mut paths = OptionalTable::create(job, &self.write_lattices)?;
        let mut total_errors = WordErrors::default();
        let mut total_words = 0;
        let mut without_path = 0;
        let tally = entries.for_each(|key, Referenced { lattice, reference }| {
            let Some(oracle) = lattice.oracle(&reference, &wildcards)? else {
                without_path += 1;
                warning!("Skipping {key}: its lattice has no path");
                return Ok(());
            };
            log!("{} sub ]", summary(oracle.errors, reference.len()));
            log!("For utterance {key}, best cost {}", oracle.errors.total());
            total_errors += oracle.errors;
            total_words += reference.len();
            printer.print(job, format_args!("{key} (oracle)"), &oracle.words)?;
            printer.print(job, format_args!("{key} (reference)"), &reference)?;
            distances.write(key, &(oracle.errors.total() as i32))?;
            transcripts.write(key, &as_integers(&oracle.words))?;
            if given(&self.write_lattices).is_some() {
                paths.write(key, &lattice.path_with_words(&oracle.words, &wildcards)?)?;
            }
            Ok(())
        })?;
        for table in [transcripts, distances, paths] {
            table.finish()?;
        }
        log!(
            "Overall {} substitutions ]",
            summary(total_errors, total_words)
        );
        log!(
            "Scored {} lattices, {} not present in ref.",
            tally.done,
            tally.skipped + without_path
        );
        Ok(Outcome::Done)
    }
}
