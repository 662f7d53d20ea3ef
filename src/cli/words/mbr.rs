//! Tools that find the words with the fewest expected errors, and their confidences.

use std::fmt;

use clap::Parser;

use super::times::{CtmWord, CtmWriter, Interval, Intervals};
use crate::cli::decoders::output::{WordFlags, as_integers, as_labels};
use crate::cli::job::{Entries, Job, OptionalTable, skip};
use crate::cli::lattices::{AcousticScale, PathScales};
use crate::cli::{Outcome, Tool, given};
use crate::error::Result;
use crate::io::number::show;
use crate::io::{Key, Posterior, Posteriors, TableLookup};
use crate::lattice::{Hypothesis, Lattice, LatticeWord, Sausage, Scales};
use crate::log::log;

/// How both tools decode a lattice.
#[derive(Clone, Copy)]
struct Decoder {
    scales: Scales,
    mode: Hypothesis,
}

impl Decoder {
    /// Skips a lattice that has no path.
    fn decode(
        self,
        key: &Key,
        mut lattice: Lattice,
        first_words: Option<&[u32]>,
    ) -> Result<Option<Sausage>> {
        lattice.scale(self.scales);
        let sausage = lattice.sausage(first_words, self.mode)?;
        if sausage.bins.is_empty() {
            return skip(key, format_args!("its lattice has no path"));
        }
        Ok(Some(sausage))
    }
}

/// The sums for the last line of the log.
#[derive(Default)]
struct TotalRisk {
    risk: f64,
    sentences: usize,
    words: usize,
}

impl TotalRisk {
    fn add(&mut self, risk: f32, words: usize) {
        self.risk += f64::from(risk);
        self.sentences += 1;
        self.words += words;
    }
}

impl fmt::Display for TotalRisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per_sentence = show(self.risk / self.sentences as f64);
        let per_word = show(self.risk / self.words as f64);
        write!(
            f,
            "Bayes Risk per sentence is {per_sentence} and per word, {per_word}"
        )
    }
}

/// Write the words of each lattice that have the fewest expected errors (minimum Bayes risk)
#[derive(Parser)]
pub struct MbrDecode {
    #[command(flatten)]
    scales: PathScales,
    #[command(flatten)]
    spelling: WordFlags,
    /// Write the times of the chosen words, and not those of all bins
    #[arg(long)]
    one_best_times: bool,
    /// The table to read
    lattices: String,
    /// A table to write, with the numbers of the words; '' for none
    #[arg(required = true)]
    words: Option<String>,
    /// A table to write, with the expected number of errors
    risks: Option<String>,
    /// A table to write, with the bins: the rival words at each place, and their posteriors
    sausages: Option<String>,
    /// A table to write, with the start and the end of each bin in frames
    times: Option<String>,
}

fn posteriors_of(sausage: &Sausage) -> Posteriors {
    let mut posteriors = Posteriors::default();
    for bin in &sausage.bins {
        posteriors.push_frame(bin.words.iter().map(|rival| Posterior {
            id: rival.word as i32,
            weight: rival.confidence,
        }));
    }
    posteriors
}

impl MbrDecode {
    fn times_of(&self, sausage: &Sausage, words: &[LatticeWord]) -> Intervals {
        let interval = |start, end| Interval { start, end };
        Intervals(if self.one_best_times {
            words
                .iter()
                .map(|word| interval(word.start, word.end))
                .collect()
        } else {
            sausage
                .bins
                .iter()
                .map(|bin| interval(bin.start, bin.end))
                .collect()
        })
    }
}

impl Tool for MbrDecode {
    fn run(self, job: &Job) -> Result<Outcome> {
        let decoder = Decoder {
            scales: self.scales.scales(),
            mode: Hypothesis::Improved,
        };
        let printer = self.spelling.open(job)?;
        let entries = Entries::open(job, &self.lattices)?
            .then(move |key, lattice| decoder.decode(key, lattice, None));
        let mut transcripts = OptionalTable::create(job, &self.words)?;
        let mut risks = OptionalTable::create(job, &self.risks)?;
        let mut sausages = OptionalTable::create(job, &self.sausages)?;
        let mut times = OptionalTable::create(job, &self.times)?;
        let mut total = TotalRisk::default();
        let tally = entries.for_each(|key, sausage| {
            let words = sausage.words();
            let labels: Vec<u32> = words.iter().map(|word| word.word).collect();
            total.add(sausage.risk, words.len());
            printer.print(job, key, &labels)?;
            transcripts.write(key, &as_integers(&labels))?;
            risks.write(key, &sausage.risk)?;
            sausages.write(key, &posteriors_of(&sausage))?;
            times.write(key, &self.times_of(&sausage, &words))
        })?;
        for table in [transcripts, risks, sausages, times] {
            table.finish()?;
        }
        log!("Done {} lattices.", tally.done);
        log!("Average {total}");
        Ok(job.outcome(tally.done))
    }
}

/// Write the words of word-aligned lattices as a CTM file, with times and confidences
#[derive(Parser)]
pub struct ToCtmConf {
    #[command(flatten)]
    acoustic_scale: AcousticScale,
    /// The factor of graph costs
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    lm_scale: f32,
    /// The time from one frame to the next
    #[arg(long, default_value_t = 0.01, value_name = "SECONDS")]
    frame_shift: f32,
    /// The decimals of the confidences, and of the times
    #[arg(long, default_value_t = 2, value_name = "N")]
    confidence_digits: u8,
    /// Improve the first words to those with the fewest expected errors
    #[arg(long, default_value_t = true)]
    decode_mbr: bool,
    /// Also write the gaps between words, as the word 0
    #[arg(long)]
    print_silence: bool,
    /// The table to read
    lattices: String,
    /// The CTM file to write. Before it may come a table of first words, to use in place of the best
    /// paths, and then a table of their times
    #[arg(required = true, num_args = 1..=3, value_name = "[WORDS [TIMES]] CTM")]
    rest: Vec<String>,
}

/// The tables that say where decoding starts.
struct FirstWords {
    words: TableLookup<Vec<i32>>,
    /// As in Kaldi, an utterance must be in this table, but its times play no part.
    times: Option<TableLookup<Intervals>>,
}

impl FirstWords {
    /// `None` if `tables` names no table of words.
    fn open(job: &Job, tables: &[String]) -> Result<Option<Self>> {
        let Some(words) = tables.first().filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        let times = tables.get(1).cloned();
        Ok(Some(Self {
            words: job.lookup(words)?,
            times: given(&times).map(|name| job.lookup(name)).transpose()?,
        }))
    }

    /// Skips an utterance that a table lacks.
    fn get(&mut self, key: &Key) -> Result<Option<Vec<u32>>> {
        let Some(words) = self.words.get(key)? else {
            return skip(key, format_args!("the table of first words lacks it"));
        };
        if let Some(times) = &mut self.times
            && times.get(key)?.is_none()
        {
            return skip(key, format_args!("the table of times lacks it"));
        }
        as_labels(words, "a word").map(Some)
    }
}

impl Tool for ToCtmConf {
    fn run(self, job: &Job) -> Result<Outcome> {
        let decoder = Decoder {
            scales: Scales {
                graph: self.lm_scale,
                acoustic: self.acoustic_scale.value()?,
            },
            mode: if self.decode_mbr {
                Hypothesis::Improved
            } else {
                Hypothesis::Kept
            },
        };
        let (tables, output) = self.rest.split_at(self.rest.len() - 1);
        let mut first_words = FirstWords::open(job, tables)?;
        let entries = Entries::open(job, &self.lattices)?.then(move |key, lattice| {
            let Some(table) = &mut first_words else {
                return decoder.decode(key, lattice, None);
            };
            match table.get(key)? {
                Some(words) => decoder.decode(key, lattice, Some(&words)),
                None => Ok(None),
            }
        });

        let mut ctm = CtmWriter::create(job, &output[0], self.frame_shift, self.confidence_digits)?;
        let mut total = TotalRisk::default();
        let tally = entries.for_each(|key, sausage| {
            let words = if self.print_silence {
                sausage.words_and_gaps()
            } else {
                sausage.words()
            };
            let confidences: f32 = words.iter().map(|word| word.confidence).sum();
            log!(
                "For utterance {key}, Bayes Risk {}, avg. confidence per-word {}",
                show(sausage.risk),
                show(confidences / words.len() as f32)
            );
            total.add(sausage.risk, words.len());
            let lines = words.iter().map(|word| CtmWord {
                word: word.word,
                start: word.start,
                frames: word.end - word.start,
                confidence: Some(word.confidence),
            });
            ctm.write(key, lines)
        })?;
        ctm.finish()?;
        log!("Done {} lattices.", tally.done);
        log!("Overall average {total}");
        Ok(job.outcome(tally.done))
    }
}
