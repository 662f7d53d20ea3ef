//! Recognises a file by its first bytes, so that a message can say what it is and which tool reads it.

use super::Reader;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Nnet1,
    Nnet2,
    Nnet3,
    /// A transition model, and whatever follows it.
    Acoustic,
    Gmm,
    /// A matrix or a vector.
    Array(&'static str),
    /// One whose entries we read.
    Archive(&'static str),
    Other(&'static str),
}

impl FileKind {
    /// Bytes that are enough to tell.
    pub const HEAD: usize = 128;

    pub fn of(head: &[u8]) -> Option<Self> {
        let head = head.strip_prefix(b"\0B").unwrap_or(head);
        let mut words = head
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let (first, second) = (words.next()?, words.next().unwrap_or_default());
        Some(match (first, second) {
            (b"<Nnet>", b"<NumComponents>") => Self::Nnet2,
            (b"<Nnet>", _) => Self::Nnet1,
            (b"<Nnet3>", _) => Self::Nnet3,
            (b"<TransitionModel>", _) => Self::Acoustic,
            (b"<DIMENSION>" | b"<DiagGMM>", _) => Self::Gmm,
            _ => (describe_array(first).map(Self::Array))
                .or_else(|| describe_other(first, second).map(Self::Other))
                .or_else(|| describe_archive(second).map(Self::Archive))?,
        })
    }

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
            Self::Array(description) | Self::Archive(description) | Self::Other(description) => {
                description
            }
        }
    }
}

impl Reader {
    /// To be asked before anything is read. Kaldi does not know the mark.
    pub(crate) fn skipped_byte_order_mark(&self) -> bool {
        !self.is_binary() && self.position() == 3
    }

    /// Judges by the bytes that [`kind_ahead`](Self::kind_ahead) looks at.
    pub(crate) fn looks_like_text(&mut self) -> bool {
        let is_control = |byte: u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        !self.is_binary()
            && !(0..FileKind::HEAD)
                .any(|at| matches!(self.peek_at(at), Ok(Some(byte)) if is_control(byte)))
    }
}

fn describe_array(first: &[u8]) -> Option<&'static str> {
    Some(match first {
        b"FM" | b"DM" | b"CM" | b"CM2" | b"CM3" | b"SM" => {
            "a single matrix, which copy-matrix reads by its plain name"
        }
        b"FV" | b"DV" => "a single vector, which copy-vector reads by its plain name",
        b"[" => {
            "a single matrix or vector, which copy-matrix or copy-vector reads by its plain name"
        }
        _ => return None,
    })
}

fn describe_archive(second: &[u8]) -> Option<&'static str> {
    Some(match second {
        b"\0BFV" | b"\0BDV" => "an archive of vectors, which copy-vector reads as ark:FILE",
        [0, b'B', b'F' | b'D' | b'C' | b'S', b'M', ..] => {
            "an archive of matrices, which copy-feats reads as ark:FILE"
        }
        [0, b'B', 4, ..] => "an archive of integers, which copy-int-vector reads as ark:FILE",
        b"[" => "a text archive, which copy-feats or copy-vector reads as ark:FILE",
        _ => return None,
    })
}

fn describe_other(first: &[u8], second: &[u8]) -> Option<&'static str> {
    Some(match (first, second) {
        (b"<CuBlockMatrix>", _) => "a block matrix, which copy-block-matrix reads",
        (b"ContextDependency", _) => "a decision tree, which nnet3-am-init reads",
        (b"<Topology>", _) => "an HMM topology, which nnet3-am-init reads",
        (b"<IvectorExtractor>", _) => "an i-vector extractor, which Kaldi's ivector-* tools read",
        (b"<FullGMM>", _) => "a GMM with full covariances, which Kaldi's fgmm-* tools read",
        (b"<NnetProto>", _) => {
            "an nnet1 prototype, from which Kaldi's nnet-initialize makes a network"
        }
        (b"<Plda>", _) => "a PLDA model, which Kaldi's ivector-plda-scoring reads",
        ([0x1f, 0x8b, ..], _) => "compressed with gzip: read it as \"gunzip -c FILE |\"",
        ([0xd6, 0xfd, 0xb2, 0x7e, ..], _) => "an FST, which Kaldi's decoders read",
        ([b'R', b'I', b'F', b'F', ..], _) => {
            "a WAV file, from which features must be computed first"
        }
        ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => "UTF-16 text: save it as UTF-8",
        ([b'-', b'-', ..], _) => "a list of options, which a tool reads as --config=FILE",
        (_, [0xd6, 0xfd, 0xb2, 0x7e, ..]) => {
            "an archive of lattices or FSTs, which Kaldi's lattice-* and fst* tools read"
        }
        _ if second.ends_with(b"Eg>") => {
            "an archive of training examples, which Kaldi's training tools read"
        }
        _ if second.windows(5).any(|part| part == b".ark:") => {
            "a script file, which is read as scp:FILE"
        }
        _ => return None,
    })
}
