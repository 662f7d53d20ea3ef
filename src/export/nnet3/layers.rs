//! Builds the graph's multiplies and row operations out of nnet3's components.
//!
//! Each method adds components that read `input`, and returns the descriptor of their output. An
//! operation that no components can express fails, with a message that begins "it has no nnet3
//! form".

use super::descriptor::Descriptor;
use crate::error::{Result, bail, ensure};
use crate::graph::Linear;
use crate::matrix::Matrix;
use crate::model::Value;
use crate::model::layers::{bounded_zeros, checked_dim};
use crate::model::nnet3::{Assembly, Type};
use crate::ops::{Group, Reduction, RowOp, Unary};

/// The fields of a component that differ from their defaults, each under its token.
type Fields = Vec<(&'static str, Value)>;

/// Single components.
impl Assembly {
    /// Adds one component of type `kind`, and a node that applies it to `input`.
    pub(super) fn component(
        &mut self,
        kind: Type,
        fields: Fields,
        input: Descriptor,
        output_dim: usize,
    ) -> Result<Descriptor> {
        let name = self.add(kind, fields, &input.text)?;
        Ok(Descriptor::new(name, output_dim))
    }

    /// A component whose only field is its dimension.
    pub(super) fn same_dim_component(
        &mut self,
        kind: Type,
        input: Descriptor,
    ) -> Result<Descriptor> {
        let dim = input.dim;
        self.component(kind, vec![("<Dim>", dim.into())], input, dim)
    }

    /// A component whose only fields are its input and output dimensions.
    pub(super) fn reducing_component(
        &mut self,
        kind: Type,
        input: Descriptor,
        output_dim: usize,
    ) -> Result<Descriptor> {
        let fields = vec![
            ("<InputDim>", input.dim.into()),
            ("<OutputDim>", output_dim.into()),
        ];
        self.component(kind, fields, input, output_dim)
    }

    /// A new node that holds the value of `input`.
    pub(super) fn copy(&mut self, input: Descriptor) -> Result<Descriptor> {
        self.same_dim_component(Type::NoOp, input)
    }

    /// `input` as a node that [`columns`](Self::columns) can take. Kaldi takes a range of columns
    /// only from an input node or a component node, so any other descriptor is copied.
    pub(super) fn as_node(&mut self, input: Descriptor) -> Result<Descriptor> {
        if self.is_range_source(&input.text) {
            return Ok(input);
        }
        self.copy(input)
    }

    /// `width` columns of `node`, from `start` on. The range refers to `node` by name, so in a
    /// cycle it need not have been added yet.
    pub(super) fn columns(&mut self, node: Descriptor, start: usize, width: usize) -> Descriptor {
        if width == node.dim {
            return node;
        }
        Descriptor::new(self.add_range(&node.text, start, width), width)
    }
}

/// Multiplies.
impl Assembly {
    /// Multiplies by the weights of `linear`, and adds `bias`. A dense or block-diagonal layer
    /// keeps its form. Any other, such as a convolution, is written out as a dense one.
    pub(super) fn multiply(
        &mut self,
        input: Descriptor,
        linear: &Linear,
        bias: Vec<f32>,
    ) -> Result<Descriptor> {
        let output_dim = bias.len();
        let block_count = linear.blocks.len();
        let mut fields = vec![("<BiasParams>", bias.into())];
        let kind = if !is_block_diagonal(linear, input.dim) {
            let weights = dense_weights(linear, output_dim, input.dim)?;
            fields.push(("<LinearParams>", weights.into()));
            Type::Affine
        } else if block_count == 1 {
            fields.push(("<LinearParams>", linear.weights[0].clone().into()));
            Type::Affine
        } else {
            let weights = stacked_blocks(linear, output_dim)?;
            fields.push(("<NumBlocks>", block_count.into()));
            fields.push(("<LinearParams>", weights.into()));
            Type::BlockAffine
        };
        self.component(kind, fields, input, output_dim)
    }
}

/// Whether all blocks have one shape, and each reads its own equal share of the input, in order.
fn is_block_diagonal(linear: &Linear, input_dim: usize) -> bool {
    let block_rows = linear.weights[0].rows();
    linear.blocks.iter().enumerate().all(|(index, block)| {
        let weights = &linear.weights[block.weights];
        let [run] = block.runs[..] else {
            return false;
        };
        weights.rows() == block_rows
            && weights.cols() * linear.blocks.len() == input_dim
            && run.column == index * weights.cols()
            && run.width == weights.cols()
    })
}

/// The blocks of a block-diagonal layer, one below the other, as `BlockAffineComponent` holds them.
fn stacked_blocks(linear: &Linear, output_dim: usize) -> Result<Matrix> {
    let mut stack = bounded_zeros(output_dim, linear.weights[0].cols())?;
    let values = linear
        .blocks
        .iter()
        .flat_map(|block| linear.weights[block.weights].as_slice());
    for (entry, value) in stack.as_mut_slice().iter_mut().zip(values) {
        *entry = *value;
    }
    Ok(stack)
}

/// The dense matrix that gives the same product as `linear`.
///
/// Each run of a block copies the weights' columns from `run.depth` on to the input columns from
/// `run.column` on. The block's rows begin at output `block.target`.
fn dense_weights(linear: &Linear, output_dim: usize, input_dim: usize) -> Result<Matrix> {
    let mut dense = bounded_zeros(output_dim, input_dim)?;
    for block in &linear.blocks {
        let weights = &linear.weights[block.weights];
        for run in &block.runs {
            for row in 0..weights.rows() {
                for col in 0..run.width {
                    dense[(block.target + row, run.column + col)] +=
                        weights[(row, run.depth + col)];
                }
            }
        }
    }
    Ok(dense)
}

/// Row operations.
impl Assembly {
    pub(super) fn row_op(&mut self, input: Descriptor, op: &RowOp) -> Result<Descriptor> {
        match op {
            RowOp::Gather(columns) => self.gather(input, columns),
            RowOp::Reduce(reduction, groups) => self.reduce(input, *reduction, groups),
            RowOp::Softmax { sizes, log } => self.softmax(input, sizes, *log),
            // nnet3 has no field for the floor of the mean square, and always uses 2^-66. The
            // models that are lowered have that floor, or 0.
            &RowOp::Normalize {
                block,
                rms,
                append_log,
                floor: _,
            } => self.normalize(input, block, rms, append_log),
            RowOp::SumToOne => {
                bail!("it has no nnet3 form: nothing there divides a row by its sum")
            }
        }
    }

    /// Scales each block of `block_dim` columns to the root mean square `target_rms`. With
    /// `append_log`, each block is followed by the log of the root mean square that it had.
    pub(super) fn normalize(
        &mut self,
        input: Descriptor,
        block_dim: usize,
        target_rms: f32,
        append_log: bool,
    ) -> Result<Descriptor> {
        let mut output_dim = input.dim;
        if append_log {
            output_dim += input.dim / block_dim;
        }
        let fields = vec![
            ("<InputDim>", input.dim.into()),
            ("<BlockDim>", block_dim.into()),
            ("<TargetRms>", target_rms.into()),
            ("<AddLogStddev>", append_log.into()),
        ];
        self.component(Type::Normalize, fields, input, output_dim)
    }

    /// A separate softmax, or its log, on each block of columns. The blocks have these `sizes`.
    pub(super) fn softmax(
        &mut self,
        input: Descriptor,
        sizes: &[u32],
        log: bool,
    ) -> Result<Descriptor> {
        let kind = if log { Type::LogSoftmax } else { Type::Softmax };
        let whole = self.as_node(input)?;
        let mut parts = Vec::new();
        let mut start = 0;
        for &size in sizes {
            let block = self.columns(whole.clone(), start, size as usize);
            parts.push(self.same_dim_component(kind, block)?);
            start += size as usize;
        }
        match &parts[..] {
            [only] => Ok(only.clone()),
            _ => self.copy(Descriptor::append(&parts)),
        }
    }

    /// Output column `i` is input column `columns[i]`.
    pub(super) fn gather(&mut self, input: Descriptor, columns: &[u32]) -> Result<Descriptor> {
        let dim = input.dim;
        let mut sorted = columns.to_vec();
        sorted.sort_unstable();
        let is_permutation = sorted.iter().copied().eq(0..dim as u32);
        if !is_permutation {
            // No component drops or repeats columns, but a sum over groups of one column does.
            let alone = |&start| Group {
                start,
                count: 1,
                step: 1,
            };
            let groups: Vec<Group> = columns.iter().map(alone).collect();
            return self.sum_groups(input, &groups);
        }
        if sorted == columns {
            return Ok(input);
        }
        let column_map: Vec<i32> = columns.iter().map(|&column| column as i32).collect();
        let fields = vec![("<ColumnMap>", column_map.into())];
        self.component(Type::Permute, fields, input, dim)
    }

    /// Reduces each group of columns to one output column.
    pub(super) fn reduce(
        &mut self,
        input: Descriptor,
        reduction: Reduction,
        groups: &[Group],
    ) -> Result<Descriptor> {
        match reduction {
            Reduction::Sum => self.sum_groups(input, groups),
            Reduction::Norm(1.0) => {
                let magnitudes = self.map(input, Unary::AbsPow(1.0))?;
                self.sum_groups(magnitudes, groups)
            }
            Reduction::Norm(2.0) => {
                let lined_up = self.line_up_groups(input, groups)?;
                self.reducing_component(Type::Pnorm, lined_up, groups.len())
            }
            Reduction::Max => {
                let lined_up = self.line_up_groups(input, groups)?;
                let fields = max_pooling_fields(lined_up.dim, groups[0].count as usize);
                self.component(Type::Maxpooling, fields, lined_up, groups.len())
            }
            Reduction::Norm(p) => {
                bail!("it has no nnet3 form: the p-norm there has p = 2, not {p}")
            }
            Reduction::LogSum => bail!("it has no nnet3 form: nothing there sums exponentials"),
        }
    }

    /// Rearranges the columns so that the groups follow each other. nnet3's p-norm and max pooling
    /// need that, and need groups of one size.
    fn line_up_groups(&mut self, input: Descriptor, groups: &[Group]) -> Result<Descriptor> {
        let size = groups[0].count;
        ensure!(
            groups.iter().all(|group| group.count == size),
            "it has no nnet3 form: its groups differ in size"
        );
        // Groups may overlap, so the result may be wider than the input. It must still be within
        // the limit on a layer's dimension.
        checked_dim(&[groups.len(), size as usize])?;
        let columns: Vec<u32> = groups
            .iter()
            .flat_map(|group| group.columns())
            .map(|column| column as u32)
            .collect();
        self.gather(input, &columns)
    }

    /// Each output column is the sum of the columns of one group.
    fn sum_groups(&mut self, input: Descriptor, groups: &[Group]) -> Result<Descriptor> {
        let output_dim = groups.len();
        if are_consecutive(groups, input.dim) {
            let sizes: Vec<i32> = groups.iter().map(|group| group.count as i32).collect();
            let fields = vec![("<Sizes>", sizes.into())];
            return self.component(Type::SumGroup, fields, input, output_dim);
        }
        // Any other groups are summed by a matrix, with a one for each member.
        let mut members = bounded_zeros(output_dim, input.dim)?;
        for (row, group) in groups.iter().enumerate() {
            for col in group.columns() {
                members[(row, col)] += 1.0;
            }
        }
        let fields = vec![
            ("<LinearParams>", members.into()),
            ("<BiasParams>", vec![0f32; output_dim].into()),
        ];
        self.component(Type::FixedAffine, fields, input, output_dim)
    }
}

/// Whether no group is empty, and together they list the columns from 0 to `dim` in order.
fn are_consecutive(groups: &[Group], dim: usize) -> bool {
    groups.iter().all(|group| group.count > 0)
        && groups.iter().flat_map(|group| group.columns()).eq(0..dim)
}

/// nnet3 pools over three axes. These fields use the first alone, with pools that do not overlap.
fn max_pooling_fields(input_dim: usize, pool_size: usize) -> Fields {
    let sizes = [
        ("<InputXDim>", input_dim),
        ("<PoolXSize>", pool_size),
        ("<PoolXStep>", pool_size),
        ("<InputYDim>", 1),
        ("<InputZDim>", 1),
        ("<PoolYSize>", 1),
        ("<PoolZSize>", 1),
        ("<PoolYStep>", 1),
        ("<PoolZStep>", 1),
    ];
    sizes.map(|(token, size)| (token, size.into())).into()
}
