//! Finds the lengths of the parts that MP3 and bare AAC files are made of.
//!
//! Such a file has no header of its own. It is a row of frames, each with a few bytes in front that
//! give its length, and tags with titles and pictures may stand before, between and after them.

/// Enough bytes for any header here.
pub const HEADER_BYTES: usize = 10;

/// Kilobits per second, by the index in an MP3 frame's header. 0 marks an index without a rate.
const MPEG1_BIT_RATES: [usize; 16] = [
    0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0,
];
const MPEG2_BIT_RATES: [usize; 16] = [
    0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0,
];
/// MPEG-2 has half of each of these, and MPEG-2.5 a quarter.
const MPEG1_SAMPLE_RATES: [usize; 3] = [44100, 48000, 32000];
/// The shortest header of an AAC frame.
const AAC_HEADER_BYTES: usize = 7;

/// The length of the MP3 frame that `bytes` begin with, if they begin with one.
///
/// ```text
/// 11111111 111VV01x BBBBRRPx    version, bit rate, sample rate, one byte of padding
/// ```
pub fn mp3_frame_len(bytes: &[u8]) -> Option<usize> {
    let &[0xff, second, third, ..] = bytes else {
        return None;
    };
    if second & 0b1110_0110 != 0b1110_0010 {
        return None;
    }
    let (bit_rates, samples, rate_divisor) = match (second >> 3) & 0b11 {
        0b11 => (MPEG1_BIT_RATES, 1152, 1),
        0b10 => (MPEG2_BIT_RATES, 576, 2),
        0b00 => (MPEG2_BIT_RATES, 576, 4),
        _ => return None,
    };
    let bytes_per_second = bit_rates[usize::from(third >> 4)] * 1000 / 8;
    let sample_rate = MPEG1_SAMPLE_RATES.get(usize::from((third >> 2) & 0b11))? / rate_divisor;
    let padding = usize::from((third >> 1) & 1);
    (bytes_per_second > 0).then(|| samples * bytes_per_second / sample_rate + padding)
}

/// The length of the AAC frame that `bytes` begin with, if they begin with one. The format is ADTS.
///
/// ```text
/// 11111111 1111x00x xxxxxxxx xxxxxxLL LLLLLLLL LLLxxxxx    length
/// ```
pub fn aac_frame_len(bytes: &[u8]) -> Option<usize> {
    let &[0xff, second, _, high, middle, low, ..] = bytes else {
        return None;
    };
    let len = usize::from(high & 0b11) << 11 | usize::from(middle) << 3 | usize::from(low >> 5);
    (second & 0b1111_0110 == 0b1111_0000 && len > AAC_HEADER_BYTES).then_some(len)
}

/// The length of the ID3v2 tag that `bytes` begin with, if they begin with one.
pub fn id3_tag_len(bytes: &[u8]) -> Option<u64> {
    const HAS_FOOTER: u8 = 0x10;
    let [b'I', b'D', b'3', 2..=4, _, flags, size @ ..] = *bytes.first_chunk::<HEADER_BYTES>()?
    else {
        return None;
    };
    // Each byte of the size holds seven bits.
    let body_len = size
        .iter()
        .fold(0, |len, byte| len << 7 | u64::from(byte & 0x7f));
    // A footer is a copy of the header.
    let headers = if flags & HAS_FOOTER == 0 { 1 } else { 2 };
    Some(headers * HEADER_BYTES as u64 + body_len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_give_their_lengths() {
        // 128 kbit/s at 44.1 kHz, without and with padding; then 8 kbit/s at 8 kHz.
        assert_eq!(mp3_frame_len(b"\xff\xfb\x90"), Some(417));
        assert_eq!(mp3_frame_len(b"\xff\xfb\x92"), Some(418));
        assert_eq!(mp3_frame_len(b"\xff\xe3\x18"), Some(72));
        assert_eq!(mp3_frame_len(b"\xff\xff\xff"), None);
        assert_eq!(aac_frame_len(b"\xff\xf1\x6c\x40\x21\x3f"), Some(265));
        assert_eq!(id3_tag_len(b"ID3\x04\0\0\0\0\x01\x01"), Some(139));
    }
}
