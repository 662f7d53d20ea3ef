//! Forced alignment.

use std::path::PathBuf;

use jebena::transcript::{Transcript, Utterance, Word};
use jebena::{AlignerOptions, Device, Dictionary, Speech};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{self, to_vector};
use crate::call::{call, context, on_signals};
use crate::source::Keywords;

#[pyclass(frozen, module = "jebena._native")]
pub struct Aligner(jebena::Aligner);

/// One utterance as the Python half passes it: the samples, their rate, and the text.
#[derive(FromPyObject)]
struct SpeechArrays<'py>(PyReadonlyArray1<'py, f32>, u32, String);

/// Where the dictionary comes from. At most one is given.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct DictionarySource {
    path: Option<PathBuf>,
    text: Option<String>,
}

// These three go to the Python half and back as dictionaries.

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct PhoneFields {
    text: String,
    start: f64,
    end: f64,
    gop: Option<f32>,
}

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
struct WordFields {
    text: String,
    start: f64,
    end: f64,
    phones: Vec<PhoneFields>,
}

#[derive(IntoPyObject)]
struct AlignmentFields {
    words: Vec<WordFields>,
    duration: f64,
    fit: f32,
    log_likelihood: f32,
    unknown_words: Vec<String>,
    transition_ids: Vec<u32>,
}

#[derive(IntoPyObject)]
enum Outcome {
    Aligned(AlignmentFields),
    /// The message of its error.
    Failed(String),
}

#[pymethods]
impl Aligner {
    #[new]
    fn new(
        py: Python,
        model: PathBuf,
        dictionary: DictionarySource,
        keywords: Keywords,
        device: &str,
        threads: usize,
    ) -> PyResult<Self> {
        arrays::prepare(py);
        call(py, || {
            let context = context(false);
            let mut options = AlignerOptions::default();
            keywords.apply(&mut options, &context)?;
            let dictionary = match (&dictionary.path, &dictionary.text) {
                (Some(path), _) => Some(Dictionary::read(path, &context)?),
                (None, Some(text)) => Some(Dictionary::parse(text)?),
                (None, None) => None,
            };
            let device = Device::named(device, threads)?;
            jebena::Aligner::read(&model, dictionary, &device, &options, &context).map(Self)
        })
    }

    fn sample_rate(&self) -> u32 {
        self.0.sample_rate()
    }

    fn align_speaker(
        &self,
        py: Python,
        utterances: Vec<SpeechArrays>,
        full_scale: Option<f32>,
    ) -> PyResult<Vec<Outcome>> {
        let arrays = utterances.iter().map(|utterance| to_vector(&utterance.0));
        let samples = arrays.collect::<PyResult<Vec<_>>>()?;
        let mut speech = Vec::new();
        for (SpeechArrays(_, sample_rate, text), samples) in utterances.iter().zip(&samples) {
            speech.push(Speech::new(samples, *sample_rate, text));
        }
        let results = call(py, || {
            let mut aligner = self.0.with_interrupt(on_signals());
            if let Some(full_scale) = full_scale {
                aligner = aligner.with_full_scale(full_scale)?;
            }
            aligner.align_speaker(&speech)
        })?;
        Ok(results.into_iter().map(Outcome::of).collect())
    }

    /// The contents of a file that holds the words of one recording.
    #[staticmethod]
    fn render(
        py: Python,
        words: Vec<WordFields>,
        duration: f64,
        format: &str,
        name: &str,
    ) -> PyResult<String> {
        let words = words.into_iter().map(Word::from).collect();
        let transcript =
            Transcript::new(name, duration, vec![Utterance::new(0.0, duration, words)]);
        call(py, || Ok(transcript.render(format.parse()?)))
    }
}

impl Outcome {
    fn of(result: jebena::Result<jebena::Alignment>) -> Self {
        match result {
            Ok(alignment) => Self::Aligned(AlignmentFields {
                words: alignment.words.into_iter().map(WordFields::from).collect(),
                duration: alignment.duration,
                fit: alignment.fit,
                log_likelihood: alignment.log_likelihood,
                unknown_words: alignment.unknown_words,
                transition_ids: alignment.transition_ids,
            }),
            Err(error) => Self::Failed(error.to_string()),
        }
    }
}

impl From<Word> for WordFields {
    fn from(word: Word) -> Self {
        let phones = word.phones.into_iter().map(|phone| PhoneFields {
            text: phone.text,
            start: phone.start,
            end: phone.end,
            gop: phone.gop,
        });
        Self {
            text: word.text,
            start: word.start,
            end: word.end,
            phones: phones.collect(),
        }
    }
}

impl From<WordFields> for Word {
    fn from(fields: WordFields) -> Self {
        let mut word = Self::new(fields.text, fields.start, fields.end);
        for fields in fields.phones {
            let mut phone = jebena::transcript::Phone::new(fields.text, fields.start, fields.end);
            phone.gop = fields.gop;
            word.phones.push(phone);
        }
        word
    }
}
