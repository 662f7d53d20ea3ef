//! Tools that make one matrix of features from several.

use clap::Parser;

use crate::cli::job::{Entries, Job, Tally, skip};
use crate::cli::{Binary, Outcome, Tool};
use crate::error::{Result, ensure};
use crate::features::rearrange;
use crate::io::{Key, is_read_specifier};
use crate::log::{log, warning};
use crate::matrix::Matrix;

/// Logs the counts. Unlike most of Kaldi's tools, these end with an error if they did nothing.
fn report(job: &Job, tally: Tally, table: &str) -> Result<Outcome> {
    log!("Done {} utts, errors on {}", tally.done, tally.skipped);
    ensure!(
        job.outcome(tally.done) == Outcome::Done,
        "{table} has no entry that could be joined"
    );
    Ok(Outcome::Done)
}

/// Put the features of several tables or files side by side
#[derive(Parser)]
pub struct Paste {
    #[command(flatten)]
    binary: Binary,
    /// How much the lengths may differ. The result has the shortest
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    length_tolerance: usize,
    /// Two or more inputs, and then the output: all tables, or all single files
    #[arg(num_args = 3.., required = true, value_name = "FEATURES")]
    files: Vec<String>,
}

impl Tool for Paste {
    fn run(mut self, job: &Job) -> Result<Outcome> {
        let output = self.files.pop().unwrap_or_default();
        if is_read_specifier(&self.files[0]) {
            self.paste_tables(job, &output)
        } else {
            self.paste_files(job, &output)
        }
    }
}

impl Paste {
    fn paste_tables(mut self, job: &Job, output: &str) -> Result<Outcome> {
        let first_name = self.files.remove(0);
        let entries = Entries::<Matrix>::open(job, &first_name)?;
        let others = self.files.iter().map(|name| job.lookup::<Matrix>(name));
        let mut others = others.collect::<Result<Vec<_>>>()?;
        let paste = move |key: &Key, first: Matrix| {
            let mut parts = vec![first];
            for (table, name) in others.iter_mut().zip(&self.files) {
                match table.get(key)? {
                    Some(part) => parts.push(part),
                    None => return skip(key, format_args!("it is not in {name}")),
                }
            }
            match rearrange::paste(&parts, self.length_tolerance) {
                Ok(pasted) => Ok(Some(pasted)),
                Err(error) => skip(key, format_args!("{error}; see --length-tolerance")),
            }
        };
        let tally = entries.then(paste).write(job, output)?;
        report(job, tally, &first_name)
    }

    fn paste_files(self, job: &Job, output: &str) -> Result<Outcome> {
        job.refuse_shard(&self.files[0])?;
        let parts = self.files.iter().map(|name| job.read(name));
        let parts = parts.collect::<Result<Vec<Matrix>>>()?;
        match rearrange::paste(&parts, self.length_tolerance) {
            Ok(pasted) => {
                job.write(output, &pasted, self.binary.encoding())?;
                Ok(Outcome::Done)
            }
            Err(error) => {
                warning!("Not writing {output}: {error}; see --length-tolerance");
                Ok(Outcome::NothingDone)
            }
        }
    }
}

/// Append a vector to each frame of features
#[derive(Parser)]
pub struct AppendVector {
    #[command(flatten)]
    binary: Binary,
    /// A table or a single file
    features: String,
    /// A table with a vector for each utterance, or a single file
    vectors: String,
    /// The same kind as the features
    output: String,
}

impl Tool for AppendVector {
    fn run(self, job: &Job) -> Result<Outcome> {
        if !is_read_specifier(&self.features) {
            job.refuse_shard(&self.features)?;
            let features = job.read(&self.features)?;
            let vector: Vec<f32> = job.read(&self.vectors)?;
            let appended = rearrange::append_vector(&features, &vector)?;
            job.write(&self.output, &appended, self.binary.encoding())?;
            return Ok(Outcome::Done);
        }
        let entries = Entries::open(job, &self.features)?;
        let name = self.vectors;
        let mut vectors = job.lookup::<Vec<f32>>(&name)?;
        let append = move |key: &Key, features: Matrix| match vectors.get(key)? {
            Some(vector) => rearrange::append_vector(&features, &vector).map(Some),
            None => skip(key, format_args!("it is not in {name}")),
        };
        let tally = entries.then(append).write(job, &self.output)?;
        report(job, tally, &self.features)
    }
}

/// Put the frames of several files one after another
#[derive(Parser)]
pub struct Concat {
    #[command(flatten)]
    binary: Binary,
    /// Two or more matrices, and then the output
    #[arg(num_args = 3.., required = true, value_name = "FILE")]
    files: Vec<String>,
}

impl Tool for Concat {
    fn run(mut self, job: &Job) -> Result<Outcome> {
        let output = self.files.pop().unwrap_or_default();
        let mut joined = job.read(&self.files[0])?;
        for name in &self.files[1..] {
            let next = job.read(name)?;
            joined = rearrange::concatenate(joined, &next).map_err(|error| error.in_file(name))?;
        }
        job.write(&output, &joined, self.binary.encoding())?;
        Ok(Outcome::Done)
    }
}
