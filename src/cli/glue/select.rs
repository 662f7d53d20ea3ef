//! Tools that choose among the entries, the frames or the columns of features.

use clap::Parser;

use crate::cli::job::{Entries, Job, skip, write_now};
use crate::cli::tables::InputAndOutput;
use crate::cli::{Binary, Outcome, Tool, given};
use crate::error::{Result, bail, ensure};
use crate::features::rearrange::{self, Columns};
use crate::io::{Key, TableReader};
use crate::log::{log, warning};
use crate::matrix::Matrix;

/// Keep some columns of features, in any order
#[derive(Parser)]
pub struct SelectColumns {
    /// Columns and ranges, counted from 0, such as 0,24-22,3-12
    columns: String,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for SelectColumns {
    fn run(self, job: &Job) -> Result<Outcome> {
        let columns: Columns = self.columns.parse()?;
        let tally = Entries::open(job, &self.features)?
            .then(move |_, features| columns.of(&features).map(Some))
            .write(job, &self.output)?;
        // As in Kaldi, an empty table is no failure.
        if job.outcome(tally.done) == Outcome::NothingDone {
            warning!("{} is empty", self.features);
        }
        Ok(Outcome::Done)
    }
}

/// Copy the first entries of a table of features, or those of a list
#[derive(Parser)]
pub struct Subset {
    /// How many to copy, if there is no list
    #[arg(long, default_value_t = Subset::DEFAULT_COUNT)]
    n: usize,
    /// Copy the entries whose keys begin the lines of this file
    #[arg(long, value_name = "FILE")]
    include: Option<String>,
    /// Copy all but those
    #[arg(long, value_name = "FILE")]
    exclude: Option<String>,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for Subset {
    fn run(self, job: &Job) -> Result<Outcome> {
        let (list, keeps_listed) = match (given(&self.include), given(&self.exclude)) {
            (Some(_), Some(_)) => bail!("give --include or --exclude, not both"),
            (Some(list), None) => (list, true),
            (None, Some(list)) => (list, false),
            (None, None) => {
                ensure!(self.n > 0, "--n must be at least 1");
                self.copy(job, self.n, |_| true)?;
                // As in Kaldi, an empty table is no failure.
                return Ok(Outcome::Done);
            }
        };
        ensure!(
            self.n == Self::DEFAULT_COUNT,
            "--n cannot be given with --include or --exclude"
        );
        let listed = job.read_keys(list)?;
        let mut seen = 0;
        let copied = self.copy(job, usize::MAX, |key| {
            seen += 1;
            listed.contains(key) == keeps_listed
        })?;
        log!("Wrote {copied} out of {seen} utterances.");
        Ok(job.outcome(copied))
    }
}

impl Subset {
    const DEFAULT_COUNT: usize = 10;

    /// Copies up to `most` wanted entries, and counts them. The table is read no further than that.
    fn copy(
        &self,
        job: &Job,
        most: usize,
        mut is_wanted: impl FnMut(&Key) -> bool,
    ) -> Result<usize> {
        let mut table = TableReader::<Matrix>::open_in(&job.context, &self.features)?;
        let mut writer = job.create_table(&self.output)?;
        let mut copied = 0;
        while copied < most
            && let Some(entry) = table.next_where(&mut is_wanted)
        {
            let (key, features) = entry?;
            write_now(&mut writer, &key, &features)?;
            copied += 1;
        }
        writer.finish()?;
        Ok(copied)
    }
}

/// Keep every nth frame of features, or repeat each frame
#[derive(Parser)]
pub struct Subsample {
    /// The step between the frames that are kept; -2 gives each frame twice
    #[arg(long, default_value_t = 1)]
    n: i32,
    /// The first frame that is kept, counted from 0
    #[arg(long, default_value_t = 0, value_name = "FRAME")]
    offset: usize,
    /// The table to read
    features: String,
    /// The table to write
    output: String,
}

impl Tool for Subsample {
    fn run(self, job: &Job) -> Result<Outcome> {
        let Self { n, offset, .. } = self;
        ensure!(n != 0, "--n cannot be 0");
        let factor = n.unsigned_abs() as usize;
        if n < 0 && offset > 0 {
            warning!("--offset has no effect with a negative --n");
        }
        let resample = move |key: &Key, features: Matrix| {
            let frames = features.rows();
            if n < 0 {
                rearrange::repeat(&features, factor).map(Some)
            } else if offset < frames {
                rearrange::subsample(&features, offset, factor).map(Some)
            } else {
                skip(key, format_args!("none of its {frames} frames is kept"))
            }
        };
        let tally = Entries::open(job, &self.features)?
            .then(resample)
            .write(job, &self.output)?;
        log!(
            "Processed {} feature matrices; {} with errors.",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}

/// Move the frames of features in time, and keep their number
#[derive(Parser)]
pub struct Shift {
    #[command(flatten)]
    binary: Binary,
    /// How much later each frame comes. The first or the last frame fills the gap
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    shift: i32,
    #[command(flatten)]
    files: InputAndOutput,
}

impl Tool for Shift {
    fn run(self, job: &Job) -> Result<Outcome> {
        let delay = self.shift;
        let shift = move |features: Matrix| {
            ensure!(features.rows() > 0, "it has no frames");
            rearrange::shift(&features, delay)
        };
        if !self.files.are_tables()? {
            return self.files.copy_file(job, self.binary.encoding(), shift);
        }
        let tally = Entries::open(job, &self.files.input)?
            .then(move |key, features| match shift(features) {
                Ok(shifted) => Ok(Some(shifted)),
                Err(error) => skip(key, format_args!("{error}")),
            })
            .write(job, &self.files.output)?;
        log!(
            "Shifted {} features by {delay} frames; {} with errors.",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}
