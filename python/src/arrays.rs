//! Between NumPy's arrays and the library's values. The Python half has already made each array contiguous.

use jebena::{Matrix, Object, Real};
use numpy::ndarray::Array2;
use numpy::{
    Element, IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Features or scores: a row for each frame.
pub type Rows<'py> = Bound<'py, PyArray2<f32>>;

/// Copies the values, since another thread may write to the array once the interpreter is free.
pub fn to_vector<T: Element + Copy>(array: &PyReadonlyArray1<T>) -> PyResult<Vec<T>> {
    Ok(array.as_slice()?.to_vec())
}

/// Copies the values, as [`to_vector`] does.
pub fn to_matrix<T: Real + Element>(array: &PyReadonlyArray2<T>) -> PyResult<Matrix<T>> {
    let matrix = Matrix::new(
        array.shape()[0],
        array.shape()[1],
        array.as_slice()?.to_vec(),
    );
    matrix.map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The array takes over the matrix's memory.
pub fn from_matrix<T: Real + Element>(py: Python, matrix: Matrix<T>) -> Bound<PyArray2<T>> {
    let shape = (matrix.rows(), matrix.cols());
    Array2::from_shape_vec(shape, matrix.into_vec())
        .expect("a matrix has rows * cols values")
        .into_pyarray(py)
}

pub fn from_object(py: Python, object: Object) -> PyResult<Bound<PyAny>> {
    let array = match object {
        Object::Matrix(matrix) => from_matrix(py, matrix).into_any(),
        Object::DoubleMatrix(matrix) => from_matrix(py, matrix).into_any(),
        Object::Vector(values) => values.into_pyarray(py).into_any(),
        Object::DoubleVector(values) => values.into_pyarray(py).into_any(),
        Object::Integers(values) => values.into_pyarray(py).into_any(),
        _ => {
            return Err(PyValueError::new_err(
                "this kind of entry has no NumPy form",
            ));
        }
    };
    Ok(array)
}

#[derive(FromPyObject)]
pub enum Array<'py> {
    Matrix(PyReadonlyArray2<'py, f32>),
    DoubleMatrix(PyReadonlyArray2<'py, f64>),
    Vector(PyReadonlyArray1<'py, f32>),
    DoubleVector(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i32>),
}

impl Array<'_> {
    pub fn to_object(&self) -> PyResult<Object> {
        Ok(match self {
            Self::Matrix(array) => Object::Matrix(to_matrix(array)?),
            Self::DoubleMatrix(array) => Object::DoubleMatrix(to_matrix(array)?),
            Self::Vector(array) => Object::Vector(to_vector(array)?),
            Self::DoubleVector(array) => Object::DoubleVector(to_vector(array)?),
            Self::Integers(array) => Object::Integers(to_vector(array)?),
        })
    }
}

/// Makes and borrows one array, which imports NumPy and sets up all that later arrays need.
///
/// That setup holds a lock while other threads run, and a child that one of them forks meanwhile would wait for it for
/// ever. So whatever threads may share calls this when it is made, before they can use it.
pub fn prepare(py: Python) {
    vec![0f32].into_pyarray(py).readonly();
}
