//! Recognises a file by its first bytes, so that a message can say what it is and which tool reads
//! it.
//!
//! The first two words are enough. A single object begins with its token, and an archive with a
//! key and then the token:
//!
//! ```text
//! <Nnet3> ...      an nnet3 network
//! \0BFM ...        one binary matrix
//! utt1 \0BFM ...   an archive of binary matrices
//! ```

use super::Reader;
use super::reader::{BINARY_MARK, BYTE_ORDER_MARK};
use super::zip::ZIP_MAGIC;
use crate::audio::Format;
use crate::error::Error;

/// The first bytes of a gzip file.
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// The first bytes of an OpenFst transducer, and so also of a binary lattice.
const FST_MAGIC: &[u8] = &[0xd6, 0xfd, 0xb2, 0x7e];

/// What a file appears to hold. The variants with a string carry their own description.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Nnet1,
    Nnet2,
    Nnet3,
    /// A transition model, and the network or GMM that follows it.
    Acoustic,
    Gmm,
    /// A single matrix or vector.
    Array(&'static str),
    /// An archive of matrices, vectors or integers, which jebena can read.
    Archive(&'static str),
    /// One recording, in any format.
    Audio {
        is_wav: bool,
    },
    /// One binary FST, such as a graph or a lattice.
    Fst,
    /// An archive of binary FSTs or lattices.
    FstArchive,
    /// Any other file that is often given by mistake, such as a decision tree.
    Other(&'static str),
}

impl FileKind {
    /// How many bytes from the start of a file are enough to recognise it.
    pub const HEAD: usize = 128;

    /// The kind of a file that begins with `head`, or `None` if it is not recognised.
    pub fn of(head: &[u8]) -> Option<Self> {
        if Format::is_audio(head) {
            let is_wav = head.get(8..12) == Some(b"WAVE");
            return Some(Self::Audio { is_wav });
        }
        if let Some(description) = describe_download(head) {
            return Some(Self::Other(description));
        }
        let head = head.strip_prefix(BINARY_MARK).unwrap_or(head);
        let mut words = head
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let first = words.next()?;
        let second = words.next().unwrap_or_default();

        if let Some(model) = Self::of_model(first, second) {
            return Some(model);
        }
        if first.starts_with(FST_MAGIC) {
            return Some(Self::Fst);
        }
        if second.starts_with(FST_MAGIC) {
            return Some(Self::FstArchive);
        }
        if let Some(description) = describe_array(first) {
            return Some(Self::Array(description));
        }
        if let Some(description) = describe_other(first, second) {
            return Some(Self::Other(description));
        }
        describe_archive(second).map(Self::Archive)
    }

    /// Whether a file that begins with `head` is compressed with gzip.
    pub fn is_gzip(head: &[u8]) -> bool {
        head.starts_with(GZIP_MAGIC)
    }

    fn of_model(first: &[u8], second: &[u8]) -> Option<Self> {
        match first {
            // nnet1 and nnet2 begin with the same token, but only nnet2 counts its components.
            b"<Nnet>" if second == b"<NumComponents>" => Some(Self::Nnet2),
            b"<Nnet>" => Some(Self::Nnet1),
            b"<Nnet3>" => Some(Self::Nnet3),
            b"<TransitionModel>" => Some(Self::Acoustic),
            b"<DIMENSION>" | b"<DiagGMM>" => Some(Self::Gmm),
            _ => None,
        }
    }

    /// Words that complete "this is".
    pub fn description(self) -> &'static str {
        match self {
            Self::Nnet1 => "an nnet1 network, which nnet-forward, nnet-copy and nnet-info read",
            Self::Nnet2 => {
                "a raw nnet2 network, which nnet-compute, raw-nnet-copy and raw-nnet-info read"
            }
            Self::Nnet3 => {
                "a raw nnet3 network, which nnet3-compute, nnet3-copy and nnet3-info read"
            }
            Self::Acoustic => {
                "an acoustic model, which hmm-info and nnet3-am-info or nnet-am-info read"
            }
            Self::Gmm => "a GMM, which Kaldi's gmm-* tools read",
            Self::Fst => "an FST, which the decoders read by its plain name",
            Self::FstArchive => {
                "an archive of lattices or FSTs, which the lattice-* tools or the decoders read as ark:FILE"
            }
            Self::Audio { is_wav: true } => {
                "a WAV file, not a table or a model; score and compute-mfcc-feats read it from a line \"key FILE\" of a wav.scp, given as scp:wav.scp"
            }
            Self::Audio { is_wav: false } => {
                "an audio file, not a table or a model; score and compute-mfcc-feats read it from a line \"key FILE\" of a wav.scp, given as scp:wav.scp"
            }
            Self::Array(description) | Self::Archive(description) | Self::Other(description) => {
                description
            }
        }
    }
}

/// A [description](FileKind::description) without its explanation, such as "a tar file".
pub fn name_in(description: &str) -> &str {
    description.split([',', ':']).next().unwrap_or_default()
}

impl Error {
    /// Adds what the file is, by its [description](FileKind::description).
    pub(crate) fn with_description(self, description: &str) -> Self {
        let plain_hint = format!("this is {}", name_in(description));
        self.with_tool_hint(format_args!("this is {description}"), plain_hint)
    }
}

impl Reader {
    /// Whether the text began with a byte-order mark, which jebena skips and Kaldi rejects.
    ///
    /// It judges by the position, so call it before anything else is read.
    pub(crate) fn skipped_byte_order_mark(&self) -> bool {
        !self.is_binary() && self.position() == BYTE_ORDER_MARK.len() as u64
    }

    /// Whether the next [`FileKind::HEAD`] bytes have no control characters other than white space.
    pub(crate) fn looks_like_text(&mut self) -> bool {
        if self.is_binary() {
            return false;
        }
        for offset in 0..FileKind::HEAD {
            if let Ok(Some(byte)) = self.peek_at(offset)
                && byte.is_ascii_control()
                && !byte.is_ascii_whitespace()
            {
                return false;
            }
        }
        true
    }
}

/// Recognises what a download leaves in place of a model.
fn describe_download(head: &[u8]) -> Option<&'static str> {
    if head.starts_with(b"version https://git-lfs") {
        Some("a Git LFS pointer, not the file that it stands for: fetch that with git lfs pull")
    } else if head.starts_with(ZIP_MAGIC) {
        Some(
            "a zip file, which jebena's score, inspect and convert read if it holds a model folder",
        )
    } else if is_tar_header(head) {
        Some("a tar file: unpack it with tar -xf")
    } else {
        None
    }
}

/// A tar file begins with a name of 100 bytes, and then a mode and two owners, each of which is 8
/// bytes of octal text. Its magic word lies beyond [`FileKind::HEAD`].
fn is_tar_header(head: &[u8]) -> bool {
    let is_octal_field = |field: &[u8]| {
        let digits = field.strip_suffix(b"\0").unwrap_or_default().trim_ascii();
        !digits.is_empty() && digits.iter().all(|digit| (b'0'..=b'7').contains(digit))
    };
    head.get(100..124)
        .is_some_and(|fields| fields.chunks(8).all(is_octal_field))
}

/// Recognises a matrix or a vector by its first word.
///
/// In the binary tokens, F is float, D double, C compressed and S sparse; M is matrix and V vector.
fn describe_array(first: &[u8]) -> Option<&'static str> {
    let description = match first {
        b"FM" | b"DM" | b"CM" | b"CM2" | b"CM3" | b"SM" => {
            "a single matrix, which copy-matrix reads by its plain name"
        }
        b"FV" | b"DV" => "a single vector, which copy-vector reads by its plain name",
        b"[" => {
            "a single matrix or vector, which copy-matrix or copy-vector reads by its plain name"
        }
        _ => return None,
    };
    Some(description)
}

/// Recognises an archive by the word after its first key.
fn describe_archive(after_key: &[u8]) -> Option<&'static str> {
    let description = match after_key {
        b"\0BFV" | b"\0BDV" => "an archive of vectors, which copy-vector reads as ark:FILE",
        [0, b'B', b'F' | b'D' | b'C' | b'S', b'M', ..] => {
            "an archive of matrices, which copy-feats reads as ark:FILE"
        }
        // A binary integer begins with its size in bytes.
        [0, b'B', 4, ..] => "an archive of integers, which copy-int-vector reads as ark:FILE",
        b"[" => "a text archive, which copy-feats or copy-vector reads as ark:FILE",
        _ => return None,
    };
    Some(description)
}

/// Recognises the remaining files of a Kaldi recipe by their first two words.
fn describe_other(first: &[u8], second: &[u8]) -> Option<&'static str> {
    describe_by_token(first)
        .or_else(|| describe_by_first_bytes(first))
        .or_else(|| describe_other_table(second))
}

fn describe_by_token(token: &[u8]) -> Option<&'static str> {
    let description = match token {
        b"<CuBlockMatrix>" => "a block matrix, which copy-block-matrix reads",
        b"ContextDependency" => "a decision tree, which nnet3-am-init reads",
        b"<Topology>" => "an HMM topology, which nnet3-am-init reads",
        b"<IvectorExtractor>" => "an i-vector extractor, which Kaldi's ivector-* tools read",
        b"<FullGMM>" => "a GMM with full covariances, which Kaldi's fgmm-* tools read",
        b"<NnetProto>" => "an nnet1 prototype, from which Kaldi's nnet-initialize makes a network",
        b"<Plda>" => "a PLDA model, which Kaldi's ivector-plda-scoring reads",
        _ => return None,
    };
    Some(description)
}

fn describe_by_first_bytes(bytes: &[u8]) -> Option<&'static str> {
    let has_utf16_mark = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if bytes.starts_with(GZIP_MAGIC) {
        Some("compressed with gzip: read it as \"gunzip -c FILE |\"")
    } else if has_utf16_mark {
        Some("UTF-16 text: save it as UTF-8")
    } else if bytes.starts_with(b"--") {
        Some("a list of options, which a tool reads as --config=FILE")
    } else {
        None
    }
}

/// Recognises a script file, or an archive of training examples, by the word after its first key.
fn describe_other_table(after_key: &[u8]) -> Option<&'static str> {
    // A script file's line is like `utt1 feats.ark:17`.
    let marker = b".ark:";
    let points_into_archive = after_key.windows(marker.len()).any(|part| part == marker);
    if after_key.ends_with(b"Eg>") {
        // Such as `<Nnet3Eg>` and `<Nnet3ChainEg>`.
        Some("an archive of training examples, which Kaldi's training tools read")
    } else if points_into_archive {
        Some("a script file, which is read as scp:FILE")
    } else {
        None
    }
}
