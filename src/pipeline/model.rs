//! Any model, opened and run from a program.

use std::sync::Arc;

use super::{Choices, Cut, Cutter, FrameStream, IvectorInput, Recipe};
use crate::engine::{Engine, Live};
use crate::error::{Result, bail};
use crate::io::options::{self, Others};
use crate::io::{self, Key};
use crate::matrix::{Device, Matrix};
use crate::model::AnyModel;
use crate::ops::Precision;

/// A network of any family, or a GMM, ready to run on one device. Threads may share it, and clones share its weights.
///
/// It computes what the family's tool does by default: `nnet-forward`, `nnet-compute`, `nnet3-compute` or
/// `gmm-compute-likes`.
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
#[derive(Clone)]
pub struct Model {
    pub(crate) engine: Arc<Engine>,
    pub(crate) cutter: Cutter,
    pub(crate) precision: Precision,
}

/// How to run a [`Model`]. Start from the default, since more options may come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelOptions {
    /// nnet3 only: give an output for every so many frames. Chain models want 3.
    pub frame_subsampling_factor: usize,
    /// nnet3 only: the node to read in place of `output`.
    pub output_node: Option<String>,
    /// f16 needs a GPU; bf16 and int8 need the CPU.
    pub precision: Precision,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self {
            frame_subsampling_factor: 1,
            output_node: None,
            precision: Precision::F32,
        }
    }
}

impl ModelOptions {
    pub(crate) fn recipe(&self, model: AnyModel) -> Result<Recipe> {
        let mut choices: Choices = options::parse(&[], Others::Refused)?;
        choices.nnet3.frame_subsampling_factor = self.frame_subsampling_factor;
        choices.nnet3.output_node = self.output_node.clone();
        choices.any_recipe(model)
    }
}

impl Model {
    /// Reads a network or an acoustic model by its extended file name.
    pub fn open(name: &str, device: &Device, options: &ModelOptions) -> Result<Self> {
        Self::new(io::read(name)?, device, options).map_err(|error| error.in_file(name))
    }

    pub(crate) fn new(file: AnyModel, device: &Device, options: &ModelOptions) -> Result<Self> {
        Self::from_recipe(options.recipe(file)?, device, options.precision)
    }

    pub(crate) fn from_recipe(
        Recipe { graph, cutter }: Recipe,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        let precision = Engine::precision_on(device, precision)?;
        Ok(Self {
            engine: Arc::new(Engine::new(graph, device, precision)?),
            cutter,
            precision,
        })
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
        let ivector = ivector.map_or(IvectorInput::None, |values| {
            IvectorInput::Fixed(values.to_vec())
        });
        self.score(features.clone(), ivector)
    }

    pub(super) fn score(&self, features: Matrix, ivectors: IvectorInput) -> Result<Matrix> {
        Ok(self
            .score_all([(features, ivectors)].into_iter())?
            .remove(0))
    }

    /// The utterances share batches and threads. Each has its place in the list for a key.
    pub(crate) fn score_all(
        &self,
        inputs: impl Iterator<Item = (Matrix, IvectorInput)>,
    ) -> Result<Vec<Matrix>> {
        let (mut ready, mut has_output) = (Vec::new(), Vec::new());
        for (place, (features, ivectors)) in inputs.enumerate() {
            let cut = self
                .cutter
                .cut(&Key::new(place.to_string()), features, ivectors)?;
            has_output.push(matches!(cut, Cut::Ready(_)));
            if let Cut::Ready(utterance) = cut {
                ready.push(utterance);
            }
        }
        let mut outputs = self.engine.compute_all(ready)?.into_iter();
        let empty = || Matrix::from_rows(self.output_dim(), Vec::new());
        Ok(has_output
            .into_iter()
            .map(|has| has.then(|| outputs.next()).flatten().unwrap_or_else(empty))
            .collect())
    }

    /// Begins an utterance whose frames come a few at a time. Fails, naming the component, if the model looks ahead
    /// without bound.
    pub fn stream(&self) -> Result<FrameStream> {
        let (input_dim, ivector) = (self.input_dim(), vec![0.0; self.ivector_dim()]);
        // The chunk of a single frame shows how the model's family pads.
        let frame = Matrix::from_fn(1, input_dim, |_, _| 0.0);
        let Cut::Ready(single) =
            self.cutter
                .cut(&Key::new("0"), frame, IvectorInput::Fixed(ivector.clone()))?
        else {
            bail!("the model does not pad its input, and so cannot stream")
        };
        let chunk = &single.chunks[0];
        let live = Live::new(
            self.engine.clone(),
            &chunk.shape,
            ivector,
            single.supply(chunk).seed,
        );
        Ok(FrameStream {
            live: live.map_err(|error| error.with_hint("the model cannot stream"))?,
            input_dim,
        })
    }
}
