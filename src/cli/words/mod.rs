//! Tools that time, rescore and count the words of lattices.

mod align;
mod errors;
mod mbr;
mod oracle;
mod rescore;
mod times;

use super::catalog::{Entry, table_tool, tool};

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    table_tool::<align::ByBoundaries>("lattice-align-words", "word_boundary.int final.mdl ark:1.lats ark:aligned.lats"),
    table_tool::<align::ByLexicon>("lattice-align-words-lexicon", "align_lexicon.int final.mdl ark:1.lats ark:aligned.lats"),
    table_tool::<times::NbestToCtm>("nbest-to-ctm", "--frame-shift=0.03 ark:aligned_best.lats 1.ctm"),
    table_tool::<mbr::MbrDecode>("lattice-mbr-decode", "--acoustic-scale=0.1 ark:1.lats ark,t:words.int"),
    table_tool::<mbr::ToCtmConf>("lattice-to-ctm-conf", "--inv-acoustic-scale=10 --frame-shift=0.03 ark:aligned.lats 1.ctm"),
    table_tool::<rescore::ByFst>("lattice-lmrescore", "--lm-scale=-1 ark:1.lats G_words.fst ark:bare.lats"),
    table_tool::<rescore::ByConstArpa>("lattice-lmrescore-const-arpa", "ark:bare.lats G.carpa ark:rescored.lats"),
    table_tool::<oracle::FindOracle>("lattice-oracle", "ark:1.lats ark:text.int ark,t:oracle.int"),
    tool::<errors::ComputeWer>("compute-wer", "--mode=present ark:text ark:hypotheses"),
    tool::<errors::Bootstrap>("compute-wer-bootci", "ark:text ark:hypotheses ark:other_hypotheses"),
    table_tool::<errors::AlignText>("align-text", "ark:text ark:hypotheses ark,t:-"),
];
