//! Tools that report on the frames of lattices.

use clap::Parser;

use super::{PathScales, refuse_zero};
use crate::cli::job::{Entries, Job, OptionalTable, skip, write_now};
use crate::cli::{Outcome, Tool};
use crate::error::Result;
use crate::io::Key;
use crate::io::number::show;
use crate::lattice::{Depth, Lattice};
use crate::log::log;

/// Compute the posterior of each transition-id at each frame of lattices
#[derive(Parser)]
pub struct ToPost {
    #[command(flatten)]
    scales: PathScales,
    /// The table to read
    lattices: String,
    /// The table of posteriors to write
    posteriors: String,
    /// A table to write, with the log of each lattice's total probability
    log_likelihoods: Option<String>,
}

impl Tool for ToPost {
    fn run(self, job: &Job) -> Result<Outcome> {
        let scales = self.scales.scales();
        refuse_zero("--acoustic-scale", scales.acoustic)?;
        let compute = move |key: &Key, lattice: Lattice| match lattice.frame_posteriors(scales)? {
            Some(result) => Ok(Some(result)),
            None => skip(key, format_args!("its lattice has no path")),
        };
        let entries = Entries::open(job, &self.lattices)?.then(compute);
        let mut posteriors = job.create_table(&self.posteriors)?;
        let mut log_likelihoods = OptionalTable::create(job, &self.log_likelihoods)?;
        let mut total = 0.0;
        let mut acoustic_total = 0.0;
        let mut frames = 0;
        let tally = entries.for_each(|key, result| {
            total += result.log_likelihood;
            acoustic_total += result.acoustic_log_likelihood;
            frames += result.posteriors.frame_count();
            log_likelihoods.write(key, &(result.log_likelihood as f32))?;
            write_now(&mut posteriors, key, &result.posteriors)
        })?;
        posteriors.finish()?;
        log_likelihoods.finish()?;
        log!(
            "Overall average log-like/frame is {} over {frames} frames.  Average acoustic like/frame is {}",
            show(total / frames as f64),
            show(acoustic_total / frames as f64)
        );
        log!("Done {} lattices.", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Count the arcs that cross an average frame of each lattice
#[derive(Parser)]
pub struct MeanDepth {
    /// The table to read
    lattices: String,
    /// The table to write
    depths: Option<String>,
}

impl Tool for MeanDepth {
    fn run(self, job: &Job) -> Result<Outcome> {
        let entries = Entries::<Lattice>::open(job, &self.lattices)?;
        let mut depths = OptionalTable::create(job, &self.depths)?;
        let mut total = Depth::default();
        let tally = entries.for_each(|key, lattice| {
            let depth = lattice.depth()?;
            total.add(depth);
            depths.write(key, &(depth.mean() as f32))
        })?;
        depths.finish()?;
        log!("Done {} lattices.", tally.done);
        // Recipes read this line by the numbers of its fields.
        log!(
            "Overall density is {} over {} frames.",
            show(total.mean()),
            total.frames
        );
        Ok(job.outcome(tally.done))
    }
}

/// Count the arcs that cross each frame of each lattice
#[derive(Parser)]
pub struct DepthPerFrame {
    /// The table to read
    lattices: String,
    /// The table to write
    depths: String,
    /// A table to which the lattices are passed on
    copies: Option<String>,
}

impl Tool for DepthPerFrame {
    fn run(self, job: &Job) -> Result<Outcome> {
        let entries = Entries::<Lattice>::open(job, &self.lattices)?;
        let mut depths = job.create_table(&self.depths)?;
        let mut copies = OptionalTable::create(job, &self.copies)?;
        let tally = entries.for_each(|key, lattice| {
            let lattice = lattice.sorted()?;
            write_now(&mut depths, key, &lattice.depth_per_frame()?)?;
            copies.write(key, &*lattice)
        })?;
        depths.finish()?;
        copies.finish()?;
        log!("Done {} lattices.", tally.done);
        Ok(job.outcome(tally.done))
    }
}
