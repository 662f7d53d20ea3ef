//! A report for a terminal.

use serde_json::Value;

use super::layers::Layer;
use super::{Report, shown};

pub const HEADINGS: [&str; 6] = [
    "layer",
    "type",
    "in",
    "out",
    "parameters",
    "multiply-adds/s",
];

/// With commas between the thousands.
fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

impl Layer {
    /// What stands under the headings.
    pub(super) fn cells(&self) -> [String; 6] {
        let counts = [
            self.input_dim as u64,
            self.output_dim as u64,
            self.parameters as u64,
            self.multiply_adds_per_second,
        ];
        let [input, output, parameters, work] = counts.map(|count| {
            if count == 0 {
                String::new()
            } else {
                grouped(count)
            }
        });
        [
            shown(&self.name),
            self.kind.trim_end_matches("Component").to_owned(),
            input,
            output,
            parameters,
            work,
        ]
    }
}

fn aligned(layers: &[Layer]) -> Vec<String> {
    let rows: Vec<_> = [HEADINGS.map(String::from)]
        .into_iter()
        .chain(layers.iter().map(Layer::cells))
        .collect();
    let cell = |row: &[String; 6], column: usize, width: usize| match column {
        0 | 1 => format!("  {:<width$}", row[column]),
        _ => format!("  {:>width$}", row[column]),
    };
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).fold(0, usize::max));
    rows.iter()
        .map(|row| {
            (0..6)
                .map(|column| cell(row, column, widths[column]))
                .collect()
        })
        .collect()
}

impl Report {
    pub(super) fn facts_in_words(&self) -> impl Iterator<Item = (String, String)> {
        self.facts.iter().map(|(name, value)| {
            let value = match value {
                Value::Null => "unknown".to_owned(),
                Value::Bool(holds) => if *holds { "yes" } else { "no" }.to_owned(),
                Value::String(text) => text.clone(),
                number => number.as_u64().map_or_else(|| number.to_string(), grouped),
            };
            let name = name
                .replace("multiply_adds", "multiply-adds")
                .replace('_', " ");
            (
                name.replace("kaldi", "today's Kaldi").replace("nan", "NaN"),
                value,
            )
        })
    }

    pub fn text(&self) -> String {
        let mut lines = vec![self.file.clone()];
        lines.extend(
            self.facts_in_words()
                .map(|(name, value)| format!("  {name:<26}{value}")),
        );
        lines.extend(self.notes.iter().map(|note| format!("  Note: {note}")));
        if !self.layers.is_empty() {
            lines.push(String::new());
            lines.extend(aligned(&self.layers));
        }
        // A file's name, too, may hold what would steer the terminal.
        let harmless = |c: char| {
            if c.is_control() {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        };
        lines
            .iter()
            .flat_map(|line| line.trim_end().chars().map(harmless).chain(["\n".into()]))
            .collect()
    }
}
