// The engine's steps. Each reads rows in place through a table of offsets, and runs its stages before it stores.
#include "panels.cuh"

struct Tap { int column, width, target; float scale; };

enum StageKind { MAP, WITH_VECTOR, WITH_OPERAND };
struct Stage { int kind, code, index; float first, second; };  // index: into the vectors, or the operand's tap

enum Reduction { GROUP_SUM, GROUP_MAX, GROUP_NORM, GROUP_LOG_SUM };

struct Step {
  float* out;
  i64 rows, cols, stride;
  const float* memory;
  const unsigned* offsets;  // tap t of row r reads the row at memory + offsets[t * rows + r]
  const unsigned *bounds, *frames;  // for step_sum_frames
  const Tap* taps;
  const Stage* stages;
  const float* vectors;
  const unsigned* table;  // each kernel says what it makes of the table, `size`, `code` and the two numbers
  i64 stage_count, size, code;
  double first, second;

  __device__ const float* input(int tap, i64 row) const { return memory + offsets[tap * rows + row] + taps[tap].column; }

  __device__ void store(i64 row, i64 col, float value) const {
    for (int index = 0; index < stage_count; index++) {
      Stage stage = stages[index];
      if (stage.kind == MAP) value = apply_unary(stage.code, stage.first, stage.second, value);
      else if (stage.kind == WITH_VECTOR) value = apply_binary(stage.code, value, vectors[stage.index + col]);
      else value = apply_binary(stage.code, value, taps[stage.index].scale * input(stage.index, row)[col]);
    }
    out[row * stride + col] = value;
  }
};

struct LinearStep { Step step; const float* weights; Panels table; };

template <class Tile> __device__ void step_linear(const LinearStep& args) {
  multiply_panels<Tile>(args.table, args.weights, args.step.rows, 1, [&](int tap, i64 row) { return args.step.input(tap, row); },
                        [&](i64 row, i64 col, float sum) { args.step.store(row, col, sum); });
}
TILED_ENTRY step_linear_f32(LinearStep args) { step_linear<PlainTile<float, 128, 64>>(args); }
TILED_ENTRY step_linear_f16(LinearStep args) { step_linear<HalfTile<64>>(args); }

// table: the first tap of each column. size: the number of input taps.
KERNEL_ENTRY step_copy(Step step) {
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) {
    int tap = step.table[col], target = step.taps[tap].target;
    float sum = 0;
    for (; tap < step.size && step.taps[tap].target == target; tap++)
      sum += step.taps[tap].scale * step.input(tap, row)[col - target];
    step.store(row, col, sum);
  });
}

// table: the input column of each column.
KERNEL_ENTRY step_gather(Step step) {
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) { step.store(row, col, step.input(0, row)[step.table[col]]); });
}

// table: start, count and step of each column's group. code: a Reduction. first: the norm's p.
KERNEL_ENTRY step_reduce(Step step) {
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) {
    const unsigned* group = step.table + 3 * col;
    const float* in = step.input(0, row) + group[0];
    bool seeks_top = step.code == GROUP_MAX || step.code == GROUP_LOG_SUM;
    float p = step.first, result = seeks_top ? -infinity<float>() : 0;
    for (unsigned at = 0; at < group[1]; at++) {
      float x = in[at * group[2]];
      if (step.code == GROUP_SUM) result += x;
      else if (seeks_top) result = fmaxf(result, x);
      else if (p == 2) result += x * x;
      else if (p == 0) result += x != 0;
      else result = fmaxf(result, fabsf(x));
    }
    if (step.code == GROUP_LOG_SUM && result > -infinity<float>()) {
      float sum = 0;
      for (unsigned at = 0; at < group[1]; at++) sum += expf(in[at * group[2]] - result);
      result += logf(sum);
    }
    if (step.code == GROUP_NORM && p == 2) result = sqrtf(result);
    if (step.code == GROUP_NORM && p != 2 && p != 0 && p != infinity<float>() && result > 0) {
      float sum = 0;  // relative to the largest, since a high power overflows long before its root would
      for (unsigned at = 0; at < group[1]; at++) sum += powf(fabsf(in[at * group[2]]) / result, p);
      result *= powf(sum, 1 / p);
    }
    step.store(row, col, result);
  });
}

// table: where each of `size` runs of columns starts, and the end. code: whether to take the log.
KERNEL_ENTRY step_softmax(Step step) {
  for_each_by_warp(step.rows * step.size, [&](i64 item, int lane) {
    i64 row = item / step.size, start = step.table[item % step.size], end = step.table[item % step.size + 1];
    warp_softmax(step.input(0, row) + start, end - start, step.code, lane,
                 [&](i64 col, float value) { step.store(row, start + col, value); });
  });
}

// size: the block. code: 1 to append the log. first: the rms wanted. second: the floor of the mean square.
KERNEL_ENTRY step_normalize(Step step) {
  i64 width = step.size + step.code, blocks = step.cols / width;
  for_each_by_warp(step.rows * blocks, [&](i64 item, int lane) {
    i64 row = item / blocks, block = item % blocks;
    const float* in = step.input(0, row) + block * step.size;
    float mean_square = warp_fold(ADD, 0.f, step.size, lane, [&](i64 col) { return in[col] * in[col]; }) / step.size;
    float root = sqrtf(mean_square < float(step.second) ? float(step.second) : mean_square);
    for (i64 col = lane; col < width; col += WARP)
      step.store(row, block * width + col, col < step.size ? in[col] * (float(step.first) / root) : logf(root));
  });
}

KERNEL_ENTRY step_sum_to_one(Step step) {
  for_each_by_warp(step.rows, [&](i64 row, int lane) {
    const float* in = step.input(0, row);
    float sum = warp_fold(ADD, 0.f, step.cols, lane, [&](i64 col) { return in[col]; });
    for (i64 col = lane; col < step.cols; col += WARP) step.store(row, col, sum > 0 ? in[col] / sum : in[col]);
  });
}

// Row r sums the rows at frames[bounds[r]] up to frames[bounds[r + 1]]. code: 1 if their count comes first.
// Columns beyond the tap's width sum squares.
KERNEL_ENTRY step_sum_frames(Step step) {
  for_each_element(step.rows, step.cols, [&](i64 row, i64 col) {
    Tap tap = step.taps[0];
    i64 at = col - step.code;
    float sum = at < 0 ? step.bounds[row + 1] - step.bounds[row] : 0;
    for (unsigned frame = step.bounds[row]; at >= 0 && frame < step.bounds[row + 1]; frame++) {
      float x = step.memory[step.frames[frame] + tap.column + at % tap.width];
      sum += at < tap.width ? x : __fmul_rn(x, x);  // not fused, as on the CPU: a small variance shows the difference
    }
    step.store(row, col, sum);
  });
}
