//! The tools that Kaldi has and jebena lacks, so that a call of one can say why.

use super::catalog;
use crate::error::{Error, error};

/// Paragraphs, each with a reason on its first line and the names of tools on the others.
const PARAGRAPHS: &str = include_str!("missing.txt");

pub struct MissingTool {
    pub name: &'static str,
    reason: &'static str,
}

impl MissingTool {
    pub fn error(&self) -> Error {
        let Self { name, reason } = self;
        error!("Kaldi has {name}, but jebena does not. {reason}")
    }
}

pub fn all() -> impl Iterator<Item = MissingTool> {
    let listed = PARAGRAPHS.split("\n\n").flat_map(|paragraph| {
        let (reason, names) = paragraph.split_once('\n').unwrap_or_default();
        let names = names.split_whitespace();
        names.map(move |name| MissingTool { name, reason })
    });
    listed.filter(|tool| catalog::find(tool.name).is_none())
}

pub fn find(name: &str) -> Option<MissingTool> {
    all().find(|tool| tool.name == name)
}
