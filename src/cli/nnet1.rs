//! The nnet1 tools.

use clap::Parser;

use super::compute::{Hooks, Run};
use super::flags::{Flags, Selection};
use super::job::Job;
use super::{Binary, Outcome, Tool, encoding, given};
use crate::engine::Scores;
use crate::error::{Result, bail, ensure, error};
use crate::file::{self, Edit, ModelFile};
use crate::io::options::parse_list;
use crate::io::{Encoding, Key, TableWriter};
use crate::log::log;
use crate::matrix::Matrix;
use crate::model::nnet1::Nnet;
use crate::model::{Expected, Network};
use crate::pipeline::{Ivectors, ModelOptions, names};

fn read(job: &Job, name: &str) -> Result<ModelFile> {
    ModelFile::read_expecting(&job.context, name, Expected::Nnet1)
}

/// The network itself, for the tools that turn it into something else.
pub fn read_network(job: &Job, name: &str) -> Result<Nnet> {
    read(job, name)?.into_network(Network::into_nnet1)
}

fn save(job: &Job, model: &ModelFile, name: &str, encoding: Encoding) -> Result<Outcome> {
    job.write(name, model, encoding)?;
    log!("Written 'nnet1' to {name}");
    Ok(Outcome::Done)
}

struct ForwardFlags;

impl Selection for ForwardFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[names::NNET1]);
}

/// Run an nnet1 network on features
#[derive(Parser)]
pub struct Forward {
    #[command(flatten)]
    options: Flags<ModelOptions, ForwardFlags>,
    #[command(flatten)]
    run: Run,
}

/// As in Kaldi, `nnet-forward` fails on an utterance with no frames, which other tools skip, and on NaN or infinity.
struct Strict;

impl Hooks for Strict {
    fn admit(&mut self, key: &Key, features: &Matrix) -> Result<Option<Ivectors>> {
        let values = features.as_slice();
        if let Some(index) = values.iter().position(|value| !value.is_finite()) {
            let frame = index / features.cols();
            return Err(error!("frame {frame} of the features holds NaN or infinity").at_key(key));
        }
        if features.rows() == 0 {
            return Err(error!("the utterance has no frames").at_key(key));
        }
        Ok(Some(Ivectors::None))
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
    fn run(self, job: &Job) -> Result<Outcome> {
        let options = self.options.resolve(job)?;
        let outcome = self
            .run
            .score(job, options, |name| read(job, name), Strict)?;
        ensure!(outcome == Outcome::Done, "the table of features is empty");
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
    fn run(self, job: &Job) -> Result<Outcome> {
        let mut model = read(job, &self.input)?;
        if let Some(choice) = given(&self.from_parallel_component) {
            model.edit(parse_branch(choice)?)?;
        }
        model.edit(Edit::RemoveComponents {
            first: self.remove_first_components.max(0) as usize,
            last: self.remove_last_components.max(0) as usize,
        })?;
        if self.dropout_rate != -1.0 {
            model.edit(Edit::SetDropoutRate(self.dropout_rate))?;
        }
        save(job, &model, &self.output, self.binary.encoding())
    }
}

/// Parses `--from-parallel-component`.
fn parse_branch(choice: &str) -> Result<Edit> {
    match parse_list("from_parallel_component", choice)?[..] {
        [branch] => Ok(Edit::SelectBranch {
            component: None,
            branch,
        }),
        [component, branch] => Ok(Edit::SelectBranch {
            component: Some(component),
            branch,
        }),
        _ => bail!("--from-parallel-component takes N or C:N, not {choice}"),
    }
}

/// Describe an nnet1 network
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self, job: &Job) -> Result<Outcome> {
        job.print(&read(job, &self.model)?.info()?)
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
    fn run(mut self, job: &Job) -> Result<Outcome> {
        let output = self.files.pop().unwrap_or_default();
        let mut joined = read(job, &self.files[0])?;
        for name in &self.files[1..] {
            joined.edit(Edit::Append(read(job, name)?))?;
        }
        save(job, &joined, &output, self.binary.encoding())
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
    fn run(self, job: &Job) -> Result<Outcome> {
        let stats = job.read(&self.statistics)?;
        let nnet = Nnet::from_cmvn(&stats, self.std_dev, self.var_floor, self.learn_rate_coef)
            .map_err(|error| error.in_file(&self.statistics))?;
        let model = file::raw(Network::Nnet1(nnet));
        save(job, &model, &self.output, encoding(self.binary))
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
    fn run(self, job: &Job) -> Result<Outcome> {
        let matrix = job.read(&self.matrix)?;
        let nnet = Nnet::from_transform(matrix).map_err(|error| error.in_file(&self.matrix))?;
        let model = file::raw(Network::Nnet1(nnet));
        save(job, &model, &self.output, encoding(self.binary))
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
    fn run(self, job: &Job) -> Result<Outcome> {
        read_network(job, &self.rbm)?
            .write_rbm_as_layers(&job.context, &self.output, self.binary.encoding())
            .map_err(|error| error.in_file(&self.rbm))?;
        Ok(Outcome::Done)
    }
}
