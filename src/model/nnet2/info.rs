//! The text of `raw-nnet-info` and `nnet-am-info`.

use super::Nnet;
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
    match c.name() {
        _ if !c.has("<LearningRate>") => 0,
        "MixtureProbComponent" => c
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
    let own = match c.name() {
        "MaxoutComponent" => {
            return render(", input-dim = {<InputDim>}, output-dim = {<OutputDim>}");
        }
        "PnormComponent" => {
            return render(", input-dim = {<InputDim>}, output-dim = {<OutputDim>}, p = {<P>}");
        }
        "MaxpoolingComponent" => {
            return render(
                ", input-dim = {<InputDim>}, output-dim = {<OutputDim>}, pool-size = {<PoolSize>}, pool-stride = {<PoolStride>}",
            );
        }
        "PowerComponent" => return render(", dim = {<InputDim>}, power = {<Power>}"),
        "ScaleComponent" => return render(", dim={<Dim>}, scale={<Scale>}"),
        "AffineComponentPreconditioned" => {
            render(affine) + &rate + &render(", alpha={<Alpha>}, max-change={<MaxChange>}")
        }
        "AffineComponentPreconditionedOnline" if !c.has("<Eta>") => {
            let settings = ", rank-in={<RankIn>}, rank-out={<RankOut>}, num_samples_history={<NumSamplesHistory>}, \
                            update_period={<UpdatePeriod>}, alpha={<Alpha>}, max-change-per-sample={<MaxChangePerSample>}";
            render(affine) + &rate + &render(settings)
        }
        name if name.starts_with("Affine") || name == "FixedAffineComponent" => {
            render(affine) + &rate
        }
        "SpliceComponent" if c.int("<ConstComponentDim>") != 0 => {
            context() + &render(", const_component_dim={<ConstComponentDim>}")
        }
        "SpliceComponent" | "SpliceMaxComponent" => context(),
        "DctComponent" if input != output => {
            render(", dct_dim={<DctDim>}, dct_keep_dim={<DctKeepDim>}")
        }
        "DctComponent" => render(", dct_dim={<DctDim>}"),
        "FixedLinearComponent" => render(", params-stddev={<CuMatrix>:rms}"),
        "FixedScaleComponent" => {
            render(", scales-mean={<Scales>:mean}, scales-stddev={<Scales>:deviation}")
        }
        "FixedBiasComponent" => {
            render(", bias-mean={<Bias>:mean}, bias-stddev={<Bias>:rms less squared mean}")
        }
        "DropoutComponent" if c.has("<DropoutScale>") => {
            render(", dropout_proportion = {<DropoutProportion>}, dropout_scale = {<DropoutScale>}")
        }
        "MixtureProbComponent" => {
            format!("{rate}, num-blocks={}", c.blocks("<Params>").blocks.len())
        }
        "Convolutional1dComponent" => {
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
        _ => rate,
    };
    format!(", input-dim={input}, output-dim={output}{own}")
}
