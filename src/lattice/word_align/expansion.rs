//! Walks a lattice, and cuts its paths into pieces where a [`Segmenter`] says.
//!
//! A *node* is a state of the lattice, with the transition-ids and words that were read on the way
//! there and are in no piece yet. From a node, a *step* either reads an arc of the lattice or takes a
//! piece off the front of what is pending. Paths that agree in what is pending share a node. The
//! result has an arc for each piece, which carries the costs of the reading steps before it.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::AlignedLattice;
use super::queue::{Queue, QueueStore};
use crate::error::Result;
use crate::fst::EPSILON;
use crate::lattice::budget::Budget;
use crate::lattice::{Costs, Lattice, LatticeBuilder, Scales, Weight};

/// What a path has read that is in no piece yet.
#[derive(Clone, Copy)]
pub(super) struct Pending<'a> {
    pub ids: &'a [u32],
    pub words: &'a [u32],
    /// Whether the path has ended, so that no more will come.
    pub is_last: bool,
}

/// The front of what is pending, which becomes one arc.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub label: u32,
    pub frames: usize,
    /// How many of the pending words it uses up. A piece has at least a frame or a word.
    pub words: usize,
}

/// What a path may do instead of taking one of the pieces.
pub(super) enum Otherwise<Scan> {
    /// Read further arcs, and then ask again with this note of what has been looked at.
    Read(Scan),
    /// End here.
    Finish,
    Nothing,
}

/// Knows where words end.
pub(super) trait Segmenter {
    /// How far the pending ids have been looked at. It starts anew after each piece.
    type Scan: Copy + Default + Eq + Hash;

    /// Adds to `pieces` each piece that can be taken, and that was not offered before `scan`.
    fn segment(
        &mut self,
        pending: Pending,
        scan: Self::Scan,
        pieces: &mut Vec<Piece>,
    ) -> Result<Otherwise<Self::Scan>>;

    /// The first thing that it has found wrong.
    fn flaw(&self) -> Option<&'static str>;
}

/// The place after a final weight has been read. It is later than every state.
const END: u32 = u32::MAX;

/// The flaw of a lattice whose alignment was given up.
pub(super) const TOO_MANY_STATES: &str = "it grows beyond the states that `max_expand` allows";

#[derive(Clone, Copy)]
struct Position<Scan> {
    /// A state of the lattice, or [`END`].
    place: u32,
    ids: Queue,
    words: Queue,
    scan: Scan,
}

/// A [`Position`] with hashes for its queues.
#[derive(PartialEq, Eq, Hash)]
struct PositionKey<Scan> {
    place: u32,
    ids: u64,
    words: u64,
    scan: Scan,
}

struct Node<Scan> {
    position: Position<Scan>,
    steps: Range<usize>,
    is_final: bool,
}

enum Step {
    Read {
        costs: Costs,
        next: u32,
    },
    Take {
        label: u32,
        ids: Range<usize>,
        next: u32,
    },
}

/// An arc of the result, which leads to the node `next`.
struct PieceArc {
    label: u32,
    next: u32,
    costs: Costs,
    ids: Range<usize>,
}

/// All that leaves a state of the result.
#[derive(Default)]
struct Exits {
    arcs: Vec<PieceArc>,
    final_costs: Option<Costs>,
}

/// Aligns `lattice`, whose states must be in topological order. After `max_states` nodes it stops,
/// and returns the paths that it has finished.
pub(super) fn align<S: Segmenter>(
    lattice: &Lattice,
    segmenter: &mut S,
    max_states: usize,
) -> Result<AlignedLattice> {
    let Some(start) = lattice.start() else {
        return Ok(AlignedLattice {
            lattice: Lattice::default(),
            flaw: Some("it is empty"),
        });
    };
    let mut expansion = Expansion::new(lattice);
    expansion.node_at(Position {
        place: start,
        ids: Queue::default(),
        words: Queue::default(),
        scan: S::Scan::default(),
    })?;
    while expansion.nodes.len() <= max_states
        && let Some(node) = expansion.unexpanded.pop()
    {
        expansion.expand(node, segmenter)?;
    }
    let flaw = if expansion.nodes.len() > max_states {
        Some(TOO_MANY_STATES)
    } else {
        segmenter.flaw()
    };
    let lattice = expansion.into_lattice()?;
    Ok(AlignedLattice { lattice, flaw })
}

struct Expansion<'a, Scan> {
    lattice: &'a Lattice,
    ids: QueueStore,
    words: QueueStore,
    nodes: Vec<Node<Scan>>,
    steps: Vec<Step>,
    node_of_key: FxHashMap<PositionKey<Scan>, u32>,
    unexpanded: Vec<u32>,
    budget: Budget,
}

impl<'a, Scan: Copy + Default + Eq + Hash> Expansion<'a, Scan> {
    fn new(lattice: &'a Lattice) -> Self {
        Self {
            lattice,
            ids: QueueStore::default(),
            words: QueueStore::default(),
            nodes: Vec::new(),
            steps: Vec::new(),
            node_of_key: FxHashMap::default(),
            unexpanded: Vec::new(),
            budget: Budget::of(lattice, "word alignment"),
        }
    }

    /// Finds or adds the node of `position`. If two positions have the same key by chance, the
    /// second gets a new node each time, which changes no path.
    fn node_at(&mut self, position: Position<Scan>) -> Result<u32> {
        let new_node = self.nodes.len() as u32;
        let key = PositionKey {
            place: position.place,
            ids: position.ids.hash(),
            words: position.words.hash(),
            scan: position.scan,
        };
        match self.node_of_key.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(new_node);
            }
            Entry::Occupied(entry) => {
                let known = self.nodes[*entry.get() as usize].position;
                if self.ids.contents(known.ids) == self.ids.contents(position.ids)
                    && self.words.contents(known.words) == self.words.contents(position.words)
                {
                    return Ok(*entry.get());
                }
            }
        }
        self.budget.spend::<(Node<Scan>, PositionKey<Scan>)>(1)?;
        self.nodes.push(Node {
            position,
            steps: 0..0,
            is_final: false,
        });
        self.unexpanded.push(new_node);
        Ok(new_node)
    }

    /// Adds the steps that leave `node`.
    fn expand(&mut self, node: u32, segmenter: &mut impl Segmenter<Scan = Scan>) -> Result<()> {
        let node = node as usize;
        let position = self.nodes[node].position;
        let pending = Pending {
            ids: self.ids.contents(position.ids),
            words: self.words.contents(position.words),
            is_last: position.place == END,
        };
        let mut pieces = Vec::new();
        let otherwise = segmenter.segment(pending, position.scan, &mut pieces)?;

        let first_step = self.steps.len();
        for piece in pieces {
            self.take(position, piece)?;
        }
        match otherwise {
            Otherwise::Read(scan) => self.read_arcs(Position { scan, ..position })?,
            Otherwise::Finish => self.nodes[node].is_final = true,
            Otherwise::Nothing => {}
        }
        self.nodes[node].steps = first_step..self.steps.len();
        self.budget.spend::<Step>(self.steps.len() - first_step)
    }

    fn take(&mut self, from: Position<Scan>, piece: Piece) -> Result<()> {
        let next = self.node_at(Position {
            place: from.place,
            ids: self.ids.shortened(from.ids, piece.frames),
            words: self.words.shortened(from.words, piece.words),
            scan: Scan::default(),
        })?;
        self.steps.push(Step::Take {
            label: piece.label,
            ids: from.ids.front(piece.frames),
            next,
        });
        Ok(())
    }

    fn read_arcs(&mut self, from: Position<Scan>) -> Result<()> {
        let lattice = self.lattice;
        for arc in lattice.arcs(from.place) {
            self.read(from, arc.word, arc.weight, arc.next)?;
        }
        if let Some(weight) = lattice.final_weight(from.place) {
            self.read(from, EPSILON, weight, END)?;
        }
        Ok(())
    }

    fn read(&mut self, from: Position<Scan>, word: u32, weight: Weight, place: u32) -> Result<()> {
        let stored_before = self.ids.size() + self.words.size();
        let mut position = Position { place, ..from };
        position.ids = self.ids.extended(from.ids, self.lattice.ids(weight));
        if word != EPSILON {
            position.words = self.words.extended(from.words, &[word]);
        }
        let newly_stored = self.ids.size() + self.words.size() - stored_before;
        self.budget.spend::<u32>(newly_stored)?;

        let next = self.node_at(position)?;
        self.steps.push(Step::Read {
            costs: weight.costs,
            next,
        });
        Ok(())
    }

    /// The lattice whose states are the first node and the nodes that follow a piece.
    fn into_lattice(mut self) -> Result<Lattice> {
        self.node_of_key = FxHashMap::default();
        let mut builder = LatticeBuilder::default();
        let start = builder.add_state();
        builder.set_start(start);
        let mut state_of_node = vec![None; self.nodes.len()];
        state_of_node[0] = Some(start);
        let mut node_of_state = vec![0];

        let mut state = start;
        while let Some(&node) = node_of_state.get(state as usize) {
            let exits = self.exits(node)?;
            if let Some(costs) = exits.final_costs {
                builder.set_final(state, costs, &[]);
            }
            for arc in exits.arcs {
                let next = *state_of_node[arc.next as usize].get_or_insert_with(|| {
                    node_of_state.push(arc.next);
                    builder.add_state()
                });
                self.budget.spend::<u32>(arc.ids.len())?;
                builder.add_arc(state, next, arc.label, arc.costs, self.ids.slice(arc.ids));
            }
            state += 1;
        }
        builder.build().connected()
    }

    /// Follows the reading steps from `origin`, and collects the pieces that they lead to. Of several
    /// ways to the same node with the same label, only the cheapest is kept.
    fn exits(&mut self, origin: u32) -> Result<Exits> {
        // Reading leads to a later place, so in this order a node comes after all that lead to it.
        let rank = |node: u32| (self.nodes[node as usize].position.place, node);
        let mut agenda = BTreeMap::from([(rank(origin), Costs::default())]);
        let mut exits = Exits::default();
        while let Some(((_, node), costs_so_far)) = agenda.pop_first() {
            let node = &self.nodes[node as usize];
            self.budget.spend::<Step>(node.steps.len())?;
            if node.is_final {
                keep_cheaper(exits.final_costs.get_or_insert(costs_so_far), costs_so_far);
            }
            for step in &self.steps[node.steps.clone()] {
                match step {
                    Step::Read { costs, next } => {
                        let costs = costs_so_far + *costs;
                        keep_cheaper(agenda.entry(rank(*next)).or_insert(costs), costs);
                    }
                    Step::Take { label, ids, next } => exits.arcs.push(PieceArc {
                        label: *label,
                        next: *next,
                        costs: costs_so_far,
                        ids: ids.clone(),
                    }),
                }
            }
        }
        exits.arcs.sort_by(|a, b| {
            let by_target = (a.label, a.next).cmp(&(b.label, b.next));
            by_target.then(total(a.costs).total_cmp(&total(b.costs)))
        });
        exits.arcs.dedup_by_key(|arc| (arc.label, arc.next));
        Ok(exits)
    }
}

fn total(costs: Costs) -> f64 {
    Scales::default().total(costs)
}

fn keep_cheaper(best: &mut Costs, rival: Costs) {
    if total(rival) < total(*best) {
        *best = rival;
    }
}
