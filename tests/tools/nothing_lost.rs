//! Outputs after a failure, a kill, or a slip of the hand.

use crate::Shell;

#[test]
fn a_table_is_never_written_over_its_own_input() {
    let shell = Shell::new();
    let before = shell.text(
        "copy-feats ark:tables/feats.ark ark,scp:$OUT/a,$OUT/s; cd $OUT; ln -s a link; cksum a s",
    );
    for line in [
        "copy-feats ark:a ark:a",
        "copy-feats ark:a ark:link",
        "copy-feats ark:- ark:./a < a",
        "copy-feats ark:a ark:- >> a",
        "add-deltas scp:s ark:a",
        "copy-feats scp:s ark,scp:new,s",
        "copy-feats ark:link ark,scp:a,s",
        "copy-feats --write-num-frames=ark:a ark:a ark:new",
        "select-voiced-frames ark:/dev/null scp:s ark:a",
    ] {
        shell.refuses(&format!("cd $OUT; {line}"), &["is being read"]);
        assert_eq!(shell.text("cd $OUT; cksum a s"), before, "{line}");
    }
    shell.bytes("cd $OUT; copy-feats scp:s ark:b; copy-feats scp:s ark:b; cmp a b");
}

#[test]
fn a_script_file_lists_only_whole_entries_when_space_runs_out() {
    let shell = Shell::new();
    // The archive fills up first, and with a long name the script file does.
    for (values, archive) in [(300, "a".to_owned()), (1, "a".repeat(200))] {
        shell.bytes(&format!(
            "for n in $(seq 5000); do echo \"k$n [ {}]\"; done > $OUT/in",
            "1 ".repeat(values)
        ));
        let copy = format!("ulimit -f 50; copy-vector ark:$OUT/in ark,scp,f:$OUT/{archive},$OUT/s");
        assert!(!shell.run(&copy).status.success());
        let listed = shell.text(
            "copy-vector scp:$OUT/s ark,t:- | wc -l; wc -l < $OUT/s; tail -c 1 $OUT/s | wc -l",
        );
        let counts: Vec<usize> = listed
            .lines()
            .map(|line| line.trim().parse().unwrap())
            .collect();
        assert!(
            counts[0] > 10 && counts[0] == counts[1] && counts[2] == 1,
            "{counts:?}"
        );
    }
}

#[test]
fn a_killed_tool_leaves_the_old_file_or_none() {
    let shell = Shell::new();
    shell.bytes("cp digits/chain/final.mdl $OUT/m");
    // Passing the limit kills the process in the middle of its writing.
    for line in [
        "nnet3-am-copy m m",
        "jebena convert m m.onnx",
        "jebena convert m m.safetensors",
    ] {
        assert!(
            !shell
                .run(&format!("cd $OUT; ulimit -c 0 -f 100; {line}"))
                .status
                .success()
        );
        assert_eq!(
            shell.text("cmp $OUT/m digits/chain/final.mdl; ls $OUT"),
            "m\n",
            "{line}"
        );
    }
}

#[test]
fn offsets_reach_past_4_gib() {
    let shell = Shell::new();
    let far = "truncate -s 5000000000 $OUT/a; cat tables/fm.mat >> $OUT/a; echo k $OUT/a:5000000000 | copy-feats scp:- ark:-";
    assert_eq!(
        shell.bytes(far),
        shell.bytes("echo k tables/fm.mat | copy-feats scp:- ark:-")
    );
}

#[test]
fn every_kind_of_output_ends_silently_when_it_is_closed() {
    let shell = Shell::new();
    shell.bytes("mkfifo $OUT/pipe");
    for line in [
        "copy-feats --print-args=false ark:digits/sample/mfcc_hires.ark ark,t:-",
        "jebena score digits/chain digits/sample/sample1.wav ark,t:-",
        "jebena score --stream digits/chain digits/sample/sample1.wav ark,t:-",
        "jebena convert --to=onnx digits/chain/final.mdl -",
        "jebena inspect nnet1/dnn.nnet",
        "jebena completions bash",
        "jebena devices",
    ] {
        // The pipe's only reader is gone before the tool starts.
        let output = shell.run(&format!("exec 3<> $OUT/pipe > $OUT/pipe 3<&-; {line}"));
        assert!(
            output.status.code() == Some(141) && output.stderr.is_empty(),
            "{line}\n{output:?}"
        );
    }
}
