//! The edits that lower the rank of affine components, by keeping only their largest singular values.
//!
//! `reduce-rank` keeps a component's shape. `apply-svd` splits it in two, with a narrow
//! *bottleneck* between them:
//!
//! ```text
//! before    tdnn      NaturalGradientAffineComponent    1000 -> 1000
//! after     tdnn_a    LinearComponent                   1000 -> 200
//!           tdnn_b    NaturalGradientAffineComponent     200 -> 1000, with the bias
//! ```

use super::is_affine;
use crate::error::{Result, ensure};
use crate::log::{log, warning};
use crate::model::Component;
use crate::model::nnet3::config::ConfigLine;
use crate::model::nnet3::descriptor::Descriptor;
use crate::model::nnet3::init::{DEFAULT_RANK_IN, DEFAULT_RANK_OUT, with_defaults};
use crate::model::nnet3::node::{Node, NodeKind};
use crate::model::nnet3::parameters::LEARNING_RATE;
use crate::model::nnet3::svd::Svd;
use crate::model::nnet3::{Nnet, Type};

/// The settings that every updatable component has. Both halves inherit them.
const UPDATE_SETTINGS: [&str; 5] = [
    "<LearningRateFactor>",
    "<IsGradient>",
    "<MaxChange>",
    "<L2Regularize>",
    LEARNING_RATE,
];

/// The natural-gradient rank that Kaldi gives the input of the linear half. It matters only to further training.
const LINEAR_RANK_IN: usize = 40;

/// The settings of `apply-svd`.
struct SvdOptions {
    /// The rank to keep, or 0 if none was given.
    bottleneck_dim: usize,
    /// If positive, the rank is the least that keeps this proportion of the sum of the squared
    /// singular values, and not `bottleneck_dim`.
    energy_threshold: f64,
    /// A component stays whole if its halves would have more than this proportion of its weights.
    shrinkage_threshold: f64,
}

/// The two components that replace the one called `name`.
struct Halves {
    name: String,
    first: Component,
    second: Component,
}

impl Nnet {
    pub(super) fn reduce_rank(&mut self, pattern: &str, rank: usize) -> Result<()> {
        ensure!(rank > 0, "the rank must be positive");
        for (name, component) in self.matching(pattern, is_affine) {
            if let Some(svd) = decompose(name, component, rank)? {
                component.set("<LinearParams>", svd.approximation(rank));
                log!("Reduced {name} to rank {rank}");
            }
        }
        Ok(())
    }

    pub(super) fn apply_svd(&mut self, line: &mut ConfigLine) -> Result<()> {
        let pattern: String = line.required("name")?;
        let options = SvdOptions::take_from(line)?;
        let mut splits = Vec::new();
        for (name, component) in self.matching(&pattern, is_affine) {
            splits.extend(split_component(name, component, &options)?);
        }
        if splits.is_empty() {
            return Ok(());
        }
        for Halves {
            name,
            first,
            second,
        } in splits
        {
            self.components.push((format!("{name}_a"), first));
            self.components.push((format!("{name}_b"), second));
            while let Some(position) = self
                .nodes
                .iter()
                .position(|node| node.component() == Some(&name))
            {
                self.split_node(position, &name);
            }
        }
        // Kaldi defines all nodes but the inputs anew, which leaves the inputs first. The sort is stable.
        self.nodes.sort_by_key(|node| !node.is_input());
        self.remove_orphan_nodes();
        self.remove_orphan_components();
        self.check()
    }

    /// Replaces a node that applies `component` by two that apply its halves.
    fn split_node(&mut self, position: usize, component: &str) {
        let name = self.nodes[position].name.clone();
        let half = |suffix: &str, input| Node {
            name: format!("{name}{suffix}"),
            kind: NodeKind::Component {
                component: format!("{component}{suffix}"),
                input,
            },
        };
        let first = half("_a", self.nodes[position].input().to_vec());
        let second = half("_b", vec![Descriptor::node(&first.name)]);
        let new_name = second.name.clone();
        self.nodes.splice(position..=position, [first, second]);
        for node in &mut self.nodes {
            node.redirect(&name, &new_name);
        }
    }
}

impl SvdOptions {
    fn take_from(line: &mut ConfigLine) -> Result<Self> {
        let bottleneck_dim: i32 = line.optional("bottleneck-dim")?.unwrap_or(0);
        let options = Self {
            bottleneck_dim: bottleneck_dim.max(0) as usize,
            energy_threshold: line.optional("energy-threshold")?.unwrap_or(0.0),
            shrinkage_threshold: line.optional("shrinkage-threshold")?.unwrap_or(1.0),
        };
        ensure!(
            options.bottleneck_dim > 0 || options.energy_threshold > 0.0,
            "apply-svd needs a positive bottleneck-dim or energy-threshold"
        );
        Ok(options)
    }
}

/// The decomposition of an affine component's weights. `None`, with a warning, if their rank is at most `rank` anyway.
fn decompose(name: &str, affine: &Component, rank: usize) -> Result<Option<Svd>> {
    let weights = affine.matrix("<LinearParams>");
    if rank >= weights.rows().min(weights.cols()) {
        warning!(
            "Leaving {name} as it is: {}x{} has no more than rank {rank}",
            weights.rows(),
            weights.cols()
        );
        return Ok(None);
    }
    let svd = Svd::of(weights).map_err(|error| error.in_component(name))?;
    Ok(Some(svd))
}

/// The two halves of an affine component, or `None` if the options leave it whole.
fn split_component(name: &str, affine: &Component, options: &SvdOptions) -> Result<Option<Halves>> {
    let Some(svd) = decompose(name, affine, options.bottleneck_dim)? else {
        return Ok(None);
    };
    let rank = if options.energy_threshold > 0.0 {
        svd.rank_for_energy(options.energy_threshold)
    } else {
        options.bottleneck_dim
    };
    let weights = affine.matrix("<LinearParams>");
    let weights_after = rank * (weights.rows() + weights.cols());
    let shrinkage = weights_after as f64 / (weights.rows() * weights.cols()) as f64;
    if shrinkage > options.shrinkage_threshold {
        log!("Leaving {name} as it is: at rank {rank} it would keep {shrinkage:.2} of its weights");
        return Ok(None);
    }

    // The weights are `left * right`, so an input meets `right` first.
    let [left, right] = svd.factors(rank);
    let first_fields = [
        ("<Params>", right.into()),
        ("<RankInOut>", LINEAR_RANK_IN.into()),
        ("rank-out", DEFAULT_RANK_OUT.into()),
    ];
    let second_fields = [
        ("<LinearParams>", left.into()),
        (
            "<BiasParams>",
            affine.vector("<BiasParams>").to_vec().into(),
        ),
        ("<RankIn>", DEFAULT_RANK_IN.into()),
        ("<RankOut>", DEFAULT_RANK_OUT.into()),
    ];
    let settings = affine
        .fields
        .iter()
        .filter(|(field, _)| UPDATE_SETTINGS.contains(field))
        .cloned();
    Ok(Some(Halves {
        name: name.to_owned(),
        first: with_defaults(Type::Linear, settings.clone().chain(first_fields))?,
        second: with_defaults(Type::NaturalGradientAffine, settings.chain(second_fields))?,
    }))
}
