//! Streams a WAV file over and over for an hour of audio, 100 ms at a time, and prints the latency and the memory.
//!
//!     cargo run --release --example stream_latency -- testdata/digits/chain testdata/digits/sample/sample1.wav

use std::time::{Duration, Instant};

use jebena::io::{self, Wave};
use jebena::{Device, FolderOptions, ModelFolder};

const PIECES_A_MINUTE: usize = 600;

/// As Linux reports it.
fn resident_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap_or("unknown")
        .trim()
        .to_owned()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, audio] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: stream_latency MODEL_DIR WAV".into());
    };
    let folder = ModelFolder::open(
        folder,
        &Device::cpu_with_threads(1)?,
        &FolderOptions::default(),
    )?;
    let wave: Wave = io::read(audio)?;
    let (mut samples, mut stream) = (
        wave.channel(0).iter().cycle(),
        folder.stream(wave.sample_rate())?,
    );
    // Filled now, so that it does not count as growth.
    let (mut times, mut frames) = (vec![Duration::MAX; 60 * PIECES_A_MINUTE], 0);
    for (time, count) in times.iter_mut().zip(1..) {
        let piece: Vec<f32> = samples
            .by_ref()
            .take(wave.sample_rate() as usize / 10)
            .copied()
            .collect();
        let start = Instant::now();
        frames += stream.push(&piece)?.rows();
        *time = start.elapsed();
        if [1, 10, 30, 60]
            .map(|minutes| minutes * PIECES_A_MINUTE)
            .contains(&count)
        {
            println!(
                "memory after minute {}: {}",
                count / PIECES_A_MINUTE,
                resident_memory()
            );
        }
    }
    frames += stream.finish()?.rows();
    times.sort();
    let [median, slow] =
        [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e3);
    println!(
        "{frames} frames; each 100 ms took {median:.3} ms at the median, {slow:.3} ms at the 99th percentile"
    );
    Ok(())
}
