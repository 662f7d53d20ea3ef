//! The tool that estimates a PCA.

use clap::Parser;

use crate::cli::job::{Entries, Job};
use crate::cli::{Binary, Outcome, Tool, given};
use crate::error::{Result, ensure, error};
use crate::io::number::show;
use crate::log::{log, warning};
use crate::matrix::Matrix;
use crate::speaker::pca::{Normalization, Scatter, VARIANCE_FLOOR};

/// Estimate the transform on to the principal components of features or vectors
#[derive(Parser)]
pub struct Estimate {
    #[command(flatten)]
    binary: Binary,
    /// The components to keep; 0 or less for all
    #[arg(long, default_value_t = -1, value_name = "N")]
    dim: i32,
    /// The table holds vectors, not matrices
    #[arg(long)]
    read_vectors: bool,
    /// Scale each component to a variance of 1
    #[arg(long)]
    normalize_variance: bool,
    /// Add a column of offsets, which subtract the mean
    #[arg(long)]
    normalize_mean: bool,
    /// Also write the transform on to all components, to this file
    #[arg(long, value_name = "FILE")]
    write_full_matrix: Option<String>,
    /// The table to read
    table: String,
    /// The file to write
    output: String,
}

impl Estimate {
    /// The first entry sets the dimension.
    fn accumulate(&self, job: &Job) -> Result<Scatter> {
        let entries = if self.read_vectors {
            Entries::open(job, &self.table)?.then(|_, vector| Ok(Some(Matrix::from_row(vector))))
        } else {
            Entries::<Matrix>::open(job, &self.table)?
        };
        let mut scatter = None;
        let mut skipped = 0;
        let tally = entries.for_each(|key, rows| {
            let dim = rows.cols();
            if rows.as_slice().is_empty() {
                warning!("Skipping {key}: it is empty");
                skipped += 1;
                return Ok(());
            }
            match &mut scatter {
                None => scatter.insert(Scatter::new(dim)?).add(&rows),
                Some(scatter) if scatter.dim() == dim => scatter.add(&rows),
                Some(scatter) => {
                    let wanted = scatter.dim();
                    warning!("Skipping {key}: it has dimension {dim}, and not {wanted}");
                    skipped += 1;
                    Ok(())
                }
            }
        })?;
        let done = tally.done - skipped;
        log!("Accumulated stats from {done} entries, {skipped} with errors.");
        scatter.ok_or_else(|| error!("it holds no data").in_file(&self.table))
    }
}

impl Tool for Estimate {
    fn run(self, job: &Job) -> Result<Outcome> {
        let scatter = self.accumulate(job)?;
        let full_dim = scatter.dim();
        let dim = if self.dim > 0 {
            self.dim as usize
        } else {
            full_dim
        };
        ensure!(
            dim <= full_dim,
            "--dim is {dim}, but {} has dimension {full_dim}",
            self.table
        );
        let pca = scatter.into_pca()?;
        let variances = &pca.axes.variances;
        let shown: Vec<String> = variances.iter().copied().map(show).collect();
        log!("Eigenvalues in PCA are [ {} ]", shown.join(" "));
        log!(
            "Sum of PCA eigenvalues is {}, sum of kept eigenvalues is {}",
            show(variances.iter().sum::<f64>()),
            show(variances[..dim].iter().sum::<f64>())
        );
        if self.normalize_variance && variances[full_dim - 1] < VARIANCE_FLOOR {
            warning!("Some components hardly vary; their variance is taken as {VARIANCE_FLOOR:e}");
        }

        let transform = pca.transform(Normalization {
            mean: self.normalize_mean,
            variance: self.normalize_variance,
        });
        if let Some(name) = given(&self.write_full_matrix) {
            job.write(name, &transform, self.binary.encoding())?;
        }
        let kept = transform.part(0..dim, 0..transform.cols());
        job.write(&self.output, &kept, self.binary.encoding())?;
        Ok(Outcome::Done)
    }
}
