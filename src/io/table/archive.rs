//! Writes an archive, and the script file of `ark,scp:` that lists its entries.
//!
//! ```text
//! out.ark:   a \0BFM ....b \0BFM ....        out.scp:   a out.ark:2
//!              ^           ^                            b out.ark:59
//! ```
//!
//! An entry gets its line once all of it has reached the archive, so the script file never points
//! at an entry that is not whole, whenever the process ends.

use std::io::Write;

use super::Key;
use crate::error::{Result, ensure, error};
use crate::io::claim::{Claims, WriteAs};
use crate::io::name::OutputName;
use crate::io::table_file::TableFile;
use crate::io::{Context, Encode, Encoding, Writer};
use crate::log::warning;

pub struct ArchiveWriter {
    archive: Writer,
    index: Option<Index>,
    claims: Claims,
    /// Whether the files have been made ready for the first entry.
    has_begun: bool,
}

/// The script file, and the lines that it is still owed.
struct Index {
    script: Writer,
    archive_name: String,
    pending_lines: Vec<u8>,
    /// One for each of the pending lines.
    pending: Vec<PendingEntry>,
    /// Where the last entry that has its line ends in the archive.
    listed_end: u64,
}

struct PendingEntry {
    line_len: usize,
    /// Where the entry ends in the archive.
    end: u64,
}

impl ArchiveWriter {
    /// Opens the files. Those that exist keep their contents until the first entry or flush.
    pub fn create(
        context: &Context,
        archive_name: &str,
        script_name: Option<&str>,
    ) -> Result<Self> {
        if let Some(script_name) = script_name {
            if !matches!(OutputName::parse(archive_name)?, OutputName::File(_)) {
                warning!(
                    "The archive is not a file, so the script file's offsets will lead nowhere"
                );
            }
            ensure!(
                script_name != archive_name || archive_name == "-",
                "{archive_name}: the archive and its script file need two names"
            );
        }
        let archive = Writer::open(context, archive_name, WriteAs::Stream)?;
        let index = match script_name {
            Some(script_name) => Some(Index {
                script: Writer::open(context, script_name, WriteAs::Stream)?,
                archive_name: archive_name.to_owned(),
                pending_lines: Vec::new(),
                pending: Vec::new(),
                listed_end: 0,
            }),
            None => None,
        };
        Ok(Self {
            archive,
            index,
            claims: context.claims().clone(),
            has_begun: false,
        })
    }

    /// Adds an entry. `key` must be [valid](Key::is_valid).
    pub fn write(&mut self, key: &[u8], object: &impl Encode, encoding: Encoding) -> Result<()> {
        debug_assert!(Key::is_valid(key));
        self.check_claims()?;
        self.begin(self.claims.may_open_inputs_late())?;

        self.archive.bytes(key);
        self.archive.bytes(b" ");
        let offset = self.archive.position();
        self.archive.object(object, encoding);
        let outcome = self.archive.check();
        if outcome.is_ok()
            && let Some(index) = &mut self.index
        {
            index.add(key, offset, self.archive.position());
        }
        self.update_index(outcome)
    }

    /// Hands all entries to the files. They show under their own names, unless a script file that
    /// is being read may yet turn out to list one of them.
    pub fn flush(&mut self) -> Result<()> {
        self.send_entries()?;
        if self.any_file(TableFile::has_draft) && !self.claims.has_unknown_entries() {
            self.publish()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.keep_entries()?;
        self.archive.finish()?;
        match self.index {
            Some(index) => index.script.finish(),
            None => Ok(()),
        }
    }

    /// Ends a table that an error has cut short. The entries before the error are kept. If there
    /// is none, the old contents are: they might be those of an input that was never reached.
    pub fn abandon(mut self) {
        if self.has_begun {
            // The error that is on its way to the caller matters more than this one.
            let _ = self.keep_entries();
        }
    }

    /// Leaves the entries under the files' own names, as far as they can be written.
    fn keep_entries(&mut self) -> Result<()> {
        let sent = self.send_entries();
        self.check_claims()?;
        let published = self.publish();
        sent.and(published)
    }

    fn send_entries(&mut self) -> Result<()> {
        self.check_claims()?;
        let wants_draft = false;
        self.begin(wants_draft)?;
        let outcome = self.archive.flush();
        self.update_index(outcome)
    }

    /// Makes the files ready for the first entry, if that has not been done. Old contents stay
    /// while the caller `wants_draft`, or while a script file may yet turn out to list them.
    fn begin(&mut self, wants_draft: bool) -> Result<()> {
        if self.has_begun {
            return Ok(());
        }
        if self.any_file(|file| file.claim().has_old_contents())
            && (wants_draft || self.claims.has_unknown_entries())
        {
            self.start_drafts();
        }
        self.for_each_file(TableFile::begin)?;
        self.has_begun = true;
        Ok(())
    }

    /// Gives both files a draft or neither, since a new script file is wrong for an old archive.
    fn start_drafts(&mut self) {
        let mut all_have_drafts = true;
        for writer in self.writers() {
            match writer.sink().table_file() {
                Some(file) => {
                    file.try_draft();
                    all_have_drafts &= file.has_draft();
                }
                None => all_have_drafts = false,
            }
        }
        if !all_have_drafts {
            for file in self.files() {
                file.discard_draft();
            }
        }
    }

    fn publish(&mut self) -> Result<()> {
        self.for_each_file(TableFile::publish)
    }

    /// Fails if either file has turned out to be an input. Neither may then be touched.
    fn check_claims(&mut self) -> Result<()> {
        self.for_each_file(|file| file.claim().check())
    }

    /// Lists the entries that have reached the archive. `outcome` is that of the last write to the
    /// archive, and is returned unless the listing fails.
    fn update_index(&mut self, outcome: Result<()>) -> Result<()> {
        let Some(index) = &mut self.index else {
            return outcome;
        };
        let archive_len = self.archive.sink().written();
        let outcome = outcome.and_then(|()| index.list_entries_within(archive_len));
        if outcome.is_err() {
            index.reconcile(&mut self.archive);
            self.archive.fail(error!("an earlier write failed"));
        }
        outcome
    }

    /// The script file comes first, so that an old one is emptied before its archive is.
    fn writers(&mut self) -> impl Iterator<Item = &mut Writer> {
        let script = self.index.as_mut().map(|index| &mut index.script);
        script.into_iter().chain([&mut self.archive])
    }

    /// Those of the two outputs that are regular files.
    fn files(&mut self) -> impl Iterator<Item = &mut TableFile> {
        self.writers()
            .filter_map(|writer| writer.sink().table_file())
    }

    fn any_file(&mut self, holds: impl Fn(&TableFile) -> bool) -> bool {
        self.files().any(|file| holds(file))
    }

    fn for_each_file(&mut self, step: impl Fn(&mut TableFile) -> Result<()>) -> Result<()> {
        for writer in self.writers() {
            if let Some(file) = writer.sink().table_file() {
                step(file).map_err(|error| error.in_file(writer.name()))?;
            }
        }
        Ok(())
    }
}

impl Index {
    /// Notes an entry whose object lies at `offset..end` of the archive.
    fn add(&mut self, key: &[u8], offset: u64, end: u64) {
        let line_start = self.pending_lines.len();
        self.pending_lines.extend_from_slice(key);
        // Writing to a `Vec` cannot fail.
        let _ = writeln!(self.pending_lines, " {}:{offset}", self.archive_name);
        self.pending.push(PendingEntry {
            line_len: self.pending_lines.len() - line_start,
            end,
        });
    }

    /// How many pending entries lie wholly within the first `archive_len` bytes of the archive.
    fn count_within(&self, archive_len: u64) -> usize {
        let is_within = |entry: &&PendingEntry| entry.end <= archive_len;
        self.pending.iter().take_while(is_within).count()
    }

    /// Writes the lines of those entries: all of them, or after an error none.
    fn list_entries_within(&mut self, archive_len: u64) -> Result<()> {
        let count = self.count_within(archive_len);
        let entries = &self.pending[..count];
        let Some(last) = entries.last() else {
            return Ok(());
        };
        let lines_len = entries.iter().map(|entry| entry.line_len).sum();
        let lines = &self.pending_lines[..lines_len];
        let written = self.script.sink().write_all_or_none(lines);
        written.map_err(|error| error.in_file(self.script.name()))?;

        self.listed_end = last.end;
        self.pending_lines.drain(..lines_len);
        self.pending.drain(..count);
        Ok(())
    }

    /// After a failed write, makes the script file list exactly the entries in the archive.
    ///
    /// The archive is cut after its last whole entry. On a full disk the lines may not fit either,
    /// so entries are then given up one by one, each of which frees room, until the rest do.
    fn reconcile(&mut self, archive: &mut Writer) {
        // Only a regular file takes back a failed write, so that another can be tried.
        let can_retry = self.script.sink().table_file().is_some();
        let whole_entries = self.count_within(archive.sink().written());
        for count in (1..=whole_entries).rev() {
            let end = self.pending[count - 1].end;
            // If the archive cannot be cut, its whole entries are still worth listing.
            let _ = archive.sink().cut_to(end);
            if self.list_entries_within(end).is_ok() || !can_retry {
                break;
            }
        }
        let _ = archive.sink().cut_to(self.listed_end);
        self.pending_lines.clear();
        self.pending.clear();
    }
}
