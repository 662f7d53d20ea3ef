//! How Kaldi writes an option, on a command line or in a config file: `--name=value`, or `--name` for true.

use crate::error::{Result, bail, excerpt, option_error};
use crate::io::Context;

/// One option as it was written.
pub struct Setting {
    /// Without the leading dashes.
    pub name: String,
    /// `None` for a bare flag.
    pub value: Option<String>,
}

/// A line of a config file that holds an option.
pub struct ConfigLine {
    /// Counted from 1.
    pub number: usize,
    pub setting: Setting,
}

impl Setting {
    pub fn parse(word: &str) -> Result<Self> {
        let Some(option) = word.strip_prefix("--") else {
            bail!(
                "expected an option such as --name=value, found \"{}\"",
                excerpt(word.as_bytes())
            );
        };
        let (name, value) = match option.split_once('=') {
            Some((name, value)) => (name, Some(value.trim().to_owned())),
            None => (option, None),
        };
        Ok(Self {
            name: name.trim().to_owned(),
            value,
        })
    }

    /// The name as a struct's field has it. Kaldi ignores case, and takes `-` and `_` for the same.
    pub fn field_name(&self) -> String {
        self.name.to_ascii_lowercase().replace('-', "_")
    }

    /// The value of an option that is no flag.
    pub fn required_value(&self) -> Result<&str> {
        let name = excerpt(self.name.as_bytes());
        let missing = || option_error!("`{name}` needs a value, written as `{name}`=VALUE");
        self.value.as_deref().ok_or_else(missing)
    }
}

/// The options of a config file, which has one on each line. A `#` begins a comment.
pub fn read_config(file: &str, context: &Context) -> Result<Vec<ConfigLine>> {
    let mut lines = Vec::new();
    for (index, line) in context.read_lines(file)?.iter().enumerate() {
        let number = index + 1;
        let text = line.split('#').next().unwrap_or_default().trim();
        if !text.is_empty() {
            let setting =
                Setting::parse(text).map_err(|error| error.at_line(number).in_file(file))?;
            lines.push(ConfigLine { number, setting });
        }
    }
    Ok(lines)
}
