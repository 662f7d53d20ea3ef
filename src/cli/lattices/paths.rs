//! Tools that find the best paths of lattices, and take single paths apart or put them together.

use std::num::NonZeroUsize;

use clap::Parser;

use super::PathScales;
use crate::cli::decoders::output::{WordFlags, as_integers, as_labels};
use crate::cli::job::{Entries, Job, OptionalTable, skip};
use crate::cli::{Outcome, Tool};
use crate::error::{Result, ensure, error};
use crate::io::number::show;
use crate::io::{Decode, Key, TableLookup};
use crate::lattice::{CostSum, Costs, Lattice, Path, Scales};
use crate::log::log;
use crate::random::Random;

fn skip_empty<T>(key: &Key) -> Result<Option<T>> {
    skip(key, format_args!("its lattice has no path"))
}

/// Write the words and the alignment of each lattice's best path
#[derive(Parser)]
pub struct BestPath {
    #[command(flatten)]
    scales: PathScales,
    #[command(flatten)]
    spelling: WordFlags,
    /// The table to read
    lattices: String,
    /// A table to write, with the numbers of the words
    words: Option<String>,
    /// A table to write, with the transition-id of each frame
    alignments: Option<String>,
}

impl Tool for BestPath {
    fn run(self, job: &Job) -> Result<Outcome> {
        let scales = self.scales.scales();
        let printer = self.spelling.open(job)?;
        let find = move |key: &Key, lattice: Lattice| match lattice.best_path(scales)? {
            Some(path) => Ok(Some(path)),
            None => skip_empty(key),
        };
        let entries = Entries::open(job, &self.lattices)?.then(find);
        let mut words = OptionalTable::create(job, &self.words)?;
        let mut alignments = OptionalTable::create(job, &self.alignments)?;
        let mut total = CostSum::default();
        let mut frames = 0;
        let tally = entries.for_each(|key, path| {
            let costs = scales.apply(path.costs);
            log!(
                "For utterance {key}, best cost {} + {} = {} over {} frames.",
                show(costs.graph),
                show(costs.acoustic),
                show(costs.graph + costs.acoustic),
                path.alignment.len()
            );
            total = total + costs;
            frames += path.alignment.len();
            printer.print(job, key, &path.words)?;
            words.write(key, &as_integers(&path.words))?;
            alignments.write(key, &as_integers(&path.alignment))
        })?;
        words.finish()?;
        alignments.finish()?;

        let per_frame = |cost: f64| show(cost / frames as f64);
        log!(
            "Overall cost per frame is {} = {} [graph] + {} [acoustic] over {frames} frames.",
            per_frame(total.graph + total.acoustic),
            per_frame(total.graph),
            per_frame(total.acoustic)
        );
        log!("Done {} lattices, failed for {}", tally.done, tally.skipped);
        Ok(job.outcome(tally.done))
    }
}

/// Reduce each lattice to its best path
#[derive(Parser)]
pub struct OneBest {
    #[command(flatten)]
    scales: PathScales,
    /// A cost for each word, which only helps to choose the path; a negative one is ignored
    #[arg(long, default_value_t = 0.0, value_name = "COST")]
    word_ins_penalty: f32,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

impl Tool for OneBest {
    fn run(self, job: &Job) -> Result<Outcome> {
        let scales = self.scales.nonzero()?;
        // The penalty is in scaled costs, and the lattice's costs stay unscaled.
        let penalty = self.word_ins_penalty.max(0.0) / scales.graph;
        let find = move |key: &Key, mut lattice: Lattice| {
            lattice.add_word_penalty(penalty);
            let mut best = lattice.one_best(scales)?;
            if best.start().is_none() {
                return skip_empty(key);
            }
            best.add_word_penalty(-penalty);
            Ok(Some(best))
        };
        let tally = Entries::open(job, &self.lattices)?
            .then(find)
            .write(job, &self.output)?;
        log!(
            "Done converting {} to best path, {} had errors.",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}

/// Write the best paths of each lattice as lattices of their own, with -1, -2 and so on after the key
#[derive(Parser)]
pub struct ToNbest {
    #[command(flatten)]
    scales: PathScales,
    /// The most paths of one lattice
    #[arg(long, default_value = "1", value_name = "N")]
    n: NonZeroUsize,
    /// Take random paths instead, and give them no costs
    #[arg(long)]
    random: bool,
    /// The seed of the random paths
    #[arg(long, default_value_t = 0, value_name = "N")]
    srand: i32,
    /// The table to read
    lattices: String,
    /// The table to write
    output: String,
}

impl ToNbest {
    /// The paths to write of a connected lattice, each as a lattice.
    fn paths<'a>(
        &self,
        key: &Key,
        lattice: &'a Lattice,
        scales: Scales,
    ) -> Box<dyn Iterator<Item = Lattice> + 'a> {
        let count = self.n.get();
        if !self.random {
            let routes = lattice.best_routes(count, scales);
            return Box::new(routes.map(|route| route.to_lattice()));
        }
        // The key is part of the seed, so that the paths do not depend on how the table is divided.
        let mut random = Random::new(Random::seed_of(key.as_bytes()) ^ self.srand as u64);
        Box::new((0..count).map_while(move |_| {
            let mut path = lattice.random_route(&mut random)?.to_lattice();
            path.map_costs(|_| Costs::default());
            Some(path)
        }))
    }
}

impl Tool for ToNbest {
    fn run(self, job: &Job) -> Result<Outcome> {
        let scales = self.scales.nonzero()?;
        let entries = Entries::open(job, &self.lattices)?.then(|key, lattice: Lattice| {
            let lattice = lattice.connected()?;
            match lattice.start() {
                Some(_) => Ok(Some(lattice)),
                None => skip_empty(key),
            }
        });
        let mut output = job.create_table(&self.output)?;
        let mut paths_written = 0_usize;
        let tally = entries.for_each(|key, lattice| {
            for (index, path) in self.paths(key, &lattice, scales).enumerate() {
                let suffix = format!("-{}", index + 1);
                // As in Kaldi, an arc without a word is joined to the one before it.
                let path = path.expanded().compacted();
                output.write([key.as_bytes(), suffix.as_bytes()].concat(), &path)?;
                paths_written += 1;
            }
            output.flush()
        })?;
        output.finish()?;
        log!(
            "Done applying N-best algorithm to {} lattices with n = {}, average actual #paths is {}",
            tally.done,
            self.n,
            show(paths_written as f64 / tally.done.max(1) as f64)
        );
        Ok(job.outcome(tally.done))
    }
}

/// Write the alignments, words and costs of lattices that have one path each
#[derive(Parser)]
pub struct NbestToLinear {
    /// The table to read
    lattices: String,
    /// A table to write, with the transition-id of each frame; '' for none
    #[arg(required = true)]
    alignments: Option<String>,
    /// A table to write, with the numbers of the words
    words: Option<String>,
    /// A table to write, with the graph costs
    graph_costs: Option<String>,
    /// A table to write, with the acoustic costs
    acoustic_costs: Option<String>,
}

impl Tool for NbestToLinear {
    fn run(self, job: &Job) -> Result<Outcome> {
        let entries = Entries::open(job, &self.lattices)?.then(|key, lattice: Lattice| {
            match lattice.only_route() {
                Some(route) => Ok(Some(route.to_path())),
                // As in Kaldi, an empty lattice counts as a path that nothing can take.
                None if lattice.start().is_none() => Ok(Some(Path {
                    costs: Costs::INFINITE,
                    ..Path::default()
                })),
                None => skip(key, format_args!("its lattice is not a single path")),
            }
        });
        let mut alignments = OptionalTable::create(job, &self.alignments)?;
        let mut words = OptionalTable::create(job, &self.words)?;
        let mut graph_costs = OptionalTable::create(job, &self.graph_costs)?;
        let mut acoustic_costs = OptionalTable::create(job, &self.acoustic_costs)?;
        let tally = entries.for_each(|key, path| {
            alignments.write(key, &as_integers(&path.alignment))?;
            words.write(key, &as_integers(&path.words))?;
            graph_costs.write(key, &path.costs.graph)?;
            acoustic_costs.write(key, &path.costs.acoustic)
        })?;
        for table in [alignments, words, graph_costs, acoustic_costs] {
            table.finish()?;
        }
        log!(
            "Done {} n-best entries, {} had errors.",
            tally.done,
            tally.skipped
        );
        Ok(job.outcome(tally.done))
    }
}

/// Make lattices of one path each from alignments, words and costs
#[derive(Parser)]
pub struct LinearToNbest {
    /// A table with the transition-id of each frame
    alignments: String,
    /// A table with the numbers of the words
    words: String,
    /// A table of graph costs, or '' for zeros
    graph_costs: String,
    /// A table of acoustic costs, or '' for zeros
    acoustic_costs: String,
    /// The table to write
    output: String,
}

/// A table that must have each utterance.
struct RequiredLookup<T> {
    name: String,
    table: TableLookup<T>,
}

impl<T: Decode + Clone> RequiredLookup<T> {
    fn open(job: &Job, name: &str) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            table: job.lookup(name)?,
        })
    }

    fn get(&mut self, key: &Key) -> Result<T> {
        let missing = || error!("the table has no entry for this key").in_file(&self.name);
        self.table.get(key)?.ok_or_else(missing)
    }
}

/// Opens a table of costs, unless its name is empty.
fn open_costs(job: &Job, name: &str) -> Result<Option<RequiredLookup<f32>>> {
    let table = (!name.is_empty()).then(|| RequiredLookup::open(job, name));
    table.transpose()
}

fn cost_of(key: &Key, table: &mut Option<RequiredLookup<f32>>) -> Result<f32> {
    let Some(table) = table else {
        return Ok(0.0);
    };
    let cost = table.get(key)?;
    ensure!(cost.is_finite(), "{} has the cost {cost}", table.name);
    Ok(cost)
}

impl Tool for LinearToNbest {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut words = RequiredLookup::<Vec<i32>>::open(job, &self.words)?;
        let mut graph_costs = open_costs(job, &self.graph_costs)?;
        let mut acoustic_costs = open_costs(job, &self.acoustic_costs)?;
        let join = move |key: &Key, alignment: Vec<i32>| {
            let path = Path {
                words: as_labels(words.get(key)?, "a word")
                    .map_err(|error| error.in_file(&words.name))?,
                alignment: as_labels(alignment, "a transition-id")?,
                costs: Costs {
                    graph: cost_of(key, &mut graph_costs)?,
                    acoustic: cost_of(key, &mut acoustic_costs)?,
                },
            };
            Ok(Some(path.to_lattice()))
        };
        let tally = Entries::open(job, &self.alignments)?
            .then(join)
            .write(job, &self.output)?;
        log!("Done {} n-best entries, 0 had errors.", tally.done);
        Ok(job.outcome(tally.done))
    }
}
