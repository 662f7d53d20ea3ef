//! `jebena convert`

use clap::Parser;

use super::flags::{Flags, Selection};
use super::{Binary, Job, Outcome, Tool, given};
use crate::error::{Result, bail, ensure};
use crate::file::{Edit, Family, ModelFile, TransitionModel};
use crate::log::log;
use crate::pipeline::{ModelOptions, names};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Target {
    Onnx,
    Safetensors,
    Nnet3,
    Kaldi,
}

/// The options that say what a converted model computes. It takes an utterance whole, and so has no chunks.
struct ConvertFlags;

impl Selection for ConvertFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[
        names::NNET1,
        names::NNET3_OUTPUT,
        &["divide_by_priors", "xvector", "min_chunk_size"],
        &[
            "frame_subsampling_factor",
            "extra_left_context",
            "extra_right_context",
        ],
    ]);
}

/// Convert a model to ONNX, to safetensors and back, or to nnet3
#[derive(Parser)]
pub struct Convert {
    /// By default onnx or safetensors by the output's extension, or with --weights kaldi: the model's own format
    #[arg(long, value_name = "FORMAT")]
    to: Option<Target>,
    /// First replace the parameters by those of this safetensors file
    #[arg(long, value_name = "FILE")]
    weights: Option<String>,
    #[command(flatten)]
    binary: Binary,
    /// An nnet1, nnet2 or nnet3 network or acoustic model; for ONNX, also a GMM
    model: String,
    output: String,
    /// With --to=nnet3, for nnet1: make an acoustic model, whose priors are the class frame counts
    #[arg(long, value_name = "FILE")]
    transition_model: Option<String>,
    #[command(
        flatten,
        next_help_heading = "What the converted model computes, as in each family's compute tool"
    )]
    options: Flags<ModelOptions, ConvertFlags>,
}

impl Tool for Convert {
    fn run(self, job: &Job) -> Result<Outcome> {
        let target = self.target()?;
        let model = job.read(&self.model)?;
        self.convert(job, model, target)
            .map_err(|error| error.in_file(&self.model))?;
        log!("Wrote {}", self.output);
        Ok(Outcome::Done)
    }
}

impl Convert {
    fn target(&self) -> Result<Target> {
        let has_extension = |extension| self.output.to_ascii_lowercase().ends_with(extension);
        Ok(match self.to {
            Some(target) => target,
            None if has_extension(".onnx") => Target::Onnx,
            None if has_extension(".safetensors") => Target::Safetensors,
            None if given(&self.weights).is_some() => Target::Kaldi,
            None => bail!(
                "{}: name the output *.onnx or *.safetensors, or give --to or --weights",
                self.output
            ),
        })
    }

    fn convert(&self, job: &Job, mut model: ModelFile, target: Target) -> Result<()> {
        let options = self.options.resolve(job)?;
        self.check_options(&options, model.family(), target)?;
        if let Some(name) = given(&self.weights) {
            load_weights(job, &mut model, name).map_err(|error| error.in_file(name))?;
        }
        let encoding = self.binary.encoding();
        match target {
            Target::Onnx => job.write_bytes(&self.output, &model.to_onnx(&options)?),
            Target::Safetensors => job.write_bytes(&self.output, &model.to_safetensors()?),
            Target::Nnet3 => {
                let transitions =
                    given(&self.transition_model).map(|name| job.read::<TransitionModel>(name));
                job.write(
                    &self.output,
                    &model.to_nnet3(&options, transitions.transpose()?)?,
                    encoding,
                )
            }
            Target::Kaldi => {
                // Turn batch-norm's test mode off in a raw network, as nnet3-copy does.
                // nnet3-am-copy leaves it as it is.
                if model.family() == Family::Nnet3 && model.transition_model().is_none() {
                    model.edit(Edit::SetBatchNormTestMode(false))?;
                }
                job.write(&self.output, &model, encoding)
            }
        }
    }

    /// Refuses an option that this conversion would pass over.
    fn check_options(&self, options: &ModelOptions, family: Family, target: Target) -> Result<()> {
        if family == Family::Gmm {
            ensure!(target == Target::Onnx, "a GMM converts only to ONNX");
            ensure!(
                given(&self.weights).is_none(),
                "--weights does not apply to a GMM"
            );
        }
        options.check_for(family)?;
        let result = match target {
            Target::Nnet3 => return Ok(()),
            Target::Onnx => "ONNX",
            Target::Safetensors | Target::Kaldi => "a copy of the weights",
        };
        if target != Target::Onnx {
            options.allow_only(&[], result)?;
        }
        ensure!(
            given(&self.transition_model).is_none(),
            "--transition-model does not apply to {result}"
        );
        Ok(())
    }
}

fn load_weights(job: &Job, model: &mut ModelFile, name: &str) -> Result<()> {
    let bytes = job.context.read_bytes(name)?;
    let changed = model.load_safetensors(&bytes)?;
    log!("Took {changed} changed parameters from {name}");
    Ok(())
}
