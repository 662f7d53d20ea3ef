//! Keeps an output from destroying an input, or another output.
//!
//! Every regular file that a [`Context`](super::Context) opens is *claimed*, as an input or as an
//! output. A claim goes by the file's device and inode, so it covers all its names and links.
//! Whichever claim comes second is refused:
//!
//! ```text
//! read f, then write f     the output is refused before it touches f
//! write f, then read f     the input is refused, and the output is cancelled; f is still whole,
//!                          because a table leaves its file alone at first (see table_file.rs)
//! write f, then write f    the second output is refused
//! ```
//!
//! A script file also claims the files that it lists. The one exception is a copy in place, such
//! as `nnet3-copy f f`: a file that was read as one object may be replaced by a whole new file of
//! the same kind.

mod same_kind;
mod script;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

pub use same_kind::Replacement;
pub use script::ScriptClaim;

use crate::cpu::ForkSafeMutex;
use crate::error::{Error, Result, error};
use crate::os::{FileId, FileStatus};

/// How a file is read. Of a file that is read in several ways, the last in this list counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadAs {
    /// One object, such as a model or a matrix.
    Object,
    /// One object that a script file lists.
    Entry,
    /// Anything that no single object can stand in for, such as an archive or a config.
    #[default]
    Other,
}

/// How a file is written.
#[derive(Clone, Copy, PartialEq)]
pub enum WriteAs {
    /// One Kaldi object, in a new file that then takes the old one's place.
    Object,
    /// The same, for an entry of a table that a script file lays out.
    Entry,
    /// The same, for a format that is not Kaldi's, such as ONNX or HTML.
    Foreign,
    /// Into the file itself, piece by piece, as an archive is.
    Stream,
    /// To standard output, which the shell has redirected to the file.
    StandardOutput,
}

/// The claims of one context. Clones share them.
///
/// By default a claim ends when its file is closed, so that a program can rewrite a file that it
/// has finished reading.
#[derive(Clone, Default)]
pub struct Claims {
    is_one_run: bool,
    lists: Arc<ForkSafeMutex<Lists>>,
}

/// A `Weak` claim ends when its owner drops it.
#[derive(Default)]
struct Lists {
    inputs: Vec<Weak<FileId>>,
    scripts: Vec<Weak<ScriptClaim>>,
    outputs: Vec<Weak<OutputClaim>>,
    // The rest are filled only for one run, and last until its end.
    all_inputs: BTreeMap<FileId, ReadAs>,
    all_scripts: Vec<Arc<ScriptClaim>>,
    replaced: Vec<FileId>,
}

/// Keeps a file claimed as an input until it is dropped.
#[derive(Default)]
pub struct InputClaim {
    _file: Option<Arc<FileId>>,
}

/// A file that is being written piece by piece.
pub struct OutputClaim {
    file: FileId,
    /// `None` for standard output.
    path: Option<PathBuf>,
    /// Whether the file still has contents from before it was claimed.
    has_old_contents: AtomicBool,
    /// Whether the file has turned out to be an input, and must be left as it is.
    is_cancelled: AtomicBool,
}

/// Why a file counts as an input.
struct Reading {
    read_as: ReadAs,
    /// The script file that lists it.
    script: Option<String>,
}

impl Claims {
    /// Claims for one run of a tool. Its inputs stay claimed after they are closed: a model that
    /// is already in memory is still not meant to be written over.
    pub fn for_one_run() -> Self {
        Self {
            is_one_run: true,
            ..Self::default()
        }
    }

    /// Claims a file that has just been opened for reading.
    pub fn claim_input(&self, file: FileId, read_as: ReadAs) -> Result<InputClaim> {
        let mut lists = self.lists.lock();
        for output in live(&mut lists.outputs) {
            // A program may read back what it has written and flushed. A tool never means to.
            if output.file == file && (self.is_one_run || output.has_old_contents()) {
                return Err(output.cancel());
            }
        }
        if self.is_one_run {
            let known = lists.all_inputs.entry(file).or_insert(read_as);
            *known = read_as.max(*known);
            return Ok(InputClaim::default());
        }
        if read_as != ReadAs::Other {
            // One object is read within one call, and is finished with when that returns.
            return Ok(InputClaim::default());
        }
        let claim = Arc::new(file);
        add(&mut lists.inputs, &claim);
        Ok(InputClaim { _file: Some(claim) })
    }

    /// Claims the files that a script file lists, until the result is dropped.
    pub fn claim_script(&self, script: ScriptClaim) -> Result<Arc<ScriptClaim>> {
        let script = Arc::new(script);
        let outputs = {
            let mut lists = self.lists.lock();
            add(&mut lists.scripts, &script);
            if self.is_one_run {
                lists.all_scripts.push(script.clone());
            }
            live(&mut lists.outputs)
        };
        for output in outputs {
            let path = output.path.as_deref();
            if output.has_old_contents() && script.reads(output.file, path).is_some() {
                return Err(output.cancel());
            }
        }
        Ok(script)
    }

    /// Claims a file that has just been opened for writing piece by piece. It must have passed
    /// [`check_output`](Self::check_output), unless it is new.
    pub fn claim_output(&self, status: &FileStatus, path: Option<&Path>) -> Arc<OutputClaim> {
        let claim = Arc::new(OutputClaim {
            file: status.id,
            path: path.map(Path::to_owned),
            has_old_contents: AtomicBool::new(path.is_some() && status.len > 0),
            is_cancelled: AtomicBool::new(false),
        });
        add(&mut self.lists.lock().outputs, &claim);
        claim
    }

    /// Fails if the existing file that `status` describes may not be written. Otherwise says
    /// what may take its place. `path` is `None` for standard output.
    pub fn check_output(
        &self,
        status: &FileStatus,
        path: Option<&Path>,
        write_as: WriteAs,
    ) -> Result<Replacement> {
        let file = status.id;
        self.check_other_outputs(file, write_as)?;

        let mut reading = self.find_input(file);
        if status.len > 0 {
            // Searching by name reads the whole script, which is too slow to do for every object.
            let searched_path = path.filter(|_| write_as == WriteAs::Stream);
            let listed = self.find_in_scripts(file, searched_path);
            let candidates = reading.into_iter().chain(listed);
            reading = candidates.max_by_key(|reading| reading.read_as);
        }
        let replacement = match reading {
            Some(reading) => self.allowed_replacement(&reading, write_as)?,
            None => Replacement::Anything,
        };
        if self.is_one_run && matches!(write_as, WriteAs::Object | WriteAs::Foreign) {
            self.lists.lock().replaced.push(file);
        }
        Ok(replacement)
    }

    fn check_other_outputs(&self, file: FileId, write_as: WriteAs) -> Result<()> {
        let mut lists = self.lists.lock();
        let collides = |output: &Arc<OutputClaim>| {
            // Writers to standard output share one position, so neither writes over the other.
            let both_append = output.path.is_none() && write_as == WriteAs::StandardOutput;
            output.file == file && !both_append
        };
        if live(&mut lists.outputs).iter().any(collides) || lists.replaced.contains(&file) {
            return Err(error!("it is already being written")
                .with_hint("two outputs cannot share a file, so choose another name"));
        }
        Ok(())
    }

    fn find_input(&self, file: FileId) -> Option<Reading> {
        let mut lists = self.lists.lock();
        let is_open = live(&mut lists.inputs).iter().any(|input| **input == file);
        let read_as = if is_open {
            ReadAs::Other
        } else {
            *lists.all_inputs.get(&file)?
        };
        Some(Reading {
            read_as,
            script: None,
        })
    }

    fn find_in_scripts(&self, file: FileId, path: Option<&Path>) -> Option<Reading> {
        self.scripts().iter().find_map(|script| {
            if script.is_file(file) {
                return Some(Reading {
                    read_as: ReadAs::Other,
                    script: None,
                });
            }
            Some(Reading {
                read_as: script.reads(file, path)?,
                script: Some(script.name().to_owned()),
            })
        })
    }

    /// The scripts are handed out so that they are read without holding the lock.
    fn scripts(&self) -> Vec<Arc<ScriptClaim>> {
        live(&mut self.lists.lock().scripts)
    }

    fn allowed_replacement(&self, reading: &Reading, write_as: WriteAs) -> Result<Replacement> {
        match (reading.read_as, write_as) {
            (ReadAs::Object, WriteAs::Object) => Ok(Replacement::SameKind),
            // A program may go through a list of files, and rewrite each after reading it.
            (ReadAs::Entry, WriteAs::Object | WriteAs::Entry) if !self.is_one_run => {
                Ok(Replacement::Anything)
            }
            (ReadAs::Entry, WriteAs::Entry) => Ok(Replacement::ArrayByArray),
            _ => {
                let problem = match &reading.script {
                    Some(script) => error!("it is being read through {script}"),
                    None => error!("it is being read"),
                };
                Err(problem.with_hint(ADVICE))
            }
        }
    }

    /// Whether the caller may open any input at any time. A tool does not: it opens all but the
    /// entries of its script files before it writes.
    pub fn may_open_inputs_late(&self) -> bool {
        !self.is_one_run
    }

    /// Whether a script file that is being read may still lead to a file that is not claimed.
    pub fn has_unknown_entries(&self) -> bool {
        self.scripts().iter().any(|script| !script.is_fully_known())
    }
}

impl fmt::Debug for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claims")
            .field("is_one_run", &self.is_one_run)
            .finish_non_exhaustive()
    }
}

impl OutputClaim {
    pub fn has_old_contents(&self) -> bool {
        self.has_old_contents.load(Ordering::Relaxed)
    }

    pub fn note_old_contents_gone(&self) {
        self.has_old_contents.store(false, Ordering::Relaxed);
    }

    /// Fails if the file has turned out to be an input.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(self.conflict());
        }
        Ok(())
    }

    /// Stops the writing, and returns the error for the input that stopped it.
    fn cancel(&self) -> Error {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.conflict()
    }

    fn conflict(&self) -> Error {
        let name = match &self.path {
            Some(path) => path.to_string_lossy(),
            None => "standard output".into(),
        };
        error!("it is being read and written at once")
            .in_file(&name)
            .with_hint(ADVICE)
    }
}

const ADVICE: &str = "writing over it would destroy it, so give the output another name";

/// The claims in `list` that still hold. The others are removed.
fn live<T>(list: &mut Vec<Weak<T>>) -> Vec<Arc<T>> {
    list.retain(|claim| claim.strong_count() > 0);
    list.iter().filter_map(Weak::upgrade).collect()
}

/// Adds a claim, and removes those that have ended, so that the list cannot grow without bound.
fn add<T>(list: &mut Vec<Weak<T>>, claim: &Arc<T>) {
    list.retain(|claim| claim.strong_count() > 0);
    list.push(Arc::downgrade(claim));
}
