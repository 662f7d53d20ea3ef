//! A refusal names the file, the place and the cause.

use crate::Shell;

#[test]
fn damaged_files() {
    let shell = Shell::new();
    shell.refuses(
        "head -c 400 tables/feats.ark > $OUT/cut.ark; copy-feats ark:$OUT/cut.ark ark:-",
        &["cut.ark, byte", "key utt-c", "truncated"],
    );
    shell.refuses(
        "head -c 300 nnet1/dnn.nnet | nnet-info -",
        &[
            "standard input, byte",
            "component 1 (AffineTransform)",
            "truncated",
        ],
    );
    shell.refuses(
        "printf 'k [ 1 2\\n 3 ]' | copy-feats ark:- ark:-",
        &["key k", "row 2 has 1 columns"],
    );
    shell.refuses(
        "echo '<Sigmoid> 3 3 <Tanh> 4 4' | nnet-info -",
        &["component 2 (Tanh)", "takes 4", "gets 3"],
    );
    shell.refuses(
        "echo '<AddShift> 2 2 [ 1 nan ]' | nnet-info -",
        &["AddShift", "NaN"],
    );
    shell.refuses(
        "echo 'k tables/feats.ark:6[0:99]' | copy-feats scp:- ark:-",
        &["feats.ark", "key k", "0:99"],
    );
}

#[test]
fn sizes_cost_no_more_memory_than_the_bytes_that_follow() {
    let shell = Shell::new();
    let huge = r"printf '\0BFM \4\0\0\0\x70\4\0\0\0\x70abcd'";
    shell.refuses(
        &format!("ulimit -d 200000; {huge} | copy-matrix - -"),
        &["truncated", "after 1"],
    );
    shell.refuses(
        &format!("ulimit -d 200000; {huge} > $OUT/m; copy-matrix $OUT/m -"),
        &["truncated", "after 1"],
    );
    shell.refuses(
        "echo '<Sigmoid> 2000000000 2000000000' | nnet-info -",
        &["limit"],
    );
    shell.refuses(
        "yes '<SentenceAveragingComponent> 2 1' | nnet-info -",
        &["nested deeper than the limit"],
    );
}

#[test]
fn files_of_another_kind() {
    let shell = Shell::new();
    shell.refuses(
        "nnet-forward nnet2/affine.raw ark:- ark:-",
        &["affine.raw", "raw nnet2", "nnet-compute"],
    );
    shell.refuses(
        "nnet-copy nnet2/am.mdl -",
        &["nnet2 acoustic model", "nnet-am-copy"],
    );
    shell.refuses(
        "nnet-info digits/nnet1/final.mdl",
        &["transition model alone", "final.nnet"],
    );
    shell.refuses(
        "nnet-compute nnet3/tdnnf.mdl ark:- ark:-",
        &["nnet3-compute"],
    );
    shell.refuses(
        "nnet3-info legacy/nnet1-expand.txt.nnet",
        &["nnet1 network", "nnet-info"],
    );
    shell.refuses(
        "nnet-info tables/feats.ark",
        &["archive of matrices", "copy-feats"],
    );
    shell.refuses("copy-feats ark:nnet1/dnn.nnet ark:-", &["nnet1 network"]);
    shell.refuses("copy-matrix tables/fm.mat.gz -", &["gunzip -c"]);
}

#[test]
fn failed_pipes_and_full_disks() {
    let shell = Shell::new();
    shell.refuses(
        "copy-feats 'ark:cat tables/feats.ark; exit 3 |' ark:-",
        &["command failed", "3"],
    );
    shell.refuses("nnet-info 'exit 4 |'", &["command failed", "4"]);
    shell.refuses(
        "nnet-copy nnet1/dnn.nnet '| cat > /dev/null; exit 5'",
        &["command failed", "5"],
    );
    shell.refuses(
        "nnet-forward nnet1/lstm.nnet ark:nnet1/feats.ark ark:/dev/full",
        &["/dev/full", "No space"],
    );
}

#[test]
fn nnet3_graphs_that_cannot_be() {
    let shell = Shell::new();
    let refuses = |input: &str, parts: &[&str]| {
        let nodes = format!(
            "input-node name=input dim=4\ncomponent-node name=a component=c input={input}\noutput-node name=output input=a"
        );
        let model = format!(
            "<Nnet3>\n{nodes}\n\n<NumComponents> 1 <ComponentName> c <NoOpComponent> <Dim> 4 </NoOpComponent> </Nnet3>"
        );
        shell.refuses(
            &format!("echo '{model}' | nnet3-compute - ark:nnet3/feats4.ark ark:-"),
            parts,
        );
    };
    refuses("nowhere", &["node a", "nowhere"]);
    refuses("Append(input, input)", &["node a", "8 columns", "takes 4"]);
    refuses("Sum(input, IfDefined(a))", &["component a", "no delay"]);
    refuses("Sum(input, Offset(a, -1))", &["component a", "IfDefined"]);
    refuses(
        "Sum(input, IfDefined(Offset(a, -1)), IfDefined(Offset(a, 1)))",
        &["component a", "delays cancel"],
    );
    refuses("IfDefined(Offset(a, -1))", &["component a", "no start"]);
    shell.refuses(
        "cd nnet3; nnet3-compute tdnnf.mdl ark:feats10.ark ark:-",
        &["needs an i-vector of dimension 6"],
    );
    shell.refuses(
        "cd nnet3; nnet3-compute --output-node=nowhere tdnnf.mdl ark:feats10.ark ark:-",
        &["no node named nowhere"],
    );
}
