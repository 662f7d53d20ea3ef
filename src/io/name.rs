//! The grammar of Kaldi's extended file names, each of which stands for one stream of bytes.
//!
//! ```text
//! -  (or nothing)       standard input or output
//! gunzip -c a.gz |      the output of a command, to read
//! | gzip > a.gz         the input of a command, to write
//! feats.ark:1042        a file from byte 1042 on, to read
//! feats.ark:1042[0:9]   a part of the object there; see range.rs
//! final.mdl             a file
//! ```

use super::specifier::{is_read_specifier, is_write_specifier};
use crate::error::{Result, ensure};

#[derive(Debug, PartialEq)]
pub enum InputName<'a> {
    Stdin,
    /// A shell command.
    Pipe(&'a str),
    File {
        path: &'a str,
        offset: Option<u64>,
    },
}

#[derive(Debug, PartialEq)]
pub enum OutputName<'a> {
    Stdout,
    /// A shell command.
    Pipe(&'a str),
    File(&'a str),
}

impl<'a> InputName<'a> {
    /// `name` has no range; [`NameWithRange`] takes that off.
    pub fn parse(name: &'a str) -> Result<Self> {
        if is_standard_stream(name) {
            return Ok(Self::Stdin);
        }
        ensure!(
            !name.starts_with('|'),
            "{name}: a command to read from ends in |, and does not begin with it"
        );
        if let Some(command) = name.trim_end().strip_suffix('|') {
            return Ok(Self::Pipe(command));
        }
        check_file_name(name)?;
        let whole_file = Self::File {
            path: name,
            offset: None,
        };
        Ok(Self::file_with_offset(name).unwrap_or(whole_file))
    }

    /// Parses `path:digits`. Any other colon is part of the path.
    fn file_with_offset(name: &'a str) -> Option<Self> {
        let (path, digits) = name.rsplit_once(':')?;
        // `parse` alone would also take a sign.
        if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let offset = Some(digits.parse().ok()?);
        Some(Self::File { path, offset })
    }
}

impl<'a> OutputName<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        if is_standard_stream(name) {
            return Ok(Self::Stdout);
        }
        if let Some(command) = name.strip_prefix('|') {
            return Ok(Self::Pipe(command));
        }
        check_file_name(name)?;
        ensure!(
            InputName::file_with_offset(name).is_none(),
            "{name}: cannot write at an offset"
        );
        Ok(Self::File(name))
    }
}

/// A name to read, split from the range in brackets that may end it.
pub struct NameWithRange<'a> {
    pub name: &'a str,
    /// The text between the brackets.
    pub range: Option<&'a str>,
}

impl<'a> NameWithRange<'a> {
    pub fn parse(text: &'a str) -> Self {
        if let Some(unclosed) = text.strip_suffix(']')
            && let Some((name, range)) = unclosed.rsplit_once('[')
        {
            let range = Some(range);
            return Self { name, range };
        }
        Self {
            name: text,
            range: None,
        }
    }
}

fn is_standard_stream(name: &str) -> bool {
    name.is_empty() || name == "-"
}

/// Refuses a name that could be a file's, but is far more likely a mistake.
fn check_file_name(name: &str) -> Result<()> {
    ensure!(
        !is_read_specifier(name) && !is_write_specifier(name),
        "{name}: expected a single file, found a table"
    );
    ensure!(
        !name.contains('|'),
        "{name}: write \"command |\" to read from a command, or \"| command\" to feed one"
    );
    ensure!(
        name.trim() == name,
        "\"{name}\": a file name cannot begin or end with a space"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trailing_digits_are_an_offset() {
        let file = |path, offset| InputName::File { path, offset };
        assert_eq!(
            InputName::parse("12:30/c:feats.ark:5000000000").unwrap(),
            file("12:30/c:feats.ark", Some(5_000_000_000))
        );
        assert_eq!(
            InputName::parse("v1:final.nnet").unwrap(),
            file("v1:final.nnet", None)
        );
        assert_eq!(InputName::parse("a:+1").unwrap(), file("a:+1", None));
        assert!(OutputName::parse("a.ark:7").is_err());
    }
}
