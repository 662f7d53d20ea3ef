//! The strings that Vosk gives for what was recognised: JSON, or the XML of NLSML.

use std::ffi::CStr;

use jebena::transcript::Word;
use jebena::{Alternative, Recognition};

use crate::layout::{Json, Object};

// Vosk's answers when no audio was searched. Their spacing differs from that of all others.
pub const NO_TEXT: &CStr = cr#"{"text": ""}"#;
const NO_ALTERNATIVES: &CStr = cr#"{"alternatives" : [{"text": "", "confidence" : 1.0}] }"#;
const NO_NLSML: &CStr = cr#"<?xml version="1.0"?>
<result grammar="default">
<interpretation confidence="1.0">
<instance/>
<input><noinput/></input>
</interpretation>
</result>
"#;

/// What a recogniser's caller has asked its answers to hold.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub has_words: bool,
    pub has_partial_words: bool,
    pub has_alternatives: bool,
    /// It counts only with alternatives.
    pub is_nlsml: bool,
}

impl Style {
    /// The answer when no audio was searched.
    pub fn empty(self) -> Vec<u8> {
        let answer = match (self.has_alternatives, self.is_nlsml) {
            (false, _) => NO_TEXT,
            (true, false) => NO_ALTERNATIVES,
            (true, true) => NO_NLSML,
        };
        answer.to_bytes().to_vec()
    }

    /// The answer for an utterance that has ended.
    pub fn result(self, recognition: Option<&Recognition>) -> Vec<u8> {
        let Some(recognition) = recognition else {
            return self.empty();
        };
        let alternatives = &recognition.alternatives;
        let mut object = if !self.has_alternatives {
            self.sentence(recognition.text(), &recognition.words)
        } else if alternatives.is_empty() {
            return self.empty();
        } else if self.is_nlsml {
            let interpretations = alternatives
                .iter()
                .map(|alternative| interpretation(&alternative.text(), alternative.score));
            return nlsml(&interpretations.collect::<String>()).into();
        } else {
            let items = alternatives.iter().map(|item| self.alternative(item));
            Object::from([("alternatives", Json::List(items.collect()))])
        };
        if let Some(speaker) = &recognition.speaker {
            let values = speaker
                .values
                .iter()
                .map(|&value| Json::Number(value.into()));
            object.insert("spk", Json::List(values.collect()));
            object.insert("spk_frames", Json::Count(speaker.frames));
        }
        Json::Object(object).render().into()
    }

    fn alternative(self, alternative: &Alternative) -> Json {
        let mut object = self.sentence(alternative.text(), &alternative.words);
        object.insert("confidence", Json::Number(alternative.score.into()));
        Json::Object(object)
    }

    fn sentence(self, text: String, words: &[Word]) -> Object {
        let mut object = Object::from([("text", Json::Text(text))]);
        if self.has_words && !words.is_empty() {
            object.insert("result", timed_words(words));
        }
        object
    }
}

/// The answer for an utterance that goes on, with no times.
pub fn partial_text(text: String) -> Vec<u8> {
    let object = Object::from([("partial", Json::Text(text))]);
    Json::Object(object).render().into()
}

/// The answer for an utterance that goes on, with its words' times.
pub fn partial_words(words: &[Word]) -> Vec<u8> {
    let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let mut object = Object::from([("partial", Json::Text(texts.join(" ")))]);
    if !words.is_empty() {
        object.insert("partial_result", timed_words(words));
    }
    Json::Object(object).render().into()
}

/// A batch recogniser's answer. Its JSON always has the words, and its NLSML their mean confidence.
pub fn of_batch(recognition: &Recognition, is_nlsml: bool) -> Vec<u8> {
    if !is_nlsml {
        let style = Style {
            has_words: true,
            ..Style::default()
        };
        return style.result(Some(recognition));
    }
    let words = &recognition.words;
    let sum: f32 = words.iter().filter_map(|word| word.confidence).sum();
    let mean = if words.is_empty() {
        1.0
    } else {
        sum / words.len() as f32
    };
    nlsml(&interpretation(&recognition.text(), mean)).into()
}

fn timed_words(words: &[Word]) -> Json {
    let mut items = Vec::new();
    for word in words {
        let mut object = Object::from([
            ("word", Json::Text(word.text.clone())),
            ("start", Json::Number(word.start)),
            ("end", Json::Number(word.end)),
        ]);
        if let Some(confidence) = word.confidence {
            object.insert("conf", Json::Number(confidence.into()));
        }
        items.push(Json::Object(object));
    }
    Json::List(items)
}

fn nlsml(interpretations: &str) -> String {
    format!("<?xml version=\"1.0\"?>\n<result grammar=\"default\">\n{interpretations}</result>\n")
}

fn interpretation(text: &str, confidence: f32) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    // Vosk prints six significant digits, without zeros at the end.
    let confidence: f64 = format!("{confidence:.5e}").parse().unwrap_or_default();
    format!(
        "<interpretation grammar=\"default\" confidence=\"{confidence}\">\n\
         <input mode=\"speech\">{text}</input>\n\
         <instance>{text}</instance>\n\
         </interpretation>\n"
    )
}
