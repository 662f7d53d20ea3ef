//! `jebena convert`

use clap::Parser;

use crate::cli::nnet1::Surroundings;
use crate::cli::{Binary, Outcome, Tool, given};
use crate::engine::XvectorChunking;
use crate::error::{Result, bail, ensure, error};
use crate::log::log;
use crate::model::hmm::TransitionModel;
use crate::model::{Acoustic, ModelFile, Network};
use crate::pipeline::{ChunkOptions, Nnet1Options, Nnet2Options, Nnet3Options, Recipe};
use crate::{export, io};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Target {
    Onnx,
    Safetensors,
    Nnet3,
    Kaldi,
}

/// Convert a network to ONNX, to safetensors and back, or to nnet3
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
    /// An nnet1, nnet2 or nnet3 network or acoustic model
    model: String,
    output: String,
    #[command(flatten, next_help_heading = "For nnet1, as in nnet-forward (--apply-log is also for nnet2)")]
    nnet1: Surroundings,
    /// With --to=nnet3: make an acoustic model, whose priors are the class frame counts
    #[arg(long, value_name = "FILE")]
    transition_model: Option<String>,
    /// Divide by the priors, and scale each frame to sum to 1 again
    #[arg(long, help_heading = "For nnet2, as in nnet-am-compute")]
    divide_by_priors: bool,
    #[command(flatten, next_help_heading = "For nnet3, as in nnet3-compute and nnet3-xvector-compute")]
    nnet3: Nnet3Choices,
}

#[derive(clap::Args)]
struct Nnet3Choices {
    /// Read this node, which may be any inner layer, in place of `output`
    #[arg(long, value_name = "NAME")]
    output_node: Option<String>,
    /// Subtract the logs of the acoustic model's priors
    #[arg(long)]
    use_priors: bool,
    /// Multiply the output by this, after the priors
    #[arg(long)]
    acoustic_scale: Option<f32>,
    /// Take the exponential of the output, last of all
    #[arg(long)]
    apply_exp: bool,
    /// Give an output for every so many frames; 3 for chain models
    #[arg(long, default_value_t = 1, value_name = "N")]
    frame_subsampling_factor: usize,
    /// More copies of the first frame, for recurrent models
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    extra_left_context: usize,
    /// More copies of the last frame, for recurrent models
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    extra_right_context: usize,
    /// Give one embedding for the utterance
    #[arg(long)]
    xvector: bool,
    /// With --xvector: pad a shorter utterance to this length; 100 by default
    #[arg(long, value_name = "FRAMES")]
    min_chunk_size: Option<usize>,
}

impl Nnet3Choices {
    fn first_for_frames(&self) -> Option<&'static str> {
        first_given([
            ("--frame-subsampling-factor", self.frame_subsampling_factor != 1),
            ("--extra-left-context", self.extra_left_context > 0),
            ("--extra-right-context", self.extra_right_context > 0),
        ])
    }

    fn first(&self) -> Option<&'static str> {
        self.first_for_frames().or(first_given([
            ("--output-node", given(&self.output_node).is_some()),
            ("--use-priors", self.use_priors),
            ("--acoustic-scale", self.acoustic_scale.is_some()),
            ("--apply-exp", self.apply_exp),
            ("--xvector", self.xvector),
            ("--min-chunk-size", self.min_chunk_size.is_some()),
        ]))
    }

    fn recipe(&self, model: ModelFile<crate::model::nnet3::Nnet>) -> Result<Recipe> {
        ensure!(
            !self.use_priors || model.acoustic.is_some(),
            "--use-priors needs an acoustic model, not a raw network"
        );
        let options = Nnet3Options {
            output_node: given(&self.output_node).map(str::to_owned),
            priors: if self.use_priors { model.priors().to_vec() } else { Vec::new() },
            acoustic_scale: self.acoustic_scale.unwrap_or(1.0),
            apply_exp: self.apply_exp,
        };
        if self.xvector {
            refuse(self.first_for_frames(), "an embedding")?;
            let chunking = XvectorChunking { size: None, least: self.min_chunk_size.unwrap_or(100), pad: true };
            return options.xvector_recipe(model.network, chunking);
        }
        ensure!(self.min_chunk_size.is_none(), "--min-chunk-size needs --xvector");
        let (subsampling, extra_at_edges) =
            (self.frame_subsampling_factor, (self.extra_left_context, self.extra_right_context));
        options.recipe(model.network, ChunkOptions { subsampling, extra_at_edges, ..ChunkOptions::default() })
    }
}

fn first_given<const N: usize>(options: [(&'static str, bool); N]) -> Option<&'static str> {
    options.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
}

/// An option that is passed over would give a model that computes something else than was asked.
fn refuse(option: Option<&str>, subject: &str) -> Result<()> {
    option.map_or(Ok(()), |option| Err(error!("{option} does not apply to {subject}")))
}

impl Convert {
    fn target(&self) -> Result<Target> {
        let has_extension = |extension| self.output.to_ascii_lowercase().ends_with(extension);
        Ok(match self.to {
            Some(target) => target,
            None if has_extension(".onnx") => Target::Onnx,
            None if has_extension(".safetensors") => Target::Safetensors,
            None if given(&self.weights).is_some() => Target::Kaldi,
            None => bail!("{}: name the output *.onnx or *.safetensors, or give --to or --weights", self.output),
        })
    }

    fn check_options(&self, network: &Network, target: Target) -> Result<()> {
        let (nnet1, nnet3) = (self.nnet1.first_of_nnet1(), self.nnet3.first());
        let nnet2 = self.divide_by_priors.then_some("--divide-by-priors");
        let log = self.nnet1.apply_log.then_some("--apply-log");
        let transitions = given(&self.transition_model).map(|_| "--transition-model");
        match network {
            Network::Nnet1(_) => refuse(nnet2.or(nnet3), "an nnet1 network"),
            Network::Nnet2(_) => refuse(nnet1.or(nnet3).or(transitions), "an nnet2 network"),
            Network::Nnet3(_) => refuse(nnet1.or(nnet2).or(log).or(transitions), "an nnet3 network"),
        }?;
        match target {
            Target::Onnx => refuse(transitions, "ONNX"),
            Target::Nnet3 => refuse(nnet2.or(nnet3), "--to=nnet3"),
            _ => refuse(nnet1.or(nnet2).or(nnet3).or(log).or(transitions), "a copy of the weights"),
        }
    }

    fn recipe(&self, ModelFile { network, acoustic }: ModelFile, around: Nnet1Options) -> Result<Recipe> {
        match network {
            Network::Nnet1(nnet) => around.recipe(nnet),
            Network::Nnet2(network) => {
                let (divide_by_priors, apply_log) = (self.divide_by_priors, around.apply_log);
                Nnet2Options { divide_by_priors, apply_log, pad_input: true, chunk_size: 0 }
                    .recipe(ModelFile { network, acoustic })
            }
            Network::Nnet3(network) => self.nnet3.recipe(ModelFile { network, acoustic }),
        }
    }

    /// An acoustic model gives log-posteriors and keeps its priors apart, as nnet3's decoders expect.
    fn as_nnet3(&self, mut model: ModelFile, mut around: Nnet1Options) -> Result<ModelFile> {
        let acoustic = match (&model.network, given(&self.transition_model)) {
            (Network::Nnet3(_), _) => return Ok(model),
            (Network::Nnet1(nnet), Some(name)) => {
                around.apply_log |= nnet.ends_in_softmax() && !around.no_softmax;
                let terms = around.priors.take().map(|priors| priors.terms()).transpose()?.unwrap_or_default();
                // A class that is switched off gets a huge prior.
                let priors = terms.iter().map(|term| (-term).exp().min(1e30)).collect();
                Some(Acoustic { transitions: io::read::<TransitionModel>(name)?, priors })
            }
            _ => {
                around.apply_log |= model.acoustic.is_some();
                model.acoustic.take()
            }
        };
        let nnet = export::to_nnet3(self.recipe(model, around)?)?;
        if let Some(Acoustic { transitions, priors }) = &acoustic {
            let (outputs, pdfs) = (nnet.output_dim()?, transitions.pdfs());
            ensure!(pdfs <= outputs as i64, "the transition model has {pdfs} pdfs, but the network {outputs} outputs");
            ensure!([0, outputs].contains(&priors.len()), "there are {} priors for {outputs} outputs", priors.len());
        }
        Ok(ModelFile { network: Network::Nnet3(nnet), acoustic })
    }

    fn convert(&self, mut model: ModelFile, target: Target) -> Result<()> {
        self.check_options(&model.network, target)?;
        if let Some(name) = given(&self.weights) {
            let bytes = std::fs::read(name).map_err(|cause| error!("cannot read it: {cause}"));
            let changed = bytes.and_then(|bytes| export::load_weights(&mut model, &bytes));
            log!("Took {} changed parameters from {name}", changed.map_err(|error| error.in_file(name))?);
        }
        let around = self.nnet1.open()?;
        match target {
            Target::Onnx => export::write_bytes(&self.output, &export::to_onnx(self.recipe(model, around)?)?),
            Target::Safetensors => export::write_bytes(&self.output, &export::to_safetensors(&model)?),
            Target::Nnet3 => self.as_nnet3(model, around)?.write(&self.output, self.binary.encoding()),
            Target::Kaldi => {
                // As nnet3-copy does. nnet3-am-copy keeps the mode.
                if let ModelFile { network: Network::Nnet3(nnet), acoustic: None } = &mut model {
                    nnet.set_batch_norm_test_mode(false);
                }
                model.write(&self.output, self.binary.encoding())
            }
        }
    }
}

impl Tool for Convert {
    fn run(self) -> Result<Outcome> {
        let target = self.target()?;
        self.convert(io::read(&self.model)?, target).map_err(|error| error.in_file(&self.model))?;
        log!("Wrote {}", self.output);
        Ok(Outcome::Done)
    }
}
