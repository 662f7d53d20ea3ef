//! Finds out what a file is and what it holds, and shows that as text, JSON or an HTML page.
//!
//! [`inspect`] fills a [`Report`] while it reads the file, so a damaged file still gets a report of
//! what came before the damage. `file`, `folder`, `table`, `network` and `fsts` fill the report, and
//! `text` and `html` show it.

mod command;
mod file;
mod folder;
mod fsts;
mod heat_map;
mod html;
mod lattice_picture;
mod layers;
mod network;
mod picture;
mod table;
mod text;
mod values;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use self::file::Progress;
use self::heat_map::HeatMap;
use self::lattice_picture::LatticePicture;
use self::layers::Layer;
use crate::error::{Error, Result, excerpt};
use crate::io::{self, Context};
use crate::pipeline::FolderContents;

/// The name of the fact that says whether today's Kaldi reads the file. It is null if unknown.
const KALDI_READS: &str = "kaldi_reads_it";

/// One named value of a report.
struct Fact {
    /// The key in JSON. The text and the page show it with spaces in place of underscores.
    name: &'static str,
    value: Value,
}

/// All that was found out about a file.
#[derive(Default)]
pub struct Report {
    /// The file's name, as it was given.
    file: String,
    /// In the order in which they are shown.
    facts: Vec<Fact>,
    /// Whole sentences, on what is unusual about the file.
    notes: Vec<String>,
    /// Empty unless the file holds a network.
    layers: Vec<Layer>,
    /// Pictures of the first matrices in the file. Only the page shows them.
    heat_maps: Vec<HeatMap>,
    /// The first small lattices in the file. Only the page shows them.
    lattice_pictures: Vec<LatticePicture>,
    /// Why a file that was recognised could not be read to its end.
    pub failure: Option<Error>,
}

/// Reports on `name`, which is an extended file name, an rspecifier or a model folder.
///
/// `subsampling` is the frame subsampling factor of an nnet3 model, and is guessed if absent.
/// The call fails only if nothing could be found out. A later error is in [`Report::failure`].
pub fn inspect(context: &Context, name: &str, subsampling: Option<usize>) -> Result<Report> {
    let mut report = Report {
        file: name.to_owned(),
        ..Report::default()
    };
    if let Err(error) = report.describe(context, name, subsampling) {
        if report.facts.is_empty() {
            return Err(error);
        }
        report.set(KALDI_READS, Value::Null);
        report.set("error", error.to_string());
        report.failure = Some(error);
    }
    Ok(report)
}

impl Report {
    fn describe(
        &mut self,
        context: &Context,
        name: &str,
        subsampling: Option<usize>,
    ) -> Result<()> {
        if io::is_read_specifier(name) {
            return self.describe_table(context, name);
        }
        if FolderContents::is_folder_or_zip(name, context) {
            return self.describe_folder(context, subsampling);
        }
        match context.read_with(name, |reader| self.describe_file(reader, subsampling))? {
            Progress::Done => Ok(()),
            Progress::ReadAsArchive => self.describe_table(context, &format!("ark:{name}")),
        }
    }

    /// Adds a fact at the end. One that is there already keeps its place, and gets the new value.
    fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        let value = value.into();
        match self.facts.iter_mut().find(|fact| fact.name == name) {
            Some(fact) => fact.value = value,
            None => self.facts.push(Fact { name, value }),
        }
    }

    /// Sets the facts that a report begins with. Kaldi is assumed to read the file until a reason
    /// against that is found.
    fn begin(&mut self, kind: &str, is_binary: bool) {
        self.set("kind", kind);
        self.set("encoding", if is_binary { "binary" } else { "text" });
        if self.facts.iter().all(|fact| fact.name != KALDI_READS) {
            self.set(KALDI_READS, true);
        }
    }

    fn note(&mut self, sentence: impl Into<String>) {
        self.notes.push(sentence.into());
    }

    /// Records that today's Kaldi does not read the file, and why.
    fn kaldi_refuses(&mut self, reason: impl Into<String>) {
        self.set(KALDI_READS, false);
        self.note(reason);
    }

    /// The report as one JSON object, with a key for each fact.
    pub fn json(&self) -> Result<String> {
        let json = serde_json::to_string_pretty(self).map_err(Error::new)?;
        Ok(json + "\n")
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("file", &self.file)?;
        for fact in &self.facts {
            map.serialize_entry(fact.name, &fact.value)?;
        }
        map.serialize_entry("notes", &self.notes)?;
        if !self.layers.is_empty() {
            map.serialize_entry("layers", &self.layers)?;
        }
        map.end()
    }
}

/// A name that comes from the file, made short and safe to show.
fn printable(name: &str) -> String {
    excerpt(name.as_bytes())
}
