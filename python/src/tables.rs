//! Tables and single files. Keys are bytes here, and the Python half turns them into text.

use std::path::Path;

use jebena::io::{self, Encoding, Wave};
use jebena::{Matrix, Object};
use pyo3::prelude::*;

use crate::arrays::{self, Array, Rows, from_matrix, from_object};
use crate::call::{call, context};
use crate::closable::Closable;

#[pyclass(frozen, module = "jebena._native")]
pub struct TableReader(Closable<io::TableReader<Object>>);

#[pymethods]
impl TableReader {
    #[new]
    fn new(py: Python, specifier: &str, allow_pipes: bool) -> PyResult<Self> {
        arrays::prepare(py);
        let reader = call(py, || {
            io::TableReader::open_in(&context(allow_pipes), specifier)
        })?;
        Ok(Self(Closable::new(reader)))
    }

    /// The next key and array, or `None` at the end.
    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<(Vec<u8>, Bound<'py, PyAny>)>> {
        let Some((key, object)) = self.0.with(py, |reader| reader.next().transpose())? else {
            return Ok(None);
        };
        Ok(Some((key.as_bytes().to_vec(), from_object(py, object)?)))
    }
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
