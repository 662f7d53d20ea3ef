//! Rewrites a command line from Kaldi's syntax into the form that clap parses.
//!
//! Options come before the arguments, and are written `--name=value`. Names ignore case, and `_` equals `-`. A bare
//! flag is true. `--config` files are read first, so the other options win.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::catalog::{Entry, kaldi_tools};
use super::job::{Job, Shard};
use crate::error::{Error, Result, excerpt, option_error};
use crate::io::options::{Setting, parse_bool, read_config};

const SHARD: &str = "shard";
/// What the help shows for the value of an option that may stand bare.
pub const FLAG_PLACEHOLDER: &str = "BOOL";

/// What a command line asks for.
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

/// A tool's whole command line: its own arguments, the options that it ignores, and those that all tools share.
pub fn command(entry: &Entry) -> Command {
    let mut command = (entry.command)();
    let about = command.get_about().cloned().unwrap_or_default();
    for &name in entry.ignored.iter().copied().flatten() {
        command = command.arg(Arg::new(name).long(name).hide(true).num_args(0..=1));
    }
    if entry.takes_shard {
        let shard = Arg::new(SHARD)
            .long(SHARD)
            .value_name("I/N")
            .value_parser(str::parse::<Shard>)
            .help_heading(None)
            .help("Take only every Nth entry, starting with the Ith; `slurm` asks the job array");
        command = command.arg(shard);
    }
    Standard::augment_args(command)
        .disable_help_flag(true)
        .args_override_self(true)
        .mut_args(in_kaldi_style)
        .about(about)
        .name(entry.name)
        .after_help(format!(
            "Example:\n  jebena {} {}",
            entry.name, entry.example
        ))
}

/// Makes an option take its value after `=`. That goes for switches too, as in `--binary=false`.
fn in_kaldi_style(mut arg: Arg) -> Arg {
    if arg.is_positional() {
        return arg;
    }
    if matches!(arg.get_action(), ArgAction::SetTrue) {
        if arg.get_default_values().is_empty() {
            arg = arg.default_value("false");
        }
        arg = arg
            .action(ArgAction::Set)
            .value_parser(parse_bool)
            .value_name(FLAG_PLACEHOLDER)
            .required(false);
    }
    arg.require_equals(true)
}

/// The words of a command line, divided as Kaldi does.
struct Words<'a> {
    /// The words at the start that begin with `--`.
    options: &'a [&'a str],
    /// The words after those, up to a bare `--`.
    arguments: &'a [&'a str],
    /// The words after a bare `--`, which are arguments whatever they look like.
    escaped_arguments: &'a [&'a str],
}

impl<'a> Words<'a> {
    fn divide(words: &'a [&'a str]) -> Self {
        let (words, escaped_arguments) = match words.iter().position(|&word| word == "--") {
            Some(separator) => (&words[..separator], &words[separator + 1..]),
            None => (words, &[][..]),
        };
        let option_count = words
            .iter()
            .take_while(|word| word.starts_with("--"))
            .count();
        let (options, arguments) = words.split_at(option_count);
        Self {
            options,
            arguments,
            escaped_arguments,
        }
    }
}

/// Parses the words after the tool's name. If the tool is to run, it also applies the standard options to `job`.
pub fn parse(entry: &Entry, all_words: &[&str], job: &mut Job) -> Result<Parsed> {
    let mut command = command(entry);
    let words = Words::divide(all_words);
    let mut unescaped = words.options.iter().chain(words.arguments);
    if unescaped.any(|word| word.eq_ignore_ascii_case("--help")) || all_words == ["-h"] {
        return Ok(Parsed::Help(command.render_help().to_string()));
    }
    if words.options.contains(&"--version") {
        return Ok(Parsed::Version);
    }

    let mut for_clap = vec![entry.name.to_owned()];
    for_clap.extend(expand(&command, words.options, job)?);
    for_clap.push("--".to_owned());
    for_clap.extend(
        words
            .arguments
            .iter()
            .chain(words.escaped_arguments)
            .map(|&word| word.to_owned()),
    );
    let matches = match command.try_get_matches_from_mut(for_clap) {
        Ok(matches) => matches,
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidValue | ErrorKind::ValueValidation | ErrorKind::ArgumentConflict
            ) =>
        {
            return Err(first_paragraph(&error));
        }
        Err(_) => return Ok(Parsed::Usage(usage(&mut command, &words))),
    };

    let standard = Standard::from_arg_matches(&matches).map_err(Error::new)?;
    if let Ok(Some(&shard)) = matches.try_get_one::<Shard>(SHARD) {
        job.set_shard(shard);
    }
    job.verbose = standard.verbose;
    job.start_log(entry.name);
    if standard.print_args && kaldi_tools().any(|tool| tool.name == entry.name) {
        let echo: String = [entry.name]
            .iter()
            .chain(all_words)
            .map(|word| quoted(word) + " ")
            .collect();
        job.report(&(echo + "\n"));
    }
    Ok(Parsed::Run(matches))
}

fn usage(command: &mut Command, words: &Words) -> String {
    let help = command.render_help();
    match words.arguments.iter().find(|word| word.starts_with("--")) {
        Some(misplaced) => {
            format!("Options such as {misplaced} go before the arguments.\n\n{help}")
        }
        None => help.to_string(),
    }
}

/// The options of the `--config` files among `words`, and then the words themselves, as clap takes them.
fn expand(command: &Command, words: &[&str], job: &Job) -> Result<Vec<String>> {
    let mut options = Vec::new();
    for word in words {
        options.push(normalize(command, &Setting::parse(word)?)?);
    }
    let mut expanded = Vec::new();
    for option in &options {
        if let Some(file) = option
            .strip_prefix("--config=")
            .filter(|file| !file.is_empty())
        {
            expanded.extend(config_options(command, file, job)?);
        }
    }
    expanded.extend(options);
    Ok(expanded)
}

/// Each line is tried alone, so that a bad value is reported with its line.
fn config_options(command: &Command, file: &str, job: &Job) -> Result<Vec<String>> {
    let mut checker = command.clone();
    let mut options = Vec::new();
    for line in read_config(file, &job.context)? {
        let at_line = |error: Error| error.at_line(line.number).in_file(file);
        let option = normalize(command, &line.setting).map_err(at_line)?;
        match checker.try_get_matches_from_mut(["", &option]) {
            Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
                return Err(at_line(first_paragraph(&error)));
            }
            _ => options.push(option),
        }
    }
    Ok(options)
}

/// An option in the one spelling that clap knows: `--lower-case=value`.
fn normalize(command: &Command, setting: &Setting) -> Result<String> {
    let name = setting.field_name().replace('_', "-");
    let has_name = |arg: &&Arg| {
        let aliases = arg.get_all_aliases().unwrap_or_default();
        arg.get_long() == Some(&name) || aliases.contains(&name.as_str())
    };
    let Some(arg) = command.get_arguments().find(has_name) else {
        return Err(option_error!(
            "there is no option --{}; --help lists them",
            excerpt(name.as_bytes())
        ));
    };
    // The type of a hidden option is not known, since its value is never used.
    let is_flag = arg.is_hide_set()
        || arg
            .get_value_names()
            .is_some_and(|names| names == [FLAG_PLACEHOLDER]);
    let value = if is_flag && setting.value.is_none() {
        "true"
    } else {
        setting.required_value()?
    };
    Ok(format!("--{name}={value}"))
}

/// The first paragraph of clap's message, on one line.
fn first_paragraph(error: &clap::Error) -> Error {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    let paragraph: Vec<&str> = lines.take_while(|line| !line.is_empty()).collect();
    Error::new(paragraph.join(" "))
}

/// A word as a shell would need it.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "[]~#^_-+=:.,/".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', "'\\''"))
    }
}
