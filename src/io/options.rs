//! Kaldi's way of writing options, as a pass ahead of clap: for command lines, config files and lists of words.
//!
//! An option is written `--name=value`. Names ignore case, and `_` equals `-`. A bare flag is true.
//! `--config` files are read first, so the other options win.

use std::any::TypeId;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Args, Command};

use super::read_lines;
use crate::error::{Error, Result, bail, ensure, error, excerpt};

/// The name of a command that only stands for a list of options.
const NO_TOOL: &str = "options";

#[derive(Args)]
#[command(next_help_heading = "Standard options", about = None, long_about = None)]
pub struct Standard {
    /// Read options from this file, one on each line; may be repeated
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
    /// Print the command line to standard error
    #[arg(long, default_value_t = true)]
    pub print_args: bool,
    /// Say more at higher levels
    #[arg(long, default_value_t = 0, value_name = "LEVEL")]
    pub verbose: i32,
    /// Print this text
    #[arg(long)]
    help: bool,
}

fn parse_bool(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// Adds the standard options, and lets every option take its value as Kaldi's do.
pub fn in_kaldi_style(command: Command) -> Command {
    Standard::augment_args(command)
        .disable_help_flag(true)
        .args_override_self(true)
        .mut_args(|arg| match arg.get_action() {
            ArgAction::SetTrue => {
                let default = if arg.get_default_values().is_empty() {
                    arg.default_value("false")
                } else {
                    arg
                };
                default
                    .action(ArgAction::Set)
                    .value_parser(parse_bool)
                    .value_name("BOOL")
                    .require_equals(true)
                    .required(false)
            }
            _ if arg.is_positional() => arg,
            _ => arg.require_equals(true),
        })
}

/// What becomes of a config file's options that the command lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Others {
    Refused,
    Ignored,
}

/// The name as clap knows it, and the value.
fn split(option: &str) -> Result<(String, Option<&str>)> {
    let Some(option) = option.strip_prefix("--") else {
        bail!(
            "expected an option such as --name=value, found \"{}\"",
            excerpt(option.as_bytes())
        );
    };
    let (name, value) = option
        .split_once('=')
        .map_or((option, None), |(name, value)| (name, Some(value.trim())));
    Ok((name.trim().to_ascii_lowercase().replace('_', "-"), value))
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let is_named = |arg: &&Arg| {
        arg.get_long() == Some(name)
            || arg
                .get_all_aliases()
                .is_some_and(|aliases| aliases.contains(&name))
    };
    command.get_arguments().find(is_named)
}

fn normalize(command: &Command, option: &str) -> Result<String> {
    let (name, value) = split(option)?;
    let Some(arg) = find(command, &name) else {
        let hint = if command.get_name() == NO_TOOL {
            ""
        } else {
            "; --help lists them"
        };
        bail!("there is no option --{}{hint}", excerpt(name.as_bytes()));
    };
    let is_flag = arg.get_value_parser().type_id() == TypeId::of::<bool>() || arg.is_hide_set();
    let value = value
        .or(is_flag.then_some("true"))
        .ok_or_else(|| error!("--{name} needs a value, written as --{name}=VALUE"))?;
    Ok(format!("--{name}={value}"))
}

fn read_config(command: &Command, file: &str, others: Others) -> Result<Vec<String>> {
    let (mut options, mut checker) = (Vec::new(), command.clone());
    for (line, number) in read_lines(file)?.iter().zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        let mut option = || {
            if line.is_empty()
                || others == Others::Ignored && find(command, &split(line)?.0).is_none()
            {
                return Ok(None);
            }
            let option = normalize(command, line)?;
            match checker.try_get_matches_from_mut(["", &option]) {
                Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
                    Err(complaint(&error))
                }
                _ => Ok(Some(option)),
            }
        };
        options.extend(option().map_err(|error| error.at_line(number).in_file(file))?);
    }
    Ok(options)
}

/// The options of the `--config` files among `words`, and then the words themselves, as clap takes them.
pub fn expand(command: &Command, words: &[&str], others: Others) -> Result<Vec<String>> {
    let options = words
        .iter()
        .map(|option| normalize(command, option))
        .collect::<Result<Vec<_>>>()?;
    let mut expanded = Vec::new();
    for file in options
        .iter()
        .filter_map(|option| option.strip_prefix("--config="))
        .filter(|file| !file.is_empty())
    {
        expanded.extend(read_config(command, file, others)?);
    }
    Ok([expanded, options].concat())
}

/// Options from words such as `--num-ceps=20` and `--config=mfcc.conf`.
pub fn parse<T: Args>(words: &[&str], others: Others) -> Result<T> {
    let command = in_kaldi_style(T::augment_args(Command::new(NO_TOOL)));
    let options = expand(&command, words, others)?;
    let matches = command
        .no_binary_name(true)
        .try_get_matches_from(options)
        .map_err(|error| complaint(&error))?;
    T::from_arg_matches(&matches).map_err(|error| complaint(&error))
}

/// Options from a config file alone.
pub fn read<T: Args>(file: &str, others: Others) -> Result<T> {
    parse(&[&format!("--config={file}")], others).map_err(|error| error.in_file(file))
}

/// The first paragraph of clap's message, on one line.
pub fn complaint(error: &clap::Error) -> Error {
    let text = error.to_string();
    let lines: Vec<_> = text
        .trim_start_matches("error: ")
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .collect();
    Error::new(lines.join(" "))
}

/// Kaldi leaves a file option empty to say that there is none.
pub fn given(option: &Option<String>) -> Option<&str> {
    option.as_deref().filter(|value| !value.is_empty())
}

/// A list such as `0.5:2`.
pub fn parse_list<T: std::str::FromStr>(option: &str, text: &str) -> Result<Vec<T>> {
    text.split(':')
        .map(|part| {
            part.trim()
                .parse()
                .map_err(|_| error!("--{option} takes numbers between colons, not {text}"))
        })
        .collect()
}

/// For clap: a number that is neither infinite nor NaN.
pub fn finite(text: &str) -> Result<f32> {
    let number = text.parse().unwrap_or(f32::NAN);
    ensure!(number.is_finite(), "expected a number");
    Ok(number)
}
