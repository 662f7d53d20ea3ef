//! The one error type.
//!
//! Each layer adds the one fact that it knows as the error passes through it: the reader adds the byte, the model
//! the component, the table the key, and the opener the file.

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where.
///
/// It displays as one line, such as
/// `final.mdl, byte 48213, component tdnn3.affine: expected <BiasParams>, found <RankIn>`.
/// A program can ask for each of those facts, and need not parse the text.
///
/// ```
/// use jebena::{ErrorKind, ModelFile};
///
/// let error = ModelFile::read("absent.mdl").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::System);
/// assert_eq!(error.file(), Some("absent.mdl"));
/// ```
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    problem: String,
    hint: Option<String>,
    /// Stands in for a hint that speaks of tools, pipes or options, where the user has none of those.
    plain_hint: Option<String>,
    /// Nothing changes it once it is stored, so a panic cannot leave it half changed.
    source: Option<AssertUnwindSafe<std::io::Error>>,
    file: Option<String>,
    line: Option<usize>,
    byte: Option<u64>,
    key: Option<String>,
    component: Option<String>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file or an argument is malformed, does not fit the model, or is beyond a limit. Failures that have no kind
    /// of their own are counted here too.
    InvalidInput,
    /// An option does not exist, has an impossible value, or does not apply to the model.
    InvalidOption,
    /// The operating system refused something. The error's `source` is the [`std::io::Error`].
    System,
    /// The program that was reading standard output has closed it.
    ClosedOutput,
    /// A GPU has too little memory.
    DeviceMemory,
    /// A name stands for a shell command, and the [`Context`](crate::io::Context) allows none.
    PipeRefused,
    /// An [`Interrupt`](crate::Interrupt) ended the work.
    Interrupted,
}

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the file, table or folder that is at fault.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line of a config or a script file, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }

    /// How far the file had been read, in bytes.
    pub fn byte(&self) -> Option<u64> {
        self.0.byte
    }

    /// The key of the table's entry.
    pub fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    /// The component of a network: its name, or its number and type.
    pub fn component(&self) -> Option<&str> {
        self.0.component.as_deref()
    }

    pub(crate) fn new(problem: impl Display) -> Self {
        Self(Box::new(Details {
            kind: ErrorKind::InvalidInput,
            problem: problem.to_string(),
            hint: None,
            plain_hint: None,
            source: None,
            file: None,
            line: None,
            byte: None,
            key: None,
            component: None,
        }))
    }

    /// A refusal by the operating system. The message is "cannot", then `action`, then the system's own words.
    pub(crate) fn system(action: &str, source: std::io::Error) -> Self {
        let mut error = Self::new(format_args!("cannot {action}: {source}"));
        error.0.source = Some(AssertUnwindSafe(source));
        error.of_kind(ErrorKind::System)
    }

    pub(crate) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Whether a table's option `p` (permissive) may pass over the entry that caused this error.
    pub(crate) fn is_skippable(&self) -> bool {
        !matches!(self.kind(), ErrorKind::PipeRefused | ErrorKind::Interrupted)
    }

    /// Names options as `--num-ceps` and not as `num_ceps`, for a caller who wrote them that way.
    pub(crate) fn in_kaldi_spelling(mut self) -> Self {
        if self.kind() == ErrorKind::InvalidOption {
            self.0.problem = kaldi_spelling(&self.0.problem);
            self.0.hint = self.0.hint.as_deref().map(kaldi_spelling);
        }
        self
    }

    /// For the user of a web page, who has no tools, pipes or options.
    pub(crate) fn in_plain_words(mut self) -> Self {
        if let Some(plain_hint) = self.0.plain_hint.take() {
            self.0.hint = Some(plain_hint);
        }
        self
    }

    /// For a key that the library made up, which would mean nothing to the caller.
    pub(crate) fn take_key(&mut self) -> Option<String> {
        self.0.key.take()
    }

    // In all of the following the innermost fact wins, so a nested component is not blamed on its parent.

    pub(crate) fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hint.get_or_insert_with(|| hint.to_string());
        self
    }

    /// A hint that speaks of tools, pipes or options, and what to say [in plain words](Self::in_plain_words).
    pub(crate) fn with_tool_hint(mut self, hint: impl Display, plain_hint: impl Display) -> Self {
        if self.0.hint.is_none() {
            self.0.plain_hint = Some(plain_hint.to_string());
        }
        self.with_hint(hint)
    }

    pub(crate) fn in_file(mut self, name: &str) -> Self {
        self.0.file.get_or_insert_with(|| name.to_owned());
        self
    }

    pub(crate) fn at_line(mut self, line: usize) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    pub(crate) fn at_byte(mut self, byte: u64) -> Self {
        self.0.byte.get_or_insert(byte);
        self
    }

    pub(crate) fn at_key(mut self, key: impl Display) -> Self {
        self.0.key.get_or_insert_with(|| key.to_string());
        self
    }

    pub(crate) fn in_component(mut self, name: impl Display) -> Self {
        self.0.component.get_or_insert_with(|| name.to_string());
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |text: &str| excerpt(text.as_bytes());
        let places = [
            self.file().map(str::to_owned),
            self.line().map(|line| format!("line {line}")),
            self.byte().map(|byte| format!("byte {byte}")),
            self.key().map(|key| format!("key {}", shown(key))),
            self.component()
                .map(|name| format!("component {}", shown(name))),
        ];
        let places: Vec<String> = places.into_iter().flatten().collect();
        if !places.is_empty() {
            write!(f, "{}: ", places.join(", "))?;
        }
        f.write_str(&self.0.problem)?;
        if let Some(hint) = &self.0.hint {
            write!(f, "; {hint}")?;
        }
        Ok(())
    }
}

/// The same as `Display`, so that `unwrap` and a `main` that returns an error print the readable line.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let AssertUnwindSafe(source) = self.0.source.as_ref()?;
        Some(source)
    }
}

/// Turns each option name in backquotes, such as `num_ceps`, into Kaldi's spelling, such as --num-ceps.
pub(crate) fn kaldi_spelling(message: &str) -> String {
    let is_name_character = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let mut spelled = String::new();
    for (index, part) in message.split('`').enumerate() {
        let is_quoted = index % 2 == 1;
        if !is_quoted {
            spelled += part;
        } else if part.chars().all(is_name_character) {
            spelled += &format!("--{}", part.replace('_', "-"));
        } else {
            spelled += &format!("`{part}`");
        }
    }
    spelled
}

/// Bytes from a file, made short and safe to show on a terminal.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    /// About a line of a terminal.
    const SHOWN_BYTES: usize = 120;
    let shown = &bytes[..bytes.len().min(SHOWN_BYTES)];
    let mut text = String::new();
    for character in String::from_utf8_lossy(shown).chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    if bytes.len() > SHOWN_BYTES {
        text.push_str("...");
    }
    text
}

/// An error with a formatted message.
macro_rules! error {
    ($($text:tt)*) => { $crate::error::Error::new(format_args!($($text)*)) };
}

/// Returns an error with a formatted message.
macro_rules! bail {
    ($($text:tt)*) => { return Err($crate::error::error!($($text)*)) };
}

/// Returns an error unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $($text:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            $crate::error::bail!($($text)*);
        }
    };
}

/// An error about options. The message names each one by its field, in backquotes, and the command line respells it.
macro_rules! option_error {
    ($($text:tt)*) => {
        $crate::error::error!($($text)*).of_kind($crate::error::ErrorKind::InvalidOption)
    };
}

/// Returns an error about options unless a condition holds.
macro_rules! ensure_option {
    ($holds:expr, $($text:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::error::option_error!($($text)*));
        }
    };
}
pub(crate) use {bail, ensure, ensure_option, error, option_error};

#[cfg(test)]
mod tests {
    #[test]
    fn only_errors_about_options_are_respelled() {
        let about_options = option_error!("`num_ceps` is beyond `num_mel_bins` in `a b`");
        assert_eq!(
            about_options.in_kaldi_spelling().to_string(),
            "--num-ceps is beyond --num-mel-bins in `a b`"
        );
        let other = error!("the command echo `date` failed");
        assert_eq!(
            other.in_kaldi_spelling().to_string(),
            "the command echo `date` failed"
        );
    }
}
