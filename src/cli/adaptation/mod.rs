//! Posteriors, and the transforms that adapt a GMM to a speaker.

use super::catalog::Entry;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[];
