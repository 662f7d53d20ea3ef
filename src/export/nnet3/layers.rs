//! The graph's operations out of nnet3's components.

use crate::error::{Result, bail, ensure};
use crate::graph::Linear;
use crate::matrix::Matrix;
use crate::model::Value;
use crate::model::layers::{LEAST_MEAN_SQUARE, LEAST_PROBABILITY, expanded};
use crate::model::nnet3::{Assembly, Type};
use crate::ops::{Binary, Group, Reduction, RowOp, Stage, Unary};

#[derive(Clone)]
pub struct Signal {
    pub descriptor: String,
    pub dim: usize,
}

impl Signal {
    /// Wraps it in a function of descriptors, whose other arguments are `rest`.
    pub fn inside(self, function: &str, rest: &str) -> Self {
        Self {
            descriptor: format!("{function}({}{rest})", self.descriptor),
            ..self
        }
    }

    fn join(function: &str, parts: &[Self], dim: usize) -> Self {
        let descriptor = parts
            .iter()
            .map(|part| part.descriptor.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let list = Self { descriptor, dim };
        if parts.len() == 1 {
            list
        } else {
            list.inside(function, "")
        }
    }

    /// Only a component can read the result.
    pub fn append(parts: &[Self]) -> Self {
        Self::join("Append", parts, parts.iter().map(|part| part.dim).sum())
    }

    pub fn sum(terms: &[Self]) -> Self {
        Self::join("Sum", terms, terms[0].dim)
    }
}

pub fn check_stage(stage: &Stage) -> Result<()> {
    match *stage {
        Stage::Map(Unary::AbsPow(power)) if power != 1.0 && power != 2.0 => {
            bail!("it has no nnet3 form: nothing there raises to the power {power}")
        }
        Stage::Map(Unary::Exp | Unary::Above(_)) => {
            bail!("it has no nnet3 form: nothing there computes its function")
        }
        _ => Ok(()),
    }
}

fn are_neighbours(groups: &[Group], dim: usize) -> bool {
    groups.iter().all(|group| group.count > 0)
        && groups.iter().flat_map(|group| group.columns()).eq(0..dim)
}

type Fields = Vec<(&'static str, Value)>;

impl Assembly {
    fn layer(&mut self, kind: Type, fields: Fields, x: Signal, dim: usize) -> Result<Signal> {
        Ok(Signal {
            descriptor: self.add(kind, fields, &x.descriptor)?,
            dim,
        })
    }

    fn pointwise(&mut self, kind: Type, x: Signal) -> Result<Signal> {
        let dim = x.dim;
        self.layer(kind, vec![("<Dim>", dim.into())], x, dim)
    }

    fn narrowing(&mut self, kind: Type, x: Signal, dim: usize) -> Result<Signal> {
        self.layer(
            kind,
            vec![("<InputDim>", x.dim.into()), ("<OutputDim>", dim.into())],
            x,
            dim,
        )
    }

    pub fn copy(&mut self, x: Signal) -> Result<Signal> {
        self.pointwise(Type::NoOp, x)
    }

    /// The name of a node that holds `x`.
    pub fn named(&mut self, x: Signal) -> Result<String> {
        Ok(if self.has_columns(&x.descriptor) {
            x
        } else {
            self.copy(x)?
        }
        .descriptor)
    }

    /// `x` is a node, or will be.
    pub fn columns(&mut self, x: Signal, start: usize, dim: usize) -> Result<Signal> {
        Ok(if dim == x.dim {
            x
        } else {
            Signal {
                descriptor: self.add_range(&x.descriptor, start, dim),
                dim,
            }
        })
    }

    fn scale(&mut self, x: Signal, factors: Vec<f32>) -> Result<Signal> {
        let dim = x.dim;
        self.layer(Type::FixedScale, vec![("<Scales>", factors.into())], x, dim)
    }

    pub fn shift(&mut self, x: Signal, terms: Vec<f32>) -> Result<Signal> {
        let dim = x.dim;
        self.layer(Type::FixedBias, vec![("<Bias>", terms.into())], x, dim)
    }

    pub fn multiply(
        &mut self,
        x: Signal,
        Linear { weights, blocks }: &Linear,
        bias: Vec<f32>,
    ) -> Result<Signal> {
        let (dim, first) = (bias.len(), &weights[0]);
        let is_diagonal = blocks.iter().enumerate().all(|(index, block)| {
            let matrix = &weights[block.weights];
            (matrix.rows(), matrix.cols() * blocks.len()) == (first.rows(), x.dim)
                && matches!(block.runs[..], [run] if (run.column, run.width) == (index * matrix.cols(), matrix.cols()))
        });
        let mut fields = vec![("<BiasParams>", bias.into())];
        let (kind, matrix): (_, Value) = if is_diagonal && blocks.len() == 1 {
            (Type::Affine, first.clone().into())
        } else if is_diagonal {
            let mut stack = expanded(dim, first.cols())?;
            let values = blocks
                .iter()
                .flat_map(|block| weights[block.weights].as_slice());
            stack
                .as_mut_slice()
                .iter_mut()
                .zip(values)
                .for_each(|(place, value)| *place = *value);
            fields.push(("<NumBlocks>", blocks.len().into()));
            (Type::BlockAffine, stack.into())
        } else {
            let mut dense = expanded(dim, x.dim)?;
            for (block, run) in blocks
                .iter()
                .flat_map(|block| block.runs.iter().map(move |run| (block, run)))
            {
                let matrix = &weights[block.weights];
                for (row, k) in
                    (0..matrix.rows()).flat_map(|row| (0..run.width).map(move |k| (row, k)))
                {
                    dense[(block.target + row, run.column + k)] += matrix[(row, run.depth + k)];
                }
            }
            (Type::Affine, dense.into())
        };
        fields.push(("<LinearParams>", matrix));
        self.layer(kind, fields, x, dim)
    }

    /// Each output is the sum of the columns of one group.
    fn sum_columns(&mut self, x: Signal, groups: &[Group]) -> Result<Signal> {
        let dim = groups.len();
        if are_neighbours(groups, x.dim) {
            let sizes: Vec<i32> = groups.iter().map(|group| group.count as i32).collect();
            return self.layer(Type::SumGroup, vec![("<Sizes>", sizes.into())], x, dim);
        }
        let mut ones: Matrix = expanded(dim, x.dim)?;
        groups
            .iter()
            .enumerate()
            .for_each(|(row, group)| group.columns().for_each(|col| ones[(row, col)] += 1.0));
        self.layer(
            Type::FixedAffine,
            vec![
                ("<LinearParams>", ones.into()),
                ("<BiasParams>", vec![0f32; dim].into()),
            ],
            x,
            dim,
        )
    }

    fn gather(&mut self, x: Signal, columns: &[u32]) -> Result<Signal> {
        let (mut sorted, dim) = (columns.to_vec(), x.dim);
        sorted.sort_unstable();
        if !sorted.iter().copied().eq(0..dim as u32) {
            let groups: Vec<_> = columns
                .iter()
                .map(|&start| Group {
                    start,
                    count: 1,
                    step: 1,
                })
                .collect();
            return self.sum_columns(x, &groups);
        }
        if sorted == columns {
            return Ok(x);
        }
        let columns: Vec<i32> = columns.iter().map(|&column| column as i32).collect();
        self.layer(Type::Permute, vec![("<ColumnMap>", columns.into())], x, dim)
    }

    pub fn softmax(&mut self, x: Signal, sizes: &[u32], log: bool) -> Result<Signal> {
        let (whole, mut parts, mut start) = (
            Signal {
                dim: x.dim,
                descriptor: self.named(x)?,
            },
            Vec::new(),
            0,
        );
        for &size in sizes {
            let block = self.columns(whole.clone(), start, size as usize)?;
            parts.push(self.pointwise(if log { Type::LogSoftmax } else { Type::Softmax }, block)?);
            start += size as usize;
        }
        if let [only] = &parts[..] {
            Ok(only.clone())
        } else {
            self.copy(Signal::append(&parts))
        }
    }

    pub fn row_op(&mut self, x: Signal, op: &RowOp) -> Result<Signal> {
        match op {
            RowOp::Gather(columns) => self.gather(x, columns),
            RowOp::Reduce(reduction, groups) => self.reduce(x, *reduction, groups),
            RowOp::Softmax { sizes, log } => self.softmax(x, sizes, *log),
            &RowOp::Normalize {
                block,
                rms,
                append_log,
                ..
            } => {
                let dim = x.dim + usize::from(append_log) * x.dim / block;
                let sizes = [("<InputDim>", x.dim.into()), ("<BlockDim>", block.into())];
                let settings = [
                    ("<TargetRms>", rms.into()),
                    ("<AddLogStddev>", append_log.into()),
                ];
                self.layer(
                    Type::Normalize,
                    sizes.into_iter().chain(settings).collect(),
                    x,
                    dim,
                )
            }
            RowOp::SumToOne => {
                bail!("it has no nnet3 form: nothing there divides a row by its sum")
            }
        }
    }

    fn reduce(&mut self, x: Signal, reduction: Reduction, groups: &[Group]) -> Result<Signal> {
        let (dim, size) = (groups.len(), groups[0].count as usize);
        match reduction {
            Reduction::Sum => return self.sum_columns(x, groups),
            Reduction::Norm(1.0) => {
                return self
                    .map(x, Unary::AbsPow(1.0))
                    .and_then(|x| self.sum_columns(x, groups));
            }
            Reduction::Norm(2.0) | Reduction::Max => {}
            Reduction::Norm(p) => {
                bail!("it has no nnet3 form: the p-norm there has p = 2, not {p}")
            }
            Reduction::LogSum => bail!("it has no nnet3 form: nothing there sums exponentials"),
        }
        ensure!(
            groups.iter().all(|group| group.count as usize == size),
            "it has no nnet3 form: its groups differ in size"
        );
        crate::model::layers::product(&[dim, size])?;
        let columns: Vec<u32> = groups
            .iter()
            .flat_map(|group| group.columns())
            .map(|column| column as u32)
            .collect();
        let lined_up = self.gather(x, &columns)?;
        if reduction != Reduction::Max {
            return self.narrowing(Type::Pnorm, lined_up, dim);
        }
        let along = [
            ("<InputXDim>", lined_up.dim),
            ("<PoolXSize>", size),
            ("<PoolXStep>", size),
        ];
        let across = [
            "<InputYDim>",
            "<InputZDim>",
            "<PoolYSize>",
            "<PoolZSize>",
            "<PoolYStep>",
            "<PoolZStep>",
        ];
        let fields = along
            .into_iter()
            .chain(across.map(|name| (name, 1)))
            .map(|(name, size)| (name, size.into()));
        self.layer(Type::Maxpooling, fields.collect(), lined_up, dim)
    }

    pub fn stage(
        &mut self,
        x: Signal,
        stage: &Stage,
        operands: &mut impl Iterator<Item = Signal>,
    ) -> Result<Signal> {
        match stage {
            Stage::Map(function) => self.map(x, *function),
            Stage::Scale(factors) => self.scale(x, factors.clone()),
            Stage::Shift(terms) => self.shift(x, terms.clone()),
            Stage::With(op) => self.combine(
                x,
                *op,
                operands.next().expect("each such stage has an operand"),
            ),
        }
    }

    fn combine(&mut self, x: Signal, op: Binary, y: Signal) -> Result<Signal> {
        let dim = x.dim;
        match op {
            Binary::Add => self.copy(Signal::sum(&[x, y])),
            Binary::Mul => self.narrowing(Type::ElementwiseProduct, Signal::append(&[x, y]), dim),
            Binary::Max => {
                let pairs: Vec<_> = (0..dim as u32)
                    .map(|start| Group {
                        start,
                        count: 2,
                        step: dim as u32,
                    })
                    .collect();
                self.reduce(Signal::append(&[x, y]), Reduction::Max, &pairs)
            }
            Binary::Assign => Ok(y),
        }
    }

    fn chain(&mut self, x: &Signal, functions: &[Unary]) -> Result<Signal> {
        functions
            .iter()
            .try_fold(x.clone(), |x, &function| self.map(x, function))
    }

    pub fn map(&mut self, x: Signal, function: Unary) -> Result<Signal> {
        use Unary::{AbsPow, Clamp, Log, Plus, Sigmoid, SoftHinge, Tanh, Times};
        const NEGATE: Unary = Times(-1.0);
        let dim = x.dim;
        let terms = match function {
            Sigmoid => return self.pointwise(Type::Sigmoid, x),
            Tanh => return self.pointwise(Type::Tanh, x),
            Unary::RELU => return self.pointwise(Type::RectifiedLinear, x),
            Times(factor) => return self.scale(x, vec![factor; dim]),
            Plus(term) => return self.shift(x, vec![term; dim]),
            Log => return self.log(x),
            AbsPow(2.0) => return self.combine(x.clone(), Binary::Mul, x),
            AbsPow(1.0) => vec![
                self.chain(&x, &[Unary::RELU])?,
                self.chain(&x, &[NEGATE, Unary::RELU])?,
            ],
            SoftHinge => vec![
                self.chain(&x, &[Unary::RELU])?,
                self.chain(&x, &[AbsPow(1.0), Sigmoid, Log, NEGATE])?,
            ],
            // These are the floors that softmax, pooling and the log below have anyway.
            Clamp(LEAST_PROBABILITY | -1e20, f32::INFINITY) => return Ok(x),
            Clamp(low, high) => {
                let mut terms = vec![x.clone()];
                if low.is_finite() {
                    terms.push(self.chain(&x, &[NEGATE, Plus(low), Unary::RELU])?);
                }
                if high.is_finite() {
                    terms.push(self.chain(&x, &[Plus(-high), Unary::RELU, NEGATE])?);
                }
                terms
            }
            _ => return check_stage(&Stage::Map(function)).map(|()| x),
        };
        self.copy(Signal::sum(&terms))
    }

    /// The log, with Kaldi's floor. nnet3 has no such component, but a normalisation
    /// of blocks of one column appends the log of each, and scaling moves its floor to the right place.
    fn log(&mut self, x: Signal) -> Result<Signal> {
        let (dim, factor) = (x.dim, LEAST_MEAN_SQUARE.sqrt() / LEAST_PROBABILITY);
        let scaled = self.chain(&x, &[Unary::RELU, Unary::Times(factor)])?;
        let pairs = self.row_op(
            scaled,
            &RowOp::Normalize {
                block: 1,
                rms: 1.0,
                floor: 0.0,
                append_log: true,
            },
        )?;
        let odd_first: Vec<u32> = [1, 0]
            .into_iter()
            .flat_map(|first| (first..2 * dim as u32).step_by(2))
            .collect();
        let sorted = self.gather(pairs, &odd_first)?;
        let logs = self.columns(sorted, 0, dim)?;
        self.map(logs, Unary::Plus(-factor.ln()))
    }
}
