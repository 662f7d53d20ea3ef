//! A node's stages, as a table that the kernels interpret for each result.

use super::{StepWiring, args};
use crate::cuda::codes::{self, Function};
use crate::cuda::{Buffer, Stream};
use crate::error::Result;
use crate::ops::{Binary, Stage};

pub struct Stages {
    pub table: Buffer<args::Stage>,
    /// The vectors of all scales and shifts, one after another.
    pub vectors: Buffer<f32>,
}

impl Stages {
    pub fn upload(stream: &Stream, wiring: StepWiring) -> Result<Self> {
        let mut vectors = Vec::new();
        let mut with_vector = |op, vector: &[f32]| {
            assert!(wiring.dim <= vector.len(), "a stage's vector is too short");
            let start = vectors.len();
            vectors.extend_from_slice(vector);
            binary_stage(args::WITH_VECTOR, op, start)
        };
        let mut next_operand = wiring.input_taps;
        let mut with_operand = |op| {
            let tap = next_operand;
            next_operand += 1;
            assert!(
                wiring.dim <= wiring.taps[tap].width,
                "a stage's operand is too narrow"
            );
            binary_stage(args::WITH_OPERAND, op, tap)
        };

        let mut table = Vec::new();
        for stage in wiring.stages {
            table.push(match stage {
                Stage::Map(function) => args::Stage {
                    kind: args::MAP,
                    function: Function::from(*function),
                    op: 0,
                    source: 0,
                },
                Stage::Scale(factors) => with_vector(Binary::Mul, factors),
                Stage::Shift(terms) => with_vector(Binary::Add, terms),
                Stage::With(op) => with_operand(*op),
            });
        }
        Ok(Self {
            table: stream.upload(&table)?,
            vectors: stream.upload(&vectors)?,
        })
    }
}

fn binary_stage(kind: i32, op: Binary, source: usize) -> args::Stage {
    args::Stage {
        kind,
        function: Function::default(),
        op: codes::binary(op),
        source: source as u32,
    }
}
