//! From a frame's scores to the posterior of each phone, for the browser's picture.
//!
//! The posteriors are those of the acoustic model alone: a softmax over the pdfs, summed by phone. The forms of a phone
//! for each place in a word count as one.

use std::collections::HashMap;
use std::path::Path;

use super::RecognizerModel;
use super::graph::find_graph_folder;
use crate::error::Result;
use crate::fst::SymbolTable;
use crate::io::Context;
use crate::lexicon::PhoneSet;
use crate::pipeline::Folder;

/// Which phone each of a model's pdfs belongs to.
pub struct PhonePosteriors {
    names: Vec<String>,
    /// For each pdf, an index of `names`. A pdf that several phones share counts for the first.
    phone_of_pdf: Vec<Option<usize>>,
    frame_seconds: f64,
}

impl PhonePosteriors {
    /// `model` was read from `path`. A phone that no `phones.txt` there names is called by its number.
    pub fn read(model: &RecognizerModel, path: &Path, context: &Context) -> Result<Self> {
        let (folder, _) = Folder::open(path, context, Folder::layout_or_experiment)?;
        let graph_folder = find_graph_folder(&folder, None)?;
        let mut phones = PhoneSet::default();
        if let Some(file) = graph_folder
            .find("phones.txt")
            .or(folder.find("phones.txt"))
        {
            let table: SymbolTable = folder.context.read(&file)?;
            for (number, name) in table.iter() {
                phones.add(number, name);
            }
        }

        let ids = &model.decoding.results.ids;
        let mut names: Vec<String> = Vec::new();
        let mut indices = HashMap::new();
        let mut phone_of_pdf = vec![None; ids.pdfs()];
        for (_, id) in ids.iter() {
            let name = phones.name(id.phone);
            let name = name.map_or_else(|| id.phone.to_string(), str::to_owned);
            let index = *indices.entry(name).or_insert_with_key(|name| {
                names.push(name.clone());
                names.len() - 1
            });
            phone_of_pdf[id.pdf as usize].get_or_insert(index);
        }
        Ok(Self {
            names,
            phone_of_pdf,
            frame_seconds: model.acoustics.output_seconds(),
        })
    }

    /// The phones, without the marks of their places in a word.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The time from one frame to the next.
    pub fn frame_seconds(&self) -> f64 {
        self.frame_seconds
    }

    /// The posterior of each of the [`names`](Self::names), given the log-likelihood of each pdf.
    pub fn of(&self, scores: &[f32]) -> Vec<f32> {
        /// A pdf this far below the best is a billion times less likely, and not worth its `exp`.
        const BEAM: f32 = 21.0;

        let best = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let mut posteriors = vec![0.0; self.names.len()];
        for (&score, &phone) in scores.iter().zip(&self.phone_of_pdf) {
            if score > best - BEAM
                && let Some(phone) = phone
            {
                posteriors[phone] += (score - best).exp();
            }
        }
        let total = posteriors.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        for posterior in &mut posteriors {
            *posterior /= total;
        }
        posteriors
    }
}
