//! nnet2 components as typed layers on [`CuMatrix`] and [`CuBlockMatrix`](crate::CuBlockMatrix), with gradients.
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

use crate::error::{Result, ensure};
use crate::io::{self, Encoding};
use crate::matrix::{CuMatrix, CuVector, Device};
use crate::model::{Component, nnet2};

const RATE: &str = "<LearningRate>";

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

    /// The derivative by the input, from the derivative by the output.
    fn backprop(&self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<CuMatrix>;

    /// One step of stochastic gradient ascent, with the gradient summed over the frames.
    fn update(&mut self, input: &CuMatrix, output_derivative: &CuMatrix) -> Result<()>;

    /// Writes this one component to an extended file name.
    fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        let component = self.component()?;
        io::write_with(name, encoding, |writer| {
            nnet2::write_component(&component, writer)
        })
    }
}

use sealed::Stored;

mod sealed {
    pub trait Stored {
        /// The layer as a file holds it.
        fn component(&self) -> crate::Result<crate::model::Component>;
    }
}

/// Writes the layers as a raw nnet2 network. Fails if their dimensions do not chain.
pub fn write_network(name: &str, layers: &[&dyn Layer], encoding: Encoding) -> Result<()> {
    io::write(
        name,
        &nnet2::Nnet::new(
            layers
                .iter()
                .map(|layer| layer.component())
                .collect::<Result<_>>()?,
        )?,
        encoding,
    )
}

/// Reads one whole component, whose type is `expected` or a variant of it that differs only in training.
fn read_component(name: &str, expected: nnet2::Type) -> Result<Component> {
    io::read_with(name, |reader| {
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
        nnet2::Nnet::new(vec![component.clone()]).map(|_| component)
    })
}

fn check_bias(bias: &CuVector, (outputs, device): (usize, &Device)) -> Result<()> {
    let (dim, place) = (bias.dim(), bias.device());
    ensure!(
        dim == outputs && place == device,
        "a bias of {dim} on {place} does not fit {outputs} outputs on {device}"
    );
    Ok(())
}
