//! Speakers' vectors.

use std::path::PathBuf;

use jebena::Device;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{self, to_vector};
use crate::call::{call, context};

#[pyclass(frozen, module = "jebena._native")]
pub struct SpeakerModel(pub jebena::SpeakerModel);

#[pymethods]
impl SpeakerModel {
    #[new]
    fn new(py: Python, path: PathBuf, device: &str, threads: usize) -> PyResult<Self> {
        arrays::prepare(py);
        call(py, || {
            let device = Device::named(device, threads)?;
            jebena::SpeakerModel::read(&path, &device, &context(false)).map(Self)
        })
    }

    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn embed<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let samples = to_vector(&samples)?;
        let vector = call(py, || match full_scale {
            Some(full_scale) => (self.0.with_full_scale(full_scale)?).embed(&samples, sample_rate),
            None => self.0.embed(&samples, sample_rate),
        })?;
        Ok(vector.into_pyarray(py))
    }
}
