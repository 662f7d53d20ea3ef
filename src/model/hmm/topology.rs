//! The states and transitions of each phone's HMM.

use std::collections::BTreeMap;

use crate::error::{Result, bail, ensure, error};
use crate::io::{Decode, Encode, Reader, Writer, non_negative};
use crate::limits;

/// The pdf class of a state that emits nothing.
pub const NO_PDF: i32 = -1;

#[derive(Clone, Default)]
pub struct Topology {
    /// The entry of each phone.
    phones: BTreeMap<i32, usize>,
    entries: Vec<Vec<State>>,
}

#[derive(Clone)]
pub struct State {
    pub forward_class: i32,
    pub self_loop_class: i32,
    /// The next state, and its probability.
    pub transitions: Vec<(i32, f32)>,
}

impl Topology {
    pub fn phones(&self) -> impl ExactSizeIterator<Item = i32> + Clone {
        self.phones.keys().copied()
    }

    pub fn states(&self, phone: i32) -> Result<&[State]> {
        let entry = self
            .phones
            .get(&phone)
            .ok_or_else(|| error!("the topology has no phone {phone}"))?;
        Ok(&self.entries[*entry])
    }

    /// Whether each state has one pdf class. Chain models have another for the self-loop.
    pub fn is_hmm(&self) -> bool {
        self.entries
            .iter()
            .flatten()
            .all(|state| state.forward_class == state.self_loop_class)
    }

    fn add_phone(&mut self, phone: i32, entry: usize) -> Result<()> {
        ensure!(
            (1..=limits::DIM as i32).contains(&phone),
            "a phone must be from 1 to the limit of {}, not {phone}",
            limits::DIM
        );
        ensure!(
            self.phones.insert(phone, entry).is_none(),
            "the topology lists phone {phone} twice"
        );
        Ok(())
    }

    fn read_text(&mut self, reader: &mut Reader) -> Result<()> {
        while reader.eat("<TopologyEntry>")? {
            reader.expect("<ForPhones>")?;
            while !reader.eat("</ForPhones>")? {
                self.add_phone(reader.int()?, self.entries.len())?;
            }
            let mut states = Vec::new();
            while reader.eat("<State>")? {
                let number = reader.count()?;
                ensure!(
                    number == states.len(),
                    "expected state {}, found state {number}",
                    states.len()
                );
                states.push(State::read_text(reader)?);
            }
            reader.expect("</TopologyEntry>")?;
            self.entries.push(states);
        }
        Ok(())
    }

    fn read_binary(&mut self, reader: &mut Reader) -> Result<()> {
        let (phones, entry_of_phone, count) = (reader.ints()?, reader.ints()?, reader.int()?);
        let is_hmm = count != -1;
        let count = if is_hmm {
            non_negative(count)?
        } else {
            reader.count()?
        };
        self.entries = reader.repeat(count, |reader| {
            let states = reader.count()?;
            reader.repeat(states, |reader| {
                let forward_class = reader.int()?;
                let (self_loop_class, count) = (
                    if is_hmm { forward_class } else { reader.int()? },
                    reader.count()?,
                );
                Ok(State {
                    forward_class,
                    self_loop_class,
                    transitions: reader.repeat(count, State::read_transition)?,
                })
            })
        })?;
        for phone in phones {
            match entry_of_phone
                .get(phone as usize)
                .map(|&entry| entry as usize)
            {
                Some(entry) if entry < count => self.add_phone(phone, entry)?,
                _ => bail!("the topology has no entry for phone {phone}"),
            }
        }
        Ok(())
    }

    fn write_text(&self, writer: &mut Writer) {
        let is_hmm = self.is_hmm();
        for (index, states) in self.entries.iter().enumerate() {
            writer.bytes(b"<TopologyEntry> \n<ForPhones> \n");
            self.phones
                .iter()
                .filter(|phone| *phone.1 == index)
                .for_each(|(&phone, _)| writer.int(phone));
            writer.bytes(b"\n</ForPhones> \n");
            for (number, state) in states.iter().enumerate() {
                writer.token(&match (state.forward_class, state.self_loop_class) {
                    (NO_PDF, _) => format!("<State> {number}"),
                    (class, _) if is_hmm => format!("<State> {number} <PdfClass> {class}"),
                    (forward, self_loop) => {
                        format!("<State> {number} <ForwardPdfClass> {forward} <SelfLoopPdfClass> {self_loop}")
                    }
                });
                for &(next, probability) in &state.transitions {
                    writer.token(&format!("<Transition> {next}"));
                    writer.real(probability);
                }
                writer.bytes(b"</State> \n");
            }
            writer.bytes(b"</TopologyEntry> \n");
        }
    }

    fn write_binary(&self, writer: &mut Writer) {
        let (is_hmm, last) = (self.is_hmm(), self.phones().max().unwrap_or(0));
        writer.ints(&self.phones().collect::<Vec<_>>());
        writer.ints(
            &(0..=last)
                .map(|phone| self.phones.get(&phone).map_or(-1, |&entry| entry as i32))
                .collect::<Vec<_>>(),
        );
        if !is_hmm {
            writer.int(-1);
        }
        writer.count(self.entries.len());
        for states in &self.entries {
            writer.count(states.len());
            for state in states {
                writer.int(state.forward_class);
                if !is_hmm {
                    writer.int(state.self_loop_class);
                }
                writer.count(state.transitions.len());
                for &(next, probability) in &state.transitions {
                    writer.int(next);
                    writer.real(probability);
                }
            }
        }
    }
}

impl State {
    fn read_transition(reader: &mut Reader) -> Result<(i32, f32)> {
        Ok((reader.int()?, reader.real()?))
    }

    fn read_text(reader: &mut Reader) -> Result<Self> {
        let mut state = Self {
            forward_class: NO_PDF,
            self_loop_class: NO_PDF,
            transitions: Vec::new(),
        };
        if reader.eat("<PdfClass>")? {
            state.forward_class = reader.int()?;
            state.self_loop_class = state.forward_class;
        } else if reader.eat("<ForwardPdfClass>")? {
            state.forward_class = reader.int()?;
            reader.expect("<SelfLoopPdfClass>")?;
            state.self_loop_class = reader.int()?;
        }
        while reader.eat("<Transition>")? {
            state.transitions.push(Self::read_transition(reader)?);
        }
        reader.expect("</State>")?;
        Ok(state)
    }
}

impl Decode for Topology {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let mut topology = Self::default();
        reader.expect("<Topology>")?;
        if reader.is_binary() {
            topology.read_binary(reader)?
        } else {
            topology.read_text(reader)?
        }
        reader.expect("</Topology>")?;
        ensure!(!topology.phones.is_empty(), "the topology has no phones");
        for states in &topology.entries {
            for &(next, probability) in states.iter().flat_map(|state| &state.transitions) {
                let is_valid = (next as usize) < states.len() && probability > 0.0;
                ensure!(
                    is_valid,
                    "the topology has a transition to state {next} of {}, with probability {probability}",
                    states.len()
                );
            }
        }
        Ok(topology)
    }
}

impl Encode for Topology {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<Topology>");
        writer.newline();
        if writer.is_binary() {
            self.write_binary(writer)
        } else {
            self.write_text(writer)
        }
        writer.token("</Topology>");
        writer.newline();
    }
}
