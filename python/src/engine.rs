//! Where a model runs, and with which numbers.

use jebena::{Device, ModelOptions, Options, Precision};
use pyo3::prelude::*;

use crate::call::context;

/// The device, the number of threads and the precision, as the Python half passes them.
#[derive(FromPyObject)]
pub struct Engine(String, usize, String);

impl Engine {
    pub fn device(&self) -> jebena::Result<Device> {
        let Self(name, threads, _) = self;
        Device::named(name, *threads)
    }

    pub fn precision(&self) -> jebena::Result<Precision> {
        let Self(_, _, name) = self;
        // The names of the precisions belong to the option.
        let mut options = ModelOptions::default();
        options.set("precision", name, &context(false))?;
        Ok(options.precision)
    }
}
