//! Tools that copy, measure and lengthen audio.

use clap::Parser;

use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, write_now};
use crate::cli::tables::InputAndOutput;
use crate::cli::{Outcome, Tool};
use crate::error::Result;
use crate::features::SilenceOptions;
use crate::io::{AudioLength, Encoding, Wave};
use crate::log::log;

/// Copy audio, or a table of it, as WAV files of 16 bits
#[derive(Parser)]
pub struct Copy {
    #[command(flatten)]
    files: InputAndOutput,
}

impl Tool for Copy {
    fn run(self, job: &Job) -> Result<Outcome> {
        self.files
            .copy(job, "wave files", Encoding::Binary, |wave: Wave| Ok(wave))
    }
}

/// Write the seconds of each recording of a table
#[derive(Parser)]
pub struct ToDuration {
    /// Count the samples, even if a header gives their number
    #[arg(long)]
    read_entire_file: bool,
    /// A table of audio files
    audio: String,
    /// The table to write
    durations: String,
}

impl Tool for ToDuration {
    fn run(self, job: &Job) -> Result<Outcome> {
        if self.read_entire_file {
            self.measure::<false>(job)
        } else {
            self.measure::<true>(job)
        }
    }
}

impl ToDuration {
    fn measure<const TRUSTS_HEADER: bool>(&self, job: &Job) -> Result<Outcome> {
        let entries = Entries::<AudioLength<TRUSTS_HEADER>>::open(job, &self.audio)?;
        let mut writer = job.create_table(&self.durations)?;
        let mut total = 0.0;
        let mut shortest = f32::INFINITY;
        let mut longest = 0.0_f32;
        let tally = entries.for_each(|key, AudioLength { seconds }| {
            total += f64::from(seconds);
            shortest = shortest.min(seconds);
            longest = longest.max(seconds);
            write_now(&mut writer, key, &seconds)
        })?;
        writer.finish()?;
        log!("Printed duration for {} audio files.", tally.done);
        if tally.done > 0 {
            let mean = (total / tally.done as f64) as f32;
            log!("Mean duration was {mean}, min and max durations were {shortest}, {longest}");
        }
        Ok(job.outcome(tally.done))
    }
}

/// Lengthen audio by repeating its quietest piece, as a test of endpoints needs
#[derive(Parser)]
pub struct ExtendWithSilence {
    #[command(flatten)]
    options: Flags<SilenceOptions>,
    #[command(flatten)]
    files: InputAndOutput,
}

impl Tool for ExtendWithSilence {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        let extend =
            |wave: Wave| wave.map_channels(|samples| options.extend(samples, wave.sample_rate()));
        self.files
            .copy(job, "wave files", Encoding::Binary, extend)?;
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}
