//! `jebena score`, which goes from audio to scores with a model folder.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::compare::assert_close;
use crate::shell::{JEBENA, Shell, testdata};
use crate::wave_files::{HEADER_SIZE, sample_wave};

const MFCC: &str = "compute-mfcc-feats --config=chain/conf/mfcc.conf";
const IVECTORS: &str = "ivector-extract-online2 --config=chain/conf/ivector_extractor.conf";
const COMPUTE: &str = "nnet3-compute --frame-subsampling-factor=3 \
    --online-ivectors=ark:$OUT/ivectors --online-ivector-period=10";

/// A shell in which `$OUT/vosk` is the chain model in Vosk's layout.
fn shell_with_vosk_folder() -> Shell {
    let shell = Shell::new();
    shell.run(
        "mkdir -p $OUT/vosk/{am,conf}
         cp digits/chain/final.mdl $OUT/vosk/am
         cp digits/chain/conf/mfcc.conf $OUT/vosk/conf
         cp -r digits/chain/ivector $OUT/vosk",
    );
    shell.write(
        "vosk/conf/model.conf",
        "--beam=13\n--frame-subsampling-factor=3\n--endpoint.silence-phones=1:2\n",
    );
    shell
}

#[test]
fn score_is_the_three_tools_in_turn() {
    let shell = Shell::new();
    shell.write("spk2utt", "a sample3 absent sample1\nb sample2\n");
    // Without the option each utterance is its own speaker, as in sample/spk2utt.
    for (spk2utt, option) in [
        ("sample/spk2utt", ""),
        ("$OUT/spk2utt", "--spk2utt=ark:$OUT/spk2utt"),
    ] {
        // The lines are sorted because `score` writes utterances in the order of their speakers.
        let wanted = shell.text(&format!(
            "cd digits
             {MFCC} --dither=1 scp:sample/wav.scp ark:$OUT/feats
             {IVECTORS} ark:{spk2utt} ark:$OUT/feats ark:$OUT/ivectors
             {COMPUTE} chain/final.mdl ark:$OUT/feats ark,t:- | sort"
        ));
        for threads in [1, 3] {
            let score = format!("jebena score --dither=1 --num-threads={threads} {option}");
            let got = shell.text(&format!(
                "cd digits; {score} chain scp:sample/wav.scp ark,t:- | sort"
            ));
            assert!(got == wanted, "{score}");
        }
    }
}

#[test]
fn audio_of_a_lower_rate_is_resampled_only_if_asked() {
    let shell = Shell::new();
    let mut slow = sample_wave();
    let sample_rate_field = 24..28;
    slow[sample_rate_field].copy_from_slice(&6000u32.to_le_bytes());
    shell.write("slow.wav", slow);
    for mode in ["", "--stream"] {
        let arguments = "digits/chain $OUT/slow.wav ark,t:-";
        shell.refuses(
            &format!("jebena score {mode} {arguments}"),
            &["slow.wav", "6000", "8000", "--allow-upsample"],
        );
        let scores = shell.text(&format!("jebena score {mode} --allow-upsample {arguments}"));
        assert_eq!(scores.lines().count(), 67);
    }
}

#[test]
fn both_layouts_are_read_wherever_they_lie() {
    let shell = shell_with_vosk_folder();
    let score = |folder: &str| {
        shell.text(&format!(
            "jebena score {folder} digits/sample/sample3.wav ark,t:-"
        ))
    };
    let wanted = score("digits/chain");
    assert!(wanted.starts_with("sample3  [\n"));
    assert_eq!(wanted.lines().count(), 51);

    // A Vosk folder's online.conf is not read. If it were, the frames would be too wide.
    shell.write("vosk/conf/online.conf", "--add-pitch=true\n");
    assert!(score("$OUT/vosk") == wanted);

    // Kaldi's layout, as another machine left it: the configs name paths that are gone and end
    // their lines as Windows does, and the subsampling is in a file of its own.
    shell.run(
        r#"cp -r digits/chain "$OUT/new home"
           cd "$OUT/new home"
           echo 3 > frame_subsampling_factor
           sed -i 's|=chain/|=/gone/exp/conf/tdnn_online/|; /subsampling/d; s/$/\r/' conf/*.conf"#,
    );
    assert!(score(r#""$OUT/new home""#) == wanted);
}

#[test]
fn a_folder_may_have_priors_and_normalise_its_input() {
    let shell = shell_with_vosk_folder();
    shell.run(
        r#"cd digits
           cp chain/ivector/global_cmvn.stats $OUT/vosk/am
           echo --frames-per-chunk=21 >> $OUT/vosk/conf/model.conf
           nnet3-am-copy --binary=false chain/final.mdl - |
             sed "s/<Priors>.*/<Priors> [ $(seq -s ' ' 80) ]/" > $OUT/vosk/am/final.mdl"#,
    );
    shell.run(&format!(
        "cd digits
         {MFCC} scp:sample/wav.scp ark:$OUT/feats
         {IVECTORS} ark:sample/spk2utt ark:$OUT/feats ark:$OUT/ivectors
         apply-cmvn-online chain/ivector/global_cmvn.stats ark:$OUT/feats ark:$OUT/normalised"
    ));
    // The priors apply to the output, and not to an inner node.
    for (node, option) in [
        ("output", "--use-priors"),
        ("prefinal-l", "--output-node=prefinal-l"),
    ] {
        let wanted = shell.text(&format!(
            "{COMPUTE} {option} --frames-per-chunk=21 \
                $OUT/vosk/am/final.mdl ark:$OUT/normalised ark,t:-"
        ));
        let got = shell.text(&format!(
            "cd digits; jebena score --output-node={node} $OUT/vosk scp:sample/wav.scp ark,t:-"
        ));
        assert_close(node, &got, &wanted, 0.0);
    }
}

/// Asserts that the Vosk folder is refused once the script `change` has run in it.
#[track_caller]
fn refuses_after(change: &str, parts: &[&str]) {
    let shell = shell_with_vosk_folder();
    shell.run(&format!("cd $OUT/vosk; {change}"));
    shell.refuses(
        "jebena score $OUT/vosk digits/sample/sample3.wav ark:-",
        parts,
    );
}

#[test]
fn a_folder_that_cannot_work_is_refused_by_name() {
    refuses_after("touch conf/pitch.conf", &["pitch"]);
    refuses_after("rm ivector/final.dubm", &["ivector/final.dubm"]);
    refuses_after("rm -r ivector", &["needs i-vectors"]);
    refuses_after("rm -r am", &["am/final.mdl", "conf/online.conf"]);
    refuses_after("echo --num-ceps=13 >> conf/mfcc.conf", &["13", "40"]);
    refuses_after(
        "echo --num-cepstra=13 >> conf/mfcc.conf",
        &["mfcc.conf, line 9", "--num-cepstra"],
    );
    for (option, cause) in [
        ("--add-pitch --online-pitch-config=gone.conf", "gone.conf"),
        ("--feature-type=lpc", "lpc"),
        ("--mfcc-config=cat /dev/null |", "not a file"),
    ] {
        // Without model.conf, the folder is taken to have Kaldi's layout.
        let change = format!("rm conf/model.conf; echo '{option}' > conf/online.conf");
        refuses_after(&change, &["online.conf", cause]);
    }
}

#[test]
fn a_kaldi_folder_may_have_plp_features() {
    let shell = Shell::new();
    shell.run("mkdir -p $OUT/m/conf");
    shell.write(
        "m/conf/online.conf",
        "--feature-type=plp\n--plp-config=conf/plp.conf\n",
    );
    shell.write(
        "m/conf/plp.conf",
        "--sample-frequency=8000\n--num-ceps=12\n",
    );
    shell.run("cp nnet3/all.raw $OUT/m/final.mdl");
    shell.assert_same(
        "cd digits; jebena score $OUT/m scp:sample/wav.scp ark,t:-",
        "cd digits; compute-plp-feats --config=$OUT/m/conf/plp.conf scp:sample/wav.scp ark:- \
         | nnet3-compute $OUT/m/final.mdl ark:- ark,t:-",
    );
}

#[test]
fn a_stream_without_ivectors_gives_the_whole_utterance() {
    let shell = Shell::new();
    shell.run("mkdir -p $OUT/model/conf");
    shell.write("model/conf/online.conf", "--mfcc-config=conf/mfcc.conf\n");
    shell.write(
        "model/conf/mfcc.conf",
        "--sample-frequency=8000\n--num-ceps=12\n--snip-edges=false\n",
    );
    shell.write(
        "splice.config",
        "input-node name=input dim=12\n\
         output-node name=output input=Append(Offset(input, -2), Offset(input, 3))\n",
    );
    shell.run(
        "nnet3-copy --nnet-config=$OUT/splice.config --edits=remove-orphans \
            nnet3/all.raw $OUT/model/final.mdl",
    );
    for wspecifier in ["ark:-", "ark,t:-"] {
        let arguments = format!("$OUT/model - {wspecifier} < digits/sample/sample3.wav");
        let whole = shell.bytes(&format!("jebena score {arguments}"));
        let streamed = shell.bytes(&format!("jebena score --stream {arguments}"));
        assert!(whole.len() > 10_000, "{wspecifier}");
        assert!(streamed == whole, "{wspecifier}");
    }
}

#[test]
fn a_stream_answers_before_its_input_ends() {
    // A tool that waited for the end of its input would be stopped, which fails the first read.
    let mut child = Command::new("timeout")
        .args([
            "120",
            JEBENA,
            "score",
            "--stream",
            "digits/chain",
            "-",
            "ark,t:-",
        ])
        .current_dir(testdata())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = child.stdout.take().unwrap();

    // The first output needs 17 frames, which are 200 samples long and 80 apart. The extra byte is
    // half a sample, which the reader must keep for later.
    let first_samples = 16 * 80 + 200;
    let wave = sample_wave();
    let (start, rest) = wave.split_at(HEADER_SIZE + 2 * first_samples + 1);
    input.write_all(start).unwrap();
    let mut scores = vec![0; 300];
    output.read_exact(&mut scores).unwrap();

    input.write_all(rest).unwrap();
    drop(input);
    output.read_to_end(&mut scores).unwrap();
    assert!(child.wait().unwrap().success());
    let from_file = Shell::new()
        .bytes("jebena score --stream digits/chain - ark,t:- < digits/sample/sample3.wav");
    assert!(scores == from_file);
}
