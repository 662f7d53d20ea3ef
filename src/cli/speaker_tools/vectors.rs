//! The tools that average, centre, transform and scale vectors.

use clap::Parser;

use crate::cli::job::{Entries, Entry, Job, Tally, write_now};
use crate::cli::spread::Spread;
use crate::cli::{Outcome, Tool, encoding, given};
use crate::error::{Result, bail, ensure, error};
use crate::features::Projection;
use crate::io::number::show;
use crate::io::{Key, Tokens};
use crate::log::{log, warning};
use crate::matrix::Matrix;
use crate::speaker::vectors::{Mean, check_dim, divide, length, relative_length, subtract};

/// Average the vectors of each speaker, or all those of a table
#[derive(Parser)]
pub struct Average {
    /// Write the mean of a whole table in binary, not as text
    #[arg(long)]
    binary: bool,
    /// A table of each speaker's utterances; with two arguments, the table of vectors
    spk2utt: String,
    /// The table of vectors; with two arguments, the file to write their mean to
    vectors: String,
    /// The table of speakers' means to write
    means: Option<String>,
    /// A table to write each speaker's number of utterances to
    counts: Option<String>,
}

impl Average {
    fn of_whole_table(&self, job: &Job) -> Result<Outcome> {
        let table = &self.spk2utt;
        let output = &self.vectors;
        job.refuse_shard(output)?;
        let mut mean = Mean::default();
        Entries::<Vec<f32>>::open(job, table)?.for_each(|_, vector| mean.add(&vector))?;
        if mean.count() == 0 {
            return Err(error!("it holds no vectors").in_file(table));
        }
        job.write(output, &mean.precise(), encoding(self.binary))?;
        Ok(Outcome::Done)
    }

    fn of_each_speaker(&self, job: &Job, output: &str) -> Result<Outcome> {
        let name = &self.vectors;
        let speakers = Entries::<Tokens>::open(job, &self.spk2utt)?;
        let mut vectors = job.lookup::<Vec<f32>>(name)?;
        let mut means = job.create_table(output)?;
        let mut counts = given(&self.counts)
            .map(|name| job.create_table(name))
            .transpose()?;

        let mut speaker_tally = Tally::default();
        let mut utterance_tally = Tally::default();
        speakers.for_each(|speaker, Tokens(utterances)| {
            ensure!(!utterances.is_empty(), "the speaker has no utterances");
            let mut mean = Mean::default();
            for utterance in &utterances {
                let vector = vectors.get(utterance)?;
                utterance_tally.count(vector.is_some());
                match vector {
                    Some(vector) => mean
                        .add(&vector)
                        .map_err(|error| error.at_key(utterance).in_file(name))?,
                    None => warning!("{name} has no vector for {utterance}"),
                }
            }
            speaker_tally.count(mean.count() > 0);
            if mean.count() == 0 {
                warning!("Skipping {speaker}: no utterance has a vector");
                return Ok(());
            }
            if let Some(counts) = &mut counts {
                counts.write(speaker, &(mean.count() as i32))?;
            }
            write_now(&mut means, speaker, &mean.vector())
        })?;
        // A script may read the counts as soon as the means have ended.
        if let Some(counts) = counts {
            counts.finish()?;
        }
        means.finish()?;
        log!(
            "Computed mean of {} speakers ({} with no utterances), consisting of {} utterances ({} absent from input).",
            speaker_tally.done,
            speaker_tally.skipped,
            utterance_tally.done,
            utterance_tally.skipped
        );
        Ok(job.outcome(speaker_tally.done))
    }
}

impl Tool for Average {
    fn run(self, job: &Job) -> Result<Outcome> {
        match &self.means {
            Some(output) => self.of_each_speaker(job, output),
            None => self.of_whole_table(job),
        }
    }
}

/// Subtract a mean from each vector: a given one, or that of the table
#[derive(Parser)]
pub struct SubtractMean {
    /// With false, and no given mean, the table is only copied
    #[arg(long, default_value_t = true)]
    subtract_mean: bool,
    /// The file with the mean; with two arguments, the table to read
    mean: String,
    /// The table to read; with two arguments, the table to write
    vectors: String,
    /// The table to write
    output: Option<String>,
}

impl SubtractMean {
    fn given_mean(&self, job: &Job) -> Result<Entries<Vec<f32>>> {
        let mean: Vec<f32> = job.read(&self.mean)?;
        let mean_has = format!("{} has", self.mean);
        let centre = move |_: &Key, mut vector: Vec<f32>| {
            check_dim(&vector, mean.len(), &mean_has)?;
            subtract(&mut vector, &mean);
            Ok(Some(vector))
        };
        Ok(Entries::open(job, &self.vectors)?.then(centre))
    }

    /// Holds the whole table in memory, since it may be a pipe.
    fn own_mean(&self, job: &Job) -> Result<Entries<Vec<f32>>> {
        let table = &self.mean;
        ensure!(
            job.shard().is_none(),
            "--shard needs a given mean, since each shard would find another"
        );
        let mut mean = Mean::default();
        let mut entries = Vec::new();
        Entries::<Vec<f32>>::open(job, table)?.for_each(|key, vector| {
            mean.add(&vector)?;
            entries.push(Ok(Entry {
                key: key.clone(),
                object: Some(vector),
            }));
            Ok(())
        })?;
        let mean = mean.vector();
        log!("Norm of iVector mean was {}", show(length(&mean)));

        let entries = Entries::new(table, entries.into_iter());
        if !self.subtract_mean {
            return Ok(entries);
        }
        Ok(entries.then(move |_, mut vector| {
            subtract(&mut vector, &mean);
            Ok(Some(vector))
        }))
    }
}

impl Tool for SubtractMean {
    fn run(self, job: &Job) -> Result<Outcome> {
        let tally = match &self.output {
            Some(output) => self.given_mean(job)?.write(job, output)?,
            None => self.own_mean(job)?.write(job, &self.vectors)?,
        };
        log!("Wrote {} mean-subtracted iVectors", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Multiply each vector by a matrix, whose last column may be an offset
#[derive(Parser)]
pub struct Transform {
    /// The file with the matrix
    transform: String,
    /// The table to read
    vectors: String,
    /// The table to write
    output: String,
}

impl Tool for Transform {
    fn run(self, job: &Job) -> Result<Outcome> {
        let name = self.transform;
        let matrix: Matrix = job.read(&name)?;
        let cols = matrix.cols();
        let linear = Projection::transform(&matrix, cols).map_err(|error| error.in_file(&name))?;
        let affine = (cols > 1)
            .then(|| Projection::transform(&matrix, cols - 1))
            .transpose()?;
        let apply = move |_: &Key, vector: Vec<f32>| {
            let dim = vector.len();
            let projection = if dim == cols {
                &linear
            } else if let Some(affine) = &affine
                && dim + 1 == cols
            {
                affine
            } else {
                bail!("the vector has dimension {dim}, but {name} has {cols} columns");
            };
            Ok(Some(projection.of(&Matrix::from_row(vector))?.into_vec()))
        };
        let tally = Entries::open(job, &self.vectors)?
            .then(apply)
            .write(job, &self.output)?;
        log!("Applied transform to {} vectors.", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Scale each vector, so that its length is the root of its dimension
#[derive(Parser)]
pub struct NormalizeLength {
    /// With false, the lengths are only reported
    #[arg(long, default_value_t = true)]
    normalize: bool,
    /// With false, the length becomes 1
    #[arg(long, default_value_t = true)]
    scaleup: bool,
    /// The table to read
    vectors: String,
    /// The table to write
    output: String,
}

impl Tool for NormalizeLength {
    fn run(self, job: &Job) -> Result<Outcome> {
        let measure = if self.scaleup {
            relative_length
        } else {
            length
        };
        let entries = Entries::<Vec<f32>>::open(job, &self.vectors)?;
        let mut writer = job.create_table(&self.output)?;
        let mut ratios = Spread::default();
        entries.for_each(|key, mut vector| {
            let ratio = measure(&vector);
            ratios.add(ratio);
            if ratio == 0.0 {
                warning!("The vector of {key} is zero");
            }
            if self.normalize {
                divide(&mut vector, ratio);
            }
            write_now(&mut writer, key, &vector)
        })?;
        writer.finish()?;
        log!("Processed {} iVectors.", ratios.count);
        if ratios.count > 0 {
            log!(
                "Average ratio of iVector to expected length was {}, standard deviation was {}",
                show(ratios.mean()),
                show(ratios.deviation())
            );
        }
        Ok(job.outcome(ratios.count))
    }
}
