//! Pronunciation dictionaries, in the formats of the Montreal Forced Aligner and of Kaldi.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::text::normalize;
use crate::error::{Result, ensure, error, excerpt};
use crate::io::Context;
use crate::log::warning;

/// The phones of each word.
///
/// A line is a word, up to four numbers, and its phones, between tabs or spaces. A word may have
/// several lines. Kaldi's `lexicon.txt`, `lexiconp.txt` and `lexiconp_silprob.txt` have this form,
/// and so do the Montreal Forced Aligner's dictionaries. Words are compared in lower case.
///
/// | number | meaning | if absent |
/// | --- | --- | --- |
/// | 1 | the probability of this pronunciation | 1 |
/// | 2 | the probability of silence after it | the model's, or 0.5 |
/// | 3 | a factor for when silence comes before it | 1 |
/// | 4 | a factor for when a word comes before it | 1 |
///
/// ```
/// let dictionary = jebena::Dictionary::parse("The 0.9 DH AH\nthe 0.1 DH IY\ncat K AE T")?;
/// assert!(dictionary.contains("THE"));
/// assert!(!dictionary.contains("dog"));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct Dictionary {
    /// What messages call it.
    pub(super) name: String,
    /// By normalised spelling.
    pub(super) words: FxHashMap<Box<str>, Vec<Entry>>,
    /// The phones of all entries, one after another, as indices into `phone_names`.
    pub(super) phones: Vec<u32>,
    pub(super) phone_names: Vec<String>,
}

/// One pronunciation of a word.
#[derive(Clone)]
pub(super) struct Entry {
    /// Where its phones are in [`Dictionary::phones`]. There is at least one.
    pub phones: Range<usize>,
    pub probabilities: Probabilities,
}

/// The numbers of a dictionary's line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Probabilities {
    pub pronunciation: f32,
    pub silence_after: Option<f32>,
    pub factor_after_silence: f32,
    pub factor_after_word: f32,
}

impl Probabilities {
    /// Those of a line without numbers.
    pub const UNSTATED: Self = Self {
        pronunciation: 1.0,
        silence_after: None,
        factor_after_silence: 1.0,
        factor_after_word: 1.0,
    };

    /// A rarer pronunciation counts as this likely, so that it can still be chosen.
    const LEAST: f32 = 0.01;

    /// As in the Montreal Forced Aligner, a zero in any column but the first counts as absent.
    fn new(numbers: &[f32]) -> Result<Self> {
        let stated = |column: usize| numbers.get(column).copied().filter(|&number| number > 0.0);
        let silence_after = stated(1);
        if let Some(probability) = silence_after {
            ensure!(
                probability <= 1.0,
                "the probability of silence after a word cannot be {probability}"
            );
        }
        Ok(Self {
            pronunciation: numbers.first().map_or(1.0, |first| first.max(Self::LEAST)),
            silence_after,
            factor_after_silence: stated(2).unwrap_or(1.0),
            factor_after_word: stated(3).unwrap_or(1.0),
        })
    }
}

impl Dictionary {
    /// Reads a file of UTF-8, or of UTF-16 with a byte-order mark. Fails where
    /// [`parse`](Self::parse) does.
    pub fn read(path: impl AsRef<Path>, context: &Context) -> Result<Self> {
        let name = path.as_ref().to_string_lossy();
        let text = context.read_text_file(path.as_ref())?;
        Self::parse_named(&text, &name).map_err(|error| error.in_file(&name))
    }

    /// Takes a dictionary from its text. A word without phones is left out, with a warning.
    ///
    /// Fails on a probability that cannot be, and if no word has a pronunciation.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_named(text, "the dictionary")
    }

    /// Whether `word` has a pronunciation.
    pub fn contains(&self, word: &str) -> bool {
        self.words.contains_key(&*normalize(word))
    }

    fn parse_named(text: &str, name: &str) -> Result<Self> {
        let mut parser = Parser {
            dictionary: Self {
                name: name.to_owned(),
                words: FxHashMap::default(),
                phones: Vec::new(),
                phone_names: Vec::new(),
            },
            phone_indices: FxHashMap::default(),
        };
        let mut bare_words = 0;
        let mut first_bare_word = None;
        for (number, line) in (1..).zip(lines(text)) {
            match parser
                .add_line(line)
                .map_err(|error| error.at_line(number))?
            {
                Line::Taken => {}
                Line::BareWord(word) => {
                    bare_words += 1;
                    let word = excerpt(word.as_bytes());
                    first_bare_word
                        .get_or_insert_with(|| error!("{word} has no phones").at_line(number));
                }
            }
        }

        ensure!(
            !parser.dictionary.words.is_empty(),
            "expected a dictionary, with a word and its phones on each line"
        );
        if let Some(problem) = first_bare_word {
            warning!(
                "{}; lines without phones are left out, {bare_words} in all",
                problem.in_file(name)
            );
        }
        Ok(parser.dictionary)
    }
}

impl fmt::Debug for Dictionary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dictionary")
            .field("name", &self.name)
            .field("words", &self.words.len())
            .finish_non_exhaustive()
    }
}

/// The lines of a text, whether they end in LF, CR LF or CR. Files that were joined with `cat`
/// have their byte-order marks in the middle, so each line loses one.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .flat_map(|line| line.split('\r'))
        .map(|line| line.trim_start_matches('\u{feff}'))
}

struct Parser<'a> {
    dictionary: Dictionary,
    /// The index of each phone in the dictionary's `phone_names`.
    phone_indices: FxHashMap<&'a str, u32>,
}

enum Line<'a> {
    /// A pronunciation, a comment or a blank line.
    Taken,
    BareWord(&'a str),
}

impl<'a> Parser<'a> {
    fn add_line(&mut self, line: &'a str) -> Result<Line<'a>> {
        let mut fields = line.split_whitespace().peekable();
        // The comments of the CMU dictionary begin with three semicolons.
        let Some(word) = fields.next().filter(|word| !word.starts_with(";;;")) else {
            return Ok(Line::Taken);
        };

        let mut numbers = [0.0; 4];
        let mut number_count = 0;
        while number_count < numbers.len()
            && let Some(number) = fields.peek().and_then(|field| as_number(field))
        {
            numbers[number_count] = number;
            number_count += 1;
            fields.next();
        }
        let Some(next_field) = fields.peek() else {
            return Ok(Line::BareWord(word));
        };
        ensure!(
            !has_decimal_comma(next_field),
            "{} has a decimal comma; write the numbers with points",
            excerpt(next_field.as_bytes())
        );

        let first_phone = self.dictionary.phones.len();
        for name in fields {
            let index = self.index_of_phone(name);
            self.dictionary.phones.push(index);
        }
        let entry = Entry {
            phones: first_phone..self.dictionary.phones.len(),
            probabilities: Probabilities::new(&numbers[..number_count])?,
        };
        let spelling = normalize(without_variant_number(word));
        let entries = self.dictionary.words.entry(spelling.into());
        entries.or_insert_with(|| Vec::with_capacity(1)).push(entry);
        Ok(Line::Taken)
    }

    fn index_of_phone(&mut self, name: &'a str) -> u32 {
        let names = &mut self.dictionary.phone_names;
        *self.phone_indices.entry(name).or_insert_with(|| {
            names.push(name.to_owned());
            names.len() as u32 - 1
        })
    }
}

/// A field is a number if it is `1`, or is written like `0.5` or `1e-05`. Other whole numbers are
/// phones in some alphabets, such as X-SAMPA.
fn as_number(field: &str) -> Option<f32> {
    let starts_with_digit = field.starts_with(|first: char| first.is_ascii_digit());
    if !starts_with_digit || !(field == "1" || field.contains(['.', '-'])) {
        return None;
    }
    field.parse().ok().filter(|number: &f32| number.is_finite())
}

/// A spreadsheet may save numbers so. They would be taken for phones.
fn has_decimal_comma(field: &str) -> bool {
    let is_whole_number = |digits: &str| digits.parse::<u64>().is_ok();
    let parts = field.split_once(',');
    parts.is_some_and(|(whole, fraction)| is_whole_number(whole) && is_whole_number(fraction))
}

/// The CMU dictionary writes a word's second pronunciation under `word(2)`.
fn without_variant_number(word: &str) -> &str {
    if let Some(unclosed) = word.strip_suffix(')')
        && let Some((spelling, number)) = unclosed.rsplit_once('(')
        && !spelling.is_empty()
        && number.parse::<u8>().is_ok()
    {
        return spelling;
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    fn phones_of(dictionary: &Dictionary, word: &str) -> Vec<String> {
        let spell = |entry: &Entry| {
            let indices = dictionary.phones[entry.phones.clone()].iter();
            let names = indices.map(|&index| dictionary.phone_names[index as usize].as_str());
            Vec::from_iter(names).join(" ")
        };
        dictionary.words[word].iter().map(spell).collect()
    }

    #[test]
    fn the_numbers_end_where_the_phones_begin() -> Result<()> {
        let dictionary = Dictionary::parse("a 1 0.2 1.5 0.5 1 x\nb 1e-05 2 y\nc\tz")?;
        let all_four = Probabilities {
            pronunciation: 1.0,
            silence_after: Some(0.2),
            factor_after_silence: 1.5,
            factor_after_word: 0.5,
        };
        let probabilities = |word: &str| dictionary.words[word][0].probabilities;
        assert_eq!(probabilities("a"), all_four);
        assert_eq!(phones_of(&dictionary, "a"), ["1 x"]);
        assert_eq!(probabilities("b").pronunciation, Probabilities::LEAST);
        assert_eq!(phones_of(&dictionary, "b"), ["2 y"]);
        assert_eq!(probabilities("c"), Probabilities::UNSTATED);
        Ok(())
    }

    #[test]
    fn a_dictionary_reads_as_people_save_it() -> Result<()> {
        let text = "\u{feff};;; a comment\r\nREAD  R IY D\r\n\r\nbare\rRead(2)\tR EH D \nL’ L";
        let dictionary = Dictionary::parse(text)?;
        assert_eq!(phones_of(&dictionary, "read"), ["R IY D", "R EH D"]);
        assert_eq!(phones_of(&dictionary, "l'"), ["L"]);
        assert_eq!(dictionary.words.len(), 2);
        Ok(())
    }

    #[test]
    fn an_impossible_probability_is_refused_with_its_line() {
        let error = Dictionary::parse("a x\nb 1.0 2.5 y").unwrap_err();
        assert_eq!(error.line(), Some(2));
        let error = Dictionary::parse("a 1 0,5 x").unwrap_err();
        assert!(error.to_string().contains("0,5 has a decimal comma"));
        assert!(Dictionary::parse("only\nwords\n").is_err());
    }
}
