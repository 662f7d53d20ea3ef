//! Reads the configs of a model folder, so that no line is passed over in silence.
//!
//! People edit these files by hand, so two forms that Kaldi refuses are understood here:
//!
//! ```text
//! --beam 13                            is  --beam=13
//! --left-context=3 --right-context=3   is  two options
//! ```

use super::decoder_options::ValueKind;
use crate::error::{Error, Result, ensure, error, excerpt};
use crate::io::Context;
use crate::io::options::{ConfigLine, Options, Setting, options};
use crate::log::warning;
use crate::pipeline::{ModelOptions, names};

options! {
    /// What a decoder's config says about the features.
    pub struct FrontEnd {
        /// The features: mfcc, which is the default, fbank or plp.
        pub feature_type: Option<String> = None => "TYPE",
        /// A file with options of compute-mfcc-feats.
        pub mfcc_config: Option<String> = None => "FILE",
        /// A file with options of compute-fbank-feats.
        pub fbank_config: Option<String> = None => "FILE",
        /// A file with options of compute-plp-feats.
        pub plp_config: Option<String> = None => "FILE",
        /// A file with options of apply-cmvn-online, to normalise the network's input.
        pub cmvn_config: Option<String> = None => "FILE",
        /// The CMVN statistics of all speakers, which that starts from.
        pub global_cmvn_stats: Option<String> = None => "FILE",
        /// A file with options of ivector-extract-online2.
        pub ivector_extraction_config: Option<String> = None => "FILE",
        /// Append pitch features to each frame.
        pub add_pitch: bool = false,
        /// A file with options of compute-and-process-kaldi-pitch-feats.
        pub online_pitch_config: Option<String> = None => "FILE",
    }
}

/// Lines of a decoder's config, which are kept for a recogniser to apply.
#[derive(Default)]
pub struct Config {
    file: String,
    lines: Vec<ConfigLine>,
}

impl Config {
    /// Applies the lines that are among `options`. The others tune what only Kaldi's decoders have.
    pub fn apply(&self, options: &mut impl Options, context: &Context) -> Result<()> {
        for line in &self.lines {
            if is_among(options, line) {
                line.apply(options, &self.file, context)?;
            }
        }
        Ok(())
    }
}

/// A decoder's config, such as `model.conf` or `online.conf`.
#[derive(Default)]
pub struct DecoderConfig {
    /// The subsampling, the chunks and the padding. The acoustic scale is left to a decoder.
    pub network: ModelOptions,
    /// Whether the subsampling was stated, even as 1.
    pub states_subsampling: bool,
    pub front_end: FrontEnd,
    /// All well-formed lines that are not about the features.
    pub search: Config,
}

impl DecoderConfig {
    /// The options of the search are checked and kept. They do not change the scores, so a bad or unknown one gets a
    /// warning and not an error.
    pub fn read(file: &str, context: &Context) -> Result<Self> {
        let mut config = Self::default();
        file.clone_into(&mut config.search.file);
        for line in read_lines(file, context)? {
            let name = line.setting.field_name();
            if is_among(&mut config.front_end, &line) {
                line.apply(&mut config.front_end, file, context)?;
                continue;
            }
            if names::NNET3_CHUNKS.contains(&name.as_str()) || name == "pad_input" {
                line.apply(&mut config.network, file, context)?;
                config.states_subsampling |= name == "frame_subsampling_factor";
            } else if let Err(problem) = check_search_option(&line.setting) {
                warn_of(problem, &line, file);
                continue;
            }
            config.search.lines.push(line);
        }
        Ok(config)
    }
}

/// Changes `options` by a config, such as `mfcc.conf`, in which every option must be one of theirs.
pub fn apply_config(options: &mut impl Options, file: &str, context: &Context) -> Result<()> {
    for line in read_lines(file, context)? {
        line.apply(options, file, context)?;
    }
    Ok(())
}

/// The defaults, changed by such a config.
pub fn from_config<O: Options + Default>(file: &str, context: &Context) -> Result<O> {
    let mut options = O::default();
    apply_config(&mut options, file, context)?;
    Ok(options)
}

fn is_among(options: &mut impl Options, line: &ConfigLine) -> bool {
    let name = line.setting.field_name();
    options.fields().iter().any(|field| field.name == name)
}

fn check_search_option(setting: &Setting) -> Result<()> {
    let name = excerpt(setting.name.as_bytes());
    let Some(kind) = ValueKind::of_option(&setting.field_name()) else {
        return Err(error!(
            "--{name} is no option of Kaldi's or Vosk's decoders"
        ));
    };
    let value = setting.value.as_deref();
    ensure!(
        kind.accepts(value),
        "--{name} takes {}, not '{}'",
        kind.description(),
        excerpt(value.unwrap_or_default().as_bytes())
    );
    Ok(())
}

fn warn_of(problem: Error, line: &ConfigLine, file: &str) {
    warning!(
        "{}; it is ignored",
        problem.at_line(line.number).in_file(file)
    );
}

/// Each option of a config. Several may have the same line number.
fn read_lines(file: &str, context: &Context) -> Result<Vec<ConfigLine>> {
    let mut lines = Vec::new();
    for (number, text) in (1..).zip(context.read_lines(file)?) {
        let without_comment = text.split('#').next().unwrap_or_default();
        for option in split_options(without_comment.trim()) {
            let setting = Setting::parse(&with_equals_sign(option))
                .map_err(|error| error.at_line(number).in_file(file))?;
            let line = ConfigLine { number, setting };
            if line.setting.field_name() == "config" {
                let problem = error!("one config cannot include another with --config");
                warn_of(problem, &line, file);
            } else {
                lines.push(line);
            }
        }
    }
    Ok(lines)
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
