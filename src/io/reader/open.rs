//! Opens a [`Reader`] by name, moves it to an offset, and closes it.

use std::io::Cursor;
use std::path::Path;

use super::{BUFFER_BYTES, Reader, Recording};
use crate::audio;
use crate::error::{Error, Result, error};
use crate::io::name::InputName;
use crate::io::source::Source;
use crate::io::{Context, FileKind};
use crate::log::warning;

/// An error within this many bytes after a file's first word suggests the wrong kind of file, and
/// not a damaged one. The number allows for the two bytes that mark a binary object, and for the
/// space after the word.
const BYTES_AROUND_FIRST_WORD: u64 = 3;

impl Reader {
    /// Opens an extended file name that has no range.
    pub(crate) fn open(context: &Context, name: &str) -> Result<Self> {
        let parsed = InputName::parse(name)?;
        let shown_name = match parsed {
            InputName::Stdin => "standard input",
            InputName::Pipe(_) => name,
            InputName::File { path, .. } => path,
        };
        let open_source = || Source::open(context, &parsed);
        let mut reader = Self::find_or_open(context, name, shown_name, open_source)?;
        let is_from_memory = matches!(reader.source, Source::Memory(_));
        if let InputName::File {
            offset: Some(offset),
            ..
        } = parsed
            && !is_from_memory
        {
            reader.seek(offset)?;
        }
        Ok(reader)
    }

    /// Opens a path in which no character has a special meaning.
    pub(in crate::io) fn open_path(context: &Context, path: &Path) -> Result<Self> {
        let name = path.to_string_lossy();
        Self::find_or_open(context, &name, &name, || Source::file(context, path))
    }

    /// Reads `name` from the context's memory or zip file if it is there, and else from the source
    /// that `open_source` gives.
    fn find_or_open(
        context: &Context,
        name: &str,
        shown_name: &str,
        open_source: impl FnOnce() -> Result<Source>,
    ) -> Result<Self> {
        if let Some(bytes) = context.find_in_memory(name)? {
            let source = Source::Memory(Cursor::new(bytes));
            return Ok(Self::new(context.clone(), source, shown_name));
        }
        let mut reader = Self::new(context.clone(), open_source()?, shown_name);
        if context.is_recording() {
            reader.recording = Some(Recording {
                name: name.to_owned(),
                bytes: Vec::new(),
            });
        }
        Ok(reader)
    }

    /// Reads all that is left, and closes.
    pub(in crate::io) fn into_bytes(mut self) -> Result<Vec<u8>> {
        let outcome = audio::Input::take_rest(&mut self);
        self.close(outcome)
    }

    pub(in crate::io) fn from_bytes(bytes: Vec<u8>) -> Self {
        let source = Source::Memory(Cursor::new(bytes.into()));
        Self::new(Context::new(), source, "memory")
    }

    fn new(context: Context, source: Source, name: &str) -> Self {
        Self {
            context,
            source,
            name: name.to_owned(),
            buffer: vec![0; BUFFER_BYTES],
            next: 0,
            end: 0,
            buffer_position: 0,
            exhausted: false,
            follows_large_read: false,
            binary: false,
            head: Vec::new(),
            expects_audio: false,
            depth: 0,
            recording: None,
        }
    }

    /// Whether this reads the file `path` from the disk, and so can [`seek`](Self::seek) in it.
    pub(in crate::io) fn has_open(&self, path: &str) -> bool {
        matches!(self.source, Source::Regular(_) | Source::Special(_)) && self.name == path
    }

    /// Goes on reading at byte `offset`. An offset outside the buffer is an error unless the source
    /// is a regular file.
    pub(in crate::io) fn seek(&mut self, offset: u64) -> Result<()> {
        let buffered = self.buffer_position..=self.buffer_position + self.end as u64;
        if buffered.contains(&offset) {
            self.next = (offset - self.buffer_position) as usize;
        } else if let Source::Regular(regular) = &mut self.source {
            regular.position = offset;
            self.empty_buffer_at(offset);
            self.exhausted = false;
        } else {
            let error = error!("cannot seek to {offset}: it is not a regular file");
            return Err(error.in_file(&self.name));
        }
        self.head.clear();
        Ok(())
    }

    /// Ends the reading, and returns its `outcome`. An error gains the file and the place. If the
    /// bytes came from a command that failed, that failure is returned instead.
    pub(in crate::io) fn close<T>(&mut self, outcome: Result<T>) -> Result<T> {
        let outcome = outcome.map_err(|error| self.explain(error));
        if let Some(recording) = self.recording.take() {
            self.context.record(recording.name, recording.bytes);
        }
        self.check_command(outcome.is_ok())?;
        outcome
    }

    /// [`close`](Self::close), for an entry of a script file.
    ///
    /// Audio that could be read is kept even if its command then failed, as in Kaldi. `flac` does
    /// so after it has written all of a file that ends in an ID3 tag.
    pub(in crate::io) fn close_entry<T>(&mut self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Ok(audio) if self.expects_audio => {
                if let Err(failure) = self.close(Ok(())) {
                    warning!("Keeping the audio that came before a failure: {failure}");
                }
                Ok(audio)
            }
            outcome => self.close(outcome),
        }
    }

    /// Fails if the source is a command that was read to its end and then failed. A command whose
    /// output is left unread dies of the broken pipe, so its status says nothing.
    fn check_command(&mut self, reading_succeeded: bool) -> Result<()> {
        if !matches!(self.source, Source::Pipe(_)) {
            return Ok(());
        }
        let is_at_end = if reading_succeeded {
            matches!(self.skip_space(), Ok(None))
        } else {
            self.exhausted
        };
        if is_at_end && let Source::Pipe(command) = &mut self.source {
            command
                .finish()
                .map_err(|error| error.in_file(&self.name))?;
        }
        Ok(())
    }

    /// Adds the file and the place to `error`. A failure at the very start means that this is the
    /// wrong kind of file, so the error then also says what kind it is.
    pub(in crate::io) fn explain(&self, error: Error) -> Error {
        let error = error.at_byte(self.position()).in_file(&self.name);
        let first_space = self.head.iter().position(u8::is_ascii_whitespace);
        let first_word_len = first_space.unwrap_or(self.head.len()) as u64;
        let is_at_start = self.position() <= first_word_len + BYTES_AROUND_FIRST_WORD;
        let Some(kind) = FileKind::of(&self.head) else {
            return error;
        };
        let is_wrong_kind = match kind {
            // Audio has no words, so a reader that expects something else may fail at any position
            // in it.
            FileKind::Audio { .. } => !self.expects_audio,
            _ => is_at_start,
        };
        if is_wrong_kind {
            error.with_description(kind.description())
        } else {
            error
        }
    }
}
