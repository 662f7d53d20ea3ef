//! Replaces the nnet2 components that Kaldi has dropped by ones that it can read, and that compute
//! the same.

use super::edit::plain_affine;
use super::lower::{
    CONSTANT_COLUMN, FIRST_KNOT_COLUMN, SLOPE_COLUMN, input_dim, knots, mixture_group_sizes,
    reduce_group_sizes,
};
use super::{Nnet, Type};
use crate::error::{Result, bail, ensure};
use crate::matrix::Matrix;
use crate::model::Component;
use crate::model::layers::bounded_zeros;
use crate::model::upgrade::{Upgrade, upgrade_all};

/// The number of a network's first component.
const FIRST_NUMBER: usize = 0;

impl Nnet {
    /// Replaces each outdated component, and adds a line to `changes` for each. It fails at one
    /// that has no equivalent.
    pub fn upgrade(&mut self, changes: &mut Vec<String>) -> Result<()> {
        upgrade_all(
            &mut self.components,
            FIRST_NUMBER,
            changes,
            |component, _| upgrade(component),
        )
    }
}

/// Whether today's Kaldi cannot read the component as it was stored.
pub fn is_outdated(component: &Component) -> bool {
    component.is_unreadable_by_kaldi || !matches!(upgrade(component), Ok(Upgrade::Keep))
}

fn upgrade(component: &Component) -> Result<Upgrade> {
    let dim = input_dim(component)?;
    let replacement = match Type::of(component) {
        Type::MixtureProb => vec![mixture(component, dim)?],
        Type::AffineA | Type::AffineModified | Type::AffinePreconInput => {
            vec![plain_affine(component)]
        }
        Type::AffinePreconditionedOnline if component.has("<Eta>") => vec![plain_affine(component)],
        Type::Reduce => vec![sum_group(&reduce_group_sizes(component)?)],
        Type::SqrtSoftHinge => {
            let soft_hinge = component.recast(Type::SoftHinge, &["<Dim>"]);
            vec![soft_hinge, square_root(dim)]
        }
        Type::MaxAffine => max_affine(component, dim)?,
        Type::PiecewiseLinear => piecewise_linear(component.matrix("<Params>"))?,
        Type::InformationBottleneck => {
            ensure!(
                component.float("<NoiseProportion>") == 0.0,
                "today's Kaldi has no equivalent: none of its noises scales with the input"
            );
            vec![identity(dim)]
        }
        Type::PowerExpand => {
            bail!("today's Kaldi has no equivalent: none of its components makes odd powers")
        }
        Type::Dropout if !component.has("<DropoutScale>") => {
            bail!(
                "today's Kaldi has no equivalent of this early dropout; nnet-am-copy --remove-dropout takes it out"
            )
        }
        Type::SoftHinge
        | Type::Power
        | Type::Maxout
        | Type::Scale
        | Type::Sigmoid
        | Type::Tanh
        | Type::Softmax
        | Type::LogSoftmax
        | Type::RectifiedLinear
        | Type::Normalize
        | Type::Pnorm
        | Type::Maxpooling
        | Type::Affine
        | Type::AffinePreconditioned
        | Type::AffinePreconditionedOnline
        | Type::BlockAffine
        | Type::BlockAffinePreconditioned
        | Type::SumGroup
        | Type::Permute
        | Type::Dct
        | Type::FixedLinear
        | Type::FixedAffine
        | Type::FixedScale
        | Type::FixedBias
        | Type::Splice
        | Type::SpliceMax
        | Type::Dropout
        | Type::AdditiveNoise
        | Type::Convolutional1d => return Ok(Upgrade::Keep),
    };
    Ok(Upgrade::Replace(replacement))
}

fn identity(dim: usize) -> Component {
    let fields = [("<Dim>", dim.into()), ("<Scale>", 1f32.into())];
    Component::new(Type::Scale, fields)
}

fn square_root(dim: usize) -> Component {
    let fields = [
        ("<InputDim>", dim.into()),
        ("<OutputDim>", dim.into()),
        ("<Power>", 0.5f32.into()),
    ];
    Component::new(Type::Power, fields)
}

fn sum_group(sizes: &[usize]) -> Component {
    let sizes: Vec<i32> = sizes.iter().map(|&size| size as i32).collect();
    Component::new(Type::SumGroup, [("<Sizes>", sizes.into())])
}

fn fixed_affine(weights: Matrix, bias: Vec<f32>) -> Component {
    let fields = [
        ("<LinearParams>", weights.into()),
        ("<BiasParams>", bias.into()),
    ];
    Component::new(Type::FixedAffine, fields)
}

/// The smallest equivalent of a mixture: sums of groups, equal blocks, or else a dense matrix.
fn mixture(component: &Component, dim: usize) -> Result<Component> {
    if let Some(sizes) = mixture_group_sizes(component) {
        return Ok(sum_group(&sizes));
    }
    let blocks = &component.blocks("<Params>").blocks;
    let rows = blocks.iter().map(Matrix::rows).sum();
    let first = &blocks[0];
    let has_first_shape =
        |block: &Matrix| block.rows() == first.rows() && block.cols() == first.cols();
    if !blocks.iter().all(has_first_shape) {
        let fields = [("<CuMatrix>", block_diagonal(blocks, rows, dim)?.into())];
        return Ok(Component::new(Type::FixedLinear, fields));
    }
    let stacked = blocks.iter().flat_map(Matrix::as_slice).copied().collect();
    let mut affine = component.recast(Type::BlockAffine, &["<LearningRate>"]);
    affine.set("<NumBlocks>", blocks.len());
    affine.set("<LinearParams>", Matrix::new(rows, first.cols(), stacked)?);
    affine.set("<BiasParams>", vec![0f32; rows]);
    Ok(affine)
}

/// The dense matrix that has `blocks` along its diagonal. `rows` and `cols` are their totals.
fn block_diagonal(blocks: &[Matrix], rows: usize, cols: usize) -> Result<Matrix> {
    let mut dense = bounded_zeros(rows, cols)?;
    let mut first_row = 0;
    let mut first_col = 0;
    for block in blocks {
        for row in 0..block.rows() {
            for (col, &weight) in block.row(row).iter().enumerate() {
                dense[(first_row + row, first_col + col)] = weight;
            }
        }
        first_row += block.rows();
        first_col += block.cols();
    }
    Ok(dense)
}

/// An affine layer with an output for each term `weights[i][j] * input[j] + bias[i][j]`, and a
/// maxout that takes the largest term of each `i`.
fn max_affine(component: &Component, dim: usize) -> Result<Vec<Component>> {
    let weights = component.matrix("<LinearParams>");
    let bias = component.matrix("<BiasParams>").as_slice();
    let terms = bias.len();
    let mut term_weights = bounded_zeros(terms, dim)?;
    for (term, &weight) in weights.as_slice().iter().enumerate() {
        term_weights[(term, term % dim)] = weight;
    }
    let maxout_fields = [
        ("<InputDim>", terms.into()),
        ("<OutputDim>", weights.rows().into()),
    ];
    Ok(vec![
        fixed_affine(term_weights, bias.to_vec()),
        Component::new(Type::Maxout, maxout_fields),
    ])
}

/// A piecewise-linear component as one hidden layer of rectified units, two for each knot of each
/// input.
///
/// The function is a weighted sum of `x` and of each `|x - knot|`, and rectifiers give both:
///
/// ```text
/// |x - knot| = relu(x - knot) + relu(knot - x)
/// x          = relu(x - 0)    - relu(0 - x)        the middle knot is 0
/// ```
fn piecewise_linear(parameters: &Matrix) -> Result<Vec<Component>> {
    let knots = knots(parameters)?;
    let middle_knot = knots.len() / 2;
    let dim = parameters.rows();
    let units = 2 * knots.len() * dim;

    let mut hidden_weights = bounded_zeros(units, dim)?;
    let mut hidden_bias = Vec::new();
    let mut output_weights = bounded_zeros(dim, units)?;
    let mut output_bias = Vec::new();
    let mut unit = 0;
    for input in 0..dim {
        let row = parameters.row(input);
        for (index, &knot) in knots.iter().enumerate() {
            for sign in [1.0, -1.0] {
                hidden_weights[(unit, input)] = sign;
                hidden_bias.push(-sign * knot);
                let slope = if index == middle_knot {
                    sign * row[SLOPE_COLUMN]
                } else {
                    0.0
                };
                output_weights[(input, unit)] = row[FIRST_KNOT_COLUMN + index] + slope;
                unit += 1;
            }
        }
        output_bias.push(row[CONSTANT_COLUMN]);
    }
    Ok(vec![
        fixed_affine(hidden_weights, hidden_bias),
        Component::new(Type::RectifiedLinear, [("<Dim>", units.into())]),
        fixed_affine(output_weights, output_bias),
    ])
}
