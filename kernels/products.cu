// Products in which one matrix is block-diagonal. A dense matrix is the case of one block.
#include "tiles.cuh"

// out = alpha * a * blocks + beta * out
template <class T> struct ByBlocks { Strided<T> out; Strided<const T> a; const T* blocks; Panels table; double alpha, beta; };

template <class T> __device__ void by_blocks(const ByBlocks<T>& args) {
  multiply_panels(args.table, args.blocks, args.out.rows, args.a.col_stride == 1,
                  [&](int, i64 row, i64 col) { return args.a(row, col); },
                  [&](i64 row, i64 col, T sum) { blend(args.out(row, col), T(args.alpha), sum, T(args.beta)); });
}
BOTH_PRECISIONS(by_blocks, ByBlocks)

// Up to 64x64 elements of one block: where they lie in the output and in the partial sums, and where in the product.
struct Piece { i64 out, stride, partial; int row, col, rows, cols; };

// out = alpha * a * b + beta * out, inside the blocks. With few jobs the inner dimension is split along blockIdx.y
// into partial sums, which sum_splits then adds in a fixed order.
template <class T> struct IntoBlocks {
  T *out, *partials;
  Strided<const T> a, b;
  const Job* jobs;
  const Piece* pieces;
  i64 elements, splits, split_depth;
  double alpha, beta;
};

template <class T> __device__ void into_blocks(const IntoBlocks<T>& args) {
  Job job = args.jobs[blockIdx.x];
  i64 first = blockIdx.y * args.split_depth, rest = args.a.cols - first;
  i64 depth = rest < args.split_depth ? rest : args.split_depth;
  auto store = [&](const Piece& piece, int row, int col, T sum) {
    if (args.splits > 1) args.partials[blockIdx.y * args.elements + piece.partial + row * piece.cols + col] = sum;
    else blend(args.out[piece.out + row * piece.stride + col], T(args.alpha), sum, T(args.beta));
  };
  if (job.thin) {  // each lane has one element, and the warps share its inner dimension
    __shared__ T shares[WARPS][WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    Piece piece = args.pieces[job.first + (lane < job.thin ? lane : 0)];
    T sum = 0;
    for (i64 k = first + warp; k < first + depth; k += WARPS) sum += args.a(piece.row, k) * args.b(k, piece.col);
    shares[warp][lane] = sum;
    __syncthreads();
    if (warp > 0 || lane >= job.thin) return;
    for (int other = 1; other < WARPS; other++) sum += shares[other][lane];
    return store(piece, 0, 0, sum);
  }
  Piece piece = args.pieces[job.first];
  T sums[EACH][EACH] = {};
  auto left = side(piece.rows, args.a.col_stride == 1, [&](int row, i64 k) { return args.a(piece.row + row, first + k); });
  auto right = side(piece.cols, args.b.row_stride == 1, [&](int col, i64 k) { return args.b(first + k, piece.col + col); });
  add_tile(sums, left, right, depth);
  store_tile(sums, piece.rows, piece.cols, [&](int row, int col, T sum) { store(piece, row, col, sum); });
}
BOTH_PRECISIONS(into_blocks, IntoBlocks)

template <class T> __device__ void sum_splits(const IntoBlocks<T>& args) {
  Job job = args.jobs[blockIdx.x];
  if (job.thin && int(threadIdx.x) >= job.thin) return;
  Piece piece = args.pieces[job.first + (job.thin ? threadIdx.x : 0)];
  for (int at = job.thin ? 0 : threadIdx.x; at < piece.rows * piece.cols; at += THREADS) {
    T sum = 0;
    for (i64 split = 0; split < args.splits; split++) sum += args.partials[split * args.elements + piece.partial + at];
    blend(args.out[piece.out + at / piece.cols * piece.stride + at % piece.cols], T(args.alpha), sum, T(args.beta));
  }
}
BOTH_PRECISIONS(sum_splits, IntoBlocks)
