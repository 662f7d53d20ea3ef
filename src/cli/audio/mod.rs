//! The tools from audio to scores.

mod gmm;

use super::catalog::{Entry, entry};

pub const FEATURE_TOOLS: &[Entry] = &[];
pub const GMM_TOOLS: &[Entry] = &[
    entry::<gmm::Copy>("gmm-copy", "--binary=false final.mdl final.txt"),
    entry::<gmm::Info>("gmm-info", "final.mdl"),
];
pub const OWN_TOOLS: &[Entry] = &[];
