// The multiplies in f16 for compute capability 8.0 and later. halves.cu has those for any GPU.
#include "batch.cuh"
#include "linear_step.cuh"
#include "pipelined_tile.cuh"

// Each warp has 64 x 64 sums. With fewer, shared memory could not feed the tensor cores of an H100.
KERNEL_ENTRY batch_f16_pipelined(BatchArgs<float, Half> args) {
  multiply_batch<PipelinedTile<Half, 256>>(args);
}

// A layer is shallow, so two smaller tiles share a multiprocessor: one stores while one multiplies.
TILED_ENTRY step_linear_f16_pipelined(const LinearStepArgs* args) {
  step_linear<PipelinedTile<float, 128>, Half>(*args);
}
