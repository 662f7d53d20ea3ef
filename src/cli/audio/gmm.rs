//! Tools for GMM acoustic models.

use clap::Parser;

use crate::cli::{Binary, Outcome, Tool, print};
use crate::error::Result;
use crate::io::{self, Decode, Encode};
use crate::model::gmm::{GmmModel, Mixtures};
use crate::model::hmm::TransitionModel;

/// Copy a GMM acoustic model, in binary or as text
#[derive(Parser)]
pub struct Copy {
    #[command(flatten)]
    binary: Binary,
    /// Read and write the mixtures
    #[arg(long, default_value_t = true)]
    copy_am: bool,
    /// Read and write the transition model that comes before them
    #[arg(long, default_value_t = true)]
    copy_tm: bool,
    input: String,
    output: String,
}

impl Copy {
    fn copy<T: Decode + Encode>(&self) -> Result<()> {
        io::write(&self.output, &io::read::<T>(&self.input)?, self.binary.encoding())
    }
}

impl Tool for Copy {
    fn run(self) -> Result<Outcome> {
        match (self.copy_tm, self.copy_am) {
            (true, true) => self.copy::<GmmModel>()?,
            (true, false) => self.copy::<TransitionModel>()?,
            (false, true) => self.copy::<Mixtures>()?,
            (false, false) => io::write_with(&self.output, self.binary.encoding(), |_| ())?,
        }
        Ok(Outcome::Done)
    }
}

/// Count the phones, pdfs, transitions and Gaussians of a GMM acoustic model
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self) -> Result<Outcome> {
        print(&io::read::<GmmModel>(&self.model)?.info())
    }
}
