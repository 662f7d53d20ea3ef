//! nnet2 components as typed layers on [`CuMatrix`] and [`CuBlockMatrix`], with gradients.
//!
//! They read and write through the same layouts as the tools, so what [`write_network`] saves, `nnet-compute` runs.
//! `examples/fit_mixture.rs` is a whole program.

mod affine;
mod block_affine;
mod mixture_prob;
mod softmax;

pub use affine::Affine;
pub use block_affine::BlockAffine;
pub use mixture_prob::MixtureProb;
pub use softmax::Softmax;

use self::sealed::Stored;
use crate::error::{Result, ensure};
use crate::io::{self, Encoding};
use crate::matrix::{CuBlockMatrix, CuMatrix, CuVector, Device, Transpose};
use crate::model::{Component, nnet2};

// The tokens of the fields that several components have.
const LEARNING_RATE: &str = "<LearningRate>";
const WEIGHTS: &str = "<LinearParams>";
const BIAS: &str = "<BiasParams>";

/// A layer of a network. Matrices have one row for each frame. It cannot be implemented outside this crate.
///
/// As in Kaldi, derivatives are those of an objective that is to be made larger.
pub trait Layer: Stored {
    /// The columns of the input.
    fn input_dim(&self) -> usize;

    /// The columns of the output.
    fn output_dim(&self) -> usize;

    /// The output for `input`.
    fn propagate(&self, input: &CuMatrix) -> Result<CuMatrix>;

    /// The objective's derivative with respect to `input`, from that with respect to the output.
    fn backprop(&self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix>;

    /// One step of stochastic gradient ascent, with the gradient summed over the frames.
    fn update(&mut self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<()>;

    /// Writes this one component to an extended file name.
    fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        let component = self.component()?;
        io::Context::implicit().write_with(name, encoding, |writer| {
            nnet2::write_component(&component, writer)
        })
    }
}

mod sealed {
    use crate::error::Result;
    use crate::model::Component;

    /// Other crates cannot name this trait, which keeps them from implementing `Layer`.
    pub trait Stored {
        /// The layer as a file holds it, with its parameters copied from the device.
        fn component(&self) -> Result<Component>;
    }
}

/// Writes the layers as a raw nnet2 network. Fails if their dimensions do not chain.
pub fn write_network(name: &str, layers: &[&dyn Layer], encoding: Encoding) -> Result<()> {
    let components = layers
        .iter()
        .map(|layer| layer.component())
        .collect::<Result<_>>()?;
    let network = nnet2::Nnet::new(components)?;
    io::write(name, &network, encoding)
}

/// Reads one whole component, whose type is `expected` or a variant of it that differs only in training.
fn read_component(name: &str, expected: nnet2::Type) -> Result<Component> {
    io::Context::implicit().read_with(name, |reader| {
        let component = nnet2::read_component(reader, 0)?;
        let found = nnet2::Type::of(&component);
        let plain = match found {
            nnet2::Type::BlockAffinePreconditioned => nnet2::Type::BlockAffine,
            _ if found.is_affine() => nnet2::Type::Affine,
            _ => found,
        };
        ensure!(
            plain == expected,
            "expected {}, found {}",
            expected.name(),
            found.name()
        );
        // Making a network of it checks that its sizes agree with each other.
        nnet2::Nnet::new(vec![component.clone()])?;
        Ok(component)
    })
}

/// Fails unless `bias` has one value for each of `outputs`, and is on the `device` of the weights.
fn check_bias(bias: &CuVector, outputs: usize, device: &Device) -> Result<()> {
    ensure!(
        bias.dim() == outputs && bias.device() == device,
        "a bias of {} on {} does not fit {outputs} outputs on {device}",
        bias.dim(),
        bias.device()
    );
    Ok(())
}

/// `frames * blocks`, or `frames` times the transpose of `blocks`, as a new matrix.
fn times_blocks(
    frames: &CuMatrix,
    blocks: &CuBlockMatrix,
    transpose: Transpose,
) -> Result<CuMatrix> {
    let cols = match transpose {
        Transpose::No => blocks.cols(),
        Transpose::Yes => blocks.rows(),
    };
    let mut product = CuMatrix::zeros(blocks.device(), frames.rows(), cols)?;
    product.add_mat_block(1.0, frames, Transpose::No, blocks, transpose, 0.0)?;
    Ok(product)
}
