// What all steps of the engine share. src/cuda/steps launches them.
//
// A step computes some rows of one node of the graph. It reads its inputs where they lie in working
// memory, through a table of offsets, so nothing is copied to splice or pad. Each result passes
// through the node's stages (bias, ReLU and the like) while it is still in a register.
//
// A step's kernel is given the address of its arguments, and is right on any grid that is large
// enough. So one CUDA graph of such kernels can be replayed for other rows, and for other nodes.
#pragma once
#include "common.cuh"

// `width` columns of another node's rows, from `column` on. They lie at `target` in the input.
struct Tap {
  int column;
  int width;
  int target;
  float scale;
};
static_assert(sizeof(Tap) == 16);

enum StageKind { MAP, WITH_VECTOR, WITH_OPERAND };

struct Stage {
  int kind;           // a StageKind
  Function function;  // for MAP
  int op;             // for the other kinds: a Binary
  int source;         // where the vector starts in `vectors`, or the operand's tap
};
static_assert(sizeof(Stage) == 24);

// What the arguments of every step begin with.
struct Step {
  float* out;
  i64 rows;
  i64 cols;
  i64 out_stride;
  const float* memory;
  const unsigned* offsets;  // For row r, tap t reads the row at memory + offsets[t * rows + r].
  const Tap* taps;
  const Stage* stages;
  i64 stage_count;
  const float* vectors;

  __device__ const float* input(int tap, i64 row) const {
    return memory + offsets[tap * rows + row] + taps[tap].column;
  }

  // Interprets the stages for one result, and writes it.
  __device__ void store(i64 row, i64 col, float value) const {
    for (int index = 0; index < stage_count; index++) {
      Stage stage = stages[index];
      if (stage.kind == MAP) {
        value = apply_unary(stage.function, value);
      } else if (stage.kind == WITH_VECTOR) {
        value = apply_binary(stage.op, value, vectors[stage.source + col]);
      } else {
        float operand = taps[stage.source].scale * input(stage.source, row)[col];
        value = apply_binary(stage.op, value, operand);
      }
    }
    out[row * out_stride + col] = value;
  }
};
static_assert(sizeof(Step) == 80);
