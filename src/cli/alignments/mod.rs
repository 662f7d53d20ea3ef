//! Kaldi's tools that make and convert alignments.

use super::catalog::Entry;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[];
