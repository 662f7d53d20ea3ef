//! Lowers nnet1 components: adds to a graph the nodes that compute each one.
//!
//! Each function takes the expression for a component's input, and returns that for its output.

use super::layouts::{
    BLOCK_SIZES, COLUMN_INDEXES, FRAME_OFFSETS, NETWORKS, POOL_WEIGHTS, SELECTOR,
};
use super::{Dims, Nnet, Type, recurrent};
use crate::error::{Result, bail, ensure, excerpt};
use crate::graph::{Builder, Expr, Function, Time, Window};
use crate::model::Component;
use crate::model::layers::{self, LEAST_PROBABILITY, Pooling, Slide, quotient};
use crate::ops::{Moments, Reduction, Unary};

/// A `MultiBasisComponent` leaves out a basis whose weights add up to no more than this over the
/// utterance. The number is Kaldi's.
const MIN_BASIS_WEIGHT: f32 = 0.1;

impl Nnet {
    /// Adds the whole network to `graph`, and returns its output. It fails if any sizes disagree.
    pub fn lower(&self, graph: &mut Builder, input: Expr) -> Result<Expr> {
        lower_network(&self.components, graph, input)
    }
}

/// Lowers a chain of components, which may be nested in another component.
///
/// Nodes are named by the path to their component, as in `2 (ParallelComponent)/1 (Sigmoid)`.
fn lower_network(components: &[Component], graph: &mut Builder, input: Expr) -> Result<Expr> {
    let parent_name = graph.name();
    let mut output = input;
    for (index, component) in components.iter().enumerate() {
        let label = component.label(index + 1);
        graph.set_name(format!("{parent_name}/{label}").trim_start_matches('/'));
        output =
            lower_checked(component, graph, output).map_err(|error| error.in_component(&label))?;
    }
    graph.set_name(&parent_name);
    Ok(output)
}

/// Lowers one component, and checks its input and output against its header.
fn lower_checked(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dims = Dims::of(component);
    ensure!(
        input.dim() == dims.input,
        "dimension mismatch: it takes {} columns, but gets {}",
        dims.input,
        input.dim()
    );
    let output = lower_component(component, graph, input)?;
    ensure!(
        output.dim() == dims.output,
        "dimension mismatch: its header says {} outputs, but its data gives {}",
        dims.output,
        output.dim()
    );
    Ok(output)
}

fn lower_component(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    match Type::of(component) {
        Type::AffineTransform | Type::BiasedLinearity => affine(component, graph, input),
        Type::LinearTransform | Type::AffineTransformNobias => {
            graph.linear(input, component.weights("linearity"))
        }
        Type::Rbm => rbm(component, graph, input),
        Type::AddShift => graph.shift(input, component.weights("shift_data")),
        Type::Rescale => graph.scale(input, component.weights("scale_data")),

        Type::Sigmoid => graph.map(input, &[Unary::Sigmoid]),
        Type::Tanh => graph.map(input, &[Unary::Tanh]),
        Type::ParametricRelu => parametric_relu(component, graph, input),
        Type::Softmax | Type::HiddenSoftmax => layers::softmax(graph, input, false),
        Type::BlockSoftmax => graph.softmax(input, &component.size_list(BLOCK_SIZES, 1)?, false),
        Type::Dropout => layers::dropout(graph, input, component.float("<DropoutRate>"), 0.0),
        Type::LengthNorm => length_norm(graph, input),
        Type::KlHmm => kl_hmm(component, graph, input),

        Type::Splice | Type::Expand => splice(component, graph, &input),
        Type::Copy => copy(component, graph, input),

        Type::Convolutional => convolution(component, graph, input),
        Type::Convolutional2D => convolution_2d(component, graph, input),
        Type::AveragePooling => pool(component, graph, input, Pooling::Average),
        Type::MaxPooling => pool(component, graph, input, Pooling::Max),
        Type::AveragePooling2D => pool_2d(component, graph, input, Pooling::Average),
        Type::MaxPooling2D => pool_2d(component, graph, input, Pooling::Max),
        Type::FramePooling => frame_pooling(component, graph, &input),

        Type::Recurrent => recurrent::simple(component, graph, input),
        Type::LstmProjected => recurrent::lstm(component, graph, input),
        Type::BlstmProjected => recurrent::blstm(component, graph, input),

        Type::SimpleSentenceAveraging => simple_sentence_averaging(component, graph, input),
        Type::SentenceAveraging => sentence_averaging(component, graph, input),
        Type::Parallel => parallel(component, graph, &input),
        Type::MultiBasis => multi_basis(component, graph, &input),
    }
}

fn affine(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    graph.affine(
        input,
        component.weights("linearity"),
        component.weights("bias"),
    )
}

/// The means of an RBM's hidden units, given the visible ones.
fn rbm(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let activations = affine(component, graph, input)?;
    if has_bernoulli_outputs(component)? {
        graph.map(activations, &[Unary::Sigmoid])
    } else {
        Ok(activations)
    }
}

/// Whether an RBM's hidden units are Bernoulli, and so need a sigmoid. Otherwise they are Gaussian.
///
/// It fails if the type of either the hidden or the visible units is unknown.
pub(super) fn has_bernoulli_outputs(rbm: &Component) -> Result<bool> {
    for unit_type in [rbm.word("visible type"), rbm.word("hidden type")] {
        ensure!(
            unit_type == "bern" || unit_type == "gauss",
            "expected bern or gauss, found {}",
            excerpt(unit_type.as_bytes())
        );
    }
    Ok(rbm.word("hidden type") == "bern")
}

/// `alpha * max(x, 0) + beta * min(x, 0)`, with an `alpha` and a `beta` for each column.
fn parametric_relu(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let positive = graph.map(input.clone(), &[Unary::RELU])?;
    let negative = graph.map(input, &[Unary::Clamp(f32::NEG_INFINITY, 0.0)])?;
    let positive = graph.scale(positive, component.weights("alpha"))?;
    let negative = graph.scale(negative, component.weights("beta"))?;
    graph.add(positive, negative)
}

/// Scales each frame to a length of 1, which is a root mean square of `1 / sqrt(dim)`.
fn length_norm(graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dim = input.dim();
    let target_rms = (dim as f32).sqrt().recip();
    graph.normalize(input, dim, target_rms, 0.0, false)
}

/// Minus the Kullback-Leibler divergence between the input and each HMM state's distribution.
///
/// With input `p` and state `q`, that is `sum(p * log q) - sum(p * log p)`. The first term is a
/// matrix multiply, and the second is the same for every state.
fn kl_hmm(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let counts = component.weights("statistics");
    let states = counts.rows();
    // The floors keep the logs finite.
    let log_distributions = counts
        .shares(LEAST_PROBABILITY)
        .map(Function::AtLeast(LEAST_PROBABILITY))
        .map(Function::Log);
    let cross_term = graph.linear(input.clone(), log_distributions)?;

    let logs = graph.map(
        input.clone(),
        &[Unary::floor(LEAST_PROBABILITY), Unary::Log],
    )?;
    let products = graph.mul(logs, input)?;
    let own_term = graph.reduce_equally(products, Reduction::Sum, 1)?;
    let own_term = graph.stretch(own_term, states)?;
    graph.add(cross_term, own_term.scaled(-1.0))
}

/// The frames at several offsets, side by side. Beyond its ends, the utterance repeats its first
/// or its last frame.
fn splice(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let mut frames = Vec::new();
    for &offset in component.offsets(FRAME_OFFSETS)? {
        frames.push(input.clone().at(Time::Clamped(offset)));
    }
    graph.append(frames)
}

/// Takes the listed columns, which the file counts from 1.
fn copy(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let dim = input.dim();
    let indexes = component.size_list(COLUMN_INDEXES, 1)?;
    if let Some(index) = indexes.iter().find(|&&index| index > dim) {
        bail!("the column index {index} is beyond the input's dimension of {dim}");
    }
    graph.gather(input, indexes.len(), |column| indexes[column] - 1)
}

/// Filters along frequency. The input is spliced frames, each `<PatchStride>` columns wide.
fn convolution(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let axis = Slide::new(component.sizes(["<PatchStride>", "<PatchDim>", "<PatchStep>"])?)?;
    let filters = component.weights("filters");
    layers::convolve_1d(graph, input, axis, filters, component.weights("bias"))
}

/// Filters over an image, which the file calls a feature map.
fn convolution_2d(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let axes = filter_axes(component)?;
    let channels_last = has_channels_last(component);
    let filters = component.weights("<Filters>");
    let bias = component.weights("<Bias>");
    layers::convolve_2d(graph, input, axes, channels_last, filters, bias)
}

/// Whether the input of a 2-D convolution is ordered by x, y, channel. Otherwise it is ordered by
/// x, channel, y.
pub(super) fn has_channels_last(convolution: &Component) -> bool {
    convolution.int("<ConnectFmap>") == 1
}

/// How a 2-D convolution's filters slide along x and along y.
pub(super) fn filter_axes(convolution: &Component) -> Result<[Slide; 2]> {
    let x_axis = Slide::new(convolution.sizes(["<FmapXLen>", "<FiltXLen>", "<FiltXStep>"])?)?;
    let y_axis = Slide::new(convolution.sizes(["<FmapYLen>", "<FiltYLen>", "<FiltYStep>"])?)?;
    Ok([x_axis, y_axis])
}

/// How a 2-D pooling's window slides along x and along y.
pub(super) fn pool_axes(pooling: &Component) -> Result<[Slide; 2]> {
    let x_axis = Slide::new(pooling.sizes(["<FmapXLen>", "<PoolXLen>", "<PoolXStep>"])?)?;
    let y_axis = Slide::new(pooling.sizes(["<FmapYLen>", "<PoolYLen>", "<PoolYStep>"])?)?;
    Ok([x_axis, y_axis])
}

/// Pools along one axis. Each position on it has `<PoolStride>` channels, which stay apart.
fn pool(component: &Component, graph: &mut Builder, input: Expr, pooling: Pooling) -> Result<Expr> {
    let size = component.size("<PoolSize>")?;
    let step = component.size("<PoolStep>")?;
    let channels = component.size("<PoolStride>")?;
    let len = quotient(input.dim(), channels)?;
    let axis = Slide::new([len, size, step])?;
    layers::pool(graph, input, &[axis], channels, pooling)
}

/// Pools over an image whose columns are ordered by x, y, channel.
fn pool_2d(
    component: &Component,
    graph: &mut Builder,
    input: Expr,
    pooling: Pooling,
) -> Result<Expr> {
    let [x_axis, y_axis] = pool_axes(component)?;
    let channels = quotient(input.dim(), x_axis.len * y_axis.len)?;
    layers::pool(graph, input, &[x_axis, y_axis], channels, pooling)
}

/// The input is spliced frames. Each pool is a weighted sum of a run of them.
fn frame_pooling(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let frame_dim = component.size("<FeatureDim>")?;
    let first_frames = component.size_list("<FrameOffset>", 0)?;
    let mut pools = Vec::new();
    for (first_frame, weights) in first_frames
        .into_iter()
        .zip(component.list_of_weights(POOL_WEIGHTS))
    {
        ensure!(!weights.is_empty(), "a pool has no weights");
        let mut terms = Vec::new();
        for index in 0..weights.len() {
            let frame = input.columns((first_frame + index) * frame_dim, frame_dim)?;
            terms.push(graph.scale_all(frame, &weights.column(index))?);
        }
        pools.push(Expr::Sum(terms));
    }
    graph.append(pools)
}

/// The sum over the whole utterance, at every frame.
fn utterance_sum(graph: &mut Builder, input: Expr) -> Result<Expr> {
    // The sum is the same at every time, so it is computed at time 0 alone and read from there.
    Ok(graph.window(input, Window::UTTERANCE)?.at(Time::Fixed(0)))
}

/// The sum over the utterance divided by its length plus `shrinkage`, at every frame.
fn utterance_mean(graph: &mut Builder, input: Expr, shrinkage: f32) -> Result<Expr> {
    let dim = input.dim();
    let moments = Moments {
        count: true,
        squares: false,
    };
    let window = Window {
        moments,
        ..Window::UTTERANCE
    };
    let [count, sum] = graph.window(input, window)?.split([1, dim])?;
    let reciprocal = graph.map(count, &[Unary::Plus(shrinkage), Unary::AbsPow(-1.0)])?;
    let reciprocal = graph.stretch(reciprocal, dim)?;
    let mean = graph.mul(reciprocal, sum)?;
    Ok(mean.at(Time::Fixed(0)))
}

/// Replaces each frame by the mean or the sum over the utterance.
fn simple_sentence_averaging(
    component: &Component,
    graph: &mut Builder,
    input: Expr,
) -> Result<Expr> {
    let dim = input.dim();
    let summary = if component.flag("<OnlySumming>") {
        utterance_sum(graph, input.clone())?
    } else {
        utterance_mean(graph, input.clone(), component.float("<Shrinkage>"))?
    };
    // The summary is defined at all times, but a later splice or recurrence must see where the
    // utterance ends. Adding zeros that exist only during the input gives it those ends.
    let zeros = graph.zeros_during(input, dim)?;
    graph.add(zeros, summary)
}

/// Puts the nested network's mean output over the utterance in front of each frame.
fn sentence_averaging(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let nested_output = lower_network(&component.networks(NETWORKS)[0], graph, input.clone())?;
    let mean = utterance_mean(graph, nested_output, 0.0)?;
    graph.append(vec![mean, input])
}

fn nested_input_dim(network: &[Component]) -> Result<usize> {
    match network.first() {
        Some(first) => Ok(Dims::of(first).input),
        None => bail!("a network inside it is empty"),
    }
}

/// Gives each nested network the next columns of the input, and puts their outputs side by side.
fn parallel(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let mut outputs = Vec::new();
    let mut columns_taken = 0;
    for branch in component.networks(NETWORKS) {
        let branch_input = input.columns(columns_taken, nested_input_dim(branch)?)?;
        columns_taken += branch_input.dim();
        outputs.push(lower_network(branch, graph, branch_input)?);
    }
    ensure!(
        columns_taken == input.dim(),
        "dimension mismatch: its networks take {columns_taken} columns of {}",
        input.dim()
    );
    graph.append(outputs)
}

/// A weighted sum of the outputs of several nested networks, the bases.
///
/// The selector reads the last columns of the input, and gives a weight for each basis at each
/// frame. Every basis reads the other columns.
fn multi_basis(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let selector = &component.networks(SELECTOR)[0];
    let bases = component.networks(NETWORKS);
    let selector_dim = nested_input_dim(selector)?;
    let basis_dim = input.dim().saturating_sub(selector_dim);
    let [basis_input, selector_input] = input.split([basis_dim, selector_dim])?;

    let weights = lower_network(selector, graph, selector_input)?;
    ensure!(
        weights.dim() == bases.len(),
        "dimension mismatch: its selector has {} outputs for {} bases",
        weights.dim(),
        bases.len()
    );
    let totals = graph.window(weights.clone(), Window::UTTERANCE)?;
    let is_used = graph.map(totals, &[Unary::Above(MIN_BASIS_WEIGHT)])?;
    let weights = graph.mul(weights, is_used.at(Time::Fixed(0)))?;

    let output_dim = Dims::of(component).output;
    let mut terms = Vec::new();
    for (index, basis) in bases.iter().enumerate() {
        let output = lower_network(basis, graph, basis_input.clone())?;
        ensure!(
            output.dim() == output_dim,
            "dimension mismatch: a basis has {} outputs, not {output_dim}",
            output.dim()
        );
        let weight = graph.stretch(weights.columns(index, 1)?, output_dim)?;
        terms.push(graph.mul(output, weight)?);
    }
    graph.append(vec![Expr::Sum(terms)])
}
