//! Finds out which files a script file lists, by reading it a second time.
//!
//! That happens only when an output names a file that already has contents, and then only once.
//! A script of a million entries mostly points into a few archives, and the disk is asked about
//! each of those once. But it may also list a million files, and asking about all would take
//! minutes on a network disk. So the search stops at [`tuning::MAX_LISTED_FILES_CHECKED`], and
//! beyond that looks only at files that are named like the output. Any other is found when its
//! entry is opened, and until then the output keeps its old contents.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::OnceLock;

use super::ReadAs;
use crate::io::Context;
use crate::io::name::{InputName, NameWithRange};
use crate::io::table::Script;
use crate::os::FileId;
use crate::tuning;

/// A script file that is being read, and so has a claim on the files that it lists.
pub struct ScriptClaim {
    name: String,
    /// `None` if the script cannot be read again, as one from a pipe cannot.
    file: Option<FileId>,
    listing: OnceLock<Listing>,
}

/// The existing files that a script lists.
struct Listing {
    files: HashMap<FileId, ListedFile>,
    is_complete: bool,
}

struct ListedFile {
    path: String,
    read_as: ReadAs,
}

/// The regular file that an extended file name stands for, if any.
fn file_behind(name: &str) -> Option<FileId> {
    match InputName::parse(name) {
        Ok(InputName::File { path, .. }) => FileId::of_path(path),
        _ => None,
    }
}

impl ScriptClaim {
    /// `name` is the script's extended file name.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            file: file_behind(name),
            listing: OnceLock::new(),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Whether `file` is the script file itself.
    pub(super) fn is_file(&self, file: FileId) -> bool {
        // The script may have been deleted since, and its inode given to another file.
        self.file == Some(file) && file_behind(&self.name) == Some(file)
    }

    /// Whether [`reads`](Self::reads) finds every file that the script lists.
    pub(super) fn is_fully_known(&self) -> bool {
        self.listing().is_complete
    }

    /// How the script's entries read `file`, if any is known to. With the file's `path`, a script
    /// that lists too many files is also searched for that name.
    pub(super) fn reads(&self, file: FileId, path: Option<&Path>) -> Option<ReadAs> {
        let listing = self.listing();
        // A listed file may have been deleted since, and its inode given to another.
        if let Some(listed) = listing.files.get(&file)
            && FileId::of_path(&listed.path) == Some(file)
        {
            return Some(listed.read_as);
        }
        if listing.is_complete {
            return None;
        }
        self.search_by_name(file, path?)
    }

    fn listing(&self) -> &Listing {
        if let Some(listing) = self.listing.get() {
            return listing;
        }
        // It is made outside the cell, so that a process forked meanwhile does not wait for it.
        let listing = self.make_listing();
        self.listing.get_or_init(|| listing)
    }

    fn make_listing(&self) -> Listing {
        let mut files = HashMap::new();
        let mut seen_paths = HashSet::new();
        let is_complete = self.for_each_file(|path, read_as| {
            if seen_paths.contains(path) {
                return ControlFlow::Continue(());
            }
            if seen_paths.len() == tuning::MAX_LISTED_FILES_CHECKED {
                return ControlFlow::Break(());
            }
            seen_paths.insert(path.to_owned());
            if let Some(file) = FileId::of_path(path) {
                let path = path.to_owned();
                files.insert(file, ListedFile { path, read_as });
            }
            ControlFlow::Continue(())
        });
        Listing { files, is_complete }
    }

    /// Looks for `file` among the entries whose last part is that of `path`, or of its target if
    /// `path` is a link.
    fn search_by_name(&self, file: FileId, path: &Path) -> Option<ReadAs> {
        let target = fs::canonicalize(path).ok()?;
        let names = [path.file_name(), target.file_name()];
        let mut found = None;
        self.for_each_file(|listed, read_as| {
            let is_named_alike = names.contains(&Path::new(listed).file_name());
            if is_named_alike && FileId::of_path(listed) == Some(file) {
                found = Some(read_as);
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        });
        found
    }

    /// Calls `visit` with the path of each entry that is in a file. Returns whether it reached the
    /// end of the script. An error only ends the search: the table's reader reports it.
    fn for_each_file(&self, mut visit: impl FnMut(&str, ReadAs) -> ControlFlow<()>) -> bool {
        if !self.file.is_some_and(|file| self.is_file(file)) {
            return false;
        }
        let Ok(mut script) = Script::open(&Context::new(), &self.name) else {
            return false;
        };
        loop {
            let location = match script.next() {
                Ok(Some(entry)) => entry.location,
                Ok(None) => return true,
                Err(_) => return false,
            };
            let name = NameWithRange::parse(&location).name;
            let Ok(InputName::File { path, offset }) = InputName::parse(name) else {
                continue;
            };
            let read_as = match offset {
                Some(_) => ReadAs::Other,
                None => ReadAs::Entry,
            };
            if visit(path, read_as).is_break() {
                return false;
            }
        }
    }
}
