// The tiled multiply.
//
// A thread block computes one tile of a product, and keeps the tile's sums in its registers. A
// "line" is a row of the left matrix or a column of the right one. The "depth" is the length of a
// line, and k counts along it. The block walks the depth one slice at a time. Its threads first copy
// the slice of all lines into shared memory ("stage" it), and then all multiply from there. So each
// value is read from device memory once for a tile, and not once for each sum.
//
// There are three kinds of tile: plain_tile.cuh, half_tile.cuh and pipelined_tile.cuh. Each has:
//
//   Precision, ROWS, COLS              one of the two below, and the tile's size
//   add_product(left, right, depth)    adds to each sum the dot product of its two lines
//   band()                             shared memory for BAND_ROWS rows of sums
//   write_band(turn)                   copies this thread's sums for one band there
//   tile_row(turn, band_row)           says which row of the tile a row of that band is
//
// All threads of the block must call add_product and store_tile.
#pragma once
#include "quads.cuh"

// Operands are multiplied as they are.
template <class Number>
struct FullPrecision {
  typedef Number Sum;
  __device__ static Sum operand(Number value) { return value; }
};

// Operands are rounded to f16, and their products are summed in f32.
struct HalfPrecision {
  typedef float Sum;
  __device__ static float operand(Half value) { return widen(value); }
  __device__ static float operand(float value) { return widen(nearest_half(value)); }
};

// One side of a tile's product. start(line) points to a line, whose values are `stride` apart.
template <class T, class Start>
struct Side {
  typedef T Value;
  int lines;
  i64 stride;
  Start start;

  // A line beyond the side repeats the last one. That saves a test at every load, and its sums are
  // never stored.
  __device__ const T* line(int index) const { return start(smaller(index, lines - 1)); }
};

template <class T, class Start>
__device__ Side<T, Start> make_side(int lines, i64 stride, Start start) {
  return {lines, stride, start};
}

// In every tile the 8 warps form 4 rows of 2, and each computes its own rectangle of sums.
template <int TILE_ROWS, int TILE_COLS>
struct WarpGrid {
  static constexpr int ROWS = TILE_ROWS;
  static constexpr int COLS = TILE_COLS;
  static constexpr int WARP_ROWS = ROWS / 4;
  static constexpr int WARP_COLS = COLS / 2;

  __device__ static int lane() { return threadIdx.x % WARP; }
  __device__ static int warp_row() { return threadIdx.x / WARP / 2; }
  __device__ static int first_row() { return warp_row() * WARP_ROWS; }
  __device__ static int first_col() { return threadIdx.x / WARP % 2 * WARP_COLS; }

  // Whether this warp has any of the first rows x cols sums.
  __device__ static bool is_needed(int rows, int cols) {
    return first_row() < rows && first_col() < cols;
  }
};

// A band has 8 rows from each row of warps.
constexpr int BAND_ROWS = 32;

// The padding spreads successive rows over the banks of shared memory.
template <class T, int COLS>
struct __align__(16) Band {
  T at[BAND_ROWS][COLS + 8];
};

// Stores the first rows x cols sums. make_writer(col, count) gives the *writer* of up to four
// neighbouring columns, which has:
//
//   read(row)                 loads what it needs for a row, such as the old output
//   write(row, sums, read)    makes the results from that and from the sums, and stores them
//
// The sums pass through shared memory, a band in each turn. So a warp stores whole cache lines, a
// thread keeps to the same columns, and the writer is not compiled once for each register.
template <class Tile, class MakeWriter>
__device__ void store_tile(const Tile& tile, int rows, int cols, MakeWriter make_writer) {
  constexpr int TURNS = Tile::ROWS / BAND_ROWS;
  constexpr int QUADS_ACROSS = Tile::COLS / 4;
  constexpr int ROW_STEP = THREADS / QUADS_ACROSS;
  constexpr int OWN_ROWS = BAND_ROWS / ROW_STEP;
  int first_band_row = threadIdx.x / QUADS_ACROSS;
  int col = threadIdx.x % QUADS_ACROSS * 4;
  auto writer = make_writer(col, count_before(cols, col, 4));
#pragma unroll 1
  for (int turn = 0; turn < TURNS && Tile::tile_row(turn, 0) < rows; turn++) {
    // All loads start before any is needed, so that their delays overlap.
    Quad<typename Tile::Precision::Sum> read[OWN_ROWS];
#pragma unroll
    for (int i = 0; i < OWN_ROWS; i++) {
      int row = Tile::tile_row(turn, first_band_row + i * ROW_STEP);
      read[i] = writer.read(smaller(row, rows - 1));
    }
    // Registers cannot be indexed by a variable, so this loop unrolls into a test for each turn.
#pragma unroll
    for (int constant_turn = 0; constant_turn < TURNS; constant_turn++) {
      if (constant_turn == turn) tile.write_band(constant_turn);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < OWN_ROWS; i++) {
      int band_row = first_band_row + i * ROW_STEP;
      int row = Tile::tile_row(turn, band_row);
      if (row < rows) writer.write(row, load_quad(&Tile::band().at[band_row][col]), read[i]);
    }
    __syncthreads();
  }
}

// Stores one sum, with the writer of its column.
template <class Writer, class T>
__device__ void store_one(const Writer& writer, int row, T sum) {
  writer.write(row, Quad<T>{{sum}}, writer.read(row));
}

// The writer for out = alpha * sums + beta * out + bias.
template <class T>
struct BlendWriter {
  T* out;  // its first column in row 0
  i64 stride;
  int count;
  T alpha;
  T beta;
  Quad<T> bias;

  // With beta 0 the old value is never read, so it may be NaN.
  __device__ Quad<T> read(int row) const {
    return beta == 0 ? Quad<T>() : load_some(out + row * stride, count);
  }

  __device__ void write(int row, Quad<T> sums, const Quad<T>& old) const {
    for (int i = 0; i < 4; i++) sums.at[i] = alpha * sums.at[i] + beta * old.at[i] + bias.at[i];
    store_some(out + row * stride, count, sums);
  }
};
