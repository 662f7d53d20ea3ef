// Products with a sparse matrix, whose line `i` has the entries starts[i] to starts[i + 1].
#include "common.cuh"

struct Entry { unsigned index, position; };

template <class T> struct Sparse {
  const unsigned* starts;
  const Entry* entries;
  T* values;  // null for a pattern, whose elements are 1
  Strided<T> first, second;
  double alpha, beta;
};

// first = alpha * sparse * second + beta * first. Neighbouring threads store neighbouring elements.
template <class T> __device__ void sparse_by_dense(const Sparse<T>& args) {
  auto element = [&](i64 row, i64 col) {
    T sum = 0;
    for (unsigned at = args.starts[row]; at < args.starts[row + 1]; at++) {
      Entry entry = args.entries[at];
      sum += (args.values ? args.values[entry.position] : T(1)) * args.second(entry.index, col);
    }
    blend(args.first(row, col), T(args.alpha), sum, T(args.beta));
  };
  if (args.first.col_stride == 1) for_each_element(args.first.rows, args.first.cols, element);
  else for_each_element(args.first.cols, args.first.rows, [&](i64 col, i64 row) { element(row, col); });
}
BOTH_PRECISIONS(sparse_by_dense, Sparse)

// values = alpha * first * second^T + beta * values, with a warp for each element.
template <class T> __device__ void sparse_from_dense(const Sparse<T>& args) {
  for_each_by_warp(args.starts[args.first.rows], [&](i64 at, int lane) {
    i64 line = 0;
    for (i64 end = args.first.rows; end - line > 1;) {
      i64 middle = (line + end) / 2;
      (args.starts[middle] <= at ? line : end) = middle;
    }
    Entry entry = args.entries[at];
    T sum = warp_fold(ADD, T(0), args.first.cols, lane, [&](i64 k) { return args.first(line, k) * args.second(entry.index, k); });
    if (lane == 0) blend(args.values[entry.position], T(args.alpha), sum, T(args.beta));
  });
}
BOTH_PRECISIONS(sparse_from_dense, Sparse)
