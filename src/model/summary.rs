//! What the info tools of all families share: templates, and statistics of parameters. Sums are taken in f64.

use super::{Component, Value};
use crate::io::number::show;

impl Component {
    /// Fills in the slots of a template from the component's fields.
    ///
    /// ```text
    /// dim={<Dim>}                     dim=40            a number; a bool is 0 or 1
    /// test-mode={<TestMode>:word}     test-mode=true    a bool as a word
    /// bias={<Bias>:rms}               bias=0.25         any other style: what styled("<Bias>", "rms") returns
    /// ```
    pub(super) fn render(&self, template: &str, styled: impl Fn(&str, &str) -> String) -> String {
        let mut text = String::new();
        let mut rest = template;
        while let Some((before, from_slot)) = rest.split_once('{')
            && let Some((slot, after)) = from_slot.split_once('}')
        {
            text += before;
            text += &match slot.split_once(':') {
                None => self.show_number(slot),
                Some((field, "word")) => self.flag(field).to_string(),
                Some((field, style)) => styled(field, style),
            };
            rest = after;
        }
        text + rest
    }

    /// An integer in full, and any other number as Kaldi prints it.
    fn show_number(&self, field: &str) -> String {
        match self.get(field) {
            Some(Value::Int(value)) => value.to_string(),
            _ => show(self.number(field)),
        }
    }
}

/// The mean of what `function` makes of each value.
pub fn mean_of(values: &[f32], function: impl Fn(f64) -> f64) -> f64 {
    let total: f64 = values.iter().map(|&value| function(value.into())).sum();
    total / values.len() as f64
}

pub fn mean(values: &[f32]) -> f64 {
    mean_of(values, |value| value)
}

/// The root of the mean square.
pub fn rms(values: &[f32]) -> f64 {
    mean_of(values, |value| value * value).sqrt()
}

/// The standard deviation, with no correction for the size of the sample.
pub fn deviation(values: &[f32]) -> f64 {
    let mean = mean(values);
    mean_of(values, |value| (value - mean).powi(2)).sqrt()
}

pub fn min(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::INFINITY, f32::min)
}

pub fn max(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

pub fn sum(values: &[f32]) -> f64 {
    values.iter().map(|&value| f64::from(value)).sum()
}

/// Each item followed by `after`. Unlike a join, this puts `after` behind the last item too, as Kaldi's lists do.
pub fn listed<T>(
    items: impl IntoIterator<Item = T>,
    after: &str,
    show: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(|item| show(item) + after).collect()
}
