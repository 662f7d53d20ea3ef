//! The element-by-element part of an LSTM with peepholes, which nnet1 and nnet3 share.
//!
//! The caller has done the multiplies by matrices. A *peephole* is a vector of weights from the cell to a gate.
//!
//! ```text
//! i      = sigmoid(gates[0] + peepholes[0] * previous)
//! f      = sigmoid(gates[1] + peepholes[1] * previous)
//! cell   = f * previous + i * tanh(candidate)
//! o      = sigmoid(gates[2] + peepholes[2] * cell)
//! output = o * tanh(cell)
//! ```

use crate::error::Result;
use crate::graph::{Builder, Expr, Weights};
use crate::ops::Unary;

// The order of the gates in the arrays of an `Lstm`.
const INPUT_GATE: usize = 0;
const FORGET_GATE: usize = 1;
const OUTPUT_GATE: usize = 2;

/// What one step of an LSTM is computed from.
pub struct Lstm {
    /// The new content for the cell, before its tanh.
    pub candidate: Expr,
    /// The input, forget and output gates, before their peepholes and sigmoids.
    pub gates: [Expr; 3],
    pub peepholes: [Weights; 3],
    /// For dropout: a factor for each gate, one column wide.
    pub masks: Option<[Expr; 3]>,
    /// The cell of the step before.
    pub previous: Expr,
    /// The largest magnitude that the cell may have, or 0 for no limit.
    pub clip: f32,
}

/// What an LSTM computes for one frame.
pub struct LstmStep {
    pub cell: Expr,
    pub output: Expr,
}

impl Lstm {
    pub fn lower(self, graph: &mut Builder) -> Result<LstmStep> {
        let input_gate = self.gate(graph, INPUT_GATE, &self.previous)?;
        let forget_gate = self.gate(graph, FORGET_GATE, &self.previous)?;
        let candidate = graph.map(self.candidate.clone(), &[Unary::Tanh])?;
        let added = graph.mul(candidate, input_gate)?;
        let kept = graph.mul(forget_gate, self.previous.clone())?;
        let mut cell = graph.add(kept, added)?;
        if self.clip > 0.0 {
            cell = graph.map(cell, &[Unary::Clamp(-self.clip, self.clip)])?;
        }
        let output_gate = self.gate(graph, OUTPUT_GATE, &cell)?;
        let squashed = graph.map(cell.clone(), &[Unary::Tanh])?;
        let output = graph.mul(squashed, output_gate)?;
        Ok(LstmStep { cell, output })
    }

    /// The value of one gate, whose peephole reads `cell`.
    fn gate(&self, graph: &mut Builder, index: usize, cell: &Expr) -> Result<Expr> {
        let from_cell = graph.scale(cell.clone(), &self.peepholes[index])?;
        let sum = graph.add(from_cell, self.gates[index].clone())?;
        let gate = graph.map(sum, &[Unary::Sigmoid])?;
        let Some(masks) = &self.masks else {
            return Ok(gate);
        };
        let mask = graph.stretch(masks[index].clone(), cell.dim())?;
        graph.mul(gate, mask)
    }
}
