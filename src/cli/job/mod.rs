//! One run of a tool: how it opens files, which share of its input it takes, and where it reports.

mod diagnostics;
mod entries;
mod outputs;
mod progress;
mod shard;
mod speakers;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use entries::{Entries, Entry, Tally, skip};
pub use outputs::{OptionalTable, write_now};
pub use shard::Shard;
pub use speakers::{SpeakerLookup, WithTurn};

use self::progress::Progress;
use self::shard::Dealer;
use super::Outcome;
use crate::error::{Result, ensure};
use crate::io::{
    Context, Decode, Encode, Encoding, Key, TableLookup, TableReader, TableWriter, TextWriter,
    is_standard_output,
};

/// What a tool is given beside its arguments. Clones stand for the same run, and may go to other threads.
#[derive(Clone)]
pub struct Job {
    pub context: Context,
    /// The `jebena` command, if it is not this process's own executable.
    pub program: Option<PathBuf>,
    pub progress: Progress,
    /// Kaldi's `--verbose`.
    pub verbose: i32,
    /// `None` without `--shard`.
    dealer: Option<Arc<Dealer>>,
}

impl Job {
    pub fn new(program: Option<PathBuf>) -> Self {
        Self {
            context: Context::as_in_kaldi().for_one_run(),
            program,
            progress: Progress::start(),
            verbose: 0,
            dealer: None,
        }
    }

    /// From now on the job takes only this share of its main table.
    pub fn set_shard(&mut self, shard: Shard) {
        self.dealer = Some(Arc::new(Dealer::new(shard)));
    }

    /// `None` without `--shard`.
    pub fn shard(&self) -> Option<Shard> {
        Some(self.dealer.as_ref()?.ours)
    }

    /// Deals out the main table's next entry, and says whether it is this job's.
    pub fn takes_next_entry(&self) -> bool {
        self.dealer
            .as_ref()
            .is_none_or(|dealer| dealer.takes_next())
    }

    /// Fails under `--shard`, since every shard would do the whole of the work on a single file.
    pub fn refuse_shard(&self, file: &str) -> Result<()> {
        ensure!(
            self.dealer.is_none(),
            "--shard divides a table, but {file} is a single file"
        );
        Ok(())
    }

    /// As in Kaldi, a run that did nothing has failed. A shard for which the table was too short has not.
    pub fn outcome(&self, entries_done: usize) -> Outcome {
        let is_left_out = self
            .dealer
            .as_ref()
            .is_some_and(|dealer| dealer.is_left_out());
        if entries_done > 0 || is_left_out {
            Outcome::Done
        } else {
            Outcome::NothingDone
        }
    }

    pub fn read<T: Decode>(&self, name: &str) -> Result<T> {
        self.context.read(name)
    }

    /// The first word of each line of a file, as `--include` and `--exclude` take them.
    pub fn read_keys(&self, name: &str) -> Result<HashSet<Key>> {
        let lines = self.context.read_byte_lines(name)?;
        let keys = lines.iter().filter_map(|line| Key::split(line).next());
        Ok(keys.collect())
    }

    pub fn write<T: Encode + ?Sized>(
        &self,
        name: &str,
        object: &T,
        encoding: Encoding,
    ) -> Result<()> {
        self.make_way_for(name);
        self.context.write(name, object, encoding)
    }

    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.make_way_for(name);
        self.context.write_bytes(name, bytes)
    }

    /// Writes a tool's whole result to standard output.
    pub fn print(&self, text: &str) -> Result<Outcome> {
        self.write_bytes("-", text.as_bytes())?;
        Ok(Outcome::Done)
    }

    /// The table that the tool works through: `--shard` divides it, and the progress bar follows it.
    pub fn main_table<T: Decode>(&self, rspecifier: &str) -> Result<MainTable<T>> {
        Ok(MainTable {
            job: self.clone(),
            reader: TableReader::open_in(&self.context, rspecifier)?,
        })
    }

    /// A table in which the tool looks things up.
    pub fn lookup<T: Decode + Clone>(&self, rspecifier: &str) -> Result<TableLookup<T>> {
        TableLookup::open_in(&self.context, rspecifier)
    }

    /// Looks up the speech that the tool works on, when its main table only names it. It counts as progress.
    pub fn get_speech<T: Decode + Clone>(
        &self,
        table: &mut TableLookup<T>,
        key: &Key,
    ) -> Result<Option<T>> {
        let object = table.get(key)?;
        if let Some(object) = &object {
            self.progress.add_speech(object.speech_seconds());
        }
        Ok(object)
    }

    pub fn create_table(&self, wspecifier: &str) -> Result<TableWriter> {
        self.make_way_for(wspecifier);
        TableWriter::create_in(&self.context, wspecifier)
    }

    /// Starts a file of lines, such as a CTM.
    pub fn create_text(&self, name: &str) -> Result<TextWriter> {
        self.make_way_for(name);
        TextWriter::create(&self.context, name)
    }

    fn make_way_for(&self, output: &str) {
        if is_standard_output(output) {
            self.progress.make_way_for_standard_output();
        }
    }
}

/// The job's share of the entries of a table. See [`Job::main_table`].
pub struct MainTable<T> {
    job: Job,
    reader: TableReader<T>,
}

impl<T: Decode> Iterator for MainTable<T> {
    type Item = Result<(Key, T)>;

    fn next(&mut self) -> Option<Self::Item> {
        let entry = self.reader.next_where(|_| self.job.takes_next_entry())?;
        if let (Ok((_, object)), Some(position)) = (&entry, self.reader.progress()) {
            self.job.progress.add_speech(object.speech_seconds());
            self.job
                .progress
                .advance(position.bytes_read, position.file_len);
        }
        Some(entry)
    }
}
