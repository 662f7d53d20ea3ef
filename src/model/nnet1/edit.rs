//! Makes and changes nnet1 networks.

use super::layouts::NETWORKS;
use super::lower::is_bernoulli;
use super::{Nnet, Type, component, dims, write_header};
use crate::error::{Result, bail, ensure, error};
use crate::io::{self, Encoding};
use crate::log::warning;
use crate::matrix::Matrix;

impl Nnet {
    pub fn from_transform(matrix: Matrix) -> Result<Self> {
        Self::checked(vec![component(
            Type::LinearTransform,
            (matrix.cols(), matrix.rows()),
            [("linearity", matrix.into())],
        )])
    }

    /// A shift to mean 0, and a scaling to this `deviation`.
    pub fn from_cmvn(
        statistics: &Matrix<f64>,
        deviation: f32,
        variance_floor: f32,
        rate: f32,
    ) -> Result<Self> {
        let (rows, cols) = (statistics.rows(), statistics.cols());
        ensure!(
            rows == 2 && cols > 1,
            "CMVN statistics have 2 rows and at least 2 columns, not {rows}x{cols}"
        );
        let (dim, count) = (cols - 1, statistics[(0, cols - 1)]);
        ensure!(count > 0.0, "the CMVN statistics count {count} frames");
        let (mut shifts, mut scales) = (Vec::new(), Vec::new());
        for col in 0..dim {
            let mean = (statistics[(0, col)] / count) as f32;
            let variance = (statistics[(1, col)] / count - f64::from(mean * mean)) as f32;
            if variance <= variance_floor {
                warning!(
                    "Raising the variance {variance} of column {col} to the floor of {variance_floor}"
                );
            }
            shifts.push(-mean);
            scales.push(
                (f64::from(deviation) / f64::from(variance.max(variance_floor)).sqrt()) as f32,
            );
        }
        let layer = |kind, name, values: Vec<f32>| {
            component(
                kind,
                (dim, dim),
                [("<LearnRateCoef>", rate.into()), (name, values.into())],
            )
        };
        Self::checked(vec![
            layer(Type::AddShift, "shift_data", shifts),
            layer(Type::Rescale, "scale_data", scales),
        ])
    }

    pub fn append(mut self, other: Self) -> Result<Self> {
        self.components.extend(other.components);
        Self::checked(self.components)
    }

    pub fn remove(&mut self, first: usize, last: usize) -> Result<()> {
        let count = self.components.len();
        ensure!(
            first + last <= count,
            "cannot remove {} components from a network of {count}",
            first + last
        );
        self.components.truncate(count - last);
        self.components.drain(..first);
        Ok(())
    }

    pub fn ends_in_softmax(&self) -> bool {
        self.components
            .last()
            .is_some_and(|last| matches!(Type::of(last), Type::Softmax | Type::BlockSoftmax))
    }

    /// Removes a final softmax, and says whether there was one.
    pub fn remove_softmax(&mut self) -> bool {
        self.ends_in_softmax() && self.components.pop().is_some()
    }

    /// As in Kaldi, this does not reach into nested networks.
    pub fn set_dropout_rate(&mut self, rate: f32) -> Result<()> {
        ensure!(
            (0.0..1.0).contains(&rate),
            "the dropout rate must be at least 0 and less than 1, not {rate}"
        );
        self.components
            .iter_mut()
            .filter(|c| Type::of(c) == Type::Dropout)
            .for_each(|dropout| dropout.set("<DropoutRate>", rate));
        Ok(())
    }

    /// A network inside the given or the first ParallelComponent. Both count from 1.
    pub fn parallel_branch(&self, parallel: Option<usize>, branch: usize) -> Result<Self> {
        let mut candidates = self
            .components
            .iter()
            .zip(1..)
            .filter(|(_, number)| parallel.is_none_or(|wanted| wanted == *number));
        let Some((found, _)) = candidates.find(|(c, _)| Type::of(c) == Type::Parallel) else {
            bail!(
                "there is no ParallelComponent{}",
                parallel
                    .map(|number| format!(" at position {number}"))
                    .unwrap_or_default()
            );
        };
        let branches = found.networks(NETWORKS);
        let components = branches
            .get(branch.wrapping_sub(1))
            .ok_or_else(|| error!("there is no network {branch} among its {}", branches.len()))?;
        Ok(Self {
            components: components.clone(),
        })
    }

    /// Writes an RBM as the bare components that recipes join with `cat`.
    pub fn write_rbm_as_layers(&self, name: &str, encoding: Encoding) -> Result<()> {
        let rbm = match &self.components[..] {
            [rbm] if Type::of(rbm) == Type::Rbm => rbm,
            _ => bail!("expected one <Rbm> component and nothing else"),
        };
        let ((input, output), has_sigmoid) = (dims(rbm), is_bernoulli(rbm)?);
        io::write_with(name, encoding, |writer| {
            write_header(
                &component(Type::AffineTransform, (input, output), []),
                writer,
            );
            writer.newline();
            rbm.recast(Type::BiasedLinearity, &["linearity", "bias"])
                .write_fields(writer);
            if has_sigmoid {
                write_header(&component(Type::Sigmoid, (output, output), []), writer);
            }
            writer.newline();
        })
    }
}
