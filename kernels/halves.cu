// The multiplies in f16 that every supported GPU can run. pipelined.cu has those for later ones.
//
// A layer's weights are kept in f16, and its inputs are rounded as they are read. Both sides of a
// dense product are first rounded by round_to_halves.
#include "batch.cuh"
#include "half_tile.cuh"
#include "linear_step.cuh"
#include "plain_tile.cuh"

// The plain kernels use no tensor core. The others are checked against them before their first use.
typedef PlainTile<HalfPrecision, 128, 128> PlainHalfTile;

KERNEL_ENTRY batch_f16_plain(BatchArgs<float, Half> args) { multiply_batch<PlainHalfTile>(args); }
KERNEL_ENTRY step_linear_f16_plain(const LinearStepArgs* args) {
  step_linear<PlainHalfTile, Half>(*args);
}

// A multiprocessor of 7.5 has shared memory for only one of these tiles, so it may use all registers.
KERNEL_ENTRY batch_f16_staged(BatchArgs<float, Half> args) { multiply_batch<HalfTile>(args); }
KERNEL_ENTRY step_linear_f16_staged(const LinearStepArgs* args) {
  step_linear<HalfTile, Half>(*args);
}

// out = the input, rounded to f16. The columns of `out` are adjacent.
struct RoundArgs {
  Strided<Half> out;
  Strided<const float> input;
};
static_assert(sizeof(RoundArgs) == 80);

// Each thread block takes a square of 64 x 64. That passes through shared memory, so that a warp
// reads adjacent values also if the input is transposed.
KERNEL_ENTRY round_to_halves(RoundArgs args) {
  constexpr int SIDE = 64;
  // The extra column spreads a column of the square over all banks.
  auto& square = shared<float[SIDE][SIDE + 1]>();
  i64 across = (args.out.cols + SIDE - 1) / SIDE;
  i64 first_row = blockIdx.x / across * SIDE;
  i64 first_col = blockIdx.x % across * SIDE;
  auto is_inside = [&](int row, int col) {
    return first_row + row < args.out.rows && first_col + col < args.out.cols;
  };
  bool is_transposed = args.input.col_stride != 1;
  int along = threadIdx.x % SIDE;
#pragma unroll
  for (int turn = 0; turn < SIDE; turn += THREADS / SIDE) {
    int line = turn + threadIdx.x / SIDE;
    int row = is_transposed ? along : line;
    int col = is_transposed ? line : along;
    if (is_inside(row, col)) square[row][col] = args.input(first_row + row, first_col + col);
  }
  __syncthreads();
  for (int row = threadIdx.x / SIDE; row < SIDE; row += THREADS / SIDE) {
    if (!is_inside(row, along)) break;
    args.out(first_row + row, first_col + along) = nearest_half(square[row][along]);
  }
}
