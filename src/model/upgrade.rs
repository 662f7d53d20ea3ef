//! What the upgrades of all families share.

use super::Component;
use crate::error::Result;

/// What `upgrade` makes of one component.
pub enum Upgrade {
    Keep,
    Replace(Vec<Component>),
}

/// Replaces what today's Kaldi cannot read, and notes each change. Components are numbered from `first_number`.
pub fn upgrade_all(
    components: &mut Vec<Component>,
    first_number: usize,
    changes: &mut Vec<String>,
    upgrade: impl Fn(&mut Component, &mut Vec<String>) -> Result<Upgrade>,
) -> Result<()> {
    for (index, mut component) in std::mem::take(components).into_iter().enumerate() {
        let label = component.label(index + first_number);
        match upgrade(&mut component, changes).map_err(|error| error.in_component(&label))? {
            Upgrade::Keep => {
                changes.extend(
                    component
                        .had_old_encoding
                        .then(|| format!("Rewrote component {label} in today's encoding")),
                );
                components.push(component);
            }
            Upgrade::Replace(new) => {
                let names: Vec<_> = new.iter().map(Component::name).collect();
                changes.push(format!(
                    "Replaced component {label} by {}",
                    names.join(", ")
                ));
                components.extend(new);
            }
        }
    }
    Ok(())
}
