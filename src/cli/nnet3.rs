//! The nnet3 tools that copy, change and describe models.

use clap::Parser;

use super::job::Job;
use super::{Binary, Outcome, Tool, given};
use crate::error::{Result, bail, ensure};
use crate::file::{Edit, ModelFile, TransitionModel};
use crate::io::options::parse_list;
use crate::log::log;
use crate::model::{Expected, hmm};

/// A raw network, or the one inside an acoustic model.
fn read_network(job: &Job, name: &str) -> Result<ModelFile> {
    let mut model = ModelFile::read_expecting(&job.context, name, Expected::Nnet3)?;
    model.edit(Edit::RemoveTransitions)?;
    Ok(model)
}

fn read_acoustic(job: &Job, name: &str) -> Result<ModelFile> {
    ModelFile::read_expecting(&job.context, name, Expected::AcousticNnet3)
}

fn save(job: &Job, model: &ModelFile, name: &str, binary: &Binary) -> Result<Outcome> {
    job.write(name, model, binary.encoding())?;
    log!("Written 'nnet3' to {name}");
    Ok(Outcome::Done)
}

// What nnet3-copy and nnet3-am-copy both take. Each applies the changes in an order of its own, as Kaldi's do.
#[derive(clap::Args)]
struct Changes {
    #[command(flatten)]
    binary: Binary,
    /// A config whose nodes and components are added, or replace those of the same names
    #[arg(long, value_name = "FILE")]
    nnet_config: Option<String>,
    /// Set all learning rates, each times its factor; -1 keeps them
    #[arg(long, default_value_t = -1.0)]
    learning_rate: f32,
    /// Multiply parameters and statistics by this
    #[arg(long, default_value_t = 1.0)]
    scale: f32,
    /// A file of edit directives, one on each line
    #[arg(long, value_name = "FILE")]
    edits_config: Option<String>,
    /// Edit directives between semicolons, applied after those of --edits-config
    #[arg(long)]
    edits: Option<String>,
    /// Set test mode, merge affine components and remove orphans
    #[arg(long)]
    prepare_for_test: bool,
    input: String,
    output: String,
}

impl Changes {
    fn configure(&self, job: &Job, model: &mut ModelFile) -> Result<()> {
        if let Some(name) = given(&self.nnet_config) {
            let text = job.context.read_lines(name)?.join("\n");
            let config = Edit::Config {
                text,
                context: job.context.clone(),
            };
            model.edit(config).map_err(|error| error.in_file(name))?;
        }
        Ok(())
    }

    fn set_learning_rate(&self, model: &mut ModelFile) -> Result<()> {
        if self.learning_rate >= 0.0 {
            model.edit(Edit::SetLearningRate(self.learning_rate))?;
        }
        Ok(())
    }

    fn scale(&self, model: &mut ModelFile) -> Result<()> {
        if self.scale != 1.0 {
            model.edit(Edit::Scale(self.scale))?;
        }
        Ok(())
    }

    fn apply_directives(&self, job: &Job, model: &mut ModelFile) -> Result<()> {
        if let Some(name) = given(&self.edits_config) {
            let text = job.context.read_lines(name)?.join("\n");
            model
                .edit(Edit::Directives(text))
                .map_err(|error| error.in_file(name))?;
        }
        if let Some(edits) = given(&self.edits) {
            let text = edits.replace(';', "\n");
            model
                .edit(Edit::Directives(text))
                .map_err(|error| error.in_file("--edits"))?;
        }
        Ok(())
    }
}

/// Copy a raw nnet3 network, or that of an acoustic model, changing it if asked
#[derive(Parser)]
pub struct Copy {
    /// Leave batch-norm components in test mode
    #[arg(long)]
    batchnorm_test_mode: bool,
    #[command(flatten)]
    changes: Changes,
}

impl Tool for Copy {
    fn run(self, job: &Job) -> Result<Outcome> {
        let changes = &self.changes;
        let mut model = read_network(job, &changes.input)?;
        changes.configure(job, &mut model)?;
        changes.set_learning_rate(&mut model)?;
        changes.scale(&mut model)?;
        changes.apply_directives(job, &mut model)?;
        if changes.prepare_for_test {
            model.edit(Edit::PrepareForTest)?;
        } else {
            model.edit(Edit::SetBatchNormTestMode(self.batchnorm_test_mode))?;
        }
        save(job, &model, &changes.output, &changes.binary)
    }
}

/// Copy an nnet3 acoustic model, changing it if asked
#[derive(Parser)]
pub struct AmCopy {
    /// Write only the raw network
    #[arg(long)]
    raw: bool,
    /// Put this raw network in place of the model's, before any other change
    #[arg(long, value_name = "FILE")]
    set_raw_nnet: Option<String>,
    /// Turn RepeatedAffineComponent into BlockAffineComponent
    #[arg(long)]
    convert_repeated_to_block: bool,
    #[command(flatten)]
    changes: Changes,
}

impl Tool for AmCopy {
    fn run(self, job: &Job) -> Result<Outcome> {
        let changes = &self.changes;
        let mut model = read_acoustic(job, &changes.input)?;
        if let Some(name) = given(&self.set_raw_nnet) {
            model.edit(Edit::ReplaceNetwork(read_network(job, name)?))?;
        }
        changes.configure(job, &mut model)?;
        if self.convert_repeated_to_block {
            model.edit(Edit::RepeatedToBlock)?;
        }
        changes.set_learning_rate(&mut model)?;
        changes.apply_directives(job, &mut model)?;
        changes.scale(&mut model)?;
        if changes.prepare_for_test {
            model.edit(Edit::PrepareForTest)?;
        }
        if self.raw {
            model.edit(Edit::RemoveTransitions)?;
        }
        save(job, &model, &changes.output, &changes.binary)
    }
}

/// Describe an nnet3 network
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self, job: &Job) -> Result<Outcome> {
        job.print(&read_network(job, &self.model)?.verbose_info(job.verbose)?)
    }
}

/// Describe an nnet3 acoustic model
#[derive(Parser)]
pub struct AmInfo {
    model: String,
}

impl Tool for AmInfo {
    fn run(self, job: &Job) -> Result<Outcome> {
        job.print(&read_acoustic(job, &self.model)?.verbose_info(job.verbose)?)
    }
}

/// Make an nnet3 acoustic model from a raw network
#[derive(Parser)]
pub struct AmInit {
    #[command(flatten)]
    binary: Binary,
    /// TREE TOPOLOGY NETWORK OUTPUT, or TRANSITION-MODEL NETWORK OUTPUT
    #[arg(num_args = 3..=4, required = true, action = clap::ArgAction::Set, value_name = "FILE")]
    files: Vec<String>,
}

impl Tool for AmInit {
    fn run(self, job: &Job) -> Result<Outcome> {
        let (transitions, network, output) = match &self.files[..] {
            [tree, topology, network, output] => {
                (new_transitions(job, tree, topology)?, network, output)
            }
            [transitions, network, output] => (job.read(transitions)?, network, output),
            files => bail!("expected 3 or 4 files, found {}", files.len()),
        };
        let mut model = read_network(job, network)?;
        model.edit(Edit::SetTransitions(TransitionModel(transitions)))?;
        save(job, &model, output, &self.binary)
    }
}

/// Builds an untrained transition model from the files of a phonetic decision tree and an HMM topology.
fn new_transitions(
    job: &Job,
    tree_file: &str,
    topology_file: &str,
) -> Result<hmm::TransitionModel> {
    let tree = job.read(tree_file)?;
    let topology = job.read(topology_file)?;
    hmm::TransitionModel::new(&tree, topology).map_err(|error| error.in_file(tree_file))
}

/// Average the parameters of nnet3 networks
#[derive(Parser)]
pub struct Average {
    #[command(flatten)]
    binary: Binary,
    /// One weight for each network, between colons; they are scaled to sum to 1
    #[arg(long, value_name = "LIST")]
    weights: Option<String>,
    /// The networks, and then the output
    #[arg(num_args = 2.., required = true, value_name = "FILE")]
    files: Vec<String>,
}

impl Tool for Average {
    const IGNORED: &[&[&str]] = &[&["num-threads"]];

    fn run(mut self, job: &Job) -> Result<Outcome> {
        let output = self.files.pop().unwrap_or_default();
        let count = self.files.len();
        let weights: Vec<f32> = match given(&self.weights) {
            Some(list) => parse_list("weights", list)?,
            None => vec![1.0 / count as f32; count],
        };
        let total: f32 = weights.iter().sum();
        ensure!(
            weights.len() == count,
            "--weights has {} numbers for {count} networks",
            weights.len()
        );
        ensure!(total.is_normal(), "--weights cannot add up to {total}");
        let mut mean = read_network(job, &self.files[0])?;
        mean.edit(Edit::Scale(weights[0] / total))?;
        for (name, weight) in self.files.iter().zip(&weights).skip(1) {
            mean.edit(Edit::AddScaled {
                weight: weight / total,
                other: read_network(job, name)?,
            })?;
        }
        save(job, &mean, &output, &self.binary)
    }
}
