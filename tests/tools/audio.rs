//! The tools that make features.

use crate::compare::numbers;
use crate::shell::{NOTHING_DONE_STATUS, Shell, assert_contains};
use crate::wave_files::plain_wave;

#[test]
fn a_wrong_sample_rate_names_both_rates_and_the_option() {
    let output = Shell::new().output("cd digits; compute-mfcc-feats scp:sample/wav.scp ark:-");
    assert_eq!(output.status.code(), Some(NOTHING_DONE_STATUS));
    assert!(output.stdout.is_empty());
    assert_contains(
        &String::from_utf8_lossy(&output.stderr),
        &["8000 Hz", "16000", "--allow-upsample"],
    );
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let shell = Shell::new();
    for option in [
        "--frame-length=1e9",
        "--frame-shift=0",
        "--dither=nan",
        "--num-mel-bins=2",
        "--num-mel-bins=99999999",
        "--num-ceps=24",
        "--high-freq=9000",
        "--window-type=kaiser",
        "--preemphasis-coefficient=2",
        "--utt2spk=ark:utt2spk",
    ] {
        let (name, _) = option.split_once('=').unwrap();
        shell.refuses(
            &format!("cd digits; compute-mfcc-feats {option} scp:sample/wav.scp ark:-"),
            &[name],
        );
    }
}

#[test]
fn features_that_do_not_fit_the_model_are_refused() {
    let shell = Shell::new();
    // These features have 13 columns, and the chain model's have 40.
    let refuses = |command: &str, parts: &[&str]| {
        shell.refuses(
            &format!("cd digits; {command} ark:sample/mfcc.ark ark:-"),
            parts,
        );
    };
    refuses(
        "ivector-extract-online2 --config=chain/conf/ivector_extractor.conf ark:sample/spk2utt",
        &["key sample1", "13", "40"],
    );
    refuses("apply-cmvn chain/ivector/global_cmvn.stats", &["13", "40"]);
    refuses("gmm-compute-likes chain/final.mdl", &["GMM", "nnet3"]);
}

/// The log-energy of each frame of five seconds of silence, once under each key. The silence has
/// dither of deviation 3.
fn dithered_silence(keys: &str, threads: usize) -> String {
    let shell = Shell::new();
    shell.write("silence.wav", plain_wave(&[0; 40_000]));
    shell.text(&format!(
        "for key in {keys}; do echo $key $OUT/silence.wav; done |
         compute-mfcc-feats --sample-frequency=8000 --dither=3 --num-ceps=1 \
            --num-threads={threads} scp:- ark,t:-"
    ))
}

#[test]
fn dither_depends_on_the_key_alone() {
    let of_a = dithered_silence("a", 1);
    let of_b = dithered_silence("b", 1);
    assert_ne!(numbers(&of_a), numbers(&of_b));
    assert_eq!(dithered_silence("b a b", 3), format!("{of_b}{of_a}{of_b}"));
}

#[test]
fn dither_has_the_deviation_that_was_asked_for() {
    let log_energies = numbers(&dithered_silence("a", 1));
    let total_energy: f64 = log_energies.iter().map(|log| log.exp()).sum();
    // A frame has 200 samples, and removing their mean takes one degree of freedom.
    let variance = total_energy / log_energies.len() as f64 / 199.0;
    approx::assert_abs_diff_eq!(variance / 9.0, 1.0, epsilon = 0.02);
}
