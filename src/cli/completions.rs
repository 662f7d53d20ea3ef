//! `jebena completions`: tab completion for shells.

use clap::{Command, Parser};
use clap_complete::Shell;

use super::catalog::all_tools;
use super::job::Job;
use super::{Outcome, Tool, options};
use crate::error::Result;

/// Print a script with which a shell completes jebena's tools and options
#[derive(Parser)]
pub struct Completions {
    shell: Shell,
}

impl Tool for Completions {
    fn run(self, job: &Job) -> Result<Outcome> {
        // The real command line has no subcommands, but a shell completes a tool's name as if it were one.
        let mut command = Command::new("jebena")
            .disable_help_subcommand(true)
            .subcommands(all_tools().map(options::command));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "jebena", &mut script);
        job.print(&String::from_utf8_lossy(&script))
    }
}
