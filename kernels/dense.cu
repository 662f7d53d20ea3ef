// The element, row and column operations of CuMatrix. src/cuda/dense.rs launches them.
#include "common.cuh"

// out = function(out)
template <class T>
struct MapArgs {
  Strided<T> out;
  Function function;
  int padding;
};
static_assert(sizeof(MapArgs<float>) == 56);

template <class T>
__device__ void dense_map(const MapArgs<T>& args) {
  for_each_element(args.out.rows, args.out.cols, [&](i64 row, i64 col) {
    args.out(row, col) = apply_unary(args.function, args.out(row, col));
  });
}
KERNEL_ENTRY dense_map_f32(MapArgs<float> args) { dense_map(args); }
KERNEL_ENTRY dense_map_f64(MapArgs<double> args) { dense_map(args); }

// out = out <op> scale * other
template <class T>
struct ZipArgs {
  Strided<T> out;
  Strided<const T> other;  // null values stand for a matrix of ones
  i64 op;                  // a Binary
  double scale;
};
static_assert(sizeof(ZipArgs<float>) == 96);

template <class T>
__device__ void dense_zip(const ZipArgs<T>& args) {
  for_each_element(args.out.rows, args.out.cols, [&](i64 row, i64 col) {
    T operand = args.other.values ? T(args.scale) * args.other(row, col) : T(args.scale);
    args.out(row, col) = apply_binary(args.op, args.out(row, col), operand);
  });
}
KERNEL_ENTRY dense_zip_f32(ZipArgs<float> args) { dense_zip(args); }
KERNEL_ENTRY dense_zip_f64(ZipArgs<double> args) { dense_zip(args); }

// Replaces each row with its softmax. The columns must be adjacent.
template <class T>
struct SoftmaxArgs {
  Strided<T> out;
  i64 take_log;
};
static_assert(sizeof(SoftmaxArgs<float>) == 48);

template <class T>
__device__ void dense_softmax(const SoftmaxArgs<T>& args) {
  for_each_by_warp(args.out.rows, [&](i64 row, int lane) {
    auto store = [&](i64 col, T value) { args.out(row, col) = value; };
    warp_softmax(&args.out(row, 0), args.out.cols, args.take_log, lane, store);
  });
}
KERNEL_ENTRY dense_softmax_f32(SoftmaxArgs<float> args) { dense_softmax(args); }
KERNEL_ENTRY dense_softmax_f64(SoftmaxArgs<double> args) { dense_softmax(args); }

// out(0, r) = alpha * (the sum of row r of the input) + beta * out(0, r)
template <class T>
struct RowSumsArgs {
  Strided<T> out;
  Strided<const T> input;
  Blend blend;
};
static_assert(sizeof(RowSumsArgs<float>) == 96);

template <class T>
__device__ void dense_row_sums(const RowSumsArgs<T>& args) {
  for_each_by_warp(args.input.rows, [&](i64 row, int lane) {
    auto value = [&](i64 col) { return args.input(row, col); };
    T sum = warp_fold(ADD, T(0), args.input.cols, lane, value);
    if (lane == 0) args.blend.store(args.out(0, row), sum);
  });
}
KERNEL_ENTRY dense_row_sums_f32(RowSumsArgs<float> args) { dense_row_sums(args); }
KERNEL_ENTRY dense_row_sums_f64(RowSumsArgs<double> args) { dense_row_sums(args); }

// Row i of `out` becomes row indexes[i] of the input, or else the same with columns.
template <class T>
struct GatherArgs {
  Strided<T> out;
  Strided<const T> input;
  const unsigned* indexes;
  i64 of_rows;
};
static_assert(sizeof(GatherArgs<float>) == 96);

template <class T>
__device__ void dense_gather(const GatherArgs<T>& args) {
  for_each_element(args.out.rows, args.out.cols, [&](i64 row, i64 col) {
    args.out(row, col) =
        args.of_rows ? args.input(args.indexes[row], col) : args.input(row, args.indexes[col]);
  });
}
KERNEL_ENTRY dense_gather_f32(GatherArgs<float> args) { dense_gather(args); }
KERNEL_ENTRY dense_gather_f64(GatherArgs<double> args) { dense_gather(args); }
