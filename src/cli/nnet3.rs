//! The nnet3 tools that copy, change and describe models.

use clap::Parser;

use super::options::parse_list;
use super::{Binary, Outcome, Tool, given, print};
use crate::error::{Result, ensure};
use crate::io;
use crate::log::{log, warning};
use crate::model::hmm::TransitionModel;
use crate::model::nnet3::Nnet;
use crate::model::{Acoustic, Form, ModelFile};

type Model = ModelFile<Nnet>;

fn open_network(name: &str) -> Result<Nnet> {
    Ok(Model::open(name, Form::Either)?.network)
}

fn save(network: Nnet, acoustic: Option<Acoustic>, name: &str, binary: &Binary) -> Result<Outcome> {
    Model { network, acoustic }.save(name, binary.encoding())?;
    log!("Written 'nnet3' to {name}");
    Ok(Outcome::Done)
}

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
    fn configure(&self, nnet: &mut Nnet) -> Result<()> {
        given(&self.nnet_config).map_or(Ok(()), |name| {
            nnet.apply_config(&io::read_lines(name)?)
                .map_err(|error| error.in_file(name))
        })
    }

    fn set_learning_rate(&self, nnet: &mut Nnet) {
        if self.learning_rate >= 0.0 {
            nnet.set_learning_rate(self.learning_rate);
        }
    }

    fn edit(&self, nnet: &mut Nnet) -> Result<()> {
        if let Some(name) = given(&self.edits_config) {
            nnet.apply_edits(&io::read_lines(name)?)
                .map_err(|error| error.in_file(name))?;
        }
        let edits: Vec<String> = given(&self.edits)
            .unwrap_or_default()
            .split([';', '\n'])
            .map(str::to_owned)
            .collect();
        nnet.apply_edits(&edits)
            .map_err(|error| error.in_file("--edits"))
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
    fn run(self) -> Result<Outcome> {
        let (changes, mut nnet) = (&self.changes, open_network(&self.changes.input)?);
        changes.configure(&mut nnet)?;
        changes.set_learning_rate(&mut nnet);
        nnet.scale(changes.scale);
        changes.edit(&mut nnet)?;
        if changes.prepare_for_test {
            nnet.prepare_for_test()?
        } else {
            nnet.set_batch_norm_test_mode(self.batchnorm_test_mode)
        }
        save(nnet, None, &changes.output, &changes.binary)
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
    fn run(self) -> Result<Outcome> {
        let (changes, mut model) = (
            &self.changes,
            Model::open(&self.changes.input, Form::Acoustic)?,
        );
        if let Some(name) = given(&self.set_raw_nnet) {
            model.network = open_network(name)?;
            if model.fit_priors(
                model
                    .network
                    .output_dim()
                    .map_err(|error| error.in_file(name))?,
            ) {
                warning!("Removing the priors, which do not fit the new network's output");
            }
        }
        let Model {
            network: mut nnet,
            acoustic,
        } = model;
        changes.configure(&mut nnet)?;
        if self.convert_repeated_to_block {
            nnet.convert_repeated_to_block()?;
        }
        changes.set_learning_rate(&mut nnet);
        changes.edit(&mut nnet)?;
        nnet.scale(changes.scale);
        if changes.prepare_for_test {
            nnet.prepare_for_test()?;
        }
        save(
            nnet,
            acoustic.filter(|_| !self.raw),
            &changes.output,
            &changes.binary,
        )
    }
}

/// Describe an nnet3 network
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self) -> Result<Outcome> {
        print(
            &open_network(&self.model)?
                .info()
                .map_err(|error| error.in_file(&self.model))?,
        )
    }
}

/// Describe an nnet3 acoustic model
#[derive(Parser)]
pub struct AmInfo {
    model: String,
}

impl Tool for AmInfo {
    fn run(self) -> Result<Outcome> {
        print(
            &Model::open(&self.model, Form::Acoustic)?
                .acoustic_info()
                .map_err(|error| error.in_file(&self.model))?,
        )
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
    fn run(self) -> Result<Outcome> {
        let (sources, ends) = self.files.split_at(self.files.len() - 2);
        let transitions = match sources {
            [tree, topology] => TransitionModel::new(&io::read(tree)?, io::read(topology)?)
                .map_err(|error| error.in_file(tree))?,
            _ => io::read(&sources[0])?,
        };
        save(
            open_network(&ends[0])?,
            Some(Acoustic {
                transitions,
                priors: Vec::new(),
            }),
            &ends[1],
            &self.binary,
        )
    }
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

    fn run(mut self) -> Result<Outcome> {
        let (output, count) = (self.files.pop().unwrap_or_default(), self.files.len());
        let weights: Vec<f32> = given(&self.weights)
            .map_or(Ok(vec![1.0 / count as f32; count]), |text| {
                parse_list("weights", text)
            })?;
        let total: f32 = weights.iter().sum();
        ensure!(
            weights.len() == count,
            "--weights has {} numbers for {count} networks",
            weights.len()
        );
        ensure!(total.is_normal(), "--weights cannot add up to {total}");
        let mut mean = open_network(&self.files[0])?;
        mean.scale(weights[0] / total);
        for (name, weight) in self.files.iter().zip(&weights).skip(1) {
            mean.add(weight / total, &open_network(name)?)
                .map_err(|error| error.in_file(name))?;
        }
        save(mean, None, &output, &self.binary)
    }
}
