//! A component of any family: its type, and the named values that its layout lists.
//!
//! ```text
//! in the file    <ScaleComponent> <Dim> 40 <Scale> 0.5 </ScaleComponent>
//! type           nnet2::Type::Scale
//! fields         "<Dim>" = Int(40), "<Scale>" = Float(0.5)
//! ```
//!
//! Reading guarantees each field that the layout requires or gives a default. The getters panic on
//! any other name, since that is a fault in our code and never in a file. Reading does not check
//! the *values*, so an integer that sizes anything is fetched with [`Component::size`] or a similar
//! getter, which checks it against `limits`.

mod value;

use std::fmt::Display;
use std::sync::Arc;

pub use value::Value;

use super::layout::Item;
use super::{nnet1, nnet2, nnet3};
use crate::error::{Result, ensure};
use crate::limits;
use crate::matrix::{BlockFile, Matrix};

/// The type of a component of any family. Code inside one family matches on that family's `Type::of(component)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComponentType {
    Nnet1(nnet1::Type),
    Nnet2(nnet2::Type),
    Nnet3(nnet3::Type),
}

impl ComponentType {
    /// Its name in a file, without the angle brackets.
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
    kind: ComponentType,
    /// Each value under its name in the layout. There are few, so lookups search the list.
    pub(super) fields: Vec<(&'static str, Value)>,
    /// Whether the file stored it with old tokens or in an old form. Writing it gives today's.
    pub(super) had_old_encoding: bool,
    /// Whether the file stored it in a form so old that today's Kaldi cannot read it.
    pub(super) is_unreadable_by_kaldi: bool,
    /// In a traced model, what the names of its parameters begin with. See `parameters.rs`.
    pub(super) traced_as: Option<Arc<str>>,
}

/// Defines getters of the form `name: pattern => result, type;`. Each panics unless the field matches its pattern.
macro_rules! getters {
    ($($getter:ident: $pattern:pat => $result:expr, $type:ty;)*) => {$(
        pub fn $getter(&self, name: &str) -> $type {
            match self.get(name) {
                Some($pattern) => $result,
                _ => self.no_such_field(name),
            }
        }
    )*};
}

impl Component {
    /// Fields that are not given take the layout's defaults. Of a field given twice, the last value counts.
    pub(super) fn new(
        kind: impl Into<ComponentType>,
        fields: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Self {
        let mut component = Self::without_fields(kind.into());
        for (name, value) in fields {
            component.set(name, value);
        }
        component.fill_defaults();
        component
    }

    /// A component with no fields yet. The caller must go on to set every field that the layout
    /// requires.
    pub(super) fn without_fields(kind: ComponentType) -> Self {
        Self {
            kind,
            fields: Vec::new(),
            had_old_encoding: false,
            is_unreadable_by_kaldi: false,
            traced_as: None,
        }
    }

    /// A component of another type, with those of this one's fields that `names` lists.
    pub(super) fn recast(&self, kind: impl Into<ComponentType>, names: &[&str]) -> Self {
        let kept = self.fields.iter().filter(|(name, _)| names.contains(name));
        Self::new(kind, kept.cloned())
    }

    pub fn kind(&self) -> ComponentType {
        self.kind
    }

    /// The name of its type, for files and messages. To tell types apart, match on [`Self::kind`].
    pub fn name(&self) -> &'static str {
        self.kind.name()
    }

    /// How messages refer to a component that has only a number, as in `3 (Sigmoid)`.
    pub fn label(&self, number: impl Display) -> String {
        format!("{number} ({})", self.name())
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.fields.iter().map(|(name, value)| (*name, value))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        let (_, value) = self.fields.iter().find(|(field, _)| *field == name)?;
        Some(value)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        let (_, value) = self.fields.iter_mut().find(|(field, _)| *field == name)?;
        Some(value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Replaces a field's value, or adds the field.
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        match self.get_mut(name) {
            Some(old) => *old = value.into(),
            None => self.fields.push((name, value.into())),
        }
    }

    fn no_such_field(&self, name: &str) -> ! {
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

    /// A field that holds a single number of any kind, or a bool as 0 or 1.
    pub fn number(&self, name: &str) -> f64 {
        self.get(name)
            .and_then(Value::number)
            .unwrap_or_else(|| self.no_such_field(name))
    }

    pub fn float(&self, name: &str) -> f32 {
        self.number(name) as f32
    }

    /// The values of a single-precision vector or matrix.
    pub fn floats(&self, name: &str) -> &[f32] {
        self.get(name)
            .and_then(Value::floats)
            .unwrap_or_else(|| self.no_such_field(name))
    }

    /// The components directly inside this one, of all its networks.
    pub fn nested(&self) -> impl Iterator<Item = &Self> {
        let networks = self.fields.iter().flat_map(|(_, value)| match value {
            Value::Networks(networks) => networks.as_slice(),
            _ => &[],
        });
        networks.flatten()
    }

    /// The networks directly inside this component.
    pub fn networks_mut(&mut self) -> impl Iterator<Item = &mut Vec<Self>> {
        self.fields.iter_mut().flat_map(|(_, value)| match value {
            Value::Networks(networks) => networks.as_mut_slice(),
            _ => &mut [],
        })
    }

    /// An integer that is a dimension, a step or the like. Fails unless it is from 1 to `limits::DIM`.
    pub fn size(&self, name: &str) -> Result<usize> {
        checked_size(name, self.int(name), 1)
    }

    /// [`Self::size`] of each name.
    pub fn sizes<const N: usize>(&self, names: [&str; N]) -> Result<[usize; N]> {
        let mut sizes = [0; N];
        for (size, name) in sizes.iter_mut().zip(names) {
            *size = self.size(name)?;
        }
        Ok(sizes)
    }

    /// Like [`Self::size`], but 0 is allowed.
    pub fn size_or_zero(&self, name: &str) -> Result<usize> {
        checked_size(name, self.int(name), 0)
    }

    /// A list of sizes or of indexes. Fails unless each is from `least` to `limits::DIM`.
    pub fn size_list(&self, name: &str, least: i32) -> Result<Vec<usize>> {
        self.ints(name)
            .iter()
            .map(|&size| checked_size(name, size, least))
            .collect()
    }

    /// A number of frames. Fails unless it is from `least` to `limits::CONTEXT`.
    pub fn frames(&self, name: &str, least: i32) -> Result<i32> {
        let frames = self.int(name);
        check_range(name, frames, least, limits::CONTEXT as i32)?;
        Ok(frames)
    }

    /// A list of time offsets. Fails if it is empty, or reaches further than `limits::CONTEXT` either way.
    pub fn offsets(&self, name: &str) -> Result<&[i32]> {
        let offsets = self.ints(name);
        ensure!(!offsets.is_empty(), "{name} is empty");
        let limit = limits::CONTEXT as i32;
        for &offset in offsets {
            check_range(name, offset, -limit, limit)?;
        }
        Ok(offsets)
    }
}

fn checked_size(name: &str, value: i32, least: i32) -> Result<usize> {
    check_range(name, value, least, limits::DIM as i32)?;
    Ok(value as usize)
}

fn check_range(name: &str, value: i32, least: i32, limit: i32) -> Result<()> {
    ensure!(
        (least..=limit).contains(&value),
        "{name} must be from {least} to the limit of {limit}, not {value}"
    );
    Ok(())
}
