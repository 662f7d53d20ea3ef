//! The states and arcs that one entry of the topology has in a graph.
//!
//! All phones of the entry, in all contexts, have this *shape*. They differ in their
//! transition-ids. A state of the shape is called a *node*, to tell it from a state of the HMM.
//!
//! A *reordered* graph takes the transition that leaves an HMM state first, and that state's
//! self-loops after it. For an HMM with the states `a` and `b`:
//!
//! ```text
//! reordered       ─ leave a ─> (loop a) ─ leave b ─> (loop b)
//!
//! not reordered   ─ loop a ─> (loop a) ─ leave a ─> (loop b) ─ leave b ─> ( )
//!                 ─ leave a ──────────────────────────┘
//! ```

use super::numbering::Numbering;
use super::{Budget, GraphOptions};
use crate::error::{Result, ensure};
use crate::model::hmm::HmmState;

pub struct Shape {
    /// The arcs that begin the phone. They leave from wherever the phone before it ended.
    pub first_arcs: Vec<ShapeArc>,
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub arcs: Vec<ShapeArc>,
    /// Whether the next phone may begin here.
    pub ends_phone: bool,
}

pub struct ShapeArc {
    pub step: Step,
    pub next_node: u32,
}

#[derive(Clone, Copy)]
pub enum Step {
    /// A transition of an emitting state, by its index among that state's.
    Frame { hmm_state: u32, transition: u32 },
    /// A transition of a state without a pdf. It has no transition-id.
    NoFrame { cost: f32 },
}

/// What tells one node from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Position {
    hmm_state: usize,
    /// In a reordered graph, the HMM state that was just left, if it has a self-loop.
    looping_state: Option<usize>,
}

impl Shape {
    /// The shape of an HMM, whose last state ends the phone.
    pub fn new(states: &[HmmState], options: &GraphOptions, budget: &mut Budget) -> Result<Self> {
        check_states_without_pdfs(states)?;
        let mut walk = Walk {
            states,
            options,
            positions: Numbering::new(),
        };
        let first_arcs = walk.arcs_from(Position {
            hmm_state: 0,
            looping_state: None,
        });
        let mut nodes = Vec::new();
        while let Some(position) = walk.positions.next_unvisited() {
            let arcs = walk.arcs_from(position);
            budget.spend(arcs.len())?;
            nodes.push(Node {
                arcs,
                ends_phone: position.hmm_state == states.len() - 1,
            });
        }
        Ok(Self { first_arcs, nodes })
    }

    /// One epsilon arc.
    pub fn without_frames() -> Self {
        let arc = ShapeArc {
            step: Step::NoFrame { cost: 0.0 },
            next_node: 0,
        };
        let end = Node {
            arcs: Vec::new(),
            ends_phone: true,
        };
        Self {
            first_arcs: vec![arc],
            nodes: vec![end],
        }
    }
}

/// Checks that a phone takes a frame as it ends, and that its epsilons make no cycle.
fn check_states_without_pdfs(states: &[HmmState]) -> Result<()> {
    ensure!(
        states.len() > 1,
        "the topology has an HMM with no state but its last"
    );
    let last = states.len() - 1;
    for (number, state) in states.iter().enumerate() {
        if state.is_emitting() {
            continue;
        }
        for transition in &state.transitions {
            let next = transition.next_state as usize;
            ensure!(
                next != last && (next > number || states[next].is_emitting()),
                "in the topology, state {number} has no pdf, and so cannot lead to state {next}"
            );
        }
    }
    Ok(())
}

/// Finds the nodes that an HMM needs.
struct Walk<'a> {
    states: &'a [HmmState],
    options: &'a GraphOptions,
    positions: Numbering<Position>,
}

impl Walk<'_> {
    fn arcs_from(&mut self, position: Position) -> Vec<ShapeArc> {
        let mut arcs = Vec::new();
        if let Some(looping_state) = position.looping_state
            && let Some(transition) = self.self_loop_of(looping_state)
        {
            arcs.push(self.arc(looping_state, transition, position));
        }

        let hmm_state = position.hmm_state;
        let loops_later = self.options.reorder && self.self_loop_of(hmm_state).is_some();
        for (index, transition) in self.states[hmm_state].transitions.iter().enumerate() {
            let next = Position {
                hmm_state: transition.next_state as usize,
                looping_state: loops_later.then_some(hmm_state),
            };
            let is_self_loop = next.hmm_state == hmm_state;
            if !(is_self_loop && loops_later) {
                arcs.push(self.arc(hmm_state, index, next));
            }
        }
        arcs
    }

    /// The index of a state's self-loop among its transitions.
    fn self_loop_of(&self, hmm_state: usize) -> Option<usize> {
        let mut transitions = self.states[hmm_state].transitions.iter();
        transitions.position(|transition| transition.next_state as usize == hmm_state)
    }

    fn arc(&mut self, hmm_state: usize, transition: usize, next: Position) -> ShapeArc {
        let state = &self.states[hmm_state];
        let step = if state.is_emitting() {
            Step::Frame {
                hmm_state: hmm_state as u32,
                transition: transition as u32,
            }
        } else {
            let log_probability = state.transitions[transition].probability.ln();
            Step::NoFrame {
                cost: -self.options.transition_scale * log_probability,
            }
        };
        ShapeArc {
            step,
            next_node: self.positions.number(next),
        }
    }
}
