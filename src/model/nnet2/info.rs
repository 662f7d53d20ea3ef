//! The text of `raw-nnet-info` and `nnet-am-info`. Scripts parse it, so its spelling is Kaldi's,
//! however uneven.

use super::edit::is_updatable;
use super::{Nnet, Type};
use crate::error::Result;
use crate::io::number::show;
use crate::model::summary::{self, listed, rms};
use crate::model::{Component, NetworkFile, Value};

// Templates for `Component::render`. `{field}` stands for a number, and `{field:statistic}` for a
// statistic of a vector or a matrix. What Kaldi labels `stddev` is mostly a root mean square.

const MAXOUT: &str = ", input-dim = {<InputDim>}, output-dim = {<OutputDim>}";
const PNORM: &str = ", input-dim = {<InputDim>}, output-dim = {<OutputDim>}, p = {<P>}";
const MAXPOOLING: &str = ", input-dim = {<InputDim>}, output-dim = {<OutputDim>}, \
    pool-size = {<PoolSize>}, pool-stride = {<PoolStride>}";
const POWER: &str = ", dim = {<InputDim>}, power = {<Power>}";
const SCALE: &str = ", dim={<Dim>}, scale={<Scale>}";
const LEARNING_RATE: &str = ", learning-rate={<LearningRate>}";
const AFFINE: &str = ", linear-params-stddev={<LinearParams>:rms}, \
    bias-params-stddev={<BiasParams>:rms}";
const PRECONDITIONING: &str = ", alpha={<Alpha>}, max-change={<MaxChange>}";
const ONLINE_PRECONDITIONING: &str = ", rank-in={<RankIn>}, rank-out={<RankOut>}, \
    num_samples_history={<NumSamplesHistory>}, update_period={<UpdatePeriod>}, \
    alpha={<Alpha>}, max-change-per-sample={<MaxChangePerSample>}";
const FIXED_LINEAR: &str = ", params-stddev={<CuMatrix>:rms}";
const FIXED_SCALE: &str = ", scales-mean={<Scales>:mean}, scales-stddev={<Scales>:deviation}";
const FIXED_BIAS: &str = ", bias-mean={<Bias>:mean}, bias-stddev={<Bias>:rms less squared mean}";
const DROPOUT: &str = ", dropout_proportion = {<DropoutProportion>}, \
    dropout_scale = {<DropoutScale>}";
const CONVOLUTION: &str = ", filter-params-stddev={<FilterParams>:rms}, \
    bias-params-stddev={<BiasParams>:rms}, appended-conv={<AppendedConv>}";

impl NetworkFile<Nnet> {
    /// The text of `nnet-am-info`, or of `raw-nnet-info` for a network alone.
    pub fn info(&self) -> Result<String> {
        let mut text = network_info(&self.network)?;
        let priors = self.priors();
        if self.acoustic.is_some() {
            text += &format!("prior dimension: {}", priors.len());
        }
        if !priors.is_empty() {
            let sum = show(summary::sum(priors));
            let min = show(summary::min(priors));
            text += &format!(", prior sum: {sum}, prior min: {min}\n");
        }
        Ok(text)
    }
}

/// The network's totals, and then a line for each component.
fn network_info(nnet: &Nnet) -> Result<String> {
    let dims = nnet.dims()?;
    let context = nnet.context();
    let parameters: usize = nnet.components.iter().map(count_parameters).sum();

    let mut text = format!("num-components {}\n", nnet.components.len());
    text += &format!("num-updatable-components {}\n", nnet.learning_rates().len());
    text += &format!("left-context {}\n", context.left);
    text += &format!("right-context {}\n", context.right);
    text += &format!("input-dim {}\n", dims.first().unwrap_or(&0));
    text += &format!("output-dim {}\n", dims.last().unwrap_or(&0));
    text += &format!("parameter-dim {parameters}\n");
    for (number, component) in nnet.components.iter().enumerate() {
        let details = details(component, dims[number], dims[number + 1]);
        text += &format!("component {number} : {}{details}\n", component.name());
    }
    Ok(text)
}

/// The number of parameters that training updates, as Kaldi counts them.
fn count_parameters(component: &Component) -> usize {
    if !is_updatable(component) {
        return 0;
    }
    let len_of = |name| {
        let values = component.get(name).and_then(Value::floats);
        values.map_or(0, <[f32]>::len)
    };
    match Type::of(component) {
        Type::MixtureProb => {
            let blocks = &component.blocks("<Params>").blocks;
            blocks.iter().map(|block| block.as_slice().len()).sum()
        }
        // Kaldi leaves out the bias of these two.
        Type::BlockAffine | Type::BlockAffinePreconditioned => len_of("<LinearParams>"),
        _ => {
            let names = [
                "<LinearParams>",
                "<FilterParams>",
                "<BiasParams>",
                "<Params>",
            ];
            names.into_iter().map(len_of).sum()
        }
    }
}

/// Fills in one of the templates above.
fn render(component: &Component, template: &str) -> String {
    component.render(template, |field, statistic| {
        let values = component.floats(field);
        let value = match statistic {
            "mean" => summary::mean(values),
            "deviation" => summary::deviation(values),
            // Kaldi prints this as the `stddev` of a fixed bias, though it is not a deviation.
            "rms less squared mean" => rms(values) - summary::mean(values).powi(2),
            _ => rms(values),
        };
        show(value)
    })
}

/// What follows the name of a component's type.
fn details(component: &Component, input_dim: usize, output_dim: usize) -> String {
    let fill = |template| render(component, template);
    let dims = format!(", input-dim={input_dim}, output-dim={output_dim}");
    let rate = if is_updatable(component) {
        fill(LEARNING_RATE)
    } else {
        String::new()
    };
    match Type::of(component) {
        // These five spell their dimensions in their own way.
        Type::Maxout => fill(MAXOUT),
        Type::Pnorm => fill(PNORM),
        Type::Maxpooling => fill(MAXPOOLING),
        Type::Power => fill(POWER),
        Type::Scale => fill(SCALE),

        Type::AffinePreconditioned => [dims, fill(AFFINE), rate, fill(PRECONDITIONING)].concat(),
        Type::AffinePreconditionedOnline if !component.has("<Eta>") => {
            [dims, fill(AFFINE), rate, fill(ONLINE_PRECONDITIONING)].concat()
        }
        Type::Affine
        | Type::AffinePreconditionedOnline
        | Type::AffineA
        | Type::AffineModified
        | Type::AffinePreconInput
        | Type::FixedAffine => [dims, fill(AFFINE), rate].concat(),
        Type::FixedLinear => dims + &fill(FIXED_LINEAR),
        Type::FixedScale => dims + &fill(FIXED_SCALE),
        Type::FixedBias => dims + &fill(FIXED_BIAS),
        Type::Dropout if component.has("<DropoutScale>") => dims + &fill(DROPOUT),
        Type::Splice | Type::SpliceMax => dims + &splice_details(component),
        Type::Dct => {
            let mut text = dims + &fill(", dct_dim={<DctDim>}");
            if input_dim != output_dim {
                text += &fill(", dct_keep_dim={<DctKeepDim>}");
            }
            text
        }
        Type::MixtureProb => {
            let blocks = component.blocks("<Params>").blocks.len();
            format!("{dims}{rate}, num-blocks={blocks}")
        }
        Type::Convolutional1d => {
            let shape = convolution_shape(component, input_dim, output_dim);
            [dims, shape, fill(CONVOLUTION), rate].concat()
        }
        Type::Sigmoid
        | Type::Tanh
        | Type::Softmax
        | Type::LogSoftmax
        | Type::RectifiedLinear
        | Type::Normalize
        | Type::SoftHinge
        | Type::BlockAffine
        | Type::BlockAffinePreconditioned
        | Type::SumGroup
        | Type::Permute
        | Type::Dropout
        | Type::AdditiveNoise
        | Type::PowerExpand
        | Type::PiecewiseLinear
        | Type::Reduce
        | Type::SqrtSoftHinge
        | Type::MaxAffine
        | Type::InformationBottleneck => dims + &rate,
    }
}

fn splice_details(splice: &Component) -> String {
    let offsets = listed(splice.ints("<Context>"), " ", i32::to_string);
    let mut text = format!(", context={offsets}");
    if Type::of(splice) == Type::Splice && splice.int("<ConstComponentDim>") != 0 {
        text += &render(splice, ", const_component_dim={<ConstComponentDim>}");
    }
    text
}

/// A convolution's spliced frames, its positions (Kaldi's patches), and the shape of its filters.
fn convolution_shape(convolution: &Component, input_dim: usize, output_dim: usize) -> String {
    let filters = convolution.matrix("<FilterParams>");
    let frames = input_dim / convolution.int("<PatchStride>") as usize;
    let patches = output_dim / filters.rows();
    format!(
        ", num-splice={frames}, num-patches={patches}, num-filters={}, filter-dim={}",
        filters.rows(),
        filters.cols()
    )
}
