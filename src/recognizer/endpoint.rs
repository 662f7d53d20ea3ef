//! Kaldi's rules for when an utterance has ended.

use super::silence::Silence;
use crate::error::{Result, error};
use crate::io::Context;
use crate::io::options::{Field, Options, Value, options};
use crate::model::hmm::TransitionIds;
use crate::search::Search;

options! {
    /// One way for an utterance to end. It does once all four conditions hold.
    #[derive(Clone, Debug, PartialEq)]
    #[non_exhaustive]
    pub struct EndpointRule {
        /// Whether the best path must have more than silence.
        pub must_contain_nonsilence: bool = true,
        /// The best path must end in this many seconds of silence.
        pub min_trailing_silence: f32 = 0.0 => "SECONDS",
        /// The best path to a final state may cost at most this much more than the best of all.
        pub max_relative_cost: Option<f32> = None => "COST",
        /// The utterance must have lasted this many seconds.
        pub min_utterance_length: f32 = 0.0 => "SECONDS",
    }
}

/// When an utterance has ended: as soon as one of five rules says so. The defaults are Kaldi's.
///
/// | rule | needs speech | silence, s | relative cost | length, s |
/// | --- | --- | --- | --- | --- |
/// | 1 | no | 5 | | |
/// | 2 | yes | 0.5 | 2 | |
/// | 3 | yes | 1 | 8 | |
/// | 4 | yes | 2 | | |
/// | 5 | no | | | 20 |
///
/// As [`Options`] they have Kaldi's names, such as `endpoint.rule2.min_trailing_silence`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EndpointOptions {
    /// The numbers of the phones that are silence.
    pub silence_phones: Vec<u32>,
    /// Rule 1 comes first.
    pub rules: [EndpointRule; 5],
}

impl Default for EndpointOptions {
    fn default() -> Self {
        let pause = |seconds, max_relative_cost| EndpointRule {
            min_trailing_silence: seconds,
            max_relative_cost,
            ..EndpointRule::default()
        };
        let timeout = |min_trailing_silence, min_utterance_length| EndpointRule {
            must_contain_nonsilence: false,
            min_trailing_silence,
            max_relative_cost: None,
            min_utterance_length,
        };
        Self {
            silence_phones: Vec::new(),
            rules: [
                timeout(5.0, 0.0),
                pause(0.5, Some(2.0)),
                pause(1.0, Some(8.0)),
                pause(2.0, None),
                timeout(0.0, 20.0),
            ],
        }
    }
}

impl EndpointOptions {
    /// The same, with the silences of rules 2 to 4 multiplied by `factor`. Vosk's modes "short",
    /// "long" and "very long" are 0.75, 1.5 and 4.
    pub fn with_pauses_scaled(&self, factor: f32) -> Self {
        let mut scaled = self.clone();
        for rule in &mut scaled.rules[1..4] {
            rule.min_trailing_silence *= factor;
        }
        scaled
    }

    /// The same, with three times in seconds as Vosk sets them: the silence that ends an utterance
    /// without speech, the shortest that ends one with speech, and the longest utterance. Rules 3
    /// and 4 wait half a second and a second more than rule 2.
    pub fn with_delays(&self, initial_silence: f32, final_silence: f32, max_length: f32) -> Self {
        let mut changed = self.clone();
        let [timeout, certain, likely, unlikely, length] = &mut changed.rules;
        timeout.min_trailing_silence = initial_silence;
        certain.min_trailing_silence = final_silence;
        likely.min_trailing_silence = final_silence + 0.5;
        unlikely.min_trailing_silence = final_silence + 1.0;
        length.min_utterance_length = max_length;
        changed
    }
}

/// The names of one rule's options, in the order of [`EndpointRule`]'s fields.
macro_rules! rule_names {
    ($($number:literal),*) => {[$([
        concat!("endpoint.rule", $number, ".must_contain_nonsilence"),
        concat!("endpoint.rule", $number, ".min_trailing_silence"),
        concat!("endpoint.rule", $number, ".max_relative_cost"),
        concat!("endpoint.rule", $number, ".min_utterance_length"),
    ]),*]};
}

impl Options for EndpointOptions {
    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = vec![Field {
            name: "endpoint.silence_phones",
            help: &["The phones that are silence, such as 1:2:3."],
            placeholder: Some("PHONES"),
            value: &mut self.silence_phones,
        }];
        for (rule, names) in self.rules.iter_mut().zip(rule_names!(1, 2, 3, 4, 5)) {
            for (field, name) in rule.fields().into_iter().zip(names) {
                fields.push(Field { name, ..field });
            }
        }
        fields
    }
}

/// A bound that Kaldi switches off with `inf`.
impl Value for Option<f32> {
    fn set(&mut self, text: &str, _: &Context) -> Result<()> {
        let number = text.parse::<f32>().ok().filter(|number| !number.is_nan());
        let number = number.ok_or_else(|| error!("expected a number"))?;
        *self = (number != f32::INFINITY).then_some(number);
        Ok(())
    }

    fn show(&self) -> String {
        self.unwrap_or(f32::INFINITY).show()
    }
}

/// A list of phones.
impl Value for Vec<u32> {
    fn set(&mut self, text: &str, _: &Context) -> Result<()> {
        let phones = text
            .split_terminator([':', ','])
            .map(|phone| phone.trim().parse());
        *self = phones
            .collect::<Result<_, _>>()
            .map_err(|_| error!("expected phone numbers between colons"))?;
        Ok(())
    }

    fn show(&self) -> String {
        let phones: Vec<String> = self.iter().map(u32::to_string).collect();
        phones.join(":")
    }
}

/// Applies rules to a search.
#[derive(Clone)]
pub struct Endpointer {
    pub(super) rules: Vec<EndpointRule>,
    pub(super) silence: Silence,
    /// The seconds that each of the search's frames stands for.
    frame_seconds: f32,
}

impl Endpointer {
    pub fn new(options: &EndpointOptions, ids: &TransitionIds, frame_seconds: f64) -> Self {
        Self {
            rules: options.rules.to_vec(),
            silence: Silence::new(ids, &options.silence_phones),
            frame_seconds: frame_seconds as f32,
        }
    }

    /// Whether the search's utterance has ended.
    pub fn detects(&self, search: &Search) -> bool {
        if search.frames() == 0 {
            return false;
        }
        let length = search.frames() as f32 * self.frame_seconds;
        let silence = self.trailing_silence(search);
        self.rules.iter().any(|rule| {
            (length > silence || !rule.must_contain_nonsilence)
                && silence >= rule.min_trailing_silence
                && length >= rule.min_utterance_length
                && (rule.max_relative_cost).is_none_or(|cost| search.final_relative_cost() <= cost)
        })
    }

    /// The seconds of silence at the end of the best path. It stops counting once silence alone is
    /// enough for some rule, so the time that it takes does not grow with the silence.
    fn trailing_silence(&self, search: &Search) -> f32 {
        let needs_only_silence = |rule: &&EndpointRule| {
            !rule.must_contain_nonsilence
                && rule.max_relative_cost.is_none()
                && rule.min_utterance_length <= 0.0
        };
        let timeouts = self.rules.iter().filter(needs_only_silence);
        let enough = timeouts.fold(f32::INFINITY, |least, rule| {
            least.min(rule.min_trailing_silence)
        });
        let max_frames = (enough / self.frame_seconds + 2.0) as usize;
        let ids = search.best_alignment_backwards().take(max_frames);
        let frames = ids.take_while(|&id| self.silence.has(id)).count();
        frames as f32 * self.frame_seconds
    }
}
