//! Goes from a recording to its words step by step: scores, the search, the best path and the lattice.
//!
//!     cargo run --release --example decode -- testdata/digits/chain testdata/digits/sample/sample1.wav

use anyhow::{Context as _, Result, bail};
use jebena::fst::{Fst, SymbolTable};
use jebena::io::{Context, Wave};
use jebena::lattice::Scales;
use jebena::search::{Ending, Search, SearchOptions};
use jebena::{Device, FolderOptions, ModelFolder, TransitionModel};

/// A line for each of the three best word sequences, with its cost.
fn decode(folder: &str, recording: &str) -> Result<Vec<String>> {
    let files = Context::new();
    let model = ModelFolder::open(folder, &Device::cpu()?, &FolderOptions::default())?;
    let transitions: TransitionModel = files.read(&format!("{folder}/final.mdl"))?;
    let graph: Fst = files.read(&format!("{folder}/graph/HCLG.fst"))?;
    let words: SymbolTable = files.read(&format!("{folder}/graph/words.txt"))?;
    let wave: Wave = files.read(recording)?;

    // The scores of a chain model are not scaled down.
    let mut options = SearchOptions::default();
    options.acoustic_scale = 1.0;
    options.lattice_beam = 15.0;
    let mut search = Search::new(&graph, &transitions, &options)?;
    search.advance(&model.score(wave.channel(0), wave.sample_rate())?)?;
    if !search.reached_final() {
        bail!("{recording} ends in the middle of a sentence");
    }

    let lattice = search.lattice(Ending::Final)?;
    let mut lines = Vec::new();
    for path in lattice.nbest(3, Scales::acoustic(options.acoustic_scale))? {
        let mut line = format!("{:.1}", path.costs.graph + path.costs.acoustic);
        for &word in &path.words {
            line += " ";
            line += words.symbol(word).context("words.txt lacks a word")?;
        }
        lines.push(line);
    }
    Ok(lines)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, recording] = &arguments[..] else {
        bail!("usage: decode FOLDER RECORDING");
    };
    println!("{}", decode(folder, recording)?.join("\n"));
    Ok(())
}

#[test]
fn the_best_line_has_the_words_that_were_said() {
    let lines = decode(
        "testdata/digits/chain",
        "testdata/digits/sample/sample1.wav",
    )
    .unwrap();
    assert!(
        lines[0].ends_with(" three one four one five nine"),
        "{lines:?}"
    );
}
