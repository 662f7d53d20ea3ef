//! Writes a table: as an archive, or as one file for each entry.

use std::collections::HashMap;
use std::fmt;

use super::Key;
use super::archive::ArchiveWriter;
use super::script::Script;
use crate::error::{Result, bail, ensure};
use crate::io::claim::WriteAs;
use crate::io::specifier::{WriteSpecifier, WriteTarget};
use crate::io::{Context, Encode, Encoding};

/// Writes the entries of a table. Call [`finish`](Self::finish) to learn whether all of them arrived.
///
/// A file that exists keeps its old contents until the first [`flush`](Self::flush) or the end (or
/// until the first entry, if it cannot be replaced by a rename). If it is opened for reading through
/// the same context before then, the reader and the writer both fail, and the file stays as it was.
pub struct TableWriter {
    specifier: String,
    /// `None` once finished.
    form: Option<Form>,
    encoding: Encoding,
    flush_each: bool,
}

enum Form {
    Archive(Box<ArchiveWriter>),
    Script(ListedFiles),
}

/// The target of `scp:`, where an existing script file says which file each entry goes to.
struct ListedFiles {
    context: Context,
    script_name: String,
    locations: HashMap<Key, String>,
    /// Whether an entry that is not listed is skipped.
    permissive: bool,
}

impl TableWriter {
    /// Starts a table such as `ark:out.ark`, `ark,t:-` or `ark,scp:out.ark,out.scp`.
    ///
    /// Fails if this process is reading that file as a table or through a script file, or is
    /// writing another table to it. The specifier may run a command; with
    /// [`create_in`](Self::create_in) you decide that.
    pub fn create(specifier: &str) -> Result<Self> {
        Self::create_in(Context::implicit(), specifier)
    }

    /// Starts a table under the rules of `context`. Fails if that file is being read or written
    /// through the same context.
    pub fn create_in(context: &Context, specifier: &str) -> Result<Self> {
        let parsed = WriteSpecifier::parse(specifier)?;
        let form = match parsed.target {
            WriteTarget::Archive { archive, script } => {
                Form::Archive(Box::new(ArchiveWriter::create(context, archive, script)?))
            }
            WriteTarget::Script(name) => Form::Script(ListedFiles {
                context: context.clone(),
                script_name: name.to_owned(),
                locations: Script::open(context, name)?.into_map()?,
                permissive: parsed.permissive,
            }),
        };
        Ok(Self {
            specifier: specifier.to_owned(),
            form: Some(form),
            encoding: parsed.encoding,
            flush_each: parsed.flush,
        })
    }

    /// Adds an entry. A key is not empty, and has no white space.
    pub fn write(&mut self, key: impl AsRef<[u8]>, object: &impl Encode) -> Result<()> {
        let key = key.as_ref();
        self.write_entry(key, object)
            .map_err(|error| error.at_key(String::from_utf8_lossy(key)))
    }

    fn write_entry(&mut self, key: &[u8], object: &impl Encode) -> Result<()> {
        ensure!(
            Key::is_valid(key),
            "a key cannot be empty, or hold spaces or control characters"
        );
        match &mut self.form {
            Some(Form::Archive(archive)) => archive.write(key, object, self.encoding)?,
            Some(Form::Script(files)) => files.write(key, object, self.encoding)?,
            None => {}
        }
        if self.flush_each {
            self.flush()?;
        }
        Ok(())
    }

    /// Hands everything written so far to the file or the command.
    pub fn flush(&mut self) -> Result<()> {
        match &mut self.form {
            Some(Form::Archive(archive)) => archive.flush(),
            Some(Form::Script(_)) | None => Ok(()),
        }
    }

    /// Flushes, and waits for a command at the other end to succeed.
    pub fn finish(mut self) -> Result<()> {
        match self.form.take() {
            Some(Form::Archive(archive)) => archive.finish(),
            Some(Form::Script(_)) | None => Ok(()),
        }
    }
}

impl ListedFiles {
    fn write(&self, key: &[u8], object: &impl Encode, encoding: Encoding) -> Result<()> {
        match self.locations.get(key) {
            Some(location) => self
                .context
                .write_as(location, object, encoding, WriteAs::Entry),
            None if self.permissive => Ok(()),
            None => bail!(
                "the script file {} does not say where this key goes",
                self.script_name
            ),
        }
    }
}

impl Drop for TableWriter {
    fn drop(&mut self) {
        if let Some(Form::Archive(archive)) = self.form.take() {
            archive.abandon();
        }
    }
}

impl fmt::Debug for TableWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableWriter")
            .field("name", &self.specifier)
            .finish_non_exhaustive()
    }
}
