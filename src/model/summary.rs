//! What the info tools of all families share.

use super::{Component, Value};
use crate::io::number::show;

impl Component {
    /// Fills in each `{field}` of a template with the field's value, and each `{field:style}` with what `styled`
    /// makes of the field and the style.
    pub(super) fn render(&self, template: &str, styled: impl Fn(&str, &str) -> String) -> String {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, (slot, after))) = rest
            .split_once('{')
            .and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            text += before;
            text += &match (slot.split_once(':'), self.get(slot)) {
                (Some((field, "word")), _) => self.flag(field).to_string(),
                (Some((field, style)), _) => styled(field, style),
                (None, Some(Value::Int(value))) => value.to_string(),
                (None, _) => show(self.number(slot)),
            };
            rest = after;
        }
        text + rest
    }
}

/// The mean of `value` over `values`.
pub fn mean_of(values: &[f32], value: impl Fn(f64) -> f64) -> f64 {
    values.iter().map(|&x| value(x.into())).sum::<f64>() / values.len() as f64
}

pub fn mean(values: &[f32]) -> f64 {
    mean_of(values, |x| x)
}

pub fn rms(values: &[f32]) -> f64 {
    mean_of(values, |x| x * x).sqrt()
}

pub fn deviation(values: &[f32]) -> f64 {
    let mean = mean(values);
    mean_of(values, |x| (x - mean).powi(2)).sqrt()
}

pub fn min(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::INFINITY, f32::min)
}

pub fn max(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

pub fn sum(values: &[f32]) -> f64 {
    values.iter().map(|&x| f64::from(x)).sum()
}

/// Each item followed by `after`.
pub fn listed<T>(
    items: impl IntoIterator<Item = T>,
    after: &str,
    show: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(|item| show(item) + after).collect()
}
