//! Kaldi's files and tables, in text and binary, and WAV files.
//!
//! Names are Kaldi's extended file names: `-`, `command |`, `| command`, `file:offset` and `name[range]`.
//! A pipe runs its command in the shell, also when the name comes from a script file. `JEBENA_NO_PIPES=1` in the
//! environment makes that an error.
//!
//! ```
//! use jebena::Matrix;
//! use jebena::io::TableReader;
//!
//! for entry in TableReader::<Matrix>::open("ark:testdata/digits/sample/fbank_cmn.ark")? {
//!     let (key, features) = entry?;
//!     println!("{key} has {} frames", features.rows());
//! }
//! # Ok::<(), jebena::Error>(())
//! ```

mod kind;
mod name;
pub(crate) mod number;
mod objects;
pub(crate) mod options;
mod range;
mod reader;
pub(crate) mod scope;
mod sink;
pub(crate) mod snapshot;
mod source;
mod table;
mod values;
mod wave;
mod writer;

pub(crate) use kind::FileKind;
pub(crate) use name::{is_read_specifier, is_write_specifier};
pub(crate) use objects::{IntList, Token, Tokens};
pub(crate) use range::{parse_range, split_axes};
pub(crate) use reader::Reader;
pub(crate) use table::{Entries, Shard, SpeakerLookup, Tally, Turn, skip};
pub use table::{Key, TableLookup, TableReader, TableWriter};
pub(crate) use values::non_negative;
pub use wave::Wave;
pub(crate) use wave::WaveStream;
pub(crate) use writer::Writer;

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
    /// False for foreign formats, which have neither Kaldi's mark of a binary object nor a text form.
    #[doc(hidden)]
    fn has_mark(&self) -> bool {
        true
    }

    #[doc(hidden)]
    fn encode(&self, writer: &mut Writer);
}

/// Reads the one object that an extended file name points at.
pub fn read<T: Decode>(name: &str) -> Result<T> {
    let (name, range) = name::split_range(name);
    let mut reader = Reader::open(name)?;
    let object = reader.object(range);
    reader.close(object)
}

/// Writes one object. A regular file is replaced only once the new one is whole.
pub fn write<T: Encode + ?Sized>(name: &str, object: &T, encoding: Encoding) -> Result<()> {
    let mut writer = Writer::replacing(name)?;
    writer.object(object, encoding);
    writer.finish()
}

/// Reads one object from the bytes of a file.
pub(crate) fn read_bytes<T: Decode>(bytes: &[u8]) -> Result<T> {
    let mut reader = Reader::new(
        source::Source::Memory(std::io::Cursor::new(bytes.to_vec().into())),
        "memory",
    );
    let object = reader.object(None);
    reader.close(object)
}

pub(crate) fn read_with<T>(name: &str, read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
    let mut reader = Reader::open(name)?;
    let object = reader.detect_encoding().and_then(|()| read(&mut reader));
    reader.close(object)
}

pub(crate) fn write_with(
    name: &str,
    encoding: Encoding,
    write: impl FnOnce(&mut Writer),
) -> Result<()> {
    let mut writer = Writer::replacing(name)?;
    writer.begin_object(encoding);
    write(&mut writer);
    writer.finish()
}

/// The lines of a text file, such as a config, with any line ends.
pub(crate) fn read_lines(name: &str) -> Result<Vec<String>> {
    Ok(read_byte_lines(name)?
        .iter()
        .map(|line| String::from_utf8_lossy(line).into_owned())
        .collect())
}

/// For lines that hold keys, which may be in any character set.
pub(crate) fn read_byte_lines(name: &str) -> Result<Vec<Vec<u8>>> {
    read_with(name, |reader| {
        reader.require_text()?;
        let mut lines = Vec::new();
        while let Some(line) = reader.line()? {
            lines.push(line);
            // Files that were joined with `cat` have their byte-order marks in the middle.
            reader.skip_byte_order_mark()?;
        }
        Ok(lines)
    })
}

/// Writes text to standard output, and reports a failure to do so.
pub(crate) fn print(text: &str) -> Result<()> {
    write_with("-", Encoding::Text, |writer| writer.bytes(text.as_bytes()))
}
