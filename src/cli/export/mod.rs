//! The tools that convert and show files.

mod convert;
mod inspect;

use super::catalog::{Entry, entry};

pub const OWN_TOOLS: &[Entry] = &[
    entry::<convert::Convert>("convert", "--frame-subsampling-factor=3 final.mdl final.onnx"),
    entry::<inspect::Inspect>("inspect", "--html=final.html final.mdl"),
];
