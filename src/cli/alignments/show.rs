//! Tools that show alignments and transitions with the names of their phones.

use clap::Parser;

use super::{read_transition_ids, unsigned};
use crate::cli::job::{Entries, Job};
use crate::cli::{Outcome, Tool, given};
use crate::error::{Result, ensure, error};
use crate::fst::SymbolTable;
use crate::io::Key;
use crate::io::number::show;
use crate::model::hmm::{TransitionId, TransitionIds, TransitionModel, TransitionState};

/// The names of a model's phones.
struct PhoneNames {
    file: String,
    symbols: SymbolTable,
}

impl PhoneNames {
    fn read(job: &Job, file: &str) -> Result<Self> {
        Ok(Self {
            file: file.to_owned(),
            symbols: job.read(file)?,
        })
    }

    fn of(&self, phone: u32) -> Result<&[u8]> {
        let name = self.symbols.symbol_bytes(phone);
        name.ok_or_else(|| error!("{} has no name for phone {phone}", self.file))
    }
}

/// Show the transition-ids of alignments, with each phone's name beneath them
#[derive(Parser)]
pub struct Alignments {
    /// The symbol table of the phones, such as phones.txt
    phones: String,
    model: String,
    /// The table to read
    alignments: String,
}

/// Two lines with a column for each phone, and an empty one.
fn describe_alignment(
    key: &Key,
    alignment: &[u32],
    ids: &TransitionIds,
    names: &PhoneNames,
) -> Result<Vec<u8>> {
    let mut id_line = [key.as_bytes(), b"  "].concat();
    let mut name_line = id_line.clone();
    for span in ids.split_into_phones(alignment)? {
        id_line.extend(b"[ ");
        for id in &alignment[span.frames] {
            id_line.extend(format!("{id} ").bytes());
        }
        id_line.extend(b"] ");
        name_line.extend(names.of(span.phone)?);
        name_line.push(b' ');

        let width = id_line.len().max(name_line.len());
        id_line.resize(width, b' ');
        name_line.resize(width, b' ');
    }
    Ok([&id_line[..], b"\n", &name_line, b"\n\n"].concat())
}

impl Tool for Alignments {
    fn run(self, job: &Job) -> Result<Outcome> {
        let ids = read_transition_ids(job, &self.model)?;
        let names = PhoneNames::read(job, &self.phones)?;
        let alignments = Entries::<Vec<i32>>::open(job, &self.alignments)?;
        let mut output = job.create_text("-")?;
        alignments.for_each(|key, alignment| {
            output.write(&describe_alignment(
                key,
                unsigned(&alignment),
                &ids,
                &names,
            )?)
        })?;
        output.finish()?;
        Ok(Outcome::Done)
    }
}

/// List the transition-states and transition-ids of any acoustic model
#[derive(Parser)]
pub struct Transitions {
    /// The symbol table of the phones, such as phones.txt
    phones: String,
    model: String,
    /// A vector with the frames that each pdf had in training, such as final.occs
    counts: Option<String>,
}

impl Transitions {
    fn read_counts(&self, job: &Job, pdfs: usize) -> Result<Option<Vec<f64>>> {
        let Some(name) = given(&self.counts) else {
            return Ok(None);
        };
        let counts: Vec<f64> = job.read(name)?;
        ensure!(
            counts.len() == pdfs,
            "{name} has {} counts, but the model has {pdfs} pdfs",
            counts.len()
        );
        Ok(Some(counts))
    }
}

/// What follows the phone on the line of a transition-state.
fn describe_state(state: &TransitionState, has_two_pdfs: bool) -> String {
    let TransitionState {
        hmm_state, pdfs, ..
    } = state;
    if has_two_pdfs {
        format!(
            " hmm-state = {hmm_state} forward-pdf = {} self-loop-pdf = {}\n",
            pdfs.forward, pdfs.self_loop
        )
    } else {
        format!(" hmm-state = {hmm_state} pdf = {}\n", pdfs.forward)
    }
}

fn describe_transition(id: u32, facts: &TransitionId, counts: Option<&[f64]>) -> String {
    let mut line = format!(
        " Transition-id = {id} p = {}",
        show(facts.log_probability.exp())
    );
    if let Some(counts) = counts {
        line += &format!(" count of pdf = {}", show(counts[facts.pdf as usize]));
    }
    if facts.is_self_loop() {
        line + " [self-loop]\n"
    } else {
        line + &format!(" [{} -> {}]\n", facts.hmm_state, facts.next_hmm_state)
    }
}

impl Tool for Transitions {
    fn run(self, job: &Job) -> Result<Outcome> {
        let names = PhoneNames::read(job, &self.phones)?;
        let model: TransitionModel = job.read(&self.model)?;
        let ids = model
            .transition_ids()
            .map_err(|error| error.in_file(&self.model))?;
        let counts = self.read_counts(job, ids.pdfs())?;
        let has_two_pdfs = model.has_chain_topology();

        let mut text = Vec::new();
        let mut transitions = ids.iter().peekable();
        for (number, state) in (1..).zip(model.transition_states()) {
            text.extend(format!("Transition-state {number}: phone = ").bytes());
            text.extend(names.of(state.phone as u32)?);
            text.extend(describe_state(state, has_two_pdfs).bytes());
            while let Some((id, facts)) =
                transitions.next_if(|(_, facts)| facts.transition_state == number)
            {
                text.extend(describe_transition(id, facts, counts.as_deref()).bytes());
            }
        }
        job.write_bytes("-", &text)?;
        Ok(Outcome::Done)
    }
}
