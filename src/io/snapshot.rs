//! The bytes of all files that some work reads, so that it can be done again without them. A pickled model is one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Result, error};

/// By extended file name.
pub type Files = BTreeMap<String, Bytes>;

#[derive(Clone, Default)]
pub struct Bytes(Arc<Vec<u8>>);

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes))
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[derive(Default)]
enum Mode {
    #[default]
    Off,
    Recording(Files),
    Replaying(Files),
}

thread_local!(static MODE: RefCell<Mode> = RefCell::default());

/// Runs `work`, and keeps what it reads on this thread.
pub fn record<R>(work: impl FnOnce() -> R) -> (R, Files) {
    let outer = MODE.replace(Mode::Recording(Files::new()));
    let result = work();
    (
        result,
        if let Mode::Recording(files) = MODE.replace(outer) {
            files
        } else {
            Files::new()
        },
    )
}

/// Runs `work`, which finds these files and no others.
pub fn replay<R>(files: &Files, work: impl FnOnce() -> R) -> R {
    let outer = MODE.replace(Mode::Replaying(files.clone()));
    let result = work();
    MODE.set(outer);
    result
}

pub(super) fn is_recording() -> bool {
    MODE.with_borrow(|mode| matches!(mode, Mode::Recording(_)))
}

pub(super) fn keep(name: String, bytes: Vec<u8>) {
    MODE.with_borrow_mut(|mode| {
        if let Mode::Recording(files) = mode {
            files.insert(name, bytes.into());
        }
    });
}

/// `None` unless a snapshot stands in for the disk.
pub(super) fn find(name: &str) -> Result<Option<Bytes>> {
    MODE.with_borrow(|mode| match mode {
        Mode::Replaying(files) => files
            .get(name)
            .cloned()
            .map(Some)
            .ok_or_else(|| error!("the saved model lacks it").in_file(name)),
        _ => Ok(None),
    })
}

/// A snapshot gives the same answer, also for a file that is never read.
pub fn is_file(name: &str) -> bool {
    MODE.with_borrow_mut(|mode| match mode {
        Mode::Replaying(files) => files.contains_key(name),
        _ if !Path::new(name).is_file() => false,
        Mode::Recording(files) => {
            files.entry(name.to_owned()).or_default();
            true
        }
        Mode::Off => true,
    })
}

pub fn is_folder(path: &Path) -> bool {
    MODE.with_borrow(|mode| match mode {
        Mode::Replaying(files) => files
            .keys()
            .map(Path::new)
            .any(|file| file != path && file.starts_with(path)),
        _ => path.is_dir(),
    })
}
