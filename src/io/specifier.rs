//! The grammar of table specifiers: options, a colon, and one or two extended file names.
//!
//! ```text
//! ark,s,cs:-                  to read a sorted archive from standard input
//! scp,p:feats.scp             to read through a script file, skipping broken entries
//! ark,scp,t:out.ark,out.scp   to write a text archive, and a script file that lists it
//! ```
//!
//! Kaldi calls the two kinds *rspecifier* and *wspecifier*. Of two options that contradict each
//! other, the later wins.

use super::Encoding;
use super::name::OutputName;
use crate::error::{Result, bail, error};

#[derive(Debug, Default, PartialEq)]
pub struct ReadSpecifier<'a> {
    /// The extended file name of the archive or the script file.
    pub name: &'a str,
    pub is_script: bool,
    /// `o`: each key is asked for only once.
    pub once: bool,
    /// `p`: entries that cannot be read count as absent.
    pub permissive: bool,
    /// `s`: the table is sorted by key.
    pub sorted: bool,
    /// `cs`: keys are asked for in sorted order.
    pub called_sorted: bool,
}

impl<'a> ReadSpecifier<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let invalid = || error!("{text}: expected a table to read, such as ark:FILE or scp:FILE");
        let (options, name) = text.split_once(':').ok_or_else(invalid)?;
        let mut specifier = Self {
            name,
            ..Self::default()
        };
        let mut form_count = 0;
        for option in options.split(',').map(str::trim) {
            match option {
                "ark" | "scp" => {
                    specifier.is_script = option == "scp";
                    form_count += 1;
                }
                // An `n` in front turns an option off.
                "o" | "no" => specifier.once = option == "o",
                "p" | "np" => specifier.permissive = option == "p",
                "s" | "ns" => specifier.sorted = option == "s",
                "cs" | "ncs" => specifier.called_sorted = option == "cs",
                // The encoding is detected, and the tools that gain from reading ahead always do.
                "b" | "t" | "bg" => {}
                _ => {
                    let hint = format!("\"{option}\" is not an option for reading");
                    return Err(invalid().with_hint(hint));
                }
            }
        }
        if form_count != 1 {
            return Err(invalid());
        }
        Ok(specifier)
    }
}

#[derive(Debug, PartialEq)]
pub struct WriteSpecifier<'a> {
    pub target: WriteTarget<'a>,
    /// `b` or `t`.
    pub encoding: Encoding,
    /// `f`: each entry is flushed.
    pub flush: bool,
    /// `p`: keys that the script file does not list are skipped.
    pub permissive: bool,
}

#[derive(Debug, PartialEq)]
pub enum WriteTarget<'a> {
    /// `ark:`, or with a script file that lists the archive's entries, `ark,scp:`.
    Archive {
        archive: &'a str,
        script: Option<&'a str>,
    },
    /// `scp:`, where an existing script file says which file each entry goes to.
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
        let mut forms = Vec::new();
        let mut encoding = Encoding::Binary;
        let mut flush = false;
        let mut permissive = false;
        for option in options.split(',').map(str::trim) {
            match option {
                "ark" | "scp" => forms.push(option),
                "b" => encoding = Encoding::Binary,
                "t" => encoding = Encoding::Text,
                "f" | "nf" => flush = option == "f",
                "p" => permissive = true,
                _ => {
                    let hint = format!("\"{option}\" is not an option for writing");
                    return Err(invalid().with_hint(hint));
                }
            }
        }
        let target = match forms.as_slice() {
            ["ark"] => WriteTarget::Archive {
                archive: names,
                script: None,
            },
            ["scp"] => WriteTarget::Script(names),
            ["ark", "scp"] => {
                let (archive, script) = names.split_once(',').ok_or_else(invalid)?;
                WriteTarget::Archive {
                    archive,
                    script: Some(script),
                }
            }
            ["scp", "ark"] => {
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
    let Ok(specifier) = WriteSpecifier::parse(name) else {
        return is_stdout(name);
    };
    match specifier.target {
        WriteTarget::Archive { archive, script } => {
            is_stdout(archive) || script.is_some_and(is_stdout)
        }
        WriteTarget::Script(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_options_win() {
        let expected = ReadSpecifier {
            name: "a:b",
            is_script: true,
            once: false,
            permissive: false,
            sorted: true,
            called_sorted: true,
        };
        assert_eq!(ReadSpecifier::parse("s,p,scp,np,cs:a:b").unwrap(), expected);
        let to_write = WriteSpecifier::parse("ark,t,b:-").unwrap();
        assert_eq!(to_write.encoding, Encoding::Binary);
    }

    #[test]
    fn an_archive_with_a_script_file_is_for_writing_and_needs_two_names() {
        assert!(!is_read_specifier("ark,scp:a,b"));
        assert!(!is_write_specifier("ark,scp:a"));
    }
}
