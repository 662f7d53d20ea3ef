//! Shards, and what else a tool needs to live among other programs.

use crate::Shell;

/// Seven utterances of three speakers.
const CORPUS: &str = r#"
for n in 1 2 3 4 5 6 7; do echo "u$n digits/sample/sample$((n % 3 + 1)).wav"; done > $OUT/wav.scp
printf 'a u1 u2 u3\nb u4\nc u5 u6 u7\n' > $OUT/spk2utt
for n in 1 2 3 4 5; do echo "s$n u$n 0.1 0.5"; done > $OUT/segments
compute-mfcc-feats --config=digits/chain/conf/mfcc.conf scp:$OUT/wav.scp ark,scp:$OUT/feats.ark,$OUT/feats.scp
"#;

#[test]
fn shards_together_are_the_whole() {
    let shell = Shell::new();
    shell.bytes(CORPUS);
    for (tool, arguments) in [
        ("copy-feats", "ark:$OUT/feats.ark"),
        ("splice-feats", "scp:$OUT/feats.scp"),
        (
            "compute-cmvn-stats",
            "--spk2utt=ark:$OUT/spk2utt scp:$OUT/feats.scp",
        ),
        (
            "compute-fbank-feats",
            "--sample-frequency=8000 scp:$OUT/wav.scp",
        ),
        (
            "jebena score",
            "--spk2utt=ark:$OUT/spk2utt digits/chain scp:$OUT/wav.scp",
        ),
    ] {
        // The fourth shard of three speakers is empty, and succeeds.
        let shards = format!(
            "for i in 1 2 3 4; do {tool} --shard=$i/4 {arguments} ark,scp:$OUT/$i,$OUT/$i.part; done"
        );
        let joined = shell.bytes(&format!(
            "{shards}; sort $OUT/?.part | copy-matrix scp:- ark:-"
        ));
        assert!(
            joined
                == shell.bytes(&format!(
                    "{tool} {arguments} ark:- | copy-matrix ark:- ark:-"
                )),
            "{tool}"
        );
    }
    let cut = "extract-segments --shard=2/3 scp:$OUT/wav.scp $OUT/segments ark,scp:$OUT/a,$OUT/s; cut -c -2 $OUT/s";
    assert_eq!(shell.text(cut), "s2\ns5\n");
}

#[test]
fn a_shard_opens_only_its_own_entries() {
    let shell = Shell::new();
    shell.bytes(r"printf 'a absent\n\nb tables/fm.mat\nc touch %s/ran |\n' $OUT > $OUT/scp");
    let slurm = "SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_MIN=4 SLURM_ARRAY_TASK_MAX=6 SLURM_ARRAY_TASK_COUNT=3";
    for command in [
        "feat-to-len --shard=2/3".to_owned(),
        format!("{slurm} feat-to-len --shard=slurm"),
    ] {
        assert_eq!(
            shell.text(&format!(
                "{command} scp:$OUT/scp ark,t:- | cut -c 1; ls $OUT"
            )),
            "b\nscp\n"
        );
    }
    shell.refuses(
        "copy-feats --shard=0/3 scp:$OUT/scp ark:-",
        &["--shard", "from 1 to 3"],
    );
    shell.refuses(
        "copy-feats --shard=slurm scp:$OUT/scp ark:-",
        &["SLURM_ARRAY_TASK_ID"],
    );
    shell.refuses(
        "copy-matrix --shard=1/2 tables/fm.mat -",
        &["--shard", "single file"],
    );
    shell.refuses(
        "nnet-info --shard=1/2 nnet1/dnn.nnet",
        &["no option --shard"],
    );
    assert_eq!(
        shell
            .run("copy-feats --shard=2/2 ark:/dev/null ark:-")
            .status
            .code(),
        Some(1)
    );
}

#[test]
fn pipes_can_be_turned_off() {
    let shell = Shell::new();
    for line in [
        "echo \"a touch $OUT/ran |\" | copy-feats scp,p:- ark:-",
        "copy-matrix tables/fm.mat \"| touch $OUT/ran\"",
    ] {
        shell.refuses(
            &format!("export JEBENA_NO_PIPES=1; {line}"),
            &["touch", "JEBENA_NO_PIPES"],
        );
    }
    assert_eq!(shell.text("ls $OUT"), "");
}

#[test]
fn bash_completes_tools_and_options() {
    let complete = |words: &str, last: &str, previous: &str| {
        let setup = format!("eval \"$(jebena completions bash)\"; COMP_WORDS=({words} {last})");
        let call =
            format!("COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _jebena jebena {last} {previous}");
        Shell::new().text(&format!("{setup}; {call}; echo \"${{COMPREPLY[@]}}\""))
    };
    assert_eq!(
        complete("jebena", "nnet3-x", "jebena"),
        "nnet3-xvector-compute\n"
    );
    assert_eq!(
        complete("jebena nnet3-compute", "--sh", "nnet3-compute"),
        "--shard\n"
    );
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let shell = Shell::new();
    shell.bytes("for n in 1 2 3; do echo \"u$n sleep 0.6; cat tables/fm.mat |\"; done > $OUT/scp");
    let copy = "copy-feats --print-args=false scp:$OUT/scp ark:/dev/null";
    assert_eq!(
        shell.text(&format!("{copy} 2>&1")),
        "LOG (copy-feats) Copied 3 feature matrices.\n"
    );
    if !shell.run("script --version").status.success() {
        return println!("SKIPPED the terminal: there is no `script` of util-linux");
    }
    let screen = shell.text(&format!("TERM=xterm script -qec '{copy}' /dev/null"));
    assert!(
        screen.contains("100% ")
            && screen.contains("times real time")
            && screen.contains("Copied 3"),
        "{screen}"
    );
}
