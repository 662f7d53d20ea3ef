//! The step that multiplies: chooses its kernel, and keeps its weights on the device.

use super::epilogue::Epilogue;
use super::operation::Operation;
use super::weights::{self, HostMatrix};
use super::{Launch, Offsets, StepKernel, StepQueue, StepWiring, args};
use crate::cuda::halves::Half;
use crate::cuda::tiles::Tiling;
use crate::cuda::trust::{TRIAL_DEPTH, trial_values};
use crate::cuda::{Buffer, Panels, Stream, View};
use crate::error::Result;
use crate::ops::{Block, Layout, Precision, Run, Tap};
use crate::tuning;

/// A dense, block-diagonal or convolutional layer, in host memory.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub matrices: &'a [HostMatrix<'a>],
    pub blocks: &'a [Block],
    pub precision: Precision,
    /// Whether it is part of a recurrence, and so gets few rows at a time.
    pub is_in_cycle: bool,
}

pub struct Linear {
    weights: Weights,
    pub panels: Panels,
    epilogue: Epilogue,
}

enum Weights {
    Full(Buffer<f32>),
    Halves(Buffer<Half>),
}

impl Linear {
    pub fn args(&self, step: args::Step) -> args::LinearStepArgs {
        let (weights, table) = match &self.weights {
            Weights::Full(values) => (values.address(0), self.panels.table_for(values)),
            Weights::Halves(values) => (values.address(0), self.panels.table_for(values)),
        };
        args::LinearStepArgs {
            step,
            epilogue: self.epilogue.args(),
            weights,
            table,
        }
    }
}

impl StepKernel {
    /// Multiplies the inputs by a layer's weights.
    pub fn linear(stream: &Stream, wiring: StepWiring, layer: Layer) -> Result<Self> {
        let is_wide = |matrix: &HostMatrix| matrix.rows >= tuning::gpu::MIN_OUTPUTS_OF_WIDE_TILES;
        let tiling = if layer.precision == Precision::F16 {
            let trial = |tiling, size| half_trial(stream, tiling, size);
            stream.trusted(Tiling::half_step, trial)?
        } else if !layer.is_in_cycle && layer.matrices.iter().all(is_wide) {
            Tiling::wide_step()
        } else {
            Tiling::narrow_step()
        };
        Self::linear_with(stream, wiring, layer, tiling)
    }

    /// `tiling` must be one for the layer's precision.
    fn linear_with(
        stream: &Stream,
        mut wiring: StepWiring,
        layer: Layer,
        tiling: Tiling,
    ) -> Result<Self> {
        let panels;
        let weights = if layer.precision == Precision::F16 {
            let packed = weights::in_f16(layer.matrices, layer.blocks);
            panels = Panels::new(stream, &packed.matrices, &packed.blocks, tiling)?;
            Weights::Halves(stream.upload(&packed.values)?)
        } else {
            let packed = weights::in_f32(layer.matrices, layer.blocks);
            panels = Panels::new(stream, &packed.matrices, &packed.blocks, tiling)?;
            Weights::Full(stream.upload(&packed.values)?)
        };
        for (tap, &cols) in panels.reach.input_cols.iter().enumerate() {
            assert!(cols <= wiring.taps[tap].width, "a run lies outside its tap");
        }
        assert!(
            panels.reach.output_cols <= wiring.dim,
            "a block lies outside its node"
        );
        let linear = Linear {
            weights,
            panels,
            epilogue: Epilogue::take(stream, &mut wiring)?,
        };
        Self::new(stream, wiring, Operation::Linear(Box::new(linear)))
    }
}

/// See [`Stream::trusted`]. The depth is odd, so the input has both aligned and unaligned rows.
fn half_trial(stream: &Stream, tiling: Tiling, size: Tiling) -> Result<Vec<f32>> {
    let layout = Layout::dense(size.rows - 1, size.cols - 1);
    let wiring = StepWiring {
        taps: &[Tap::of_whole_row(TRIAL_DEPTH)],
        input_taps: 1,
        stages: &[],
        dim: layout.cols,
    };
    let layer = Layer {
        matrices: &[HostMatrix {
            values: &trial_values(layout.cols, 2),
            rows: layout.cols,
            cols: TRIAL_DEPTH,
        }],
        blocks: &[Block {
            weights: 0,
            target: 0,
            runs: vec![Run::of_whole_matrix(0, TRIAL_DEPTH)],
        }],
        precision: Precision::F16,
        is_in_cycle: false,
    };
    let offsets: Vec<u32> = (0..layout.rows)
        .map(|row| (row * TRIAL_DEPTH) as u32)
        .collect();
    let mut device_offsets = stream.scratch(offsets.len())?;
    let out = stream.zeroed(layout.end())?;
    let launch = Launch {
        kernel: &StepKernel::linear_with(stream, wiring, layer, tiling)?,
        memory: &stream.upload(&trial_values(layout.rows, 1))?,
        offsets: Offsets::upload(&offsets, &mut device_offsets)?,
        out: View {
            buffer: &out,
            layout,
        },
        taps_at: 0,
        bounds_at: 0,
        frames_at: 0,
        cycle: None,
    };
    StepQueue::new(stream.clone()).push(std::slice::from_ref(&launch))?;
    let mut results = vec![0.0; layout.end()];
    out.read(0, &mut results)?;
    Ok(results)
}
