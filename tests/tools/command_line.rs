//! What all tools have in common: help, exit statuses, options, and how they take text and files.

use crate::shell::{
    CLOSED_OUTPUT_STATUS, ERROR_STATUS, NOTHING_DONE_STATUS, Shell, assert_contains,
};

#[test]
fn every_listed_tool_has_help_with_an_example() {
    let shell = Shell::new();
    // A tool's line is two spaces, its name, and what it does.
    let listing = shell.text("jebena");
    let tools: Vec<_> = listing
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split_once(' '))
        .filter(|(name, _)| !name.is_empty())
        .collect();
    assert!(tools.len() > 30);
    for (name, summary) in tools {
        assert!(!summary.trim().is_empty(), "{name}");
        let help = shell.text(&format!("jebena {name} --help"));
        assert!(help.starts_with(summary.trim()), "{help}");
        assert_contains(&help, &[&format!("Example:\n  jebena {name} ")]);
    }
}

#[test]
fn help_leads_with_the_plain_verbs_and_takes_the_name_of_any_tool() {
    let shell = Shell::new();
    shell.assert_same("jebena help", "jebena");
    let first_tools = shell.text("jebena | awk '/^  [a-z]/ && ++seen <= 3 { print $1 }'");
    assert_eq!(first_tools, "transcribe\nalign\nspeakers\n");
    for name in ["transcribe", "nnet3-compute"] {
        shell.assert_same(
            &format!("jebena help {name}"),
            &format!("jebena {name} --help"),
        );
    }
    shell.refuses("jebena help transcibe", &["no tool named transcibe"]);
}

#[test]
fn the_version_is_the_crates() {
    let version = Shell::new().text("jebena --version");
    assert_eq!(version, format!("jebena {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn exit_statuses_are_kaldis() {
    let shell = Shell::new();
    for (script, status) in [
        ("nnet-copy only-one", NOTHING_DONE_STATUS),
        ("copy-feats ark:/dev/null ark:-", NOTHING_DONE_STATUS),
        ("feat-to-len ark:/dev/null ark:-", 0),
        ("nnet-info absent", ERROR_STATUS),
    ] {
        assert_eq!(shell.status(script), Some(status), "{script}");
    }
}

#[test]
fn the_command_line_beats_the_config_in_any_spelling() {
    let shell = Shell::new();
    // As a Windows editor saves it: with a byte-order mark, CRLF, and no end to the last line.
    shell.write(
        "config",
        "\u{feff}# a comment\r\n\r\n\t--Binary=F # text\r\n--scale=5",
    );
    let scaled =
        shell.text("echo '[ 1 2 ]' | copy-matrix --SCALE=2 --print_args --config=$OUT/config - -");
    assert_eq!(scaled, " [\n  2 4 ]\n");
}

#[test]
fn bad_options_are_refused_by_name() {
    let shell = Shell::new();
    shell.write("config", "--scale=big\n");
    shell.refuses(
        "copy-matrix --config=$OUT/config - -",
        &["/config, line 1", "big"],
    );
    shell.refuses("copy-matrix --sparkle - -", &["--sparkle"]);
    shell.refuses("copy-matrix --scale - -", &["--scale=VALUE"]);
}

/// Filters that change a text as editors and other systems do.
const RESAVINGS: [&str; 6] = [
    r"sed 's/$/\r/'",            // CRLF
    r"tr '\n' '\r'",             // CR alone
    r"sed '1s/^/\xef\xbb\xbf/'", // A byte-order mark
    r"tr ' ' '\t'",              // Tabs
    "sed G",                     // Blank lines
    r"sed -z 's/[ \n]*$//'",     // No end to the last line
];

#[test]
fn a_text_model_reads_the_same_however_it_was_saved() {
    let shell = Shell::new();
    for (copy, model) in [
        ("nnet-copy", "nnet1/parallel.nnet"),
        ("nnet-am-copy", "nnet2/am.mdl"),
        ("nnet3-am-copy", "nnet3/tdnnf.mdl"),
    ] {
        shell.run(&format!("{copy} --binary=false {model} $OUT/text"));
        for resave in RESAVINGS {
            shell.assert_same(
                &format!("{resave} < $OUT/text | {copy} - -"),
                &format!("{copy} $OUT/text -"),
            );
        }
    }
}

#[test]
fn a_text_table_reads_the_same_however_it_was_saved() {
    let shell = Shell::new();
    for (kind, file) in [("ark", "feats.txt"), ("scp", "mixed.scp")] {
        for resave in RESAVINGS {
            shell.assert_same(
                &format!("cd tables; {resave} < {file} | copy-feats {kind}:- ark:-"),
                &format!("cd tables; copy-feats {kind}:{file} ark:-"),
            );
        }
    }
}

#[test]
fn keys_keep_bytes_that_are_not_utf8() {
    let shell = Shell::new();
    shell.write("latin1", b"caf\xe9 [ 1 ]");
    shell.run("copy-vector ark:$OUT/latin1 ark,scp:$OUT/ark,$OUT/scp");
    assert_eq!(
        shell.bytes("copy-vector scp:$OUT/scp ark,t:-"),
        b"caf\xe9  [ 1 ]\n"
    );
}

#[test]
fn keys_and_paths_may_be_in_any_alphabet() {
    let shell = Shell::new();
    shell.write("input", "\u{feff}話者-1\t[ 1 ]\r\n");
    shell.run("cd $OUT; copy-vector ark:input 'ark,scp:é 1.ark,é.scp'");
    assert_eq!(
        shell.text("cd $OUT; copy-vector scp:é.scp ark,t:-"),
        "話者-1  [ 1 ]\n"
    );
}

#[test]
fn a_model_is_replaced_whole_through_its_link() {
    let shell = Shell::new();
    shell.run("cp digits/nnet1/final.nnet $OUT/real; chmod 640 $OUT/real; ln -s real $OUT/link");
    let rewrite = "nnet-copy --binary=false $OUT/link $OUT/link";

    // With SIGXFSZ ignored, a write past the size limit fails as on a full disk.
    shell.refuses(
        &format!("trap '' XFSZ; ulimit -f 100; {rewrite}"),
        &["link", "cannot write"],
    );
    shell.run("cmp $OUT/real digits/nnet1/final.nnet");

    shell.run(rewrite);
    assert_eq!(shell.files(), ["link", "real"]);
    assert_eq!(
        shell.text("stat -c '%a %F' $OUT/real"),
        "640 regular file\n"
    );
    assert_eq!(shell.text("readlink $OUT/link"), "real\n");
    assert_eq!(shell.text("head -n 1 $OUT/real"), "<Nnet> \n");
}

#[test]
fn links_never_replace_other_programs() {
    let shell = Shell::new();
    shell.write("nnet-info", "Kaldi's");
    shell.refuses("jebena link $OUT", &["nnet-info exists"]);
    assert_eq!(shell.files(), ["nnet-info"]);
    assert_eq!(shell.text("cat $OUT/nnet-info"), "Kaldi's");
}

#[test]
fn a_closed_standard_output_ends_a_tool_silently() {
    let output = Shell::new().output(
        "nnet-copy --print-args=false --binary=false digits/nnet1/final.nnet - | head -c 1",
    );
    assert_eq!(output.status.code(), Some(CLOSED_OUTPUT_STATUS));
    assert!(output.stderr.is_empty(), "{output:?}");
}

#[test]
fn sparse_matrices_are_read_as_dense_ones() {
    let shell = Shell::new();
    // Each row gives its width, and then pairs of a column and a value.
    let copy = |sparse: &str| format!("echo 'a {sparse}' | copy-feats ark:- ark,t:-");
    let dense = shell.text(&copy("rows=2 dim=3 [ 0 1.5 2 -4 ] dim=3 [ ] "));
    assert_eq!(dense, "a  [\n  1.5 0 -4 \n  0 0 0 ]\n");
    shell.refuses(
        &copy("rows=1 dim=3 [ 3 1 ]"),
        &["key a", "row 1", "column 3 lies outside"],
    );
    shell.refuses(&copy("rows=1 dim=3 [ 2 1 1 1 ]"), &["out of order"]);
    shell.refuses(&copy("rows=2000000000 dim=3 [ ]"), &["row 2", "dim="]);
    shell.refuses(&copy("rows=1 dim=2000000000 [ ]"), &["beyond the limit"]);
}

#[test]
fn gemm_reports_its_speed_and_fails_below_its_target() {
    let shell = Shell::new();
    let gemm = "jebena gemm --m=33 --n=20 --k=50 --duration=0";
    let reports = shell.text(&format!(
        "{gemm} --type=f64 --transpose-a --alpha=-2 --beta=1 --ldc=21 --copy-each-time --json"
    ));
    let last_report = reports.lines().last().unwrap();
    assert!(last_report.starts_with(r#"{"span":"total","#), "{reports}");
    shell.refuses(
        &format!("{gemm} --target-gflops=1e12"),
        &["misses the target"],
    );
    shell.refuses(&format!("{gemm} --lda=49"), &["--lda is 49", "50"]);
}
