//! `jebena convert`

use clap::Parser;

use super::{Binary, Outcome, Tool, given};
use crate::error::{Error, Result, bail, ensure};
use crate::log::log;
use crate::model::hmm::TransitionModel;
use crate::model::{Acoustic, AnyModel, ModelFile, Network};
use crate::pipeline::{Choices, Nnet1Options, refuse};
use crate::{export, io};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Target {
    Onnx,
    Safetensors,
    Nnet3,
    Kaldi,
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
    #[command(flatten)]
    choices: Choices,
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

    fn check_options(&self, network: &Network, target: Target) -> Result<()> {
        self.choices.check(network)?;
        let transitions = given(&self.transition_model).map(|_| "--transition-model");
        refuse(
            transitions.filter(|_| !matches!(network, Network::Nnet1(_))),
            "an nnet2 or nnet3 network",
        )?;
        match target {
            Target::Onnx => refuse(transitions, "ONNX"),
            Target::Nnet3 => refuse(self.choices.first_beyond_nnet1(), "--to=nnet3"),
            _ => refuse(
                self.choices.first().or(transitions),
                "a copy of the weights",
            ),
        }
    }

    /// An acoustic model gives log-posteriors and keeps its priors apart, as nnet3's decoders expect.
    fn as_nnet3(&self, mut model: ModelFile, mut around: Nnet1Options) -> Result<ModelFile> {
        let acoustic = match (&model.network, given(&self.transition_model)) {
            (Network::Nnet3(_), _) => return Ok(model),
            (Network::Nnet1(nnet), Some(name)) => {
                around.apply_log |= nnet.ends_in_softmax() && !around.no_softmax;
                let terms = around
                    .priors
                    .take()
                    .map(|priors| priors.terms())
                    .transpose()?
                    .unwrap_or_default();
                // A class that is switched off gets a huge prior.
                let priors = terms.iter().map(|term| (-term).exp().min(1e30)).collect();
                Some(Acoustic {
                    transitions: io::read::<TransitionModel>(name)?,
                    priors,
                })
            }
            _ => {
                around.apply_log |= model.acoustic.is_some();
                model.acoustic.take()
            }
        };
        let nnet = export::to_nnet3(self.choices.recipe(model, around)?)?;
        if let Some(Acoustic {
            transitions,
            priors,
        }) = &acoustic
        {
            let (outputs, pdfs) = (nnet.output_dim()?, transitions.pdfs());
            ensure!(
                pdfs <= outputs as i64,
                "the transition model has {pdfs} pdfs, but the network {outputs} outputs"
            );
            ensure!(
                [0, outputs].contains(&priors.len()),
                "there are {} priors for {outputs} outputs",
                priors.len()
            );
        }
        Ok(ModelFile {
            network: Network::Nnet3(nnet),
            acoustic,
        })
    }

    fn convert(&self, model: AnyModel, target: Target) -> Result<()> {
        let AnyModel::Neural(mut model) = model else {
            ensure!(target == Target::Onnx, "a GMM converts only to ONNX");
            refuse(given(&self.weights).map(|_| "--weights"), "a GMM")?;
            refuse(
                given(&self.transition_model).map(|_| "--transition-model"),
                "a GMM",
            )?;
            return export::write_bytes(
                &self.output,
                &export::to_onnx(self.choices.any_recipe(model)?)?,
            );
        };
        self.check_options(&model.network, target)?;
        if let Some(name) = given(&self.weights) {
            let bytes = std::fs::read(name).map_err(|cause| Error::system("read it", &cause));
            let changed = bytes.and_then(|bytes| export::load_weights(&mut model, &bytes));
            log!(
                "Took {} changed parameters from {name}",
                changed.map_err(|error| error.in_file(name))?
            );
        }
        let around = self.choices.nnet1.open()?;
        match target {
            Target::Onnx => export::write_bytes(
                &self.output,
                &export::to_onnx(self.choices.recipe(model, around)?)?,
            ),
            Target::Safetensors => {
                export::write_bytes(&self.output, &export::to_safetensors(&model)?)
            }
            Target::Nnet3 => self
                .as_nnet3(model, around)?
                .write(&self.output, self.binary.encoding()),
            Target::Kaldi => {
                // As nnet3-copy does. nnet3-am-copy keeps the mode.
                if let ModelFile {
                    network: Network::Nnet3(nnet),
                    acoustic: None,
                } = &mut model
                {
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
        self.convert(io::read(&self.model)?, target)
            .map_err(|error| error.in_file(&self.model))?;
        log!("Wrote {}", self.output);
        Ok(Outcome::Done)
    }
}
