//! Tools that copy matrices, vectors and tables of them.

use clap::Parser;

use super::job::{Entries, Job};
use super::{Binary, Outcome, Tool, given};
use crate::error::{Result, ensure, error};
use crate::io::{
    Decode, Encode, Encoding, IntList, Key, Reader, TableReader, is_read_specifier,
    is_write_specifier,
};
use crate::log::log;
use crate::matrix::{
    BlockFile, BlockHeader, CompressedMatrix, Compression, HtkMatrix, Matrix, SphinxMatrix,
};

/// `copy-matrix --apply-log` raises smaller values to this first, as Kaldi's does.
const LOG_FLOOR: f32 = 1e-20;
/// The largest `--change-dim`. A vector of this length takes 512 MiB.
const MAX_CHANGED_DIM: i32 = 1 << 27;

// The arguments of a tool that copies either a table or a single file.
#[derive(clap::Args)]
pub struct InputAndOutput {
    /// A table (ark:..., scp:...) or a single file
    pub input: String,
    /// The same kind as the input
    pub output: String,
}

impl InputAndOutput {
    /// Whether both are tables. It is an error if only one is.
    pub fn are_tables(&self) -> Result<bool> {
        let Self { input, output } = self;
        let reads_table = is_read_specifier(input);
        ensure!(
            reads_table == is_write_specifier(output),
            "{input} and {output} must both be valid tables (ark:..., scp:...) or both single files"
        );
        Ok(reads_table)
    }

    /// Copies each object through `change`. The log calls the objects `plural`.
    /// `encoding` applies only to a single file, since a table's wspecifier states its own.
    pub fn copy<T: 'static + Decode, U: Encode>(
        &self,
        job: &Job,
        plural: &str,
        encoding: Encoding,
        mut change: impl FnMut(T) -> Result<U>,
    ) -> Result<Outcome> {
        if self.are_tables()? {
            let entries = Entries::open(job, &self.input)?;
            return copy_table(job, entries, &self.output, plural, |_, object| {
                change(object)
            });
        }
        self.copy_file(job, encoding, change)
    }

    /// Copies the object of a single file through `change`.
    pub fn copy_file<T: Decode, U: Encode>(
        &self,
        job: &Job,
        encoding: Encoding,
        change: impl FnOnce(T) -> Result<U>,
    ) -> Result<Outcome> {
        job.refuse_shard(&self.input)?;
        let object = change(job.read(&self.input)?).map_err(|error| error.in_file(&self.input))?;
        job.write(&self.output, &object, encoding)?;
        Ok(Outcome::Done)
    }
}

/// Writes each entry through `change`. Unlike [`Entries::write`] it does not flush after each, which would slow the copy
/// of a table of many small objects.
fn copy_table<T: 'static + Decode, U: Encode>(
    job: &Job,
    entries: Entries<T>,
    wspecifier: &str,
    plural: &str,
    mut change: impl FnMut(&Key, T) -> Result<U>,
) -> Result<Outcome> {
    let mut writer = job.create_table(wspecifier)?;
    let tally = entries.for_each(|key, object| {
        let changed = change(key, object)?;
        writer.write(key, &changed)
    })?;
    writer.finish()?;
    log!("Copied {} {plural}.", tally.done);
    Ok(job.outcome(tally.done))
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
    files: InputAndOutput,
}

impl Tool for CopyMatrix {
    fn run(self, job: &Job) -> Result<Outcome> {
        let functions = [self.apply_log, self.apply_exp, self.apply_softmax_per_row];
        ensure!(
            functions.iter().filter(|&&asked| asked).count() <= 1,
            "only one of --apply-log, --apply-exp and --apply-softmax-per-row can be given"
        );
        let change = |mut matrix: Matrix| {
            for row in matrix.each_row_mut() {
                self.change_row(row);
            }
            Ok(matrix)
        };
        self.files
            .copy(job, "matrices", self.binary.encoding(), change)
    }
}

impl CopyMatrix {
    /// Uses the C library's functions, and not jebena's vectorised ones, so that the last bits equal Kaldi's.
    fn change_row(&self, row: &mut [f32]) {
        if self.scale != 1.0 {
            map_in_place(row, |value| value * self.scale);
        }
        if self.apply_log {
            map_in_place(row, floored_log);
        }
        if self.apply_exp {
            map_in_place(row, f32::exp);
        }
        if self.apply_softmax_per_row {
            softmax(row);
        }
        if self.apply_power != 1.0 {
            map_in_place(row, |value| value.powf(self.apply_power));
        }
    }
}

fn map_in_place(values: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in values {
        *value = function(*value);
    }
}

/// NaN stays NaN, which it would not under `f32::max`.
fn floored_log(value: f32) -> f32 {
    let floored = if value < LOG_FLOOR { LOG_FLOOR } else { value };
    floored.ln()
}

/// The largest value is subtracted first, so that no exponential overflows.
fn softmax(row: &mut [f32]) {
    let largest = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    map_in_place(row, |value| (value - largest).exp());
    let inverse_sum = row.iter().sum::<f32>().recip();
    map_in_place(row, |value| value * inverse_sum);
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
    files: InputAndOutput,
}

impl Tool for CopyVector {
    fn run(self, job: &Job) -> Result<Outcome> {
        let applies_scale = self.scale != 1.0 && self.files.are_tables()?;
        ensure!(
            self.change_dim <= MAX_CHANGED_DIM,
            "--change-dim={} is too large",
            self.change_dim
        );
        let change = |mut vector: Vec<f32>| {
            if let Ok(dim) = usize::try_from(self.change_dim) {
                vector.resize(dim, 0.0);
            }
            if applies_scale {
                map_in_place(&mut vector, |value| value * self.scale);
            }
            Ok(vector)
        };
        self.files
            .copy(job, "vectors", self.binary.encoding(), change)
    }
}

/// Copy a vector of integers or a table of them, such as alignments
#[derive(Parser)]
pub struct CopyIntVector {
    #[command(flatten)]
    binary: Binary,
    #[command(flatten)]
    files: InputAndOutput,
}

impl Tool for CopyIntVector {
    fn run(self, job: &Job) -> Result<Outcome> {
        let encoding = self.binary.encoding();
        // Kaldi gives a vector of integers one format in a table, and another in a file of its own.
        if self.files.are_tables()? {
            self.files
                .copy(job, "vectors of int32", encoding, |vector: Vec<i32>| {
                    Ok(vector)
                })
        } else {
            self.files
                .copy(job, "vector", encoding, |vector: IntList| Ok(vector))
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
    files: InputAndOutput,
}

impl Tool for CopyFeats {
    fn run(self, job: &Job) -> Result<Outcome> {
        if self.htk_in {
            self.copy_from::<HtkMatrix>(job)
        } else if self.sphinx_in {
            self.copy_from::<SphinxMatrix>(job)
        } else {
            self.copy_from::<Matrix>(job)
        }
    }
}

impl CopyFeats {
    /// Copies features that are stored in the format `T`.
    fn copy_from<T: 'static + Decode + Into<Matrix>>(&self, job: &Job) -> Result<Outcome> {
        if self.compress {
            let method = Compression::numbered(self.compression_method)?;
            self.copy::<T, CompressedMatrix>(job, |matrix| CompressedMatrix::new(&matrix, method))
        } else {
            self.copy::<T, Matrix>(job, Ok)
        }
    }

    /// Reads the format `T`, and writes the format `U`, which `convert` makes.
    fn copy<T: 'static + Decode + Into<Matrix>, U: Encode>(
        &self,
        job: &Job,
        convert: impl Fn(Matrix) -> Result<U>,
    ) -> Result<Outcome> {
        let plural = "feature matrices";
        let Some(lengths_wspecifier) = given(&self.write_num_frames) else {
            let change = |features: T| convert(features.into());
            return self.files.copy(job, plural, self.binary.encoding(), change);
        };
        ensure!(
            self.files.are_tables()?,
            "--write-num-frames applies only to tables"
        );
        let entries = Entries::open(job, &self.files.input)?;
        let mut lengths = job.create_table(lengths_wspecifier)?;
        let change = |key: &Key, features: T| {
            let features: Matrix = features.into();
            lengths.write(key, &(features.rows() as i32))?;
            convert(features)
        };
        let outcome = copy_table(job, entries, &self.files.output, plural, change)?;
        lengths.finish()?;
        Ok(outcome)
    }
}

/// Writes a table with the rows or the columns of each matrix, whichever `size` gives.
fn write_sizes(
    job: &Job,
    rspecifier: &str,
    wspecifier: &str,
    size: fn(&Matrix) -> usize,
) -> Result<Outcome> {
    let entries = Entries::<Matrix>::open(job, rspecifier)?;
    copy_table(job, entries, wspecifier, "sizes", |_, features| {
        Ok(size(&features) as i32)
    })?;
    // As in Kaldi, an empty table is no failure.
    Ok(Outcome::Done)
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
        let mut table = TableReader::<Matrix>::open_in(&job.context, &self.features)?;
        let Some(first) = table.next() else {
            return Err(error!("the table is empty").in_file(&self.features));
        };
        let (_, features) = first?;
        job.write_bytes(&self.output, format!("{}\n", features.cols()).as_bytes())?;
        Ok(Outcome::Done)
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
        let mut total = 0;
        for entry in job.main_table::<Matrix>(&self.features)? {
            let (_, features) = entry?;
            total += features.rows();
        }
        job.print(&format!("{total}\n"))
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
        let file = job
            .context
            .read_with(&self.input, |reader| read_block_matrix(reader, header))?;
        job.write(&self.output, &*file, self.binary.encoding())?;
        Ok(Outcome::Done)
    }
}

/// Reads a block matrix in the precision of its first block, to be written with `header`.
fn read_block_matrix(reader: &mut Reader, header: BlockHeader) -> Result<Box<dyn Encode>> {
    let (found_header, block_count) = BlockHeader::read(reader)?;
    let is_double = block_count > 0 && reader.sees("DM")?;
    if is_double {
        let file = found_header.read_blocks(reader, block_count)?;
        Ok(Box::new(BlockFile::<f64> { header, ..file }))
    } else {
        let file = found_header.read_blocks(reader, block_count)?;
        Ok(Box::new(BlockFile::<f32> { header, ..file }))
    }
}
