//! Reads the configs of a model folder, so that no line is passed over in silence.
//!
//! People edit these files by hand, so two forms that Kaldi refuses are understood here:
//!
//! ```text
//! --beam 13                            is  --beam=13
//! --left-context=3 --right-context=3   is  two options
//! ```

use super::decoder_options::ValueKind;
use crate::error::{Error, Result, error, excerpt};
use crate::io::Context;
use crate::io::options::{self, Options, Setting, options};
use crate::log::warning;
use crate::pipeline::{ModelOptions, names};

options! {
    /// What a decoder's config says about the features.
    pub struct FrontEnd {
        pub feature_type: Option<String> = None,
        pub mfcc_config: Option<String> = None,
        pub fbank_config: Option<String> = None,
        pub cmvn_config: Option<String> = None,
        pub global_cmvn_stats: Option<String> = None,
        pub ivector_extraction_config: Option<String> = None,
        pub add_pitch: bool = false,
    }
}

/// What concerns the scores in a decoder's config, such as `model.conf` or `online.conf`.
#[derive(Default)]
pub struct DecoderConfig {
    /// The subsampling, the chunks and the padding. The acoustic scale is left to a decoder.
    pub network: ModelOptions,
    /// Whether the subsampling was stated, even as 1.
    pub states_subsampling: bool,
    pub front_end: FrontEnd,
}

impl DecoderConfig {
    /// The options of the search are only checked. They do not change the scores, so a bad or unknown one gets a
    /// warning and not an error.
    pub fn read(file: &str, context: &Context) -> Result<Self> {
        let mut config = Self::default();
        for entry in read_entries(file, context)? {
            let name = entry.setting.field_name();
            let is_front_end = config
                .front_end
                .fields()
                .iter()
                .any(|field| field.name == name);
            if is_front_end {
                entry.apply(&mut config.front_end, context)?;
            } else if names::NNET3_CHUNKS.contains(&name.as_str()) || name == "pad_input" {
                entry.apply(&mut config.network, context)?;
                config.states_subsampling |= name == "frame_subsampling_factor";
            } else {
                entry.check_as_search_option();
            }
        }
        if config.front_end.add_pitch {
            let error = error!("--add-pitch asks for pitch features, which are not supported");
            return Err(error.in_file(file));
        }
        Ok(config)
    }
}

/// Changes `options` by a config, such as `mfcc.conf`, in which every option must be one of theirs.
pub fn apply_config(options: &mut impl Options, file: &str, context: &Context) -> Result<()> {
    for entry in read_entries(file, context)? {
        entry.apply(options, context)?;
    }
    Ok(())
}

/// The defaults, changed by such a config.
pub fn from_config<O: Options + Default>(file: &str, context: &Context) -> Result<O> {
    let mut options = O::default();
    apply_config(&mut options, file, context)?;
    Ok(options)
}

/// One option of a config.
struct Entry<'a> {
    file: &'a str,
    /// Counted from 1.
    line: usize,
    /// In Kaldi's own form: `--name=value` or `--name`.
    word: String,
    setting: Setting,
}

impl Entry<'_> {
    fn apply(&self, options: &mut impl Options, context: &Context) -> Result<()> {
        options::apply_words(options, &[&self.word], context)
            .map_err(|error| error.at_line(self.line).in_file(self.file))
    }

    fn check_as_search_option(&self) {
        let name = excerpt(self.setting.name.as_bytes());
        let Some(kind) = ValueKind::of_option(&self.setting.field_name()) else {
            self.warn(error!(
                "--{name} is no option of Kaldi's or Vosk's decoders"
            ));
            return;
        };
        let value = self.setting.value.as_deref();
        if !kind.accepts(value) {
            let found = excerpt(value.unwrap_or_default().as_bytes());
            self.warn(error!(
                "--{name} takes {}, not '{found}'",
                kind.description()
            ));
        }
    }

    fn warn(&self, problem: Error) {
        warning!(
            "{}; it is ignored",
            problem.at_line(self.line).in_file(self.file)
        );
    }
}

fn read_entries<'a>(file: &'a str, context: &Context) -> Result<Vec<Entry<'a>>> {
    let mut entries = Vec::new();
    for (index, text) in context.read_lines(file)?.iter().enumerate() {
        let line = index + 1;
        let without_comment = text.split('#').next().unwrap_or_default();
        for option in split_options(without_comment.trim()) {
            let word = with_equals_sign(option);
            let setting =
                Setting::parse(&word).map_err(|error| error.at_line(line).in_file(file))?;
            let entry = Entry {
                file,
                line,
                word,
                setting,
            };
            if entry.setting.field_name() == "config" {
                entry.warn(error!("one config cannot include another with --config"));
            } else {
                entries.push(entry);
            }
        }
    }
    Ok(entries)
}

/// Cuts a line before each `--` that follows white space. Other white space may belong to a path, and stays.
fn split_options(line: &str) -> Vec<&str> {
    let mut options = Vec::new();
    let mut start = 0;
    for (position, _) in line.match_indices("--") {
        if line[..position].ends_with(char::is_whitespace) {
            options.push(line[start..position].trim_end());
            start = position;
        }
    }
    if !line.is_empty() {
        options.push(&line[start..]);
    }
    options
}

/// Turns `--name value` into `--name=value`, and leaves all else as it is.
fn with_equals_sign(option: &str) -> String {
    if let Some((name, value)) = option.split_once(char::is_whitespace)
        && name.starts_with("--")
        && !name.contains('=')
        && !value.trim_start().starts_with('=')
    {
        return format!("{name}={}", value.trim_start());
    }
    option.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_into_kaldis_words() {
        let words = |line| Vec::from_iter(split_options(line).into_iter().map(with_equals_sign));
        assert_eq!(words("--a=1\t--b -2 --c"), ["--a=1", "--b=-2", "--c"]);
        assert_eq!(words("--a=my model--2/x.conf"), ["--a=my model--2/x.conf"]);
        assert_eq!(words("--a = 1"), ["--a = 1"]);
        assert!(words("").is_empty());
    }
}
