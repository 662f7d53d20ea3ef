//! A network's context: how many frames of input an output needs to its left and to its right.
//!
//! The offsets alone do not tell, because `IfDefined` and `Failover` make some of them optional. So, like Kaldi, we
//! suppose that a window of frames is supplied, and see which outputs in it can be computed:
//!
//! ```text
//! input supplied       0 1 2 3 4 5 6 7 8 9
//! output computable    . . y y y y y y y .      left context 2, right context 1
//! ```
//!
//! With `Round` or `Switch`, the answer depends on where the window starts, and repeats after the network's *modulus*.
//! The context is the largest over all starts.

use super::Nnet;
use super::descriptor::Descriptor;
use super::node::Node;
use crate::error::{Result, bail, ensure};
use crate::graph::{Builder, Computable, FrameContext, Graph, Reach, lcm};
use crate::limits;

/// The frames in the first window that is tried. The window doubles until it holds an output.
const FIRST_WINDOW: usize = 40;

/// The search gives up at a window of this many times the graph's *reach*, plus twice
/// [`FIRST_WINDOW`]. The reach is the furthest in time that a node reads, directly or through other
/// nodes. An output that needs only nearby frames is found long before.
const LONGEST_WINDOW_IN_REACHES: usize = 8;

/// How many frames beyond a window's two ends are examined in all, as a multiple of the reach.
const MARGIN_IN_REACHES: usize = 4;

impl Nnet {
    /// The number of frames after which the pattern of what the nodes read repeats.
    pub fn modulus(&self) -> usize {
        let parts = self.nodes.iter().flat_map(Node::input);
        parts.map(Descriptor::modulus).fold(1, lcm)
    }

    /// The left context and the right context of the node named `output`.
    pub fn context(&self) -> Result<FrameContext> {
        let mut builder = Builder::default();
        let output = self.lower(&mut builder)?;
        let graph = builder.finish(output)?;
        let mut search = Search {
            graph: &graph,
            reach: graph.reach()?,
            modulus: self.modulus(),
            steps: 0,
        };
        let longest_window = LONGEST_WINDOW_IN_REACHES * search.reach.frames + 2 * FIRST_WINDOW;
        let mut window = FIRST_WINDOW;
        while window <= longest_window {
            if let Some(context) = search.context_in(window)? {
                return Ok(context);
            }
            window *= 2;
        }
        bail!("the network's output is not computable from any number of frames and an i-vector")
    }
}

struct Search<'a> {
    graph: &'a Graph,
    reach: Reach,
    modulus: usize,
    /// The work done so far, over all windows. It has a limit.
    steps: usize,
}

impl Search<'_> {
    /// The left and right context that a window of this length shows. `None` if, at some start, it holds no output.
    fn context_in(&mut self, window: usize) -> Result<Option<FrameContext>> {
        self.check_cost(window)?;
        let mut left = 0;
        let mut right = 0;
        let mut is_too_short = false;
        for start in 0..self.modulus as i32 {
            let computable = self.computable_outputs(start, window)?;
            let Some(first) = computable.iter().position(|&is_computable| is_computable) else {
                is_too_short = true;
                continue;
            };
            let run = computable[first..]
                .iter()
                .take_while(|&&is_computable| is_computable);
            left = left.max(first);
            right = right.max(window - first - run.count());
        }
        if is_too_short {
            return Ok(None);
        }
        Ok(Some(FrameContext {
            left: left as i32,
            right: right as i32,
        }))
    }

    /// Fails if there are too many times to examine, over all nodes and all starts of the window.
    fn check_cost(&self, window: usize) -> Result<()> {
        let modulus = self.modulus;
        let times = window + modulus + MARGIN_IN_REACHES * self.reach.frames;
        let cost = modulus
            .saturating_mul(times)
            .saturating_mul(self.graph.nodes.len());
        ensure!(
            cost <= limits::PLAN_ENTRIES,
            "finding the context at a modulus of {modulus} takes more steps than the limit of {}",
            limits::PLAN_ENTRIES
        );
        Ok(())
    }

    /// For each frame of a window, whether the output there can be computed from that window alone.
    fn computable_outputs(&mut self, start: i32, window: usize) -> Result<Vec<bool>> {
        let times = start..start + window as i32;
        // A network may round the time of its i-vector down, by up to a modulus.
        let ivector_times = start - self.modulus as i32..times.end;
        let computable = Computable::new(
            self.graph,
            self.reach,
            times.clone(),
            ivector_times,
            times.clone(),
        )?;
        self.steps += computable.steps;
        Computable::check_steps(self.steps)?;
        Ok(times
            .map(|time| computable.is_node_computable(self.graph.output, time))
            .collect())
    }
}
