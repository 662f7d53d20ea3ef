// Element, row and column operations on strided matrices.
#include "common.cuh"

// Each kernel says what it makes of `code` and the two numbers.
template <class T> struct Dense { Strided<T> out; Strided<const T> in; const unsigned* indexes; i64 code; double first, second; };

// out = function(out), with the function's parameters.
template <class T> __device__ void dense_map(const Dense<T>& args) {
  for_each_element(args.out.rows, args.out.cols, [&](i64 row, i64 col) {
    args.out(row, col) = apply_unary(args.code, T(args.first), T(args.second), args.out(row, col));
  });
}
BOTH_PRECISIONS(dense_map, Dense)

// out = out <op> first * in, where no input stands for ones.
template <class T> __device__ void dense_zip(const Dense<T>& args) {
  for_each_element(args.out.rows, args.out.cols, [&](i64 row, i64 col) {
    T other = args.in.values ? T(args.first) * args.in(row, col) : T(args.first);
    args.out(row, col) = apply_binary(args.code, args.out(row, col), other);
  });
}
BOTH_PRECISIONS(dense_zip, Dense)

// In place; its log if the code is not 0.
template <class T> __device__ void dense_softmax(const Dense<T>& args) {
  for_each_by_warp(args.out.rows, [&](i64 row, int lane) {
    warp_softmax(&args.out(row, 0), args.out.cols, args.code, lane, [&](i64 col, T value) { args.out(row, col) = value; });
  });
}
BOTH_PRECISIONS(dense_softmax, Dense)

// out[r] = first * (sum of row r) + second * out[r]
template <class T> __device__ void dense_row_sums(const Dense<T>& args) {
  for_each_by_warp(args.in.rows, [&](i64 row, int lane) {
    T sum = warp_fold(ADD, T(0), args.in.cols, lane, [&](i64 col) { return args.in(row, col); });
    if (lane == 0) blend(args.out(0, row), T(args.first), sum, T(args.second));
  });
}
BOTH_PRECISIONS(dense_row_sums, Dense)

// The indexed rows if the code is not 0, else the indexed columns.
template <class T> __device__ void dense_gather(const Dense<T>& args) {
  for_each_element(args.out.rows, args.out.cols, [&](i64 row, i64 col) {
    args.out(row, col) = args.code ? args.in(args.indexes[row], col) : args.in(row, args.indexes[col]);
  });
}
BOTH_PRECISIONS(dense_gather, Dense)
