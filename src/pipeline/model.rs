//! Any model, opened and run from a program.

use super::{ChunkOptions, Cut, Cutter, IvectorInput, Nnet1Options, Nnet2Options, Nnet3Options, Recipe};
use crate::engine::Engine;
use crate::error::{Result, ensure};
use crate::io::{self, Key};
use crate::matrix::{Device, Matrix};
use crate::model::{ModelFile, Network};
use crate::ops::Precision;

/// A network of any family, ready to run on one device. Threads may share it.
///
/// It computes what the family's tool does by default: `nnet-forward`, `nnet-compute` or `nnet3-compute`.
///
/// ```
/// use jebena::{Device, Matrix, Model, ModelOptions};
///
/// let mut options = ModelOptions::default();
/// options.frame_subsampling_factor = 3;
/// let model = Model::open("testdata/digits/chain/final.mdl", &Device::cpu()?, &options)?;
/// let features = Matrix::from_fn(90, model.input_dim(), |_, _| 0.0);
/// let scores = model.compute(&features, Some(&vec![0.0; model.ivector_dim()]))?;
/// assert_eq!((scores.rows(), scores.cols()), (30, model.output_dim()));
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct Model {
    engine: Engine,
    cutter: Cutter,
    precision: Precision,
}

/// How to run a [`Model`]. Start from the default, since more options may come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelOptions {
    /// nnet3 only: give an output for every so many frames. Chain models want 3.
    pub frame_subsampling_factor: usize,
    /// nnet3 only: the node to read in place of `output`.
    pub output_node: Option<String>,
    /// Any but f32 is refused on a GPU.
    pub precision: Precision,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self { frame_subsampling_factor: 1, output_node: None, precision: Precision::F32 }
    }
}

impl ModelOptions {
    pub(crate) fn recipe(&self, ModelFile { network, acoustic }: ModelFile) -> Result<Recipe> {
        let is_plain = self.frame_subsampling_factor == 1 && self.output_node.is_none();
        ensure!(is_plain || matches!(network, Network::Nnet3(_)), "only nnet3 models have subsampling and named nodes");
        match network {
            Network::Nnet1(nnet) => Nnet1Options::default().recipe(nnet),
            Network::Nnet2(network) => {
                Nnet2Options { divide_by_priors: false, apply_log: false, pad_input: true, chunk_size: 0 }
                    .recipe(ModelFile { network, acoustic })
            }
            Network::Nnet3(nnet) => {
                let chunks = ChunkOptions { subsampling: self.frame_subsampling_factor, ..ChunkOptions::default() };
                Nnet3Options { output_node: self.output_node.clone(), ..Nnet3Options::default() }.recipe(nnet, chunks)
            }
        }
    }
}

impl Model {
    /// Reads a network or an acoustic model by its extended file name.
    pub fn open(name: &str, device: &Device, options: &ModelOptions) -> Result<Self> {
        Self::new(io::read(name)?, device, options).map_err(|error| error.in_file(name))
    }

    pub(crate) fn new(file: ModelFile, device: &Device, options: &ModelOptions) -> Result<Self> {
        let precision = Engine::precision_on(device, options.precision)?;
        let Recipe { graph, cutter } = options.recipe(file)?;
        Ok(Self { engine: Engine::new(graph, device, precision)?, cutter, precision })
    }

    /// The precision in use: f32 if bf16 was asked of a CPU without it.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The columns of the features.
    pub fn input_dim(&self) -> usize {
        self.cutter.input_dim
    }

    /// The length of the i-vector, or 0 if the model takes none.
    pub fn ivector_dim(&self) -> usize {
        self.cutter.ivector_dim
    }

    /// The columns of the output.
    pub fn output_dim(&self) -> usize {
        self.engine.output_dim()
    }

    /// Scores one utterance. Fails if the features or the i-vector do not fit the model.
    pub fn compute(&self, features: &Matrix, ivector: Option<&[f32]>) -> Result<Matrix> {
        let ivector = ivector.map_or(IvectorInput::None, |values| IvectorInput::Fixed(values.to_vec()));
        match self.cutter.cut(&Key::new("utterance"), features.clone(), ivector)? {
            Cut::Ready(utterance) => self.engine.compute(utterance),
            Cut::TooShort => Matrix::new(0, self.output_dim(), Vec::new()),
        }
    }
}
