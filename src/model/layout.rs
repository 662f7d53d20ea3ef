//! A component's layout is data, declared once. Reading and writing both walk it, so they cannot drift apart.

use super::{Component, ComponentType, Value, nnet2};
use crate::error::{Result, ensure};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::matrix::{BlockFile, Matrix, PackedMatrix};

#[derive(Debug)]
pub enum Item {
    /// A name that begins with `<` is a token in the file. Any other names a value that stands there bare.
    Field(&'static str, Kind, Presence),
    Token(&'static str),
    /// In text only.
    Newline,
    Seq(&'static [Item]),
    /// Fields that are read in any order, and written in this one.
    AnyOrder(&'static [Item]),
    /// The first items if this token comes next (or, in writing, is a field), else the second.
    IfNext(&'static str, &'static [Item], &'static [Item]),
    Custom(
        fn(&mut Reader, &mut Component) -> Result<()>,
        fn(&Component, &mut Writer),
    ),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Int,
    Float,
    Double,
    Bool,
    /// A bool that some versions wrote as a number, which then counts as false.
    BoolOrNumber,
    /// The token alone means true.
    Flag,
    Word,
    Ints,
    /// Integers that old binary files hold as a vector of reals.
    IntsOrReals,
    /// Flattened.
    Pairs,
    Vector,
    DoubleVector,
    Matrix,
    DoubleMatrix,
    Packed,
    Blocks,
}

#[derive(Clone, Copy, Debug)]
pub enum Presence {
    Required,
    /// Stays absent if it is absent.
    Optional,
    /// May be absent; a copy writes the default.
    Filled(Fallback),
    /// May be absent; a copy leaves it out while it has the default.
    Omitted(Fallback),
    /// Met in old files, and never written.
    Dropped,
    /// An old spelling or an old place of this other field.
    Renamed(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Fallback {
    /// An empty list, for a kind that is not a number.
    Is(f64),
    Like(&'static str),
    LengthOf(&'static str),
}

/// Short ways to write the commonest fields.
pub mod fields {
    pub use super::Fallback::*;
    pub use super::Item::{self, *};
    pub use super::Kind::{self, *};
    pub use super::Presence::*;

    pub const fn int(name: &'static str) -> Item {
        Field(name, Int, Required)
    }

    pub const fn float(name: &'static str) -> Item {
        Field(name, Float, Required)
    }

    pub const fn double(name: &'static str) -> Item {
        Field(name, Double, Required)
    }

    pub const fn boolean(name: &'static str) -> Item {
        Field(name, Bool, Required)
    }

    pub const fn ints(name: &'static str) -> Item {
        Field(name, Ints, Required)
    }

    pub const fn vector(name: &'static str) -> Item {
        Field(name, Vector, Required)
    }

    pub const fn matrix(name: &'static str) -> Item {
        Field(name, Matrix, Required)
    }

    pub const fn filled(name: &'static str, kind: Kind, default: f64) -> Item {
        Field(name, kind, Filled(Is(default)))
    }

    pub const fn omitted(name: &'static str, kind: Kind, default: f64) -> Item {
        Field(name, kind, Omitted(Is(default)))
    }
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
            /// If the component is of another family. A network never holds such a one.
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
    fn read(self, reader: &mut Reader) -> Result<Value> {
        Ok(match self {
            Self::Int => Value::Int(reader.int()?),
            Self::Float => Value::Float(reader.real()?),
            Self::Double => Value::Double(reader.real()?),
            Self::BoolOrNumber if !matches!(reader.skip_space()?, Some(b'T' | b'F')) => {
                reader.real::<f32>().map(|_| false)?.into()
            }
            Self::Bool | Self::BoolOrNumber => Value::Bool(reader.bool()?),
            Self::Flag => Value::Bool(true),
            Self::Word => Value::Word(reader.token()?),
            Self::IntsOrReals if holds_reals(reader)? => Value::Ints(
                reader
                    .vector::<f64>()?
                    .iter()
                    .map(|real| real.round() as i32)
                    .collect(),
            ),
            Self::Ints | Self::IntsOrReals => Value::Ints(reader.ints()?),
            Self::Pairs => Value::Ints(reader.int_tuples(2)?),
            Self::Vector => Value::Vector(reader.vector()?),
            Self::DoubleVector => Value::DoubleVector(reader.vector()?),
            Self::Matrix => Matrix::<f32>::decode(reader)?.into(),
            Self::DoubleMatrix => Value::DoubleMatrix(Matrix::decode(reader)?),
            Self::Packed => Value::Packed(PackedMatrix::decode(reader)?),
            Self::Blocks => Value::Blocks(BlockFile::decode(reader)?),
        })
    }

    fn write(self, value: &Value, writer: &mut Writer) {
        match value {
            Value::Int(value) => writer.int(*value),
            Value::Float(value) => writer.real(*value),
            Value::Double(value) => writer.real(*value),
            Value::Bool(_) if self == Self::Flag => {}
            Value::Bool(value) => writer.bool(*value),
            Value::Word(word) => writer.token(word),
            Value::Ints(values) => {
                writer.int_tuples(values, if self == Self::Pairs { 2 } else { 1 })
            }
            Value::Vector(values) => writer.vector(values),
            Value::DoubleVector(values) => writer.vector(values),
            Value::Matrix(matrix) => matrix.encode(writer),
            Value::DoubleMatrix(matrix) => matrix.encode(writer),
            Value::Packed(matrix) => matrix.encode(writer),
            Value::Blocks(blocks) => blocks.encode(writer),
            Value::Vectors(_) | Value::Networks(_) => unreachable!("custom items write these"),
        }
    }

    /// `number` as a value of this kind. Lists are empty.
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

fn holds_reals(reader: &mut Reader) -> Result<bool> {
    Ok(reader.is_binary() && matches!(reader.peek()?, Some(b'F' | b'D')))
}

impl Fallback {
    fn value(self, kind: Kind, component: &Component) -> Option<Value> {
        match self {
            Self::Is(number) => Some(kind.value(number)),
            Self::Like(other) => component.get(other).cloned(),
            Self::LengthOf(other) => Some(component.get(other)?.floats()?.len().into()),
        }
    }
}

impl Component {
    /// Reads what follows the type's name. `fields` are those that came before it.
    pub(super) fn read_fields(
        kind: impl Into<ComponentType>,
        reader: &mut Reader,
        fields: Vec<(&'static str, Value)>,
    ) -> Result<Component> {
        let mut component = Component {
            kind: kind.into(),
            fields,
            had_old_encoding: false,
            had_dead_encoding: false,
        };
        read(component.kind.layout(), reader, &mut component)?;
        fill_defaults(component.kind.layout(), &mut component);
        Ok(component)
    }
}

impl ComponentType {
    /// Every field that the layout may write, with its kind and presence.
    pub(super) fn fields(self) -> Vec<(&'static str, Kind, Presence)> {
        fn collect(items: &[Item], fields: &mut Vec<(&'static str, Kind, Presence)>) {
            for item in items {
                match *item {
                    Item::Field(_, _, Presence::Dropped | Presence::Renamed(_)) => {}
                    Item::Field(name, kind, presence) => fields.push((name, kind, presence)),
                    Item::Seq(items) | Item::AnyOrder(items) | Item::IfNext(_, _, items) => {
                        collect(items, fields)
                    }
                    _ => {}
                }
            }
        }
        let mut fields = Vec::new();
        collect(self.layout(), &mut fields);
        fields
    }
}

/// The old fields that today's Kaldi does not know.
const DEAD_FIELDS: [&str; 2] = ["<Matrix>", "<NumStream>"];

fn read(items: &[Item], reader: &mut Reader, component: &mut Component) -> Result<()> {
    for item in items {
        match *item {
            Item::Field(name, kind, presence) if !name.starts_with('<') || reader.eat(name)? => {
                let is_old = matches!(presence, Presence::Dropped | Presence::Renamed(_));
                let is_reals = kind == Kind::IntsOrReals && holds_reals(reader)?;
                component.had_old_encoding |= is_old || is_reals;
                component.had_dead_encoding |=
                    DEAD_FIELDS.contains(&name) || is_reals && name != "<ColumnMap>";
                component.set(
                    if let Presence::Renamed(new) = presence {
                        new
                    } else {
                        name
                    },
                    kind.read(reader)?,
                );
            }
            Item::Field(name, _, Presence::Required) if !component.has(name) => {
                return Err(reader.expected(name));
            }
            Item::Field(name, _, Presence::Filled(Fallback::Like(other)))
                if !component.has(other) =>
            {
                return Err(reader.expected(name));
            }
            Item::Field(..) | Item::Newline => {}
            Item::Token(token) => reader.expect(token)?,
            Item::Seq(items) => read(items, reader, component)?,
            Item::AnyOrder(items) => {
                while let Some(item) = next_among(items, reader)? {
                    read(std::slice::from_ref(item), reader, component)?;
                }
                for item in items {
                    if let Item::Field(name, _, Presence::Required) = item {
                        ensure!(component.has(name), "{name} is missing");
                    }
                }
            }
            Item::IfNext(token, then, otherwise) => read(
                if reader.sees(token)? { then } else { otherwise },
                reader,
                component,
            )?,
            Item::Custom(read, _) => read(reader, component)?,
        }
    }
    Ok(())
}

fn next_among<'a>(items: &'a [Item], reader: &mut Reader) -> Result<Option<&'a Item>> {
    for item in items {
        if let Item::Field(token, ..) = item
            && reader.sees(token)?
        {
            return Ok(Some(item));
        }
    }
    Ok(None)
}

/// Visits the items that apply to this component, in order, with no nesting.
fn visit<C: std::borrow::Borrow<Component>>(
    items: &'static [Item],
    component: &mut C,
    action: &mut impl FnMut(&Item, &mut C),
) {
    for item in items {
        match *item {
            Item::Seq(items) | Item::AnyOrder(items) => visit(items, component, action),
            Item::IfNext(token, then, otherwise) => visit(
                if (*component).borrow().has(token) {
                    then
                } else {
                    otherwise
                },
                component,
                action,
            ),
            _ => action(item, component),
        }
    }
}

pub fn fill_defaults(items: &'static [Item], component: &mut Component) {
    visit(items, component, &mut |item, component| {
        if let Item::Field(name, kind, Presence::Filled(fallback) | Presence::Omitted(fallback)) =
            *item
            && !component.has(name)
        {
            fallback
                .value(kind, component)
                .into_iter()
                .for_each(|value| component.set(name, value));
        }
    });
}

impl Component {
    /// Writes what follows the type's name.
    pub(super) fn write_fields(&self, writer: &mut Writer) {
        visit(
            self.kind.layout(),
            &mut { self },
            &mut |item, _| match *item {
                Item::Field(_, _, Presence::Dropped | Presence::Renamed(_)) => {}
                Item::Field(name, kind, presence) => {
                    let Some(value) = self.get(name) else { return };
                    if matches!(presence, Presence::Omitted(default) if default.value(kind, self).and_then(|default| default.number()) == value.number())
                    {
                        return;
                    }
                    if name.starts_with('<') {
                        writer.token(name);
                    }
                    kind.write(value, writer);
                }
                Item::Token(token) => writer.token(token),
                Item::Newline => writer.newline(),
                Item::Custom(_, write) => write(self, writer),
                Item::Seq(_) | Item::AnyOrder(_) | Item::IfNext(..) => {}
            },
        );
    }

    /// Reads `<Type> ... </Type>`, as nnet2 and nnet3 store a component. `family` is for messages.
    pub(super) fn read_bracketed<T: Into<ComponentType>>(
        reader: &mut Reader,
        type_named: fn(&str) -> Option<T>,
        family: &str,
        label: impl Fn(&str) -> String,
    ) -> Result<Self> {
        let opening = reader.peek_token()?;
        let name = opening
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>'));
        let Some(kind) = name.and_then(type_named).map(T::into) else {
            return Err(reader
                .expected(format_args!("a known type of {family} component"))
                .in_component(label("unknown type")));
        };
        let mut read = || {
            reader.expect(&opening)?;
            let mut component = Self::read_fields(kind, reader, Vec::new())?;
            // Some types were closed by their opening token for a while, and SpliceMax by that of Splice.
            let is_closed_as_splice =
                kind == nnet2::Type::SpliceMax.into() && reader.eat("</SpliceComponent>")?;
            let is_misclosed = is_closed_as_splice || reader.eat(&opening)?;
            component.had_dead_encoding |= is_closed_as_splice;
            if !is_misclosed {
                reader.expect(&format!("</{}>", kind.name()))?;
            }
            component.had_old_encoding |= is_misclosed;
            Ok(component)
        };
        read().map_err(|error: crate::Error| error.in_component(label(kind.name())))
    }

    pub(super) fn write_bracketed(&self, writer: &mut Writer) {
        writer.token(&format!("<{}>", self.name()));
        self.write_fields(writer);
        writer.token(&format!("</{}>", self.name()));
    }
}
