//! Finds and reads a folder's decoding graph, with its words.

use std::path::Path;

use crate::error::{Error, Result, error, excerpt, option_error};
use crate::fst::{EPSILON, Fst, LookAheadGraph, SymbolTable};
use crate::io::options::Value;
use crate::log::warning;
use crate::model::hmm::TransitionIds;
use crate::pipeline::Folder;
use crate::search::{Keep, Search, SearchOptions};

/// Kaldi numbers the silence phones first, and the first is the one between words.
const FIRST_SILENCE_PHONE: u32 = 1;

/// A clone shares its data.
#[derive(Clone)]
pub enum Graph {
    Static(Fst),
    LookAhead(LookAheadGraph),
}

impl Graph {
    pub fn read(folder: &Folder) -> Result<Self> {
        if let Some(file) = folder.find("HCLG.fst") {
            return folder.context.read(&file).map(Self::Static);
        }
        let require = |name| {
            let file = folder.require(&[name]);
            file.map_err(|error| error.in_file(&folder.shown_path()))
        };
        let graph = LookAheadGraph::read(
            &folder.context,
            &require("HCLr.fst")?,
            &require("Gr.fst")?,
            &require("disambig_tid.int")?,
        )?;
        Ok(Self::LookAhead(graph))
    }

    /// The names of the words. As in Vosk, those inside the graph win over `words.txt`.
    pub fn words(&self, folder: &Folder) -> Result<SymbolTable> {
        let inside = match self {
            Self::Static(graph) => graph.output_symbols(),
            Self::LookAhead(graph) => graph.output_symbols(),
        };
        if let Some(words) = inside {
            return Ok(words.clone());
        }
        let file = folder.require(&["words.txt"]);
        let file = file.map_err(|error| error.in_file(&folder.shown_path()))?;
        folder.context.read(&file)
    }

    pub fn search(&self, ids: &TransitionIds, options: &SearchOptions) -> Result<Search> {
        match self {
            Self::Static(graph) => Search::over(graph.clone(), ids, options, Keep::Lattice),
            Self::LookAhead(graph) => {
                Search::over(graph.composition()?, ids, options, Keep::Lattice)
            }
        }
    }

    /// The same graph with a grammar of these phrases in place of its own.
    pub fn with_phrases(&self, phrases: &[&str], words: &SymbolTable) -> Result<Self> {
        let Self::LookAhead(graph) = self else {
            let error = error!("this model takes no grammar, since its graph is one HCLG.fst");
            return Err(error.with_hint("a model with HCLr.fst and Gr.fst does"));
        };
        let known_id = |word: &str| {
            let id = words.id(word).filter(|&id| id != EPSILON);
            if id.is_none() {
                let word = excerpt(word.as_bytes());
                warning!("The model does not know the word '{word}', so the grammar is without it");
            }
            id
        };
        let ids_of = |phrase: &&str| phrase.split_whitespace().filter_map(known_id).collect();
        let phrases: Vec<Vec<u32>> = phrases.iter().map(ids_of).collect();
        graph.with_phrases(&phrases).map(Self::LookAhead)
    }
}

/// The folder that has the graph: the `named` one, or else the one in the model's folder.
pub fn find_graph_folder(model: &Folder, named: Option<&Path>) -> Result<Folder> {
    if let Some(path) = named {
        let folder = Folder::at(path, &model.context);
        if !has_graph(&folder) {
            let error = error!("expected a folder with HCLG.fst, or with HCLr.fst and Gr.fst");
            return Err(error.in_file(&path.to_string_lossy()));
        }
        return Ok(folder);
    }
    let usual = [model.child("graph"), model.clone()];
    if let Some(folder) = usual.into_iter().find(has_graph) {
        return Ok(folder);
    }
    let mut others = model.children();
    others.retain(has_graph);
    match &others[..] {
        [only] => Ok(only.clone()),
        [] => Err(no_graph()),
        [first, second, ..] => {
            let error = option_error!(
                "the folder has several graphs, such as {} and {}",
                first.shown_path(),
                second.shown_path()
            );
            Err(error.with_tool_hint("name one with `graph`", "keep only one"))
        }
    }
}

fn has_graph(folder: &Folder) -> bool {
    folder.has("HCLG.fst") || folder.has("HCLr.fst")
}

fn no_graph() -> Error {
    option_error!("the folder has no decoding graph, which is graph/HCLG.fst or graph/HCLr.fst")
        .with_tool_hint(
            "`graph` names the folder of one elsewhere",
            "copy one into it",
        )
}

/// The silence phones of a graph whose decoder's config names none.
pub fn silence_phones(folder: &Folder) -> Result<Vec<u32>> {
    let Some(file) = folder.find("phones/silence.csl") else {
        return Ok(vec![FIRST_SILENCE_PHONE]);
    };
    let text = folder.context.read_lines(&file)?.concat();
    let mut phones: Vec<u32> = Vec::new();
    let outcome = phones.set(text.trim(), &folder.context);
    outcome.map_err(|error| error.in_file(&file))?;
    Ok(phones)
}
