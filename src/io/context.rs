//! The rules under which names are opened.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::claim::{Claims, InputClaim, ReadAs, WriteAs};
use super::files::{MemoryFiles, SharedBytes};
use super::name::{InputName, NameWithRange};
use super::zip::ZipFolder;
use super::{Decode, Encode, Encoding, Reader, Writer};
use crate::cpu::ForkSafeMutex;
use crate::error::{ErrorKind, Result, error, excerpt};
use crate::interrupt::Interrupt;
use crate::os::FileId;

/// The rules for reading and writing by Kaldi's extended file names.
///
/// A context says whether a name may be a shell command, where files come from, and how to be interrupted. It also
/// knows which tables are open, and refuses to write over one, under any of its names and through a script file too.
/// Clones share that knowledge. Once a table is closed or read to its end, its file may be written.
///
/// ```
/// use jebena::io::{Context, MemoryFiles};
/// use jebena::{ErrorKind, Matrix};
///
/// let mut files = MemoryFiles::default();
/// files.insert("lda.mat", b"[ 1 2 \n 3 4 ]".to_vec());
/// let context = Context::new().with_files(files);
/// let last_row: Matrix = context.read("lda.mat[1:1]")?;
/// assert_eq!(last_row.as_slice(), [3.0, 4.0]);
///
/// let refusal = Context::new().read::<Matrix>("cat lda.mat |").unwrap_err();
/// assert_eq!(refusal.kind(), ErrorKind::PipeRefused);
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Context {
    pipes: Pipes,
    origin: Origin,
    /// A zip file whose members can be read too. See [`with_zip`](Self::with_zip).
    pub(super) zip: Option<Arc<ZipFolder>>,
    interrupt: Interrupt,
    claims: Claims,
    /// How the files that this context opens are claimed. See [`reading_as`](Self::reading_as).
    reads_as: ReadAs,
}

/// Whether a name may be a shell command.
#[derive(Clone, Copy, Debug, Default)]
enum Pipes {
    #[default]
    Refused,
    Allowed,
    /// Allowed unless `JEBENA_NO_PIPES` is set when the command is about to run.
    ByEnvironment,
}

/// Where files are read from.
#[derive(Clone, Debug, Default)]
enum Origin {
    #[default]
    Disk,
    /// The disk, with a copy kept of all that is read.
    Recording(Arc<ForkSafeMutex<MemoryFiles>>),
    Memory(Arc<MemoryFiles>),
}

impl Context {
    /// Reads from the disk, runs no command, and is never interrupted.
    pub fn new() -> Self {
        Self::default()
    }

    /// The rules of Kaldi's tools: commands run, unless the environment forbids them.
    pub(crate) fn as_in_kaldi() -> Self {
        Self {
            pipes: Pipes::ByEnvironment,
            ..Self::default()
        }
    }

    /// For one run of a tool, in which no output may destroy any file that was read, even if it is closed by then.
    pub(crate) fn for_one_run(mut self) -> Self {
        self.claims = Claims::for_one_run();
        self
    }

    /// The context of the calls that take none, such as [`read`](super::read).
    ///
    /// They promise to protect every table that the process reads through them, so they must share one.
    pub(crate) fn implicit() -> &'static Self {
        static IMPLICIT: LazyLock<Context> = LazyLock::new(Context::as_in_kaldi);
        &IMPLICIT
    }

    /// Whether a name such as `gunzip -c feats.gz |` runs its command, also when it comes from a script file.
    pub fn allow_pipes(mut self, is_allowed: bool) -> Self {
        self.pipes = if is_allowed {
            Pipes::Allowed
        } else {
            Pipes::Refused
        };
        self
    }

    /// Reads these files and no others. Writing still goes to the disk.
    pub fn with_files(mut self, files: MemoryFiles) -> Self {
        self.origin = Origin::Memory(Arc::new(files));
        self
    }

    /// Reads from the disk, and keeps a copy of what it reads, for [`recorded`](Self::recorded).
    pub fn recording(mut self) -> Self {
        self.origin = Origin::Recording(Arc::default());
        self
    }

    /// The files that have been read while [`recording`](Self::recording), or that were given to
    /// [`with_files`](Self::with_files). With them the same reading can be done again, anywhere.
    pub fn recorded(&self) -> MemoryFiles {
        match &self.origin {
            Origin::Disk => MemoryFiles::default(),
            Origin::Recording(files) => files.lock().clone(),
            Origin::Memory(files) => MemoryFiles::clone(files),
        }
    }

    /// Lets `interrupt` end a long read.
    pub fn with_interrupt(mut self, interrupt: Interrupt) -> Self {
        self.interrupt = interrupt;
        self
    }

    /// Reads the one object that an extended file name points at.
    pub fn read<T: Decode>(&self, name: &str) -> Result<T> {
        self.read_as(name, ReadAs::Object)
    }

    pub(super) fn read_as<T: Decode>(&self, name: &str, read_as: ReadAs) -> Result<T> {
        let NameWithRange { name, range } = NameWithRange::parse(name);
        let mut reader = Reader::open(&self.reading_as(name, read_as), name)?;
        let object = reader.object(range);
        if read_as == ReadAs::Entry {
            reader.close_entry(object)
        } else {
            reader.close(object)
        }
    }

    /// The context with which to open `name` as one object. An object at an offset is only a part of its file, so that
    /// file counts as an archive.
    fn reading_as(&self, name: &str, read_as: ReadAs) -> Self {
        let mut context = self.clone();
        if let Ok(InputName::File { offset: None, .. }) = InputName::parse(name) {
            context.reads_as = read_as;
        }
        context
    }

    /// All bytes of a file of some other format, such as safetensors.
    pub(crate) fn read_bytes(&self, name: &str) -> Result<Vec<u8>> {
        Reader::open(self, name)?.into_bytes()
    }

    /// Writes one object. A regular file is replaced only once the new one is whole.
    pub fn write<T: Encode + ?Sized>(
        &self,
        name: &str,
        object: &T,
        encoding: Encoding,
    ) -> Result<()> {
        self.write_as(name, object, encoding, WriteAs::Object)
    }

    pub(super) fn write_as<T: Encode + ?Sized>(
        &self,
        name: &str,
        object: &T,
        encoding: Encoding,
        write_as: WriteAs,
    ) -> Result<()> {
        let mut writer = Writer::open(self, name, write_as)?;
        writer.object(object, encoding);
        writer.finish()
    }

    /// Writes a file of some other format, such as ONNX, in the same way.
    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let mut writer = Writer::open(self, name, WriteAs::Foreign)?;
        writer.bytes(bytes);
        writer.finish()
    }

    /// Whether `path` is a folder among the files that this context reads.
    pub fn is_folder(&self, path: impl AsRef<Path>) -> bool {
        match &self.origin {
            Origin::Memory(files) => files.has_folder(path.as_ref()),
            Origin::Disk | Origin::Recording(_) => path.as_ref().is_dir(),
        }
    }

    /// Whether `name` is a regular file. A recording notes a yes, so that its files give the same answer later.
    pub(crate) fn is_file(&self, name: &str) -> bool {
        let is_in_zip = self.zip.as_ref().is_some_and(|zip| zip.has_file(name));
        if let Origin::Memory(files) = &self.origin {
            return is_in_zip || files.get(name).is_some();
        }
        let exists = is_in_zip || Path::new(name).is_file();
        if exists && let Origin::Recording(files) = &self.origin {
            files.lock().note_existence(name);
        }
        exists
    }

    /// Opens a file, detects its encoding, and lets `read` take what it wants.
    pub(crate) fn read_with<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut Reader) -> Result<T>,
    ) -> Result<T> {
        self.reading_as(name, ReadAs::Object).open_with(name, read)
    }

    /// The same for a list, such as a file of lines, which no output may replace.
    pub(crate) fn open_with<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut Reader) -> Result<T>,
    ) -> Result<T> {
        let mut reader = Reader::open(self, name)?;
        let object = reader.detect_encoding().and_then(|()| read(&mut reader));
        reader.close(object)
    }

    /// Like [`write`](Self::write), for something that is no single object.
    pub(crate) fn write_with(
        &self,
        name: &str,
        encoding: Encoding,
        write: impl FnOnce(&mut Writer),
    ) -> Result<()> {
        let mut writer = Writer::open(self, name, WriteAs::Object)?;
        writer.begin_object(encoding);
        write(&mut writer);
        writer.finish()
    }

    /// The lines of a text file, such as a config, with any line ends.
    pub(crate) fn read_lines(&self, name: &str) -> Result<Vec<String>> {
        let lines = self.read_byte_lines(name)?;
        Ok(lines
            .iter()
            .map(|line| String::from_utf8_lossy(line).into_owned())
            .collect())
    }

    /// For lines that hold keys, which may be in any character set.
    pub(crate) fn read_byte_lines(&self, name: &str) -> Result<Vec<Vec<u8>>> {
        self.open_with(name, |reader| {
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

    /// Fails unless `command` may be run.
    pub(super) fn check_pipe(&self, command: &str) -> Result<()> {
        let reason = match self.pipes {
            Pipes::Allowed => return Ok(()),
            Pipes::Refused => "pipes are not allowed",
            Pipes::ByEnvironment => match std::env::var_os("JEBENA_NO_PIPES") {
                Some(value) if !value.is_empty() && value != "0" => "JEBENA_NO_PIPES is set",
                _ => return Ok(()),
            },
        };
        let command = excerpt(command.trim().as_bytes());
        Err(error!("the command \"{command}\" was not run: {reason}")
            .of_kind(ErrorKind::PipeRefused))
    }

    pub(super) fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    pub(super) fn claims(&self) -> &Claims {
        &self.claims
    }

    /// Claims what has just been opened for reading, if it is a regular file.
    pub(super) fn claim_input(&self, file: Option<FileId>) -> Result<InputClaim> {
        match file {
            Some(file) => self.claims.claim_input(file, self.reads_as),
            None => Ok(InputClaim::default()),
        }
    }

    /// The files that are read in place of the disk's, if any.
    pub(super) fn memory_files(&self) -> Option<&MemoryFiles> {
        match &self.origin {
            Origin::Memory(files) => Some(files),
            Origin::Disk | Origin::Recording(_) => None,
        }
    }

    /// The bytes of a file that comes from memory or from the zip file, and `None` if it comes from the disk.
    pub(super) fn find_in_memory(&self, name: &str) -> Result<Option<SharedBytes>> {
        if let Some(zip) = &self.zip
            && let Some(bytes) = zip.unpack(name, &self.interrupt)?
        {
            if self.is_recording() {
                self.record(name.to_owned(), bytes.clone());
            }
            return Ok(Some(bytes.into()));
        }
        let Origin::Memory(files) = &self.origin else {
            return Ok(None);
        };
        match files.get(name) {
            Some(bytes) => Ok(Some(bytes.clone())),
            None => Err(error!("it is not among the files in memory").in_file(name)),
        }
    }

    pub(super) fn is_recording(&self) -> bool {
        matches!(self.origin, Origin::Recording(_))
    }

    pub(super) fn record(&self, name: String, bytes: Vec<u8>) {
        if let Origin::Recording(files) = &self.origin {
            files.lock().insert(name, bytes);
        }
    }
}
