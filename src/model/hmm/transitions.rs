//! The transition model: which pdfs each state of each phone can have, and the probabilities of its
//! transitions.
//!
//! A *transition-state* is one combination of a phone, an HMM state and its pdfs. The transitions
//! of all transition-states are numbered in turn from 1. Those numbers are the *transition-ids*
//! that alignments and decoding graphs hold.

use super::topology::State;
use super::tree::{PdfPair, PdfSearch};
use super::{Topology, TransitionId, TransitionIds, Tree};
use crate::error::{Result, bail, ensure};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::limits;

/// The first part of a `.mdl` file, before its GMM or network.
#[derive(Clone)]
pub struct TransitionModel {
    topology: Topology,
    transition_states: Vec<TransitionState>,
    /// Indexed by transition-id, so the first is unused.
    log_probabilities: Vec<f32>,
}

/// What a file calls a tuple, or a triple if it leaves out the self-loop's pdf.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TransitionState {
    pub phone: i32,
    pub hmm_state: i32,
    pub pdfs: PdfPair,
}

impl TransitionState {
    /// Looks up its HMM state.
    fn state_in(self, topology: &Topology) -> Result<&State> {
        let Self {
            phone, hmm_state, ..
        } = self;
        match topology.states(phone)?.get(hmm_state as usize) {
            Some(state) => Ok(state),
            None => bail!("the topology's phone {phone} has no state {hmm_state}"),
        }
    }

    fn read(reader: &mut Reader, has_self_loop_pdf: bool) -> Result<Self> {
        let phone = reader.int()?;
        let hmm_state = reader.int()?;
        let forward = reader.int()?;
        let self_loop = if has_self_loop_pdf {
            reader.int()?
        } else {
            forward
        };
        let pdfs = PdfPair { forward, self_loop };
        Ok(Self {
            phone,
            hmm_state,
            pdfs,
        })
    }

    fn write(self, writer: &mut Writer, has_self_loop_pdf: bool) {
        writer.int(self.phone);
        writer.int(self.hmm_state);
        writer.int(self.pdfs.forward);
        if has_self_loop_pdf {
            writer.int(self.pdfs.self_loop);
        }
        writer.newline();
    }
}

impl TransitionModel {
    /// Lists every transition-state that the tree allows, with the topology's own probabilities.
    pub fn new(tree: &Tree, topology: Topology) -> Result<Self> {
        let phones: Vec<i32> = topology.phones().collect();
        let mut search = PdfSearch::new(tree, &phones);
        let mut transition_states = Vec::new();
        let mut log_probabilities = vec![0.0];
        for &phone in &phones {
            for (hmm_state, state) in (0..).zip(topology.states(phone)?) {
                if !state.is_emitting() {
                    continue;
                }
                for pdfs in search.pdf_pairs(phone, state)? {
                    transition_states.push(TransitionState {
                        phone,
                        hmm_state,
                        pdfs,
                    });
                    for transition in &state.transitions {
                        log_probabilities.push(transition.probability.ln());
                    }
                    let limit = limits::DERIVED_ENTRIES;
                    ensure!(
                        log_probabilities.len() <= limit && transition_states.len() <= limit,
                        "the tree has more transitions than the limit of {limit}"
                    );
                }
            }
        }
        ensure!(
            !transition_states.is_empty(),
            "the tree has no pdf for any phone of the topology"
        );
        Ok(Self {
            topology,
            transition_states,
            log_probabilities,
        })
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// All transition-states. Kaldi numbers them from 1.
    pub fn transition_states(&self) -> &[TransitionState] {
        &self.transition_states
    }

    /// The number of pdfs: one more than the highest that any state has.
    pub fn pdfs(&self) -> i64 {
        let highest = self
            .transition_states
            .iter()
            .map(|state| state.pdfs.forward.max(state.pdfs.self_loop))
            .max();
        highest.map_or(0, |pdf| i64::from(pdf) + 1)
    }

    /// Lists what each transition-id stands for.
    pub fn transition_ids(&self) -> Result<TransitionIds> {
        let pdfs = self.pdfs();
        ensure!(
            pdfs <= limits::DIM as i64,
            "the transition model has {pdfs} pdfs, over the limit of {}",
            limits::DIM
        );
        let mut ids = Vec::with_capacity(self.log_probabilities.len());
        for (number, state) in (1..).zip(&self.transition_states) {
            let last_hmm_state = self.topology.states(state.phone)?.len() - 1;
            for transition in &state.state_in(&self.topology)?.transitions {
                let pdf = if transition.next_state == state.hmm_state {
                    state.pdfs.self_loop
                } else {
                    state.pdfs.forward
                };
                ensure!(pdf >= 0, "transition-state {number} has the pdf {pdf}");
                ids.push(TransitionId {
                    pdf: pdf as u32,
                    phone: state.phone as u32,
                    hmm_state: state.hmm_state as u32,
                    next_hmm_state: transition.next_state as u32,
                    transition_state: number,
                    ends_phone: transition.next_state as usize == last_hmm_state,
                    log_probability: self.log_probabilities[ids.len() + 1],
                });
            }
        }
        Ok(TransitionIds::new(ids, pdfs as usize))
    }

    /// Whether a state's self-loop has a pdf of its own, which only the chain recipes arrange.
    pub fn has_chain_topology(&self) -> bool {
        self.topology.has_self_loop_classes()
    }

    /// The text of `hmm-info`.
    pub fn info(&self) -> String {
        let phones = self.topology.phones().len();
        let pdfs = self.pdfs();
        let transition_ids = self.log_probabilities.len() - 1;
        let transition_states = self.transition_states.len();
        format!(
            "number of phones {phones}\n\
             number of pdfs {pdfs}\n\
             number of transition-ids {transition_ids}\n\
             number of transition-states {transition_states}\n"
        )
    }
}

/// The token that closes the list of transition-states.
fn closing_token(has_self_loop_pdfs: bool) -> &'static str {
    if has_self_loop_pdfs {
        "</Tuples>"
    } else {
        "</Triples>"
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
        let count = reader.count()?;
        let mut transition_states = Vec::new();
        let mut transition_ids = 0;
        for _ in 0..count {
            let transition_state = TransitionState::read(reader, has_self_loop_pdfs)?;
            transition_ids += transition_state.state_in(&topology)?.transitions.len();
            transition_states.push(transition_state);
        }
        reader.expect(closing_token(has_self_loop_pdfs))?;

        reader.expect("<LogProbs>")?;
        let log_probabilities = reader.vector()?;
        let found = log_probabilities.len();
        let needed = transition_ids + 1;
        ensure!(
            found == needed,
            "the transition model has {found} log-probabilities, where its transitions need {needed}"
        );
        reader.expect("</LogProbs>")?;
        reader.expect("</TransitionModel>")?;
        Ok(Self {
            topology,
            transition_states,
            log_probabilities,
        })
    }
}

impl Encode for TransitionModel {
    fn encode(&self, writer: &mut Writer) {
        write_line(writer, "<TransitionModel>");
        self.topology.encode(writer);

        let has_self_loop_pdfs = self.topology.has_self_loop_classes();
        if has_self_loop_pdfs {
            writer.token("<Tuples>");
        } else {
            writer.token("<Triples>");
        }
        writer.count(self.transition_states.len());
        writer.newline();
        for transition_state in &self.transition_states {
            transition_state.write(writer, has_self_loop_pdfs);
        }
        write_line(writer, closing_token(has_self_loop_pdfs));

        write_line(writer, "<LogProbs>");
        writer.vector(&self.log_probabilities);
        write_line(writer, "</LogProbs>");
        write_line(writer, "</TransitionModel>");
    }
}

/// Writes a token on a line of its own.
fn write_line(writer: &mut Writer, token: &str) {
    writer.token(token);
    writer.newline();
}
