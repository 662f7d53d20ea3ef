//! Scores many live streams of one WAV file on one thread, 100 ms at a time. It prints the time for a second of audio,
//! with a push for each stream and with one `push_all` for all of them.
//!
//!     cargo run --release --example many_streams -- testdata/digits/chain testdata/digits/sample/sample1.wav 16

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use jebena::io::{Context, Wave};
use jebena::{AudioStream, Device, FolderOptions, ModelFolder, Precision};

const PIECES_A_SECOND: usize = 10;
/// The length of each stream.
const SECONDS: usize = 20;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, audio, streams] = &arguments[..] else {
        bail!("usage: many_streams MODEL_DIR WAV STREAMS");
    };
    let streams: usize = streams.parse()?;
    let wave: Wave = Context::new().read(audio)?;
    let device = Device::cpu_with_threads(1)?;
    for precision in [Precision::F32, Precision::Int16, Precision::Int8] {
        let mut options = FolderOptions::default();
        options.precision = precision;
        let folder = ModelFolder::open(folder, &device, &options)?;
        let apart = milliseconds_a_second(&folder, &wave, streams, 1)?;
        let together = milliseconds_a_second(&folder, &wave, streams, streams)?;
        println!("{precision:?}: {apart:.2} ms apart, {together:.2} ms together");
    }
    Ok(())
}

/// Runs `count` streams, of which each call pushes to `group_size`.
fn milliseconds_a_second(
    folder: &ModelFolder,
    wave: &Wave,
    count: usize,
    group_size: usize,
) -> Result<f64> {
    let piece_len = wave.sample_rate() as usize / PIECES_A_SECOND;
    let pieces: Vec<&[f32]> = wave.channel(0).chunks_exact(piece_len.max(1)).collect();
    ensure!(
        count > 0 && !pieces.is_empty(),
        "there is no stream, or too little audio"
    );
    let open = |_| folder.stream(wave.sample_rate());
    let mut streams = (0..count).map(open).collect::<jebena::Result<Vec<_>>>()?;

    let start = Instant::now();
    for step in 0..SECONDS * PIECES_A_SECOND {
        // Each stream is at another place in the file.
        let mut next_pieces = pieces.iter().copied().cycle().skip(step % pieces.len());
        for group in streams.chunks_mut(group_size) {
            for scores in AudioStream::push_all(group.iter_mut().zip(&mut next_pieces)) {
                scores?;
            }
        }
    }
    Ok(start.elapsed().as_secs_f64() * 1e3 / (count * SECONDS) as f64)
}
