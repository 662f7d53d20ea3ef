//! A hidden file that is written in place of another, and takes its name once it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::os;

/// It is removed when it is dropped, unless it has been [put in place](Self::put_in_place).
pub struct Draft {
    temporary: NamedTempFile,
    /// The file to replace, with links resolved: `final.mdl` is often a link, and must stay one.
    target: PathBuf,
}

impl Draft {
    /// Whether renaming a draft is a way to write to `path`. It is not for a device or a FIFO, for
    /// a link to a file that does not exist yet, or for a name of an open file such as
    /// `/dev/stdout`, whose holder would keep the old file.
    pub fn can_replace(path: &Path) -> bool {
        if os::names_stream(path) {
            return false;
        }
        match fs::metadata(path) {
            Ok(metadata) => metadata.is_file(),
            Err(_) => !path.is_symlink(),
        }
    }

    /// An empty draft in the folder of `path`. If `path` exists, the draft gets its permissions.
    pub fn beside(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        let target = match existing {
            Some(_) => fs::canonicalize(path)?,
            None => std::path::absolute(path)?,
        };
        let folder = target.parent().unwrap_or(Path::new("/"));
        let mut builder = tempfile::Builder::new();
        builder.prefix(".jebena-");
        if let Some(permissions) = os::new_file_permissions() {
            builder.permissions(permissions);
        }
        let temporary = builder.tempfile_in(folder)?;
        if let Some(existing) = existing {
            // Renaming needs no right to the file itself. Opening it keeps a read-only file safe.
            File::options().write(true).open(&target)?;
            temporary
                .as_file()
                .set_permissions(existing.permissions())?;
        }
        Ok(Self { temporary, target })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Gives the draft its target's name, and returns it, still open.
    pub fn put_in_place(self) -> io::Result<File> {
        // Unlike the rename of `tempfile`, the standard one can replace an open file on every system.
        let (file, path) = self.temporary.keep()?;
        if let Err(cause) = fs::rename(&path, self.target) {
            let _ = fs::remove_file(path);
            return Err(cause);
        }
        Ok(file)
    }
}
