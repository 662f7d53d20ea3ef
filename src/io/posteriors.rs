//! Posteriors: for each frame of an utterance, some ids with a weight each.
//!
//! The ids are mostly transition-ids. An alignment gives one id to a frame, with the weight 1, and
//! a lattice gives several. These are two frames, with one id and with two:
//!
//! ```text
//! text      [ 7 1 ] [ 7 0.25 9 0.75 ]
//! binary    2   1 7 1.0   2 7 0.25 9 0.75       the frames are counted, and the pairs of each
//! ```

use super::{Decode, Encode, Reader, Writer};
use crate::error::Result;

/// One id of a frame, with its weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Posterior {
    pub id: i32,
    pub weight: f32,
}

/// The posteriors of an utterance. A frame may have none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Posteriors {
    /// Those of all frames, in order.
    entries: Vec<Posterior>,
    /// For each frame, where its entries end.
    frame_ends: Vec<usize>,
}

impl Posteriors {
    /// Gives each frame its one id, with the weight 1.
    pub fn of_alignment(alignment: impl IntoIterator<Item = i32>) -> Self {
        let mut posteriors = Self::default();
        for id in alignment {
            posteriors.push_frame([Posterior { id, weight: 1.0 }]);
        }
        posteriors
    }

    /// Adds a frame at the end.
    pub fn push_frame(&mut self, frame: impl IntoIterator<Item = Posterior>) {
        self.entries.extend(frame);
        self.frame_ends.push(self.entries.len());
    }

    pub fn frame_count(&self) -> usize {
        self.frame_ends.len()
    }

    /// Multiplies the weights of each frame by `factor_of` its index. A factor of 0 empties it.
    pub fn scaled(&self, factor_of: impl Fn(usize) -> f32) -> Self {
        let mut scaled = Self::default();
        for (index, frame) in self.frames().enumerate() {
            let factor = factor_of(index);
            let kept = if factor == 0.0 { &[] } else { frame };
            scaled.push_frame(kept.iter().map(|posterior| posterior.scaled(factor)));
        }
        scaled
    }

    /// The entries of each frame.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = &[Posterior]> {
        let mut start = 0;
        self.frame_ends.iter().map(move |&end| {
            let frame = &self.entries[start..end];
            start = end;
            frame
        })
    }
}

impl Posterior {
    pub fn scaled(self, factor: f32) -> Self {
        Self {
            id: self.id,
            weight: self.weight * factor,
        }
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let id = reader.int()?;
        let weight = reader.real()?;
        Ok(Self { id, weight })
    }
}

/// Reads one frame of the text form, which must end on its line.
fn read_text_frame(reader: &mut Reader) -> Result<Vec<Posterior>> {
    if !reader.eat_bytes(b"[")? {
        let error = reader.expected("[ to begin the posteriors of a frame");
        return Err(error.with_hint("ali-to-post makes posteriors of alignments"));
    }
    let mut frame = Vec::new();
    loop {
        if reader.at_line_end()? {
            return Err(reader.expected("] to end the posteriors of a frame"));
        }
        if reader.eat_bytes(b"]")? {
            return Ok(frame);
        }
        frame.push(Posterior::read(reader)?);
    }
}

impl Decode for Posteriors {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut posteriors = Self::default();
        if reader.is_binary() {
            for _ in 0..reader.count()? {
                let count = reader.count()?;
                posteriors.push_frame(reader.repeat(count, Posterior::read)?);
            }
        } else {
            while !reader.at_line_end()? {
                posteriors.push_frame(read_text_frame(reader)?);
            }
        }
        Ok(posteriors)
    }
}

impl Encode for Posteriors {
    fn encode(&self, writer: &mut Writer) {
        let is_binary = writer.is_binary();
        if is_binary {
            writer.count(self.frame_count());
        }
        for frame in self.frames() {
            if is_binary {
                writer.count(frame.len());
            } else {
                writer.token("[");
            }
            for posterior in frame {
                writer.int(posterior.id);
                writer.real(posterior.weight);
            }
            if !is_binary {
                writer.token("]");
            }
        }
        writer.newline();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::{Encoding, read_bytes, to_bytes};

    #[test]
    fn both_encodings_keep_every_frame() {
        let text = "[ 7 1 ] [ ] [ 7 0.25 9 0.75 ] \n";
        let posteriors: Posteriors = read_bytes(text).unwrap();
        let lengths: Vec<usize> = posteriors.frames().map(<[_]>::len).collect();
        assert_eq!(lengths, [1, 0, 2]);
        let written = to_bytes(&posteriors, Encoding::Text).unwrap();
        assert_eq!(written, text.as_bytes());
        let binary = to_bytes(&posteriors, Encoding::Binary).unwrap();
        assert_eq!(read_bytes::<Posteriors>(binary).unwrap(), posteriors);
    }

    #[test]
    fn an_alignment_or_an_open_bracket_is_refused() {
        for (text, cause) in [("7 7 9\n", "ali-to-post"), ("[ 7 1\n", "] to end")] {
            let error = read_bytes::<Posteriors>(text).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
