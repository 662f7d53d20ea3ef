//! Strings of transition-ids, stored as a tree so that they share their beginnings.
//!
//! A string is a node, and is spelled by the ids on the way from the root to it. To append an id
//! takes constant time, and equal strings are the same node.
//!
//! ```text
//! root --7--> 1 --8--> 2        node 2 is 7_8
//!               --9--> 3        node 3 is 7_9
//! ```

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

/// The empty string. It is no node's child, so it also stands for "none" among children.
pub const ROOT: u32 = 0;

/// The last id of a string, and the node of the string before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Edge {
    parent: u32,
    id: u32,
}

#[derive(Clone, Copy, Default)]
struct Node {
    edge: Edge,
    length: u32,
    first_child: u32,
    /// Scratch for one call, and 0 between calls.
    mark: u32,
}

/// A parent always has a lower number than its children.
#[derive(Default)]
pub struct Trie {
    nodes: Vec<Node>,
    /// Most nodes have one child, and so need no hashing.
    later_children: FxHashMap<Edge, u32>,
    marked: Vec<u32>,
}

impl Trie {
    /// Forgets all strings, and takes those that [`cut`](Self::cut) returned.
    pub fn load(&mut self, edges: &[Edge]) {
        // Clearing takes time in proportion to the capacity, which one large subset may have raised.
        self.later_children.shrink_to(4 * self.later_children.len());
        self.later_children.clear();
        self.nodes.clear();
        self.nodes.push(Node::default());
        for &edge in edges {
            self.child(edge);
        }
    }

    /// The string `node`, followed by `ids`.
    pub fn append(&mut self, node: u32, ids: &[u32]) -> u32 {
        ids.iter()
            .fold(node, |parent, &id| self.child(Edge { parent, id }))
    }

    fn child(&mut self, edge: Edge) -> u32 {
        let new = self.nodes.len() as u32;
        let parent = self.nodes[edge.parent as usize];
        let child = if parent.first_child == ROOT {
            self.nodes[edge.parent as usize].first_child = new;
            new
        } else if self.edge(parent.first_child).id == edge.id {
            parent.first_child
        } else {
            *self.later_children.entry(edge).or_insert(new)
        };
        if child == new {
            self.nodes.push(Node {
                edge,
                length: parent.length + 1,
                ..Node::default()
            });
        }
        child
    }

    fn edge(&self, node: u32) -> Edge {
        self.nodes[node as usize].edge
    }

    pub fn length(&self, node: u32) -> usize {
        self.nodes[node as usize].length as usize
    }

    /// Appends to `ids` what the string `node` has after its prefix `prefix`.
    pub fn spell(&self, prefix: u32, mut node: u32, ids: &mut Vec<u32>) {
        let first = ids.len();
        while node != prefix {
            let edge = self.edge(node);
            ids.push(edge.id);
            node = edge.parent;
        }
        ids[first..].reverse();
    }

    /// Kaldi's order for alignments of equal cost: the shorter is better, and then the one with the
    /// higher id where they first differ. The better one is `Less`.
    pub fn compare(&self, mut one: u32, mut other: u32) -> Ordering {
        let mut order = self.length(one).cmp(&self.length(other));
        if order.is_eq() {
            while one != other {
                order = self.edge(other).id.cmp(&self.edge(one).id);
                one = self.edge(one).parent;
                other = self.edge(other).parent;
            }
        }
        order
    }

    /// The longest string with which all of `strings` begin. It passes each of their nodes once.
    pub fn common_prefix(&mut self, strings: &[u32]) -> u32 {
        let mut prefix = strings.first().copied().unwrap_or(ROOT);
        for &string in strings {
            // Of two different nodes, the higher cannot be a prefix of the lower. A marked node is
            // known to begin with `prefix`.
            let mut node = string;
            while node != prefix && self.nodes[node as usize].mark == 0 {
                let higher = if node > prefix {
                    &mut node
                } else {
                    &mut prefix
                };
                self.nodes[*higher as usize].mark = 1;
                self.marked.push(*higher);
                *higher = self.edge(*higher).parent;
            }
        }
        self.clear_marks();
        prefix
    }

    /// Copies what `strings` have after their common `prefix` into a tree of its own, and replaces
    /// each by its node there. Edge `n` of the result leads to node `n + 1`.
    ///
    /// Nodes are numbered as the strings meet them, so equal lists of strings give equal results.
    pub fn cut(&mut self, prefix: u32, strings: &mut [u32]) -> Vec<Edge> {
        let mut edges = Vec::new();
        for string in strings {
            let first_new = self.marked.len();
            let mut node = *string;
            while node != prefix && self.nodes[node as usize].mark == 0 {
                self.marked.push(node);
                node = self.edge(node).parent;
            }
            // A mark is the node's number in the copy. That of the prefix stays 0, the root.
            let mut parent = self.nodes[node as usize].mark;
            for &new in self.marked[first_new..].iter().rev() {
                let new = &mut self.nodes[new as usize];
                let id = new.edge.id;
                edges.push(Edge { parent, id });
                parent = edges.len() as u32;
                new.mark = parent;
            }
            *string = parent;
        }
        self.clear_marks();
        edges
    }

    fn clear_marks(&mut self) {
        for node in self.marked.drain(..) {
            self.nodes[node as usize].mark = 0;
        }
    }
}
