//! The targets for FSTs and lattices.

use super::{INPUT, attempt, inspect};
use crate::error::Result;
use crate::export;
use crate::fst::{Fst, LookAheadGraph, Transducer};
use crate::io::{self, Context, Encoding, TableReader};
use crate::lattice::{
    AlignLexicon, DeterminizeOptions, LanguageModel, Lattice, Scales, Wildcards, WordAlignOptions,
    WordBoundaries,
};
use crate::matrix::Matrix;
use crate::model::hmm::{TransitionIds, TransitionModel};
use crate::random::Random;
use crate::search::{Ending, Keep, Search, SearchOptions};

/// Accepts the lexicon graph of a look-ahead graph, or a table of graphs.
pub fn graphs(context: &Context) -> Result<()> {
    attempt(inspect(context));
    attempt(context.read::<Fst>(INPUT).and_then(search));
    if let Ok(graph) = LookAheadGraph::read(context, INPUT, "Gr.fst", "disambig_tid.int") {
        return search(graph.composition()?);
    }
    for entry in TableReader::<Fst>::open_in(context, "ark:input")? {
        let (_, graph) = entry?;
        io::to_bytes(&graph, Encoding::Binary)?;
        attempt(search(graph));
    }
    Ok(())
}

/// Searches a graph for a few frames.
fn search(graph: impl Transducer) -> Result<()> {
    const PDFS: usize = 4;
    const FRAMES: usize = 8;

    let ids = TransitionIds::one_for_each_pdf(PDFS);
    let mut search = Search::over(graph, &ids, &SearchOptions::default(), Keep::Lattice)?;
    let mut random = Random::new(1);
    search.advance(&Matrix::from_fn(FRAMES, PDFS, |_, _| random.gaussian()))?;
    search.best_path(Ending::Final);
    search.lattice(Ending::Final)?;
    Ok(())
}

/// The input is one vector or const FST, or one in text. [`graphs`] reads the look-ahead and `ngram` types.
pub fn fst(context: &Context) -> Result<()> {
    attempt(inspect(context));
    let fst: Fst = context.read(INPUT)?;
    attempt(io::to_bytes(&fst, Encoding::Text));
    attempt(fst.rewrite(&[1, 1, 2]));
    attempt(search(fst));
    Ok(())
}

/// The input is a grammar or a language model. It replaces the grammar of a fixed look-ahead graph, and rescores a
/// fixed lattice.
pub fn grammar(context: &Context) -> Result<()> {
    let graph_files = [
        (
            "HCLr.fst",
            &include_bytes!("../../testdata/graphs/HCLr.fst")[..],
        ),
        ("Gr.fst", include_bytes!("../../testdata/graphs/Gr.fst")),
        (
            "ids",
            include_bytes!("../../testdata/graphs/disambig_tid.int"),
        ),
    ];
    let mut files = io::MemoryFiles::default();
    for (name, bytes) in graph_files {
        files.insert(name.to_owned(), bytes.to_vec());
    }
    let graph = LookAheadGraph::read(
        &Context::new().with_files(files),
        "HCLr.fst",
        "Gr.fst",
        "ids",
    )?;
    let with_grammar = |grammar: Fst| search(graph.with_grammar(&grammar)?.composition()?);
    let as_grammar = context.read(INPUT).and_then(with_grammar);

    let lattice: Lattice =
        io::read_bytes(b"\n0 1 1 1,4,2\n0 1 2 2,3,2\n1 2 3 1,1,2\n2 3 1 0,1,2\n3\n\n")?;
    let rescore = |model: LanguageModel| lattice.rescore(&model, 1.0).map(drop);
    context.read(INPUT).and_then(rescore).or(as_grammar)
}

/// The input is a table of lattices. Its files `boundaries` and `lexicon` align them to words, with the transitions of
/// a fixed model.
pub fn lattices(context: &Context) -> Result<()> {
    let model: TransitionModel = io::read_bytes(include_bytes!("../../testdata/nnet3/tdnnf.mdl"))?;
    let ids = model.transition_ids()?;
    let boundaries = context.read::<WordBoundaries>("boundaries");
    let lexicon = context.read::<AlignLexicon>("lexicon");
    attempt(export::inspect(context, "ark:input", None).map(|report| report.html()));

    let scales = Scales::default();
    let options = WordAlignOptions::default();
    for entry in TableReader::<Lattice>::open_in(context, "ark:input")? {
        let (_, lattice) = entry?;
        attempt(io::to_bytes(&lattice, Encoding::Text));
        attempt(lattice.nbest(3, scales));
        attempt(lattice.prune(4.0, scales));
        attempt(lattice.determinize(8.0, scales, &DeterminizeOptions::default()));
        attempt(lattice.mbr_words());
        attempt(lattice.oracle(&[1, 2], &Wildcards::new(Vec::new())));
        if let Ok(boundaries) = &boundaries {
            attempt(lattice.align_words_with(boundaries, &ids, &options));
        }
        if let Ok(lexicon) = &lexicon {
            attempt(lattice.align_words_by_lexicon(lexicon, &ids, &options));
        }
    }
    Ok(())
}
