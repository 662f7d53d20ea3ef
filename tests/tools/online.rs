//! `online2-wav-nnet3-latgen-faster`. `tests/conformance/online` compares its costs with Kaldi's.

use crate::shell::{Shell, assert_contains};

const DECODER: &str = "cd digits; online2-wav-nnet3-latgen-faster --config=chain/conf/online.conf";
const INPUTS: &str = "chain/final.mdl chain/graph/HCLG.fst";

#[test]
fn threads_change_no_lattice_and_missing_audio_is_counted() {
    let shell = Shell::new();
    shell.write("spk2utt", "a sample2 absent sample3\nb sample1\n");
    let decode = |threads: usize| {
        format!(
            "{DECODER} --num-threads={threads} --word-symbol-table=chain/graph/words.txt {INPUTS} \
             ark:$OUT/spk2utt scp:sample/wav.scp ark:- 2>$OUT/log"
        )
    };
    shell.assert_same(&decode(1), &decode(3));
    assert_contains(
        &shell.text("cat $OUT/log"),
        &[
            "sample1 three one four one five nine",
            "sample3 six zero two",
            "Decoded 3 utterances, 1 with errors.",
            "Overall likelihood per frame was",
        ],
    );
}

#[test]
fn options_that_cannot_work_are_named() {
    let shell = Shell::new();
    let refuses = |options: &str, parts: &[&str]| {
        let tables = "ark:sample/spk2utt scp:sample/wav.scp ark:$OUT/out.lat";
        shell.refuses(&format!("{DECODER} {options} {INPUTS} {tables}"), parts);
    };
    refuses("--add-pitch", &["pitch"]);
    refuses("--feature-type=lpc", &["--feature-type=lpc"]);
    refuses("--ivector-extraction-config=", &["needs i-vectors"]);
    refuses("--mfcc-config=", &["dimension 13"]);
    refuses(
        "--do-endpointing --endpoint.silence-phones=",
        &["--do-endpointing needs"],
    );
}
