//! The small tools between a script's large ones. `tests/conformance/glue` compares them with Kaldi.

use crate::shell::{NOTHING_DONE_STATUS, Shell, assert_contains};

const WAVE: &str = "digits/sample/sample3.wav";

/// A shell with `$OUT/two`, whose entries `a` and `b` have 2 columns, and 3 frames and 1.
fn shell_with_features() -> Shell {
    let shell = Shell::new();
    shell.write("two", "a [\n 1 2\n 3 4\n 5 6 ]\nb [ 7 8 ]\n");
    shell
}

/// The words that a script prints, with one space between them.
fn words(shell: &Shell, script: &str) -> String {
    let text = shell.text(script);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn frames_and_columns_are_rearranged() {
    let shell = shell_with_features();
    for (tool, wanted) in [
        ("select-feats 1-0,1", "a [ 2 1 2 4 3 4 6 5 6 ] b [ 8 7 8 ]"),
        ("subsample-feats --n=2 --offset=1", "a [ 3 4 ]"),
        ("shift-feats --shift=1", "a [ 1 2 1 2 3 4 ] b [ 7 8 ]"),
        (
            "shift-feats --shift=-2147483648",
            "a [ 5 6 5 6 5 6 ] b [ 7 8 ]",
        ),
        ("matrix-sum-rows", "a [ 9 12 ] b [ 7 8 ]"),
    ] {
        let script = format!("{tool} ark:$OUT/two ark,t:-");
        assert_eq!(words(&shell, &script), wanted, "{tool}");
    }
}

#[test]
fn requests_that_make_no_sense_are_refused() {
    let shell = shell_with_features();
    for (tool, parts) in [
        (
            "select-feats 0-99999999999",
            &["two", "key a", "99999999999"][..],
        ),
        ("select-feats 1-x", &["1-x"]),
        ("select-feats ''", &["expected columns"]),
        ("subsample-feats --n=0", &["--n"]),
        ("subsample-feats --n=-2147483648", &["key a", "limit"]),
        ("subset-feats --n=0", &["--n"]),
        ("modify-cmvn-stats", &["key a", "CMVN"]),
        ("modify-cmvn-stats 1,2", &["colons", "1,2"]),
        ("paste-feats 'ark:echo c [ 1 ] |'", &["no entry"]),
        ("gmm-global-get-post --min-post=1 model", &["--min-post"]),
    ] {
        shell.refuses(&format!("{tool} ark:$OUT/two ark:/dev/null"), parts);
    }
    shell.refuses(
        "compute-cmvn-stats ark:$OUT/two ark:- | modify-cmvn-stats 2 ark:- ark:/dev/null",
        &["key a", "column 2"],
    );
    shell.write("sides", "a call A\n\nb call\n");
    shell.refuses(
        "compute-cmvn-stats-two-channel $OUT/sides ark:$OUT/two ark:/dev/null",
        &["sides", "line 3", "2 words"],
    );
    shell.refuses(
        "matrix-sum ark:$OUT/two ark:$OUT/two -",
        &["only into a table"],
    );
}

#[test]
fn files_of_other_sizes_are_named() {
    let shell = Shell::new();
    shell.write("wide", "[ 1 2 3 ]");
    shell.write("narrow", "[ 1 2 ]");
    for tool in ["concat-feats", "matrix-sum", "vector-sum"] {
        let script = format!("{tool} $OUT/wide $OUT/narrow $OUT/result");
        shell.refuses(&script, &["$OUT/narrow", "2", "3"]);
    }
    assert_eq!(shell.files(), ["narrow", "wide"]);
}

#[test]
fn a_subset_opens_only_its_own_entries() {
    let shell = Shell::new();
    shell.write("scp", "a tables/fm.mat\nb missing\n");
    shell.write("list", "\u{feff}b\tany text\r\n\r\n");
    for option in ["--n=1", "--exclude=$OUT/list"] {
        let script =
            format!("subset-feats {option} scp:$OUT/scp ark:- | matrix-dim ark:- | cut -f 1");
        assert_eq!(shell.text(&script), "a\n");
    }
}

#[test]
fn an_htk_file_stays_in_its_folder_and_off_the_input() {
    let shell = shell_with_features();
    shell.run("copy-feats-to-htk --output-dir=$OUT/htk ark:$OUT/two");
    let read_back = "copy-feats --htk-in --binary=false $OUT/htk/b.fea -";
    assert_eq!(words(&shell, read_back), "[ 7 8 ]");
    shell.refuses(
        "echo '../up [ 1 ]' | copy-feats-to-htk --output-dir=$OUT/htk ark:-",
        &["../up", "outside"],
    );
    assert_eq!(shell.files(), ["htk", "two"]);
    shell.write("a.fea", "a [ 1 ]\n");
    shell.refuses(
        "copy-feats-to-htk --output-dir=$OUT ark:$OUT/a.fea",
        &["is being read"],
    );
}

#[test]
fn a_duration_is_counted_where_no_header_gives_it() {
    let shell = Shell::new();
    // A data chunk of size 0 runs to the end of the stream.
    shell.write(
        "streamed.scp",
        format!("u (head -c 40 {WAVE}; head -c 4 /dev/zero; tail -c +45 {WAVE}) |"),
    );
    shell.write("wav.scp", format!("u {WAVE}\n"));
    let from_header = "wav-to-duration scp:$OUT/wav.scp ark,t:-";
    shell.assert_same(from_header, "wav-to-duration scp:$OUT/streamed.scp ark,t:-");
    shell.assert_same(
        &format!("{from_header}; {from_header}"),
        "cat $OUT/wav.scp $OUT/wav.scp | wav-copy scp:- ark:- | wav-to-duration ark:- ark,t:-",
    );
}

#[test]
fn listed_audio_is_kept_if_its_command_fails_afterwards() {
    let shell = Shell::new();
    shell.write("wav.scp", format!("u cat {WAVE}; exit 3 |"));
    let output = shell.output("wav-copy scp:$OUT/wav.scp ark:-");
    assert!(output.status.success());
    let log = String::from_utf8_lossy(&output.stderr);
    assert_contains(&log, &["WARNING (wav-copy)", "status: 3"]);
    assert_eq!(
        output.stdout,
        shell.bytes(&format!("printf 'u '; wav-copy {WAVE} -"))
    );

    shell.write("wav.scp", format!("u head -c 30 {WAVE}; exit 3 |"));
    shell.refuses("wav-copy scp:$OUT/wav.scp ark:-", &["key u", "status: 3"]);
}

#[test]
fn silence_needs_sensible_lengths() {
    let shell = Shell::new();
    for (option, part) in [
        ("--silence-extract-shift=0", "--silence-extract-shift"),
        ("--extra-silence-length=1e9", "limit"),
        ("--extra-silence-length=-1", "--extra-silence-length"),
        ("--silence-extract-length=0.5", "--silence-search-length"),
        (
            "--silence-extract-length=99 --silence-search-length=100",
            "fewer",
        ),
    ] {
        shell.refuses(
            &format!("extend-wav-with-silence {option} {WAVE} -"),
            &[part],
        );
    }
}

#[test]
fn plp_is_finite_in_digital_silence_and_checks_its_order() {
    let shell = Shell::new();
    shell.write(
        "wav.scp",
        format!("u (head -c 40 {WAVE}; head -c 404 /dev/zero) |"),
    );
    let plp = "compute-plp-feats --sample-frequency=8000 --dither=0 --energy-floor=1";
    let tables = "scp:$OUT/wav.scp ark,t:-";
    let features = words(&shell, &format!("{plp} --num-ceps=3 {tables}"));
    assert_eq!(features, "u [ 0 0 0 ]");
    shell.refuses(&format!("{plp} --num-ceps=14 {tables}"), &["--lpc-order"]);
    shell.refuses(&format!("{plp} --lpc-order=99999 {tables}"), &["limit"]);
}

#[test]
fn posteriors_must_fit_the_extractor() {
    let shell = Shell::new();
    shell.run("subsample-feats --n=9999 ark:digits/sample/lda.ark ark:$OUT/frames");
    let extract = |posteriors: &str| {
        format!(
            "echo 'sample1 {posteriors}' | ivector-extract digits/chain/ivector/final.ie \
             ark:$OUT/frames ark:- ark:/dev/null"
        )
    };
    shell.run(&extract("[ 0 1 ]"));
    shell.refuses(&extract("[ -1 1 ]"), &["sample1", "Gaussian -1"]);
    shell.refuses(&extract("[ 0 -1e9 ]"), &["sample1", "no i-vector fits"]);
    let too_long = extract("[ 0 1 ] [ 0 1 ]");
    assert_eq!(shell.status(&too_long), Some(NOTHING_DONE_STATUS));
}

#[test]
fn a_tool_that_only_kaldi_has_says_whether_it_is_in_scope() {
    let shell = Shell::new();
    shell.refuses(
        "jebena nnet3-train",
        &["Kaldi has nnet3-train", "trains", "out of scope"],
    );
    shell.refuses("jebena arpa2fst", &["graph", "out of scope"]);
    shell.refuses("jebena gmm-decode-simple", &["in scope"]);
    shell.refuses("jebena nnet4-train", &["no tool named"]);

    shell.run("jebena link $OUT; test ! -e $OUT/gmm-est; jebena link --missing $OUT");
    shell.refuses("$OUT/gmm-est 1.mdl", &["ERROR (gmm-est)", "out of scope"]);
}

#[test]
fn scripts_learn_whether_a_gpu_works() {
    let shell = Shell::new();
    let forward =
        "nnet-forward --use-gpu=yes nnet1/transform.nnet ark:nnet1/feats.ark ark:/dev/null";
    let wanted = if shell.status(forward) == Some(0) {
        0
    } else {
        NOTHING_DONE_STATUS
    };
    assert_eq!(shell.status("cuda-compiled"), Some(wanted));
}
