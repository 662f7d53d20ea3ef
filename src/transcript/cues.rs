//! Divides words into *cues*: the one or two lines of a subtitle that are on screen together.
//!
//! A cue ends at the end of its utterance, and at any clear pause. If the words up to there are too
//! many or take too long, it ends at the longest pause among those that fit. With room for five words:
//!
//! ```text
//! one two three . four five six . . . . seven         each dot is 0.15 s of silence
//! [one two three] [four five six]       [seven]
//! ```

use super::{Transcript, Word};

/// The columns in a line. This is a common limit in guidelines for subtitles.
const LINE_COLUMNS: usize = 42;
/// No cue lasts longer, unless one word does.
const LONGEST_CUE_SECONDS: f64 = 7.0;
/// A shorter cue stays on screen after its last word, if the next one leaves room.
const SHORTEST_CUE_SECONDS: f64 = 1.0;
/// A pause of this length always ends a cue.
const CLEAR_PAUSE_SECONDS: f64 = 0.5;

pub struct Cue<'a> {
    pub speaker: Option<&'a str>,
    pub start: f64,
    pub end: f64,
    /// One or two lines. None is empty, or holds a control character.
    pub lines: Vec<String>,
}

/// The cues of all utterances, in the order of their starts.
pub fn cues(transcript: &Transcript) -> Vec<Cue<'_>> {
    let mut cues = Vec::new();
    for utterance in &transcript.utterances {
        let words: Vec<Word> = utterance.words.iter().filter_map(printable).collect();
        let mut rest = &words[..];
        while !rest.is_empty() {
            let (shown, later) = rest.split_at(first_cue_len(rest));
            cues.push(Cue {
                speaker: utterance.speaker.as_deref(),
                start: shown[0].start,
                end: shown[shown.len() - 1].end,
                lines: wrap(shown),
            });
            rest = later;
        }
    }
    cues.sort_by(|a, b| a.start.total_cmp(&b.start));
    lengthen_short_cues(&mut cues, transcript.duration);
    cues
}

/// The word without line ends, which could close its cue. `None` if nothing else is left of it.
fn printable(word: &Word) -> Option<Word> {
    let text = on_one_line(&word.text);
    (!text.is_empty()).then(|| Word::new(text, word.start, word.end))
}

/// Text with one space for each run of white space or control characters inside it.
pub fn on_one_line(text: &str) -> String {
    let parts = text.split(|c: char| c.is_whitespace() || c.is_control());
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    parts.join(" ")
}

/// How many of `words` go into the first cue. That is at least one.
fn first_cue_len(words: &[Word]) -> usize {
    let pause_before = |index: usize| words[index].start - words[index - 1].end;
    for next in 1..words.len() {
        if pause_before(next) >= CLEAR_PAUSE_SECONDS {
            return next;
        }
        if !fits(&words[..=next]) {
            // A break in the first third would leave a scrap of a cue. Pauses are compared in
            // hundredths of a second, and the last of equal ones wins.
            let breaks = next.div_ceil(3)..=next;
            let longest = breaks.max_by_key(|&index| (pause_before(index) * 100.0).round() as i64);
            return longest.unwrap_or(next);
        }
    }
    words.len()
}

/// Whether two or more words make a cue that can be read.
fn fits(words: &[Word]) -> bool {
    let seconds = words[words.len() - 1].end - words[0].start;
    let widest_line = widest_line(words, line_break(words));
    seconds <= LONGEST_CUE_SECONDS && widest_line <= LINE_COLUMNS
}

/// How many words go on the first line: all if they fit, or else as many as make two lines most alike.
fn line_break(words: &[Word]) -> usize {
    if columns(words) <= LINE_COLUMNS {
        return words.len();
    }
    let most_alike = (1..words.len()).min_by_key(|&count| widest_line(words, count));
    most_alike.unwrap_or(words.len())
}

fn widest_line(words: &[Word], on_first_line: usize) -> usize {
    let (first, second) = words.split_at(on_first_line);
    columns(first).max(columns(second))
}

fn wrap(words: &[Word]) -> Vec<String> {
    let (first, second) = words.split_at(line_break(words));
    let lines = [first, second].into_iter().filter(|line| !line.is_empty());
    lines.map(super::join).collect()
}

/// The width of a line of words. A Chinese, Japanese or Korean character takes two columns.
fn columns(words: &[Word]) -> usize {
    let width = |character: char| match character {
        '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' => 2,
        _ => 1,
    };
    let characters = words.iter().flat_map(|word| word.text.chars());
    let spaces = words.len().saturating_sub(1);
    characters.map(width).sum::<usize>() + spaces
}

fn lengthen_short_cues(cues: &mut [Cue], duration: f64) {
    let mut next_start = duration;
    for cue in cues.iter_mut().rev() {
        let wanted_end = (cue.start + SHORTEST_CUE_SECONDS).min(next_start);
        cue.end = cue.end.max(wanted_end);
        next_start = cue.start;
    }
}
