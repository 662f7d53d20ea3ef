//! Reads a component by walking its layout.

use super::{Fallback, Item, Kind, Presence, is_token};
use crate::error::{Result, ensure};
use crate::io::{Decode, Reader};
use crate::matrix::{BlockFile, Matrix, PackedMatrix};
use crate::model::{Component, ComponentType, Value, nnet2};

/// The old tokens that today's Kaldi does not know.
const DEAD_TOKENS: [&str; 2] = ["<Matrix>", "<NumStream>"];

/// The one list of integers that today's Kaldi still reads when it is stored as reals.
const STILL_READ_AS_REALS: &str = "<ColumnMap>";

impl Component {
    /// Reads the fields of the type's layout. `header` holds any fields that the caller has read before them.
    pub(in crate::model) fn read_fields(
        kind: impl Into<ComponentType>,
        reader: &mut Reader,
        header: Vec<(&'static str, Value)>,
    ) -> Result<Self> {
        let kind = kind.into();
        let mut component = Self::without_fields(kind);
        component.fields = header;
        read_items(kind.layout(), reader, &mut component)?;
        component.fill_defaults();
        Ok(component)
    }

    /// Reads `<Type> ... </Type>`, as nnet2 and nnet3 store a component.
    ///
    /// `type_named` finds the type among those of the `family`. `label` gets the type's name, and returns what an error
    /// calls the component.
    pub(in crate::model) fn read_bracketed<T: Into<ComponentType>>(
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
            let error = reader.expected(format_args!("a known type of {family} component"));
            return Err(error.in_component(label("unknown type")));
        };
        read_between_tokens(kind, &opening, reader)
            .map_err(|error| error.in_component(label(kind.name())))
    }
}

/// Reads the opening token, the fields and the closing token. Some versions of Kaldi wrote a wrong closing token.
fn read_between_tokens(
    kind: ComponentType,
    opening: &str,
    reader: &mut Reader,
) -> Result<Component> {
    reader.expect(opening)?;
    let mut component = Component::read_fields(kind, reader, Vec::new())?;
    if kind == nnet2::Type::SpliceMax.into() && reader.eat("</SpliceComponent>")? {
        component.had_old_encoding = true;
        component.is_unreadable_by_kaldi = true;
    } else if reader.eat(opening)? {
        component.had_old_encoding = true;
    } else {
        reader.expect(&format!("</{}>", kind.name()))?;
    }
    Ok(component)
}

fn read_items(items: &[Item], reader: &mut Reader, component: &mut Component) -> Result<()> {
    for item in items {
        read_item(item, reader, component)?;
    }
    Ok(())
}

fn read_item(item: &Item, reader: &mut Reader, component: &mut Component) -> Result<()> {
    match *item {
        Item::Field(name, kind, presence) => read_field(name, kind, presence, reader, component),
        Item::Token(token) => reader.expect(token),
        Item::Newline => Ok(()),
        Item::Seq(items) => read_items(items, reader, component),
        Item::AnyOrder(items) => read_in_any_order(items, reader, component),
        Item::IfNext(token, then, otherwise) => {
            let chosen = if reader.sees(token)? { then } else { otherwise };
            read_items(chosen, reader, component)
        }
        Item::Custom(read, _) => read(reader, component),
    }
}

/// Reads a field if it comes next, and notes whether its spelling is an old one.
fn read_field(
    name: &'static str,
    kind: Kind,
    presence: Presence,
    reader: &mut Reader,
    component: &mut Component,
) -> Result<()> {
    if is_token(name) && !reader.eat(name)? {
        let is_needed = match presence {
            // An old spelling may have set it already.
            Presence::Required => !component.has(name),
            Presence::Filled(Fallback::Like(other)) => !component.has(other),
            _ => false,
        };
        if is_needed {
            return Err(reader.expected(name));
        }
        return Ok(());
    }

    let is_stored_as_reals = kind == Kind::IntsOrReals && binary_reals_follow(reader)?;
    if presence.is_old() || is_stored_as_reals {
        component.had_old_encoding = true;
    }
    if DEAD_TOKENS.contains(&name) || (is_stored_as_reals && name != STILL_READ_AS_REALS) {
        component.is_unreadable_by_kaldi = true;
    }
    let current_name = match presence {
        Presence::Renamed(new) => new,
        _ => name,
    };
    component.set(current_name, read_value(kind, reader)?);
    Ok(())
}

fn read_in_any_order(items: &[Item], reader: &mut Reader, component: &mut Component) -> Result<()> {
    while let Some(item) = next_field_among(items, reader)? {
        read_item(item, reader, component)?;
    }
    for item in items {
        if let Item::Field(name, _, Presence::Required) = item {
            ensure!(component.has(name), "{name} is missing");
        }
    }
    Ok(())
}

/// The field whose token comes next in the file, if it is one of `items`.
fn next_field_among<'a>(items: &'a [Item], reader: &mut Reader) -> Result<Option<&'a Item>> {
    for item in items {
        if let Item::Field(token, ..) = item
            && reader.sees(token)?
        {
            return Ok(Some(item));
        }
    }
    Ok(None)
}

fn read_value(kind: Kind, reader: &mut Reader) -> Result<Value> {
    Ok(match kind {
        Kind::Int => Value::Int(reader.int()?),
        Kind::Float => Value::Float(reader.real()?),
        Kind::Double => Value::Double(reader.real()?),
        Kind::Bool => Value::Bool(reader.bool()?),
        Kind::BoolOrNumber => Value::Bool(read_bool_or_number(reader)?),
        Kind::Flag => Value::Bool(true),
        Kind::Word => Value::Word(reader.token()?),
        Kind::Ints => Value::Ints(reader.ints()?),
        Kind::IntsOrReals => Value::Ints(read_ints_or_reals(reader)?),
        Kind::Pairs => Value::Ints(reader.int_tuples(2)?),
        Kind::Vector => Value::Vector(reader.vector()?),
        Kind::DoubleVector => Value::DoubleVector(reader.vector()?),
        Kind::Matrix => Matrix::<f32>::decode(reader)?.into(),
        Kind::DoubleMatrix => Value::DoubleMatrix(Matrix::decode(reader)?),
        Kind::Packed => Value::Packed(PackedMatrix::decode(reader)?),
        Kind::Blocks => Value::Blocks(BlockFile::decode(reader)?),
    })
}

fn read_bool_or_number(reader: &mut Reader) -> Result<bool> {
    if matches!(reader.skip_space()?, Some(b'T' | b'F')) {
        return reader.bool();
    }
    reader.real::<f32>()?;
    Ok(false)
}

fn read_ints_or_reals(reader: &mut Reader) -> Result<Vec<i32>> {
    if !binary_reals_follow(reader)? {
        return reader.ints();
    }
    let reals = reader.vector::<f64>()?;
    Ok(reals.iter().map(|real| real.round() as i32).collect())
}

/// In a binary file, a vector of reals begins with the token `FV` or `DV`, and a list of integers with a size byte.
fn binary_reals_follow(reader: &mut Reader) -> Result<bool> {
    Ok(reader.is_binary() && matches!(reader.peek()?, Some(b'F' | b'D')))
}
