//! Keeps a table from being written over one that is being read through the same context.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::Context;
use super::table::Script;
use crate::error::{Result, error};
use crate::io::name::{InputName, OutputName, split_range};

/// A regular file, under any of its names.
type Identity = (u64, u64);

#[derive(Debug)]
struct Claimed {
    file: Identity,
    /// The path of a script file, whose entries are claimed too.
    script: Option<String>,
}

/// The files that are being read. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct Claims(Arc<Mutex<Vec<Weak<Claimed>>>>);

impl Claims {
    /// The claims that still hold.
    fn lock(&self) -> MutexGuard<'_, Vec<Weak<Claimed>>> {
        let mut claims = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        claims.retain(|claim| claim.strong_count() > 0);
        claims
    }
}

fn identity(about: &Metadata) -> Option<Identity> {
    about.is_file().then(|| (about.dev(), about.ino()))
}

fn about_stream(stream: impl AsFd) -> Option<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned().ok()?)
        .metadata()
        .ok()
}

/// Holds until it is dropped. What a command reads cannot be known, and is not claimed.
pub struct Claim {
    _held: Option<Arc<Claimed>>,
}

impl Claim {
    pub fn new(context: &Context, name: &str, is_script: bool) -> Self {
        let about = match InputName::parse(name) {
            Ok(InputName::File { path, .. }) => {
                fs::metadata(path).ok().map(|about| (about, is_script))
            }
            Ok(InputName::Stdin) => about_stream(std::io::stdin()).map(|about| (about, false)),
            _ => None,
        };
        let held = about.and_then(|(about, lists)| {
            Some(Arc::new(Claimed {
                file: identity(&about)?,
                script: lists.then(|| name.to_owned()),
            }))
        });
        context
            .claims()
            .lock()
            .extend(held.iter().map(Arc::downgrade));
        Self { _held: held }
    }
}

/// Asks the disk only about archives and about files of the target's name, since a corpus may have millions of others.
fn lists(context: &Context, script: &str, name: &str, target: Identity) -> bool {
    let (Ok(mut script), mut seen) = (Script::open(context, script), HashSet::new()) else {
        return false;
    };
    while let Ok(Some((_, location))) = script.next() {
        if let Ok(InputName::File { path, offset }) = InputName::parse(split_range(&location).0)
            && (offset.is_some() || Path::new(path).file_name() == Path::new(name).file_name())
            && !seen.contains(path)
        {
            if fs::metadata(path).is_ok_and(|about| identity(&about) == Some(target)) {
                return true;
            }
            seen.insert(path.to_owned());
        }
    }
    false
}

pub fn check_unclaimed(context: &Context, name: &str) -> Result<()> {
    let (about, shown) = match OutputName::parse(name)? {
        OutputName::File(path) => (fs::metadata(path).ok(), name),
        OutputName::Stdout => (about_stream(std::io::stdout()), "standard output"),
        OutputName::Pipe(_) => return Ok(()),
    };
    let Some((target, len)) = about.and_then(|about| Some((identity(&about)?, about.len()))) else {
        return Ok(());
    };
    let held: Vec<_> = context
        .claims()
        .lock()
        .iter()
        .filter_map(Weak::upgrade)
        .collect();
    let mut scripts = held
        .iter()
        .filter_map(|claim| claim.script.as_ref())
        .filter(|_| len > 0);
    let problem = match scripts.find(|script| lists(context, script, name, target)) {
        Some(script) => error!("it is being read through {script}"),
        None if held.iter().any(|claim| claim.file == target) => error!("it is being read"),
        None => return Ok(()),
    };
    Err(problem
        .in_file(shown)
        .with_hint("writing a table over it would destroy it, so choose another name"))
}
