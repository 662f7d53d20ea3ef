//! Tools whose output is for other programs than Kaldi's: sizes as text, and HTK files.

use std::path::{Component, PathBuf};

use clap::Parser;

use crate::cli::job::{Entries, Job};
use crate::cli::recordings::make_folder;
use crate::cli::{Outcome, Tool};
use crate::error::{Result, ensure, error};
use crate::io::{Encoding, Key, is_read_specifier, to_bytes};
use crate::log::{log, warning};
use crate::matrix::{HtkFile, HtkHeader, Matrix};
use crate::os;

/// Print the rows and columns of a matrix, or of each in a table
#[derive(Parser)]
pub struct MatrixDim {
    /// A table or a single file
    input: String,
}

impl Tool for MatrixDim {
    fn run(self, job: &Job) -> Result<Outcome> {
        let size_of = |matrix: Matrix| format!("{}\t{}\n", matrix.rows(), matrix.cols());
        if !is_read_specifier(&self.input) {
            job.refuse_shard(&self.input)?;
            return job.print(&size_of(job.read(&self.input)?));
        }
        let entries = Entries::open(job, &self.input)?;
        let mut output = job.create_text("-")?;
        let tally = entries.for_each(|key, matrix| {
            output.write(&[key.as_bytes(), b"\t", size_of(matrix).as_bytes()].concat())
        })?;
        output.finish()?;
        let outcome = job.outcome(tally.done);
        if outcome == Outcome::NothingDone {
            warning!("{} is empty", self.input);
        }
        Ok(outcome)
    }
}

/// Write each entry of a table of features as an HTK file, named by its key
#[derive(Parser)]
pub struct ToHtk {
    /// The folder of the files; it is made if need be
    #[arg(long, default_value = "./", value_name = "FOLDER")]
    output_dir: PathBuf,
    /// Their extension
    #[arg(long, default_value = "fea", value_name = "TEXT")]
    output_ext: String,
    /// The time from one frame to the next, in units of 100 ns
    #[arg(long, default_value_t = HtkHeader::TEN_MILLISECONDS, value_name = "N")]
    sample_period: i32,
    /// HTK's parameter kind: 6 MFCC, 7 filter bank, 9 the user's own, 11 PLP
    #[arg(long, default_value_t = HtkHeader::USER, value_name = "N")]
    sample_kind: u16,
    /// The table to read
    features: String,
}

impl Tool for ToHtk {
    fn run(self, job: &Job) -> Result<Outcome> {
        let header = HtkHeader {
            frame_period: self.sample_period,
            kind: self.sample_kind,
        };
        let entries = Entries::open(job, &self.features)?;
        make_folder(&self.output_dir)?;
        let tally = entries.for_each(|key, features| {
            let bytes = to_bytes(&HtkFile { header, features }, Encoding::Binary)?;
            job.context.write_file(&self.path_of(key)?, &bytes)
        })?;
        let folder = self.output_dir.display();
        log!("Wrote {} HTK files in {folder}", tally.done);
        Ok(job.outcome(tally.done))
    }
}

impl ToHtk {
    /// A key may name a folder inside the output's, but no table can choose a file outside it.
    fn path_of(&self, key: &Key) -> Result<PathBuf> {
        let name = [key.as_bytes(), b".", self.output_ext.as_bytes()].concat();
        let name = os::path_from_bytes(&name)
            .ok_or_else(|| error!("the key is not UTF-8, so it cannot name a file"))?;
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(
            name.components().all(stays_inside),
            "the key names a file outside --output-dir"
        );
        Ok(self.output_dir.join(name))
    }
}
