//! Recognises a file that holds one object, and reads it according to its kind.

use std::path::Path;

use serde_json::Value;

use super::{KALDI_READS, Report};
use crate::error::{Result, bail};
use crate::io::{Decode, FileKind, Reader, Wave, name_in};
use crate::matrix::FRAMES_PER_SECOND;
use crate::model::gmm::{DiagGmm, Mixtures};
use crate::model::hmm::{Topology, TransitionModel, Tree};
use crate::model::{Expected, NetworkFile, nnet1};

/// What is left to do after [`Report::describe_file`].
pub enum Progress {
    Done,
    /// The file is an archive. It must be opened again, as a table.
    ReadAsArchive,
}

/// What the first bytes of a file show.
struct Head {
    /// `None` for a text table, such as `utt2spk` or a symbol table.
    kind: Option<FileKind>,
    /// The `<Token>` that the file begins with. Empty if it begins with anything else.
    token: String,
    is_text: bool,
}

impl Head {
    /// Consumes nothing. Fails if the file is empty, or of no known kind.
    fn peek(reader: &mut Reader) -> Result<Self> {
        let mut kind = reader.kind_ahead()?;
        let token = match reader.peek()? {
            None => bail!("the file is empty"),
            Some(b'<') => reader.peek_token()?,
            Some(_) => String::new(),
        };
        // An nnet1 file may begin with its first component, without `<Nnet>`.
        if kind.is_none() && nnet1::is_marker(&token) {
            kind = Some(FileKind::Nnet1);
        }
        let is_text = reader.looks_like_text();
        // A table begins with a key, not a token. The first key of a symbol table looks like one.
        let is_text_table = is_text && (token.is_empty() || token == "<eps>");
        if kind.is_none() && !is_text_table {
            return Err(reader.expected("a Kaldi file of a known kind"));
        }
        Ok(Self {
            kind,
            token,
            is_text,
        })
    }

    /// Words that complete "It is".
    fn description(&self) -> &'static str {
        match self.kind {
            Some(kind) => kind.description(),
            None => "a text table, which is read as ark:FILE",
        }
    }

    /// The description without its article and its explanation, such as "text table".
    fn kind_name(&self) -> &'static str {
        let phrase = name_in(self.description());
        phrase
            .strip_prefix("a ")
            .or(phrase.strip_prefix("an "))
            .unwrap_or(phrase)
    }
}

impl Report {
    pub(super) fn describe_file(
        &mut self,
        reader: &mut Reader,
        subsampling: Option<usize>,
    ) -> Result<Progress> {
        let has_byte_order_mark = reader.skipped_byte_order_mark();
        let head = Head::peek(reader)?;
        self.begin(head.kind_name(), !head.is_text);

        // jebena reads past these two marks of a text editor, and Kaldi does not.
        if has_byte_order_mark {
            self.kaldi_refuses(
                "It begins with a byte-order mark, which Kaldi takes for part of a word.",
            );
        }
        if reader.starts_with(b"<Nnet3>\n")? && !reader.starts_with(b"<Nnet3>\n\n")? {
            self.kaldi_refuses("The space that Kaldi needs at the end of its first line is gone.");
        }

        match head.kind {
            Some(FileKind::Nnet1 | FileKind::Nnet2 | FileKind::Nnet3) => {
                let model = NetworkFile::decode_after(None, reader, Expected::AnyNetwork)?;
                self.describe_network(&model, subsampling)?;
            }
            Some(FileKind::Acoustic) => self.describe_acoustic_model(reader, subsampling)?,
            Some(FileKind::Gmm) if head.token == "<DiagGMM>" => {
                let gmm = DiagGmm::decode(reader)?;
                self.describe_gaussians(gmm.dim(), gmm.gaussians());
            }
            Some(FileKind::Gmm) => self.describe_mixtures(reader)?,
            Some(FileKind::Audio { is_wav }) => self.describe_audio(reader, is_wav)?,
            Some(FileKind::Array(_)) => self.describe_array(reader)?,
            Some(FileKind::Fst) => self.describe_fst(reader)?,
            Some(FileKind::Archive(_) | FileKind::FstArchive) | None
                if self.can_be_opened_again() =>
            {
                return Ok(Progress::ReadAsArchive);
            }
            _ => self.describe_other(reader, &head)?,
        }
        Ok(Progress::Done)
    }

    /// True of a regular file and of a command, but not of standard input or a named pipe.
    fn can_be_opened_again(&self) -> bool {
        Path::new(&self.file).is_file() || self.file.trim_end().ends_with('|')
    }

    /// A transition model, and the GMM or network that may follow it.
    fn describe_acoustic_model(
        &mut self,
        reader: &mut Reader,
        subsampling: Option<usize>,
    ) -> Result<()> {
        let transitions = TransitionModel::decode(reader)?;
        self.set("pdfs", transitions.pdfs());

        let next_kind = reader.kind_ahead()?;
        if reader.peek()?.is_none() {
            self.set("kind", "transition model");
        } else if next_kind == Some(FileKind::Gmm) {
            self.set("kind", "GMM acoustic model");
            self.describe_mixtures(reader)?;
            self.set_command("gmm-compute-likes");
        } else {
            let model = NetworkFile::decode_after(Some(transitions), reader, Expected::AnyNetwork)?;
            self.describe_network(&model, subsampling)?;
        }
        Ok(())
    }

    /// Decodes all of a recording, which shows whether it is damaged.
    fn describe_audio(&mut self, reader: &mut Reader, is_wav: bool) -> Result<()> {
        if is_wav {
            // Kaldi reads only 16-bit PCM, and the samples do not tell how they were stored.
            self.set(KALDI_READS, Value::Null);
        } else {
            self.kaldi_refuses(
                "Kaldi reads only WAV files, and needs a pipe that converts this one.",
            );
        }
        let wave = Wave::decode(reader)?;
        let samples = wave.channel(0).len();
        self.set("sample_rate", wave.sample_rate());
        self.set("channels", wave.channels());
        self.set("samples", samples);
        self.set("seconds", samples as f64 / f64::from(wave.sample_rate()));
        Ok(())
    }

    /// One GMM for each pdf.
    fn describe_mixtures(&mut self, reader: &mut Reader) -> Result<()> {
        let mixtures = Mixtures::decode(reader)?;
        self.set("pdfs", mixtures.pdfs());
        self.describe_gaussians(mixtures.dim(), mixtures.gaussians());
        Ok(())
    }

    fn describe_gaussians(&mut self, dim: usize, count: usize) {
        self.set("input_dim", dim);
        self.set("gaussians", count);
        // A Gaussian has a mean and a variance in each dimension, and one weight.
        self.set("parameters", count * (2 * dim + 1));
        // It multiplies both a frame's features and their squares.
        let per_frame = 2 * (count * dim) as u64;
        self.set("multiply_adds_per_second", FRAMES_PER_SECOND * per_frame);
    }

    /// Of the remaining kinds, only a topology and a tree are read to their end.
    fn describe_other(&mut self, reader: &mut Reader, head: &Head) -> Result<()> {
        if head.token == "<Topology>" {
            let topology = Topology::decode(reader)?;
            self.set("phones", topology.phones().len());
        } else if reader.sees("ContextDependency")? {
            // The report has no facts about a tree, but reading it shows whether it is damaged.
            Tree::decode(reader)?;
        } else {
            self.set(KALDI_READS, Value::Null);
            let description = head.description();
            self.note(format!(
                "It is {description}. Only its first bytes were read."
            ));
        }
        Ok(())
    }
}
