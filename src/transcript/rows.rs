//! The formats that are rows of fields: text, CTM and CSV.

use super::{Transcript, Utterance, Word, rounded};

pub const CSV_HEADER: &str = "recording,speaker,type,label,start,end,confidence,gop\n";

/// A line for each utterance that has words. It begins with the utterance's name, if it has one.
pub fn text(transcript: &Transcript) -> String {
    let is_shown = |utterance: &&Utterance| utterance.name.is_some() || !utterance.words.is_empty();
    let utterances = transcript.utterances.iter().filter(is_shown);
    utterances
        .map(|utterance| text_line(utterance.name.as_deref(), &utterance.words))
        .collect()
}

/// Lines of a name and words: one for each utterance if they have names, or else one for the
/// recording.
pub fn named_text(transcript: &Transcript) -> String {
    let utterances = &transcript.utterances;
    if !utterances.is_empty() && utterances.iter().all(|utterance| utterance.name.is_some()) {
        return text(transcript);
    }
    text_line(Some(&transcript.name), transcript.words())
}

/// A line for each utterance that has words, such as `speaker1: hello`. It begins with the
/// utterance's name if it has one, or else perhaps with the recording's.
pub fn dialogue(transcript: &Transcript, names_recording: bool) -> String {
    let recording = names_recording.then_some(transcript.name.as_str());
    let mut lines = String::new();
    for utterance in &transcript.utterances {
        if utterance.words.is_empty() {
            continue;
        }
        if let Some(name) = utterance.name.as_deref().or(recording) {
            lines += &format!("{} ", one_field(name));
        }
        let speaker = utterance.speaker.as_ref().map(|name| format!("{name}:"));
        lines += &text_line(speaker.as_deref(), &utterance.words);
    }
    lines
}

fn text_line<'a>(name: Option<&'a str>, words: impl IntoIterator<Item = &'a Word>) -> String {
    let words = words.into_iter().map(|word| word.text.as_str());
    let fields: Vec<String> = name.into_iter().chain(words).map(one_field).collect();
    fields.join(" ") + "\n"
}

/// Lines of the recording, the channel, the start, the duration, the word and its confidence.
pub fn ctm(transcript: &Transcript) -> String {
    let name = one_field(&transcript.name);
    // Scoring tools need the words in the order of time, also where utterances overlap.
    let mut words: Vec<&Word> = transcript.words().collect();
    words.sort_by(|a, b| a.start.total_cmp(&b.start));

    let mut lines = String::new();
    for word in words {
        let start = rounded(word.start);
        let duration = rounded(word.end - word.start);
        let text = one_field(&word.text);
        lines += &format!("{name} 1 {start:.3} {duration:.3} {text}");
        if let Some(confidence) = word.confidence {
            lines += &format!(" {confidence:.3}");
        }
        lines.push('\n');
    }
    lines
}

/// Text as one field of a line whose fields are divided by spaces.
pub fn one_field(text: &str) -> String {
    if text.is_empty() {
        return "_".to_owned();
    }
    text.replace(|c: char| c.is_whitespace() || c.is_control(), "_")
}

/// A row for each word, followed by a row for each of its phones.
pub fn csv(transcript: &Transcript) -> String {
    let name = csv_field(&transcript.name);
    let mut rows = String::new();
    for utterance in &transcript.utterances {
        let speaker = csv_field(utterance.speaker.as_deref().unwrap_or_default());
        for word in &utterance.words {
            let label = csv_interval(&word.text, word.start, word.end);
            let confidence = csv_score(word.confidence);
            rows += &format!("{name},{speaker},word,{label},{confidence},\n");
            for phone in &word.phones {
                let label = csv_interval(&phone.text, phone.start, phone.end);
                let gop = csv_score(phone.gop);
                rows += &format!("{name},{speaker},phone,{label},,{gop}\n");
            }
        }
    }
    rows
}

/// The fields `label`, `start` and `end`.
fn csv_interval(text: &str, start: f64, end: f64) -> String {
    format!("{},{},{}", csv_field(text), rounded(start), rounded(end))
}

fn csv_score(score: Option<f32>) -> String {
    score.map_or_else(String::new, |score| format!("{score:.3}"))
}

/// Text as a field of CSV. What a spreadsheet would run as a formula gets an apostrophe in front.
pub fn csv_field(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let apostrophe = if is_formula { "'" } else { "" };
    // Some spreadsheets also divide fields at semicolons and tabs.
    if text.contains([',', ';', '\t', '"', '\r', '\n']) {
        format!("\"{apostrophe}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{apostrophe}{text}")
    }
}
