//! The library's options as a tool's flags.
//!
//! The library declares each option once, with its default and its help. A tool flattens a [`Flags`] into its own
//! arguments, and so takes all or some of the options of one struct.

use std::marker::PhantomData;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::Job;
use super::options::FLAG_PLACEHOLDER;
use crate::error::Result;
use crate::io::Context;
use crate::io::options::{Field, Options};

/// Which of a struct's options a tool takes.
pub trait Selection {
    /// Lists of the names of fields. `None` stands for all.
    const NAMES: Option<&[&[&str]]>;
}

pub struct Every;

impl Selection for Every {
    const NAMES: Option<&[&[&str]]> = None;
}

/// What the command line says about the options `O`. Files that it names are read only by [`resolve`](Self::resolve).
pub struct Flags<O, S = Every> {
    given: Vec<Given>,
    options: PhantomData<fn() -> (O, S)>,
}

struct Given {
    name: &'static str,
    value: String,
}

impl<O: Options + Default, S: Selection> Flags<O, S> {
    /// The defaults, changed by the flags that were given.
    pub fn resolve(&self, job: &Job) -> Result<O> {
        let mut options = O::default();
        self.apply(&mut options, job)?;
        Ok(options)
    }

    /// Changes `options` by the flags that were given.
    pub fn apply(&self, options: &mut O, job: &Job) -> Result<()> {
        for Given { name, value } in &self.given {
            options.set(name, value, &job.context)?;
        }
        Ok(())
    }

    /// The value of the option `name`, if the command line gives one. It may equal the default.
    pub fn given_value(&self, name: &str) -> Option<&str> {
        let given = self.given.iter().find(|given| given.name == name)?;
        Some(&given.value)
    }

    fn selected(options: &mut O) -> Vec<Field<'_>> {
        let mut fields = options.fields();
        if let Some(lists) = S::NAMES {
            fields.retain(|field| lists.iter().any(|names| names.contains(&field.name)));
        }
        fields
    }
}

impl<O: Options + Default + 'static, S: Selection> Args for Flags<O, S> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::selected(&mut O::default()).iter().map(flag_for::<O>))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<O: Options + Default, S: Selection> FromArgMatches for Flags<O, S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for Field { name, .. } in Self::selected(&mut O::default()) {
            if matches.value_source(name) == Some(ValueSource::CommandLine)
                && let Some(value) = matches.get_one::<String>(name)
            {
                given.push(Given {
                    name,
                    value: value.clone(),
                });
            }
        }
        Ok(Self {
            given,
            options: PhantomData,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn flag_for<O: Options + Default + 'static>(field: &Field) -> Arg {
    let name = field.name;
    let mut flag = Arg::new(name)
        .long(name.replace('_', "-"))
        .action(ArgAction::Set)
        .value_parser(move |text: &str| check_value::<O>(name, text))
        .help(help_of(field))
        .hide(field.help.is_empty());
    if field.value.is_flag() {
        flag = flag.value_name(FLAG_PLACEHOLDER);
    } else {
        flag = flag.value_name(
            field
                .placeholder
                .map_or_else(|| name.to_uppercase(), str::to_owned),
        );
    }
    let default = field.value.show();
    if !default.is_empty() {
        flag = flag.default_value(default);
    }
    flag
}

/// The field's doc comment, in the form that clap gives the others.
fn help_of(field: &Field) -> String {
    let mut help = field.help.concat().trim().trim_end_matches('.').to_owned();
    let choices = field.value.choices();
    if !choices.is_empty() {
        help += &format!(" [possible values: {}]", choices.join(", "));
    }
    help
}

/// Tries the value on a scratch struct, so that a bad one is reported with the line of its config file.
fn check_value<O: Options + Default>(name: &str, text: &str) -> Result<String> {
    for field in O::default().fields() {
        if field.name == name && !field.value.reads_file() {
            field.value.set(text, &Context::new())?;
        }
    }
    Ok(text.to_owned())
}
