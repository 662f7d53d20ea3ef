//! Every tool, by group, with an example.

use clap::{ArgMatches, Command};

use super::{
    Job, Outcome, Tool, audio, completions, convert, devices, gemm, hmm, inspect, link, nnet1,
    nnet2, nnet3, nnet3_compute, tables, upgrade,
};
use crate::error::{Error, Result};

pub struct Entry {
    pub name: &'static str,
    /// The arguments of an example.
    pub example: &'static str,
    pub command: fn() -> Command,
    pub ignored: &'static [&'static [&'static str]],
    /// Whether it works through a table, and so takes `--shard`.
    pub maps_table: bool,
    pub run: fn(&ArgMatches, &Job) -> Result<Outcome>,
}

const fn entry<T: Tool>(name: &'static str, example: &'static str) -> Entry {
    Entry {
        name,
        example,
        command: T::command,
        ignored: T::IGNORED,
        maps_table: false,
        run: |matches, job| T::from_arg_matches(matches).map_err(Error::new)?.run(job),
    }
}

const fn mapping<T: Tool>(name: &'static str, example: &'static str) -> Entry {
    Entry {
        maps_table: true,
        ..entry::<T>(name, example)
    }
}

/// The group of tools that Kaldi does not have. They get no links, and do not echo their command line.
pub const OWN: &str = "jebena's own";

#[rustfmt::skip]
pub static TOOLS: &[(&str, &[Entry])] = &[
    ("Matrices and tables", &[
        mapping::<tables::CopyMatrix>("copy-matrix", "--binary=false final.mat -"),
        mapping::<tables::CopyVector>("copy-vector", "ark:ivectors.ark ark,t:-"),
        mapping::<tables::CopyIntVector>("copy-int-vector", "\"ark:gunzip -c ali.1.gz |\" ark,t:-"),
        mapping::<tables::CopyFeats>("copy-feats", "--compress=true scp:feats.scp ark,scp:packed.ark,packed.scp"),
        mapping::<tables::FeatToDim>("feat-to-dim", "scp:feats.scp -"),
        mapping::<tables::FeatToLen>("feat-to-len", "scp:feats.scp ark,t:utt2num_frames"),
    ]),
    ("Features", &[
        mapping::<audio::spectra::Mfcc>("compute-mfcc-feats", "--config=conf/mfcc.conf scp:wav.scp ark:feats.ark"),
        mapping::<audio::spectra::Fbank>("compute-fbank-feats", "--num-mel-bins=80 scp:wav.scp ark:feats.ark"),
        mapping::<audio::segments::Extract>("extract-segments", "scp:wav.scp segments ark:segments.ark"),
        mapping::<audio::cmvn::ComputeStats>("compute-cmvn-stats", "--spk2utt=ark:spk2utt scp:feats.scp ark:cmvn.ark"),
        mapping::<audio::cmvn::Apply>("apply-cmvn", "--utt2spk=ark:utt2spk ark:cmvn.ark scp:feats.scp ark:normalised.ark"),
        mapping::<audio::cmvn::ApplyOnline>("apply-cmvn-online", "global_cmvn.stats scp:feats.scp ark:normalised.ark"),
        mapping::<audio::cmvn::ApplySliding>("apply-cmvn-sliding", "--center=true --cmn-window=300 scp:feats.scp ark:normalised.ark"),
        mapping::<audio::frames::AddDeltas>("add-deltas", "scp:feats.scp ark:deltas.ark"),
        mapping::<audio::frames::Splice>("splice-feats", "--left-context=3 --right-context=3 scp:feats.scp ark:spliced.ark"),
        mapping::<audio::frames::Transform>("transform-feats", "final.mat ark:spliced.ark ark:lda.ark"),
        mapping::<audio::frames::ComputeVad>("compute-vad", "--config=conf/vad.conf scp:feats.scp ark:vad.ark"),
        mapping::<audio::frames::SelectVoiced>("select-voiced-frames", "scp:feats.scp ark:vad.ark ark:voiced.ark"),
        mapping::<audio::ivectors::Extract>("ivector-extract-online2", "--config=conf/ivector_extractor.conf ark:spk2utt scp:feats.scp ark:ivectors.ark"),
    ]),
    ("GMMs", &[
        mapping::<audio::gmm::ComputeLikes>("gmm-compute-likes", "final.mdl scp:feats.scp ark:scores.ark"),
        entry::<audio::gmm::Copy>("gmm-copy", "--binary=false final.mdl final.txt"),
        entry::<audio::gmm::Info>("gmm-info", "final.mdl"),
    ]),
    ("nnet1", &[
        mapping::<nnet1::Forward>("nnet-forward", "--feature-transform=final.feature_transform final.nnet scp:feats.scp ark:scores.ark"),
        entry::<nnet1::Copy>("nnet-copy", "--binary=false final.nnet final.txt"),
        entry::<nnet1::Info>("nnet-info", "final.nnet"),
        entry::<nnet1::Concat>("nnet-concat", "final.feature_transform final.nnet whole.nnet"),
        entry::<nnet1::CmvnToNnet>("cmvn-to-nnet", "cmvn.stats normalise.nnet"),
        entry::<nnet1::TransfToNnet>("transf-to-nnet", "lda.mat lda.nnet"),
        entry::<nnet1::RbmConvertToNnet>("rbm-convert-to-nnet", "1.rbm 1.nnet"),
    ]),
    ("nnet2", &[
        mapping::<nnet2::Compute>("nnet-compute", "--apply-log=true final.raw scp:feats.scp ark:scores.ark"),
        mapping::<nnet2::AmCompute>("nnet-am-compute", "--divide-by-priors=true --apply-log=true final.mdl scp:feats.scp ark:scores.ark"),
        entry::<nnet2::RawCopy>("raw-nnet-copy", "--truncate=4 final.raw bottleneck.raw"),
        entry::<nnet2::RawInfo>("raw-nnet-info", "final.raw"),
        entry::<nnet2::RawConcat>("raw-nnet-concat", "first.raw second.raw both.raw"),
        entry::<nnet2::AmCopy>("nnet-am-copy", "--binary=false final.mdl final.txt"),
        entry::<nnet2::AmInfo>("nnet-am-info", "final.mdl"),
        entry::<nnet2::ToRaw>("nnet-to-raw-nnet", "final.mdl final.raw"),
        entry::<nnet2::FromNnet1>("nnet1-to-raw-nnet", "final.nnet final.raw"),
    ]),
    ("nnet3", &[
        mapping::<nnet3_compute::Compute>("nnet3-compute", "--frame-subsampling-factor=3 final.mdl scp:feats.scp ark:scores.ark"),
        mapping::<nnet3_compute::ComputeBatch>("nnet3-compute-batch", "--use-gpu=optional final.mdl scp:feats.scp ark:scores.ark"),
        mapping::<nnet3_compute::Xvector>("nnet3-xvector-compute", "--output-node=tdnn6.affine final.raw scp:feats.scp ark:xvectors.ark"),
        entry::<nnet3::Copy>("nnet3-copy", "--edits='remove-output-nodes name=output-xent; remove-orphans' final.mdl final.raw"),
        entry::<nnet3::AmCopy>("nnet3-am-copy", "--prepare-for-test=true final.mdl test.mdl"),
        entry::<nnet3::Info>("nnet3-info", "final.raw"),
        entry::<nnet3::AmInfo>("nnet3-am-info", "final.mdl"),
        entry::<nnet3::AmInit>("nnet3-am-init", "tree topo final.raw final.mdl"),
        entry::<nnet3::Average>("nnet3-average", "--weights=1:3 1.raw 2.raw mean.raw"),
    ]),
    ("Transition models", &[
        entry::<hmm::Info>("hmm-info", "final.mdl"),
        entry::<hmm::Copy>("copy-transition-model", "--binary=false final.mdl -"),
    ]),
    (OWN, &[
        mapping::<audio::score::Score>("score", "vosk-model speech.wav ark:scores.ark"),
        entry::<convert::Convert>("convert", "--frame-subsampling-factor=3 final.mdl final.onnx"),
        entry::<inspect::Inspect>("inspect", "--html=final.html final.mdl"),
        entry::<upgrade::Upgrade>("upgrade", "old.mdl new.mdl"),
        entry::<tables::CopyBlockMatrix>("copy-block-matrix", "--binary=false blocks.mat -"),
        entry::<devices::Devices>("devices", "--check"),
        entry::<gemm::Gemm>("gemm", "--device=gpu --m=4096 --n=4096 --k=4096 --duration=60"),
        entry::<link::Link>("link", "~/.local/bin"),
        entry::<completions::Completions>("completions", "bash"),
    ]),
];

pub fn kaldi_tools() -> impl Iterator<Item = &'static Entry> {
    TOOLS
        .iter()
        .filter(|(group, _)| *group != OWN)
        .flat_map(|(_, entries)| *entries)
}

pub fn listing() -> String {
    let mut text = format!(
        "{}.\n\nUsage: jebena TOOL [OPTIONS] ARGUMENTS\n       jebena TOOL --help\n",
        env!("CARGO_PKG_DESCRIPTION")
    );
    for (group, entries) in TOOLS {
        text += &format!("\n{group}:\n");
        for entry in *entries {
            text += &format!(
                "  {:<24} {}\n",
                entry.name,
                (entry.command)().get_about().unwrap_or_default()
            );
        }
    }
    text
}
