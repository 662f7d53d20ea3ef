//! A network's layers, with their parameters and their work.

use std::collections::HashMap;

use serde::Serialize;

use super::values::Tensor;
use crate::error::Result;
use crate::export::parameters::parameters;
use crate::graph::{Demand, Framing, Graph, Op};
use crate::model::{ModelFile, Network, nnet1};

pub const FRAMES_PER_SECOND: u64 = 100;

#[derive(Default, Serialize)]
pub struct Layer {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub input_dim: usize,
    pub output_dim: usize,
    /// An nnet3 descriptor.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub input: String,
    pub parameters: usize,
    pub multiply_adds_per_second: u64,
    /// Those of a component that several layers share are listed with the first.
    pub tensors: Vec<Tensor>,
    /// The places of the layers that it reads.
    #[serde(skip)]
    pub sources: Vec<usize>,
    #[serde(skip)]
    component: Option<usize>,
    /// What the graph calls its nodes.
    #[serde(skip)]
    label: String,
}

fn outline(network: &Network) -> Result<Vec<Layer>> {
    let dims: Vec<_> = match network {
        Network::Nnet1(nnet) => nnet.components().iter().map(nnet1::dims).collect(),
        Network::Nnet2(nnet) => nnet
            .dims()?
            .windows(2)
            .map(|pair| (pair[0], pair[1]))
            .collect(),
        Network::Nnet3(nnet) => {
            let nodes = nnet.outline()?;
            let places: HashMap<&str, usize> =
                nodes.iter().map(|node| node.name).zip(0..).collect();
            let layers = nodes.into_iter().map(|node| Layer {
                name: node.name.into(),
                label: node.name.into(),
                kind: node.kind,
                input_dim: node.dims.0,
                output_dim: node.dims.1,
                input: node.descriptor,
                sources: node.sources.iter().map(|name| places[name]).collect(),
                component: node.component,
                ..Layer::default()
            });
            return Ok(layers.collect());
        }
    };
    let chain = network.components().into_iter().zip(dims).enumerate();
    let layers = chain.map(
        |(index, ((name, component), (input_dim, output_dim)))| Layer {
            label: component.label(&name),
            name,
            kind: component.name(),
            input_dim,
            output_dim,
            sources: Vec::from_iter(index.checked_sub(1)),
            component: Some(index),
            ..Layer::default()
        },
    );
    Ok(layers.collect())
}

/// A component that no node uses becomes a layer with no input.
pub fn layers(model: &ModelFile) -> Result<Vec<Layer>> {
    let (mut layers, components) = (outline(&model.network)?, model.network.components());
    let mut first_users: HashMap<usize, usize> = layers
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(place, layer)| Some((layer.component?, place)))
        .collect();
    for parameter in parameters(model) {
        let Some(&component) = parameter.place.path.first() else {
            continue;
        };
        let place = *first_users.entry(component).or_insert_with(|| {
            let (name, unused) = &components[component];
            layers.push(Layer {
                name: name.clone(),
                kind: unused.name(),
                ..Layer::default()
            });
            layers.len() - 1
        });
        let tensor = Tensor::new(parameter.name, parameter.shape, &parameter.values);
        layers[place].parameters += tensor.len();
        layers[place].tensors.push(tensor);
    }
    Ok(layers)
}

/// Counts the multiplies by matrices. A layer that runs once for an utterance costs nothing for each second.
pub fn count_work(layers: &mut [Layer], graph: &Graph, framing: Framing) {
    let (demand, mut work) = (
        Demand::new(graph, framing).ok(),
        HashMap::<&str, u64>::new(),
    );
    for (id, node) in graph.nodes.iter().enumerate() {
        let Op::Linear(linear) = &node.op else {
            continue;
        };
        let runs = linear
            .blocks
            .iter()
            .flat_map(|block| block.runs.iter().map(move |run| (block, run)));
        let per_frame: usize = runs
            .map(|(block, run)| linear.weights[block.weights].rows() * run.width)
            .sum();
        let step = demand.as_ref().map_or(1, |demand| demand.grids[id].step) as u64;
        let outermost = node.name.split('/').next().unwrap_or_default();
        *work.entry(outermost).or_default() += (per_frame as u64 * FRAMES_PER_SECOND)
            .checked_div(step)
            .unwrap_or(0);
    }
    layers.iter_mut().for_each(|layer| {
        layer.multiply_adds_per_second = *work.get(layer.label.as_str()).unwrap_or(&0)
    });
}
