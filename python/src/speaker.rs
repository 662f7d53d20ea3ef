//! Speakers' vectors, their scores, and who spoke when.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use jebena::transcript::Turn;
use jebena::{DiarizationOptions, Options, SpeakerOptions};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{self, to_vector};
use crate::call::{call, context, on_signals};
use crate::engine::Engine;

/// How to open a model, as the Python half passes it in a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ModelSettings {
    backend: Option<PathBuf>,
    feature_options: Vec<String>,
    engine: Engine,
}

#[pyclass(frozen, module = "jebena._native")]
pub struct SpeakerModel(pub jebena::SpeakerModel);

impl SpeakerModel {
    /// The model for one call, which Ctrl-C can end.
    fn for_call(&self, full_scale: Option<f32>) -> jebena::Result<jebena::SpeakerModel> {
        let model = self.0.with_interrupt(on_signals());
        match full_scale {
            Some(full_scale) => model.with_full_scale(full_scale),
            None => Ok(model),
        }
    }
}

#[pymethods]
impl SpeakerModel {
    #[new]
    fn new(py: Python, path: PathBuf, settings: ModelSettings) -> PyResult<Self> {
        arrays::prepare(py);
        call(py, || {
            let context = context(false);
            let mut options = SpeakerOptions::default();
            options.backend = settings.backend;
            options.feature_options = settings.feature_options;
            options.precision = settings.engine.precision()?;
            let device = settings.engine.device()?;
            jebena::SpeakerModel::read_with(&path, &device, &options, &context).map(Self)
        })
    }

    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn has_plda(&self) -> bool {
        self.0.has_plda()
    }

    fn embed<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let samples = to_vector(&samples)?;
        let embed = || self.for_call(full_scale)?.embed(&samples, sample_rate);
        Ok(call(py, embed)?.into_pyarray(py))
    }

    fn score(
        &self,
        py: Python,
        a: PyReadonlyArray1<f32>,
        b: PyReadonlyArray1<f32>,
    ) -> PyResult<f32> {
        let a = to_vector(&a)?;
        let b = to_vector(&b)?;
        call(py, || self.0.score(&a, &b))
    }

    fn diarize(
        &self,
        py: Python,
        samples: PyReadonlyArray1<f32>,
        sample_rate: u32,
        full_scale: Option<f32>,
        segments: Option<Vec<[f64; 2]>>,
        settings: HashMap<String, String>,
    ) -> PyResult<Vec<TurnFields>> {
        let samples = to_vector(&samples)?;
        let diarization = call(py, || {
            let mut options = DiarizationOptions::default();
            for (name, value) in &settings {
                options.set(name, value, &context(false))?;
            }
            let model = self.for_call(full_scale)?;
            let Some(segments) = segments else {
                return model.diarize(&samples, sample_rate, &options);
            };
            let segments: Vec<Range<f64>> =
                segments.iter().map(|&[start, end]| start..end).collect();
            model.diarize_segments(&samples, sample_rate, &segments, &options)
        })?;
        let turns = diarization.turns.into_iter().map(|turn| TurnFields {
            speaker: turn.speaker,
            start: turn.start,
            end: turn.end,
        });
        Ok(turns.collect())
    }
}

/// It goes to the Python half as a dictionary, and comes back as an object with these attributes.
#[derive(IntoPyObject, FromPyObject)]
struct TurnFields {
    speaker: usize,
    start: f64,
    end: f64,
}

#[pyclass(frozen, module = "jebena._native")]
pub struct Diarization(jebena::transcript::Diarization);

#[pymethods]
impl Diarization {
    #[new]
    fn new(duration: f64, turns: Vec<TurnFields>) -> Self {
        let turns = turns.iter();
        let turns = turns.map(|turn| Turn::new(turn.speaker, turn.start, turn.end));
        Self(jebena::transcript::Diarization::new(
            duration,
            turns.collect(),
        ))
    }

    fn speaker_of(&self, start: f64, end: f64) -> Option<usize> {
        self.0.speaker_of(start, end)
    }

    fn rttm(&self, name: &str) -> String {
        self.0.rttm(name)
    }

    fn textgrid(&self) -> String {
        self.0.textgrid()
    }
}
