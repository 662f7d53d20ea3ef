//! The transition model: which pdfs each state of each phone can have, and its transitions' probabilities.

use super::topology::{NO_PDF, State};
use super::{Topology, Tree};
use crate::error::{Result, ensure, error};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::limits;

#[derive(Clone, Default)]
pub struct TransitionModel {
    topology: Topology,
    tuples: Vec<Tuple>,
    /// One for each transition-id, which count from 1.
    log_probabilities: Vec<f32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tuple {
    phone: i32,
    state: i32,
    forward_pdf: i32,
    self_loop_pdf: i32,
}

impl Tuple {
    fn state(self, topology: &Topology) -> Result<&State> {
        let state = topology.states(self.phone)?.get(self.state as usize);
        state.ok_or_else(|| {
            error!(
                "the topology's phone {} has no state {}",
                self.phone, self.state
            )
        })
    }
}

impl TransitionModel {
    /// With the topology's own probabilities.
    pub fn new(tree: &Tree, topology: Topology) -> Result<Self> {
        let (mut tuples, mut log_probabilities, mut steps) = (Vec::new(), vec![0.0], 0);
        let phones: Vec<i32> = topology.phones().collect();
        for &phone in &phones {
            for (number, state) in topology
                .states(phone)?
                .iter()
                .enumerate()
                .filter(|state| state.1.forward_class != NO_PDF)
            {
                for (forward_pdf, self_loop_pdf) in tree.pdf_pairs(
                    phone,
                    [state.forward_class, state.self_loop_class],
                    &phones,
                    &mut steps,
                )? {
                    tuples.push(Tuple {
                        phone,
                        state: number as i32,
                        forward_pdf,
                        self_loop_pdf,
                    });
                    log_probabilities
                        .extend(state.transitions.iter().map(|transition| transition.1.ln()));
                }
                let limit = limits::DERIVED_ENTRIES;
                ensure!(
                    log_probabilities.len().max(tuples.len()) <= limit,
                    "the tree has more transitions than the limit of {limit}"
                );
            }
        }
        ensure!(
            !tuples.is_empty(),
            "the tree has no pdf for any phone of the topology"
        );
        Ok(Self {
            topology,
            tuples,
            log_probabilities,
        })
    }

    pub fn pdfs(&self) -> i64 {
        self.tuples
            .iter()
            .map(|tuple| i64::from(tuple.forward_pdf.max(tuple.self_loop_pdf)) + 1)
            .max()
            .unwrap_or(0)
    }

    pub fn info(&self) -> String {
        format!(
            "number of phones {}\nnumber of pdfs {}\nnumber of transition-ids {}\nnumber of transition-states {}\n",
            self.topology.phones().len(),
            self.pdfs(),
            self.log_probabilities.len() - 1,
            self.tuples.len()
        )
    }
}

impl Decode for TransitionModel {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<TransitionModel>")?;
        let topology = Topology::decode(reader)?;
        let has_self_loop_pdfs = reader.eat("<Tuples>")?;
        if !has_self_loop_pdfs {
            reader.expect("<Triples>")?;
        }
        let (count, mut transitions) = (reader.count()?, 0);
        let tuples = reader.repeat(count, |reader| {
            let (phone, state, forward_pdf) = (reader.int()?, reader.int()?, reader.int()?);
            let tuple = Tuple {
                phone,
                state,
                forward_pdf,
                self_loop_pdf: if has_self_loop_pdfs {
                    reader.int()?
                } else {
                    forward_pdf
                },
            };
            transitions += tuple.state(&topology)?.transitions.len();
            Ok(tuple)
        })?;
        reader.expect(if has_self_loop_pdfs {
            "</Tuples>"
        } else {
            "</Triples>"
        })?;
        reader.expect("<LogProbs>")?;
        let log_probabilities = reader.vector()?;
        let found = log_probabilities.len();
        ensure!(
            found == transitions + 1,
            "the transition model has {found} log-probabilities, where its transitions need {}",
            transitions + 1
        );
        reader.expect("</LogProbs>")?;
        reader.expect("</TransitionModel>")?;
        Ok(Self {
            topology,
            tuples,
            log_probabilities,
        })
    }
}

impl Encode for TransitionModel {
    fn encode(&self, writer: &mut Writer) {
        let line = |writer: &mut Writer, token| {
            writer.token(token);
            writer.newline();
        };
        let is_hmm = self.topology.is_hmm();
        line(writer, "<TransitionModel>");
        self.topology.encode(writer);
        writer.token(if is_hmm { "<Triples>" } else { "<Tuples>" });
        writer.count(self.tuples.len());
        writer.newline();
        for tuple in &self.tuples {
            let numbers = [
                tuple.phone,
                tuple.state,
                tuple.forward_pdf,
                tuple.self_loop_pdf,
            ];
            numbers[..if is_hmm { 3 } else { 4 }]
                .iter()
                .for_each(|&number| writer.int(number));
            writer.newline();
        }
        line(writer, if is_hmm { "</Triples>" } else { "</Tuples>" });
        line(writer, "<LogProbs>");
        writer.vector(&self.log_probabilities);
        line(writer, "</LogProbs>");
        line(writer, "</TransitionModel>");
    }
}
