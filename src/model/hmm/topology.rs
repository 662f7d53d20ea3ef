//! The states and transitions of each phone's HMM.
//!
//! Phones with the same HMM share an *entry*. This one has one emitting state, and the final state
//! that emits nothing:
//!
//! ```text
//! <TopologyEntry> <ForPhones> 1 2 3 </ForPhones>
//! <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State>
//! <State> 1 </State>
//! </TopologyEntry>
//! ```
//!
//! The binary form has the same facts in another order, and no tokens. So each encoding has its own
//! reader and writer.

use std::collections::BTreeMap;

use crate::error::{Result, bail, ensure};
use crate::io::{Decode, Encode, Reader, Writer, non_negative};
use crate::limits;

/// The pdf class of a state that emits nothing.
const NO_PDF: i32 = -1;
/// In a binary file, the entry of a number that is not a phone.
const NO_ENTRY: i32 = -1;
/// In a binary file, this stands before the count of entries if states have two pdf classes.
const TWO_CLASSES_MARK: i32 = -1;

/// The HMM of every phone.
#[derive(Clone, Default)]
pub struct Topology {
    /// For each phone, an index into `entries`.
    entry_of_phone: BTreeMap<i32, usize>,
    /// The states of each distinct HMM.
    entries: Vec<Vec<State>>,
}

#[derive(Clone)]
pub struct State {
    /// The pdf class of the transitions that leave the state.
    pub forward_class: i32,
    /// The pdf class of the transition back to the state. It differs from `forward_class` only in
    /// chain models.
    pub self_loop_class: i32,
    pub transitions: Vec<Transition>,
}

#[derive(Clone, Copy)]
pub struct Transition {
    pub next_state: i32,
    pub probability: f32,
}

impl Topology {
    /// The phones, in ascending order.
    pub fn phones(&self) -> impl ExactSizeIterator<Item = i32> + Clone {
        self.entry_of_phone.keys().copied()
    }

    /// The states of each distinct HMM.
    pub fn entries(&self) -> &[Vec<State>] {
        &self.entries
    }

    /// The index of a phone's HMM in [`entries`](Self::entries).
    pub fn entry_of(&self, phone: i32) -> Option<usize> {
        self.entry_of_phone.get(&phone).copied()
    }

    /// The states of one phone's HMM.
    pub fn states(&self, phone: i32) -> Result<&[State]> {
        let Some(entry) = self.entry_of(phone) else {
            bail!("the topology has no phone {phone}");
        };
        Ok(&self.entries[entry])
    }

    /// Whether some state has a separate pdf class for its self-loop, as in chain models. Files
    /// then hold two classes, or two pdfs, for every state.
    pub fn has_self_loop_classes(&self) -> bool {
        let mut states = self.entries.iter().flatten();
        states.any(|state| state.forward_class != state.self_loop_class)
    }

    fn add_phone(&mut self, phone: i32, entry: usize) -> Result<()> {
        ensure!(
            (1..=limits::DIM as i32).contains(&phone),
            "a phone must be from 1 to the limit of {}, not {phone}",
            limits::DIM
        );
        let is_new = self.entry_of_phone.insert(phone, entry).is_none();
        ensure!(is_new, "the topology lists phone {phone} twice");
        Ok(())
    }

    /// Checks that there is a phone, and that each transition is possible and leads to a state.
    fn check(&self) -> Result<()> {
        ensure!(
            !self.entry_of_phone.is_empty(),
            "the topology has no phones"
        );
        for states in &self.entries {
            for transition in states.iter().flat_map(|state| &state.transitions) {
                let Transition {
                    next_state,
                    probability,
                } = *transition;
                let state_exists =
                    usize::try_from(next_state).is_ok_and(|next| next < states.len());
                ensure!(
                    state_exists && probability > 0.0,
                    "the topology has a transition to state {next_state} of {}, with probability {probability}",
                    states.len()
                );
            }
        }
        Ok(())
    }

    fn read_text(reader: &mut Reader) -> Result<Self> {
        let mut topology = Self::default();
        while reader.eat("<TopologyEntry>")? {
            let entry = topology.entries.len();
            reader.expect("<ForPhones>")?;
            while !reader.eat("</ForPhones>")? {
                topology.add_phone(reader.int()?, entry)?;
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
                reader.expect("</State>")?;
            }
            reader.expect("</TopologyEntry>")?;
            topology.entries.push(states);
        }
        Ok(topology)
    }

    fn write_text(&self, writer: &mut Writer) {
        let two_classes = self.has_self_loop_classes();
        for (entry, states) in self.entries.iter().enumerate() {
            writer.bytes(b"<TopologyEntry> \n<ForPhones> \n");
            for (&phone, &its_entry) in &self.entry_of_phone {
                if its_entry == entry {
                    writer.int(phone);
                }
            }
            writer.bytes(b"\n</ForPhones> \n");
            for (number, state) in states.iter().enumerate() {
                writer.token("<State>");
                writer.count(number);
                state.write_text(writer, two_classes);
                writer.bytes(b"</State> \n");
            }
            writer.bytes(b"</TopologyEntry> \n");
        }
    }

    /// Reads the list of phones, a table of entries that is indexed by phone, and the entries.
    fn read_binary(reader: &mut Reader) -> Result<Self> {
        let phones = reader.ints()?;
        let entry_table = reader.ints()?;
        let count_or_mark = reader.int()?;
        let two_classes = count_or_mark == TWO_CLASSES_MARK;
        let entry_count = if two_classes {
            reader.count()?
        } else {
            non_negative(count_or_mark)?
        };
        let entries = reader.repeat(entry_count, |reader| {
            let state_count = reader.count()?;
            reader.repeat(state_count, |reader| {
                State::read_binary(reader, two_classes)
            })
        })?;

        let mut topology = Self {
            entry_of_phone: BTreeMap::new(),
            entries,
        };
        for phone in phones {
            let entry = entry_table.get(phone as usize).copied().unwrap_or(NO_ENTRY);
            match usize::try_from(entry) {
                Ok(entry) if entry < entry_count => topology.add_phone(phone, entry)?,
                _ => bail!("the topology has no entry for phone {phone}"),
            }
        }
        Ok(topology)
    }

    fn write_binary(&self, writer: &mut Writer) {
        let phones: Vec<i32> = self.phones().collect();
        let last_phone = phones.last().copied().unwrap_or(0);
        let mut entry_table = vec![NO_ENTRY; last_phone as usize + 1];
        for (&phone, &entry) in &self.entry_of_phone {
            entry_table[phone as usize] = entry as i32;
        }
        writer.ints(&phones);
        writer.ints(&entry_table);

        let two_classes = self.has_self_loop_classes();
        if two_classes {
            writer.int(TWO_CLASSES_MARK);
        }
        writer.count(self.entries.len());
        for states in &self.entries {
            writer.count(states.len());
            for state in states {
                state.write_binary(writer, two_classes);
            }
        }
    }
}

// In these methods, `two_classes` says whether the file gives the self-loop a class of its own.
impl State {
    /// Whether the state has a pdf. The final state of an HMM has none.
    pub fn is_emitting(&self) -> bool {
        self.forward_class != NO_PDF
    }

    fn read_text(reader: &mut Reader) -> Result<Self> {
        let mut forward_class = NO_PDF;
        let mut self_loop_class = NO_PDF;
        if reader.eat("<PdfClass>")? {
            forward_class = reader.int()?;
            self_loop_class = forward_class;
        } else if reader.eat("<ForwardPdfClass>")? {
            forward_class = reader.int()?;
            reader.expect("<SelfLoopPdfClass>")?;
            self_loop_class = reader.int()?;
        }
        let mut transitions = Vec::new();
        while reader.eat("<Transition>")? {
            transitions.push(Transition::read(reader)?);
        }
        Ok(Self {
            forward_class,
            self_loop_class,
            transitions,
        })
    }

    fn write_text(&self, writer: &mut Writer, two_classes: bool) {
        if self.is_emitting() {
            if two_classes {
                writer.token("<ForwardPdfClass>");
                writer.int(self.forward_class);
                writer.token("<SelfLoopPdfClass>");
                writer.int(self.self_loop_class);
            } else {
                writer.token("<PdfClass>");
                writer.int(self.forward_class);
            }
        }
        for transition in &self.transitions {
            writer.token("<Transition>");
            transition.write(writer);
        }
    }

    fn read_binary(reader: &mut Reader, two_classes: bool) -> Result<Self> {
        let forward_class = reader.int()?;
        let self_loop_class = if two_classes {
            reader.int()?
        } else {
            forward_class
        };
        let count = reader.count()?;
        let transitions = reader.repeat(count, Transition::read)?;
        Ok(Self {
            forward_class,
            self_loop_class,
            transitions,
        })
    }

    fn write_binary(&self, writer: &mut Writer, two_classes: bool) {
        writer.int(self.forward_class);
        if two_classes {
            writer.int(self.self_loop_class);
        }
        writer.count(self.transitions.len());
        for transition in &self.transitions {
            transition.write(writer);
        }
    }
}

impl Transition {
    fn read(reader: &mut Reader) -> Result<Self> {
        let next_state = reader.int()?;
        let probability = reader.real()?;
        Ok(Self {
            next_state,
            probability,
        })
    }

    fn write(self, writer: &mut Writer) {
        writer.int(self.next_state);
        writer.real(self.probability);
    }
}

impl Decode for Topology {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<Topology>")?;
        let topology = if reader.is_binary() {
            Self::read_binary(reader)?
        } else {
            Self::read_text(reader)?
        };
        reader.expect("</Topology>")?;
        topology.check()?;
        Ok(topology)
    }
}

impl Encode for Topology {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<Topology>");
        writer.newline();
        if writer.is_binary() {
            self.write_binary(writer);
        } else {
            self.write_text(writer);
        }
        writer.token("</Topology>");
        writer.newline();
    }
}
