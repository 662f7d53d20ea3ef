//! The command line: `jebena TOOL ...`, or a link of the tool's name.

mod adaptation;
mod align;
mod alignments;
mod audio;
mod catalog;
mod completions;
mod compute;
mod convert;
mod decoders;
mod devices;
mod flags;
mod gemm;
mod glue;
mod hmm;
mod inspect;
mod job;
mod lattices;
mod link;
mod missing;
mod nnet1;
mod nnet2;
mod nnet3;
mod nnet3_compute;
mod online;
mod options;
mod recordings;
mod speaker_tools;
mod speakers;
mod spread;
mod tables;
mod transcribe;
mod upgrade;
mod words;

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::catalog::Entry;
use self::job::Job;
use self::missing::MissingTool;
use self::options::Parsed;
use crate::error::{ErrorKind, Result, error};
use crate::io::Encoding;
use crate::io::options::given;

/// Kaldi's status for an error.
const FAILURE: u8 = 255;
/// Kaldi's status for a usage text, and for a run that found nothing to do.
const NOTHING_DONE: u8 = 1;
/// What a shell reports for a command that died of a broken pipe: 128, plus the number of SIGPIPE.
const CLOSED_OUTPUT: u8 = 141;

/// A tool is a struct of its arguments. clap makes the help text from the doc comments of the struct and its fields.
trait Tool: clap::Parser {
    /// Lists of Kaldi's options that tune something which jebena does not have. They are accepted, and change nothing.
    const IGNORED: &[&[&str]] = &[];

    fn run(self, job: &Job) -> Result<Outcome>;
}

/// How a run without an error ended, which decides its exit status.
#[derive(PartialEq)]
enum Outcome {
    Done,
    NothingDone,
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
    run_job(Job::new(None), arguments)
}

/// [`main`], when the command is a script at `program`, and not this process's own executable.
pub fn main_of(program: PathBuf, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    run_job(Job::new(Some(program)), arguments)
}

/// Runs the command line, reports any error, and returns the exit status.
fn run_job(mut job: Job, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    crate::cpu::share_arenas_if_limited();
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let mut tool_name = "jebena";
    let outcome = match choose_tool(&arguments) {
        Ok(Choice::Tool { entry, words }) => {
            tool_name = entry.name;
            run_tool(entry, &words, &mut job)
        }
        Ok(Choice::Missing(tool)) => {
            tool_name = tool.name;
            Err(tool.error())
        }
        Ok(Choice::Listing) => job.print(&catalog::listing()),
        Ok(Choice::Version) => job.print(&version()),
        Err(error) => Err(error),
    };
    job.progress.stop();
    match outcome {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::NothingDone) => NOTHING_DONE,
        Err(error) if error.kind() == ErrorKind::ClosedOutput => CLOSED_OUTPUT,
        Err(error) => {
            job.report(&format!(
                "ERROR ({tool_name}) {}\n",
                error.in_kaldi_spelling()
            ));
            FAILURE
        }
    }
}

/// What the start of a command line asks for.
enum Choice<'a> {
    Tool {
        entry: &'static Entry,
        /// What follows the tool's name.
        words: Vec<&'a str>,
    },
    Missing(MissingTool),
    Listing,
    Version,
}

/// The tool is named by the program, if that is a link of a tool's name, and else by the first argument.
fn choose_tool(arguments: &[OsString]) -> Result<Choice<'_>> {
    let mut words = Vec::new();
    for argument in arguments.iter().skip(1) {
        let not_text = || error!("the argument {} is not UTF-8", argument.display());
        words.push(argument.to_str().ok_or_else(not_text)?);
    }
    let program = arguments
        .first()
        .and_then(|path| Path::new(path).file_name()?.to_str())
        .map(|name| name.strip_suffix(EXE_SUFFIX).unwrap_or(name));
    if let Some(choice) = program.and_then(|name| tool_named(name, &words)) {
        return Ok(choice);
    }
    if let ["help", name] = words[..] {
        words = vec![name, "--help"];
    }
    match words[..] {
        [] | ["--help" | "-h" | "help"] => Ok(Choice::Listing),
        ["--version" | "-V"] => Ok(Choice::Version),
        [name, ref rest @ ..] => tool_named(name, rest)
            .ok_or_else(|| error!("there is no tool named {name}; a bare `jebena` lists them")),
    }
}

/// `None` if neither jebena nor Kaldi has a tool of that name. `words` are those after the name.
fn tool_named<'a>(name: &str, words: &[&'a str]) -> Option<Choice<'a>> {
    match catalog::find(name) {
        Some(entry) => Some(Choice::Tool {
            entry,
            words: words.to_vec(),
        }),
        None => missing::find(name).map(Choice::Missing),
    }
}

/// Parses the tool's words, and runs it or prints what they ask for.
fn run_tool(entry: &Entry, words: &[&str], job: &mut Job) -> Result<Outcome> {
    match options::parse(entry, words, job)? {
        Parsed::Run(matches) => (entry.run)(&matches, job),
        Parsed::Help(text) => job.print(&text),
        Parsed::Version => job.print(&version()),
        Parsed::Usage(text) => {
            job.report(&text);
            Ok(Outcome::NothingDone)
        }
    }
}

fn version() -> String {
    format!("jebena {}\n", env!("CARGO_PKG_VERSION"))
}
