//! WAV files in every encoding, and files that only pretend to be one.

use std::fs;

use byteorder::{LittleEndian, WriteBytesExt};

use crate::shell::{Shell, testdata};

/// Bytes before the first sample of a file that has only a format chunk and a data chunk.
pub const HEADER_SIZE: usize = 44;
const SAMPLE_RATE: u32 = 8000;

// The codes by which a format chunk names its encoding.
const PCM: u16 = 1;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
const IMA_ADPCM: u16 = 0x11;
/// The real code follows in an extension of the chunk.
const EXTENSIBLE: u16 = 0xfffe;

/// Speech as 16-bit PCM at 8 kHz.
pub fn sample_wave() -> Vec<u8> {
    fs::read(testdata().join("digits/sample/sample3.wav")).unwrap()
}

/// A file of one channel of 16-bit PCM at 8 kHz.
pub fn plain_wave(samples: &[i16]) -> Vec<u8> {
    wave(&format(PCM, 1, 16), &encode(samples, i16::to_le_bytes))
}

/// A tag, a size and a body, padded to an even length.
fn chunk(tag: &str, body: &[u8]) -> Vec<u8> {
    let mut chunk = tag.as_bytes().to_vec();
    chunk.write_u32::<LittleEndian>(body.len() as u32).unwrap();
    chunk.extend(body);
    if body.len() % 2 == 1 {
        chunk.push(0);
    }
    chunk
}

/// The body of a format chunk.
fn format(encoding: u16, channels: u16, bits: u16) -> Vec<u8> {
    let block_size = channels * bits / 8;
    let bytes_per_second = SAMPLE_RATE * u32::from(block_size);
    let mut body = Vec::new();
    body.write_u16::<LittleEndian>(encoding).unwrap();
    body.write_u16::<LittleEndian>(channels).unwrap();
    body.write_u32::<LittleEndian>(SAMPLE_RATE).unwrap();
    body.write_u32::<LittleEndian>(bytes_per_second).unwrap();
    body.write_u16::<LittleEndian>(block_size).unwrap();
    body.write_u16::<LittleEndian>(bits).unwrap();
    body
}

/// The body of a format chunk for one channel of f32, in the extensible form.
fn extensible_float_format() -> Vec<u8> {
    let mut body = format(EXTENSIBLE, 1, 32);
    body.write_u16::<LittleEndian>(22).unwrap(); // The size of the extension.
    body.write_u16::<LittleEndian>(32).unwrap(); // The bits of a sample that are used.
    body.write_u32::<LittleEndian>(0).unwrap(); // Where the loudspeakers stand.
    body.write_u128::<LittleEndian>(FLOAT.into()).unwrap();
    body
}

fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk("RIFF", &[b"WAVE".to_vec(), chunks.concat()].concat())
}

fn wave(format: &[u8], data: &[u8]) -> Vec<u8> {
    riff(&[chunk("fmt ", format), chunk("data", data)])
}

fn encode<const N: usize>(samples: &[i16], to_bytes: fn(i16) -> [u8; N]) -> Vec<u8> {
    samples.iter().copied().flat_map(to_bytes).collect()
}

/// The same file as [`plain_wave`] gave, with every number's bytes reversed.
fn to_big_endian(plain: &[u8]) -> Vec<u8> {
    let mut file = [b"RIFX", &plain[4..]].concat();
    let header_numbers = [
        4..8,
        16..20,
        20..22,
        22..24,
        24..28,
        28..32,
        32..34,
        34..36,
        40..44,
    ];
    for number in header_numbers {
        file[number].reverse();
    }
    for sample in file[HEADER_SIZE..].chunks_mut(2) {
        sample.reverse();
    }
    file
}

/// An RF64 file, whose true sizes are in a ds64 chunk. Another chunk follows the samples.
fn rf64(pcm16: &[u8]) -> Vec<u8> {
    let mut data = chunk("data", pcm16);
    data[4..8].fill(0xff);
    let rest = [
        chunk("fmt ", &format(PCM, 1, 16)),
        data,
        chunk("LIST", b"INFO"),
    ]
    .concat();
    // "WAVE" and the ds64 chunk take 40 bytes.
    let sizes = [40 + rest.len(), pcm16.len(), pcm16.len() / 2];
    let mut ds64: Vec<u8> = sizes
        .iter()
        .flat_map(|&size| (size as u64).to_le_bytes())
        .collect();
    ds64.extend([0; 4]); // The length of a table of other chunks' sizes.
    [
        b"RF64\xff\xff\xff\xffWAVE".to_vec(),
        chunk("ds64", &ds64),
        rest,
    ]
    .concat()
}

/// A SPHERE file of one channel at 8 kHz, with one more field in its header.
fn sphere(count: usize, field: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "NIST_1A\n   1024\nsample_rate -i 8000\nsample_count -i {count}\n{field}\nend_head\n"
    );
    [format!("{header:1024}").as_bytes(), data].concat()
}

/// Multiples of 256, which eight bits hold too. Their number is odd, so some files need padding.
fn coarse_samples() -> Vec<i16> {
    (0..2001)
        .map(|index: i32| ((index * index % 251 - 125) * 256) as i16)
        .collect()
}

/// The samples in each encoding and layout, with a name for each.
fn every_encoding(samples: &[i16]) -> Vec<(&'static str, Vec<u8>)> {
    let pcm8 = encode(samples, |sample| [(sample / 256 + 128) as u8]);
    let pcm16 = encode(samples, i16::to_le_bytes);
    let pcm24 = encode(samples, |sample| [0, sample as u8, (sample >> 8) as u8]);
    let pcm32 = encode(samples, |sample| (i32::from(sample) << 16).to_le_bytes());
    let float32 = encode(samples, |sample| {
        (f32::from(sample) / 32768.0).to_le_bytes()
    });
    let float64 = encode(samples, |sample| {
        (f64::from(sample) / 32768.0).to_le_bytes()
    });
    // The second channel is always 7.
    let stereo = encode(samples, |sample| [sample as u8, (sample >> 8) as u8, 7, 0]);
    let other_chunks = riff(&[
        chunk("JUNK", b"odd"),
        chunk("fmt ", &format(PCM, 1, 16)),
        chunk("data", &pcm16),
        chunk("LIST", b"INFOx"),
    ]);
    let pcm16_big = encode(samples, i16::to_be_bytes);
    vec![
        ("rf64", rf64(&pcm16)),
        (
            "sphere",
            sphere(samples.len(), "sample_byte_format -s2 01", &pcm16),
        ),
        (
            "sphere-big",
            sphere(samples.len(), "sample_byte_format -s2 10", &pcm16_big),
        ),
        ("pcm8", wave(&format(PCM, 1, 8), &pcm8)),
        ("pcm24", wave(&format(PCM, 1, 24), &pcm24)),
        ("pcm32", wave(&format(PCM, 1, 32), &pcm32)),
        ("float32", wave(&format(FLOAT, 1, 32), &float32)),
        ("float64", wave(&format(FLOAT, 1, 64), &float64)),
        ("stereo", wave(&format(PCM, 2, 16), &stereo)),
        ("extensible", wave(&extensible_float_format(), &float32)),
        ("other-chunks", other_chunks),
        ("big-endian", to_big_endian(&plain_wave(samples))),
    ]
}

#[test]
fn every_encoding_gives_the_same_samples() {
    let samples = coarse_samples();
    let files = every_encoding(&samples);
    // They share one archive, so the reader must also find where each ends.
    let mut archive = Vec::new();
    for (name, file) in &files {
        archive.extend(format!("{name} ").bytes());
        archive.extend(file);
    }
    let shell = Shell::new();
    shell.write("all.ark", archive);

    let wanted = [b"copy ".to_vec(), plain_wave(&samples)].concat();
    for (name, _) in files {
        // The segment runs from 0 to the end, in channel 0.
        let copy = shell.bytes(&format!(
            "echo copy {name} 0 -1 0 | extract-segments ark:$OUT/all.ark - ark:-"
        ));
        assert!(copy == wanted, "{name}");
    }
}

#[test]
fn telephone_encodings_are_expanded() {
    let shell = Shell::new();
    let mu_law = [0x00, 0xff, 0xef, 0x80].repeat(500);
    let a_law = [0x2a, 0xd5, 0xc5, 0xaa].repeat(500);
    let from_mu_law = [-32124, 0, 132, 32124];
    let from_a_law = [-32256, 8, 264, 32256];
    for (file, samples) in [
        (wave(&format(MU_LAW, 1, 8), &mu_law), from_mu_law),
        (wave(&format(A_LAW, 1, 8), &a_law), from_a_law),
        (sphere(2000, "sample_coding -s4 ulaw", &mu_law), from_mu_law),
        (sphere(2000, "sample_coding -s4 alaw", &a_law), from_a_law),
    ] {
        shell.write("x", file);
        let copy =
            shell.bytes("echo copy u 0 -1 | extract-segments \"scp:echo u $OUT/x |\" - ark:-");
        assert!(copy == [b"copy ".to_vec(), plain_wave(&samples.repeat(500))].concat());
    }
}

#[test]
fn score_mixes_channels_when_asked() {
    let shell = Shell::new();
    let halves: Vec<i16> = coarse_samples().iter().map(|sample| sample / 2).collect();
    let mut stereo = Vec::new();
    for half in &halves {
        stereo.extend([half + 1000, half - 1000]);
    }
    let stereo = encode(&stereo, i16::to_le_bytes);
    shell.write("stereo", wave(&format(PCM, 2, 16), &stereo));
    shell.write("mean", plain_wave(&halves));
    for score in ["jebena score", "jebena score --stream"] {
        shell.assert_same(
            &format!("{score} --mix-channels digits/chain - ark:- < $OUT/stereo"),
            &format!("{score} digits/chain - ark:- < $OUT/mean"),
        );
    }
    let both =
        shell.output("jebena score --mix-channels --channel=0 digits/chain $OUT/stereo ark:-");
    assert!(String::from_utf8_lossy(&both.stderr).contains("cannot be used with"));
}

/// A program that writes to a pipe cannot go back to fill in the length, and leaves a stand-in.
#[test]
fn a_file_of_unknown_length_is_read_to_its_end() {
    let shell = Shell::new();
    shell.run("echo \"piped cat $OUT/piped.wav |\" > $OUT/wav.scp");
    let file = plain_wave(&coarse_samples());
    let wanted = [b"copy ", &file[..]].concat();
    for length in [0, 0x7fff_f000, u32::MAX] {
        let mut piped = file.clone();
        piped[HEADER_SIZE - 4..HEADER_SIZE].copy_from_slice(&length.to_le_bytes());
        shell.write("piped.wav", piped);
        let copy = shell.bytes("echo copy piped 0 -1 | extract-segments scp:$OUT/wav.scp - ark:-");
        assert!(copy == wanted, "a length of {length:#x}");
    }
}

/// Asserts that the file is refused by its name and key, and with all `parts`.
#[track_caller]
pub fn refuses_audio(shell: &Shell, file: &[u8], parts: &[&str]) {
    shell.write("x", file);
    shell.refuses(
        "echo u $OUT/x | compute-fbank-feats --sample-frequency=8000 scp:- ark:-",
        &[parts, &["$OUT/x", "key u"]].concat(),
    );
}

#[test]
fn other_audio_is_named_with_the_pipe_that_converts_it() {
    let shell = Shell::new();
    refuses_audio(
        &shell,
        b"#!AMR\n\x3c\0",
        &["AMR", "ffmpeg", "/x -f wav - |"],
    );
    let shorten = sphere(1, "sample_coding -s26 pcm,embedded-shorten-v2.00", b"ajkg");
    refuses_audio(&shell, &shorten, &["SPHERE", "shorten", "sph2pipe -f wav"]);
    let adpcm = wave(&format(IMA_ADPCM, 1, 4), b"ab");
    refuses_audio(&shell, &adpcm, &["ADPCM", "ffmpeg"]);
}

#[test]
fn headerless_audio_is_named_with_the_pipe_that_gives_it_a_header() {
    let shell = Shell::new();
    // The last three begin like UTF-16 text, an MP3 frame and an AAC frame.
    for first in [
        &b""[..],
        b"\xfe\xff",
        b"\xff\xfb\x90\0",
        b"\xff\xf1\x6c\x40\x21\x3f",
    ] {
        let file = [first, &sample_wave()[HEADER_SIZE..]].concat();
        refuses_audio(&shell, &file, &["headerless", "sox -t raw"]);
    }
}

#[test]
fn audio_given_as_a_table_is_named() {
    let shell = Shell::new();
    for form in ["ark", "scp"] {
        for (file, kind) in [
            ("wav", "a WAV file"),
            ("flac", "an audio file"),
            ("mp3", "an audio file"),
            ("ogg", "an audio file"),
            ("m4a", "an audio file"),
            ("aac", "an audio file"),
        ] {
            let script = format!("compute-mfcc-feats {form}:audio/sweep.{file} ark:-");
            shell.refuses(&script, &[kind, "not a table", "scp:wav.scp"]);
        }
    }
}

#[test]
fn damaged_audio_is_refused() {
    let shell = Shell::new();
    let nan = wave(&format(FLOAT, 1, 32), &f32::NAN.to_le_bytes());
    refuses_audio(&shell, &nan, &["no number"]);
    refuses_audio(&shell, &wave(&format(PCM, 0, 16), b"ab"), &["0 channels"]);
    let short_sphere = sphere(3, "sample_n_bytes -i 2", b"abcd");
    refuses_audio(
        &shell,
        &short_sphere,
        &["truncated: 1 of the SPHERE file's"],
    );
    refuses_audio(&shell, &short_sphere[..60], &["truncated", "SPHERE header"]);
    refuses_audio(&shell, b"", &["expected a WAV file", "end of the file"]);
    // Every file that ends before its first whole sample.
    let whole = sample_wave();
    for length in 1..=HEADER_SIZE + 1 {
        refuses_audio(&shell, &whole[..length], &["WAV"]);
    }
}
