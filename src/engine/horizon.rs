//! How far ahead and back in time a graph's output looks, which is what a live run must wait for and keep.

use super::program::Program;
use crate::error::{Result, ensure, error};
use crate::graph::{Expr, Node, Op, Source, Time, lcm};
use crate::limits;

pub struct Horizon {
    /// The output at `t` is settled once frame `t + ahead` is known not to be past the end.
    pub ahead: usize,
    /// No row older than this is read for the next output, given those computed for earlier ones.
    pub behind: usize,
    /// Times may be shifted by multiples of this.
    pub period: usize,
    /// Whether each node changes with time. The others follow from the i-vector alone.
    pub varies: Vec<bool>,
}

/// How far beyond its own time something reads the features. `None` if it does not change with time.
type Lead = Option<i64>;

fn lead_of_expr(expr: &Expr, leads: &[Lead]) -> Result<Lead> {
    if let Expr::Tap { node, .. } = expr {
        return Ok(leads[*node]);
    }
    let inner = expr.children().try_fold(None, |most, child| {
        lead_of_expr(child, leads).map(|lead| lead.max(most))
    })?;
    Ok(match expr {
        Expr::At(Time::Shift(frames), _) => inner.map(|lead| lead + i64::from(*frames)),
        // Where it stops depends on the last frame, whatever it then reads.
        Expr::At(Time::Clamped(frames), _) => {
            Some(inner.unwrap_or(0).max(0) + i64::from(*frames).max(0))
        }
        Expr::At(Time::Fixed(t), _) => {
            ensure!(
                inner.is_none(),
                "it reads frame {t} for the whole utterance"
            );
            None
        }
        _ => inner,
    })
}

fn lead_of_node(node: &Node, leads: &[Lead]) -> Result<Lead> {
    let most = |exprs: &[Expr]| {
        exprs
            .iter()
            .try_fold(None, |most, expr| Ok(lead_of_expr(expr, leads)?.max(most)))
    };
    let of_inputs: Result<Lead> = most(&node.inputs);
    let own = match node.op {
        Op::Source(Source::Features | Source::Noise(..)) => Some(0),
        Op::Window(window) => {
            let width = window.first.unsigned_abs().max(window.last.unsigned_abs()) as usize;
            ensure!(width < limits::CONTEXT, "it sums over the whole utterance");
            of_inputs?.map(|lead| lead + i64::from(window.last))
        }
        _ => of_inputs?,
    };
    Ok(own.max(most(&node.operands)?))
}

impl Horizon {
    /// For outputs `stride` frames apart. Fails, naming the component, if there is no bound.
    pub fn new(program: &Program, stride: usize) -> Result<Self> {
        let (graph, reach) = (&program.graph, program.reach);
        let mut leads = vec![None; graph.nodes.len()];
        for group in &graph.groups {
            // A path that still grows after it has passed every node of a cycle goes round it into the future.
            for pass in 0.. {
                let mut grown = None;
                for id in group.nodes.clone() {
                    let name = &graph.nodes[id].name;
                    let lead = lead_of_node(&graph.nodes[id], &leads)
                        .map_err(|error| error.in_component(name))?;
                    if std::mem::replace(&mut leads[id], lead) != lead {
                        grown = Some(name);
                    }
                }
                let Some(name) = grown else { break };
                if pass > group.nodes.len() {
                    return Err(
                        error!("its recurrence runs backward from the end").in_component(name)
                    );
                }
            }
        }
        let (mut behind, mut period) = (reach.frames, reach.period);
        for node in &graph.nodes {
            if let Op::Window(window) = node.op {
                behind += window.first.unsigned_abs().max(window.last.unsigned_abs()) as usize;
                period = lcm(period, window.period as usize);
            }
        }
        if reach.has_cycle {
            // A delay may step over several outputs before it lands on a row that one of them needed.
            let delays = graph
                .groups
                .iter()
                .filter(|group| group.is_cycle)
                .map(|group| {
                    let leaves = graph.nodes[group.nodes.clone()]
                        .iter()
                        .flat_map(Node::leaves);
                    leaves
                        .filter(|leaf| group.nodes.contains(&leaf.node))
                        .map(|leaf| leaf.distance)
                        .max()
                        .unwrap_or(0)
                });
            behind = behind.saturating_add(lcm(period, stride).saturating_mul(delays.sum()));
        }
        let (ahead, limit) = (
            leads[graph.output].unwrap_or(0).max(0) as usize,
            16 * limits::CONTEXT,
        );
        ensure!(
            behind.max(ahead).max(period) <= limit,
            "it reaches over more frames than the limit of {limit}"
        );
        Ok(Self {
            ahead,
            behind,
            period,
            varies: leads.iter().map(Option::is_some).collect(),
        })
    }
}
