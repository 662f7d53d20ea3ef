//! The tool that scores pronunciation.

use std::collections::HashMap;

use clap::Parser;

use super::{numbered_key, parse_phones, read_transition_ids, unsigned};
use crate::cli::job::{Entries, Job, skip};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, bail, ensure, error};
use crate::fst::text::{parse_label, split_fields};
use crate::gop::{GopScorer, PhoneAverages};
use crate::io::{Key, Posterior, Posteriors, TableLookup};
use crate::log::{log, warning};
use crate::matrix::Matrix;
use crate::model::hmm::TransitionIds;

/// Score how well each aligned phone was pronounced
#[derive(Parser)]
pub struct Compute {
    /// The network's outputs are logarithms of posteriors
    #[arg(long, default_value_t = true)]
    log_applied: bool,
    /// Lines of two numbers: a phone of the model, and the pure phone that it stands for
    #[arg(long, value_name = "FILE")]
    phone_map: Option<String>,
    /// The pure phones that get no score, such as 0:1:2
    #[arg(long, default_value = "0", value_name = "PHONES")]
    skip_phones_string: String,
    model: String,
    /// A table of transition-ids
    alignments: String,
    /// A table with the phone of each frame, from ali-to-phones --per-frame
    phones: String,
    /// A table with a network's posterior for each frame and pdf
    posteriors: String,
    /// The table to write, with a pair of a pure phone and its score for each phone
    scores: String,
    /// The table to write, with a vector for each phone. The first of the utterance u has the key u.0
    features: String,
}

/// The pure phone of each phone.
enum PhoneMap {
    Identity,
    Listed {
        file: String,
        pure_phones: HashMap<u32, u32>,
    },
}

impl PhoneMap {
    fn read(job: &Job, file: &str) -> Result<Self> {
        let mut pure_phones = HashMap::new();
        let mut add_line = |line: &[u8]| {
            let numbers = split_fields(line)
                .map(parse_label)
                .collect::<Result<Vec<_>>>()?;
            match numbers[..] {
                [] => {}
                [phone @ 1..=u32::MAX, pure_phone @ 1..=u32::MAX] => {
                    let is_new = pure_phones.insert(phone, pure_phone).is_none();
                    ensure!(is_new, "phone {phone} is listed twice");
                }
                _ => bail!("expected two numbers above 0: a phone and its pure phone"),
            }
            Ok(())
        };
        for (line, number) in job.context.read_byte_lines(file)?.iter().zip(1..) {
            add_line(line).map_err(|error: crate::Error| error.at_line(number).in_file(file))?;
        }
        let file = file.to_owned();
        Ok(Self::Listed { file, pure_phones })
    }

    fn pure_phone(&self, phone: u32) -> Result<u32> {
        match self {
            Self::Identity => Ok(phone),
            Self::Listed { file, pure_phones } => {
                let pure_phone = pure_phones.get(&phone).copied();
                pure_phone.ok_or_else(|| error!("{file} has no line for phone {}", phone as i32))
            }
        }
    }
}

/// One aligned phone.
struct Scored {
    pure_phone: u32,
    averages: PhoneAverages,
}

impl Scored {
    /// The phone, each phone's average, and then its own average minus each.
    ///
    /// Without a map, Kaldi's vectors leave out the model's last phone. Ours must have their length,
    /// for the classifiers that were trained on them.
    fn features(&self, has_map: bool) -> Vec<f32> {
        let PhoneAverages(averages) = &self.averages;
        let own = averages[self.pure_phone as usize];
        let listed = if has_map {
            averages.len()
        } else {
            averages.len() - 1
        };
        let averages = &averages[..listed];
        let mut features = vec![self.pure_phone as f32];
        features.extend(averages);
        features.extend(averages.iter().map(|average| own - average));
        features
    }
}

/// Finds the alignment of each utterance, and scores its phones.
struct UtteranceScorer {
    ids: TransitionIds,
    map: PhoneMap,
    scorer: GopScorer,
    alignments: TableLookup<Vec<i32>>,
    phones: TableLookup<Vec<i32>>,
    log_applied: bool,
}

impl UtteranceScorer {
    fn score(&mut self, key: &Key, mut posteriors: Matrix) -> Result<Option<Vec<Scored>>> {
        let Some(phones) = self.phones.get(key)? else {
            return skip(key, format_args!("it has no alignment of phones"));
        };
        let Some(alignment) = self.alignments.get(key)? else {
            return skip(key, format_args!("it has no alignment of transition-ids"));
        };
        if phones.len() != posteriors.rows() {
            warning!(
                "{key} has {} frames of phones, but {} of posteriors",
                phones.len(),
                posteriors.rows()
            );
        }
        let frames = phones.len().min(posteriors.rows());
        if frames == 0 {
            return skip(key, format_args!("it has no frames"));
        }
        ensure!(
            alignment.len() >= frames,
            "it has {} frames of phones, but only {} of transition-ids",
            phones.len(),
            alignment.len()
        );
        if self.log_applied {
            for value in posteriors.as_mut_slice() {
                *value = value.exp();
            }
        }

        let mut scored = Vec::new();
        let spans = self.ids.split_into_phones(unsigned(&alignment))?;
        for span in spans.iter().take_while(|span| span.frames.start < frames) {
            let end = span.frames.end.min(frames);
            let pure_phone = self.map.pure_phone(phones[end - 1] as u32)?;
            if !self.scorer.is_skipped(pure_phone)? {
                let averages = self.scorer.averages(&posteriors, span.frames.start..end)?;
                scored.push(Scored {
                    pure_phone,
                    averages,
                });
            }
        }
        Ok(Some(scored))
    }
}

impl Tool for Compute {
    fn run(self, job: &Job) -> Result<Outcome> {
        let skipped_phones = parse_phones(&self.skip_phones_string)?;
        let ids = read_transition_ids(job, &self.model)?;
        let map = match given(&self.phone_map) {
            Some(file) => PhoneMap::read(job, file)?,
            None => PhoneMap::Identity,
        };
        let has_map = matches!(map, PhoneMap::Listed { .. });
        let mut scorer = UtteranceScorer {
            scorer: GopScorer::new(&ids, |phone| map.pure_phone(phone), &skipped_phones)?,
            ids,
            map,
            alignments: job.lookup(&self.alignments)?,
            phones: job.lookup(&self.phones)?,
            log_applied: self.log_applied,
        };
        let utterances = Entries::open(job, &self.posteriors)?
            .then(move |key, posteriors| scorer.score(key, posteriors));

        let mut score_table = job.create_table(&self.scores)?;
        let mut feature_table = job.create_table(&self.features)?;
        let tally = utterances.for_each(|key, phones| {
            let mut scores = Posteriors::default();
            for (index, phone) in phones.iter().enumerate() {
                feature_table.write(numbered_key(key, index), &phone.features(has_map))?;
                scores.push_frame([Posterior {
                    id: phone.pure_phone as i32,
                    weight: phone.averages.gop(phone.pure_phone),
                }]);
            }
            feature_table.flush()?;
            score_table.write(key, &scores)?;
            score_table.flush()
        })?;
        feature_table.finish()?;
        score_table.finish()?;
        log!("Processed {} prob matrices.", tally.done);
        Ok(job.outcome(tally.done))
    }
}
