//! The nnet2 tools.

use clap::Parser;

use super::compute::{NoHooks, Run};
use super::flags::{Flags, Selection};
use super::job::Job;
use super::{Binary, Outcome, Tool, given, nnet1};
use crate::error::{Result, error};
use crate::file::{self, Edit, ModelFile};
use crate::io::number::show;
use crate::io::options::parse_list;
use crate::log::log;
use crate::model::nnet2::Nnet;
use crate::model::{Expected, Network};
use crate::pipeline::{ModelOptions, names};

fn read_raw(job: &Job, name: &str) -> Result<ModelFile> {
    ModelFile::read_expecting(&job.context, name, Expected::RawNnet2)
}

fn read_acoustic(job: &Job, name: &str) -> Result<ModelFile> {
    ModelFile::read_expecting(&job.context, name, Expected::AcousticNnet2)
}

fn save(job: &Job, model: &ModelFile, name: &str, binary: &Binary) -> Result<Outcome> {
    job.write(name, model, binary.encoding())?;
    log!("Written 'nnet2' to {name}");
    Ok(Outcome::Done)
}

struct RawFlags;

impl Selection for RawFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[&["apply_log", "pad_input"]]);
}

/// Run a raw nnet2 network on features
#[derive(Parser)]
pub struct Compute {
    #[command(flatten)]
    options: Flags<ModelOptions, RawFlags>,
    #[command(flatten)]
    run: Run,
}

impl Tool for Compute {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.run
            .score(job, options, |name| read_raw(job, name), NoHooks)
    }
}

struct AcousticFlags;

impl Selection for AcousticFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[names::NNET2]);
}

/// Run an nnet2 acoustic model on features
#[derive(Parser)]
pub struct AmCompute {
    #[command(flatten)]
    options: Flags<ModelOptions, AcousticFlags>,
    #[command(flatten)]
    run: Run,
}

impl Tool for AmCompute {
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        self.run
            .score(job, options, |name| read_acoustic(job, name), NoHooks)
    }
}

#[derive(clap::Args)]
struct Truncate {
    /// Keep only this many components; -1 keeps all
    #[arg(long, default_value_t = -1, value_name = "N")]
    truncate: i32,
}

impl Truncate {
    fn apply(&self, model: &mut ModelFile) -> Result<()> {
        if let Ok(count) = usize::try_from(self.truncate) {
            model.edit(Edit::Truncate(count))?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct RateScales {
    /// Factors for the learning rates of types of component, as in AffineComponent=0.2:BlockAffineComponent=2
    #[arg(long, value_name = "LIST")]
    learning_rate_scales: Option<String>,
}

impl RateScales {
    fn apply(&self, model: &mut ModelFile) -> Result<()> {
        let list = given(&self.learning_rate_scales).unwrap_or_default();
        let mut scaled_types = Vec::new();
        for pair in list.split(':').filter(|pair| !pair.is_empty()) {
            let invalid = || error!("--learning-rate-scales takes TYPE=FACTOR, not {pair}");
            let (type_name, factor) = pair.split_once('=').ok_or_else(invalid)?;
            let factor = factor.parse().map_err(|_| invalid())?;
            // Of two factors for one type, the first holds.
            if !scaled_types.contains(&type_name) {
                scaled_types.push(type_name);
                model.edit(Edit::ScaleLearningRates {
                    type_name: Some(type_name.to_owned()),
                    factor,
                })?;
            }
        }
        Ok(())
    }
}

/// Copy a raw nnet2 network
#[derive(Parser)]
pub struct RawCopy {
    #[command(flatten)]
    binary: Binary,
    #[command(flatten)]
    truncate: Truncate,
    #[command(flatten)]
    rate_scales: RateScales,
    input: String,
    output: String,
}

impl Tool for RawCopy {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut model = read_raw(job, &self.input)?;
        self.truncate.apply(&mut model)?;
        self.rate_scales.apply(&mut model)?;
        save(job, &model, &self.output, &self.binary)
    }
}

/// Describe a raw nnet2 network
#[derive(Parser)]
pub struct RawInfo {
    model: String,
}

impl Tool for RawInfo {
    fn run(self, job: &Job) -> Result<Outcome> {
        job.print(&read_raw(job, &self.model)?.info()?)
    }
}

/// Join two raw nnet2 networks, one after the other
#[derive(Parser)]
pub struct RawConcat {
    #[command(flatten)]
    binary: Binary,
    first: String,
    second: String,
    output: String,
}

impl Tool for RawConcat {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut joined = read_raw(job, &self.first)?;
        joined.edit(Edit::Append(read_raw(job, &self.second)?))?;
        save(job, &joined, &self.output, &self.binary)
    }
}

/// Copy an nnet2 acoustic model, changing it if asked
#[derive(Parser)]
pub struct AmCopy {
    #[command(flatten)]
    binary: Binary,
    /// Multiply all learning rates by this
    #[arg(long, default_value_t = 1.0)]
    learning_rate_factor: f32,
    /// Set all learning rates; -1 keeps them
    #[arg(long, default_value_t = -1.0)]
    learning_rate: f32,
    /// One learning rate for each updatable component, between colons
    #[arg(long, value_name = "LIST")]
    learning_rates: Option<String>,
    #[command(flatten)]
    rate_scales: RateScales,
    /// One factor for the parameters of each updatable component, between colons
    #[arg(long, value_name = "LIST")]
    scales: Option<String>,
    #[command(flatten)]
    truncate: Truncate,
    /// Remove dropout and additive noise
    #[arg(long)]
    remove_dropout: bool,
    /// The new scale of each dropout; -1 keeps it
    #[arg(long, default_value_t = -1.0)]
    dropout_scale: f32,
    /// Turn preconditioned affine components into plain ones
    #[arg(long)]
    remove_preconditioning: bool,
    /// Merge neighbouring affine components
    #[arg(long)]
    collapse: bool,
    /// Do not merge an updatable component with a fixed one
    #[arg(long, default_value_t = true)]
    match_updatableness: bool,
    /// Take the statistics of the nonlinearities from this model
    #[arg(long, value_name = "FILE")]
    stats_from: Option<String>,
    input: String,
    output: String,
}

impl Tool for AmCopy {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut model = read_acoustic(job, &self.input)?;
        self.set_rates_and_scales(&mut model)?;
        self.truncate.apply(&mut model)?;
        if self.remove_dropout {
            model.edit(Edit::RemoveDropout)?;
        }
        if self.dropout_scale != -1.0 {
            model.edit(Edit::SetDropoutScale(self.dropout_scale))?;
        }
        if self.remove_preconditioning {
            model.edit(Edit::RemovePreconditioning)?;
        }
        if self.collapse {
            model.edit(Edit::CollapseAffine {
                match_updatableness: self.match_updatableness,
            })?;
        }
        if let Some(name) = given(&self.stats_from) {
            model.edit(Edit::CopyStatistics(read_acoustic(job, name)?))?;
        }
        save(job, &model, &self.output, &self.binary)
    }
}

impl AmCopy {
    /// Applies the options for learning rates and scales. Their order is Kaldi's, and matters: a
    /// later option overrides or multiplies what an earlier one set.
    fn set_rates_and_scales(&self, model: &mut ModelFile) -> Result<()> {
        if self.learning_rate >= 0.0 {
            model.edit(Edit::SetLearningRate(self.learning_rate))?;
        } else {
            model.edit(Edit::ScaleLearningRates {
                type_name: None,
                factor: self.learning_rate_factor,
            })?;
        }
        if let Some(list) = given(&self.learning_rates) {
            model.edit(Edit::SetLearningRates(parse_list("learning_rates", list)?))?;
        }
        if let Some(list) = given(&self.scales) {
            model.edit(Edit::ScaleComponents(parse_list("scales", list)?))?;
        }
        self.rate_scales.apply(model)
    }
}

/// Describe an nnet2 acoustic model
#[derive(Parser)]
pub struct AmInfo {
    /// Print only the learning rates, between colons
    #[arg(long)]
    print_learning_rates: bool,
    model: String,
}

impl Tool for AmInfo {
    fn run(self, job: &Job) -> Result<Outcome> {
        let model = read_acoustic(job, &self.model)?;
        if !self.print_learning_rates {
            return job.print(&model.info()?);
        }
        let nnet = model.into_network(Network::into_nnet2)?;
        let rates: Vec<String> = nnet.learning_rates().into_iter().map(show).collect();
        job.print(&(rates.join(":") + "\n"))
    }
}

/// Take the raw network out of an nnet2 acoustic model
#[derive(Parser)]
pub struct ToRaw {
    #[command(flatten)]
    binary: Binary,
    #[command(flatten)]
    truncate: Truncate,
    input: String,
    output: String,
}

impl Tool for ToRaw {
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut model = read_acoustic(job, &self.input)?;
        model.edit(Edit::RemoveTransitions)?;
        self.truncate.apply(&mut model)?;
        save(job, &model, &self.output, &self.binary)
    }
}

/// Turn an nnet1 network into a raw nnet2 one
#[derive(Parser)]
pub struct FromNnet1 {
    #[command(flatten)]
    binary: Binary,
    /// Make AffineComponentPreconditionedOnline in place of AffineComponent
    #[arg(long)]
    use_preconditioned_affine_component: bool,
    input: String,
    output: String,
}

impl Tool for FromNnet1 {
    fn run(self, job: &Job) -> Result<Outcome> {
        let nnet1 = nnet1::read_network(job, &self.input)?;
        let nnet2 = Nnet::from_nnet1(&nnet1, self.use_preconditioned_affine_component)
            .map_err(|error| error.in_file(&self.input))?;
        let model = file::raw(Network::Nnet2(nnet2));
        save(job, &model, &self.output, &self.binary)
    }
}
