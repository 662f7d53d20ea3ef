//! Drops what the output does not need, finds the cycles, and sorts the nodes.

use super::{Expr, Graph, Group, Leaf, Node, NodeId};
use crate::error::{Result, error};

pub fn sort(mut graph: Graph) -> Result<Graph> {
    let leaves: Vec<Vec<Leaf>> = graph.nodes.iter().map(Node::leaves).collect();
    let edges = |keep: &dyn Fn(&Leaf) -> bool| -> Vec<Vec<NodeId>> {
        leaves
            .iter()
            .map(|leaves| {
                leaves
                    .iter()
                    .filter(|leaf| keep(leaf))
                    .map(|leaf| leaf.node)
                    .collect()
            })
            .collect()
    };
    let all = edges(&|_| true);
    let mut components = strong_components(&all, [graph.output]);
    let needed = components.concat();
    let refuse_cycles = |edges: &[Vec<NodeId>], problem: &str| {
        let components = strong_components(edges, needed.iter().copied());
        match components
            .iter()
            .find(|component| is_cycle(edges, component))
        {
            Some(cycle) => Err(error!("{problem}").in_component(&graph.nodes[cycle[0]].name)),
            None => Ok(components.concat()),
        }
    };
    let undelayed = edges(&|leaf| leaf.distance == 0 && !leaf.is_fixed);
    let by_undelayed = refuse_cycles(&undelayed, "it depends on itself, in a cycle with no delay")?;
    let problem = "it always needs its own output at another time, so the cycle never starts; IfDefined would start it";
    refuse_cycles(&edges(&|leaf| !leaf.is_optional), problem)?;

    let mut place = vec![0; graph.nodes.len()];
    by_undelayed
        .iter()
        .enumerate()
        .for_each(|(rank, &node)| place[node] = rank);
    components
        .iter_mut()
        .for_each(|component| component.sort_by_key(|&node| place[node]));
    components
        .concat()
        .iter()
        .enumerate()
        .for_each(|(rank, &node)| place[node] = rank);
    let mut sorted = Graph {
        nodes: Vec::new(),
        output: place[graph.output],
        groups: Vec::new(),
    };
    for component in components {
        let first = sorted.nodes.len();
        sorted.groups.push(Group {
            nodes: first..first + component.len(),
            is_cycle: is_cycle(&all, &component),
        });
        sorted.nodes.extend(
            component
                .iter()
                .map(|&node| std::mem::take(&mut graph.nodes[node])),
        );
    }
    for expr in sorted.nodes.iter_mut().flat_map(Node::exprs_mut) {
        expr.for_each_tap(&mut |tap| {
            if let Expr::Tap { node, .. } = tap {
                *node = place[*node];
            }
        });
    }
    Ok(sorted)
}

fn is_cycle(edges: &[Vec<NodeId>], component: &[NodeId]) -> bool {
    component.len() > 1 || edges[component[0]].contains(&component[0])
}

/// The strongly connected components that `roots` reach, each after those that it reaches.
/// Tarjan's algorithm with its own stack, since a model may be thousands of nodes deep.
fn strong_components(
    edges: &[Vec<NodeId>],
    roots: impl IntoIterator<Item = NodeId>,
) -> Vec<Vec<NodeId>> {
    const DONE: usize = usize::MAX;
    // For a node that is open, the lowest place on `open` that it reaches.
    let mut lowest: Vec<Option<usize>> = vec![None; edges.len()];
    let (mut open, mut path, mut components) = (Vec::new(), Vec::new(), Vec::new());
    for root in roots {
        let mut entering = Some(root).filter(|&root| lowest[root].is_none());
        loop {
            if let Some(node) = entering.take() {
                lowest[node] = Some(open.len());
                path.push((node, open.len(), 0));
                open.push(node);
            }
            let Some((node, place, next_edge)) = path.last_mut() else {
                break;
            };
            match edges[*node].get(*next_edge) {
                Some(&target) if lowest[target].is_none() => entering = Some(target),
                Some(&target) => {
                    (lowest[*node], *next_edge) =
                        (lowest[*node].min(lowest[target]), *next_edge + 1)
                }
                None => {
                    if lowest[*node] == Some(*place) {
                        let component = open.split_off(*place);
                        component
                            .iter()
                            .for_each(|&member| lowest[member] = Some(DONE));
                        components.push(component);
                    }
                    path.pop();
                }
            }
        }
    }
    components
}
