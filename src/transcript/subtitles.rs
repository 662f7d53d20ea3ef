//! SubRip and WebVTT files.

use super::cues::{Cue, cues, on_one_line};
use super::{Transcript, microseconds};

pub const VTT_HEADER: &str = "WEBVTT\n\n";

/// SubRip cues, numbered on from `cues_written`. Speakers are named if there are several.
pub fn srt(transcript: &Transcript, cues_written: &mut usize) -> String {
    let names_speakers = transcript.speakers().len() > 1;
    let mut file = String::new();
    for cue in cues(transcript) {
        *cues_written += 1;
        let mut text = cue.lines.join("\n");
        if names_speakers && let Some(speaker) = cue.speaker {
            text = format!("{}: {text}", on_one_line(speaker));
        }
        let times = times(&cue, ',');
        file += &format!("{cues_written}\n{times}\n{}\n\n", escape_srt(&text));
    }
    file
}

/// WebVTT cues, without the header. Speakers are named as voices if there are several.
pub fn vtt(transcript: &Transcript) -> String {
    let names_speakers = transcript.speakers().len() > 1;
    let mut file = String::new();
    for cue in cues(transcript) {
        let mut text = escape_vtt(&cue.lines.join("\n"));
        if names_speakers && let Some(speaker) = cue.speaker {
            text = format!("<v {}>{text}", escape_vtt(&on_one_line(speaker)));
        }
        file += &format!("{}\n{text}\n\n", times(&cue, '.'));
    }
    file
}

/// The line `START --> END`. The end is after the start, as both formats require.
fn times(cue: &Cue, decimal_mark: char) -> String {
    let milliseconds = |seconds: f64| microseconds(seconds).saturating_add(500) / 1000;
    let start = milliseconds(cue.start);
    let end = milliseconds(cue.end).max(start + 1);
    format!(
        "{} --> {}",
        timestamp(start, decimal_mark),
        timestamp(end, decimal_mark)
    )
}

fn timestamp(milliseconds: u64, decimal_mark: char) -> String {
    let hours = milliseconds / 3_600_000;
    let minutes = milliseconds / 60_000 % 60;
    let seconds = milliseconds / 1000 % 60;
    let fraction = milliseconds % 1000;
    format!("{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{fraction:03}")
}

/// Keeps a player from taking `<unk>`, `{\an8}`, `\N`, `&lt;` or `-->` for markup.
///
/// SubRip has no escapes. So each such character becomes its full-width form, which looks alike,
/// and which Unicode's NFKC normalisation turns back.
fn escape_srt(text: &str) -> String {
    let may_hold_entity = text.contains(';');
    let replace = |character: char| match character {
        '<' => '＜',
        '>' => '＞',
        '{' => '｛',
        '}' => '｝',
        '\\' => '＼',
        '&' if may_hold_entity => '＆',
        other => other,
    };
    text.chars().map(replace).collect()
}

fn escape_vtt(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
