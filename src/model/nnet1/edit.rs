//! Makes and changes nnet1 networks.

use super::layouts::NETWORKS;
use super::lower::has_bernoulli_outputs;
use super::{Dims, Nnet, Type, new_component, write_header};
use crate::error::{Result, bail, ensure};
use crate::io::{self, Encoding};
use crate::log::warning;
use crate::matrix::Matrix;
use crate::model::Component;

impl Nnet {
    /// A network that multiplies each frame by `matrix`.
    pub fn from_transform(matrix: Matrix) -> Result<Self> {
        let dims = Dims {
            input: matrix.cols(),
            output: matrix.rows(),
        };
        let fields = [("linearity", matrix.into())];
        let nnet = Self::new(vec![new_component(Type::LinearTransform, dims, fields)])?;
        nnet.check_finite()?;
        Ok(nnet)
    }

    /// A network that shifts each column to mean 0, and scales it to the standard `deviation`.
    ///
    /// Row 0 of the CMVN `statistics` has the sum of each column and then the number of frames.
    /// Row 1 has the sums of squares. `learn_rate_coef` is stored for Kaldi's training.
    pub fn from_cmvn(
        statistics: &Matrix<f64>,
        deviation: f32,
        variance_floor: f32,
        learn_rate_coef: f32,
    ) -> Result<Self> {
        let rows = statistics.rows();
        let cols = statistics.cols();
        ensure!(
            rows == 2 && cols > 1,
            "CMVN statistics have 2 rows and at least 2 columns, not {rows}x{cols}"
        );
        let dim = cols - 1;
        let count = statistics[(0, dim)];
        ensure!(count > 0.0, "the CMVN statistics count {count} frames");

        let mut shifts = Vec::new();
        let mut scales = Vec::new();
        for col in 0..dim {
            let mean = (statistics[(0, col)] / count) as f32;
            let mean_square = statistics[(1, col)] / count;
            let variance = (mean_square - f64::from(mean * mean)) as f32;
            if variance <= variance_floor {
                warning!(
                    "Raising the variance {variance} of column {col} to the floor of {variance_floor}"
                );
            }
            let floored_variance = f64::from(variance.max(variance_floor));
            shifts.push(-mean);
            scales.push((f64::from(deviation) / floored_variance.sqrt()) as f32);
        }

        let layer = |kind, name, values: Vec<f32>| {
            let fields = [
                ("<LearnRateCoef>", learn_rate_coef.into()),
                (name, values.into()),
            ];
            new_component(kind, Dims::square(dim), fields)
        };
        let nnet = Self::new(vec![
            layer(Type::AddShift, "shift_data", shifts),
            layer(Type::Rescale, "scale_data", scales),
        ])?;
        nnet.check_finite()?;
        Ok(nnet)
    }

    /// This network followed by `other`, which must take as many columns as this one gives.
    pub fn append(mut self, other: Self) -> Result<Self> {
        self.components.extend(other.components);
        Self::new(self.components)
    }

    /// Removes a number of components from each end.
    pub fn remove(&mut self, from_start: usize, from_end: usize) -> Result<()> {
        let count = self.components.len();
        let removed = from_start.saturating_add(from_end);
        ensure!(
            removed <= count,
            "cannot remove {removed} components from a network of {count}"
        );
        self.components.truncate(count - from_end);
        self.components.drain(..from_start);
        Ok(())
    }

    pub fn ends_in_softmax(&self) -> bool {
        let last_type = self.components.last().map(Type::of);
        matches!(last_type, Some(Type::Softmax | Type::BlockSoftmax))
    }

    /// Removes a final softmax, and says whether there was one.
    pub fn remove_softmax(&mut self) -> bool {
        let had_softmax = self.ends_in_softmax();
        if had_softmax {
            self.components.pop();
        }
        had_softmax
    }

    /// Sets the share of values that each `Dropout` drops. As in Kaldi, nested networks keep theirs.
    pub fn set_dropout_rate(&mut self, rate: f32) -> Result<()> {
        ensure!(
            (0.0..1.0).contains(&rate),
            "the dropout rate must be at least 0 and less than 1, not {rate}"
        );
        for component in &mut self.components {
            if Type::of(component) == Type::Dropout {
                component.set("<DropoutRate>", rate);
            }
        }
        Ok(())
    }

    /// Copies one network out of the `ParallelComponent` at `position`, or out of the first one.
    ///
    /// `position` and `branch` both count from 1.
    pub fn parallel_branch(&self, position: Option<usize>, branch: usize) -> Result<Self> {
        let branches = self.find_parallel(position)?.networks(NETWORKS);
        ensure!(
            (1..=branches.len()).contains(&branch),
            "there is no network {branch} among its {}",
            branches.len()
        );
        let components = branches[branch - 1].clone();
        Ok(Self { components })
    }

    fn find_parallel(&self, position: Option<usize>) -> Result<&Component> {
        for (index, component) in self.components.iter().enumerate() {
            let is_in_place = position.is_none_or(|position| position == index + 1);
            if is_in_place && Type::of(component) == Type::Parallel {
                return Ok(component);
            }
        }
        match position {
            Some(position) => bail!("there is no ParallelComponent at position {position}"),
            None => bail!("there is no ParallelComponent"),
        }
    }

    /// Writes this network, which must be one RBM, as an affine layer and its sigmoid.
    ///
    /// As in Kaldi's `rbm-convert-to-nnet`, the components are bare, for recipes to join with `cat`.
    pub fn write_rbm_as_layers(
        &self,
        context: &io::Context,
        name: &str,
        encoding: Encoding,
    ) -> Result<()> {
        let rbm = match &self.components[..] {
            [rbm] if Type::of(rbm) == Type::Rbm => rbm,
            _ => bail!("expected one <Rbm> component and nothing else"),
        };
        let dims = Dims::of(rbm);
        let has_sigmoid = has_bernoulli_outputs(rbm)?;
        // Kaldi writes no learning rates here, and this type's layout is the affine one without them.
        let parameters = rbm.recast(Type::BiasedLinearity, &["linearity", "bias"]);
        context.write_with(name, encoding, |writer| {
            write_header(Type::AffineTransform, dims, writer);
            writer.newline();
            parameters.write_fields(writer);
            if has_sigmoid {
                write_header(Type::Sigmoid, Dims::square(dims.output), writer);
            }
            writer.newline();
        })
    }
}
