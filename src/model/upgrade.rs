//! The loop that upgrades an nnet1 or nnet2 network, so that today's Kaldi can read it.

use super::Component;
use crate::error::Result;

/// What a family decides for one component.
pub enum Upgrade {
    /// Today's Kaldi has this type. Writing it gives today's spelling.
    Keep,
    /// These components, in a chain, compute the same.
    Replace(Vec<Component>),
}

/// Asks `upgrade` about each component, makes the replacements, and adds a sentence to `changes` for each change.
///
/// `upgrade` gets `changes` too, for the networks nested in a component. The sentences count components from
/// `first_number`, as the family's info tool does. After a failure, `components` is incomplete.
pub fn upgrade_all(
    components: &mut Vec<Component>,
    first_number: usize,
    changes: &mut Vec<String>,
    upgrade: impl Fn(&mut Component, &mut Vec<String>) -> Result<Upgrade>,
) -> Result<()> {
    let originals = std::mem::take(components);
    for (index, mut component) in originals.into_iter().enumerate() {
        let label = component.label(index + first_number);
        let decision =
            upgrade(&mut component, changes).map_err(|error| error.in_component(&label))?;
        match decision {
            Upgrade::Keep => {
                if component.had_old_encoding {
                    changes.push(format!("Rewrote component {label} in today's encoding"));
                }
                components.push(component);
            }
            Upgrade::Replace(replacements) => {
                let names: Vec<_> = replacements.iter().map(Component::name).collect();
                changes.push(format!(
                    "Replaced component {label} by {}",
                    names.join(", ")
                ));
                components.extend(replacements);
            }
        }
    }
    Ok(())
}
