//! The nnet1 tools.

use clap::Parser;

use super::compute::{Habits, Run};
use super::options::parse_list;
use super::{Binary, Outcome, Tool, encoding, given, print};
use crate::engine::Scores;
use crate::error::{Result, bail, ensure, error};
use crate::io::{self, Encoding, Key, TableWriter};
use crate::log::log;
use crate::matrix::Matrix;
use crate::model::nnet1::Nnet;
use crate::pipeline::{IvectorInput, Surroundings};

fn save(nnet: &Nnet, name: &str, encoding: Encoding) -> Result<Outcome> {
    io::write(name, nnet, encoding)?;
    log!("Written 'nnet1' to {name}");
    Ok(Outcome::Done)
}

/// Run an nnet1 network on features
#[derive(Parser)]
pub struct Forward {
    #[command(flatten)]
    surroundings: Surroundings,
    #[command(flatten)]
    run: Run,
}

/// `nnet-forward` stops at what the other tools skip or pass on.
struct Strict;

impl Habits for Strict {
    fn admit(&mut self, key: &Key, features: &Matrix) -> Result<Option<IvectorInput>> {
        match features
            .as_slice()
            .iter()
            .position(|value| !value.is_finite())
        {
            Some(at) => Err(error!(
                "frame {} of the features holds NaN or infinity",
                at / features.cols()
            )
            .at_key(key)),
            None if features.rows() == 0 => Err(error!("the utterance has no frames").at_key(key)),
            None => Ok(Some(IvectorInput::None)),
        }
    }

    fn write(scores: &Scores, writer: &mut TableWriter) -> Result<()> {
        let key = &scores.utterance.key;
        if scores.is_finite() {
            writer.write(key, scores)
        } else {
            Err(error!("the network's output holds NaN or infinity").at_key(key))
        }
    }
}

impl Tool for Forward {
    fn run(self) -> Result<Outcome> {
        let recipe = || {
            let (options, nnet) = (self.surroundings.open()?, Nnet::open(&self.run.model)?);
            options
                .recipe(nnet)
                .map_err(|error| error.in_file(&self.run.model))
        };
        ensure!(
            self.run.score(recipe, Strict)? == Outcome::Done,
            "the table of features is empty"
        );
        Ok(Outcome::Done)
    }
}

/// Copy an nnet1 network, or a part of it
#[derive(Parser)]
pub struct Copy {
    #[command(flatten)]
    binary: Binary,
    /// Drop this many components from the start
    #[arg(
        long,
        visible_alias = "remove-first-layers",
        default_value_t = 0,
        value_name = "N"
    )]
    remove_first_components: i32,
    /// Drop this many components from the end
    #[arg(
        long,
        visible_alias = "remove-last-layers",
        default_value_t = 0,
        value_name = "N"
    )]
    remove_last_components: i32,
    /// The new rate of each Dropout; -1 keeps it
    #[arg(long, default_value_t = -1.0)]
    dropout_rate: f32,
    /// Take network N from the first ParallelComponent, or from component C; both count from 1
    #[arg(long, value_name = "N|C:N")]
    from_parallel_component: Option<String>,
    input: String,
    output: String,
}

impl Tool for Copy {
    fn run(self) -> Result<Outcome> {
        let nnet = self
            .edit(Nnet::open(&self.input)?)
            .map_err(|error| error.in_file(&self.input))?;
        save(&nnet, &self.output, self.binary.encoding())
    }
}

impl Copy {
    fn edit(&self, mut nnet: Nnet) -> Result<Nnet> {
        if let Some(choice) = given(&self.from_parallel_component) {
            nnet = match parse_list("from-parallel-component", choice)?[..] {
                [branch] => nnet.parallel_branch(None, branch)?,
                [component, branch] => nnet.parallel_branch(Some(component), branch)?,
                _ => bail!("--from-parallel-component takes N or C:N, not {choice}"),
            };
        }
        nnet.remove(
            self.remove_first_components.max(0) as usize,
            self.remove_last_components.max(0) as usize,
        )?;
        if self.dropout_rate != -1.0 {
            nnet.set_dropout_rate(self.dropout_rate)?;
        }
        Ok(nnet)
    }
}

/// Describe an nnet1 network
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self) -> Result<Outcome> {
        print(&Nnet::open(&self.model)?.info())
    }
}

/// Join nnet1 networks, one after another
#[derive(Parser)]
pub struct Concat {
    #[command(flatten)]
    binary: Binary,
    /// Two or more networks, and then the output
    #[arg(num_args = 3.., required = true, value_name = "FILE")]
    files: Vec<String>,
}

impl Tool for Concat {
    fn run(mut self) -> Result<Outcome> {
        let output = self.files.pop().unwrap_or_default();
        let joined = self.files.iter().try_fold(Nnet::default(), |nnet, name| {
            nnet.append(Nnet::open(name)?)
                .map_err(|error| error.in_file(name))
        })?;
        save(&joined, &output, self.binary.encoding())
    }
}

/// Turn CMVN statistics into an nnet1 network that shifts and scales
#[derive(Parser)]
pub struct CmvnToNnet {
    /// Write in binary, not as text
    #[arg(long)]
    binary: bool,
    /// The standard deviation of the output
    #[arg(long, default_value_t = 1.0)]
    std_dev: f32,
    /// The least variance to assume
    #[arg(long, default_value = "1e-10")]
    var_floor: f32,
    /// The learning-rate coefficient of both components
    #[arg(long, default_value_t = 0.0)]
    learn_rate_coef: f32,
    statistics: String,
    output: String,
}

impl Tool for CmvnToNnet {
    fn run(self) -> Result<Outcome> {
        let nnet = Nnet::from_cmvn(
            &io::read(&self.statistics)?,
            self.std_dev,
            self.var_floor,
            self.learn_rate_coef,
        );
        save(
            &nnet.map_err(|error| error.in_file(&self.statistics))?,
            &self.output,
            encoding(self.binary),
        )
    }
}

/// Turn a matrix into an nnet1 network of one linear transform
#[derive(Parser)]
pub struct TransfToNnet {
    /// Write in binary, not as text
    #[arg(long)]
    binary: bool,
    matrix: String,
    output: String,
}

impl Tool for TransfToNnet {
    fn run(self) -> Result<Outcome> {
        let nnet = Nnet::from_transform(io::read(&self.matrix)?)
            .map_err(|error| error.in_file(&self.matrix))?;
        save(&nnet, &self.output, encoding(self.binary))
    }
}

/// Turn an RBM into an affine transform and a sigmoid
#[derive(Parser)]
pub struct RbmConvertToNnet {
    #[command(flatten)]
    binary: Binary,
    rbm: String,
    output: String,
}

impl Tool for RbmConvertToNnet {
    fn run(self) -> Result<Outcome> {
        Nnet::open(&self.rbm)?
            .write_rbm_as_layers(&self.output, self.binary.encoding())
            .map_err(|error| error.in_file(&self.rbm))?;
        Ok(Outcome::Done)
    }
}
