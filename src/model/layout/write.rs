//! Writes a component by walking its layout.

use super::{Item, Kind, Presence, is_token};
use crate::io::{Encode, Writer};
use crate::model::{Component, Value};

impl Component {
    /// Writes the fields of its layout.
    pub(in crate::model) fn write_fields(&self, writer: &mut Writer) {
        write_items(self.kind().layout(), self, writer);
    }

    /// Writes `<Type> ... </Type>`, as nnet2 and nnet3 store a component.
    pub(in crate::model) fn write_bracketed(&self, writer: &mut Writer) {
        writer.token(&format!("<{}>", self.name()));
        self.write_fields(writer);
        writer.token(&format!("</{}>", self.name()));
    }
}

fn write_items(items: &[Item], component: &Component, writer: &mut Writer) {
    for item in items {
        match *item {
            Item::Field(name, kind, presence) => {
                write_field(name, kind, presence, component, writer)
            }
            Item::Token(token) => writer.token(token),
            Item::Newline => writer.newline(),
            Item::Seq(inner) | Item::AnyOrder(inner) => write_items(inner, component, writer),
            Item::IfNext(token, then, otherwise) => {
                let chosen = if component.has(token) {
                    then
                } else {
                    otherwise
                };
                write_items(chosen, component, writer);
            }
            Item::Custom(_, write) => write(component, writer),
        }
    }
}

fn write_field(
    name: &str,
    kind: Kind,
    presence: Presence,
    component: &Component,
    writer: &mut Writer,
) {
    if presence.is_old() {
        return;
    }
    let Some(value) = component.get(name) else {
        return;
    };
    if let Presence::Omitted(fallback) = presence {
        let default = fallback.value(kind, component);
        if default.and_then(|default| default.number()) == value.number() {
            return;
        }
    }
    if is_token(name) {
        writer.token(name);
    }
    write_value(value, kind, writer);
}

fn write_value(value: &Value, kind: Kind, writer: &mut Writer) {
    match value {
        Value::Int(value) => writer.int(*value),
        Value::Float(value) => writer.real(*value),
        Value::Double(value) => writer.real(*value),
        Value::Bool(_) if kind == Kind::Flag => {}
        Value::Bool(value) => writer.bool(*value),
        Value::Word(word) => writer.token(word),
        Value::Ints(values) if kind == Kind::Pairs => writer.int_tuples(values, 2),
        Value::Ints(values) => writer.int_tuples(values, 1),
        Value::Vector(values) => writer.vector(values),
        Value::DoubleVector(values) => writer.vector(values),
        Value::Matrix(matrix) => matrix.encode(writer),
        Value::DoubleMatrix(matrix) => matrix.encode(writer),
        Value::Packed(matrix) => matrix.encode(writer),
        Value::Blocks(blocks) => blocks.encode(writer),
        Value::Vectors(_) | Value::Networks(_) => unreachable!("custom items write these"),
    }
}
