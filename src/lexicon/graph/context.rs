//! Gives each phone of a graph the HMM that suits its neighbours.
//!
//! The tree chooses an HMM by a *window*: the phone, with some before it and some after it. So a
//! path must have chosen the next phones before it enters the HMM of this one. A *junction* is a
//! point between two HMMs, together with the phones just behind it and those chosen ahead of it.
//! With one neighbour on each side, and optional silence between "a" and "bee":
//!
//! ```text
//!                  ┌─ 0 AH B ───────────────────────────────────> (AH | B)  ─ AH B IY ──┐
//! start ─ (0 | ) ──┤                                                                    ├─> (B | IY)
//!                  └─ 0 AH SIL ─> (AH | SIL) ─ AH SIL B ────────> (SIL | B) ─ SIL B IY ─┘
//! ```
//!
//! Beyond either end of the utterance the phone is 0.

use rustc_hash::FxHashMap;

use super::merge::MergedState;
use super::numbering::Numbering;
use super::{Budget, GraphCompiler};
use crate::error::Result;
use crate::fst::EPSILON;

/// The HMMs of a transcript, and the junctions between them.
pub struct Network {
    /// The first is the start.
    pub junctions: Vec<Junction>,
    pub instances: Vec<Instance>,
    pub hmms: Vec<Hmm>,
}

pub struct Junction {
    pub departures: Vec<Departure>,
    pub final_cost: f32,
}

/// A way from a junction into an HMM.
pub struct Departure {
    pub instance: u32,
    pub word: u32,
    pub cost: f32,
}

/// An HMM at one place of the graph. All that enter the same HMM on their way to the same junction
/// share it. So the pronunciations of a word share the silence after it, if the tree allows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance {
    pub hmm: u32,
    /// Where it ends.
    pub junction: u32,
}

/// The HMM of a phone in a context.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Hmm {
    /// `None` stands for no HMM at all, which is what a word without a phone has.
    pub topology_entry: Option<usize>,
    /// For each of its states, the transition-id of the first transition.
    pub first_ids: Vec<u32>,
}

/// The labels of an arc of the phone graph. One of them may be epsilon.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Labels {
    phone: u32,
    word: u32,
}

/// What tells one junction from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Context {
    /// The latest phones, as many as a window has before its centre.
    behind: Vec<u32>,
    /// The arcs that have been chosen, but whose HMMs are still to come.
    ahead: Vec<Labels>,
    /// The state of the phone graph after those arcs. `None` if the utterance ends with them.
    state: Option<u32>,
}

impl Context {
    fn phones_ahead(&self) -> impl Iterator<Item = u32> {
        let phones = self.ahead.iter().map(|labels| labels.phone);
        phones.filter(|&phone| phone != EPSILON)
    }
}

/// A context with more arcs chosen, and what those cost.
struct Choice {
    context: Context,
    cost: f32,
}

impl Network {
    pub fn new(
        compiler: &GraphCompiler,
        phones: &[MergedState],
        budget: &mut Budget,
    ) -> Result<Self> {
        let mut walk = Walk {
            compiler,
            phones,
            contexts: Numbering::new(),
            instances: Numbering::new(),
            hmms: Numbering::new(),
            hmm_of_window: FxHashMap::default(),
            window: Vec::new(),
        };
        walk.contexts.number(Context {
            behind: vec![EPSILON; compiler.tree.centre()],
            ahead: Vec::new(),
            state: Some(0),
        });
        let mut junctions = Vec::new();
        while let Some(context) = walk.contexts.next_unvisited() {
            junctions.push(walk.junction(context, budget)?);
        }
        Ok(Self {
            junctions,
            instances: walk.instances.into_values(),
            hmms: walk.hmms.into_values(),
        })
    }
}

/// Finds the junctions that can be reached from the start.
struct Walk<'a> {
    compiler: &'a GraphCompiler,
    phones: &'a [MergedState],
    contexts: Numbering<Context>,
    instances: Numbering<Instance>,
    hmms: Numbering<Hmm>,
    /// The tree's answers so far.
    hmm_of_window: FxHashMap<Vec<u32>, u32>,
    /// Memory for the window that is being looked up.
    window: Vec<u32>,
}

impl Walk<'_> {
    /// Chooses further arcs in every possible way, each time until the next window is known.
    fn junction(&mut self, context: Context, budget: &mut Budget) -> Result<Junction> {
        let tree = &self.compiler.tree;
        let phones_needed = tree.width() - tree.centre();
        let mut junction = Junction {
            departures: Vec::new(),
            final_cost: f32::INFINITY,
        };
        let mut pending = vec![Choice { context, cost: 0.0 }];
        while let Some(choice) = pending.pop() {
            let context = &choice.context;
            match context.state {
                Some(state) if context.phones_ahead().count() < phones_needed => {
                    let state = &self.phones[state as usize];
                    budget.spend((1 + state.arcs.len()) * (tree.width() + context.ahead.len()))?;
                    self.choose_one_more(&choice, state, &mut pending);
                }
                None if context.ahead.is_empty() => {
                    junction.final_cost = junction.final_cost.min(choice.cost);
                }
                _ => junction.departures.push(self.depart(choice)?),
            }
        }
        Ok(junction)
    }

    /// Adds to `choices` each way to go on from `state`, the last that `choice` has reached.
    fn choose_one_more(&self, choice: &Choice, state: &MergedState, choices: &mut Vec<Choice>) {
        for arc in &state.arcs {
            let mut context = choice.context.clone();
            context.state = Some(arc.next);
            let is_phone = self.compiler.is_phone(arc.input);
            if is_phone || arc.output != EPSILON {
                context.ahead.push(Labels {
                    phone: if is_phone { arc.input } else { EPSILON },
                    word: arc.output,
                });
            }
            let cost = choice.cost + arc.cost;
            choices.push(Choice { context, cost });
        }
        if state.final_cost != f32::INFINITY {
            let mut context = choice.context.clone();
            context.state = None;
            let cost = choice.cost + state.final_cost;
            choices.push(Choice { context, cost });
        }
    }

    /// Enters the HMM of the first arc ahead.
    fn depart(&mut self, choice: Choice) -> Result<Departure> {
        let Choice { mut context, cost } = choice;
        let Labels { phone, word } = context.ahead[0];
        let hmm = if phone == EPSILON {
            self.hmms.number(Hmm::default())
        } else {
            let hmm = self.next_hmm(&context)?;
            context.behind.push(phone);
            context.behind.remove(0);
            hmm
        };
        context.ahead.remove(0);
        let junction = self.contexts.number(context);
        Ok(Departure {
            instance: self.instances.number(Instance { hmm, junction }),
            word,
            cost,
        })
    }

    /// The HMM of the first phone ahead.
    fn next_hmm(&mut self, context: &Context) -> Result<u32> {
        self.window.clone_from(&context.behind);
        self.window.extend(context.phones_ahead());
        self.window.resize(self.compiler.tree.width(), EPSILON);
        if let Some(&hmm) = self.hmm_of_window.get(&self.window) {
            return Ok(hmm);
        }
        let hmm = self
            .hmms
            .number(self.compiler.hmm_in_context(&self.window)?);
        self.hmm_of_window.insert(self.window.clone(), hmm);
        Ok(hmm)
    }
}
