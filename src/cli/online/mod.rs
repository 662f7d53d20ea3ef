//! Kaldi's online decoder, which starts from audio.

use super::catalog::Entry;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[];
