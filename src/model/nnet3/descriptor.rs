//! Descriptors: how a node's input is made of other nodes.
//!
//! They are brought to Kaldi's normal form as they are parsed. `Append` goes outermost, so an input is a list of parts;
//! then come `Sum`, `Failover` and `IfDefined`; then the changes of time; and `Scale` goes innermost.

use std::fmt;

use nom::bytes::complete::take_while1;
use nom::character::complete::{char, space0};
use nom::combinator::{cut, map_res, opt, verify};
use nom::error::{ErrorKind, FromExternalError, ParseError};
use nom::multi::separated_list1;
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use super::config::is_name_character;
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::graph::check_dim;
use crate::graph::lcm;
use crate::io::number::show;
use crate::limits;

#[derive(Clone, Debug, PartialEq)]
pub enum Descriptor {
    Node { name: String, scale: f32 },
    Const { value: f32, dim: usize },
    Moved(Move, Box<Descriptor>),
    Switch(Vec<Descriptor>),
    Sum(Box<[Descriptor; 2]>),
    Failover(Box<[Descriptor; 2]>),
    IfDefined(Box<Descriptor>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Offset { t: i32, x: i32 },
    Round(i32),
    ReplaceT(i32),
    ReplaceX(i32),
}

impl Descriptor {
    pub fn node(name: &str) -> Self {
        Self::Node {
            name: name.to_owned(),
            scale: 1.0,
        }
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Node { .. } | Self::Const { .. } => &[],
            Self::Moved(_, inner) | Self::IfDefined(inner) => std::slice::from_ref(inner),
            Self::Switch(arms) => arms,
            Self::Sum(pair) | Self::Failover(pair) => &pair[..],
        }
    }

    fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Node { .. } | Self::Const { .. } => &mut [],
            Self::Moved(_, inner) | Self::IfDefined(inner) => std::slice::from_mut(inner),
            Self::Switch(arms) => arms,
            Self::Sum(pair) | Self::Failover(pair) => &mut pair[..],
        }
    }

    pub fn moved(mut self, step: Move) -> Self {
        match (step, &mut self) {
            (Move::Offset { t: 0, x: 0 }, _) | (_, Self::Const { .. }) => self,
            (
                Move::Offset { t, x },
                Self::Moved(
                    Move::Offset {
                        t: inner_t,
                        x: inner_x,
                    },
                    inner,
                ),
            ) => inner.take().moved(Move::Offset {
                t: t + *inner_t,
                x: x + *inner_x,
            }),
            (_, Self::Sum(_) | Self::Failover(_) | Self::IfDefined(_)) => {
                self.children_mut()
                    .iter_mut()
                    .for_each(|child| *child = child.take().moved(step));
                self
            }
            _ => Self::Moved(step, Box::new(self)),
        }
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Switch(Vec::new()))
    }

    fn scale(&mut self, factor: f32) {
        match self {
            Self::Node { scale: value, .. } | Self::Const { value, .. } => *value *= factor,
            _ => self
                .children_mut()
                .iter_mut()
                .for_each(|child| child.scale(factor)),
        }
    }

    pub fn for_each_name<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::Node { name, .. } => visit(name),
            _ => self
                .children()
                .iter()
                .for_each(|child| child.for_each_name(visit)),
        }
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        match self {
            Self::Node { name, .. } if name == old => new.clone_into(name),
            _ => self
                .children_mut()
                .iter_mut()
                .for_each(|child| child.rename(old, new)),
        }
    }

    pub fn dim(&self, dim_of: &impl Fn(&str) -> Result<usize>) -> Result<usize> {
        let (first, others) = match (self, self.children()) {
            (Self::Node { name, .. }, _) => return dim_of(name),
            (Self::Const { dim, .. }, _) => return Ok(*dim),
            (_, children) => (children[0].dim(dim_of)?, &children[1..]),
        };
        for other in others {
            let dim = other.dim(dim_of)?;
            ensure!(
                dim == first,
                "dimension mismatch: a descriptor combines {first} columns with {dim}"
            );
        }
        Ok(first)
    }

    /// The period in time of what it reads, by Kaldi's reckoning.
    pub fn modulus(&self) -> usize {
        let own = match self {
            Self::Moved(Move::Round(period), _) => return *period as usize,
            Self::Moved(Move::ReplaceT(_) | Move::ReplaceX(_), _) => return 1,
            Self::Switch(arms) => arms.len(),
            _ => 1,
        };
        self.children().iter().map(Self::modulus).fold(own, lcm)
    }

    /// Its depth, and the number of descriptors in it.
    fn extent(&self) -> (usize, usize) {
        self.children()
            .iter()
            .map(Self::extent)
            .fold((1, 1), |(depth, size), child| {
                (depth.max(child.0 + 1), size + child.1)
            })
    }
}

/// The parts of an input, as Kaldi writes them.
pub fn show_parts(parts: &[Descriptor]) -> String {
    if let [only] = parts {
        only.to_string()
    } else {
        format!("Append({})", joined(parts))
    }
}

fn joined(descriptors: &[Descriptor]) -> String {
    descriptors
        .iter()
        .map(Descriptor::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node { name, scale: 1.0 } => f.write_str(name),
            Self::Node { name, scale } => write!(f, "Scale({}, {name})", show(*scale)),
            Self::Const { value, dim } => write!(f, "Const({}, {dim})", show(*value)),
            Self::Moved(Move::Offset { t, x: 0 }, inner) => write!(f, "Offset({inner}, {t})"),
            Self::Moved(Move::Offset { t, x }, inner) => write!(f, "Offset({inner}, {t}, {x})"),
            Self::Moved(Move::Round(period), inner) => write!(f, "Round({inner}, {period})"),
            Self::Moved(Move::ReplaceT(t), inner) => write!(f, "ReplaceIndex({inner}, t, {t})"),
            Self::Moved(Move::ReplaceX(x), inner) => write!(f, "ReplaceIndex({inner}, x, {x})"),
            Self::Switch(arms) => write!(f, "Switch({})", joined(arms)),
            Self::Sum(pair) => write!(f, "Sum({}, {})", pair[0], pair[1]),
            Self::Failover(pair) => write!(f, "Failover({}, {})", pair[0], pair[1]),
            Self::IfDefined(inner) => write!(f, "IfDefined({inner})"),
        }
    }
}

enum Failure<'a> {
    Syntax(&'a str),
    Meaning(Error),
}

impl<'a> ParseError<&'a str> for Failure<'a> {
    fn from_error_kind(rest: &'a str, _: ErrorKind) -> Self {
        Self::Syntax(rest)
    }

    fn append(_: &'a str, _: ErrorKind, inner: Self) -> Self {
        inner
    }
}

impl<'a, E> FromExternalError<&'a str, E> for Failure<'a> {
    fn from_external_error(rest: &'a str, _: ErrorKind, _: E) -> Self {
        Self::Syntax(rest)
    }
}

type Parsed<'a, T> = IResult<&'a str, T, Failure<'a>>;
type Parts = Vec<Descriptor>;

fn symbol<'a>(c: char) -> impl Parser<&'a str, Output = char, Error = Failure<'a>> {
    preceded(space0, char(c))
}

fn word(text: &str) -> Parsed<'_, &str> {
    preceded(space0, take_while1(|c| is_name_character(c) || c == '+')).parse(text)
}

fn number<T: std::str::FromStr>(text: &str) -> Parsed<'_, T> {
    map_res(word, str::parse).parse(text)
}

fn refuse<T>(outcome: Result<T>) -> Result<T, nom::Err<Failure<'static>>> {
    outcome.map_err(|error| nom::Err::Failure(Failure::Meaning(error)))
}

/// A comma, and then an offset, a period or an index.
fn next_integer(text: &str) -> Parsed<'_, i32> {
    let (rest, value): (_, i32) = preceded(symbol(','), cut(number)).parse(text)?;
    let limit = limits::CONTEXT;
    refuse(if value.unsigned_abs() as usize <= limit {
        Ok((rest, value))
    } else {
        Err(error!("{value} is beyond the limit of {limit} frames"))
    })
}

fn parts(text: &str, depth: usize) -> Parsed<'_, Parts> {
    refuse(check_depth(depth))?;
    let (rest, name) = word(text)?;
    let Ok((rest, _)) = symbol('(').parse(rest) else {
        return Ok((rest, vec![Descriptor::node(name)]));
    };
    cut(terminated(
        |text| arguments(name, text, depth + 1),
        symbol(')'),
    ))
    .parse(rest)
}

fn check_depth(depth: usize) -> Result<()> {
    ensure!(
        depth <= limits::DESCRIPTOR_NESTING,
        "a descriptor is nested deeper than the limit of {}",
        limits::DESCRIPTOR_NESTING
    );
    Ok(())
}

fn arguments<'a>(function: &str, text: &'a str, depth: usize) -> Parsed<'a, Parts> {
    let inner = |text| parts(text, depth);
    let (rest, (parts, step)) = match function {
        "Append" | "Sum" | "Failover" | "Switch" | "IfDefined" => {
            let (rest, lists) = separated_list1(symbol(','), cut(inner)).parse(text)?;
            return Ok((rest, refuse(combine(function, lists))?));
        }
        "Const" => {
            let (rest, (value, _, dim)) = (number, symbol(','), number).parse(text)?;
            refuse(check_dim(dim))?;
            return Ok((rest, vec![Descriptor::Const { value, dim }]));
        }
        "Scale" => {
            let (rest, (factor, _, mut parts)) = (number, symbol(','), inner).parse(text)?;
            parts.iter_mut().for_each(|part| part.scale(factor));
            return Ok((rest, parts));
        }
        "Offset" => (
            inner,
            (next_integer, opt(next_integer)).map(|(t, x)| Move::Offset {
                t,
                x: x.unwrap_or(0),
            }),
        )
            .parse(text)?,
        "Round" => (
            inner,
            verify(next_integer, |&period| period > 0).map(Move::Round),
        )
            .parse(text)?,
        "ReplaceIndex" => {
            let index = (
                symbol(','),
                verify(word, |index: &str| index == "t" || index == "x"),
                next_integer,
            );
            (
                inner,
                index.map(|(_, index, value)| {
                    if index == "t" {
                        Move::ReplaceT(value)
                    } else {
                        Move::ReplaceX(value)
                    }
                }),
            )
                .parse(text)?
        }
        _ => {
            return refuse(Err(error!(
                "{} is not a kind of descriptor",
                excerpt(function.as_bytes())
            )));
        }
    };
    // A move is copied to everything that a sum holds, so the result may be far larger than its text.
    let parts: Parts = parts.into_iter().map(|part| part.moved(step)).collect();
    refuse(check_extent(&parts))?;
    Ok((rest, parts))
}

fn check_extent(parts: &[Descriptor]) -> Result<()> {
    let mut total = 0;
    for (depth, size) in parts.iter().map(Descriptor::extent) {
        check_depth(depth)?;
        total += size;
    }
    ensure!(
        total <= limits::DESCRIPTOR_TERMS,
        "a descriptor has more terms than the limit of {}",
        limits::DESCRIPTOR_TERMS
    );
    Ok(())
}

/// Applies a function of several descriptors part by part.
fn combine(function: &str, lists: Vec<Parts>) -> Result<Parts> {
    let parts = match (function, lists.len()) {
        ("Append", _) => lists.into_iter().flatten().collect(),
        ("Failover", count) if count != 2 => bail!("Failover takes 2 descriptors, not {count}"),
        ("IfDefined", count) if count != 1 => bail!("IfDefined takes 1 descriptor, not {count}"),
        (_, count) => {
            check_depth(if function == "Sum" { count } else { 0 })?;
            let mut by_part = vec![Vec::new(); lists[0].len()];
            for list in lists {
                ensure!(
                    list.len() == by_part.len(),
                    "{function} combines an Append of {} parts with one of {}",
                    by_part.len(),
                    list.len()
                );
                by_part
                    .iter_mut()
                    .zip(list)
                    .for_each(|(arguments, part)| arguments.push(part));
            }
            let pair = |later, earlier| {
                if function == "Sum" {
                    Descriptor::Sum(Box::new([earlier, later]))
                } else {
                    Descriptor::Failover(Box::new([earlier, later]))
                }
            };
            let apply = |mut arguments: Parts| match function {
                "Switch" => Some(Descriptor::Switch(arguments)),
                "IfDefined" => arguments.pop().map(Box::new).map(Descriptor::IfDefined),
                _ => arguments.into_iter().rev().reduce(pair),
            };
            by_part.into_iter().filter_map(apply).collect::<Parts>()
        }
    };
    check_extent(&parts).map(|()| parts)
}

pub fn parse(text: &str) -> Result<Parts> {
    let rest = match parts(text, 0) {
        Ok((rest, parts)) if rest.trim().is_empty() => return Ok(parts),
        Err(
            nom::Err::Error(Failure::Meaning(error)) | nom::Err::Failure(Failure::Meaning(error)),
        ) => {
            return Err(error);
        }
        Ok((rest, _))
        | Err(nom::Err::Error(Failure::Syntax(rest)) | nom::Err::Failure(Failure::Syntax(rest))) => {
            rest
        }
        Err(nom::Err::Incomplete(_)) => "",
    };
    match rest.trim() {
        "" => bail!("the descriptor ends early: a parenthesis or an argument is missing"),
        rest => bail!(
            "the descriptor makes no sense from \"{}\" on",
            excerpt(rest.as_bytes())
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reaches_kaldis_normal_form() {
        let cases = [
            (
                "Offset(Append(a, Offset(b, 1)), -1)",
                "Append(Offset(a, -1), b)",
            ),
            (
                "Scale(2, Sum(a, Offset(b, 3), Scale(0.5, c)))",
                "Sum(Scale(2, a), Sum(Offset(Scale(2, b), 3), c))",
            ),
            (
                "Round( IfDefined(Append(a,b)) ,3)",
                "Append(IfDefined(Round(a, 3)), IfDefined(Round(b, 3)))",
            ),
            ("Offset(Switch(a, b), 0, 1)", "Offset(Switch(a, b), 0, 1)"),
            (
                "Failover(ReplaceIndex(a, x, 2), Const(1e-3, 4))",
                "Failover(ReplaceIndex(a, x, 2), Const(0.001, 4))",
            ),
        ];
        for (text, normal) in cases {
            assert_eq!(show_parts(&parse(text).unwrap()), normal);
        }
    }

    #[test]
    fn refuses_with_a_reason() {
        let deep = "IfDefined(".repeat(100_000);
        let cases = [
            (&deep[..], "limit of 200"),
            ("Sum(a, b", "ends early"),
            ("Offset(a, 99999999)", "limit of 65536"),
            ("Sum(Append(a, b), c)", "2 parts with one of 1"),
            ("Round(a, 0)", "makes no sense"),
            ("Mix(a)", "Mix is not"),
        ];
        for (text, reason) in cases {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
        }
    }
}
