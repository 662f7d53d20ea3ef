// The step that multiplies its taps' rows by weights: a dense, block-diagonal or convolutional layer.
#pragma once
#include "panels.cuh"
#include "step.cuh"

enum OperandPlace { NO_OPERAND, OPERAND_FIRST, OPERAND_LAST };

// The stages that usually follow a multiply, in a fixed order, so that nothing is interpreted:
//
//   out = activation(sum + bias + first operand) * scale + shift + last operand
//
// A first operand is an i-vector's or a recurrence's share of the product, and a last one a bypass.
struct Epilogue {
  const float* vectors;  // the biases of all columns, then their scales, then their shifts
  Function activation;   // CLAMP, SIGMOID or TANH
  int operand_place;     // an OperandPlace
  i64 operand_tap;
};
static_assert(sizeof(Epilogue) == 32);

struct LinearStepArgs {
  Step step;  // Its stages are left to step_stages.
  Epilogue epilogue;
  const void* weights;
  PanelTable table;
};
static_assert(sizeof(LinearStepArgs) == 152);

// The writer (see tiles.cuh) that applies an Epilogue.
struct EpilogueWriter {
  float* out;  // its first column in its row 0
  int out_stride;
  int count;
  Quad<float> bias;
  Quad<float> scale;
  Quad<float> shift;
  const Function& activation;
  int operand_place;
  float operand_scale = 0;
  const float* operand_columns = nullptr;  // as they would lie in a row at offset 0
  const unsigned* operand_offsets = nullptr;

  __device__ EpilogueWriter(const LinearStepArgs& args, i64 first_row, int col, int count)
      : count(count), activation(args.epilogue.activation) {
    const Step& step = args.step;
    const Epilogue& epilogue = args.epilogue;
    out = step.out + first_row * step.out_stride + col;
    out_stride = step.out_stride;
    bias = load_some(epilogue.vectors + col, count);
    scale = load_some(epilogue.vectors + step.cols + col, count);
    shift = load_some(epilogue.vectors + 2 * step.cols + col, count);
    operand_place = epilogue.operand_place;
    if (operand_place == NO_OPERAND) return;
    Tap tap = step.taps[epilogue.operand_tap];
    operand_scale = tap.scale;
    operand_columns = step.memory + tap.column + col;
    operand_offsets = step.offsets + epilogue.operand_tap * step.rows + first_row;
  }

  __device__ Quad<float> read(int row) const {
    if (operand_place == NO_OPERAND) return {};
    return load_some(operand_columns + in_global_memory(operand_offsets)[row], count);
  }

  __device__ void write(int row, Quad<float> results, const Quad<float>& operand) const {
    float (&x)[4] = results.at;
    for (int i = 0; i < 4; i++) x[i] += bias.at[i];
    if (operand_place == OPERAND_FIRST) {
      for (int i = 0; i < 4; i++) x[i] += operand_scale * operand.at[i];
    }
    if (activation.code == CLAMP) {
      for (int i = 0; i < 4; i++) x[i] = clamp(x[i], activation.parameter, activation.upper);
    } else if (activation.code == SIGMOID) {
      for (int i = 0; i < 4; i++) x[i] = sigmoid(x[i]);
    } else {
      for (int i = 0; i < 4; i++) x[i] = tanh(x[i]);
    }
    for (int i = 0; i < 4; i++) x[i] = x[i] * scale.at[i] + shift.at[i];
    if (operand_place == OPERAND_LAST) {
      for (int i = 0; i < 4; i++) x[i] += operand_scale * operand.at[i];
    }
    store_some(out + i64(row) * out_stride, count, results);
  }
};

// The Product (see panels.cuh) of a step whose weights have the type W.
template <class W>
struct StepProduct {
  typedef float Input;
  typedef W Weight;
  const LinearStepArgs& args;

  __device__ const float* input(int tap, i64 row) const { return args.step.input(tap, row); }
  __device__ static i64 input_stride() { return 1; }
  __device__ const W* weights() const { return static_cast<const W*>(args.weights); }
  __device__ static i64 weight_stride(const Panel&) { return 1; }
  __device__ EpilogueWriter writer(i64 first_row, int col, int count) const {
    return EpilogueWriter(args, first_row, col, count);
  }
};

template <class Tile, class Weight>
__device__ void step_linear(const LinearStepArgs& args) {
  multiply_panels<Tile>(StepProduct<Weight>{args}, args.table, args.step.rows);
}
