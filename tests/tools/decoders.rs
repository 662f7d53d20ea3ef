//! The decoders and the aligners. `tests/conformance` compares their numbers with Kaldi's.

use crate::shell::{NOTHING_DONE_STATUS, Shell, assert_contains};

/// The nnet1 model's graph fits the GMM too, since the two have the same HMMs.
const GMM_AND_GRAPH: &str = "digits/gmm/final.mdl digits/nnet1/HCLG.fst";
const FEATURES: &str = "ark:digits/sample/lda.ark";
const TRANSCRIPTS: &str = "digits/sample/text.int";
const LEXICON_ARGUMENTS: &str = "digits/gmm/tree digits/gmm/final.mdl digits/lang/L.fst";
const SCALES: &str = "--acoustic-scale=0.1 --self-loop-scale=0.1";

/// A command that prints the words of the three samples, without the space that ends each line of a table.
fn words_from(decoder_and_inputs: &str) -> String {
    format!("{decoder_and_inputs} ark:/dev/null ark,t:- | sed 's/ $//'")
}

#[test]
fn each_family_finds_the_spoken_words() {
    let shell = Shell::new();
    let chain = "--acoustic-scale=1 --frame-subsampling-factor=3 --online-ivector-period=10 \
        --online-ivectors=ark:digits/sample/ivector_online.ark \
        digits/chain/final.mdl digits/chain/graph/HCLG.fst ark:digits/sample/mfcc_hires.ark";
    for decoder in [
        format!("nnet-latgen-faster digits/nnet2/final.mdl digits/nnet1/HCLG.fst {FEATURES}"),
        format!("nnet3-latgen-faster {chain}"),
        format!("nnet3-latgen-faster-looped {chain}"),
    ] {
        shell.assert_same(&words_from(&decoder), &format!("cat {TRANSCRIPTS}"));
    }
    // The GMM hears a word too many, in Kaldi as well.
    let gmm = format!("gmm-latgen-faster --acoustic-scale=0.07 {GMM_AND_GRAPH} {FEATURES}");
    shell.assert_same(&words_from(&gmm), &format!("sed '1s/$/ 6/' {TRANSCRIPTS}"));
}

#[test]
fn threads_and_shards_change_no_lattice() {
    let shell = Shell::new();
    let decode =
        |options: &str| format!("gmm-latgen-faster {options} {GMM_AND_GRAPH} {FEATURES} ark:-");
    let on_one_thread = decode("--num-threads=1");
    shell.assert_same(&on_one_thread, &decode("--num-threads=3"));
    let by_shards = format!("for n in 1 2 3; do {}; done", decode("--shard=$n/3"));
    shell.assert_same(&on_one_thread, &by_shards);
}

#[test]
fn a_network_feeds_the_search_what_it_would_write() {
    let shell = Shell::new();
    let loop_arcs: String = (1..=18).map(|id| format!("0 0 {id} {id}\n")).collect();
    shell.write("graphs", format!("long \n{loop_arcs}0\n\n"));
    // The utterance fills several batches.
    let options = "--frame-subsampling-factor=3 --ivectors=ark:long/ivectors6.ark";
    let search = "--lattice-beam=0.01 nnet3/tdnnf.mdl ark:$OUT/graphs";
    shell.assert_same(
        &format!("nnet3-latgen-faster {options} {search} ark:long/feats10.ark ark:-"),
        &format!(
            "nnet3-compute --use-priors {options} nnet3/tdnnf.mdl ark:long/feats10.ark ark:- \
             | latgen-faster-mapped {search} ark:- ark:-"
        ),
    );
}

#[test]
fn an_utterance_that_fails_is_named_and_the_others_are_written() {
    let shell = Shell::new();
    // The first transcript is too long for its audio.
    shell.run(&format!(
        "{{ echo sample1 $(seq 2 11) $(seq 2 11) $(seq 2 11) $(seq 2 11); echo absent 9; tail -1 {TRANSCRIPTS}; }} \
         | compile-train-graphs {LEXICON_ARGUMENTS} ark:- ark:$OUT/graphs
         printf 'sample2 \n\n' >> $OUT/graphs"
    ));
    let inputs = format!("digits/gmm/final.mdl ark:$OUT/graphs {FEATURES}");
    for (tool, summary) in [
        ("gmm-latgen-faster", "Done 1 utterances, failed for 3"),
        ("gmm-align-compiled --beam=20", "Done 1, errors on 3"),
    ] {
        let log = shell.text(&format!("{tool} {inputs} ark,t:$OUT/result 2>&1"));
        let warnings: Vec<&str> = log
            .lines()
            .filter(|line| line.starts_with("WARNING"))
            .collect();
        assert_contains(&warnings.concat(), &["sample1", "absent", "sample2"]);
        assert_contains(&log, &[summary]);
        assert_eq!(shell.text("grep -o '^sample.' $OUT/result"), "sample3\n");

        let only_failures = format!("{tool} --shard=1/4 {inputs} ark:/dev/null");
        assert_eq!(shell.status(&only_failures), Some(NOTHING_DONE_STATUS));
    }
}

#[test]
fn the_aligners_agree() {
    let shell = Shell::new();
    shell.run(&format!(
        "compile-train-graphs {LEXICON_ARGUMENTS} ark:{TRANSCRIPTS} ark:$OUT/graphs"
    ));
    let compiled = format!("{SCALES} digits/gmm/final.mdl ark:$OUT/graphs");
    let from_graphs = format!("gmm-align-compiled {compiled} {FEATURES} ark:-");
    shell.assert_same(
        &from_graphs,
        &format!("gmm-align {SCALES} {LEXICON_ARGUMENTS} {FEATURES} ark:{TRANSCRIPTS} ark:-"),
    );
    shell.assert_same(
        &from_graphs,
        &format!(
            "gmm-compute-likes digits/gmm/final.mdl {FEATURES} ark:- \
             | align-compiled-mapped {compiled} ark:- ark:-"
        ),
    );
}

#[test]
fn features_that_a_gmm_cannot_score_are_refused() {
    let shell = Shell::new();
    shell.write("huge", format!("loud [ {}]\n", "1e30 ".repeat(40)));
    let decode = |features| format!("gmm-latgen-faster {GMM_AND_GRAPH} {features} ark:/dev/null");
    shell.refuses(&decode("ark:$OUT/huge"), &["loud", "NaN or infinite"]);
    shell.refuses(
        &decode("ark:digits/sample/mfcc.ark"),
        &["mfcc.ark", "sample1", "dimension 13"],
    );
}

#[test]
fn the_environment_limits_threads_unless_an_option_sets_them() {
    let shell = Shell::new();
    let log = |options: &str| {
        shell.text(&format!(
            "OMP_NUM_THREADS=1 gmm-latgen-faster --verbose=1 --shard=3/3 {options} \
             {GMM_AND_GRAPH} {FEATURES} ark:/dev/null 2>&1"
        ))
    };
    assert_contains(&log(""), &[" 1 thread)"]);
    assert_contains(&log("--num-threads=3"), &[" 3 threads)"]);
}
