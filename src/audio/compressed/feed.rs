//! Checks the structure of a file while its bytes pass to symphonia.
//!
//! symphonia is made for players: it steps over what it cannot read, and plays on. For a corpus
//! that would shorten the audio in silence, and shift all later times. So it is given only whole
//! frames and pages that follow one another, and anything else is an error. Tags are left out, since
//! a flaw in a title is no reason to refuse the audio.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

use crate::audio::frame_header::{HEADER_BYTES, aac_frame_len, id3_tag_len, mp3_frame_len};
use crate::audio::{Format, Input, SharedInput, lock, unsupported};
use crate::error::{Error, Result, bail, ensure};

/// The length of an ID3v1 tag, which begins with `TAG` and ends a file.
const ID3V1_BYTES: usize = 128;
/// The most bytes to pass on at once, where a format has no parts that are checked here.
const PIECE_BYTES: usize = 1 << 12;

/// The input, as the source that symphonia reads.
pub struct Feed<'a> {
    input: SharedInput<'a>,
    format: Format,
    report: Arc<Mutex<Report>>,
    /// Checked bytes that symphonia has yet to read.
    ready: io::Cursor<Vec<u8>>,
    has_begun: bool,
    /// The number that each stream of an Ogg file must have on its next page, by its serial number.
    next_pages: HashMap<u32, u32>,
}

/// What the decoder needs to hear from the feed, once symphonia owns that.
#[derive(Default)]
pub struct Report {
    /// Why the feed stopped. symphonia may take any failure for the end of the file.
    pub error: Option<Error>,
    /// How many bytes of FLAC frames have been passed on.
    pub flac_bytes: u64,
}

impl<'a> Feed<'a> {
    pub fn new(input: SharedInput<'a>, format: Format, report: Arc<Mutex<Report>>) -> Self {
        Self {
            input,
            format,
            report,
            ready: io::Cursor::default(),
            has_begun: false,
            next_pages: HashMap::new(),
        }
    }

    /// The next part of the file. It is empty at the end.
    fn next_part(&mut self) -> Result<Vec<u8>> {
        let input = &mut *lock(&self.input);
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        match self.format {
            Format::Mp3 => next_frame(input, mp3_frame_len),
            Format::Aac => next_frame(input, aac_frame_len),
            Format::Ogg => next_ogg_page(input, &mut self.next_pages),
            Format::Flac if is_first => flac_header(input),
            Format::Flac => {
                let bytes = next_flac_bytes(input)?;
                lock(&self.report).flac_bytes += bytes.len() as u64;
                Ok(bytes)
            }
            _ => Ok(input.take_units(1, PIECE_BYTES)?.to_vec()),
        }
    }
}

impl Read for Feed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            match self.next_part() {
                Ok(part) => self.ready = io::Cursor::new(part),
                Err(error) => {
                    lock(&self.report).error.get_or_insert(error);
                    return Err(io::ErrorKind::InvalidData.into());
                }
            }
        }
        self.ready.read(buffer)
    }
}

/// The next `count` bytes, which belong to `part`. It consumes nothing.
fn look_at<'i>(input: &'i mut dyn Input, count: usize, part: &str) -> Result<&'i [u8]> {
    let bytes = input.look_ahead(count)?;
    ensure!(
        bytes.len() == count,
        "truncated: the file ends inside {part}"
    );
    Ok(bytes)
}

/// Consumes the next `count` bytes, which belong to `part`.
fn take(input: &mut dyn Input, count: usize, part: &str) -> Result<Vec<u8>> {
    look_at(input, count, part)?;
    Ok(input.take_units(count, 1)?.to_vec())
}

/// Consumes a tag or a byte of padding, if that comes next.
fn skip_tag(input: &mut dyn Input) -> Result<bool> {
    const APE_HEADER_BYTES: usize = 32;
    let head = input.look_ahead(HEADER_BYTES)?;
    let len = if let Some(len) = id3_tag_len(head) {
        len
    } else if head.starts_with(b"TAG") {
        ID3V1_BYTES as u64
    } else if head.starts_with(b"APETAGEX") {
        // The size counts all that follows the header.
        let header = look_at(input, APE_HEADER_BYTES, "a tag")?;
        APE_HEADER_BYTES as u64 + u64::from(LittleEndian::read_u32(&header[12..]))
    } else if head.starts_with(b"LYRICSBEGI") {
        // Only other tags can follow this one.
        u64::MAX
    } else if head.starts_with(&[0]) {
        return skip_final_zeros(input);
    } else {
        return Ok(false);
    };
    input.skip_to(input.position().saturating_add(len))?;
    Ok(true)
}

/// Consumes zeros that pad the end of a file. Zeros before more audio stand where audio was lost.
fn skip_final_zeros(input: &mut dyn Input) -> Result<bool> {
    while input.eat(&[0])? {}
    let rest = input.look_ahead(3)?;
    ensure!(
        matches!(rest, b"" | b"TAG" | b"APE" | b"ID3"),
        "the file is damaged: zeros stand in place of audio"
    );
    Ok(true)
}

/// The next frame of MP3 or AAC.
fn next_frame(input: &mut dyn Input, frame_len: fn(&[u8]) -> Option<usize>) -> Result<Vec<u8>> {
    while skip_tag(input)? {}
    let head = input.look_ahead(HEADER_BYTES)?;
    match frame_len(head) {
        Some(len) => take(input, len, "a frame"),
        None if head.is_empty() => Ok(Vec::new()),
        None if head.len() < HEADER_BYTES => bail!("truncated: the file ends inside a frame"),
        None => bail!("the file is damaged: no frame begins where the previous one ends"),
    }
}

/// The next page of an Ogg file. A page has a fixed header, a table of lengths, and the data.
fn next_ogg_page(input: &mut dyn Input, next_pages: &mut HashMap<u32, u32>) -> Result<Vec<u8>> {
    const FIXED_BYTES: usize = 27;
    // Where the fields of the fixed header lie.
    const FLAGS: usize = 5;
    const SERIAL_NUMBER: Range<usize> = 14..18;
    const PAGE_NUMBER: Range<usize> = 18..22;
    const CHECKSUM: Range<usize> = 22..26;
    const LENGTH_COUNT: usize = 26;
    const IS_FIRST_PAGE: u8 = 2;
    const PART: &str = "an Ogg page";

    while skip_tag(input)? {}
    if input.look_ahead(1)?.is_empty() {
        return Ok(Vec::new());
    }
    let fixed = look_at(input, FIXED_BYTES, PART)?;
    ensure!(
        fixed.starts_with(b"OggS"),
        "the file is damaged: no Ogg page begins where the previous one ends"
    );
    let header_len = FIXED_BYTES + usize::from(fixed[LENGTH_COUNT]);
    let lengths = &look_at(input, header_len, PART)?[FIXED_BYTES..];
    let data_len: usize = lengths.iter().map(|&len| usize::from(len)).sum();
    let page = take(input, header_len + data_len, PART)?;

    // The checksum is of the page with zeros in its place.
    let mut checksum = Crc32::new(0);
    checksum.process_buf_bytes(&page[..CHECKSUM.start]);
    checksum.process_buf_bytes(&[0; 4]);
    checksum.process_buf_bytes(&page[CHECKSUM.end..]);
    ensure!(
        checksum.crc() == LittleEndian::read_u32(&page[CHECKSUM]),
        "the file is damaged: an Ogg page fails its checksum"
    );

    let serial = LittleEndian::read_u32(&page[SERIAL_NUMBER]);
    let number = LittleEndian::read_u32(&page[PAGE_NUMBER]);
    let expected = next_pages.insert(serial, number.wrapping_add(1));
    if page[FLAGS] & IS_FIRST_PAGE == 0 {
        ensure!(
            expected == Some(number),
            "the file is damaged: Ogg pages are missing before page {number}"
        );
    } else if page[header_len..].starts_with(b"OpusHead") {
        return Err(unsupported(input, "Opus"));
    } else if page[header_len..].starts_with(b"Speex") {
        return Err(unsupported(input, "Speex"));
    }
    Ok(page)
}

/// Consumes all before the first frame of FLAC, and returns a header with just the first block.
///
/// That block describes the audio. The others hold tags, pictures and an index.
fn flac_header(input: &mut dyn Input) -> Result<Vec<u8>> {
    const SIGNATURE_BYTES: usize = 4;
    /// One byte for the type, and three for the length.
    const BLOCK_HEADER_BYTES: usize = 4;
    const STREAM_INFO_BYTES: usize = 34;
    const IS_LAST_BLOCK: u8 = 0x80;
    const PART: &str = "its FLAC header";

    let len = SIGNATURE_BYTES + BLOCK_HEADER_BYTES + STREAM_INFO_BYTES;
    let mut header = take(input, len, PART)?;
    let mut block_type = header[SIGNATURE_BYTES];
    header[SIGNATURE_BYTES] |= IS_LAST_BLOCK;
    while block_type & IS_LAST_BLOCK == 0 {
        let block_header = take(input, BLOCK_HEADER_BYTES, PART)?;
        block_type = block_header[0];
        input.skip_to(input.position() + u64::from(BigEndian::read_u24(&block_header[1..])))?;
    }
    Ok(header)
}

/// More bytes of FLAC frames, up to the end of the file or an ID3v1 tag there.
///
/// A frame does not give its length, so the decoder checks that all these bytes were in good frames.
fn next_flac_bytes(input: &mut dyn Input) -> Result<Vec<u8>> {
    let ahead = input.look_ahead(PIECE_BYTES + ID3V1_BYTES)?;
    let before_last_bytes = ahead.len().saturating_sub(ID3V1_BYTES);
    let count = if before_last_bytes > 0 {
        before_last_bytes
    } else if ahead.len() == ID3V1_BYTES && ahead.starts_with(b"TAG") {
        0
    } else {
        ahead.len()
    };
    let bytes = ahead[..count].to_vec();
    input.skip_to(input.position() + count as u64)?;
    Ok(bytes)
}
