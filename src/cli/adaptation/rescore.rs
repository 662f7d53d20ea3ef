//! The tool that gives lattices the scores of adapted features.

use clap::Parser;

use super::Gmm;
use crate::adaptation::TimedLattice;
use crate::cli::job::{Entries, Job, skip, write_now};
use crate::cli::{Outcome, Tool};
use crate::error::Result;
use crate::io::{Key, TableLookup};
use crate::lattice::Lattice;
use crate::log::log;
use crate::matrix::Matrix;
use crate::pipeline::GmmScorer;

/// Replace the acoustic costs of lattices with those of a GMM
#[derive(Parser)]
pub struct Rescore {
    /// Keep the old costs, times this, and add the new ones to them
    #[arg(long, default_value_t = 0.0, value_name = "SCALE")]
    old_acoustic_scale: f32,
    model: String,
    /// The table to read
    lattices: String,
    /// A table of features
    features: String,
    /// The table to write
    output: String,
}

/// A lattice, and the features that are to score it.
struct Utterance {
    lattice: TimedLattice,
    features: Matrix,
}

/// Skips a lattice that cannot be rescored.
fn find_features(
    job: &Job,
    table: &mut TableLookup<Matrix>,
    key: &Key,
    lattice: &Lattice,
) -> Result<Option<Utterance>> {
    let Some(features) = job.get_speech(table, key)? else {
        return skip(key, format_args!("it has no features"));
    };
    let lattice = match TimedLattice::new(lattice) {
        Ok(lattice) => lattice,
        Err(error) => return skip(key, format_args!("{error}")),
    };
    let frames = lattice.frames();
    if features.rows() < frames {
        return skip(
            key,
            format_args!(
                "its lattice has {frames} frames, but its features {}",
                features.rows()
            ),
        );
    }
    Ok(Some(Utterance { lattice, features }))
}

impl Tool for Rescore {
    fn run(self, job: &Job) -> Result<Outcome> {
        let gmm = Gmm::read(job, &self.model)?;
        let scorer = GmmScorer::new(&gmm.mixtures)?;
        let mut table = job.lookup(&self.features)?;
        let its_job = job.clone();
        let utterances = Entries::open(job, &self.lattices)?
            .then(move |key, lattice| find_features(&its_job, &mut table, key, &lattice));

        let mut writer = job.create_table(&self.output)?;
        let mut frames = 0;
        let tally = utterances.for_each(|key, Utterance { lattice, features }| {
            let rescored =
                lattice.rescored(&scorer, &gmm.ids, &features, self.old_acoustic_scale)?;
            frames += features.rows();
            write_now(&mut writer, key, &rescored)
        })?;
        writer.finish()?;
        log!(
            "Done {} lattices with errors on {}, #frames is {frames}",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}
