//! Descriptors: how a node's input is made of other nodes.
//!
//! In nnet3 a row has two indexes: its time `t`, and an extra index `x` that is 0 in almost every network. A descriptor
//! says which rows of which nodes make up the input row at each `(t, x)`.
//!
//! Descriptors are kept in Kaldi's normal form, so that a copy writes what Kaldi writes. From the outside in, that has:
//!
//! 1. `Append`. It has no variant here: an input is a list of *parts*, whose columns lie side by side.
//! 2. `Sum`, `Failover` and `IfDefined`.
//! 3. `Switch`, and the changes of index: `Offset`, `Round` and `ReplaceIndex`.
//! 4. A node with its `Scale`, or a `Const`.
//!
//! ```text
//! as written     Offset(Append(a, Scale(2, Sum(b, Offset(c, 1)))), -1)
//! normal form    Append(Offset(a, -1), Sum(Offset(Scale(2, b), -1), Scale(2, c)))
//! ```

mod parser;

use std::fmt;

pub use parser::parse;

use crate::error::{Result, ensure};
use crate::graph::lcm;
use crate::io::number::show;

/// One part of an input.
#[derive(Clone, Debug, PartialEq)]
pub enum Descriptor {
    /// The row of a node, times `scale`.
    Node {
        name: String,
        scale: f32,
    },
    /// `dim` copies of `value`.
    Const {
        value: f32,
        dim: usize,
    },
    /// The inner descriptor at another index.
    Moved(Move, Box<Descriptor>),
    /// A choice among these descriptors, its *arms*: at time `t`, number `t % arms.len()`. There is
    /// at least one.
    Switch(Vec<Descriptor>),
    Sum(Box<[Descriptor; 2]>),
    /// The first where it can be computed, and the second elsewhere.
    Failover(Box<[Descriptor; 2]>),
    /// The inner descriptor where it can be computed, and zeros elsewhere.
    IfDefined(Box<Descriptor>),
}

/// How the index that is read follows from the index `(t, x)` that is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    /// Adds these to the two indexes.
    Offset {
        t: i32,
        x: i32,
    },
    /// Rounds `t` down to a multiple of this period.
    Round(i32),
    ReplaceT(i32),
    ReplaceX(i32),
}

impl Move {
    /// The move that changes neither index.
    pub const NONE: Self = Self::Offset { t: 0, x: 0 };
}

impl Descriptor {
    /// The node of this name, unscaled.
    pub fn node(name: &str) -> Self {
        Self::Node {
            name: name.to_owned(),
            scale: 1.0,
        }
    }

    fn children(&self) -> &[Self] {
        match self {
            Self::Node { .. } | Self::Const { .. } => &[],
            Self::Moved(_, inner) | Self::IfDefined(inner) => std::slice::from_ref(inner),
            Self::Switch(arms) => arms,
            Self::Sum(pair) | Self::Failover(pair) => &pair[..],
        }
    }

    fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Node { .. } | Self::Const { .. } => &mut [],
            Self::Moved(_, inner) | Self::IfDefined(inner) => std::slice::from_mut(inner),
            Self::Switch(arms) => arms,
            Self::Sum(pair) | Self::Failover(pair) => &mut pair[..],
        }
    }

    /// This descriptor at another index. To keep the normal form, the move is applied inside any
    /// `Sum`, `Failover` or `IfDefined`, and two offsets in a row become one.
    pub fn moved(self, step: Move) -> Self {
        if step == Move::NONE {
            return self;
        }
        let move_both = |pair: [Self; 2]| Box::new(pair.map(|child| child.moved(step)));
        match self {
            Self::Const { .. } => self,
            Self::Sum(pair) => Self::Sum(move_both(*pair)),
            Self::Failover(pair) => Self::Failover(move_both(*pair)),
            Self::IfDefined(inner) => Self::IfDefined(Box::new(inner.moved(step))),
            Self::Moved(inner_step, inner) => {
                if let Move::Offset { t, x } = step
                    && let Move::Offset {
                        t: inner_t,
                        x: inner_x,
                    } = inner_step
                {
                    // A sum that saturates is far beyond the limit on context, which refuses it later.
                    return inner.moved(Move::Offset {
                        t: t.saturating_add(inner_t),
                        x: x.saturating_add(inner_x),
                    });
                }
                Self::Moved(step, Box::new(Self::Moved(inner_step, inner)))
            }
            Self::Node { .. } | Self::Switch(_) => Self::Moved(step, Box::new(self)),
        }
    }

    /// Multiplies it by `factor`. To keep the normal form, each node and constant inside is scaled.
    fn scale(&mut self, factor: f32) {
        if let Self::Node { scale: value, .. } | Self::Const { value, .. } = self {
            *value *= factor;
        }
        for child in self.children_mut() {
            child.scale(factor);
        }
    }

    /// Adds the name of each node that it reads to `names`.
    pub fn collect_names<'a>(&'a self, names: &mut Vec<&'a str>) {
        if let Self::Node { name, .. } = self {
            names.push(name);
        }
        for child in self.children() {
            child.collect_names(names);
        }
    }

    /// Makes it read the node `new` wherever it reads `old`.
    pub fn rename(&mut self, old: &str, new: &str) {
        if let Self::Node { name, .. } = self
            && name == old
        {
            new.clone_into(name);
        }
        for child in self.children_mut() {
            child.rename(old, new);
        }
    }

    /// Makes it read the current time wherever it reads time 0, which is how a network reads its i-vector.
    pub fn follow_time(&mut self) {
        for child in self.children_mut() {
            child.follow_time();
        }
        if let Self::Moved(Move::ReplaceT(0), inner) = self {
            *self = inner.as_ref().clone();
        }
    }

    /// Its width, given that of each node. Fails if it combines different widths.
    pub fn dim(&self, node_dim: &impl Fn(&str) -> Result<usize>) -> Result<usize> {
        let children = match self {
            Self::Node { name, .. } => return node_dim(name),
            Self::Const { dim, .. } => return Ok(*dim),
            _ => self.children(),
        };
        let first = children[0].dim(node_dim)?;
        for child in &children[1..] {
            let dim = child.dim(node_dim)?;
            ensure!(
                dim == first,
                "dimension mismatch: a descriptor combines {first} columns with {dim}"
            );
        }
        Ok(first)
    }

    /// The number of frames after which its pattern of reading repeats.
    ///
    /// Like Kaldi, this does not look inside a `Round` or a `ReplaceIndex`.
    pub fn modulus(&self) -> usize {
        let own = match self {
            Self::Moved(Move::Round(period), _) => return *period as usize,
            Self::Moved(Move::ReplaceT(_) | Move::ReplaceX(_), _) => return 1,
            Self::Switch(arms) => arms.len(),
            _ => 1,
        };
        self.children().iter().map(Self::modulus).fold(own, lcm)
    }

    /// The levels of nesting in it. A node alone has 1.
    fn depth(&self) -> usize {
        1 + self.children().iter().map(Self::depth).max().unwrap_or(0)
    }

    /// The number of descriptors in it, itself included.
    fn term_count(&self) -> usize {
        1 + self.children().iter().map(Self::term_count).sum::<usize>()
    }
}

/// The parts of an input, as Kaldi writes them.
pub fn show_parts(parts: &[Descriptor]) -> String {
    match parts {
        [only] => only.to_string(),
        _ => format!("Append({})", with_commas(parts)),
    }
}

fn with_commas(descriptors: &[Descriptor]) -> String {
    let texts: Vec<String> = descriptors.iter().map(Descriptor::to_string).collect();
    texts.join(", ")
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node { name, scale: 1.0 } => f.write_str(name),
            Self::Node { name, scale } => write!(f, "Scale({}, {name})", show(*scale)),
            Self::Const { value, dim } => write!(f, "Const({}, {dim})", show(*value)),
            Self::Moved(Move::Offset { t, x: 0 }, inner) => write!(f, "Offset({inner}, {t})"),
            Self::Moved(Move::Offset { t, x }, inner) => write!(f, "Offset({inner}, {t}, {x})"),
            Self::Moved(Move::Round(period), inner) => write!(f, "Round({inner}, {period})"),
            Self::Moved(Move::ReplaceT(t), inner) => write!(f, "ReplaceIndex({inner}, t, {t})"),
            Self::Moved(Move::ReplaceX(x), inner) => write!(f, "ReplaceIndex({inner}, x, {x})"),
            Self::Switch(arms) => write!(f, "Switch({})", with_commas(arms)),
            Self::Sum(pair) => write!(f, "Sum({}, {})", pair[0], pair[1]),
            Self::Failover(pair) => write!(f, "Failover({}, {})", pair[0], pair[1]),
            Self::IfDefined(inner) => write!(f, "IfDefined({inner})"),
        }
    }
}
