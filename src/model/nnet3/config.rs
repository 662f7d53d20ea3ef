//! The lines of a network's graph, of a config and of edits: a first word, then `key=value` pairs.

use std::str::FromStr;

use nom::branch::alt;
use nom::bytes::complete::{take_till, take_till1, take_while1};
use nom::character::complete::{char, space0, space1};
use nom::combinator::{all_consuming, not, opt, recognize};
use nom::multi::{many0, many0_count};
use nom::sequence::{delimited, preceded, separated_pair, terminated};
use nom::{IResult, Parser};

use crate::error::{Result, bail, ensure, error, excerpt};

pub struct ConfigLine {
    pub directive: String,
    /// Those not yet taken.
    pairs: Vec<(String, String)>,
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

pub fn check_name(name: &str) -> Result<()> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(is_name_character);
    ensure!(
        is_valid,
        "\"{}\" is not a valid name",
        excerpt(name.as_bytes())
    );
    Ok(())
}

fn key(text: &str) -> IResult<&str, &str> {
    take_while1(is_name_character).parse(text)
}

/// Quoted, or else all up to the next `key=`: a descriptor may hold spaces.
fn value(text: &str) -> IResult<&str, &str> {
    let quoted = |quote| delimited(char(quote), take_till(move |c| c == quote), char(quote));
    let word = || take_till1(|c| c == ' ' || c == '\t');
    alt((
        quoted('"'),
        quoted('\''),
        recognize((
            opt(word()),
            many0_count((space1, not((key, char('='))), word())),
        )),
    ))
    .parse(text)
}

impl ConfigLine {
    /// `None` for a blank line or a comment.
    pub fn parse(line: &str) -> Result<Option<Self>> {
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.is_empty() {
            return Ok(None);
        }
        let pairs = many0(preceded(space0, separated_pair(key, char('='), value)));
        let Ok((_, (directive, pairs))) =
            all_consuming((terminated(key, not(char('='))), pairs)).parse(line)
        else {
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

    pub fn optional<T: FromStr>(&mut self, key: &str) -> Result<Option<T>> {
        let Some(index) = self.pairs.iter().position(|pair| pair.0 == key) else {
            return Ok(None);
        };
        let text = self.pairs.remove(index).1;
        text.parse()
            .map(Some)
            .map_err(|_| error!("{key}={} is not a valid value", excerpt(text.as_bytes())))
    }

    pub fn required<T: FromStr>(&mut self, key: &str) -> Result<T> {
        self.optional(key)?
            .ok_or_else(|| error!("{} needs {key}=...", self.directive))
    }

    pub fn name(&mut self, key: &str) -> Result<String> {
        let name: String = self.required(key)?;
        check_name(&name).map(|()| name)
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        match self
            .optional::<String>(key)?
            .map(|text| text.to_ascii_lowercase())
        {
            Some(text) if text.starts_with(['t', 'f']) => Ok(Some(text.starts_with('t'))),
            Some(text) => bail!(
                "{key} must be true or false, not {}",
                excerpt(text.as_bytes())
            ),
            None => Ok(None),
        }
    }

    /// Fails if any pair was not understood.
    pub fn finish(self) -> Result<()> {
        self.pairs.first().map_or(Ok(()), |(key, _)| {
            Err(error!("{} does not take {key}=... here", self.directive))
        })
    }
}
