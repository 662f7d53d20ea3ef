//! Facts about a model or a folder, and what its transition-ids stand for.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::file::{ModelFile, TransitionModel};
use crate::fst::SymbolTable;
use crate::graph::Framing;
use crate::io::Context;
use crate::log::warning;
use crate::matrix::Matrix;
use crate::model::hmm::TransitionId;
use crate::model::{Network, NetworkFile};
use crate::pipeline::{Folder, FolderContents, LoweredModel, ModelFolder, ModelOptions};

/// What [`Model`](crate::Model) and [`ModelFile`] do not tell.
pub struct ModelInfo {
    pub left_context: i32,
    pub right_context: i32,
    /// 1 for an embedding.
    pub subsampling: usize,
    pub is_recurrent: bool,
    /// The nodes of nnet3. Other families have none.
    pub nodes: Vec<String>,
    /// The numbers of the phones. A raw network has none.
    pub phones: Vec<i32>,
}

/// Describes a model as it runs with these options.
pub fn describe(file: &ModelFile, options: &ModelOptions) -> Result<ModelInfo> {
    let lower = |model| LoweredModel::new(model, options);
    let LoweredModel { graph, cutter } = file.clone().consume(lower)?;
    let context = cutter.context(&graph);
    let nodes = match file.neural() {
        Ok(NetworkFile {
            network: Network::Nnet3(nnet),
            ..
        }) => nnet.node_names().map(str::to_owned).collect(),
        _ => Vec::new(),
    };
    let phones = match file.transition_model() {
        Some(transitions) => transitions.0.topology().phones().collect(),
        None => Vec::new(),
    };
    Ok(ModelInfo {
        left_context: context.left,
        right_context: context.right,
        subsampling: match cutter.framing() {
            Framing::Frames { stride, .. } => stride,
            Framing::Embedding { .. } => 1,
        },
        is_recurrent: graph.reach()?.has_cycle,
        nodes,
        phones,
    })
}

/// [`FolderContents::read`], and the symbols of the folder's `phones.txt` by their numbers.
///
/// Scoring does not need that file. So if it is damaged, that is a warning.
pub fn read_folder(
    path: &str,
    context: &Context,
) -> Result<(FolderContents, BTreeMap<u32, String>)> {
    let (contents, folder) = FolderContents::read_with_files(path.as_ref(), context)?;
    let mut names = BTreeMap::new();
    if let Ok(table) = folder.require(&Folder::PHONE_TABLES) {
        match folder.context.read::<SymbolTable>(&table) {
            Ok(symbols) => names.extend(symbols.iter().map(|(id, name)| (id, name.to_owned()))),
            Err(error) => warning!("The phones have no names: {error}"),
        }
    }
    Ok((contents, names))
}

/// The frames from one of a folder's i-vectors to the next. `None` if it has no extractor.
pub fn ivector_period(folder: &FolderContents) -> Option<usize> {
    Some(folder.ivectors.as_ref()?.period())
}

/// The features of [`ModelFolder::inputs`], at a fraction of its cost.
pub fn input_features(folder: &ModelFolder, samples: &[f32], sample_rate: u32) -> Result<Matrix> {
    folder.input_features(samples, sample_rate)
}

/// The pdf of each transition-id.
pub fn pdfs_of(transitions: &TransitionModel, ids: &[i32]) -> Result<Vec<i32>> {
    look_up(transitions, ids, |id| id.pdf)
}

/// The phone of each transition-id.
pub fn phones_of(transitions: &TransitionModel, ids: &[i32]) -> Result<Vec<i32>> {
    look_up(transitions, ids, |id| id.phone)
}

fn look_up(
    transitions: &TransitionModel,
    ids: &[i32],
    fact: fn(&TransitionId) -> u32,
) -> Result<Vec<i32>> {
    let table = transitions.0.transition_ids()?;
    let facts = ids.iter().map(|&id| Ok(fact(table.get(id as u32)?) as i32));
    facts.collect()
}
