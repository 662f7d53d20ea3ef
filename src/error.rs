//! The one error type. Each layer adds the one fact that it knows: the byte, the component, the key, the file.

use std::fmt::{self, Display};

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong and where, as one line:
/// `final.mdl, byte 48213, component tdnn3.affine: expected <BiasParams>, found <RankIn>`.
pub struct Error(Box<Details>);

#[derive(Default)]
struct Details {
    problem: String,
    hint: Option<String>,
    cause: Cause,
    file: Option<String>,
    line: Option<usize>,
    byte: Option<u64>,
    key: Option<String>,
    component: Option<String>,
}

/// The causes that some caller reacts to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Cause {
    #[default]
    Other,
    ClosedStdout,
    DeviceMemory,
    /// A command that was not allowed to run.
    Pipe,
    Interrupted,
    /// With its `errno`.
    System(i32),
}

impl Error {
    pub(crate) fn new(problem: impl Display) -> Self {
        Self(Box::new(Details {
            problem: problem.to_string(),
            ..Details::default()
        }))
    }

    /// `action` completes "cannot".
    pub(crate) fn system(action: &str, cause: &std::io::Error) -> Self {
        Self::new(format_args!("cannot {action}: {cause}"))
            .caused_by(cause.raw_os_error().map_or(Cause::Other, Cause::System))
    }

    /// Whether the input is at fault, so that a table's option `p` may pass over it.
    pub(crate) fn is_of_input(&self) -> bool {
        !matches!(self.0.cause, Cause::Pipe | Cause::Interrupted)
    }

    pub(crate) fn caused_by(mut self, cause: Cause) -> Self {
        self.0.cause = cause;
        self
    }

    pub(crate) fn cause(&self) -> Cause {
        self.0.cause
    }

    // In all of the following the innermost fact wins, so a nested component is not blamed on its parent.

    pub(crate) fn with_hint(mut self, hint: impl Display) -> Self {
        self.0.hint.get_or_insert_with(|| hint.to_string());
        self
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
        let details = &self.0;
        let places = [
            details.file.clone(),
            details.line.map(|line| format!("line {line}")),
            details.byte.map(|byte| format!("byte {byte}")),
            details
                .key
                .as_ref()
                .map(|key| format!("key {}", excerpt(key.as_bytes()))),
            details
                .component
                .as_ref()
                .map(|name| format!("component {}", excerpt(name.as_bytes()))),
        ];
        let places: Vec<String> = places.into_iter().flatten().collect();
        if !places.is_empty() {
            write!(f, "{}: ", places.join(", "))?;
        }
        f.write_str(&details.problem)?;
        details
            .hint
            .iter()
            .try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Bytes from a file, made short and safe to show on a terminal.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 120;
    let mut text = String::new();
    for c in String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]).chars() {
        if c.is_control() {
            text.extend(c.escape_default())
        } else {
            text.push(c)
        }
    }
    if bytes.len() > SHOWN {
        text.push_str("...");
    }
    text
}

macro_rules! error {
    ($($text:tt)*) => { $crate::error::Error::new(format_args!($($text)*)) };
}
macro_rules! bail {
    ($($text:tt)*) => { return Err($crate::error::error!($($text)*)) };
}
macro_rules! ensure {
    ($holds:expr, $($text:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            $crate::error::bail!($($text)*);
        }
    };
}
pub(crate) use {bail, ensure, error};
