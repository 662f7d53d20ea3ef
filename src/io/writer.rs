//! Writes tokens, numbers and lists of numbers, in text or binary.
//!
//! ```text
//!             text              binary
//! token       "<Dim> "          "<Dim> "
//! integer     "40 "             its size in one byte, then its bytes
//! vector      " [ 1 2 ]\n"      "FV ", the length as an integer, then the bare values
//! ```
//!
//! A single write returns no error, so that the code which lays out a file stays plain. The first
//! failure is kept, later bytes are dropped, and `check`, `flush` or `finish` reports it.

use std::io::Write;
use std::path::Path;

use super::claim::WriteAs;
use super::name::OutputName;
use super::number::{FILE_DIGITS, push_general};
use super::reader::BINARY_MARK;
use super::sink::Sink;
use super::{Context, Encode, Encoding};
use crate::error::{Error, Result, error};
use crate::real::Real;

/// The most bytes that are gathered for one write. It is what a pipe holds on Linux.
const BUFFER_BYTES: usize = 1 << 16;

pub struct Writer {
    sink: Sink,
    /// The name that messages show.
    name: String,
    buffer: Vec<u8>,
    /// The position of `buffer[0]` in the stream.
    buffer_position: u64,
    /// Whether the object at hand is binary.
    binary: bool,
    failure: Option<Error>,
}

impl Writer {
    /// Opens an extended file name.
    pub(super) fn open(context: &Context, name: &str, write_as: WriteAs) -> Result<Self> {
        let parsed = OutputName::parse(name)?;
        let shown_name = match parsed {
            OutputName::Stdout => "standard output",
            OutputName::Pipe(_) | OutputName::File(_) => name,
        };
        let sink =
            Sink::open(context, &parsed, write_as).map_err(|error| error.in_file(shown_name))?;
        Ok(Self::new(sink, shown_name))
    }

    /// Opens a path, in which no character has a special meaning.
    pub(super) fn open_path(context: &Context, path: &Path, write_as: WriteAs) -> Result<Self> {
        let name = path.to_string_lossy();
        let sink = Sink::file(context, path, write_as).map_err(|error| error.in_file(&name))?;
        Ok(Self::new(sink, &name))
    }

    pub(super) fn in_memory() -> Self {
        Self::new(Sink::memory(), "memory")
    }

    fn new(sink: Sink, name: &str) -> Self {
        Self {
            sink,
            name: name.to_owned(),
            buffer: Vec::new(),
            buffer_position: 0,
            binary: false,
            failure: None,
        }
    }

    /// All that was written, if the writer is [`in_memory`](Self::in_memory).
    pub(super) fn into_bytes(mut self) -> Result<Vec<u8>> {
        self.flush()?;
        let bytes = self.sink.into_bytes();
        bytes.ok_or_else(|| error!("its bytes were not kept in memory").in_file(&self.name))
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// The sink, without the bytes that are still buffered.
    pub(super) fn sink(&mut self) -> &mut Sink {
        &mut self.sink
    }

    /// How many bytes have been written, including those that are still buffered.
    pub(super) fn position(&self) -> u64 {
        self.buffer_position + self.buffer.len() as u64
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.binary
    }

    /// Sets the encoding of what follows, and marks a binary object as such.
    pub(super) fn begin_object(&mut self, encoding: Encoding) {
        self.binary = encoding == Encoding::Binary;
        if self.binary {
            self.bytes(BINARY_MARK);
        }
    }

    pub(super) fn object<T: Encode + ?Sized>(&mut self, object: &T, encoding: Encoding) {
        if object.has_mark() {
            self.begin_object(encoding);
        } else if encoding == Encoding::Binary || object.has_text_form() {
            self.binary = encoding == Encoding::Binary;
        } else {
            self.fail(error!(
                "this format has no text form: leave out the option t"
            ));
            return;
        }
        object.encode(self);
    }

    /// Keeps `error` to report it later, unless there is an earlier one.
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Reports the first failure. The writer stays failed afterwards.
    pub(super) fn check(&mut self) -> Result<()> {
        let Some(error) = self.failure.take() else {
            return Ok(());
        };
        self.fail(error!("an earlier write failed"));
        Err(error.in_file(&self.name))
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.send_buffer_and(&[]);
        self.check()
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.sink
            .finish()
            .map_err(|error| error.in_file(&self.name))
    }

    /// Hands the buffer to the sink, and then `more`, which so needs no copy.
    fn send_buffer_and(&mut self, more: &[u8]) {
        for bytes in [&self.buffer, more] {
            if self.failure.is_none() {
                self.failure = self.sink.write(bytes).err();
            }
        }
        self.buffer_position = self.position() + more.len() as u64;
        self.buffer.clear();
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() > BUFFER_BYTES {
            self.send_buffer_and(bytes);
        } else {
            self.buffer.extend(bytes);
        }
    }

    /// Ends a line of text. Binary files have no lines.
    pub(crate) fn newline(&mut self) {
        if !self.binary {
            self.bytes(b"\n");
        }
    }

    pub(crate) fn token(&mut self, token: &str) {
        self.bytes(token.as_bytes());
        self.bytes(b" ");
    }

    pub(crate) fn int(&mut self, value: i32) {
        if self.binary {
            self.buffer.push(size_of::<i32>() as u8);
            self.bytes(&value.to_le_bytes());
        } else {
            // Writing to a `Vec` cannot fail.
            let _ = write!(self.buffer, "{value}");
            self.bytes(b" ");
        }
    }

    /// A size or a length, which Kaldi stores as an integer.
    pub(crate) fn count(&mut self, count: usize) {
        match i32::try_from(count) {
            Ok(count) => self.int(count),
            Err(_) => self.fail(error!("a size of {count} does not fit Kaldi's 32 bits")),
        }
    }

    pub(crate) fn real<T: Real>(&mut self, value: T) {
        if self.binary {
            self.buffer.push(size_of::<T>() as u8);
        }
        self.reals(&[value]);
    }

    /// The values alone, with no header.
    pub(crate) fn reals<T: Real>(&mut self, values: &[T]) {
        if self.binary {
            self.bytes(bytemuck::cast_slice(values));
            return;
        }
        for value in values {
            push_general(&mut self.buffer, value.widen(), FILE_DIGITS);
            self.bytes(b" ");
        }
    }

    pub(crate) fn bool(&mut self, value: bool) {
        self.bytes(if value { b"T" } else { b"F" });
        if !self.binary {
            self.bytes(b" ");
        }
    }

    /// A list of integers as a model holds it: `[ 1 2 3 ]` in text.
    pub(crate) fn ints(&mut self, values: &[i32]) {
        self.int_tuples(values, 1);
    }

    /// A list of tuples, each of `width` consecutive values: `[ 1,2 3,4 ]` in text.
    pub(crate) fn int_tuples(&mut self, values: &[i32], width: usize) {
        if self.binary {
            self.count(values.len() / width);
            self.bytes(bytemuck::cast_slice(values));
            return;
        }
        self.bytes(b"[ ");
        for tuple in values.chunks(width) {
            let members: Vec<String> = tuple.iter().map(i32::to_string).collect();
            self.token(&members.join(","));
        }
        self.bytes(b"]\n");
    }

    pub(crate) fn vector<T: Real>(&mut self, values: &[T]) {
        if self.binary {
            self.token(if T::IS_DOUBLE { "DV" } else { "FV" });
            self.count(values.len());
            self.reals(values);
        } else {
            self.bytes(b" [ ");
            self.reals(values);
            self.bytes(b"]\n");
        }
    }

    /// A matrix whose values lie in one or more `pieces`, each of whole rows.
    pub(crate) fn matrix<'a, T: Real>(
        &mut self,
        rows: usize,
        cols: usize,
        pieces: impl IntoIterator<Item = &'a [T]>,
    ) {
        // Kaldi's only empty matrix is 0 x 0.
        let is_empty = rows == 0 || cols == 0;
        if self.binary {
            self.token(if T::IS_DOUBLE { "DM" } else { "FM" });
            self.count(if is_empty { 0 } else { rows });
            self.count(if is_empty { 0 } else { cols });
            for piece in pieces {
                self.reals(piece);
            }
        } else if is_empty {
            self.bytes(b" [ ]\n");
        } else {
            self.bytes(b" [");
            for piece in pieces {
                self.text_rows(piece, cols);
            }
            self.bytes(b"]\n");
        }
    }

    fn text_rows<T: Real>(&mut self, values: &[T], cols: usize) {
        for row in values.chunks(cols) {
            self.bytes(b"\n  ");
            self.reals(row);
        }
    }

    /// A matrix whose rows are still being computed. As text, each piece goes out as soon as it
    /// comes. A binary matrix begins with its size, so its pieces are held until the last.
    pub(crate) fn growing_matrix(
        &mut self,
        cols: usize,
        pieces: impl Iterator<Item = Result<Vec<f32>>>,
    ) {
        let mut rows = 0;
        let mut held = Vec::new();
        for piece in pieces {
            match piece {
                Ok(values) if values.is_empty() => {}
                Ok(values) => {
                    if self.binary {
                        held.extend_from_slice(&values);
                    } else {
                        if rows == 0 {
                            self.bytes(b" [");
                        }
                        self.text_rows(&values, cols);
                        self.send_buffer_and(&[]);
                    }
                    rows += values.len() / cols;
                }
                Err(error) => self.fail(error),
            }
            if self.failure.is_some() {
                return;
            }
        }
        if self.binary || rows == 0 {
            self.matrix(rows, cols, [held.as_slice()]);
        } else {
            self.bytes(b"]\n");
        }
    }
}
