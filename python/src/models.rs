//! Models, their streams, and features.

use jebena::binding::{Files, Inputs, Loaded, Request};
use jebena::{FeatureExtractor, Matrix};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::arrays::{from_matrix, to_matrix};
use crate::call;
use crate::tables::{Closable, closed, encoding};

type Scores<'py> = Bound<'py, PyArray2<f32>>;
type Weight<'py> = (String, Vec<usize>, Bound<'py, PyArray1<f32>>);

#[pyclass(frozen, module = "jebena._native")]
pub struct Model(Loaded);

#[pymethods]
impl Model {
    /// With `files`, as [`files`](Self::files) gave them, nothing is read from the disk.
    #[new]
    fn new(
        py: Python,
        source: (String, Vec<String>),
        engine: (String, usize, String),
        allow_pipes: bool,
        files: Option<Vec<(String, PyBackedBytes)>>,
    ) -> PyResult<Self> {
        let files = files.map(|files| {
            files
                .iter()
                .map(|(name, bytes)| (name.clone(), bytes.to_vec().into()))
                .collect::<Files>()
        });
        let ((name, options), (device, threads, precision)) = (source, engine);
        let request = Request {
            name,
            options,
            device,
            threads,
            precision,
        };
        call(py, allow_pipes, || Loaded::open(request, files)).map(Self)
    }

    fn files<'py>(&self, py: Python<'py>) -> Vec<(&str, Bound<'py, PyBytes>)> {
        self.0
            .files()
            .iter()
            .map(|(name, bytes)| (name.as_str(), PyBytes::new(py, bytes.as_ref())))
            .collect()
    }

    fn dims(&self) -> (usize, usize, usize) {
        let model = &self.0.model;
        (model.input_dim(), model.ivector_dim(), model.output_dim())
    }

    /// The kind of model, the device, and the precision in use.
    fn description(&self) -> (&str, String, String) {
        (
            self.0.kind,
            self.0.device.to_string(),
            format!("{:?}", self.0.model.precision()).to_lowercase(),
        )
    }

    fn is_embedding(&self) -> bool {
        self.0.is_embedding()
    }

    /// `None` unless it is a folder.
    fn sample_rate(&self) -> Option<u32> {
        self.0
            .folder()
            .ok()
            .map(|folder| folder.features().sample_rate())
    }

    /// An i-vector is one row, with a period of 0, or a row for each period of frames.
    fn compute<'py>(
        &self,
        py: Python<'py>,
        utterances: Vec<(PyReadonlyArray2<f32>, Option<PyReadonlyArray2<f32>>, usize)>,
    ) -> PyResult<Vec<Scores<'py>>> {
        let mut inputs = Vec::new();
        for (features, ivectors, period) in utterances {
            inputs.push(Inputs {
                features: to_matrix(&features)?,
                ivectors: ivectors.as_ref().map(to_matrix).transpose()?,
                period,
            });
        }
        Ok(call(py, false, || self.0.compute(inputs))?
            .into_iter()
            .map(|scores| from_matrix(py, scores))
            .collect())
    }

    fn score<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
    ) -> PyResult<Scores<'py>> {
        scores_of(py, samples, |samples| {
            self.0.folder()?.score(samples, sample_rate)
        })
    }

    fn audio_stream(&self, py: Python, sample_rate: u32) -> PyResult<AudioStream> {
        call(py, false, || self.0.folder()?.stream(sample_rate))
            .map(|stream| AudioStream(Closable::new(stream)))
    }

    fn frame_stream(&self, py: Python) -> PyResult<FrameStream> {
        call(py, false, || self.0.model.stream()).map(|stream| FrameStream(Closable::new(stream)))
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Vec<Weight<'py>>> {
        let weights = call(py, false, || self.0.weights())?;
        Ok(weights
            .into_iter()
            .map(|(name, shape, values)| (name, shape, values.into_pyarray(py)))
            .collect())
    }

    fn save(&self, py: Python, name: &str, binary: bool, allow_pipes: bool) -> PyResult<()> {
        call(py, allow_pipes, || self.0.save(name, encoding(binary)))
    }

    fn to_onnx(&self, py: Python, name: &str, allow_pipes: bool) -> PyResult<()> {
        call(py, allow_pipes, || self.0.to_onnx(name))
    }
}

/// Works on a copy, since another thread may write to the array once the interpreter is free.
fn scores_of<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<f32>,
    work: impl FnOnce(&[f32]) -> jebena::Result<Matrix> + Send,
) -> PyResult<Scores<'py>> {
    let samples = samples.as_slice()?.to_vec();
    Ok(from_matrix(py, call(py, false, || work(&samples))?))
}

#[pyclass(frozen, module = "jebena._native")]
pub struct AudioStream(Closable<jebena::AudioStream>);

#[pymethods]
impl AudioStream {
    fn push<'py>(&self, py: Python<'py>, samples: PyReadonlyArray1<f32>) -> PyResult<Scores<'py>> {
        let samples = samples.as_slice()?.to_vec();
        Ok(from_matrix(
            py,
            self.0.with(py, false, |stream| stream.push(&samples))?,
        ))
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Scores<'py>> {
        Ok(from_matrix(
            py,
            self.0
                .close(py, jebena::AudioStream::finish)?
                .ok_or_else(closed)?,
        ))
    }
}

#[pyclass(frozen, module = "jebena._native")]
pub struct FrameStream(Closable<jebena::FrameStream>);

#[pymethods]
impl FrameStream {
    fn set_ivector(&self, py: Python, ivector: PyReadonlyArray1<f32>) -> PyResult<()> {
        let ivector = ivector.as_slice()?.to_vec();
        self.0
            .with(py, false, |stream| stream.set_ivector(&ivector))
    }

    fn push<'py>(&self, py: Python<'py>, features: PyReadonlyArray2<f32>) -> PyResult<Scores<'py>> {
        let features = to_matrix(&features)?;
        Ok(from_matrix(
            py,
            self.0.with(py, false, |stream| stream.push(&features))?,
        ))
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Scores<'py>> {
        Ok(from_matrix(
            py,
            self.0
                .close(py, jebena::FrameStream::finish)?
                .ok_or_else(closed)?,
        ))
    }
}

#[pyfunction]
pub fn features<'py>(
    py: Python<'py>,
    is_mfcc: bool,
    options: Vec<String>,
    samples: PyReadonlyArray1<f32>,
    sample_rate: u32,
) -> PyResult<Scores<'py>> {
    let (options, make) = (
        Vec::from_iter(options.iter().map(String::as_str)),
        [FeatureExtractor::fbank, FeatureExtractor::mfcc],
    );
    scores_of(py, samples, |samples| {
        make[usize::from(is_mfcc)](&options)?.compute(samples, sample_rate)
    })
}
