//! Recognises an audio file as if it were being spoken, and prints each word with its times and its confidence.
//!
//!     cargo run --release --example recognize -- testdata/digits/chain testdata/digits/sample/sample1.wav

use anyhow::{Result, bail};
use jebena::io::{Context, Wave};
use jebena::{Device, Recognition, Recognizer, RecognizerModel, RecognizerOptions};

const PIECES_A_SECOND: usize = 5;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, audio] = &arguments[..] else {
        bail!("usage: recognize MODEL_DIR AUDIO");
    };
    let device = Device::cpu_with_threads(1)?;
    let model = RecognizerModel::open(folder, &device, &RecognizerOptions::default())?;
    let wave: Wave = Context::new().read(audio)?;
    let piece_len = (wave.sample_rate() as usize).div_ceil(PIECES_A_SECOND);

    let mut recognizer = Recognizer::new(&model, wave.sample_rate())?;
    for piece in wave.channel(0).chunks(piece_len) {
        let is_endpoint = recognizer.push(piece)?;
        if is_endpoint {
            print_words(recognizer.result()?);
        } else {
            eprintln!("so far: {}", recognizer.partial_text()?);
        }
    }
    print_words(recognizer.finish()?);
    Ok(())
}

fn print_words(recognition: Option<Recognition>) {
    for word in recognition.unwrap_or_default().words {
        let confidence = word.confidence.unwrap_or_default();
        println!(
            "{:7.2} {:7.2} {confidence:.2} {}",
            word.start, word.end, word.text
        );
    }
}
