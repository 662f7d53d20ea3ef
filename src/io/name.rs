//! The grammar of extended file names and table specifiers.

use super::Encoding;
use crate::error::{Result, bail, ensure, error};

#[derive(Debug, PartialEq)]
pub enum InputName<'a> {
    Stdin,
    Pipe(&'a str),
    File { path: &'a str, offset: Option<u64> },
}

#[derive(Debug, PartialEq)]
pub enum OutputName<'a> {
    Stdout,
    Pipe(&'a str),
    File(&'a str),
}

impl<'a> InputName<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        if name.is_empty() || name == "-" {
            return Ok(Self::Stdin);
        }
        ensure!(
            !name.starts_with('|'),
            "{name}: a command to read from ends in |, and does not begin with it"
        );
        if let Some(command) = name.trim_end().strip_suffix('|') {
            return Ok(Self::Pipe(command));
        }
        check_file_name(name)?;
        Ok(match split_offset(name) {
            Some((path, offset)) => Self::File {
                path,
                offset: Some(offset),
            },
            None => Self::File {
                path: name,
                offset: None,
            },
        })
    }
}

impl<'a> OutputName<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        if name.is_empty() || name == "-" {
            return Ok(Self::Stdout);
        }
        if let Some(command) = name.strip_prefix('|') {
            return Ok(Self::Pipe(command));
        }
        check_file_name(name)?;
        ensure!(
            split_offset(name).is_none(),
            "{name}: cannot write at an offset"
        );
        Ok(Self::File(name))
    }
}

fn check_file_name(name: &str) -> Result<()> {
    ensure!(
        !is_read_specifier(name) && !is_write_specifier(name),
        "{name}: expected a single file, found a table"
    );
    ensure!(
        !name.contains('|'),
        "{name}: write \"command |\" to read from a command, or \"| command\" to feed one"
    );
    ensure!(
        name.trim() == name,
        "\"{name}\": a file name cannot begin or end with a space"
    );
    Ok(())
}

fn split_offset(name: &str) -> Option<(&str, u64)> {
    let (path, digits) = name.rsplit_once(':')?;
    digits
        .bytes()
        .all(|byte| byte.is_ascii_digit())
        .then_some((path, digits.parse().ok()?))
}

pub fn split_range(name: &str) -> (&str, Option<&str>) {
    match name
        .strip_suffix(']')
        .and_then(|rest| rest.rsplit_once('['))
    {
        Some((name, range)) => (name, Some(range)),
        None => (name, None),
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct ReadSpecifier<'a> {
    pub name: &'a str,
    pub is_script: bool,
    /// Each key is asked for only once.
    pub once: bool,
    /// Entries that cannot be read count as absent.
    pub permissive: bool,
    pub sorted: bool,
    /// Keys are asked for in sorted order.
    pub called_sorted: bool,
}

impl<'a> ReadSpecifier<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let invalid = || error!("{text}: expected a table to read, such as ark:FILE or scp:FILE");
        let (options, name) = text.split_once(':').ok_or_else(invalid)?;
        let (mut specifier, mut forms) = (
            Self {
                name,
                ..Self::default()
            },
            0,
        );
        for option in options.split(',').map(str::trim) {
            match option {
                "ark" | "scp" => (specifier.is_script, forms) = (option == "scp", forms + 1),
                "o" | "no" => specifier.once = option == "o",
                "p" | "np" => specifier.permissive = option == "p",
                "s" | "ns" => specifier.sorted = option == "s",
                "cs" | "ncs" => specifier.called_sorted = option == "cs",
                // The encoding is detected, and the tools that gain from reading ahead always do.
                "b" | "t" | "bg" => {}
                _ => {
                    return Err(invalid()
                        .with_hint(format_args!("\"{option}\" is not an option for reading")));
                }
            }
        }
        if forms == 1 {
            Ok(specifier)
        } else {
            Err(invalid())
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct WriteSpecifier<'a> {
    pub target: WriteTarget<'a>,
    pub encoding: Encoding,
    pub flush: bool,
    /// Keys that the script file does not list are skipped.
    pub permissive: bool,
}

#[derive(Debug, PartialEq)]
pub enum WriteTarget<'a> {
    Archive {
        archive: &'a str,
        script: Option<&'a str>,
    },
    /// An existing script file says where each key goes.
    Script(&'a str),
}

impl<'a> WriteSpecifier<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let invalid = || {
            error!(
                "{text}: expected a table to write, such as ark:FILE or ark,scp:FILE.ark,FILE.scp"
            )
        };
        let (options, names) = text.split_once(':').ok_or_else(invalid)?;
        let (mut encoding, mut flush, mut permissive, mut forms) =
            (Encoding::Binary, false, false, Vec::new());
        for option in options.split(',').map(str::trim) {
            match option {
                "ark" | "scp" => forms.push(option),
                "b" => encoding = Encoding::Binary,
                "t" => encoding = Encoding::Text,
                "f" | "nf" => flush = option == "f",
                "p" => permissive = true,
                _ => {
                    return Err(invalid()
                        .with_hint(format_args!("\"{option}\" is not an option for writing")));
                }
            }
        }
        let target = match (&forms[..], names.split_once(',')) {
            (["ark"], _) => WriteTarget::Archive {
                archive: names,
                script: None,
            },
            (["scp"], _) => WriteTarget::Script(names),
            (["ark", "scp"], Some((archive, script))) => WriteTarget::Archive {
                archive,
                script: Some(script),
            },
            (["scp", "ark"], _) => {
                bail!("{text}: the archive comes first, as in ark,scp:FILE.ark,FILE.scp")
            }
            _ => return Err(invalid()),
        };
        Ok(Self {
            target,
            encoding,
            flush,
            permissive,
        })
    }
}

pub fn is_read_specifier(text: &str) -> bool {
    ReadSpecifier::parse(text).is_ok()
}

pub fn is_write_specifier(text: &str) -> bool {
    WriteSpecifier::parse(text).is_ok()
}

/// Whether the name of a file or a table to write stands for standard output.
pub fn is_standard_output(name: &str) -> bool {
    let is_stdout = |name| matches!(OutputName::parse(name), Ok(OutputName::Stdout));
    match WriteSpecifier::parse(name).map(|specifier| specifier.target) {
        Ok(WriteTarget::Archive { archive, script }) => {
            is_stdout(archive) || script.is_some_and(is_stdout)
        }
        Ok(WriteTarget::Script(_)) => false,
        Err(_) => is_stdout(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trailing_digits_are_an_offset() {
        let file = |path, offset| InputName::File { path, offset };
        assert_eq!(
            InputName::parse("12:30/c:feats.ark:5000000000").unwrap(),
            file("12:30/c:feats.ark", Some(5e9 as _))
        );
        assert_eq!(
            InputName::parse("v1:final.nnet").unwrap(),
            file("v1:final.nnet", None)
        );
        assert_eq!(InputName::parse("a:+1").unwrap(), file("a:+1", None));
        assert!(OutputName::parse("a.ark:7").is_err());
    }

    #[test]
    fn later_options_win() {
        let specifier = ReadSpecifier::parse("s,p,scp,np,cs:a:b").unwrap();
        assert!(
            specifier.sorted
                && specifier.called_sorted
                && specifier.is_script
                && !specifier.permissive
        );
        assert_eq!(specifier.name, "a:b");
        assert_eq!(
            WriteSpecifier::parse("ark,t,b:-").unwrap().encoding,
            Encoding::Binary
        );
        assert!(!is_read_specifier("ark,scp:a,b") && !is_write_specifier("ark,scp:a"));
    }
}
