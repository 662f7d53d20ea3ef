// The tiled multiply. A block of threads keeps a tile of sums in registers, and feeds it slices through shared memory.
#pragma once
#include "common.cuh"

template <class T> struct __align__(16) Quad { T at[4]; };

// One thread's share of loading one side of a tile: some quads of one line, in every slice.
template <class T, int LINES, int SLICE> struct Loader {
  static constexpr int PARTS = THREADS / LINES, QUADS = SLICE / 4 / PARTS;
  int line, part;
  const T* values;  // null beyond the last line
  i64 step;
  Quad<T> held[QUADS];

  // start(line) points to a line, whose values are `step` apart. Neighbouring threads read neighbouring memory.
  template <class Start> __device__ Loader(int lines, i64 step, Start start) : step(step) {
    line = step == 1 ? threadIdx.x / PARTS : threadIdx.x % LINES;
    part = step == 1 ? threadIdx.x % PARTS : threadIdx.x / LINES;
    values = line < lines ? start(line) : nullptr;
  }
  __device__ int k_of(int quad) const { return (quad * PARTS + part) * 4; }

  __device__ void fetch(i64 first, i64 depth) {
    bool is_aligned = step == 1 && reinterpret_cast<unsigned long long>(values) % 16 == 0;
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++) {
      i64 k = first + k_of(quad), left = values ? depth - k : 0;
      if (left >= 4 && is_aligned) held[quad] = *reinterpret_cast<const Quad<T>*>(values + k);
      else
        for (int i = 0; i < 4; i++) held[quad].at[i] = i < left ? values[(k + i) * step] : T(0);
    }
  }
};

// On the ordinary cores. A thread has 4x4 sums in each 64x64 of the tile.
template <class Number, int TILE_ROWS, int TILE_COLS> struct PlainTile {
  typedef Number T;
  static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, SLICE = 16, BAND = 16;
  template <int LINES> struct __align__(16) Staged { T at[SLICE][LINES + 4]; };  // padded against bank conflicts
  T sums[ROWS / 16][COLS / 16] = {};

  __device__ static T round(T value) { return value; }

  template <int LINES> __device__ static void stage(Staged<LINES>& to, int line, int k, const Quad<T>& quad) {
    for (int i = 0; i < 4; i++) to.at[k + i][line] = quad.at[i];
  }

  __device__ void multiply(const Staged<ROWS>& left, const Staged<COLS>& right, int rows, int cols) {
    int row = threadIdx.x / 16 * 4, col = threadIdx.x % 16 * 4;
    if (row >= rows || col >= cols) return;
#pragma unroll
    for (int k = 0; k < SLICE; k++) {
      Quad<T> a[ROWS / 64], b[COLS / 64];
      for (int i = 0; i < ROWS / 64; i++) a[i] = *reinterpret_cast<const Quad<T>*>(&left.at[k][64 * i + row]);
      for (int j = 0; j < COLS / 64; j++) b[j] = *reinterpret_cast<const Quad<T>*>(&right.at[k][64 * j + col]);
#pragma unroll
      for (int i = 0; i < ROWS / 16; i++)
#pragma unroll
        for (int j = 0; j < COLS / 16; j++) sums[i][j] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
    }
  }

  // Puts this thread's sums of one turn into the band, whose row `line` is row_of(turn, line) of the tile.
  __device__ void spill(int turn, T (&band)[BAND][COLS]) const {
#pragma unroll
    for (int j = 0; j < COLS / 16; j++) band[threadIdx.x / 16][j / 4 * 64 + threadIdx.x % 16 * 4 + j % 4] = sums[turn][j];
  }
  __device__ static int row_of(int turn, int line) { return turn / 4 * 64 + line * 4 + turn % 4; }
};

#ifdef __CUDA_ARCH__  // the stand-in driver has its own three
__device__ inline unsigned pack_halves(float low, float high) {
  unsigned pair;
  asm("{ .reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}
__device__ inline float nearest_half(float value) {
  asm("{ .reg .f16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h; }" : "+f"(value));
  return value;
}
__device__ inline void mma_16x8x8(float (&sums)[4], unsigned upper, unsigned lower, unsigned right) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(upper), "r"(lower), "r"(right));
}
#endif

// On tensor cores: f32 operands are rounded to f16 as they are staged, and summed in f32. A warp has 32 rows and half
// the columns. In each 16x8 of those, lane 4g + p has columns 2p and 2p + 1 of rows g and g + 8.
template <int TILE_COLS> struct HalfTile {
  typedef float T;
  static constexpr int ROWS = 128, COLS = TILE_COLS, SLICE = 32, BAND = 32;
  template <int LINES> struct __align__(16) Staged { unsigned pairs[LINES][SLICE / 2 + 4]; };
  float sums[2][COLS / 16][4] = {};

  __device__ static float round(float value) { return nearest_half(value); }

  template <int LINES> __device__ static void stage(Staged<LINES>& to, int line, int k, const Quad<float>& quad) {
    for (int i = 0; i < 2; i++) to.pairs[line][k / 2 + i] = pack_halves(quad.at[2 * i], quad.at[2 * i + 1]);
  }

  __device__ void multiply(const Staged<ROWS>& left, const Staged<COLS>& right, int rows, int cols) {
    int warp = threadIdx.x / WARP, top = warp / 2 * 32, start = warp % 2 * COLS / 2, g = threadIdx.x % WARP / 4;
    if (top >= rows || start >= cols) return;
#pragma unroll
    for (int step = 0; step < SLICE / 8; step++) {
      int pair = 4 * step + threadIdx.x % 4;
      unsigned a[4];
      for (int i = 0; i < 4; i++) a[i] = left.pairs[top + 8 * i + g][pair];
#pragma unroll
      for (int j = 0; j < COLS / 16; j++) {
        unsigned b = right.pairs[start + 8 * j + g][pair];
        for (int i = 0; i < 2; i++) mma_16x8x8(sums[i][j], a[2 * i], a[2 * i + 1], b);
      }
    }
  }

  __device__ void spill(int turn, float (&band)[BAND][COLS]) const {
    int warp = threadIdx.x / WARP, col = warp % 2 * COLS / 2 + threadIdx.x % 4 * 2;
#pragma unroll
    for (int j = 0; j < COLS / 16; j++)
      for (int i = 0; i < 2; i++) band[warp / 2 * 8 + threadIdx.x % WARP / 4][col + 8 * j + i] = sums[turn / 2][j][turn % 2 * 2 + i];
  }
  __device__ static int row_of(int turn, int line) { return line / 8 * 32 + turn * 8 + line % 8; }
};

template <class Tile> struct Slice {
  typename Tile::template Staged<Tile::ROWS> left;
  typename Tile::template Staged<Tile::COLS> right;
};
template <class Tile> union Shared {
  Slice<Tile> slices[2];
  typename Tile::T band[Tile::BAND][Tile::COLS];
};
template <class Tile> __device__ Shared<Tile>& shared_of() {
  __shared__ Shared<Tile> shared;
  return shared;
}

// One side of a product: start(line) points to a line, whose values are `step` apart.
template <class Start> struct Side { int lines; i64 step; Start start; };
template <class Start> __device__ Side<Start> side(int lines, i64 step, Start start) { return {lines, step, start}; }

// tile += left * right^T. The next slice is fetched into registers while this one is multiplied, and the two take turns
// in shared memory, so that a slice needs one barrier.
template <class Tile, class Left, class Right> __device__ void add_product(Tile& tile, Left left, Right right, i64 depth) {
  Loader<typename Tile::T, Tile::ROWS, Tile::SLICE> a(left.lines, left.step, left.start);
  Loader<typename Tile::T, Tile::COLS, Tile::SLICE> b(right.lines, right.step, right.start);
  a.fetch(0, depth), b.fetch(0, depth);
  for (i64 first = 0; first < depth; first += Tile::SLICE) {
    Slice<Tile>& slice = shared_of<Tile>().slices[int(first) / Tile::SLICE & 1];
#pragma unroll
    for (int quad = 0; quad < a.QUADS; quad++) Tile::stage(slice.left, a.line, a.k_of(quad), a.held[quad]);
#pragma unroll
    for (int quad = 0; quad < b.QUADS; quad++) Tile::stage(slice.right, b.line, b.k_of(quad), b.held[quad]);
    __syncthreads();
    a.fetch(first + Tile::SLICE, depth), b.fetch(first + Tile::SLICE, depth);
    tile.multiply(slice.left, slice.right, left.lines, right.lines);
  }
  __syncthreads();
}

// The sums pass through shared memory, so that a warp stores neighbouring columns and `store` is compiled only once.
template <class Tile, class Store> __device__ void store_tile(const Tile& tile, int rows, int cols, Store store) {
  constexpr int TURNS = Tile::ROWS / Tile::BAND;
  auto& band = shared_of<Tile>().band;
#pragma unroll 1
  for (int turn = 0; turn < TURNS && Tile::row_of(turn, 0) < rows; turn++) {
#pragma unroll
    for (int constant = 0; constant < TURNS; constant++)  // a variable index would move the sums out of the registers
      if (constant == turn) tile.spill(constant, band);
    __syncthreads();
#pragma unroll 1
    for (int at = threadIdx.x; at < Tile::BAND * Tile::COLS; at += THREADS) {
      int row = Tile::row_of(turn, at / Tile::COLS), col = at % Tile::COLS;
      if (row < rows && col < cols) store(row, col, band[at / Tile::COLS][col]);
    }
    __syncthreads();
  }
}
