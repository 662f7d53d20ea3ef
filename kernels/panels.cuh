// The product of rows with a table of blocks, which the engine and CuBlockMatrix share.
#pragma once
#include "tiles.cuh"

// What one block of threads does: entry `first` of a table as a tile, or `thin` entries of one output each.
// Small blocks of a matrix share a thin job, so however uneven they are, one launch covers them with little waste.
struct Job { int first, thin; };

// Up to 64 neighbouring output columns, and the runs of input columns that make them.
struct Panel { i64 weights, output_stride, depth_stride; int outputs, target, first_run, runs; };
struct Run { int tap, column, width, depth; };
struct Panels { const Job* jobs; const Panel* panels; const Run* runs; };

// blockIdx.x picks the job, blockIdx.y the rows. input(tap, row) points to a row, whose columns are `step` apart, and
// store(row, column, sum) writes.
template <class Tile, class T, class Input, class Store>
__device__ void multiply_panels(Panels table, const T* weights, i64 rows, i64 step, Input input, Store store) {
  Job job = table.jobs[blockIdx.x];
  for (i64 top = i64(blockIdx.y) * Tile::ROWS; top < rows; top += i64(gridDim.y) * Tile::ROWS) {
    int height = rows - top < Tile::ROWS ? int(rows - top) : Tile::ROWS;
    if (job.thin) {
      if (int(threadIdx.x % WARP) >= job.thin) return;
      Panel panel = table.panels[job.first + threadIdx.x % WARP];
      for (int row = threadIdx.x / WARP; row < height; row += WARPS) {
        T sum = 0;
        for (int index = 0; index < panel.runs; index++) {
          Run run = table.runs[panel.first_run + index];
          const T *in = input(run.tap, top + row), *own = weights + panel.weights + run.depth * panel.depth_stride;
          for (int k = 0; k < run.width; k++) sum += Tile::round(in[(run.column + k) * step]) * Tile::round(own[k * panel.depth_stride]);
        }
        store(top + row, panel.target, sum);
      }
      continue;
    }
    Panel panel = table.panels[job.first];
    Tile tile;
    for (int index = 0; index < panel.runs; index++) {
      Run run = table.runs[panel.first_run + index];
      const T* own = weights + panel.weights + run.depth * panel.depth_stride;
      auto left = side(height, step, [&](int row) { return input(run.tap, top + row) + run.column * step; });
      auto right = side(panel.outputs, panel.depth_stride, [&](int output) { return own + output * panel.output_stride; });
      add_product(tile, left, right, run.width);
    }
    store_tile(tile, height, panel.outputs, [&](int row, int col, T sum) { store(top + row, panel.target + col, sum); });
  }
}
