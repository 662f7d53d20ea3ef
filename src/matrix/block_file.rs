//! A block-diagonal matrix as a file holds it: the number of blocks, and then each as a matrix.
//!
//! ```text
//! <CuBlockMatrix> 2  [
//!   1 1 ]
//!  [
//!   10 ]
//! </CuBlockMatrix>
//! ```

use super::Matrix;
use crate::error::Result;
use crate::io::{Decode, Encode, Reader, Writer};
use crate::real::Real;

const OPENING_TOKEN: &str = "<CuBlockMatrix>";
const CLOSING_TOKEN: &str = "</CuBlockMatrix>";

/// Which of the two forms a file has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlockHeader {
    /// `<CuBlockMatrix>` and `</CuBlockMatrix>` enclose the count and the blocks.
    Tokens,
    /// There are no tokens. Kaldi's `MixtureProbComponent` wrote this form.
    Bare,
}

/// The blocks of a matrix, and the form to write them in.
#[derive(Clone, Debug)]
pub struct BlockFile<T: Real> {
    pub header: BlockHeader,
    pub blocks: Vec<Matrix<T>>,
}

impl BlockHeader {
    /// Reads all that comes before the blocks. Returns the form and the number of blocks.
    pub fn read(reader: &mut Reader) -> Result<(Self, usize)> {
        let header = if reader.eat(OPENING_TOKEN)? {
            Self::Tokens
        } else {
            Self::Bare
        };
        let count = reader.count()?;
        Ok((header, count))
    }

    /// Reads the rest, after [`read`](Self::read). The steps are apart so that a caller can choose
    /// `T` by looking at the first block.
    pub fn read_blocks<T: Real>(self, reader: &mut Reader, count: usize) -> Result<BlockFile<T>> {
        let blocks = reader.repeat(count, Matrix::decode)?;
        if self == Self::Tokens {
            reader.expect(CLOSING_TOKEN)?;
        }
        Ok(BlockFile {
            header: self,
            blocks,
        })
    }
}

impl<T: Real> Decode for BlockFile<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let (header, count) = BlockHeader::read(reader)?;
        header.read_blocks(reader, count)
    }
}

impl<T: Real> Encode for BlockFile<T> {
    fn encode(&self, writer: &mut Writer) {
        if self.header == BlockHeader::Tokens {
            writer.token(OPENING_TOKEN);
        }
        writer.count(self.blocks.len());
        for block in &self.blocks {
            block.encode(writer);
        }
        if self.header == BlockHeader::Tokens {
            writer.token(CLOSING_TOKEN);
        }
    }
}
