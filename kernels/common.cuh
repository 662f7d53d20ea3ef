// What all kernels share. Every kernel takes one struct of 8-byte fields, mirrored in src/cuda, and runs 256 threads.
#pragma once

typedef long long i64;
constexpr int THREADS = 256, WARP = 32, WARPS = THREADS / WARP;
#define KERNEL_ENTRY extern "C" __global__ void __launch_bounds__(THREADS)
// Few enough registers for two blocks on a multiprocessor, so that one multiplies while the other waits at a barrier.
#define TILED_ENTRY extern "C" __global__ void __launch_bounds__(THREADS, 2)

// A kernel for each precision: NAME_f32 and NAME_f64 call NAME with its Args.
#define BOTH_PRECISIONS(name, Args)                        \
  KERNEL_ENTRY name##_f32(Args<float> args) { name(args); } \
  KERNEL_ENTRY name##_f64(Args<double> args) { name(args); }

template <class T> struct Strided {
  T* values;
  i64 rows, cols, row_stride, col_stride;
  __device__ T& operator()(i64 row, i64 col) const { return values[row * row_stride + col * col_stride]; }
};

// The numbers are those of src/cuda/codes.rs.
enum Unary { SIGMOID, TANH, EXP, LOG, SOFT_HINGE, ABS_POW, CLAMP, ABOVE, TIMES, PLUS };
enum Binary { ADD, MUL, MAX, ASSIGN };

template <class T> __device__ T infinity() { return T(__int_as_float(0x7f800000)); }

template <class T> __device__ T apply_unary(int function, T first, T second, T x) {
  switch (function) {
    case SIGMOID: return 1 / (1 + exp(-x));
    case TANH: return tanh(x);
    case EXP: return exp(x);
    case LOG: return log(x);
    case SOFT_HINGE: return x > 10 ? x : log1p(exp(x));
    case ABS_POW: return first == 2 ? x * x : x == 0 && first < 0 ? 0 : pow(fabs(x), first);
    case CLAMP: return x < first ? first : x > second ? second : x;
    case ABOVE: return x > first;
    case TIMES: return x * first;
    default: return x + first;
  }
}

template <class T> __device__ T apply_binary(int op, T x, T y) {
  return op == ADD ? x + y : op == MUL ? x * y : op == MAX ? (x < y ? y : x) : y;
}

// With beta 0 the old value is never read.
template <class T> __device__ void blend(T& out, T alpha, T value, T beta) {
  out = beta == 0 ? alpha * value : alpha * value + beta * out;
}

// Calls work(row, col) for each element, with neighbouring threads on neighbouring columns.
template <class Work> __device__ void for_each_element(i64 rows, i64 cols, Work work) {
  for (i64 at = i64(blockIdx.x) * THREADS + threadIdx.x; at < rows * cols; at += i64(gridDim.x) * THREADS)
    work(at / cols, at % cols);
}

// Calls work(item, lane) on all the lanes of one warp for each item.
template <class Work> __device__ void for_each_by_warp(i64 items, Work work) {
  for (i64 item = i64(blockIdx.x) * WARPS + threadIdx.x / WARP; item < items; item += i64(gridDim.x) * WARPS)
    work(item, int(threadIdx.x % WARP));
}

// Combines value(0) ... value(count - 1) across a warp. Every lane gets the result.
template <class T, class Value> __device__ T warp_fold(int op, T start, i64 count, int lane, Value value) {
  T result = start;
  for (i64 at = lane; at < count; at += WARP) result = apply_binary<T>(op, result, value(at));
  for (int distance = WARP / 2; distance; distance /= 2)
    result = apply_binary(op, result, __shfl_xor_sync(~0u, result, distance));
  return result;
}

// One warp's softmax. `store` may overwrite `in`.
template <class T, class Store> __device__ void warp_softmax(const T* in, i64 count, bool take_log, int lane, Store store) {
  T top = warp_fold(MAX, -infinity<T>(), count, lane, [&](i64 at) { return in[at]; });
  T sum = warp_fold(ADD, T(0), count, lane, [&](i64 at) { return exp(in[at] - top); });
  for (i64 at = lane; at < count; at += WARP) store(at, take_log ? in[at] - top - log(sum) : exp(in[at] - top) / sum);
}
