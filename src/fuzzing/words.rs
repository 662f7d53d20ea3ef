//! The targets for the text files that people edit: symbol tables, dictionaries and TextGrids.

use std::path::Path;

use super::{INPUT, attempt};
use crate::error::Result;
use crate::fst::SymbolTable;
use crate::io::Context;
use crate::lexicon::{
    Dictionary, Lexicon, PhoneSet, SilenceModel, SpecialPhones, split_into_words,
};
use crate::transcript::TextGrid;

pub fn symbols(context: &Context) -> Result<()> {
    let table: SymbolTable = context.read(INPUT)?;
    for (id, symbol) in table.iter() {
        table.id(symbol);
        table.symbol(id);
    }
    Ok(())
}

/// The input is a dictionary, and its file `transcript` is spelt out by it.
pub fn dictionary(context: &Context) -> Result<()> {
    let dictionary = Dictionary::read(INPUT, context)?;
    let mut phones = PhoneSet::default();
    for (number, name) in (1..).zip(["sil", "spn", "A", "B_B", "B_E", "B_I", "B_S"]) {
        phones.add(number, name);
    }
    let special = SpecialPhones {
        silence: 1,
        spoken_noise: 2,
    };
    let lexicon = Lexicon::new(dictionary, &phones, special, SilenceModel::default())?;
    let transcript = context
        .read_text_file(Path::new("transcript"))
        .unwrap_or_default();
    attempt(lexicon.graph_of(&split_into_words(&transcript, &lexicon)));
    Ok(())
}

pub fn text_grid(context: &Context) -> Result<()> {
    let grid = TextGrid::read(context, Path::new(INPUT))?;
    attempt(TextGrid::parse(&grid.to_string()));
    Ok(())
}
