//! The syntax of a line in a network's graph, in a config or among edits: a first word, then `key=value` pairs.
//!
//! ```text
//! component-node name=a component=b input=Append(c, d)   # a comment
//!
//! directive   component-node
//! pairs       name = "a", component = "b", input = "Append(c, d)"
//! ```
//!
//! A caller *takes* each pair that it understands out of the line. Any that are left at the end are an error.

use std::str::FromStr;

use nom::branch::alt;
use nom::bytes::complete::{take_till, take_till1, take_while1};
use nom::character::complete::{char, space0, space1};
use nom::combinator::{all_consuming, not, opt, recognize};
use nom::multi::{many0, many0_count};
use nom::sequence::{delimited, preceded, separated_pair, terminated};
use nom::{IResult, Parser};

use crate::error::{Result, bail, ensure, error, excerpt};
use crate::limits;

pub struct ConfigLine {
    /// The first word.
    pub directive: String,
    /// The keys and values that have not been taken.
    pairs: Vec<(String, String)>,
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

/// Fails unless Kaldi accepts `name` for a node or a component.
fn check_name(name: &str) -> Result<()> {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    ensure!(
        starts_well && name.chars().all(is_name_character),
        "\"{}\" is not a valid name",
        excerpt(name.as_bytes())
    );
    Ok(())
}

/// Runs `action` on each line that is not blank, and gives a failure the number of its line.
pub fn for_each_line(
    lines: &[String],
    mut action: impl FnMut(ConfigLine) -> Result<()>,
) -> Result<()> {
    for (text, number) in lines.iter().zip(1..) {
        if let Some(line) = ConfigLine::parse(text).map_err(|error| error.at_line(number))? {
            action(line).map_err(|error| error.at_line(number))?;
        }
    }
    Ok(())
}

fn key(text: &str) -> IResult<&str, &str> {
    take_while1(is_name_character).parse(text)
}

/// What stands between quotes, or else all words up to the next `key=`, since a descriptor may hold spaces.
fn value(text: &str) -> IResult<&str, &str> {
    let quoted = |quote| {
        delimited(
            char(quote),
            take_till(move |next| next == quote),
            char(quote),
        )
    };
    let word = || take_till1(|next| next == ' ' || next == '\t');
    let later_word = (space1, not((key, char('='))), word());
    let unquoted = recognize((opt(word()), many0_count(later_word)));
    alt((quoted('"'), quoted('\''), unquoted)).parse(text)
}

impl ConfigLine {
    /// `None` for a blank line or a comment.
    pub fn parse(line: &str) -> Result<Option<Self>> {
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.is_empty() {
            return Ok(None);
        }
        let directive = terminated(key, not(char('=')));
        let pairs = many0(preceded(space0, separated_pair(key, char('='), value)));
        let Ok((_, (directive, pairs))) = all_consuming((directive, pairs)).parse(line) else {
            bail!(
                "expected a word and then key=value pairs, found \"{}\"",
                excerpt(line.as_bytes())
            );
        };
        let pairs = pairs
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.trim().to_owned()))
            .collect();
        Ok(Some(Self {
            directive: directive.to_owned(),
            pairs,
        }))
    }

    /// Takes the value of `key`, if the line has one.
    pub fn optional<T: FromStr>(&mut self, key: &str) -> Result<Option<T>> {
        let Some(position) = self.pairs.iter().position(|(given, _)| given == key) else {
            return Ok(None);
        };
        let (_, text) = self.pairs.remove(position);
        match text.parse() {
            Ok(value) => Ok(Some(value)),
            Err(_) => bail!("{key}={} is not a valid value", excerpt(text.as_bytes())),
        }
    }

    pub fn required<T: FromStr>(&mut self, key: &str) -> Result<T> {
        self.optional(key)?
            .ok_or_else(|| error!("{} needs {key}=...", self.directive))
    }

    /// Takes the name of a node or a component, which is required.
    pub fn name(&mut self, key: &str) -> Result<String> {
        let name: String = self.required(key)?;
        check_name(&name)?;
        Ok(name)
    }

    /// Takes a dimension or an offset, which is required. Fails unless it is from `least` to `limits::DIM`.
    pub fn size(&mut self, key: &str, least: usize) -> Result<usize> {
        let size = self.required(key)?;
        ensure!(
            (least..=limits::DIM).contains(&size),
            "{key} must be from {least} to the limit of {}, not {size}",
            limits::DIM
        );
        Ok(size)
    }

    /// Takes a bool. As in Kaldi, only its first letter counts.
    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        let Some(text) = self.optional::<String>(key)? else {
            return Ok(None);
        };
        let text = text.to_ascii_lowercase();
        match text.chars().next() {
            Some('t') => Ok(Some(true)),
            Some('f') => Ok(Some(false)),
            _ => bail!(
                "{key} must be true or false, not {}",
                excerpt(text.as_bytes())
            ),
        }
    }

    /// Takes a list of integers, with commas or colons between them.
    pub fn integers(&mut self, key: &str) -> Result<Option<Vec<i32>>> {
        let Some(text) = self.optional::<String>(key)? else {
            return Ok(None);
        };
        match text
            .split([',', ':'])
            .map(|part| part.trim().parse())
            .collect()
        {
            Ok(integers) => Ok(Some(integers)),
            Err(_) => bail!("{key} must be a list of integers"),
        }
    }

    /// Fails if any pair has not been taken.
    pub fn finish(self) -> Result<()> {
        if let Some((key, _)) = self.pairs.first() {
            bail!("{} does not take {key}=... here", self.directive);
        }
        Ok(())
    }
}
