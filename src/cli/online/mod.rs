//! Kaldi's online decoder, which starts from audio.

mod latgen;
mod timing;

use super::catalog::{Entry, table_tool};

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    table_tool::<latgen::Latgen>("online2-wav-nnet3-latgen-faster", "--config=conf/online.conf final.mdl HCLG.fst ark:spk2utt scp:wav.scp ark:lattices.ark"),
];
