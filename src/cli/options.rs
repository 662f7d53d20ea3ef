//! Kaldi's habits on the command line, as a pass ahead of clap.
//!
//! Options come first and are written `--name=value`. Names ignore case, and `_` equals `-`. A bare flag is true.
//! `--config` files are read first, so the command line wins.

use std::any::TypeId;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::catalog::{Entry, kaldi_tools};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::{io, log};

pub enum Parsed {
    Run(ArgMatches),
    Help(String),
    Version,
    /// The number of arguments is wrong.
    Usage(String),
}

#[derive(Args)]
#[command(next_help_heading = "Standard options", about = None, long_about = None)]
struct Standard {
    /// Read options from this file, one on each line; may be repeated
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
    /// Print the command line to standard error
    #[arg(long, default_value_t = true)]
    print_args: bool,
    /// Say more at higher levels
    #[arg(long, default_value_t = 0, value_name = "LEVEL")]
    verbose: i32,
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

fn command(entry: &Entry) -> Command {
    let ignored =
        entry.ignored.iter().copied().flatten().map(|&name| Arg::new(name).long(name).hide(true).num_args(0..=1));
    let own = (entry.command)().args(ignored);
    let about = own.get_about().cloned().unwrap_or_default();
    let command =
        Standard::augment_args(own).about(about).name(entry.name).disable_help_flag(true).args_override_self(true);
    command.after_help(format!("Example:\n  jebena {} {}", entry.name, entry.example)).mut_args(|arg| {
        match arg.get_action() {
            ArgAction::SetTrue => {
                let default = if arg.get_default_values().is_empty() { arg.default_value("false") } else { arg };
                default
                    .action(ArgAction::Set)
                    .value_parser(parse_bool)
                    .value_name("BOOL")
                    .require_equals(true)
                    .required(false)
            }
            _ if arg.is_positional() => arg,
            _ => arg.require_equals(true),
        }
    })
}

/// `--name=value`, with the name as clap knows it.
fn normalize(command: &Command, option: &str) -> Result<String> {
    let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value.trim())));
    let name = name[2..].trim().to_ascii_lowercase().replace('_', "-");
    let is_named = |arg: &&Arg| {
        arg.get_long() == Some(&name) || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name.as_str()))
    };
    let Some(arg) = command.get_arguments().find(is_named) else {
        bail!("there is no option --{}; --help lists them", excerpt(name.as_bytes()));
    };
    let is_flag = arg.get_value_parser().type_id() == TypeId::of::<bool>() || arg.is_hide_set();
    let value = value
        .or(is_flag.then_some("true"))
        .ok_or_else(|| error!("--{name} needs a value, written as --{name}=VALUE"))?;
    Ok(format!("--{name}={value}"))
}

fn read_config(command: &Command, file: &str) -> Result<Vec<String>> {
    let mut options = Vec::new();
    for (line, number) in io::read_lines(file)?.iter().zip(1..) {
        let line = line.split('#').next().unwrap_or_default().trim();
        let option = || {
            ensure!(
                line.starts_with("--"),
                "expected an option such as --name=value, found \"{}\"",
                excerpt(line.as_bytes())
            );
            let option = normalize(command, line)?;
            match command.clone().try_get_matches_from(["", &option]) {
                Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => Err(complaint(&error)),
                _ => Ok(option),
            }
        };
        if !line.is_empty() {
            options.push(option().map_err(|error| error.at_line(number).in_file(file))?);
        }
    }
    Ok(options)
}

/// The first paragraph of clap's message, on one line.
fn complaint(error: &clap::Error) -> Error {
    let text = error.to_string();
    let lines: Vec<_> =
        text.trim_start_matches("error: ").lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    Error::new(lines.join(" "))
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "[]~#^_-+=:.,/".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}

pub fn parse(entry: &Entry, words: &[&str]) -> Result<Parsed> {
    let mut command = command(entry);
    let (options, rest) =
        words.split_at(words.iter().position(|word| !word.starts_with("--") || *word == "--").unwrap_or(words.len()));
    let (unquoted, quoted_rest) = rest.split_at(rest.iter().position(|&word| word == "--").unwrap_or(rest.len()));
    if options.iter().chain(unquoted).any(|word| word.eq_ignore_ascii_case("--help")) || words == ["-h"] {
        return Ok(Parsed::Help(command.render_help().to_string()));
    }
    if options.contains(&"--version") {
        return Ok(Parsed::Version);
    }
    let options = options.iter().map(|option| normalize(&command, option)).collect::<Result<Vec<_>>>()?;
    let mut arguments = vec![entry.name.to_owned()];
    for file in options.iter().filter_map(|option| option.strip_prefix("--config=")).filter(|file| !file.is_empty()) {
        arguments.extend(read_config(&command, file)?);
    }
    arguments.extend(options);
    arguments.extend(["--"].iter().chain(unquoted).chain(quoted_rest.iter().skip(1)).map(|&word| word.to_owned()));
    let matches = match command.try_get_matches_from_mut(arguments) {
        Ok(matches) => matches,
        Err(error) if matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation) => {
            return Err(complaint(&error));
        }
        Err(_) => {
            let misplaced = unquoted
                .iter()
                .find(|word| word.starts_with("--"))
                .map(|word| format!("Options such as {word} go before the arguments.\n\n"));
            return Ok(Parsed::Usage(misplaced.unwrap_or_default() + &command.render_help().to_string()));
        }
    };
    let standard = Standard::from_arg_matches(&matches).map_err(Error::new)?;
    log::set_verbosity(standard.verbose);
    if standard.print_args && kaldi_tools().any(|tool| tool.name == entry.name) {
        log::print(&([entry.name].iter().chain(words).map(|word| quoted(word) + " ").collect::<String>() + "\n"));
    }
    Ok(Parsed::Run(matches))
}

/// A list such as `0.5:2`.
pub fn parse_list<T: std::str::FromStr>(option: &str, text: &str) -> Result<Vec<T>> {
    text.split(':')
        .map(|part| part.trim().parse().map_err(|_| error!("--{option} takes numbers between colons, not {text}")))
        .collect()
}
