// Stages the slices of a product through registers, which any GPU can do, with any strides.
//
// The last slice may be short, and goes first, so that the loop has no edge to test. For slices of
// 16 and a depth of 40:
//
//   fetch k 32..39 and 8 zeros into registers
//   stage it in buffer 0, barrier, fetch k 0..15,   multiply from buffer 0
//   stage it in buffer 1, barrier, fetch k 16..31,  multiply from buffer 1
//   stage it in buffer 0, barrier,                  multiply from buffer 0
//
// A fast thread never overwrites the buffer that a slow one still reads, so one barrier for each
// slice is enough. Besides what tiles.cuh lists, the tile has:
//
//   SLICE                               the depth of a slice
//   Staged<LINES>                       one side's slice in shared memory
//   stage(staged, line, k, quad)        puts depths k to k + 3 of a line there
//   multiply(left, right)               adds a slice's products
#pragma once
#include "tiles.cuh"

// One thread's share of loading one side. PARTS threads share a line, and each of them takes every
// PARTS-th quad of a slice.
template <class T, int LINES, int SLICE>
struct Loader {
  static constexpr int PARTS = THREADS / LINES;
  static constexpr int QUADS = SLICE / 4 / PARTS;
  static constexpr int QUAD_STEP = 4 * PARTS;
  int line;
  int first_k;    // where in a slice its first quad begins
  const T* next;  // that quad of the next whole slice
  i64 stride;
  bool loads_quads;
  Quad<T> fetched[QUADS];

  // Neighbouring threads should read neighbouring memory. So they share a line if its values are
  // adjacent, and otherwise take neighbouring lines.
  template <class Start>
  __device__ explicit Loader(Side<T, Start> side) : stride(side.stride) {
    line = stride == 1 ? threadIdx.x / PARTS : threadIdx.x % LINES;
    first_k = 4 * (stride == 1 ? threadIdx.x % PARTS : threadIdx.x / LINES);
    next = side.line(line) + first_k * stride;
    loads_quads = stride == 1 && is_aligned(next);
  }

  // Reads the `length` depths from `start` on, and zeros for the rest of the slice.
  __device__ void fetch_last(int start, int length) {
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++) {
      const T* values = in_global_memory(next + (i64(start) + quad * QUAD_STEP) * stride);
      int count = count_before(length, first_k + quad * QUAD_STEP, 4);
      if (loads_quads && count == 4) {
        fetched[quad] = load_quad(values);
      } else {
        for (int i = 0; i < 4; i++) fetched[quad].at[i] = i < count ? values[i * stride] : T();
      }
    }
  }

  __device__ void fetch_next() {
    const T* values = in_global_memory(next);
    if (loads_quads) {
      for (int quad = 0; quad < QUADS; quad++) fetched[quad] = load_quad(values + quad * QUAD_STEP);
    } else {
      for (int quad = 0; quad < QUADS; quad++) {
        for (int i = 0; i < 4; i++) fetched[quad].at[i] = values[(quad * QUAD_STEP + i) * stride];
      }
    }
    next += SLICE * stride;
  }

  // Copies what was fetched last into shared memory.
  template <class Tile, class Staged>
  __device__ void stage(Staged& staged) const {
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++) {
      Tile::stage(staged, line, first_k + quad * QUAD_STEP, fetched[quad]);
    }
  }
};

// The slices are done with before the sums are stored, so the band reuses their memory.
template <class Tile>
union StagingMemory {
  struct Slice {
    typename Tile::template Staged<Tile::ROWS> left;
    typename Tile::template Staged<Tile::COLS> right;
  } slices[2];
  Band<typename Tile::Precision::Sum, Tile::COLS> band;
};

template <class Tile, class Left, class Right>
__device__ void add_staged_product(Tile& tile, Left left, Right right, int depth) {
  Loader<typename Left::Value, Tile::ROWS, Tile::SLICE> left_loader(left);
  Loader<typename Right::Value, Tile::COLS, Tile::SLICE> right_loader(right);
  bool is_needed = Tile::is_needed(left.lines, right.lines);
  int whole_slices = (depth - 1) / Tile::SLICE;
  int last_start = whole_slices * Tile::SLICE;
  left_loader.fetch_last(last_start, depth - last_start);
  right_loader.fetch_last(last_start, depth - last_start);
#pragma unroll 1
  for (int unfetched = whole_slices; unfetched >= 0; unfetched--) {
    auto& slice = shared<StagingMemory<Tile>>().slices[unfetched & 1];
    left_loader.template stage<Tile>(slice.left);
    right_loader.template stage<Tile>(slice.right);
    __syncthreads();
    if (unfetched > 0) {
      left_loader.fetch_next();
      right_loader.fetch_next();
    }
    if (is_needed) tile.multiply(slice.left, slice.right);
  }
  __syncthreads();
}
