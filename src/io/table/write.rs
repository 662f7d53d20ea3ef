//! Writes a table.

use std::collections::HashMap;
use std::fmt;

use super::Key;
use super::script::Script;
use crate::error::{Result, ensure};
use crate::io::claim::check_unclaimed;
use crate::io::name::{OutputName, WriteSpecifier, WriteTarget};
use crate::io::{Context, Encode, Encoding, Writer};
use crate::log::warning;

/// Script lines are held back until this many bytes of them have gathered.
const PENDING_LINES: usize = 1 << 14;

/// Writes the entries of a table. Call [`finish`](Self::finish) to learn whether all of them arrived.
pub struct TableWriter {
    context: Context,
    /// The specifier.
    name: String,
    /// `None` once finished.
    form: Option<Form>,
    encoding: Encoding,
    flush_each: bool,
}

enum Form {
    Archive {
        archive: Writer,
        index: Option<Box<Index>>,
    },
    Script {
        name: String,
        locations: HashMap<Key, String>,
        permissive: bool,
    },
}

/// The script file of `ark,scp:`. It follows the archive, so that it never points at an entry that is not whole.
struct Index {
    script: Writer,
    archive_name: String,
    pending: Vec<u8>,
}

impl TableWriter {
    /// Starts a table such as `ark:out.ark`, `ark,t:-` or `ark,scp:out.ark,out.scp`.
    ///
    /// Fails if this process is reading that file as a table, or through a script file.
    /// The specifier may run a command; with [`create_in`](Self::create_in) you decide that.
    pub fn create(specifier: &str) -> Result<Self> {
        Self::create_in(Context::implicit(), specifier)
    }

    /// Starts a table under the rules of `context`. Fails if that file is being read through the same context.
    pub fn create_in(context: &Context, specifier: &str) -> Result<Self> {
        let WriteSpecifier {
            target,
            encoding,
            flush,
            permissive,
        } = WriteSpecifier::parse(specifier)?;
        let form = match target {
            WriteTarget::Script(name) => Form::Script {
                name: name.to_owned(),
                locations: Script::read_all(context, name)?,
                permissive,
            },
            WriteTarget::Archive {
                archive: name,
                script,
            } => {
                if script.is_some() && !matches!(OutputName::parse(name)?, OutputName::File(_)) {
                    warning!(
                        "The archive is not a file, so the script file's offsets will lead nowhere"
                    );
                }
                ensure!(
                    script != Some(name) || name == "-",
                    "{name}: the archive and its script file need two names"
                );
                [name]
                    .into_iter()
                    .chain(script)
                    .try_for_each(|name| check_unclaimed(context, name))?;
                // The old script file goes first, so that it never points into the new archive.
                let script = script
                    .map(|script| Writer::streaming(context, script))
                    .transpose()?;
                let index = script.map(|script| {
                    Box::new(Index {
                        script,
                        archive_name: name.into(),
                        pending: vec![],
                    })
                });
                Form::Archive {
                    archive: Writer::streaming(context, name)?,
                    index,
                }
            }
        };
        Ok(Self {
            context: context.clone(),
            name: specifier.to_owned(),
            form: Some(form),
            encoding,
            flush_each: flush,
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
        let mut is_due = self.flush_each;
        match &mut self.form {
            Some(Form::Archive { archive, index }) => {
                archive.bytes(key);
                archive.bytes(b" ");
                let offset = archive.position();
                archive.object(object, self.encoding);
                archive.check()?;
                if let Some(index) = index {
                    index.pending.extend(key);
                    index
                        .pending
                        .extend(format!(" {}:{offset}\n", index.archive_name).bytes());
                    is_due |= index.pending.len() > PENDING_LINES;
                }
            }
            Some(Form::Script {
                name,
                locations,
                permissive,
            }) => match locations.get(key) {
                Some(location) => self.context.write(location, object, self.encoding)?,
                None => {
                    ensure!(
                        *permissive,
                        "the script file {name} does not say where this key goes"
                    );
                }
            },
            None => {}
        }
        if is_due { self.flush() } else { Ok(()) }
    }

    /// Hands everything written so far to the file or the command.
    pub fn flush(&mut self) -> Result<()> {
        let Some(Form::Archive { archive, index }) = &mut self.form else {
            return Ok(());
        };
        archive.flush()?;
        let Some(index) = index else { return Ok(()) };
        index
            .script
            .whole_lines(&std::mem::take(&mut index.pending))
    }

    /// Flushes, and waits for a command at the other end to succeed.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        let Some(Form::Archive { archive, index }) = self.form.take() else {
            return Ok(());
        };
        archive.finish()?;
        index.map_or(Ok(()), |index| index.script.finish())
    }
}

impl Drop for TableWriter {
    fn drop(&mut self) {
        // Some other error is on its way up; the entries before it are still worth keeping.
        let _ = self.flush();
    }
}

impl fmt::Debug for TableWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableWriter")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
