//! What the tools do with a GPU that is missing, full or faulty, and how often they call its driver.
//! Only the stand-in can be made so, and can count.

use crate::compare::numbers;
use crate::shell::{Shell, assert_contains, report_skipped};

fn on_stand_in() -> Option<Shell> {
    let shell = Shell::new();
    if !shell.text("jebena devices").contains("stand-in") {
        report_skipped("a test that needs the stand-in GPU");
        return None;
    }
    Some(shell)
}

/// The stand-in's count of `what`, such as "uploads", after it has run `command`.
fn count(shell: &Shell, command: &str, what: &str) -> usize {
    let log = shell.text(&format!("STANDIN_COUNTS=1 {command} 2>&1"));
    let (before, _) = log.rsplit_once(&format!(" {what}")).unwrap();
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_missing_gpu_is_named_or_done_without() {
    let shell = Shell::new();
    // The first variable hides real GPUs, and the second the stand-in.
    let forward = |use_gpu: &str| {
        format!(
            "CUDA_VISIBLE_DEVICES= STANDIN_DEVICES=0 \
             nnet-forward --use-gpu={use_gpu} nnet1/lstm.nnet ark:nnet1/feats.ark ark:-"
        )
    };
    shell.assert_same(&forward("optional"), &forward("no"));
    shell.refuses(&forward("yes"), &["--use-gpu", "CUDA driver"]);
    shell.assert_same(&forward("wait"), &forward("no"));
}

#[test]
fn a_full_gpu_shrinks_the_batch_or_says_so() {
    let Some(shell) = on_stand_in() else { return };
    // 3000 frames of 12 values, which take 144,000 bytes.
    shell.run(
        "seq -f 0.%g 36000 | paste - - - - - - - - - - - - > $OUT/rows
         (echo 'long ['; cat $OUT/rows; echo ']') > $OUT/long",
    );
    let forward = |gpu_bytes: usize, model: &str| {
        format!(
            "STANDIN_MEMORY={gpu_bytes} \
             nnet-forward --use-gpu=yes nnet1/{model}.nnet ark:$OUT/long ark:-"
        )
    };
    // A feed-forward network can take the utterance in pieces, and a recurrent one cannot.
    shell.assert_same(&forward(60_000, "splice"), &forward(1 << 30, "splice"));
    shell.refuses(&forward(60_000, "lstm"), &["out of memory", "key long"]);
    shell.refuses(&forward(100, "lstm"), &["out of memory", "does not fit"]);
}

#[test]
fn a_gpu_that_cannot_load_the_kernels_is_named_or_done_without() {
    let Some(shell) = on_stand_in() else { return };
    let forward = |use_gpu: &str| {
        format!(
            "STANDIN_COMPILER=0 nnet-forward --use-gpu={use_gpu} nnet1/lstm.nnet ark:nnet1/feats.ark ark:-"
        )
    };
    shell.assert_same(&forward("optional"), &forward("no"));
    shell.refuses(
        &forward("yes"),
        &["--use-gpu", "cannot load", "JIT_COMPILER_NOT_FOUND"],
    );
}

#[test]
fn a_fast_kernel_that_is_wrong_gives_way_to_the_plain_one() {
    let Some(shell) = on_stand_in() else { return };
    let forward = "nnet-forward --use-gpu=yes --precision=f16 \
        --feature-transform=nnet1/transform.nnet nnet1/dnn.nnet ark:nnet1/feats.ark";
    // This one verifies its own result.
    let gemm = "jebena gemm --device=gpu --type=f16 --m=70 --n=50 --k=90 --duration=0";
    for (capability, kernel) in [(75, "f16_staged"), (90, "f16_pipelined")] {
        let sound = format!("STANDIN_CAPABILITY={capability}");
        let faulty = format!("{sound} STANDIN_WRONG_FRAGMENTS=1");
        for command in [&format!("{forward} ark:/dev/null"), gemm] {
            assert!(
                !shell
                    .text(&format!("{sound} {command} 2>&1"))
                    .contains("WARNING")
            );
            let log = shell.text(&format!("{faulty} {command} 2>&1"));
            assert_eq!(log.matches("WARNING").count(), 1, "{log}");
            assert_contains(&log, &[kernel, "wrong values", "f16_plain"]);
        }
        let scores = |device: &str| numbers(&shell.text(&format!("{device} {forward} ark,t:-")));
        let wanted = scores(&sound);
        approx::assert_abs_diff_eq!(scores(&faulty)[..], wanted[..], epsilon = 1e-3);
    }
}

#[test]
fn a_small_product_loads_no_cublas_and_uploads_no_table() {
    let Some(shell) = on_stand_in() else { return };
    let gemm = |options: &str| format!("jebena gemm --device=gpu --m=70 --n=70 --k=70 {options}");
    let log_with = |policy: &str| {
        let once = gemm("--duration=0");
        shell.text(&format!(
            "STANDIN_COUNTS=1 JEBENA_CUBLAS={policy} {once} 2>&1"
        ))
    };
    assert!(!log_with("").contains("cuBLAS"));
    assert_contains(&log_with("always"), &["cuBLAS has started"]);
    // The three operands, however often they are multiplied.
    assert_eq!(count(&shell, &gemm("--duration=0.1"), "uploads"), 3);
}

#[test]
fn a_recurrence_is_replayed_from_a_few_graphs() {
    const FRAMES: usize = 600;
    let Some(shell) = on_stand_in() else { return };
    let row = "0.1 ".repeat(12) + "\n";
    shell.write("long", format!("long [\n{}]\n", row.repeat(FRAMES)));
    let forward =
        "STANDIN_COSTLESS=1 nnet-forward --use-gpu=yes nnet1/lstm.nnet ark:$OUT/long ark:/dev/null";
    let graph_launches = count(&shell, forward, "graph launches");
    assert!(graph_launches + count(&shell, forward, "kernel launches") < FRAMES / 3);
    assert!(count(&shell, forward, "graphs") < graph_launches / 4);
}
