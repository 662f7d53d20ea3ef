//! The structs and enums of `kernels/step.cuh`, `linear_step.cuh` and `engine.cu`, declared again
//! in Rust. Those files explain their fields.

use bytemuck::{Pod, Zeroable};

use crate::cuda::codes::Function;
use crate::cuda::panels::PanelTable;

// `enum StageKind`
pub const MAP: i32 = 0;
pub const WITH_VECTOR: i32 = 1;
pub const WITH_OPERAND: i32 = 2;

// `enum OperandPlace`
pub const NO_OPERAND: i32 = 0;
pub const OPERAND_FIRST: i32 = 1;
pub const OPERAND_LAST: i32 = 2;

// `enum Reduction`
pub const GROUP_SUM: i32 = 0;
pub const GROUP_MAX: i32 = 1;
pub const GROUP_NORM: i32 = 2;
pub const GROUP_LOG_SUM: i32 = 3;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Tap {
    pub column: u32,
    pub width: u32,
    pub target: u32,
    pub scale: f32,
}
const _: () = assert!(size_of::<Tap>() == 16);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Stage {
    pub kind: i32,
    pub function: Function,
    pub op: i32,
    pub source: u32,
}
const _: () = assert!(size_of::<Stage>() == 24);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Group {
    pub start: u32,
    pub count: u32,
    pub step: u32,
}
const _: () = assert!(size_of::<Group>() == 12);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Step {
    pub out: u64,
    pub rows: u64,
    pub cols: u64,
    pub out_stride: u64,
    pub memory: u64,
    pub offsets: u64,
    pub taps: u64,
    pub stages: u64,
    pub stage_count: u64,
    pub vectors: u64,
}
const _: () = assert!(size_of::<Step>() == 80);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Epilogue {
    pub vectors: u64,
    pub activation: Function,
    pub operand_place: i32,
    pub operand_tap: u64,
}
const _: () = assert!(size_of::<Epilogue>() == 32);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct LinearStepArgs {
    pub step: Step,
    pub epilogue: Epilogue,
    pub weights: u64,
    pub table: PanelTable,
}
const _: () = assert!(size_of::<LinearStepArgs>() == 152);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CopyStepArgs {
    pub step: Step,
    pub first_taps: u64,
    pub input_taps: u64,
}
const _: () = assert!(size_of::<CopyStepArgs>() == 96);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ChainArgs {
    pub rows: u64,
    pub period: u64,
    pub copies: u64,
}
const _: () = assert!(size_of::<ChainArgs>() == 24);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GatherStepArgs {
    pub step: Step,
    pub columns: u64,
}
const _: () = assert!(size_of::<GatherStepArgs>() == 88);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ReduceStepArgs {
    pub step: Step,
    pub groups: u64,
    pub reduction: i32,
    pub p: f32,
}
const _: () = assert!(size_of::<ReduceStepArgs>() == 96);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SoftmaxStepArgs {
    pub step: Step,
    pub starts: u64,
    pub blocks: u64,
    pub take_log: u64,
}
const _: () = assert!(size_of::<SoftmaxStepArgs>() == 104);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct NormalizeStepArgs {
    pub step: Step,
    pub block_dim: u64,
    pub append_log: u64,
    pub target_rms: f32,
    pub min_mean_square: f32,
}
const _: () = assert!(size_of::<NormalizeStepArgs>() == 104);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SumFramesStepArgs {
    pub step: Step,
    pub bounds: u64,
    pub frames: u64,
    pub count_cols: u64,
}
const _: () = assert!(size_of::<SumFramesStepArgs>() == 104);
