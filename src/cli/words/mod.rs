//! Tools that time, rescore and count the words of lattices.

use super::catalog::Entry;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[];
