//! Pushes an audio file over and over through one recogniser, 0.2 s at a time, and prints the memory and the time of
//! a push. It runs for two hours of audio, or for MINUTES.
//!
//!     cargo run --release --example recognizer_latency -- testdata/digits/chain testdata/digits/sample/sample1.wav

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use jebena::io::{Context, Wave};
use jebena::{Device, Recognizer, RecognizerModel, RecognizerOptions};

const PIECES_A_SECOND: usize = 5;
const PIECES_A_MINUTE: usize = 60 * PIECES_A_SECOND;
const MINUTES_BETWEEN_REPORTS: usize = 10;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (folder, audio, minutes) = match &arguments[..] {
        [folder, audio] => (folder, audio, 120),
        [folder, audio, minutes] => (folder, audio, minutes.parse()?),
        _ => bail!("usage: recognizer_latency MODEL_DIR AUDIO [MINUTES]"),
    };
    ensure!(minutes > 0, "MINUTES must be positive");
    let device = Device::cpu_with_threads(1)?;
    let model = RecognizerModel::open(folder, &device, &RecognizerOptions::default())?;
    let wave: Wave = Context::new().read(audio)?;
    let piece_len = wave.sample_rate() as usize / PIECES_A_SECOND;
    let mut samples = wave.channel(0).iter().copied().cycle();

    let mut recognizer = Recognizer::new(&model, wave.sample_rate())?;
    let mut words = 0;
    // Filled now, so that it does not count as growth.
    let mut times = vec![Duration::MAX; minutes * PIECES_A_MINUTE];
    for (pieces, time) in (1..).zip(&mut times) {
        let piece: Vec<f32> = samples.by_ref().take(piece_len).collect();
        let start = Instant::now();
        let is_endpoint = recognizer.push(&piece)?;
        *time = start.elapsed();

        if is_endpoint {
            words += recognizer.result()?.unwrap_or_default().words.len();
        }
        if pieces % (MINUTES_BETWEEN_REPORTS * PIECES_A_MINUTE) == 0 {
            let minute = pieces / PIECES_A_MINUTE;
            println!("memory after minute {minute}: {}", resident_memory());
        }
    }

    times.sort();
    let milliseconds = |index: usize| times[index].as_secs_f64() * 1e3;
    println!(
        "{words} words; a push took {:.3} ms at the median, and {:.3} ms at the worst",
        milliseconds(times.len() / 2),
        milliseconds(times.len() - 1)
    );
    Ok(())
}

/// As Linux reports it.
fn resident_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    size.unwrap_or("unknown").trim().to_owned()
}
