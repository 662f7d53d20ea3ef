//! The phonetic decision tree, as far as building a transition model needs it.

use std::collections::BTreeSet;

use crate::error::{Result, ensure};
use crate::io::{Decode, Reader};
use crate::limits;

/// The key that asks for the pdf class. The others are places in the window of phones.
const PDF_CLASS: i32 = -1;
const WIDEST_WINDOW: usize = 16;

pub struct Tree {
    width: usize,
    centre: usize,
    root: Branch,
}

enum Branch {
    Nothing,
    Pdf(i32),
    /// Indexed by the key's value.
    Table(i32, Vec<Branch>),
    /// The sorted values for which the first branch is taken.
    Split(i32, Vec<i32>, Box<[Branch; 2]>),
}

impl Branch {
    fn read(reader: &mut Reader, depth: usize) -> Result<Self> {
        ensure!(
            depth < limits::TREE_DEPTH,
            "the tree is deeper than the limit of {}",
            limits::TREE_DEPTH
        );
        let branch = if reader.eat("CE")? {
            Self::Pdf(reader.int()?)
        } else if reader.eat("TE")? {
            let (key, count) = (reader.int()?, reader.count()?);
            reader.expect("(")?;
            let table = reader.repeat(count, |reader| Self::read(reader, depth + 1))?;
            reader.expect(")")?;
            Self::Table(key, table)
        } else if reader.eat("SE")? {
            let (key, mut values) = (reader.int()?, reader.ints()?);
            values.sort_unstable();
            reader.expect("{")?;
            let branches = Box::new([
                Self::read(reader, depth + 1)?,
                Self::read(reader, depth + 1)?,
            ]);
            reader.expect("}")?;
            Self::Split(key, values, branches)
        } else if reader.eat("NULL")? {
            Self::Nothing
        } else {
            return Err(reader.expected("CE, TE, SE or NULL"));
        };
        Ok(branch)
    }
}

impl Tree {
    /// The pdfs that can be reached, where `window` leaves some phones open.
    fn pdfs(&self, window: &[Option<i32>], class: i32, steps: &mut usize) -> Result<BTreeSet<i32>> {
        let value = |key: i32| {
            if key == PDF_CLASS {
                Some(class)
            } else {
                window.get(key as usize).copied().flatten()
            }
        };
        let (mut pdfs, mut waiting) = (BTreeSet::new(), vec![&self.root]);
        while let Some(branch) = waiting.pop() {
            *steps += 1;
            match branch {
                Branch::Nothing => {}
                Branch::Pdf(pdf) => drop(pdfs.insert(*pdf)),
                Branch::Table(key, table) => match value(*key) {
                    Some(value) => waiting.extend(table.get(value as usize)),
                    None => waiting.extend(table),
                },
                Branch::Split(key, values, branches) => match value(*key) {
                    Some(value) => {
                        waiting.push(&branches[usize::from(values.binary_search(&value).is_err())])
                    }
                    None => waiting.extend(branches.iter()),
                },
            }
        }
        ensure!(
            *steps <= limits::TREE_STEPS,
            "listing the tree's contexts takes more steps than the limit of {}",
            limits::TREE_STEPS
        );
        Ok(pdfs)
    }

    /// The pairs of pdfs that a phone's two pdf classes have together in some context of `phones`.
    pub(super) fn pdf_pairs(
        &self,
        phone: i32,
        classes: [i32; 2],
        phones: &[i32],
        steps: &mut usize,
    ) -> Result<BTreeSet<(i32, i32)>> {
        let mut window = vec![None; self.width];
        window[self.centre] = Some(phone);
        if classes[0] == classes[1] {
            return Ok(self
                .pdfs(&window, classes[0], steps)?
                .into_iter()
                .map(|pdf| (pdf, pdf))
                .collect());
        }
        let (mut pairs, mut waiting) = (BTreeSet::new(), vec![window]);
        while let Some(window) = waiting.pop() {
            let (forward, self_loop) = (
                self.pdfs(&window, classes[0], steps)?,
                self.pdfs(&window, classes[1], steps)?,
            );
            let nearest_open = (0..self.width)
                .filter(|&place| window[place].is_none())
                .min_by_key(|place| place.abs_diff(self.centre));
            match nearest_open.filter(|_| forward.len() > 1 && self_loop.len() > 1) {
                None => pairs.extend(
                    forward
                        .iter()
                        .flat_map(|&first| self_loop.iter().map(move |&second| (first, second))),
                ),
                // Phone 0 stands for the edge of the utterance.
                Some(place) => waiting.extend([0].iter().chain(phones).map(|&neighbour| {
                    let mut narrower = window.clone();
                    narrower[place] = Some(neighbour);
                    narrower
                })),
            }
        }
        Ok(pairs)
    }
}

impl Decode for Tree {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("ContextDependency")?;
        let (width, centre) = (reader.count()?, reader.count()?);
        ensure!(
            centre < width && width <= WIDEST_WINDOW,
            "a window of {width} phones with its centre at {centre} is not valid"
        );
        if reader.eat("ToLength")? {
            Branch::read(reader, 0)?;
        }
        reader.expect("ToPdf")?;
        let root = Branch::read(reader, 0)?;
        reader.expect("EndContextDependency")?;
        Ok(Self {
            width,
            centre,
            root,
        })
    }
}
