//! Reads the one thing of an MP4 file that symphonia leaves out: which part of the track is meant.
//!
//! An AAC encoder puts silence before the audio, and fills up its last frame. The track's edit list
//! says where the audio lies between the two. A file is a tree of boxes, each with a size and a name:
//!
//! ```text
//! moov ─ mvhd                 the movie's ticks per second
//!      └ trak ─ tkhd          the track's number
//!             ├ mdia ─ mdhd   the track's ticks per second
//!             └ edts ─ elst   the start, in the track's ticks, and the length, in the movie's
//! ```

use byteorder::{BigEndian, ReadBytesExt};

use crate::error::{Result, ensure};

/// The part of a track that is meant to be heard, in samples.
pub struct Edit {
    pub start: u64,
    /// `None` if it runs to the end of the track.
    pub len: Option<u64>,
}

/// Fails if the file ends inside one of its outermost boxes, or before the one that describes it.
pub fn check_complete(file: &[u8]) -> Result<()> {
    let mut boxes = Boxes(file);
    let movies = boxes.by_ref().filter(|item| item.name == b"moov").count();
    let is_whole = boxes.0.is_empty() || boxes.0.starts_with(b"TAG");
    ensure!(is_whole, "truncated: the file ends inside an MP4 box");
    ensure!(
        movies > 0,
        "truncated: the MP4 file ends before its index, the moov box"
    );
    Ok(())
}

/// The edit of one track, unless it has none, or several parts.
pub fn find_edit(file: &[u8], track_id: u32, sample_rate: u32) -> Option<Edit> {
    let movie = child(file, b"moov")?;
    let track = Boxes(movie)
        .filter(|item| item.name == b"trak")
        .map(|item| item.body)
        .find(|track| child(track, b"tkhd").and_then(field_after_dates) == Some(track_id))?;
    let movie_ticks = field_after_dates(child(movie, b"mvhd")?)?;
    let track_ticks = field_after_dates(child(child(track, b"mdia")?, b"mdhd")?)?;
    let to_samples = |ticks: u64, ticks_per_second: u32| {
        let scaled = ticks.checked_mul(sample_rate.into())?;
        (ticks_per_second > 0).then(|| scaled.div_ceil(ticks_per_second.into()))
    };

    let mut list = child(child(track, b"edts")?, b"elst")?;
    let width = time_width(list)?;
    let _version_and_flags = list.read_u32::<BigEndian>().ok()?;
    let mut edits = Vec::new();
    for _ in 0..list.read_u32::<BigEndian>().ok()? {
        let len = list.read_uint::<BigEndian>(width).ok()?;
        let start = list.read_int::<BigEndian>(width).ok()?;
        let _speed = list.read_u32::<BigEndian>().ok()?;
        // A negative start marks a pause, which holds nothing of the track.
        if let Ok(start) = u64::try_from(start) {
            edits.push(Edit {
                start: to_samples(start, track_ticks)?,
                len: to_samples(len, movie_ticks).filter(|&len| len > 0),
            });
        }
    }
    let [edit] = edits.try_into().ok()?;
    Some(edit)
}

/// The bytes in a date or a duration of this box, which depend on its version.
fn time_width(body: &[u8]) -> Option<usize> {
    Some(if *body.first()? == 0 { 4 } else { 8 })
}

/// The number that follows the version and two dates, in `mvhd`, `tkhd` and `mdhd`.
fn field_after_dates(body: &[u8]) -> Option<u32> {
    let mut field = body.get(4 + 2 * time_width(body)?..)?;
    field.read_u32::<BigEndian>().ok()
}

/// The body of the first box of that name in `parent`.
fn child<'a>(parent: &'a [u8], name: &[u8; 4]) -> Option<&'a [u8]> {
    Some(Boxes(parent).find(|item| item.name == name)?.body)
}

struct Mp4Box<'a> {
    name: &'a [u8; 4],
    body: &'a [u8],
}

/// Walks over a row of boxes, and holds the bytes that are left. It stops at a box that does not fit.
struct Boxes<'a>(&'a [u8]);

impl<'a> Iterator for Boxes<'a> {
    type Item = Mp4Box<'a>;

    fn next(&mut self) -> Option<Mp4Box<'a>> {
        const RUNS_TO_THE_END: u32 = 0;
        const LONG_SIZE_FOLLOWS: u32 = 1;
        let mut header = self.0;
        let short_size = header.read_u32::<BigEndian>().ok()?;
        let (name, mut rest) = header.split_first_chunk()?;
        let size = match short_size {
            RUNS_TO_THE_END => self.0.len(),
            LONG_SIZE_FOLLOWS => rest.read_u64::<BigEndian>().ok()?.try_into().ok()?,
            size => size as usize,
        };
        let header_len = self.0.len() - rest.len();
        let body = self.0.get(header_len..size)?;
        self.0 = &self.0[size..];
        Some(Mp4Box { name, body })
    }
}
