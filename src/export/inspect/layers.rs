//! A network's layers, with their parameters and their cost.

use std::collections::HashMap;

use serde::Serialize;

use super::values::TensorSummary;
use crate::error::Result;
use crate::graph::{Demand, Framing, Graph, Op};
use crate::matrix::FRAMES_PER_SECOND;
use crate::model::parameters::parameters;
use crate::model::{Network, NetworkFile, nnet1, nnet3};

/// One row of the table of layers: a component of nnet1 or nnet2, or a node of nnet3.
#[derive(Default, Serialize)]
pub struct Layer {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub input_dim: usize,
    pub output_dim: usize,
    /// The descriptor of an nnet3 node. Empty in the other families.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub input: String,
    /// The number of values in `tensors`.
    pub parameters: usize,
    pub multiply_adds_per_second: u64,
    /// If several layers share a component, only the first of them lists its tensors.
    pub tensors: Vec<TensorSummary>,
    /// The indexes of the layers that it reads.
    #[serde(skip)]
    pub sources: Vec<usize>,
    /// The index of its component. An nnet3 input, output or dim-range node has none.
    #[serde(skip)]
    component: Option<usize>,
    /// The name that its nodes have in the lowered graph.
    #[serde(skip)]
    node_name: String,
}

/// The layers of `model`, with their tensors. Their costs are left to [`count_multiply_adds`].
pub fn layers(model: &NetworkFile) -> Result<Vec<Layer>> {
    let network = &model.network;
    let mut layers = match network {
        Network::Nnet1(nnet) => chain_layers(network, nnet.components().iter().map(nnet1::dims)),
        Network::Nnet2(nnet) => {
            let dims = nnet.dims()?;
            chain_layers(network, dims.windows(2).map(|pair| (pair[0], pair[1])))
        }
        Network::Nnet3(nnet) => nnet3_layers(nnet)?,
    };
    add_tensors(&mut layers, model);
    Ok(layers)
}

/// The layers of a network in which each component reads the one before it. `dims` gives the input
/// and the output dimension of each.
fn chain_layers(network: &Network, dims: impl Iterator<Item = (usize, usize)>) -> Vec<Layer> {
    let mut layers = Vec::new();
    for ((name, component), (input_dim, output_dim)) in network.components().into_iter().zip(dims) {
        let index = layers.len();
        let sources = if index == 0 { vec![] } else { vec![index - 1] };
        layers.push(Layer {
            node_name: component.label(&name),
            name,
            kind: component.name(),
            input_dim,
            output_dim,
            sources,
            component: Some(index),
            ..Layer::default()
        });
    }
    layers
}

fn nnet3_layers(nnet: &nnet3::Nnet) -> Result<Vec<Layer>> {
    let nodes = nnet.outline()?;
    let mut index_of = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        index_of.insert(node.name, index);
    }
    let layers = nodes.into_iter().map(|node| Layer {
        name: node.name.into(),
        node_name: node.name.into(),
        kind: node.kind,
        input_dim: node.dims.0,
        output_dim: node.dims.1,
        input: node.descriptor,
        sources: node.sources.iter().map(|name| index_of[name]).collect(),
        component: node.component,
        ..Layer::default()
    });
    Ok(layers.collect())
}

/// Gives each component's tensors to the first layer that uses the component. If none does, the
/// component becomes a further layer, which has no input.
fn add_tensors(layers: &mut Vec<Layer>, model: &NetworkFile) {
    let mut first_layer_of = HashMap::new();
    for (index, layer) in layers.iter().enumerate() {
        if let Some(component) = layer.component {
            first_layer_of.entry(component).or_insert(index);
        }
    }
    let components = model.network.components();
    for parameter in parameters(model) {
        // The priors belong to no component.
        let Some(&component) = parameter.place.path.first() else {
            continue;
        };
        let index = *first_layer_of.entry(component).or_insert(layers.len());
        if index == layers.len() {
            let (name, unused) = &components[component];
            layers.push(Layer {
                name: name.clone(),
                kind: unused.name(),
                ..Layer::default()
            });
        }
        let tensor = TensorSummary::new(parameter.name, parameter.shape, &parameter.values);
        layers[index].parameters += tensor.len();
        layers[index].tensors.push(tensor);
    }
}

/// Sets the cost of each layer, from its nodes in `graph`. Only multiplies by matrices count.
pub fn count_multiply_adds(layers: &mut [Layer], graph: &Graph, framing: Framing) {
    // A `Demand` gives each node its grid: the evenly spaced frames at which it is needed. Where it
    // cannot be found, as for some recurrences, every node is assumed to run at every frame.
    let demand = Demand::new(graph, framing).ok();
    let mut cost_of: HashMap<&str, u64> = HashMap::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        let Op::Linear(linear) = &node.op else {
            continue;
        };
        let frames_per_row = match &demand {
            // What runs once for a whole utterance adds no cost for each second.
            Some(demand) if demand.grids[id].is_single() => continue,
            Some(demand) => demand.grids[id].step as u64,
            None => 1,
        };
        // The nodes of a nested component are named `outer/inner`, and count for the outer one.
        let layer_name = node.name.split('/').next().unwrap_or_default();
        let cost = linear.multiply_adds_per_row() * FRAMES_PER_SECOND / frames_per_row;
        *cost_of.entry(layer_name).or_default() += cost;
    }
    for layer in layers {
        let cost = cost_of.get(layer.node_name.as_str());
        layer.multiply_adds_per_second = cost.copied().unwrap_or(0);
    }
}
