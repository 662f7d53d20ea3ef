//! A tool's command line. Options come first, and are written as `io::options` says.

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command, FromArgMatches};

use super::catalog::{Entry, kaldi_tools};
use crate::error::{Error, Result};
use crate::io::Shard;
pub use crate::io::options::parse_list;
use crate::io::options::{Others, Standard, complaint, expand, in_kaldi_style};
use crate::log;

const SHARD: &str = "shard";

pub enum Parsed {
    Run(ArgMatches),
    Help(String),
    Version,
    /// The number of arguments is wrong.
    Usage(String),
}

pub fn command(entry: &Entry) -> Command {
    let ignored = entry
        .ignored
        .iter()
        .copied()
        .flatten()
        .map(|&name| Arg::new(name).long(name).hide(true).num_args(0..=1));
    let shard = Arg::new(SHARD)
        .long(SHARD)
        .value_name("I/N")
        .value_parser(str::parse::<Shard>)
        .help_heading(None);
    let shard =
        shard.help("Take only every Nth entry, starting with the Ith; `slurm` asks the job array");
    let own = (entry.command)()
        .args(ignored)
        .args(entry.maps_table.then_some(shard));
    let about = own.get_about().cloned().unwrap_or_default();
    let example = format!("Example:\n  jebena {} {}", entry.name, entry.example);
    in_kaldi_style(own)
        .about(about)
        .name(entry.name)
        .after_help(example)
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "[]~#^_-+=:.,/".contains(c));
    if is_plain {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', "'\\''"))
    }
}

pub fn parse(entry: &Entry, words: &[&str]) -> Result<Parsed> {
    let mut command = command(entry);
    let (options, rest) = words.split_at(
        words
            .iter()
            .position(|word| !word.starts_with("--") || *word == "--")
            .unwrap_or(words.len()),
    );
    let (unquoted, quoted_rest) = rest.split_at(
        rest.iter()
            .position(|&word| word == "--")
            .unwrap_or(rest.len()),
    );
    if options
        .iter()
        .chain(unquoted)
        .any(|word| word.eq_ignore_ascii_case("--help"))
        || words == ["-h"]
    {
        return Ok(Parsed::Help(command.render_help().to_string()));
    }
    if options.contains(&"--version") {
        return Ok(Parsed::Version);
    }
    let mut arguments = vec![entry.name.to_owned()];
    arguments.extend(expand(&command, options, Others::Refused)?);
    arguments.extend(
        ["--"]
            .iter()
            .chain(unquoted)
            .chain(quoted_rest.iter().skip(1))
            .map(|&word| word.to_owned()),
    );
    let matches = match command.try_get_matches_from_mut(arguments) {
        Ok(matches) => matches,
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidValue | ErrorKind::ValueValidation
            ) =>
        {
            return Err(complaint(&error));
        }
        Err(_) => {
            let misplaced = unquoted
                .iter()
                .find(|word| word.starts_with("--"))
                .map(|word| format!("Options such as {word} go before the arguments.\n\n"));
            return Ok(Parsed::Usage(
                misplaced.unwrap_or_default() + &command.render_help().to_string(),
            ));
        }
    };
    let standard = Standard::from_arg_matches(&matches).map_err(Error::new)?;
    if let Ok(Some(shard)) = matches.try_get_one::<Shard>(SHARD) {
        shard.choose();
    }
    log::set_verbosity(standard.verbose);
    if standard.print_args && kaldi_tools().any(|tool| tool.name == entry.name) {
        log::print(
            &([entry.name]
                .iter()
                .chain(words)
                .map(|word| quoted(word) + " ")
                .collect::<String>()
                + "\n"),
        );
    }
    Ok(Parsed::Run(matches))
}
