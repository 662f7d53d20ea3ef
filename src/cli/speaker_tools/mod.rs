//! Kaldi's tools for speakers' vectors: preparing them, scoring trials, and diarisation.

mod diarization;
mod pca;
mod trials;
mod vectors;

use super::catalog::{Entry, table_tool, tool};
use crate::error::{Result, ensure};
use crate::io::{Decode, Reader};

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    table_tool::<vectors::Average>("ivector-mean", "ark:spk2utt scp:xvector.scp ark:speakers.ark ark,t:num_utts.ark"),
    table_tool::<vectors::SubtractMean>("ivector-subtract-global-mean", "mean.vec scp:xvector.scp ark:centred.ark"),
    table_tool::<vectors::Transform>("transform-vec", "transform.mat ark:centred.ark ark:lda.ark"),
    table_tool::<vectors::NormalizeLength>("ivector-normalize-length", "ark:lda.ark ark:normalised.ark"),
    tool::<pca::Estimate>("est-pca", "--read-vectors=true --normalize-variance=true scp:xvector.scp transform.mat"),
    tool::<trials::CopyPlda>("ivector-copy-plda", "--smoothing=0.1 plda plda.smooth"),
    tool::<trials::PldaScoring>("ivector-plda-scoring", "--num-utts=ark:num_utts.ark plda ark:speakers.ark ark:test.ark trials scores"),
    tool::<trials::DotProducts>("ivector-compute-dot-products", "trials ark:speakers.ark ark:test.ark scores"),
    tool::<trials::ComputeEer>("compute-eer", "labelled-scores"),
    table_tool::<diarization::ScorePairs>("ivector-plda-scoring-dense", "--target-energy=0.1 plda ark:reco2utt ark:normalised.ark ark:scores.ark"),
    table_tool::<diarization::Cluster>("agglomerative-cluster", "--threshold=0.5 ark:scores.ark ark:reco2utt ark,t:labels"),
];

/// A table's count of a speaker's utterances, or of a recording's speakers.
#[derive(Clone)]
struct Count(usize);

impl Decode for Count {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let count = reader.int()?;
        ensure!(count > 0, "a count must be 1 or more, not {count}");
        if reader.is_binary() || reader.at_line_end()? {
            Ok(Self(count as usize))
        } else {
            Err(reader.expected("one count after the key, and no more"))
        }
    }
}
