// The tiled multiply, and the product with a table of blocks that the engine and CuBlockMatrix share.
#pragma once
#include "common.cuh"

// 256 threads make a 64x64 tile, 4x4 outputs each in registers, from slices 16 deep in shared memory.
constexpr int TILE = 64, SLICE = 16, EACH = 4, ACROSS = TILE / EACH, LOADS = TILE * SLICE / THREADS;

// One side of a tile. value(line, k) is called only for line < lines and k < depth.
template <class Value> struct Side {
  Value value;
  int lines;
  bool depth_is_adjacent;  // which way neighbouring threads should read

  __device__ int line_of(int load) const {
    int at = load * THREADS + threadIdx.x;
    return depth_is_adjacent ? at / SLICE : at % TILE;
  }
  __device__ int k_of(int load) const {
    int at = load * THREADS + threadIdx.x;
    return depth_is_adjacent ? at % SLICE : at / TILE;
  }
  template <class T> __device__ void fetch(T (&held)[LOADS], i64 first, i64 depth) const {
    for (int load = 0; load < LOADS; load++) {
      int line = line_of(load), k = k_of(load);
      held[load] = line < lines && first + k < depth ? value(line, first + k) : T(0);
    }
  }
};
template <class Value> __device__ Side<Value> side(int lines, bool depth_is_adjacent, Value value) {
  return {value, lines, depth_is_adjacent};
}

// sums += left * right^T. The next slice is fetched into registers while this one is multiplied.
template <class T, class Left, class Right>
__device__ void add_tile(T (&sums)[EACH][EACH], Side<Left> left, Side<Right> right, i64 depth) {
  __shared__ __align__(16) T lefts[SLICE][TILE + EACH], rights[SLICE][TILE + EACH];  // padded against bank conflicts
  int row = threadIdx.x / ACROSS * EACH, col = threadIdx.x % ACROSS * EACH;
  T next_left[LOADS], next_right[LOADS];
  left.fetch(next_left, 0, depth), right.fetch(next_right, 0, depth);
  for (i64 first = 0; first < depth; first += SLICE) {
    for (int load = 0; load < LOADS; load++) {
      lefts[left.k_of(load)][left.line_of(load)] = next_left[load];
      rights[right.k_of(load)][right.line_of(load)] = next_right[load];
    }
    __syncthreads();
    left.fetch(next_left, first + SLICE, depth), right.fetch(next_right, first + SLICE, depth);
    if (row < left.lines && col < right.lines) {
#pragma unroll
      for (int k = 0; k < SLICE; k++)
        for (int i = 0; i < EACH; i++)
          for (int j = 0; j < EACH; j++) sums[i][j] += lefts[k][row + i] * rights[k][col + j];
    }
    __syncthreads();
  }
}

// The sums pass through shared memory, so that a warp stores neighbouring columns and `store` is compiled only once.
template <class T, class Store> __device__ void store_tile(T (&sums)[EACH][EACH], int rows, int cols, Store store) {
  __shared__ T band[ACROSS][TILE];
#pragma unroll 1
  for (int turn = 0; turn < EACH && turn < rows; turn++) {
#pragma unroll
    for (int i = 0; i < EACH; i++)
      for (int j = 0; j < EACH; j++)
        if (i == turn) band[threadIdx.x / ACROSS][threadIdx.x % ACROSS * EACH + j] = sums[i][j];
    __syncthreads();
#pragma unroll 1
    for (int at = threadIdx.x; at < ACROSS * TILE; at += THREADS) {
      int row = at / TILE * EACH + turn, col = at % TILE;
      if (row < rows && col < cols) store(row, col, band[at / TILE][col]);
    }
    __syncthreads();
  }
}

// What one block of threads does: entry `first` of a table as a tile, or `thin` entries of one output each.
// Small blocks of a matrix share a thin job, so however uneven they are, one launch covers them with little waste.
struct Job { int first, thin; };

// Up to 64 neighbouring output columns, and the runs of input columns that make them.
struct Panel { i64 weights, output_stride, depth_stride; int outputs, target, first_run, runs; };
struct Run { int tap, column, width, depth; };
struct Panels { const Job* jobs; const Panel* panels; const Run* runs; };

// blockIdx.x picks the job, blockIdx.y the rows. input(tap, row, column) reads and store(row, column, sum) writes.
template <class T, class Input, class Store>
__device__ void multiply_panels(Panels table, const T* weights, i64 rows, bool columns_adjacent, Input input, Store store) {
  Job job = table.jobs[blockIdx.x];
  for (i64 top = i64(blockIdx.y) * TILE; top < rows; top += i64(gridDim.y) * TILE) {
    int height = rows - top < TILE ? int(rows - top) : TILE;
    if (job.thin) {
      if (int(threadIdx.x % WARP) >= job.thin) return;
      Panel panel = table.panels[job.first + threadIdx.x % WARP];
      for (int row = threadIdx.x / WARP; row < height; row += WARPS) {
        T sum = 0;
        for (int index = 0; index < panel.runs; index++) {
          Run run = table.runs[panel.first_run + index];
          for (int k = 0; k < run.width; k++)
            sum += input(run.tap, top + row, run.column + k) * weights[panel.weights + (run.depth + k) * panel.depth_stride];
        }
        store(top + row, panel.target, sum);
      }
      continue;
    }
    Panel panel = table.panels[job.first];
    T sums[EACH][EACH] = {};
    for (int index = 0; index < panel.runs; index++) {
      Run run = table.runs[panel.first_run + index];
      const T* own = weights + panel.weights + run.depth * panel.depth_stride;
      auto left = side(height, columns_adjacent, [&](int row, i64 k) { return input(run.tap, top + row, run.column + k); });
      auto right = side(panel.outputs, panel.depth_stride == 1,
                        [&](int output, i64 k) { return own[output * panel.output_stride + k * panel.depth_stride]; });
      add_tile(sums, left, right, run.width);
    }
    store_tile(sums, height, panel.outputs, [&](int row, int col, T sum) { store(top + row, panel.target + col, sum); });
  }
}
