//! Reads a TextGrid in either of Praat's text forms.
//!
//! A file is a sequence of *values*: strings, numbers and flags. All else is comment, so the long
//! form and the short one are read alike.
//!
//! ```text
//! long                          short
//! intervals [2]:
//!     xmin = 0.3                0.3
//!     xmax = 0.72               0.72
//!     text = "say ""hi"""       "say ""hi"""
//! ```

use std::path::Path;

use super::{Interval, TextGrid, Tier};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::io::Context;

impl TextGrid {
    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark. Point tiers are left out.
    pub fn read(context: &Context, path: &Path) -> Result<Self> {
        let text = context.read_text_file(path)?;
        Self::parse(&text).map_err(|error| error.in_file(&path.to_string_lossy()))
    }

    /// An error names its line.
    pub fn parse(text: &str) -> Result<Self> {
        let mut values = Values { rest: text };
        values.text_grid().map_err(|error| {
            let consumed = &text[..text.len() - values.rest.len()];
            error.at_line(1 + consumed.matches('\n').count())
        })
    }
}

enum Value<'a> {
    String(String),
    Number(f64),
    /// A word in angle brackets, with them.
    Flag(&'a str),
    EndOfFile,
}

impl Value<'_> {
    fn is_not(&self, expected: &str) -> Error {
        let found = match self {
            Self::String(text) => format!("\"{}\"", excerpt(text.as_bytes())),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => excerpt(flag.as_bytes()),
            Self::EndOfFile => "the end of the file".to_owned(),
        };
        error!("expected {expected}, found {found}")
    }
}

struct Values<'a> {
    /// The text that has not been read yet.
    rest: &'a str,
}

impl<'a> Values<'a> {
    fn text_grid(&mut self) -> Result<TextGrid> {
        self.header()?;
        let start = self.number("the start of the TextGrid")?;
        let end = self.number("the end of the TextGrid")?;
        let tier_count = match self.next()? {
            Value::Flag("<exists>") => self.count("the number of tiers")?,
            Value::Flag("<absent>") => 0,
            other => return Err(other.is_not("<exists>")),
        };
        let mut tiers = Vec::new();
        for _ in 0..tier_count {
            tiers.extend(self.tier()?);
        }
        match self.next()? {
            Value::EndOfFile => Ok(TextGrid { start, end, tiers }),
            other => Err(other
                .is_not("the end of the file")
                .with_hint("the file states too few tiers or intervals")),
        }
    }

    fn header(&mut self) -> Result<()> {
        const FILE_TYPE: &str = "a TextGrid, which begins with File type = \"ooTextFile\"";
        let file_type = self.string(FILE_TYPE)?;
        if !file_type.starts_with("ooTextFile") {
            return Err(Value::String(file_type).is_not(FILE_TYPE));
        }
        let class = self.string("the class \"TextGrid\"")?;
        if class != "TextGrid" {
            return Err(Value::String(class).is_not("the class \"TextGrid\""));
        }
        Ok(())
    }

    /// The next tier, or `None` if it is a tier of points.
    fn tier(&mut self) -> Result<Option<Tier>> {
        const CLASSES: &str = "\"IntervalTier\" or \"TextTier\"";
        let class = self.string(CLASSES)?;
        if class != "IntervalTier" && class != "TextTier" {
            return Err(Value::String(class).is_not(CLASSES));
        }
        let name = self.string("the tier's name")?;
        self.number("the start of the tier")?;
        self.number("the end of the tier")?;
        let count = self.count("the size of the tier")?;
        if class == "TextTier" {
            for _ in 0..count {
                self.number("the time of a point")?;
                self.string("the mark of a point")?;
            }
            return Ok(None);
        }
        let mut intervals = Vec::new();
        for _ in 0..count {
            intervals.push(self.interval()?);
        }
        Ok(Some(Tier { name, intervals }))
    }

    fn interval(&mut self) -> Result<Interval> {
        let start = self.number("the start of an interval")?;
        let end = self.number("the end of an interval")?;
        ensure!(
            start <= end,
            "an interval cannot run from {start} to {end} s"
        );
        let text = self.string("the text of an interval")?;
        Ok(Interval { start, end, text })
    }

    fn string(&mut self, expected: &str) -> Result<String> {
        match self.next()? {
            Value::String(text) => Ok(text),
            other => Err(other.is_not(expected)),
        }
    }

    fn number(&mut self, expected: &str) -> Result<f64> {
        match self.next()? {
            Value::Number(number) => Ok(number),
            other => Err(other.is_not(expected)),
        }
    }

    fn count(&mut self, expected: &str) -> Result<usize> {
        let number = self.number(expected)?;
        if number < 0.0 || number.fract() != 0.0 {
            return Err(Value::Number(number).is_not(expected));
        }
        Ok(number as usize)
    }

    /// The next value. It passes over names, indices in square brackets, and a line from `!` on.
    fn next(&mut self) -> Result<Value<'a>> {
        let divides_words = |c: char| c.is_whitespace() || c == '=';
        loop {
            self.rest = self.rest.trim_start_matches(divides_words);
            match self.rest.chars().next() {
                None => return Ok(Value::EndOfFile),
                Some('"') => return self.quoted().map(Value::String),
                Some('!') => {
                    self.take_until(|c| c == '\n' || c == '\r');
                }
                Some('[') => {
                    self.take_until(|c| c == ']' || c == '\n');
                }
                Some('<') => return Ok(Value::Flag(self.take_until(divides_words))),
                Some('0'..='9' | '-' | '+' | '.') => {
                    return parse_number(self.take_until(divides_words)).map(Value::Number);
                }
                Some(_) => {
                    self.take_until(divides_words);
                }
            }
        }
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        let len = self.rest.find(is_end).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }

    /// A string, which may span lines. Two quotes in a row stand for one.
    fn quoted(&mut self) -> Result<String> {
        let mut parts = Vec::new();
        let mut rest = self.rest;
        while let Some(after_quote) = rest.strip_prefix('"') {
            let Some((part, after_part)) = after_quote.split_once('"') else {
                bail!("a string has no closing quote");
            };
            parts.push(part);
            rest = after_part;
        }
        self.rest = rest;
        Ok(parts.join("\"").replace("\r\n", "\n"))
    }
}

fn parse_number(word: &str) -> Result<f64> {
    let number = word.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| error!("expected a number, found {}", excerpt(word.as_bytes())))
}
