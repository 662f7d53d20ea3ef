//! The facts of a table, and of a single matrix or vector.

use super::Report;
use super::picture::HeatMap;
use super::values::Tally;
use crate::error::{Result, excerpt};
use crate::io::{Decode, Reader, TableReader, non_negative};
use crate::matrix::{Matrix, Object};

const HEAT_MAPS: usize = 6;
const MATRICES: &str = "matrices";

/// Any object that a table may hold. Numbers that are no matrix make one row.
struct Entry {
    /// In the plural.
    holds: &'static str,
    is_binary: bool,
    values: Matrix,
}

impl Decode for Entry {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let is_binary = reader.is_binary();
        let is_compressed = is_binary && reader.starts_with(b"CM")?;
        let (holds, values) = match Object::array(reader)? {
            Some(Object::Matrix(matrix)) => (
                if is_compressed {
                    "compressed matrices"
                } else {
                    MATRICES
                },
                matrix,
            ),
            Some(Object::DoubleMatrix(matrix)) => (MATRICES, matrix.convert()),
            Some(Object::Vector(values)) => ("vectors", Matrix::from_row(values)),
            Some(Object::DoubleVector(values)) => ("vectors", Matrix::from_row(values).convert()),
            _ if is_binary => ("integers", binary_integers(reader)?),
            _ => text_line(reader)?,
        };
        Ok(Self {
            holds,
            is_binary,
            values,
        })
    }
}

fn binary_integers(reader: &mut Reader) -> Result<Matrix> {
    // One integer looks like the length of a list, but no byte of size follows it.
    let first = reader.int()?;
    let values = match reader.peek()? {
        Some(4) => reader.repeat(non_negative(first)?, Reader::int)?,
        _ => Vec::from_iter((first != 0).then_some(first)),
    };
    Ok(Matrix::from_row(
        values.into_iter().map(|value| value as f32).collect(),
    ))
}

fn text_line(reader: &mut Reader) -> Result<(&'static str, Matrix)> {
    let line = reader.line()?.unwrap_or_default();
    let numbers = String::from_utf8_lossy(&line)
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>();
    Ok(numbers.map_or_else(
        |_| ("words", Matrix::default()),
        |numbers| ("numbers", Matrix::from_row(numbers)),
    ))
}

impl Report {
    pub(super) fn table(&mut self, specifier: &str) -> Result<()> {
        let (mut tally, mut holds, mut sizes) = (Tally::EMPTY, Vec::new(), Vec::new());
        let is_script = specifier
            .split(':')
            .next()
            .is_some_and(|options| options.contains("scp"));
        let kind = if is_script { "script file" } else { "archive" };
        // The entries before a damaged one are still told of.
        let outcome = TableReader::<Entry>::open(specifier)?.try_for_each(|entry| {
            let (
                key,
                Entry {
                    holds: own,
                    is_binary,
                    values,
                },
            ) = entry?;
            if sizes.is_empty() {
                self.begin(kind, is_binary);
                self.set("first_key", excerpt(key.as_bytes()));
            }
            if !holds.contains(&own) {
                holds.push(own);
            }
            if own.ends_with(MATRICES) && values.rows() > 0 && self.heat_maps.len() < HEAT_MAPS {
                self.heat_maps
                    .push(HeatMap::new(excerpt(key.as_bytes()), &values));
            }
            tally = tally.with(values.as_slice());
            sizes.push([values.rows(), values.cols()]);
            Ok(())
        });
        if sizes.is_empty() {
            return outcome
                .map(|()| self.facts = vec![("kind", kind.into()), ("entries", 0.into())]);
        }
        if !is_script && holds.contains(&"words") {
            self.set("kind", "text table");
        }
        self.set("entries", sizes.len());
        self.set("holds", holds.join(", "));
        let axes: &[_] = match holds.iter().any(|own| own.ends_with(MATRICES)) {
            true => {
                self.set(
                    "total_rows",
                    sizes.iter().map(|size| size[0]).sum::<usize>(),
                );
                &[
                    (0, "min_rows", "max_rows"),
                    (1, "min_columns", "max_columns"),
                ]
            }
            false if holds.contains(&"words") => return outcome,
            false => &[(1, "min_length", "max_length")],
        };
        for &(axis, least, most) in axes {
            self.set(least, sizes.iter().map(|size| size[axis]).min());
            self.set(most, sizes.iter().map(|size| size[axis]).max());
        }
        self.range(tally);
        outcome
    }

    pub(super) fn array(&mut self, reader: &mut Reader) -> Result<()> {
        let Entry { holds, values, .. } = Entry::decode(reader)?;
        if holds.ends_with(MATRICES) {
            self.set("kind", holds.replace(MATRICES, "matrix"));
            self.set("rows", values.rows());
            self.set("columns", values.cols());
        } else {
            self.set("kind", "vector");
            self.set("length", values.cols());
        }
        self.range(Tally::EMPTY.with(values.as_slice()));
        self.heat_maps
            .extend((values.rows() > 0).then(|| HeatMap::new(self.file.clone(), &values)));
        Ok(())
    }

    fn range(
        &mut self,
        Tally {
            min,
            max,
            sum,
            finite,
            not_finite,
        }: Tally,
    ) {
        if finite > 0 {
            for (name, value) in [
                ("min", min),
                ("max", max),
                ("mean", (sum / finite as f64) as f32),
            ] {
                // By way of the shortest text, so that 0.1 is not shown as 0.10000000149.
                self.set(name, value.to_string().parse::<serde_json::Number>().ok());
            }
        }
        self.set("nan_or_infinite", not_finite);
    }
}
