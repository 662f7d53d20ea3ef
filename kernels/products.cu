// Products in which one matrix is block-diagonal. A dense matrix is the case of one block.
#include "panels.cuh"

// out = alpha * a * blocks + beta * out
template <class T> struct ByBlocks { Strided<T> out; Strided<const T> a; const T* blocks; Panels table; double alpha, beta; };

template <class T> __device__ void by_blocks(const ByBlocks<T>& args) {
  multiply_panels<PlainTile<T, 64, 64>>(args.table, args.blocks, args.out.rows, args.a.col_stride,
                  [&](int, i64 row) { return &args.a(row, 0); },
                  [&](i64 row, i64 col, T sum) { blend(args.out(row, col), T(args.alpha), sum, T(args.beta)); });
}
BOTH_PRECISIONS(by_blocks, ByBlocks)

// Up to a tile of one block: where they lie in the output and in the partial sums, and where in the product.
struct Piece { i64 out, stride, partial; int row, col, rows, cols; };

// out = alpha * a * b + beta * out + bias, inside the blocks. With few jobs the inner dimension is split along blockIdx.y
// into partial sums, which sum_splits then adds in a fixed order.
template <class T> struct IntoBlocks {
  T *out, *partials;
  const T* bias;  // one for each column of the product, or null
  Strided<const T> a, b;
  const Job* jobs;
  const Piece* pieces;
  i64 elements, splits, split_depth;
  double alpha, beta;

  __device__ void finish(const Piece& piece, int row, int col, T sum) const {
    T& value = out[piece.out + row * piece.stride + col];
    blend(value, T(alpha), sum, T(beta));
    if (bias) value += bias[piece.col + col];
  }
};

template <class Tile, class T> __device__ void into_tiles(const IntoBlocks<T>& args) {
  Job job = args.jobs[blockIdx.x];
  i64 first = blockIdx.y * args.split_depth, rest = args.a.cols - first;
  i64 depth = rest < args.split_depth ? rest : args.split_depth;
  auto store = [&](const Piece& piece, int row, int col, T sum) {
    if (args.splits > 1) args.partials[blockIdx.y * args.elements + piece.partial + row * piece.cols + col] = sum;
    else args.finish(piece, row, col, sum);
  };
  if (job.thin) {  // each lane has one element, and the warps share its inner dimension
    __shared__ T shares[WARPS][WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    Piece piece = args.pieces[job.first + (lane < job.thin ? lane : 0)];
    T sum = 0;
    for (i64 k = first + warp; k < first + depth; k += WARPS) sum += Tile::round(args.a(piece.row, k)) * Tile::round(args.b(k, piece.col));
    shares[warp][lane] = sum;
    __syncthreads();
    if (warp > 0 || lane >= job.thin) return;
    for (int other = 1; other < WARPS; other++) sum += shares[other][lane];
    return store(piece, 0, 0, sum);
  }
  Piece piece = args.pieces[job.first];
  Tile tile;
  auto left = side(piece.rows, args.a.col_stride, [&](int row) { return &args.a(piece.row + row, first); });
  auto right = side(piece.cols, args.b.row_stride, [&](int col) { return &args.b(first, piece.col + col); });
  add_product(tile, left, right, depth);
  store_tile(tile, piece.rows, piece.cols, [&](int row, int col, T sum) { store(piece, row, col, sum); });
}
TILED_ENTRY into_blocks_f32(IntoBlocks<float> args) { into_tiles<PlainTile<float, 64, 64>>(args); }
TILED_ENTRY into_blocks_f64(IntoBlocks<double> args) { into_tiles<PlainTile<double, 64, 64>>(args); }
TILED_ENTRY into_large_tiles_f32(IntoBlocks<float> args) { into_tiles<PlainTile<float, 128, 128>>(args); }
TILED_ENTRY into_large_tiles_f16(IntoBlocks<float> args) { into_tiles<HalfTile<128>>(args); }

template <class T> __device__ void sum_splits(const IntoBlocks<T>& args) {
  Job job = args.jobs[blockIdx.x];
  if (job.thin && int(threadIdx.x) >= job.thin) return;
  Piece piece = args.pieces[job.first + (job.thin ? threadIdx.x : 0)];
  for (int at = job.thin ? 0 : threadIdx.x; at < piece.rows * piece.cols; at += THREADS) {
    T sum = 0;
    for (i64 split = 0; split < args.splits; split++) sum += args.partials[split * args.elements + piece.partial + at];
    args.finish(piece, at / piece.cols, at % piece.cols, sum);
  }
}
BOTH_PRECISIONS(sum_splits, IntoBlocks)
