//! What the verbs that work through recordings share: finding them, counting failures, and writing
//! their transcripts.
//!
//! ```text
//! let batch = Batch::new(job);
//! let recordings = batch.find(&arguments)?;      every shard finds all, and names them alike
//! let output = Output::folder(job, Format::Srt, "out")?;
//! batch.expect(share.len());                     the recordings that this run takes
//! for each: batch.count(name, work(recording))   a failure is reported, and the run goes on
//! batch.finish()                                 an error if any failed
//! ```

mod batch;
mod channels;
mod destination;
mod find;
mod names;
mod output;
pub mod stretches;

use std::fmt;
use std::path::{Path, PathBuf};

pub use batch::Batch;
pub use channels::{ChannelChoice, Signal};
pub use destination::{Destination, make_folder};
pub use output::{Output, format_parser};

pub use crate::io::data_dir::Part;

use crate::error::Result;
use crate::io::{Context, Wave, WaveStream};

/// One audio file or stream.
#[derive(Clone, Debug)]
pub struct Recording {
    /// Its key in a `wav.scp`, or its path below the folder that was named, without the extension.
    /// No two recordings of a run have the same.
    pub name: String,
    /// Where its outputs go below an output folder, without their extension. It is like the name,
    /// but never leads out of that folder. No two recordings of a run have the same.
    pub output_stem: PathBuf,
    pub source: Source,
    /// Its utterances, if a data directory lists them. Otherwise this is empty.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    File(PathBuf),
    /// One of Kaldi's extended file names: `-`, a command, or a line of a `wav.scp`.
    Extended(String),
}

impl Recording {
    pub fn read(&self, context: &Context) -> Result<Wave> {
        match &self.source {
            Source::File(path) => context.read_file(path),
            Source::Extended(name) => context.read(name),
        }
    }

    /// Opens it to be read piece by piece. With a `raw_rate` it has no header, and is 16-bit mono.
    pub fn open(&self, context: &Context, raw_rate: Option<u32>) -> Result<WaveStream> {
        match &self.source {
            Source::File(path) => WaveStream::open_path(context, path, raw_rate),
            Source::Extended(name) => WaveStream::open_name(context, name, raw_rate),
        }
    }

    /// Its path, if it was named as a file or found in a folder.
    pub fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File(path) => Some(path),
            Source::Extended(_) => None,
        }
    }

    pub fn has_segments(&self) -> bool {
        self.parts.iter().any(|part| part.segment.is_some())
    }

    pub fn is_standard_input(&self) -> bool {
        matches!(&self.source, Source::Extended(name) if name == "-")
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Extended(name) => name.fmt(formatter),
        }
    }
}
