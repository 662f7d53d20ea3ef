//! Shows a report as text for a terminal. The page takes its wording from here too.

use serde_json::Value;

use super::layers::Layer;
use super::{Fact, Report, printable};

const COLUMNS: usize = 6;

/// The headings of the table of layers.
pub const HEADINGS: [&str; COLUMNS] = [
    "layer",
    "type",
    "in",
    "out",
    "parameters",
    "multiply-adds/s",
];

/// This many columns hold words, and are aligned to the left. The numbers after them are aligned to
/// the right.
const WORD_COLUMNS: usize = 2;

/// Room for the longest label of a fact, and a gap.
const LABEL_WIDTH: usize = 26;

/// `1234567` as `1,234,567`.
fn with_commas(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), number % 1000),
    }
}

/// A count in the table of layers, where 0 is left blank.
fn count_cell(count: u64) -> String {
    if count == 0 {
        String::new()
    } else {
        with_commas(count)
    }
}

impl Layer {
    /// The layer's row of the table, under [`HEADINGS`].
    pub(super) fn cells(&self) -> [String; COLUMNS] {
        [
            printable(&self.name),
            self.kind.trim_end_matches("Component").to_owned(),
            count_cell(self.input_dim as u64),
            count_cell(self.output_dim as u64),
            count_cell(self.parameters as u64),
            count_cell(self.multiply_adds_per_second),
        ]
    }
}

/// The lines of the table of layers, with each column as wide as its widest cell.
fn layer_table(layers: &[Layer]) -> Vec<String> {
    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(layers.iter().map(Layer::cells));

    let mut lines = vec![String::new(); rows.len()];
    for column in 0..COLUMNS {
        let width = rows.iter().map(|row| row[column].len()).fold(0, usize::max);
        for (line, row) in lines.iter_mut().zip(&rows) {
            let cell = &row[column];
            if column < WORD_COLUMNS {
                *line += &format!("  {cell:<width$}");
            } else {
                *line += &format!("  {cell:>width$}");
            }
        }
    }
    lines
}

impl Fact {
    /// The name in words: `kaldi_reads_it` becomes "today's Kaldi reads it".
    pub(super) fn label(&self) -> String {
        self.name
            .replace("multiply_adds", "multiply-adds")
            .replace('_', " ")
            .replace("kaldi", "today's Kaldi")
            .replace("nan", "NaN")
    }

    pub(super) fn value_in_words(&self) -> String {
        match &self.value {
            Value::Null => "unknown".into(),
            Value::Bool(true) => "yes".into(),
            Value::Bool(false) => "no".into(),
            Value::String(text) => text.clone(),
            number => match number.as_u64() {
                Some(count) => with_commas(count),
                None => number.to_string(),
            },
        }
    }
}

/// Appends `line` and a newline to `text`. Control characters are escaped: the name of a file may
/// hold some, and a terminal would obey them.
fn push_line(text: &mut String, line: &str) {
    for character in line.trim_end().chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text.push('\n');
}

impl Report {
    /// The file's name, its facts and notes, and the table of its layers if it has any.
    pub fn text(&self) -> String {
        let mut text = String::new();
        push_line(&mut text, &self.file);
        for fact in &self.facts {
            let label = fact.label();
            let value = fact.value_in_words();
            push_line(&mut text, &format!("  {label:<LABEL_WIDTH$}{value}"));
        }
        for note in &self.notes {
            push_line(&mut text, &format!("  Note: {note}"));
        }
        if !self.layers.is_empty() {
            text.push('\n');
            for line in layer_table(&self.layers) {
                push_line(&mut text, &line);
            }
        }
        text
    }
}
