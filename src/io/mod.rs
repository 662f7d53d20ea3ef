//! Kaldi's files and tables, in text and binary, and audio files.
//!
//! Names are Kaldi's extended file names: `-`, `command |`, `| command`, `file:offset` and `name[range]`.
//! A [`Context`] says how they are opened, and by default runs no command. The calls here that take no context
//! follow Kaldi: a pipe runs its command in the shell, also when the name comes from a script file, unless
//! `JEBENA_NO_PIPES=1` is in the environment. So give them only names and script files that you trust.
//!
//! ```
//! use jebena::Matrix;
//! use jebena::io::{Context, TableReader};
//!
//! let table = "ark:testdata/nnet1/feats.ark";
//! for entry in TableReader::<Matrix>::open_in(&Context::new(), table)? {
//!     let (key, features) = entry?;
//!     println!("{key} has {} frames", features.rows());
//! }
//! # Ok::<(), jebena::Error>(())
//! ```

mod claim;
mod context;
#[cfg(feature = "search")]
pub(crate) mod data_dir;
mod draft;
mod files;
mod folders;
mod kind;
mod name;
pub(crate) mod number;
mod objects;
pub(crate) mod options;
mod paths;
mod posteriors;
mod range;
mod reader;
#[cfg(feature = "search")]
pub(crate) mod segment;
mod shell;
mod sink;
mod source;
mod specifier;
mod table;
mod table_file;
mod text_writer;
mod values;
pub(crate) mod wave;
mod writer;
mod zip;

pub use context::Context;
pub use files::MemoryFiles;
pub(crate) use kind::{FileKind, name_in};
pub(crate) use objects::{IntList, Token, Tokens};
pub(crate) use posteriors::{Posterior, Posteriors};
pub(crate) use range::{parse_range, split_axes};
pub(crate) use reader::{Position, Reader};
pub(crate) use specifier::{is_read_specifier, is_standard_output, is_write_specifier};
pub use table::{Key, TableLookup, TableReader, TableWriter};
pub(crate) use text_writer::TextWriter;
pub(crate) use values::non_negative;
pub use wave::Wave;
pub(crate) use wave::{AudioLength, WaveStream};
pub(crate) use writer::Writer;

use std::path::Path;

use crate::error::{Result, bail};

/// How an object is written. Reading detects it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Exact and compact.
    Binary,
    /// Readable, with seven significant digits.
    Text,
}

/// Something that can be read from a Kaldi file or table. It cannot be implemented outside this crate.
pub trait Decode: Sized {
    /// False for foreign formats, whose first bytes are not Kaldi's mark of a binary object.
    #[doc(hidden)]
    const HAS_MARK: bool = true;

    #[doc(hidden)]
    fn decode(reader: &mut Reader) -> Result<Self>;

    /// How much speech it stands for, to show a tool's speed.
    #[doc(hidden)]
    fn speech_seconds(&self) -> f64 {
        0.0
    }

    /// The part that `name[range]` asks for.
    #[doc(hidden)]
    fn select(self, range: &str) -> Result<Self> {
        bail!("the range [{range}] applies only to matrices and vectors")
    }
}

/// Something that can be written to a Kaldi file or table. It cannot be implemented outside this crate.
pub trait Encode {
    /// False for foreign formats, which lack Kaldi's mark of a binary object.
    #[doc(hidden)]
    fn has_mark(&self) -> bool {
        true
    }

    /// Of the foreign formats, only FSTs and lattices have one.
    #[doc(hidden)]
    fn has_text_form(&self) -> bool {
        self.has_mark()
    }

    #[doc(hidden)]
    fn encode(&self, writer: &mut Writer);
}

/// Reads the one object that an extended file name points at. The name may run a command; with
/// [`Context::read`] you decide that.
pub fn read<T: Decode>(name: &str) -> Result<T> {
    Context::implicit().read(name)
}

/// Writes one object. A regular file is replaced only once the new one is whole. The name may run a command; with
/// [`Context::write`] you decide that.
pub fn write<T: Encode + ?Sized>(name: &str, object: &T, encoding: Encoding) -> Result<()> {
    Context::implicit().write(name, object, encoding)
}

/// Reads one object from a file on the disk. No character of the path has a special meaning.
pub(crate) fn read_path<T: Decode>(path: &Path) -> Result<T> {
    Context::new().read_file(path)
}

/// Writes one object to a file on the disk, as [`write`] does. No character of the path has a special meaning.
pub(crate) fn write_path(path: &Path, object: &impl Encode, encoding: Encoding) -> Result<()> {
    let mut writer = Writer::open_path(&Context::new(), path, claim::WriteAs::Object)?;
    writer.object(object, encoding);
    writer.finish()
}

/// Reads one object from the bytes of a file.
pub(crate) fn read_bytes<T: Decode>(bytes: impl Into<Vec<u8>>) -> Result<T> {
    let mut reader = Reader::from_bytes(bytes.into());
    let object = reader.object(None);
    reader.close(object)
}

/// The bytes of a file that holds one object.
pub(crate) fn to_bytes(object: &impl Encode, encoding: Encoding) -> Result<Vec<u8>> {
    let mut writer = Writer::in_memory();
    writer.object(object, encoding);
    writer.into_bytes()
}
