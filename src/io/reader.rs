//! A buffered byte stream that knows its name, its position and the encoding of the object at hand.
//!
//! It never waits for a byte that it does not need, so a pipe may hold back the next entry until it has our answer.

use std::io::Cursor;
use std::path::Path;

use bytemuck::Pod;

use super::name::InputName;
use super::source::Source;
use super::{Context, Decode, FileKind};
use crate::cpu::memory;
use crate::error::{Error, Result, ensure, error, excerpt};
use crate::limits;

const BUFFER: usize = 1 << 16;
const HEADER: usize = 1 << 9;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How far a stream has been read.
#[derive(Clone, Copy)]
pub struct Position {
    pub bytes_read: u64,
    /// Known only for a regular file.
    pub file_len: Option<u64>,
}

pub struct Reader {
    context: Context,
    source: Source,
    name: String,
    buffer: Vec<u8>,
    /// The unread bytes are `buffer[next..end]`.
    next: usize,
    end: usize,
    /// The position of `buffer[0]` in the stream.
    base: u64,
    exhausted: bool,
    follows_large: bool,
    binary: bool,
    /// The first bytes of the stream, kept to explain a failure.
    head: Vec<u8>,
    depth: usize,
    /// The name and all bytes so far, while the context is recording.
    copy: Option<(String, Vec<u8>)>,
}

impl Reader {
    pub(crate) fn open(context: &Context, name: &str) -> Result<Self> {
        let parsed = InputName::parse(name)?;
        let shown = match parsed {
            InputName::Stdin => "standard input",
            InputName::Pipe(_) => name,
            InputName::File { path, .. } => path,
        };
        if let Some(bytes) = context.find_in_memory(name)? {
            return Ok(Self::new(
                context.clone(),
                Source::Memory(Cursor::new(bytes)),
                shown,
            ));
        }
        let mut reader = Self::new(context.clone(), Source::open(context, &parsed)?, shown);
        reader.copy = context
            .is_recording()
            .then(|| (name.to_owned(), Vec::new()));
        reader.move_to(&parsed)?;
        Ok(reader)
    }

    pub(super) fn from_path(path: &Path) -> Result<Self> {
        Ok(Self::new(
            Context::new(),
            Source::file(path)?,
            &path.to_string_lossy(),
        ))
    }

    pub(super) fn from_bytes(bytes: Vec<u8>) -> Self {
        Self::new(
            Context::new(),
            Source::Memory(Cursor::new(bytes.into())),
            "memory",
        )
    }

    fn new(context: Context, source: Source, name: &str) -> Self {
        Self {
            context,
            source,
            name: name.to_owned(),
            buffer: vec![0; BUFFER],
            next: 0,
            end: 0,
            base: 0,
            exhausted: false,
            follows_large: false,
            binary: false,
            head: Vec::new(),
            depth: 0,
            copy: None,
        }
    }

    /// Moves to `name` if that is an offset into the file that is open.
    pub(super) fn move_to(&mut self, name: &InputName) -> Result<bool> {
        let (
            Source::File {
                path: open,
                len,
                position,
                ..
            },
            &InputName::File {
                path,
                offset: Some(offset),
            },
        ) = (&mut self.source, name)
        else {
            return Ok(false);
        };
        if open != path {
            return Ok(false);
        }
        if (self.base..=self.base + self.end as u64).contains(&offset) {
            self.next = (offset - self.base) as usize;
        } else {
            if len.is_none() {
                return Err(
                    error!("cannot seek to {offset}: it is not a regular file").in_file(path)
                );
            }
            *position = offset;
            (self.base, self.next, self.end, self.exhausted) = (offset, 0, 0, false);
        }
        self.head.clear();
        Ok(true)
    }

    /// Ends the reading, whose `outcome` gains this file's name. A command that failed makes it a failure.
    pub(super) fn close<T>(&mut self, outcome: Result<T>) -> Result<T> {
        let outcome = outcome.map_err(|error| self.explain(error));
        if let Some((name, bytes)) = self.copy.take() {
            self.context.record(name, bytes);
        }
        let is_pipe = matches!(self.source, Source::Pipe(_));
        let read_all = is_pipe
            && if outcome.is_ok() {
                matches!(self.skip_space(), Ok(None))
            } else {
                self.exhausted
            };
        if let (Source::Pipe(shell), true) = (&mut self.source, read_all) {
            shell.finish().map_err(|error| error.in_file(&self.name))?;
        }
        outcome
    }

    /// Adds the file and the place. A failure at the very start also says what the file is.
    pub(super) fn explain(&self, error: Error) -> Error {
        let error = error.at_byte(self.position()).in_file(&self.name);
        let first_word_ends = self
            .head
            .iter()
            .position(u8::is_ascii_whitespace)
            .unwrap_or(self.head.len());
        match FileKind::of(&self.head) {
            Some(kind) if self.position() <= first_word_ends as u64 + 3 => {
                error.with_hint(format_args!("this is {}", kind.description()))
            }
            _ => error,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn position(&self) -> u64 {
        self.base + self.next as u64
    }

    pub(super) fn progress(&self) -> Position {
        let file_len = match self.source {
            Source::File { len, .. } => len,
            _ => None,
        };
        Position {
            bytes_read: self.position(),
            file_len,
        }
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.binary
    }

    pub(super) fn detect_encoding(&mut self) -> Result<()> {
        self.binary = self.eat_bytes(b"\0B")?;
        self.skip_byte_order_mark()
    }

    pub(super) fn skip_byte_order_mark(&mut self) -> Result<()> {
        self.eat_bytes(BYTE_ORDER_MARK).map(drop)
    }

    pub(super) fn require_text(&mut self) -> Result<()> {
        self.peek()?;
        ensure!(
            !self.binary && !self.head.contains(&0),
            "expected a text file"
        );
        Ok(())
    }

    pub(super) fn object<T: Decode>(&mut self, range: Option<&str>) -> Result<T> {
        if T::HAS_MARK {
            self.detect_encoding()?;
        }
        let object = T::decode(self)?;
        match range {
            Some(range) => object.select(range),
            None => Ok(object),
        }
    }

    /// Reads something that may contain more of its own kind.
    pub(crate) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limit = limits::COMPONENT_NESTING;
        ensure!(
            self.depth < limit,
            "components are nested deeper than the limit of {limit}"
        );
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    /// Buffers more of the stream, or returns false at its end.
    fn fill(&mut self) -> Result<bool> {
        if self.exhausted {
            return Ok(false);
        }
        self.buffer.copy_within(self.next..self.end, 0);
        (self.base, self.end, self.next) = (self.position(), self.end - self.next, 0);
        if self.end == self.buffer.len() {
            self.buffer.resize(2 * self.end, 0);
        }
        // What follows one large object is mostly the header of another, whose values should pass the buffer by.
        let room = if std::mem::take(&mut self.follows_large) {
            HEADER
        } else {
            usize::MAX
        };
        let room = room.min(self.buffer.len() - self.end);
        let count = self.source.read(
            &mut self.buffer[self.end..][..room],
            self.context.interrupt(),
        )?;
        self.copy
            .iter_mut()
            .for_each(|(_, copy)| copy.extend(&self.buffer[self.end..][..count]));
        self.end += count;
        self.exhausted = count == 0;
        if self.base == 0 {
            self.head = self.buffer[..self.end.min(FileKind::HEAD)].to_vec();
        }
        Ok(count > 0)
    }

    #[inline]
    pub(super) fn peek_at(&mut self, ahead: usize) -> Result<Option<u8>> {
        while self.next + ahead >= self.end {
            if !self.fill()? {
                return Ok(None);
            }
        }
        Ok(Some(self.buffer[self.next + ahead]))
    }

    #[inline]
    pub(crate) fn peek(&mut self) -> Result<Option<u8>> {
        self.peek_at(0)
    }

    /// What the bytes ahead look like.
    pub(crate) fn kind_ahead(&mut self) -> Result<Option<FileKind>> {
        self.skip_space()?;
        self.peek_at(FileKind::HEAD)?;
        Ok(FileKind::of(
            &self.buffer[self.next..self.end.min(self.next + FileKind::HEAD)],
        ))
    }

    /// Consumes bytes that have been peeked at.
    #[inline]
    pub(super) fn take(&mut self, count: usize) -> &[u8] {
        self.next += count;
        &self.buffer[self.next - count..self.next]
    }

    /// Waits for one `unit` of bytes, and takes up to `most` whole units that have arrived. Empty only at the end.
    pub(super) fn take_units(&mut self, unit: usize, most: usize) -> Result<&[u8]> {
        self.peek_at(unit - 1)?;
        Ok(self.take(((self.end - self.next) / unit).min(most) * unit))
    }

    pub(super) fn ahead(&self, count: usize) -> &[u8] {
        &self.buffer[self.next..self.next + count]
    }

    pub(crate) fn starts_with(&mut self, bytes: &[u8]) -> Result<bool> {
        for (ahead, &byte) in bytes.iter().enumerate() {
            if self.peek_at(ahead)? != Some(byte) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn eat_bytes(&mut self, bytes: &[u8]) -> Result<bool> {
        let found = self.starts_with(bytes)?;
        if found {
            self.next += bytes.len();
        }
        Ok(found)
    }

    /// Skips white space, and peeks at what follows it.
    pub(crate) fn skip_space(&mut self) -> Result<Option<u8>> {
        while self.peek()?.is_some_and(|byte| byte.is_ascii_whitespace()) {
            self.next += 1;
        }
        self.peek()
    }

    /// Buffers the bytes up to the first one that `ends` the run, and counts them.
    #[inline]
    pub(super) fn measure(
        &mut self,
        what: &str,
        limit: usize,
        ends: impl Fn(u8) -> bool,
    ) -> Result<usize> {
        let mut len = 0;
        loop {
            let unseen = &self.buffer[self.next + len..self.end];
            let end = unseen.iter().position(|&byte| ends(byte));
            len += end.unwrap_or(unseen.len());
            ensure!(
                len <= limit,
                "a {what} is longer than the limit of {limit} bytes"
            );
            if end.is_some() || !self.fill()? {
                return Ok(len);
            }
        }
    }

    /// The rest of the line without its end, or `None` at the end of the stream.
    pub(crate) fn line(&mut self) -> Result<Option<Vec<u8>>> {
        if self.peek()?.is_none() {
            return Ok(None);
        }
        let len = self.measure("line", limits::LINE, |byte| byte == b'\n' || byte == b'\r')?;
        let line = self.take(len).to_vec();
        self.eat_bytes(b"\r")?;
        self.eat_bytes(b"\n")?;
        Ok(Some(line))
    }

    /// An error that shows what stands where `wanted` should.
    pub(crate) fn expected(&mut self, wanted: impl std::fmt::Display) -> Error {
        let unread = self.buffer[self.next..self.end].trim_ascii_start();
        match unread.split(u8::is_ascii_whitespace).next() {
            Some(word) if !word.is_empty() => {
                error!(
                    "expected {wanted}, found {}",
                    excerpt(&word[..word.len().min(48)])
                )
            }
            _ if self.exhausted => error!("expected {wanted}, found the end of the file"),
            _ => error!("expected {wanted}, found the end of the line"),
        }
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        ensure!(
            self.peek_at(N - 1)?.is_some(),
            "truncated: the file ends early, inside a number"
        );
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N));
        Ok(bytes)
    }

    /// Reads `count` values as they lie in memory. Memory is taken only for bytes that really follow.
    pub(crate) fn raw_values<T: Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let truncated = |have: u64| {
            error!("truncated: {count} values were announced, but the file ends after {have}")
        };
        let size = size_of::<T>();
        let (start, buffered) = (self.position(), self.end - self.next);
        let mut values: Vec<T> = match self.source {
            Source::File { len: Some(len), .. } => {
                let have = len.saturating_sub(start) / size as u64;
                if have < count as u64 {
                    return Err(truncated(have));
                }
                if count * size >= buffered + BUFFER {
                    self.context.interrupt().check()?;
                    let values = self.source.values_at(start, count)?;
                    if values.len() < count {
                        return Err(truncated(values.len() as u64));
                    }
                    self.passed_buffer_by(&bytemuck::cast_slice(&values)[buffered..]);
                    return Ok(values);
                }
                memory::zeroed(count)?
            }
            _ => Vec::new(),
        };
        let mut filled = 0;
        while filled / size < count {
            if filled == values.len() * size {
                let more = (count - values.len()).min(values.len().max(BUFFER));
                values
                    .try_reserve_exact(more)
                    .map_err(|_| error!("out of memory for {count} values"))?;
                values.resize(values.len() + more, T::zeroed());
            }
            match self.read_some(&mut bytemuck::cast_slice_mut(&mut values)[filled..])? {
                0 => return Err(truncated((filled / size) as u64)),
                got => filled += got,
            }
        }
        Ok(values)
    }

    /// Consumes all that is buffered, and the `bytes` that followed it in the source.
    fn passed_buffer_by(&mut self, bytes: &[u8]) {
        self.copy
            .iter_mut()
            .for_each(|(_, copy)| copy.extend(bytes));
        (self.base, self.next, self.end) = (self.base + (self.end + bytes.len()) as u64, 0, 0);
        (self.exhausted, self.follows_large) = (bytes.is_empty(), true);
    }

    fn read_some(&mut self, into: &mut [u8]) -> Result<usize> {
        if self.next == self.end && into.len() >= BUFFER {
            let count = self.source.read(into, self.context.interrupt())?;
            self.passed_buffer_by(&into[..count]);
            return Ok(count);
        }
        self.peek()?;
        let count = into.len().min(self.end - self.next);
        into[..count].copy_from_slice(self.take(count));
        Ok(count)
    }
}
