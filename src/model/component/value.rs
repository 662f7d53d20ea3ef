//! The value of one field of a component.

use std::sync::Arc;

use super::Component;
use crate::matrix::{BlockFile, Matrix, PackedMatrix};

#[derive(Clone, Debug)]
pub enum Value {
    Int(i32),
    Float(f32),
    Double(f64),
    Bool(bool),
    /// A token that is data, such as the `bern` or `gauss` of an RBM.
    Word(String),
    Ints(Vec<i32>),
    Vector(Vec<f32>),
    DoubleVector(Vec<f64>),
    /// Shared, so that neither lowering nor cloning a network copies its weights.
    Matrix(Arc<Matrix>),
    DoubleMatrix(Matrix<f64>),
    /// One triangle of a square matrix.
    Packed(PackedMatrix<f64>),
    /// The blocks of a block-diagonal matrix.
    Blocks(BlockFile<f32>),
    Vectors(Vec<Vec<f32>>),
    /// The networks nested in a component. Each is a chain of components.
    Networks(Vec<Vec<Component>>),
}

macro_rules! value_from {
    ($($variant:ident($from:ty)),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(
    Int(i32),
    Float(f32),
    Bool(bool),
    Ints(Vec<i32>),
    Vector(Vec<f32>),
    Matrix(Matrix),
    Matrix(Arc<Matrix>)
);

impl From<usize> for Value {
    /// Callers have checked the size against `limits`, so it fits an `i32`.
    fn from(size: usize) -> Self {
        Self::Int(size as i32)
    }
}

impl Value {
    /// Any single number, or a bool as 0 or 1.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value.into()),
            Self::Float(value) => Some(value.into()),
            Self::Double(value) => Some(value),
            Self::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    /// The values of a single-precision vector or matrix.
    pub fn floats(&self) -> Option<&[f32]> {
        match self {
            Self::Vector(values) => Some(values),
            Self::Matrix(matrix) => Some(matrix.as_slice()),
            _ => None,
        }
    }

    /// Like [`Self::floats`]. A matrix that is shared is copied first.
    pub fn floats_mut(&mut self) -> Option<&mut [f32]> {
        match self {
            Self::Vector(values) => Some(values),
            Self::Matrix(matrix) => Some(Arc::make_mut(matrix).as_mut_slice()),
            _ => None,
        }
    }

    /// The values of a double-precision number, vector or matrix.
    pub fn doubles_mut(&mut self) -> Option<&mut [f64]> {
        match self {
            Self::Double(value) => Some(std::slice::from_mut(value)),
            Self::DoubleVector(values) => Some(values),
            Self::DoubleMatrix(matrix) => Some(matrix.as_mut_slice()),
            _ => None,
        }
    }
}
