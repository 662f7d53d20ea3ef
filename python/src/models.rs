//! Models and model folders.

use jebena::io::{Context, MemoryFiles};
use jebena::{
    Device, FolderContents, Ivectors, ModelFile, ModelFolder, ModelOptions, Options, Utterance,
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::arrays::{self, Rows, from_matrix, to_matrix, to_vector};
use crate::call::{call, context, on_signals};
use crate::closable::Closable;
use crate::streams::{AudioStream, FrameStream};
use crate::tables::encoding;
use crate::warnings;

/// Keyword arguments, which the Python half passes as words such as `--num-ceps=20`. Pickles hold that form.
#[derive(FromPyObject)]
#[pyo3(transparent)]
pub struct Keywords(Vec<String>);

/// One keyword argument, spelled as its caller did.
struct Keyword<'a> {
    name: String,
    value: &'a str,
}

impl Keywords {
    /// A config file comes first, so that the other keywords win.
    fn parse(&self) -> Vec<Keyword<'_>> {
        let mut keywords = Vec::new();
        for word in &self.0 {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            keywords.push(Keyword {
                name: name.trim_start_matches("--").replace('-', "_"),
                value,
            });
        }
        keywords.sort_by_key(|keyword| keyword.name != "config");
        keywords
    }

    pub fn apply(&self, options: &mut impl Options, context: &Context) -> jebena::Result<()> {
        for Keyword { name, value } in self.parse() {
            options.set(&name, value, context)?;
        }
        Ok(())
    }
}

/// What `jebena.load` was asked to open.
struct Source {
    name: String,
    keywords: Keywords,
}

/// A source as data.
enum Contents {
    File {
        file: ModelFile,
        options: ModelOptions,
    },
    Folder(FolderContents),
}

impl Source {
    fn read(&self, context: &Context) -> jebena::Result<Contents> {
        if !FolderContents::is_folder_or_zip(&self.name, context) {
            return self.read_file(context);
        }
        let mut folder = FolderContents::read(&self.name, context)?;
        for Keyword { name, value } in self.keywords.parse() {
            if name == "output_node" {
                folder.select_output(value);
            } else {
                folder.features.set(&name, value, context)?;
            }
        }
        Ok(Contents::Folder(folder))
    }

    fn read_file(&self, context: &Context) -> jebena::Result<Contents> {
        let mut options = ModelOptions::default();
        self.keywords.apply(&mut options, context)?;
        let file: ModelFile = context.read(&self.name)?;
        // A config file may have given the factor too.
        let is_subsampling_given = options.frame_subsampling_factor != 1
            || self
                .keywords
                .parse()
                .iter()
                .any(|keyword| keyword.name == "frame_subsampling_factor");
        if !is_subsampling_given && !options.xvector && file.looks_like_chain() {
            log::warn!(
                target: "jebena",
                "{} looks like a chain model, which usually wants frame_subsampling_factor=3. \
                 None was given, so there is an output for every frame",
                self.name
            );
        }
        Ok(Contents::File { file, options })
    }
}

impl Contents {
    fn file(&self) -> &ModelFile {
        match self {
            Self::File { file, .. } => file,
            Self::Folder(folder) => &folder.model,
        }
    }

    fn options_mut(&mut self) -> &mut ModelOptions {
        match self {
            Self::File { options, .. } => options,
            Self::Folder(folder) => &mut folder.options,
        }
    }
}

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

/// A parameter's name, shape and values, as the Python half takes them.
type Weight<'py> = (String, Vec<usize>, Bound<'py, PyArray1<f32>>);

/// A model that is ready to run, with the bytes of its files. A pickle holds those, and every other form of the model
/// is made from them.
#[pyclass(frozen, module = "jebena._native")]
pub struct Model {
    source: Source,
    files: MemoryFiles,
    /// Such as "nnet3 folder".
    kind: String,
    device: Device,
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
        engine: (String, usize, String),
        allow_pipes: bool,
        files: Option<Vec<(String, PyBackedBytes)>>,
    ) -> PyResult<Self> {
        arrays::prepare(py);
        let (name, keywords) = source;
        let (device, threads, precision) = engine;
        let is_unpickled = files.is_some();
        let context = match files {
            Some(files) => context(allow_pipes).with_files(to_memory_files(files)),
            None => context(allow_pipes).recording(),
        };
        call(py, || {
            let device = Device::named(&device, threads)?;
            let open = || Self::open(Source { name, keywords }, device, &precision, &context);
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
        let folder = self.folder_for_call(py, full_scale)?;
        let samples = to_vector(&samples)?;
        let scores = call(py, || folder.score(&samples, sample_rate))?;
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

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Vec<Weight<'py>>> {
        let contents = call(py, || self.contents())?;
        let mut arrays = Vec::new();
        for weight in call(py, || contents.file().weights())? {
            arrays.push((
                weight.name,
                weight.shape,
                weight.values.into_owned().into_pyarray(py),
            ));
        }
        Ok(arrays)
    }

    fn save(&self, py: Python, name: &str, binary: bool, allow_pipes: bool) -> PyResult<()> {
        call(py, || {
            context(allow_pipes).write(name, self.contents()?.file(), encoding(binary))
        })
    }

    fn to_onnx(&self, py: Python, name: &str, allow_pipes: bool) -> PyResult<()> {
        call(py, || {
            let mut contents = self.contents()?;
            let options = contents.options_mut().clone();
            context(allow_pipes).write_bytes(name, &contents.file().to_onnx(&options)?)
        })
    }
}

impl Model {
    fn open(
        source: Source,
        device: Device,
        precision: &str,
        context: &Context,
    ) -> jebena::Result<Self> {
        let mut contents = source.read(context)?;
        contents
            .options_mut()
            .set("precision", precision, context)?;
        let mut kind = contents.file().family().to_string();
        let mut folder = None;
        let model = match contents {
            Contents::File { file, options } => jebena::Model::new(file, &device, &options)?,
            Contents::Folder(contents) => {
                kind += " folder";
                folder
                    .insert(ModelFolder::new(contents, &device)?)
                    .model()
                    .clone()
            }
        };
        Ok(Self {
            source,
            files: context.recorded(),
            kind,
            device,
            model,
            folder,
        })
    }

    /// Reads the source again, from the bytes that were kept. Its warnings were raised when it was
    /// first read, and are dropped here.
    fn contents(&self) -> jebena::Result<Contents> {
        let context = context(false).with_files(self.files.clone());
        warnings::collect(|| self.source.read(&context)).result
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

fn to_memory_files(files: Vec<(String, PyBackedBytes)>) -> MemoryFiles {
    let mut memory = MemoryFiles::default();
    for (name, bytes) in files {
        memory.insert(name, bytes.to_vec());
    }
    memory
}
