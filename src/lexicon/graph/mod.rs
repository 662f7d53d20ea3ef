//! Compiles a phone graph into a graph of transition-ids.
//!
//! Kaldi composes three transducers, and then determinises and minimises the result. A transcript
//! is almost a straight line, so its graph can be written down directly instead:
//!
//! 1. `merge` removes epsilons, and joins the pronunciations of a word as far as they are equal.
//! 2. `context` finds each phone's neighbours, and asks the tree for the HMM that suits them.
//! 3. This file writes the states of each HMM, as `shape` lays them out.
//! 4. `merge` joins the HMMs of a phone as far as they are equal, which saves the search a quarter
//!    of the states.
//!
//! The arcs that enter an HMM leave directly from the states where the one before it may end, so
//! no epsilon is needed between phones. A word is the output of the arc that takes the first frame
//! of the phone that had it.

mod compose;
mod context;
mod merge;
mod numbering;
mod pronounced;
mod shape;
#[cfg(test)]
mod tests;

pub use compose::LexiconFst;
pub use pronounced::{Pronounced, with_optional_silence};

use rustc_hash::FxHashMap;

use self::context::{Hmm, Junction, Network};
use self::shape::{Shape, ShapeArc, Step};
use crate::error::{Result, ensure, ensure_option, error};
use crate::fst::{Arc, EPSILON, Fst, FstBuilder, Transducer};
use crate::io::options::options;
use crate::limits;
use crate::model::hmm::{PdfPair, Topology, TransitionModel, TransitionState, Tree};

options! {
    /// How a transcript's graph is compiled. The scales are 0 by default, since an aligner adds
    /// the costs of transitions itself.
    #[derive(Clone, Copy, Debug)]
    pub struct GraphOptions {
        /// The scale of the choice between the transitions that leave a state
        pub transition_scale: f32 = 0.0 => "SCALE",
        /// The scale of the choice between staying in a state and leaving it
        pub self_loop_scale: f32 = 0.0 => "SCALE",
        /// Put the transition that leaves a state before its self-loops
        pub reorder: bool = true,
    }
}

/// What the graphs of one model's transcripts have in common. Threads may share it.
pub struct GraphCompiler {
    tree: Tree,
    topology: Topology,
    /// One for each entry of the topology.
    shapes: Vec<Shape>,
    /// What stands for an HMM where a word has no phone.
    no_phone: Shape,
    /// The transition-id of each transition-state's first transition. The others follow it.
    first_ids: FxHashMap<TransitionState, u32>,
    /// Indexed by transition-id.
    transition_costs: Vec<f32>,
    /// Sorted.
    disambiguation_symbols: Vec<u32>,
}

impl GraphCompiler {
    /// `disambiguation_symbols` are those inputs of phone graphs that are no phones, such as the
    /// `#1` of `L_disambig.fst`. They take no frame.
    pub fn new(
        tree: Tree,
        transitions: &TransitionModel,
        disambiguation_symbols: &[u32],
        options: &GraphOptions,
    ) -> Result<Self> {
        ensure_option!(
            options.transition_scale.is_finite() && options.self_loop_scale.is_finite(),
            "`transition_scale` and `self_loop_scale` must be finite"
        );
        let topology = transitions.topology().clone();
        for &symbol in disambiguation_symbols {
            ensure!(
                topology.entry_of(symbol as i32).is_none(),
                "the disambiguation symbol {symbol} is also a phone of the model"
            );
        }
        let mut disambiguation_symbols = disambiguation_symbols.to_vec();
        disambiguation_symbols.sort_unstable();

        let ids = transitions.transition_ids()?;
        let mut first_ids = FxHashMap::default();
        for (id, facts) in ids.iter() {
            let state = transitions.transition_states()[facts.transition_state as usize - 1];
            first_ids.entry(state).or_insert(id);
        }

        let mut budget = Budget::for_arcs(ids.count());
        let mut shapes = Vec::new();
        for states in topology.entries() {
            shapes.push(Shape::new(states, options, &mut budget)?);
        }
        Ok(Self {
            tree,
            topology,
            shapes,
            no_phone: Shape::without_frames(),
            first_ids,
            transition_costs: ids.costs(options.transition_scale, options.self_loop_scale),
            disambiguation_symbols,
        })
    }

    /// The graph of transition-ids for `phones`, a phone graph. It has the same outputs and name.
    ///
    /// As in Kaldi, paths with the same phones and words become one, with the sum of their
    /// probabilities.
    pub fn compile(&self, phones: &Fst) -> Result<Fst> {
        let mut budget = Budget::for_arcs(phones.arc_count());
        let merged = merge::merge_pronunciations(phones, &mut budget)?;
        let network = Network::new(self, &merged, &mut budget)?;

        let states = self.write_states(&network, &mut budget)?;
        merge::merge_hmms(&states.build(phones.name())?, &mut budget)
    }

    /// Whether an input of a phone graph takes frames.
    fn is_phone(&self, input: u32) -> bool {
        input != EPSILON && self.disambiguation_symbols.binary_search(&input).is_err()
    }

    /// The HMM of the phone at the centre of `window`.
    fn hmm_in_context(&self, window: &[u32]) -> Result<Hmm> {
        let entry_of = |phone: u32| {
            self.topology.entry_of(phone as i32).ok_or_else(|| {
                error!("the model has no phone {}", phone as i32).with_hint(
                    "the lexicon is another model's, or this is a disambiguation symbol that was not named as one",
                )
            })
        };
        for &neighbour in window.iter().filter(|&&phone| phone != EPSILON) {
            entry_of(neighbour)?;
        }
        let phone = window[self.tree.centre()];
        let entry = entry_of(phone)?;

        let mut first_ids = Vec::new();
        for (hmm_state, state) in (0..).zip(&self.topology.entries()[entry]) {
            if !state.is_emitting() || state.transitions.is_empty() {
                first_ids.push(EPSILON);
                continue;
            }
            let forward = self.tree.pdf(window, state.forward_class)?;
            let self_loop = if state.self_loop_class == state.forward_class {
                forward
            } else {
                self.tree.pdf(window, state.self_loop_class)?
            };
            first_ids.push(self.first_id(TransitionState {
                phone: phone as i32,
                hmm_state,
                pdfs: PdfPair { forward, self_loop },
            })?);
        }
        Ok(Hmm {
            topology_entry: Some(entry),
            first_ids,
        })
    }

    fn first_id(&self, state: TransitionState) -> Result<u32> {
        self.first_ids.get(&state).copied().ok_or_else(|| {
            error!(
                "the tree gives state {} of phone {} the pdf {}, which the model does not",
                state.hmm_state, state.phone, state.pdfs.forward
            )
            .with_hint("the tree is another model's")
        })
    }

    fn shape_of(&self, hmm: &Hmm) -> &Shape {
        match hmm.topology_entry {
            Some(entry) => &self.shapes[entry],
            None => &self.no_phone,
        }
    }

    /// Writes the start state, and then the states of each instance in turn.
    fn write_states(&self, network: &Network, budget: &mut Budget) -> Result<FstBuilder> {
        let mut graph = GraphWriter {
            compiler: self,
            network,
            first_states: Vec::with_capacity(network.instances.len()),
            fst: FstBuilder::default(),
        };
        let start = graph.fst.add_state();
        graph.fst.set_start(start);
        let mut state_count = 1;
        for instance in &network.instances {
            graph.first_states.push(state_count);
            let shape = self.shape_of(&network.hmms[instance.hmm as usize]);
            budget.spend(shape.nodes.len())?;
            state_count += shape.nodes.len() as u32;
        }

        graph.leave_junction(start, &network.junctions[0], budget)?;
        for (number, instance) in (0..).zip(&network.instances) {
            let shape = self.shape_of(&network.hmms[instance.hmm as usize]);
            for node in &shape.nodes {
                let state = graph.fst.add_state();
                budget.spend(node.arcs.len())?;
                for arc in &node.arcs {
                    graph.fst.add_arc(state, graph.arc_in(number, arc));
                }
                if node.ends_phone {
                    let junction = &network.junctions[instance.junction as usize];
                    graph.leave_junction(state, junction, budget)?;
                }
            }
        }
        Ok(graph.fst)
    }
}

struct GraphWriter<'a> {
    compiler: &'a GraphCompiler,
    network: &'a Network,
    /// For each instance of an HMM, the state of its shape's first node.
    first_states: Vec<u32>,
    fst: FstBuilder,
}

impl GraphWriter<'_> {
    fn hmm_of(&self, instance: u32) -> &Hmm {
        let instance = self.network.instances[instance as usize];
        &self.network.hmms[instance.hmm as usize]
    }

    /// What an arc of a shape becomes in one instance.
    fn arc_in(&self, instance: u32, arc: &ShapeArc) -> Arc {
        let mut input = EPSILON;
        let cost = match arc.step {
            Step::Frame {
                hmm_state,
                transition,
            } => {
                input = self.hmm_of(instance).first_ids[hmm_state as usize] + transition;
                self.compiler.transition_costs[input as usize]
            }
            Step::NoFrame { cost } => cost,
        };
        Arc {
            input,
            output: EPSILON,
            cost,
            next: self.first_states[instance as usize] + arc.next_node,
        }
    }

    /// Gives `state` the arcs into all the HMMs that may follow `junction`, and its final cost.
    fn leave_junction(
        &mut self,
        state: u32,
        junction: &Junction,
        budget: &mut Budget,
    ) -> Result<()> {
        self.fst.set_final(state, junction.final_cost);
        for departure in &junction.departures {
            let shape = self.compiler.shape_of(self.hmm_of(departure.instance));
            budget.spend(shape.first_arcs.len())?;
            for first_arc in &shape.first_arcs {
                let mut arc = self.arc_in(departure.instance, first_arc);
                arc.output = departure.word;
                arc.cost += departure.cost;
                self.fst.add_arc(state, arc);
            }
        }
        Ok(())
    }
}

/// The steps that are left for one graph. A step is a state or an arc that is made or followed.
///
/// Real graphs take steps in proportion to their phone graph. A cycle of epsilons would take them
/// without end.
struct Budget {
    steps: usize,
}

impl Budget {
    fn for_arcs(arcs: usize) -> Self {
        let steps = limits::GRAPH_STEPS + arcs.saturating_mul(limits::GRAPH_STEPS_PER_ARC);
        // States are numbered with 32 bits.
        Self {
            steps: steps.min(i32::MAX as usize),
        }
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.checked_sub(steps).ok_or_else(|| {
            error!("the graph grows beyond the limit for a transcript of this length")
                .with_hint("the lexicon may have a cycle of epsilons")
        })?;
        Ok(())
    }
}
