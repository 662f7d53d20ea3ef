//! From the state-level lattice of a search to the lattice that a decoder writes.

use clap::Args;

use crate::cli::flags::{Flags, Selection};
use crate::cli::job::{Job, write_now};
use crate::error::Result;
use crate::io::{Key, TableWriter};
use crate::lattice::{DeterminizeOptions, Determinized, Lattice, Scales, StateLevel};
use crate::log::warning;
use crate::model::hmm::TransitionIds;
use crate::search::{Keep, SearchOptions};

/// Options that tune the memory of Kaldi's search. They are accepted and ignored.
pub const SEARCH_TUNING: &[&str] = &[
    "prune-interval",
    "hash-ratio",
    "memory-pool-tokens-block-size",
    "memory-pool-links-block-size",
];

struct DeterminizeFlags;

impl Selection for DeterminizeFlags {
    const NAMES: Option<&[&[&str]]> = Some(&[&["delta", "max_mem", "minimize"]]);
}

#[derive(Args)]
pub struct LatticeFlags {
    /// Write compact lattices; if false, state-level ones with every alignment
    #[arg(long, default_value_t = true)]
    determinize_lattice: bool,
    /// Keep only the best alignment of each word sequence
    #[arg(long, default_value_t = true)]
    word_determinize: bool,
    /// Without --word-determinize, keep the best alignment of each sequence of words and phones
    #[arg(long, default_value_t = true)]
    phone_determinize: bool,
    #[command(flatten)]
    determinize: Flags<DeterminizeOptions, DeterminizeFlags>,
}

/// Which of a search's paths a lattice keeps, and how it is written.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The best for each word sequence.
    ByWords,
    /// The best for each sequence of words and phones.
    ByPhones,
    /// All, in a compact lattice.
    Compact,
    /// All, with an arc for each frame.
    StateLevel,
}

impl LatticeFlags {
    pub fn resolve(&self, job: &Job, search: &SearchOptions) -> Result<LatticeMaker> {
        let form = if !self.determinize_lattice {
            Form::StateLevel
        } else if self.word_determinize {
            Form::ByWords
        } else if self.phone_determinize {
            Form::ByPhones
        } else {
            warning!(
                "With neither --phone-determinize nor --word-determinize, lattices keep every alignment"
            );
            Form::Compact
        };
        let mut options = self.determinize.resolve(job)?;
        // As in Kaldi, only a lattice that is deterministic on words is minimised.
        options.minimize &= form == Form::ByWords;
        Ok(LatticeMaker {
            form,
            beam: search.lattice_beam,
            scales: Scales::acoustic(search.acoustic_scale),
            options,
        })
    }
}

/// Makes lattices as the flags ask. Threads may share it.
pub struct LatticeMaker {
    form: Form,
    beam: f32,
    scales: Scales,
    options: DeterminizeOptions,
}

/// A lattice that is ready to be written.
pub struct MadeLattice {
    form: Form,
    result: Determinized,
}

impl LatticeMaker {
    /// What a search must remember for these lattices.
    pub fn keep(&self) -> Keep {
        match self.form {
            Form::ByWords => Keep::Lattice,
            Form::ByPhones | Form::Compact | Form::StateLevel => Keep::AllAlignments,
        }
    }

    /// `ids` are the transition-ids of the search's model.
    pub fn make(&self, state_lattice: Lattice, ids: &TransitionIds) -> Result<MadeLattice> {
        let determinize =
            |lattice: &Lattice| lattice.determinize_quietly(self.beam, self.scales, &self.options);
        let result = match self.form {
            Form::ByWords => determinize(&state_lattice)?,
            Form::ByPhones => {
                let mut result = determinize(&state_lattice.with_phone_labels(ids)?)?;
                result.lattice = result.lattice.without_phone_labels();
                result
            }
            Form::Compact | Form::StateLevel => Determinized {
                lattice: state_lattice,
                narrowed_beam: None,
            },
        };
        Ok(MadeLattice {
            form: self.form,
            result,
        })
    }
}

impl MadeLattice {
    /// Writes and flushes it, after a warning if its beam had to be narrowed.
    pub fn write(self, key: &Key, table: &mut TableWriter) -> Result<()> {
        let lattice = self.result.warn_if_narrowed(key);
        match self.form {
            Form::StateLevel => write_now(table, key, &StateLevel(lattice)),
            Form::Compact => write_now(table, key, &lattice.compacted()),
            Form::ByWords | Form::ByPhones => write_now(table, key, &lattice),
        }
    }
}
