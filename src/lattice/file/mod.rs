//! Lattices in files and tables.
//!
//! A file holds one of two kinds, state-level or compact, in text or binary. As in Kaldi, every
//! reader takes both kinds and converts to its own: a [`Lattice`] is read and written as a compact
//! lattice. A [`StateLevel`] is written as the other kind, and [`Stored`] converts nothing.

mod binary;
mod text;

use std::borrow::Cow;

use super::{Costs, Lattice};
use crate::error::{Result, ensure};
use crate::fst::header::Header;
use crate::fst::text::is_text;
use crate::io::{Decode, Encode, Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// An arc has a word and at most one transition-id. Kaldi calls it a `Lattice`.
    StateLevel,
    /// Arcs and final states have any number of transition-ids: a `CompactLattice`.
    Compact,
}

/// A lattice with the states and arcs that its file has, whichever kind that is.
#[derive(Clone)]
pub(crate) struct Stored {
    pub lattice: Lattice,
    pub kind: Kind,
}

/// A lattice that is written with an arc for each transition-id.
#[derive(Clone)]
pub(crate) struct StateLevel(pub Lattice);

impl Decode for Stored {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.skip_byte_order_mark()?;
        if is_text(reader)? {
            text::read(reader)
        } else {
            Self::read_after(&Header::read(reader, "a lattice")?, reader)
        }
    }
}

/// It is written as its `kind`. A compact one is not made more compact.
impl Encode for Stored {
    fn has_mark(&self) -> bool {
        false
    }

    fn has_text_form(&self) -> bool {
        true
    }

    fn encode(&self, writer: &mut Writer) {
        write(&self.lattice, self.kind, writer);
    }
}

impl Stored {
    /// Reads the rest of a binary lattice.
    pub fn read_after(header: &Header, reader: &mut Reader) -> Result<Self> {
        binary::read(header, reader)
    }

    /// Converts it as Kaldi does, unless it is of that kind already.
    pub fn converted(self, kind: Kind) -> Self {
        let lattice = match (self.kind, kind) {
            (Kind::StateLevel, Kind::Compact) => self.lattice.compacted(),
            (Kind::Compact, Kind::StateLevel) => self.lattice.expanded(),
            _ => self.lattice,
        };
        Self { lattice, kind }
    }
}

impl Decode for Lattice {
    const HAS_MARK: bool = false;

    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(Stored::decode(reader)?.converted(Kind::Compact).lattice)
    }
}

impl Encode for Lattice {
    fn has_mark(&self) -> bool {
        false
    }

    fn has_text_form(&self) -> bool {
        true
    }

    fn encode(&self, writer: &mut Writer) {
        write(self, Kind::Compact, writer);
    }
}

impl Encode for StateLevel {
    fn has_mark(&self) -> bool {
        false
    }

    fn has_text_form(&self) -> bool {
        true
    }

    fn encode(&self, writer: &mut Writer) {
        write(&self.0, Kind::StateLevel, writer);
    }
}

fn write(lattice: &Lattice, kind: Kind, writer: &mut Writer) {
    let lattice = if kind == Kind::StateLevel && !lattice.is_state_level() {
        Cow::Owned(lattice.expanded())
    } else {
        Cow::Borrowed(lattice)
    };
    if writer.is_binary() {
        binary::write(&lattice, kind, writer);
    } else {
        text::write(&lattice, kind, writer);
    }
}

/// The costs, or `None` if they are infinite: no path takes such an arc, or ends in such a state.
fn finite_costs(graph: f32, acoustic: f32) -> Result<Option<Costs>> {
    for cost in [graph, acoustic] {
        ensure!(cost > f32::NEG_INFINITY, "a cost cannot be {cost}");
    }
    let is_finite = graph.is_finite() && acoustic.is_finite();
    Ok(is_finite.then_some(Costs { graph, acoustic }))
}
