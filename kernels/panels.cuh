// The product of input rows with a table of weight blocks, for the engine and for CuBlockMatrix.
// src/cuda/panels.rs makes the table, and has an example.
#pragma once
#include "jobs.cuh"
#include "tiles.cuh"

// Neighbouring output columns that come from one weight matrix, at most as many as a tile has.
struct Panel {
  i64 weights_start;  // the first weight of the first output
  i64 output_stride;  // from the weights of one output to those of the next
  i64 depth_stride;   // from one weight of an output to the next
  int outputs;
  int first_output;
  int first_run;
  int run_count;
};
static_assert(sizeof(Panel) == 40);

// `width` columns of one tap's rows, from `column` on, meet the weights from `depth` on.
struct Run {
  int tap;
  int column;
  int width;
  int depth;
};
static_assert(sizeof(Run) == 16);

struct PanelTable {
  const Job* jobs;
  i64 job_count;
  const Panel* panels;
  const Run* runs;
};
static_assert(sizeof(PanelTable) == 32);

// The functions below take a Product, which has:
//
//   Input, Weight                   the types of the two sides' values
//   input(tap, row)                 the address of an input row
//   input_stride()                  the distance from one of its columns to the next
//   weights()                       the address that the panels count from
//   weight_stride(panel)            the panel's depth_stride, which may be known to be 1
//   writer(first_row, col, count)   a writer (see tiles.cuh) whose row 0 is first_row

// The rows and columns that one thread block computes, or in a lane job one lane.
struct PanelRows {
  Panel panel;
  const Run* runs;  // those of the panel
  i64 first_row;
  int height;
};

// Each lane has one output column, and the warps take the rows in turn.
template <class Precision, class Product>
__device__ void multiply_by_lanes(const Product& product, const PanelRows& work) {
  const Panel& panel = work.panel;
  auto writer = product.writer(work.first_row, panel.first_output, 1);
  i64 weight_stride = product.weight_stride(panel);
  for (int row = threadIdx.x / WARP; row < work.height; row += WARPS) {
    typename Precision::Sum sum = 0;
    for (int index = 0; index < panel.run_count; index++) {
      Run run = work.runs[index];
      auto inputs = product.input(run.tap, work.first_row + row);
      auto weights = product.weights() + panel.weights_start + run.depth * weight_stride;
      for (int k = 0; k < run.width; k++) {
        auto input = Precision::operand(inputs[(run.column + k) * product.input_stride()]);
        sum += input * Precision::operand(weights[k * weight_stride]);
      }
    }
    store_one(writer, row, sum);
  }
}

// All runs add to the same tile.
template <class Tile, class Product>
__device__ void multiply_by_tile(const Product& product, const PanelRows& work) {
  const Panel& panel = work.panel;
  Tile tile;
#pragma unroll 1
  for (int index = 0; index < panel.run_count; index++) {
    Run run = work.runs[index];
    i64 weight_stride = product.weight_stride(panel);
    auto weights = product.weights() + panel.weights_start + run.depth * weight_stride;
    auto input_row = [&](int row) {
      return product.input(run.tap, work.first_row + row) + run.column * product.input_stride();
    };
    auto weights_of = [&](int output) { return weights + output * panel.output_stride; };
    auto left = make_side<typename Product::Input>(work.height, product.input_stride(), input_row);
    auto right = make_side<typename Product::Weight>(panel.outputs, weight_stride, weights_of);
    tile.add_product(left, right, run.width);
  }
  store_tile(tile, work.height, panel.outputs, [&](int col, int count) {
    return product.writer(work.first_row, panel.first_output + col, count);
  });
}

// Multiplies `rows` rows by the table's weights. blockIdx.x picks the job, and the other two indexes
// the rows. The grid may be larger than is needed.
template <class Tile, class Product>
__device__ void multiply_panels(const Product& product, const PanelTable& table, i64 rows) {
  i64 first_row = (i64(blockIdx.z) * gridDim.y + blockIdx.y) * Tile::ROWS;
  if (blockIdx.x >= table.job_count || first_row >= rows) return;
  Job job = table.jobs[blockIdx.x];
  auto work_of = [&](int lane) {
    Panel panel = table.panels[job.first_entry + lane];
    int height = smaller<i64>(rows - first_row, Tile::ROWS);
    return PanelRows{panel, table.runs + panel.first_run, first_row, height};
  };
  if (job.lanes) {
    int lane = threadIdx.x % WARP;
    if (lane < job.lanes) multiply_by_lanes<typename Tile::Precision>(product, work_of(lane));
    return;
  }
  // In shared memory this takes no registers while the tile is multiplied.
  PanelRows& work = shared<PanelRows>();
  if (threadIdx.x == 0) work = work_of(0);
  __syncthreads();
  multiply_by_tile<Tile>(product, work);
}
