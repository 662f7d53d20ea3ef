//! Folders whose models take pitch. `tests/conformance/pitch` compares the features with Kaldi's.

use crate::compare::assert_close;
use crate::shell::{Shell, assert_contains};

const AUDIO: &str = "digits/sample/sample3.wav";

/// `paste_matrices A B` prints the one matrix of each text archive side by side.
const PASTE: &str = "paste_matrices() { paste <(tr -d ] < $1) <(sed '1s/.*//' $2); }";

/// A shell with a Vosk folder `$OUT/m`. Its network puts out its frame and then its i-vector.
fn shell_with_echo_folder(pitch_options: &str) -> Shell {
    let shell = Shell::new();
    shell.run(
        "mkdir -p $OUT/m/{am,conf}; touch $OUT/m/conf/model.conf
         cp digits/chain/conf/mfcc.conf $OUT/m/conf; cp -r digits/chain/ivector $OUT/m",
    );
    shell.write(
        "m/am/final.mdl",
        "<Nnet3>\ninput-node name=input dim=43\ninput-node name=ivector dim=30\n\
         output-node name=output input=Append(input, ReplaceIndex(ivector, t, 0))\n\n\
         <NumComponents> 0 </Nnet3>\n",
    );
    shell.write(
        "m/conf/pitch.conf",
        format!("--sample-frequency=8000\n{pitch_options}"),
    );
    shell
}

#[test]
fn pitch_follows_the_cepstra_and_is_no_part_of_the_ivectors() {
    let shell = shell_with_echo_folder("--max-f0=300");
    let wanted = shell.text(&format!(
        "{PASTE}; echo sample3 {AUDIO} > $OUT/wav.scp
         compute-mfcc-feats --config=$OUT/m/conf/mfcc.conf scp:$OUT/wav.scp ark,t:$OUT/mfcc
         compute-and-process-kaldi-pitch-feats --config=$OUT/m/conf/pitch.conf \
            scp:$OUT/wav.scp ark,t:$OUT/pitch
         cd digits
         echo sample3 sample3 | ivector-extract-online2 \
            --config=chain/conf/ivector_extractor.conf ark:- ark:$OUT/mfcc ark:$OUT/ivectors
         paste_matrices $OUT/mfcc $OUT/pitch | nnet3-compute --online-ivector-period=10 \
            --online-ivectors=ark:$OUT/ivectors $OUT/m/am/final.mdl ark:- ark,t:-"
    ));
    let score = format!("jebena score $OUT/m {AUDIO} ark,t:-");
    assert_close("Vosk", &shell.text(&score), &wanted, 1e-4);

    shell.run("rm $OUT/m/conf/model.conf; cp digits/chain/conf/ivector_extractor.conf $OUT/m/conf");
    shell.write(
        "m/conf/online.conf",
        "--mfcc-config=conf/mfcc.conf\n--ivector-extraction-config=conf/ivector_extractor.conf\n\
         --add-pitch=true\n--online-pitch-config=/gone/conf/pitch.conf\n",
    );
    assert_close("Kaldi", &shell.text(&score), &wanted, 1e-4);
    assert_contains(&shell.text("jebena inspect --json $OUT/m"), &["pitch_dim"]);
}

#[test]
fn a_stream_has_the_pitch_of_the_first_pass() {
    let shell = shell_with_echo_folder(
        "--frames-per-chunk=10 --simulate-first-pass-online --normalization-right-context=5",
    );
    // A stream chooses its i-vectors in another way.
    let frames = |mode: &str| {
        shell.text(&format!(
            "jebena score {mode} $OUT/m {AUDIO} ark,t:- | cut -d' ' -f1-45"
        ))
    };
    assert_close("stream", &frames("--stream"), &frames(""), 1e-4);
}

#[test]
fn a_config_that_cannot_work_is_named() {
    let refuses = |options: &str, parts: &[&str]| {
        let script = format!("jebena score $OUT/m {AUDIO} ark:-");
        shell_with_echo_folder(options).refuses(&script, parts);
    };
    refuses("--min-f0=500", &["pitch.conf", "--min-f0"]);
    refuses("--frame-shift=5", &["every 5 ms", "every 10 ms"]);
    refuses("--add-raw-log-pitch", &["44 (4 of them pitch)", "43"]);
}

/// The digit GMM takes 13 columns, so two of pitch can stand in for its last cepstra.
#[test]
fn an_experiment_and_an_mfa_model_take_pitch_if_they_have_room() {
    let shell = Shell::new();
    shell.run(&format!(
        "mkdir -p $OUT/{{exp/gmm,conf,mfa}}; cp {AUDIO} $OUT; echo six zero two > $OUT/sample3.lab
         cp digits/gmm/{{final.mdl,final.mat,tree}} digits/lang/phones.txt $OUT/exp/gmm
         cp $OUT/exp/gmm/* $OUT/mfa; mv $OUT/mfa/{{final,lda}}.mat
         cat digits/gmm/mfcc.conf > $OUT/conf/mfcc.conf"
    ));
    let log_likelihood = |model: &str| {
        shell.text(&format!(
            "jebena align --dictionary=digits/lang/lexicon.txt $OUT/{model} $OUT/sample3.wav $OUT/a
             sed 1d $OUT/a/alignment_fit.csv | cut -d, -f9"
        ))
    };
    let without_pitch = log_likelihood("exp/gmm");
    shell.write("conf/pitch.conf", "--max-f0=800\n--add-delta-pitch=false\n");
    assert_eq!(log_likelihood("exp/gmm"), without_pitch);

    shell.run("echo --num-ceps=11 >> $OUT/conf/mfcc.conf");
    shell.write("exp/gmm/cmvn_opts", "--skip-dims=11:12");
    let with_pitch = log_likelihood("exp/gmm");
    assert_ne!(with_pitch, without_pitch);
    shell.write(
        "mfa/meta.json",
        r#"{"version": "3.0.0", "optional_silence_phone": "SIL", "oov_phone": "SIL",
            "features": {"sample_frequency": 8000, "high_frequency": 4000, "snip_edges": true,
                         "num_coefficients": 11, "use_pitch": true}}"#,
    );
    assert_eq!(log_likelihood("mfa"), with_pitch);

    let transcribe = "cp digits/nnet1/{HCLG.fst,words.txt} $OUT/exp/gmm
        jebena transcribe $OUT/exp/gmm $OUT/sample3.wav";
    assert_contains(&shell.text(transcribe), &["six zero two"]);
}
