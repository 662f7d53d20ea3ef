//! Options as plain structs that can also be set by name, from Kaldi's words and config files.
//!
//! The `options!` macro declares a struct once, with the default and the help of each field. The command line's
//! flags, Python's keywords and the reading of config files all follow from that one declaration:
//!
//! ```text
//! options! {
//!     pub struct SpliceOptions {
//!         /// Frames before each one.
//!         pub left_context: u16 = 4 => "FRAMES",
//!     }
//! }
//! ```
//!
//! This gives the struct, its `Default`, and an [`Options`] with one field, which a tool shows as
//! `--left-context=<FRAMES>`.

mod syntax;
mod value;

pub use syntax::{ConfigLine, Setting, read_config};
pub(crate) use value::named_values;
pub use value::{Value, parse_bool};

use super::Context;
use crate::error::{Result, excerpt, option_error};

/// A struct of options that can also be set by name, as a config file or a binding for another language needs.
/// It cannot be implemented outside this crate.
///
/// ```
/// use jebena::io::Context;
/// use jebena::{MfccOptions, Options};
///
/// let mut options = MfccOptions::default();
/// options.set("num_ceps", "20", &Context::new())?;
/// options.set("sample-frequency", "8000", &Context::new())?;
/// assert_eq!((options.num_ceps, options.spectrum.sample_frequency), (20, 8000.0));
/// # Ok::<(), jebena::Error>(())
/// ```
pub trait Options {
    /// Every option, with those of the structs inside this one.
    #[doc(hidden)]
    fn fields(&mut self) -> Vec<Field<'_>>;

    /// Sets the option of this name, in this struct or in one inside it.
    ///
    /// Names ignore case, and `-` equals `_`. The name `config` reads a file of lines such as `--num-ceps=20`.
    /// That file, and the file of an option that holds a file's contents, is opened through `context`.
    fn set(&mut self, name: &str, value: &str, context: &Context) -> Result<()> {
        let setting = Setting {
            name: name.to_owned(),
            value: Some(value.to_owned()),
        };
        apply_all(self, &[setting], context)
    }
}

/// One option of a struct.
pub struct Field<'a> {
    /// The name of the struct's field.
    pub name: &'static str,
    /// The lines of its doc comment. An option without one is accepted, but not shown.
    pub help: &'static [&'static str],
    /// What stands for the value in a tool's help, such as `FRAMES`.
    pub placeholder: Option<&'static str>,
    pub value: &'a mut dyn Value,
}

/// Every Kaldi program takes these, so a config file may hold them. They change no result.
const STANDARD_OPTIONS: [&str; 4] = ["config", "print_args", "verbose", "help"];

/// Applies words such as `--num-ceps=20` and `--config=mfcc.conf`. Errors spell options in the same way.
pub fn apply_words<O: Options + ?Sized>(
    options: &mut O,
    words: &[impl AsRef<str>],
    context: &Context,
) -> Result<()> {
    let settings = words.iter().map(|word| Setting::parse(word.as_ref()));
    let settings = settings.collect::<Result<Vec<_>>>()?;
    apply_all(options, &settings, context).map_err(|error| error.in_kaldi_spelling())
}

/// As in Kaldi, config files are read first, so the other settings win.
fn apply_all<O: Options + ?Sized>(
    options: &mut O,
    settings: &[Setting],
    context: &Context,
) -> Result<()> {
    for setting in settings {
        if setting.field_name() == "config" {
            let file = setting.required_value()?;
            if !file.is_empty() {
                apply_config(options, file, context)?;
            }
        }
    }
    for setting in settings {
        apply(options, setting, context)?;
    }
    Ok(())
}

/// Applies each line of a config file.
pub fn apply_config<O: Options + ?Sized>(
    options: &mut O,
    file: &str,
    context: &Context,
) -> Result<()> {
    for line in read_config(file, context)? {
        line.apply(options, file, context)?;
    }
    Ok(())
}

impl ConfigLine {
    /// Sets the option of this line of `file`.
    pub fn apply<O: Options + ?Sized>(
        &self,
        options: &mut O,
        file: &str,
        context: &Context,
    ) -> Result<()> {
        apply(options, &self.setting, context)
            .map_err(|error| error.in_kaldi_spelling().at_line(self.number).in_file(file))
    }
}

/// The defaults, changed by a config file.
pub fn from_config<O: Options + Default>(file: &str, context: &Context) -> Result<O> {
    let mut options = O::default();
    apply_config(&mut options, file, context)?;
    Ok(options)
}

fn apply<O: Options + ?Sized>(options: &mut O, setting: &Setting, context: &Context) -> Result<()> {
    let field_name = setting.field_name();
    let name = excerpt(setting.name.as_bytes());
    let mut fields = options.fields();
    let Some(field) = fields.iter_mut().find(|field| field.name == field_name) else {
        if STANDARD_OPTIONS.contains(&field_name.as_str()) {
            return Ok(());
        }
        return Err(option_error!("there is no option `{name}`"));
    };
    let text = if setting.value.is_none() && field.value.is_flag() {
        "true"
    } else {
        setting.required_value()?
    };
    field.value.set(text, context).map_err(|error| {
        if field.value.reads_file() {
            return error;
        }
        option_error!(
            "invalid value '{}' for `{name}`: {error}",
            excerpt(text.as_bytes())
        )
    })
}

/// Fails on a value that a program has put into a field, and that no text could have given, such as NaN.
pub fn check_values(options: &mut impl Options) -> Result<()> {
    for field in options.fields() {
        if !field.value.is_valid() {
            return Err(option_error!(
                "`{}` cannot be {}",
                field.name,
                field.value.show()
            ));
        }
    }
    Ok(())
}

/// The names of the options that do not have their default value.
pub fn changed_names<O: Options + Default>(options: &mut O) -> Vec<&'static str> {
    let mut defaults = O::default();
    let pairs = options.fields().into_iter().zip(defaults.fields());
    let changed = pairs.filter(|(field, default)| field.value.show() != default.value.show());
    changed.map(|(field, _)| field.name).collect()
}

/// Kaldi leaves an option empty to say that there is none.
pub fn given(option: &Option<String>) -> Option<&str> {
    option.as_deref().filter(|value| !value.is_empty())
}

/// Parses the value of `option`, which is a list such as `0.5:2`.
pub fn parse_list<T: std::str::FromStr>(option: &str, text: &str) -> Result<Vec<T>> {
    let invalid = |_| {
        option_error!(
            "`{option}` takes numbers between colons, not {}",
            excerpt(text.as_bytes())
        )
    };
    text.split(':')
        .map(|part| part.trim().parse().map_err(invalid))
        .collect()
}

/// Declares a struct of options with its `Default` and its [`Options`]. See the module's example.
///
/// The structs after `including` become fields too, and their options count as this struct's own.
macro_rules! options {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $(
                $(#[doc = $help:literal])*
                $field_visibility:vis $field:ident: $type:ty = $default:expr $(=> $placeholder:literal)?,
            )*
        }
        $(including {
            $($(#[$group_attribute:meta])* $group_visibility:vis $group:ident: $group_type:ty,)*
        })?
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[doc = $help])* $field_visibility $field: $type,)*
            $($($(#[$group_attribute])* $group_visibility $group: $group_type,)*)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $default,)*
                    $($($group: Default::default(),)*)?
                }
            }
        }

        impl $crate::io::options::Options for $name {
            fn fields(&mut self) -> Vec<$crate::io::options::Field<'_>> {
                let own_fields = [$($crate::io::options::Field {
                    name: stringify!($field),
                    help: &[$($help),*],
                    placeholder: None$(.or(Some($placeholder)))?,
                    value: &mut self.$field,
                }),*];
                own_fields
                    .into_iter()
                    $($(.chain($crate::io::options::Options::fields(&mut self.$group)))*)?
                    .collect()
            }
        }
    };
}
pub(crate) use options;
