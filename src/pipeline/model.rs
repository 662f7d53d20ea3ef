//! Any model, made ready to run.

use std::fmt;
use std::sync::Arc;

use super::feeder::{Feeder, IvectorTiming};
use super::{Cut, Cutter, FrameStream, Ivectors, LoweredModel, ModelOptions, mean_embedding};
use crate::engine::{self, Engine, Live};
use crate::error::{Error, Result, bail};
use crate::file::ModelFile;
use crate::interrupt::Interrupt;
use crate::io::{self, Key};
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;

/// A network of any family, or a GMM, ready to run on one device. Threads may share it, and clones share its weights.
///
/// It computes what the family's tool does: `nnet-forward`, `nnet-compute`, `nnet3-compute` or `gmm-compute-likes`.
///
/// ```
/// use jebena::{Device, Matrix, Model, ModelFile, ModelOptions};
///
/// let file = ModelFile::read("testdata/nnet3/cnn-tdnnf.mdl")?;
/// let mut options = ModelOptions::default();
/// options.frame_subsampling_factor = 3;
/// let model = Model::new(file, &Device::cpu()?, &options)?;
/// let features = Matrix::from_fn(90, model.input_dim(), |_, _| 0.0);
/// let scores = model.compute(&features, Some(&vec![0.0; model.ivector_dim()]))?;
/// assert_eq!((scores.rows(), scores.cols()), (30, model.output_dim()));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    pub(crate) engine: Arc<Engine>,
    pub(crate) cutter: Cutter,
    pub(super) interrupt: Interrupt,
    /// `None` if utterances are cut into chunks that are computed apart.
    looped: Option<Looped>,
}

/// Makes a recurrent model keep its state through an utterance, as Kaldi's online decoders do. Kaldi calls that a
/// *looped* computation. Each utterance is then computed as a stream.
#[derive(Clone, Copy)]
struct Looped {
    /// See [`IvectorTiming::delay`].
    ivector_delay: usize,
}

/// What a [`Model`] is given for one utterance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Utterance {
    /// A row for each frame.
    pub features: Matrix,
    /// What the model is told about the speaker.
    pub ivectors: Ivectors,
}

impl Utterance {
    /// An utterance with these features and i-vectors.
    pub fn new(features: Matrix, ivectors: Ivectors) -> Self {
        Self { features, ivectors }
    }
}

impl Model {
    /// Prepares a model for a device. Fails on an option that does not apply to its family.
    ///
    /// It takes the file over, so that the file's weights are freed as the device's are made.
    pub fn new(file: ModelFile, device: &Device, options: &ModelOptions) -> Result<Self> {
        // A precision of another device is no fault of the file, so it is refused first.
        Engine::precision_on(device, options.precision)?;
        file.consume(|model| {
            let LoweredModel { graph, cutter } = LoweredModel::new(model, options)?;
            Ok(Self {
                engine: Arc::new(Engine::new(graph, device, options.precision)?),
                cutter,
                interrupt: Interrupt::default(),
                looped: None,
            })
        })
    }

    /// Reads a network or an acoustic model by its extended file name, and prepares it.
    ///
    /// Such a name may run a command. For a path, use [`ModelFile::read`] and [`Model::new`], which never do.
    pub fn open(name: &str, device: &Device, options: &ModelOptions) -> Result<Self> {
        Self::new(io::read(name)?, device, options).map_err(|error| error.in_file(name))
    }

    /// The same model, whose computations and streams `interrupt` can end.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self {
            interrupt,
            ..self.clone()
        }
    }

    /// The precision in use: f32 if int16 or bf16 was asked of a CPU without it.
    pub fn precision(&self) -> Precision {
        self.engine.precision()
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

    /// Whether the output of an utterance is one embedding, as the option `xvector` asks.
    pub fn gives_embeddings(&self) -> bool {
        self.cutter.gives_embeddings()
    }

    /// Scores one utterance. Fails if the features or the i-vector do not fit the model.
    ///
    /// The result has a row for each output frame, or one row for an x-vector. It has no rows if the utterance is too
    /// short to give any output.
    pub fn compute(&self, features: &Matrix, ivector: Option<&[f32]>) -> Result<Matrix> {
        let ivectors = match ivector {
            Some(values) => Ivectors::Fixed(values.to_vec()),
            None => Ivectors::None,
        };
        self.compute_one(Utterance::new(features.clone(), ivectors))
    }

    /// Scores several utterances, which share batches and threads. Each result is what it would be alone.
    ///
    /// An error about one of several says its place in the list.
    pub fn compute_all(&self, utterances: Vec<Utterance>) -> Result<Vec<Matrix>> {
        let is_list = utterances.len() > 1;
        let outputs = match self.looped {
            Some(looped) => self.compute_looped(looped, utterances),
            None => self.compute_in_chunks(utterances),
        };
        outputs.map_err(|error| key_as_place(error, is_list))
    }

    /// Begins an utterance whose frames come a few at a time. Fails, naming the component, if the model looks ahead
    /// without bound.
    pub fn stream(&self) -> Result<FrameStream> {
        let input_dim = self.input_dim();
        let ivector = vec![0.0; self.ivector_dim()];
        // The chunk of a single frame shows how the model's family pads.
        let one_frame = Matrix::from_fn(1, input_dim, |_, _| 0.0);
        let probe = Utterance::new(one_frame, Ivectors::Fixed(ivector.clone()));
        let Cut::Ready(probe) = self.cutter.cut(&key_for(0), probe)? else {
            bail!("the model does not pad its input, and so cannot stream")
        };
        let chunk = &probe.chunks[0];
        let live = Live::new(
            self.engine.clone(),
            &chunk.shape,
            ivector,
            probe.supply(chunk).seed,
        )
        .map_err(|error| error.with_hint("the model cannot stream"))?;
        Ok(FrameStream::new(live, input_dim, self.interrupt.clone()))
    }

    /// Starts timing each step, for [`Engine::profile_report`]. It must be called before the model is cloned.
    pub(crate) fn start_profile(&mut self) -> Result<()> {
        let Some(engine) = Arc::get_mut(&mut self.engine) else {
            bail!("a model that is shared cannot start a profile");
        };
        engine.start_profile();
        Ok(())
    }

    /// From now on a recurrence keeps its state through each utterance. A model without one stays as it is, and so
    /// does one that cannot stream, such as a bidirectional LSTM, which no online decoder runs.
    pub(super) fn carry_state(&mut self, ivector_delay: usize) {
        if self.engine.reach().has_cycle && self.stream().is_ok() {
            self.looped = Some(Looped { ivector_delay });
        }
    }

    /// Whether a recurrence keeps its state, so that an utterance must not be cut into chunks.
    #[cfg(feature = "cli")]
    pub(crate) fn carries_state(&self) -> bool {
        self.looped.is_some()
    }

    pub(crate) fn compute_one(&self, utterance: Utterance) -> Result<Matrix> {
        Ok(self.compute_all(vec![utterance])?.remove(0))
    }

    fn compute_looped(&self, looped: Looped, utterances: Vec<Utterance>) -> Result<Vec<Matrix>> {
        let mut outputs = Vec::new();
        for (place, utterance) in utterances.into_iter().enumerate() {
            let key = key_for(place);
            let scores = self.stream_whole(looped, &key, utterance);
            outputs.push(scores.map_err(|error| error.at_key(&key))?);
        }
        Ok(outputs)
    }

    /// Sends a whole utterance through a stream, whose working memory does not depend on the utterance's length.
    fn stream_whole(&self, looped: Looped, key: &Key, utterance: Utterance) -> Result<Matrix> {
        let timing_for = |period| IvectorTiming {
            dim: self.ivector_dim(),
            period,
            delay: looped.ivector_delay,
        };
        let timing = match utterance.ivectors {
            Ivectors::Online { period, .. } => Some(timing_for(period)),
            // One i-vector serves the whole utterance, so its period is endless.
            Ivectors::Fixed(_) if self.ivector_dim() > 0 => Some(timing_for(usize::MAX)),
            Ivectors::Fixed(_) | Ivectors::None => None,
        };
        // The cutter checks the utterance against the model. Its chunks are not needed.
        let Cut::Ready(checked) = self.cutter.cut(key, utterance)? else {
            return Ok(Matrix::from_rows(self.output_dim(), Vec::new()));
        };
        Feeder::new(self, timing)?.finish(checked.features.as_slice(), checked.ivectors.as_slice())
    }

    /// Cuts the utterances into chunks, and runs them in batches. The engine needs a key for each
    /// utterance, so one is made from its place in the list.
    fn compute_in_chunks(&self, utterances: Vec<Utterance>) -> Result<Vec<Matrix>> {
        let no_output = Matrix::from_rows(self.output_dim(), Vec::new());
        let mut outputs = vec![no_output; utterances.len()];
        let mut ready: Vec<engine::Utterance> = Vec::new();
        let mut places = Vec::new();
        for (place, utterance) in utterances.into_iter().enumerate() {
            let key = key_for(place);
            let cut = self.cutter.cut(&key, utterance);
            if let Cut::Ready(cut) = cut.map_err(|error| error.at_key(&key))? {
                ready.push(cut);
                places.push(place);
            }
        }
        let chunks: Vec<_> = ready
            .iter()
            .map(|utterance| utterance.chunks.clone())
            .collect();
        let results = self.engine.compute_all(ready, &self.interrupt)?;
        for (index, result) in results.into_iter().enumerate() {
            let needs_mean = self.cutter.gives_embeddings() && result.rows() > 1;
            outputs[places[index]] = if needs_mean {
                Matrix::from_row(mean_embedding(
                    &chunks[index],
                    result.each_row(),
                    result.cols(),
                ))
            } else {
                result
            };
        }
        Ok(outputs)
    }
}

fn key_for(place: usize) -> Key {
    Key::new(place.to_string())
}

/// The caller gave no keys, so an error must not show the ones that [`key_for`] made up.
fn key_as_place(mut error: Error, is_list: bool) -> Error {
    match error.take_key() {
        Some(place) if is_list => {
            error.with_hint(format_args!("that is the utterance at index {place}"))
        }
        _ => error,
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("input_dim", &self.input_dim())
            .field("ivector_dim", &self.ivector_dim())
            .field("output_dim", &self.output_dim())
            .field("precision", &self.precision())
            .finish_non_exhaustive()
    }
}
