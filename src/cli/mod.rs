//! The command line: `jebena TOOL ...`, or a link of the tool's name.

mod audio;
mod catalog;
mod completions;
mod compute;
mod convert;
mod devices;
mod gemm;
mod hmm;
mod inspect;
mod link;
mod nnet1;
mod nnet2;
mod nnet3;
mod nnet3_compute;
mod options;
mod tables;
mod upgrade;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::catalog::{Entry, TOOLS};
use self::options::Parsed;
use crate::error::{Cause, Result, error};
use crate::io::options::given;
use crate::io::{self, Encoding, Shard};
use crate::{log, progress};

const FAILURE: u8 = 255;
/// Kaldi's status for a usage text, and for a run that found nothing to do.
const NOTHING_DONE: u8 = 1;
/// What a shell reports for a command that died of a broken pipe.
const CLOSED_OUTPUT: u8 = 128 + libc::SIGPIPE as u8;

trait Tool: clap::Parser {
    /// Kaldi's options that tune what we do not have. They are accepted, and change nothing.
    const IGNORED: &[&[&str]] = &[];

    fn run(self) -> Result<Outcome>;
}

#[derive(PartialEq)]
enum Outcome {
    Done,
    NothingDone,
}

impl Outcome {
    fn after(entries: usize) -> Self {
        if entries > 0 || Shard::is_left_out() {
            Self::Done
        } else {
            Self::NothingDone
        }
    }
}

/// For tools that write one file.
#[derive(clap::Args)]
struct Binary {
    /// Write in binary, not as text
    #[arg(long, default_value_t = true)]
    binary: bool,
}

impl Binary {
    fn encoding(&self) -> Encoding {
        encoding(self.binary)
    }
}

fn encoding(binary: bool) -> Encoding {
    if binary {
        Encoding::Binary
    } else {
        Encoding::Text
    }
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    progress::start();
    let outcome = run(&arguments.into_iter().collect::<Vec<_>>());
    progress::stop();
    match outcome {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::NothingDone) => NOTHING_DONE,
        Err(error) if error.cause() == Cause::ClosedStdout => CLOSED_OUTPUT,
        Err(error) => {
            log::speak_as("jebena");
            log::emit("ERROR", format_args!("{error}"));
            FAILURE
        }
    }
}

/// [`main`], when the command is a script at `program`, and not this process's own executable.
pub fn main_of(program: PathBuf, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    link::PROGRAM.get_or_init(|| program);
    main(arguments)
}

fn find(name: &str) -> Option<&'static Entry> {
    TOOLS
        .iter()
        .flat_map(|(_, entries)| *entries)
        .find(|entry| entry.name == name)
}

fn run(arguments: &[OsString]) -> Result<Outcome> {
    let words = arguments.iter().skip(1).map(|word| {
        word.to_str()
            .ok_or_else(|| error!("the argument {} is not UTF-8", word.display()))
    });
    let words = words.collect::<Result<Vec<_>>>()?;
    let program = arguments
        .first()
        .and_then(|path| Path::new(path).file_name()?.to_str());
    let (entry, words) = match (program.and_then(find), &words[..]) {
        (Some(entry), words) => (entry, words),
        (None, [] | ["--help" | "-h" | "help"]) => return print(&catalog::listing()),
        (None, ["--version" | "-V"]) => return print(&version()),
        (None, [name, words @ ..]) => (
            find(name).ok_or_else(|| {
                error!("there is no tool named {name}; a bare `jebena` lists them")
            })?,
            words,
        ),
    };
    log::speak_as(entry.name);
    match options::parse(entry, words)? {
        Parsed::Run(matches) => (entry.run)(&matches),
        Parsed::Help(text) => print(&text),
        Parsed::Version => print(&version()),
        Parsed::Usage(text) => {
            log::print(&text);
            Ok(Outcome::NothingDone)
        }
    }
}

fn version() -> String {
    format!("jebena {}\n", env!("CARGO_PKG_VERSION"))
}

fn print(text: &str) -> Result<Outcome> {
    io::print(text).map(|()| Outcome::Done)
}
