//! The tools of speaker verification. A *trial* is a line with two keys, whose vectors get a score.

use std::collections::HashMap;

use clap::Parser;

use super::Count;
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, skip};
use crate::cli::spread::Spread;
use crate::cli::{Binary, Outcome, Tool, given};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::fst::text::split_fields;
use crate::io::number::{FILE_DIGITS, show, show_digits};
use crate::io::{Key, Reader};
use crate::log::{log, warning};
use crate::speaker::error_rate::EqualErrorRate;
use crate::speaker::plda::{Plda, PldaOptions, Whitened};
use crate::speaker::vectors::{check_dim, dot};

/// The significant digits of the percentage that `compute-eer` prints.
const EER_DIGITS: usize = 4;

/// Copy a PLDA, and smooth it if asked
#[derive(Parser)]
pub struct CopyPlda {
    #[command(flatten)]
    binary: Binary,
    /// Add this share of the covariance between speakers to that within each
    #[arg(long, default_value_t = 0.0, value_name = "SHARE")]
    smoothing: f32,
    /// The file to read
    plda: String,
    /// The file to write
    output: String,
}

impl Tool for CopyPlda {
    /// Kaldi accepts the options of scoring here, and does not use them either.
    const IGNORED: &[&[&str]] = &[&["normalize-length", "simple-length-normalization"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let mut plda: Plda = job.read(&self.plda)?;
        plda.smooth(self.smoothing.into())?;
        job.write(&self.output, &plda, self.binary.encoding())?;
        Ok(Outcome::Done)
    }
}

/// Score trials by a PLDA's log-likelihood ratio
#[derive(Parser)]
pub struct PldaScoring {
    #[command(flatten)]
    options: Flags<PldaOptions>,
    /// A table of how many utterances each speaker's vector is the mean of; without it, 1
    #[arg(long, value_name = "TABLE")]
    num_utts: Option<String>,
    plda: String,
    /// The table of the speakers' vectors
    speakers: String,
    /// The table of the vectors to test
    tests: String,
    /// A file with a speaker and a test on each line
    trials: String,
    /// The file to write those lines to, each with its score
    output: String,
}

impl Tool for PldaScoring {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        let plda: Plda = job.read(&self.plda)?;
        let mut counts = given(&self.num_utts)
            .map(|name| job.lookup::<Count>(name))
            .transpose()?;

        let mut scales = Spread::default();
        let mut whiten = |vector: &[f32], utterances: usize| -> Result<Whitened> {
            let whitened = plda.whiten(vector, utterances, options)?;
            scales.add(whitened.scale);
            Ok(whitened)
        };
        let speakers = read_all(job, &self.speakers, |key, vector| {
            let count = match &mut counts {
                Some(counts) => counts.get(key)?,
                None => Some(Count(1)),
            };
            let Some(Count(utterances)) = count else {
                return skip(key, format_args!("--num-utts has no count for it"));
            };
            Ok(Some(plda.enrol(&whiten(vector, utterances)?, utterances)))
        })?;
        let tests = read_all(job, &self.tests, |_, vector| whiten(vector, 1).map(Some))?;
        log!("Average renormalization scale was {}", show(scales.mean()));

        score_trials(job, &self.trials, &self.output, |speaker, test| {
            let Some(enrolled) = speakers.get(speaker) else {
                return lacks(&self.speakers, speaker);
            };
            let Some(whitened) = tests.get(test) else {
                return lacks(&self.tests, test);
            };
            Ok(Some(enrolled.score(whitened)))
        })
    }
}

/// What `prepare` makes of each vector of a table. It may skip some, but not all.
fn read_all<T>(
    job: &Job,
    table: &str,
    mut prepare: impl FnMut(&Key, &[f32]) -> Result<Option<T>>,
) -> Result<HashMap<Key, T>> {
    let mut all = HashMap::new();
    let tally = Entries::<Vec<f32>>::open(job, table)?.for_each(|key, vector| {
        ensure!(!all.contains_key(key), "the key is listed twice");
        if let Some(prepared) = prepare(key, &vector)? {
            all.insert(key.clone(), prepared);
        }
        Ok(())
    })?;
    let skipped = tally.done - all.len();
    log!("Read {} iVectors, errors on {skipped}", all.len());
    if all.is_empty() {
        return Err(error!("it holds no vector that can be scored").in_file(table));
    }
    Ok(all)
}

/// Score trials by the dot product of their vectors
#[derive(Parser)]
pub struct DotProducts {
    /// A file with two keys on each line
    trials: String,
    /// The table of the first keys' vectors
    firsts: String,
    /// The table of the second keys' vectors
    seconds: String,
    /// The file to write those lines to, each with its score
    output: String,
}

impl Tool for DotProducts {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut firsts = job.lookup::<Vec<f32>>(&self.firsts)?;
        let mut seconds = job.lookup::<Vec<f32>>(&self.seconds)?;
        score_trials(job, &self.trials, &self.output, |first, second| {
            let Some(a) = firsts.get(first)? else {
                return lacks(&self.firsts, first);
            };
            let Some(b) = seconds.get(second)? else {
                return lacks(&self.seconds, second);
            };
            check_dim(&b, a.len(), &format!("that of {first} has"))
                .map_err(|error| error.at_key(second).in_file(&self.seconds))?;
            Ok(Some(dot(&a, &b)))
        })
    }
}

/// Warns that a trial is passed over.
fn lacks(table: &str, key: &Key) -> Result<Option<f64>> {
    warning!("Skipping a trial: {table} has no vector for {key}");
    Ok(None)
}

/// Writes each trial for which `score` has a score.
fn score_trials(
    job: &Job,
    trials: &str,
    output: &str,
    mut score: impl FnMut(&Key, &Key) -> Result<Option<f64>>,
) -> Result<Outcome> {
    let mut scores = Spread::default();
    let mut skipped = 0;
    let writer = job.context.open_with(trials, |reader| {
        let mut writer = job.create_text(output)?;
        for_each_pair(reader, "two keys", |first, second| {
            let Some(score) = score(&Key::new(first), &Key::new(second))? else {
                skipped += 1;
                return Ok(());
            };
            scores.add(score);
            let rest = show_digits(score as f32, FILE_DIGITS) + "\n";
            writer.write(&[first, second, rest.as_bytes()].join(&b' '))
        })?;
        Ok(writer)
    })?;
    // A command that gave the trials may have failed, so the output is kept only now.
    writer.finish()?;
    if scores.count > 0 {
        log!(
            "Mean score was {}, standard deviation was {}",
            show(scores.mean()),
            show(scores.deviation())
        );
    }
    log!("Processed {} trials, {skipped} had errors.", scores.count);
    Ok(job.outcome(scores.count))
}

/// Gives `visit` the two fields of each line that is not blank. `wanted` says what they should be.
/// They stay bytes, since keys may be in any character set.
fn for_each_pair(
    reader: &mut Reader,
    wanted: &str,
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    reader.require_text()?;
    let mut number = 0;
    while let Some(line) = reader.line()? {
        number += 1;
        let fields: Vec<&[u8]> = split_fields(&line).collect();
        let visited = match fields[..] {
            [] => Ok(()),
            [first, second] => visit(first, second),
            _ => Err(error!("expected {wanted}, found \"{}\"", excerpt(&line))),
        };
        visited.map_err(|error| match error.file() {
            Some(_) => error,
            None => error.at_line(number),
        })?;
        // Files that were joined with `cat` have their byte-order marks in the middle.
        reader.skip_byte_order_mark()?;
    }
    Ok(())
}

/// Print the equal error rate of scored trials, in per cent
#[derive(Parser)]
pub struct ComputeEer {
    /// A file with a score and then "target" or "nontarget" on each line
    scores: String,
}

impl Tool for ComputeEer {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut targets = Vec::new();
        let mut nontargets = Vec::new();
        let wanted = "a score and then target or nontarget";
        let add = |score: &[u8], label: &[u8]| {
            let score = match String::from_utf8_lossy(score).parse::<f32>() {
                Ok(number) if !number.is_nan() => number,
                _ => bail!("expected a score, found {}", excerpt(score)),
            };
            match label {
                b"target" => targets.push(score),
                b"nontarget" => nontargets.push(score),
                _ => bail!("expected target or nontarget, found {}", excerpt(label)),
            }
            Ok(())
        };
        job.context
            .open_with(&self.scores, |reader| for_each_pair(reader, wanted, add))?;
        let eer =
            EqualErrorRate::of(targets, nontargets).map_err(|error| error.in_file(&self.scores))?;
        let percent = 100.0 * f64::from(eer.rate);
        log!(
            "Equal error rate is {}%, at threshold {}",
            show(percent),
            show(eer.threshold)
        );
        // As in Kaldi, the line has no end.
        job.print(&show_digits(percent, EER_DIGITS))
    }
}
