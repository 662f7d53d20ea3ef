//! The tools from audio to scores.

use super::catalog::Entry;

pub const FEATURE_TOOLS: &[Entry] = &[];
pub const GMM_TOOLS: &[Entry] = &[];
pub const OWN_TOOLS: &[Entry] = &[];
