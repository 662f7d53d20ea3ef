//! The tool that joins two transforms into one.

use clap::Parser;

use crate::adaptation::compose_transforms;
use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Binary, Outcome, Tool, given};
use crate::error::{Result, ensure};
use crate::io::{Key, Token, is_read_specifier, is_write_specifier};
use crate::log::warning;
use crate::matrix::Matrix;

/// Make the transform that applies B and then A
#[derive(Parser)]
pub struct Compose {
    #[command(flatten)]
    binary: Binary,
    /// The last column of B is an offset. That matters only if A has one too
    #[arg(long)]
    b_is_affine: bool,
    /// A table of each utterance's speaker, if A is by utterance and B by speaker
    #[arg(long, value_name = "TABLE")]
    utt2spk: Option<String>,
    /// A table, or a single file
    a: String,
    /// A table, or a single file
    b: String,
    /// A table if A or B is one, and else a single file
    output: String,
}

/// Skips an entry with an empty transform.
fn compose_entry(key: &Key, a: &Matrix, b: &Matrix, b_is_affine: bool) -> Result<Option<Matrix>> {
    if a.as_slice().is_empty() || b.as_slice().is_empty() {
        return skip(key, format_args!("one of its transforms is empty"));
    }
    compose_transforms(a, b, b_is_affine).map(Some)
}

impl Compose {
    fn two_files(&self, job: &Job) -> Result<()> {
        job.refuse_shard(&self.a)?;
        let a: Matrix = job.read(&self.a)?;
        let b: Matrix = job.read(&self.b)?;
        let looks_affine = |transform: &Matrix| transform.cols() == transform.rows() + 1;
        if !self.b_is_affine && looks_affine(&a) && looks_affine(&b) {
            warning!("Both transforms seem to have an offset, but --b-is-affine is not given");
        }
        let composed = compose_transforms(&a, &b, self.b_is_affine)?;
        job.write(&self.output, &composed, self.binary.encoding())
    }

    fn two_tables(&self, job: &Job) -> Result<Entries<Matrix>> {
        let b_is_affine = self.b_is_affine;
        let name = self.b.clone();
        let mut table = job.lookup::<Matrix>(&name)?;
        let mut utt2spk = given(&self.utt2spk)
            .map(|name| job.lookup::<Token>(name))
            .transpose()?;
        let compose = move |key: &Key, a: Matrix| {
            let mut key_of_b = key.clone();
            if let Some(utt2spk) = &mut utt2spk {
                let Some(Token(speaker)) = utt2spk.get(key)? else {
                    return skip(key, format_args!("--utt2spk has no speaker for it"));
                };
                key_of_b = speaker;
            }
            match table.get(&key_of_b)? {
                Some(b) => compose_entry(key, &a, &b, b_is_affine),
                None => skip(key, format_args!("{name} has no transform for {key_of_b}")),
            }
        };
        Ok(Entries::open(job, &self.a)?.then(compose))
    }
}

impl Tool for Compose {
    fn run(self, job: &Job) -> Result<Outcome> {
        let a_is_table = is_read_specifier(&self.a);
        let b_is_table = is_read_specifier(&self.b);
        ensure!(
            given(&self.utt2spk).is_none() || (a_is_table && b_is_table),
            "--utt2spk needs two tables of transforms"
        );
        ensure!(
            is_write_specifier(&self.output) == (a_is_table || b_is_table),
            "the output must be a table if either transform is one, and else a single file"
        );
        let b_is_affine = self.b_is_affine;
        let composed = if a_is_table && b_is_table {
            self.two_tables(job)?
        } else if a_is_table {
            let b = job.read(&self.b)?;
            Entries::open(job, &self.a)?.then(move |key, a| compose_entry(key, &a, &b, b_is_affine))
        } else if b_is_table {
            let a = job.read(&self.a)?;
            Entries::open(job, &self.b)?.then(move |key, b| compose_entry(key, &a, &b, b_is_affine))
        } else {
            self.two_files(job)?;
            return Ok(Outcome::Done);
        };
        composed.write(job, &self.output)?;
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}
