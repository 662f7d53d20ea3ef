//! Changes to an nnet3 network, as the copy tools make them. This file has those that change components in place.

mod collapse;
mod directives;
mod factor;
mod ivector;
mod nodes;

use super::parameters::{LEARNING_RATE, is_updatable};
use super::{Nnet, Type};
use crate::error::{Result, excerpt};
use crate::log::warning;
use crate::model::Component;
use crate::model::layers::bounded_zeros;

impl Nnet {
    /// Gives each updatable component this rate, times its own learning-rate factor.
    pub fn set_learning_rate(&mut self, rate: f32) {
        for (_, component) in self.matching("*", is_updatable) {
            set_learning_rate(component, rate);
        }
    }

    /// Sets `<TestMode>` in each batch-norm. That matters only to Kaldi when it reads the file,
    /// since jebena always computes in test mode.
    pub fn set_batch_norm_test_mode(&mut self, is_on: bool) {
        for (_, component) in self.matching("*", is_batch_norm) {
            component.set("<TestMode>", is_on);
        }
    }

    /// Kaldi's `--prepare-for-test`: puts batch-norm and dropout in test mode, and merges components.
    pub fn prepare_for_test(&mut self) -> Result<()> {
        for (name, component) in self.matching("*", |component| component.has("<TestMode>")) {
            component.set("<TestMode>", true);
            if is_batch_norm(component) && component.number("<Count>") == 0.0 {
                warning!(
                    "The batch-norm {} has no statistics; its input is taken to have mean 0 and variance 1",
                    excerpt(name.as_bytes())
                );
            }
        }
        self.collapse()
    }

    /// Replaces each repeated affine component, also inside a composite, by a block affine one that computes the same.
    pub fn convert_repeated_to_block(&mut self) -> Result<()> {
        for (_, component) in &mut self.components {
            convert_repeated_to_block(component)?;
        }
        Ok(())
    }

    /// The components, with their names, that `is_wanted` accepts and whose names match `pattern`.
    fn matching<'a>(
        &'a mut self,
        pattern: &'a str,
        is_wanted: fn(&Component) -> bool,
    ) -> impl Iterator<Item = &'a mut (String, Component)> {
        self.components
            .iter_mut()
            .filter(move |(name, component)| matches_pattern(name, pattern) && is_wanted(component))
    }
}

/// Whether it is a dense affine component that training updates.
fn is_affine(component: &Component) -> bool {
    matches!(
        Type::of(component),
        Type::Affine | Type::NaturalGradientAffine
    )
}

fn is_batch_norm(component: &Component) -> bool {
    Type::of(component) == Type::BatchNorm
}

/// In `pattern`, a `*` stands for any run of characters.
fn matches_pattern(name: &str, pattern: &str) -> bool {
    let mut pieces = pattern.split('*');
    let prefix = pieces.next().unwrap_or_default();
    let Some(suffix) = pieces.next_back() else {
        return name == pattern;
    };
    let Some(mut rest) = name.strip_prefix(prefix) else {
        return false;
    };
    // The earliest match of each middle piece leaves the most room for the later ones.
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else {
            return false;
        };
        rest = after;
    }
    rest.ends_with(suffix)
}

/// Sets a component's rate to `base_rate` times its own factor. A composite passes its rate on to
/// the components inside it, so the two factors multiply.
fn set_learning_rate(component: &mut Component, base_rate: f32) {
    let rate = base_rate * component.float("<LearningRateFactor>");
    component.set(LEARNING_RATE, rate);
    for inner in component.networks_mut().flatten() {
        if is_updatable(inner) {
            set_learning_rate(inner, rate);
        }
    }
}

fn convert_repeated_to_block(component: &mut Component) -> Result<()> {
    if matches!(
        Type::of(component),
        Type::RepeatedAffine | Type::NaturalGradientRepeatedAffine
    ) {
        *component = with_repeats_written_out(component)?;
    }
    for inner in component.networks_mut().flatten() {
        convert_repeated_to_block(inner)?;
    }
    Ok(())
}

/// A block affine component, each of whose blocks is a copy of a repeated component's one block.
fn with_repeats_written_out(repeated: &Component) -> Result<Component> {
    let count = repeated.size("<NumRepeats>")?;
    let block = repeated.matrix("<LinearParams>");
    let mut stack = bounded_zeros(count * block.rows(), block.cols())?;
    for copy in stack.as_mut_slice().chunks_mut(block.as_slice().len()) {
        copy.copy_from_slice(block.as_slice());
    }
    let bias = repeated.vector("<BiasParams>").repeat(count);
    let fields = [
        ("<NumBlocks>", count.into()),
        ("<LinearParams>", stack.into()),
        ("<BiasParams>", bias.into()),
    ];
    Ok(Component::new(Type::BlockAffine, fields))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_matches_any_run() {
        for (pattern, matches) in [
            ("*", true),
            ("tdnn*.affine", true),
            ("*n*n*", true),
            ("tdnn", false),
            ("*.aff", false),
            ("tdnn1.*1.affine", false),
        ] {
            assert_eq!(
                super::matches_pattern("tdnn1.affine", pattern),
                matches,
                "{pattern}"
            );
        }
    }
}
