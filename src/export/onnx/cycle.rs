//! A recurrence as one Scan. In its step, a tensor keeps its axis of time, with one row.

use std::collections::BTreeMap;
use std::ops::Range;

use super::draft::Value;
use super::proto::{Attribute, Dimension, Element, ValueInfo};
use super::{Exporter, Rows};
use crate::error::Result;
use crate::graph::{Expr, Graph, Grid, NodeId};

/// The columns of a tensor, or `None` for a mask.
type Width = Option<usize>;

pub struct Cycle {
    members: Range<NodeId>,
    is_backward: bool,
    /// Each tensor that is scanned, its row in the step, and its width.
    scanned: Vec<(Value, Value, Width)>,
    /// The values and the mask of a node one step ago, two steps ago, and so on.
    histories: BTreeMap<NodeId, Vec<[Value; 2]>>,
}

impl Cycle {
    pub fn feeds(&self, expr: &Expr) -> bool {
        expr.leaves()
            .iter()
            .any(|leaf| self.members.contains(&leaf.node))
    }
}

/// For each node, whether anything outside of its own group reads it.
pub fn read_later(graph: &Graph) -> Vec<bool> {
    let mut is_read = vec![false; graph.nodes.len()];
    for group in &graph.groups {
        let leaves = graph.nodes[group.nodes.clone()]
            .iter()
            .flat_map(|node| node.leaves());
        leaves
            .filter(|leaf| !group.nodes.contains(&leaf.node))
            .for_each(|leaf| is_read[leaf.node] = true);
    }
    is_read[graph.output] = true;
    is_read
}

/// The inputs or the outputs of a Scan, and of its body.
#[derive(Default)]
struct Ports {
    outer: Vec<Value>,
    inner: Vec<ValueInfo>,
}

impl Exporter<'_> {
    /// In a cycle, the row of `tensor` that the step is at.
    pub(super) fn scanned(&mut self, tensor: Value, width: Width) -> Value {
        let Some(cycle) = &mut self.cycle else {
            return tensor;
        };
        if let Some(&(_, row, _)) = cycle.scanned.iter().find(|entry| entry.0 == tensor) {
            return row;
        }
        let row = self.draft.fresh("row", true);
        cycle.scanned.push((tensor, row, width));
        row
    }

    pub(super) fn scanned_rows(&mut self, rows: Rows, dim: usize) -> Rows {
        Rows {
            values: self.scanned(rows.values, Some(dim)),
            exists: rows.exists.map(|mask| self.scanned(mask, None)),
        }
    }

    /// A node of the cycle, as many steps ago as `grid` is shifted against the cycle's own.
    pub(super) fn recall(&mut self, node: NodeId, grid: Grid) -> Result<Rows> {
        let steps = (grid.first - self.demand.grids[node].first) / grid.step;
        let Some(cycle) = self.cycle.as_mut().filter(|_| steps != 0) else {
            return self.computed(node);
        };
        cycle.is_backward = steps > 0;
        let (history, age) = (
            cycle.histories.entry(node).or_default(),
            steps.unsigned_abs() as usize,
        );
        while history.len() < age {
            history.push(["state", "state_exists"].map(|role| self.draft.fresh(role, true)));
        }
        let [values, exists] = history[age - 1];
        Ok(Rows {
            values,
            exists: Some(exists),
        })
    }

    pub(super) fn scan(&mut self, members: Range<NodeId>, is_read_later: &[bool]) -> Result<()> {
        let (scanned, histories) = Default::default();
        self.cycle = Some(Cycle {
            members: members.clone(),
            is_backward: false,
            scanned,
            histories,
        });
        members.clone().try_for_each(|id| self.node(id))?;
        let Some(cycle) = self.cycle.take() else {
            unreachable!("reading puts the cycle back")
        };
        let (mut inputs, mut outputs) = (Ports::default(), Ports::default());
        for (&node, history) in &cycle.histories {
            let (newest, dim) = (self.computed(node)?, self.graph.nodes[node].dim);
            let newest = [
                newest.values,
                newest.exists.unwrap_or_else(|| self.draft.flag(true)),
            ];
            let initial = [self.constant_row(&vec![0.0; dim]), self.draft.flag(false)];
            for (state, next) in history.iter().zip([&newest].into_iter().chain(history)) {
                for (index, width) in [Some(dim), None].into_iter().enumerate() {
                    self.add_port(&mut inputs, initial[index], state[index], width);
                    self.add_output(&mut outputs, next[index], width);
                }
            }
        }
        let states = inputs.outer.len();
        for &(tensor, row, width) in &cycle.scanned {
            let tensor = self.draft.with_ints("Unsqueeze", tensor, &[2]);
            self.add_port(&mut inputs, tensor, row, width);
        }
        let mut results = Vec::new();
        for node in members.filter(|&node| is_read_later[node]) {
            let Rows { values, exists } = self.computed(node)?;
            let values = self.add_output(&mut outputs, values, Some(self.graph.nodes[node].dim));
            results.push((
                node,
                Rows {
                    values,
                    exists: exists.map(|mask| self.add_output(&mut outputs, mask, None)),
                },
            ));
        }
        let mut attributes = vec![
            Attribute::of_graph("body", self.draft.finish_step(inputs.inner, outputs.inner)),
            Attribute::of_int("num_scan_inputs", cycle.scanned.len() as i64),
        ];
        for (side, count) in [
            ("input", cycle.scanned.len()),
            ("output", outputs.outer.len() - states),
        ] {
            attributes.push(Attribute::of_ints(
                &format!("scan_{side}_axes"),
                vec![1; count],
            ));
            let directions = vec![cycle.is_backward.into(); count];
            attributes.push(Attribute::of_ints(
                &format!("scan_{side}_directions"),
                directions,
            ));
        }
        self.draft
            .push("Scan", &inputs.outer, &outputs.outer, attributes);
        for (node, rows) in results {
            self.rows[node] = Some(self.on_each(rows, |this, tensor| {
                this.draft.with_ints("Squeeze", tensor, &[2])
            }));
        }
        Ok(())
    }

    fn add_port(&self, ports: &mut Ports, outer: Value, inner: Value, width: Width) {
        let (element, batch) = if width.is_some() {
            (Element::Float, Dimension::default())
        } else {
            (Element::Bool, 1.into())
        };
        ports.outer.push(outer);
        ports.inner.push(ValueInfo::new(
            self.draft.name(inner),
            element,
            vec![batch, 1.into(), width.unwrap_or(1).into()],
        ));
    }

    /// Returns what the Scan makes of `row`. Each output of a body needs a node of its own.
    fn add_output(&mut self, ports: &mut Ports, row: Value, width: Width) -> Value {
        let (inner, outer) = (
            self.draft.fresh("next", true),
            self.draft.fresh("Scan", false),
        );
        self.draft.push("Identity", &[row], &[inner], Vec::new());
        self.add_port(ports, outer, inner, width);
        outer
    }
}
