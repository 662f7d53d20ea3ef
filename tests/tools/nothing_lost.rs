//! Outputs after a failure, a kill, or a slip of the hand.

mod every_tool;

use std::os::unix::process::ExitStatusExt;

use crate::shell::{CLOSED_OUTPUT_STATUS, Shell};

/// Runs a command whose files may hold `kibibytes` at most. Asserts that it tries to write more,
/// which kills it in the middle of a write.
#[track_caller]
fn kill_while_writing(shell: &Shell, kibibytes: usize, command: &str) {
    let output = shell.output(&format!(
        "cd $OUT; ulimit -c 0 -f {kibibytes}; exec {command}"
    ));
    assert_eq!(
        output.status.signal(),
        Some(libc::SIGXFSZ),
        "{command}\n{output:?}"
    );
}

#[test]
fn a_table_is_never_written_over_its_own_input() {
    let shell = Shell::new();
    shell.run("copy-feats ark:tables/feats.ark ark,scp:$OUT/in.ark,$OUT/in.scp");
    shell.run("ln -s in.ark $OUT/link");
    let checksums = || shell.text("cksum $OUT/in.ark $OUT/in.scp");
    let before = checksums();
    for command in [
        "copy-feats ark:in.ark ark:in.ark",
        "copy-feats ark:in.ark ark:link",
        "copy-feats ark:- ark:./in.ark < in.ark",
        "copy-feats ark:in.ark ark:- >> in.ark",
        "add-deltas scp:in.scp ark:in.ark",
        "copy-feats scp:in.scp ark,scp:new,in.scp",
        "copy-feats ark:link ark,scp:in.ark,in.scp",
        "copy-feats --write-num-frames=ark:in.ark ark:in.ark ark:new",
        "select-voiced-frames ark:/dev/null scp:in.scp ark:in.ark",
    ] {
        shell.refuses(&format!("cd $OUT; {command}"), &["is being read"]);
        assert_eq!(checksums(), before, "{command}");
    }
    // A file that is not being read may be written over.
    shell.run(
        "cd $OUT
         copy-feats scp:in.scp ark:copy
         copy-feats scp:in.scp ark:copy
         cmp in.ark copy",
    );
}

#[test]
fn a_listed_file_is_safe_under_any_name_and_however_late_it_is_found() {
    let shell = Shell::new();
    shell.run(
        "cp tables/fm.mat $OUT/first; cp tables/fm.mat $OUT/last; cd $OUT
         ln -s last link
         printf 'a first\\nb link\\n' > short.scp
         (echo a first; seq 10001 | sed 's/.*/k& absent&/'; echo b link) > long.scp",
    );
    for command in [
        "copy-feats scp:short.scp ark:last",
        "copy-feats --shard=1/2 scp:short.scp ark:last",
        "cat short.scp | copy-feats scp:- ark,f:last",
        "cat short.scp | copy-feats scp:- ark,scp,f:last,index",
        "copy-feats scp,p:long.scp ark,f:last",
        "copy-feats --shard=1/2 scp,p:long.scp ark:link",
    ] {
        shell.refuses(&format!("cd $OUT; {command}"), &["is being read"]);
        shell.run("cmp $OUT/last tables/fm.mat; test ! -s $OUT/index");
    }
    // An output that such a script turns out not to list is replaced in the end.
    shell.assert_same(
        "cd $OUT; cp first old; cat short.scp | copy-feats scp:- ark,scp:old,index
         copy-feats scp:index ark:-",
        "cd $OUT; copy-feats scp:short.scp ark:-",
    );
    assert!(!shell.files().iter().any(|name| name.starts_with('.')));
}

#[test]
fn two_outputs_never_share_a_file() {
    let shell = Shell::new();
    shell.run("cp tables/feats.ark $OUT; cd $OUT; echo precious > old; ln old link");
    for command in [
        "copy-feats --write-num-frames=ark:new ark:feats.ark ark:./new",
        "copy-feats --write-num-frames=ark:old ark:feats.ark ark:link",
        "copy-feats ark:feats.ark ark,scp:old,./old",
        "copy-feats ark:feats.ark ark,scp:old,- >> old",
        "jebena inspect --html=page ark:feats.ark > page",
    ] {
        shell.refuses(&format!("cd $OUT; {command}"), &["already being written"]);
        assert_eq!(shell.text("cat $OUT/old"), "precious\n", "{command}");
    }
}

#[test]
fn only_a_file_of_the_same_kind_replaces_an_input() {
    let shell = Shell::new();
    shell.run(
        "cp tables/{feats.ark,fm.mat} digits/sample/sample3.wav $OUT; cd $OUT
         echo a fm.mat > matrices.scp; echo a sample3.wav > wav.scp",
    );
    let checksums = || shell.text("cksum $OUT/*");
    let before = checksums();
    for command in [
        "copy-matrix feats.ark:6 feats.ark",
        "compute-cmvn-stats scp:matrices.scp fm.mat",
        "compute-mfcc-feats --sample-frequency=8000 scp:wav.scp scp:wav.scp",
    ] {
        shell.refuses(&format!("cd $OUT; {command}"), &["is being read"]);
        assert_eq!(checksums(), before, "{command}");
    }
    shell.assert_same(
        "cd $OUT; copy-matrix --scale=2 scp:matrices.scp scp:matrices.scp; cat fm.mat",
        "copy-matrix --scale=2 tables/fm.mat -",
    );
    // The oldest networks begin with another token than their copies do.
    shell.run(
        "cp nnet2/first-generation.nnet $OUT/old; cd $OUT
         jebena upgrade old new; jebena upgrade old old; cmp old new",
    );
}

#[test]
fn a_full_disk_leaves_a_script_file_of_exactly_the_whole_entries() {
    for dim in [1, 300] {
        let shell = shell_with_vectors(dim);
        // Without the signal, a limit on a file's size fails a write as a full disk does.
        shell.refuses(
            "cd $OUT; trap '' XFSZ; ulimit -f 50; copy-vector ark:input ark,scp:archive,scp",
            &["cannot write"],
        );
        assert_entries_are_whole(&shell);
        shell.assert_same("cd $OUT; copy-vector scp:scp ark:-", "cat $OUT/archive");
    }
}

/// A shell whose `$OUT/input` is a table of more vectors than a full file will take.
fn shell_with_vectors(dim: usize) -> Shell {
    let shell = Shell::new();
    let values = "1 ".repeat(dim);
    let table: Vec<_> = (0..5000)
        .map(|key| format!("k{key} [ {values}]\n"))
        .collect();
    shell.write("input", table.concat());
    shell
}

/// Asserts that every line of `$OUT/scp` is whole, and leads to a whole vector.
#[track_caller]
fn assert_entries_are_whole(shell: &Shell) {
    let script_file = shell.text("cat $OUT/scp");
    let vectors = shell.text("cd $OUT; copy-vector scp:scp ark,t:-");
    assert!(script_file.ends_with('\n'));
    assert!(script_file.lines().count() > 10);
    assert_eq!(vectors.lines().count(), script_file.lines().count());
}

#[test]
fn a_script_file_lists_only_whole_entries_when_its_archive_fills_up() {
    let shell = shell_with_vectors(300);
    kill_while_writing(&shell, 50, "copy-vector ark:input ark,scp,f:archive,scp");
    assert_entries_are_whole(&shell);
}

#[test]
fn a_script_file_lists_only_whole_entries_when_it_fills_up_itself() {
    let shell = shell_with_vectors(1);
    // Each line holds the archive's name, so a long name makes the script file the larger one.
    let archive = "a".repeat(200);
    shell.refuses(
        &format!("cd $OUT; ulimit -f 50; copy-vector ark:input ark,scp,f:{archive},scp"),
        &["scp", "cannot write"],
    );
    assert_entries_are_whole(&shell);
}

#[test]
fn a_killed_tool_leaves_the_old_file_or_none() {
    let shell = Shell::new();
    shell.run("cp digits/chain/final.mdl $OUT/model");
    for command in [
        "nnet3-am-copy model model",
        "jebena convert model model.onnx",
        "jebena convert model model.safetensors",
    ] {
        kill_while_writing(&shell, 100, command);
        shell.run("cmp $OUT/model digits/chain/final.mdl");
        // `ls` leaves out the hidden temporary file, which a killed tool cannot remove.
        assert_eq!(shell.text("ls $OUT"), "model\n", "{command}");
    }
}

#[test]
fn offsets_reach_past_4_gib() {
    let shell = Shell::new();
    // The start of the file is a hole, which takes no space.
    shell.run("truncate -s 5000000000 $OUT/big; cat tables/fm.mat >> $OUT/big");
    shell.assert_same(
        "echo k $OUT/big:5000000000 | copy-feats scp:- ark:-",
        "echo k tables/fm.mat | copy-feats scp:- ark:-",
    );
}

#[test]
fn every_kind_of_output_ends_silently_when_it_is_closed() {
    let shell = Shell::new();
    shell.run("mkfifo $OUT/pipe");
    // Opens the pipe for reading as 3, sends standard output to it, and closes 3 again. So the
    // pipe's only reader is gone before the tool starts.
    let close_output = "exec 3<> $OUT/pipe > $OUT/pipe 3<&-";
    for command in [
        "copy-feats --print-args=false ark:digits/sample/mfcc_hires.ark ark,t:-",
        "jebena score digits/chain digits/sample/sample1.wav ark,t:-",
        "jebena score --stream digits/chain digits/sample/sample1.wav ark,t:-",
        "jebena convert --to=onnx digits/chain -",
        "jebena inspect nnet1/dnn.nnet",
        "jebena completions bash",
        "jebena devices",
    ] {
        let output = shell.output(&format!("{close_output}; {command}"));
        assert_eq!(
            output.status.code(),
            Some(CLOSED_OUTPUT_STATUS),
            "{command}"
        );
        assert!(output.stderr.is_empty(), "{command}\n{output:?}");
    }
}
