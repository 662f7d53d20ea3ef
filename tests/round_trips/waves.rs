//! WAV files. The API cannot make a `Wave` from samples, so these trips start from a file's bytes.

use std::fs;

use byteorder::{LittleEndian, WriteBytesExt};
use jebena::io::{self, Encoding, Wave};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::tables::{check_table, entries};
use crate::{Scratch, config};

const PCM: u16 = 1;
const BYTES_PER_SAMPLE: u16 = 2;
/// The bytes between the RIFF size and the first sample, in the shortest header.
const REST_OF_HEADER: u32 = 36;

#[derive(Clone, Debug)]
struct Audio {
    sample_rate: u32,
    channels: u16,
    /// The first sample of each channel, then the second of each, and so on.
    samples: Vec<i16>,
}

impl Audio {
    fn wav_bytes(&self) -> std::io::Result<Vec<u8>> {
        let block_size = self.channels * BYTES_PER_SAMPLE;
        let data_size = size_of_val(self.samples.as_slice()) as u32;
        let mut bytes = b"RIFF".to_vec();
        bytes.write_u32::<LittleEndian>(REST_OF_HEADER + data_size)?;
        bytes.extend(b"WAVEfmt \x10\0\0\0");
        bytes.write_u16::<LittleEndian>(PCM)?;
        bytes.write_u16::<LittleEndian>(self.channels)?;
        bytes.write_u32::<LittleEndian>(self.sample_rate)?;
        bytes.write_u32::<LittleEndian>(self.sample_rate * u32::from(block_size))?;
        bytes.write_u16::<LittleEndian>(block_size)?;
        bytes.write_u16::<LittleEndian>(8 * BYTES_PER_SAMPLE)?;
        bytes.extend(b"data");
        bytes.write_u32::<LittleEndian>(data_size)?;
        for &sample in &self.samples {
            bytes.write_i16::<LittleEndian>(sample)?;
        }
        Ok(bytes)
    }

    fn to_wave(&self) -> Wave {
        let scratch = Scratch::new();
        let file = scratch.path("audio.wav");
        fs::write(&file, self.wav_bytes().unwrap()).unwrap();
        io::read(&file).unwrap()
    }

    fn channel(&self, channel: usize) -> Vec<f32> {
        let samples = self.samples[channel..].iter().step_by(self.channels.into());
        samples.map(|&sample| f32::from(sample)).collect()
    }
}

fn audio() -> impl Strategy<Value = Audio> {
    (1000..=192_000u32, 1..4u16, 1..100usize).prop_flat_map(|(sample_rate, channels, length)| {
        vec(any::<i16>(), usize::from(channels) * length).prop_map(move |samples| Audio {
            sample_rate,
            channels,
            samples,
        })
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_file_gives_its_samples_and_is_written_back_byte_for_byte(audio in audio()) {
        let wave = audio.to_wave();
        prop_assert_eq!(wave.sample_rate(), audio.sample_rate);
        prop_assert_eq!(wave.channels(), usize::from(audio.channels));
        for channel in 0..wave.channels() {
            prop_assert_eq!(wave.channel(channel), audio.channel(channel));
        }

        let scratch = Scratch::new();
        let copy = scratch.path("copy.wav");
        io::write(&copy, &wave, Encoding::Binary)?;
        prop_assert_eq!(fs::read(&copy)?, audio.wav_bytes()?);
    }

    #[test]
    fn in_tables(entries in entries(audio().prop_map(|audio| audio.to_wave()))) {
        check_table(&entries, Encoding::Binary, |read, written| assert_eq!(read, written))?;
    }
}
