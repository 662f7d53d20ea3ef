//! Tools that copy, prune and search lattices.

use super::catalog::Entry;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[];
