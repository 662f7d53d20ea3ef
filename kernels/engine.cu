// The engine's steps in f32. step.cuh says what a step is, and src/ops.rs defines the operations.
#include "linear_step.cuh"
#include "plain_tile.cuh"

TILED_ENTRY step_linear_narrow(const LinearStepArgs* args) {
  step_linear<PlainTile<FullPrecision<float>, 128, 64>, float>(*args);
}
TILED_ENTRY step_linear_wide(const LinearStepArgs* args) {
  step_linear<PlainTile<FullPrecision<float>, 128, 128>, float>(*args);
}

// Applies, in place, the stages of a multiply that its Epilogue has no room for.
KERNEL_ENTRY step_stages(const Step* address) {
  const Step step = *address;
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) {
    step.store(row, col, step.out[row * step.out_stride + col]);
  });
}

// Lays the scaled taps side by side. Neighbouring taps with the same target are summed.
struct CopyStepArgs {
  Step step;
  const unsigned* first_taps;  // for each output column
  i64 input_taps;              // The taps after these are operands of the stages.
};
static_assert(sizeof(CopyStepArgs) == 96);

__device__ inline void copy_element(const CopyStepArgs& args, i64 row, i64 col) {
  const Step& step = args.step;
  int first_tap = args.first_taps[col];
  int target = step.taps[first_tap].target;
  float sum = 0;
  for (int tap = first_tap; tap < args.input_taps && step.taps[tap].target == target; tap++) {
    sum += step.taps[tap].scale * step.input(tap, row)[col - target];
  }
  step.store(row, col, sum);
}

// A chain of copies with equally many rows, such as the steps of an LSTM's cell. Their arguments
// follow this struct. In each of them a thread computes every `period`-th column of one row. The
// host has made sure that it then reads nothing that another thread writes.
struct ChainArgs {
  i64 rows;
  i64 period;
  i64 copies;
};
static_assert(sizeof(ChainArgs) == 24);

KERNEL_ENTRY step_copies(const ChainArgs* address) {
  const ChainArgs chain = *address;
  const CopyStepArgs* copies = reinterpret_cast<const CopyStepArgs*>(address + 1);
  for_each_element(chain.rows, chain.period, [&](i64 row, i64 first_col) {
    for (int index = 0; index < chain.copies; index++) {
      const CopyStepArgs copy = copies[index];
      for (i64 col = first_col; col < copy.step.cols; col += chain.period) {
        copy_element(copy, row, col);
      }
    }
  });
}

// Picks an input column for each output column.
struct GatherStepArgs {
  Step step;
  const unsigned* columns;
};
static_assert(sizeof(GatherStepArgs) == 88);

KERNEL_ENTRY step_gather(const GatherStepArgs* address) {
  const GatherStepArgs args = *address;
  const Step& step = args.step;
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) {
    step.store(row, col, step.input(0, row)[args.columns[col]]);
  });
}

// `count` input columns: start, start + step, and so on.
struct Group {
  unsigned start;
  unsigned count;
  unsigned step;
};
static_assert(sizeof(Group) == 12);

// The values of a group in one row.
struct GroupValues {
  const float* first;
  unsigned count;
  unsigned step;

  // Replaces `result` with combine(result, value), for each value in order.
  template <class Combine>
  __device__ float fold(float result, Combine combine) const {
    for (unsigned index = 0; index < count; index++) result = combine(result, first[index * step]);
    return result;
  }
};

__device__ inline float group_max(GroupValues values) {
  return values.fold(-infinity<float>(), [](float largest, float x) { return fmaxf(largest, x); });
}

// log(sum(exp(x))). The largest value is subtracted first, so exp cannot overflow.
__device__ inline float group_log_sum(GroupValues values) {
  float largest = group_max(values);
  if (largest == -infinity<float>()) return largest;
  float total = values.fold(0, [&](float sum, float x) { return sum + expf(x - largest); });
  return largest + logf(total);
}

// The p-norm. With p = 0 it counts the values that are not zero.
__device__ inline float group_norm(GroupValues values, float p) {
  if (p == 2) return sqrtf(values.fold(0, [](float sum, float x) { return sum + x * x; }));
  if (p == 0) return values.fold(0, [](float count, float x) { return count + (x != 0); });
  float largest = values.fold(0, [](float so_far, float x) { return fmaxf(so_far, fabsf(x)); });
  if (p == infinity<float>() || largest == 0) return largest;
  // The values are taken relative to the largest, since a high power overflows long before its root.
  auto add_power = [&](float sum, float x) { return sum + powf(fabsf(x) / largest, p); };
  return largest * powf(values.fold(0, add_power), 1 / p);
}

enum Reduction { GROUP_SUM, GROUP_MAX, GROUP_NORM, GROUP_LOG_SUM };

// Reduces a group of input columns to each output column.
struct ReduceStepArgs {
  Step step;
  const Group* groups;
  int reduction;  // a Reduction
  float p;        // for GROUP_NORM
};
static_assert(sizeof(ReduceStepArgs) == 96);

KERNEL_ENTRY step_reduce(const ReduceStepArgs* address) {
  const ReduceStepArgs args = *address;
  const Step& step = args.step;
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) {
    Group group = args.groups[col];
    GroupValues values = {step.input(0, row) + group.start, group.count, group.step};
    float result;
    if (args.reduction == GROUP_SUM) {
      result = values.fold(0, [](float sum, float x) { return sum + x; });
    } else if (args.reduction == GROUP_MAX) {
      result = group_max(values);
    } else if (args.reduction == GROUP_NORM) {
      result = group_norm(values, args.p);
    } else {
      result = group_log_sum(values);
    }
    step.store(row, col, result);
  });
}

// A softmax of each block of columns. Block i has those from starts[i] up to starts[i + 1].
struct SoftmaxStepArgs {
  Step step;
  const unsigned* starts;
  i64 blocks;
  i64 take_log;
};
static_assert(sizeof(SoftmaxStepArgs) == 104);

KERNEL_ENTRY step_softmax(const SoftmaxStepArgs* address) {
  const SoftmaxStepArgs args = *address;
  const Step& step = args.step;
  for_each_by_warp(step.rows * args.blocks, [&](i64 item, int lane) {
    i64 row = item / args.blocks;
    i64 block = item % args.blocks;
    i64 start = args.starts[block];
    i64 end = args.starts[block + 1];
    auto store = [&](i64 col, float value) { step.store(row, start + col, value); };
    warp_softmax(step.input(0, row) + start, end - start, args.take_log, lane, store);
  });
}

// Scales each block of columns so that its root mean square becomes target_rms.
struct NormalizeStepArgs {
  Step step;
  i64 block_dim;
  i64 append_log;  // 1 if the log of its old root mean square follows each block, else 0
  float target_rms;
  float min_mean_square;
};
static_assert(sizeof(NormalizeStepArgs) == 104);

KERNEL_ENTRY step_normalize(const NormalizeStepArgs* address) {
  const NormalizeStepArgs args = *address;
  const Step& step = args.step;
  i64 out_block_dim = args.block_dim + args.append_log;
  i64 blocks = step.cols / out_block_dim;
  for_each_by_warp(step.rows * blocks, [&](i64 item, int lane) {
    i64 row = item / blocks;
    i64 block = item % blocks;
    const float* in = step.input(0, row) + block * args.block_dim;
    auto square = [&](i64 col) { return in[col] * in[col]; };
    float mean_square = warp_fold(ADD, 0.f, args.block_dim, lane, square) / args.block_dim;
    float rms = sqrtf(mean_square < args.min_mean_square ? args.min_mean_square : mean_square);
    for (i64 col = lane; col < out_block_dim; col += WARP) {
      float value = col < args.block_dim ? in[col] * (args.target_rms / rms) : logf(rms);
      step.store(row, block * out_block_dim + col, value);
    }
  });
}

// Divides each row by its sum, if that is positive.
KERNEL_ENTRY step_sum_to_one(const Step* address) {
  const Step step = *address;
  for_each_by_warp(step.rows, [&](i64 row, int lane) {
    const float* in = step.input(0, row);
    float sum = warp_fold(ADD, 0.f, step.cols, lane, [&](i64 col) { return in[col]; });
    for (i64 col = lane; col < step.cols; col += WARP) {
      step.store(row, col, sum > 0 ? in[col] / sum : in[col]);
    }
  });
}

// Sums rows of tap 0 over time. Output row r sums the rows at the offsets from frames[bounds[r]] up
// to frames[bounds[r + 1]]. Its columns are the number of those rows (if asked for), the sums, and
// the sums of squares (if the output is wide enough).
struct SumFramesStepArgs {
  Step step;
  const unsigned* bounds;
  const unsigned* frames;
  i64 count_cols;  // 1 or 0
};
static_assert(sizeof(SumFramesStepArgs) == 104);

KERNEL_ENTRY step_sum_frames(const SumFramesStepArgs* address) {
  const SumFramesStepArgs args = *address;
  const Step& step = args.step;
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) {
    Tap tap = step.taps[0];
    i64 sum_col = col - args.count_cols;
    float result = 0;
    if (sum_col < 0) {
      result = args.bounds[row + 1] - args.bounds[row];
    } else {
      bool sums_squares = sum_col >= tap.width;
      for (unsigned frame = args.bounds[row]; frame < args.bounds[row + 1]; frame++) {
        float x = step.memory[args.frames[frame] + tap.column + sum_col % tap.width];
        // __fmul_rn is never fused with the addition. The CPU does not fuse them either, and a
        // small variance would show the difference.
        result += sums_squares ? __fmul_rn(x, x) : x;
      }
    }
    step.store(row, col, result);
  });
}
