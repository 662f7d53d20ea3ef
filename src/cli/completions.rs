//! `jebena completions`

use clap::{Command, Parser};
use clap_complete::Shell;

use super::catalog::TOOLS;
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
        let tools = TOOLS
            .iter()
            .flat_map(|(_, entries)| *entries)
            .map(options::command);
        let (mut command, mut script) = (
            Command::new("jebena")
                .disable_help_subcommand(true)
                .subcommands(tools),
            vec![],
        );
        clap_complete::generate(self.shell, &mut command, "jebena", &mut script);
        let script = String::from_utf8_lossy(&script);
        job.print(&script)
    }
}
