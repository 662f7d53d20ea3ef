use super::{Outcome, Tool};
use clap::Parser;
/// x
#[derive(Parser)]
pub struct Devices {}
impl Tool for Devices {
    fn run(self) -> crate::Result<Outcome> {
        Ok(Outcome::Done)
    }
}
