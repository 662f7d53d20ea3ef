// A batch of products, cut into pieces by src/cuda/pieces.rs. A dense product is a batch of one.
#pragma once
#include "jobs.cuh"
#include "tiles.cuh"

// At most one tile of one product: `rows` rows of a matrix of the stack a, from a_row on, times
// `cols` columns of a matrix of the stack b, from b_col on.
struct Piece {
  i64 out_start;
  i64 out_stride;
  i64 partial_start;  // where the piece lies among the partial sums of one split
  int a_matrix;
  int a_row;
  int b_matrix;
  int b_col;
  int rows;
  int cols;
};
static_assert(sizeof(Piece) == 48);

// Products whose results all have rows x cols elements, and follow each other. Their pieces are
// worked out and not listed, so a launch needs no table. Pieces of 1 x 1 are for lane jobs.
struct EqualProducts {
  i64 out_start;
  i64 out_stride;
  i64 piece_count;
  int rows;
  int cols;
  int piece_rows;
  int piece_cols;
  int a_repeats;  // Product i multiplies matrix i / a_repeats of a by matrix i % b_count of b.
  int b_count;

  // Pieces are numbered down the columns of a strip of 8 rows of pieces. Those that run at the same
  // time then share most of their lines, and find them in the L2 cache.
  __device__ Piece piece(i64 index) const {
    constexpr int STRIP = 8;
    i64 down = (i64(rows) + piece_rows - 1) / piece_rows;
    i64 across = (i64(cols) + piece_cols - 1) / piece_cols;
    int product = index / (down * across);
    i64 in_product = index % (down * across);
    int strip_start = in_product / (STRIP * across) * STRIP;
    int strip_height = smaller<i64>(STRIP, down - strip_start);
    i64 in_strip = in_product - strip_start * across;
    int row = (strip_start + in_strip % strip_height) * piece_rows;
    int col = in_strip / strip_height * piece_cols;

    Piece piece;
    piece.a_matrix = product / a_repeats;
    piece.a_row = row;
    piece.b_matrix = product % b_count;
    piece.b_col = col;
    piece.rows = smaller(piece_rows, rows - row);
    piece.cols = smaller(piece_cols, cols - col);
    i64 rows_before = i64(product) * rows + row;
    piece.out_start = out_start + rows_before * out_stride + col;
    piece.out_stride = out_stride;
    piece.partial_start = rows_before * cols + i64(col) * piece.rows;
    return piece;
  }
};
static_assert(sizeof(EqualProducts) == 48);

// The pieces of a batch, and the job of thread block blockIdx.x among them.
struct BatchPieces {
  const Job* jobs;  // null if the products are equal
  const Piece* table;
  EqualProducts equal;

  // The number of pieces of a lane job, and 0 for a tile job.
  __device__ int lanes() const {
    if (jobs) return jobs[blockIdx.x].lanes;
    if (equal.piece_rows > 1) return 0;
    return smaller<i64>(WARP, equal.piece_count - i64(blockIdx.x) * WARP);
  }

  // A tile job's one piece is that of lane 0.
  __device__ Piece piece(int lane) const {
    if (jobs) return table[jobs[blockIdx.x].first_entry + lane];
    return equal.piece(equal.piece_rows > 1 ? blockIdx.x : i64(blockIdx.x) * WARP + lane);
  }
};
static_assert(sizeof(BatchPieces) == 64);

// Where the sums of a batch go.
//
// If there are too few jobs to fill the GPU, the depth is cut into `splits` ranges along blockIdx.y.
// Each writes partial sums, which sum_splits then adds in a fixed order. Atomic additions would
// make the rounding differ from run to run.
template <class T>
struct BatchOutput {
  BatchPieces pieces;
  T* values;
  const T* bias;  // one for each column of b, or null
  Blend blend;
  T* partials;   // splits x elements, or null if there is one split
  i64 elements;  // of all pieces together
  i64 splits;

  // Takes the sums over the whole depth, for `count` columns of a piece from `col` on.
  __device__ BlendWriter<T> total_writer(const Piece& piece, int col, int count) const {
    Quad<T> biases = bias ? load_some(bias + piece.b_col + col, count) : Quad<T>();
    T* out = values + piece.out_start + col;
    return {out, piece.out_stride, count, T(blend.alpha), T(blend.beta), biases};
  }

  // Takes the sums over this thread block's range of the depth.
  __device__ BlendWriter<T> writer(const Piece& piece, int col, int count) const {
    if (splits == 1) return total_writer(piece, col, count);
    T* out = partials + blockIdx.y * elements + piece.partial_start + col;
    return {out, piece.cols, count, /* alpha */ 1, /* beta */ 0, /* bias */ {}};
  }
};
static_assert(sizeof(BatchOutput<float>) == 120);

// out = alpha * a * b + beta * out + bias, for each piece.
template <class T, class Operand = T>
struct BatchArgs {
  BatchOutput<T> out;
  Strided<const Operand> a;  // the first matrix of each stack
  Strided<const Operand> b;
  i64 split_depth;
};
static_assert(sizeof(BatchArgs<float>) == 208);

// Matrix `index` of a stack, whose matrices follow `first` with no gaps.
template <class T>
__device__ Strided<T> matrix_of_stack(Strided<T> first, int index) {
  first.values += index * (first.rows * first.cols);
  return first;
}

// A lane job. Each lane has one element. The warps take the depths in turn, and warp 0 adds up.
template <class Tile, class T, class Operand>
__device__ void batch_by_lanes(const BatchArgs<T, Operand>& args, i64 first_k, int depth) {
  typedef typename Tile::Precision Precision;
  auto& warp_sums = Tile::band().at;
  int lanes = args.out.pieces.lanes();
  int lane = threadIdx.x % WARP;
  int warp = threadIdx.x / WARP;
  // A spare lane repeats the first piece, since it must reach the barrier too.
  Piece piece = args.out.pieces.piece(lane < lanes ? lane : 0);
  auto a = matrix_of_stack(args.a, piece.a_matrix);
  auto b = matrix_of_stack(args.b, piece.b_matrix);
  T sum = 0;
  for (i64 k = first_k + warp; k < first_k + depth; k += WARPS) {
    sum += Precision::operand(a(piece.a_row, k)) * Precision::operand(b(k, piece.b_col));
  }
  warp_sums[warp][lane] = sum;
  __syncthreads();
  if (warp > 0 || lane >= lanes) return;
  for (int other = 1; other < WARPS; other++) sum += warp_sums[other][lane];
  store_one(args.out.writer(piece, 0, 1), 0, sum);
}

template <class Tile, class T, class Operand>
__device__ void batch_by_tile(const BatchArgs<T, Operand>& args, i64 first_k, int depth) {
  // In shared memory the piece takes no registers while the tile is multiplied.
  Piece& piece = shared<Piece>();
  if (threadIdx.x == 0) piece = args.out.pieces.piece(0);
  __syncthreads();
  auto a = matrix_of_stack(args.a, piece.a_matrix);
  auto b = matrix_of_stack(args.b, piece.b_matrix);
  auto row_of_a = [&](int row) { return &a(piece.a_row + row, first_k); };
  auto col_of_b = [&](int col) { return &b(first_k, piece.b_col + col); };
  auto left = make_side<Operand>(piece.rows, a.col_stride, row_of_a);
  auto right = make_side<Operand>(piece.cols, b.row_stride, col_of_b);
  Tile tile;
  tile.add_product(left, right, depth);
  auto make_writer = [&](int col, int count) { return args.out.writer(piece, col, count); };
  store_tile(tile, piece.rows, piece.cols, make_writer);
}

// blockIdx.x picks the job, and blockIdx.y the range of the depth.
template <class Tile, class T, class Operand>
__device__ void multiply_batch(const BatchArgs<T, Operand>& args) {
  i64 first_k = blockIdx.y * args.split_depth;
  int depth = smaller(args.a.cols - first_k, args.split_depth);
  if (args.out.pieces.lanes()) {
    batch_by_lanes<Tile>(args, first_k, depth);
  } else {
    batch_by_tile<Tile>(args, first_k, depth);
  }
}
