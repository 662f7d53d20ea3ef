//! The formats of transcripts, and the writing of several transcripts to one stream.

use std::fmt;
use std::str::FromStr;

use super::{TextGrid, Transcript, json, rows, subtitles};
use crate::error::{Error, Result, error, excerpt};

/// A kind of file that holds timed words. `docs/transcribe.md` shows each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The words alone, with a line for each utterance.
    Text,
    /// JSON lines: one object, on one line, for each recording.
    Json,
    /// NIST's time-marked conversation format, with a line for each word.
    Ctm,
    /// A table with a row for each word and each phone.
    Csv,
    /// SubRip subtitles.
    Srt,
    /// WebVTT subtitles.
    Vtt,
    /// Praat's annotations, with a tier of words and one of phones for each speaker.
    TextGrid,
}

impl Format {
    pub(crate) const ALL: [Self; 7] = [
        Self::Text,
        Self::Json,
        Self::Ctm,
        Self::Csv,
        Self::Srt,
        Self::Vtt,
        Self::TextGrid,
    ];

    /// The usual ending of a file's name, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "txt",
            Self::TextGrid => "TextGrid",
            _ => self.name(),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Ctm => "ctm",
            Self::Csv => "csv",
            Self::Srt => "srt",
            Self::Vtt => "vtt",
            Self::TextGrid => "textgrid",
        }
    }

    /// Another name by which it is known.
    pub(crate) fn alias(self) -> Option<&'static str> {
        match self {
            Self::Text => Some("txt"),
            Self::Json => Some("jsonl"),
            Self::Vtt => Some("webvtt"),
            _ => None,
        }
    }

    /// Whether one file can hold several recordings. The other formats do not name the recording.
    pub(crate) fn holds_several_recordings(self) -> bool {
        matches!(self, Self::Text | Self::Json | Self::Ctm | Self::Csv)
    }

    /// Whether a recording can be written utterance by utterance, before its end is known.
    pub(crate) fn can_grow(self) -> bool {
        self != Self::TextGrid
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Takes `text`, `json`, `ctm`, `csv`, `srt`, `vtt` or `textgrid` in any case, and also `txt`,
/// `jsonl` and `webvtt`.
impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_ascii_lowercase();
        let has_name = |format: &Self| format.name() == name || format.alias() == Some(&name);
        let found = Self::ALL.into_iter().find(has_name);
        found.ok_or_else(|| {
            error!(
                "there is no format \"{}\"; the formats are {}",
                excerpt(text.as_bytes()),
                Self::ALL.map(Self::name).join(", ")
            )
        })
    }
}

/// Turns transcripts into the successive pieces of one file.
///
/// They may be those of several recordings, or the successive parts of one. A header comes only
/// with the first, and subtitles are numbered throughout.
#[derive(Clone)]
pub(crate) struct Renderer {
    format: Format,
    /// Whether a line of [`Format::Text`] begins with its recording's name.
    names_recordings: bool,
    /// Whether such a line is one speaker's, and names them.
    pub names_speakers: bool,
    has_begun: bool,
    cues_written: usize,
}

impl Renderer {
    pub fn for_one_recording(format: Format) -> Self {
        Self {
            format,
            names_recordings: false,
            names_speakers: false,
            has_begun: false,
            cues_written: 0,
        }
    }

    /// Text then has a line for each recording, with its name and words, as Kaldi's `text` has.
    pub fn for_named_recordings(format: Format) -> Self {
        Self {
            names_recordings: true,
            ..Self::for_one_recording(format)
        }
    }

    pub fn render(&mut self, transcript: &Transcript) -> String {
        let header = match self.format {
            _ if self.has_begun => "",
            Format::Csv => rows::CSV_HEADER,
            Format::Vtt => subtitles::VTT_HEADER,
            _ => "",
        };
        self.has_begun = true;
        let body = match self.format {
            Format::Text if self.names_speakers => {
                rows::dialogue(transcript, self.names_recordings)
            }
            Format::Text if self.names_recordings => rows::named_text(transcript),
            Format::Text => rows::text(transcript),
            Format::Json => json::line(transcript),
            Format::Ctm => rows::ctm(transcript),
            Format::Csv => rows::csv(transcript),
            Format::Srt => subtitles::srt(transcript, &mut self.cues_written),
            Format::Vtt => subtitles::vtt(transcript),
            Format::TextGrid => TextGrid::of(transcript).to_string(),
        };
        header.to_owned() + &body
    }
}
