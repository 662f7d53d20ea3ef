//! Writes a cycle of nodes, which is a recurrence, as one ONNX `Scan`.
//!
//! A `Scan` runs a small graph, its *body*, once for each time. Each run is a *step*. A step gets
//! one row of each *scanned input*, and the *states* that the step before it left. It gives new
//! states, and one row of each *scanned output*.
//!
//! The nodes of the cycle make up the body. What they read from outside the cycle is computed for
//! all times beforehand, and becomes a scanned input. What they read from an earlier step becomes
//! a state. A delay of n steps needs n states, which each step moves along by one. Every state has
//! a mask that starts as false, so a row from before the first step is not computable.
//!
//! For `h(t) = tanh(x(t) + IfDefined(h(t - 2)))`, with `-` for a state whose mask is false:
//!
//! ```text
//! step   scanned input   state, 1 step old   state, 2 steps old   scanned output
//!  0     x0              -                   -                    h0 = tanh(x0 + 0)
//!  1     x1              h0                  -                    h1 = tanh(x1 + 0)
//!  2     x2              h1                  h0                   h2 = tanh(x2 + h0)
//!  3     x3              h2                  h1                   h3 = tanh(x3 + h1)
//! ```
//!
//! A recurrence that reads the future is the same, but its `Scan` runs from the last time back.
//!
//! In a streaming file the states start from caches, which hold the last rows of the call before.
//!
//! In the body a tensor has the shape `[batch, 1, dim]`, so the code that writes any other node
//! serves there too. `Scan` removes the axis that it runs along, so a scanned input is given a
//! spare axis of size 1 beforehand, and a scanned output loses that axis afterwards.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cache::Past;
use super::draft::Value;
use super::proto::{self, Attribute, Dimension, Element, ValueInfo};
use super::{Exporter, Rows, TIME_AXIS};
use crate::error::Result;
use crate::graph::{Expr, Graph, Grid, NodeId};

/// Where the spare axis lies in `[batch, times, 1, dim]`.
const SPARE_AXIS: i64 = 2;

/// What a tensor that enters or leaves the body holds. The body must declare that for each.
#[derive(Clone, Copy)]
pub enum Content {
    Values { dim: usize },
    Mask,
}

impl Content {
    /// The type and the shape of one row. `shares_masks` says that one mask serves the whole batch.
    fn declare(self, name: &str, shares_masks: bool) -> ValueInfo {
        let one = || Dimension::fixed(1);
        match self {
            Self::Values { dim } => {
                let shape = vec![Dimension::unknown(), one(), Dimension::fixed(dim)];
                ValueInfo::new(name, Element::Float, shape)
            }
            Self::Mask => {
                let batch = if shares_masks {
                    one()
                } else {
                    Dimension::unknown()
                };
                ValueInfo::new(name, Element::Bool, vec![batch, one(), one()])
            }
        }
    }
}

struct ScannedInput {
    /// All its rows, outside the body.
    tensor: Value,
    /// The current step's row, inside the body.
    row: Value,
    content: Content,
}

/// One row of a node that is carried from step to step. To ONNX it is two states.
#[derive(Clone, Copy)]
struct State {
    values: Value,
    mask: Value,
}

/// The caches that a node's states start from, in a stream.
#[derive(Clone, Copy)]
struct PastStates {
    values: Past,
    mask: Past,
}

/// A cycle that is being written, with what its nodes have read so far.
pub struct Cycle {
    members: Range<NodeId>,
    /// Whether its nodes read later times, so that it must run from the last time to the first.
    is_backward: bool,
    scanned_inputs: Vec<ScannedInput>,
    /// For each node that is read with a delay: its row one step ago, two steps ago, and so on.
    histories: BTreeMap<NodeId, Vec<State>>,
    /// Whether the current step is one of the utterance's own, if others may come before those.
    is_own_step: Option<Value>,
}

impl Cycle {
    /// Whether `expr` reads any node of this cycle.
    pub fn is_read_by(&self, expr: &Expr) -> bool {
        expr.leaves()
            .iter()
            .any(|leaf| self.members.contains(&leaf.node))
    }
}

/// For each node, whether it is the output or is read from outside its own group. Only such nodes
/// of a cycle need to be scanned outputs.
pub fn read_outside_group(graph: &Graph) -> Vec<bool> {
    let mut is_read = vec![false; graph.nodes.len()];
    for group in &graph.groups {
        for reader in &graph.nodes[group.nodes.clone()] {
            for leaf in reader.leaves() {
                if !group.nodes.contains(&leaf.node) {
                    is_read[leaf.node] = true;
                }
            }
        }
    }
    is_read[graph.output] = true;
    is_read
}

/// The inputs or the outputs of a `Scan`: first the states, then the scanned ones. The two lists
/// correspond entry by entry.
#[derive(Default)]
struct Ports {
    /// As the `Scan` operator lists them.
    outer: Vec<Value>,
    /// As its body declares them.
    inner: Vec<ValueInfo>,
}

/// Reading, while a cycle is being written.
impl Exporter<'_> {
    /// Makes `tensor` a scanned input of the cycle, and returns its row at the current step.
    /// Outside a cycle it returns the whole tensor.
    pub(super) fn current_row(&mut self, tensor: Value, content: Content) -> Value {
        let Some(cycle) = &mut self.cycle else {
            return tensor;
        };
        let inputs = &mut cycle.scanned_inputs;
        if let Some(known) = inputs.iter().find(|input| input.tensor == tensor) {
            return known.row;
        }
        let row = self.draft.body_value("row");
        inputs.push(ScannedInput {
            tensor,
            row,
            content,
        });
        row
    }

    /// [`Self::current_row`] of both the values and the mask.
    pub(super) fn current_rows(&mut self, rows: Rows, dim: usize) -> Rows {
        Rows {
            values: self.current_row(rows.values, Content::Values { dim }),
            mask: rows.mask.map(|mask| self.current_row(mask, Content::Mask)),
        }
    }

    /// The row that the current step reads from `node`, a member of the cycle. All members have
    /// the same grid, so the delay is the amount by which `wanted` is shifted against it.
    pub(super) fn read_member(&mut self, node: NodeId, wanted: Grid) -> Result<Rows> {
        let steps_ahead = (wanted.first - self.demand.grids[node].first) / wanted.step;
        if steps_ahead == 0 {
            return self.written_rows(node);
        }
        let cycle = self.cycle.as_mut().expect("a cycle is being written");
        // `Demand` refuses a cycle that reads in both directions, so all delays agree on this.
        cycle.is_backward = steps_ahead > 0;

        let age = steps_ahead.unsigned_abs() as usize;
        let history = cycle.histories.entry(node).or_default();
        while history.len() < age {
            history.push(State {
                values: self.draft.body_value("state"),
                mask: self.draft.body_value("state_exists"),
            });
        }
        let state = history[age - 1];
        Ok(Rows {
            values: state.values,
            mask: Some(state.mask),
        })
    }
}

/// Writing the `Scan`.
impl Exporter<'_> {
    /// Writes the cycle of the nodes `members`. Afterwards, those that are read from outside it
    /// have their rows at all times, like any other node.
    pub(super) fn write_cycle(
        &mut self,
        members: Range<NodeId>,
        is_read_outside: &[bool],
    ) -> Result<()> {
        let cycle = self.write_body(members.clone())?;

        let mut inputs = Ports::default();
        let mut outputs = Ports::default();
        let mut pasts = BTreeMap::new();
        for &node in cycle.histories.keys() {
            if self.is_streamed(self.span_of_node(node)) {
                let dim = self.graph.nodes[node].dim;
                let values = self.add_past(Content::Values { dim });
                let mask = self.add_past(Content::Mask);
                pasts.insert(node, PastStates { values, mask });
            }
            self.add_states(&cycle, node, pasts.get(&node), &mut inputs, &mut outputs)?;
        }
        let state_count = inputs.outer.len();

        for input in &cycle.scanned_inputs {
            let tensor = self
                .draft
                .op_with_ints("Unsqueeze", input.tensor, &[SPARE_AXIS]);
            self.add_port(&mut inputs, tensor, input.row, input.content);
        }
        let mut results = BTreeMap::new();
        for node in members.filter(|&node| is_read_outside[node] || pasts.contains_key(&node)) {
            results.insert(node, self.add_scanned_output(node, &mut outputs)?);
        }

        let scanned_output_count = outputs.outer.len() - state_count;
        let body = self.draft.finish_body(inputs.inner, outputs.inner);
        let attributes = scan_attributes(&cycle, body, scanned_output_count);
        self.draft
            .push("Scan", &inputs.outer, &outputs.outer, attributes);

        for (node, rows) in results {
            let rows = self.map_rows(rows, |this, tensor| {
                this.draft.op_with_ints("Squeeze", tensor, &[SPARE_AXIS])
            });
            self.node_rows[node] = Some(rows);
            if let Some(past) = pasts.get(&node) {
                self.cache_states(node, past, rows, cycle.histories[&node].len());
            }
        }
        Ok(())
    }

    /// Has the next call start from the last `count` of the `rows` of `node`.
    fn cache_states(&mut self, node: NodeId, past: &PastStates, rows: Rows, count: usize) {
        let span = self.span_of_node(node);
        let is_own = self.mask_of_own_rows(span);
        let mask = self
            .and_masks(rows.mask, is_own)
            .expect("a stream has a mask of its own rows");
        self.continue_past(past.values, rows.values, span.part.step, count as i64);
        self.continue_past(past.mask, mask, span.part.step, count as i64);
    }

    /// Writes one step of each member, and returns the states and scanned inputs that they need.
    fn write_body(&mut self, members: Range<NodeId>) -> Result<Cycle> {
        self.cycle = Some(Cycle {
            members: members.clone(),
            is_backward: false,
            scanned_inputs: Vec::new(),
            histories: BTreeMap::new(),
            is_own_step: None,
        });
        let span = self.span_of_node(members.start);
        for node in members {
            self.write_node(node)?;
        }
        // A recurrence must not start in the padding after a short utterance, nor in a warm-up.
        let is_backward = self.cycle.as_ref().is_some_and(|cycle| cycle.is_backward);
        let own_rows = if is_backward || self.is_streamed(span) {
            self.mask_of_own_rows(span)
        } else {
            None
        };
        let is_own_step = own_rows.map(|mask| self.current_row(mask, Content::Mask));
        let cycle = self.cycle.take().expect("reading puts the cycle back");
        Ok(Cycle {
            is_own_step,
            ..cycle
        })
    }

    /// Adds the states that hold the earlier rows of `node`. Each starts from `past`, or else as not
    /// computable. After a step it takes over the row that is one step newer than its own.
    fn add_states(
        &mut self,
        cycle: &Cycle,
        node: NodeId,
        past: Option<&PastStates>,
        inputs: &mut Ports,
        outputs: &mut Ports,
    ) -> Result<()> {
        let dim = self.graph.nodes[node].dim;
        let current = self.written_rows(node)?;
        let is_computable = self.and_masks(current.mask, cycle.is_own_step);
        let mut newer = State {
            values: current.values,
            mask: is_computable.unwrap_or_else(|| self.mask_row(true)),
        };
        for (&state, age) in cycle.histories[&node].iter().zip(1..) {
            let initial = match past {
                Some(past) => State {
                    values: self.row_of_past(past.values, age),
                    mask: self.row_of_past(past.mask, age),
                },
                None => State {
                    values: self.constant_row(&vec![0.0; dim]),
                    mask: self.mask_row(false),
                },
            };
            let values = Content::Values { dim };
            self.add_port(inputs, initial.values, state.values, values);
            self.add_output(outputs, newer.values, values);
            self.add_port(inputs, initial.mask, state.mask, Content::Mask);
            self.add_output(outputs, newer.mask, Content::Mask);
            newer = state;
        }
        Ok(())
    }

    /// Has the `Scan` collect the rows of `node` from all steps. They still have the spare axis.
    fn add_scanned_output(&mut self, node: NodeId, outputs: &mut Ports) -> Result<Rows> {
        let dim = self.graph.nodes[node].dim;
        let row = self.written_rows(node)?;
        let values = self.add_output(outputs, row.values, Content::Values { dim });
        let mask = row
            .mask
            .map(|mask| self.add_output(outputs, mask, Content::Mask));
        Ok(Rows { values, mask })
    }

    /// Makes `row` an output of the body, and returns the matching output of the `Scan`.
    fn add_output(&mut self, outputs: &mut Ports, row: Value, content: Content) -> Value {
        // Each output of a body needs an operator of its own, and `row` may be an input of the
        // body, or be given out twice.
        let inner = self.draft.body_value("next");
        let outer = self.draft.outer_value("Scan");
        self.draft.copy(row, inner);
        self.add_port(outputs, outer, inner, content);
        outer
    }

    fn add_port(&self, ports: &mut Ports, outer: Value, inner: Value, content: Content) {
        ports.outer.push(outer);
        let shares_masks = !self.has_own_lengths();
        ports
            .inner
            .push(content.declare(self.draft.name(inner), shares_masks));
    }
}

/// The body, and the axis and direction of each scanned input and output.
fn scan_attributes(cycle: &Cycle, body: proto::Graph, output_count: usize) -> Vec<Attribute> {
    let input_count = cycle.scanned_inputs.len();
    let direction = i64::from(cycle.is_backward);
    vec![
        Attribute::of_graph("body", body),
        Attribute::of_int("num_scan_inputs", input_count as i64),
        Attribute::of_ints("scan_input_axes", vec![TIME_AXIS; input_count]),
        Attribute::of_ints("scan_input_directions", vec![direction; input_count]),
        Attribute::of_ints("scan_output_axes", vec![TIME_AXIS; output_count]),
        Attribute::of_ints("scan_output_directions", vec![direction; output_count]),
    ]
}
