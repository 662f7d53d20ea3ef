//! One path through a lattice.

use super::Costs;

/// One word sequence, with its alignment and its costs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The numbers of its words, without epsilons.
    pub words: Vec<u32>,
    /// The transition-id of each frame.
    pub alignment: Vec<u32>,
    /// The costs of the whole path.
    pub costs: Costs,
}
