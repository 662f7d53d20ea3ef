//! A small network of each kind, from its file to its output.

use super::compare;
use super::graphs::definition;
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::io::{self, Key};
use crate::matrix::{Device, Matrix};
use crate::ops::Precision;
use crate::pipeline::{Cut, IvectorInput, ModelOptions, Recipe};
use crate::random::Random;

pub const ALL: [&[u8]; 7] = [
    include_bytes!("../../testdata/nnet1/dnn.nnet"),
    include_bytes!("../../testdata/nnet1/blstm.nnet"),
    include_bytes!("../../testdata/nnet2/am.mdl"),
    include_bytes!("../../testdata/legacy/mixture.bin.raw"),
    include_bytes!("../../testdata/nnet3/cnn-tdnnf.mdl"),
    include_bytes!("../../testdata/nnet3/tdnn-fast-lstmp.mdl"),
    include_bytes!("../../testdata/nnet3/sad.raw"),
];

pub fn built_in(device: &Device, case: u64) -> Result<()> {
    let Recipe { graph, cutter } =
        ModelOptions::default().recipe(io::read_bytes(ALL[case as usize % ALL.len()])?)?;
    let mut random = Random::new(case);
    let features = Matrix::from_fn(20, cutter.input_dim, |_, _| random.gaussian());
    let ivector = IvectorInput::Fixed(random.gaussians(cutter.ivector_dim, 1.0));
    let Cut::Ready(utterance) = cutter.cut(&Key::new("check"), features, ivector)? else {
        bail!("the network gives no output")
    };
    let wanted = definition(&graph, &utterance).unwrap_or_default();
    compare(
        "the network",
        Engine::new(graph, device, Precision::F32)?
            .compute(utterance)?
            .as_slice(),
        &wanted,
        1e-3,
    )
}
