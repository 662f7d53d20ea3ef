//! Errors for audio that jebena cannot read, each with a command that converts it.

use std::fmt::Display;

use crate::error::Error;
use crate::io::Reader;

/// Converts almost any audio to WAV. In this and the other commands, `FILE` stands for the input.
pub const FFMPEG: &str = "ffmpeg -v error -i FILE -f wav -";

/// How many bytes are enough to recognise each format below.
const SIGNATURE_BYTES: usize = 12;

/// An error whose hint is to read the file through `command`.
pub fn needs_conversion(reader: &Reader, problem: impl Display, command: &str) -> Error {
    let name = reader.name();
    let is_pipe = name.trim_end().ends_with('|');
    let is_file = name != "standard input" && !is_pipe;
    let command = if is_file {
        command.replace("FILE", name)
    } else {
        command.to_owned()
    };
    Error::new(problem).with_hint(format_args!("read it through a pipe: \"{command} |\""))
}

/// The error for a stream that does not begin as a WAV file. It names the format, if that is known.
pub fn not_wave(reader: &mut Reader) -> Error {
    let available = (0..SIGNATURE_BYTES)
        .take_while(|&offset| matches!(reader.peek_at(offset), Ok(Some(_))))
        .count();
    let (format, command) = match reader.ahead(available) {
        [b'f', b'L', b'a', b'C', ..] => ("FLAC", "flac -cds FILE"),
        [b'N', b'I', b'S', b'T', b'_', ..] => ("NIST SPHERE", "sph2pipe -f wav -p FILE"),
        // AAC comes first, since its frames begin with bytes in the range of MP3's.
        [0xff, 0xf1 | 0xf9, ..] => ("AAC", FFMPEG),
        [b'I', b'D', b'3', ..] | [0xff, 0xe2..=0xfd, ..] => ("MP3", FFMPEG),
        [b'O', b'g', b'g', b'S', ..] => ("Ogg", FFMPEG),
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => ("MP4", FFMPEG),
        [0x1a, 0x45, 0xdf, 0xa3, ..] => ("WebM", FFMPEG),
        [b'F', b'O', b'R', b'M', ..] => ("AIFF", FFMPEG),
        [b'R', b'F', b'6', b'4', ..] => ("RF64", FFMPEG),
        _ => return reader.expected("a WAV file, which begins with RIFF"),
    };
    let problem = format!("expected a WAV file, found {format} audio");
    needs_conversion(reader, problem, command)
}
