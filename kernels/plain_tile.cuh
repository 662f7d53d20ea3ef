// A tile of sums on the ordinary cores. tiles.cuh and staging.cuh describe its interface.
//
// The lanes of a warp form 4 rows of 8, and each keeps 4 x 4 sums, so together they cover a patch of
// 16 x 32. A warp's rectangle is one or more patches, with each lane at the same place in all.
#pragma once
#include "staging.cuh"

template <class TilePrecision, int ROWS, int COLS>
struct PlainTile : WarpGrid<ROWS, COLS> {
  typedef WarpGrid<ROWS, COLS> Warps;
  typedef TilePrecision Precision;
  typedef typename Precision::Sum T;
  static constexpr int PATCH_ROWS = 16;
  static constexpr int PATCH_COLS = 32;
  static constexpr int PATCHES_DOWN = Warps::WARP_ROWS / PATCH_ROWS;
  static constexpr int PATCHES_ACROSS = Warps::WARP_COLS / PATCH_COLS;
  // Beside the 64 sums of the largest tile, a deeper slice would not fit in a thread's registers.
  static constexpr int SLICE = COLS == 128 ? 8 : 16;

  // Depth comes first, so a thread reads its four lines with one load. The padding spreads
  // successive depths over the banks of shared memory.
  template <int LINES>
  struct __align__(16) Staged {
    T at[SLICE][LINES + 4];
  };

  Quad<T> sums[4 * PATCHES_DOWN][PATCHES_ACROSS] = {};

  __device__ static int lane_row() { return Warps::lane() / 8; }
  __device__ static int own_col() { return Warps::first_col() + Warps::lane() % 8 * 4; }

  template <class Left, class Right>
  __device__ void add_product(Left left, Right right, int depth) {
    add_staged_product(*this, left, right, depth);
  }

  template <int LINES, class Value>
  __device__ static void stage(Staged<LINES>& staged, int line, int k, const Quad<Value>& quad) {
    for (int i = 0; i < 4; i++) staged.at[k + i][line] = Precision::operand(quad.at[i]);
  }

  __device__ void multiply(const Staged<ROWS>& left, const Staged<COLS>& right) {
    int row = Warps::first_row() + lane_row() * 4;
    int col = own_col();
#pragma unroll
    for (int k = 0; k < SLICE; k++) {
      Quad<T> a[PATCHES_DOWN];
      Quad<T> b[PATCHES_ACROSS];
      for (int i = 0; i < PATCHES_DOWN; i++) a[i] = load_quad(&left.at[k][row + PATCH_ROWS * i]);
      for (int j = 0; j < PATCHES_ACROSS; j++) b[j] = load_quad(&right.at[k][col + PATCH_COLS * j]);
#pragma unroll
      for (int i = 0; i < 4 * PATCHES_DOWN; i++) {
#pragma unroll
        for (int j = 0; j < 4 * PATCHES_ACROSS; j++) {
          sums[i][j / 4].at[j % 4] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
        }
      }
    }
  }

  __device__ static Band<T, COLS>& band() { return shared<StagingMemory<PlainTile>>().band; }

  // In turn t, every thread writes rows 2 t and 2 t + 1 of its own sums.
  __device__ void write_band(int turn) const {
    int band_row = Warps::warp_row() * 8 + lane_row() * 2;
#pragma unroll
    for (int i = 0; i < 2; i++) {
      for (int j = 0; j < PATCHES_ACROSS; j++) {
        store_quad(&band().at[band_row + i][own_col() + PATCH_COLS * j], sums[2 * turn + i][j]);
      }
    }
  }

  __device__ static int tile_row(int turn, int band_row) {
    int patch_row = band_row / 8 * Warps::WARP_ROWS + turn / 2 * PATCH_ROWS;
    return patch_row + band_row % 8 / 2 * 4 + turn % 2 * 2 + band_row % 2;
  }
};
