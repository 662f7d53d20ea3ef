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
    let Recipe { graph, cutter } = ModelOptions::default().recipe(io::read_bytes(ALL[case as usize % ALL.len()])?)?;
    let mut random = Random::new(case);
    let features = Matrix::from_fn(20, cutter.input_dim, |_, _| random.gaussian());
    let ivector = IvectorInput::Fixed(random.gaussians(cutter.ivector_dim, 1.0));
    let Cut::Ready(utterance) = cutter.cut(&Key::new("check"), features, ivector)? else {
        bail!("the network gives no output")
    };
    let wanted = definition(&graph, &utterance).unwrap_or_default();
    compare("the network", Engine::new(graph, device, Precision::F32)?.compute(utterance)?.as_slice(), &wanted, 1e-3)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::Model;

    /// Success and refusal are both fine; the test fails by a panic.
    fn runs(bytes: &[u8], device: &Device) -> Result<Matrix> {
        let model = Model::new(io::read_bytes(bytes)?, device, &ModelOptions::default())?;
        model.compute(&Matrix::from_fn(4, model.input_dim(), |_, _| 0.5), Some(&vec![0.5; model.ivector_dim()]))
    }

    #[test]
    fn damaged_models_give_a_result_or_an_error() {
        let (device, mut random, mut refused) = (Device::cpu_with_threads(1).unwrap(), Random::new(1), 0);
        for model in ALL {
            assert!(runs(model, &device).is_ok());
            for _ in 0..400 {
                let (mut damaged, at) = (model.to_vec(), random.below(model.len()));
                refused += usize::from(runs(&model[..at], &device).is_err());
                damaged[at] ^= 1 << random.below(8);
                refused += usize::from(runs(&damaged, &device).is_err());
            }
        }
        assert!(refused > 400 * ALL.len(), "only {refused} were refused");
    }
}
