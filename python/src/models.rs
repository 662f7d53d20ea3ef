//! Models and model folders.

use std::collections::BTreeMap;

use jebena::binding;
use jebena::io::{Context, MemoryFiles};
use jebena::{Device, Ivectors, ModelFolder, OnnxOptions, Precision, TransitionModel, Utterance};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::arrays::{self, Rows, from_matrix, to_matrix, to_vector};
use crate::call::{call, context, on_signals};
use crate::closable::Closable;
use crate::engine::Engine;
use crate::source::{Contents, Keywords, Source};
use crate::streams::{AudioStream, FrameStream};
use crate::tables::encoding;
use crate::training::{TracedFields, WeightArrays, from_weights, to_weights};
use crate::warnings;

/// One utterance as the Python half passes it: the features, the i-vectors if any, and their period.
/// A single i-vector is one row, with a period of 0.
#[derive(FromPyObject)]
struct UtteranceArrays<'py>(
    PyReadonlyArray2<'py, f32>,
    Option<PyReadonlyArray2<'py, f32>>,
    usize,
);

impl UtteranceArrays<'_> {
    fn to_utterance(&self) -> PyResult<Utterance> {
        let Self(features, ivectors, period) = self;
        let ivectors = match ivectors {
            None => Ivectors::None,
            Some(row) if *period == 0 => Ivectors::Fixed(to_matrix(row)?.into_vec()),
            Some(rows) => Ivectors::Online {
                rows: to_matrix(rows)?,
                period: *period,
            },
        };
        Ok(Utterance::new(to_matrix(features)?, ivectors))
    }
}

/// What goes to the Python half's `ModelInfo`, as a dictionary.
#[derive(IntoPyObject)]
struct InfoFields {
    family: String,
    left_context: i32,
    right_context: i32,
    frame_subsampling_factor: usize,
    recurrent: bool,
    nodes: Vec<String>,
    components: Vec<(String, &'static str)>,
    phones: Vec<i32>,
    phone_names: BTreeMap<u32, String>,
    ivector_period: Option<usize>,
}

/// A model that is ready to run, with the bytes of its files. A pickle holds those, and every other form of the model
/// is made from them.
#[pyclass(frozen, module = "jebena._native")]
pub struct Model {
    source: Source,
    files: MemoryFiles,
    /// Such as "nnet3 folder".
    kind: String,
    device: Device,
    /// As it was asked for. The model may use another.
    precision: Precision,
    transitions: Option<TransitionModel>,
    model: jebena::Model,
    folder: Option<ModelFolder>,
}

#[pymethods]
impl Model {
    /// With `files`, as [`files`](Self::files) gave them, nothing is read from the disk.
    #[new]
    fn new(
        py: Python,
        source: (String, Keywords),
        engine: Engine,
        allow_pipes: bool,
        files: Option<Vec<(String, PyBackedBytes)>>,
        weights: Vec<WeightArrays>,
    ) -> PyResult<Self> {
        arrays::prepare(py);
        let (name, keywords) = source;
        let source = Source {
            name,
            keywords,
            weights: to_weights(&weights)?,
        };
        let is_unpickled = files.is_some();
        let context = match files {
            Some(files) => context(allow_pipes).with_files(to_memory_files(files)),
            None => context(allow_pipes).recording(),
        };
        call(py, || {
            let open = || Self::open(source, engine.device()?, engine.precision()?, &context);
            if is_unpickled {
                // Its warnings were raised when it was loaded.
                return warnings::collect(open).result;
            }
            open()
        })
    }

    fn files<'py>(&self, py: Python<'py>) -> Vec<(&str, Bound<'py, PyBytes>)> {
        self.files
            .iter()
            .map(|(name, bytes)| (name, PyBytes::new(py, bytes)))
            .collect()
    }

    /// The dimensions of the features, the i-vector and the output.
    fn dims(&self) -> (usize, usize, usize) {
        (
            self.model.input_dim(),
            self.model.ivector_dim(),
            self.model.output_dim(),
        )
    }

    /// The kind of model, the device, and the precision in use.
    fn description(&self) -> (&str, String, String) {
        let precision = format!("{:?}", self.model.precision()).to_lowercase();
        (&self.kind, self.device.to_string(), precision)
    }

    fn is_embedding(&self) -> bool {
        self.model.gives_embeddings()
    }

    /// `None` unless it is a folder.
    fn sample_rate(&self) -> Option<u32> {
        Some(self.folder.as_ref()?.features().sample_rate())
    }

    fn compute<'py>(
        &self,
        py: Python<'py>,
        utterances: Vec<UtteranceArrays>,
    ) -> PyResult<Vec<Rows<'py>>> {
        let utterances = utterances
            .iter()
            .map(UtteranceArrays::to_utterance)
            .collect::<PyResult<_>>()?;
        let model = self.model.with_interrupt(on_signals());
        let outputs = call(py, || model.compute_all(utterances))?;
        Ok(outputs
            .into_iter()
            .map(|scores| from_matrix(py, scores))
            .collect())
    }

    fn score<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<Rows<'py>> {
        let scores = self.of_audio(py, &samples, full_scale, |folder, samples| {
            folder.score(samples, sample_rate)
        })?;
        Ok(from_matrix(py, scores))
    }

    fn audio_stream(
        &self,
        py: Python,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<AudioStream> {
        let folder = self.folder_for_call(py, full_scale)?;
        let stream = call(py, || folder.stream(sample_rate))?;
        Ok(AudioStream(Closable::new(stream)))
    }

    fn frame_stream(&self, py: Python) -> PyResult<FrameStream> {
        let model = self.model.with_interrupt(on_signals());
        let stream = call(py, || model.stream())?;
        Ok(FrameStream(Closable::new(stream)))
    }

    fn features<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<Rows<'py>> {
        let features = self.of_audio(py, &samples, full_scale, |folder, samples| {
            binding::input_features(folder, samples, sample_rate)
        })?;
        Ok(from_matrix(py, features))
    }

    fn ivectors<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<Option<Rows<'py>>> {
        let inputs = |folder: &ModelFolder, samples: &[f32]| folder.inputs(samples, sample_rate);
        let utterance = self.of_audio(py, &samples, full_scale, inputs)?;
        match utterance.ivectors {
            Ivectors::Online { rows, .. } => Ok(Some(from_matrix(py, rows))),
            _ => Ok(None),
        }
    }

    fn info(&self, py: Python) -> PyResult<InfoFields> {
        call(py, || self.with_contents(InfoFields::of))
    }

    fn pdfs_of<'py>(
        &self,
        py: Python<'py>,
        ids: PyReadonlyArray1<i32>,
    ) -> PyResult<Bound<'py, PyArray1<i32>>> {
        self.look_up(py, &ids, binding::pdfs_of)
    }

    fn phones_of<'py>(
        &self,
        py: Python<'py>,
        ids: PyReadonlyArray1<i32>,
    ) -> PyResult<Bound<'py, PyArray1<i32>>> {
        self.look_up(py, &ids, binding::phones_of)
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Vec<WeightArrays<'py>>> {
        let contents = call(py, || self.contents())?;
        Ok(from_weights(py, call(py, || contents.file().weights())?))
    }

    /// Those that stand in for the file's.
    fn new_weights<'py>(&self, py: Python<'py>) -> Vec<WeightArrays<'py>> {
        let weights = self.source.weights.iter();
        weights
            .map(|weight| WeightArrays::new(py, weight.clone()))
            .collect()
    }

    /// The same model, with these in place of the weights of their names.
    fn with_weights(&self, py: Python, weights: Vec<WeightArrays>) -> PyResult<Self> {
        let mut source = self.source.clone();
        let weights = to_weights(&weights)?;
        let is_replaced = |name: &str| weights.iter().any(|weight| weight.name == name);
        source.weights.retain(|old| !is_replaced(&old.name));
        source.weights.extend(weights);
        call(py, || {
            let context = self.context_of_files();
            let open = || Self::open(source, self.device.clone(), self.precision, &context);
            warnings::collect(open).result
        })
    }

    fn trace(&self, py: Python) -> PyResult<TracedFields> {
        let trace = |contents: Contents| binding::trace(contents.file(), contents.options());
        Ok(call(py, || self.with_contents(trace))?.into())
    }

    /// Writes the model with these weights, as its family's copy tool would.
    fn save_copy(
        &self,
        py: Python,
        weights: Vec<WeightArrays>,
        name: &str,
        binary: bool,
        allow_pipes: bool,
    ) -> PyResult<()> {
        let weights = to_weights(&weights)?;
        call(py, || {
            let mut contents = self.contents()?;
            let file = contents.file_mut();
            binding::set_weights(file, &weights)?;
            binding::prepare_copy(file)?;
            context(allow_pipes).write(name, file, encoding(binary))
        })
    }

    fn save(&self, py: Python, name: &str, binary: bool, allow_pipes: bool) -> PyResult<()> {
        call(py, || {
            context(allow_pipes).write(name, self.contents()?.file(), encoding(binary))
        })
    }

    fn to_onnx(
        &self,
        py: Python,
        name: &str,
        keywords: Keywords,
        allow_pipes: bool,
    ) -> PyResult<()> {
        call(py, || {
            let context = context(allow_pipes);
            let mut onnx_options = OnnxOptions::default();
            keywords.apply(&mut onnx_options, &context)?;
            let bytes = match self.contents()? {
                Contents::File { file, options } => file.to_onnx_with(&options, &onnx_options)?,
                Contents::Folder { folder, .. } => folder.to_onnx(&onnx_options)?,
            };
            context.write_bytes(name, &bytes)
        })
    }
}

impl Model {
    fn open(
        source: Source,
        device: Device,
        precision: Precision,
        context: &Context,
    ) -> jebena::Result<Self> {
        let mut contents = source.read(context)?;
        contents.options_mut().precision = precision;
        let transitions = contents.file().transition_model();
        let mut kind = contents.file().family().to_string();
        let mut folder = None;
        let model = match contents {
            Contents::File { file, options } => jebena::Model::new(file, &device, &options)?,
            Contents::Folder {
                folder: contents, ..
            } => {
                kind += " folder";
                let opened = ModelFolder::new(contents, &device)?;
                let model = opened.model().clone();
                folder = Some(opened);
                model
            }
        };
        Ok(Self {
            source,
            files: context.recorded(),
            kind,
            device,
            precision,
            transitions,
            model,
            folder,
        })
    }

    /// Reads the source again, from the bytes that were kept. Its warnings were raised when it was
    /// first read, and are dropped here.
    fn contents(&self) -> jebena::Result<Contents> {
        self.with_contents(Ok)
    }

    /// Gives those contents to `work`, whose warnings are dropped too.
    fn with_contents<T>(
        &self,
        work: impl FnOnce(Contents) -> jebena::Result<T>,
    ) -> jebena::Result<T> {
        warnings::collect(|| work(self.source.read(&self.context_of_files())?)).result
    }

    fn context_of_files(&self) -> Context {
        context(false).with_files(self.files.clone())
    }

    /// What `facts_of` says of each transition-id. Raises for a raw network.
    fn look_up<'py>(
        &self,
        py: Python<'py>,
        ids: &PyReadonlyArray1<i32>,
        facts_of: fn(&TransitionModel, &[i32]) -> jebena::Result<Vec<i32>>,
    ) -> PyResult<Bound<'py, PyArray1<i32>>> {
        let Some(transitions) = &self.transitions else {
            return Err(PyValueError::new_err(format!(
                "{}: a raw network has no transition model",
                self.source.name
            )));
        };
        let ids = to_vector(ids)?;
        Ok(call(py, || facts_of(transitions, &ids))?.into_pyarray(py))
    }

    /// What `work` makes of an utterance with the folder.
    fn of_audio<T: Send>(
        &self,
        py: Python,
        samples: &PyReadonlyArray1<f32>,
        full_scale: Option<f32>,
        work: impl FnOnce(&ModelFolder, &[f32]) -> jebena::Result<T> + Send,
    ) -> PyResult<T> {
        let folder = self.folder_for_call(py, full_scale)?;
        let samples = to_vector(samples)?;
        call(py, || work(&folder, &samples))
    }

    /// The folder, open to Ctrl-C and with the caller's scale of samples. Raises for a model file.
    fn folder_for_call(&self, py: Python, full_scale: Option<f32>) -> PyResult<ModelFolder> {
        let Some(folder) = &self.folder else {
            return Err(PyValueError::new_err(format!(
                "{}: only a model folder knows how to make features of audio",
                self.source.name
            )));
        };
        let folder = folder.with_interrupt(on_signals());
        match full_scale {
            Some(full_scale) => call(py, || folder.with_full_scale(full_scale)),
            None => Ok(folder),
        }
    }
}

impl InfoFields {
    fn of(contents: Contents) -> jebena::Result<Self> {
        let file = contents.file();
        let info = binding::describe(file, contents.options())?;
        let components = file.components().into_iter();
        let mut fields = Self {
            family: file.family().to_string().to_lowercase(),
            left_context: info.left_context,
            right_context: info.right_context,
            frame_subsampling_factor: info.subsampling,
            recurrent: info.is_recurrent,
            nodes: info.nodes,
            components: components.map(|one| (one.name, one.type_name)).collect(),
            phones: info.phones,
            phone_names: BTreeMap::new(),
            ivector_period: None,
        };
        if let Contents::Folder {
            folder,
            phone_names,
        } = contents
        {
            fields.phone_names = phone_names;
            fields.ivector_period = binding::ivector_period(&folder);
        }
        Ok(fields)
    }
}

fn to_memory_files(files: Vec<(String, PyBackedBytes)>) -> MemoryFiles {
    let mut memory = MemoryFiles::default();
    for (name, bytes) in files {
        memory.insert(name, bytes.to_vec());
    }
    memory
}
