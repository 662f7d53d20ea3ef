//! What the decoders and aligners write beside lattices: words, and sums for the log.

use std::fmt;

use clap::Args;

use crate::cli::{Job, given};
use crate::error::{Result, error};
use crate::fst::SymbolTable;
use crate::io::number::show;

/// Words or transition-ids, as the signed numbers that a table holds.
pub fn as_integers(labels: &[u32]) -> Vec<i32> {
    labels.iter().map(|&label| label as i32).collect()
}

/// The reverse of [`as_integers`]. An error calls a negative number `what`.
pub fn as_labels(integers: Vec<i32>, what: &str) -> Result<Vec<u32>> {
    let label = |value| u32::try_from(value).map_err(|_| error!("{what} cannot be {value}"));
    integers.into_iter().map(label).collect()
}

#[derive(Args)]
pub struct WordFlags {
    /// Print each utterance's words to standard error, as this table spells them
    #[arg(long, value_name = "FILE")]
    word_symbol_table: Option<String>,
}

/// Prints the words of each utterance, if `--word-symbol-table` asks for that.
pub struct WordPrinter {
    symbols: Option<SymbolTable>,
    file: String,
}

impl WordFlags {
    pub fn open(&self, job: &Job) -> Result<WordPrinter> {
        let file = given(&self.word_symbol_table);
        Ok(WordPrinter {
            symbols: file.map(|name| job.read(name)).transpose()?,
            file: file.unwrap_or_default().to_owned(),
        })
    }
}

impl WordPrinter {
    pub fn symbols(&self) -> Option<&SymbolTable> {
        self.symbols.as_ref()
    }

    /// Fails on a word that the table lacks.
    pub fn print(&self, job: &Job, key: impl fmt::Display, words: &[u32]) -> Result<()> {
        let Some(symbols) = &self.symbols else {
            return Ok(());
        };
        let mut line = format!("{key} ");
        for &word in words {
            let Some(spelling) = symbols.symbol_bytes(word) else {
                return Err(error!("word {word} is not in the symbol table").in_file(&self.file));
            };
            line += &String::from_utf8_lossy(spelling);
            line.push(' ');
        }
        job.report(&(line + "\n"));
        Ok(())
    }
}

/// The log-likelihood of some frames. It is shown as Kaldi's logs do: `-4.2 over 280 frames.`
#[derive(Clone, Copy, Default)]
pub struct Likelihood {
    pub total: f64,
    pub frames: usize,
}

impl Likelihood {
    pub fn add(&mut self, other: Self) {
        self.total += other.total;
        self.frames += other.frames;
    }
}

impl fmt::Display for Likelihood {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per_frame = show(self.total / self.frames as f64);
        write!(f, "{per_frame} over {} frames.", self.frames)
    }
}
