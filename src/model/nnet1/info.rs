//! The text of `nnet-info`.

use super::layouts::{BACKWARD_NAMES, FORWARD_NAMES, LSTM_NAMES, LstmNames, NETWORKS, SELECTOR};
use super::{Nnet, Type, dims};
use crate::io::number::show;
use crate::model::summary::{self, listed, mean_of};
use crate::model::{Component, Value};

impl Nnet {
    pub fn info(&self) -> String {
        network_info(&self.components)
    }
}

fn network_info(components: &[Component]) -> String {
    let mut text = format!("num-components {}\n", components.len());
    let (Some(first), Some(last)) = (components.first(), components.last()) else {
        return text;
    };
    let millions = show(components.iter().map(parameters).sum::<usize>() as f64 / 1e6);
    text += &format!(
        "input-dim {}\noutput-dim {}\nnumber-of-parameters {millions} millions\n",
        dims(first).0,
        dims(last).1
    );
    for (index, c) in components.iter().enumerate() {
        let (number, (input, output)) = (index + 1, dims(c));
        text += &format!(
            "component {number} : <{}>, input-dim {input}, output-dim {output}, {}\n",
            c.name(),
            details(c)
        );
    }
    text
}

/// Kaldi counts only what its back-propagation updates.
fn parameters(c: &Component) -> usize {
    let own = c.fields.iter().map(|(_, value)| match value {
        Value::Vectors(vectors) => vectors.iter().map(Vec::len).sum(),
        _ => value.floats().map_or(0, <[f32]>::len),
    });
    if Type::of(c) == Type::Rbm {
        0
    } else {
        own.chain(c.nested().map(parameters)).sum()
    }
}

fn moments(values: &[f32]) -> String {
    let mean = summary::mean(values);
    let [variance, third, fourth] =
        [2, 3, 4].map(|power| mean_of(values, |x| (x - mean).powi(power)));
    let (min, max, mean, deviation) = (
        show(summary::min(values)),
        show(summary::max(values)),
        show(mean),
        show(variance.sqrt()),
    );
    let (skewness, kurtosis) = (
        show(third / variance.powf(1.5)),
        show(fourth / variance.powi(2) - 3.0),
    );
    format!(
        " ( min {min}, max {max}, mean {mean}, stddev {deviation}, skewness {skewness}, kurtosis {kurtosis} ) "
    )
}

fn details(c: &Component) -> String {
    let render = |template: &str| c.render(template, |field, _| moments(c.floats(field)));
    let numbers = |name| listed(c.ints(name), " ", i32::to_string);
    let direction = |names: LstmNames| {
        listed(names, "", |name| {
            format!("\n  {name}  {}", moments(c.floats(name)))
        })
    };
    let lstm_settings = "{<CellDim>} ( learn_rate_coef_ {<LearnRateCoef>}, bias_learn_rate_coef_ {<BiasLearnRateCoef>}, \
                         cell_clip_ {<CellClip>}, diff_clip_ {<DiffClip>}, grad_clip_ {<GradClip>} )";
    let networks = |title: &str| {
        listed(
            c.networks(NETWORKS).iter().zip(1..),
            "\n",
            |(nested, number)| format!("{title} #{number} {{\n{}}}", network_info(nested)),
        )
    };
    match Type::of(c) {
        Type::AffineTransform | Type::Convolutional => {
            let weights = if c.has("filters") {
                "\n  filters{filters:moments}"
            } else {
                "\n  linearity{linearity:moments}"
            };
            render(weights)
                + &render(
                    ", lr-coef {<LearnRateCoef>}, max-norm {<MaxNorm>}\n  bias{bias:moments}, lr-coef {<BiasLearnRateCoef>}",
                )
        }
        Type::LinearTransform | Type::AffineTransformNobias => {
            render("\n  linearity{linearity:moments}, lr-coef {<LearnRateCoef>}")
        }
        Type::BiasedLinearity => render("\n  linearity{linearity:moments}\n  bias{bias:moments}"),
        Type::Convolutional2D => render("\n  filters{<Filters>:moments}\n  bias{<Bias>:moments}"),
        Type::LstmProjected => format!(
            "cell-dim {}{}",
            render(lstm_settings),
            direction(LSTM_NAMES)
        ),
        Type::BlstmProjected => {
            let (forward, backward) = (direction(FORWARD_NAMES), direction(BACKWARD_NAMES));
            format!(
                "cell-dim 2x{}\n  Forward Direction weights:{forward}\n  Backward Direction weights:{backward}",
                render(lstm_settings)
            )
        }
        Type::Recurrent => render(
            "  \n  w_forward_  {w_forward_:moments}\n  w_recurrent_  {w_recurrent_:moments}\n  bias_  {bias_:moments}",
        ),
        Type::BlockSoftmax => format!("\n  softmax-dims {}", numbers("the block sizes")),
        Type::ParametricRelu => render(
            "\n  alpha{alpha:moments}, alpha-lr-coef {<AlphaLearnRateCoef>}\n  beta{beta:moments}, beta-lr-coef {<BetaLearnRateCoef>}",
        ),
        Type::Dropout => render("<DropoutRate> {<DropoutRate>}"),
        Type::Splice | Type::Expand => {
            format!("\n  frame_offsets [ {}]", numbers("the frame offsets"))
        }
        Type::Copy => {
            let columns = || c.ints("a column index").iter().map(|index| index - 1);
            format!(
                "\n  min {}, max {}",
                columns().min().unwrap_or(0),
                columns().max().unwrap_or(0)
            )
        }
        Type::AddShift => render("\n  shift_data{shift_data:moments}, lr-coef {<LearnRateCoef>}"),
        Type::Rescale => render("\n  scale_data{scale_data:moments}, lr-coef {<LearnRateCoef>}"),
        Type::SimpleSentenceAveraging => render(
            "\n  gradient-boost {<GradientBoost>}, shrinkage: {<Shrinkage>}, only summing: {<OnlySumming>}",
        ),
        Type::SentenceAveraging => format!(
            "nested_network {{\n{}}}\n",
            network_info(&c.networks(NETWORKS)[0])
        ),
        Type::FramePooling => {
            let pools = c.ints("<FrameOffset>").iter().zip(c.vectors("weights"));
            let pool = |(offset, weights): (_, &Vec<f32>)| {
                format!(
                    "({offset}, [ {}]\n)",
                    listed(weights.iter().copied(), " ", show)
                )
            };
            format!("\n  (offset,weights) : {}", listed(pools, ", ", pool))
        }
        Type::Parallel => format!("\n{}", networks("nested_network").trim_end()),
        Type::MultiBasis => {
            format!(
                "{}\nselector {{\n{}}}",
                networks("basis_network"),
                network_info(&c.networks(SELECTOR)[0])
            )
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
