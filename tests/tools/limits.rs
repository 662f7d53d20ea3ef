//! Past each limit of `docs/limits.md`, a few bytes get a refusal that names it, within 1 GiB.

use crate::Shell;

/// `$OUT/in` holds `file`, and `$OUT/feats` three frames of four values.
fn refuses(command: &str, file: &str, limit: &str) {
    let shell = Shell::new();
    std::fs::write(shell.folder.path().join("out/in"), file).unwrap();
    let features = r"printf 'k [ 1 2 3 4\n 1 2 3 4\n 1 2 3 4 ]' > feats";
    shell.refuses(
        &format!("cd $OUT; {features}; ulimit -d 1048576; {command}"),
        &["limit", limit],
    );
}

const FORWARD: &str = "nnet-forward in ark:feats ark:-";
const COMPUTE: &str = "nnet3-compute in ark:feats ark:-";

/// Nodes `n1` to `n{count}` after the input `n0`. In each one's input, `@` is the node before it.
fn chain(count: usize, input: &str) -> String {
    let node = |n: usize| {
        format!(
            "component-node name=n{n} component=c input={}\n",
            input.replace('@', &format!("n{}", n - 1))
        )
    };
    let start = "<Nnet3>\ninput-node name=input dim=4\ndim-range-node name=n0 input-node=input dim-offset=0 dim=4\n";
    let end =
        "<NumComponents> 1 <ComponentName> c <NoOpComponent> <Dim> 4 </NoOpComponent> </Nnet3>";
    format!(
        "{start}{}output-node name=output input=n{count}\n\n{end}",
        (1..=count).map(node).collect::<String>()
    )
}

#[test]
fn words_and_lines() {
    let endless = "tr '\\0' 1 < /dev/zero |";
    refuses(&format!("{endless} copy-feats ark:- ark:-"), "", "65536");
    refuses(
        &format!("(echo [; {endless} cat) | copy-matrix - -"),
        "",
        "65536",
    );
    refuses(&format!("{endless} copy-feats scp:- ark:-"), "", "16777216");
    refuses(
        &format!("{endless} copy-feats --config=- ark:feats ark:-"),
        "",
        "16777216",
    );
}

#[test]
fn nesting() {
    refuses(
        FORWARD,
        &"<ParallelComponent> 4 4 <NestedNnetCount> 1 <NestedNnet> 1 <Nnet> ".repeat(1000),
        "32",
    );
    refuses(
        COMPUTE,
        &chain(
            1,
            &format!("{}@{}", "IfDefined(".repeat(100_000), ")".repeat(100_000)),
        ),
        "200",
    );
    let tree = format!(
        "ContextDependency 1 0 ToPdf {}",
        "SE 0 [ 1 ] { ".repeat(100_000)
    );
    refuses("jebena inspect in", &tree, "1000");
}

#[test]
fn time() {
    refuses(COMPUTE, &chain(1, "Offset(@, 2000000000)"), "65536");
    refuses(COMPUTE, &chain(1, "Round(@, 2000000000)"), "65536");
    refuses(COMPUTE, &chain(1000, "Offset(@, 60000)"), "65536");
    refuses(
        COMPUTE,
        &chain(2000, "Sum(Offset(@, -30), Offset(@, 30))"),
        "134217728",
    );
    let taps = Vec::from_iter((0..9000).map(|tap| format!("IfDefined(Offset(@, {}))", 7 * tap)))
        .join(", ");
    let wide = chain(1, "@").replace(
        "input=n1",
        &format!("input=Append({})", taps.replace('@', "n1")),
    );
    refuses(COMPUTE, &wide, "536870912");
    refuses(FORWARD, "<Splice> 4 4 [ -2000000000 ]", "65536");
}

#[test]
fn sizes() {
    refuses(FORWARD, "<Tanh> 2000000000 2000000000", "1048576");
    refuses(COMPUTE, &chain(70_000, "@"), "131072");
    refuses(
        COMPUTE,
        &chain(1, "@").replace("input=n1", "input=Const(1, 1000000000)"),
        "",
    );
    let wide = "component name=a type=AffineComponent input-dim=1000000 output-dim=1000000";
    refuses(
        "nnet3-copy --nnet-config=in $OLDPWD/nnet3/sad.raw -",
        wide,
        "134217728",
    );
    refuses("copy-matrix in -", "rows=1 dim=2000000000 [ ]", "134217728");
    let audio = "scp:<(echo k $OLDPWD/digits/sample/sample1.wav) ark:-";
    refuses(
        &format!("compute-mfcc-feats --config=in {audio}"),
        "--frame-length=1e9",
        "65536",
    );
    refuses(
        &format!("compute-mfcc-feats --config=in {audio}"),
        "--num-mel-bins=2000000000",
        "",
    );
    refuses(
        "splice-feats --left-context=60000 --right-context=60000 ark:in ark:-",
        &format!("k [ {}]", "1 ".repeat(99)),
        "1048576",
    );
}
