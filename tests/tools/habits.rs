//! The command line's manners.

use crate::Shell;

#[test]
fn every_listed_tool_has_help_with_an_example() {
    let shell = Shell::new();
    let listing = shell.text("jebena");
    let tools: Vec<_> = listing
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split_once(' '))
        .filter(|tool| !tool.0.is_empty())
        .collect();
    assert!(tools.len() > 30);
    for (tool, about) in tools {
        let help = shell.text(&format!("jebena {tool} --help"));
        assert!(
            help.starts_with(about.trim()) && help.contains(&format!("Example:\n  jebena {tool} ")),
            "{help}"
        );
    }
    assert_eq!(
        shell.text("jebena --version"),
        format!("jebena {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn exit_codes_are_kaldis() {
    let shell = Shell::new();
    for (line, code) in [
        ("nnet-copy only-one", 1),
        ("copy-feats ark:/dev/null ark:-", 1),
        ("feat-to-len ark:/dev/null ark:-", 0),
        ("nnet-info absent", 255),
    ] {
        assert_eq!(shell.run(line).status.code(), Some(code), "{line}");
    }
}

#[test]
fn the_command_line_beats_the_config_in_any_spelling() {
    let shell = Shell::new();
    let line = r"printf '\xef\xbb\xbf# a comment\r\n\r\n\t--Binary=F # text\r\n--scale=5' > $OUT/c; echo '[ 1 2 ]' | copy-matrix --SCALE=2 --print_args --config=$OUT/c - -";
    assert_eq!(shell.text(line), " [\n  2 4 ]\n");
    shell.refuses(
        "echo --scale=big > $OUT/c; copy-matrix --config=$OUT/c - -",
        &["/c, line 1", "big"],
    );
    shell.refuses("copy-matrix --sparkle - -", &["--sparkle"]);
    shell.refuses("copy-matrix --scale - -", &["--scale=VALUE"]);
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let shell = Shell::new();
    let tools = [
        ("nnet-copy", "nnet1/parallel.nnet"),
        ("nnet-am-copy", "nnet2/am.mdl"),
        ("nnet3-am-copy", "nnet3/tdnnf.mdl"),
    ];
    let changes = [
        r"sed 's/$/\r/'",
        r"tr '\n' '\r'",
        r"sed '1s/^/\xef\xbb\xbf/'",
        r"tr ' ' '\t'",
        "sed G",
        "sed -z 's/[ \\n]*$//'",
    ];
    for (tool, model) in tools {
        let clean = shell.bytes(&format!(
            "{tool} --binary=false {model} $OUT/m; {tool} $OUT/m -"
        ));
        for change in changes {
            assert!(
                shell.bytes(&format!("{change} < $OUT/m | {tool} - -")) == clean,
                "{model} after {change}"
            );
        }
    }
    for (tool, table, file) in [
        ("copy-feats", "ark", "feats.txt"),
        ("copy-feats", "scp", "mixed.scp"),
    ] {
        let copy = |change| {
            shell.bytes(&format!(
                "cd tables; {change} < {file} | {tool} {table}:- ark:-"
            ))
        };
        assert!(
            changes.iter().all(|change| copy(change) == copy(&"cat")),
            "{file}"
        );
    }
}

#[test]
fn keys_keep_bytes_that_are_not_utf8() {
    let copy = Shell::new()
        .bytes(r"printf 'caf\xe9 [ 1 ]' | copy-vector ark:- ark,scp:$OUT/a,$OUT/s; copy-vector scp:$OUT/s ark,t:-");
    assert_eq!(copy, b"caf\xe9  [ 1 ]\n");
}

#[test]
fn a_model_is_replaced_whole_through_its_link() {
    let shell = Shell::new();
    shell.bytes("cp digits/nnet1/final.nnet $OUT/real; chmod 640 $OUT/real; ln -s real $OUT/link");
    shell.refuses(
        "trap '' XFSZ; ulimit -f 100; nnet-copy --binary=false $OUT/link $OUT/link",
        &["link", "cannot write"],
    );
    shell.bytes("cmp $OUT/real digits/nnet1/final.nnet");
    let after = shell.text(
        "nnet-copy --binary=false $OUT/link $OUT/link; cd $OUT; ls -A; stat -c '%a %F' real link; head -n 1 real",
    );
    assert_eq!(
        after,
        "link\nreal\n640 regular file\n777 symbolic link\n<Nnet> \n"
    );
}

#[test]
fn links_never_replace_other_programs() {
    let shell = Shell::new();
    shell.refuses(
        "echo kaldi > $OUT/nnet-info; jebena link $OUT",
        &["nnet-info exists"],
    );
    assert_eq!(
        shell.text("ls $OUT; cat $OUT/nnet-info"),
        "nnet-info\nkaldi\n"
    );
}

#[test]
fn a_closed_standard_output_ends_a_tool_silently() {
    let output = Shell::new()
        .run("set -o pipefail; nnet-copy --print-args=false --binary=false digits/nnet1/final.nnet - | head -c 1");
    assert!(
        !output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[test]
fn sparse_matrices_are_read_as_dense_ones() {
    let shell = Shell::new();
    let copy = |text: &str| format!("printf '{text}\\n' | copy-feats ark:- ark,t:-");
    assert_eq!(
        shell.text(&copy("a rows=2 dim=3 [ 0 1.5 2 -4 ] dim=3 [ ] ")),
        "a  [\n  1.5 0 -4 \n  0 0 0 ]\n"
    );
    shell.refuses(
        &copy("a rows=1 dim=3 [ 3 1 ]"),
        &["key a", "row 1", "column 3 lies outside"],
    );
    shell.refuses(&copy("a rows=1 dim=3 [ 2 1 1 1 ]"), &["out of order"]);
    shell.refuses(&copy("a rows=2000000000 dim=3 [ ]"), &["row 2", "dim="]);
    shell.refuses(&copy("a rows=1 dim=2000000000 [ ]"), &["beyond the limit"]);
}

#[test]
fn gemm_reports_its_speed_and_fails_below_its_target() {
    let (shell, gemm) = (
        Shell::new(),
        "jebena gemm --m=33 --n=20 --k=50 --duration=0",
    );
    let report = shell.text(&format!(
        "{gemm} --type=f64 --transpose-a --alpha=-2 --beta=1 --ldc=21 --copy-each-time --json"
    ));
    assert!(
        report
            .lines()
            .last()
            .unwrap()
            .starts_with("{\"span\":\"total\","),
        "{report}"
    );
    shell.refuses(
        &format!("{gemm} --target-gflops=1e12"),
        &["misses the target"],
    );
    shell.refuses(
        "nnet-forward --precision=f16 nnet1/dnn.nnet ark:nnet1/feats.ark ark:-",
        &["f16", "not on the CPU"],
    );
    shell.refuses(&format!("{gemm} --lda=49"), &["--lda is 49", "50"]);
}

#[test]
fn keys_and_paths_may_be_in_any_script() {
    let write =
        "printf '\\xef\\xbb\\xbf話者-1\\t[ 1 ]\\r\\n' | copy-vector ark:- 'ark,scp:é 1.ark,é.scp'";
    assert_eq!(
        Shell::new().text(&format!("cd $OUT; {write}; copy-vector scp:é.scp ark,t:-")),
        "話者-1  [ 1 ]\n"
    );
}
