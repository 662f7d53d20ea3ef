//! Tools for the transition model at the start of any acoustic model.

use clap::Parser;

use super::{Binary, Outcome, Tool, print};
use crate::error::Result;
use crate::io;
use crate::model::hmm::TransitionModel;

/// Count the phones, pdfs and transitions of any acoustic model
#[derive(Parser)]
pub struct Info {
    model: String,
}

impl Tool for Info {
    fn run(self) -> Result<Outcome> {
        print(&io::read::<TransitionModel>(&self.model)?.info())
    }
}

/// Copy the transition model out of any acoustic model
#[derive(Parser)]
pub struct Copy {
    #[command(flatten)]
    binary: Binary,
    input: String,
    output: String,
}

impl Tool for Copy {
    fn run(self) -> Result<Outcome> {
        io::write(
            &self.output,
            &io::read::<TransitionModel>(&self.input)?,
            self.binary.encoding(),
        )
        .map(|()| Outcome::Done)
    }
}
