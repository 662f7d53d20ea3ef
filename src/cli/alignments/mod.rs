//! Kaldi's tools that make and convert alignments.

mod convert;
mod gop;
pub(super) mod graphs;
mod models;
mod show;

use super::Job;
use super::catalog::{Entry, table_tool, tool};
use crate::error::{Result, error, excerpt};
use crate::io::Key;
use crate::model::hmm::{TransitionIds, TransitionModel};

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    tool::<models::TreeInfo>("tree-info", "tree"),
    table_tool::<graphs::Compile>("compile-train-graphs", "tree final.mdl L.fst ark:text.int ark:graphs.ark"),
    table_tool::<graphs::CompileWithoutLexicon>("compile-train-graphs-without-lexicon", "tree final.mdl ark:text.int ark:text-phone.int ark:graphs.ark"),
    tool::<models::BoostSilence>("gmm-boost-silence", "--boost=1.25 1 final.mdl boosted.mdl"),
    table_tool::<convert::ToPhones>("ali-to-phones", "--ctm-output final.mdl ark:ali.ark phones.ctm"),
    table_tool::<convert::ToPdfs>("ali-to-pdf", "final.mdl ark:ali.ark ark,t:-"),
    table_tool::<convert::ToPosteriors>("ali-to-post", "ark:ali.ark ark:post.ark"),
    table_tool::<show::Alignments>("show-alignments", "phones.txt final.mdl ark:ali.ark"),
    tool::<show::Transitions>("show-transitions", "phones.txt final.mdl"),
    table_tool::<gop::Compute>("compute-gop", "--phone-map=pure.int final.mdl ark:ali.ark ark:phones.ark ark:logprobs.ark ark,t:gop.txt ark:features.ark"),
];

/// Reads the transition-ids of any acoustic model.
pub(super) fn read_transition_ids(job: &Job, model: &str) -> Result<TransitionIds> {
    let transitions: TransitionModel = job.read(model)?;
    transitions
        .transition_ids()
        .map_err(|error| error.in_file(model))
}

/// Parses a list of phones such as `1:2:3`, which may be empty.
pub(super) fn parse_phones(list: &str) -> Result<Vec<u32>> {
    if list.is_empty() {
        return Ok(Vec::new());
    }
    let phones: Result<Vec<u32>, _> = list.split(':').map(|phone| phone.trim().parse()).collect();
    phones.map_err(|_| {
        let list = excerpt(list.as_bytes());
        error!("expected the numbers of phones between colons, found {list}")
    })
}

/// Tables hold ids as signed numbers. A negative one becomes an id that nothing has.
pub(super) fn unsigned(ids: &[i32]) -> &[u32] {
    bytemuck::cast_slice(ids)
}

/// The key of one word or phone of an utterance, such as `u.0`.
fn numbered_key(utterance: &Key, index: usize) -> Key {
    Key::new([utterance.as_bytes(), format!(".{index}").as_bytes()].concat())
}
