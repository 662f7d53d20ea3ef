//! Every tool, by group, with an example.

use clap::{ArgMatches, Command};

use super::{
    Job, Outcome, Tool, adaptation, align, alignments, audio, completions, convert, decoders,
    devices, gemm, glue, hmm, inspect, lattices, link, nnet1, nnet2, nnet3, nnet3_compute, online,
    speaker_tools, speakers, tables, transcribe, upgrade, words,
};
use crate::error::{Error, Result};

/// What the command line knows of a tool without knowing its type.
pub struct Entry {
    pub name: &'static str,
    /// The arguments of an example.
    pub example: &'static str,
    /// Builds clap's description of the tool's own arguments.
    pub command: fn() -> Command,
    /// See [`Tool::IGNORED`].
    pub ignored: &'static [&'static [&'static str]],
    /// Whether it works through a table, and so takes `--shard`.
    pub takes_shard: bool,
    pub run: fn(&ArgMatches, &Job) -> Result<Outcome>,
}

/// Tools that are listed together.
struct Group {
    title: &'static str,
    entries: &'static [Entry],
}

pub(super) const fn tool<T: Tool>(name: &'static str, example: &'static str) -> Entry {
    Entry {
        name,
        example,
        command: T::command,
        ignored: T::IGNORED,
        takes_shard: false,
        run: |matches, job| T::from_arg_matches(matches).map_err(Error::new)?.run(job),
    }
}

/// A tool that works through a table.
pub(super) const fn table_tool<T: Tool>(name: &'static str, example: &'static str) -> Entry {
    Entry {
        takes_shard: true,
        ..tool::<T>(name, example)
    }
}

/// The group of tools that Kaldi does not have. They get no links, and do not echo their command line.
const OWN_TOOLS: &str = "jebena's own";

#[rustfmt::skip]
static GROUPS: &[Group] = &[
    Group { title: OWN_TOOLS, entries: &[
        table_tool::<transcribe::Transcribe>("transcribe", "--format=srt --output-dir=subtitles vosk-model talk.mp3 interviews/"),
        table_tool::<align::Align>("align", "--dictionary=english.dict english.zip corpus aligned"),
        table_tool::<speakers::Speakers>("speakers", "--num-speakers=2 vosk-model-spk call.wav"),
        table_tool::<audio::score::Score>("score", "vosk-model speech.wav ark:scores.ark"),
        tool::<convert::Convert>("convert", "--frame-subsampling-factor=3 final.mdl final.onnx"),
        tool::<inspect::Inspect>("inspect", "--html=final.html final.mdl"),
        tool::<upgrade::Upgrade>("upgrade", "old.mdl new.mdl"),
        tool::<tables::CopyBlockMatrix>("copy-block-matrix", "--binary=false blocks.mat -"),
        tool::<devices::Devices>("devices", "--check"),
        tool::<gemm::Gemm>("gemm", "--device=gpu --m=4096 --n=4096 --k=4096 --duration=60"),
        tool::<link::Link>("link", "~/.local/bin"),
        tool::<completions::Completions>("completions", "bash"),
    ] },
    Group { title: "Matrices and tables", entries: &[
        table_tool::<tables::CopyMatrix>("copy-matrix", "--binary=false final.mat -"),
        table_tool::<tables::CopyVector>("copy-vector", "ark:ivectors.ark ark,t:-"),
        table_tool::<tables::CopyIntVector>("copy-int-vector", "\"ark:gunzip -c ali.1.gz |\" ark,t:-"),
        table_tool::<tables::CopyFeats>("copy-feats", "--compress=true scp:feats.scp ark,scp:packed.ark,packed.scp"),
        table_tool::<tables::FeatToDim>("feat-to-dim", "scp:feats.scp -"),
        table_tool::<tables::FeatToLen>("feat-to-len", "scp:feats.scp ark,t:utt2num_frames"),
    ] },
    Group { title: "Joining, selecting and summing", entries: glue::TOOLS },
    Group { title: "Audio", entries: &[
        table_tool::<audio::waves::Copy>("wav-copy", "scp:wav.scp ark,scp:wav.ark,copies.scp"),
        table_tool::<audio::waves::ToDuration>("wav-to-duration", "scp:wav.scp ark,t:utt2dur"),
        table_tool::<audio::waves::ExtendWithSilence>("extend-wav-with-silence", "scp:wav.scp ark:longer.ark"),
        table_tool::<audio::segments::Extract>("extract-segments", "scp:wav.scp segments ark:segments.ark"),
    ] },
    Group { title: "Features", entries: &[
        table_tool::<audio::spectra::Mfcc>("compute-mfcc-feats", "--config=conf/mfcc.conf scp:wav.scp ark:feats.ark"),
        table_tool::<audio::spectra::Fbank>("compute-fbank-feats", "--num-mel-bins=80 scp:wav.scp ark:feats.ark"),
        table_tool::<audio::spectra::Plp>("compute-plp-feats", "--config=conf/plp.conf scp:wav.scp ark:feats.ark"),
        table_tool::<audio::spectra::Spectrogram>("compute-spectrogram-feats", "scp:wav.scp ark:feats.ark"),
        table_tool::<audio::pitch::Track>("compute-kaldi-pitch-feats", "--config=conf/pitch.conf scp:wav.scp ark:tracks.ark"),
        table_tool::<audio::pitch::Process>("process-kaldi-pitch-feats", "ark:tracks.ark ark:pitch.ark"),
        table_tool::<audio::pitch::TrackAndProcess>("compute-and-process-kaldi-pitch-feats", "--config=conf/online_pitch.conf scp:wav.scp ark:pitch.ark"),
        table_tool::<audio::cmvn::ComputeStats>("compute-cmvn-stats", "--spk2utt=ark:spk2utt scp:feats.scp ark:cmvn.ark"),
        tool::<audio::cmvn_stats::TwoChannel>("compute-cmvn-stats-two-channel", "reco2file_and_channel scp:feats.scp ark:cmvn.ark"),
        table_tool::<audio::cmvn_stats::Modify>("modify-cmvn-stats", "13:14:15 ark:cmvn.ark ark:modified.ark"),
        table_tool::<audio::cmvn::Apply>("apply-cmvn", "--utt2spk=ark:utt2spk ark:cmvn.ark scp:feats.scp ark:normalised.ark"),
        table_tool::<audio::cmvn::ApplyOnline>("apply-cmvn-online", "global_cmvn.stats scp:feats.scp ark:normalised.ark"),
        table_tool::<audio::cmvn::ApplySliding>("apply-cmvn-sliding", "--center=true --cmn-window=300 scp:feats.scp ark:normalised.ark"),
        table_tool::<audio::frames::AddDeltas>("add-deltas", "scp:feats.scp ark:deltas.ark"),
        table_tool::<audio::frames::Splice>("splice-feats", "--left-context=3 --right-context=3 scp:feats.scp ark:spliced.ark"),
        table_tool::<audio::frames::Transform>("transform-feats", "final.mat ark:spliced.ark ark:lda.ark"),
        table_tool::<audio::frames::ComputeVad>("compute-vad", "--config=conf/vad.conf scp:feats.scp ark:vad.ark"),
        table_tool::<audio::frames::SelectVoiced>("select-voiced-frames", "scp:feats.scp ark:vad.ark ark:voiced.ark"),
        table_tool::<audio::ivectors::Extract>("ivector-extract-online2", "--config=conf/ivector_extractor.conf ark:spk2utt scp:feats.scp ark:ivectors.ark"),
        table_tool::<audio::whole_ivectors::Extract>("ivector-extract", "--spk2utt=ark:spk2utt final.ie ark:lda.ark ark:post.ark ark:ivectors.ark"),
    ] },
    Group { title: "GMMs", entries: &[
        table_tool::<audio::whole_ivectors::GetPosteriors>("gmm-global-get-post", "--n=5 final.dubm ark:lda.ark ark:post.ark"),
        table_tool::<audio::gmm::ComputeLikes>("gmm-compute-likes", "final.mdl scp:feats.scp ark:scores.ark"),
        tool::<audio::gmm::Copy>("gmm-copy", "--binary=false final.mdl final.txt"),
        tool::<audio::gmm::Info>("gmm-info", "final.mdl"),
    ] },
    Group { title: "nnet1", entries: &[
        table_tool::<nnet1::Forward>("nnet-forward", "--feature-transform=final.feature_transform final.nnet scp:feats.scp ark:scores.ark"),
        tool::<nnet1::Copy>("nnet-copy", "--binary=false final.nnet final.txt"),
        tool::<nnet1::Info>("nnet-info", "final.nnet"),
        tool::<nnet1::Concat>("nnet-concat", "final.feature_transform final.nnet whole.nnet"),
        tool::<nnet1::CmvnToNnet>("cmvn-to-nnet", "cmvn.stats normalise.nnet"),
        tool::<nnet1::TransfToNnet>("transf-to-nnet", "lda.mat lda.nnet"),
        tool::<nnet1::RbmConvertToNnet>("rbm-convert-to-nnet", "1.rbm 1.nnet"),
    ] },
    Group { title: "nnet2", entries: &[
        table_tool::<nnet2::Compute>("nnet-compute", "--apply-log=true final.raw scp:feats.scp ark:scores.ark"),
        table_tool::<nnet2::AmCompute>("nnet-am-compute", "--divide-by-priors=true --apply-log=true final.mdl scp:feats.scp ark:scores.ark"),
        tool::<nnet2::RawCopy>("raw-nnet-copy", "--truncate=4 final.raw bottleneck.raw"),
        tool::<nnet2::RawInfo>("raw-nnet-info", "final.raw"),
        tool::<nnet2::RawConcat>("raw-nnet-concat", "first.raw second.raw both.raw"),
        tool::<nnet2::AmCopy>("nnet-am-copy", "--binary=false final.mdl final.txt"),
        tool::<nnet2::AmInfo>("nnet-am-info", "final.mdl"),
        tool::<nnet2::ToRaw>("nnet-to-raw-nnet", "final.mdl final.raw"),
        tool::<nnet2::FromNnet1>("nnet1-to-raw-nnet", "final.nnet final.raw"),
    ] },
    Group { title: "nnet3", entries: &[
        table_tool::<nnet3_compute::Compute>("nnet3-compute", "--frame-subsampling-factor=3 final.mdl scp:feats.scp ark:scores.ark"),
        table_tool::<nnet3_compute::ComputeBatch>("nnet3-compute-batch", "--use-gpu=optional final.mdl scp:feats.scp ark:scores.ark"),
        table_tool::<nnet3_compute::Xvector>("nnet3-xvector-compute", "--output-node=tdnn6.affine final.raw scp:feats.scp ark:xvectors.ark"),
        tool::<nnet3::Copy>("nnet3-copy", "--edits='remove-output-nodes name=output-xent; remove-orphans' final.mdl final.raw"),
        tool::<nnet3::AmCopy>("nnet3-am-copy", "--prepare-for-test=true final.mdl test.mdl"),
        tool::<nnet3::Info>("nnet3-info", "final.raw"),
        tool::<nnet3::AmInfo>("nnet3-am-info", "final.mdl"),
        tool::<nnet3::AmInit>("nnet3-am-init", "tree topo final.raw final.mdl"),
        tool::<nnet3::Average>("nnet3-average", "--weights=1:3 1.raw 2.raw mean.raw"),
    ] },
    Group { title: "Transition models", entries: &[
        tool::<hmm::Info>("hmm-info", "final.mdl"),
        tool::<hmm::Info>("am-info", "final.mdl"),
        tool::<hmm::Copy>("copy-transition-model", "--binary=false final.mdl -"),
    ] },
    Group { title: "GPUs", entries: &[
        tool::<devices::HasGpu>("cuda-compiled", "&& echo a GPU works"),
    ] },
    Group { title: "Decoders", entries: decoders::TOOLS },
    Group { title: "Online decoders", entries: online::TOOLS },
    Group { title: "Lattices", entries: lattices::TOOLS },
    Group { title: "Words, times and errors", entries: words::TOOLS },
    Group { title: "Alignments", entries: alignments::TOOLS },
    Group { title: "Speaker adaptation", entries: adaptation::TOOLS },
    Group { title: "Speaker recognition", entries: speaker_tools::TOOLS },
];

pub fn all_tools() -> impl Iterator<Item = &'static Entry> {
    GROUPS.iter().flat_map(|group| group.entries)
}

/// The tools that stand in for one of Kaldi's.
pub fn kaldi_tools() -> impl Iterator<Item = &'static Entry> {
    GROUPS
        .iter()
        .filter(|group| group.title != OWN_TOOLS)
        .flat_map(|group| group.entries)
}

pub fn find(name: &str) -> Option<&'static Entry> {
    all_tools().find(|entry| entry.name == name)
}

/// What a bare `jebena` prints.
pub fn listing() -> String {
    let mut text = format!(
        "{}.\n\nUsage: jebena TOOL [OPTIONS] ARGUMENTS\n       jebena help TOOL\n",
        env!("CARGO_PKG_DESCRIPTION")
    );
    let longest_name = all_tools().map(|entry| entry.name.len()).max();
    let width = longest_name.unwrap_or_default();
    for group in GROUPS {
        text += &format!("\n{}:\n", group.title);
        for entry in group.entries {
            let command = (entry.command)();
            let about = command.get_about().unwrap_or_default();
            text += &format!("  {:<width$}  {about}\n", entry.name);
        }
    }
    text
}
