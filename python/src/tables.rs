//! Tables and single files. Keys are bytes here, and the Python half turns them into text.

use std::collections::BTreeMap;
use std::path::Path;

use jebena::binding::FramePosteriors;
use jebena::fst::SymbolTable;
use jebena::io::{self, Context, Decode, Encoding, Key, Wave};
use jebena::{Matrix, Object};
use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{self, Array, Rows, from_matrix, from_object};
use crate::call::{call, context};
use crate::closable::Closable;
use crate::lattices::Lattice;

/// What follows a key.
enum Entry {
    Array(Object),
    Alignment(Vec<i32>),
    Posteriors(FramePosteriors),
    Lattice(jebena::lattice::Lattice),
}

type Entries = Box<dyn Iterator<Item = jebena::Result<(Key, Entry)>> + Send>;

#[pyclass(frozen, module = "jebena._native")]
pub struct TableReader(Closable<Entries>);

#[pymethods]
impl TableReader {
    /// A table does not say what kind of entry it holds, so the caller does.
    #[new]
    fn new(py: Python, specifier: &str, kind: &str, allow_pipes: bool) -> PyResult<Self> {
        arrays::prepare(py);
        let context = context(allow_pipes);
        let entries = match kind {
            "arrays" => open_entries(py, &context, specifier, Entry::Array),
            "alignments" => open_entries(py, &context, specifier, Entry::Alignment),
            "posteriors" => open_entries(py, &context, specifier, Entry::Posteriors),
            "lattices" => open_entries(py, &context, specifier, Entry::Lattice),
            _ => Err(PyValueError::new_err(format!("no table holds {kind}"))),
        };
        Ok(Self(Closable::new(entries?)))
    }

    /// The next key and entry, or `None` at the end.
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<(Vec<u8>, Bound<'py, PyAny>)>> {
        let Some((key, entry)) = self.0.with(py, |entries| entries.next().transpose())? else {
            return Ok(None);
        };
        let value = match entry {
            Entry::Array(object) => from_object(py, object)?,
            Entry::Alignment(ids) => ids.into_pyarray(py).into_any(),
            Entry::Posteriors(posteriors) => posteriors.0.into_bound_py_any(py)?,
            Entry::Lattice(lattice) => Lattice(lattice).into_bound_py_any(py)?,
        };
        Ok(Some((key.as_bytes().to_vec(), value)))
    }
}

fn open_entries<T: Decode + 'static>(
    py: Python,
    context: &Context,
    specifier: &str,
    to_entry: fn(T) -> Entry,
) -> PyResult<Entries> {
    let reader = call(py, || io::TableReader::<T>::open_in(context, specifier))?;
    let entries = reader.map(move |entry| entry.map(|(key, object)| (key, to_entry(object))));
    Ok(Box::new(entries))
}

#[pyclass(frozen, module = "jebena._native")]
pub struct TableLookup(Closable<io::TableLookup<Object>>);

#[pymethods]
impl TableLookup {
    #[new]
    fn new(py: Python, specifier: &str, allow_pipes: bool) -> PyResult<Self> {
        arrays::prepare(py);
        let owned_specifier = specifier.to_owned();
        let open = move || io::TableLookup::open_in(&context(allow_pipes), &owned_specifier);
        let table = Closable::new(call(py, &open)?);
        // Standard input or a pipe cannot be read from its start again.
        let name = specifier
            .split_once(':')
            .map_or("", |(_options, name)| name);
        if Path::new(name).is_file() {
            Ok(Self(table.or_reopen(open)))
        } else {
            Ok(Self(table))
        }
    }

    fn get<'py>(&self, py: Python<'py>, key: &[u8]) -> PyResult<Option<Bound<'py, PyAny>>> {
        let object = self.0.with(py, |table| table.get(key))?;
        object.map(|object| from_object(py, object)).transpose()
    }

    fn keys(&self, py: Python) -> PyResult<Vec<Vec<u8>>> {
        let keys = self.0.with(py, io::TableLookup::keys)?;
        Ok(keys.iter().map(|key| key.as_bytes().to_vec()).collect())
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.0.close(py, |_| Ok(()))?;
        Ok(())
    }
}

#[pyclass(frozen, module = "jebena._native")]
pub struct TableWriter(Closable<io::TableWriter>);

#[pymethods]
impl TableWriter {
    #[new]
    fn new(py: Python, specifier: &str, allow_pipes: bool) -> PyResult<Self> {
        arrays::prepare(py);
        let writer = call(py, || {
            io::TableWriter::create_in(&context(allow_pipes), specifier)
        })?;
        Ok(Self(Closable::new(writer)))
    }

    fn write(&self, py: Python, key: &[u8], array: Array, compress: bool) -> PyResult<()> {
        let object = array.to_object()?;
        self.0.with(py, |writer| {
            if compress {
                writer.write(key, &object.compressed()?)
            } else {
                writer.write(key, &object)
            }
        })
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.0.close(py, io::TableWriter::finish)?;
        Ok(())
    }
}

pub fn encoding(binary: bool) -> Encoding {
    if binary {
        Encoding::Binary
    } else {
        Encoding::Text
    }
}

#[pyfunction]
pub fn read<'py>(py: Python<'py>, name: &str, allow_pipes: bool) -> PyResult<Bound<'py, PyAny>> {
    let object = call(py, || context(allow_pipes).read(name))?;
    from_object(py, object)
}

#[pyfunction]
pub fn write(
    py: Python,
    name: &str,
    array: Array,
    binary: bool,
    allow_pipes: bool,
) -> PyResult<()> {
    let object = array.to_object()?;
    call(py, || {
        context(allow_pipes).write(name, &object, encoding(binary))
    })
}

#[pyfunction]
pub fn read_symbols(py: Python, name: &str, allow_pipes: bool) -> PyResult<BTreeMap<u32, String>> {
    let table: SymbolTable = call(py, || context(allow_pipes).read(name))?;
    let symbols = table.iter().map(|(id, symbol)| (id, symbol.to_owned()));
    Ok(symbols.collect())
}

/// One row for each channel, and the sample rate.
#[pyfunction]
pub fn read_wave<'py>(
    py: Python<'py>,
    name: &str,
    allow_pipes: bool,
) -> PyResult<(Rows<'py>, u32)> {
    let (samples, sample_rate) = call(py, || {
        let wave: Wave = context(allow_pipes).read(name)?;
        let channels: Vec<_> = (0..wave.channels())
            .map(|channel| wave.channel(channel))
            .collect();
        let samples = Matrix::new(channels.len(), channels[0].len(), channels.concat())?;
        Ok((samples, wave.sample_rate()))
    })?;
    Ok((from_matrix(py, samples), sample_rate))
}
