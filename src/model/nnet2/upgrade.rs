//! Today's equivalents of the nnet2 components that Kaldi has dropped.

use super::edit::plain_affine;
use super::lower::{group_sizes, input_dim, knots, reduced_sizes};
use super::{Nnet, Type};
use crate::error::{Result, bail};
use crate::matrix::Matrix;
use crate::model::Component;
use crate::model::layers::expanded;
use crate::model::upgrade::{Upgrade, upgrade_all};

impl Nnet {
    pub fn upgrade(&mut self, changes: &mut Vec<String>) -> Result<()> {
        upgrade_all(&mut self.components, 0, changes, |c, _| upgrade(c))
    }
}

pub fn is_outdated(c: &Component) -> bool {
    c.had_dead_encoding || !matches!(upgrade(c), Ok(Upgrade::Keep))
}

fn upgrade(c: &Component) -> Result<Upgrade> {
    let dim = input_dim(c)?;
    Ok(Upgrade::Replace(match Type::of(c) {
        Type::MixtureProb => vec![mixture(c, dim)?],
        Type::AffineA | Type::AffineModified | Type::AffinePreconInput => {
            vec![plain_affine(c)]
        }
        Type::AffinePreconditionedOnline if c.has("<Eta>") => vec![plain_affine(c)],
        Type::Reduce => vec![sum_group(&reduced_sizes(c)?)],
        Type::SqrtSoftHinge => {
            let root = Component::new(
                Type::Power,
                [
                    ("<InputDim>", dim.into()),
                    ("<OutputDim>", dim.into()),
                    ("<Power>", 0.5f32.into()),
                ],
            );
            vec![c.recast(Type::SoftHinge, &["<Dim>"]), root]
        }
        Type::MaxAffine => {
            let (weights, bias) = (
                c.matrix("<LinearParams>"),
                c.matrix("<BiasParams>").as_slice(),
            );
            let mut terms = expanded(bias.len(), dim)?;
            weights
                .as_slice()
                .iter()
                .enumerate()
                .for_each(|(term, &weight)| terms[(term, term % dim)] = weight);
            let largest = Component::new(
                Type::Maxout,
                [
                    ("<InputDim>", bias.len().into()),
                    ("<OutputDim>", weights.rows().into()),
                ],
            );
            vec![fixed_affine(terms, bias.to_vec()), largest]
        }
        Type::PiecewiseLinear => piecewise_linear(c.matrix("<Params>"))?,
        Type::InformationBottleneck if c.float("<NoiseProportion>") == 0.0 => {
            vec![Component::new(
                Type::Scale,
                [("<Dim>", dim.into()), ("<Scale>", 1f32.into())],
            )]
        }
        Type::InformationBottleneck => {
            bail!("today's Kaldi has no equivalent: none of its noises scales with the input")
        }
        Type::PowerExpand => {
            bail!("today's Kaldi has no equivalent: none of its components makes odd powers")
        }
        Type::Dropout if !c.has("<DropoutScale>") => {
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
    }))
}

fn sum_group(sizes: &[usize]) -> Component {
    Component::new(
        Type::SumGroup,
        [(
            "<Sizes>",
            sizes
                .iter()
                .map(|&size| size as i32)
                .collect::<Vec<_>>()
                .into(),
        )],
    )
}

fn fixed_affine(weights: Matrix, bias: Vec<f32>) -> Component {
    Component::new(
        Type::FixedAffine,
        [
            ("<LinearParams>", weights.into()),
            ("<BiasParams>", bias.into()),
        ],
    )
}

/// The smallest equivalent: sums of groups, equal blocks, or else a dense matrix.
fn mixture(c: &Component, dim: usize) -> Result<Component> {
    if let Some(sizes) = group_sizes(c) {
        return Ok(sum_group(&sizes));
    }
    let blocks = &c.blocks("<Params>").blocks;
    let rows = blocks.iter().map(Matrix::rows).sum();
    if blocks
        .iter()
        .all(|block| (block.rows(), block.cols()) == (blocks[0].rows(), blocks[0].cols()))
    {
        let stack = Matrix::new(
            rows,
            blocks[0].cols(),
            blocks.iter().flat_map(Matrix::as_slice).copied().collect(),
        )?;
        let mut affine = c.recast(Type::BlockAffine, &["<LearningRate>"]);
        affine.set("<NumBlocks>", blocks.len());
        affine.set("<LinearParams>", stack);
        affine.set("<BiasParams>", vec![0f32; rows]);
        return Ok(affine);
    }
    let (mut dense, mut top, mut left) = (expanded(rows, dim)?, 0, 0);
    for block in blocks {
        for (at, &weight) in block.as_slice().iter().enumerate() {
            dense[(top + at / block.cols(), left + at % block.cols())] = weight;
        }
        (top, left) = (top + block.rows(), left + block.cols());
    }
    Ok(Component::new(
        Type::FixedLinear,
        [("<CuMatrix>", dense.into())],
    ))
}

/// `|x - c|` is the sum of two rectified units, and the pair at the knot 0 also gives `x` as their difference.
fn piecewise_linear(parameters: &Matrix) -> Result<Vec<Component>> {
    let (knots, dim) = (knots(parameters)?, parameters.rows());
    let units = 2 * knots.len() * dim;
    let (mut spread, mut offsets, mut gather) =
        (expanded(units, dim)?, Vec::new(), expanded(dim, units)?);
    for unit in 0..units {
        let (input, knot, sign) = (
            unit / 2 / knots.len(),
            unit / 2 % knots.len(),
            if unit % 2 == 0 { 1.0 } else { -1.0 },
        );
        spread[(unit, input)] = sign;
        offsets.push(-sign * knots[knot]);
        let slope = if knot == knots.len() / 2 {
            sign * parameters[(input, 1)]
        } else {
            0.0
        };
        gather[(input, unit)] = parameters[(input, 2 + knot)] + slope;
    }
    let constants = (0..dim).map(|input| parameters[(input, 0)]).collect();
    Ok(vec![
        fixed_affine(spread, offsets),
        Component::new(Type::RectifiedLinear, [("<Dim>", units.into())]),
        fixed_affine(gather, constants),
    ])
}
