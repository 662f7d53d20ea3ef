//! Kaldi's data directories.

use std::path::PathBuf;

use jebena::binding;
use jebena::io::Wave;
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{call, context};

/// Goes to the Python half as a dictionary, and comes back from its `Utterance`.
#[derive(IntoPyObject, FromPyObject)]
pub struct UtteranceFields {
    key: String,
    recording: String,
    location: String,
    start: f64,
    end: Option<f64>,
    channel: Option<usize>,
    speaker: Option<String>,
    text: Option<String>,
}

#[pyfunction]
pub fn read_data_dir(py: Python, path: PathBuf) -> PyResult<Vec<UtteranceFields>> {
    let utterances = call(py, || binding::read_data_dir(&context(false), &path))?;
    let fields = utterances.into_iter().map(|utterance| UtteranceFields {
        key: utterance.key,
        recording: utterance.recording,
        location: utterance.location,
        start: utterance.start,
        end: utterance.end,
        channel: utterance.channel,
        speaker: utterance.speaker,
        text: utterance.text,
    });
    Ok(fields.collect())
}

/// A whole recording, from which utterances are cut.
#[pyclass(frozen, module = "jebena._native")]
pub struct Recording(Wave);

#[pymethods]
impl Recording {
    #[new]
    fn new(py: Python, location: &str, allow_pipes: bool) -> PyResult<Self> {
        call(py, || context(allow_pipes).read(location)).map(Self)
    }

    fn sample_rate(&self) -> u32 {
        self.0.sample_rate()
    }

    fn channels(&self) -> usize {
        self.0.channels()
    }

    /// The utterance's samples. One that names no channel gets the first.
    fn cut<'py>(
        &self,
        py: Python<'py>,
        utterance: UtteranceFields,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let UtteranceFields {
            key,
            recording,
            start,
            end,
            channel,
            ..
        } = utterance;
        let channel = channel.unwrap_or(0);
        if channel >= self.0.channels() {
            let message = format!("{key}: {recording} has no channel {channel}");
            return Err(PyValueError::new_err(message));
        }
        let samples = binding::segment_samples(&self.0, &recording, start, end)
            .map_err(|error| PyValueError::new_err(format!("{key}: {error}")))?;
        Ok(PyArray1::from_slice(py, &self.0.channel(channel)[samples]))
    }
}
