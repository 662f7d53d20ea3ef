//! A block matrix as a file holds it.

use super::Matrix;
use crate::error::Result;
use crate::io::{Decode, Encode, Reader, Writer};
use crate::real::Real;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlockHeader {
    Tokens,
    /// Only the count, as MixtureProbComponent wrote it.
    Bare,
}

#[derive(Clone, Debug)]
pub struct BlockFile<T: Real> {
    pub header: BlockHeader,
    pub blocks: Vec<Matrix<T>>,
}

impl BlockHeader {
    /// Also reads the number of blocks.
    pub fn read(reader: &mut Reader) -> Result<(Self, usize)> {
        let header = if reader.eat("<CuBlockMatrix>")? {
            Self::Tokens
        } else {
            Self::Bare
        };
        Ok((header, reader.count()?))
    }

    pub fn read_blocks<T: Real>(self, reader: &mut Reader, count: usize) -> Result<BlockFile<T>> {
        let blocks = reader.repeat(count, Matrix::decode)?;
        if self == Self::Tokens {
            reader.expect("</CuBlockMatrix>")?;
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
            writer.token("<CuBlockMatrix>");
        }
        writer.count(self.blocks.len());
        self.blocks.iter().for_each(|block| block.encode(writer));
        if self.header == BlockHeader::Tokens {
            writer.token("</CuBlockMatrix>");
        }
    }
}
