// The product of input rows with a table of weight blocks, for the engine and for CuBlockMatrix.
// src/cuda/panels.rs makes the table, and has an example.
#pragma once
#include "jobs.cuh"
#include "tiles.cuh"

// Up to 64 neighbouring output columns that come from one weight matrix.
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
  const Panel* panels;
  const Run* runs;
};
static_assert(sizeof(PanelTable) == 24);

// A lane job for `height` rows from first_row on. Each lane has one output column, and the warps
// take the rows in turn.
template <class Tile, class T, class Input, class Store>
__device__ void multiply_by_lanes(Panel panel, const Run* runs, const T* weights, i64 first_row,
                                  int height, i64 col_stride, Input input, Store store) {
  for (int row = threadIdx.x / WARP; row < height; row += WARPS) {
    T sum = 0;
    for (int index = 0; index < panel.run_count; index++) {
      Run run = runs[panel.first_run + index];
      const T* in = input(run.tap, first_row + row);
      const T* run_weights = weights + panel.weights_start + run.depth * panel.depth_stride;
      for (int k = 0; k < run.width; k++) {
        T value = Tile::round(in[(run.column + k) * col_stride]);
        sum += value * Tile::round(run_weights[k * panel.depth_stride]);
      }
    }
    store(first_row + row, panel.first_output, sum);
  }
}

// A tile job for `height` rows from first_row on. All runs add to the same tile.
template <class Tile, class T, class Input, class Store>
__device__ void multiply_by_tile(Panel panel, const Run* runs, const T* weights, i64 first_row,
                                 int height, i64 col_stride, Input input, Store store) {
  Tile tile;
  for (int index = 0; index < panel.run_count; index++) {
    Run run = runs[panel.first_run + index];
    const T* run_weights = weights + panel.weights_start + run.depth * panel.depth_stride;
    auto left = make_side(height, col_stride, [&](int row) {
      return input(run.tap, first_row + row) + run.column * col_stride;
    });
    auto right = make_side(panel.outputs, panel.depth_stride, [&](int output) {
      return run_weights + output * panel.output_stride;
    });
    add_product(tile, left, right, run.width);
  }
  store_tile(tile, height, panel.outputs, [&](int row, int col, T sum) {
    store(first_row + row, panel.first_output + col, sum);
  });
}

// Multiplies `rows` rows by the table's weights. blockIdx.x picks the job, and blockIdx.y the rows.
//
// input(tap, row) points to an input row, whose columns are col_stride apart. store(row, col, sum)
// takes each result.
template <class Tile, class T, class Input, class Store>
__device__ void multiply_panels(PanelTable table, const T* weights, i64 rows, i64 col_stride,
                                Input input, Store store) {
  Job job = table.jobs[blockIdx.x];
  for (i64 first_row = i64(blockIdx.y) * Tile::ROWS; first_row < rows;
       first_row += i64(gridDim.y) * Tile::ROWS) {
    int height = rows - first_row < Tile::ROWS ? int(rows - first_row) : Tile::ROWS;
    if (job.lanes) {
      unsigned lane = threadIdx.x % WARP;
      if (int(lane) >= job.lanes) return;
      multiply_by_lanes<Tile>(table.panels[job.first_entry + lane], table.runs, weights, first_row,
                              height, col_stride, input, store);
    } else {
      multiply_by_tile<Tile>(table.panels[job.first_entry], table.runs, weights, first_row, height,
                             col_stride, input, store);
    }
  }
}
