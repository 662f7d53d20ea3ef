//! Tools that copy matrices, vectors and tables of them.

use clap::Parser;

use super::job::{Entries, Job};
use super::{Binary, Outcome, Tool, given};
use crate::error::{Result, ensure, error};
use crate::io::{
    Decode, Encode, Encoding, IntList, Key, TableReader, is_read_specifier, is_write_specifier,
};
use crate::log::log;
use crate::matrix::{
    BlockFile, BlockHeader, CompressedMatrix, Compression, HtkMatrix, Matrix, SphinxMatrix,
};

#[derive(clap::Args)]
struct Route {
    /// A table (ark:..., scp:...) or a single file
    input: String,
    /// The same kind as the input
    output: String,
}

impl Route {
    fn is_table(&self) -> Result<bool> {
        let is_table = is_read_specifier(&self.input);
        let (input, output) = (&self.input, &self.output);
        ensure!(
            is_table == is_write_specifier(output),
            "{input} and {output} must both be valid tables (ark:..., scp:...) or both single files"
        );
        Ok(is_table)
    }

    fn copy<T: 'static + Decode, U: Encode>(
        &self,
        job: &Job,
        what: &str,
        encoding: Encoding,
        mut change: impl FnMut(T) -> Result<U>,
    ) -> Result<Outcome> {
        if self.is_table()? {
            return copy_table(
                job,
                Entries::open(job, &self.input)?,
                &self.output,
                what,
                |_, object| change(object),
            );
        }
        job.refuse_shard(&self.input)?;
        job.write(&self.output, &change(job.read(&self.input)?)?, encoding)
            .map(|()| Outcome::Done)
    }
}

fn copy_table<T: 'static + Decode, U: Encode>(
    job: &Job,
    input: Entries<T>,
    output: &str,
    what: &str,
    mut change: impl FnMut(&Key, T) -> Result<U>,
) -> Result<Outcome> {
    let mut writer = job.create_table(output)?;
    let count = input
        .for_each(|key, object| writer.write(key, &change(key, object)?))?
        .done;
    writer.finish()?;
    log!("Copied {count} {what}.");
    Ok(job.outcome(count))
}

/// Copy a matrix or a table of matrices, changing the values if asked
#[derive(Parser)]
pub struct CopyMatrix {
    #[command(flatten)]
    binary: Binary,
    /// Multiply by this, before anything else
    #[arg(long, default_value_t = 1.0)]
    scale: f32,
    /// Take the logarithm, with a floor of 1e-20
    #[arg(long)]
    apply_log: bool,
    /// Take the exponential
    #[arg(long)]
    apply_exp: bool,
    /// Take the softmax of each row
    #[arg(long)]
    apply_softmax_per_row: bool,
    /// Raise to this power, after everything else
    #[arg(long, default_value_t = 1.0)]
    apply_power: f32,
    #[command(flatten)]
    route: Route,
}

impl Tool for CopyMatrix {
    fn run(self, job: &Job) -> Result<Outcome> {
        let functions = [self.apply_log, self.apply_exp, self.apply_softmax_per_row];
        ensure!(
            functions.iter().filter(|&&asked| asked).count() <= 1,
            "only one of --apply-log, --apply-exp and --apply-softmax-per-row can be given"
        );
        self.route.copy(
            job,
            "matrices",
            self.binary.encoding(),
            |mut matrix: Matrix| {
                let cols = matrix.cols().max(1);
                matrix
                    .as_mut_slice()
                    .chunks_mut(cols)
                    .for_each(|row| self.change(row));
                Ok(matrix)
            },
        )
    }
}

impl CopyMatrix {
    /// With the C library's functions, whose last bits Kaldi's output has.
    fn change(&self, row: &mut [f32]) {
        fn apply(row: &mut [f32], asked: bool, function: impl Fn(f32) -> f32) {
            row.iter_mut()
                .filter(|_| asked)
                .for_each(|value| *value = function(*value));
        }
        apply(row, self.scale != 1.0, |x| x * self.scale);
        apply(row, self.apply_log, |x| {
            if x < 1e-20 { 1e-20 } else { x }.ln()
        });
        apply(row, self.apply_exp, f32::exp);
        if self.apply_softmax_per_row {
            let top = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            apply(row, true, |x| (x - top).exp());
            let share = row.iter().sum::<f32>().recip();
            apply(row, true, |x| x * share);
        }
        apply(row, self.apply_power != 1.0, |x| x.powf(self.apply_power));
    }
}

/// Copy a vector or a table of vectors
#[derive(Parser)]
pub struct CopyVector {
    #[command(flatten)]
    binary: Binary,
    /// Cut to this dimension, or pad with zeros; -1 keeps it
    #[arg(long, default_value_t = -1)]
    change_dim: i32,
    /// Multiply by this (tables only, as in Kaldi)
    #[arg(long, default_value_t = 1.0)]
    scale: f32,
    #[command(flatten)]
    route: Route,
}

impl Tool for CopyVector {
    fn run(self, job: &Job) -> Result<Outcome> {
        let scales = self.scale != 1.0 && self.route.is_table()?;
        ensure!(
            self.change_dim <= 1 << 27,
            "--change-dim={} is too large",
            self.change_dim
        );
        self.route.copy(
            job,
            "vectors",
            self.binary.encoding(),
            |mut vector: Vec<f32>| {
                vector.resize(
                    usize::try_from(self.change_dim).unwrap_or(vector.len()),
                    0.0,
                );
                vector
                    .iter_mut()
                    .filter(|_| scales)
                    .for_each(|value| *value *= self.scale);
                Ok(vector)
            },
        )
    }
}

/// Copy a vector of integers or a table of them, such as alignments
#[derive(Parser)]
pub struct CopyIntVector {
    #[command(flatten)]
    binary: Binary,
    #[command(flatten)]
    route: Route,
}

impl Tool for CopyIntVector {
    fn run(self, job: &Job) -> Result<Outcome> {
        match self.route.is_table()? {
            true => self.route.copy(
                job,
                "vectors of int32",
                self.binary.encoding(),
                Ok::<Vec<i32>, _>,
            ),
            false => self
                .route
                .copy(job, "vector", self.binary.encoding(), Ok::<IntList, _>),
        }
    }
}

/// Copy features, compressing them or reading HTK or Sphinx files if asked
#[derive(Parser)]
pub struct CopyFeats {
    #[command(flatten)]
    binary: Binary,
    /// Read HTK files
    #[arg(long)]
    htk_in: bool,
    /// Read Sphinx files
    #[arg(long)]
    sphinx_in: bool,
    /// Write Kaldi's lossy compressed form
    #[arg(long)]
    compress: bool,
    /// 1 automatic, 2 speech features, 3 two bytes, 4 two-byte integers, 5 one byte, 6 one-byte integers, 7 from 0 to 1
    #[arg(long, default_value_t = 1)]
    compression_method: i32,
    /// Also write each entry's number of frames to this table
    #[arg(long, value_name = "TABLE")]
    write_num_frames: Option<String>,
    #[command(flatten)]
    route: Route,
}

impl Tool for CopyFeats {
    fn run(self, job: &Job) -> Result<Outcome> {
        match (self.htk_in, self.sphinx_in) {
            (true, _) => self.read_as::<HtkMatrix>(job),
            (_, true) => self.read_as::<SphinxMatrix>(job),
            _ => self.read_as::<Matrix>(job),
        }
    }
}

impl CopyFeats {
    fn read_as<T: 'static + Decode + Into<Matrix>>(&self, job: &Job) -> Result<Outcome> {
        if !self.compress {
            return self.copy::<T, _>(job, Ok);
        }
        let method = Compression::numbered(self.compression_method)?;
        self.copy::<T, _>(job, |matrix| CompressedMatrix::new(&matrix, method))
    }

    fn copy<T: 'static + Decode + Into<Matrix>, U: Encode>(
        &self,
        job: &Job,
        store: impl Fn(Matrix) -> Result<U>,
    ) -> Result<Outcome> {
        let Some(lengths) = given(&self.write_num_frames) else {
            return self.route.copy(
                job,
                "feature matrices",
                self.binary.encoding(),
                |features: T| store(features.into()),
            );
        };
        ensure!(
            self.route.is_table()?,
            "--write-num-frames applies only to tables"
        );
        let (input, mut lengths) = (
            Entries::open(job, &self.route.input)?,
            job.create_table(lengths)?,
        );
        let outcome = copy_table(
            job,
            input,
            &self.route.output,
            "feature matrices",
            |key, features: T| {
                let features: Matrix = features.into();
                lengths.write(key, &(features.rows() as i32))?;
                store(features)
            },
        )?;
        lengths.finish().map(|()| outcome)
    }
}

/// Writes one size of each matrix. As in Kaldi, an empty table is no failure.
fn write_sizes(
    job: &Job,
    input: &str,
    output: &str,
    size: fn(&Matrix) -> usize,
) -> Result<Outcome> {
    copy_table(
        job,
        Entries::open(job, input)?,
        output,
        "sizes",
        |_, features: Matrix| Ok(size(&features) as i32),
    )
    .map(|_| Outcome::Done)
}

/// Print the dimension of the first features, or write a table of all dimensions
#[derive(Parser)]
pub struct FeatToDim {
    /// A table of features
    features: String,
    /// A file, or a table
    output: String,
}

impl Tool for FeatToDim {
    fn run(self, job: &Job) -> Result<Outcome> {
        if is_write_specifier(&self.output) {
            return write_sizes(job, &self.features, &self.output, Matrix::cols);
        }
        job.refuse_shard(&self.output)?;
        let (_, first) = TableReader::<Matrix>::open_in(&job.context, &self.features)?
            .next()
            .ok_or_else(|| error!("the table is empty").in_file(&self.features))??;
        job.write_bytes(&self.output, format!("{}\n", first.cols()).as_bytes())
            .map(|()| Outcome::Done)
    }
}

/// Write a table of each entry's number of frames, or print their total
#[derive(Parser)]
pub struct FeatToLen {
    /// A table of features
    features: String,
    /// A table
    output: Option<String>,
}

impl Tool for FeatToLen {
    fn run(self, job: &Job) -> Result<Outcome> {
        if let Some(output) = &self.output {
            return write_sizes(job, &self.features, output, Matrix::rows);
        }
        let total: Result<usize> = job
            .main_table::<Matrix>(&self.features)?
            .map(|entry| Ok(entry?.1.rows()))
            .sum();
        job.print(&format!("{}\n", total?))
    }
}

/// Copy a block-diagonal matrix, with or without its tokens
#[derive(Parser)]
pub struct CopyBlockMatrix {
    #[command(flatten)]
    binary: Binary,
    /// Write only the number of blocks, without the token `<CuBlockMatrix>`
    #[arg(long)]
    old_header: bool,
    /// Binary files keep their precision; text is read as f32
    input: String,
    output: String,
}

impl Tool for CopyBlockMatrix {
    fn run(self, job: &Job) -> Result<Outcome> {
        let header = if self.old_header {
            BlockHeader::Bare
        } else {
            BlockHeader::Tokens
        };
        let file = job.context.read_with(&self.input, |reader| {
            let (found, count) = BlockHeader::read(reader)?;
            Ok(match count > 0 && reader.sees("DM")? {
                true => Box::new(BlockFile::<f64> {
                    header,
                    ..found.read_blocks(reader, count)?
                }) as Box<dyn Encode>,
                false => Box::new(BlockFile::<f32> {
                    header,
                    ..found.read_blocks(reader, count)?
                }),
            })
        })?;
        job.write(&self.output, &*file, self.binary.encoding())
            .map(|()| Outcome::Done)
    }
}
