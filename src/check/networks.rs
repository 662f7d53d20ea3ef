//! Checks a small network of each kind, from its file to its output.

use super::compare::compare;
use super::graphs::defined_output;
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::io::{self, Key};
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;
use crate::pipeline::{Cut, Ivectors, LoweredModel, ModelOptions, Utterance};
use crate::random::Random;

/// These are built into the program, so that an installed one can check itself.
pub const MODEL_FILES: [&[u8]; 7] = [
    include_bytes!("../../testdata/nnet1/dnn.nnet"),
    include_bytes!("../../testdata/nnet1/blstm.nnet"),
    include_bytes!("../../testdata/nnet2/am.mdl"),
    include_bytes!("../../testdata/legacy/mixture.bin.raw"),
    include_bytes!("../../testdata/nnet3/cnn-tdnnf.mdl"),
    include_bytes!("../../testdata/nnet3/tdnn-fast-lstmp.mdl"),
    include_bytes!("../../testdata/nnet3/sad.raw"),
];

const FRAMES: usize = 20;

/// Looser than that of one operation, because rounding adds up from layer to layer.
const TOLERANCE: f64 = 1e-3;

/// Runs one of the [`MODEL_FILES`] on random features, and compares with the f64 evaluator.
pub fn built_in(device: &Device, case: u64) -> Result<()> {
    let bytes = MODEL_FILES[case as usize % MODEL_FILES.len()];
    let LoweredModel { graph, cutter } =
        LoweredModel::new(io::read_bytes(bytes)?, &ModelOptions::default())?;

    let mut random = Random::new(case);
    let features = Matrix::from_fn(FRAMES, cutter.input_dim, |_, _| random.gaussian());
    let ivector = Ivectors::Fixed(random.gaussians(cutter.ivector_dim, 1.0));
    let Cut::Ready(utterance) =
        cutter.cut(&Key::new("check"), Utterance::new(features, ivector))?
    else {
        bail!("the network gives no output")
    };

    let wanted = match defined_output(&graph, &utterance) {
        Some(values) if !values.is_empty() => values,
        _ => bail!("the f64 evaluator finds no output for the network"),
    };
    let got = Engine::new(graph, device, Precision::F32)?.compute(utterance)?;
    compare("the network", got.as_slice(), &wanted, TOLERANCE)
}
