//! Layouts: what a component looks like in a file, declared as data.
//!
//! A layout is a list of [`Item`]s in the order of the file. Reading (`read.rs`) and writing
//! (`write.rs`) both walk it, so they cannot drift apart. A layout also covers the spellings of
//! earlier versions of Kaldi. Reading accepts them all, and writing gives today's. A *copy* here is
//! the file that results from reading a component and writing it again.
//!
//! ```text
//! layout     [int("<Dim>"), Field("<Count>", Float, Dropped), filled("<BackpropScale>", Float, 1.0)]
//! old file   <Dim> 40 <Count> 0
//! its copy   <Dim> 40 <BackpropScale> 1
//! ```

pub mod fields;
mod read;
mod write;

use super::{Component, Value};
use crate::error::Result;
use crate::io::{Reader, Writer};

#[derive(Debug)]
pub enum Item {
    /// A named value. A name that begins with `<` is a token, which stands before the value in the
    /// file. Any other name is used only in this code, and the value stands in the file with no
    /// token.
    Field(&'static str, Kind, Presence),
    /// A token that has no value.
    Token(&'static str),
    /// A line break, which only a text file has.
    Newline,
    /// Several items in a row, so that layouts can share them.
    Seq(&'static [Item]),
    /// Fields that are read in any order, and written in this one.
    AnyOrder(&'static [Item]),
    /// A choice between two lists. Reading takes the first if this token comes next, and writing takes it if the
    /// component has a field of that name.
    IfNext(&'static str, &'static [Item], &'static [Item]),
    /// A function that reads and one that writes, for what the other items cannot express, such as a nested network.
    Custom(
        fn(&mut Reader, &mut Component) -> Result<()>,
        fn(&Component, &mut Writer),
    ),
}

/// How a field's value is stored. Most kinds become the [`Value`] of the same name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Int,
    Float,
    Double,
    Bool,
    /// A bool that some versions wrote as a number. Any number counts as false.
    BoolOrNumber,
    /// A bool with no value in the file: the token alone means true.
    Flag,
    Word,
    Ints,
    /// Integers that old binary files hold as a vector of reals.
    IntsOrReals,
    /// Pairs of integers, kept as one flat list.
    Pairs,
    Vector,
    DoubleVector,
    Matrix,
    DoubleMatrix,
    Packed,
    Blocks,
}

/// Whether a file must have a field, and whether a copy writes it.
#[derive(Clone, Copy, Debug)]
pub enum Presence {
    Required,
    /// May be absent, and then the component lacks it too.
    Optional,
    /// May be absent, and then takes a default. A copy always writes it.
    Filled(Fallback),
    /// May be absent, and then takes a default. A copy leaves it out while it has the default.
    Omitted(Fallback),
    /// Old files have it. The component keeps its value, but a copy never writes it.
    Dropped,
    /// An old spelling or an old place of the field named here, which gets its value.
    Renamed(&'static str),
}

/// The default of a field that is absent.
#[derive(Clone, Copy, Debug)]
pub enum Fallback {
    /// This number, as [`Kind::value`] converts it.
    Is(f64),
    /// The value of another field.
    Like(&'static str),
    /// The length of another field, which is a vector.
    LengthOf(&'static str),
}

/// A field that today's Kaldi may write, unlike one that only old files have.
pub struct CurrentField {
    pub name: &'static str,
    pub kind: Kind,
    pub presence: Presence,
}

/// Declares a family's enum `Type` from a table. Each row has a variant, its name in a file, and its layout.
macro_rules! component_types {
    (
        family: $family:ident;
        $($(#[$about:meta])* $variant:ident $name:literal $layout:expr;)*
    ) => {
        /// The type of a component of this family.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Type {
            $($(#[$about])* $variant,)*
        }

        impl Type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in a file, without the angle brackets.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The type that has exactly this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|kind| kind.name() == name)
            }

            /// The type of a component of this family.
            ///
            /// # Panics
            /// If the component is of another family. A network holds only components of its own.
            pub fn of(component: &$crate::model::Component) -> Self {
                match component.kind() {
                    $crate::model::ComponentType::$family(kind) => kind,
                    other => panic!("{other:?} is not of the family {}", stringify!($family)),
                }
            }

            pub(in crate::model) fn layout(self) -> &'static [Item] {
                static LAYOUTS: &[&[Item]] = &[$(&$layout),*];
                LAYOUTS[self as usize]
            }
        }

        impl From<Type> for $crate::model::ComponentType {
            fn from(kind: Type) -> Self {
                Self::$family(kind)
            }
        }
    };
}
pub(super) use component_types;

impl Kind {
    /// `number` as the default of a field of this kind. A vector is empty, and a bool is true unless the number is 0.
    pub fn value(self, number: f64) -> Value {
        match self {
            Self::Int => Value::Int(number as i32),
            Self::Float => Value::Float(number as f32),
            Self::Double => Value::Double(number),
            Self::Vector => Value::Vector(Vec::new()),
            Self::DoubleVector => Value::DoubleVector(Vec::new()),
            _ => Value::Bool(number != 0.0),
        }
    }
}

impl Presence {
    /// Whether only old files have the field.
    fn is_old(self) -> bool {
        matches!(self, Self::Dropped | Self::Renamed(_))
    }
}

impl Fallback {
    /// `None` if it depends on a field that the component lacks.
    fn value(self, kind: Kind, component: &Component) -> Option<Value> {
        match self {
            Self::Is(number) => Some(kind.value(number)),
            Self::Like(other) => component.get(other).cloned(),
            Self::LengthOf(other) => Some(component.get(other)?.floats()?.len().into()),
        }
    }
}

/// Whether a field's name stands in the file before its value.
fn is_token(name: &str) -> bool {
    name.starts_with('<')
}

/// The fields that a new component needs or may have. Of an [`Item::IfNext`], only the second list counts.
pub fn current_fields(items: &[Item]) -> Vec<CurrentField> {
    let mut fields = Vec::new();
    for item in items {
        match *item {
            Item::Field(name, kind, presence) if !presence.is_old() => {
                fields.push(CurrentField {
                    name,
                    kind,
                    presence,
                });
            }
            Item::Seq(inner) | Item::AnyOrder(inner) | Item::IfNext(_, _, inner) => {
                fields.extend(current_fields(inner));
            }
            Item::Field(..) | Item::Token(_) | Item::Newline | Item::Custom(..) => {}
        }
    }
    fields
}

impl Component {
    /// Gives each absent field its default, if it has one.
    pub(super) fn fill_defaults(&mut self) {
        fill_defaults(self.kind().layout(), self);
    }
}

fn fill_defaults(items: &[Item], component: &mut Component) {
    for item in items {
        match *item {
            Item::Field(name, kind, Presence::Filled(fallback) | Presence::Omitted(fallback)) => {
                if !component.has(name)
                    && let Some(value) = fallback.value(kind, component)
                {
                    component.set(name, value);
                }
            }
            Item::Seq(inner) | Item::AnyOrder(inner) => fill_defaults(inner, component),
            Item::IfNext(token, then, _) if component.has(token) => fill_defaults(then, component),
            Item::IfNext(_, _, otherwise) => fill_defaults(otherwise, component),
            Item::Field(..) | Item::Token(_) | Item::Newline | Item::Custom(..) => {}
        }
    }
}
