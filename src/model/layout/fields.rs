//! All that a table of layouts needs, to be imported with `*`: the variants of the layout's enums,
//! and short forms of the commonest fields.
//!
//! A function that is named after a `Kind`, such as `int`, makes a required field of that kind.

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

/// A field that a file may lack, and that a copy always writes.
pub const fn filled(name: &'static str, kind: Kind, default: f64) -> Item {
    Field(name, kind, Filled(Is(default)))
}

/// A field that a file may lack, and that a copy writes only if it differs from the default.
pub const fn omitted(name: &'static str, kind: Kind, default: f64) -> Item {
    Field(name, kind, Omitted(Is(default)))
}
