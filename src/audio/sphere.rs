//! Reads NIST SPHERE files, in which telephone corpora and TIMIT come.
//!
//! The header is text, padded to the size that its second line gives. Each field has a name, a type
//! and a value. The samples follow, in blocks that hold one sample of every channel.
//!
//! ```text
//! NIST_1A
//!    1024
//! sample_rate -i 8000
//! channel_count -i 2
//! sample_coding -s4 ulaw
//! end_head
//! ```

use std::collections::HashMap;
use std::str::FromStr;

use super::samples::{SampleFormat, SampleType};
use super::{Input, needs_conversion};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::limits;

/// The length of the first two lines, which give the signature and the header's size.
const PREAMBLE_BYTES: usize = 16;
/// The LDC's converter, which also undoes shorten's compression.
const SPH2PIPE: &str = "sph2pipe -f wav -p FILE";

/// What a file says about its samples, and how many are still to come.
pub struct Header {
    pub format: SampleFormat,
    /// For each channel. `None` if the header has no count, as when sox wrote it into a pipe.
    pub samples_left: Option<usize>,
}

impl Header {
    /// Reads up to the first sample.
    pub fn read(input: &mut dyn Input) -> Result<Self> {
        let text = read_text(input)?;
        let fields = Fields::parse(&text);

        let channels = usize::from(fields.number::<u16>("channel_count")?.unwrap_or(1));
        // Some corpora give the rate as a real number.
        let Some(sample_rate) = fields.number::<f64>("sample_rate")? else {
            bail!("the SPHERE header has no sample_rate");
        };
        let sample_rate = sample_rate.round() as u32;
        ensure!(
            channels > 0 && sample_rate > 0,
            "the SPHERE file has {channels} channels at {sample_rate} Hz"
        );
        ensure!(
            channels == 1 || fields.text("channels_interleaved") != Some("FALSE"),
            "the SPHERE file's channels are not interleaved"
        );

        let sample_type = fields.sample_type(input)?;
        let format = SampleFormat {
            sample_rate,
            channels,
            sample_type,
            block_bytes: channels * sample_type.bytes(),
            is_big_endian: sample_type.bytes() > 1 && fields.is_big_endian(input)?,
        };
        let samples_left = fields.number("sample_count")?.filter(|&count| count > 0);
        Ok(Self {
            format,
            samples_left,
        })
    }

    /// Waits for at least one sample, and appends all that have arrived. Returns false at the end.
    pub fn read_samples(
        &mut self,
        input: &mut dyn Input,
        channels: &mut [Vec<f32>],
    ) -> Result<bool> {
        let wanted = self.samples_left.unwrap_or(usize::MAX);
        let count = self.format.read_blocks(input, wanted, channels)?;
        if let Some(left) = &mut self.samples_left {
            ensure!(
                count > 0 || *left == 0,
                "truncated: {left} of the SPHERE file's samples are missing"
            );
            *left -= count;
        }
        Ok(count > 0)
    }
}

/// Consumes the whole header.
fn read_text(input: &mut dyn Input) -> Result<String> {
    let truncated = || error!("truncated: the file ends inside its SPHERE header");
    let preamble = input.look_ahead(PREAMBLE_BYTES)?;
    if preamble.len() < PREAMBLE_BYTES {
        return Err(truncated());
    }
    let preamble = String::from_utf8_lossy(preamble);
    let size_line = preamble.lines().nth(1).unwrap_or_default();
    let Ok(size @ PREAMBLE_BYTES..=limits::LINE) = size_line.trim().parse() else {
        bail!("the SPHERE header's second line is not its size");
    };
    let header = input.take_units(size, 1)?;
    if header.is_empty() {
        return Err(truncated());
    }
    Ok(String::from_utf8_lossy(header).into_owned())
}

/// The values of a header's fields, by name.
struct Fields<'a>(HashMap<&'a str, &'a str>);

impl<'a> Fields<'a> {
    fn parse(header: &'a str) -> Self {
        let mut fields = HashMap::new();
        for line in header.lines().take_while(|line| line.trim() != "end_head") {
            let mut words = line.split_whitespace();
            // The word between the two is the type.
            if let (Some(name), Some(value)) = (words.next(), words.nth(1)) {
                fields.insert(name, value);
            }
        }
        Self(fields)
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).copied()
    }

    /// `None` if there is no such field.
    fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let Some(text) = self.text(name) else {
            return Ok(None);
        };
        let Ok(number) = text.parse() else {
            let shown = excerpt(text.as_bytes());
            bail!("the SPHERE header's {name} cannot be {shown}");
        };
        Ok(Some(number))
    }

    fn sample_type(&self, input: &dyn Input) -> Result<SampleType> {
        let bytes = self.number::<u8>("sample_n_bytes")?;
        // TIMIT names no coding, and nor do some old corpora of mu-law.
        let default = if bytes == Some(1) { "ulaw" } else { "pcm" };
        let coding = self.text("sample_coding").unwrap_or(default);
        match (coding, bytes) {
            ("ulaw" | "mu-law", None | Some(1)) => Ok(SampleType::MuLaw),
            ("alaw", None | Some(1)) => Ok(SampleType::ALaw),
            ("pcm", Some(1)) => Ok(SampleType::Signed8),
            ("pcm", None | Some(2)) => Ok(SampleType::Signed16),
            ("pcm", Some(3)) => Ok(SampleType::Signed24),
            ("pcm", Some(4)) => Ok(SampleType::Signed32),
            _ => {
                let coding = excerpt(coding.as_bytes());
                let problem = format!("jebena does not decode SPHERE samples coded as {coding}");
                Err(needs_conversion(input, problem, SPH2PIPE))
            }
        }
    }

    /// The field lists a sample's bytes in the order of the file, with 0 for the lowest.
    fn is_big_endian(&self, input: &dyn Input) -> Result<bool> {
        match self.text("sample_byte_format") {
            None | Some("01" | "012" | "0123") => Ok(false),
            Some("10" | "210" | "3210") => Ok(true),
            Some(other) => {
                let other = excerpt(other.as_bytes());
                let problem = format!("jebena does not decode SPHERE samples packed as {other}");
                Err(needs_conversion(input, problem, SPH2PIPE))
            }
        }
    }
}
