//! The facts of graphs and lattices, alone or in a table.

use serde_json::Value;

use super::lattice_picture::LatticePicture;
use super::{KALDI_READS, Report};
use crate::error::{Result, bail, excerpt};
use crate::fst::header::Header;
use crate::fst::text::split_fields;
use crate::fst::{EPSILON, Fst, SymbolTable, Transducer};
use crate::io::{Decode, FileKind, Reader};
use crate::lattice::{Depth, Kind, Lattice, Stored};

/// Only this many lattices of a table are drawn.
const MAX_PICTURES: usize = 4;
/// A lattice with more arcs is not drawn, since nobody could follow them.
const MAX_DRAWN_ARCS: usize = 80;
/// Enough of a text entry to see whether it is a lattice.
const PEEKED_BYTES: usize = 512;

/// What an OpenFst file holds.
pub enum AnyFst {
    Graph(Fst),
    Lattice(Stored),
}

/// An entry of a table that is a graph or a lattice.
pub struct FstEntry {
    pub fst: AnyFst,
    pub is_binary: bool,
}

fn is_graph(header: &Header) -> bool {
    header.arc_type == "standard" && matches!(header.fst_type.as_str(), "vector" | "const")
}

fn is_lattice(header: &Header) -> bool {
    header.arc_type.contains("lattice")
}

impl AnyFst {
    fn read_after(header: Header, reader: &mut Reader) -> Result<Self> {
        if is_lattice(&header) {
            Stored::read_after(&header, reader).map(Self::Lattice)
        } else if is_graph(&header) {
            Fst::read_after(header, reader).map(Self::Graph)
        } else {
            bail!(
                "expected a graph or a lattice, found an FST of the type {} with {} arcs",
                header.fst_type,
                header.arc_type
            )
        }
    }
}

impl FstEntry {
    /// Reads the entry if it is a binary FST or a lattice in text, and else consumes nothing.
    pub fn read(reader: &mut Reader) -> Result<Option<Self>> {
        if reader.is_binary() {
            return Ok(None);
        }
        let head = reader.look_ahead(PEEKED_BYTES)?;
        let is_binary = !head.first().is_some_and(u8::is_ascii_whitespace)
            && FileKind::of(head) == Some(FileKind::Fst);
        let fst = if is_binary {
            AnyFst::read_after(Header::read(reader, "an FST")?, reader)?
        } else if is_text_lattice(head) {
            AnyFst::Lattice(Stored::decode(reader)?)
        } else {
            return Ok(None);
        };
        Ok(Some(Self { fst, is_binary }))
    }
}

/// Whether nothing follows the key on its line, and the lines after it begin with numbers, up to
/// one that ends in a weight such as `1.5,20`.
fn is_text_lattice(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let has_weight = |line: &[u8]| {
        split_fields(line)
            .last()
            .is_some_and(|last| last.contains(&b','))
    };
    lines.next().is_some_and(<[u8]>::is_empty)
        && lines
            .take_while(|line| line.first().is_some_and(u8::is_ascii_digit))
            .any(has_weight)
}

/// Sums over graphs.
#[derive(Default)]
struct GraphTotals {
    count: usize,
    final_states: usize,
    input_epsilons: usize,
    word_arcs: usize,
    highest_input: u32,
    highest_output: u32,
}

impl GraphTotals {
    /// Looks at every arc, so that damage shows even in a graph that is mapped.
    fn add(&mut self, graph: &Fst) -> Result<()> {
        graph.check_arc_counts()?;
        self.count += 1;
        for state in 0..graph.state_count() as u32 {
            self.final_states += usize::from(graph.final_cost(state)?.is_finite());
            for arc in graph.arcs(state)?.iter() {
                if arc.next as usize >= graph.state_count() {
                    bail!(
                        "an arc of state {state} leads to state {}, which does not exist",
                        arc.next
                    );
                }
                self.input_epsilons += usize::from(arc.input == EPSILON);
                self.word_arcs += usize::from(arc.output != EPSILON);
                self.highest_input = self.highest_input.max(arc.input);
                self.highest_output = self.highest_output.max(arc.output);
            }
        }
        Ok(())
    }
}

/// Sums over lattices.
#[derive(Default)]
struct LatticeTotals {
    count: usize,
    compact: usize,
    without_path: usize,
    /// Those with a cycle, or whose paths reach a state at different frames.
    without_times: usize,
    depth: Depth,
}

/// What is known of the graphs and lattices that have been read so far.
#[derive(Default)]
pub struct FstTotals {
    states: usize,
    arcs: usize,
    graphs: GraphTotals,
    lattices: LatticeTotals,
}

impl FstTotals {
    pub fn count(&self) -> usize {
        self.graphs.count + self.lattices.count
    }

    pub fn has_lattices(&self) -> bool {
        self.lattices.count > 0
    }

    pub fn add_empty_lattice(&mut self) {
        self.lattices.count += 1;
        self.lattices.without_path += 1;
    }

    fn holds(&self) -> &'static str {
        match (self.graphs.count, self.lattices.count) {
            (_, 0) => "FSTs",
            (0, _) if self.lattices.compact == 0 => "state-level lattices",
            (0, _) => "compact lattices",
            _ => "FSTs, lattices",
        }
    }
}

impl Report {
    /// A file that holds one binary FST.
    pub(super) fn describe_fst(&mut self, reader: &mut Reader) -> Result<()> {
        let header = Header::read(reader, "an FST")?;
        self.set("fst_type", header.fst_type.as_str());
        self.set("arc_type", header.arc_type.as_str());
        let tables = [
            ("input_symbols", &header.input_symbols),
            ("output_symbols", &header.output_symbols),
        ];
        for (name, table) in tables {
            if let Some(table) = table {
                self.set(name, table.len());
            }
        }
        if !is_graph(&header) && !is_lattice(&header) {
            self.set(KALDI_READS, Value::Null);
            self.note("Only the header of this type of FST was read.");
            return Ok(());
        }
        if is_lattice(&header) {
            self.set("kind", "lattice");
        }
        let mut totals = FstTotals::default();
        let title = self.file.clone();
        self.add_fst(
            title.as_bytes(),
            AnyFst::read_after(header, reader)?,
            &mut totals,
        )?;
        self.describe_fst_sizes(&totals);
        Ok(())
    }

    pub(super) fn add_fst(
        &mut self,
        title: &[u8],
        fst: AnyFst,
        totals: &mut FstTotals,
    ) -> Result<()> {
        match fst {
            AnyFst::Graph(graph) => {
                totals.states += graph.state_count();
                totals.arcs += graph.arc_count();
                totals.graphs.add(&graph)
            }
            AnyFst::Lattice(stored) => {
                totals.states += stored.lattice.state_count();
                totals.arcs += stored.lattice.arc_count();
                self.add_lattice(title, stored, &mut totals.lattices);
                Ok(())
            }
        }
    }

    fn add_lattice(&mut self, title: &[u8], stored: Stored, totals: &mut LatticeTotals) {
        totals.count += 1;
        totals.compact += usize::from(stored.kind == Kind::Compact);
        match stored.lattice.depth() {
            Ok(depth) => totals.depth.add(depth),
            Err(_) => totals.without_times += 1,
        }
        if let Ok(lattice) = stored.converted(Kind::Compact).lattice.connected() {
            if lattice.start().is_none() {
                totals.without_path += 1;
            } else {
                self.draw_if_small(title, lattice);
            }
        }
    }

    fn draw_if_small(&mut self, title: &[u8], lattice: Lattice) {
        if lattice.arc_count() <= MAX_DRAWN_ARCS && self.lattice_pictures.len() < MAX_PICTURES {
            let picture = LatticePicture::new(excerpt(title), lattice);
            self.lattice_pictures.push(picture);
        }
    }

    /// The facts of a table of graphs or lattices.
    pub(super) fn describe_fst_totals(&mut self, totals: &FstTotals, other_entries: usize) {
        self.set("entries", totals.count() + other_entries);
        self.set("holds", totals.holds());
        self.describe_fst_sizes(totals);
    }

    fn describe_fst_sizes(&mut self, totals: &FstTotals) {
        self.set("states", totals.states);
        self.set("arcs", totals.arcs);
        let graphs = &totals.graphs;
        if graphs.count > 0 {
            self.set("final_states", graphs.final_states);
            self.set("arcs_without_input", graphs.input_epsilons);
            self.set("arcs_with_output", graphs.word_arcs);
            self.set("highest_input", graphs.highest_input);
            self.set("highest_output", graphs.highest_output);
        }
        let lattices = &totals.lattices;
        if lattices.count == 0 {
            return;
        }
        self.set("frames", lattices.depth.frames);
        self.set("depth", (lattices.depth.mean() * 100.0).round() / 100.0);
        self.set("lattices_without_a_path", lattices.without_path);
        if lattices.without_times > 0 {
            self.note(format!(
                "The frames and the depth leave out {} of the lattices, for a cycle or for paths \
                 that reach one state at different frames.",
                lattices.without_times
            ));
        }
        if self.lattice_pictures.is_empty() && lattices.depth.frames > 0 {
            self.note(format!(
                "The page draws only lattices of up to {MAX_DRAWN_ARCS} arcs. lattice-prune makes \
                 smaller ones."
            ));
        }
    }

    /// Makes the drawings of lattices show words, and not their numbers.
    pub fn spell_words(&mut self, symbols: &SymbolTable) {
        for picture in &mut self.lattice_pictures {
            picture.symbols = symbols.clone();
        }
    }
}
