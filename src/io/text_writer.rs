//! Writes text that is no Kaldi object or table, such as the lines of a CTM file, as it is made.

use super::claim::WriteAs;
use super::{Context, Writer};
use crate::error::Result;

/// A command or standard output gets each piece at once. A regular file is replaced only by
/// [`finish`](Self::finish), when the new one is whole.
pub struct TextWriter(Writer);

impl TextWriter {
    /// Opens an extended file name.
    pub fn create(context: &Context, name: &str) -> Result<Self> {
        Writer::open(context, name, WriteAs::Foreign).map(Self)
    }

    pub fn write(&mut self, text: &[u8]) -> Result<()> {
        self.0.bytes(text);
        self.0.flush()
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}
