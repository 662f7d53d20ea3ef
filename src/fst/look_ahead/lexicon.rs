//! The lexicon graph, `HCLr.fst`, with its list of disambiguation ids.
//!
//! ```text
//! olabel_lookahead:  header | magic | a whole const FST | flags | the reach of each state
//! ```

use super::reach::{Reach, ReachTable};
use crate::error::{Result, ensure};
use crate::fst::file::read_graph_header;
use crate::fst::header::read_i32;
use crate::fst::text::read_labels;
use crate::fst::{EPSILON, Fst};
use crate::io::{Context, Decode, Reader};

/// What follows the header of a file that holds an FST and more.
const ADD_ON_MAGIC: i32 = 446_681_434;

pub struct LexiconGraph {
    pub fst: Fst,
    /// `None` for a plain FST, which is composed without looking ahead.
    pub reach: Option<ReachTable>,
    pub epsilon_inputs: EpsilonInputs,
}

impl LexiconGraph {
    pub fn read(context: &Context, name: &str, disambiguation_ids: &str) -> Result<Self> {
        let mut lexicon: Self = context.read(name)?;
        lexicon.epsilon_inputs = EpsilonInputs::new(read_labels(context, disambiguation_ids)?);
        Ok(lexicon)
    }

    /// `table` is this graph's own.
    #[inline(always)]
    pub fn reach_of(&self, table: &ReachTable, state: u32) -> Result<Reach> {
        let reach = table.of_state(state);
        reach.ok_or_else(|| self.fst.no_such_state(state))
    }

    /// Whether `word` may be the next that is output from `state`.
    #[inline(always)]
    pub fn can_reach(&self, state: u32, word: u32) -> Result<bool> {
        match &self.reach {
            Some(table) => Ok(table.has_word(self.reach_of(table, state)?, word)),
            None => Ok(true),
        }
    }
}

impl Decode for LexiconGraph {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut header = read_graph_header(reader)?;
        let has_reach = header.fst_type == "olabel_lookahead";
        if has_reach {
            ensure!(
                read_i32(reader)? == ADD_ON_MAGIC,
                "expected the FST that an olabel_lookahead file holds"
            );
            header = read_graph_header(reader)?;
        }
        let fst = Fst::read_after(header, reader)?;
        let reach = has_reach.then(|| ReachTable::read(reader, fst.state_count()));
        Ok(Self {
            reach: reach.transpose()?,
            fst,
            epsilon_inputs: EpsilonInputs::new(Vec::new()),
        })
    }
}

/// The inputs that consume no frame: epsilon, and the disambiguation ids. Those kept words that
/// sound alike apart while the graph was built.
pub struct EpsilonInputs {
    /// Sorted.
    ids: Vec<u32>,
    /// They lie above the transition-ids, so one comparison clears most inputs.
    lowest_id: u32,
}

impl EpsilonInputs {
    pub fn new(mut ids: Vec<u32>) -> Self {
        ids.sort_unstable();
        let lowest_id = ids.first().copied().unwrap_or(u32::MAX);
        Self { ids, lowest_id }
    }

    #[inline(always)]
    pub fn contains(&self, input: u32) -> bool {
        input == EPSILON || (input >= self.lowest_id && self.ids.binary_search(&input).is_ok())
    }
}
