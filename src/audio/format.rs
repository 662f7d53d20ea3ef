//! Recognises an audio format by the first bytes of a file.

use super::Input;
use super::frame_header::{HEADER_BYTES, aac_frame_len, id3_tag_len, mp3_frame_len};
use crate::error::{Result, ensure};

/// How many bytes are enough for [`Format::by_signature`].
const SIGNATURE_BYTES: usize = 12;

/// A kind of audio file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Also RF64, its form for more than 4 GiB.
    Wav,
    Sphere,
    Aiff,
    Flac,
    Mp3,
    /// Bare frames of AAC, without an MP4 file around them.
    Aac,
    Mp4,
    Ogg,
    /// A format that jebena can name but not decode.
    Unsupported(&'static str),
}

impl Format {
    /// The format's name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wav => "WAV",
            Self::Sphere => "SPHERE",
            Self::Aiff => "AIFF",
            Self::Flac => "FLAC",
            Self::Mp3 => "MP3",
            Self::Aac => "AAC",
            Self::Mp4 => "MP4",
            Self::Ogg => "Ogg",
            Self::Unsupported(name) => name,
        }
    }

    /// The format of the audio that comes next, if it is known. It consumes any ID3 tags in front.
    pub fn recognise(input: &mut dyn Input) -> Result<Option<Self>> {
        let start = input.position();
        while let Some(len) = id3_tag_len(input.look_ahead(HEADER_BYTES)?) {
            input.skip_to(input.position() + len)?;
            // Some taggers leave padding that the tag's size does not count.
            while input.look_ahead(1)? == [0] && !starts_with_signature(input)? {
                input.take_units(1, 1)?;
            }
            ensure!(
                !input.look_ahead(1)?.is_empty(),
                "truncated: the file ends before any audio, after the ID3 tag that an MP3 file begins with"
            );
        }

        let format = match Self::by_signature(input.look_ahead(SIGNATURE_BYTES)?) {
            Some(format) => format,
            None if starts_with_frames(input, mp3_frame_len)? => Self::Mp3,
            None if starts_with_frames(input, aac_frame_len)? => Self::Aac,
            None => return Ok(None),
        };
        // Only these say where they end. A decoder of any other would run on into the next entry.
        let fits_archive = matches!(format, Self::Wav | Self::Sphere | Self::Unsupported(_));
        ensure!(
            start == 0 || fits_archive,
            "an archive cannot hold {} audio: list the files in a wav.scp, and read scp:wav.scp",
            format.name()
        );
        Ok(Some(format))
    }

    /// Whether a file that begins with `head` is audio.
    ///
    /// It asks for more than a signature of letters alone, which a table's first key could match.
    pub fn is_audio(head: &[u8]) -> bool {
        let is_text = head
            .iter()
            .take(SIGNATURE_BYTES)
            .all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        let is_archive = head
            .windows(3)
            .take(SIGNATURE_BYTES)
            .any(|at| at == b" \0B");
        match Self::by_signature(head) {
            Some(Self::Wav) => head.get(8..12) == Some(b"WAVE"),
            Some(Self::Sphere | Self::Aiff) => true,
            Some(_) => !is_text && !is_archive,
            None => {
                id3_tag_len(head).is_some()
                    || mp3_frame_len(head).is_some()
                    || aac_frame_len(head).is_some()
            }
        }
    }

    /// Recognises the formats whose files begin with fixed bytes.
    fn by_signature(head: &[u8]) -> Option<Self> {
        const SIGNATURES: [(&[u8], Format); 15] = [
            (b"RIFF", Format::Wav),
            (b"RIFX", Format::Wav),
            (b"RF64", Format::Wav),
            (b"BW64", Format::Wav),
            (b"NIST_1A\n", Format::Sphere),
            (b"fLaC", Format::Flac),
            (b"OggS", Format::Ogg),
            (b"\x1a\x45\xdf\xa3", Format::Unsupported("WebM or Matroska")),
            (b"\x30\x26\xb2\x75", Format::Unsupported("Windows Media")),
            (b"riff\x2e\x91", Format::Unsupported("Wave64")),
            (b"#!AMR", Format::Unsupported("AMR")),
            (b".snd", Format::Unsupported("Sun AU")),
            (b"caff", Format::Unsupported("CAF")),
            (b"wvpk", Format::Unsupported("WavPack")),
            (b"ajkg", Format::Unsupported("shorten")),
        ];
        if head.starts_with(b"FORM") && head.get(8..11) == Some(b"AIF") {
            return Some(Self::Aiff);
        }
        if head.get(4..8) == Some(b"ftyp") {
            return Some(Self::Mp4);
        }
        SIGNATURES
            .iter()
            .find(|(signature, _)| head.starts_with(signature))
            .map(|&(_, format)| format)
    }
}

fn starts_with_signature(input: &mut dyn Input) -> Result<bool> {
    Ok(Format::by_signature(input.look_ahead(SIGNATURE_BYTES)?).is_some())
}

/// Whether a frame comes next, and then a second one or the end of the file.
///
/// One header is too little to go by: headerless samples often begin with bytes that look like one.
fn starts_with_frames(
    input: &mut dyn Input,
    frame_len: fn(&[u8]) -> Option<usize>,
) -> Result<bool> {
    let Some(len) = frame_len(input.look_ahead(HEADER_BYTES)?) else {
        return Ok(false);
    };
    let bytes = input.look_ahead(len + HEADER_BYTES)?;
    Ok(bytes.len() < len + HEADER_BYTES || frame_len(&bytes[len..]).is_some())
}
