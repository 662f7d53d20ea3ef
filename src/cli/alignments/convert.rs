//! Tools that turn alignments into phones, pdfs and posteriors.

use clap::Parser;

use super::{read_transition_ids, unsigned};
use crate::cli::job::{Entries, Job, Tally};
use crate::cli::{Outcome, Tool};
use crate::error::{Result, ensure_option};
use crate::io::{Encode, Key, Posteriors, Writer};
use crate::log::log;
use crate::model::hmm::PhoneSpan;

/// Turn alignments into their phones
#[derive(Parser)]
pub struct ToPhones {
    /// Write a file with a line for each phone: key, channel, start, duration and phone
    #[arg(long)]
    ctm_output: bool,
    /// The time of one frame, for --ctm-output
    #[arg(long, default_value_t = 0.01, value_name = "SECONDS")]
    frame_shift: f32,
    /// Repeat each phone for each of its frames
    #[arg(long)]
    per_frame: bool,
    /// Write the number of its frames after each phone
    #[arg(long)]
    write_lengths: bool,
    model: String,
    /// The table to read
    alignments: String,
    /// The table to write, or a file with --ctm-output
    output: String,
}

/// Pairs of a phone and its number of frames: `1 20 ; 54 7` in text.
struct PhoneLengths(Vec<PhoneSpan>);

impl Encode for PhoneLengths {
    fn encode(&self, writer: &mut Writer) {
        if writer.is_binary() {
            writer.count(self.0.len());
        }
        for (index, span) in self.0.iter().enumerate() {
            if index > 0 && !writer.is_binary() {
                writer.token(";");
            }
            writer.int(span.phone as i32);
            writer.count(span.frames.len());
        }
        writer.newline();
    }
}

impl ToPhones {
    fn write_ctm(&self, job: &Job, phones: Entries<Vec<PhoneSpan>>) -> Result<Tally> {
        // The default shift is just below 0.01 as an f32, and so gets three decimals, as in Kaldi.
        let decimals = if f64::from(self.frame_shift) >= 0.01 {
            2
        } else {
            3
        };
        let mut output = job.create_text(&self.output)?;
        let tally = phones.for_each(|key, spans| {
            let mut lines = Vec::new();
            let mut start = 0.0;
            for PhoneSpan { phone, frames } in spans {
                let duration = self.frame_shift * frames.len() as f32;
                lines.extend(key.as_bytes());
                lines.extend(
                    format!(" 1 {start:.decimals$} {duration:.decimals$} {phone}\n").bytes(),
                );
                start += duration;
            }
            output.write(&lines)
        })?;
        output.finish()?;
        Ok(tally)
    }
}

impl Tool for ToPhones {
    fn run(self, job: &Job) -> Result<Outcome> {
        ensure_option!(
            !(self.per_frame && self.write_lengths),
            "`per_frame` and `write_lengths` cannot be used together"
        );
        let ids = read_transition_ids(job, &self.model)?;
        let split = move |_: &Key, alignment: Vec<i32>| {
            ids.split_into_phones(unsigned(&alignment)).map(Some)
        };
        let phones = Entries::open(job, &self.alignments)?.then(split);

        let tally = if self.ctm_output {
            self.write_ctm(job, phones)?
        } else if self.write_lengths {
            phones
                .then(|_, spans| Ok(Some(PhoneLengths(spans))))
                .write(job, &self.output)?
        } else {
            let per_frame = self.per_frame;
            let list = move |_: &Key, spans: Vec<PhoneSpan>| {
                let mut list = Vec::new();
                for span in spans {
                    let repeats = if per_frame { span.frames.len() } else { 1 };
                    list.extend(std::iter::repeat_n(span.phone as i32, repeats));
                }
                Ok(Some(list))
            };
            phones.then(list).write(job, &self.output)?
        };
        log!("Done {} utterances.", tally.done);
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}

/// Turn alignments into the pdf of each frame
#[derive(Parser)]
pub struct ToPdfs {
    model: String,
    /// The table to read
    alignments: String,
    /// The table to write
    output: String,
}

impl Tool for ToPdfs {
    fn run(self, job: &Job) -> Result<Outcome> {
        let ids = read_transition_ids(job, &self.model)?;
        let to_pdfs = move |_: &Key, mut alignment: Vec<i32>| {
            for id in &mut alignment {
                *id = ids.get(*id as u32)?.pdf as i32;
            }
            Ok(Some(alignment))
        };
        let tally = Entries::open(job, &self.alignments)?
            .then(to_pdfs)
            .write(job, &self.output)?;
        log!("Converted {} alignments to pdf sequences.", tally.done);
        // As in Kaldi, an empty table is no failure.
        Ok(Outcome::Done)
    }
}

/// Turn alignments into posteriors, in which each frame has one id with the weight 1
#[derive(Parser)]
pub struct ToPosteriors {
    /// The table to read
    alignments: String,
    /// The table to write
    output: String,
}

impl Tool for ToPosteriors {
    fn run(self, job: &Job) -> Result<Outcome> {
        let tally = Entries::<Vec<i32>>::open(job, &self.alignments)?
            .then(|_, alignment| Ok(Some(Posteriors::of_alignment(alignment))))
            .write(job, &self.output)?;
        log!("Converted {} alignments.", tally.done);
        Ok(job.outcome(tally.done))
    }
}
