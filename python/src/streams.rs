//! Utterances whose audio or features come a little at a time.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Rows, from_matrix, to_matrix, to_vector};
use crate::closable::{Closable, closed};

#[pyclass(frozen, module = "jebena._native")]
pub struct AudioStream(pub Closable<jebena::AudioStream>);

#[pymethods]
impl AudioStream {
    fn push<'py>(&self, py: Python<'py>, samples: PyReadonlyArray1<f32>) -> PyResult<Rows<'py>> {
        let samples = to_vector(&samples)?;
        let scores = self.0.with(py, |stream| stream.push(&samples))?;
        Ok(from_matrix(py, scores))
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        let scores = self.0.close(py, jebena::AudioStream::finish)?;
        Ok(from_matrix(py, scores.ok_or_else(closed)?))
    }
}

#[pyclass(frozen, module = "jebena._native")]
pub struct FrameStream(pub Closable<jebena::FrameStream>);

#[pymethods]
impl FrameStream {
    fn set_ivector(&self, py: Python, ivector: PyReadonlyArray1<f32>) -> PyResult<()> {
        let ivector = to_vector(&ivector)?;
        self.0.with(py, |stream| stream.set_ivector(&ivector))
    }

    fn push<'py>(&self, py: Python<'py>, features: PyReadonlyArray2<f32>) -> PyResult<Rows<'py>> {
        let features = to_matrix(&features)?;
        let scores = self.0.with(py, |stream| stream.push(&features))?;
        Ok(from_matrix(py, scores))
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        let scores = self.0.close(py, jebena::FrameStream::finish)?;
        Ok(from_matrix(py, scores.ok_or_else(closed)?))
    }
}
