//! Recognition, and the models that it needs.

use std::path::PathBuf;

use jebena::transcript::Word;
use jebena::{Recognition, RecognizerOptions};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{self, to_vector};
use crate::call::{call, context, on_signals};
use crate::closable::Closable;
use crate::engine::Engine;
use crate::speaker::SpeakerModel;

/// How to open a model, as the Python half passes it in a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ModelSettings {
    graph: Option<PathBuf>,
    feature_options: Vec<String>,
    decoder_options: Vec<String>,
    engine: Engine,
}

#[pyclass(frozen, module = "jebena._native")]
pub struct RecognizerModel(jebena::RecognizerModel);

#[pymethods]
impl RecognizerModel {
    #[new]
    fn new(py: Python, path: PathBuf, settings: ModelSettings) -> PyResult<Self> {
        arrays::prepare(py);
        call(py, || {
            let context = context(false);
            let mut options = RecognizerOptions::default();
            options.graph = settings.graph;
            options.feature_options = settings.feature_options;
            options.decoder_options = settings.decoder_options;
            options.precision = settings.engine.precision()?;
            let device = settings.engine.device()?;
            jebena::RecognizerModel::read(&path, &device, &options, &context).map(Self)
        })
    }

    fn sample_rate(&self) -> u32 {
        self.0.sample_rate()
    }

    fn takes_grammars(&self) -> bool {
        self.0.takes_grammars()
    }

    fn knows(&self, word: &str) -> bool {
        self.0.words().id(word).is_some()
    }
}

#[pyclass(frozen, module = "jebena._native")]
pub struct Recognizer {
    model: jebena::RecognizerModel,
    recognizer: Closable<jebena::Recognizer>,
}

#[pymethods]
impl Recognizer {
    #[new]
    fn new(
        py: Python,
        model: &RecognizerModel,
        sample_rate: u32,
        full_scale: Option<f32>,
    ) -> PyResult<Self> {
        call(py, || {
            let mut model = model.0.with_interrupt(on_signals());
            if let Some(full_scale) = full_scale {
                model = model.with_full_scale(full_scale)?;
            }
            let recognizer = Closable::new(jebena::Recognizer::new(&model, sample_rate)?);
            Ok(Self { model, recognizer })
        })
    }

    fn push(&self, py: Python, samples: PyReadonlyArray1<f32>) -> PyResult<bool> {
        let samples = to_vector(&samples)?;
        self.recognizer.with(py, |live| live.push(&samples))
    }

    fn partial_text(&self, py: Python) -> PyResult<String> {
        self.recognizer.with(py, |live| live.partial_text())
    }

    fn partial_words(&self, py: Python) -> PyResult<Vec<WordFields>> {
        let words = self.recognizer.with(py, |live| live.partial_words())?;
        Ok(fields_of(words))
    }

    fn result(&self, py: Python) -> PyResult<Option<RecognitionFields>> {
        let recognition = self.recognizer.with(py, jebena::Recognizer::result)?;
        Ok(recognition.map(RecognitionFields::from))
    }

    fn finish(&self, py: Python) -> PyResult<Option<RecognitionFields>> {
        let recognition = self.recognizer.with(py, jebena::Recognizer::finish)?;
        Ok(recognition.map(RecognitionFields::from))
    }

    fn reset(&self, py: Python) -> PyResult<()> {
        self.recognizer.with(py, jebena::Recognizer::reset)
    }

    fn transcribe(
        &self,
        py: Python,
        samples: PyReadonlyArray1<f32>,
    ) -> PyResult<Vec<RecognitionFields>> {
        let samples = to_vector(&samples)?;
        let recognitions = self.recognizer.with(py, |live| live.transcribe(&samples))?;
        Ok(recognitions.into_iter().map(Into::into).collect())
    }

    fn set_max_alternatives(&self, py: Python, count: usize) -> PyResult<()> {
        self.recognizer.with(py, |live| {
            live.set_max_alternatives(count);
            Ok(())
        })
    }

    fn set_grammar(&self, py: Python, phrases: Vec<String>) -> PyResult<()> {
        self.recognizer.with(py, |live| live.set_grammar(&phrases))
    }

    fn set_speaker_model(&self, py: Python, model: &SpeakerModel) -> PyResult<()> {
        self.recognizer
            .with(py, |live| live.set_speaker_model(&model.0))
    }

    /// A time that is `None` stays the model's.
    fn set_endpoints(
        &self,
        py: Python,
        initial_silence: Option<f32>,
        final_silence: Option<f32>,
        max_length: Option<f32>,
    ) -> PyResult<()> {
        let mut endpoints = self.model.endpoints().clone();
        if let Some(seconds) = final_silence {
            let [timeout, .., length] = &endpoints.rules;
            endpoints = endpoints.with_delays(
                timeout.min_trailing_silence,
                seconds,
                length.min_utterance_length,
            );
        }
        let [timeout, .., length] = &mut endpoints.rules;
        timeout.min_trailing_silence = initial_silence.unwrap_or(timeout.min_trailing_silence);
        length.min_utterance_length = max_length.unwrap_or(length.min_utterance_length);
        self.recognizer.with(py, |live| {
            live.set_endpoints(endpoints);
            Ok(())
        })
    }
}

// These three go to the Python half as dictionaries.

#[derive(IntoPyObject)]
struct WordFields {
    text: String,
    start: f64,
    end: f64,
    confidence: Option<f32>,
}

#[derive(IntoPyObject)]
struct AlternativeFields {
    words: Vec<WordFields>,
    score: f32,
}

#[derive(IntoPyObject)]
struct RecognitionFields {
    words: Vec<WordFields>,
    alternatives: Vec<AlternativeFields>,
    speaker: Option<Vec<f32>>,
    start: f64,
    end: f64,
}

fn fields_of(words: Vec<Word>) -> Vec<WordFields> {
    let fields = words.into_iter().map(|word| WordFields {
        text: word.text,
        start: word.start,
        end: word.end,
        confidence: word.confidence,
    });
    fields.collect()
}

impl From<Recognition> for RecognitionFields {
    fn from(recognition: Recognition) -> Self {
        let alternatives = recognition.alternatives.into_iter();
        let alternatives = alternatives.map(|alternative| AlternativeFields {
            words: fields_of(alternative.words),
            score: alternative.score,
        });
        Self {
            words: fields_of(recognition.words),
            alternatives: alternatives.collect(),
            speaker: recognition.speaker.map(|vector| vector.values),
            start: recognition.start,
            end: recognition.end,
        }
    }
}
