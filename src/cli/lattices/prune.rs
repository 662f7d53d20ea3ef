//! Tools that make lattices smaller.

use clap::Parser;

use super::copy::WriteCompact;
use super::{AcousticScale, refuse_zero};
use crate::cli::flags::Flags;
use crate::cli::job::{Entries, Job, write_now};
use crate::cli::{Outcome, Tool, compute};
use crate::error::{Result, ensure};
use crate::io::Key;
use crate::io::number::show;
use crate::lattice::{Depth, DeterminizeOptions, Kind, Lattice, Scales, Stored};
use crate::log::{log, warning};

#[derive(clap::Args)]
struct Beam {
    /// Keep the paths whose scaled cost is within this of the best
    #[arg(long, default_value_t = 10.0, value_name = "COST")]
    beam: f32,
}

impl Beam {
    fn value(&self) -> Result<f32> {
        ensure!(
            self.beam > 0.0,
            "--beam must be positive, not {}",
            self.beam
        );
        Ok(self.beam)
    }
}

/// Remove the arcs of lattices that are on no good path
#[derive(Parser)]
pub struct Prune {
    #[command(flatten)]
    acoustic_scale: AcousticScale,
    #[command(flatten)]
    beam: Beam,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

#[derive(Default)]
struct Size {
    states: usize,
    arcs: usize,
}

impl Size {
    fn add(&mut self, lattice: &Lattice) {
        self.states += lattice.state_count();
        self.arcs += lattice.arc_count();
    }
}

impl Tool for Prune {
    fn run(self, job: &Job) -> Result<Outcome> {
        let beam = self.beam.value()?;
        let scales = Scales::acoustic(self.acoustic_scale.value()?);
        refuse_zero("--acoustic-scale", scales.acoustic)?;
        let entries = Entries::<Lattice>::open(job, &self.lattices)?;
        let mut output = job.create_table(&self.output)?;
        let mut before = Size::default();
        let mut after = Size::default();
        let tally = entries.for_each(|key, lattice| {
            let pruned = lattice.prune(beam, scales)?;
            if pruned.start().is_none() {
                warning!("The lattice of {key} has no path");
            }
            log!(
                "For utterance {key}, pruned #states from {} to {} and #arcs from {} to {}",
                lattice.state_count(),
                pruned.state_count(),
                lattice.arc_count(),
                pruned.arc_count()
            );
            before.add(&lattice);
            after.add(&pruned);
            write_now(&mut output, key, &pruned)
        })?;
        output.finish()?;

        let mean = |sum: usize| show(sum as f64 / tally.done.max(1) as f64);
        log!(
            "Overall, pruned from on average {} to {} states, and from {} to {} arcs, over {} utterances.",
            mean(before.states),
            mean(after.states),
            mean(before.arcs),
            mean(after.arcs),
            tally.done
        );
        log!("Done {} lattices.", tally.done);
        Ok(job.outcome(tally.done))
    }
}

/// Keep each word sequence of a lattice once, with its best alignment
#[derive(Parser)]
pub struct Determinize {
    /// The factor of acoustic costs
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    acoustic_scale: f32,
    #[command(flatten)]
    beam: Beam,
    #[command(flatten)]
    options: Flags<DeterminizeOptions>,
    #[command(flatten)]
    kind: WriteCompact,
    /// Lattices worked on at once; 0 for as many as this process may run
    #[arg(long, default_value_t = 0, value_name = "N")]
    num_threads: usize,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

/// Determinises the lattices of one run.
struct Determinizer {
    beam: f32,
    scales: Scales,
    options: DeterminizeOptions,
    kind: Kind,
}

/// A determinised lattice, and what the summary needs of it.
struct Finished {
    output: Stored,
    input_states: usize,
    depth: Depth,
    /// Whether its beam was narrowed, or it has no path.
    falls_short: bool,
}

impl Determinizer {
    fn determinize(&self, key: &Key, input: Stored) -> Result<Finished> {
        let input = input.lattice;
        let determinized = input.determinize_quietly(self.beam, self.scales, &self.options)?;
        let is_narrowed = determinized.narrowed_beam.is_some();
        let mut lattice = determinized.warn_if_narrowed(key);
        let is_empty = lattice.start().is_none();
        if is_empty {
            warning!("The lattice of {key} has no path");
        }
        // A lattice whose paths disagree about time has no depth, but is determinised all the same.
        let depth = lattice.depth().unwrap_or_default();
        if self.kind == Kind::StateLevel && input.has_costs_by_frame() {
            lattice = lattice.with_frame_costs_of(&input)?;
        }
        Ok(Finished {
            output: Stored {
                lattice,
                kind: self.kind,
            },
            input_states: input.state_level_states(),
            depth,
            falls_short: is_narrowed || is_empty,
        })
    }
}

impl Tool for Determinize {
    const IGNORED: &[&[&str]] = &[&["max-loop", "retry-cutoff", "num-threads-total"]];

    fn run(self, job: &Job) -> Result<Outcome> {
        refuse_zero("--acoustic-scale", self.acoustic_scale)?;
        let determinizer = Determinizer {
            beam: self.beam.value()?,
            scales: Scales::acoustic(self.acoustic_scale),
            options: self.options.resolve(job)?,
            kind: self.kind.kind(),
        };
        let threads = compute::threads(self.num_threads)?;
        let entries = Entries::open(job, &self.lattices)?;
        let mut output = job.create_table(&self.output)?;
        let mut input_states = 0;
        let mut depth = Depth::default();
        let mut fell_short = 0;
        let tally = entries
            .in_parallel(threads, move |key, input| {
                determinizer.determinize(key, input).map(Some)
            })?
            .for_each(|key, finished| {
                input_states += finished.input_states;
                depth.add(finished.depth);
                fell_short += usize::from(finished.falls_short);
                write_now(&mut output, key, &finished.output)
            })?;
        output.finish()?;

        if depth.frames > 0 {
            let frames = depth.frames as f64;
            log!(
                "Average input-lattice depth (measured at at state level) is {}, output depth is {}, \
                 over {} frames  (average num-frames = {}).",
                show(input_states as f64 / frames),
                show(depth.mean()),
                depth.frames,
                show(frames / tally.done as f64)
            );
        }
        log!(
            "Done {} lattices, determinization finished earlier than specified by the beam \
             (or output was empty) on {fell_short} of these.",
            tally.done
        );
        Ok(job.outcome(tally.done))
    }
}
