// A tile of sums on the tensor cores. tiles.cuh describes its interface.
//
// The f32 operands are rounded to f16 as they are staged, and their products are summed in f32.
// The 8 warps form 4 rows of 2, so a warp has 32 of the tile's rows and half of its columns.
//
// A warp covers its part with fragments of 16 x 8 sums, the size of one mma instruction. That
// instruction fixes which lane holds what. Lane 4 * group + member has:
//
//   of the sums and the left side   columns 2 * member and 2 * member + 1 of rows group and group + 8
//   of the right side               rows 2 * member and 2 * member + 1 of column group
#pragma once
#include "tiles.cuh"

#ifdef __CUDA_ARCH__  // tests/standin/device.h has these three functions for the CPU.
// Rounds two values to f16, and packs them into one word.
__device__ inline unsigned pack_halves(float low, float high) {
  unsigned pair;
  asm("{ .reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
      : "=r"(pair)
      : "f"(low), "f"(high));
  return pair;
}

__device__ inline float nearest_half(float value) {
  asm("{ .reg .f16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h; }" : "+f"(value));
  return value;
}

// The whole warp adds the product of a 16 x 8 and an 8 x 8 matrix to a fragment. `upper` and
// `lower` are this lane's pairs from the first and the last 8 rows of the left side.
__device__ inline void mma_16x8x8(float (&sums)[4], unsigned upper, unsigned lower,
                                  unsigned right) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper), "r"(lower), "r"(right));
}
#endif

template <int TILE_COLS>
struct HalfTile {
  typedef float T;
  static constexpr int ROWS = 128;
  static constexpr int COLS = TILE_COLS;
  static constexpr int SLICE = 32;
  static constexpr int BAND = 32;
  static constexpr int WARP_ROWS = 32;
  static constexpr int WARP_COLS = COLS / 2;
  static constexpr int FRAGMENTS_DOWN = WARP_ROWS / 16;
  static constexpr int FRAGMENTS_ACROSS = WARP_COLS / 8;

  // Each word holds two neighbouring depths of a line. The padding spreads successive lines over
  // the banks of shared memory.
  template <int LINES>
  struct __align__(16) Staged {
    unsigned pairs[LINES][SLICE / 2 + 4];
  };

  float sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS][4] = {};

  __device__ static float round(float value) { return nearest_half(value); }

  template <int LINES>
  __device__ static void stage(Staged<LINES>& staged, int line, int k, const Quad<float>& quad) {
    for (int i = 0; i < 2; i++) {
      staged.pairs[line][k / 2 + i] = pack_halves(quad.at[2 * i], quad.at[2 * i + 1]);
    }
  }

  __device__ void multiply(const Staged<ROWS>& left, const Staged<COLS>& right, int rows,
                           int cols) {
    int warp = threadIdx.x / WARP;
    int first_row = warp / 2 * WARP_ROWS;
    int first_col = warp % 2 * WARP_COLS;
    int group = threadIdx.x % WARP / 4;
    if (first_row >= rows || first_col >= cols) return;
#pragma unroll
    for (int step = 0; step < SLICE / 8; step++) {  // An instruction takes 8 depths, or 4 pairs.
      int pair = 4 * step + threadIdx.x % 4;
      unsigned a[2 * FRAGMENTS_DOWN];
      for (int i = 0; i < 2 * FRAGMENTS_DOWN; i++) {
        a[i] = left.pairs[first_row + 8 * i + group][pair];
      }
#pragma unroll
      for (int j = 0; j < FRAGMENTS_ACROSS; j++) {
        unsigned b = right.pairs[first_col + 8 * j + group][pair];
        for (int i = 0; i < FRAGMENTS_DOWN; i++) mma_16x8x8(sums[i][j], a[2 * i], a[2 * i + 1], b);
      }
    }
  }

  // In turn t, every warp writes rows 8 t to 8 t + 7 of its 32: the upper or the lower half of a
  // row of fragments.
  __device__ void write_band(int turn, float (&band)[BAND][COLS]) const {
    int warp = threadIdx.x / WARP;
    int band_row = warp / 2 * 8 + threadIdx.x % WARP / 4;
    int first_col = warp % 2 * WARP_COLS + threadIdx.x % 4 * 2;
#pragma unroll
    for (int j = 0; j < FRAGMENTS_ACROSS; j++) {
      for (int i = 0; i < 2; i++) {
        band[band_row][first_col + 8 * j + i] = sums[turn / 2][j][turn % 2 * 2 + i];
      }
    }
  }

  __device__ static int tile_row(int turn, int band_row) {
    return band_row / 8 * WARP_ROWS + turn * 8 + band_row % 8;
  }
};
