//! Files that OpenFst wrote, and what is wrong with bad ones.

use std::fs;

use super::{Arc, Fst, FstBuilder, LookAheadGraph, SymbolTable};
use crate::io::{Context, Encoding, MemoryFiles, TableReader, TableWriter, read_bytes, to_bytes};
use crate::lattice::{LanguageModel, WordSide};
use crate::lexicon::LexiconFst;
use crate::model::hmm::TransitionIds;
use crate::search::{AlignOptions, ForcedAligner};
use crate::tuning;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("testdata/graphs/{name}")).unwrap()
}

fn as_text(fst: &Fst) -> String {
    String::from_utf8(to_bytes(fst, Encoding::Text).unwrap()).unwrap()
}

fn refusal_of(bytes: impl Into<Vec<u8>>) -> String {
    read_bytes::<Fst>(bytes).unwrap_err().to_string()
}

#[test]
fn each_layout_gives_the_same_fst_and_symbols() {
    let vector: Fst = read_bytes(fixture("vector.fst")).unwrap();
    assert_eq!((vector.state_count(), vector.arc_count()), (6, 16));
    let binary = to_bytes(&vector, Encoding::Binary).unwrap();
    for bytes in [fixture("const.fst"), fixture("aligned.fst"), binary] {
        let fst: Fst = read_bytes(bytes).unwrap();
        assert_eq!(as_text(&fst), as_text(&vector));
        for symbols in [fst.input_symbols(), fst.output_symbols()] {
            let words: SymbolTable = read_bytes(fixture("words.txt")).unwrap();
            assert!(symbols.unwrap().iter().eq(words.iter()));
        }
    }
}

#[test]
fn a_table_mixes_text_and_binary_entries() {
    let mut archive = b"a \r\n2 0 7 8 0.5\r\n0\t1.5\r\n\r\nempty \n\nb ".to_vec();
    archive.extend(fixture("const.fst"));
    archive.extend(b"c\n0 0 1 1");
    let mut files = MemoryFiles::default();
    files.insert("table", archive);
    let table = TableReader::<Fst>::open_in(&Context::new().with_files(files), "ark:table");
    let fsts: Vec<Fst> = table.unwrap().map(|entry| entry.unwrap().1).collect();
    let states: Vec<usize> = fsts.iter().map(Fst::state_count).collect();
    assert_eq!(states, [3, 0, 6, 1]);
    assert_eq!(
        as_text(&fsts[0]),
        "\n2\t0\t7\t8\t0.5\n0\t1.5\n1\tInfinity\n\n"
    );
    assert_eq!(as_text(&fsts[1]), "\n\n");
}

#[test]
fn every_cut_is_refused() {
    for name in ["vector.fst", "const.fst", "aligned.fst"] {
        let bytes = fixture(name);
        for end in 0..bytes.len() {
            assert!(read_bytes::<Fst>(&bytes[..end]).is_err(), "{name}: {end}");
        }
    }
}

#[test]
fn refusals_name_the_cause() {
    let fst: Fst = read_bytes("\n0 1 2 3 0.5\n1\n").unwrap();
    let binary = to_bytes(&fst, Encoding::Binary).unwrap();
    let patches: [(usize, &[u8], &str); 6] = [
        (18, b"lattice4", "of the type lattice4"),
        (42, &[9], "the start state is 9"),
        (53, &[0x70], "truncated"),
        (66, &f32::NAN.to_le_bytes(), "final cost NaN"),
        (86, &f32::NAN.to_le_bytes(), "the cost NaN"),
        (90, &[77], "state 77"),
    ];
    for (offset, patch, cause) in patches {
        let mut bytes = binary.clone();
        bytes[offset..][..patch.len()].copy_from_slice(patch);
        let refusal = refusal_of(bytes);
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(refusal_of("0 1 2 3\n").contains("fstcompile"));
    assert!(refusal_of("\n0 1 2\n").contains("\"0 1 2\""));
    assert!(refusal_of("\n0 2000000000 1 1\n").contains("limit"));
    assert!(refusal_of(fixture("HCLr.fst")).contains("needs its grammar"));
}

#[test]
fn states_that_claim_the_same_arcs_are_not_copied() {
    let mut fst: Fst = read_bytes("\n0 0 1 1\n0\n").unwrap();
    fst.states = fst.states.repeat(2).into();

    let ids = TransitionIds::one_for_each_pdf(1);
    let aligner = ForcedAligner::new(&ids, &AlignOptions::default()).unwrap();
    let outcomes = [
        to_bytes(&fst, Encoding::Binary).map(drop),
        to_bytes(&fst, Encoding::Text).map(drop),
        aligner.align(&fst, |_| Ok(())).map(drop),
        LexiconFst::new(&fst).map(drop),
        LanguageModel::from_fst(fst.clone(), "G.fst", WordSide::Output).map(drop),
        LookAheadGraph::without_grammar(fst.clone())
            .and_then(|graph| graph.with_grammar(&fst))
            .map(drop),
    ];
    for outcome in outcomes {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains("claim the same arcs"), "{message}");
    }
}

/// A `const` file with one state, and enough loops to be mapped.
fn large_const_file() -> Vec<u8> {
    let mut builder = FstBuilder::default();
    let state = builder.add_state();
    builder.set_start(state);
    let arcs = tuning::MIN_MAPPED_BYTES / super::stored::ARC_BYTES;
    for input in 1..=arcs as u32 {
        let arc = Arc {
            input,
            output: 0,
            cost: 0.0,
            next: state,
        };
        builder.add_arc(state, arc);
    }
    let fst = builder.build("loops").unwrap();

    let small = fixture("const.fst");
    let mut bytes = small[.."1234....const....standard1234".len()].to_vec();
    let flags_and_properties = [0; 12];
    bytes.extend(flags_and_properties);
    bytes.extend([0, 1, arcs as i64].map(i64::to_le_bytes).as_flattened());
    bytes.extend(&fst.states);
    bytes.extend(&fst.arcs);
    bytes
}

#[test]
fn a_mapped_graph_is_read_at_its_offset_and_is_not_written_over() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graphs.ark").display().to_string();
    let file = large_const_file();
    fs::write(&path, [b"a ", &file[..], b"b ", &file[..]].concat()).unwrap();
    let context = Context::new();
    let specifier = format!("ark:{path}");
    let table = TableReader::<Fst>::open_in(&context, &specifier).unwrap();
    assert_eq!(table.map(Result::unwrap).count(), 2);

    let mapped: Fst = context.read(&format!("{path}:{}", file.len() + 4)).unwrap();
    assert!(TableWriter::create_in(&context, &specifier).is_err());
    let in_memory: Fst = read_bytes(file).unwrap();
    assert!(mapped.arcs == in_memory.arcs && mapped.states == in_memory.states);
    drop(mapped);
    assert!(TableWriter::create_in(&context, &specifier).is_ok());
}

#[test]
fn symbols_are_found_both_ways_whatever_their_ids() {
    let text = b"\xef\xbb\xbffar\t4000000000\r\n\r\nb 1 \nalias 1\ncaf\xe9 2\nnone 9000000000\na 0";
    let table: SymbolTable = read_bytes(&text[..]).unwrap();
    assert_eq!(table.len(), 5);
    assert_eq!(table.symbol(4_000_000_000), Some("far"));
    assert_eq!(table.symbol(1), Some("b"));
    assert_eq!(table.symbol(3), None);
    assert_eq!(table.symbol(2), Some("caf\u{fffd}"));
    assert_eq!(table.symbol_bytes(2), Some(&b"caf\xe9"[..]));
    let ids = [&b"a"[..], b"alias", b"caf\xe9", b"none"].map(|symbol| table.id(symbol));
    assert_eq!(ids, [Some(0), Some(1), Some(2), None]);

    for bad in ["a 0\nb\n", "a 0\nb c 1\n", "a 0\nb -1\n", "a 0\nb one\n"] {
        let error = read_bytes::<SymbolTable>(bad).unwrap_err();
        assert_eq!(error.line(), Some(2), "{error}");
    }
}
