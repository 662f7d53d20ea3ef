//! The writing of tables entry by entry, for tools that need more than [`Entries::write`](super::Entries::write).

use super::Job;
use crate::cli::given;
use crate::error::Result;
use crate::io::{Encode, Key, TableWriter};

/// A table that the user need not ask for. As in Kaldi, an empty name asks for none.
#[derive(Default)]
pub struct OptionalTable(Option<TableWriter>);

impl OptionalTable {
    pub fn create(job: &Job, wspecifier: &Option<String>) -> Result<Self> {
        let writer = given(wspecifier).map(|name| job.create_table(name));
        writer.transpose().map(Self)
    }

    pub fn write(&mut self, key: &Key, object: &impl Encode) -> Result<()> {
        match &mut self.0 {
            Some(writer) => write_now(writer, key, object),
            None => Ok(()),
        }
    }

    pub fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), TableWriter::finish)
    }
}

/// Writes and flushes an entry. The other end may be waiting for this answer before it sends more.
pub fn write_now(writer: &mut TableWriter, key: &Key, object: &impl Encode) -> Result<()> {
    writer.write(key, object)?;
    writer.flush()
}
