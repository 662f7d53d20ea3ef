//! The tools, run as a user runs them: through links, from a shell.

mod audio;
mod bad_input;
mod clusters;
mod export;
mod habits;
mod kaldi_outputs;
mod legacy;
mod limits;
mod nothing_lost;
mod running;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const JEBENA: &str = env!("CARGO_BIN_EXE_jebena");

fn testdata() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata")
}

/// Runs bash lines in `testdata`, with the tools on `PATH` and an empty folder in `$OUT`.
struct Shell {
    folder: TempDir,
}

impl Shell {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        assert!(
            Command::new(JEBENA)
                .arg("link")
                .arg(folder.path().join("bin"))
                .output()
                .unwrap()
                .status
                .success()
        );
        std::os::unix::fs::symlink(JEBENA, folder.path().join("bin/jebena")).unwrap();
        std::fs::create_dir(folder.path().join("out")).unwrap();
        Self { folder }
    }

    fn run(&self, line: &str) -> Output {
        let path = format!(
            "{}:{}",
            self.folder.path().join("bin").display(),
            std::env::var("PATH").unwrap()
        );
        let mut bash = Command::new("bash");
        bash.args(["-e", "-c", line])
            .current_dir(testdata())
            .env("PATH", path)
            .env("LC_ALL", "C");
        bash.env("OUT", self.folder.path().join("out"))
            .output()
            .unwrap()
    }

    fn bytes(&self, line: &str) -> Vec<u8> {
        let output = self.run(line);
        assert!(
            output.status.success(),
            "{line}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    fn text(&self, line: &str) -> String {
        String::from_utf8(self.bytes(line)).unwrap()
    }

    /// The line must fail with Kaldi's status and one message that holds all `parts`.
    fn refuses(&self, line: &str, parts: &[&str]) {
        let output = self.run(line);
        let log = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<_> = log
            .lines()
            .filter(|line| line.starts_with("ERROR ("))
            .collect();
        assert!(
            output.status.code() == Some(255) && errors.len() == 1,
            "{line}\n{}\n{log}",
            output.status
        );
        assert!(
            parts.iter().all(|part| errors[0].contains(part)),
            "{line}\n{}\nlacks one of {parts:?}",
            errors[0]
        );
    }
}

/// Words and lines must be equal, and numbers within `tolerance * (1 + |wanted|)`.
fn assert_close(name: &str, got: &str, wanted: &str, tolerance: f64) {
    let words = |line: &'_ str| {
        line.split([' ', ',', '=', '(', ')', '[', ']'])
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert!(
        !wanted.trim().is_empty() && got.lines().count() == wanted.lines().count(),
        "{name}: the number of lines differs"
    );
    for (got, wanted) in got.lines().zip(wanted.lines()) {
        let agree =
            |(got, wanted): (&String, &String)| match (got.parse::<f64>(), wanted.parse::<f64>()) {
                (Ok(got), Ok(wanted)) => {
                    (got - wanted).abs() <= tolerance * (1.0 + wanted.abs())
                        || got.is_nan() && wanted.is_nan()
                }
                _ => got == wanted,
            };
        let (ours, theirs) = (words(got), words(wanted));
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(agree),
            "{name}\n   got {got}\nwanted {wanted}"
        );
    }
}
