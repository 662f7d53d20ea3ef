//! The options of all families' compute tools, for a caller that takes a model of any family.

use super::{
    ChunkOptions, Nnet1Options, Nnet2Options, Nnet3Options, Recipe, Surroundings, gmm_recipe,
};
use crate::engine::XvectorChunking;
use crate::error::{Result, ensure, error};
use crate::io::options::given;
use crate::model::nnet3::Nnet;
use crate::model::{AnyModel, ModelFile, Network};

#[derive(clap::Args)]
pub struct Choices {
    #[command(
        flatten,
        next_help_heading = "For nnet1, as in nnet-forward (--apply-log is also for nnet2)"
    )]
    pub nnet1: Surroundings,
    /// Divide by the priors, and scale each frame to sum to 1 again
    #[arg(long, help_heading = "For nnet2, as in nnet-am-compute")]
    divide_by_priors: bool,
    #[command(
        flatten,
        next_help_heading = "For nnet3, as in nnet3-compute and nnet3-xvector-compute"
    )]
    pub nnet3: Nnet3Choices,
}

impl Choices {
    /// The first option given that only nnet2 or nnet3 has.
    pub fn first_beyond_nnet1(&self) -> Option<&'static str> {
        self.divide_by_priors
            .then_some("--divide-by-priors")
            .or(self.nnet3.first())
    }

    pub fn first(&self) -> Option<&'static str> {
        self.nnet1.first().or(self.first_beyond_nnet1())
    }

    pub fn check(&self, network: &Network) -> Result<()> {
        let nnet2 = self.divide_by_priors.then_some("--divide-by-priors");
        match network {
            Network::Nnet1(_) => refuse(self.first_beyond_nnet1(), "an nnet1 network"),
            Network::Nnet2(_) => refuse(
                self.nnet1.first_of_nnet1().or(self.nnet3.first()),
                "an nnet2 network",
            ),
            Network::Nnet3(_) => refuse(self.nnet1.first().or(nnet2), "an nnet3 network"),
        }
    }

    /// `around` is what [`Surroundings::open`] gave, which the caller may have changed.
    pub fn recipe(
        &self,
        ModelFile { network, acoustic }: ModelFile,
        around: Nnet1Options,
    ) -> Result<Recipe> {
        match network {
            Network::Nnet1(nnet) => around.recipe(nnet),
            Network::Nnet2(network) => {
                let (divide_by_priors, apply_log) = (self.divide_by_priors, around.apply_log);
                Nnet2Options {
                    divide_by_priors,
                    apply_log,
                    pad_input: true,
                    chunk_size: 0,
                }
                .recipe(ModelFile { network, acoustic })
            }
            Network::Nnet3(network) => self.nnet3.recipe(ModelFile { network, acoustic }),
        }
    }

    pub fn any_recipe(&self, model: AnyModel) -> Result<Recipe> {
        match model {
            AnyModel::Neural(model) => self
                .check(&model.network)
                .and_then(|()| self.recipe(model, self.nnet1.open()?)),
            AnyModel::Gmm(model) => {
                refuse(self.first(), "a GMM").and_then(|()| gmm_recipe(&model.mixtures))
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Nnet3Choices {
    /// Read this node, which may be any inner layer, in place of `output`
    #[arg(long, value_name = "NAME")]
    pub output_node: Option<String>,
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
    pub frame_subsampling_factor: usize,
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
    // A converted model has no chunks.
    #[arg(skip)]
    pub frames_per_chunk: Option<usize>,
}

impl Nnet3Choices {
    fn first_for_frames(&self) -> Option<&'static str> {
        first_given([
            (
                "--frame-subsampling-factor",
                self.frame_subsampling_factor != 1,
            ),
            ("--extra-left-context", self.extra_left_context > 0),
            ("--extra-right-context", self.extra_right_context > 0),
            ("--frames-per-chunk", self.frames_per_chunk.is_some()),
        ])
    }

    pub fn first(&self) -> Option<&'static str> {
        self.first_for_frames().or(first_given([
            ("--output-node", given(&self.output_node).is_some()),
            ("--use-priors", self.use_priors),
            ("--acoustic-scale", self.acoustic_scale.is_some()),
            ("--apply-exp", self.apply_exp),
            ("--xvector", self.xvector),
            ("--min-chunk-size", self.min_chunk_size.is_some()),
        ]))
    }

    fn recipe(&self, model: ModelFile<Nnet>) -> Result<Recipe> {
        ensure!(
            !self.use_priors || model.acoustic.is_some(),
            "--use-priors needs an acoustic model, not a raw network"
        );
        let options = Nnet3Options {
            output_node: given(&self.output_node).map(str::to_owned),
            priors: if self.use_priors {
                model.priors().to_vec()
            } else {
                Vec::new()
            },
            acoustic_scale: self.acoustic_scale.unwrap_or(1.0),
            apply_exp: self.apply_exp,
        };
        if self.xvector {
            refuse(self.first_for_frames(), "an embedding")?;
            let chunking = XvectorChunking {
                size: None,
                least: self.min_chunk_size.unwrap_or(100),
                pad: true,
            };
            return options.xvector_recipe(model.network, chunking);
        }
        ensure!(
            self.min_chunk_size.is_none(),
            "--min-chunk-size needs --xvector"
        );
        let (subsampling, extra) = (
            self.frame_subsampling_factor,
            (self.extra_left_context, self.extra_right_context),
        );
        let frames_per_chunk = self
            .frames_per_chunk
            .unwrap_or(ChunkOptions::default().frames_per_chunk);
        let chunks = ChunkOptions {
            subsampling,
            frames_per_chunk,
            extra,
            extra_at_edges: extra,
            equal_chunks: None,
        };
        options.recipe(model.network, chunks)
    }
}

fn first_given<const N: usize>(options: [(&'static str, bool); N]) -> Option<&'static str> {
    options
        .into_iter()
        .find_map(|(name, is_given)| is_given.then_some(name))
}

/// An option that is passed over would give a model that computes something else than was asked.
pub fn refuse(option: Option<&str>, subject: &str) -> Result<()> {
    option.map_or(Ok(()), |option| {
        Err(error!("{option} does not apply to {subject}"))
    })
}
