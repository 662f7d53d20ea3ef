//! The tools from audio to scores.

mod cmvn;
mod frames;
mod gmm;
mod ivectors;
mod score;
mod segments;
mod spectra;

use super::Outcome;
use super::catalog::{Entry, entry};
use crate::error::Result;
use crate::io::{Entries, Key, Tally, skip};
use crate::log::log;
use crate::matrix::Matrix;

#[rustfmt::skip]
pub const FEATURE_TOOLS: &[Entry] = &[
    entry::<spectra::Mfcc>("compute-mfcc-feats", "--config=conf/mfcc.conf scp:wav.scp ark:feats.ark"),
    entry::<spectra::Fbank>("compute-fbank-feats", "--num-mel-bins=80 scp:wav.scp ark:feats.ark"),
    entry::<segments::Extract>("extract-segments", "scp:wav.scp segments ark:segments.ark"),
    entry::<cmvn::ComputeStats>("compute-cmvn-stats", "--spk2utt=ark:spk2utt scp:feats.scp ark:cmvn.ark"),
    entry::<cmvn::Apply>("apply-cmvn", "--utt2spk=ark:utt2spk ark:cmvn.ark scp:feats.scp ark:normalised.ark"),
    entry::<cmvn::ApplyOnline>("apply-cmvn-online", "global_cmvn.stats scp:feats.scp ark:normalised.ark"),
    entry::<cmvn::ApplySliding>("apply-cmvn-sliding", "--center=true --cmn-window=300 scp:feats.scp ark:normalised.ark"),
    entry::<frames::AddDeltas>("add-deltas", "scp:feats.scp ark:deltas.ark"),
    entry::<frames::Splice>("splice-feats", "--left-context=3 --right-context=3 scp:feats.scp ark:spliced.ark"),
    entry::<frames::Transform>("transform-feats", "final.mat ark:spliced.ark ark:lda.ark"),
    entry::<frames::ComputeVad>("compute-vad", "--config=conf/vad.conf scp:feats.scp ark:vad.ark"),
    entry::<frames::SelectVoiced>("select-voiced-frames", "scp:feats.scp ark:vad.ark ark:voiced.ark"),
    entry::<ivectors::Extract>("ivector-extract-online2", "--config=conf/ivector_extractor.conf ark:spk2utt scp:feats.scp ark:ivectors.ark"),
];

pub const GMM_TOOLS: &[Entry] = &[
    entry::<gmm::ComputeLikes>("gmm-compute-likes", "final.mdl scp:feats.scp ark:scores.ark"),
    entry::<gmm::Copy>("gmm-copy", "--binary=false final.mdl final.txt"),
    entry::<gmm::Info>("gmm-info", "final.mdl"),
];

pub const OWN_TOOLS: &[Entry] = &[entry::<score::Score>("score", "vosk-model speech.wav ark:scores.ark")];

/// For tools whose work on an utterance is worth a thread.
#[derive(clap::Args)]
struct Threads {
    /// Utterances worked on at once; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
}

impl Threads {
    fn count(&self) -> Result<usize> {
        super::compute::threads(self.num_threads)
    }
}

fn unless_empty(key: &Key, features: Matrix) -> Result<Option<Matrix>> {
    if features.rows() == 0 { skip(key, format_args!("it has no frames")) } else { Ok(Some(features)) }
}

/// The entries of a table of features that have any frames.
fn nonempty(table: &str) -> Result<Entries<Matrix>> {
    Ok(Entries::open(table)?.then(unless_empty))
}

fn report(Tally { done, skipped }: Tally) -> Outcome {
    log!("Done {done} utterances, failed for {skipped}");
    Outcome::after(done)
}
