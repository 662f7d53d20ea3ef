//! Tools that copy lattices, and change at most their costs.

use std::collections::HashSet;

use clap::Parser;

use super::AcousticScale;
use crate::cli::job::{Entries, Job};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, bail};
use crate::io::Key;
use crate::lattice::{Costs, Kind, Lattice, Scales, Stored};
use crate::log::log;

#[derive(clap::Args)]
pub struct WriteCompact {
    /// Write compact lattices; if false, each transition-id gets an arc of its own
    #[arg(long, default_value_t = true)]
    write_compact: bool,
}

impl WriteCompact {
    pub fn kind(&self) -> Kind {
        if self.write_compact {
            Kind::Compact
        } else {
            Kind::StateLevel
        }
    }
}

/// Copy lattices, perhaps to or from text, or to the other kind
#[derive(Parser)]
pub struct Copy {
    #[command(flatten)]
    kind: WriteCompact,
    /// Copy only the utterances whose keys begin the lines of this file
    #[arg(long, value_name = "FILE")]
    include: Option<String>,
    /// Copy all but the utterances whose keys begin the lines of this file
    #[arg(long, value_name = "FILE")]
    exclude: Option<String>,
    /// Succeed even if no lattice is copied
    #[arg(long)]
    ignore_missing: bool,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

/// The utterances to copy.
struct Selection {
    listed: HashSet<Key>,
    copies_listed: bool,
}

impl Selection {
    fn read(job: &Job, file: &str, copies_listed: bool) -> Result<Self> {
        Ok(Self {
            listed: job.read_keys(file)?,
            copies_listed,
        })
    }

    fn has(&self, key: &Key) -> bool {
        self.listed.contains(key) == self.copies_listed
    }
}

impl Copy {
    fn selection(&self, job: &Job) -> Result<Option<Selection>> {
        match (given(&self.include), given(&self.exclude)) {
            (Some(_), Some(_)) => bail!("give --include or --exclude, not both"),
            (Some(file), None) => Selection::read(job, file, true).map(Some),
            (None, Some(file)) => Selection::read(job, file, false).map(Some),
            (None, None) => Ok(None),
        }
    }
}

impl Tool for Copy {
    fn run(self, job: &Job) -> Result<Outcome> {
        let selection = self.selection(job)?;
        let is_selective = selection.is_some();
        let kind = self.kind.kind();
        let copy = move |key: &Key, stored: Stored| {
            let is_wanted = selection.as_ref().is_none_or(|chosen| chosen.has(key));
            Ok(is_wanted.then(|| stored.converted(kind)))
        };
        let tally = Entries::open(job, &self.lattices)?
            .then(copy)
            .write(job, &self.output)?;
        if is_selective {
            let total = tally.done + tally.skipped;
            log!("Wrote {} out of {total} utterances.", tally.done);
        } else {
            log!("Done copying {} lattices.", tally.done);
        }
        if self.ignore_missing {
            return Ok(Outcome::Done);
        }
        Ok(job.outcome(tally.done))
    }
}

/// Multiply the costs of lattices
#[derive(Parser)]
pub struct Scale {
    #[command(flatten)]
    kind: WriteCompact,
    #[command(flatten)]
    acoustic_scale: AcousticScale,
    /// The factor of graph costs
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    lm_scale: f32,
    /// Add this times the old acoustic cost to the graph cost
    #[arg(long, default_value_t = 0.0, value_name = "X")]
    acoustic2lm_scale: f32,
    /// Add this times the old graph cost to the acoustic cost
    #[arg(long, default_value_t = 0.0, value_name = "X")]
    lm2acoustic_scale: f32,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

impl Tool for Scale {
    fn run(self, job: &Job) -> Result<Outcome> {
        let kind = self.kind.kind();
        let new_graph = Scales {
            graph: self.lm_scale,
            acoustic: self.acoustic2lm_scale,
        };
        let new_acoustic = Scales {
            graph: self.lm2acoustic_scale,
            acoustic: self.acoustic_scale.value()?,
        };
        let scale = move |_: &Key, stored: Stored| {
            let mut stored = stored.converted(kind);
            stored.lattice.map_costs(|costs| Costs {
                graph: new_graph.total(costs) as f32,
                acoustic: new_acoustic.total(costs) as f32,
            });
            Ok(Some(stored))
        };
        let tally = Entries::open(job, &self.lattices)?
            .then(scale)
            .write(job, &self.output)?;
        log!("Done {} lattices.", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Add a penalty to the graph cost of each word in lattices
#[derive(Parser)]
pub struct AddPenalty {
    /// A positive one favours paths with fewer words
    #[arg(long, default_value_t = 0.0, value_name = "COST")]
    word_ins_penalty: f32,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

impl Tool for AddPenalty {
    fn run(self, job: &Job) -> Result<Outcome> {
        let penalize = move |_: &Key, mut lattice: Lattice| {
            lattice.add_word_penalty(self.word_ins_penalty);
            Ok(Some(lattice))
        };
        let tally = Entries::open(job, &self.lattices)?
            .then(penalize)
            .write(job, &self.output)?;
        log!(
            "Done adding word insertion penalty to {} lattices.",
            tally.done
        );
        Ok(job.outcome(tally.done))
    }
}
