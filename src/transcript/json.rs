//! JSON lines. These structs fix the names and the order of the keys, apart from the public types.

use serde::Serialize;

use super::{Phone, Transcript, Utterance, Word, rounded};

#[derive(Serialize)]
struct TranscriptObject<'a> {
    name: &'a str,
    duration: f64,
    text: String,
    utterances: Vec<UtteranceObject<'a>>,
}

#[derive(Serialize)]
struct UtteranceObject<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    speaker: Option<&'a str>,
    start: f64,
    end: f64,
    text: String,
    words: Vec<WordObject<'a>>,
}

#[derive(Serialize)]
struct WordObject<'a> {
    word: &'a str,
    start: f64,
    end: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    phones: Vec<PhoneObject<'a>>,
}

#[derive(Serialize)]
struct PhoneObject<'a> {
    phone: &'a str,
    start: f64,
    end: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    gop: Option<f32>,
}

/// The transcript as one object on one line.
pub fn line(transcript: &Transcript) -> String {
    let object = TranscriptObject {
        name: &transcript.name,
        duration: rounded(transcript.duration),
        text: transcript.text(),
        utterances: transcript.utterances.iter().map(utterance).collect(),
    };
    serde_json::to_string(&object).expect("strings and numbers can always be written") + "\n"
}

fn utterance(utterance: &Utterance) -> UtteranceObject<'_> {
    UtteranceObject {
        name: utterance.name.as_deref(),
        speaker: utterance.speaker.as_deref(),
        start: rounded(utterance.start),
        end: rounded(utterance.end),
        text: utterance.text(),
        words: utterance.words.iter().map(word).collect(),
    }
}

fn word(word: &Word) -> WordObject<'_> {
    WordObject {
        word: &word.text,
        start: rounded(word.start),
        end: rounded(word.end),
        confidence: word.confidence,
        phones: word.phones.iter().map(phone).collect(),
    }
}

fn phone(phone: &Phone) -> PhoneObject<'_> {
    PhoneObject {
        phone: &phone.text,
        start: rounded(phone.start),
        end: rounded(phone.end),
        gop: phone.gop,
    }
}
