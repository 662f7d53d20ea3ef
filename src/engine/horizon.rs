//! How far ahead and back in time a graph looks: what a live run must wait for, and what it must keep.
//!
//! The *lead* of a node is how many frames beyond its own time it reads the features. A *live run*
//! computes an utterance while its frames arrive. It can give the output at time `t` once the frame
//! at `t` plus the output's lead has arrived. Unlike a radius in [`Reach`](crate::graph::Reach), a
//! lead has a sign, so looking back costs no delay:
//!
//! ```text
//! x                              lead 0
//! h(t) reads x(t-5), x(t+2)      lead 2
//! r(t) reads h(t), r(t-1)        lead 2
//! y(t) reads r(t+3)              lead 5: y(0) waits for frame 5
//! b(t) reads h(t), b(t+1)        lead 3, 4, 5 ... without end, so b cannot run live
//! ```

use super::program::Program;
use crate::error::{Result, ensure, error};
use crate::graph::{Expr, Graph, Group, Node, Op, Source, Time, lcm};
use crate::limits;

/// The most frames that a live run waits for or keeps. Windows and delays come on top of a model's
/// context, so this is well above the limit on that.
const MAX_HORIZON: usize = 16 * limits::CONTEXT;

/// What a live run needs to know of a graph.
pub struct Horizon {
    /// The output at `t` can no longer change once frame `t + ahead` has arrived.
    pub ahead: usize,
    /// The next output reads no row more than this many frames before its own time, provided that
    /// the rows computed for earlier outputs were kept.
    pub behind: usize,
    /// Shifting all times by a multiple of this changes nothing.
    pub period: usize,
    /// For each node, whether it changes with time. The others are made only from the i-vector and
    /// constants.
    pub varies: Vec<bool>,
}

/// A lead in frames, or `None` for something that does not change with time. That compares below
/// every number, so `max` combines leads as it should.
type Lead = Option<i64>;

impl Horizon {
    /// The horizon for outputs that are `stride` frames apart. Fails, naming the component, if
    /// the graph looks ahead without bound.
    pub fn new(program: &Program, stride: usize) -> Result<Self> {
        let graph = &program.graph;
        let mut leads = vec![None; graph.nodes.len()];
        for group in &graph.groups {
            settle_leads(graph, group, &mut leads)?;
        }
        let ahead = leads[graph.output].unwrap_or(0).max(0) as usize;

        let mut behind = program.reach.frames;
        let mut period = program.reach.period;
        for node in &graph.nodes {
            if let Op::Window(window) = node.op {
                behind += window.radius();
                period = lcm(period, window.period as usize);
            }
        }
        // A delay may step over several outputs before it lands on a row that one of them needed.
        // With a stride of 3 and a delay of 2, it goes from time 6 through 4 and 2 to 0.
        let max_steps = lcm(period, stride);
        behind = behind.saturating_add(max_steps.saturating_mul(total_delay(graph)));

        ensure!(
            behind.max(ahead).max(period) <= MAX_HORIZON,
            "it reaches over more frames than the limit of {MAX_HORIZON}"
        );
        Ok(Self {
            ahead,
            behind,
            period,
            varies: leads.iter().map(Option::is_some).collect(),
        })
    }
}

/// The longest delay within each cycle, summed over the cycles.
fn total_delay(graph: &Graph) -> usize {
    let cycles = graph.groups.iter().filter(|group| group.is_cycle);
    cycles
        .map(|cycle| graph.delays_within(cycle).max().unwrap_or(0))
        .sum()
}

/// Updates the leads of a group's nodes until none changes.
fn settle_leads(graph: &Graph, group: &Group, leads: &mut [Lead]) -> Result<()> {
    let mut passes = 0;
    loop {
        let mut last_changed = None;
        for id in group.nodes.clone() {
            let node = &graph.nodes[id];
            let lead = lead_of_node(node, leads).map_err(|error| error.in_component(&node.name))?;
            if lead != leads[id] {
                leads[id] = lead;
                last_changed = Some(node);
            }
        }
        let Some(node) = last_changed else {
            return Ok(());
        };
        // By now every path through the group has been followed. A lead that still grows does so
        // on each trip round the cycle.
        if passes > group.nodes.len() {
            let error = error!("its recurrence runs backward from the end");
            return Err(error.in_component(&node.name));
        }
        passes += 1;
    }
}

fn lead_of_node(node: &Node, leads: &[Lead]) -> Result<Lead> {
    let of_op = match node.op {
        Op::Source(Source::Features | Source::Noise(..)) => Some(0),
        Op::Window(window) => {
            ensure!(!window.is_unbounded(), "it sums over the whole utterance");
            let of_input = greatest_lead(&node.inputs, leads)?;
            of_input.map(|lead| lead + i64::from(window.last))
        }
        _ => greatest_lead(&node.inputs, leads)?,
    };
    Ok(of_op.max(greatest_lead(&node.operands, leads)?))
}

fn greatest_lead<'a>(exprs: impl IntoIterator<Item = &'a Expr>, leads: &[Lead]) -> Result<Lead> {
    let mut greatest = None;
    for expr in exprs {
        greatest = greatest.max(lead_of_expr(expr, leads)?);
    }
    Ok(greatest)
}

fn lead_of_expr(expr: &Expr, leads: &[Lead]) -> Result<Lead> {
    let inner = greatest_lead(expr.children(), leads)?;
    match *expr {
        Expr::Tap { node, .. } => Ok(leads[node]),
        Expr::At(Time::Shift(frames), _) => Ok(inner.map(|lead| lead + i64::from(frames))),
        Expr::At(Time::Clamped(frames), _) => {
            // Where the shift stops depends on where the features end, whatever it then reads.
            let inner_lead = inner.unwrap_or(0).max(0);
            Ok(Some(inner_lead + i64::from(frames).max(0)))
        }
        Expr::At(Time::Fixed(t), _) => {
            ensure!(
                inner.is_none(),
                "it reads frame {t} for the whole utterance"
            );
            Ok(None)
        }
        _ => Ok(inner),
    }
}
