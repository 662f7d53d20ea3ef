// The products of CuMatrix, CuBlockMatrix and CuTensor. However many blocks or matrices there are,
// one launch covers them all.
#include "half_tile.cuh"
#include "panels.cuh"
#include "plain_tile.cuh"

// out = alpha * a * b + beta * out, where b is block-diagonal.
template <class T>
struct ByBlocksArgs {
  Strided<T> out;
  Strided<const T> a;
  const T* b_values;
  PanelTable b_table;
  Blend blend;
};
static_assert(sizeof(ByBlocksArgs<float>) == 128);

template <class T>
__device__ void by_blocks(const ByBlocksArgs<T>& args) {
  auto input = [&](int /* tap */, i64 row) { return &args.a(row, 0); };
  auto store = [&](i64 row, i64 col, T sum) { args.blend.store(args.out(row, col), sum); };
  multiply_panels<PlainTile<T, 64, 64>>(args.b_table, args.b_values, args.out.rows,
                                        args.a.col_stride, input, store);
}
KERNEL_ENTRY by_blocks_f32(ByBlocksArgs<float> args) { by_blocks(args); }
KERNEL_ENTRY by_blocks_f64(ByBlocksArgs<double> args) { by_blocks(args); }

// The rest of this file computes a batch of products, cut into pieces by src/cuda/pieces.rs.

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

// The pieces of a batch, and where their sums go.
//
// If there are too few jobs to fill the GPU, the depth is cut into `splits` ranges along blockIdx.y.
// Each writes partial sums, which sum_splits then adds in a fixed order. Atomic additions would
// make the rounding differ from run to run.
template <class T>
struct BatchOutput {
  const Job* jobs;
  const Piece* pieces;
  T* values;
  const T* bias;  // one for each column of b, or null
  Blend blend;
  T* partials;   // splits x elements, or null if there is one split
  i64 elements;  // of all pieces together
  i64 splits;

  __device__ void store_total(const Piece& piece, int row, int col, T sum) const {
    T& out = values[piece.out_start + row * piece.out_stride + col];
    blend.store(out, sum);
    if (bias) out += bias[piece.b_col + col];
  }

  // Takes the sum over this thread block's range of the depth.
  __device__ void store(const Piece& piece, int row, int col, T sum) const {
    if (splits > 1) {
      partials[blockIdx.y * elements + piece.partial_start + row * piece.cols + col] = sum;
    } else {
      store_total(piece, row, col, sum);
    }
  }
};
static_assert(sizeof(BatchOutput<float>) == 72);

// out = alpha * a * b + beta * out + bias, for each piece.
template <class T>
struct BatchArgs {
  BatchOutput<T> out;
  Strided<const T> a;  // the first matrix of each stack
  Strided<const T> b;
  i64 split_depth;
};
static_assert(sizeof(BatchArgs<float>) == 160);

// Matrix `index` of a stack, whose matrices follow `first` with no gaps.
template <class T>
__device__ Strided<T> matrix_of_stack(Strided<T> first, int index) {
  first.values += index * (first.rows * first.cols);
  return first;
}

// A lane job. Each lane has one element. The warps take the depths in turn, and warp 0 adds up.
template <class Tile, class T>
__device__ void batch_by_lanes(const BatchArgs<T>& args, Job job, i64 first_k, i64 depth) {
  __shared__ T warp_sums[WARPS][WARP];
  int lane = threadIdx.x % WARP;
  int warp = threadIdx.x / WARP;
  // A spare lane repeats the first entry, since it must reach the barrier too.
  Piece piece = args.out.pieces[job.first_entry + (lane < job.lanes ? lane : 0)];
  Strided<const T> a = matrix_of_stack(args.a, piece.a_matrix);
  Strided<const T> b = matrix_of_stack(args.b, piece.b_matrix);
  T sum = 0;
  for (i64 k = first_k + warp; k < first_k + depth; k += WARPS) {
    sum += Tile::round(a(piece.a_row, k)) * Tile::round(b(k, piece.b_col));
  }
  warp_sums[warp][lane] = sum;
  __syncthreads();
  if (warp > 0 || lane >= job.lanes) return;
  for (int other = 1; other < WARPS; other++) sum += warp_sums[other][lane];
  args.out.store(piece, 0, 0, sum);
}

template <class Tile, class T>
__device__ void batch_by_tile(const BatchArgs<T>& args, Job job, i64 first_k, i64 depth) {
  Piece piece = args.out.pieces[job.first_entry];
  Strided<const T> a = matrix_of_stack(args.a, piece.a_matrix);
  Strided<const T> b = matrix_of_stack(args.b, piece.b_matrix);
  auto row_of_a = [&](int row) { return &a(piece.a_row + row, first_k); };
  auto col_of_b = [&](int col) { return &b(first_k, piece.b_col + col); };
  Tile tile;
  add_product(tile, make_side(piece.rows, a.col_stride, row_of_a),
              make_side(piece.cols, b.row_stride, col_of_b), depth);
  store_tile(tile, piece.rows, piece.cols,
             [&](int row, int col, T sum) { args.out.store(piece, row, col, sum); });
}

// blockIdx.x picks the job, and blockIdx.y the range of the depth.
template <class Tile, class T>
__device__ void multiply_batch(const BatchArgs<T>& args) {
  Job job = args.out.jobs[blockIdx.x];
  i64 first_k = blockIdx.y * args.split_depth;
  i64 remaining = args.a.cols - first_k;
  i64 depth = remaining < args.split_depth ? remaining : args.split_depth;
  if (job.lanes) {
    batch_by_lanes<Tile>(args, job, first_k, depth);
  } else {
    batch_by_tile<Tile>(args, job, first_k, depth);
  }
}
TILED_ENTRY batch_f32(BatchArgs<float> args) { multiply_batch<PlainTile<float, 64, 64>>(args); }
TILED_ENTRY batch_f64(BatchArgs<double> args) { multiply_batch<PlainTile<double, 64, 64>>(args); }
TILED_ENTRY batch_large_f32(BatchArgs<float> args) {
  multiply_batch<PlainTile<float, 128, 128>>(args);
}
TILED_ENTRY batch_large_f16(BatchArgs<float> args) { multiply_batch<HalfTile<128>>(args); }

// Adds the partial sums of all splits, and stores the totals. blockIdx.x picks the job.
template <class T>
__device__ void sum_splits(const BatchOutput<T>& out) {
  Job job = out.jobs[blockIdx.x];
  // In a lane job each thread has a piece of one element. In a tile job all threads share a piece.
  if (job.lanes && int(threadIdx.x) >= job.lanes) return;
  Piece piece = out.pieces[job.first_entry + (job.lanes ? threadIdx.x : 0)];
  int first_element = job.lanes ? 0 : threadIdx.x;
  for (int element = first_element; element < piece.rows * piece.cols; element += THREADS) {
    T sum = 0;
    for (i64 split = 0; split < out.splits; split++) {
      sum += out.partials[split * out.elements + piece.partial_start + element];
    }
    out.store_total(piece, element / piece.cols, element % piece.cols, sum);
  }
}
KERNEL_ENTRY sum_splits_f32(BatchOutput<float> args) { sum_splits(args); }
KERNEL_ENTRY sum_splits_f64(BatchOutput<double> args) { sum_splits(args); }
