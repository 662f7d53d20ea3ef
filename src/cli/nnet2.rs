//! The nnet2 tools.

use clap::Parser;

use super::compute::{Plain, Run};
use super::options::parse_list;
use super::{Binary, Outcome, Tool, given, print};
use crate::error::{Result, ensure, error};
use crate::io::number::show;
use crate::log::log;
use crate::model::nnet2::Nnet;
use crate::model::{Form, ModelFile, nnet1};
use crate::pipeline::Nnet2Options;

type Model = ModelFile<Nnet>;

fn save(model: Model, name: &str, binary: &Binary) -> Result<Outcome> {
    model.save(name, binary.encoding())?;
    log!("Written 'nnet2' to {name}");
    Ok(Outcome::Done)
}

fn raw(network: Nnet) -> Model {
    Model {
        network,
        acoustic: None,
    }
}

/// Run a raw nnet2 network on features
#[derive(Parser)]
pub struct Compute {
    /// Take the logarithm of the output, with a floor of 1e-20
    #[arg(long)]
    apply_log: bool,
    /// Repeat the first and last frame, so that there are as many outputs as inputs
    #[arg(long, default_value_t = true)]
    pad_input: bool,
    #[command(flatten)]
    run: Run,
}

impl Compute {
    fn score(&self, form: Form, divide_by_priors: bool, chunk_size: usize) -> Result<Outcome> {
        let (options, name) = (
            Nnet2Options {
                divide_by_priors,
                apply_log: self.apply_log,
                pad_input: self.pad_input,
                chunk_size,
            },
            &self.run.model,
        );
        self.run.score(
            || {
                options
                    .recipe(Model::open(name, form)?)
                    .map_err(|error| error.in_file(name))
            },
            Plain,
        )
    }
}

impl Tool for Compute {
    fn run(self) -> Result<Outcome> {
        self.score(Form::Raw, false, 0)
    }
}

/// Run an nnet2 acoustic model on features
#[derive(Parser)]
pub struct AmCompute {
    /// Divide by the priors, and scale each frame to sum to 1 again
    #[arg(long)]
    divide_by_priors: bool,
    /// Only to reproduce Kaldi, whose constant splice columns depend on it; memory does not
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    chunk_size: i32,
    #[command(flatten)]
    compute: Compute,
}

impl Tool for AmCompute {
    fn run(self) -> Result<Outcome> {
        self.compute.score(
            Form::Acoustic,
            self.divide_by_priors,
            self.chunk_size.max(0) as usize,
        )
    }
}

#[derive(clap::Args)]
struct Truncate {
    /// Keep only this many components; -1 keeps all
    #[arg(long, default_value_t = -1, value_name = "N")]
    truncate: i32,
}

impl Truncate {
    fn apply(&self, model: &mut Model) -> Result<()> {
        if let Ok(count) = usize::try_from(self.truncate) {
            model.network.truncate(count)?;
            model.fit_priors(model.network.output_dim()?);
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
    fn apply(&self, nnet: &mut Nnet) -> Result<()> {
        let pairs = given(&self.learning_rate_scales)
            .unwrap_or_default()
            .split(':')
            .filter(|pair| !pair.is_empty());
        let parse = |pair: &'_ str| {
            pair.split_once('=')
                .and_then(|(name, factor)| Some((name.to_owned(), factor.parse::<f32>().ok()?)))
        };
        let factors = pairs
            .map(|pair| {
                parse(pair)
                    .ok_or_else(|| error!("--learning-rate-scales takes TYPE=FACTOR, not {pair}"))
            })
            .collect::<Result<Vec<_>>>()?;
        nnet.set_learning_rates(|name, _, rate| {
            rate * factors
                .iter()
                .find(|factor| factor.0 == name)
                .map_or(1.0, |factor| factor.1)
        });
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
    fn run(self) -> Result<Outcome> {
        let mut model = Model::open(&self.input, Form::Raw)?;
        self.truncate.apply(&mut model)?;
        self.rate_scales.apply(&mut model.network)?;
        save(model, &self.output, &self.binary)
    }
}

/// Describe a raw nnet2 network
#[derive(Parser)]
pub struct RawInfo {
    model: String,
}

impl Tool for RawInfo {
    fn run(self) -> Result<Outcome> {
        print(&Model::open(&self.model, Form::Raw)?.info()?)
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
    fn run(self) -> Result<Outcome> {
        let (first, second) = (
            Model::open(&self.first, Form::Raw)?,
            Model::open(&self.second, Form::Raw)?,
        );
        let joined = first
            .network
            .append(second.network)
            .map_err(|error| error.in_file(&self.second))?;
        save(raw(joined), &self.output, &self.binary)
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
    fn run(self) -> Result<Outcome> {
        let mut model = Model::open(&self.input, Form::Acoustic)?;
        self.set_rates_and_scales(&mut model.network)?;
        self.truncate.apply(&mut model)?;
        let nnet = &mut model.network;
        if self.remove_dropout {
            nnet.remove_dropout();
        }
        if self.dropout_scale != -1.0 {
            nnet.set_dropout_scale(self.dropout_scale);
        }
        if self.remove_preconditioning {
            nnet.remove_preconditioning();
        }
        if self.collapse {
            nnet.collapse(self.match_updatableness)?;
        }
        if let Some(name) = given(&self.stats_from) {
            nnet.copy_statistics(&Model::open(name, Form::Acoustic)?.network)
                .map_err(|error| error.in_file(name))?;
        }
        save(model, &self.output, &self.binary)
    }
}

impl AmCopy {
    fn set_rates_and_scales(&self, nnet: &mut Nnet) -> Result<()> {
        let updatable = nnet.learning_rates().len();
        let list = |option, text| {
            let numbers: Vec<f32> = parse_list(option, text)?;
            ensure!(
                numbers.len() == updatable,
                "--{option} has {} numbers, but the model has {updatable} updatable components",
                numbers.len()
            );
            Ok(numbers)
        };
        nnet.set_learning_rates(|_, _, rate| {
            if self.learning_rate >= 0.0 {
                self.learning_rate
            } else {
                rate * self.learning_rate_factor
            }
        });
        if let Some(rates) = given(&self.learning_rates)
            .map(|text| list("learning-rates", text))
            .transpose()?
        {
            nnet.set_learning_rates(|_, index, _| rates[index]);
        }
        if let Some(factors) = given(&self.scales)
            .map(|text| list("scales", text))
            .transpose()?
        {
            nnet.scale_parameters(&factors);
        }
        self.rate_scales.apply(nnet)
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
    fn run(self) -> Result<Outcome> {
        let model = Model::open(&self.model, Form::Acoustic)?;
        let rates = || {
            model
                .network
                .learning_rates()
                .into_iter()
                .map(show)
                .collect::<Vec<_>>()
                .join(":")
                + "\n"
        };
        print(&if self.print_learning_rates {
            rates()
        } else {
            model.info()?
        })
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
    fn run(self) -> Result<Outcome> {
        let mut model = raw(Model::open(&self.input, Form::Acoustic)?.network);
        self.truncate.apply(&mut model)?;
        save(model, &self.output, &self.binary)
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
    fn run(self) -> Result<Outcome> {
        let nnet = Nnet::from_nnet1(
            &nnet1::Nnet::open(&self.input)?,
            self.use_preconditioned_affine_component,
        );
        save(
            raw(nnet.map_err(|error| error.in_file(&self.input))?),
            &self.output,
            &self.binary,
        )
    }
}
