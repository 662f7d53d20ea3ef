//! Drops the nodes that the output does not need, finds the cycles, and sorts what remains.
//!
//! A *strong component* is a largest set of nodes that all depend on each other. Each becomes a
//! [`Group`], placed after the groups that it reads. Within a cycle, a node comes after those that
//! it reads at its own time, so only reads of another time point to later nodes.

use super::{Expr, Graph, Group, Leaf, Node, NodeId};
use crate::error::{Result, error};

/// Renumbers the nodes and fills in the groups. Fails on a cycle that could never be computed.
pub fn sort(mut graph: Graph) -> Result<Graph> {
    let leaves: Vec<Vec<Leaf>> = graph.nodes.iter().map(Node::leaves).collect();
    let all_edges = Edges::new(&leaves, |_| true);
    let mut components = all_edges.strong_components(&[graph.output]);
    let needed = components.concat();

    let undelayed_edges = Edges::new(&leaves, |leaf| leaf.distance == 0 && !leaf.is_fixed);
    let undelayed_order = undelayed_edges.acyclic_order(&needed).map_err(|node| {
        error!("it depends on itself, in a cycle with no delay")
            .in_component(&graph.nodes[node].name)
    })?;
    let required_edges = Edges::new(&leaves, |leaf| !leaf.is_optional);
    if let Err(node) = required_edges.acyclic_order(&needed) {
        let error = error!(
            "it always needs its own output at another time, so the cycle never starts; \
             IfDefined would start it"
        );
        return Err(error.in_component(&graph.nodes[node].name));
    }

    let undelayed_rank = positions_in(&undelayed_order, graph.nodes.len());
    for component in &mut components {
        component.sort_by_key(|&node| undelayed_rank[node]);
    }
    let new_ids = positions_in(&components.concat(), graph.nodes.len());

    let mut sorted = Graph {
        requires_finite_output: graph.requires_finite_output,
        traced: graph.traced,
        nodes: Vec::new(),
        output: new_ids[graph.output],
        groups: Vec::new(),
    };
    for component in components {
        let first = sorted.nodes.len();
        sorted.groups.push(Group {
            nodes: first..first + component.len(),
            is_cycle: all_edges.is_cycle(&component),
        });
        for old_id in component {
            let mut node = std::mem::take(&mut graph.nodes[old_id]);
            renumber_taps(&mut node, &new_ids);
            sorted.nodes.push(node);
        }
    }
    Ok(sorted)
}

/// For each of `node_count` nodes, its position in `order`, or 0 if it is not there.
fn positions_in(order: &[NodeId], node_count: usize) -> Vec<usize> {
    let mut positions = vec![0; node_count];
    for (position, &node) in order.iter().enumerate() {
        positions[node] = position;
    }
    positions
}

fn renumber_taps(reader: &mut Node, new_ids: &[NodeId]) {
    for expr in reader.exprs_mut() {
        expr.for_each_tap(&mut |tap| {
            if let Expr::Tap { node, .. } = tap {
                *node = new_ids[*node];
            }
        });
    }
}

/// A directed graph with an edge from each reader to the nodes that it reads.
struct Edges {
    sources_of: Vec<Vec<NodeId>>,
}

/// A node on the path of the depth-first search in [`Edges::strong_components`].
struct Visit {
    node: NodeId,
    /// Its position among the nodes that have no component yet.
    position: usize,
    next_edge: usize,
}

impl Edges {
    /// Has an edge for each leaf that `keep` accepts. `leaves` holds the leaves of each node.
    fn new(leaves: &[Vec<Leaf>], keep: impl Fn(&Leaf) -> bool) -> Self {
        let mut sources_of = Vec::with_capacity(leaves.len());
        for node_leaves in leaves {
            let kept = node_leaves.iter().filter(|leaf| keep(leaf));
            sources_of.push(kept.map(|leaf| leaf.node).collect());
        }
        Self { sources_of }
    }

    fn is_cycle(&self, component: &[NodeId]) -> bool {
        match component {
            [only] => self.sources_of[*only].contains(only),
            _ => true,
        }
    }

    /// The nodes that `roots` reach, each after those that it reads. If a cycle makes that
    /// impossible, the error is a node of that cycle.
    fn acyclic_order(&self, roots: &[NodeId]) -> std::result::Result<Vec<NodeId>, NodeId> {
        let components = self.strong_components(roots);
        match components.iter().find(|nodes| self.is_cycle(nodes)) {
            Some(cycle) => Err(cycle[0]),
            None => Ok(components.concat()),
        }
    }

    /// The strong components that `roots` reach, each after those that it reaches.
    ///
    /// This is Tarjan's algorithm. It keeps its own stack in `path`, since a model may be
    /// thousands of nodes deep.
    fn strong_components(&self, roots: &[NodeId]) -> Vec<Vec<NodeId>> {
        // Above every position, so that an edge to a finished component lowers nothing.
        const FINISHED: usize = usize::MAX;
        // The nodes that have been entered but have no component yet, in the order of entry.
        let mut unassigned: Vec<NodeId> = Vec::new();
        // For each node that has been entered, the lowest position in `unassigned` that it reaches.
        let mut lowest: Vec<Option<usize>> = vec![None; self.sources_of.len()];
        let mut path: Vec<Visit> = Vec::new();
        let mut components = Vec::new();

        for &root in roots {
            if lowest[root].is_some() {
                continue;
            }
            let mut entering = Some(root);
            loop {
                if let Some(node) = entering.take() {
                    let position = unassigned.len();
                    lowest[node] = Some(position);
                    unassigned.push(node);
                    path.push(Visit {
                        node,
                        position,
                        next_edge: 0,
                    });
                }
                let Some(visit) = path.last_mut() else {
                    break;
                };
                match self.sources_of[visit.node].get(visit.next_edge) {
                    // The search comes back to this edge once it is done with the source.
                    Some(&source) if lowest[source].is_none() => entering = Some(source),
                    Some(&source) => {
                        lowest[visit.node] = lowest[visit.node].min(lowest[source]);
                        visit.next_edge += 1;
                    }
                    None => {
                        // A node that reaches nothing entered before it is the first of a component.
                        if lowest[visit.node] == Some(visit.position) {
                            let component = unassigned.split_off(visit.position);
                            for &member in &component {
                                lowest[member] = Some(FINISHED);
                            }
                            components.push(component);
                        }
                        path.pop();
                    }
                }
            }
        }
        components
    }
}
