//! Shards, and what else a tool needs to live among other programs.

use crate::shell::{NOTHING_DONE_STATUS, Shell, assert_contains, report_skipped};

/// A shell whose `$OUT` holds seven utterances of three speakers, with their features.
fn shell_with_corpus() -> Shell {
    let shell = Shell::new();
    shell.write("spk2utt", "a u1 u2 u3\nb u4\nc u5 u6 u7\n");
    shell.run(
        "for n in {1..7}; do echo u$n digits/sample/sample$((n % 3 + 1)).wav; done > $OUT/wav.scp
         compute-mfcc-feats --config=digits/chain/conf/mfcc.conf \
            scp:$OUT/wav.scp ark,scp:$OUT/feats.ark,$OUT/feats.scp",
    );
    shell
}

#[test]
fn shards_together_are_the_whole() {
    let shell = shell_with_corpus();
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
        // Of three speakers the fourth shard gets none, and must still succeed.
        shell.run(&format!(
            "for i in 1 2 3 4; do
               {tool} --shard=$i/4 {arguments} ark,scp:$OUT/$i.ark,$OUT/$i.scp
             done"
        ));
        shell.assert_same(
            "sort $OUT/[1-4].scp | copy-matrix scp:- ark:-",
            &format!("{tool} {arguments} ark:- | copy-matrix ark:- ark:-"),
        );
    }
}

#[test]
fn segments_are_sharded_by_their_lines() {
    let shell = shell_with_corpus();
    let keys = shell.text(
        "for n in {1..5}; do echo s$n u$n 0.1 0.5; done > $OUT/segments
         extract-segments --shard=2/3 scp:$OUT/wav.scp $OUT/segments ark,scp:$OUT/ark,$OUT/scp
         cut -d ' ' -f 1 $OUT/scp",
    );
    assert_eq!(keys, "s2\ns5\n");
}

#[test]
fn a_shard_opens_only_its_own_entries() {
    let shell = Shell::new();
    // Opening the first entry would fail, and opening the third would leave a file.
    shell.run(r"printf 'a absent\n\nb tables/fm.mat\nc touch %s/ran |\n' $OUT > $OUT/scp");
    let second_task_of_three = "SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_COUNT=3 \
        SLURM_ARRAY_TASK_MIN=4 SLURM_ARRAY_TASK_MAX=6";
    for (environment, shard) in [("", "2/3"), (second_task_of_three, "slurm")] {
        let keys = shell.text(&format!(
            "{environment} feat-to-len --shard={shard} scp:$OUT/scp ark,t:- | cut -c 1"
        ));
        assert_eq!(keys, "b\n");
        assert_eq!(shell.files(), ["scp"]);
    }
}

#[test]
fn a_shard_that_makes_no_sense_is_refused() {
    let shell = Shell::new();
    shell.refuses(
        "copy-feats --shard=0/3 ark:tables/feats.ark ark:-",
        &["--shard", "from 1 to 3"],
    );
    shell.refuses(
        "unset SLURM_ARRAY_TASK_ID; copy-feats --shard=slurm ark:tables/feats.ark ark:-",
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
}

#[test]
fn a_shard_of_an_empty_table_has_nothing_to_do() {
    let status = Shell::new().status("copy-feats --shard=2/2 ark:/dev/null ark:-");
    assert_eq!(status, Some(NOTHING_DONE_STATUS));
}

#[test]
fn pipes_can_be_turned_off() {
    let shell = Shell::new();
    for script in [
        r#"echo "a touch $OUT/ran |" | copy-feats scp,p:- ark:-"#,
        r#"copy-matrix tables/fm.mat "| touch $OUT/ran""#,
    ] {
        shell.refuses(
            &format!("export JEBENA_NO_PIPES=1; {script}"),
            &["touch", "JEBENA_NO_PIPES"],
        );
    }
    assert!(shell.files().is_empty());
}

/// What bash offers when Tab is pressed after these words.
fn completions(words: &[&str]) -> String {
    let line = words.join(" ");
    let last = words.len() - 1;
    Shell::new().text(&format!(
        r#"eval "$(jebena completions bash)"
           COMP_WORDS=({line})
           COMP_CWORD={last}
           _jebena jebena {current} {previous}
           echo "${{COMPREPLY[@]}}""#,
        current = words[last],
        previous = words[last - 1],
    ))
}

#[test]
fn bash_completes_tools_and_options() {
    assert_eq!(
        completions(&["jebena", "nnet3-x"]),
        "nnet3-xvector-compute\n"
    );
    assert_eq!(
        completions(&["jebena", "nnet3-compute", "--sh"]),
        "--shard\n"
    );
}

#[test]
fn only_a_terminal_gets_a_progress_bar() {
    let shell = Shell::new();
    // The entries come slowly, since a short run shows no bar.
    shell.run("for n in 1 2 3; do echo \"u$n sleep 0.6; cat tables/fm.mat |\"; done > $OUT/scp");
    let copy = "copy-feats --print-args=false scp:$OUT/scp ark:/dev/null";
    assert_eq!(
        shell.text(&format!("{copy} 2>&1")),
        "LOG (copy-feats) Copied 3 feature matrices.\n"
    );

    // util-linux's `script` runs a command on a terminal of its own.
    if shell.status("script --version") != Some(0) {
        report_skipped("the terminal: there is no `script` of util-linux");
        return;
    }
    let screen = shell.text(&format!("TERM=xterm script -qec '{copy}' /dev/null"));
    assert_contains(&screen, &["100% ", "times real time", "Copied 3"]);
}

#[test]
fn many_threads_keep_within_a_limit_on_memory() {
    let shell = shell_with_corpus();
    let features = "compute-mfcc-feats --config=digits/chain/conf/mfcc.conf";
    for (tool, arguments) in [
        (features, "scp:$OUT/wav.scp"),
        (
            "gmm-compute-likes",
            "digits/gmm/final.mdl ark:digits/sample/lda.ark",
        ),
        ("jebena score", "digits/chain scp:$OUT/wav.scp"),
    ] {
        let run = |threads: usize| format!("{tool} --num-threads={threads} {arguments} ark:-");
        for limit in ["-v 1000000", "-d 300000"] {
            let limited = format!("ulimit {limit}; {} 2> $OUT/log", run(1000));
            shell.assert_same(&limited, &run(1));
            assert_contains(&shell.text("cat $OUT/log"), &["of 1000 threads", "ulimit"]);
        }
    }
}
