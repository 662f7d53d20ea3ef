//! The tools that convert and show files.

use super::catalog::Entry;

pub const OWN_TOOLS: &[Entry] = &[];
