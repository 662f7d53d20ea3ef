//! A component of any family: its type, and the values that its layout names.
//!
//! The getters panic on a name that the layout does not guarantee. That is a fault in our tables, never in a file.

use std::sync::Arc;

use super::layout::{self, Item};
use super::{nnet1, nnet2, nnet3};
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::{BlockFile, Matrix, PackedMatrix};

#[derive(Clone, Debug)]
pub enum Value {
    Int(i32),
    Float(f32),
    Double(f64),
    Bool(bool),
    Word(String),
    Ints(Vec<i32>),
    Vector(Vec<f32>),
    DoubleVector(Vec<f64>),
    /// Shared, so that lowering and copying cost nothing.
    Matrix(Arc<Matrix>),
    DoubleMatrix(Matrix<f64>),
    Packed(PackedMatrix<f64>),
    Blocks(BlockFile<f32>),
    Vectors(Vec<Vec<f32>>),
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
    /// Sizes are within the limits long before they get here.
    fn from(size: usize) -> Self {
        Self::Int(size as i32)
    }
}

impl Value {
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

/// The type of a component of any family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComponentType {
    Nnet1(nnet1::Type),
    Nnet2(nnet2::Type),
    Nnet3(nnet3::Type),
}

impl ComponentType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nnet1(kind) => kind.name(),
            Self::Nnet2(kind) => kind.name(),
            Self::Nnet3(kind) => kind.name(),
        }
    }

    pub(super) fn layout(self) -> &'static [Item] {
        match self {
            Self::Nnet1(kind) => kind.layout(),
            Self::Nnet2(kind) => kind.layout(),
            Self::Nnet3(kind) => kind.layout(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Component {
    pub(super) kind: ComponentType,
    pub(super) fields: Vec<(&'static str, Value)>,
    /// Whether it was read in a spelling that a copy replaces.
    pub(super) had_old_encoding: bool,
    /// Whether that spelling is one that today's Kaldi stumbles over.
    pub(super) had_dead_encoding: bool,
}

macro_rules! getters {
    ($($getter:ident: $pattern:pat => $result:expr, $type:ty;)*) => {$(
        pub fn $getter(&self, name: &str) -> $type {
            match self.get(name) {
                Some($pattern) => $result,
                _ => self.lacks(name),
            }
        }
    )*};
}

impl Component {
    /// Fields that are not given take the layout's defaults.
    pub(super) fn new(
        kind: impl Into<ComponentType>,
        fields: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Self {
        let mut component = Self {
            kind: kind.into(),
            fields: Vec::new(),
            had_old_encoding: false,
            had_dead_encoding: false,
        };
        fields
            .into_iter()
            .for_each(|(name, value)| component.set(name, value));
        layout::fill_defaults(component.kind.layout(), &mut component);
        component
    }

    /// A component of another type, with those of this one's fields that `names` lists.
    pub(super) fn recast(&self, kind: impl Into<ComponentType>, names: &[&str]) -> Self {
        Self::new(
            kind,
            self.fields
                .iter()
                .filter(|(name, _)| names.contains(name))
                .cloned(),
        )
    }

    pub fn name(&self) -> &'static str {
        self.kind.name()
    }

    pub fn kind(&self) -> ComponentType {
        self.kind
    }

    /// How messages refer to a component that has only a number.
    pub fn label(&self, number: impl std::fmt::Display) -> String {
        format!("{number} ({})", self.name())
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.fields.iter().map(|(name, value)| (*name, value))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields
            .iter()
            .find(|field| field.0 == name)
            .map(|field| &field.1)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.fields
            .iter_mut()
            .find(|field| field.0 == name)
            .map(|field| &mut field.1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        match self.get_mut(name) {
            Some(old) => *old = value.into(),
            None => self.fields.push((name, value.into())),
        }
    }

    fn lacks(&self, name: &str) -> ! {
        panic!("the layout of {} has no such {name}", self.name())
    }

    getters! {
        int: Value::Int(value) => *value, i32;
        flag: Value::Bool(value) => *value, bool;
        word: Value::Word(word) => word, &str;
        ints: Value::Ints(values) => values, &[i32];
        vector: Value::Vector(values) => values, &[f32];
        double_vector: Value::DoubleVector(values) => values, &[f64];
        matrix: Value::Matrix(matrix) => matrix, &Arc<Matrix>;
        double_matrix: Value::DoubleMatrix(matrix) => matrix, &Matrix<f64>;
        blocks: Value::Blocks(blocks) => blocks, &BlockFile<f32>;
        vectors: Value::Vectors(vectors) => vectors, &[Vec<f32>];
        networks: Value::Networks(networks) => networks, &[Vec<Component>];
    }

    pub fn number(&self, name: &str) -> f64 {
        self.get(name)
            .and_then(Value::number)
            .unwrap_or_else(|| self.lacks(name))
    }

    pub fn float(&self, name: &str) -> f32 {
        self.number(name) as f32
    }

    pub fn floats(&self, name: &str) -> &[f32] {
        self.get(name)
            .and_then(Value::floats)
            .unwrap_or_else(|| self.lacks(name))
    }

    /// The components inside this one, of all its networks.
    pub fn nested(&self) -> impl Iterator<Item = &Self> {
        self.fields
            .iter()
            .filter_map(|field| {
                if let Value::Networks(nets) = &field.1 {
                    Some(nets)
                } else {
                    None
                }
            })
            .flatten()
            .flatten()
    }

    pub fn networks_mut(&mut self) -> impl Iterator<Item = &mut Vec<Self>> {
        self.fields
            .iter_mut()
            .filter_map(|field| {
                if let Value::Networks(nets) = &mut field.1 {
                    Some(nets)
                } else {
                    None
                }
            })
            .flatten()
    }

    /// An integer that is a dimension, a step or the like.
    pub fn size(&self, name: &str) -> Result<usize> {
        within(name, self.int(name), 1, limits::DIM as i32).map(|size| size as usize)
    }

    pub fn sizes<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N]> {
        names
            .iter()
            .try_for_each(|name| self.size(name).map(drop))?;
        Ok(names.map(|name| self.int(name) as usize))
    }

    pub fn size_or_zero(&self, name: &str) -> Result<usize> {
        within(name, self.int(name), 0, limits::DIM as i32).map(|size| size as usize)
    }

    /// An integer that is a number of frames, at least `least`.
    pub fn frames(&self, name: &str, least: i32) -> Result<i32> {
        within(name, self.int(name), least, limits::CONTEXT as i32)
    }

    /// A list of sizes or of indexes, none under `least`.
    pub fn size_list(&self, name: &str, least: i32) -> Result<Vec<usize>> {
        self.ints(name)
            .iter()
            .map(|&size| Ok(within(name, size, least, limits::DIM as i32)? as usize))
            .collect()
    }

    /// A list of time offsets, which is not empty.
    pub fn offsets(&self, name: &str) -> Result<&[i32]> {
        let (offsets, limit) = (self.ints(name), limits::CONTEXT as i32);
        ensure!(!offsets.is_empty(), "{name} is empty");
        offsets
            .iter()
            .try_for_each(|&offset| within(name, offset, -limit, limit).map(drop))?;
        Ok(offsets)
    }
}

fn within(name: &str, value: i32, least: i32, limit: i32) -> Result<i32> {
    ensure!(
        (least..=limit).contains(&value),
        "{name} must be from {least} to the limit of {limit}, not {value}"
    );
    Ok(value)
}
