// A tile's sums on the tensor cores, for half_tile.cuh and pipelined_tile.cuh.
//
// A warp covers its rectangle with fragments of 16 x 8 sums, the size of one mma instruction. That
// instruction fixes which lane holds what. For each 8 depths, lane 4 * group + member has:
//
//   of the sums and the left side   columns 2 * member and 2 * member + 1 of rows group and group + 8
//   of the right side               rows 2 * member and 2 * member + 1 of column group
#pragma once
#include "tiles.cuh"

constexpr int FRAGMENT_SLICE = 32;

// One side's slice in shared memory, line after line. The padding spreads the 8 lines that a warp
// reads together over all banks.
template <class T, int LINES>
struct __align__(16) StagedLines {
  static constexpr int STRIDE = FRAGMENT_SLICE + 8;
  T at[LINES][STRIDE];
};

// The next three functions load this lane's part of 16 lines and 16 depths, from `line` and `k` on.

// Gives the upper and the lower rows of the first 8 depths, and then those of the last 8.
template <int LINES>
__device__ void load_left(unsigned (&pairs)[4], const StagedLines<Half, LINES>& left, int line,
                          int k) {
  int lane = threadIdx.x % WARP;
  load_matrices(pairs, &left.at[line + lane % 16][k + lane / 16 * 8]);
}

// The same from f32, which is rounded on its way.
template <int LINES>
__device__ void load_left(unsigned (&pairs)[4], const StagedLines<float, LINES>& left, int line,
                          int k) {
  struct __align__(8) Pair {
    float low;
    float high;
  };
  int group = threadIdx.x % WARP / 4;
  int member = threadIdx.x % 4;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const float* values = &left.at[line + group + i % 2 * 8][k + 2 * member + i / 2 * 8];
    Pair pair = *reinterpret_cast<const Pair*>(values);
    pairs[i] = pack_halves(pair.low, pair.high);
  }
}

// Gives the first and the last 8 depths of one fragment's columns, and then those of the next.
template <int LINES>
__device__ void load_right(unsigned (&pairs)[4], const StagedLines<Half, LINES>& right, int line,
                           int k) {
  int lane = threadIdx.x % WARP;
  load_matrices(pairs, &right.at[line + lane % 8 + lane / 16 * 8][k + lane / 8 % 2 * 8]);
}

// MMA_DEPTH is the depth of the GPU's instruction: 8, or from compute capability 8.0 on, 16.
template <int ROWS, int COLS, int MMA_DEPTH>
struct Fragments : WarpGrid<ROWS, COLS> {
  typedef WarpGrid<ROWS, COLS> Warps;
  typedef HalfPrecision Precision;
  static constexpr int SLICE = FRAGMENT_SLICE;
  static constexpr int DOWN = Warps::WARP_ROWS / 16;
  static constexpr int ACROSS = Warps::WARP_COLS / 8;

  float sums[DOWN][ACROSS][4] = {};

  __device__ static void add_16_depths(float (&fragment)[4], const unsigned (&left)[4],
                                       unsigned near_right, unsigned far_right) {
    if constexpr (MMA_DEPTH == 16) {
      mma_16x8x16(fragment, left, near_right, far_right);
    } else {
      mma_16x8x8(fragment, left[0], left[1], near_right);
      mma_16x8x8(fragment, left[2], left[3], far_right);
    }
  }

  template <class Left>
  __device__ void multiply(const StagedLines<Left, ROWS>& left,
                           const StagedLines<Half, COLS>& right) {
#pragma unroll
    for (int k = 0; k < SLICE; k += 16) {
      unsigned a[DOWN][4];
      unsigned b[ACROSS / 2][4];
      for (int i = 0; i < DOWN; i++) load_left(a[i], left, Warps::first_row() + 16 * i, k);
      for (int j = 0; j < ACROSS / 2; j++) load_right(b[j], right, Warps::first_col() + 16 * j, k);
#pragma unroll
      for (int i = 0; i < DOWN; i++) {
#pragma unroll
        for (int j = 0; j < ACROSS / 2; j++) {
          add_16_depths(sums[i][2 * j], a[i], b[j][0], b[j][1]);
          add_16_depths(sums[i][2 * j + 1], a[i], b[j][2], b[j][3]);
        }
      }
    }
  }

  // In turn t, every warp writes its rows 8 t to 8 t + 7: the upper or the lower half of a row of
  // fragments.
  __device__ void write_to(Band<float, COLS>& band, int turn) const {
    int band_row = Warps::warp_row() * 8 + Warps::lane() / 4;
    int col = Warps::first_col() + threadIdx.x % 4 * 2;
#pragma unroll
    for (int j = 0; j < ACROSS; j++) {
      for (int i = 0; i < 2; i++) {
        band.at[band_row][col + 8 * j + i] = sums[turn / 2][j][turn % 2 * 2 + i];
      }
    }
  }

  __device__ static int tile_row(int turn, int band_row) {
    return band_row / 8 * Warps::WARP_ROWS + turn * 8 + band_row % 8;
  }
};
