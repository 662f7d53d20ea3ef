//! The times of words, as CTM files and as tables.
//!
//! A line of Kaldi's CTM has the key, the channel 1, the start and the duration in seconds, the word's
//! number, and perhaps its confidence.

use clap::Parser;

use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Outcome, Tool};
use crate::error::{Result, ensure};
use crate::fst::EPSILON;
use crate::io::{Decode, Encode, Key, Reader, TextWriter, Writer, is_write_specifier};
use crate::lattice::{Lattice, WordSpan};
use crate::log::{log, warning};

/// One line of a CTM file, with its times in frames.
pub struct CtmWord {
    pub word: u32,
    pub start: f32,
    pub frames: f32,
    pub confidence: Option<f32>,
}

pub struct CtmWriter {
    output: TextWriter,
    frame_shift: f32,
    decimals: usize,
}

impl CtmWriter {
    pub fn create(job: &Job, name: &str, frame_shift: f32, decimals: u8) -> Result<Self> {
        ensure!(
            !is_write_specifier(name),
            "a CTM is a plain file, and {name} names a table; give a name such as 1.ctm, or -"
        );
        Ok(Self {
            output: job.create_text(name)?,
            frame_shift,
            decimals: decimals.into(),
        })
    }

    pub fn write(&mut self, key: &Key, words: impl Iterator<Item = CtmWord>) -> Result<()> {
        let decimals = self.decimals;
        let mut lines = Vec::new();
        for word in words {
            let start = self.frame_shift * word.start;
            let duration = self.frame_shift * word.frames;
            lines.extend(key.as_bytes());
            lines.extend(
                format!(" 1 {start:.decimals$} {duration:.decimals$} {}", word.word).bytes(),
            );
            if let Some(confidence) = word.confidence {
                lines.extend(format!(" {confidence:.decimals$}").bytes());
            }
            lines.push(b'\n');
        }
        self.output.write(&lines)
    }

    pub fn finish(self) -> Result<()> {
        self.output.finish()
    }
}

/// A start and an end in frames.
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: f32,
    pub end: f32,
}

/// An entry of a table of times. In text it is like `0 12.5 ; 12.5 40`.
#[derive(Clone)]
pub struct Intervals(pub Vec<Interval>);

impl Interval {
    fn read(reader: &mut Reader) -> Result<Self> {
        let start = reader.real()?;
        if !reader.is_binary() && reader.at_line_end()? {
            return Err(reader.expected("an end after the start"));
        }
        let end = reader.real()?;
        Ok(Self { start, end })
    }
}

impl Decode for Intervals {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if reader.is_binary() {
            let count = reader.count()?;
            return reader.repeat(count, Interval::read).map(Self);
        }
        let mut intervals = Vec::new();
        while !reader.at_line_end()? {
            intervals.push(Interval::read(reader)?);
            if !reader.at_line_end()? && !reader.eat_bytes(b";")? {
                return Err(reader.expected("; after a start and an end"));
            }
        }
        Ok(Self(intervals))
    }
}

impl Encode for Intervals {
    fn encode(&self, writer: &mut Writer) {
        if writer.is_binary() {
            writer.count(self.0.len());
        }
        for (index, interval) in self.0.iter().enumerate() {
            if index > 0 && !writer.is_binary() {
                writer.token(";");
            }
            writer.real(interval.start);
            writer.real(interval.end);
        }
        writer.newline();
    }
}

/// Write the times of the words of word-aligned lattices that have one path each
#[derive(Parser)]
pub struct NbestToCtm {
    /// Also write the silences, as the word 0
    #[arg(long)]
    print_silence: bool,
    /// The time from one frame to the next
    #[arg(long, default_value_t = 0.01, value_name = "SECONDS")]
    frame_shift: f32,
    /// The decimals of a time; there are more if the frame shift needs them
    #[arg(long, default_value_t = 2, value_name = "N")]
    precision: u8,
    /// The table to read
    lattices: String,
    /// The CTM file to write
    output: String,
}

impl NbestToCtm {
    /// The default shift is just below 0.01 as an f32, and so gets three decimals, as in Kaldi.
    fn decimals(&self) -> u8 {
        let needed = match f64::from(self.frame_shift) {
            ..0.001 => 4,
            0.001..0.01 => 3,
            _ => 0,
        };
        self.precision.max(needed)
    }
}

fn spans_of(key: &Key, lattice: Lattice) -> Result<Option<Vec<WordSpan>>> {
    let Some(spans) = lattice.word_spans() else {
        return skip(
            key,
            format_args!("its lattice is not a single path; lattice-1best makes one"),
        );
    };
    let mut final_weights = lattice
        .states()
        .filter_map(|state| lattice.final_weight(state));
    if final_weights.any(|weight| weight.ids.frames() > 0) {
        warning!(
            "The lattice for {key} is probably not word-aligned, so its times are approximate"
        );
    }
    Ok(Some(spans))
}

impl Tool for NbestToCtm {
    fn run(self, job: &Job) -> Result<Outcome> {
        let entries = Entries::open(job, &self.lattices)?.then(spans_of);
        let mut ctm = CtmWriter::create(job, &self.output, self.frame_shift, self.decimals())?;
        let tally = entries.for_each(|key, spans| {
            let shown = spans
                .iter()
                .filter(|span| self.print_silence || span.word != EPSILON);
            let words = shown.map(|span| CtmWord {
                word: span.word,
                start: span.first_frame as f32,
                frames: span.frames as f32,
                confidence: None,
            });
            ctm.write(key, words)
        })?;
        ctm.finish()?;
        log!(
            "Converted {} linear lattices to ctm format; {} had errors.",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}
