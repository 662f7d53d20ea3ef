//! Runs the manual's Rust blocks. `python/tests/test_manual.py` checks that each is here word for word.
//!
//! The blocks name files in the working directory, which all threads share. So this test has a
//! program to itself.

#![cfg(all(feature = "export", feature = "search"))]

use std::{env, fs};

use anyhow::Result;
use jebena::TransitionModel;
use jebena::search::{Search, SearchOptions};

/// Each file of `testdata/digits`, and the name that the pages give it.
const READERS_FILES: [(&str, &str); 10] = [
    ("chain/final.mdl", "final.mdl"),
    ("chain/graph/HCLG.fst", "graph/HCLG.fst"),
    ("chain/graph/words.txt", "graph/words.txt"),
    (
        "chain/graph/phones/word_boundary.int",
        "graph/phones/word_boundary.int",
    ),
    ("look-ahead/HCLr.fst", "graph/HCLr.fst"),
    ("look-ahead/Gr.fst", "graph/Gr.fst"),
    ("look-ahead/disambig_tid.int", "graph/disambig_tid.int"),
    ("words/G.fst", "G.fst"),
    ("words/G.carpa", "G.carpa"),
    ("words/all.lat", "1.lats"),
];

#[test]
fn the_rust_blocks_work() -> Result<()> {
    let checkout = env::current_dir()?;
    let digits = checkout.join("testdata/digits");
    let folder = tempfile::tempdir()?;
    env::set_current_dir(&folder)?;
    fs::create_dir_all("graph/phones")?;
    for (source, name) in READERS_FILES {
        fs::copy(digits.join(source), name)?;
    }

    graphs_page()?;
    library_page()?;
    words_page()?;
    // Windows cannot remove the working directory.
    Ok(env::set_current_dir(checkout)?)
}

#[rustfmt::skip]
fn graphs_page() -> Result<()> {
    use jebena::fst::{Fst, LookAheadGraph, SymbolTable};
    use jebena::io::Context;

    let context = Context::new();
    let whole = Fst::read("graph/HCLG.fst")?;
    let words: SymbolTable = context.read("graph/words.txt")?;
    let in_parts = LookAheadGraph::read(&context, "graph/HCLr.fst", "graph/Gr.fst", "graph/disambig_tid.int")?;

    assert_eq!(words.symbol(2), Some("eight"));
    let transitions: TransitionModel = context.read("final.mdl")?;
    Search::new(&whole, &transitions, &SearchOptions::default())?;
    Search::with_look_ahead(&in_parts, &transitions, &SearchOptions::default())?;
    Ok(())
}

#[rustfmt::skip]
fn library_page() -> Result<()> {
    use jebena::{Device, Model, ModelFile, ModelOptions};

    let file = ModelFile::read("final.mdl")?;
    let mut options = ModelOptions::default();
    options.frame_subsampling_factor = 3;
    options.chunking.frames_per_chunk = 150;
    std::fs::write("final.onnx", file.to_onnx(&options)?)?;
    let model = Model::new(file, &Device::cpu()?, &options)?;

    assert_eq!(model.output_dim(), 80);
    assert!(fs::metadata("final.onnx")?.len() > 0);
    Ok(())
}

#[rustfmt::skip]
fn words_page() -> Result<()> {
    use jebena::TransitionModel;
    use jebena::io::{Context, TableReader};
    use jebena::lattice::{LanguageModel, Lattice, Scales, WordAlignOptions, WordBoundaries};

    let context = Context::new();
    let model: TransitionModel = context.read("final.mdl")?;
    let boundaries: WordBoundaries = context.read("graph/phones/word_boundary.int")?;
    let small: LanguageModel = context.read("G.fst")?;
    let large: LanguageModel = context.read("G.carpa")?;
    for entry in TableReader::<Lattice>::open_in(&context, "ark:1.lats")? {
        let (key, lattice) = entry?;
        let mut lattice = lattice.rescore(&small, -1.0)?.rescore(&large, 1.0)?;
        lattice.scale(Scales::acoustic(0.1));
        let aligned = lattice.align_words(&boundaries, &model, &WordAlignOptions::default())?;
        for word in aligned.lattice.mbr_words()? {
            println!("{key}: word {} from frame {} to {}, {:.2}", word.word, word.start, word.end, word.confidence);
        }
    }
    Ok(())
}
