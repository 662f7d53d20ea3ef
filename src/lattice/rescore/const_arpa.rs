//! Kaldi's compact n-gram model, `G.carpa`.
//!
//! The n-grams form a tree, in an array of 32-bit *cells*. A *node* stands for a word sequence:
//!
//! ```text
//! | log-probability | back-off | children | word | child | word | child | ...     sorted by word
//! ```
//!
//! An even `child` is the log-probability of an n-gram that needs no node. Half of an odd one is the
//! distance to the child's node if it is positive, and else minus an index into a table of far nodes.
//! Another table has the node of each single word. Both tables hold a cell's index plus 1, or 0.
//!
//! The file is used where it lies, so each index is checked when it is followed.

use std::sync::Arc;

use bytes::Bytes;

use super::{Prediction, WordScorer};
use crate::error::{Error, Result, ensure, error};
use crate::io::{Decode, Reader};
use crate::limits;

const CELL_BYTES: usize = 4;
const ADDRESS_BYTES: usize = 8;
/// The places of a node's fields, after its log-probability.
const BACK_OFF: usize = 1;
const CHILD_COUNT: usize = 2;
const FIRST_CHILD: usize = 3;

#[derive(Clone)]
pub(crate) struct ConstArpa {
    /// The file that errors name.
    name: Arc<str>,
    header: Header,
    cells: Bytes,
    word_nodes: Bytes,
    far_nodes: Bytes,
}

#[derive(Clone, Copy)]
struct Header {
    sentence_start: u32,
    sentence_end: u32,
    /// It stands in for each word that the model lacks.
    unknown_word: Option<u32>,
    order: usize,
}

/// An n-gram of the model.
struct Ngram {
    log_probability: f32,
    node: Option<usize>,
}

impl Header {
    fn read(reader: &mut Reader) -> Result<Self> {
        let header = Self {
            sentence_start: reader.count()? as u32,
            sentence_end: reader.count()? as u32,
            unknown_word: u32::try_from(reader.int()?).ok(),
            order: reader.count()?,
        };
        ensure!(
            (1..=limits::NGRAM_ORDER).contains(&header.order),
            "the order of the n-grams is {}, and not from 1 to the limit of {}",
            header.order,
            limits::NGRAM_ORDER
        );
        Ok(header)
    }
}

/// The bytes of an integer of `N` bytes, which come after a byte that gives that size.
fn sized_integer<const N: usize>(reader: &mut Reader) -> Result<[u8; N]> {
    if !reader.eat_bytes(&[N as u8])? {
        return Err(reader.expected(format_args!("an integer of {N} bytes")));
    }
    reader.array()
}

/// Reads a table of nodes between the tags `<name>` and `</name>`.
fn read_addresses(reader: &mut Reader, name: &str) -> Result<Bytes> {
    reader.expect(&format!("<{name}>"))?;
    let count = reader.count()?;
    let addresses = reader.shared_bytes(count.saturating_mul(ADDRESS_BYTES))?;
    reader.expect(&format!("</{name}>"))?;
    Ok(addresses)
}

/// Reads an array of the older format, in which each value has its own size byte.
fn read_old_array<const N: usize>(reader: &mut Reader) -> Result<Bytes> {
    let count = reader.count()?;
    Ok(reader
        .repeat(count, sized_integer::<N>)?
        .into_flattened()
        .into())
}

impl Decode for ConstArpa {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if !reader.is_binary() {
            let error = reader.expected("a binary language model");
            return Err(error.with_hint("Kaldi's arpa-to-const-arpa makes one from an ARPA file"));
        }
        let name = reader.name().into();
        let has_no_tags = reader.peek()? == Some(size_of::<i32>() as u8);
        if has_no_tags {
            return Ok(Self {
                name,
                header: Header::read(reader)?,
                cells: read_old_array::<CELL_BYTES>(reader)?,
                word_nodes: read_old_array::<ADDRESS_BYTES>(reader)?,
                far_nodes: read_old_array::<ADDRESS_BYTES>(reader)?,
            });
        }

        reader.expect("<ConstArpaLm>")?;
        reader.expect("<LmInfo>")?;
        let header = Header::read(reader)?;
        reader.expect("</LmInfo>")?;
        reader.expect("<LmStates>")?;
        let count = i64::from_le_bytes(sized_integer(reader)?);
        let count = usize::try_from(count).map_err(|_| error!("there cannot be {count} cells"))?;
        let cells = reader.shared_bytes(count.saturating_mul(CELL_BYTES))?;
        reader.expect("</LmStates>")?;
        let word_nodes = read_addresses(reader, "LmUnigram")?;
        let far_nodes = read_addresses(reader, "LmOverflow")?;
        reader.expect("</ConstArpaLm>")?;
        Ok(Self {
            name,
            header,
            cells,
            word_nodes,
            far_nodes,
        })
    }
}

/// The node at `index` in a table of nodes.
fn address(table: &[u8], index: usize) -> Option<usize> {
    let (addresses, _) = table.as_chunks::<ADDRESS_BYTES>();
    let address = u64::from_le_bytes(*addresses.get(index)?).checked_sub(1)?;
    Some(usize::try_from(address).unwrap_or(usize::MAX))
}

impl ConstArpa {
    #[cold]
    fn damaged(&self) -> Error {
        error!("the language model is damaged: an n-gram lies outside it").in_file(&self.name)
    }

    /// `count` cells, from `offset` cells after the start of `node`.
    fn cells(&self, node: usize, offset: usize, count: usize) -> Result<&[[u8; CELL_BYTES]]> {
        let (cells, _) = self.cells.as_chunks::<CELL_BYTES>();
        let rest = cells.get(node.saturating_add(offset)..);
        rest.and_then(|rest| rest.get(..count))
            .ok_or_else(|| self.damaged())
    }

    fn float(&self, node: usize, offset: usize) -> Result<f32> {
        Ok(f32::from_le_bytes(self.cells(node, offset, 1)?[0]))
    }

    /// The pairs of a word and a child.
    fn children(&self, node: usize) -> Result<&[[[u8; CELL_BYTES]; 2]]> {
        let count = u32::from_le_bytes(self.cells(node, CHILD_COUNT, 1)?[0]) as usize;
        let (children, _) = self
            .cells(node, FIRST_CHILD, count.saturating_mul(2))?
            .as_chunks();
        Ok(children)
    }

    fn ngram_at(&self, node: usize) -> Result<Ngram> {
        Ok(Ngram {
            log_probability: self.float(node, 0)?,
            node: Some(node),
        })
    }

    /// The n-gram that adds `word` to the words of `parent`.
    fn child(&self, parent: usize, word: u32) -> Result<Option<Ngram>> {
        let children = self.children(parent)?;
        let Ok(index) = children.binary_search_by_key(&word, |[word, _]| u32::from_le_bytes(*word))
        else {
            return Ok(None);
        };
        let [_, child] = children[index];
        let code = i32::from_le_bytes(child);
        if code % 2 == 0 {
            return Ok(Some(Ngram {
                log_probability: f32::from_le_bytes(child),
                node: None,
            }));
        }
        let half = (code / 2).unsigned_abs() as usize;
        let node = if code / 2 > 0 {
            parent.saturating_add(half)
        } else {
            address(&self.far_nodes, half).ok_or_else(|| self.damaged())?
        };
        self.ngram_at(node).map(Some)
    }

    fn word_node(&self, word: u32) -> Option<usize> {
        address(&self.word_nodes, word as usize)
    }

    fn node(&self, words: &[u32]) -> Result<Option<usize>> {
        let mut node = words.first().and_then(|&word| self.word_node(word));
        for &word in words.iter().skip(1) {
            let Some(parent) = node else {
                break;
            };
            node = self.child(parent, word)?.and_then(|child| child.node);
        }
        Ok(node)
    }

    /// The word itself, or the unknown word if the model lacks it.
    fn known(&self, word: u32) -> u32 {
        match self.header.unknown_word {
            Some(unknown) if self.word_node(word).is_none() => unknown,
            _ => word,
        }
    }

    /// Backs off to ever shorter histories, until one has an n-gram with `word`.
    fn log_probability(&self, history: &[u32], word: u32) -> Result<Option<f32>> {
        let word = self.known(word);
        let mut back_off = 0.0;
        for oldest in 0..history.len() {
            let Some(node) = self.node(&history[oldest..])? else {
                continue;
            };
            if let Some(ngram) = self.child(node, word)? {
                return Ok(Some(back_off + ngram.log_probability));
            }
            back_off += self.float(node, BACK_OFF)?;
        }
        match self.word_node(word) {
            Some(node) => Ok(Some(back_off + self.float(node, 0)?)),
            None => Ok(None),
        }
    }

    fn cost(&self, history: &[u32], word: u32) -> Result<Option<f32>> {
        match self.log_probability(history, word)? {
            None | Some(f32::NEG_INFINITY) => Ok(None),
            Some(log_probability) if log_probability.is_finite() => Ok(Some(-log_probability)),
            Some(other) => Err(error!("a log-probability cannot be {other}").in_file(&self.name)),
        }
    }

    /// The longest end of `words` that some n-gram continues. As in Kaldi, a word that the model
    /// lacks is not remembered as the unknown word.
    fn remembered<'a>(&self, words: &'a [u32]) -> Result<&'a [u32]> {
        let oldest_kept = words.len().saturating_sub(self.header.order - 1);
        for oldest in oldest_kept..words.len() {
            if let Some(node) = self.node(&words[oldest..])?
                && !self.children(node)?.is_empty()
            {
                return Ok(&words[oldest..]);
            }
        }
        Ok(&[])
    }
}

impl WordScorer for ConstArpa {
    type Part = u32;

    fn start(&self) -> Result<Vec<u32>> {
        let has_history = self.header.order > 1;
        let start = has_history.then(|| self.known(self.header.sentence_start));
        Ok(start.into_iter().collect())
    }

    fn predict(&self, history: &[u32], word: u32) -> Result<Option<Prediction<u32>>> {
        let Some(cost) = self.cost(history, word)? else {
            return Ok(None);
        };
        let words = [history, &[word]].concat();
        let history = self.remembered(&words)?.to_vec();
        Ok(Some(Prediction { cost, history }))
    }

    fn end_cost(&self, history: &[u32]) -> Result<Option<f32>> {
        self.cost(history, self.header.sentence_end)
    }
}
