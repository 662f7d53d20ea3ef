//! An FST whose states and arcs all exist, in the layout of OpenFst's `const` files.
//!
//! A file of that type can therefore be mapped, and used where it lies. Its arrays need not be
//! aligned, so a record is kept as bytes and is decoded when it is read.

use std::fmt;
use std::sync;

use bytes::Bytes;

use super::{Arc, ArcVisitor, EPSILON, SymbolTable, Transducer};
use crate::cpu::memory::CACHE_LINE;
use crate::cpu::prefetch_near;
use crate::error::{Error, Result, ensure, error};
use crate::model::hmm::unknown_transition_id;
use crate::tuning;

pub(super) const STATE_BYTES: usize = 20;
pub(super) const ARC_BYTES: usize = 16;

/// A state, as a `const` file stores it.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct StateRecord {
    pub final_cost: f32,
    pub first_arc: u32,
    pub arcs: u32,
    pub input_epsilons: u32,
    pub output_epsilons: u32,
}

/// An arc, as files store it: the input, the output, the cost and the next state.
pub(super) type ArcRecord = [u8; ARC_BYTES];

/// The arcs of one state.
#[derive(Clone, Copy)]
pub(crate) struct Arcs<'a>(&'a [ArcRecord]);

impl<'a> Arcs<'a> {
    pub(super) fn new(records: &'a [ArcRecord]) -> Self {
        Self(records)
    }

    pub(super) fn as_bytes(self) -> &'a [u8] {
        self.0.as_flattened()
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Arc {
        decode_arc(&self.0[index])
    }

    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Arc> + Clone + 'a {
        self.0.iter().map(decode_arc)
    }
}

#[inline(always)]
fn decode_arc(record: &ArcRecord) -> Arc {
    let [input, output, cost, next] = bytemuck::cast::<_, [u32; 4]>(*record);
    Arc {
        input,
        output,
        cost: f32::from_bits(cost),
        next,
    }
}

impl Arc {
    /// Fails if no file should hold this arc, whatever its states and its model.
    #[inline]
    pub(super) fn check(self) -> Result<()> {
        // Files hold labels as signed numbers.
        let label = (self.input as i32).min(self.output as i32);
        ensure!(label >= 0, "an arc has the label {label}");
        ensure!(
            self.cost > f32::NEG_INFINITY,
            "an arc has the cost {}",
            self.cost
        );
        Ok(())
    }
}

#[inline]
pub(super) fn check_final_cost(cost: f32) -> Result<()> {
    ensure!(
        cost > f32::NEG_INFINITY,
        "a state has the final cost {cost}"
    );
    Ok(())
}

/// A transducer with costs, such as Kaldi's `HCLG.fst`. A clone shares its states and arcs.
///
/// [`Context::read`](crate::io::Context::read) reads one from OpenFst's `vector` and `const` files,
/// and [`TableReader`](crate::io::TableReader) from a table. A large `const` file is mapped, so it
/// must not be changed while the FST lives. The context that read it refuses to.
#[derive(Clone)]
pub struct Fst {
    /// The file that errors name.
    pub(super) name: sync::Arc<str>,
    pub(super) start: Option<u32>,
    pub(super) states: Bytes,
    pub(super) arcs: Bytes,
    pub(super) input_symbols: Option<SymbolTable>,
    pub(super) output_symbols: Option<SymbolTable>,
}

impl Fst {
    /// The number of states.
    #[inline(always)]
    pub fn state_count(&self) -> usize {
        self.states.len() / STATE_BYTES
    }

    /// The number of arcs.
    pub fn arc_count(&self) -> usize {
        self.arcs.len() / ARC_BYTES
    }

    /// The names of the input labels, if the file has them.
    pub fn input_symbols(&self) -> Option<&SymbolTable> {
        self.input_symbols.as_ref()
    }

    /// The names of the output labels, if the file has them. A decoding graph's are its words.
    pub fn output_symbols(&self) -> Option<&SymbolTable> {
        self.output_symbols.as_ref()
    }

    /// `None` if the FST is empty.
    pub(crate) fn start_state(&self) -> Option<u32> {
        self.start
    }

    /// The arcs that leave `state`. Their next states are not checked until they are looked up.
    #[inline(always)]
    pub(crate) fn arcs(&self, state: u32) -> Result<Arcs<'_>> {
        self.arcs_of(state, self.record(state)?)
    }

    #[inline(always)]
    pub(super) fn record(&self, state: u32) -> Result<StateRecord> {
        self.find_record(state)
            .ok_or_else(|| self.no_such_state(state))
    }

    #[inline(always)]
    fn find_record(&self, state: u32) -> Option<StateRecord> {
        let (records, _) = self.states.as_chunks::<STATE_BYTES>();
        records.get(state as usize).copied().map(bytemuck::cast)
    }

    #[inline(always)]
    fn arcs_of(&self, state: u32, record: StateRecord) -> Result<Arcs<'_>> {
        let (records, _) = self.arcs.as_chunks::<ARC_BYTES>();
        let first = record.first_arc as usize;
        match records.get(first..first + record.arcs as usize) {
            Some(arcs) => Ok(Arcs(arcs)),
            None => Err(self.arcs_out_of_range(state)),
        }
    }

    #[cold]
    pub(super) fn no_such_state(&self, state: u32) -> Error {
        let count = self.state_count();
        // Files hold states as signed numbers.
        let state = state as i32;
        error!("an arc leads to state {state}, but there are only {count} states")
            .in_file(&self.name)
    }

    #[cold]
    fn arcs_out_of_range(&self, state: u32) -> Error {
        let count = self.arc_count();
        error!("the arcs of state {state} lie outside the file's {count} arcs").in_file(&self.name)
    }

    /// Fails if the arc leads nowhere, or has an impossible label or cost.
    pub(super) fn check_arc(&self, arc: Arc) -> Result<()> {
        if arc.next as usize >= self.state_count() {
            return Err(self.no_such_state(arc.next));
        }
        arc.check().map_err(|error| error.in_file(&self.name))
    }

    /// Fails if the states have more arcs between them than the file has. In a `const` file they can
    /// all claim the same ones, and a copy of the FST would then be the square of the file's size.
    pub(crate) fn check_arc_counts(&self) -> Result<()> {
        let mut claimed = 0;
        for state in 0..self.state_count() as u32 {
            claimed += self.arcs(state)?.len();
            if claimed > self.arc_count() {
                return Err(error!("several states claim the same arcs").in_file(&self.name));
            }
        }
        Ok(())
    }

    /// The start state, after a check of the first arcs, which are all of a small graph's. That
    /// tells a graph of another model at once, and leaves most of a huge one unread. The search
    /// checks each arc that it takes.
    pub(super) fn checked_start(
        &self,
        highest_input: usize,
        is_epsilon: impl Fn(u32) -> bool,
    ) -> Result<u32> {
        let Some(start) = self.start else {
            return Err(error!("the graph is empty: it has no start state").in_file(&self.name));
        };
        let (records, _) = self.arcs.as_chunks::<ARC_BYTES>();
        for arc in Arcs(records).iter().take(tuning::ARCS_CHECKED_AT_START) {
            if arc.input as usize > highest_input && !is_epsilon(arc.input) {
                return Err(unknown_transition_id(arc.input, highest_input).in_file(&self.name));
            }
            self.check_arc(arc)?;
        }
        Ok(start)
    }
}

impl Transducer for Fst {
    type State = u32;

    fn name(&self) -> &str {
        &self.name
    }

    fn start(&self, highest_input: usize) -> Result<u32> {
        self.checked_start(highest_input, |input| input == EPSILON)
    }

    #[inline(always)]
    fn final_cost(&self, state: u32) -> Result<f32> {
        let cost = self.record(state)?.final_cost;
        check_final_cost(cost).map_err(|error| error.in_file(&self.name))?;
        Ok(cost)
    }

    #[inline(always)]
    fn emitting_arcs(&self, state: u32, visitor: &mut impl ArcVisitor<u32>) -> Result<()> {
        for arc in self.arcs(state)?.iter() {
            visitor.visit(arc);
        }
        Ok(())
    }

    #[inline(always)]
    fn epsilon_arcs(&self, state: u32, visitor: &mut impl ArcVisitor<u32>) -> Result<()> {
        let record = self.record(state)?;
        if record.input_epsilons == 0 {
            return Ok(());
        }
        let arcs = self.arcs_of(state, record)?.iter();
        let epsilons = arcs.filter(|arc| arc.input == EPSILON);
        for arc in epsilons.take(record.input_epsilons as usize) {
            visitor.visit(arc);
        }
        Ok(())
    }

    #[inline(always)]
    fn may_have_epsilons(&self, state: u32) -> bool {
        // A state that does not exist is left for `epsilon_arcs` to report.
        self.find_record(state)
            .is_none_or(|record| record.input_epsilons != 0)
    }

    #[inline(always)]
    fn prefetch_state(&self, state: u32) {
        let offset = (state as usize).wrapping_mul(STATE_BYTES);
        let record = self.states.as_ptr().wrapping_add(offset);
        // A record may lie across two cache lines.
        prefetch_near(record);
        prefetch_near(record.wrapping_add(STATE_BYTES - 1));
    }

    #[inline(always)]
    fn prefetch_arcs(&self, state: u32) {
        let Some(record) = self.find_record(state) else {
            return;
        };
        let offset = (record.first_arc as usize).wrapping_mul(ARC_BYTES);
        let first_byte = self.arcs.as_ptr().wrapping_add(offset);
        let bytes = (record.arcs as usize).wrapping_mul(ARC_BYTES);
        let last = bytes.saturating_sub(1);
        // Most states have few arcs. Asking for a line twice is cheaper than a branch for them.
        prefetch_near(first_byte);
        prefetch_near(first_byte.wrapping_add(last.min(CACHE_LINE)));
        prefetch_near(first_byte.wrapping_add(last));
        let lines = (last / CACHE_LINE + 1).min(tuning::MAX_ARC_LINES_PREFETCHED);
        for line in 2..lines {
            prefetch_near(first_byte.wrapping_add(line * CACHE_LINE));
        }
    }
}

impl fmt::Debug for Fst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fst")
            .field("states", &self.state_count())
            .field("arcs", &self.arc_count())
            .finish_non_exhaustive()
    }
}
