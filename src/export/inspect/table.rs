//! The facts of a table, and of a file that holds one matrix or vector.

use super::Report;
use super::fsts::{FstEntry, FstTotals};
use super::heat_map::HeatMap;
use super::values::Statistics;
use crate::error::{Result, excerpt};
use crate::io::{Context, Decode, Reader, TableReader, non_negative};
use crate::matrix::{Matrix, Object};

/// Only this many matrices of a table are drawn.
const MAX_HEAT_MAPS: usize = 6;

/// The kinds of object that the entries of a table can be.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Matrix,
    CompressedMatrix,
    Vector,
    /// One integer or a list of them, in binary.
    Integers,
    /// A line of text in which every word is a number.
    Numbers,
    /// Any other line of text.
    Words,
}

impl Content {
    fn is_matrix(self) -> bool {
        matches!(self, Self::Matrix | Self::CompressedMatrix)
    }

    fn plural(self) -> &'static str {
        match self {
            Self::Matrix => "matrices",
            Self::CompressedMatrix => "compressed matrices",
            Self::Vector => "vectors",
            Self::Integers => "integers",
            Self::Numbers => "numbers",
            Self::Words => "words",
        }
    }
}

/// One object of any kind. A table does not declare its kind, so each entry is recognised anew.
struct Entry {
    content: Content,
    is_binary: bool,
    /// Its numbers. A list of them is one row, and words give an empty matrix.
    values: Matrix,
}

impl Entry {
    /// Whether nothing follows its key, which is also how text shows an empty lattice.
    fn is_bare_key(&self) -> bool {
        self.content == Content::Numbers && self.values.cols() == 0
    }
}

impl Decode for Entry {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let is_binary = reader.is_binary();
        let is_compressed = is_binary && reader.starts_with(b"CM")?;
        let entry = |content, values| Self {
            content,
            is_binary,
            values,
        };
        Ok(match Object::array(reader)? {
            Some(Object::Matrix(matrix)) if is_compressed => {
                entry(Content::CompressedMatrix, matrix)
            }
            Some(Object::Matrix(matrix)) => entry(Content::Matrix, matrix),
            Some(Object::DoubleMatrix(matrix)) => entry(Content::Matrix, matrix.convert()),
            Some(Object::Vector(values)) => entry(Content::Vector, Matrix::from_row(values)),
            Some(Object::DoubleVector(values)) => {
                entry(Content::Vector, Matrix::from_row(values).convert())
            }
            _ if is_binary => entry(Content::Integers, read_binary_integers(reader)?),
            _ => match read_line_of_numbers(reader)? {
                Some(numbers) => entry(Content::Numbers, numbers),
                None => entry(Content::Words, Matrix::default()),
            },
        })
    }
}

/// An entry of a table.
enum TableEntry {
    Plain(Entry),
    Fst(Box<FstEntry>),
}

impl Decode for TableEntry {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if let Some(entry) = FstEntry::read(reader)? {
            return Ok(Self::Fst(Box::new(entry)));
        }
        Entry::decode(reader).map(Self::Plain)
    }
}

impl TableEntry {
    fn is_binary(&self) -> bool {
        match self {
            Self::Plain(entry) => entry.is_binary,
            Self::Fst(entry) => entry.is_binary,
        }
    }
}

/// Reads one integer or a list of them, as one row.
///
/// In binary, each integer follows a byte that gives its size, and a list begins with its length.
/// So the first integer is a length if such a byte comes next. A lone 0 counts as an empty list.
fn read_binary_integers(reader: &mut Reader) -> Result<Matrix> {
    const SIZE_BYTE: u8 = size_of::<i32>() as u8;
    let first = reader.int()?;
    let integers = if reader.peek()? == Some(SIZE_BYTE) {
        reader.table_integers(non_negative(first)?)?
    } else if first == 0 {
        Vec::new()
    } else {
        vec![first]
    };
    let values = integers.into_iter().map(|value| value as f32).collect();
    Ok(Matrix::from_row(values))
}

/// Reads a line of text as one row. `None` if any of its words is not a number.
fn read_line_of_numbers(reader: &mut Reader) -> Result<Option<Matrix>> {
    let line = reader.line()?.unwrap_or_default();
    let numbers: Option<Vec<f32>> = String::from_utf8_lossy(&line)
        .split_whitespace()
        .map(|word| word.parse().ok())
        .collect();
    Ok(numbers.map(Matrix::from_row))
}

/// The least and the greatest of some sizes.
struct SizeRange {
    min: usize,
    max: usize,
}

impl Default for SizeRange {
    fn default() -> Self {
        Self {
            min: usize::MAX,
            max: 0,
        }
    }
}

impl SizeRange {
    fn include(&mut self, size: usize) {
        self.min = self.min.min(size);
        self.max = self.max.max(size);
    }
}

/// What is known of the entries that have been read so far.
#[derive(Default)]
struct Totals {
    entries: usize,
    /// The different kinds of entry, in the order in which they first came.
    contents: Vec<Content>,
    total_rows: usize,
    rows: SizeRange,
    cols: SizeRange,
    statistics: Statistics,
    /// Graphs and lattices, which `entries` does not count.
    fsts: FstTotals,
}

impl Totals {
    fn add(&mut self, entry: &Entry) {
        self.entries += 1;
        if !self.contents.contains(&entry.content) {
            self.contents.push(entry.content);
        }
        self.total_rows += entry.values.rows();
        self.rows.include(entry.values.rows());
        self.cols.include(entry.values.cols());
        self.statistics.add(entry.values.as_slice());
    }
}

/// The number with the fewest digits that reads back as `value`. A plain conversion to JSON's f64
/// would show 0.1 as 0.10000000149.
fn shortest_number(value: f32) -> Option<serde_json::Number> {
    value.to_string().parse().ok()
}

impl Report {
    /// If an entry is damaged, this reports on those before it, and then returns the error.
    pub(super) fn describe_table(&mut self, context: &Context, rspecifier: &str) -> Result<()> {
        let options = rspecifier.split(':').next().unwrap_or_default();
        let is_script = options.contains("scp");
        let kind = if is_script { "script file" } else { "archive" };

        let mut totals = Totals::default();
        let outcome = self.read_entries(context, rspecifier, kind, &mut totals);
        if totals.fsts.count() > 0 {
            self.describe_fst_totals(&totals.fsts, totals.entries);
            return outcome;
        }
        if totals.entries == 0 {
            outcome?;
            // An empty table has no encoding, or any other fact.
            self.facts.clear();
            self.set("kind", kind);
            self.set("entries", 0);
            return Ok(());
        }
        if !is_script && totals.contents.contains(&Content::Words) {
            self.set("kind", "text table");
        }
        self.describe_totals(&totals);
        outcome
    }

    /// Adds every entry to `totals`. The first one also begins the report, with this `kind`.
    fn read_entries(
        &mut self,
        context: &Context,
        rspecifier: &str,
        kind: &str,
        totals: &mut Totals,
    ) -> Result<()> {
        let entries = TableReader::<TableEntry>::open_in(context, rspecifier)?;
        for (index, keyed_entry) in entries.enumerate() {
            let (key, entry) = keyed_entry?;
            if index == 0 {
                self.begin(kind, entry.is_binary());
                self.set("first_key", excerpt(key.as_bytes()));
            }
            match entry {
                TableEntry::Fst(entry) => self
                    .add_fst(key.as_bytes(), entry.fst, &mut totals.fsts)
                    .map_err(|error| error.at_key(&key))?,
                TableEntry::Plain(entry) if entry.is_bare_key() && totals.fsts.has_lattices() => {
                    totals.fsts.add_empty_lattice();
                }
                TableEntry::Plain(entry) => self.add_entry(key.as_bytes(), &entry, totals),
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, key: &[u8], entry: &Entry, totals: &mut Totals) {
        let can_be_drawn = entry.content.is_matrix() && entry.values.rows() > 0;
        if can_be_drawn && self.heat_maps.len() < MAX_HEAT_MAPS {
            self.heat_maps
                .push(HeatMap::new(excerpt(key), &entry.values));
        }
        totals.add(entry);
    }

    fn describe_totals(&mut self, totals: &Totals) {
        let contents = &totals.contents;
        let names: Vec<&str> = contents.iter().map(|content| content.plural()).collect();
        self.set("entries", totals.entries);
        self.set("holds", names.join(", "));

        if contents.iter().any(|content| content.is_matrix()) {
            self.set("total_rows", totals.total_rows);
            self.set("min_rows", totals.rows.min);
            self.set("max_rows", totals.rows.max);
            self.set("min_columns", totals.cols.min);
            self.set("max_columns", totals.cols.max);
            self.describe_values(&totals.statistics);
        } else if !contents.contains(&Content::Words) {
            self.set("min_length", totals.cols.min);
            self.set("max_length", totals.cols.max);
            self.describe_values(&totals.statistics);
        }
    }

    /// A file that holds one matrix or vector.
    pub(super) fn describe_array(&mut self, reader: &mut Reader) -> Result<()> {
        let entry = Entry::decode(reader)?;
        let values = &entry.values;
        let kind = match entry.content {
            Content::Matrix => "matrix",
            Content::CompressedMatrix => "compressed matrix",
            _ => "vector",
        };
        self.set("kind", kind);
        if entry.content.is_matrix() {
            self.set("rows", values.rows());
            self.set("columns", values.cols());
        } else {
            self.set("length", values.cols());
        }
        self.describe_values(&Statistics::of(values.as_slice()));
        if values.rows() > 0 {
            self.heat_maps.push(HeatMap::new(self.file.clone(), values));
        }
        Ok(())
    }

    fn describe_values(&mut self, statistics: &Statistics) {
        if let Some(mean) = statistics.mean() {
            self.set("min", shortest_number(statistics.min));
            self.set("max", shortest_number(statistics.max));
            self.set("mean", shortest_number(mean));
        }
        self.set("nan_or_infinite", statistics.nan_or_infinite);
    }
}
