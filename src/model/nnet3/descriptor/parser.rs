//! Parses a descriptor, and brings it to normal form on the way: each function is applied as soon as it is read.
//!
//! ```text
//! descriptor = NODE
//!            | Append(descriptor, ...) | Sum(descriptor, ...) | Switch(descriptor, ...)
//!            | Failover(descriptor, descriptor) | IfDefined(descriptor)
//!            | Offset(descriptor, T [, X]) | Round(descriptor, PERIOD) | ReplaceIndex(descriptor, t|x, VALUE)
//!            | Scale(FACTOR, descriptor) | Const(VALUE, DIM)
//! ```
//!
//! The parsers follow the convention of the `nom` crate: each takes text, and returns the rest of
//! the text and what it parsed.

use nom::bytes::complete::take_while1;
use nom::character::complete::{char, space0};
use nom::combinator::{cut, map_res, opt, verify};
use nom::error::{ErrorKind, FromExternalError, ParseError};
use nom::multi::separated_list1;
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use super::{Descriptor, Move};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::graph::check_dim;
use crate::limits;
use crate::model::nnet3::config::is_name_character;

/// The parts of an input, whose columns lie side by side.
type Parts = Vec<Descriptor>;
type Parsed<'a, T> = IResult<&'a str, T, Failure<'a>>;

/// Why a parser failed.
enum Failure<'a> {
    /// The text does not follow the grammar from here on.
    Syntax(&'a str),
    /// The text follows the grammar, but breaks a rule or a limit.
    Invalid(Error),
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

/// One of our errors, as a failure after which nom tries no other way to parse the text.
fn invalid<'a>(error: Error) -> nom::Err<Failure<'a>> {
    nom::Err::Failure(Failure::Invalid(error))
}

/// The parts of the input that `text` describes. There is at least one.
pub fn parse(text: &str) -> Result<Parts> {
    let unparsed = match descriptor(text, 0) {
        Ok((rest, parts)) if rest.trim().is_empty() => return Ok(parts),
        Ok((rest, _)) => rest,
        Err(nom::Err::Error(failure) | nom::Err::Failure(failure)) => match failure {
            Failure::Syntax(rest) => rest,
            Failure::Invalid(error) => return Err(error),
        },
        Err(nom::Err::Incomplete(_)) => "",
    };
    match unparsed.trim() {
        "" => bail!("the descriptor ends early: a parenthesis or an argument is missing"),
        rest => bail!(
            "the descriptor makes no sense from \"{}\" on",
            excerpt(rest.as_bytes())
        ),
    }
}

/// A node's name, or a function with its arguments. `depth` counts the functions around it.
fn descriptor(text: &str, depth: usize) -> Parsed<'_, Parts> {
    check_depth(depth).map_err(invalid)?;
    let (rest, name) = word(text)?;
    let Ok((rest, _)) = symbol('(').parse(rest) else {
        return Ok((rest, vec![Descriptor::node(name)]));
    };
    let call = |text| apply_function(name, text, depth + 1);
    cut(terminated(call, symbol(')'))).parse(rest)
}

/// Parses the arguments of `function`, and applies it to them.
fn apply_function<'a>(function: &str, text: &'a str, depth: usize) -> Parsed<'a, Parts> {
    match function {
        "Append" => apply_to_list(text, depth, append),
        "Sum" => apply_to_list(text, depth, sum),
        "Switch" => apply_to_list(text, depth, switch),
        "Failover" => apply_to_list(text, depth, failover),
        "IfDefined" => apply_to_list(text, depth, if_defined),
        "Offset" => apply_move(text, depth, offset_arguments),
        "Round" => apply_move(text, depth, round_arguments),
        "ReplaceIndex" => apply_move(text, depth, replace_index_arguments),
        "Scale" => {
            let (rest, factor) = terminated(number, symbol(',')).parse(text)?;
            let (rest, mut parts) = descriptor(rest, depth)?;
            for part in &mut parts {
                part.scale(factor);
            }
            Ok((rest, parts))
        }
        "Const" => {
            let (rest, value) = terminated(number, symbol(',')).parse(text)?;
            let (rest, dim) = number(rest)?;
            check_dim(dim).map_err(invalid)?;
            Ok((rest, vec![Descriptor::Const { value, dim }]))
        }
        _ => Err(invalid(error!(
            "{} is not a kind of descriptor",
            excerpt(function.as_bytes())
        ))),
    }
}

/// Parses one or more descriptors with commas between them, and hands them to `combine`.
fn apply_to_list(
    text: &str,
    depth: usize,
    combine: fn(Vec<Parts>) -> Result<Parts>,
) -> Parsed<'_, Parts> {
    let argument = cut(|text| descriptor(text, depth));
    let (rest, arguments) = separated_list1(symbol(','), argument).parse(text)?;
    let parts = combine(arguments).map_err(invalid)?;
    check_size(&parts).map_err(invalid)?;
    Ok((rest, parts))
}

/// Parses a descriptor and then the arguments of a move, and moves each of the descriptor's parts.
fn apply_move(
    text: &str,
    depth: usize,
    move_arguments: fn(&str) -> Parsed<'_, Move>,
) -> Parsed<'_, Parts> {
    let (rest, parts) = descriptor(text, depth)?;
    let (rest, step) = move_arguments(rest)?;
    let parts: Parts = parts.into_iter().map(|part| part.moved(step)).collect();
    // A move is copied to everything that a sum holds, so the result may be far larger than its text.
    check_size(&parts).map_err(invalid)?;
    Ok((rest, parts))
}

fn offset_arguments(text: &str) -> Parsed<'_, Move> {
    let (rest, t) = next_integer(text)?;
    let (rest, x) = opt(next_integer).parse(rest)?;
    Ok((
        rest,
        Move::Offset {
            t,
            x: x.unwrap_or(0),
        },
    ))
}

fn round_arguments(text: &str) -> Parsed<'_, Move> {
    let (rest, period) = verify(next_integer, |&period| period > 0).parse(text)?;
    Ok((rest, Move::Round(period)))
}

fn replace_index_arguments(text: &str) -> Parsed<'_, Move> {
    let index_name = verify(word, |name: &str| name == "t" || name == "x");
    let (rest, name) = preceded(symbol(','), index_name).parse(text)?;
    let (rest, value) = next_integer(rest)?;
    let step = if name == "t" {
        Move::ReplaceT(value)
    } else {
        Move::ReplaceX(value)
    };
    Ok((rest, step))
}

/// A comma, and then an offset, a period or an index.
fn next_integer(text: &str) -> Parsed<'_, i32> {
    let (rest, value) = preceded(symbol(','), cut(number::<i32>)).parse(text)?;
    let limit = limits::CONTEXT;
    if value.unsigned_abs() as usize > limit {
        return Err(invalid(error!(
            "{value} is beyond the limit of {limit} frames"
        )));
    }
    Ok((rest, value))
}

fn symbol<'a>(symbol: char) -> impl Parser<&'a str, Output = char, Error = Failure<'a>> {
    preceded(space0, char(symbol))
}

/// A name or a number. The `+` is for numbers such as `1e+06`.
fn word(text: &str) -> Parsed<'_, &str> {
    preceded(
        space0,
        take_while1(|next| is_name_character(next) || next == '+'),
    )
    .parse(text)
}

fn number<T: std::str::FromStr>(text: &str) -> Parsed<'_, T> {
    map_res(word, str::parse).parse(text)
}

fn append(arguments: Vec<Parts>) -> Result<Parts> {
    Ok(arguments.into_iter().flatten().collect())
}

/// `Sum(a, b, c)` becomes `Sum(a, Sum(b, c))`, so each argument adds a level of nesting.
fn sum(arguments: Vec<Parts>) -> Result<Parts> {
    check_depth(arguments.len())?;
    nest_in_pairs("Sum", arguments, Descriptor::Sum)
}

fn failover(arguments: Vec<Parts>) -> Result<Parts> {
    let count = arguments.len();
    ensure!(count == 2, "Failover takes 2 descriptors, not {count}");
    nest_in_pairs("Failover", arguments, Descriptor::Failover)
}

fn switch(arguments: Vec<Parts>) -> Result<Parts> {
    let groups = group_by_part("Switch", arguments)?;
    Ok(groups.into_iter().map(Descriptor::Switch).collect())
}

fn if_defined(arguments: Vec<Parts>) -> Result<Parts> {
    let count = arguments.len();
    ensure!(count == 1, "IfDefined takes 1 descriptor, not {count}");
    let parts = arguments.into_iter().flatten();
    Ok(parts
        .map(|part| Descriptor::IfDefined(Box::new(part)))
        .collect())
}

/// Applies a function of two descriptors to any number of arguments, part by part, starting with the last two.
fn nest_in_pairs(
    function: &str,
    arguments: Vec<Parts>,
    pair: fn(Box<[Descriptor; 2]>) -> Descriptor,
) -> Result<Parts> {
    let mut parts = Vec::new();
    for group in group_by_part(function, arguments)? {
        let last_to_first = group.into_iter().rev();
        parts.extend(last_to_first.reduce(|later, earlier| pair(Box::new([earlier, later]))));
    }
    Ok(parts)
}

/// The first part of every argument, then the second part of every argument, and so on.
///
/// This moves `Append` outside a function: `Sum(Append(a, b), Append(c, d))` is `Append(Sum(a, c), Sum(b, d))`.
fn group_by_part(function: &str, arguments: Vec<Parts>) -> Result<Vec<Vec<Descriptor>>> {
    let mut groups = vec![Vec::new(); arguments[0].len()];
    for parts in arguments {
        ensure!(
            parts.len() == groups.len(),
            "{function} combines an Append of {} parts with one of {}",
            groups.len(),
            parts.len()
        );
        for (group, part) in groups.iter_mut().zip(parts) {
            group.push(part);
        }
    }
    Ok(groups)
}

/// Every walk over a descriptor is recursive, so this limit protects the stack.
fn check_depth(depth: usize) -> Result<()> {
    ensure!(
        depth <= limits::DESCRIPTOR_NESTING,
        "a descriptor is nested deeper than the limit of {}",
        limits::DESCRIPTOR_NESTING
    );
    Ok(())
}

/// Fails if the normal form is too deep, or has too many terms.
fn check_size(parts: &[Descriptor]) -> Result<()> {
    for part in parts {
        check_depth(part.depth())?;
    }
    let terms: usize = parts.iter().map(Descriptor::term_count).sum();
    ensure!(
        terms <= limits::DESCRIPTOR_TERMS,
        "a descriptor has more terms than the limit of {}",
        limits::DESCRIPTOR_TERMS
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::show_parts;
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
                "Offset(Append(a, Scale(2, Sum(b, Offset(c, 1)))), -1)",
                "Append(Offset(a, -1), Sum(Offset(Scale(2, b), -1), Scale(2, c)))",
            ),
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
