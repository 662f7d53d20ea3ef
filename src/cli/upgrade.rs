//! `jebena upgrade`

use clap::Parser;

use super::{Binary, Outcome, Tool};
use crate::error::Result;
use crate::io;
use crate::log::log;
use crate::model::{ModelFile, Network};

/// Rewrite a network of any age so that today's Kaldi runs it
#[derive(Parser)]
pub struct Upgrade {
    #[command(flatten)]
    binary: Binary,
    /// An nnet1, nnet2 or nnet3 network or acoustic model
    input: String,
    output: String,
}

impl Tool for Upgrade {
    fn run(self) -> Result<Outcome> {
        let (mut model, mut changes) = (io::read::<ModelFile>(&self.input)?, Vec::new());
        let upgraded = match &mut model.network {
            Network::Nnet1(nnet) => nnet.upgrade(&mut changes),
            Network::Nnet2(nnet) => nnet.upgrade(&mut changes),
            Network::Nnet3(nnet) => {
                nnet.upgrade(&mut changes);
                Ok(())
            }
        };
        upgraded.map_err(|error| error.in_file(&self.input))?;
        model.write(&self.output, self.binary.encoding())?;
        changes.iter().for_each(|change| log!("{change}"));
        log!(
            "Wrote {} in today's format, with {} components changed",
            self.output,
            changes.len()
        );
        Ok(Outcome::Done)
    }
}
