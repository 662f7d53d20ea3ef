//! Decides whether a new file may take the place of the input that it was made from.
//!
//! `nnet3-copy f f` leaves a network where there was one. `nnet-to-raw-nnet f f` would leave a
//! network where there was an acoustic model, and lose its transition model. The two files
//! themselves are compared, so the rule needs nothing from each tool.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::ADVICE;
use crate::error::{Error, Result, error};
use crate::io::FileKind;
use crate::io::reader::{BINARY_MARK, BYTE_ORDER_MARK};

/// How much of each end of a file is looked at. It leaves room for blank lines around the tokens.
const END_BYTES: u64 = 4096;

/// What may take the place of an existing file.
#[derive(Clone, Copy)]
pub enum Replacement {
    /// The file is not an input.
    Anything,
    /// A file of the same [`Kind`].
    SameKind,
    /// A matrix or a vector, and only if the old file holds one too. So features cannot replace
    /// their audio.
    ArrayByArray,
}

/// What a file of one object holds, in text or binary and of any age.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Nnet1,
    Nnet2,
    Nnet3,
    /// A transition model with a network or mixtures after it.
    AcousticModel,
    TransitionModel,
    Mixtures,
    Topology,
    Fst,
    /// A matrix or a vector that begins with its token or with `[`.
    Array,
    /// Anything else, such as binary integers, a block matrix, HTK features or audio.
    Other,
}

impl Replacement {
    /// Fails unless the file `new` may replace the file `old`.
    pub fn check(self, old: &Path, new: &Path) -> Result<()> {
        let kind_of = |path| Kind::of(path).map_err(|cause| Error::system("read it", cause));
        let is_allowed = match self {
            Self::Anything => true,
            Self::SameKind => kind_of(old)?.is_like(kind_of(new)?),
            Self::ArrayByArray => kind_of(old)? == Kind::Array && kind_of(new)? == Kind::Array,
        };
        if is_allowed {
            Ok(())
        } else {
            Err(
                error!("it is being read, and the output is another kind of file")
                    .with_hint(ADVICE),
            )
        }
    }
}

impl Kind {
    fn of(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut head = Vec::new();
        (&file).take(END_BYTES).read_to_end(&mut head)?;
        let mut tail = vec![0; head.len()];
        let tail_start = file.metadata()?.len().saturating_sub(END_BYTES);
        file.seek(SeekFrom::Start(tail_start))?;
        file.read_exact(&mut tail)?;
        Ok(Self::from_ends(&head, &tail))
    }

    fn from_ends(head: &[u8], tail: &[u8]) -> Self {
        let head = head.strip_prefix(BINARY_MARK).unwrap_or(head);
        let head = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
        let head = head.trim_ascii_start();
        let ends_after_transitions = tail.trim_ascii_end().ends_with(b"</TransitionModel>");
        match FileKind::of(head) {
            Some(FileKind::Nnet2) => Self::Nnet2,
            Some(FileKind::Nnet3) => Self::Nnet3,
            Some(FileKind::Acoustic) if ends_after_transitions => Self::TransitionModel,
            Some(FileKind::Acoustic) => Self::AcousticModel,
            Some(FileKind::Gmm) => Self::Mixtures,
            Some(FileKind::Fst) => Self::Fst,
            Some(FileKind::Array(_)) => Self::Array,
            _ if head.starts_with(b"<Topology>") => Self::Topology,
            _ if head.starts_with(b"<CuBlockMatrix>") => Self::Other,
            // An old nnet1 file has no `<Nnet>`, and begins with the token of any component.
            _ if head.starts_with(b"<") => Self::Nnet1,
            _ => Self::Other,
        }
    }

    /// A copy may turn `Array` into `Other` or back: integers have a `[` in text only.
    fn is_like(self, other: Self) -> bool {
        let is_numbers = |kind| matches!(kind, Self::Array | Self::Other);
        self == other || (is_numbers(self) && is_numbers(other))
    }
}
