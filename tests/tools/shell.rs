//! A shell in which Kaldi's tool names run jebena.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::TempDir;

pub const JEBENA: &str = env!("CARGO_BIN_EXE_jebena");

/// Kaldi's exit status for an error.
pub const ERROR_STATUS: i32 = 255;
/// Kaldi's exit status for a usage text, and for a run that found nothing to do.
pub const NOTHING_DONE_STATUS: i32 = 1;
/// What a shell reports for a command that ended because nobody read its output.
pub const CLOSED_OUTPUT_STATUS: i32 = 128 + libc::SIGPIPE;

pub fn testdata() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata")
}

/// Runs bash scripts in `testdata`, with the tools on `PATH`.
///
/// `$OUT` is a folder that starts empty and lasts as long as the shell. A script fails as soon as
/// any of its commands does, even one in the middle of a pipeline.
pub struct Shell {
    /// Holds `bin`, with the links to jebena, and `out`.
    folder: TempDir,
}

impl Shell {
    pub fn new() -> Self {
        let shell = Self {
            folder: TempDir::new().unwrap(),
        };
        let link = Command::new(JEBENA)
            .arg("link")
            .arg(shell.bin())
            .output()
            .unwrap();
        assert!(link.status.success(), "{link:?}");
        std::os::unix::fs::symlink(JEBENA, shell.bin().join("jebena")).unwrap();
        fs::create_dir(shell.out()).unwrap();
        shell
    }

    fn bin(&self) -> PathBuf {
        self.folder.path().join("bin")
    }

    fn out(&self) -> PathBuf {
        self.folder.path().join("out")
    }

    /// Writes the file `$OUT/{name}`.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.out().join(name), contents).unwrap();
    }

    /// Runs a script that may fail.
    pub fn output(&self, script: &str) -> Output {
        let path = format!("{}:{}", self.bin().display(), env::var("PATH").unwrap());
        Command::new("bash")
            .args(["-eo", "pipefail", "-c", script])
            .current_dir(testdata())
            .env("PATH", path)
            .env("LC_ALL", "C")
            .env("OUT", self.out())
            .output()
            .unwrap()
    }

    /// The exit status of a script.
    pub fn status(&self, script: &str) -> Option<i32> {
        self.output(script).status.code()
    }

    /// Runs a script that must succeed.
    #[track_caller]
    pub fn run(&self, script: &str) {
        self.stdout(script);
    }

    /// What a script prints. It must succeed and print something, so that two scripts never agree
    /// by both being silent.
    #[track_caller]
    pub fn bytes(&self, script: &str) -> Vec<u8> {
        let stdout = self.stdout(script);
        assert!(!stdout.is_empty(), "{script}\nprinted nothing");
        stdout
    }

    /// Like [`Self::bytes`], for text.
    #[track_caller]
    pub fn text(&self, script: &str) -> String {
        String::from_utf8(self.bytes(script)).unwrap()
    }

    #[track_caller]
    fn stdout(&self, script: &str) -> Vec<u8> {
        let output = self.output(script);
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "{script}\n{}\n{log}",
            output.status
        );
        output.stdout
    }

    /// The sorted names in `$OUT`, with hidden ones.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.out()).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// Asserts that two scripts print the same bytes.
    #[track_caller]
    pub fn assert_same(&self, script: &str, other: &str) {
        assert!(
            self.bytes(script) == self.bytes(other),
            "these print different things:\n{script}\n{other}"
        );
    }

    /// Asserts that a script fails with Kaldi's status and one error that holds all `parts`.
    #[track_caller]
    pub fn refuses(&self, script: &str, parts: &[&str]) {
        let output = self.output(script);
        // The folder's name is random, and could hold a short part by chance.
        let log =
            String::from_utf8_lossy(&output.stderr).replace(self.out().to_str().unwrap(), "$OUT");
        assert_eq!(output.status.code(), Some(ERROR_STATUS), "{script}\n{log}");
        let errors: Vec<_> = log
            .lines()
            .filter(|line| line.starts_with("ERROR ("))
            .collect();
        assert_eq!(errors.len(), 1, "{script}\n{log}");
        assert_contains(errors[0], parts);
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!part.is_empty(), "every text holds the empty one");
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Says that a check could not run. Unlike `eprintln!`, this is seen when the test passes.
pub fn report_skipped(what: &str) {
    let line = format!("SKIPPED {what}\n");
    io::stderr().write_all(line.as_bytes()).unwrap();
}
