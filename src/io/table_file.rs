//! The regular file of an archive or a script file that is being written.
//!
//! A table may be opened for writing before the same file is opened for reading. To find that out
//! before anything is lost, the file's old contents are given up as late as possible:
//!
//! ```text
//! open        the file is claimed, and left as it is
//! begin       at the first entry: the file is emptied, or the entries go to a draft beside it
//! publish     at a flush or at the end: the draft, if there is one, takes the file's name
//! ```
//!
//! `table/archive.rs` decides when each step is due, and whether a draft is needed.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claim::{Claims, OutputClaim};
use super::draft::Draft;
use crate::error::{Error, Result};
use crate::os::{FileId, FileStatus};

pub struct TableFile {
    file: File,
    /// Where the entries go instead of `file`, until they are published.
    draft: Option<Draft>,
    path: PathBuf,
    claims: Claims,
    claim: Arc<OutputClaim>,
}

impl TableFile {
    /// `file` is `path`, opened for writing but not emptied.
    pub fn new(file: File, path: &Path, claims: &Claims, claim: Arc<OutputClaim>) -> Self {
        Self {
            file,
            draft: None,
            // A program may change its working folder before it writes.
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            claims: claims.clone(),
            claim,
        }
    }

    pub fn claim(&self) -> &OutputClaim {
        &self.claim
    }

    pub fn has_draft(&self) -> bool {
        self.draft.is_some()
    }

    /// Tries to send the entries to a draft. It does not if the draft could not stand in for the
    /// file: a rename would cut it off from its other hard links, or change its owner.
    pub fn try_draft(&mut self) {
        let Ok(Some(status)) = FileStatus::of(&self.file) else {
            return;
        };
        let is_still_there = FileId::of_path(&self.path) == Some(status.id);
        if !is_still_there || status.hard_links > 1 || !Draft::can_replace(&self.path) {
            return;
        }
        let Ok(draft) = Draft::beside(&self.path) else {
            return;
        };
        if FileStatus::of_path(draft.path()).is_some_and(|new| new.owner == status.owner) {
            self.draft = Some(draft);
        }
    }

    pub fn discard_draft(&mut self) {
        self.draft = None;
    }

    /// Gives up the old contents, unless there is a draft. Call it before the first write.
    pub fn begin(&mut self) -> Result<()> {
        if self.draft.is_none() && self.claim.has_old_contents() {
            self.file
                .set_len(0)
                .map_err(|cause| Error::system("empty it", cause))?;
            self.claim.note_old_contents_gone();
        }
        Ok(())
    }

    /// Puts the draft, if there is one, in the file's place. Writing can go on afterwards.
    pub fn publish(&mut self) -> Result<()> {
        let Some(draft) = self.draft.take() else {
            return Ok(());
        };
        let failed = |cause| Error::system("put the new file in place", cause);
        self.file = draft.put_in_place().map_err(failed)?;
        if let Some(status) = FileStatus::of(&self.file).map_err(failed)? {
            let claim = self.claims.claim_output(&status, Some(&self.path));
            claim.note_old_contents_gone();
            self.claim = claim;
        }
        Ok(())
    }

    /// Where the entries go.
    fn destination(&self) -> &File {
        self.draft.as_ref().map_or(&self.file, Draft::file)
    }

    /// Writes as much as the system takes at once, and returns how much that is.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.destination().write(bytes)
    }

    /// Takes back all that was written after the first `len` bytes.
    pub fn cut_to(&mut self, len: u64) -> io::Result<()> {
        let mut file = self.destination();
        file.set_len(len)?;
        file.seek(SeekFrom::Start(len))?;
        Ok(())
    }
}
