//! The summary at the end of a run, and its two tables: each utterance's fit, and the unknown words.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::corpus::{Corpus, Line, Transcribed, Unreadable};
use crate::aligner::Alignment;
use crate::cli::Job;
use crate::error::{Result, excerpt};
use crate::log::log;
use crate::transcript::csv_field;

const FIT_HEADER: &str =
    "recording,utterance,speaker,start,end,words,unknown_words,fit,log_likelihood,problem\n";

/// How many failures, and how many unknown words, the summary lists. The tables have all.
const SHOWN_FAILURES: usize = 10;
const SHOWN_WORDS: usize = 20;

/// What came of one utterance.
#[derive(Clone)]
pub enum Outcome {
    Aligned(Alignment),
    /// With the file and the cause.
    Failed(String),
}

pub struct Report {
    fit_table: PathBuf,
    unknown_table: PathBuf,
    rows: Vec<Row>,
    /// The name and the cause of each.
    failures: Vec<String>,
    unknown_words: HashMap<String, usize>,
    speakers: HashSet<String>,
    speech_seconds: f64,
    untranscribed: usize,
}

/// One line of the table of fits.
struct Row {
    /// Minus infinity for an utterance that failed, so that it comes first.
    fit: f32,
    text: String,
}

impl Report {
    pub fn new(job: &Job, out_dir: &Path, corpus: &Corpus) -> Self {
        let path_of = |table: &str| {
            // Shards may share the folder, and a recording may have the table's name.
            let mut stem = match job.shard() {
                Some(shard) => format!("{table}.{}", shard.number()),
                None => table.to_owned(),
            };
            let stems = corpus
                .recordings
                .iter()
                .map(|one| &one.recording.output_stem);
            while stems.clone().any(|taken| taken == Path::new(&stem)) {
                stem.push('_');
            }
            out_dir.join(stem + ".csv")
        };
        let mut report = Self {
            fit_table: path_of("alignment_fit"),
            unknown_table: path_of("unknown_words"),
            rows: Vec::new(),
            failures: Vec::new(),
            unknown_words: HashMap::new(),
            speakers: HashSet::new(),
            speech_seconds: 0.0,
            untranscribed: corpus.untranscribed,
        };
        for Unreadable { recording, problem } in &corpus.unreadable {
            let name = csv_field(recording);
            report.add_failure(recording, &format!("{name},{name},,,"), problem);
        }
        report
    }

    /// `place` is the columns of the table up to `end`.
    fn add_failure(&mut self, name: &str, place: &str, problem: &str) {
        self.failures
            .push(format!("{}: {problem}", excerpt(name.as_bytes())));
        self.rows.push(Row {
            fit: f32::NEG_INFINITY,
            text: format!("{place},,,,,{}\n", csv_field(problem)),
        });
    }

    pub fn count_unknown_words(&mut self, words: &[String]) {
        for word in words {
            *self.unknown_words.entry(word.clone()).or_default() += 1;
        }
    }

    pub fn add(&mut self, transcribed: &Transcribed, line: &Line, outcome: &Outcome) {
        let name = transcribed.name_of(line);
        let names = [&transcribed.recording.name, &name, &line.speaker];
        let names = names.map(|name| csv_field(name)).join(",");
        let start = line.start;
        match outcome {
            Outcome::Aligned(alignment) => {
                self.speakers.insert(line.speaker.clone());
                self.speech_seconds += alignment.duration;
                let text = format!(
                    "{names},{start:.3},{:.3},{},{},{:.3},{:.3},\n",
                    start + alignment.duration,
                    alignment.words.len(),
                    alignment.unknown_words.len(),
                    alignment.fit,
                    alignment.log_likelihood
                );
                self.rows.push(Row {
                    fit: alignment.fit,
                    text,
                });
            }
            Outcome::Failed(problem) => {
                let end = line.end.map(|end| format!("{end:.3}")).unwrap_or_default();
                self.add_failure(&name, &format!("{names},{start:.3},{end}"), problem);
            }
        }
    }

    /// Writes the tables, and prints the summary.
    pub fn finish(mut self, job: &Job, elapsed: Duration) -> Result<()> {
        self.rows.sort_by(|a, b| a.fit.total_cmp(&b.fit));
        let rows = self.rows.iter().map(|row| row.text.as_str());
        let fits = FIT_HEADER.to_owned() + &String::from_iter(rows);
        job.context.write_file(&self.fit_table, fits.as_bytes())?;

        let unknown_words = self.unknown_words_by_count();
        let mut table = "word,count\n".to_owned();
        for (word, count) in &unknown_words {
            table += &format!("{},{count}\n", csv_field(word));
        }
        job.context
            .write_file(&self.unknown_table, table.as_bytes())?;

        job.progress.stop();
        self.log_utterances(elapsed);
        self.log_unknown_words(&unknown_words);
        Ok(())
    }

    fn unknown_words_by_count(&self) -> Vec<(&String, &usize)> {
        let mut words = Vec::from_iter(&self.unknown_words);
        words.sort_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
        words
    }

    fn log_utterances(&self, elapsed: Duration) {
        log!(
            "Aligned {} of {} utterances, by {} speakers; {:.1} s of audio in {:.2} s",
            self.rows.len() - self.failures.len(),
            self.rows.len(),
            self.speakers.len(),
            self.speech_seconds,
            elapsed.as_secs_f64()
        );
        if self.untranscribed > 0 {
            log!("Left out {} for lack of a transcript", self.untranscribed);
        }
        for failure in self.failures.iter().take(SHOWN_FAILURES) {
            log!("Failed on {failure}");
        }
        if self.failures.len() > SHOWN_FAILURES {
            log!("Failed on {} more", self.failures.len() - SHOWN_FAILURES);
        }
        log!(
            "{} has each utterance's fit, with the worst first",
            self.fit_table.display()
        );
    }

    fn log_unknown_words(&self, by_count: &[(&String, &usize)]) {
        if by_count.is_empty() {
            return;
        }
        let show =
            |(word, count): &(&String, &usize)| format!("{} ({count})", excerpt(word.as_bytes()));
        let commonest: Vec<String> = by_count.iter().take(SHOWN_WORDS).map(show).collect();
        log!(
            "{} lists the unknown words, {} in all; the commonest: {}",
            self.unknown_table.display(),
            by_count.len(),
            commonest.join(", ")
        );
    }
}
