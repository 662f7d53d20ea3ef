//! Streams a WAV file over and over for an hour of audio, 100 ms at a time, and prints the latency and the memory.
//!
//!     cargo run --release --example stream_latency -- testdata/digits/chain testdata/digits/sample/sample1.wav

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jebena::io::{Context, Wave};
use jebena::{Device, FolderOptions, ModelFolder};

const PIECES_A_SECOND: usize = 10;
const PIECES_A_MINUTE: usize = 60 * PIECES_A_SECOND;
/// When the memory is printed. The last is the length of the run.
const REPORTED_MINUTES: [usize; 4] = [1, 10, 30, 60];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, audio] = &arguments[..] else {
        bail!("usage: stream_latency MODEL_DIR WAV");
    };
    let device = Device::cpu_with_threads(1)?;
    let folder = ModelFolder::open(folder, &device, &FolderOptions::default())?;
    let wave: Wave = Context::new().read(audio)?;
    let piece_len = wave.sample_rate() as usize / PIECES_A_SECOND;
    let mut samples = wave.channel(0).iter().copied().cycle();

    let mut stream = folder.stream(wave.sample_rate())?;
    let mut frames = 0;
    // Filled now, so that it does not count as growth.
    let mut times = vec![Duration::MAX; 60 * PIECES_A_MINUTE];
    for (index, time) in times.iter_mut().enumerate() {
        let piece: Vec<f32> = samples.by_ref().take(piece_len).collect();
        let start = Instant::now();
        frames += stream.push(&piece)?.rows();
        *time = start.elapsed();

        let pieces = index + 1;
        let minute = pieces / PIECES_A_MINUTE;
        if pieces % PIECES_A_MINUTE == 0 && REPORTED_MINUTES.contains(&minute) {
            println!("memory after minute {minute}: {}", resident_memory());
        }
    }
    frames += stream.finish()?.rows();

    times.sort();
    let percentile_ms = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e3;
    println!(
        "{frames} frames; each 100 ms took {:.3} ms at the median, {:.3} ms at the 99th percentile",
        percentile_ms(50),
        percentile_ms(99)
    );
    Ok(())
}

/// As Linux reports it.
fn resident_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    size.unwrap_or("unknown").trim().to_owned()
}
