// The tiled multiply.
//
// A thread block computes one tile of a product, and keeps the tile's sums in its registers. A
// "line" is a row of the left matrix or a column of the right one. The "depth" is the length of a
// line, and k counts along it. The block walks the depth one slice at a time. Its threads first copy
// the slice of all lines into shared memory ("stage" it), and then all multiply from there. So each
// value is read from device memory once for a tile, and not once for each sum.
//
// For a tile of 64 x 64, slices of 16 and a depth of 40:
//
//   fetch k 0..15 into registers
//   stage it in buffer 0, barrier, fetch k 16..31,              multiply from buffer 0
//   stage it in buffer 1, barrier, fetch k 32..39 and 8 zeros,  multiply from buffer 1
//   stage it in buffer 0, barrier,                              multiply from buffer 0
//   store the sums, one band of 16 rows at a time
//
// The code here works with any Tile (plain_tile.cuh, half_tile.cuh) that has:
//
//   T, ROWS, COLS                       the type of the values, and the tile's size
//   SLICE, BAND                         the depth of a slice, and the rows of a band
//   Staged<LINES>                       one side's slice in shared memory
//   stage(staged, line, k, quad)        puts depths k to k + 3 of a line there
//   multiply(left, right, rows, cols)   adds a slice's products; rows x cols sums are wanted
//   write_band(turn, band)              copies this thread's sums for one band into shared memory
//   tile_row(turn, band_row)            says which row of the tile a row of that band is
//   round(value)                        gives an operand as `multiply` would see it
#pragma once
#include "common.cuh"

// Four neighbouring values, aligned so that they move with 16-byte loads.
template <class T>
struct __align__(16) Quad {
  T at[4];
};

template <class T>
__device__ Quad<T> load_quad(const T* aligned) {
  return *reinterpret_cast<const Quad<T>*>(aligned);
}

// One side of a tile's product. start(line) points to a line, whose values are `stride` apart.
template <class Start>
struct Side {
  int lines;
  i64 stride;
  Start start;
};

template <class Start>
__device__ Side<Start> make_side(int lines, i64 stride, Start start) {
  return {lines, stride, start};
}

// One thread's share of loading one side. PARTS threads share a line, and each of them takes every
// PARTS-th quad of a slice.
template <class T, int LINES, int SLICE>
struct Loader {
  static constexpr int PARTS = THREADS / LINES;
  static constexpr int QUADS = SLICE / 4 / PARTS;
  int line;
  int part;
  const T* values;  // null if the side has too few lines for this thread
  i64 stride;
  Quad<T> fetched[QUADS];

  // Neighbouring threads should read neighbouring memory. So they share a line if its values are
  // adjacent, and otherwise take neighbouring lines.
  template <class Start>
  __device__ explicit Loader(Side<Start> side) : stride(side.stride) {
    line = stride == 1 ? threadIdx.x / PARTS : threadIdx.x % LINES;
    part = stride == 1 ? threadIdx.x % PARTS : threadIdx.x / LINES;
    values = line < side.lines ? side.start(line) : nullptr;
  }

  // Where in a slice one of this thread's quads begins.
  __device__ int k_of(int quad) const { return (quad * PARTS + part) * 4; }

  // Reads the slice that begins at first_k into registers. What lies beyond the side becomes 0.
  __device__ void fetch(i64 first_k, i64 depth) {
    bool is_aligned = stride == 1 && reinterpret_cast<unsigned long long>(values) % 16 == 0;
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++) {
      i64 k = first_k + k_of(quad);
      i64 remaining = values ? depth - k : 0;
      if (remaining >= 4 && is_aligned) {
        fetched[quad] = *reinterpret_cast<const Quad<T>*>(values + k);
      } else {
        for (int i = 0; i < 4; i++) {
          fetched[quad].at[i] = i < remaining ? values[(k + i) * stride] : T(0);
        }
      }
    }
  }

  // Copies what was fetched last into shared memory.
  template <class Tile, class Staged>
  __device__ void stage(Staged& staged) const {
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++) Tile::stage(staged, line, k_of(quad), fetched[quad]);
  }
};

template <class Tile>
struct Slice {
  typename Tile::template Staged<Tile::ROWS> left;
  typename Tile::template Staged<Tile::COLS> right;
};

// The slices are done with before the sums are stored, so the band reuses their memory.
template <class Tile>
union SharedMemory {
  Slice<Tile> slices[2];
  typename Tile::T band[Tile::BAND][Tile::COLS];
};

template <class Tile>
__device__ SharedMemory<Tile>& shared_memory() {
  __shared__ SharedMemory<Tile> memory;
  return memory;
}

// Adds to each sum of the tile the dot product of its line of `left` and its line of `right`. All
// threads of the block must call it.
//
// The next slice is fetched while this one is multiplied. Slices alternate between two buffers, so a
// fast thread never overwrites what a slow one still reads, and one barrier for each slice is enough.
template <class Tile, class Left, class Right>
__device__ void add_product(Tile& tile, Left left, Right right, i64 depth) {
  Loader<typename Tile::T, Tile::ROWS, Tile::SLICE> left_loader(left);
  Loader<typename Tile::T, Tile::COLS, Tile::SLICE> right_loader(right);
  left_loader.fetch(0, depth);
  right_loader.fetch(0, depth);
  for (i64 first_k = 0; first_k < depth; first_k += Tile::SLICE) {
    int buffer = (int(first_k) / Tile::SLICE) & 1;
    Slice<Tile>& slice = shared_memory<Tile>().slices[buffer];
    left_loader.template stage<Tile>(slice.left);
    right_loader.template stage<Tile>(slice.right);
    __syncthreads();
    left_loader.fetch(first_k + Tile::SLICE, depth);
    right_loader.fetch(first_k + Tile::SLICE, depth);
    tile.multiply(slice.left, slice.right, left.lines, right.lines);
  }
  __syncthreads();
}

// Calls store(row, col, sum) for the first rows x cols sums. All threads of the block must call it.
//
// The sums pass through shared memory, a band of rows in each turn. That lets a warp store
// neighbouring columns, and `store`, which may be long, is compiled once and not for each register.
template <class Tile, class Store>
__device__ void store_tile(const Tile& tile, int rows, int cols, Store store) {
  constexpr int TURNS = Tile::ROWS / Tile::BAND;
  auto& band = shared_memory<Tile>().band;
#pragma unroll 1
  for (int turn = 0; turn < TURNS && Tile::tile_row(turn, 0) < rows; turn++) {
    // Registers cannot be indexed by a variable, so this loop unrolls into a test for each turn.
#pragma unroll
    for (int constant_turn = 0; constant_turn < TURNS; constant_turn++) {
      if (constant_turn == turn) tile.write_band(constant_turn, band);
    }
    __syncthreads();
#pragma unroll 1
    for (int element = threadIdx.x; element < Tile::BAND * Tile::COLS; element += THREADS) {
      int band_row = element / Tile::COLS;
      int row = Tile::tile_row(turn, band_row);
      int col = element % Tile::COLS;
      if (row < rows && col < cols) store(row, col, band[band_row][col]);
    }
    __syncthreads();
  }
}
