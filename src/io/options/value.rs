//! The types that an option can have, and how each is written as text.

use crate::error::{Error, Result, bail, error};
use crate::io::Context;
use crate::ops::Precision;

/// The value of an option.
pub trait Value {
    /// Takes the value from text. The error says what was expected, and the caller adds the option's name.
    fn set(&mut self, text: &str, context: &Context) -> Result<()>;

    /// The value as text, which is empty if there is none. Different values give different texts.
    fn show(&self) -> String;

    /// Whether the option's bare name means true.
    fn is_flag(&self) -> bool {
        false
    }

    /// Whether the text is the name of a file, whose contents are the value.
    fn reads_file(&self) -> bool {
        false
    }

    /// False for a value that the type can hold but an option may not, such as NaN.
    fn is_valid(&self) -> bool {
        true
    }

    /// All values, if they are a few names.
    fn choices(&self) -> &'static [&'static str] {
        &[]
    }
}

/// Parses a bool in any spelling that Kaldi accepts, such as `true`, `T` or `1`.
pub fn parse_bool(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => bail!("expected true or false"),
    }
}

impl Value for bool {
    fn set(&mut self, text: &str, _: &Context) -> Result<()> {
        *self = parse_bool(text)?;
        Ok(())
    }

    fn show(&self) -> String {
        self.to_string()
    }

    fn is_flag(&self) -> bool {
        true
    }
}

impl Value for f32 {
    fn set(&mut self, text: &str, _: &Context) -> Result<()> {
        let number = text.parse().ok().filter(Self::is_valid);
        *self = number.ok_or_else(|| error!("expected a number"))?;
        Ok(())
    }

    fn show(&self) -> String {
        // Unlike `Display`, this writes 1e-10 with an exponent.
        let text = format!("{self:?}");
        text.trim_end_matches(".0").to_owned()
    }

    fn is_valid(&self) -> bool {
        self.is_finite()
    }
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn set(&mut self, text: &str, _: &Context) -> Result<()> {
                *self = text.parse().map_err(Error::new)?;
                Ok(())
            }

            fn show(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
whole_numbers!(u16, u32, i32, usize);

/// A count that Kaldi switches off with -1.
impl Value for Option<usize> {
    fn set(&mut self, text: &str, _: &Context) -> Result<()> {
        let number: i64 = text.parse().map_err(Error::new)?;
        *self = usize::try_from(number).ok();
        Ok(())
    }

    fn show(&self) -> String {
        match self {
            Some(count) => count.to_string(),
            None => "-1".to_owned(),
        }
    }
}

/// A number that is switched off by leaving it empty.
impl Value for Option<f64> {
    fn set(&mut self, text: &str, _: &Context) -> Result<()> {
        let number = (!text.is_empty()).then(|| text.parse()).transpose();
        *self = number.map_err(|_| error!("expected a number"))?;
        Ok(())
    }

    fn show(&self) -> String {
        self.map(|number| number.to_string()).unwrap_or_default()
    }
}

/// Text that Kaldi switches off by leaving it empty.
impl Value for Option<String> {
    fn set(&mut self, text: &str, _: &Context) -> Result<()> {
        *self = (!text.is_empty()).then(|| text.to_owned());
        Ok(())
    }

    fn show(&self) -> String {
        self.clone().unwrap_or_default()
    }
}

/// A vector in a file, such as the counts of each class.
impl Value for Option<Vec<f64>> {
    fn set(&mut self, name: &str, context: &Context) -> Result<()> {
        *self = if name.is_empty() {
            None
        } else {
            Some(context.read(name)?)
        };
        Ok(())
    }

    fn show(&self) -> String {
        match self {
            Some(values) => format!("{values:?}"),
            None => String::new(),
        }
    }

    fn reads_file(&self) -> bool {
        true
    }
}

/// Makes an enum a [`Value`], given the name of each variant.
macro_rules! named_values {
    ($type:ty { $($variant:ident => $name:literal),* $(,)? }) => {
        impl $crate::io::options::Value for $type {
            fn set(&mut self, text: &str, _: &$crate::io::Context) -> $crate::error::Result<()> {
                *self = match text.to_ascii_lowercase().as_str() {
                    $($name => Self::$variant,)*
                    _ => $crate::error::bail!("expected one of {}", self.choices().join(", ")),
                };
                Ok(())
            }

            fn show(&self) -> String {
                match self {
                    $(Self::$variant => $name.to_owned(),)*
                }
            }

            fn choices(&self) -> &'static [&'static str] {
                &[$($name),*]
            }
        }
    };
}
pub(crate) use named_values;

named_values!(Precision {
    F32 => "f32",
    Int16 => "int16",
    Bf16 => "bf16",
    Int8 => "int8",
    F16 => "f16"
});
