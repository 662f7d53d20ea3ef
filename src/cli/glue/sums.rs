//! Tools that add up matrices or vectors. A vector is treated as a matrix of one row.

use clap::Parser;

use crate::cli::job::{Entries, Job, Tally, write_now};
use crate::cli::{Binary, Outcome, Tool};
use crate::error::{Result, bail, ensure, error};
use crate::io::{Decode, Encode, is_read_specifier, is_write_specifier};
use crate::log::{log, warning};
use crate::matrix::Matrix;
use crate::real::Real;

/// A matrix or a vector.
trait Term: Decode + Encode + Clone + 'static {
    const PLURAL: &str;

    fn into_matrix(self) -> Matrix;
    fn from_matrix(matrix: Matrix) -> Self;
    /// The size of a term or a sum, for messages.
    fn size_of(matrix: &Matrix<impl Real>) -> String;
}

impl Term for Matrix {
    const PLURAL: &str = "matrices";

    fn into_matrix(self) -> Matrix {
        self
    }

    fn from_matrix(matrix: Matrix) -> Self {
        matrix
    }

    fn size_of(matrix: &Matrix<impl Real>) -> String {
        format!("size {}x{}", matrix.rows(), matrix.cols())
    }
}

impl Term for Vec<f32> {
    const PLURAL: &str = "vectors";

    fn into_matrix(self) -> Matrix {
        Matrix::from_row(self)
    }

    fn from_matrix(matrix: Matrix) -> Self {
        matrix.into_vec()
    }

    fn size_of(matrix: &Matrix<impl Real>) -> String {
        format!("dimension {}", matrix.cols())
    }
}

fn have_same_size(left: &Matrix<impl Real>, right: &Matrix<impl Real>) -> bool {
    left.rows() == right.rows() && left.cols() == right.cols()
}

fn scaled(mut matrix: Matrix, scale: f32) -> Matrix {
    for value in matrix.as_mut_slice() {
        *value *= scale;
    }
    matrix
}

/// `sum += scale * term`. A smaller term is added at the top left.
fn add_scaled(sum: &mut Matrix, scale: f32, term: &Matrix) {
    for (sum_row, term_row) in sum.each_row_mut().zip(term.each_row()) {
        for (sum, value) in sum_row.iter_mut().zip(term_row) {
            *sum += scale * value;
        }
    }
}

fn add_in_f64(sums: &mut [f64], values: &[f32]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += f64::from(value);
    }
}

/// What is summed, which follows from the kinds of the arguments.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The entries of several tables that have the same key, into a table.
    Tables,
    /// All entries of one table, into a file.
    WholeTable,
    /// Several files, into a file.
    Files,
}

// The arguments that matrix-sum and vector-sum share.
#[derive(clap::Args)]
struct Operands {
    #[command(flatten)]
    binary: Binary,
    /// The inputs, and then the output: tables into a table, one table into a file, or files into a file
    #[arg(num_args = 2.., required = true, value_name = "NAME")]
    names: Vec<String>,
}

impl Operands {
    fn inputs(&self) -> &[String] {
        &self.names[..self.names.len() - 1]
    }

    fn output(&self) -> &str {
        &self.names[self.names.len() - 1]
    }

    fn form(&self) -> Result<Form> {
        if is_write_specifier(self.output()) {
            return Ok(Form::Tables);
        }
        match self.inputs().iter().find(|name| is_read_specifier(name)) {
            None => Ok(Form::Files),
            Some(_) if self.inputs().len() == 1 => Ok(Form::WholeTable),
            Some(table) => bail!(
                "the table {table} can be summed with other inputs only into a table, but {} is a \
                 single file",
                self.output()
            ),
        }
    }

    /// `scale_of` gives the factor of the table with an index. A term that is missing, or of another
    /// size than the first table's, is left out with a warning.
    fn sum_tables<T: Term>(&self, job: &Job, scale_of: impl Fn(usize) -> f32) -> Result<Outcome> {
        let entries = Entries::<T>::open(job, &self.inputs()[0])?;
        let other_names = &self.inputs()[1..];
        let others = other_names.iter().map(|name| job.lookup::<T>(name));
        let mut others = others.collect::<Result<Vec<_>>>()?;
        let mut writer = job.create_table(self.output())?;
        let mut missing = 0;
        let tally = entries.for_each(|key, first| {
            let mut sum = scaled(first.into_matrix(), scale_of(0));
            for (index, (table, name)) in others.iter_mut().zip(other_names).enumerate() {
                let Some(term) = table.get(key)?.map(T::into_matrix) else {
                    warning!("The sum for {key} lacks a term: it is not in {name}");
                    missing += 1;
                    continue;
                };
                if have_same_size(&term, &sum) {
                    add_scaled(&mut sum, scale_of(index + 1), &term);
                } else {
                    warning!(
                        "The sum for {key} lacks a term: it has {}, but {} in {name}",
                        T::size_of(&sum),
                        T::size_of(&term)
                    );
                }
            }
            write_now(&mut writer, key, &T::from_matrix(sum))
        })?;
        writer.finish()?;
        log!(
            "Produced output for {} utterances; {missing} total missing {}",
            tally.done,
            T::PLURAL
        );
        // As in Kaldi, the run has failed if a term was missing for every second entry.
        if missing > 0 && 2 * missing >= tally.done {
            return Ok(Outcome::NothingDone);
        }
        Ok(job.outcome(tally.done))
    }

    /// An entry that is empty, or of another size than the first, is left out with a warning.
    fn sum_whole_table<T: Term>(&self, job: &Job, is_average: bool) -> Result<Outcome> {
        let mut sum = Matrix::<f64>::default();
        let mut tally = Tally::default();
        Entries::<T>::open(job, &self.inputs()[0])?.for_each(|key, term| {
            let term = term.into_matrix();
            if term.as_slice().is_empty() {
                warning!("Skipping {key}: it is empty");
                tally.skipped += 1;
            } else if tally.done == 0 {
                sum = term.convert();
                tally.done += 1;
            } else if have_same_size(&term, &sum) {
                add_in_f64(sum.as_mut_slice(), term.as_slice());
                tally.done += 1;
            } else {
                warning!(
                    "Skipping {key}: it has {}, but the sum has {}",
                    T::size_of(&term),
                    T::size_of(&sum)
                );
                tally.skipped += 1;
            }
            Ok(())
        })?;
        if is_average {
            for value in sum.as_mut_slice() {
                *value /= tally.done as f64;
            }
        }
        let sum = T::from_matrix(sum.convert());
        job.write(self.output(), &sum, self.binary.encoding())?;
        let Tally { done, skipped } = tally;
        log!("Summed {done} {}, {skipped} with errors", T::PLURAL);
        // As in Kaldi, the run has failed if half of the entries were left out.
        if skipped > 0 && skipped >= done {
            return Ok(Outcome::NothingDone);
        }
        Ok(job.outcome(done))
    }

    /// Writes the sum times `scale`. As in Kaldi, a term may be larger than those before it, which
    /// are then padded with zeros, but not smaller.
    fn sum_files<T: Term>(&self, job: &Job, scale: f32) -> Result<Outcome> {
        job.refuse_shard(&self.inputs()[0])?;
        let mut sum = Matrix::default();
        for name in self.inputs() {
            let mut term = job.read::<T>(name)?.into_matrix();
            if term.rows() < sum.rows() || term.cols() < sum.cols() {
                let error = error!(
                    "it has {}, but the sum has {}",
                    T::size_of(&term),
                    T::size_of(&sum)
                );
                return Err(error.in_file(name));
            }
            add_scaled(&mut term, 1.0, &sum);
            sum = term;
        }
        let sum = T::from_matrix(scaled(sum, scale));
        job.write(self.output(), &sum, self.binary.encoding())?;
        log!("Summed {} {}", self.inputs().len(), T::PLURAL);
        Ok(Outcome::Done)
    }
}

/// Add up matrices: tables entry by entry, all of one table, or files
#[derive(Parser)]
pub struct MatrixSum {
    /// The factor of the first of several tables
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    scale1: f32,
    /// The factor of the second
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    scale2: f32,
    /// Give the mean of the tables or the files, in place of those factors
    #[arg(long)]
    average: bool,
    #[command(flatten)]
    operands: Operands,
}

impl Tool for MatrixSum {
    fn run(self, job: &Job) -> Result<Outcome> {
        let operands = &self.operands;
        let form = operands.form()?;
        ensure!(
            form == Form::Tables || (self.scale1 == 1.0 && self.scale2 == 1.0),
            "--scale1 and --scale2 apply only when the output is a table"
        );
        let share = 1.0 / operands.inputs().len() as f32;
        match form {
            Form::Tables if self.average => operands.sum_tables::<Matrix>(job, |_| share),
            Form::Tables => operands.sum_tables::<Matrix>(job, |index| match index {
                0 => self.scale1,
                1 => self.scale2,
                _ => 1.0,
            }),
            Form::WholeTable if self.average => {
                bail!("--average does not apply to the sum of one table")
            }
            Form::WholeTable => operands.sum_whole_table::<Matrix>(job, false),
            Form::Files if self.average => operands.sum_files::<Matrix>(job, share),
            Form::Files => operands.sum_files::<Matrix>(job, 1.0),
        }
    }
}

/// Add up vectors: tables entry by entry, all of one table, or files
#[derive(Parser)]
pub struct VectorSum {
    /// Give the mean of one table's entries
    #[arg(long)]
    average: bool,
    #[command(flatten)]
    operands: Operands,
}

impl Tool for VectorSum {
    fn run(self, job: &Job) -> Result<Outcome> {
        let form = self.operands.form()?;
        if self.average && form != Form::WholeTable {
            warning!("As in Kaldi, --average has no effect unless one table is summed into a file");
        }
        match form {
            Form::Tables => self.operands.sum_tables::<Vec<f32>>(job, |_| 1.0),
            Form::WholeTable => self.operands.sum_whole_table::<Vec<f32>>(job, self.average),
            Form::Files => self.operands.sum_files::<Vec<f32>>(job, 1.0),
        }
    }
}

/// Add up the rows of each matrix of a table
#[derive(Parser)]
pub struct SumRows {
    /// The table to read
    matrices: String,
    /// The table of vectors to write
    vectors: String,
}

impl Tool for SumRows {
    fn run(self, job: &Job) -> Result<Outcome> {
        let tally = Entries::open(job, &self.matrices)?
            .then(|_, matrix| Ok(Some(sum_of_rows(&matrix))))
            .write(job, &self.vectors)?;
        log!("Summed the rows of {} matrices", tally.done);
        Ok(job.outcome(tally.done))
    }
}

fn sum_of_rows(matrix: &Matrix) -> Vec<f32> {
    let mut sums = vec![0.0; matrix.cols()];
    for row in matrix.each_row() {
        add_in_f64(&mut sums, row);
    }
    sums.iter().map(|&sum| sum as f32).collect()
}
