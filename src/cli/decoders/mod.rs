//! Kaldi's decoders and aligners of features and scores.
//!
//! They differ in where scores come from, and in what they keep of the search. Each takes the same steps:
//!
//! ```text
//! families   reads the model, and makes the source of its scores
//! inputs     pairs each utterance with its graph and its i-vectors
//! latgen     searches utterances side by side, and writes their lattices in order
//! align      the same for alignments
//! ```
//!
//! `fronts` has each tool's arguments. `lattices` and `output` serve the online decoders too.

mod align;
mod families;
mod fronts;
mod inputs;
mod latgen;
pub mod lattices;
pub mod output;

use super::catalog::{Entry, table_tool};

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    table_tool::<fronts::LatgenMapped>("latgen-faster-mapped", "final.mdl HCLG.fst ark:scores.ark ark:lattices.ark"),
    table_tool::<fronts::LatgenMapped>("latgen-faster-mapped-parallel", "--num-threads=4 final.mdl HCLG.fst ark:scores.ark ark:lattices.ark"),
    table_tool::<fronts::LatgenGmm>("gmm-latgen-faster", "--beam=13 --lattice-beam=6 final.mdl HCLG.fst scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::LatgenGmm>("gmm-latgen-faster-parallel", "--num-threads=4 final.mdl HCLG.fst scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::LatgenNnet2>("nnet-latgen-faster", "final.mdl HCLG.fst scp:feats.scp ark:lattices.ark ark,t:words.int"),
    table_tool::<fronts::LatgenNnet2>("nnet-latgen-faster-parallel", "--num-threads=4 final.mdl HCLG.fst scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::LatgenNnet3>("nnet3-latgen-faster", "--acoustic-scale=1 --frame-subsampling-factor=3 final.mdl HCLG.fst scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::LatgenNnet3>("nnet3-latgen-faster-parallel", "--num-threads=4 final.mdl HCLG.fst scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::LatgenLooped>("nnet3-latgen-faster-looped", "--acoustic-scale=1 --frame-subsampling-factor=3 final.mdl HCLG.fst scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::LatgenBatch>("nnet3-latgen-faster-batch", "--use-gpu=optional final.mdl HCLG.fst scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::LatgenLookAhead>("nnet3-latgen-faster-lookahead", "--acoustic-scale=1 --frame-subsampling-factor=3 final.mdl HCLr.fst Gr.fst disambig_tid.int scp:feats.scp ark:lattices.ark"),
    table_tool::<fronts::AlignTranscripts>("gmm-align", "--acoustic-scale=0.1 --self-loop-scale=0.1 tree final.mdl L.fst scp:feats.scp ark:text.int ark:ali.ark"),
    table_tool::<fronts::AlignMapped>("align-compiled-mapped", "--acoustic-scale=0.1 --self-loop-scale=0.1 final.mdl ark:graphs.ark ark:scores.ark ark:ali.ark"),
    table_tool::<fronts::AlignGmm>("gmm-align-compiled", "--acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 final.mdl ark:graphs.ark scp:feats.scp ark:ali.ark"),
    table_tool::<fronts::AlignNnet2>("nnet-align-compiled", "--acoustic-scale=0.1 --self-loop-scale=0.1 final.mdl ark:graphs.ark scp:feats.scp ark:ali.ark"),
    table_tool::<fronts::AlignNnet3>("nnet3-align-compiled", "--acoustic-scale=1 --frame-subsampling-factor=3 final.mdl ark:graphs.ark scp:feats.scp ark:ali.ark"),
];
