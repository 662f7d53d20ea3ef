//! Costs, and the scales that turn their two parts into one number.

use std::ops::{Add, Sub};

/// The two parts of a cost, which is minus a log-probability.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Costs {
    /// From the language model, the lexicon and the HMMs' transitions.
    pub graph: f32,
    /// From the acoustic model. It is stored without the acoustic scale.
    pub acoustic: f32,
}

impl Costs {
    /// Of what no path can take. A file has them for a state that is not final.
    pub(crate) const INFINITE: Self = Self {
        graph: f32::INFINITY,
        acoustic: f32::INFINITY,
    };
}

impl Add for Costs {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            graph: self.graph + other.graph,
            acoustic: self.acoustic + other.acoustic,
        }
    }
}

/// [`Costs`] that are summed along a path. An hour's cost is in the millions, where an `f32` cannot
/// even hold its units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CostSum {
    pub graph: f64,
    pub acoustic: f64,
}

impl CostSum {
    pub fn rounded(self) -> Costs {
        Costs {
            graph: self.graph as f32,
            acoustic: self.acoustic as f32,
        }
    }
}

impl From<Costs> for CostSum {
    fn from(costs: Costs) -> Self {
        Self {
            graph: costs.graph.into(),
            acoustic: costs.acoustic.into(),
        }
    }
}

impl<T: Into<CostSum>> Add<T> for CostSum {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        Self {
            graph: self.graph + other.graph,
            acoustic: self.acoustic + other.acoustic,
        }
    }
}

impl Sub for CostSum {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            graph: self.graph - other.graph,
            acoustic: self.acoustic - other.acoustic,
        }
    }
}

/// How much each part of [`Costs`] counts when paths are compared. Both are 1 by default.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scales {
    /// The factor of graph costs, which is Kaldi's `--lm-scale`.
    pub graph: f32,
    /// The factor of acoustic costs, which is Kaldi's `--acoustic-scale`.
    pub acoustic: f32,
}

impl Default for Scales {
    fn default() -> Self {
        Self::acoustic(1.0)
    }
}

impl Scales {
    /// This acoustic scale, and a graph scale of 1.
    pub fn acoustic(acoustic: f32) -> Self {
        Self {
            graph: 1.0,
            acoustic,
        }
    }

    /// Multiplies each part by its factor.
    pub(crate) fn apply(self, costs: Costs) -> Costs {
        Costs {
            graph: self.graph * costs.graph,
            acoustic: self.acoustic * costs.acoustic,
        }
    }

    /// The one number by which paths are compared.
    pub(crate) fn total(self, costs: impl Into<CostSum>) -> f64 {
        let costs = costs.into();
        f64::from(self.graph) * costs.graph + f64::from(self.acoustic) * costs.acoustic
    }
}
