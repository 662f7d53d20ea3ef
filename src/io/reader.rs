//! A buffered stream of bytes that knows its name, its position, and whether the object at hand is
//! text or binary. `values.rs` reads Kaldi's tokens and numbers from it.
//!
//! Parsers *peek* at bytes, which brings them into the buffer, and then *take* them:
//!
//! ```text
//! stream:  . . . . . u t t 1   [   1   2   ] . . . . .
//! buffer:           |u t t 1   [   1   2|- - - -|
//!                    ^         ^         ^
//!      buffer_position       next       end
//! ```
//!
//! A reader never waits for a byte that it does not need. So a program at the other end of a pipe
//! may hold back its next entry until it has the answer to the last one.

mod bulk;
mod open;
#[cfg(feature = "search")]
mod shared;

use std::fmt::Display;

use super::source::Source;
use super::{Context, Decode, FileKind};
use crate::error::{Error, Result, ensure, error, excerpt};
use crate::limits;

/// The buffer's first size, which is what a pipe holds on Linux. It grows only for a longer line.
const BUFFER_BYTES: usize = 1 << 16;
/// Enough for the key and the header of a table's entry.
const ENTRY_HEADER_BYTES: usize = 1 << 9;
/// The most bytes of an unexpected word that a message shows.
const SHOWN_WORD_BYTES: usize = 48;
/// What some editors put at the start of a UTF-8 file.
pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// What Kaldi puts before a binary object.
pub(super) const BINARY_MARK: &[u8] = b"\0B";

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
    /// The name that messages show. For a file it is the path, without an offset.
    name: String,
    /// The unread bytes are `buffer[next..end]`.
    buffer: Vec<u8>,
    next: usize,
    end: usize,
    /// The position of `buffer[0]` in the stream.
    buffer_position: u64,
    /// Whether the source has ended. The buffer may still hold unread bytes.
    exhausted: bool,
    /// Whether the last bytes from the source were too many for the buffer, and were read straight
    /// into their own memory.
    follows_large_read: bool,
    /// Whether the object at hand is binary. Each entry of an archive has its own encoding.
    binary: bool,
    /// The first bytes of the stream, kept to explain a failure.
    head: Vec<u8>,
    /// Whether the stream is being read as one audio file.
    expects_audio: bool,
    /// How many calls of [`nested`](Self::nested) are under way.
    depth: usize,
    recording: Option<Recording>,
}

/// All that was read so far, for a context that is [recording](Context::recording).
struct Recording {
    /// The extended file name, as it was given.
    name: String,
    bytes: Vec<u8>,
}

impl Reader {
    /// The name that messages show.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The position of the next unread byte in the stream.
    pub(crate) fn position(&self) -> u64 {
        self.buffer_position + self.next as u64
    }

    pub(super) fn progress(&self) -> Position {
        Position {
            bytes_read: self.position(),
            file_len: self.source.file_len(),
        }
    }

    /// Notes that the stream is being read as one audio file, so that an error does not add the
    /// hint that this is an audio file.
    pub(super) fn expect_audio(&mut self) {
        self.expects_audio = true;
    }

    /// Fails if the caller has cancelled the work.
    #[cfg(feature = "audio-formats")]
    pub(super) fn check_interrupt(&self) -> Result<()> {
        self.context.interrupt().check()
    }

    /// The next `count` bytes, or all that are left if those are fewer. It consumes nothing.
    pub(crate) fn look_ahead(&mut self, count: usize) -> Result<&[u8]> {
        if count > 0 {
            self.peek_at(count - 1)?;
        }
        Ok(self.ahead(count.min(self.end - self.next)))
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.binary
    }

    /// At the start of an object, consumes the mark that says that it is binary, if there is one.
    pub(super) fn detect_encoding(&mut self) -> Result<()> {
        self.binary = self.eat_bytes(BINARY_MARK)?;
        self.skip_byte_order_mark()
    }

    pub(crate) fn skip_byte_order_mark(&mut self) -> Result<()> {
        self.eat_bytes(BYTE_ORDER_MARK)?;
        Ok(())
    }

    /// Fails if the start of the stream shows that it is not text.
    pub(crate) fn require_text(&mut self) -> Result<()> {
        self.peek()?;
        let is_text = !self.binary && !self.head.contains(&0);
        ensure!(is_text, "expected a text file");
        Ok(())
    }

    /// Reads an object in either encoding, and keeps the part of it that `range` selects.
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

    /// Reads something that may contain more of its own kind. The depth is bounded, so that a
    /// corrupt file cannot overflow the stack.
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
        self.make_room();
        let mut wanted = self.buffer.len() - self.end;
        if self.follows_large_read {
            // A large object is mostly followed by another. Reading only its header leaves its
            // values in the source, so that they too can be read straight into their own memory.
            wanted = wanted.min(ENTRY_HEADER_BYTES);
            self.follows_large_read = false;
        }

        let room = &mut self.buffer[self.end..][..wanted];
        let count = self.source.read(room, self.context.interrupt())?;
        if let Some(recording) = &mut self.recording {
            recording.bytes.extend_from_slice(&room[..count]);
        }
        self.end += count;
        self.exhausted = count == 0;
        if self.buffer_position == 0 {
            self.head = self.buffer[..self.end.min(FileKind::HEAD)].to_vec();
        }
        Ok(count > 0)
    }

    /// Moves the unread bytes to the start of the buffer, and doubles it if they fill it.
    fn make_room(&mut self) {
        self.buffer.copy_within(self.next..self.end, 0);
        self.buffer_position += self.next as u64;
        self.end -= self.next;
        self.next = 0;
        if self.end == self.buffer.len() {
            self.buffer.resize(2 * self.end, 0);
        }
    }

    /// Forgets what is buffered. The source's next byte is the one at `position`.
    fn empty_buffer_at(&mut self, position: u64) {
        self.buffer_position = position;
        self.next = 0;
        self.end = 0;
    }

    /// The byte that lies `ahead` bytes after the next one, or `None` if the stream ends before it.
    #[inline]
    pub(super) fn peek_at(&mut self, ahead: usize) -> Result<Option<u8>> {
        while self.next + ahead >= self.end {
            if !self.fill()? {
                return Ok(None);
            }
        }
        Ok(Some(self.buffer[self.next + ahead]))
    }

    /// The next byte, or `None` at the end of the stream.
    #[inline]
    pub(crate) fn peek(&mut self) -> Result<Option<u8>> {
        self.peek_at(0)
    }

    /// Skips white space, and says what kind of file would begin with the bytes that follow.
    pub(crate) fn kind_ahead(&mut self) -> Result<Option<FileKind>> {
        self.skip_space()?;
        self.peek_at(FileKind::HEAD)?;
        let available = (self.end - self.next).min(FileKind::HEAD);
        Ok(FileKind::of(self.ahead(available)))
    }

    /// The next `count` bytes, which must have been peeked at. They stay unread.
    pub(super) fn ahead(&self, count: usize) -> &[u8] {
        &self.buffer[self.next..self.next + count]
    }

    /// Consumes the next `count` bytes, which must have been peeked at.
    #[inline]
    pub(super) fn take(&mut self, count: usize) -> &[u8] {
        self.next += count;
        &self.buffer[self.next - count..self.next]
    }

    /// Waits for one unit of `unit_bytes`, such as a sample, and takes as many whole units as have
    /// arrived, up to `max_units`. It takes none only at the end of the stream.
    pub(super) fn take_units(&mut self, unit_bytes: usize, max_units: usize) -> Result<&[u8]> {
        self.peek_at(unit_bytes - 1)?;
        let arrived_units = (self.end - self.next) / unit_bytes;
        Ok(self.take(arrived_units.min(max_units) * unit_bytes))
    }

    /// Whether `bytes` come next. It waits for no byte beyond the first that differs.
    pub(crate) fn starts_with(&mut self, bytes: &[u8]) -> Result<bool> {
        for (ahead, &byte) in bytes.iter().enumerate() {
            if self.peek_at(ahead)? != Some(byte) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Consumes `bytes` if they come next, and says whether they did.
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

    /// Peeks at the bytes before the first one that `is_delimiter`, and counts them. The end of the
    /// stream delimits too. More than `limit` bytes are an error, which calls them a `what`.
    #[inline]
    pub(super) fn measure(
        &mut self,
        what: &str,
        limit: usize,
        is_delimiter: impl Fn(u8) -> bool,
    ) -> Result<usize> {
        let mut len = 0;
        loop {
            let unseen = &self.buffer[self.next + len..self.end];
            let delimiter = unseen.iter().position(|&byte| is_delimiter(byte));
            len += delimiter.unwrap_or(unseen.len());
            ensure!(
                len <= limit,
                "a {what} is longer than the limit of {limit} bytes"
            );
            if delimiter.is_some() || !self.fill()? {
                return Ok(len);
            }
        }
    }

    /// The rest of the line without its LF, CR LF or CR, or `None` at the end of the stream.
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

    /// Gives `visit` each line of a text file that is not blank. An error gains the line's number.
    #[cfg(feature = "search")]
    pub(crate) fn for_each_text_line(
        &mut self,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        self.require_text()?;
        let mut number = 0;
        while let Some(line) = self.line()? {
            number += 1;
            if !line.trim_ascii().is_empty() {
                visit(&String::from_utf8_lossy(&line)).map_err(|error| error.at_line(number))?;
            }
            // Files that were joined with `cat` have their byte-order marks in the middle.
            self.skip_byte_order_mark()?;
        }
        Ok(())
    }

    /// An error that shows what stands where `wanted` should.
    pub(crate) fn expected(&mut self, wanted: impl Display) -> Error {
        let unread = self.buffer[self.next..self.end].trim_ascii_start();
        let mut words = unread.split(u8::is_ascii_whitespace);
        let word = words.next().unwrap_or_default();
        if !word.is_empty() {
            let shown = excerpt(&word[..word.len().min(SHOWN_WORD_BYTES)]);
            error!("expected {wanted}, found {shown}")
        } else if self.exhausted {
            error!("expected {wanted}, found the end of the file")
        } else {
            error!("expected {wanted}, found the end of the line")
        }
    }

    /// The `N` bytes of a binary number.
    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        ensure!(
            self.peek_at(N - 1)?.is_some(),
            "truncated: the file ends early, inside a number"
        );
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N));
        Ok(bytes)
    }
}
