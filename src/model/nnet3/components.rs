//! What each nnet3 component computes, in test mode.

use std::collections::BTreeSet;

use super::Type;
use super::attention::Attention;
use super::statistics::batch_moments_in_use;
use crate::error::{Result, ensure, error};
use crate::graph::{Builder, ColumnGroup, Expr, Source, Term, Time, Window};
use crate::model::Component;
use crate::model::layers::{self, LEAST_MEAN_SQUARE, Lstm, Pooling, Slide, product, quotient};
use crate::ops::{Moments, Reduction, Unary};

/// Input and output. Lowering checks every size, so a component that has dimensions is whole.
pub fn dims(c: &Component, scratch: &mut Builder) -> Result<(usize, usize)> {
    let input = scratch.source(Source::Absent, input_dim(c)?)?;
    Ok((input.dim(), lower(c, scratch, input)?.dim()))
}

/// These have an input in name only. Configs give them themselves as one.
pub fn ignores_input(c: &Component) -> bool {
    matches!(Type::of(c), Type::Constant | Type::DropoutMask)
}

fn input_dim(c: &Component) -> Result<usize> {
    let weights = || c.matrix("<LinearParams>").cols();
    match Type::of(c) {
        _ if c.has("<InputDim>") => c.size("<InputDim>"),
        _ if c.has("<Dim>") => c.size("<Dim>"),
        _ if c.has("<InputXDim>") => {
            product(&c.sizes(["<InputXDim>", "<InputYDim>", "<InputZDim>"])?)
        }
        _ if c.has("<NumRepeats>") => product(&[c.size("<NumRepeats>")?, weights()]),
        Type::BlockAffine => product(&[c.size("<NumBlocks>")?, weights()]),
        Type::Tdnn => quotient(weights(), c.ints("<TimeOffsets>").len()),
        Type::TimeHeightConvolution => product(&c.sizes(["<NumFiltersIn>", "<HeightIn>"])?),
        Type::Linear => Ok(c.matrix("<Params>").cols()),
        Type::SumGroup => Ok(c.size_list("<Sizes>", 1)?.iter().sum()),
        Type::Permute => Ok(c.ints("<ColumnMap>").len()),
        Type::FixedScale => Ok(c.vector("<Scales>").len()),
        Type::FixedBias => Ok(c.vector("<Bias>").len()),
        Type::PerElementScale | Type::NaturalGradientPerElementScale => {
            Ok(c.vector("<Params>").len())
        }
        Type::Constant => Ok(c.vector("<Output>").len()),
        Type::DropoutMask => c.size("<OutputDim>"),
        Type::Composite => input_dim(
            c.nested()
                .next()
                .ok_or_else(|| error!("it has no components inside"))?,
        ),
        Type::LstmNonlinearity => {
            Ok(5 * c.matrix("<Params>").cols() + 3 * usize::from(c.flag("<UseDropout>")))
        }
        Type::GruNonlinearity => {
            c.sizes(["<CellDim>", "<RecurrentDim>"])
                .map(|[cells, recurrent]| {
                    if cells == recurrent {
                        4 * cells
                    } else {
                        3 * cells + 2 * recurrent
                    }
                })
        }
        Type::OutputGruNonlinearity => Ok(3 * c.size("<CellDim>")?),
        Type::RestrictedAttention => Attention::new(c)?.input_dim(),
        _ => Ok(weights()),
    }
}

pub fn lower(c: &Component, graph: &mut Builder, x: Expr) -> Result<Expr> {
    let dim = x.dim();
    match Type::of(c) {
        Type::Sigmoid => graph.map(x, &[Unary::Sigmoid]),
        Type::Tanh => graph.map(x, &[Unary::Tanh]),
        Type::RectifiedLinear => graph.map(x, &[Unary::RELU]),
        Type::Softmax => layers::floored_softmax(graph, x),
        Type::LogSoftmax => layers::softmax(graph, x, true),
        Type::Normalize => graph.normalize(
            x,
            c.size("<BlockDim>")?,
            c.float("<TargetRms>"),
            LEAST_MEAN_SQUARE * c.float("<TargetRms>").powi(2),
            c.flag("<AddLogStddev>"),
        ),
        Type::BatchNorm => batch_norm(c, graph, x),
        Type::NoOp | Type::ClipGradient | Type::GeneralDropout | Type::SpecAugmentTimeMask => Ok(x),
        Type::BackpropTruncation => graph.map(x, &[Unary::Times(c.float("<Scale>"))]),
        Type::Dropout => graph.map(x, &[Unary::Times(1.0 - c.float("<DropoutProportion>"))]),
        Type::DropoutMask => graph.filled(
            if c.flag("<Continuous>") {
                1.0
            } else {
                1.0 - c.float("<DropoutProportion>")
            },
            dim,
        ),
        Type::Constant => graph.constant(c.vector("<Output>").to_vec()),
        Type::ConstantFunction => {
            let zeros = graph.zeros_during(x, c.vector("<Output>").len())?;
            graph.shift(zeros, c.vector("<Output>"))
        }
        Type::Pnorm => graph.reduce_equally(x, Reduction::Norm(2.0), c.size("<OutputDim>")?),
        Type::SumGroup => graph.sum_groups(x, &c.size_list("<Sizes>", 1)?),
        Type::SumBlock => {
            let output = c.size("<OutputDim>")?;
            let blocks = quotient(dim, output)?;
            let sums = graph.reduce(x, Reduction::Sum, output, |column| ColumnGroup {
                start: column,
                count: blocks,
                step: output,
            })?;
            graph.map(sums, &[Unary::Times(c.float("<Scale>"))])
        }
        Type::ElementwiseProduct => {
            let output = c.size("<OutputDim>")?;
            (1..quotient(dim, output)?).try_fold(x.columns(0, output)?, |product, block| {
                graph.mul(product, x.columns(block * output, output)?)
            })
        }
        // Which block it gives depends on the index x, which only its node knows.
        Type::Distribute => {
            quotient(dim, c.size("<OutputDim>")?).and_then(|blocks| x.columns(0, dim / blocks))
        }
        Type::Permute => {
            let columns = c.size_list("<ColumnMap>", 0)?;
            graph.gather(x, dim, |column| columns[column])
        }
        Type::Linear => graph.linear(x, c.matrix("<Params>")),
        Type::Tdnn => {
            let spliced = graph.append(
                c.offsets("<TimeOffsets>")?
                    .iter()
                    .map(|&offset| x.shifted(offset))
                    .collect(),
            )?;
            let y = graph.linear(spliced, c.matrix("<LinearParams>"))?;
            if c.vector("<BiasParams>").is_empty() {
                Ok(y)
            } else {
                graph.shift(y, c.vector("<BiasParams>"))
            }
        }
        Type::RepeatedAffine | Type::NaturalGradientRepeatedAffine => {
            ensure!(!c.vector("<BiasParams>").is_empty(), "its bias is empty");
            layers::repeat_filters(
                graph,
                x,
                c.matrix("<LinearParams>"),
                c.vector("<BiasParams>"),
                c.size("<NumRepeats>")?,
            )
        }
        Type::BlockAffine => {
            let y = graph.stacked_blocks(x, c.matrix("<LinearParams>"), c.size("<NumBlocks>")?)?;
            graph.shift(y, c.vector("<BiasParams>"))
        }
        Type::FixedScale => graph.scale(x, c.vector("<Scales>")),
        Type::FixedBias => graph.shift(x, c.vector("<Bias>")),
        Type::PerElementScale | Type::NaturalGradientPerElementScale => {
            graph.scale(x, c.vector("<Params>"))
        }
        Type::PerElementOffset => graph
            .repeated(c.vector("<Offsets>"), dim)
            .and_then(|offsets| graph.shift(x, &offsets)),
        Type::ScaleAndOffset => {
            const LEAST: f32 = 1e-4;
            let scales = c.vector("<Scales>").iter().map(|&scale| {
                if scale.abs() >= LEAST {
                    scale
                } else if scale >= 0.0 {
                    LEAST
                } else {
                    -LEAST
                }
            });
            scale_and_shift(graph, x, &scales.collect::<Vec<_>>(), c.vector("<Offsets>"))
        }
        Type::Composite => c.nested().try_fold(x, |x, inner| {
            let input = input_dim(inner)?;
            ensure!(
                input == x.dim(),
                "dimension mismatch: its {} takes {input} columns, but gets {}",
                inner.name(),
                x.dim()
            );
            lower(inner, graph, x)
        }),
        Type::Convolution => {
            let across = Slide::new(c.sizes(["<InputXDim>", "<FiltXDim>", "<FiltXStep>"])?)?;
            let down = Slide::new(c.sizes(["<InputYDim>", "<FiltYDim>", "<FiltYStep>"])?)?;
            layers::convolve_2d(
                graph,
                x,
                [across, down],
                c.int("<InputVectorization>") == 1,
                c.matrix("<FilterParams>"),
                c.vector("<BiasParams>"),
            )
        }
        Type::TimeHeightConvolution => time_height_convolution(c, graph, &x),
        Type::Maxpooling => {
            let axis = |name| {
                Slide::new(c.sizes([
                    &format!("<Input{name}Dim>"),
                    &format!("<Pool{name}Size>"),
                    &format!("<Pool{name}Step>"),
                ])?)
            };
            layers::pool(
                graph,
                x,
                &[axis('X')?, axis('Y')?, axis('Z')?],
                1,
                Pooling::Max,
            )
        }
        Type::LstmNonlinearity => lstm(c, graph, &x),
        Type::GruNonlinearity | Type::OutputGruNonlinearity => gru(c, graph, &x),
        Type::RestrictedAttention => Attention::new(c)?.lower(c, graph, &x),
        Type::StatisticsExtraction => {
            let (step, period) = (
                c.frames("<InputPeriod>", 1)?,
                c.frames("<OutputPeriod>", 1)?,
            );
            let moments = Moments {
                count: true,
                squares: c.flag("<IncludeVarinance>"),
            };
            Ok(graph
                .window(
                    x,
                    Window {
                        first: 0,
                        last: period - 1,
                        step,
                        period: 1,
                        moments,
                    },
                )?
                .at(Time::Floor(period)))
        }
        Type::StatisticsPooling => pool_statistics(c, graph, x),
        Type::Affine | Type::NaturalGradientAffine | Type::FixedAffine => {
            graph.affine(x, c.matrix("<LinearParams>"), c.vector("<BiasParams>"))
        }
    }
}

/// The vectors repeat along the row.
fn scale_and_shift(graph: &mut Builder, x: Expr, scales: &[f32], offsets: &[f32]) -> Result<Expr> {
    ensure!(
        scales.len() == offsets.len(),
        "dimension mismatch: {} scales and {} offsets",
        scales.len(),
        offsets.len()
    );
    let (scales, offsets) = (
        graph.repeated(scales, x.dim())?,
        graph.repeated(offsets, x.dim())?,
    );
    let scaled = graph.scale(x, &scales)?;
    graph.shift(scaled, &offsets)
}

fn batch_norm(c: &Component, graph: &mut Builder, x: Expr) -> Result<Expr> {
    let (block, lengths) = (
        c.size("<BlockDim>")?,
        ["<StatsMean>", "<StatsVar>"].map(|name| c.double_vector(name).len()),
    );
    ensure!(
        lengths == [block; 2],
        "dimension mismatch: its statistics have {lengths:?} values for a block of {block}"
    );
    let [means, variances] = batch_moments_in_use(c);
    let scales: Vec<f32> = variances
        .iter()
        .map(|variance| {
            (variance.max(0.0) + c.float("<Epsilon>")).powf(-0.5) * c.float("<TargetRms>")
        })
        .collect();
    scale_and_shift(
        graph,
        x,
        &scales,
        &means
            .iter()
            .zip(&scales)
            .map(|(mean, scale)| -mean * scale)
            .collect::<Vec<_>>(),
    )
}

fn time_height_convolution(c: &Component, graph: &mut Builder, x: &Expr) -> Result<Expr> {
    let [channels, height, positions, step] = c.sizes([
        "<NumFiltersIn>",
        "<HeightIn>",
        "<HeightOut>",
        "<HeightSubsampleOut>",
    ])?;
    let (offsets, required) = (
        c.offsets("<Offsets>")?.as_chunks::<2>().0,
        c.offsets("<RequiredTimeOffsets>")?,
    );
    let (filters, wanted) = (
        c.matrix("<LinearParams>"),
        (c.size("<NumFiltersOut>")?, offsets.len() * channels),
    );
    ensure!(
        (filters.rows(), filters.cols()) == wanted,
        "dimension mismatch: its filters are {}x{}, not {}x{}",
        filters.rows(),
        filters.cols(),
        wanted.0,
        wanted.1
    );
    graph.reserve(&[positions, offsets.len()])?;
    let times: Vec<i32> = offsets
        .iter()
        .map(|[time, _]| *time)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let frames = graph.append(
        times
            .iter()
            .map(|time| {
                if required.contains(time) {
                    x.shifted(*time)
                } else {
                    x.shifted(*time).or_zero()
                }
            })
            .collect(),
    )?;
    graph.convolve(
        frames,
        filters,
        c.vector("<BiasParams>"),
        positions,
        |position| {
            let times = &times;
            offsets
                .iter()
                .enumerate()
                .filter_map(move |(index, &[time, rise])| {
                    let level = (position * step)
                        .checked_add_signed(rise as isize)
                        .filter(|&level| level < height)?;
                    let frame = times.partition_point(|&earlier| earlier < time);
                    Some(Term {
                        column: (frame * height + level) * channels,
                        width: channels,
                        depth: index * channels,
                    })
                })
        },
    )
}

fn lstm(c: &Component, graph: &mut Builder, x: &Expr) -> Result<Expr> {
    let (peepholes, cells) = (c.matrix("<Params>"), c.matrix("<Params>").cols());
    ensure!(
        peepholes.rows() == 3 && c.vector("<SelfRepairConfig>").len() == 10,
        "it must have 3 rows of parameters and 10 self-repair settings"
    );
    let is_whole = ["<ValueAvg>", "<DerivAvg>"]
        .iter()
        .all(|name| (c.double_matrix(name).rows(), c.double_matrix(name).cols()) == (5, cells));
    ensure!(
        is_whole && c.double_vector("<SelfRepairProb>").len() == 5,
        "dimension mismatch: its statistics are not those of 5 functions of {cells} cells"
    );
    let [input, forget, candidate, output, previous] =
        x.columns(0, 5 * cells)?.split([cells; 5])?;
    let masks = c
        .flag("<UseDropout>")
        .then(|| x.columns(5 * cells, 3)?.split([1; 3]))
        .transpose()?;
    let peepholes = [0, 1, 2].map(|gate| peepholes.row(gate));
    let step = Lstm {
        candidate,
        gates: [input, forget, output],
        peepholes,
        masks,
        previous,
        clip: 0.0,
    }
    .lower(graph)?;
    graph.append(vec![step.cell, step.output])
}

fn gru(c: &Component, graph: &mut Builder, x: &Expr) -> Result<Expr> {
    let cells = c.size("<CellDim>")?;
    let (update, recalled, direct, previous) = if c.has("<RecurrentDim>") {
        let recurrent = c.size("<RecurrentDim>")?;
        let [update, reset, direct, previous] = x
            .columns(0, 3 * cells + recurrent)?
            .split([cells, recurrent, cells, cells])?;
        let gated = graph.mul(reset, x.columns(x.dim() - recurrent, recurrent)?)?;
        (
            update,
            graph.linear(gated, c.matrix("<w_h>"))?,
            direct,
            previous,
        )
    } else {
        let [update, direct, previous] = x.split([cells; 3])?;
        (
            update,
            graph.scale(previous.clone(), c.vector("<w_h>"))?,
            direct,
            previous,
        )
    };
    let sum = graph.add(recalled, direct)?;
    let candidate = graph.map(sum, &[Unary::Tanh])?;
    let difference = graph.add(previous, candidate.clone().scaled(-1.0))?;
    let kept = graph.mul(difference, update)?;
    let cell = graph.add(kept, candidate.clone())?;
    graph.append(vec![candidate, cell])
}

fn pool_statistics(c: &Component, graph: &mut Builder, x: Expr) -> Result<Expr> {
    let (period, dim) = (c.frames("<InputPeriod>", 1)?, x.dim() - 1);
    // A window that is too wide just takes the whole chunk, so there is no need to refuse one.
    let [left, right] = ["<LeftContext>", "<RightContext>"]
        .map(|name| c.int(name).min(Window::UTTERANCE.last / period * period));
    ensure!(left >= 0 && right >= 0, "its contexts cannot be negative");
    let sums = graph.window(
        x,
        Window {
            first: -left,
            last: right,
            step: period,
            period,
            moments: Moments::default(),
        },
    )?;
    let ([count, sums], mut parts) = (sums.split([1, dim])?, Vec::new());
    if let copies @ 1.. = c.size_or_zero("<NumLogCountFeatures>")? {
        let log = graph.map(count.clone(), &[Unary::Log])?;
        parts.push(graph.stretch(log, copies)?);
    }
    let share = graph.map(count, &[Unary::AbsPow(-1.0)])?;
    let share = graph.stretch(share, dim)?;
    let means = graph.mul(share, sums)?;
    if c.flag("<OutputStddevs>") {
        let [mean, mean_square] = means.split([dim / 2; 2])?;
        let squared_mean = graph.mul(mean.clone().scaled(-1.0), mean.clone())?;
        let variance = graph.add(squared_mean, mean_square)?;
        parts.extend([
            mean,
            graph.map(
                variance,
                &[Unary::floor(c.float("<VarianceFloor>")), Unary::AbsPow(0.5)],
            )?,
        ]);
    } else {
        parts.push(means);
    }
    graph.append(parts)
}
