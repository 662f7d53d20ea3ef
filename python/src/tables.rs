//! Tables and single files. Keys are bytes here.

use std::sync::{Mutex, MutexGuard, PoisonError};

use jebena::Matrix;
use jebena::binding::{self, Object};
use jebena::io::{self, Encoding, Wave};
use numpy::PyArray2;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, from_matrix, from_object};
use crate::call;

/// Something that threads take turns with, until it is closed. It is locked only while the interpreter is not.
pub struct Closable<T>(Mutex<Option<T>>);

impl<T: Send> Closable<T> {
    pub fn new(open: T) -> Self {
        Self(Mutex::new(Some(open)))
    }

    fn lock(&self) -> MutexGuard<'_, Option<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with<R: Send>(
        &self,
        py: Python,
        allow_pipes: bool,
        work: impl FnOnce(&mut T) -> jebena::Result<R> + Send,
    ) -> PyResult<R> {
        call(py, allow_pipes, || {
            self.lock().as_mut().map(work).transpose()
        })?
        .ok_or_else(closed)
    }

    /// `None` if it was closed before.
    pub fn close<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(T) -> jebena::Result<R> + Send,
    ) -> PyResult<Option<R>> {
        call(py, false, || self.lock().take().map(work).transpose())
    }
}

pub fn closed() -> PyErr {
    PyValueError::new_err("it is already closed")
}

#[pyclass(frozen, module = "jebena._native")]
pub struct TableReader(Closable<io::TableReader<Object>>, bool);

#[pymethods]
impl TableReader {
    #[new]
    fn new(py: Python, specifier: &str, allow_pipes: bool) -> PyResult<Self> {
        Ok(Self(
            Closable::new(call(py, allow_pipes, || io::TableReader::open(specifier))?),
            allow_pipes,
        ))
    }

    fn next<'py>(&self, py: Python<'py>) -> PyResult<Option<(Vec<u8>, Bound<'py, PyAny>)>> {
        let entry = self
            .0
            .with(py, self.1, |reader| reader.next().transpose())?;
        Ok(entry.map(|(key, object)| (key.as_bytes().to_vec(), from_object(py, object))))
    }
}

#[pyclass(frozen, module = "jebena._native")]
pub struct TableLookup(Closable<io::TableLookup<Object>>, bool);

#[pymethods]
impl TableLookup {
    #[new]
    fn new(py: Python, specifier: &str, allow_pipes: bool) -> PyResult<Self> {
        Ok(Self(
            Closable::new(call(py, allow_pipes, || io::TableLookup::open(specifier))?),
            allow_pipes,
        ))
    }

    fn get<'py>(&self, py: Python<'py>, key: &[u8]) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self
            .0
            .with(py, self.1, |table| table.get(key))?
            .map(|object| from_object(py, object)))
    }

    fn keys(&self, py: Python) -> PyResult<Vec<Vec<u8>>> {
        Ok(self
            .0
            .with(py, self.1, binding::keys)?
            .iter()
            .map(|key| key.as_bytes().to_vec())
            .collect())
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.0.close(py, |_| Ok(())).map(drop)
    }
}

#[pyclass(frozen, module = "jebena._native")]
pub struct TableWriter(Closable<io::TableWriter>, bool);

#[pymethods]
impl TableWriter {
    #[new]
    fn new(py: Python, specifier: &str, allow_pipes: bool) -> PyResult<Self> {
        Ok(Self(
            Closable::new(call(py, allow_pipes, || {
                io::TableWriter::create(specifier)
            })?),
            allow_pipes,
        ))
    }

    fn write(&self, py: Python, key: &[u8], array: Array, compress: bool) -> PyResult<()> {
        let object = array.to_object()?;
        self.0.with(py, self.1, |writer| match compress {
            true => writer.write(key, &object.compressed()?),
            false => writer.write(key, &object),
        })
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.0.close(py, io::TableWriter::finish).map(drop)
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
    Ok(from_object(py, call(py, allow_pipes, || io::read(name))?))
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
    call(py, allow_pipes, || {
        io::write(name, &object, encoding(binary))
    })
}

/// One row for each channel, and the sample rate.
#[pyfunction]
pub fn read_wave<'py>(
    py: Python<'py>,
    name: &str,
    allow_pipes: bool,
) -> PyResult<(Bound<'py, PyArray2<f32>>, u32)> {
    let (samples, rate) = call(py, allow_pipes, || {
        let wave: Wave = io::read(name)?;
        let channels: Vec<_> = (0..wave.channels())
            .map(|channel| wave.channel(channel))
            .collect();
        Ok((
            Matrix::new(channels.len(), channels[0].len(), channels.concat())?,
            wave.sample_rate(),
        ))
    })?;
    Ok((from_matrix(py, samples), rate))
}
