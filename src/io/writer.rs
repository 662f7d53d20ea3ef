//! Writes tokens, numbers and lists of numbers, in text or binary.
//!
//! Single writes cannot fail: the first failure is kept, and reported by `check`, `flush` or `finish`.

use std::io::Write;
use std::path::Path;

use super::name::OutputName;
use super::number::{FILE_DIGITS, push_general};
use super::sink::Sink;
use super::{Context, Encode, Encoding};
use crate::error::{Error, Result, error};
use crate::real::Real;

const BUFFER: usize = 1 << 16;

pub struct Writer {
    sink: Sink,
    name: String,
    buffer: Vec<u8>,
    drained: u64,
    binary: bool,
    failure: Option<Error>,
}

impl Writer {
    /// For a single object, which appears whole or not at all.
    pub(super) fn replacing(context: &Context, name: &str) -> Result<Self> {
        Self::open(context, name, true)
    }

    /// For a table, which others may read while it grows.
    pub(super) fn streaming(context: &Context, name: &str) -> Result<Self> {
        Self::open(context, name, false)
    }

    /// Like [`replacing`](Self::replacing), for a path in which no character has a special meaning.
    pub(super) fn replacing_path(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy();
        let sink = Sink::replacing(path).map_err(|error| error.in_file(&name))?;
        Ok(Self::new(sink, &name))
    }

    pub(super) fn in_memory() -> Self {
        Self::new(Sink::Memory(Vec::new()), "memory")
    }

    /// All that was written, if the writer is [`in_memory`](Self::in_memory).
    pub(super) fn into_bytes(mut self) -> Result<Vec<u8>> {
        self.flush()?;
        match self.sink {
            Sink::Memory(bytes) => Ok(bytes),
            _ => Err(error!("its bytes were not kept in memory").in_file(&self.name)),
        }
    }

    fn open(context: &Context, name: &str, replace_when_whole: bool) -> Result<Self> {
        let parsed = OutputName::parse(name)?;
        let name = if parsed == OutputName::Stdout {
            "standard output"
        } else {
            name
        };
        let sink = Sink::open(context, &parsed, replace_when_whole)
            .map_err(|error| error.in_file(name))?;
        Ok(Self::new(sink, name))
    }

    fn new(sink: Sink, name: &str) -> Self {
        Self {
            sink,
            name: name.to_owned(),
            buffer: Vec::new(),
            drained: 0,
            binary: false,
            failure: None,
        }
    }

    pub(super) fn begin_object(&mut self, encoding: Encoding) {
        self.binary = encoding == Encoding::Binary;
        if self.binary {
            self.bytes(b"\0B");
        }
    }

    pub(super) fn object<T: Encode + ?Sized>(&mut self, object: &T, encoding: Encoding) {
        match (object.has_mark(), encoding) {
            (true, _) => self.begin_object(encoding),
            (false, Encoding::Binary) => self.binary = true,
            (false, Encoding::Text) => {
                return self.fail(error!(
                    "this format has no text form: leave out the option t"
                ));
            }
        }
        object.encode(self);
    }

    pub(super) fn position(&self) -> u64 {
        self.drained + self.buffer.len() as u64
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.binary
    }

    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    pub(super) fn check(&mut self) -> Result<()> {
        let Some(error) = self.failure.take() else {
            return Ok(());
        };
        self.fail(error!("an earlier write failed"));
        Err(error.in_file(&self.name))
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.drain(&[]);
        self.check()
    }

    /// For a file that must never end in the middle of a line.
    pub(super) fn whole_lines(&mut self, lines: &[u8]) -> Result<()> {
        if self.failure.is_none() && !lines.is_empty() {
            self.failure = self.sink.write_whole(lines).err();
        }
        self.check()
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.sink
            .finish()
            .map_err(|error| error.in_file(&self.name))
    }

    fn drain(&mut self, more: &[u8]) {
        if self.failure.is_none() {
            self.failure = self
                .sink
                .write(&self.buffer)
                .and_then(|()| self.sink.write(more))
                .err();
        }
        self.drained = self.position() + more.len() as u64;
        self.buffer.clear();
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() > BUFFER {
            self.drain(bytes)
        } else {
            self.buffer.extend(bytes)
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
            self.buffer.push(4);
            self.bytes(&value.to_le_bytes());
        } else {
            let _ = write!(self.buffer, "{value}");
            self.bytes(b" ");
        }
    }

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
            return self.bytes(bytemuck::cast_slice(values));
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

    pub(crate) fn ints(&mut self, values: &[i32]) {
        self.int_tuples(values, 1);
    }

    pub(crate) fn int_tuples(&mut self, values: &[i32], width: usize) {
        if self.binary {
            self.count(values.len() / width);
            return self.bytes(bytemuck::cast_slice(values));
        }
        self.bytes(b"[ ");
        for tuple in values.chunks(width) {
            self.token(
                &tuple
                    .iter()
                    .map(i32::to_string)
                    .collect::<Vec<_>>()
                    .join(","),
            );
        }
        self.bytes(b"]\n");
    }

    pub(crate) fn vector<T: Real>(&mut self, values: &[T]) {
        if self.binary {
            self.token(if T::IS_DOUBLE { "DV" } else { "FV" });
            self.count(values.len());
            return self.reals(values);
        }
        self.bytes(b" [ ");
        self.reals(values);
        self.bytes(b"]\n");
    }

    /// A matrix whose rows lie in one or more pieces.
    pub(crate) fn matrix<'a, T: Real>(
        &mut self,
        rows: usize,
        cols: usize,
        pieces: impl IntoIterator<Item = &'a [T]>,
    ) {
        let (rows, cols) = if rows == 0 || cols == 0 {
            (0, 0)
        } else {
            (rows, cols)
        };
        if self.binary {
            self.token(if T::IS_DOUBLE { "DM" } else { "FM" });
            self.count(rows);
            self.count(cols);
            return pieces.into_iter().for_each(|piece| self.reals(piece));
        }
        if rows == 0 {
            return self.bytes(b" [ ]\n");
        }
        self.bytes(b" [");
        pieces
            .into_iter()
            .for_each(|piece| self.text_rows(piece, cols));
        self.bytes(b"]\n");
    }

    fn text_rows<T: Real>(&mut self, values: &[T], cols: usize) {
        for row in values.chunks(cols) {
            self.bytes(b"\n  ");
            self.reals(row);
        }
    }

    /// A matrix whose rows are still being made. Text goes out piece by piece; binary must begin with the size.
    pub(crate) fn growing_matrix(
        &mut self,
        cols: usize,
        pieces: impl Iterator<Item = Result<Vec<f32>>>,
    ) {
        let (mut rows, mut held) = (0, Vec::new());
        for piece in pieces {
            match piece {
                Ok(values) if values.is_empty() => {}
                Ok(values) if self.binary => {
                    rows += values.len() / cols;
                    held.extend(values);
                }
                Ok(values) => {
                    self.bytes(if rows == 0 { b" [" } else { b"" });
                    self.text_rows(&values, cols);
                    self.drain(&[]);
                    rows += values.len() / cols;
                }
                Err(error) => self.fail(error),
            }
            if self.failure.is_some() {
                return;
            }
        }
        if self.binary || rows == 0 {
            self.matrix(rows, cols, [&held[..]])
        } else {
            self.bytes(b"]\n")
        }
    }
}
