//! Lowers nnet1's recurrent components.
//!
//! A recurrence is a cycle in the graph. The state is first *declared*, which gives an expression
//! for it. Its new value is built from that expression at the frame before, and *defining* the state
//! as that value closes the cycle. Outside the utterance the state counts as zero.

use super::Dims;
use super::layouts::{BACKWARD_NAMES, FORWARD_NAMES, LSTM_NAMES, LstmNames};
use crate::error::Result;
use crate::graph::{Builder, Declared, Expr};
use crate::model::Component;
use crate::model::layers::Lstm;
use crate::ops::Unary;

// The offsets in time at which a layer reads its own state.
const PREVIOUS_FRAME: i32 = -1;
const NEXT_FRAME: i32 = 1;

/// `state[t] = tanh(w_forward * input[t] + bias + w_recurrent * state[t - 1])`.
pub fn simple(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let Declared {
        id: state_id,
        value: state,
    } = graph.declare(Dims::of(component).output)?;
    let previous = state.shifted(PREVIOUS_FRAME).or_zero();
    let weights = component.weights("w_forward_");
    let from_input = graph.affine(input, weights, component.weights("bias_"))?;
    let from_state = graph.linear(previous, component.weights("w_recurrent_"))?;
    let sum = graph.add(from_state, from_input)?;
    let new_state = graph.map(sum, &[Unary::Tanh])?;
    graph.define(state_id, new_state)?;
    Ok(state)
}

pub fn lstm(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    lstm_direction(component, graph, input, LSTM_NAMES, PREVIOUS_FRAME)
}

/// Two LSTMs, which run forward and backward in time.
pub fn blstm(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let forward = lstm_direction(
        component,
        graph,
        input.clone(),
        FORWARD_NAMES,
        PREVIOUS_FRAME,
    )?;
    let backward = lstm_direction(component, graph, input, BACKWARD_NAMES, NEXT_FRAME)?;
    if sums_directions(component) {
        graph.add(forward, backward)
    } else {
        graph.append(vec![forward, backward])
    }
}

/// Whether a bidirectional LSTM (BLSTM) adds the outputs of its two directions. Most put them side
/// by side.
///
/// Kaldi added them for some weeks of 2015. Such a file has no flag for it, but each direction is
/// as wide as the whole output.
pub fn sums_directions(blstm: &Component) -> bool {
    blstm.matrix(FORWARD_NAMES.projection).rows() == Dims::of(blstm).output
}

/// A projected LSTM that reads its own cell and output at `offset` frames from the present one.
fn lstm_direction(
    component: &Component,
    graph: &mut Builder,
    input: Expr,
    names: LstmNames,
    offset: i32,
) -> Result<Expr> {
    let cell_dim = component.size("<CellDim>")?;
    let projection = component.weights(names.projection);
    let Declared {
        id: cell_id,
        value: cell,
    } = graph.declare(cell_dim)?;
    let Declared {
        id: output_id,
        value: output,
    } = graph.declare(projection.rows())?;

    let weights = component.weights(names.input_weights);
    let from_input = graph.affine(input, weights, component.weights(names.bias))?;
    let previous_output = output.shifted(offset).or_zero();
    let from_output = graph.linear(previous_output, component.weights(names.recurrent_weights))?;
    let sums = graph.add(from_output, from_input)?;
    let [candidate, input_gate, forget_gate, output_gate] = sums.split([cell_dim; 4])?;

    let lstm = Lstm {
        candidate,
        gates: [input_gate, forget_gate, output_gate],
        peepholes: [
            component.weights(names.input_peephole),
            component.weights(names.forget_peephole),
            component.weights(names.output_peephole),
        ],
        masks: None,
        previous: cell.shifted(offset).or_zero(),
        clip: component.float("<CellClip>"),
    };
    let step = lstm.lower(graph)?;
    let projected = graph.linear(step.output, projection)?;
    graph.define(cell_id, step.cell)?;
    graph.define(output_id, projected)?;
    Ok(output)
}
