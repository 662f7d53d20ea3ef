//! `jebena align`: finds when each word and phone of a corpus was said.
//!
//! `corpus` pairs recordings with their transcripts, and `groups` sorts them by speaker. The run
//! then takes a few groups at a time, so that its memory does not grow with the corpus.

mod audio;
mod corpus;
mod groups;
mod report;
mod round;

use std::path::Path;
use std::time::Instant;

use clap::Parser;

use self::report::Report;
use self::round::Run;
use super::compute::{threads, with_default_for_words};
use super::flags::Flags;
use super::recordings::{Batch, Output, format_parser};
use super::{Job, Outcome, Tool, given};
use crate::aligner::{Aligner, AlignerOptions};
use crate::error::Result;
use crate::lexicon::Dictionary;
use crate::matrix::Device;
use crate::recognizer::precision_for_words;
use crate::transcript::Format;

/// Find when each word and phone of transcribed recordings was said
#[derive(Parser)]
#[command(mut_arg("precision", with_default_for_words))]
pub struct Align {
    /// The pronunciations, in MFA's or Kaldi's form; a folder with a decoding graph can do without
    #[arg(long, value_name = "FILE")]
    dictionary: Option<String>,
    /// What to write for each recording
    #[arg(long, default_value = "textgrid", value_parser = format_parser(), ignore_case = true)]
    format: Format,
    /// The speaker is this many characters from the start of a file's name, and not its folder
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    speaker_characters: Option<u32>,
    #[command(flatten)]
    options: Flags<AlignerOptions>,
    /// Threads on the CPU; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
    /// A model of the Montreal Forced Aligner (MFA), a Kaldi folder or a Vosk folder, or its zip file
    model: String,
    /// A folder of recordings beside their .lab, .txt or .TextGrid; one such recording; or a Kaldi data directory
    corpus: String,
    /// The folder to write to
    out_dir: String,
}

impl Tool for Align {
    fn run(self, job: &Job) -> Result<Outcome> {
        let start = Instant::now();
        let threads = threads(self.num_threads)?;
        let aligner = self.load(job, threads)?;

        let batch = Batch::new(job);
        let corpus = corpus::read(&batch, &self.corpus, self.speaker_characters)?;
        let output = Output::folder(job, self.format, &self.out_dir)?;
        let mut report = Report::new(job, Path::new(&self.out_dir), &corpus);
        let mut groups = groups::by_speaker(corpus.recordings);
        groups.retain(|_| job.takes_next_entry());

        let recordings = groups.iter().flat_map(|group| &group.recordings);
        batch.expect(recordings.map(|recording| recording.utterances.len()).sum());
        for round in groups::into_rounds(groups, threads) {
            aligner.on_workers(|aligner| {
                let run = Run {
                    aligner,
                    batch: &batch,
                    output: &output,
                };
                run.align(&round, &mut report)
            })??;
        }
        report.finish(job, start.elapsed())?;
        batch.finish()
    }
}

impl Align {
    fn load(&self, job: &Job, threads: usize) -> Result<Aligner> {
        let device = Device::cpu_with_threads(threads)?;
        let mut options = AlignerOptions {
            precision: precision_for_words(&device),
            ..AlignerOptions::default()
        };
        self.options.apply(&mut options, job)?;
        let dictionary = match given(&self.dictionary) {
            Some(file) => Some(Dictionary::read(file, &job.context)?),
            None => None,
        };
        Aligner::read(&self.model, dictionary, &device, &options, &job.context)
    }
}
