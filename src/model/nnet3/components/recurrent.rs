//! The cells of LSTMs and GRUs.
//!
//! Each component computes one step. The recurrence lies outside it: the network's descriptors feed the previous cell
//! back as part of the input. Other components do most of the multiplies by matrices.

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr};
use crate::model::Component;
use crate::model::layers::Lstm;
use crate::model::nnet3::layouts::LSTM_NONLINEARITIES;
use crate::ops::Unary;

/// Input, forget and output.
const LSTM_GATES: usize = 3;
/// The parts of an LSTM's input that have a column for each cell: the gates, the candidate and the previous cell.
const LSTM_PARTS: usize = LSTM_GATES + 2;

pub fn lstm_input_dim(component: &Component) -> usize {
    let cells = component.matrix("<Params>").cols();
    let masks = if component.flag("<UseDropout>") {
        LSTM_GATES
    } else {
        0
    };
    LSTM_PARTS * cells + masks
}

/// ```text
/// input     input gate | forget gate | candidate | output gate | previous cell | with dropout, a mask for each gate
/// output    cell | output
/// ```
pub fn lstm(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    check_lstm_sizes(component)?;
    let peepholes = component.weights("<Params>");
    let cells = peepholes.cols();
    let parts = input.columns(0, LSTM_PARTS * cells)?;
    let [input_gate, forget_gate, candidate, output_gate, previous] =
        parts.split([cells; LSTM_PARTS])?;
    let masks = if component.flag("<UseDropout>") {
        let masks = input.columns(LSTM_PARTS * cells, LSTM_GATES)?;
        Some(masks.split([1; LSTM_GATES])?)
    } else {
        None
    };
    let lstm = Lstm {
        candidate,
        gates: [input_gate, forget_gate, output_gate],
        peepholes: std::array::from_fn(|gate| peepholes.row(gate)),
        masks,
        previous,
        clip: 0.0,
    };
    let step = lstm.lower(graph)?;
    graph.append(vec![step.cell, step.output])
}

/// Checks the sizes of an LSTM's peepholes, self-repair settings and statistics. Computing needs
/// only the peepholes, but the info tools index the others.
fn check_lstm_sizes(component: &Component) -> Result<()> {
    let peepholes = component.matrix("<Params>");
    let cells = peepholes.cols();
    let functions = LSTM_NONLINEARITIES.len();
    // A threshold and a scale for each function.
    let settings = 2 * functions;
    ensure!(
        peepholes.rows() == LSTM_GATES && component.vector("<SelfRepairConfig>").len() == settings,
        "it must have {LSTM_GATES} rows of parameters and {settings} self-repair settings"
    );
    let fits = |name| {
        let averages = component.double_matrix(name);
        averages.rows() == functions && averages.cols() == cells
    };
    ensure!(
        fits("<ValueAvg>")
            && fits("<DerivAvg>")
            && component.double_vector("<SelfRepairProb>").len() == functions,
        "dimension mismatch: its statistics are not those of {functions} functions of {cells} cells"
    );
    Ok(())
}

pub fn gru_input_dim(component: &Component) -> Result<usize> {
    let cells = component.size("<CellDim>")?;
    let recurrent = component.size("<RecurrentDim>")?;
    let projection = if recurrent == cells { 0 } else { recurrent };
    Ok(3 * cells + recurrent + projection)
}

/// A GRU, whose recurrent term is `w_h (reset * state)`.
///
/// ```text
/// input     update gate | reset gate | direct term | previous cell | with a projection, the previous projected cell
/// ```
///
/// The *state* is the last part of the input. It and the reset gate have `<RecurrentDim>` columns.
pub fn gru(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let cells = component.size("<CellDim>")?;
    let recurrent = component.size("<RecurrentDim>")?;
    let parts = input.columns(0, 3 * cells + recurrent)?;
    let [update_gate, reset_gate, direct_term, previous] =
        parts.split([cells, recurrent, cells, cells])?;
    let state = input.columns(input.dim() - recurrent, recurrent)?;
    let gated_state = graph.mul(reset_gate, state)?;
    let recurrent_term = graph.linear(gated_state, component.weights("<w_h>"))?;
    GruStep {
        update_gate,
        direct_term,
        recurrent_term,
        previous,
    }
    .lower(graph)
}

pub fn output_gru_input_dim(component: &Component) -> Result<usize> {
    Ok(3 * component.size("<CellDim>")?)
}

/// A GRU with no reset gate, whose recurrent term is `w_h * previous` for a vector `w_h`.
///
/// ```text
/// input     update gate | direct term | previous cell
/// ```
pub fn output_gru(component: &Component, graph: &mut Builder, input: &Expr) -> Result<Expr> {
    let cells = component.size("<CellDim>")?;
    let [update_gate, direct_term, previous] = input.split([cells; 3])?;
    let recurrent_term = graph.scale(previous.clone(), component.weights("<w_h>"))?;
    GruStep {
        update_gate,
        direct_term,
        recurrent_term,
        previous,
    }
    .lower(graph)
}

/// The arithmetic that [`gru`] and [`output_gru`] share. The gates have been through their
/// sigmoids.
///
/// ```text
/// candidate = tanh(recurrent_term + direct_term)
/// cell      = (previous - candidate) * update_gate + candidate
/// output    = candidate | cell
/// ```
struct GruStep {
    update_gate: Expr,
    /// What the layer's own input adds to the candidate.
    direct_term: Expr,
    /// What the previous step adds to the candidate.
    recurrent_term: Expr,
    previous: Expr,
}

impl GruStep {
    fn lower(self, graph: &mut Builder) -> Result<Expr> {
        let sum = graph.add(self.recurrent_term, self.direct_term)?;
        let candidate = graph.map(sum, &[Unary::Tanh])?;
        let difference = graph.add(self.previous, candidate.clone().scaled(-1.0))?;
        let kept = graph.mul(difference, self.update_gate)?;
        let cell = graph.add(kept, candidate.clone())?;
        graph.append(vec![candidate, cell])
    }
}
