//! Makes an [`Fst`] from states and arcs that come in any order.

use bytes::Bytes;

use super::stored::StateRecord;
use super::{Arc, EPSILON, Fst};
use crate::error::{Result, ensure};

#[derive(Default)]
pub struct FstBuilder {
    start: Option<u32>,
    final_costs: Vec<f32>,
    arcs: Vec<Edge>,
}

struct Edge {
    from: u32,
    arc: Arc,
}

impl FstBuilder {
    /// Adds a state that is not final, and returns its number.
    pub fn add_state(&mut self) -> u32 {
        self.final_costs.push(f32::INFINITY);
        self.final_costs.len() as u32 - 1
    }

    pub fn set_start(&mut self, state: u32) {
        self.start = Some(state);
    }

    /// `state` must have been added.
    pub fn set_final(&mut self, state: u32, cost: f32) {
        self.final_costs[state as usize] = cost;
    }

    /// `from` must have been added. The arcs of a state keep the order in which they come.
    pub fn add_arc(&mut self, from: u32, arc: Arc) {
        self.arcs.push(Edge { from, arc });
    }

    /// `name` is what errors will call the FST.
    pub fn build(mut self, name: &str) -> Result<Fst> {
        ensure!(
            u32::try_from(self.arcs.len()).is_ok(),
            "an FST cannot have {} arcs",
            self.arcs.len()
        );
        self.arcs.sort_by_key(|edge| edge.from);

        let record = |&final_cost| StateRecord {
            final_cost,
            ..bytemuck::Zeroable::zeroed()
        };
        let mut states: Vec<StateRecord> = self.final_costs.iter().map(record).collect();
        let mut arcs = Vec::with_capacity(self.arcs.len());
        for Edge { from, arc } in self.arcs {
            let state = &mut states[from as usize];
            if state.arcs == 0 {
                state.first_arc = arcs.len() as u32;
            }
            state.arcs += 1;
            state.input_epsilons += u32::from(arc.input == EPSILON);
            state.output_epsilons += u32::from(arc.output == EPSILON);
            arcs.push([arc.input, arc.output, arc.cost.to_bits(), arc.next]);
        }
        Ok(Fst {
            name: name.into(),
            start: self.start,
            states: into_bytes(states),
            arcs: into_bytes(arcs),
            input_symbols: None,
            output_symbols: None,
        })
    }
}

/// The bytes of `values`, without a copy.
pub(super) fn into_bytes<T: bytemuck::Pod + Send>(values: Vec<T>) -> Bytes {
    struct Owner<T>(Vec<T>);

    impl<T: bytemuck::Pod> AsRef<[u8]> for Owner<T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }

    Bytes::from_owner(Owner(values))
}
