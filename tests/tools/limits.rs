//! Past each limit of `docs/limits.md`, a few bytes get a refusal that names it, within 1 GiB.

use crate::shell::Shell;

const FORWARD: &str = "nnet-forward input ark:feats ark:-";
const COMPUTE: &str = "nnet3-compute input ark:feats ark:-";

/// Asserts that the script is refused, and names the limit.
///
/// It runs in a folder where the file `input` holds `input`, and `feats` three frames of four
/// values. `$TESTDATA` is the folder of test data.
#[track_caller]
fn refuses(script: &str, input: &str, limit: usize) {
    let shell = Shell::new();
    shell.write("input", input);
    shell.write("feats", "k [ 1 2 3 4\n 1 2 3 4\n 1 2 3 4 ]");
    shell.refuses(
        &format!("TESTDATA=$PWD; cd $OUT; ulimit -d 1048576; {script}"),
        &[&format!("limit of {limit}")],
    );
}

/// An nnet3 network with a chain of nodes `n1` to `n{count}` after its input `n0`.
///
/// Each node copies what `descriptor` gives, in which `@` stands for the node before it. The output
/// is what `output_descriptor` gives, in which `@` stands for the last node.
fn network(count: usize, descriptor: &str, output_descriptor: &str) -> String {
    let mut text = String::from("<Nnet3>\ninput-node name=input dim=4\n");
    text += "dim-range-node name=n0 input-node=input dim-offset=0 dim=4\n";
    for node in 1..=count {
        let input = descriptor.replace('@', &format!("n{}", node - 1));
        text += &format!("component-node name=n{node} component=c input={input}\n");
    }
    let output = output_descriptor.replace('@', &format!("n{count}"));
    text += &format!("output-node name=output input={output}\n\n");
    text + "<NumComponents> 1 <ComponentName> c <NoOpComponent> <Dim> 4 </NoOpComponent> </Nnet3>"
}

/// A [`network`] whose output is its last node.
fn chain(count: usize, descriptor: &str) -> String {
    network(count, descriptor, "@")
}

#[test]
fn words_and_lines() {
    let endless_word = r"tr '\0' 1 < /dev/zero";
    for (script, limit) in [
        (format!("{endless_word} | copy-feats ark:- ark:-"), 1 << 16),
        (
            format!("(echo [; {endless_word}) | copy-matrix - -"),
            1 << 16,
        ),
        (format!("{endless_word} | copy-feats scp:- ark:-"), 1 << 24),
        (
            format!("{endless_word} | copy-feats --config=- ark:feats ark:-"),
            1 << 24,
        ),
    ] {
        refuses(&script, "", limit);
    }
}

#[test]
fn nesting() {
    let component = "<ParallelComponent> 4 4 <NestedNnetCount> 1 <NestedNnet> 1 <Nnet> ";
    refuses(FORWARD, &component.repeat(1000), 32);

    let descriptor = format!("{}@{}", "IfDefined(".repeat(100_000), ")".repeat(100_000));
    refuses(COMPUTE, &chain(1, &descriptor), 200);

    let splits = "SE 0 [ 1 ] { ".repeat(100_000);
    let tree = format!("ContextDependency 1 0 ToPdf {splits}");
    refuses("jebena inspect input", &tree, 1000);
}

#[test]
fn context() {
    refuses(COMPUTE, &chain(1, "Offset(@, 2000000000)"), 1 << 16);
    refuses(COMPUTE, &chain(1, "Round(@, 2000000000)"), 1 << 16);
    // Each offset is allowed, but their sum is not.
    refuses(COMPUTE, &chain(1000, "Offset(@, 60000)"), 1 << 16);
    refuses(FORWARD, "<Splice> 4 4 [ -2000000000 ]", 1 << 16);
}

#[test]
fn plans() {
    // Each node needs 60 frames more than the one after it: too many pairs of a node and a frame.
    refuses(
        COMPUTE,
        &chain(2000, "Sum(Offset(@, -30), Offset(@, 30))"),
        1 << 27,
    );

    // Each of many frames would have to look at each of many offsets: too many steps.
    let offsets: Vec<_> = (0..9000)
        .map(|index| format!("IfDefined(Offset(@, {}))", 7 * index))
        .collect();
    let output = format!("Append({})", offsets.join(", "));
    refuses(COMPUTE, &network(1, "@", &output), 1 << 29);
}

#[test]
fn sizes_of_networks() {
    refuses(FORWARD, "<Tanh> 2000000000 2000000000", 1 << 20);
    refuses(COMPUTE, &chain(70_000, "@"), 1 << 17);
    refuses(COMPUTE, &network(1, "@", "Const(1, 1000000000)"), 1 << 20);
    refuses(
        "nnet3-copy --nnet-config=input $TESTDATA/nnet3/sad.raw -",
        "component name=a type=AffineComponent input-dim=1000000 output-dim=1000000",
        1 << 27,
    );
}

#[test]
fn sizes_of_features() {
    refuses("copy-matrix input -", "rows=1 dim=2000000000 [ ]", 1 << 27);

    let mfcc = "echo k $TESTDATA/digits/sample/sample1.wav > wav.scp
                compute-mfcc-feats --config=input scp:wav.scp ark:-";
    refuses(mfcc, "--frame-length=1e9", 1 << 16);
    refuses(mfcc, "--num-mel-bins=2000000000", 4096);

    let frame = format!("k [ {}]", "1 ".repeat(99));
    refuses(
        "splice-feats --left-context=60000 --right-context=60000 ark:input ark:-",
        &frame,
        1 << 20,
    );
}

/// An archive of one sparse matrix, with one element in each row.
fn sparse_entry(rows: usize, cols: usize) -> String {
    let row = format!("dim={cols} [ 5 1 ] ");
    format!("k rows={rows} {}\n", row.repeat(rows))
}

#[test]
fn sparse_matrices_out_of_proportion_to_their_files() {
    let stats = "compute-cmvn-stats ark:input ark:-";
    refuses(stats, &sparse_entry(1, 1 << 27), 1 << 20);
    refuses(stats, &sparse_entry(1, 1 << 20), 1 << 16);
    refuses(stats, &sparse_entry(1024, 1 << 17), 1 << 13);
    refuses(
        "jebena inspect ark:input",
        &sparse_entry(1, 1 << 27).repeat(200),
        1 << 20,
    );

    // Posteriors of a long utterance, over the pdfs of a large model.
    let shell = Shell::new();
    shell.write("posteriors", sparse_entry(3000, 12_000));
    assert_eq!(shell.text("feat-to-dim ark:$OUT/posteriors -"), "12000\n");
}
