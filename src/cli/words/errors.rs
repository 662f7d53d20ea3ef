//! Tools that compare hypotheses with their references. Words are compared as bytes.

use std::num::NonZeroU32;

use clap::{Parser, ValueEnum};

use crate::cli::job::{Entries, Job, skip};
use crate::cli::spread::Spread;
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure, error};
use crate::io::{Key, TableLookup, Tokens};
use crate::lattice::{WordErrors, align_word_pairs, word_errors};
use crate::log::log;
use crate::random::Random;

/// What becomes of a reference that has no hypothesis.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// It is an error
    Strict,
    /// It is left out
    Present,
    /// All its words count as deleted
    All,
}

/// The arguments with which both tools for word error rates begin.
#[derive(clap::Args)]
struct Comparison {
    /// What becomes of a reference that has no hypothesis
    #[arg(long, value_enum, default_value_t = Mode::Strict)]
    mode: Mode,
    /// A table with the true words, as text or as numbers
    references: String,
    /// A table with the recognised words
    hypotheses: String,
}

/// A table of hypotheses.
struct System {
    name: String,
    table: TableLookup<Tokens>,
    mode: Mode,
    /// How many references it has lacked.
    absent: usize,
}

/// How one system did on one or more sentences.
#[derive(Clone, Copy, Default)]
struct Score {
    errors: WordErrors,
    /// The words of the references.
    words: usize,
}

impl Score {
    fn add(&mut self, other: Self) {
        self.errors += other.errors;
        self.words += other.words;
    }
}

impl System {
    fn open(job: &Job, name: &str, mode: Mode) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            table: job.lookup(name)?,
            mode,
            absent: 0,
        })
    }

    /// `None` if the sentence is left out.
    fn score(&mut self, key: &Key, reference: &[Key]) -> Result<Option<Score>> {
        let hypothesis = self.table.get(key)?;
        self.absent += usize::from(hypothesis.is_none());
        let hypothesis = match (hypothesis, self.mode) {
            (Some(Tokens(words)), _) => words,
            (None, Mode::All) => Vec::new(),
            (None, Mode::Present) => return Ok(None),
            (None, Mode::Strict) => {
                return Err(error!("there is no hypothesis for this reference")
                    .with_hint("--mode=present leaves such references out")
                    .in_file(&self.name));
            }
        };
        Ok(Some(Score {
            errors: word_errors(reference, &hypothesis)?,
            words: reference.len(),
        }))
    }
}

/// A share as a percentage with two decimals. That of nothing is spelled as Kaldi's is.
fn percent(share: f64) -> String {
    if share.is_nan() {
        return "-nan".to_owned();
    }
    format!("{:.2}", (100.0 * share) as f32)
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}

/// Print the word error rate of hypotheses
#[derive(Parser)]
pub struct ComputeWer {
    #[command(flatten)]
    comparison: Comparison,
}

impl Tool for ComputeWer {
    const IGNORED: &[&[&str]] = &[&["text"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        let Comparison {
            mode,
            references,
            hypotheses,
        } = self.comparison;
        let mut system = System::open(job, &hypotheses, mode)?;
        let mut total = Score::default();
        let mut sentences = 0;
        let mut wrong_sentences = 0;
        Entries::open(job, &references)?.for_each(|key, Tokens(reference)| {
            if let Some(score) = system.score(key, &reference)? {
                total.add(score);
                sentences += 1;
                wrong_sentences += usize::from(score.errors.total() > 0);
            }
            Ok(())
        })?;

        let Score { errors, words } = total;
        let WordErrors {
            insertions,
            deletions,
            substitutions,
        } = errors;
        let errors = errors.total();
        let word_rate = percent(share(errors, words));
        let sentence_rate = percent(share(wrong_sentences, sentences));
        let absent = system.absent;
        let remark = if absent > 0 { " [PARTIAL]" } else { "" };
        job.print(&format!(
            "%WER {word_rate} [ {errors} / {words}, {insertions} ins, {deletions} del, {substitutions} sub ]{remark}\n\
             %SER {sentence_rate} [ {wrong_sentences} / {sentences} ]\n\
             Scored {sentences} sentences, {absent} not present in hyp.\n"
        ))
    }
}

/// Print a word error rate with its 95% confidence interval, or compare two systems
#[derive(Parser)]
pub struct Bootstrap {
    /// How many test sets to draw from the sentences, with replacement
    #[arg(long, default_value = "10000", value_name = "N")]
    replications: NonZeroU32,
    #[command(flatten)]
    comparison: Comparison,
    /// The words that a second system recognised
    other_hypotheses: Option<String>,
}

/// A normal distribution has 95% of its mass within this many standard deviations of its mean.
const DEVIATIONS_OF_95_PERCENT: f64 = 1.96;

/// Describes the error rates of the drawn test sets.
fn confidence_interval(rates: &Spread) -> String {
    let mean = rates.mean();
    let margin = DEVIATIONS_OF_95_PERCENT * rates.deviation();
    format!(
        "%WER {} 95% Conf Interval [ {}, {} ]",
        percent(mean),
        percent(mean - margin),
        percent(mean + margin)
    )
}

impl Bootstrap {
    /// For each system, its score on each sentence that no system leaves out.
    fn scores(&self, job: &Job) -> Result<Vec<Vec<Score>>> {
        let Comparison {
            mode,
            references,
            hypotheses,
        } = &self.comparison;
        let mut systems = vec![System::open(job, hypotheses, *mode)?];
        if let Some(name) = given(&self.other_hypotheses) {
            systems.push(System::open(job, name, *mode)?);
        }
        let mut scores = vec![Vec::new(); systems.len()];
        Entries::open(job, references)?.for_each(|key, Tokens(reference)| {
            let mut sentence = Vec::new();
            for system in &mut systems {
                sentence.extend(system.score(key, &reference)?);
            }
            if sentence.len() == systems.len() {
                for (list, score) in scores.iter_mut().zip(sentence) {
                    list.push(score);
                }
            }
            Ok(())
        })?;
        Ok(scores)
    }
}

impl Tool for Bootstrap {
    /// The bootstrap of Bisani and Ney (2004). The seed is fixed, so a run can be repeated.
    fn run(self, job: &Job) -> Result<Outcome> {
        let scores = self.scores(job)?;
        let sentences = scores[0].len();
        let mut random = Random::new(0);
        let mut rates = vec![Spread::default(); scores.len()];
        let mut improvements = 0;
        for _ in 0..self.replications.get() {
            let mut totals = vec![Score::default(); scores.len()];
            for _ in 0..sentences {
                let drawn = random.below(sentences);
                for (total, list) in totals.iter_mut().zip(&scores) {
                    total.add(list[drawn]);
                }
            }
            for (spread, total) in rates.iter_mut().zip(&totals) {
                // A set with no words has no rate.
                if total.words > 0 {
                    spread.add(share(total.errors.total(), total.words));
                }
            }
            if let [first, second] = totals[..] {
                improvements += usize::from(second.errors.total() < first.errors.total());
            }
        }

        let mut text = String::new();
        for (index, spread) in rates.iter().enumerate() {
            text += &format!("Set{}: {}\n", index + 1, confidence_interval(spread));
        }
        if rates.len() > 1 {
            let probability = percent(share(improvements, self.replications.get() as usize));
            text += &format!("Probability of Set2 improving Set1: {probability}\n");
        }
        job.print(&text)
    }
}

/// Pair the words of two texts with the fewest errors, as in: a a ; b <eps> ; c d
#[derive(Parser)]
pub struct AlignText {
    /// What stands opposite an inserted or a deleted word; no text may have it
    #[arg(long, default_value = "<eps>", value_name = "WORD")]
    special_symbol: String,
    /// What stands between the pairs
    #[arg(long, default_value = ";", value_name = "WORD")]
    separator: String,
    /// A table with the true words
    references: String,
    /// A table with the recognised words
    hypotheses: String,
    /// The table to write
    output: String,
}

fn as_word(option: &str, text: &str) -> Result<Key> {
    ensure!(
        !text.is_empty() && !text.contains(|c: char| c.is_ascii_whitespace()),
        "{option} must be one word"
    );
    Ok(Key::new(text))
}

impl Tool for AlignText {
    fn run(self, job: &Job) -> Result<Outcome> {
        let gap = as_word("--special-symbol", &self.special_symbol)?;
        let separator = as_word("--separator", &self.separator)?;
        let mut hypotheses = job.lookup::<Tokens>(&self.hypotheses)?;
        let hypotheses_name = self.hypotheses;
        let align = move |key: &Key, Tokens(reference)| {
            let Some(Tokens(hypothesis)) = hypotheses.get(key)? else {
                return skip(key, format_args!("it is not in {hypotheses_name}"));
            };
            let has_gap = || {
                error!("the text has the word {gap}").with_hint("choose another --special-symbol")
            };
            if reference.contains(&gap) {
                return Err(has_gap());
            }
            if hypothesis.contains(&gap) {
                return Err(has_gap().in_file(&hypotheses_name));
            }
            let mut words = Vec::new();
            for pair in align_word_pairs(&reference, &hypothesis)? {
                if !words.is_empty() {
                    words.push(separator.clone());
                }
                words.push(pair.reference.unwrap_or(&gap).clone());
                words.push(pair.hypothesis.unwrap_or(&gap).clone());
            }
            Ok(Some(Tokens(words)))
        };
        let tally = Entries::open(job, &self.references)?
            .then(align)
            .write(job, &self.output)?;
        log!(
            "Done {} sentences, failed for {}",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}
