// A tile of sums on the ordinary cores, in f32 or f64. tiles.cuh describes its interface.
//
// The 256 threads form a 16 x 16 square, and each keeps 4 x 4 sums, so together they cover a patch
// of 64 x 64. A larger tile is several patches, with each thread at the same place in all of them.
#pragma once
#include "tiles.cuh"

template <class Number, int TILE_ROWS, int TILE_COLS>
struct PlainTile {
  typedef Number T;
  static constexpr int ROWS = TILE_ROWS;
  static constexpr int COLS = TILE_COLS;
  static constexpr int SLICE = 16;
  static constexpr int SQUARE = 16;  // threads along a side of the square
  static constexpr int PATCH = 4 * SQUARE;
  static constexpr int BAND = SQUARE;

  // Depth comes first, so a thread reads its four lines with one load. The padding spreads
  // successive depths over the banks of shared memory.
  template <int LINES>
  struct __align__(16) Staged {
    T at[SLICE][LINES + 4];
  };

  T sums[ROWS / SQUARE][COLS / SQUARE] = {};

  __device__ static T round(T value) { return value; }

  template <int LINES>
  __device__ static void stage(Staged<LINES>& staged, int line, int k, const Quad<T>& quad) {
    for (int i = 0; i < 4; i++) staged.at[k + i][line] = quad.at[i];
  }

  __device__ void multiply(const Staged<ROWS>& left, const Staged<COLS>& right, int rows,
                           int cols) {
    int first_row = threadIdx.x / SQUARE * 4;
    int first_col = threadIdx.x % SQUARE * 4;
    if (first_row >= rows || first_col >= cols) return;
#pragma unroll
    for (int k = 0; k < SLICE; k++) {
      Quad<T> a[ROWS / PATCH];
      Quad<T> b[COLS / PATCH];
      for (int i = 0; i < ROWS / PATCH; i++) a[i] = load_quad(&left.at[k][PATCH * i + first_row]);
      for (int j = 0; j < COLS / PATCH; j++) b[j] = load_quad(&right.at[k][PATCH * j + first_col]);
#pragma unroll
      for (int i = 0; i < ROWS / SQUARE; i++) {
#pragma unroll
        for (int j = 0; j < COLS / SQUARE; j++) {
          sums[i][j] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
        }
      }
    }
  }

  // In turn t, every thread writes row t of its own sums.
  __device__ void write_band(int turn, T (&band)[BAND][COLS]) const {
#pragma unroll
    for (int j = 0; j < COLS / SQUARE; j++) {
      unsigned col = j / 4 * PATCH + threadIdx.x % SQUARE * 4 + j % 4;
      band[threadIdx.x / SQUARE][col] = sums[turn][j];
    }
  }

  __device__ static int tile_row(int turn, int band_row) {
    return turn / 4 * PATCH + band_row * 4 + turn % 4;
  }
};
