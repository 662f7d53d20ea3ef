//! Merges neighbouring components, as Kaldi's `--prepare-for-test` does, and as Kaldi's compute
//! tools always do.
//!
//! An affine component merges with a later affine one, or with a later fixed scale. The later node may read the earlier
//! one at several time offsets:
//!
//! ```text
//! before    component-node name=a component=A input=input
//!           component-node name=b component=B input=Append(Offset(a, -1), a)
//! after     component-node name=b component=A.B input=Append(Offset(input, -1), input)
//! ```
//!
//! The node `a` stays if anything else reads it.

use std::collections::HashMap;

use super::is_affine;
use crate::error::Result;
use crate::limits;
use crate::model::layers::compose_affine;
use crate::model::nnet3::descriptor::{Descriptor, Move, show_parts};
use crate::model::nnet3::node::NodeKind;
use crate::model::nnet3::{Nnet, Type};
use crate::model::{Component, Value};

/// The most passes over the nodes. One merge may allow another, so one pass is not enough, but a
/// cycle of affine components would go on merging for ever.
const MAX_PASSES: usize = 10;

/// The most parts that the `Append` of a merged input may have. Merging inputs of m and n parts
/// gives m * n. No real network comes near this many.
const MAX_MERGED_PARTS: usize = 256;

/// Merging stops once its results are this large together, counted in weights. A node of a few
/// bytes may give a whole new matrix, and names grow along a chain. What is left unmerged computes
/// the same.
const MAX_MERGED_SIZE: usize = limits::EXPANDED_WEIGHTS;

/// How many weights a byte of a merged name or descriptor counts as. Names are held several times,
/// and a descriptor is larger in memory than as text.
const WEIGHTS_PER_TEXT_BYTE: usize = 8;

/// The positions of nodes and components in a network's lists, by name.
struct Positions {
    nodes: HashMap<String, usize>,
    components: HashMap<String, usize>,
}

/// What replaces the component and the input of the later of two nodes.
struct Merge {
    component_name: String,
    component: Component,
    input: Vec<Descriptor>,
}

impl Merge {
    /// What it counts towards [`MAX_MERGED_SIZE`].
    fn size(&self) -> usize {
        let weights = self.component.floats("<LinearParams>").len();
        let text_bytes = self.component_name.len() + show_parts(&self.input).len();
        weights + WEIGHTS_PER_TEXT_BYTE * text_bytes
    }
}

/// A node that applies a component.
struct Layer<'a> {
    component_name: &'a str,
    component: &'a Component,
    input: &'a [Descriptor],
}

/// An input that is one node at some offsets, and nothing more.
struct Splice<'a> {
    source: &'a str,
    offsets: Vec<Move>,
}

impl Nnet {
    pub(super) fn collapse(&mut self) -> Result<()> {
        let node_names = self.nodes.iter().map(|node| node.name.clone());
        let component_names = self.components.iter().map(|(name, _)| name.clone());
        let mut positions = Positions {
            nodes: node_names.zip(0..).collect(),
            components: component_names.zip(0..).collect(),
        };
        let mut merged_size = 0;
        for _ in 0..MAX_PASSES {
            let mut has_merged = false;
            for node in 0..self.nodes.len() {
                if merged_size > MAX_MERGED_SIZE {
                    break;
                }
                if let Some(merge) = self.find_merge(node, &positions)? {
                    merged_size += merge.size();
                    self.apply_merge(node, merge, &mut positions);
                    has_merged = true;
                }
            }
            if !has_merged {
                break;
            }
        }
        self.remove_orphan_nodes();
        self.remove_orphan_components();
        Ok(())
    }

    /// How the node at this position merges with the node that it reads, if it can.
    fn find_merge(&self, node: usize, positions: &Positions) -> Result<Option<Merge>> {
        let Some(second) = self.layer(node, positions) else {
            return Ok(None);
        };
        let Some(splice) = as_splice(second.input) else {
            return Ok(None);
        };
        let source = positions.nodes.get(splice.source);
        let Some(first) = source.and_then(|&source| self.layer(source, positions)) else {
            return Ok(None);
        };
        if splice.offsets.len() * first.input.len() > MAX_MERGED_PARTS {
            return Ok(None);
        }
        let Some(component) = merge_components(first.component, second.component)? else {
            return Ok(None);
        };
        let mut input = Vec::new();
        for offset in splice.offsets {
            input.extend(first.input.iter().map(|part| part.clone().moved(offset)));
        }
        Ok(Some(Merge {
            component_name: format!("{}.{}", first.component_name, second.component_name),
            component,
            input,
        }))
    }

    /// The node at this position, if it applies a component.
    fn layer(&self, node: usize, positions: &Positions) -> Option<Layer<'_>> {
        let NodeKind::Component {
            component: name,
            input,
        } = &self.nodes[node].kind
        else {
            return None;
        };
        let (_, component) = &self.components[*positions.components.get(name)?];
        Some(Layer {
            component_name: name,
            component,
            input,
        })
    }

    fn apply_merge(&mut self, node: usize, merge: Merge, positions: &mut Positions) {
        let name = merge.component_name;
        // Another pair of nodes may have merged the same two components.
        if !positions.components.contains_key(&name) {
            positions
                .components
                .insert(name.clone(), self.components.len());
            self.components.push((name.clone(), merge.component));
        }
        self.nodes[node].kind = NodeKind::Component {
            component: name,
            input: merge.input,
        };
    }
}

/// The input as a [`Splice`], if it is one. A scaled node does not count. Kaldi merges across a
/// `Scale` too, but gets the bias wrong.
fn as_splice(parts: &[Descriptor]) -> Option<Splice<'_>> {
    let mut source = None;
    let mut offsets = Vec::new();
    for part in parts {
        let (offset, inner) = match part {
            Descriptor::Moved(offset @ Move::Offset { .. }, inner) => (*offset, &**inner),
            _ => (Move::NONE, part),
        };
        let Descriptor::Node { name, scale: 1.0 } = inner else {
            return None;
        };
        if source.is_some_and(|source| source != name) {
            return None;
        }
        source = Some(name);
        offsets.push(offset);
    }
    Some(Splice {
        source: source?,
        offsets,
    })
}

/// One component that computes `second` after `first`, for the pairs that Kaldi merges.
fn merge_components(first: &Component, second: &Component) -> Result<Option<Component>> {
    // Merging changes only the rounding, and a merged component would have no parameter of the model.
    if first.is_traced() {
        return Ok(None);
    }
    if !is_affine(first) && Type::of(first) != Type::FixedAffine {
        return Ok(None);
    }
    let weights = first.matrix("<LinearParams>");
    // A bottleneck is a layer with fewer outputs than inputs. Merging it with the next layer can
    // cost more multiplies than it saves.
    let is_bottleneck = weights.rows() < weights.cols();
    if is_affine(second) && !is_bottleneck {
        let composed = compose_affine(first, second)?;
        let fields = [
            ("<LinearParams>", composed.weights.into()),
            ("<BiasParams>", composed.bias.into()),
        ];
        return Ok(Some(Component::new(Type::Affine, fields)));
    }
    if is_affine(first) && Type::of(second) == Type::FixedScale {
        let scales = second.vector("<Scales>");
        if scales.len() == first.vector("<BiasParams>").len() {
            return Ok(Some(with_scaled_outputs(first, scales)));
        }
    }
    Ok(None)
}

/// A copy of an affine component, with the weights and the bias of each output times its scale.
fn with_scaled_outputs(affine: &Component, scales: &[f32]) -> Component {
    let mut scaled = affine.clone();
    for field in ["<LinearParams>", "<BiasParams>"] {
        let values = scaled
            .get_mut(field)
            .and_then(Value::floats_mut)
            .unwrap_or_default();
        let values_per_output = values.len() / scales.len();
        for (row, scale) in values.chunks_mut(values_per_output).zip(scales) {
            for value in row {
                *value *= scale;
            }
        }
    }
    scaled
}

#[cfg(test)]
mod tests {
    use std::convert::identity;

    use super::*;
    use crate::io::read_bytes;

    /// A chain of 200 nodes that all apply one affine component, collapsed. `input` gives a node's
    /// descriptor from the name of the node before it.
    fn collapsed_chain(component: &str, input: impl Fn(String) -> String) -> Nnet {
        let mut text = String::from("<Nnet3>\ninput-node name=n0 dim=1\n");
        for number in 1..=200 {
            let input = input(format!("n{}", number - 1));
            text += &format!("component-node name=n{number} component={component} input={input}\n");
        }
        text += "output-node name=output input=n200\n\n";
        text += &format!("<NumComponents> 1\n<ComponentName> {component} <AffineComponent>\n");
        text += "<LinearParams> [\n1 ]\n<BiasParams> [ 0 ]\n</AffineComponent>\n</Nnet3>\n";
        let mut nnet: Nnet = read_bytes(text.into_bytes()).unwrap();
        nnet.collapse().unwrap();
        nnet
    }

    #[test]
    fn merging_stops_when_its_results_grow_too_large() {
        assert_eq!(collapsed_chain("a", identity).components.len(), 1);

        let partly_merged = collapsed_chain(&"a".repeat(10_000), identity);
        assert_eq!(partly_merged.components.len(), 2);
        partly_merged.check().unwrap();
    }

    #[test]
    fn offsets_that_add_up_beyond_an_integer_do_not_wrap() {
        let far = |name| format!("{}{name}{}", "Offset(".repeat(190), ", 65536)".repeat(190));
        let nnet = collapsed_chain("a", far);
        let NodeKind::Component { input, .. } = &nnet.nodes[1].kind else {
            panic!("the merged layer follows the input");
        };
        assert_eq!(show_parts(input), format!("Offset(n0, {})", i32::MAX));
    }
}
