//! Finds out what a file is and holds, and shows that as text, JSON or a page.

mod html;
mod layers;
mod network;
mod picture;
mod table;
mod text;
mod values;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use self::layers::Layer;
use self::picture::HeatMap;
use crate::error::{Error, Result, bail, excerpt};
use crate::io::{self, Decode, FileKind, Reader};
use crate::model::gmm::{DiagGmm, Mixtures};
use crate::model::hmm::{Topology, TransitionModel, Tree};
use crate::model::{Form, ModelFile, nnet1};

#[derive(Default)]
pub struct Report {
    file: String,
    /// In the order in which they are shown. Text has spaces for the underscores of a name.
    facts: Vec<(&'static str, Value)>,
    notes: Vec<String>,
    layers: Vec<Layer>,
    heat_maps: Vec<HeatMap>,
    /// Why a file that was recognised could not be read to its end.
    pub failure: Option<Error>,
}

/// `name` is an extended file name or a table. `subsampling` is for an nnet3 model, and is guessed if absent.
pub fn inspect(name: &str, subsampling: Option<usize>) -> Result<Report> {
    let mut report = Report {
        file: name.to_owned(),
        ..Report::default()
    };
    let outcome = match io::is_read_specifier(name) {
        true => report.table(name),
        false => io::read_with(name, |reader| report.single_file(reader, subsampling)).and_then(
            |is_archive| {
                if is_archive {
                    report.table(&format!("ark:{name}"))
                } else {
                    Ok(())
                }
            },
        ),
    };
    match outcome {
        Err(error) if report.facts.is_empty() => return Err(error),
        Err(error) => {
            report.set(KALDI_READS, Value::Null);
            report.set("error", error.to_string());
            report.failure = Some(error);
        }
        Ok(()) => {}
    }
    Ok(report)
}

const KALDI_READS: &str = "kaldi_reads_it";

impl Report {
    fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        match self.facts.iter_mut().find(|fact| fact.0 == name) {
            Some(fact) => fact.1 = value.into(),
            None => self.facts.push((name, value.into())),
        }
    }

    /// Kaldi is taken to read the file until something speaks against it.
    fn begin(&mut self, kind: &str, is_binary: bool) {
        self.set("kind", kind);
        self.set("encoding", if is_binary { "binary" } else { "text" });
        if self.facts.iter().all(|fact| fact.0 != KALDI_READS) {
            self.set(KALDI_READS, true);
        }
    }

    fn kaldi_refuses(&mut self, reason: String) {
        self.set(KALDI_READS, false);
        self.notes.push(reason);
    }

    /// Returns whether it is an archive, which is left to be read as a table.
    fn single_file(&mut self, reader: &mut Reader, subsampling: Option<usize>) -> Result<bool> {
        let (has_mark, kind) = (reader.skipped_byte_order_mark(), reader.kind_ahead()?);
        let Some(first_byte) = reader.peek()? else {
            bail!("the file is empty")
        };
        let token = if first_byte == b'<' {
            reader.peek_token()?
        } else {
            String::new()
        };
        let (kind, is_text) = (
            kind.or(nnet1::is_marker(&token).then_some(FileKind::Nnet1)),
            reader.looks_like_text(),
        );
        // A table of symbols begins with <eps>.
        if kind.is_none() && !(is_text && ["", "<eps>"].contains(&token.as_str())) {
            return Err(reader.expected("a Kaldi file of a known kind"));
        }
        let description = kind.map_or(
            "a text table, which is read as ark:FILE",
            FileKind::description,
        );
        let name = description.split([',', ':']).next().unwrap_or_default();
        self.begin(
            name.strip_prefix("a ")
                .or(name.strip_prefix("an "))
                .unwrap_or(name),
            !is_text,
        );
        if has_mark {
            self.kaldi_refuses(
                "It begins with a byte-order mark, which Kaldi takes for part of a word.".into(),
            );
        }
        if reader.starts_with(b"<Nnet3>\n")? && !reader.starts_with(b"<Nnet3>\n\n")? {
            self.kaldi_refuses(
                "The space that Kaldi needs at the end of its first line is gone.".into(),
            );
        }
        match kind {
            Some(FileKind::Nnet1 | FileKind::Nnet2 | FileKind::Nnet3) => self.network(
                ModelFile::decode_after(None, reader, None, Form::Raw)?,
                subsampling,
            )?,
            Some(FileKind::Acoustic) => self.acoustic_model(reader, subsampling)?,
            Some(FileKind::Gmm) if token == "<DiagGMM>" => {
                let mixture = DiagGmm::decode(reader)?;
                self.gaussians(mixture.dim(), mixture.gaussians());
            }
            Some(FileKind::Gmm) => self.mixtures(reader)?,
            Some(FileKind::Array(_)) => self.array(reader)?,
            Some(FileKind::Archive(_)) | None if self.can_be_read_again() => return Ok(true),
            _ if token == "<Topology>" => {
                self.set("phones", Topology::decode(reader)?.phones().len())
            }
            _ if reader.sees("ContextDependency")? => drop(Tree::decode(reader)?),
            _ => {
                self.set(KALDI_READS, Value::Null);
                self.notes.push(format!(
                    "It is {description}. Only its first bytes were read."
                ));
            }
        }
        Ok(false)
    }

    fn can_be_read_again(&self) -> bool {
        std::path::Path::new(&self.file).is_file() || self.file.trim_end().ends_with('|')
    }

    fn acoustic_model(&mut self, reader: &mut Reader, subsampling: Option<usize>) -> Result<()> {
        let transitions = TransitionModel::decode(reader)?;
        self.set("pdfs", transitions.pdfs());
        match (reader.kind_ahead()?, reader.peek()?) {
            (_, None) => self.set("kind", "transition model"),
            (Some(FileKind::Gmm), _) => {
                self.set("kind", "GMM acoustic model");
                self.mixtures(reader)?;
                self.runs_with("gmm-compute-likes");
            }
            _ => self.network(
                ModelFile::decode_after(Some(transitions), reader, None, Form::Acoustic)?,
                subsampling,
            )?,
        }
        Ok(())
    }

    fn mixtures(&mut self, reader: &mut Reader) -> Result<()> {
        let mixtures = Mixtures::decode(reader)?;
        self.set("pdfs", mixtures.pdfs());
        self.gaussians(mixtures.dim(), mixtures.gaussians());
        Ok(())
    }

    /// Each has a weight, and a mean and a variance in each dimension.
    fn gaussians(&mut self, dim: usize, count: usize) {
        self.set("input_dim", dim);
        self.set("gaussians", count);
        self.set("parameters", count * (2 * dim + 1));
        self.set(
            "multiply_adds_per_second",
            layers::FRAMES_PER_SECOND * 2 * (count * dim) as u64,
        );
    }

    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self).map_err(Error::new)? + "\n")
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("file", &self.file)?;
        self.facts
            .iter()
            .try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.serialize_entry("notes", &self.notes)?;
        if !self.layers.is_empty() {
            map.serialize_entry("layers", &self.layers)?;
        }
        map.end()
    }
}

/// A name from a file, made short and safe to show.
fn shown(name: &str) -> String {
    excerpt(name.as_bytes())
}
