//! Today's equivalents of the nnet1 components that Kaldi has dropped.

use super::lower::{filter_axes, pool_axes, sums_directions};
use super::{INPUT, Nnet, OUTPUT, Type, component, dims};
use crate::error::Result;
use crate::model::Component;
use crate::model::layers::{expanded, product};
use crate::model::upgrade::{Upgrade, upgrade_all};

impl Nnet {
    pub fn upgrade(&mut self, changes: &mut Vec<String>) -> Result<()> {
        upgrade_all(&mut self.components, 1, changes, upgrade)
    }
}

pub fn is_outdated(c: &Component) -> bool {
    c.had_dead_encoding
        || !matches!(upgrade(&mut c.clone(), &mut Vec::new()), Ok(Upgrade::Keep))
        || c.nested().any(is_outdated)
}

fn upgrade(c: &mut Component, changes: &mut Vec<String>) -> Result<Upgrade> {
    c.networks_mut()
        .try_for_each(|nested| upgrade_all(nested, 1, changes, upgrade))?;
    let renamed = |kind: Type| {
        vec![c.recast(
            kind,
            &[
                INPUT,
                OUTPUT,
                "<LearnRateCoef>",
                "linearity",
                "bias",
                "the frame offsets",
            ],
        )]
    };
    Ok(Upgrade::Replace(match Type::of(c) {
        Type::BiasedLinearity => renamed(Type::AffineTransform),
        Type::AffineTransformNobias => renamed(Type::LinearTransform),
        Type::Expand => renamed(Type::Splice),
        Type::Convolutional2D => vec![dense_convolution(c)?],
        Type::AveragePooling2D | Type::MaxPooling2D => lined_up_pooling(c)?,
        Type::BlstmProjected if sums_directions(c) => {
            let (dim, mut joined) = (dims(c).1, c.clone());
            joined.set(OUTPUT, product(&[2, dim])?);
            let mut sum = expanded(dim, 2 * dim)?;
            (0..2 * dim).for_each(|col| sum[(col % dim, col)] = 1.0);
            vec![
                joined,
                component(
                    Type::LinearTransform,
                    (2 * dim, dim),
                    [("linearity", sum.into()), ("<LearnRateCoef>", 0f32.into())],
                ),
            ]
        }
        Type::AffineTransform
        | Type::LinearTransform
        | Type::Splice
        | Type::Convolutional
        | Type::LstmProjected
        | Type::BlstmProjected
        | Type::Recurrent
        | Type::Softmax
        | Type::HiddenSoftmax
        | Type::BlockSoftmax
        | Type::Sigmoid
        | Type::Tanh
        | Type::ParametricRelu
        | Type::Dropout
        | Type::LengthNorm
        | Type::Rbm
        | Type::Copy
        | Type::AddShift
        | Type::Rescale
        | Type::KlHmm
        | Type::AveragePooling
        | Type::MaxPooling
        | Type::SentenceAveraging
        | Type::SimpleSentenceAveraging
        | Type::FramePooling
        | Type::Parallel
        | Type::MultiBasis => return Ok(Upgrade::Keep),
    }))
}

fn dense_convolution(c: &Component) -> Result<Component> {
    let ((input, output), [across, down], filters) =
        (dims(c), filter_axes(c)?, c.matrix("<Filters>"));
    let (channels, channels_last, mut weights) = (
        input / (across.len * down.len),
        c.int("<ConnectFmap>") == 1,
        expanded(output, input)?,
    );
    for row in 0..output {
        let (position, filter) = (row / filters.rows(), row % filters.rows());
        for (tap, &weight) in filters.row(filter).iter().enumerate() {
            let x = position / down.positions() * across.step + tap / channels / down.size;
            let (y, channel) = (
                position % down.positions() * down.step + tap / channels % down.size,
                tap % channels,
            );
            weights[(
                row,
                if channels_last {
                    (x * down.len + y) * channels + channel
                } else {
                    (x * channels + channel) * down.len + y
                },
            )] = weight;
        }
    }
    let bias: Vec<f32> = (0..output)
        .map(|row| {
            c.vector("<Bias>")
                .get(row % filters.rows())
                .copied()
                .unwrap_or(0.0)
        })
        .collect();
    Ok(component(
        Type::AffineTransform,
        (input, output),
        [("linearity", weights.into()), ("bias", bias.into())],
    ))
}

/// A copy that puts each window's members one after another, and a pooling along that one axis.
fn lined_up_pooling(c: &Component) -> Result<Vec<Component>> {
    let ((input, output), [across, down]) = (dims(c), pool_axes(c)?);
    let (channels, area) = (input / (across.len * down.len), across.size * down.size);
    let lined_up = product(&[output, area])?;
    let columns = (0..lined_up).map(|column| {
        let (window, member, channel) = (
            column / channels / area,
            column / channels % area,
            column % channels,
        );
        let x = window / down.positions() * across.step + member / down.size;
        let y = window % down.positions() * down.step + member % down.size;
        ((x * down.len + y) * channels + channel + 1) as i32
    });
    let sizes = [
        ("<PoolSize>", area.into()),
        ("<PoolStep>", area.into()),
        ("<PoolStride>", channels.into()),
    ];
    Ok(vec![
        component(
            Type::Copy,
            (input, lined_up),
            [("a column index", columns.collect::<Vec<_>>().into())],
        ),
        component(
            if Type::of(c) == Type::MaxPooling2D {
                Type::MaxPooling
            } else {
                Type::AveragePooling
            },
            (lined_up, output),
            sizes,
        ),
    ])
}
