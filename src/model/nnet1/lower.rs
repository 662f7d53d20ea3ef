//! What each nnet1 component computes.

use std::sync::Arc;

use super::layouts::{BACKWARD_NAMES, FORWARD_NAMES, LSTM_NAMES, LstmNames, NETWORKS, SELECTOR};
use super::{Nnet, Type, dims};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Builder, Expr, Time, Window};
use crate::matrix::Matrix;
use crate::model::Component;
use crate::model::layers::{self, LEAST_PROBABILITY, Lstm, Pooling, Slide, quotient};
use crate::ops::{Moments, Reduction, Unary};

impl Nnet {
    pub fn lower(&self, graph: &mut Builder, x: Expr) -> Result<Expr> {
        lower_all(&self.components, graph, x)
    }
}

fn lower_all(components: &[Component], graph: &mut Builder, mut x: Expr) -> Result<Expr> {
    let outer = graph.name();
    for (index, component) in components.iter().enumerate() {
        let (label, (input, output)) = (component.label(index + 1), dims(component));
        graph.set_name(format!("{outer}/{label}").trim_start_matches('/'));
        let checked = || {
            ensure!(
                x.dim() == input,
                "dimension mismatch: it takes {input} columns, but gets {}",
                x.dim()
            );
            let y = lower(component, graph, x)?;
            ensure!(
                y.dim() == output,
                "dimension mismatch: its header says {output} outputs, but its data gives {}",
                y.dim()
            );
            Ok(y)
        };
        x = checked().map_err(|error: crate::Error| error.in_component(&label))?;
    }
    graph.set_name(&outer);
    Ok(x)
}

fn lower(c: &Component, graph: &mut Builder, x: Expr) -> Result<Expr> {
    let dim = x.dim();
    match Type::of(c) {
        Type::AffineTransform | Type::BiasedLinearity => {
            graph.affine(x, c.matrix("linearity"), c.vector("bias"))
        }
        Type::LinearTransform | Type::AffineTransformNobias => {
            graph.linear(x, c.matrix("linearity"))
        }
        Type::Rbm => {
            let y = graph.affine(x, c.matrix("linearity"), c.vector("bias"))?;
            if is_bernoulli(c)? {
                graph.map(y, &[Unary::Sigmoid])
            } else {
                Ok(y)
            }
        }
        Type::Softmax | Type::HiddenSoftmax => layers::softmax(graph, x, false),
        Type::BlockSoftmax => graph.softmax(x, &c.size_list("the block sizes", 1)?, false),
        Type::Sigmoid => graph.map(x, &[Unary::Sigmoid]),
        Type::Tanh => graph.map(x, &[Unary::Tanh]),
        Type::ParametricRelu => {
            let (above, below) = (
                graph.map(x.clone(), &[Unary::RELU])?,
                graph.map(x, &[Unary::Clamp(f32::NEG_INFINITY, 0.0)])?,
            );
            let (above, below) = (
                graph.scale(above, c.vector("alpha"))?,
                graph.scale(below, c.vector("beta"))?,
            );
            graph.add(above, below)
        }
        Type::Dropout => layers::dropout(graph, x, c.float("<DropoutRate>"), 0.0),
        Type::LengthNorm => graph.normalize(x, dim, (dim as f32).sqrt().recip(), 0.0, false),
        Type::Splice | Type::Expand => {
            let offsets = c.offsets("the frame offsets")?;
            graph.append(
                offsets
                    .iter()
                    .map(|&offset| x.clone().at(Time::Clamped(offset)))
                    .collect(),
            )
        }
        Type::Copy => {
            let columns = c.size_list("a column index", 1)?;
            if let Some(index) = columns.iter().find(|&&index| index > dim) {
                bail!("the column index {index} is beyond the input's dimension of {dim}");
            }
            graph.gather(x, columns.len(), |column| columns[column] - 1)
        }
        Type::AddShift => graph.shift(x, c.vector("shift_data")),
        Type::Rescale => graph.scale(x, c.vector("scale_data")),
        Type::KlHmm => kl_divergences(graph, x, &c.double_matrix("statistics").convert()),
        Type::Convolutional => {
            let axis = Slide::new(c.sizes(["<PatchStride>", "<PatchDim>", "<PatchStep>"])?)?;
            layers::convolve_1d(graph, x, axis, c.matrix("filters"), c.vector("bias"))
        }
        Type::Convolutional2D => layers::convolve_2d(
            graph,
            x,
            filter_axes(c)?,
            c.int("<ConnectFmap>") == 1,
            c.matrix("<Filters>"),
            c.vector("<Bias>"),
        ),
        Type::AveragePooling | Type::MaxPooling => {
            let [size, step, stride] = c.sizes(["<PoolSize>", "<PoolStep>", "<PoolStride>"])?;
            layers::pool(
                graph,
                x,
                &[Slide::new([quotient(dim, stride)?, size, step])?],
                stride,
                pooling(c),
            )
        }
        Type::AveragePooling2D | Type::MaxPooling2D => {
            let axes = pool_axes(c)?;
            layers::pool(
                graph,
                x,
                &axes,
                quotient(dim, axes[0].len * axes[1].len)?,
                pooling(c),
            )
        }
        Type::FramePooling => frame_pooling(c, graph, &x),
        Type::Recurrent => {
            let (id, state) = graph.declare(dims(c).1)?;
            let sum = with_past(
                graph,
                x,
                (c.matrix("w_forward_"), c.vector("bias_")),
                state.shifted(-1),
                c.matrix("w_recurrent_"),
            )?;
            let new = graph.map(sum, &[Unary::Tanh])?;
            graph.define(id, new).map(|()| state)
        }
        Type::LstmProjected => lstm(c, graph, x, LSTM_NAMES, -1),
        Type::BlstmProjected => {
            let (forward, backward) = (
                lstm(c, graph, x.clone(), FORWARD_NAMES, -1)?,
                lstm(c, graph, x, BACKWARD_NAMES, 1)?,
            );
            if sums_directions(c) {
                graph.add(forward, backward)
            } else {
                graph.append(vec![forward, backward])
            }
        }
        Type::SimpleSentenceAveraging => {
            let summary = match c.flag("<OnlySumming>") {
                true => graph
                    .window(x.clone(), Window::UTTERANCE)?
                    .at(Time::Fixed(0)),
                false => utterance_mean(graph, x.clone(), c.float("<Shrinkage>"))?,
            };
            // A splice or a recurrence after this one needs it to end where the utterance does.
            let zeros = graph.zeros_during(x, dim)?;
            graph.add(zeros, summary)
        }
        Type::SentenceAveraging => {
            let inner = lower_all(&c.networks(NETWORKS)[0], graph, x.clone())?;
            let mean = utterance_mean(graph, inner, 0.0)?;
            graph.append(vec![mean, x])
        }
        Type::Parallel => {
            let (mut outputs, mut taken) = (Vec::new(), 0);
            for branch in c.networks(NETWORKS) {
                let input = x.columns(taken, input_dim(branch)?)?;
                taken += input.dim();
                outputs.push(lower_all(branch, graph, input)?);
            }
            ensure!(
                taken == dim,
                "dimension mismatch: its networks take {taken} columns of {dim}"
            );
            graph.append(outputs)
        }
        Type::MultiBasis => multi_basis(c, graph, &x),
    }
}

fn pooling(c: &Component) -> Pooling {
    if matches!(Type::of(c), Type::MaxPooling | Type::MaxPooling2D) {
        Pooling::Max
    } else {
        Pooling::Average
    }
}

pub(super) fn is_bernoulli(rbm: &Component) -> Result<bool> {
    for kind in [rbm.word("visible type"), rbm.word("hidden type")] {
        ensure!(
            kind == "bern" || kind == "gauss",
            "expected bern or gauss, found {}",
            crate::error::excerpt(kind.as_bytes())
        );
    }
    Ok(rbm.word("hidden type") == "bern")
}

/// For some weeks of 2015 the directions were added, not joined. Only the projection's size shows it.
pub(super) fn sums_directions(blstm: &Component) -> bool {
    blstm.matrix("f_w_r_m_").rows() == dims(blstm).1
}

pub(super) fn filter_axes(c: &Component) -> Result<[Slide; 2]> {
    Ok([
        Slide::new(c.sizes(["<FmapXLen>", "<FiltXLen>", "<FiltXStep>"])?)?,
        Slide::new(c.sizes(["<FmapYLen>", "<FiltYLen>", "<FiltYStep>"])?)?,
    ])
}

pub(super) fn pool_axes(c: &Component) -> Result<[Slide; 2]> {
    Ok([
        Slide::new(c.sizes(["<FmapXLen>", "<PoolXLen>", "<PoolXStep>"])?)?,
        Slide::new(c.sizes(["<FmapYLen>", "<PoolYLen>", "<PoolYStep>"])?)?,
    ])
}

fn input_dim(network: &[Component]) -> Result<usize> {
    network
        .first()
        .map(|first| dims(first).0)
        .ok_or_else(|| error!("a network inside it is empty"))
}

/// An affine function of the input, plus a linear one of the neighbouring frame's state where there is one.
fn with_past(
    graph: &mut Builder,
    x: Expr,
    (weights, bias): (&Arc<Matrix>, &[f32]),
    past: Expr,
    recurrent: &Arc<Matrix>,
) -> Result<Expr> {
    let (present, past) = (
        graph.affine(x, weights, bias)?,
        graph.linear(past.or_zero(), recurrent)?,
    );
    graph.add(past, present)
}

fn lstm(c: &Component, graph: &mut Builder, x: Expr, names: LstmNames, delay: i32) -> Result<Expr> {
    let [
        input,
        recurrent,
        bias,
        to_input,
        to_forget,
        to_output,
        projection,
    ] = names;
    let cells = c.size("<CellDim>")?;
    let ((cell_id, cell), (output_id, output)) = (
        graph.declare(cells)?,
        graph.declare(c.matrix(projection).rows())?,
    );
    let sums = with_past(
        graph,
        x,
        (c.matrix(input), c.vector(bias)),
        output.shifted(delay),
        c.matrix(recurrent),
    )?;
    let [candidate, gates @ ..] = sums.split([cells; 4])?;
    let (peepholes, previous) = (
        [to_input, to_forget, to_output].map(|name| c.vector(name)),
        cell.shifted(delay).or_zero(),
    );
    let step = Lstm {
        candidate,
        gates,
        peepholes,
        masks: None,
        previous,
        clip: c.float("<CellClip>"),
    }
    .lower(graph)?;
    let projected = graph.linear(step.output, c.matrix(projection))?;
    graph.define(cell_id, step.cell)?;
    graph.define(output_id, projected).map(|()| output)
}

/// The sum over the utterance, divided by its length plus `shrinkage`.
fn utterance_mean(graph: &mut Builder, x: Expr, shrinkage: f32) -> Result<Expr> {
    let dim = x.dim();
    let sums = graph.window(
        x,
        Window {
            moments: Moments {
                count: true,
                squares: false,
            },
            ..Window::UTTERANCE
        },
    )?;
    let [count, sum] = sums.split([1, dim])?;
    let share = graph.map(count, &[Unary::Plus(shrinkage), Unary::AbsPow(-1.0)])?;
    let share = graph.stretch(share, dim)?;
    Ok(graph.mul(share, sum)?.at(Time::Fixed(0)))
}

/// Minus the divergence of each state's distribution from the input's.
fn kl_divergences(graph: &mut Builder, x: Expr, statistics: &Matrix) -> Result<Expr> {
    let totals: Vec<f32> = (0..statistics.rows())
        .map(|state| {
            statistics
                .row(state)
                .iter()
                .sum::<f32>()
                .max(LEAST_PROBABILITY)
        })
        .collect();
    let log_share = |state, col| {
        (statistics[(state, col)] / totals[state])
            .max(LEAST_PROBABILITY)
            .ln()
    };
    let cross = graph.linear(
        x.clone(),
        &Arc::new(Matrix::from_fn(
            statistics.rows(),
            statistics.cols(),
            log_share,
        )),
    )?;
    let logs = graph.map(x.clone(), &[Unary::floor(LEAST_PROBABILITY), Unary::Log])?;
    let terms = graph.mul(logs, x)?;
    let own = graph.reduce_equally(terms, Reduction::Sum, 1)?;
    let own = graph.stretch(own, statistics.rows())?;
    graph.add(cross, own.scaled(-1.0))
}

fn frame_pooling(c: &Component, graph: &mut Builder, x: &Expr) -> Result<Expr> {
    let (dim, mut pools) = (c.size("<FeatureDim>")?, Vec::new());
    for (first, weights) in c
        .size_list("<FrameOffset>", 0)?
        .into_iter()
        .zip(c.vectors("weights"))
    {
        ensure!(!weights.is_empty(), "a pool has no weights");
        let frames = weights
            .iter()
            .enumerate()
            .map(|(frame, &weight)| Ok(x.columns((first + frame) * dim, dim)?.scaled(weight)));
        pools.push(Expr::Sum(frames.collect::<Result<_>>()?));
    }
    graph.append(pools)
}

fn multi_basis(c: &Component, graph: &mut Builder, x: &Expr) -> Result<Expr> {
    /// A basis whose posteriors add up to no more than this over the utterance is left out.
    const RARE: f32 = 0.1;
    let (selector, bases) = (&c.networks(SELECTOR)[0], c.networks(NETWORKS));
    let [for_bases, for_selector] = x.split([
        x.dim().saturating_sub(input_dim(selector)?),
        input_dim(selector)?,
    ])?;
    let posteriors = lower_all(selector, graph, for_selector)?;
    ensure!(
        posteriors.dim() == bases.len(),
        "dimension mismatch: its selector has {} outputs for {} bases",
        posteriors.dim(),
        bases.len()
    );
    let totals = graph.window(posteriors.clone(), Window::UTTERANCE)?;
    let is_used = graph.map(totals, &[Unary::Above(RARE)])?;
    let (weights, mut terms) = (
        graph.mul(posteriors, is_used.at(Time::Fixed(0)))?,
        Vec::new(),
    );
    for (index, basis) in bases.iter().enumerate() {
        let y = lower_all(basis, graph, for_bases.clone())?;
        ensure!(
            y.dim() == dims(c).1,
            "dimension mismatch: a basis has {} outputs, not {}",
            y.dim(),
            dims(c).1
        );
        let weight = graph.stretch(weights.columns(index, 1)?, y.dim())?;
        terms.push(graph.mul(y, weight)?);
    }
    graph.append(vec![Expr::Sum(terms)])
}
