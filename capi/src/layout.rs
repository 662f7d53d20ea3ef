//! JSON in Vosk's layout. Programs cut its answers by position, so every space counts.
//!
//! ```text
//! {
//!   "result" : [{
//!       "conf" : 1.000000,
//!       "word" : "one"
//!     }, {
//!       "conf" : 0.500000,
//!       "word" : "two"
//!     }],
//!   "text" : "one two"
//! }
//! ```

use std::collections::BTreeMap;

/// An object's members, sorted by key.
pub type Object = BTreeMap<&'static str, Json>;

pub enum Json {
    Text(String),
    /// It is written with six decimals.
    Number(f64),
    Count(usize),
    List(Vec<Json>),
    Object(Object),
}

impl Json {
    pub fn render(&self) -> String {
        self.render_at(0)
    }

    /// `depth` counts the lists and objects around the value. Each indents by two spaces.
    fn render_at(&self, depth: usize) -> String {
        match self {
            Self::Text(text) => serde_json::Value::from(text.as_str()).to_string(),
            Self::Number(number) => format!("{number:.6}"),
            Self::Count(count) => count.to_string(),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(|item| item.render_at(depth + 1)).collect();
                format!("[{}]", items.join(", "))
            }
            Self::Object(object) => {
                let indent = "  ".repeat(depth);
                let mut members = Vec::new();
                for (key, value) in object {
                    let value = value.render_at(depth + 1);
                    members.push(format!("{indent}  \"{key}\" : {value}"));
                }
                format!("{{\n{}\n{indent}}}", members.join(",\n"))
            }
        }
    }
}
