//! The recogniser, live and on whole recordings.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use approx::assert_abs_diff_eq;
use jebena::io::{Context, Wave};
use jebena::{
    Device, ErrorKind, Interrupt, Precision, Recognition, Recognizer, RecognizerModel,
    RecognizerOptions, SpeakerModel,
};

const CHAIN: &str = "testdata/digits/chain";
const RATE: u32 = 8000;
const TEXT: &str = "six zero two";

/// A recording of [`TEXT`], which lasts 1.5 s.
fn speech() -> Vec<f32> {
    let wave: Wave = Context::new()
        .read("testdata/digits/sample/sample3.wav")
        .unwrap();
    wave.channel(0).to_vec()
}

/// Faint noise.
fn pause(seconds: f32) -> Vec<f32> {
    let noise = crate::scattered(1, (seconds * RATE as f32) as usize, 0).into_vec();
    noise.iter().map(|value| (10.0 * value).round()).collect()
}

fn open_with(
    folder: impl AsRef<Path>,
    change: impl FnOnce(&mut RecognizerOptions),
) -> jebena::Result<RecognizerModel> {
    let mut options = RecognizerOptions::default();
    change(&mut options);
    RecognizerModel::open(folder, &Device::cpu_with_threads(1)?, &options)
}

fn recognizer_of(folder: impl AsRef<Path>) -> Recognizer {
    Recognizer::new(&open_with(folder, |_| {}).unwrap(), RATE).unwrap()
}

fn recognize(recognizer: &mut Recognizer, samples: &[f32]) -> Recognition {
    recognizer.push(samples).unwrap();
    recognizer.finish().unwrap().unwrap()
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let path = entry.unwrap().path();
        let target = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_folder(&path, &target);
        } else {
            fs::copy(&path, &target).unwrap();
        }
    }
}

/// A copy of a folder of `testdata/digits`, with some more files.
fn folder_like(name: &str, files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(&Path::new("testdata/digits").join(name), folder.path());
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

#[test]
fn pieces_of_any_size_give_the_same_result() {
    let speech = speech();
    let mut recognizer = recognizer_of(CHAIN);
    recognizer.set_max_alternatives(3);
    let whole = recognize(&mut recognizer, &speech);
    assert_eq!(whole.text(), TEXT);
    assert_eq!(whole.alternatives[0].text(), TEXT);
    assert!(whole.alternatives.is_sorted_by(|a, b| a.score >= b.score));
    assert!(whole.words.is_sorted_by(|a, b| a.end <= b.start));

    for piece_len in [1, 799, 1601] {
        let mut recognizer = recognizer_of(CHAIN);
        recognizer.set_max_alternatives(3);
        for piece in speech.chunks(piece_len) {
            assert!(!recognizer.push(piece).unwrap());
        }
        assert_eq!(recognizer.finish().unwrap().unwrap(), whole);
    }
}

#[test]
fn recognisers_that_are_pushed_together_give_what_each_does_alone() {
    let speech = speech();
    let chain = open_with(CHAIN, |_| {}).unwrap();
    let other = open_with(CHAIN, |options| options.precision = Precision::Int16).unwrap();
    let models = [&chain, &other, &chain, &chain];
    let open = |model| Recognizer::new(model, RATE).unwrap();
    let piece_lens = [1600, 700, 5000, 1601];

    let mut recognizers = models.map(open);
    let mut refuser = open(&chain);
    let mut pieces = piece_lens.map(|len| speech.chunks(len));
    for _ in 0..speech.len().div_ceil(700) {
        let next_pieces = pieces
            .iter_mut()
            .map(|pieces| pieces.next().unwrap_or_default());
        let pushes = recognizers.iter_mut().zip(next_pieces);
        let outcomes = Recognizer::push_all(pushes.chain([(&mut refuser, &[f32::NAN][..])]));
        let successes: Vec<bool> = outcomes.iter().map(Result::is_ok).collect();
        assert_eq!(successes, [true, true, true, true, false]);
    }
    for (mut recognizer, model) in recognizers.into_iter().zip(models) {
        let together = recognizer.finish().unwrap().unwrap();
        assert_eq!(together.text(), TEXT);
        assert_eq!(together, recognize(&mut open(model), &speech));
    }
}

#[test]
fn pauses_end_utterances_and_times_run_on() {
    let speech = speech();
    let audio = [&speech[..], &pause(2.6), &speech].concat();
    let mut recognizer = recognizer_of(CHAIN);
    let mut results = Vec::new();
    for piece in audio.chunks(1600) {
        if recognizer.push(piece).unwrap() {
            assert_eq!(recognizer.partial_text().unwrap(), TEXT);
            assert_eq!(recognizer.partial_words().unwrap().len(), 3);
            results.extend(recognizer.result().unwrap());
            assert_eq!(recognizer.partial_text().unwrap(), "");
        }
    }
    results.extend(recognizer.finish().unwrap());
    results.push(recognize(&mut recognizer, &speech));

    let length = speech.len() as f64 / f64::from(RATE);
    let offsets = [0.0, length + 2.6, 2.0 * length + 2.6];
    assert_eq!(results.len(), offsets.len());
    assert_abs_diff_eq!(results[0].end, results[1].start, epsilon = 1e-9);
    for (result, offset) in results.iter().zip(offsets) {
        assert_eq!(result.text(), TEXT);
        let shift = result.words[1].start - results[0].words[1].start;
        assert_abs_diff_eq!(shift, offset, epsilon = 0.07);
    }
}

#[test]
fn the_rules_for_endpoints_can_be_changed() {
    let model = open_with(CHAIN, |options| {
        options.decoder_options = vec!["--endpoint.rule1.min-trailing-silence=0.6".into()];
    });
    let model = model.unwrap();
    let mut recognizer = Recognizer::new(&model, RATE).unwrap();
    assert!(recognizer.push(&pause(1.4)).unwrap());
    recognizer.set_endpoints(model.endpoints().with_delays(5.0, 0.1, 20.0));
    assert!(!recognizer.push(&[]).unwrap());
    recognizer.set_endpoints(model.endpoints().with_delays(5.0, 0.1, 0.5));
    assert!(recognizer.push(&[]).unwrap());
    let end = recognizer.result().unwrap().unwrap().end;
    assert!((0.6..1.4).contains(&end), "{end}");
}

#[test]
fn a_reset_drops_the_words_and_no_audio_gives_no_result() {
    let mut recognizer = recognizer_of(CHAIN);
    assert_eq!(recognizer.result().unwrap(), None);
    recognizer.push(&[0.0; 10]).unwrap();
    assert!(recognizer.is_in_utterance());
    assert_eq!(recognizer.finish().unwrap(), None);

    recognizer.push(&[speech(), pause(1.0)].concat()).unwrap();
    recognizer.reset().unwrap();
    assert!(!recognizer.is_in_utterance());
    assert!(recognizer.push(&[f32::NAN]).is_err());
    assert_eq!(recognize(&mut recognizer, &speech()).text(), TEXT);
}

#[test]
fn a_recording_gives_the_same_in_any_pieces_and_on_any_threads() {
    // The digit graph has no empty sentence, and yet the silence at the end gives no word.
    let audio = [speech(), vec![0.0; 20_800]].concat().repeat(3);
    let wanted = recognizer_of(CHAIN).transcribe(&audio).unwrap();
    let texts: Vec<String> = wanted.iter().map(Recognition::text).collect();
    assert_eq!(texts, [TEXT; 3]);

    let device = Device::cpu_with_threads(2).unwrap();
    let model = RecognizerModel::open(CHAIN, &device, &RecognizerOptions::default()).unwrap();
    let mut found = Vec::new();
    let keep = |recognition| {
        found.push(recognition);
        Ok(())
    };
    let recognizer = Recognizer::new(&model, RATE).unwrap();
    let pieces = audio.chunks(777).map(Ok);
    recognizer.transcribe_pieces(pieces, keep).unwrap();
    assert_eq!(found, wanted);
}

#[test]
fn a_grammar_limits_the_words() {
    let refusal = recognizer_of(CHAIN).set_grammar(&["six"]).unwrap_err();
    assert!(refusal.to_string().contains("takes no grammar"));

    let graph = Some("testdata/digits/look-ahead".into());
    let model = open_with(CHAIN, |options| options.graph = graph).unwrap();
    assert!(model.takes_grammars());
    let speech = speech();
    let mut recognizer = Recognizer::new(&model, RATE).unwrap();
    let own = recognize(&mut recognizer, &speech).text();
    assert!(own.starts_with("six zero"), "{own}");

    recognizer.set_grammar(&["six zero too", "nil"]).unwrap();
    assert_eq!(recognize(&mut recognizer, &speech).text(), "six zero too");
    recognizer.set_grammar(&[""; 0]).unwrap();
    recognizer.push(&speech).unwrap();
    assert!(recognizer.set_grammar(&["six"]).is_err());
    assert_eq!(recognizer.finish().unwrap().unwrap().text(), own);
}

#[test]
fn rescoring_replaces_the_language_model() {
    let read = |name| fs::read(Path::new("testdata/digits/words").join(name)).unwrap();
    let files = [
        ("rescore/G.fst", &read("G.fst")[..]),
        ("rescore/G.carpa", &read("G.carpa")),
    ];
    let best_of = |folder: &Path| {
        let mut recognizer = recognizer_of(folder);
        recognizer.set_max_alternatives(1);
        recognize(&mut recognizer, &speech()).alternatives.remove(0)
    };
    let plain = best_of(Path::new(CHAIN));
    let rescored = best_of(folder_like("chain", &files).path());
    assert_eq!(rescored.text(), TEXT);
    assert!((rescored.score - plain.score).abs() > 0.1);
}

#[test]
fn a_speaker_vector_is_made_from_the_speech_alone() {
    let speakers = SpeakerModel::open("testdata/speaker", &Device::cpu().unwrap()).unwrap();
    let mut recognizer = recognizer_of(CHAIN);
    recognizer.set_speaker_model(&speakers).unwrap();
    assert_eq!(recognize(&mut recognizer, &pause(1.0)).speaker, None);

    let audio = [pause(1.0), speech()].concat();
    let vector = recognize(&mut recognizer, &audio).speaker.unwrap();
    assert!((50..150).contains(&vector.frames), "{}", vector.frames);
    let squares: f32 = vector.values.iter().map(|value| value * value).sum();
    assert_abs_diff_eq!(squares, speakers.dim() as f32, epsilon = 1e-2);
    assert!(speakers.embed(&speech()[..2000], RATE).is_err());
}

#[test]
fn an_experiment_folder_says_how_to_make_its_features() {
    let folder = folder_like("nnet1", &[("cmvn_opts", b"--norm-vars=false\r\n")]);
    let mut recognizer = recognizer_of(folder.path());
    // Kaldi hears the same last word with this model.
    let heard = "six zero two eight";
    assert_eq!(recognizer.transcribe(&speech()).unwrap()[0].text(), heard);
    assert_eq!(recognize(&mut recognizer, &speech()).text(), heard);

    let with_deltas = folder_like("nnet1", &[("delta_opts", b"--delta-order=1")]);
    let error = open_with(with_deltas.path(), |_| {}).unwrap_err();
    assert!(error.to_string().contains("dimension 48"), "{error}");
}

#[test]
fn what_does_not_fit_is_named() {
    let message = |result: jebena::Result<RecognizerModel>| result.unwrap_err().to_string();
    let foreign = Some("testdata/digits/nnet1".into());
    let error = message(open_with(CHAIN, |options| options.graph = foreign));
    assert!(error.contains("nnet1/HCLG.fst"), "{error}");

    let config = fs::read_to_string(format!("{CHAIN}/conf/online.conf")).unwrap() + "--beam=-1\n";
    let folder = folder_like("chain", &[("conf/online.conf", config.as_bytes())]);
    let error = message(open_with(folder.path(), |_| {}));
    assert!(error.contains("`beam` must be positive"), "{error}");
}

#[test]
fn an_interrupt_loses_only_its_utterance() {
    let should_stop = Arc::new(AtomicBool::new(true));
    let flag = should_stop.clone();
    let interrupt = Interrupt::when(move || flag.load(Ordering::Relaxed));
    let model = open_with(CHAIN, |_| {}).unwrap().with_interrupt(interrupt);
    let mut recognizer = Recognizer::new(&model, RATE).unwrap();
    // An interrupt is asked only now and then.
    let error = std::iter::repeat_with(|| recognizer.push(&pause(0.2)))
        .find_map(Result::err)
        .unwrap();
    assert_eq!(error.kind(), ErrorKind::Interrupted);

    should_stop.store(false, Ordering::Relaxed);
    assert_eq!(recognize(&mut recognizer, &speech()).text(), TEXT);
}
