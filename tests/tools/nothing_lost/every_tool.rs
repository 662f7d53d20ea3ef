//! Gives each tool, for each file that it reads, that same file as its output.

mod adaptation;
mod align;
mod alignments;
mod decoders;
mod glue;
mod lattices;
mod online;
mod speakers;
mod transcribe;
mod words;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::shell::{ERROR_STATUS, Shell};

/// The cases of some tools, written as in [`CASES`].
struct Topic {
    /// Runs in `testdata` after [`FILES`], and makes what else the cases name.
    files: &'static str,
    cases: &'static [&'static str],
}

const TOPICS: &[Topic] = &[
    Topic {
        files: "",
        cases: CASES,
    },
    glue::TOPIC,
    decoders::TOPIC,
    online::TOPIC,
    lattices::TOPIC,
    words::TOPIC,
    alignments::TOPIC,
    adaptation::TOPIC,
    speakers::TOPIC,
    transcribe::TOPIC,
    align::TOPIC,
];

/// Makes the files that the cases name, in `$OUT`.
const FILES: &str = "
    cp tables/{fm.mat,ali.ark,vectors.ark} digits/sample/{mfcc.ark,mfcc_hires.ark,lda.ark} $OUT
    cp digits/sample/{spk2utt,utt2spk,sample3.wav} digits/gmm/final.mdl $OUT
    cp -r nnet1 nnet2 nnet3 digits/chain $OUT
    cp -r digits/nnet1 $OUT/hybrid
    cd $OUT
    chmod -R u+w .
    echo --verbose=0 > config
    echo '[ 1 2 ]' > vector
    echo '[ 1 2 ]' > integers
    printf '<CuBlockMatrix> 1 [\n 1 2 ]\n</CuBlockMatrix>' > blocks
    echo sample3 sample3.wav > wav.scp
    echo sample3 sample3 > spk2utt
    echo sample3 1.0 > warps
    echo a sample3 0 0.5 > segments
    echo remove-orphans > edits
    echo 'output-node name=extra input=input' > nodes
    copy-feats ark:mfcc.ark ark,scp:listed.ark,feats.scp
    compute-cmvn-stats ark:mfcc.ark ark:cmvn.ark
    compute-cmvn-stats ark:mfcc.ark cmvn.mat
    compute-vad ark:mfcc.ark ark:vad.ark
    echo a [ 0.9 100 ] > pitch.ark
    feat-to-len ark:mfcc.ark ark,t:- | sed 's/ .*/ [ 1 1 1 1 1 1 1 1 1 1 1 1 1 ]/' \
        | copy-feats ark:- ark:transforms.ark
    copy-transition-model nnet3/tdnnf.mdl transitions
    cp nnet2/am.mdl other.mdl
    cp nnet2/sigmoid.raw other.raw
    jebena convert nnet1/dnn.nnet weights.safetensors
";

/// Command lines that succeed, in which `@` stands for an output. A tool that prints appends to it.
///
/// Each word that names a file is an input, and so are the files in [`NAMED_INDIRECTLY`]. A `^`
/// marks an input that the output may replace, being a new file of the same kind.
const CASES: &[&str] = &[
    "copy-matrix --scale=2 ^fm.mat @",
    "copy-matrix scp:feats.scp ark,scp:@,@",
    "copy-vector ^vector @",
    "copy-vector ark:vectors.ark ark:@",
    "copy-int-vector ^integers @",
    "copy-int-vector ark:ali.ark ark:@",
    "copy-feats --compress ^fm.mat @",
    "copy-feats --write-num-frames=ark:@ scp:feats.scp ark:@",
    "feat-to-dim scp:feats.scp @",
    "feat-to-dim ark:mfcc.ark ark:@",
    "feat-to-len scp:feats.scp ark:@",
    "feat-to-len ark:mfcc.ark >> @",
    "compute-mfcc-feats --sample-frequency=8000 --vtln-map=ark:warps --utt2spk=ark:utt2spk
        --write-utt2dur=ark:@ scp:wav.scp ark:@",
    "compute-fbank-feats --sample-frequency=8000 --vtln-map=ark:warps --utt2spk=ark:utt2spk
        --write-utt2dur=ark:@ scp:wav.scp ark:@",
    "compute-kaldi-pitch-feats --sample-frequency=8000 scp:wav.scp ark:@",
    "compute-and-process-kaldi-pitch-feats --sample-frequency=8000 scp:wav.scp ark:@",
    "process-kaldi-pitch-feats ark:pitch.ark ark:@",
    "extract-segments scp:wav.scp segments ark:@",
    "compute-cmvn-stats --spk2utt=ark:spk2utt --weights=ark:vad.ark scp:feats.scp ark:@",
    "compute-cmvn-stats --weights=ark:vad.ark ark:mfcc.ark ark:@",
    "compute-cmvn-stats --weights=ark:vad.ark scp:feats.scp @",
    "apply-cmvn --utt2spk=ark:utt2spk ark:cmvn.ark scp:feats.scp ark:@",
    "apply-cmvn cmvn.mat ark:mfcc.ark ark:@",
    "apply-cmvn-online --spk2utt=ark:spk2utt cmvn.mat scp:feats.scp ark:@",
    "apply-cmvn-sliding ark:mfcc.ark ark:@",
    "add-deltas ark:mfcc.ark ark:@",
    "splice-feats ark:mfcc.ark ark:@",
    "transform-feats nnet1/lda.mat ark:nnet1/feats.ark ark:@",
    "transform-feats --utt2spk=ark:utt2spk ark:transforms.ark ark:mfcc.ark ark:@",
    "compute-vad ark:mfcc.ark ark:@",
    "select-voiced-frames ark:mfcc.ark ark:vad.ark ark:@",
    "ivector-extract-online2 --ivector-extractor=chain/ivector/final.ie
        --diag-ubm=chain/ivector/final.dubm --lda-matrix=chain/ivector/final.mat
        --global-cmvn-stats=chain/ivector/global_cmvn.stats
        --cmvn-config=chain/ivector/online_cmvn.conf --splice-config=chain/ivector/splice.conf
        --frame-weights-rspecifier=ark:vad.ark ark:spk2utt ark:mfcc_hires.ark ark:@",
    "gmm-compute-likes final.mdl ark:lda.ark ark:@",
    "gmm-copy --binary=false ^final.mdl @",
    "gmm-copy --copy-am=false final.mdl @",
    "gmm-info final.mdl >> @",
    "nnet-forward --feature-transform=nnet1/transform.nnet --no-softmax
        --class-frame-counts=nnet1/counts-zero.txt nnet1/dnn.nnet ark:nnet1/feats.ark ark:@",
    "nnet-copy --binary=false ^nnet1/dnn.nnet @",
    "nnet-info nnet1/dnn.nnet >> @",
    "nnet-concat ^nnet1/transform.nnet ^nnet1/dnn.nnet @",
    "cmvn-to-nnet nnet1/cmvn.mat @",
    "transf-to-nnet nnet1/lda.mat @",
    "rbm-convert-to-nnet ^nnet1/rbm.nnet @",
    "nnet-compute nnet2/affine.raw ark:nnet2/feats.ark ark:@",
    "nnet-am-compute nnet2/am.mdl ark:nnet2/feats.ark ark:@",
    "raw-nnet-copy --binary=false ^nnet2/affine.raw @",
    "raw-nnet-info nnet2/affine.raw >> @",
    "raw-nnet-concat ^nnet2/sigmoid.raw ^other.raw @",
    "nnet-am-copy --stats-from=^other.mdl ^nnet2/am.mdl @",
    "nnet-am-info nnet2/am.mdl >> @",
    "nnet-to-raw-nnet nnet2/am.mdl @",
    "nnet1-to-raw-nnet nnet2/first-generation.nnet @",
    "nnet3-compute --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
        nnet3/tdnnf.mdl ark:nnet3/feats10.ark ark:@",
    "nnet3-compute --online-ivectors=ark:nnet3/online6-period10.ark --online-ivector-period=10
        nnet3/tdnnf.mdl ark:nnet3/feats10.ark ark:@",
    "nnet3-compute-batch --ivectors=ark:nnet3/speakers6.ark --utt2spk=ark:nnet3/utt2spk
        nnet3/tdnnf.mdl ark:nnet3/feats10.ark ark:@",
    "nnet3-compute-batch --online-ivectors=ark:nnet3/online6-period10.ark
        --online-ivector-period=10 nnet3/tdnnf.mdl ark:nnet3/feats10.ark ark:@",
    "nnet3-xvector-compute --min-chunk-size=20 nnet3/xvector.raw ark:nnet3/feats10.ark ark:@",
    "nnet3-copy --nnet-config=nodes --edits-config=edits ^nnet3/tdnnf-2.raw @",
    "nnet3-copy nnet3/tdnnf.mdl @",
    "nnet3-am-copy --set-raw-nnet=nnet3/tdnnf-2.raw --nnet-config=nodes --edits-config=edits
        ^nnet3/tdnnf.mdl @",
    "nnet3-info nnet3/tdnnf-2.raw >> @",
    "nnet3-am-info nnet3/tdnnf.mdl >> @",
    "nnet3-am-init nnet3/chain.tree nnet3/chain.topo nnet3/tdnnf-2.raw @",
    "nnet3-am-init transitions nnet3/tdnnf-2.raw @",
    "nnet3-average nnet3/tdnnf.mdl ^nnet3/tdnnf-2.raw @",
    "hmm-info final.mdl >> @",
    "copy-transition-model final.mdl @",
    "copy-transition-model --binary=false ^transitions @",
    "score --spk2utt=ark:spk2utt chain scp:wav.scp ark:@",
    "score chain sample3.wav ark:@",
    "score --stream chain sample3.wav ark:@",
    "convert --to=onnx --feature-transform=nnet1/transform.nnet --no-softmax
        --class-frame-counts=nnet1/counts-zero.txt nnet1/dnn.nnet @",
    "convert --to=safetensors nnet1/dnn.nnet @",
    "convert --weights=weights.safetensors ^nnet1/dnn.nnet @",
    "convert --to=nnet3 --transition-model=hybrid/final.mdl hybrid/final.nnet @",
    "inspect --html=@ nnet1/dnn.nnet >> @",
    "inspect --html=@ scp:feats.scp",
    "upgrade ^nnet1/old-lower-case.nnet @",
    "copy-block-matrix ^blocks @",
    "devices >> @",
    "gemm --m=4 --n=4 --k=4 --duration=0.01 >> @",
    "completions bash >> @",
];

/// `link` makes links in a folder, and `cuda-compiled` has only its exit status. `copy-feats-to-htk`
/// names its files by their keys, and is tested in `glue.rs`.
const TOOLS_WITHOUT_OUTPUT: &[&str] = &["link", "cuda-compiled", "copy-feats-to-htk"];

/// A script file or a folder, and the files that a tool reads through it.
const NAMED_INDIRECTLY: &[(&str, &[&str])] = &[
    ("feats.scp", &["listed.ark"]),
    ("wav.scp", &["sample3.wav"]),
    (
        "chain",
        &[
            "chain/final.mdl",
            "chain/conf/online.conf",
            "chain/conf/mfcc.conf",
            "chain/conf/ivector_extractor.conf",
            "chain/ivector/final.dubm",
            "chain/ivector/final.ie",
            "chain/ivector/final.mat",
            "chain/ivector/global_cmvn.stats",
            "chain/ivector/online_cmvn.conf",
            "chain/ivector/splice.conf",
        ],
    ),
];

/// One of [`CASES`], to which a config is added, since every tool reads one.
struct Case<'a> {
    shell: &'a Shell,
    folder: &'a Path,
    words: Vec<&'static str>,
}

struct Input {
    name: &'static str,
    may_be_replaced: bool,
}

impl Case<'_> {
    fn inputs(&self) -> Vec<Input> {
        let mut inputs = Vec::new();
        for word in &self.words[1..] {
            let name = word.rsplit(['=', ':', '^']).next().unwrap();
            if self.folder.join(name).is_file() {
                inputs.push(Input {
                    name,
                    may_be_replaced: word.contains('^'),
                });
            }
            let listed = NAMED_INDIRECTLY.iter().filter(|(list, _)| *list == name);
            for &name in listed.flat_map(|(_, files)| *files) {
                inputs.push(Input {
                    name,
                    may_be_replaced: false,
                });
            }
        }
        inputs
    }

    /// The command that writes to `outputs`, after it has removed what an earlier one wrote.
    fn command(&self, outputs: &[String]) -> String {
        let mut line = self.words.join(" ").replace('^', "");
        for output in outputs {
            line = line.replacen('@', output, 1);
        }
        format!("cd $OUT; rm -f output-*; jebena {line}")
    }

    /// Tries each input as each output, and describes every try that went wrong.
    fn failures(&self) -> Vec<String> {
        let output_count = self.words.concat().matches('@').count();
        let harmless: Vec<_> = (0..output_count).map(|n| format!("output-{n}")).collect();
        let command = self.command(&harmless);
        let ordinary_run = self.shell.output(&command);
        if !ordinary_run.status.success() {
            let log = String::from_utf8_lossy(&ordinary_run.stderr);
            return vec![format!("{command}\n{log}")];
        }
        let ordinary_output = fs::read(self.folder.join(&harmless[0])).unwrap();

        let mut failures = Vec::new();
        for input in self.inputs() {
            for position in 0..output_count {
                let mut outputs = harmless.clone();
                outputs[position] = format!("./{}", input.name);
                failures.extend(self.try_once(&input, &outputs, &ordinary_output));
            }
        }
        failures
    }

    fn try_once(
        &self,
        input: &Input,
        outputs: &[String],
        ordinary_output: &[u8],
    ) -> Option<String> {
        let path = self.folder.join(input.name);
        let before = fs::read(&path).unwrap();
        let command = self.command(outputs);
        let run = self.shell.output(&command);
        let after = fs::read(&path).unwrap();
        fs::write(&path, &before).unwrap();

        let log = String::from_utf8_lossy(&run.stderr);
        let is_right = if input.may_be_replaced {
            run.status.success() && after == ordinary_output
        } else {
            let is_refused =
                run.status.code() == Some(ERROR_STATUS) && log.contains("is being read");
            is_refused && after == before
        };
        (!is_right).then(|| format!("{command}\n{}\n{log}", run.status))
    }
}

#[test]
fn every_input_is_left_whole_or_rightly_replaced() {
    for topic in TOPICS {
        check_topic(topic);
    }
}

fn check_topic(topic: &Topic) {
    let shell = Shell::new();
    shell.run(FILES);
    shell.run(topic.files);
    let folder = PathBuf::from(shell.text("printf %s $OUT"));
    let mut failures = Vec::new();
    for line in topic.cases {
        let mut words: Vec<_> = line.split_whitespace().collect();
        words.insert(1, "--config=config");
        let case = Case {
            shell: &shell,
            folder: &folder,
            words,
        };
        failures.extend(case.failures());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_tool_and_every_option_that_names_a_file_has_a_case() {
    let shell = Shell::new();
    let listing = shell.text("jebena");
    let tools: BTreeSet<&str> = listing
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|tool| !tool.is_empty() && !TOOLS_WITHOUT_OUTPUT.contains(tool))
        .collect();
    let tool_of = |case: &'static str| case.split(' ').next().unwrap();
    let cases = TOPICS.iter().flat_map(|topic| topic.cases);
    let tools_with_cases: BTreeSet<&str> = cases.clone().map(|case| tool_of(case)).collect();
    assert_eq!(tools, tools_with_cases);

    for tool in tools {
        let help = shell.text(&format!("jebena {tool} --help"));
        let file_options = help.split_whitespace().filter_map(|word| {
            word.strip_suffix("<FILE>")
                .or_else(|| word.strip_suffix("<TABLE>"))
        });
        for option in file_options.filter(|option| option.starts_with("--")) {
            let has_option = |case: &&'static str| tool_of(case) == tool && case.contains(option);
            assert!(
                option == "--config=" || cases.clone().any(has_option),
                "no case of {tool} has {option}"
            );
        }
    }
}
