//! `jebena link`: lets a recipe that calls Kaldi's tools by name run jebena.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;

use super::catalog::kaldi_tools;
use super::job::Job;
use super::{Outcome, Tool, missing};
use crate::error::{Result, ensure, error};
use crate::log::log;
use crate::os;

/// Make a link to jebena under the name of each of Kaldi's tools
#[derive(Parser)]
pub struct Link {
    /// Also for those that jebena lacks, which then fail and say why. They hide a Kaldi later on PATH
    #[arg(long)]
    missing: bool,
    /// The folder to put first on PATH; it is made if need be
    folder: PathBuf,
}

impl Tool for Link {
    fn run(self, job: &Job) -> Result<Outcome> {
        let failed = |cause: std::io::Error| {
            error!("cannot make links in {}: {cause}", self.folder.display())
        };
        let program = match &job.program {
            Some(program) => program.clone(),
            None => std::env::current_exe().map_err(failed)?,
        };
        let link_of = |name: &str| self.folder.join(format!("{name}{EXE_SUFFIX}"));
        let mut links: Vec<PathBuf> = kaldi_tools().map(|tool| link_of(tool.name)).collect();
        if self.missing {
            links.extend(missing::all().map(|tool| link_of(tool.name)));
        }
        // Checked first, so that a folder of Kaldi's own programs is left as it is.
        for link in &links {
            let is_free = link.symlink_metadata().is_err();
            ensure!(
                is_free || is_link_to(link, &program),
                "{} exists and is not a link to jebena, so no links were made",
                link.display()
            );
        }
        fs::create_dir_all(&self.folder).map_err(failed)?;
        for link in &links {
            if link.is_symlink() {
                fs::remove_file(link).map_err(failed)?;
            }
            os::link_to_file(&program, link).map_err(failed)?;
        }
        log!("Made {} links in {}", links.len(), self.folder.display());
        Ok(Outcome::Done)
    }
}

/// Whether `link` is a link to jebena. Only the file names are compared, so that links to a jebena
/// which has since moved are replaced.
fn is_link_to(link: &Path, program: &Path) -> bool {
    fs::read_link(link).is_ok_and(|target| target.file_name() == program.file_name())
}
