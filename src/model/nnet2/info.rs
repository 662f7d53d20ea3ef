//! The text of `raw-nnet-info` and `nnet-am-info`.

use super::{Nnet, Type};
use crate::error::Result;
use crate::io::number::show;
use crate::model::summary::{self, listed, rms};
use crate::model::{Component, ModelFile};

impl ModelFile<Nnet> {
    pub fn info(&self) -> Result<String> {
        let (nnet, priors) = (&self.network, self.priors());
        let (dims, (left, right), parameters) = (
            nnet.dims()?,
            nnet.context(),
            nnet.components.iter().map(parameters).sum::<usize>(),
        );
        let mut text = format!(
            "num-components {}\nnum-updatable-components {}\n",
            nnet.components.len(),
            nnet.learning_rates().len()
        );
        let (input, output) = (dims.first().unwrap_or(&0), dims.last().unwrap_or(&0));
        text += &format!(
            "left-context {left}\nright-context {right}\ninput-dim {input}\noutput-dim {output}\nparameter-dim {parameters}\n"
        );
        for (number, c) in nnet.components.iter().enumerate() {
            text += &format!(
                "component {number} : {}{}\n",
                c.name(),
                details(c, dims[number], dims[number + 1])
            );
        }
        if self.acoustic.is_some() {
            text += &format!("prior dimension: {}", priors.len());
        }
        if !priors.is_empty() {
            text += &format!(
                ", prior sum: {}, prior min: {}\n",
                show(summary::sum(priors)),
                show(summary::min(priors))
            );
        }
        Ok(text)
    }
}

fn parameters(c: &Component) -> usize {
    let len = |name| {
        c.get(name)
            .and_then(|value| value.floats())
            .map_or(0, <[f32]>::len)
    };
    match Type::of(c) {
        _ if !c.has("<LearningRate>") => 0,
        Type::MixtureProb => c
            .blocks("<Params>")
            .blocks
            .iter()
            .map(|block| block.as_slice().len())
            .sum(),
        // Kaldi leaves their bias out.
        _ if c.has("<NumBlocks>") => len("<LinearParams>"),
        _ => [
            "<LinearParams>",
            "<FilterParams>",
            "<BiasParams>",
            "<Params>",
        ]
        .into_iter()
        .map(len)
        .sum(),
    }
}

fn details(c: &Component, input: usize, output: usize) -> String {
    let render = |template: &str| {
        c.render(template, |field, style| {
            let values = c.floats(field);
            show(match style {
                "mean" => summary::mean(values),
                "deviation" => summary::deviation(values),
                // What Kaldi prints as the deviation of a fixed bias.
                "rms less squared mean" => rms(values) - summary::mean(values).powi(2),
                _ => rms(values),
            })
        })
    };
    let affine =
        ", linear-params-stddev={<LinearParams>:rms}, bias-params-stddev={<BiasParams>:rms}";
    let rate = if c.has("<LearningRate>") {
        render(", learning-rate={<LearningRate>}")
    } else {
        String::new()
    };
    let context = || {
        format!(
            ", context={}",
            listed(c.ints("<Context>"), " ", i32::to_string)
        )
    };
    let own = match Type::of(c) {
        Type::Maxout => {
            return render(", input-dim = {<InputDim>}, output-dim = {<OutputDim>}");
        }
        Type::Pnorm => {
            return render(", input-dim = {<InputDim>}, output-dim = {<OutputDim>}, p = {<P>}");
        }
        Type::Maxpooling => {
            return render(
                ", input-dim = {<InputDim>}, output-dim = {<OutputDim>}, pool-size = {<PoolSize>}, pool-stride = {<PoolStride>}",
            );
        }
        Type::Power => return render(", dim = {<InputDim>}, power = {<Power>}"),
        Type::Scale => return render(", dim={<Dim>}, scale={<Scale>}"),
        Type::AffinePreconditioned => {
            render(affine) + &rate + &render(", alpha={<Alpha>}, max-change={<MaxChange>}")
        }
        Type::AffinePreconditionedOnline if !c.has("<Eta>") => {
            let settings = ", rank-in={<RankIn>}, rank-out={<RankOut>}, num_samples_history={<NumSamplesHistory>}, \
                            update_period={<UpdatePeriod>}, alpha={<Alpha>}, max-change-per-sample={<MaxChangePerSample>}";
            render(affine) + &rate + &render(settings)
        }
        Type::Affine
        | Type::AffinePreconditionedOnline
        | Type::AffineA
        | Type::AffineModified
        | Type::AffinePreconInput
        | Type::FixedAffine => render(affine) + &rate,
        Type::Splice if c.int("<ConstComponentDim>") != 0 => {
            context() + &render(", const_component_dim={<ConstComponentDim>}")
        }
        Type::Splice | Type::SpliceMax => context(),
        Type::Dct if input != output => render(", dct_dim={<DctDim>}, dct_keep_dim={<DctKeepDim>}"),
        Type::Dct => render(", dct_dim={<DctDim>}"),
        Type::FixedLinear => render(", params-stddev={<CuMatrix>:rms}"),
        Type::FixedScale => {
            render(", scales-mean={<Scales>:mean}, scales-stddev={<Scales>:deviation}")
        }
        Type::FixedBias => {
            render(", bias-mean={<Bias>:mean}, bias-stddev={<Bias>:rms less squared mean}")
        }
        Type::Dropout if c.has("<DropoutScale>") => {
            render(", dropout_proportion = {<DropoutProportion>}, dropout_scale = {<DropoutScale>}")
        }
        Type::MixtureProb => {
            format!("{rate}, num-blocks={}", c.blocks("<Params>").blocks.len())
        }
        Type::Convolutional1d => {
            let (filters, width) = (
                c.matrix("<FilterParams>").rows(),
                c.matrix("<FilterParams>").cols(),
            );
            let (frames, patches) = (input / c.int("<PatchStride>") as usize, output / filters);
            format!(
                ", num-splice={frames}, num-patches={patches}, num-filters={filters}, filter-dim={width}"
            ) + &render(
                ", filter-params-stddev={<FilterParams>:rms}, bias-params-stddev={<BiasParams>:rms}, appended-conv={<AppendedConv>}",
            ) + &rate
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
        | Type::InformationBottleneck => rate,
    };
    format!(", input-dim={input}, output-dim={output}{own}")
}
