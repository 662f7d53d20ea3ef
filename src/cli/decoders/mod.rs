//! Kaldi's decoders of features and scores.

use super::catalog::Entry;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[];
