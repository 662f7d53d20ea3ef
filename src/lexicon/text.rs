//! Turns a transcript, as a person wrote it, into words of a vocabulary.
//!
//! The rules are those of the Montreal Forced Aligner. The text is normalised and cut into *tokens*
//! at white space and punctuation. A token that the vocabulary lacks is then split further, if that
//! finds a word. A *clitic* is a word that leans on its neighbour through an apostrophe. With
//! `the`, `cat`, `'s`, `well` and `known` in the vocabulary:
//!
//! ```text
//! text      The “well-known” cat’s (a pause) Zzz!
//! tokens    the | well-known | cat's | (a pause) | zzz
//! words     the | well | known | cat | 's | [bracketed] | zzz, which is unknown
//! ```

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::limits;

/// The words that stand for text in brackets.
const BRACKETED: &str = "[bracketed]";
const LAUGHTER: &str = "[laughter]";

/// Transcribers write these in brackets for laughter.
const WORDS_FOR_LAUGHTER: [&str; 5] = ["laugh", "laughing", "laughter", "lachen", "lg"];

const APOSTROPHE: char = '\'';
const COMPOUND_MARKS: [char; 2] = ['-', '/'];
const OPENING_BRACKETS: [char; 4] = ['<', '[', '{', '('];
const CLOSING_BRACKETS: [char; 4] = ['>', ']', '}', ')'];
const ASCII_PUNCTUATION: &str = "!\"#$%&*+,.:;=?@\\|~";
/// It ends with the zero-width space and the byte-order mark.
const OTHER_PUNCTUATION: &str = "、。।→”“„–—―¿¡؟،۔【】「」『』〝〟′⟨⟩♪・‚‹›«»\u{200b}\u{feff}";

/// The words that have a pronunciation.
pub trait Vocabulary {
    /// `word` is normalised.
    fn has(&self, word: &str) -> bool;
}

/// One word of a transcript.
#[derive(Clone, Debug, PartialEq)]
pub struct Spelling {
    /// Normalised.
    pub text: String,
    /// Whether the user should add it to the dictionary. Text in brackets is never unknown.
    pub is_unknown: bool,
}

/// The form in which words are compared: Unicode's NFKC, in lower case, with plain apostrophes and
/// hyphens.
pub fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        let has_capitals = text.bytes().any(|byte| byte.is_ascii_uppercase());
        return if has_capitals {
            text.to_ascii_lowercase().into()
        } else {
            text.into()
        };
    }
    let plain = |character| match character {
        '’' | '‘' => APOSTROPHE,
        '\u{2010}' => '-',
        other => other,
    };
    let composed: String = text.nfkc().map(plain).collect();
    // Unicode gives Turkish İ a second dot in lower case, which no dictionary writes.
    composed.replace('İ', "i").to_lowercase().into()
}

/// The words of a transcript, in order.
pub fn split_into_words(transcript: &str, vocabulary: &impl Vocabulary) -> Vec<Spelling> {
    let text = normalize(transcript);
    let mut words = Vec::new();
    for line in text.split(['\n', '\r']) {
        for token in tokens(line, vocabulary) {
            add_token(token, vocabulary, &mut words);
        }
    }
    words
}

/// Whether two neighbouring words are written as one, because either is a clitic.
pub fn lean_together(first: &str, second: &str) -> bool {
    first.ends_with(APOSTROPHE) || second.starts_with(APOSTROPHE)
}

/// Whether a character ends a token. A bracket does so only if it has no partner.
fn is_separator(character: char) -> bool {
    if character.is_alphanumeric() {
        return false;
    }
    character.is_whitespace()
        || character.is_control()
        || ASCII_PUNCTUATION.contains(character)
        || OTHER_PUNCTUATION.contains(character)
        || OPENING_BRACKETS.contains(&character)
        || CLOSING_BRACKETS.contains(&character)
}

/// Cuts a line into tokens. Text in brackets stays whole. So does a word of the vocabulary that
/// holds punctuation, such as `a.m.`, if it stands between white space.
fn tokens<'a>(line: &'a str, vocabulary: &impl Vocabulary) -> Vec<&'a str> {
    let mut tokens = Vec::new();
    // An opening bracket has a partner only before this byte.
    let last_closing = line.rfind(CLOSING_BRACKETS).unwrap_or(0);
    let mut start = 0;
    let mut follows_space = true;
    while let Some(first) = line[start..].chars().next() {
        let rest = &line[start..];
        let len = if follows_space && let Some(word) = leading_word(rest, vocabulary) {
            word.len()
        } else {
            token_len(rest, last_closing.saturating_sub(start))
        };
        if len > 0 {
            tokens.push(&rest[..len]);
        }
        follows_space = first.is_whitespace();
        start += len.max(first.len_utf8());
    }
    tokens
}

/// All of `text` up to its first white space, if that is a word of the vocabulary.
fn leading_word<'a>(text: &'a str, vocabulary: &impl Vocabulary) -> Option<&'a str> {
    let word = text.split(char::is_whitespace).next()?;
    (word.contains(char::is_alphanumeric) && vocabulary.has(word)).then_some(word)
}

/// The bytes of the token that begins `text`, or 0 if a separator does. The last closing bracket is
/// at the byte `last_closing`.
fn token_len(text: &str, last_closing: usize) -> usize {
    let mut is_in_brackets = false;
    for (position, character) in text.char_indices() {
        if is_in_brackets {
            // Brackets may be doubled, as in `((unclear))`.
            let is_closing = CLOSING_BRACKETS.contains(&character);
            is_in_brackets = !is_closing || text[position + 1..].starts_with(CLOSING_BRACKETS);
        } else if OPENING_BRACKETS.contains(&character) && position < last_closing {
            is_in_brackets = true;
        } else if is_separator(character) {
            return position;
        }
    }
    text.len()
}

/// Appends the words of one token.
fn add_token(token: &str, vocabulary: &impl Vocabulary, words: &mut Vec<Spelling>) {
    let is_mark = |character| character == APOSTROPHE || COMPOUND_MARKS.contains(&character);
    if token.chars().all(is_mark) {
        return;
    }
    let spelling = |text: &str| Spelling {
        text: text.to_owned(),
        is_unknown: !vocabulary.has(text),
    };
    if vocabulary.has(token) {
        words.push(spelling(token));
    } else if token.starts_with(OPENING_BRACKETS) {
        words.push(bracketed(token));
    } else {
        let parts = parts_of(token, vocabulary);
        if parts.iter().any(|part| vocabulary.has(part)) {
            words.extend(parts.into_iter().map(spelling));
        } else {
            words.push(spelling(token.trim_matches(is_mark)));
        }
    }
}

fn bracketed(token: &str) -> Spelling {
    let inside = token
        .trim_start_matches(OPENING_BRACKETS)
        .trim_end_matches(CLOSING_BRACKETS);
    let text = match inside {
        "unk" => token,
        _ if WORDS_FOR_LAUGHTER.contains(&inside) => LAUGHTER,
        _ => BRACKETED,
    };
    Spelling {
        text: text.to_owned(),
        is_unknown: false,
    }
}

/// The parts of a token that the vocabulary lacks.
fn parts_of<'a>(token: &'a str, vocabulary: &impl Vocabulary) -> Vec<&'a str> {
    let mut parts = Vec::new();
    for part in token.split(COMPOUND_MARKS) {
        if vocabulary.has(part) {
            parts.push(part);
        } else if part.contains(is_written_without_spaces) {
            split_at_known_words(part, vocabulary, &mut parts);
        } else {
            split_off_clitics(part.trim_matches(APOSTROPHE), vocabulary, &mut parts);
        }
    }
    parts.retain(|part| !part.is_empty());
    parts
}

/// Appends the clitics that begin `word`, what lies between, and the clitics that end it.
fn split_off_clitics<'a>(word: &'a str, vocabulary: &impl Vocabulary, parts: &mut Vec<&'a str>) {
    if word.len() > limits::WORD {
        parts.push(word);
        return;
    }
    let apostrophes = |text: &'a str| text.match_indices(APOSTROPHE).map(|(byte, _)| byte);
    let mut stem = word;
    while !vocabulary.has(stem)
        && let Some(byte) = apostrophes(stem).find(|&byte| vocabulary.has(&stem[..=byte]))
    {
        parts.push(&stem[..=byte]);
        stem = &stem[byte + 1..];
    }

    let mut final_clitics = Vec::new();
    while !vocabulary.has(stem)
        && let Some(byte) = apostrophes(stem).find(|&byte| vocabulary.has(&stem[byte..]))
    {
        final_clitics.push(&stem[byte..]);
        stem = &stem[..byte];
    }
    parts.push(stem);
    parts.extend(final_clitics.into_iter().rev());
}

/// Whether a character is of Thai, Lao, Japanese or Chinese, which have no spaces between words.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Cuts text without spaces by taking the longest known word again and again. The characters
/// between two known words make one unknown word.
fn split_at_known_words<'a>(text: &'a str, vocabulary: &impl Vocabulary, parts: &mut Vec<&'a str>) {
    let mut unknown_start = 0;
    let mut position = 0;
    while let Some(first) = text[position..].chars().next() {
        let rest = &text[position..];
        let prefixes = (1..=rest.len().min(limits::WORD)).filter_map(|len| rest.get(..len));
        match prefixes.rev().find(|prefix| vocabulary.has(prefix)) {
            Some(word) => {
                parts.extend([&text[unknown_start..position], word]);
                position += word.len();
                unknown_start = position;
            }
            None => position += first.len_utf8(),
        }
    }
    parts.push(&text[unknown_start..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Words between spaces.
    struct Listed(&'static str);

    impl Vocabulary for Listed {
        fn has(&self, word: &str) -> bool {
            self.0.split(' ').any(|listed| listed == word)
        }
    }

    /// The words between spaces, with a `?` after each unknown one.
    fn words(transcript: &str, vocabulary: &'static str) -> String {
        let show = |word: Spelling| word.text + if word.is_unknown { "?" } else { "" };
        let words = split_into_words(transcript, &Listed(vocabulary));
        Vec::from_iter(words.into_iter().map(show)).join(" ")
    }

    #[test]
    fn capitals_and_punctuation_are_dropped() {
        assert_eq!(
            words("\u{feff}“Ｏne”,two… -- 'ONE'\r\nﬁn", "one two fin"),
            "one two one fin"
        );
        assert_eq!(words("İki cafe\u{301}", "iki café"), "iki café");
        assert_eq!(
            words("at 9 A.M. or a.b", "at a.m. or a"),
            "at 9? a.m. or a b?"
        );
    }

    #[test]
    fn text_in_brackets_is_one_word() {
        assert_eq!(
            words("a [b, a] ((b)) {LG} <noise> <unk> a", "a b <noise>"),
            "a [bracketed] [bracketed] [laughter] <noise> <unk> a"
        );
        assert_eq!(words("a) b (a\nb) a(s)", "a b"), "a b a b a(s)?");
    }

    #[test]
    fn a_token_is_split_only_if_that_finds_a_word() {
        let vocabulary = "well known cat 's 'd 've l' eau x-ray ray";
        assert_eq!(words("well-known/cat", vocabulary), "well known cat");
        assert_eq!(
            words("x-ray y-ray y-z 'z'", vocabulary),
            "x-ray y? ray y-z? z?"
        );
        assert_eq!(
            words("cat’s dog's l'eau", vocabulary),
            "cat 's dog? 's l' eau"
        );
        assert_eq!(words("cat'd've o'clock", vocabulary), "cat 'd 've o'clock?");
    }

    #[test]
    fn text_without_spaces_is_cut_at_the_longest_words() {
        assert_eq!(
            words("中国人很多吗。", "中 中国 人 多"),
            "中国 人 很? 多 吗?"
        );
    }
}
