//! The two merges of Kaldi's `--prepare-for-test`, which its compute tools also make silently.

use std::collections::HashMap;

use super::descriptor::{Descriptor, Move};
use super::edit::is_affine;
use super::node::NodeKind;
use super::{Nnet, Type};
use crate::error::Result;
use crate::model::Component;
use crate::model::layers::{Composed, compose_affine};

/// The node and the time offset of a part that is nothing more. Kaldi also merges across `Scale`, and gets the bias wrong.
fn plain_tap(part: &Descriptor) -> Option<(&str, Move)> {
    match part {
        Descriptor::Node { name, scale: 1.0 } => Some((name, Move::Offset { t: 0, x: 0 })),
        Descriptor::Moved(offset @ Move::Offset { .. }, inner) => {
            Some((plain_tap(inner)?.0, *offset))
        }
        _ => None,
    }
}

fn merge(first: &Component, second: &Component) -> Result<Option<Component>> {
    if !is_affine(first) && Type::of(first) != Type::FixedAffine {
        return Ok(None);
    }
    let (weights, bias) = (first.matrix("<LinearParams>"), first.vector("<BiasParams>"));
    // Merging after a bottleneck would cost more multiplies than it saves.
    if is_affine(second) && weights.cols() <= weights.rows() {
        let Composed { weights, bias } = compose_affine(first, second)?;
        return Ok(Some(Component::new(
            Type::Affine,
            [
                ("<LinearParams>", weights.into()),
                ("<BiasParams>", bias.into()),
            ],
        )));
    }
    if !(is_affine(first)
        && Type::of(second) == Type::FixedScale
        && second.vector("<Scales>").len() == bias.len())
    {
        return Ok(None);
    }
    let (mut merged, scales) = (first.clone(), second.vector("<Scales>"));
    for name in ["<LinearParams>", "<BiasParams>"] {
        let values = merged
            .get_mut(name)
            .and_then(|value| value.floats_mut())
            .unwrap_or_default();
        let width = values.len() / scales.len();
        values
            .chunks_mut(width)
            .zip(scales)
            .for_each(|(row, scale)| row.iter_mut().for_each(|value| *value *= scale));
    }
    Ok(Some(merged))
}

/// The places of nodes and components by name.
struct Places {
    nodes: HashMap<String, usize>,
    components: HashMap<String, usize>,
}

impl Nnet {
    pub(super) fn collapse(&mut self) -> Result<()> {
        /// A cycle of affine components would merge for ever.
        const MOST_PASSES: usize = 10;
        let mut places = Places {
            nodes: self
                .nodes
                .iter()
                .map(|node| node.name.clone())
                .zip(0..)
                .collect(),
            components: self
                .components
                .iter()
                .map(|(name, _)| name.clone())
                .zip(0..)
                .collect(),
        };
        for _ in 0..MOST_PASSES {
            let mut changed = false;
            for node in 0..self.nodes.len() {
                changed |= self.collapse_node(node, &mut places)?;
            }
            if !changed {
                break;
            }
        }
        self.remove_orphan_nodes(false);
        self.remove_orphan_components();
        Ok(())
    }

    fn collapse_node(&mut self, index: usize, places: &mut Places) -> Result<bool> {
        /// Merging multiplies the parts of an input; no real splice comes near this.
        const MOST_PARTS: usize = 256;
        let NodeKind::Component {
            component: second,
            input,
        } = &self.nodes[index].kind
        else {
            return Ok(false);
        };
        let Some(taps) = input.iter().map(plain_tap).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        let source = places.nodes.get(taps[0].0).map(|&place| &self.nodes[place]);
        let source = source.filter(|node| taps.iter().all(|tap| tap.0 == node.name));
        let named = |name: &str| {
            places
                .components
                .get(name)
                .map(|&place| &self.components[place].1)
        };
        let Some(NodeKind::Component {
            component: first,
            input: earlier,
        }) = source.map(|node| &node.kind)
        else {
            return Ok(false);
        };
        let (Some(early), Some(late), true) = (
            named(first),
            named(second),
            taps.len() * earlier.len() <= MOST_PARTS,
        ) else {
            return Ok(false);
        };
        let Some(merged) = merge(early, late)? else {
            return Ok(false);
        };
        let input = taps
            .iter()
            .flat_map(|&(_, offset)| earlier.iter().map(move |part| part.clone().moved(offset)))
            .collect();
        let component = format!("{first}.{second}");
        if named(&component).is_none() {
            places
                .components
                .insert(component.clone(), self.components.len());
            self.components.push((component.clone(), merged));
        }
        self.nodes[index].kind = NodeKind::Component { component, input };
        Ok(true)
    }
}
