//! The phonetic decision tree.
//!
//! The tree maps a window of phones and a pdf class to a pdf. Each node looks at one *key*: a
//! position in the window, or -1 for the pdf class. With a window of three phones:
//!
//! ```text
//! SE 0 [ 2 3 ] {               is the phone on the left 2 or 3?
//!   CE 7                       yes: pdf 7
//!   TE -1 2 ( CE 8 CE 9 ) }    no: pdf 8 for class 0, and pdf 9 for class 1
//! ```

use std::collections::BTreeSet;

use super::topology::State;
use crate::error::{Result, ensure, error};
use crate::io::{Decode, Reader};
use crate::limits;

/// The key that asks for the pdf class.
const PDF_CLASS_KEY: i32 = -1;
/// The most phones in a window. Recipes use one to five.
const MAX_WIDTH: usize = 16;
/// The phone that stands in a window for what lies beyond the utterance.
const NO_PHONE: i32 = 0;

/// The phone at each position of a window, or `None` where it may be any.
type Window = Vec<Option<i32>>;

/// What Kaldi calls a `ContextDependency`.
pub struct Tree {
    /// The number of phones in a window.
    width: usize,
    /// The position of the phone being modelled. The others are its context.
    centre: usize,
    root: Node,
}

enum Node {
    /// `NULL` in a file: no pdf.
    Empty,
    /// `CE` in a file.
    Leaf { pdf: i32 },
    /// `TE` in a file: the key's value is the index of a child.
    Table { key: i32, children: Vec<Node> },
    /// `SE` in a file: a question whether the key's value is among `yes_values`, which are sorted.
    Split {
        key: i32,
        yes_values: Vec<i32>,
        yes: Box<Node>,
        no: Box<Node>,
    },
}

/// The pdfs of one HMM state in one context. They differ only in chain models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PdfPair {
    pub forward: i32,
    pub self_loop: i32,
}

impl Node {
    /// The highest pdf at or below the node, or -1 if there is none.
    fn highest_pdf(&self) -> i32 {
        match self {
            Self::Empty => -1,
            Self::Leaf { pdf } => *pdf,
            Self::Table { children, .. } => {
                children.iter().map(Self::highest_pdf).max().unwrap_or(-1)
            }
            Self::Split { yes, no, .. } => yes.highest_pdf().max(no.highest_pdf()),
        }
    }

    /// Reads a node with all below it. `depth` counts the nodes above it.
    fn read(reader: &mut Reader, depth: usize) -> Result<Self> {
        ensure!(
            depth < limits::TREE_DEPTH,
            "the tree is deeper than the limit of {}",
            limits::TREE_DEPTH
        );
        if reader.eat("CE")? {
            Ok(Self::Leaf { pdf: reader.int()? })
        } else if reader.eat("TE")? {
            Self::read_table(reader, depth)
        } else if reader.eat("SE")? {
            Self::read_split(reader, depth)
        } else if reader.eat("NULL")? {
            Ok(Self::Empty)
        } else {
            Err(reader.expected("CE, TE, SE or NULL"))
        }
    }

    fn read_table(reader: &mut Reader, depth: usize) -> Result<Self> {
        let key = reader.int()?;
        let count = reader.count()?;
        reader.expect("(")?;
        let children = reader.repeat(count, |reader| Self::read(reader, depth + 1))?;
        reader.expect(")")?;
        Ok(Self::Table { key, children })
    }

    fn read_split(reader: &mut Reader, depth: usize) -> Result<Self> {
        let key = reader.int()?;
        let mut yes_values = reader.ints()?;
        yes_values.sort_unstable();
        reader.expect("{")?;
        let yes = Box::new(Self::read(reader, depth + 1)?);
        let no = Box::new(Self::read(reader, depth + 1)?);
        reader.expect("}")?;
        Ok(Self::Split {
            key,
            yes_values,
            yes,
            no,
        })
    }
}

impl Tree {
    /// The number of phones in a window.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The position in a window of the phone being modelled.
    pub fn centre(&self) -> usize {
        self.centre
    }

    /// The pdf that a pdf class has in a window of phones.
    pub fn pdf(&self, window: &[u32], pdf_class: i32) -> Result<i32> {
        self.find_pdf(window, pdf_class).ok_or_else(|| {
            error!("the tree has no pdf for class {pdf_class} of the phones {window:?}")
                .with_hint("the tree is another model's")
        })
    }

    fn find_pdf(&self, window: &[u32], pdf_class: i32) -> Option<i32> {
        let value_of = |key: i32| match key {
            PDF_CLASS_KEY => Some(pdf_class),
            position => window.get(position as usize).map(|&phone| phone as i32),
        };
        let mut node = &self.root;
        loop {
            node = match node {
                Node::Empty => return None,
                Node::Leaf { pdf } => return Some(*pdf),
                Node::Table { key, children } => children.get(value_of(*key)? as usize)?,
                Node::Split {
                    key,
                    yes_values,
                    yes,
                    no,
                } => {
                    let is_yes = yes_values.binary_search(&value_of(*key)?).is_ok();
                    if is_yes { yes } else { no }
                }
            };
        }
    }

    /// The text of `tree-info`.
    pub fn info(&self) -> String {
        let pdfs = i64::from(self.root.highest_pdf().max(-1)) + 1;
        let Self { width, centre, .. } = self;
        format!("num-pdfs {pdfs}\ncontext-width {width}\ncentral-position {centre}\n")
    }
}

/// Finds the pdfs that a tree allows. It counts its steps over all calls, so that no tree can keep
/// it busy without end.
pub struct PdfSearch<'a> {
    tree: &'a Tree,
    /// The phones that may stand in a context.
    phones: &'a [i32],
    steps: usize,
}

impl<'a> PdfSearch<'a> {
    pub fn new(tree: &'a Tree, phones: &'a [i32]) -> Self {
        Self {
            tree,
            phones,
            steps: 0,
        }
    }

    /// The pairs of pdfs that a state of `phone` has in some context.
    ///
    /// Not every forward pdf occurs with every self-loop pdf, since both depend on the same
    /// context. Trying every context would be slow. So this starts with all neighbours unknown,
    /// and fills in one more only while both pdfs are still in doubt.
    pub fn pdf_pairs(&mut self, phone: i32, state: &State) -> Result<BTreeSet<PdfPair>> {
        let mut window: Window = vec![None; self.tree.width];
        window[self.tree.centre] = Some(phone);

        let mut pairs = BTreeSet::new();
        if state.forward_class == state.self_loop_class {
            for pdf in self.reachable_pdfs(&window, state.forward_class)? {
                pairs.insert(PdfPair {
                    forward: pdf,
                    self_loop: pdf,
                });
            }
            return Ok(pairs);
        }

        let mut pending = vec![window];
        while let Some(window) = pending.pop() {
            let forward_pdfs = self.reachable_pdfs(&window, state.forward_class)?;
            let self_loop_pdfs = self.reachable_pdfs(&window, state.self_loop_class)?;
            let both_in_doubt = forward_pdfs.len() > 1 && self_loop_pdfs.len() > 1;
            if both_in_doubt && let Some(position) = self.nearest_unknown(&window) {
                for &neighbour in [NO_PHONE].iter().chain(self.phones) {
                    let mut filled = window.clone();
                    filled[position] = Some(neighbour);
                    pending.push(filled);
                }
                continue;
            }
            let new_pairs = forward_pdfs.len().saturating_mul(self_loop_pdfs.len());
            let limit = limits::DERIVED_ENTRIES;
            ensure!(
                pairs.len().saturating_add(new_pairs) <= limit,
                "the tree has more transitions than the limit of {limit}"
            );
            self.steps += new_pairs;
            for &forward in &forward_pdfs {
                for &self_loop in &self_loop_pdfs {
                    pairs.insert(PdfPair { forward, self_loop });
                }
            }
        }
        Ok(pairs)
    }

    /// The position nearest to the centre whose phone is unknown. Trees ask most about those.
    fn nearest_unknown(&self, window: &Window) -> Option<usize> {
        (0..window.len())
            .filter(|&position| window[position].is_none())
            .min_by_key(|position| position.abs_diff(self.tree.centre))
    }

    /// The pdfs that a pdf class can have in `window`. A node that asks about an unknown phone
    /// leads to all its children.
    fn reachable_pdfs(&mut self, window: &Window, pdf_class: i32) -> Result<BTreeSet<i32>> {
        let value_of = |key: i32| {
            if key == PDF_CLASS_KEY {
                Some(pdf_class)
            } else {
                window.get(key as usize).copied().flatten()
            }
        };
        let mut pdfs = BTreeSet::new();
        let mut pending = vec![&self.tree.root];
        while let Some(node) = pending.pop() {
            self.steps += 1;
            match node {
                Node::Empty => {}
                Node::Leaf { pdf } => {
                    pdfs.insert(*pdf);
                }
                Node::Table { key, children } => match value_of(*key) {
                    Some(value) => pending.extend(children.get(value as usize)),
                    None => pending.extend(children),
                },
                Node::Split {
                    key,
                    yes_values,
                    yes,
                    no,
                } => match value_of(*key) {
                    Some(value) if yes_values.binary_search(&value).is_ok() => pending.push(yes),
                    Some(_) => pending.push(no),
                    None => {
                        pending.push(yes);
                        pending.push(no);
                    }
                },
            }
        }
        ensure!(
            self.steps <= limits::TREE_STEPS,
            "listing the tree's contexts takes more steps than the limit of {}",
            limits::TREE_STEPS
        );
        Ok(pdfs)
    }
}

impl Decode for Tree {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("ContextDependency")?;
        let width = reader.count()?;
        let centre = reader.count()?;
        ensure!(
            centre < width && width <= MAX_WIDTH,
            "a window of {width} phones with its centre at {centre} is not valid"
        );
        // Old files have a second tree first, which nothing uses.
        if reader.eat("ToLength")? {
            Node::read(reader, 0)?;
        }
        reader.expect("ToPdf")?;
        let root = Node::read(reader, 0)?;
        reader.expect("EndContextDependency")?;
        Ok(Self {
            width,
            centre,
            root,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::read_bytes;

    #[test]
    fn too_many_pairs_of_pdfs_are_refused_before_they_are_listed() {
        // No window answers the key 7, so each of the pdfs goes with each other.
        let leaves: Vec<String> = (0..5000).map(|pdf| format!("CE {pdf}")).collect();
        let text = format!(
            "ContextDependency 1 0 ToPdf TE 7 5000 ( {} ) EndContextDependency\n",
            leaves.join(" ")
        );
        let tree: Tree = read_bytes(text.into_bytes()).unwrap();
        let state = State {
            forward_class: 0,
            self_loop_class: 1,
            transitions: Vec::new(),
        };
        let error = PdfSearch::new(&tree, &[1])
            .pdf_pairs(1, &state)
            .unwrap_err();
        assert!(error.to_string().contains("more transitions"), "{error}");
    }
}
