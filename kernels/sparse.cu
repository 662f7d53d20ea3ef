// The products of CuSparseMatrix. src/cuda/sparse.rs launches them.
//
// The kernels see the sparse matrix as rows. For one that is stored by columns, the host transposes
// the whole product.
#include "common.cuh"

struct Entry {
  unsigned col;
  unsigned position;  // in the array of values
};
static_assert(sizeof(Entry) == 8);

// Row r has the entries from starts[r] up to, but not including, starts[r + 1].
template <class T>
struct SparseRows {
  const unsigned* starts;
  const Entry* entries;
  T* values;  // null if every element is 1
};
static_assert(sizeof(SparseRows<float>) == 24);

// out = alpha * sparse * dense + beta * out
template <class T>
struct SparseByDenseArgs {
  Strided<T> out;
  SparseRows<const T> sparse;
  Strided<const T> dense;
  Blend blend;
};
static_assert(sizeof(SparseByDenseArgs<float>) == 120);

template <class T>
__device__ void sparse_by_dense(const SparseByDenseArgs<T>& args) {
  const SparseRows<const T>& sparse = args.sparse;
  auto compute = [&](i64 row, i64 col) {
    T sum = 0;
    for (unsigned index = sparse.starts[row]; index < sparse.starts[row + 1]; index++) {
      Entry entry = sparse.entries[index];
      T value = sparse.values ? sparse.values[entry.position] : T(1);
      sum += value * args.dense(entry.col, col);
    }
    args.blend.store(args.out(row, col), sum);
  };
  // Neighbouring threads store to adjacent memory, also if the output is transposed.
  if (args.out.col_stride == 1) {
    for_each_element(args.out.rows, args.out.cols, compute);
  } else {
    for_each_element(args.out.cols, args.out.rows, [&](i64 col, i64 row) { compute(row, col); });
  }
}
KERNEL_ENTRY sparse_by_dense_f32(SparseByDenseArgs<float> args) { sparse_by_dense(args); }
KERNEL_ENTRY sparse_by_dense_f64(SparseByDenseArgs<double> args) { sparse_by_dense(args); }

// out = alpha * a * b^T + beta * out, at the elements that `out` stores.
template <class T>
struct SparseFromDenseArgs {
  SparseRows<T> out;
  Strided<const T> a;
  Strided<const T> b;
  Blend blend;
};
static_assert(sizeof(SparseFromDenseArgs<float>) == 120);

// The row that entry `index` lies in, by binary search.
__device__ inline i64 row_of_entry(const unsigned* starts, i64 rows, i64 index) {
  i64 low = 0;
  i64 high = rows;
  while (high - low > 1) {
    i64 middle = (low + high) / 2;
    if (starts[middle] <= index) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// A warp takes an element and not a row, so that rows of uneven length share the work evenly.
template <class T>
__device__ void sparse_from_dense(const SparseFromDenseArgs<T>& args) {
  i64 entry_count = args.out.starts[args.a.rows];
  for_each_by_warp(entry_count, [&](i64 index, int lane) {
    i64 row = row_of_entry(args.out.starts, args.a.rows, index);
    Entry entry = args.out.entries[index];
    auto term = [&](i64 k) { return args.a(row, k) * args.b(entry.col, k); };
    T sum = warp_fold(ADD, T(0), args.a.cols, lane, term);
    if (lane == 0) args.blend.store(args.out.values[entry.position], sum);
  });
}
KERNEL_ENTRY sparse_from_dense_f32(SparseFromDenseArgs<float> args) { sparse_from_dense(args); }
KERNEL_ENTRY sparse_from_dense_f64(SparseFromDenseArgs<double> args) { sparse_from_dense(args); }
