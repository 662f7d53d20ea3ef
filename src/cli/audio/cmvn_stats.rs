//! Tools for the less usual CMVN statistics: those of telephone calls, and altered ones.

use std::collections::BTreeMap;

use clap::Parser;

use super::report;
use crate::cli::job::{Entries, Job, Tally, skip};
use crate::cli::{Outcome, Tool};
use crate::error::{Error, Result, ensure, error};
use crate::features::CmvnStats;
use crate::io::Key;
use crate::io::options::parse_list;
use crate::log::{log, warning};
use crate::matrix::Matrix;

/// Change CMVN statistics so that they leave some columns alone, or give their means and variances
#[derive(Parser)]
pub struct Modify {
    /// Write a row of means and a row of variances
    #[arg(long)]
    convert_to_mean_and_var: bool,
    /// [COLUMNS] STATS OUTPUT: the columns, such as 13:14:15, and two tables
    #[arg(num_args = 2..=3, required = true, action = clap::ArgAction::Set, value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

impl Tool for Modify {
    fn run(mut self, job: &Job) -> Result<Outcome> {
        let output = self.arguments.pop().unwrap_or_default();
        let input = self.arguments.pop().unwrap_or_default();
        let columns = match self.arguments.pop() {
            Some(list) if !list.is_empty() => parse_list("columns", &list).map_err(|_| {
                error!("expected columns between colons, such as 13:14:15, found {list}")
            })?,
            _ => Vec::new(),
        };
        let modify = move |key: &Key, mut stats: CmvnStats| {
            stats.make_neutral(&columns)?;
            if !self.convert_to_mean_and_var {
                Ok(Some(stats.to_matrix()))
            } else if stats.count > 0.0 {
                Ok(Some(stats.means_and_variances()))
            } else {
                skip(key, format_args!("its count is {}", stats.count))
            }
        };
        let tally = Entries::open(job, &input)?
            .then(modify)
            .write(job, &output)?;
        log!("Modified {} sets of stats.", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Gather CMVN statistics for each side of a call, mostly from the frames in which it is the louder
#[derive(Parser)]
pub struct TwoChannel {
    /// The weight of a frame for the side whose first column is lower
    #[arg(long, default_value_t = 0.01, value_name = "X")]
    quieter_channel_weight: f32,
    /// A file with lines of RECORDING CALL SIDE, such as reco2file_and_channel
    sides: String,
    /// A table with the features of each recording
    features: String,
    /// The table to write
    output: String,
}

/// One side of a call.
struct Side {
    key: Key,
    features: Matrix,
}

impl Tool for TwoChannel {
    fn run(self, job: &Job) -> Result<Outcome> {
        let calls = read_calls(job, &self.sides)?;
        let mut table = job.lookup::<Matrix>(&self.features)?;
        let mut writer = job.create_table(&self.output)?;
        let mut tally = Tally::default();
        for (call, recordings) in calls {
            let is_pair = recordings.len() == 2;
            if !is_pair {
                let count = recordings.len();
                warning!("The call {call} has {count} sides, not 2, so each is taken alone");
            }
            let group_len = if is_pair { 2 } else { 1 };
            for group in recordings.chunks(group_len) {
                let mut sides = Vec::new();
                for key in group.iter().cloned() {
                    let features = table.get(&key)?;
                    tally.count(features.is_some());
                    match features {
                        Some(features) => sides.push(Side { key, features }),
                        None => warning!("Skipping {key}: it is not in {}", self.features),
                    }
                }
                for (side, stats) in sides.iter().zip(self.stats_of(&sides)?) {
                    writer.write(&side.key, &stats)?;
                }
            }
        }
        writer.finish()?;
        Ok(report(job, tally))
    }
}

impl TwoChannel {
    /// Only two sides of the same length can be compared. Any others count in full.
    fn stats_of(&self, sides: &[Side]) -> Result<Vec<CmvnStats>> {
        if let [first, second] = sides {
            if first.features.rows() == second.features.rows() {
                let weight = self.quieter_channel_weight;
                let stats = CmvnStats::of_call(&first.features, &second.features, weight)
                    .map_err(|error| error.at_key(&second.key).in_file(&self.features))?;
                return Ok(stats.into());
            }
            warning!(
                "{} has {} frames, but {} has {}, so each is taken alone",
                first.key,
                first.features.rows(),
                second.key,
                second.features.rows()
            );
        }
        let alone = |side: &Side| CmvnStats::of(&side.features, None);
        Ok(sides.iter().map(alone).collect())
    }
}

/// The recordings of each call. The calls are sorted by name, which is Kaldi's order of output.
fn read_calls(job: &Job, file: &str) -> Result<BTreeMap<Key, Vec<Key>>> {
    let mut calls = BTreeMap::<Key, Vec<Key>>::new();
    let mut add_line = |line: &[u8]| {
        let words: Vec<Key> = Key::split(line).collect();
        ensure!(
            matches!(words.len(), 0 | 3),
            "expected RECORDING CALL SIDE, found {} words",
            words.len()
        );
        if let [recording, call, _side] = &words[..] {
            let recordings = calls.entry(call.clone()).or_default();
            recordings.push(recording.clone());
        }
        Ok(())
    };
    for (line, number) in job.context.read_byte_lines(file)?.iter().zip(1..) {
        add_line(line).map_err(|error: Error| error.at_line(number).in_file(file))?;
    }
    Ok(calls)
}
