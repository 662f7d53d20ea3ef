//! The *reach* of a state of the lexicon graph: the words that can be output next from it.
//!
//! The words were renumbered so that a reach is a few intervals, and mostly one. It also holds the
//! *final label* if a path can end without another word.
//!
//! ```text
//! words: 1 cat, 2 cap, 3 dog      after "k ae": [1, 3)      between words: [1, 5), with final label 4
//! ```

use std::slice;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use crate::cpu::memory;
use crate::error::{Result, ensure};
use crate::fst::header::{read_count, read_i32};
use crate::io::Reader;

/// Marks a [`Reach`] of several intervals. No label has this bit.
const IS_LIST: u32 = 1 << 31;

/// The labels from `begin` up to `end`, without `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Interval {
    pub begin: u32,
    pub end: u32,
}

/// A reach in eight bytes: its only interval, or with [`IS_LIST`] the range of the table's
/// `lists` that has its intervals. Equal sets are equal values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach(Interval);

impl Reach {
    /// The reach that is one word. It is empty if `word` is no label.
    #[inline(always)]
    pub fn of_word(word: u32) -> Self {
        if word >= IS_LIST {
            return Self::default();
        }
        Self(Interval {
            begin: word,
            end: word + 1,
        })
    }

    #[inline(always)]
    pub fn interval_count(self) -> u32 {
        let Interval { begin, end } = self.0;
        if begin & IS_LIST == 0 {
            1
        } else {
            end - (begin & !IS_LIST)
        }
    }

    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        bytemuck::cast(self.0)
    }
}

/// The reach of each state.
pub struct ReachTable {
    states: Vec<Reach>,
    lists: Vec<Interval>,
    final_label: u32,
}

impl ReachTable {
    /// Reads what follows the FST in an `olabel_lookahead` file.
    pub fn read(reader: &mut Reader, fst_states: usize) -> Result<Self> {
        let [has_tables, has_input_table, has_output_table, is_of_inputs] = reader.array()?;
        ensure!(
            has_tables == 1 && has_input_table == 0 && has_output_table == 1 && is_of_inputs == 0,
            "expected a table of the output labels that each state can reach"
        );
        let [has_renumbering] = reader.array()?;
        if has_renumbering != 0 {
            // The grammar already has the new numbers.
            let pairs = read_count(reader, "renumbered labels")?;
            reader.raw_values::<[i32; 2]>(pairs)?;
        }
        let final_label = read_i32(reader)? as u32;
        let states = read_count(reader, "states")?;
        ensure!(
            states == fst_states,
            "the FST has {fst_states} states, but its look-ahead table has {states}"
        );

        let mut builder = ReachBuilder::new(states, final_label)?;
        let mut intervals = Vec::new();
        for _ in 0..states {
            intervals.clear();
            match read_count(reader, "intervals")? {
                // Nearly all of the millions of states have one, which is worth a shorter way.
                1 => intervals.push(bytemuck::cast(reader.array::<8>()?)),
                count => reader.append_values(&mut intervals, count)?,
            }
            let _members = read_i32(reader)?;
            builder.add_state(&intervals)?;
        }
        Ok(builder.table)
    }

    #[inline(always)]
    pub fn of_state(&self, state: u32) -> Option<Reach> {
        self.states.get(state as usize).copied()
    }

    /// In order, and without overlaps.
    #[inline(always)]
    pub fn intervals<'a>(&'a self, reach: &'a Reach) -> &'a [Interval] {
        let Interval { begin, end } = reach.0;
        if begin & IS_LIST == 0 {
            slice::from_ref(&reach.0)
        } else {
            &self.lists[(begin & !IS_LIST) as usize..end as usize]
        }
    }

    #[inline(always)]
    pub fn has_word(&self, reach: Reach, word: u32) -> bool {
        let intervals = self.intervals(&reach);
        let index = intervals.partition_point(|interval| interval.end <= word);
        intervals
            .get(index)
            .is_some_and(|interval| interval.begin <= word)
    }

    /// Whether a path can end without another word.
    #[inline(always)]
    pub fn can_finish(&self, reach: Reach) -> bool {
        self.has_word(reach, self.final_label)
    }
}

/// Makes a [`ReachTable`], state by state.
pub struct ReachBuilder {
    pub table: ReachTable,
    /// A word's first phones have states for each phone before them, and all those share a list.
    known_lists: FxHashMap<Box<[Interval]>, Reach>,
}

impl ReachBuilder {
    pub fn new(states: usize, final_label: u32) -> Result<Self> {
        Ok(Self {
            table: ReachTable {
                states: memory::with_capacity(states)?,
                lists: Vec::new(),
                final_label,
            },
            known_lists: FxHashMap::default(),
        })
    }

    #[inline]
    pub fn add_state(&mut self, intervals: &[Interval]) -> Result<()> {
        let mut previous_end = 0;
        for &Interval { begin, end } in intervals {
            ensure!(
                previous_end <= begin && begin <= end && end < IS_LIST,
                "the look-ahead intervals of state {} are out of order",
                self.table.states.len()
            );
            previous_end = end;
        }
        let reach = match intervals {
            [] => Reach::default(),
            [only] => Reach(*only),
            several => self.find_or_add_list(several)?,
        };
        self.table.states.push(reach);
        Ok(())
    }

    fn find_or_add_list(&mut self, intervals: &[Interval]) -> Result<Reach> {
        if let Some(&known) = self.known_lists.get(intervals) {
            return Ok(known);
        }
        let lists = &mut self.table.lists;
        let first = lists.len();
        lists.extend(intervals);
        ensure!(
            lists.len() < IS_LIST as usize,
            "a look-ahead table cannot have {} intervals",
            lists.len()
        );
        let reach = Reach(Interval {
            begin: first as u32 | IS_LIST,
            end: lists.len() as u32,
        });
        self.known_lists.insert(intervals.into(), reach);
        Ok(reach)
    }
}
