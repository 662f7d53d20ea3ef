//! The functions of a `VoskRecognizer`.

use std::ffi::{CString, c_char, c_int, c_short};
use std::sync::Mutex;

use anyhow::{Result, anyhow, bail, ensure};
use jebena::{Recognizer, RecognizerModel};

use crate::answers::{self, Style};
use crate::boundary::{self, guard, lock};
use crate::handles::{Handle, Registry};
use crate::models::{MODELS, SPEAKER_MODELS};

static RECOGNIZERS: Registry<Mutex<Session>> = Registry::new("VoskRecognizer");

/// A recogniser, and what Vosk's interface keeps beside it.
struct Session {
    model: RecognizerModel,
    recognizer: Recognizer,
    style: Style,
    /// The last answer, at which the caller may still point.
    answer: CString,
}

impl Session {
    /// `grammar` is a JSON list of phrases. An empty one stands for the model's own grammar.
    fn set_grammar(&mut self, grammar: &[u8]) -> Result<()> {
        if !self.model.takes_grammars() {
            log::warn!("The grammar is ignored, since the model has HCLG.fst and not HCLr.fst");
            return Ok(());
        }
        let phrases: Vec<String> = serde_json::from_slice(grammar)
            .map_err(|cause| anyhow!("the grammar is not a JSON list of strings: {cause}"))?;
        Ok(self.recognizer.set_grammar(&phrases)?)
    }

    fn set_speaker_model(&mut self, model: Handle) -> Result<()> {
        let model = SPEAKER_MODELS.get(model)?;
        Ok(self.recognizer.set_speaker_model(&model)?)
    }
}

/// The body of the constructor `name`. `prepare` gives the new recogniser its settings.
fn create(
    name: &str,
    model: Handle,
    sample_rate: f32,
    prepare: impl FnOnce(&mut Session) -> Result<()>,
) -> Handle {
    RECOGNIZERS.create(name, || {
        let model = RecognizerModel::clone(&*MODELS.get(model)?);
        let mut session = Session {
            recognizer: Recognizer::new(&model, boundary::sample_rate(sample_rate)?)?,
            model,
            style: Style::default(),
            answer: CString::default(),
        };
        prepare(&mut session)?;
        Ok(Mutex::new(session))
    })
}

/// Runs the body of the function `name` on a recogniser, while no other thread does.
fn with<T>(name: &str, handle: Handle, body: impl FnOnce(&mut Session) -> Result<T>) -> Option<T> {
    guard(name, || body(&mut *lock(&*RECOGNIZERS.get(handle)?)?))
}

/// The body of a function that changes what answers hold.
fn restyle(name: &str, handle: Handle, change: impl FnOnce(&mut Style)) {
    with(name, handle, |session| {
        change(&mut session.style);
        Ok(())
    });
}

/// The body of a function that takes audio.
fn accept(name: &str, handle: Handle, samples: impl FnOnce() -> Result<Vec<f32>>) -> c_int {
    let is_endpoint = with(name, handle, |session| {
        Ok(session.recognizer.push(&samples()?)?)
    });
    is_endpoint.map_or(-1, c_int::from)
}

/// The body of a function that gives an answer. That is never null, since bindings do not check.
fn answer(
    name: &str,
    handle: Handle,
    make: impl FnOnce(&mut Recognizer, Style) -> Result<Vec<u8>>,
) -> *const c_char {
    let pointer = with(name, handle, |session| {
        let style = session.style;
        let text = make(&mut session.recognizer, style).unwrap_or_else(|error| {
            log::error!("{name}: {error}");
            style.empty()
        });
        session.answer = boundary::c_string(text);
        Ok(session.answer.as_ptr())
    });
    pointer.unwrap_or(answers::NO_TEXT.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_new(model: Handle, sample_rate: f32) -> Handle {
    create("vosk_recognizer_new", model, sample_rate, |_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_new_spk(model: Handle, sample_rate: f32, speakers: Handle) -> Handle {
    create("vosk_recognizer_new_spk", model, sample_rate, |session| {
        session.set_speaker_model(speakers)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_recognizer_new_grm(
    model: Handle,
    sample_rate: f32,
    grammar: *const c_char,
) -> Handle {
    create("vosk_recognizer_new_grm", model, sample_rate, |session| {
        // SAFETY: The caller passes a string.
        session.set_grammar(unsafe { boundary::string(grammar, "the grammar") }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_free(handle: Handle) {
    RECOGNIZERS.free("vosk_recognizer_free", handle);
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_set_spk_model(handle: Handle, speakers: Handle) {
    with("vosk_recognizer_set_spk_model", handle, |session| {
        session.set_speaker_model(speakers)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_recognizer_set_grm(handle: Handle, grammar: *const c_char) {
    with("vosk_recognizer_set_grm", handle, |session| {
        // SAFETY: The caller passes a string.
        session.set_grammar(unsafe { boundary::string(grammar, "the grammar") }?)
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_set_max_alternatives(handle: Handle, count: c_int) {
    with("vosk_recognizer_set_max_alternatives", handle, |session| {
        ensure!(count >= 0, "there cannot be {count} alternatives");
        session.recognizer.set_max_alternatives(count as usize);
        session.style.has_alternatives = count > 0;
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_set_words(handle: Handle, is_on: c_int) {
    restyle("vosk_recognizer_set_words", handle, |style| {
        style.has_words = is_on != 0;
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_set_partial_words(handle: Handle, is_on: c_int) {
    restyle("vosk_recognizer_set_partial_words", handle, |style| {
        style.has_partial_words = is_on != 0;
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_set_nlsml(handle: Handle, is_on: c_int) {
    restyle("vosk_recognizer_set_nlsml", handle, |style| {
        style.is_nlsml = is_on != 0;
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_set_endpointer_mode(handle: Handle, mode: c_int) {
    with("vosk_recognizer_set_endpointer_mode", handle, |session| {
        // The values of `VoskEndpointerMode`: default, short, long and very long.
        let factor = match mode {
            0 => 1.0,
            1 => 0.75,
            2 => 1.5,
            3 => 4.0,
            _ => bail!("there is no mode {mode}"),
        };
        let endpoints = session.model.endpoints().with_pauses_scaled(factor);
        session.recognizer.set_endpoints(endpoints);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_set_endpointer_delays(
    handle: Handle,
    initial_silence: f32,
    final_silence: f32,
    max_length: f32,
) {
    with("vosk_recognizer_set_endpointer_delays", handle, |session| {
        for seconds in [initial_silence, final_silence, max_length] {
            ensure!(seconds >= 0.0, "a delay cannot be {seconds} s");
        }
        let of_model = session.model.endpoints();
        let endpoints = of_model.with_delays(initial_silence, final_silence, max_length);
        session.recognizer.set_endpoints(endpoints);
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_recognizer_accept_waveform(
    handle: Handle,
    bytes: *const c_char,
    length: c_int,
) -> c_int {
    accept("vosk_recognizer_accept_waveform", handle, || {
        // SAFETY: The caller passes that many bytes.
        unsafe { boundary::array(bytes, length) }.map(boundary::from_shorts)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_recognizer_accept_waveform_s(
    handle: Handle,
    samples: *const c_short,
    length: c_int,
) -> c_int {
    accept("vosk_recognizer_accept_waveform_s", handle, || {
        // SAFETY: The caller passes that many samples.
        unsafe { boundary::array(samples, length) }.map(boundary::from_shorts)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_recognizer_accept_waveform_f(
    handle: Handle,
    samples: *const f32,
    length: c_int,
) -> c_int {
    accept("vosk_recognizer_accept_waveform_f", handle, || {
        // SAFETY: The caller passes that many samples.
        unsafe { boundary::array(samples, length) }.map(boundary::from_floats)
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_result(handle: Handle) -> *const c_char {
    answer("vosk_recognizer_result", handle, |recognizer, style| {
        Ok(style.result(recognizer.result()?.as_ref()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_final_result(handle: Handle) -> *const c_char {
    answer(
        "vosk_recognizer_final_result",
        handle,
        |recognizer, style| Ok(style.result(recognizer.finish()?.as_ref())),
    )
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_partial_result(handle: Handle) -> *const c_char {
    answer("vosk_recognizer_partial_result", handle, partial_answer)
}

fn partial_answer(recognizer: &mut Recognizer, style: Style) -> Result<Vec<u8>> {
    if !recognizer.is_in_utterance() {
        Ok(style.empty())
    } else if style.has_partial_words {
        Ok(answers::partial_words(&recognizer.partial_words()?))
    } else {
        Ok(answers::partial_text(recognizer.partial_text()?))
    }
}

#[unsafe(no_mangle)]
extern "C" fn vosk_recognizer_reset(handle: Handle) {
    with("vosk_recognizer_reset", handle, |session| {
        Ok(session.recognizer.reset()?)
    });
}
