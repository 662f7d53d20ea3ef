//! Spectrograms, filter banks and cepstra.

use jebena::{FbankOptions, FeatureOptions, MfccOptions, PlpOptions, SpectrogramOptions};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Rows, from_matrix, to_vector};
use crate::call::{call, context, on_signals};
use crate::source::Keywords;

#[pyclass(frozen, module = "jebena._native")]
pub struct FeatureExtractor(jebena::FeatureExtractor);

#[pymethods]
impl FeatureExtractor {
    #[new]
    fn new(py: Python, kind: &str, keywords: Keywords) -> PyResult<Self> {
        let mut options: FeatureOptions = match kind {
            "mfcc" => MfccOptions::default().into(),
            "fbank" => FbankOptions::default().into(),
            "plp" => PlpOptions::default().into(),
            "spectrogram" => SpectrogramOptions::default().into(),
            _ => {
                return Err(PyValueError::new_err(format!(
                    "there are no {kind} features"
                )));
            }
        };
        call(py, || {
            keywords.apply(&mut options, &context(false))?;
            Ok(Self(jebena::FeatureExtractor::new(options)?))
        })
    }

    /// The rate that the features are made at.
    fn sample_rate(&self) -> u32 {
        self.0.sample_rate()
    }

    fn compute<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<Rows<'py>> {
        let samples = to_vector(&samples)?;
        let features = call(py, || {
            let mut extractor = self.0.with_interrupt(on_signals());
            if let Some(full_scale) = full_scale {
                extractor = extractor.with_full_scale(full_scale)?;
            }
            extractor.compute(&samples, sample_rate)
        })?;
        Ok(from_matrix(py, features))
    }
}
