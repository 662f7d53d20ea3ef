// The products of CuMatrix, CuBlockMatrix and CuTensor in f32 and f64. However many blocks or
// matrices there are, one launch covers them all.
#include "batch.cuh"
#include "panels.cuh"
#include "plain_tile.cuh"

template <class T>
using SmallTile = PlainTile<FullPrecision<T>, 64, 64>;

// out = alpha * a * b + beta * out, where b is block-diagonal. This is a Product of panels.cuh.
template <class T>
struct ByBlocksArgs {
  typedef T Input;
  typedef T Weight;
  Strided<T> out;  // Its columns are adjacent.
  Strided<const T> a;
  const T* b_values;
  PanelTable b_table;
  Blend blend;

  __device__ const T* input(int /* tap */, i64 row) const { return &a(row, 0); }
  __device__ i64 input_stride() const { return a.col_stride; }
  __device__ const T* weights() const { return b_values; }
  __device__ static i64 weight_stride(const Panel& panel) { return panel.depth_stride; }
  __device__ BlendWriter<T> writer(i64 first_row, int col, int count) const {
    T* first = out.values + first_row * out.row_stride + col;
    return {first, out.row_stride, count, T(blend.alpha), T(blend.beta), /* bias */ {}};
  }
};
static_assert(sizeof(ByBlocksArgs<float>) == 136);

TILED_ENTRY by_blocks_f32(ByBlocksArgs<float> args) {
  multiply_panels<SmallTile<float>>(args, args.b_table, args.out.rows);
}
KERNEL_ENTRY by_blocks_f64(ByBlocksArgs<double> args) {
  multiply_panels<SmallTile<double>>(args, args.b_table, args.out.rows);
}

TILED_ENTRY batch_f32(BatchArgs<float> args) { multiply_batch<SmallTile<float>>(args); }
KERNEL_ENTRY batch_f64(BatchArgs<double> args) { multiply_batch<SmallTile<double>>(args); }
TILED_ENTRY batch_large(BatchArgs<float> args) {
  multiply_batch<PlainTile<FullPrecision<float>, 128, 128>>(args);
}

// Adds the partial sums of all splits, and stores the totals. blockIdx.x picks the job.
template <class T>
__device__ void sum_splits(const BatchOutput<T>& out) {
  int lanes = out.pieces.lanes();
  // In a lane job each thread has a piece of one element. In a tile job all threads share a piece.
  if (lanes && int(threadIdx.x) >= lanes) return;
  Piece piece = out.pieces.piece(lanes ? threadIdx.x : 0);
  int first_element = lanes ? 0 : threadIdx.x;
  for (int element = first_element; element < piece.rows * piece.cols; element += THREADS) {
    T sum = 0;
    for (i64 split = 0; split < out.splits; split++) {
      sum += out.partials[split * out.elements + piece.partial_start + element];
    }
    store_one(out.total_writer(piece, element % piece.cols, 1), element / piece.cols, sum);
  }
}
KERNEL_ENTRY sum_splits_f32(BatchOutput<float> args) { sum_splits(args); }
KERNEL_ENTRY sum_splits_f64(BatchOutput<double> args) { sum_splits(args); }
