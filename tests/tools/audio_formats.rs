//! Compressed audio, from real encoders. Each file in `testdata/audio` holds `sweep.wav`.

use std::fs;

use jebena::io::{Context, MemoryFiles, Wave};

use crate::shell::{Shell, assert_contains, testdata};
use crate::wave_files::refuses_audio;

/// The silence that an AAC encoder puts in front. Bare frames have no place to record it.
const AAC_DELAY: usize = 1024;

fn file(name: &str) -> Vec<u8> {
    fs::read(testdata().join("audio").join(name)).unwrap()
}

fn decode(bytes: &[u8]) -> jebena::Result<Wave> {
    let mut files = MemoryFiles::default();
    files.insert("audio", bytes.to_vec());
    Context::new().with_files(files).read("audio")
}

fn wave(name: &str) -> Wave {
    decode(&file(name)).unwrap()
}

/// The energy of the difference, as a share of the original's. A shift by one sample gives over 0.3.
fn relative_error(original: &[f32], copy: &[f32]) -> f32 {
    assert_eq!(original.len(), copy.len());
    let differences = original.iter().zip(copy).map(|(a, b)| (a - b).powi(2));
    differences.sum::<f32>() / original.iter().map(|a| a.powi(2)).sum::<f32>()
}

#[test]
fn flac_gives_the_very_samples() {
    let original = wave("sweep.wav");
    assert_eq!(wave("sweep.flac"), original);
    assert_eq!(wave("piped.flac"), original);
}

#[test]
fn aiff_gives_the_very_samples() {
    let original = wave("sweep.wav");
    let mut aiff = fs::read(testdata().join("fuzz/wave/aiff")).unwrap();
    let samples = &original.channel(0)[..240];
    assert_eq!(decode(&aiff).unwrap().channel(0), samples);

    // The sizes that sox writes into a pipe.
    let sound = aiff.windows(4).position(|tag| tag == b"SSND").unwrap();
    aiff[4..8].copy_from_slice(&0x7f00_0050_u32.to_be_bytes());
    aiff[sound + 4..sound + 8].copy_from_slice(&0x7f00_0008_u32.to_be_bytes());
    assert_eq!(decode(&aiff).unwrap().channel(0), samples);
}

#[test]
fn lossy_audio_keeps_its_length_and_its_times() {
    let original = wave("sweep.wav");
    for name in ["sweep.mp3", "sweep.ogg", "sweep.m4a"] {
        let copy = wave(name);
        assert_eq!((copy.sample_rate(), copy.channels()), (8000, 2), "{name}");
        for channel in 0..2 {
            let error = relative_error(original.channel(channel), copy.channel(channel));
            assert!(error < 0.02, "{name}: {error}");
        }
    }
    let len = original.channel(1).len();
    let bare = wave("sweep.aac");
    assert!(relative_error(original.channel(1), &bare.channel(1)[AAC_DELAY..][..len]) < 0.02);
}

#[test]
fn tags_around_the_audio_change_nothing() {
    let in_front = b"ID3\x04\0\0\0\0\0\x04\xff\xfb\x90\0";
    let behind = format!("{:128}", "TAGsweep");
    for name in [
        "sweep.flac",
        "piped.flac",
        "sweep.mp3",
        "sweep.aac",
        "sweep.ogg",
    ] {
        let tagged = [in_front, &file(name)[..], behind.as_bytes()].concat();
        assert_eq!(decode(&tagged).unwrap(), wave(name), "{name}");
    }
}

#[test]
fn joined_files_are_read_to_the_end() {
    for name in ["sweep.mp3", "sweep.ogg"] {
        let once = wave(name).channel(0).len();
        let twice = decode(&file(name).repeat(2)).unwrap().channel(0).len();
        assert!(twice >= 2 * once, "{name}: {twice}");
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for name in [
        "sweep.flac",
        "piped.flac",
        "sweep.mp3",
        "sweep.ogg",
        "sweep.m4a",
        "sweep.aac",
    ] {
        let whole = file(name);
        // The last cut takes the MP3 file's tag of 128 bytes, and a little more.
        for len in [20, whole.len() / 3, whole.len() / 2, whole.len() - 130] {
            let error = decode(&whole[..len]).unwrap_err().to_string();
            assert!(error.contains("truncated"), "{name}, {len} bytes: {error}");
        }
    }
}

#[test]
fn a_file_with_a_hole_is_refused() {
    for name in [
        "sweep.flac",
        "piped.flac",
        "sweep.mp3",
        "sweep.ogg",
        "sweep.aac",
    ] {
        let mut bytes = file(name);
        let start = bytes.len() * 3 / 4;
        bytes.drain(start..start + 50);
        assert!(decode(&bytes).is_err(), "{name}");
    }
}

#[test]
fn checksums_find_any_changed_sample() {
    for name in ["sweep.flac", "piped.flac", "sweep.ogg"] {
        let whole = file(name);
        for at in (200..whole.len()).step_by(211) {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x10;
            assert!(decode(&damaged).is_err(), "{name}, byte {at}");
        }
    }
}

#[test]
fn opus_is_named_with_the_pipe_that_converts_it() {
    refuses_audio(&Shell::new(), &file("short.opus"), &["Opus", "ffmpeg"]);
}

#[test]
fn an_archive_cannot_hold_compressed_audio() {
    let shell = Shell::new();
    shell.write("x.ark", [b"u ".to_vec(), file("sweep.mp3")].concat());
    shell.refuses(
        "compute-mfcc-feats ark:$OUT/x.ark ark:-",
        &["an archive cannot hold MP3", "wav.scp"],
    );
}

#[test]
fn a_stream_of_flac_scores_as_its_wav_does() {
    let score = "jebena score --stream --dither=0 --channel=1 digits/chain - ark,t:-";
    Shell::new().assert_same(
        &format!("cat audio/piped.flac | {score}"),
        &format!("{score} < audio/sweep.wav"),
    );
}

#[test]
fn inspect_describes_audio() {
    let report = Shell::new().text("jebena inspect --json audio/sweep.m4a");
    assert_contains(
        &report,
        &[
            "\"sample_rate\": 8000",
            "\"channels\": 2",
            "\"seconds\": 0.6",
        ],
    );
}

/// With overflow checks on, as in this build, 65,281 channels make symphonia panic.
#[test]
fn a_panic_of_the_decoder_shows_only_as_an_error() {
    let mut aiff = fs::read(testdata().join("fuzz/wave/aiff")).unwrap();
    aiff[20] = 0xff;
    let shell = Shell::new();
    shell.write("x", aiff);
    let output = shell.output("jebena inspect $OUT/x");
    let messages = String::from_utf8_lossy(&output.stderr);
    assert_contains(&messages, &["ERROR (inspect)"]);
    assert!(!messages.contains("panicked"), "{messages}");
}
