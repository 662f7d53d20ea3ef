//! `jebena speakers`, and the speakers of `jebena transcribe`. `testdata/digits/speakers/make` has
//! recorded what Kaldi's scripts say of the same call with the same model.

use crate::compare::assert_close;
use crate::shell::{ERROR_STATUS, Shell, assert_contains};

/// A shell whose scripts start in `$OUT`, beside that folder's files and the data directory `data`.
struct Desk(Shell);

impl Desk {
    fn new() -> Self {
        let shell = Shell::new();
        shell.run(
            "cp -r digits/speakers/{call.wav,kaldi,recipe} $OUT
            ln -s $PWD/speaker $OUT/vosk
            ln -s $PWD/digits/chain $OUT/chain
            mkdir $OUT/data
            cp digits/speakers/segments $OUT/data
            echo call call.wav > $OUT/data/wav.scp
            chmod -R u+w $OUT/recipe",
        );
        Self(shell)
    }

    #[track_caller]
    fn text(&self, script: &str) -> String {
        self.0.text(&format!("cd $OUT; {script}"))
    }

    #[track_caller]
    fn refuses(&self, script: &str, parts: &[&str]) {
        self.0.refuses(&format!("cd $OUT; {script}"), parts);
    }
}

#[test]
fn the_labels_are_those_of_kaldis_scripts() {
    let desk = Desk::new();
    desk.0.write("counts", "\u{feff}other 2\r\ncall\t3");
    let options = "--window=1 --period=0.3 --cmn-by-segment --target-energy=0.7 --threshold=2";
    for (recorded, arguments) in [
        ("threshold", "recipe call.wav"),
        ("count", "--num-speakers=3 recipe/exp/xvector call.wav"),
        ("segments", "--reco2num-spk=counts recipe data"),
        ("options", &format!("{options} recipe data")),
    ] {
        assert_eq!(
            desk.text(&format!("jebena speakers {arguments}")),
            desk.text(&format!("cat kaldi/{recorded}.rttm")),
            "{recorded}"
        );
    }
}

#[test]
fn vectors_and_scores_are_those_of_kaldis_recipes() {
    let desk = Desk::new();
    for format in ["embeddings", "scores"] {
        let got = desk.text(&format!("jebena speakers --format={format} recipe data"));
        assert_close(
            format,
            &got,
            &desk.text(&format!("cat kaldi/{format}")),
            2e-3,
        );
    }
}

#[test]
fn without_a_plda_the_scores_are_cosines() {
    let desk = Desk::new();
    let cosines = desk.text("jebena speakers --format=scores vosk data | tee scores");
    let by_tools = desk.text(
        "jebena speakers --format=embeddings vosk data | ivector-normalize-length --scaleup=false ark:- ark:unit.ark
        cut -d' ' -f1,2 scores | ivector-compute-dot-products - ark:unit.ark ark:unit.ark -",
    );
    assert_close("cosines", &cosines, &by_tools, 1e-5);

    // The second and the fifth segment are the woman's.
    let speakers = desk.text(
        "rm recipe/exp/xvector/backend/plda
        jebena speakers --backend=backend --num-speakers=2 --window=4 recipe data | cut -d' ' -f8",
    );
    let speakers: Vec<&str> = speakers.lines().collect();
    let is_woman: Vec<bool> = speakers.iter().map(|&who| who == speakers[1]).collect();
    assert_eq!(is_woman, [false, true, false, false, true, false]);
}

#[test]
fn each_recording_gets_its_file_and_a_bad_one_fails_alone() {
    let desk = Desk::new();
    let run = desk.0.output(
        "cd $OUT
        echo junk > bad.wav
        jebena speakers --format=textgrid --output-dir=grids recipe bad.wav call.wav",
    );
    assert_eq!(run.status.code(), Some(ERROR_STATUS));
    assert_contains(&String::from_utf8_lossy(&run.stderr), &["Skipping bad"]);
    let grid = desk.text("cat grids/*");
    assert_contains(
        &grid,
        &["name = \"speakers\"", "xmax = 2.625", "text = \"6\""],
    );

    let log = desk.text("head -c 8000 /dev/zero | jebena speakers --raw-rate=8000 recipe - 2>&1");
    assert_contains(&log, &["no speech in stdin"]);
}

#[test]
fn a_faulty_folder_or_option_is_named() {
    let desk = Desk::new();
    let refuses = |arguments: &str, parts: &[&str]| {
        desk.refuses(&format!("jebena speakers {arguments} call.wav"), parts);
    };
    refuses("chain", &["chain", "final.raw"]);
    refuses("--num-speakers=0 recipe", &["--num-speakers"]);
    refuses("--num-speakers=2 --threshold=1 recipe", &["not both"]);
    refuses("--period=0 recipe", &["--period"]);
    refuses("--format=scores recipe", &["two voices"]);
    refuses("--format=scores --threshold=1 recipe", &["only to"]);
    desk.refuses(
        "jebena transcribe --num-speakers=2 chain call.wav",
        &["--speakers"],
    );

    let refuses_after = |damage: &str, parts: &[&str]| {
        let script = format!(
            "rm -rf broken; cp -r recipe broken; (cd broken/exp/xvector; {damage})
            jebena speakers broken call.wav"
        );
        desk.refuses(&script, parts);
    };
    refuses_after("cp -r backend other", &["2 PLDAs", "--backend"]);
    refuses_after("truncate -s 300 backend/plda", &["backend/plda"]);
    refuses_after("rm backend/transform.mat", &["plda", "dimension 8", "64"]);
    refuses_after(
        "echo [ 1 ] > backend/mean.vec",
        &["mean.vec", "dimension 1"],
    );
    refuses_after("echo many > min_chunk_size", &["min_chunk_size"]);
    refuses_after("echo junk > extract.config", &["extract.config"]);
    refuses_after("rm ../../conf/mfcc.conf", &["no mfcc.conf"]);
}

#[test]
fn a_transcript_has_a_line_for_each_turn() {
    let desk = Desk::new();
    let transcribe = "jebena transcribe --speakers=recipe --num-speakers=2";
    // The woman says "two one four two zero eight", and later "one four six six eight eight five".
    let turns = desk.text(&format!(
        "{transcribe} chain - < call.wav | cut -d' ' -f1-3"
    ));
    assert_eq!(
        Vec::from_iter(turns.lines()),
        [
            "speaker1: five zero",
            "speaker2: two one",
            "speaker1: nine four",
            "speaker2: one four",
            "speaker1: nine three"
        ]
    );

    let segments = desk.text(&format!(
        "sed -i 4,6d data/segments
        {transcribe} --window=4 --target-energy=1 --output-dir=texts chain data
        cut -d' ' -f1,2 texts/call.txt"
    ));
    assert_eq!(
        segments,
        "call-1 speaker1:\ncall-2 speaker2:\ncall-3 speaker1:\n"
    );
}
