//! The text of `nnet-info`. Scripts parse it, so its spacing is Kaldi's, however uneven.

use super::layouts::{
    BACKWARD_NAMES, BLOCK_SIZES, COLUMN_INDEXES, FORWARD_NAMES, FRAME_OFFSETS, LSTM_NAMES,
    LstmNames, NETWORKS, POOL_WEIGHTS, SELECTOR,
};
use super::{Dims, Nnet, Type};
use crate::io::number::show;
use crate::model::summary::{self, listed, mean_of};
use crate::model::{Component, Value};

/// The kurtosis of a normal distribution. What is shown is the excess over it.
const NORMAL_KURTOSIS: f64 = 3.0;

// Templates for `Component::render`. `{field}` stands for a number, and `{field:moments}` for the
// statistics of a vector or a matrix.

const AFFINE: &str = "\n  linearity{linearity:moments}, lr-coef {<LearnRateCoef>}, \
    max-norm {<MaxNorm>}\n  bias{bias:moments}, lr-coef {<BiasLearnRateCoef>}";
const CONVOLUTION: &str = "\n  filters{filters:moments}, lr-coef {<LearnRateCoef>}, \
    max-norm {<MaxNorm>}\n  bias{bias:moments}, lr-coef {<BiasLearnRateCoef>}";
const CONVOLUTION_2D: &str = "\n  filters{<Filters>:moments}\n  bias{<Bias>:moments}";
const LINEAR: &str = "\n  linearity{linearity:moments}, lr-coef {<LearnRateCoef>}";
const BIASED_LINEARITY: &str = "\n  linearity{linearity:moments}\n  bias{bias:moments}";
const LSTM_SETTINGS: &str = "{<CellDim>} ( learn_rate_coef_ {<LearnRateCoef>}, \
    bias_learn_rate_coef_ {<BiasLearnRateCoef>}, cell_clip_ {<CellClip>}, \
    diff_clip_ {<DiffClip>}, grad_clip_ {<GradClip>} )";
const RECURRENT: &str = "  \n  w_forward_  {w_forward_:moments}\
    \n  w_recurrent_  {w_recurrent_:moments}\
    \n  bias_  {bias_:moments}";
const PARAMETRIC_RELU: &str = "\n  alpha{alpha:moments}, alpha-lr-coef {<AlphaLearnRateCoef>}\
    \n  beta{beta:moments}, beta-lr-coef {<BetaLearnRateCoef>}";
const DROPOUT: &str = "<DropoutRate> {<DropoutRate>}";
const ADD_SHIFT: &str = "\n  shift_data{shift_data:moments}, lr-coef {<LearnRateCoef>}";
const RESCALE: &str = "\n  scale_data{scale_data:moments}, lr-coef {<LearnRateCoef>}";
const SIMPLE_SENTENCE_AVERAGING: &str = "\n  gradient-boost {<GradientBoost>}, \
    shrinkage: {<Shrinkage>}, only summing: {<OnlySumming>}";

impl Nnet {
    /// The text of `nnet-info`.
    pub fn info(&self) -> String {
        network_info(&self.components)
    }
}

/// Describes a whole network or a nested one: its totals, and then each component.
fn network_info(components: &[Component]) -> String {
    let mut text = format!("num-components {}\n", components.len());
    let (Some(first), Some(last)) = (components.first(), components.last()) else {
        return text;
    };
    let parameters: usize = components.iter().map(count_parameters).sum();
    let millions = show(parameters as f64 / 1e6);
    text += &format!("input-dim {}\n", Dims::of(first).input);
    text += &format!("output-dim {}\n", Dims::of(last).output);
    text += &format!("number-of-parameters {millions} millions\n");
    for (index, component) in components.iter().enumerate() {
        let Dims { input, output } = Dims::of(component);
        text += &format!("component {} : <{}>, ", index + 1, component.name());
        text += &format!("input-dim {input}, output-dim {output}, ");
        text += &details(component);
        text += "\n";
    }
    text
}

/// The parameters that Kaldi's back-propagation updates, with those of nested networks.
fn count_parameters(component: &Component) -> usize {
    // An RBM is trained in another way.
    if Type::of(component) == Type::Rbm {
        return 0;
    }
    let mut count: usize = component.nested().map(count_parameters).sum();
    for (_, value) in component.fields() {
        if let Value::Vectors(vectors) = value {
            count += vectors.iter().map(Vec::len).sum::<usize>();
        } else if let Some(floats) = value.floats() {
            count += floats.len();
        }
    }
    count
}

/// The range and the first four moments of some values.
fn moments(values: &[f32]) -> String {
    let mean = summary::mean(values);
    let central_moment = |power| mean_of(values, |value| (value - mean).powi(power));
    let variance = central_moment(2);
    let skewness = central_moment(3) / variance.powf(1.5);
    let kurtosis = central_moment(4) / variance.powi(2) - NORMAL_KURTOSIS;
    format!(
        " ( min {}, max {}, mean {}, stddev {}, skewness {}, kurtosis {} ) ",
        show(summary::min(values)),
        show(summary::max(values)),
        show(mean),
        show(variance.sqrt()),
        show(skewness),
        show(kurtosis)
    )
}

/// What follows a component's dimensions.
fn details(component: &Component) -> String {
    let render =
        |template| component.render(template, |field, _style| moments(component.floats(field)));
    let integers = |field| listed(component.ints(field), " ", i32::to_string);
    match Type::of(component) {
        Type::AffineTransform => render(AFFINE),
        Type::Convolutional => render(CONVOLUTION),
        Type::Convolutional2D => render(CONVOLUTION_2D),
        Type::LinearTransform | Type::AffineTransformNobias => render(LINEAR),
        Type::BiasedLinearity => render(BIASED_LINEARITY),
        Type::Recurrent => render(RECURRENT),
        Type::ParametricRelu => render(PARAMETRIC_RELU),
        Type::Dropout => render(DROPOUT),
        Type::AddShift => render(ADD_SHIFT),
        Type::Rescale => render(RESCALE),
        Type::SimpleSentenceAveraging => render(SIMPLE_SENTENCE_AVERAGING),
        Type::LstmProjected => {
            let weights = lstm_weights(component, LSTM_NAMES);
            format!("cell-dim {}{weights}", render(LSTM_SETTINGS))
        }
        Type::BlstmProjected => {
            let mut text = format!("cell-dim 2x{}", render(LSTM_SETTINGS));
            text += "\n  Forward Direction weights:";
            text += &lstm_weights(component, FORWARD_NAMES);
            text += "\n  Backward Direction weights:";
            text += &lstm_weights(component, BACKWARD_NAMES);
            text
        }
        Type::BlockSoftmax => format!("\n  softmax-dims {}", integers(BLOCK_SIZES)),
        Type::Splice | Type::Expand => format!("\n  frame_offsets [ {}]", integers(FRAME_OFFSETS)),
        Type::Copy => copied_range(component),
        Type::FramePooling => frame_pools(component),
        Type::SentenceAveraging => {
            let nested = network_info(&component.networks(NETWORKS)[0]);
            format!("nested_network {{\n{nested}}}\n")
        }
        Type::Parallel => {
            let branches = numbered_networks(component, "nested_network");
            format!("\n{}", branches.trim_end())
        }
        Type::MultiBasis => {
            let bases = numbered_networks(component, "basis_network");
            let selector = network_info(&component.networks(SELECTOR)[0]);
            format!("{bases}\nselector {{\n{selector}}}")
        }
        Type::Softmax
        | Type::HiddenSoftmax
        | Type::Sigmoid
        | Type::Tanh
        | Type::LengthNorm
        | Type::Rbm
        | Type::KlHmm
        | Type::AveragePooling
        | Type::MaxPooling
        | Type::AveragePooling2D
        | Type::MaxPooling2D => String::new(),
    }
}

/// A line for each parameter of one direction of an LSTM.
fn lstm_weights(lstm: &Component, names: LstmNames) -> String {
    let mut text = String::new();
    for name in names.in_file_order() {
        text += &format!("\n  {name}  {}", moments(lstm.floats(name)));
    }
    text
}

/// The lowest and the highest column that a `Copy` reads, counted from 0.
fn copied_range(copy: &Component) -> String {
    let columns = copy.ints(COLUMN_INDEXES).iter().map(|index| index - 1);
    let min = columns.clone().min().unwrap_or(0);
    let max = columns.max().unwrap_or(0);
    format!("\n  min {min}, max {max}")
}

/// The first frame and the weights of each pool of a `FramePoolingComponent`.
fn frame_pools(pooling: &Component) -> String {
    let mut text = String::from("\n  (offset,weights) : ");
    let offsets = pooling.ints("<FrameOffset>");
    for (offset, weights) in offsets.iter().zip(pooling.vectors(POOL_WEIGHTS)) {
        let weights = listed(weights.iter().copied(), " ", show);
        text += &format!("({offset}, [ {weights}]\n), ");
    }
    text
}

/// Each nested network in braces, after `title` and its number.
fn numbered_networks(component: &Component, title: &str) -> String {
    let mut text = String::new();
    for (index, network) in component.networks(NETWORKS).iter().enumerate() {
        text += &format!("{title} #{} {{\n{}}}\n", index + 1, network_info(network));
    }
    text
}
