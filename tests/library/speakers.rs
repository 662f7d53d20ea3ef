//! Speakers' scores, and who spoke when.

use std::fs;

use approx::assert_relative_eq;
use jebena::io::{Context, Wave};
use jebena::transcript::{Diarization, Transcript, Turn, Utterance, Word};
use jebena::{Device, DiarizationOptions, ErrorKind, Interrupt, SpeakerModel};

const FOLDER: &str = "testdata/digits/speakers";
const RATE: u32 = 8000;

fn model() -> SpeakerModel {
    SpeakerModel::open(format!("{FOLDER}/recipe"), &Device::cpu().unwrap()).unwrap()
}

fn call() -> Vec<f32> {
    let wave: Wave = Context::new().read(&format!("{FOLDER}/call.wav")).unwrap();
    wave.channel(0).to_vec()
}

fn recorded(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/kaldi/{name}")).unwrap()
}

#[test]
fn turns_and_scores_are_kaldis() {
    let model = model();
    let call = call();
    let diarization = model.diarize(&call, RATE, &DiarizationOptions::default());
    assert_eq!(
        diarization.unwrap().rttm("call"),
        recorded("threshold.rttm")
    );

    // The first two lines of `segments`, and the first of `scores`.
    let first = model.embed(&call[..25_280], RATE).unwrap();
    let second = model.embed(&call[27_680..46_160], RATE).unwrap();
    let scores = recorded("scores");
    let wanted: f32 = scores.split_whitespace().nth(2).unwrap().parse().unwrap();
    assert_relative_eq!(
        model.score(&first, &second).unwrap(),
        wanted,
        max_relative = 1e-3
    );
    assert!(model.score(&first, &second[1..]).is_err());
}

#[test]
fn any_segments_give_turns_in_order_or_an_error() {
    let model = model();
    let call = call();
    let diarize = |segments: &[_]| {
        model.diarize_segments(&call, RATE, segments, &DiarizationOptions::default())
    };
    assert_eq!(diarize(&[1.0..1.0, 2.0..2.05]).unwrap().turns, []);
    let alone = diarize(&[0.0..0.0, 1.0..1.2]).unwrap();
    assert_eq!(alone.turns, [Turn::new(1, 1.0, 1.2)]);

    let turns = diarize(&[4.0..7.0, 0.0..5.0, 0.2..0.6, 4.0..7.0])
        .unwrap()
        .turns;
    assert_eq!(turns[0].start, 0.0);
    assert_eq!(turns[turns.len() - 1].end, 7.0);
    assert!(turns.windows(2).all(|pair| pair[0].end == pair[1].start));

    for bad in [-1.0..1.0, 1.0..f64::INFINITY, f64::NAN..1.0] {
        let error = diarize(&[bad]).unwrap_err().to_string();
        assert!(error.contains("cannot run from"), "{error}");
    }
}

#[test]
fn an_interrupt_ends_the_work() {
    let interrupt = Interrupt::when(|| true);
    // An interrupt is not asked in its first 50 ms.
    std::thread::sleep(std::time::Duration::from_millis(60));
    let model = model().with_interrupt(interrupt);
    let outcome = model.diarize(&call(), RATE, &DiarizationOptions::default());
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn an_utterance_is_cut_where_its_speaker_changes() {
    let turns = vec![
        Turn::new(7, 0.0, 2.2),
        Turn::new(3, 2.2, 3.0),
        Turn::new(7, 9.0, 10.0),
    ];
    let word = |text, start| Word::new(text, start, start + 1.0);
    let words = vec![
        word("a", 0.0),
        word("b", 1.0),
        word("c", 2.0),
        word("d", 4.0),
        word("e", 7.0),
    ];
    let mut transcript = Transcript::new("call", 10.0, vec![Utterance::new(0.0, 9.0, words)]);
    transcript.label_speakers(&Diarization::new(10.0, turns));

    let describe = |utterance: &Utterance| {
        let speaker = utterance.speaker.as_ref().unwrap();
        format!(
            "{}-{} {speaker} {}",
            utterance.start,
            utterance.end,
            utterance.text()
        )
    };
    let pieces: Vec<String> = transcript.utterances.iter().map(describe).collect();
    assert_eq!(
        pieces,
        ["0-2 speaker1 a b", "2-7 speaker2 c d", "7-9 speaker1 e"]
    );
}
