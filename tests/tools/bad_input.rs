//! A refusal names the file, the place and the cause.

use crate::shell::Shell;

/// The text of an nnet3 network whose one node, `a`, copies what the descriptor gives it.
pub fn one_node_network(dim: usize, descriptor: &str) -> String {
    format!(
        "<Nnet3>\n\
         input-node name=input dim={dim}\n\
         component-node name=a component=c input={descriptor}\n\
         output-node name=output input=a\n\
         \n\
         <NumComponents> 1\n\
         <ComponentName> c <NoOpComponent> <Dim> {dim} </NoOpComponent>\n\
         </Nnet3>\n"
    )
}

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
        &["feats.ark", "key k", "range", "0:99"],
    );
}

#[test]
fn sizes_cost_no_more_memory_than_the_bytes_that_follow() {
    let shell = Shell::new();
    // A binary matrix that claims 0x70000000 rows and as many columns, and holds one value.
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
        &["limit of 1048576"],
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
        &["command failed", "status: 3"],
    );
    shell.refuses("nnet-info 'exit 4 |'", &["command failed", "status: 4"]);
    shell.refuses(
        "nnet-copy nnet1/dnn.nnet '| cat > /dev/null; exit 5'",
        &["command failed", "status: 5"],
    );
    shell.refuses(
        "nnet-forward nnet1/lstm.nnet ark:nnet1/feats.ark ark:/dev/full",
        &["/dev/full", "No space"],
    );
}

#[test]
fn nnet3_graphs_that_cannot_be() {
    let shell = Shell::new();
    let refuses = |descriptor: &str, parts: &[&str]| {
        shell.write("model", one_node_network(4, descriptor));
        shell.refuses("nnet3-compute $OUT/model ark:nnet3/feats4.ark ark:-", parts);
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
}

#[test]
fn nnet3_inputs_and_outputs_that_are_missing() {
    let shell = Shell::new();
    shell.refuses(
        "cd nnet3; nnet3-compute tdnnf.mdl ark:feats10.ark ark:-",
        &["needs an i-vector of dimension 6"],
    );
    shell.refuses(
        "cd nnet3; nnet3-compute --output-node=nowhere tdnnf.mdl ark:feats10.ark ark:-",
        &["no node named nowhere"],
    );
}

#[test]
fn values_that_are_not_finite() {
    let shell = Shell::new();
    for value in ["nan", "inf", "1e30"] {
        shell.write("feats", format!("k [ {value} {}]", "1 ".repeat(39)));
        shell.refuses(
            "gmm-compute-likes digits/gmm/final.mdl ark:$OUT/feats ark:-",
            &["key k", "NaN or infinite"],
        );
    }
    shell.refuses("printf '[ nan 2\\n 1 0 ]' | cmvn-to-nnet - -", &["NaN"]);
    shell.refuses("echo '[ 1 inf ]' | transf-to-nnet - -", &["NaN"]);

    // These pass the values on, as Kaldi's do.
    shell.write("feats", format!("k [ nan {}]", "1 ".repeat(39)));
    for tool in [
        "compute-cmvn-stats",
        "nnet-am-compute digits/nnet2/final.mdl",
    ] {
        let log = shell.text(&format!("{tool} ark:$OUT/feats ark:/dev/null 2>&1"));
        assert!(log.contains("The features of k hold NaN"), "{log}");
    }
}

#[test]
fn compressed_matrices_with_columns_but_no_rows() {
    let shell = Shell::new();
    for cols in [30, i32::MAX] {
        // The header holds the minimum, the range, the rows and the columns.
        let header = [
            0f32.to_le_bytes(),
            1f32.to_le_bytes(),
            [0; 4],
            cols.to_le_bytes(),
        ];
        shell.write(
            "empty",
            [b"sample1 \0BCM2 ", header.as_flattened()].concat(),
        );
        assert_eq!(shell.text("feat-to-dim ark:$OUT/empty -"), "0\n");
        shell.refuses(
            "nnet3-compute --online-ivectors=ark:$OUT/empty --online-ivector-period=10 \
                digits/chain/final.mdl ark:digits/sample/mfcc_hires.ark ark:-",
            &["key sample1", "i-vectors has no rows"],
        );
    }
}
