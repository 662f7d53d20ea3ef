//! `jebena convert`: writes a model, or a folder's model, in another format.

use clap::Parser;

use super::flags::{Flags, Selection};
use super::{Binary, Job, Outcome, Tool, given};
use crate::error::{Result, bail, ensure, option_error};
use crate::export::OnnxOptions;
use crate::file::{Edit, Family, ModelFile, TransitionModel};
use crate::io::options::changed_names;
use crate::log::{log, option_warning};
use crate::pipeline::{FolderContents, ModelOptions, names};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Target {
    Onnx,
    Safetensors,
    Nnet3,
    Kaldi,
}

/// The options that say what a converted model computes. It does not cut an utterance into chunks that are computed apart.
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
    /// An nnet1, nnet2 or nnet3 network or acoustic model, or a model folder; for ONNX, also a GMM
    model: String,
    /// The file to write
    output: String,
    /// With --to=nnet3, for nnet1: make an acoustic model, whose priors are the class frame counts
    #[arg(long, value_name = "FILE")]
    transition_model: Option<String>,
    #[command(flatten, next_help_heading = "The inputs and outputs of an ONNX file")]
    onnx_options: Flags<OnnxOptions>,
    #[command(
        flatten,
        next_help_heading = "What the converted model computes, as in each family's compute tool"
    )]
    options: Flags<ModelOptions, ConvertFlags>,
}

/// The model to convert, and what its converted form is to compute.
enum Source {
    File(Box<ModelFile>, Box<ModelOptions>),
    /// Only ONNX takes more of a folder than its model.
    Folder(Box<FolderContents>),
}

impl Source {
    fn model_and_options(&mut self) -> (&mut ModelFile, &mut ModelOptions) {
        match self {
            Self::File(model, options) => (model, options),
            Self::Folder(folder) => (&mut folder.model, &mut folder.options),
        }
    }
}

impl Tool for Convert {
    fn run(self, job: &Job) -> Result<Outcome> {
        let target = self.target()?;
        let source = self.read_source(job, target)?;
        self.convert(job, source, target)
            .map_err(|error| error.in_file(&self.model))?;
        log!("Wrote {}", self.output);
        Ok(Outcome::Done)
    }
}

impl Convert {
    fn target(&self) -> Result<Target> {
        if let Some(target) = self.to {
            return Ok(target);
        }
        let output = self.output.to_ascii_lowercase();
        if output.ends_with(".onnx") {
            Ok(Target::Onnx)
        } else if output.ends_with(".safetensors") {
            Ok(Target::Safetensors)
        } else if given(&self.weights).is_some() {
            Ok(Target::Kaldi)
        } else {
            bail!(
                "{}: name the output *.onnx or *.safetensors, or give --to or --weights",
                self.output
            )
        }
    }

    /// The model, with the options that hold before the command line's are applied.
    fn read_source(&self, job: &Job, target: Target) -> Result<Source> {
        let with_defaults = |model| Source::File(Box::new(model), Box::default());
        if !FolderContents::is_folder_or_zip(&self.model, &job.context) {
            return Ok(with_defaults(job.read(&self.model)?));
        }
        let mut folder = FolderContents::read(&self.model, &job.context)?;
        // The other formats hold a network, and not the way to run it.
        if target != Target::Onnx {
            return Ok(with_defaults(folder.model));
        }
        if let Some(node) = self.options.given_value("output_node") {
            folder.select_output(node);
        }
        Ok(Source::Folder(Box::new(folder)))
    }

    fn convert(&self, job: &Job, mut source: Source, target: Target) -> Result<()> {
        // Whether the command line or a folder gives the subsampling, even as 1.
        let states_subsampling = self
            .options
            .given_value("frame_subsampling_factor")
            .is_some()
            || matches!(&source, Source::Folder(folder) if folder.states_subsampling);
        let (model, options) = source.model_and_options();
        self.options.apply(options, job)?;
        self.check_options(options, model.family(), target)?;
        let mut onnx_options = self.onnx_options.resolve(job)?;
        if target != Target::Onnx
            && let Some(name) = changed_names(&mut onnx_options).first()
        {
            return Err(option_error!("`{name}` applies only to ONNX"));
        }
        if let Some(name) = given(&self.weights) {
            load_weights(job, model, name).map_err(|error| error.in_file(name))?;
        }
        let encoding = self.binary.encoding();
        match target {
            Target::Onnx => {
                if !states_subsampling && !options.xvector && model.looks_like_chain() {
                    option_warning!(
                        "This looks like a chain model, which usually wants `frame_subsampling_factor`=3. None was \
                         given, so the ONNX file has an output for every frame"
                    );
                }
                let bytes = match &source {
                    Source::File(model, options) => model.to_onnx_with(options, &onnx_options)?,
                    Source::Folder(folder) => folder.to_onnx(&onnx_options)?,
                };
                job.write_bytes(&self.output, &bytes)
            }
            Target::Safetensors => job.write_bytes(&self.output, &model.to_safetensors()?),
            Target::Nnet3 => {
                let transitions: Option<TransitionModel> = match given(&self.transition_model) {
                    Some(name) => Some(job.read(name)?),
                    None => None,
                };
                job.write(
                    &self.output,
                    &model.to_nnet3(options, transitions)?,
                    encoding,
                )
            }
            Target::Kaldi => {
                // nnet3-copy takes a raw network's batch norms out of test mode. nnet3-am-copy leaves them.
                if model.family() == Family::Nnet3 && model.transition_model().is_none() {
                    model.edit(Edit::SetBatchNormTestMode(false))?;
                }
                job.write(&self.output, &*model, encoding)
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
        let output_kind = match target {
            // That conversion checks its own options.
            Target::Nnet3 => return Ok(()),
            Target::Onnx => "ONNX",
            Target::Safetensors | Target::Kaldi => "a copy of the weights",
        };
        if target != Target::Onnx {
            options.allow_only(&[], output_kind)?;
        }
        ensure!(
            given(&self.transition_model).is_none(),
            "--transition-model does not apply to {output_kind}"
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
